//! A folder of Parquet parts with a manifest, and the commit that changes both as one.
//!
//! Parts are staged under hidden names. The commit is the one write that replaces the manifest with one
//! that lists the renames and removals still to do. Whoever opens the dataset next finishes those.

mod found;
mod inputs;
mod local;
mod manifest;
pub mod names;
#[cfg(feature = "cloud")]
mod remote;
mod schema;
mod workshop;

use std::hash::BuildHasher;
use std::path::Path;

use foldhash::HashSet;
use tempfile::TempPath;

pub use found::Found;
pub use inputs::{Loaded, Standing, standings};
pub use manifest::{Folder, Manifest, Table};
pub use schema::{Changes, describe};

use crate::error::{Error, Result};
use crate::options::Options;
use crate::store::is_url;
use manifest::Pending;
use names::{MANIFEST, WORK};
use workshop::Workshop;

/// Where a dataset is kept. Paths are relative to it, with `/` between folders.
trait Storage: Send + Sync {
    /// For messages.
    fn name_of(&self, path: &str) -> String;

    /// Whether any published file's name is `wanted`.
    fn holds(&self, wanted: &dyn Fn(&str) -> bool) -> Result<bool>;

    fn exists(&self, path: &str) -> Result<bool>;

    /// A part as a local file, which may be a copy in `workshop`.
    fn fetch(&self, path: &str, workshop: &Path) -> Result<Option<Box<dyn AsRef<Path> + Send + Sync>>>;

    fn read_manifest(&mut self) -> Result<Option<Vec<u8>>>;

    /// False, and nothing is written, if another run has replaced it since it was read.
    fn write_manifest(&mut self, manifest: &Manifest) -> Result<bool>;

    /// Puts `drafts` safely where they can be published from, and gives their names there.
    fn stage(&mut self, drafts: &[&Path], commit: &str) -> Result<Vec<String>>;

    /// Removes staged files that are not the drafts themselves.
    fn unstage(&self, _names: &[String]) -> Result<()> {
        Ok(())
    }

    fn carry_out(&mut self, pending: &Pending) -> Result<()>;
}

/// A dataset that is open for writing.
pub struct Dataset {
    storage: Box<dyn Storage>,
    pub workshop: Workshop,
    /// What the next load builds on: nothing, unless it appends.
    pub manifest: Manifest,
    /// The parts that are there now.
    parts: Vec<String>,
}

/// Whether `output` names a folder, and not one file.
pub fn is_dataset(output: &Path) -> bool {
    let name = crate::store::without_secrets(&output.to_string_lossy());
    name != "-" && !name.to_ascii_lowercase().ends_with(".parquet")
}

fn lost(part: &str) -> Error {
    Error::io(format!("an earlier run was cut short, and its file for {part} has since been removed"))
        .advise("load the inputs into a new folder")
}

/// Adds to the advice of `error` that the load `is` committed, or may be.
fn unpublished(error: Error, is: &str) -> Error {
    let own =
        format!("the load {is} committed but not published; the next run to this output finishes it first");
    let advice = error.advice().into_iter().chain([&*own]).collect::<Vec<_>>().join("\n");
    error.advise(advice)
}

impl Dataset {
    /// Takes the lock, and finishes a commit that was cut short.
    pub fn open(output: &Path, options: &Options) -> Result<Self> {
        let (storage, workshop): (Box<dyn Storage>, _) = match output.to_str().filter(|text| is_url(text)) {
            #[cfg(feature = "cloud")]
            Some(url) => {
                let remote = remote::Remote::open(url)?;
                let workshop = remote.workshop(&options.temp_folder())?;
                (Box::new(remote), workshop)
            }
            #[cfg(not(feature = "cloud"))]
            Some(_) => return Err(crate::write::no_cloud()),
            None if output.exists() && !output.is_dir() => {
                return Err(
                    Error::io("the output is not a folder").advise("for one file, end its name in .parquet")
                );
            }
            None => (Box::new(local::Local(output.to_owned())), output.join(WORK)),
        };
        let mut dataset = Self {
            storage,
            workshop: Workshop::enter(workshop)?,
            manifest: Manifest::default(),
            parts: Vec::new(),
        };
        let found = dataset.recover()?;
        let refusal = match found {
            _ if options.overwrite => None,
            true if options.append => None,
            true => Some(("the output exists", "to add to it, use --append; to replace it, --overwrite")),
            false if options.append => {
                dataset.storage.holds(&|name| name.ends_with(".parquet"))?.then_some((
                    "the folder holds Parquet files but no manifest, so their schema and inputs are unknown",
                    "load into a new folder",
                ))
            }
            false => dataset.storage.holds(&|_| true)?.then_some((
                "the output exists, and holds files that are not ours",
                "choose another folder, or write beside them with --overwrite",
            )),
        };
        if let Some((cause, advice)) = refusal {
            return Err(Error::io(cause).advise(advice));
        }
        dataset.parts = dataset.manifest.tables.iter().flat_map(Table::files).collect();
        if !options.append {
            dataset.manifest = Manifest::default();
        }
        Ok(dataset)
    }

    /// Reads the manifest, and does what it lists as pending. False if there is none.
    fn recover(&mut self) -> Result<bool> {
        loop {
            let Some(bytes) = self.storage.read_manifest()? else { return Ok(false) };
            self.manifest = Manifest::parse(&bytes).map_err(|error| error.in_file(self.name_of(MANIFEST)))?;
            if self.manifest.pending == Pending::default() || self.finish_commit()? {
                return Ok(true);
            }
        }
    }

    fn finish_commit(&mut self) -> Result<bool> {
        self.storage.carry_out(&std::mem::take(&mut self.manifest.pending))?;
        self.storage.write_manifest(&self.manifest)
    }

    pub fn name_of(&self, path: &str) -> String {
        self.storage.name_of(path)
    }

    /// A part as a local file; `None` if it has been deleted.
    pub fn fetch(&self, path: &str) -> Result<Option<Box<dyn AsRef<Path> + Send + Sync>>> {
        self.storage.fetch(path, &self.workshop.folder)
    }

    /// Makes the dataset what `manifest` says, by publishing `drafts` as the given parts and removing those it omits.
    pub fn commit(&mut self, mut manifest: Manifest, drafts: Vec<(TempPath, String)>) -> Result<()> {
        let parts: Vec<_> = manifest.tables.iter().flat_map(Table::files).collect();
        let (ours, staying): (HashSet<_>, HashSet<_>) = (self.parts.iter().collect(), parts.iter().collect());
        for (_, part) in drafts.iter().filter(|(_, part)| !ours.contains(part)) {
            if self.storage.exists(part)? {
                return Err(Error::io("this file is in the way, and is not in the manifest")
                    .advise("if another run wrote it meanwhile, run again; or else move it away")
                    .in_file(self.name_of(part)));
            }
        }
        let commit = format!("{:016x}", std::hash::RandomState::new().hash_one(std::process::id()));
        let staged =
            self.storage.stage(&drafts.iter().map(|(draft, _)| &**draft).collect::<Vec<_>>(), &commit)?;
        let publish = staged.iter().cloned().zip(drafts.iter().map(|(_, part)| part.clone())).collect();
        let remove = self.parts.iter().filter(|part| !staying.contains(part)).cloned().collect();
        (manifest.version, manifest.pending) = (manifest::VERSION, Pending { publish, remove });
        manifest.follow_with(commit);
        // From here on the manifest may name the drafts, whatever fails.
        self.workshop.preserve = true;
        drafts.into_iter().for_each(|(mut draft, _)| draft.disable_cleanup(true));
        if !self.storage.write_manifest(&manifest)? {
            self.workshop.preserve = false;
            self.storage.unstage(&staged)?;
            return Err(Error::io("another run changed the dataset meanwhile, so nothing was added")
                .advise("run again"));
        }
        (self.manifest, self.parts) = (manifest, parts);
        self.finish_commit().map_err(|error| unpublished(error, "is"))?;
        self.workshop.preserve = false;
        Ok(self.workshop.clear(|_| false)?)
    }
}
