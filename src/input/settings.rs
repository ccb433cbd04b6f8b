//! What the options say about reading, and what all passes over the inputs share.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::choice::Choice;
use super::encoding::Encodings;
use crate::error::Result;
use crate::options::{Empty, InputOptions, Options};
use crate::threads::lock;

/// A document of up to this many bytes is handed over in one piece.
pub const SMALL: usize = 512 << 10;

pub struct Settings {
    pub choice: Choice,
    pub encodings: Encodings,
    pub allow_no_input: bool,
    pub threads: usize,
    /// The share of `--memory` that reading may use.
    memory: usize,
    pub temp_dir: PathBuf,
    pub passed_over: Arc<Mutex<BTreeSet<String>>>,
    /// The members that an archive holds more than once.
    pub repeated: Arc<Mutex<BTreeSet<String>>>,
    /// Apart from the parser's workers, which may all be waiting for what these threads decode.
    decoders: Arc<OnceLock<Option<ThreadPool>>>,
}

impl Settings {
    pub fn new(options: &Options) -> Result<Self> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            choice: Choice::new(options)?,
            encodings: Encodings::new(options)?,
            allow_no_input: options.allow_empty.contains(&Empty::Inputs),
            threads: options.threads.filter(|&threads| threads > 0).unwrap_or_else(cores),
            memory: options.memory.and_then(|size| (size.0 / 4).try_into().ok()).unwrap_or(usize::MAX),
            temp_dir: options.temp_folder(),
            passed_over: Arc::default(),
            repeated: Arc::default(),
            decoders: Arc::default(),
        })
    }

    /// For one of a job's inputs, where these settings are from `options`.
    pub fn for_input(&self, options: &Options, input: &InputOptions) -> Result<Self> {
        let mut own = Options { schema: None, input: Vec::new(), ..options.clone() };
        if !input.include.is_empty() || !input.matches.is_empty() {
            (own.include, own.matches) = (input.include.clone(), input.matches.clone());
        }
        own.encoding = input.encoding.clone().or(own.encoding);
        own.default_encoding = input.default_encoding.clone().or(own.default_encoding);
        Ok(Self {
            allow_no_input: input.required.map_or(self.allow_no_input, |required| !required),
            passed_over: self.passed_over.clone(),
            repeated: self.repeated.clone(),
            decoders: self.decoders.clone(),
            ..Self::new(&own).map_err(|error| options.locate(error))?
        })
    }

    /// How many files, or batches of small ones, are open at once.
    pub fn files_ahead(&self) -> usize {
        self.threads.min(self.memory / (32 << 20)).clamp(1, 8)
    }

    /// How many bytes of one file may be decoded or fetched before they are needed.
    pub fn bytes_ahead(&self) -> usize {
        (self.threads * (4 << 20)).min(self.memory / 2 / self.files_ahead()).clamp(1 << 20, 64 << 20)
    }

    /// How many requests one remote input may have under way.
    #[cfg(feature = "cloud")]
    pub fn requests_ahead(&self) -> usize {
        (self.memory / (16 << 20)).clamp(2, 8)
    }

    /// How many bzip2 blocks of one file may be under way.
    pub fn blocks_ahead(&self) -> usize {
        (2 * self.threads).min(self.memory / (8 << 20) / self.files_ahead()).max(1)
    }

    /// How much the blocks of one xz file may take while they are decoded side by side.
    pub fn xz_memory(&self) -> usize {
        if self.threads > 1 { (self.memory / self.files_ahead()).min(256 << 20) } else { 0 }
    }

    /// Runs work that never waits on a decoding thread, or here if none can be started.
    pub fn spawn(&self, work: impl FnOnce() + Send + 'static) {
        let threads = self.threads.min(self.memory / (16 << 20)).max(1);
        match self.decoders.get_or_init(|| ThreadPoolBuilder::new().num_threads(threads).build().ok()) {
            Some(pool) => pool.spawn_fifo(work),
            None => work(),
        }
    }

    pub fn pass_over(&self, name: String) {
        lock(&self.passed_over).insert(name);
    }
}
