//! The file of skipped records. They are drafted, since a pass may start over and a run may fail.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use super::side_files::check_writable;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::position::Extent;
use crate::threads::lock;

pub struct Rejects(Option<Mutex<Ledger>>);

struct Ledger {
    path: PathBuf,
    temp_dir: PathBuf,
    append: bool,
    /// A feed is read only once and may never end, so its rejects do not wait.
    live: bool,
    /// What the latest pass has skipped, and the file does not hold yet.
    draft: Option<BufWriter<File>>,
    pending: bool,
    file: Option<File>,
}

impl Rejects {
    pub fn new(options: &Options) -> Self {
        let ledger = |path: &PathBuf| Ledger {
            path: path.clone(),
            temp_dir: options.temp_folder(),
            append: options.append,
            live: options.roll_every.is_some(),
            draft: None,
            pending: false,
            file: None,
        };
        Self(options.rejects.as_ref().map(ledger).map(Mutex::new))
    }

    /// Forgets what an earlier pass of this run has skipped.
    pub fn start(&self) -> Result<()> {
        self.attempt(|ledger| {
            check_writable(&ledger.path)?;
            ledger.draft = Some(BufWriter::new(tempfile::tempfile_in(&ledger.temp_dir)?));
            ledger.pending = false;
            Ok(())
        })
    }

    /// `before` is the file's text before the record.
    pub fn write(&self, error: &Error, before: Extent, text: &[u8]) -> Result<()> {
        self.attempt(|ledger| {
            let Some(draft) = &mut ledger.draft else { return Ok(()) };
            let mut reject = serde_json::json!({
                "file": error.file(),
                "offset": before.bytes,
                "line": before.line_ends + 1,
                "cause": error.cause(),
                "text": String::from_utf8_lossy(text),
            });
            if str::from_utf8(text).is_err() {
                reject["base64"] =
                    base64::Engine::encode(&base64::engine::general_purpose::STANDARD, text).into();
            }
            writeln!(draft, "{reject}")?;
            ledger.pending = true;
            if ledger.live { ledger.publish() } else { Ok(()) }
        })
    }

    /// For a run that has succeeded.
    pub fn publish(&self) -> Result<()> {
        self.attempt(Ledger::publish)
    }

    fn attempt(&self, action: impl FnOnce(&mut Ledger) -> io::Result<()>) -> Result<()> {
        let Some(ledger) = &self.0 else { return Ok(()) };
        let mut ledger = lock(ledger);
        action(&mut ledger).map_err(|error| Error::io(error).in_file(ledger.path.display()))
    }
}

impl Ledger {
    /// Copies, and does not rename, since the file may be added to, or be a link or a pipe.
    fn publish(&mut self) -> io::Result<()> {
        let Some(draft) = &mut self.draft else { return Ok(()) };
        self.pending = false;
        let file = match &mut self.file {
            Some(file) => file,
            unopened if self.append => {
                unopened.insert(File::options().create(true).append(true).open(&self.path)?)
            }
            unopened => unopened.insert(File::create(&self.path)?),
        };
        draft.rewind()?;
        io::copy(draft.get_mut(), file)?;
        draft.get_ref().set_len(0)?;
        draft.rewind()
    }
}

impl Drop for Ledger {
    /// A failed run's rejects may explain it. A failed `--append` has loaded nothing, and its rerun lists them.
    fn drop(&mut self) {
        if self.pending && !self.append {
            // The run's own error is the one to report.
            _ = self.publish();
        }
    }
}
