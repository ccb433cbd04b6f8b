//! The checks on `--report` and `--rejects`, which are written last and would replace whatever is there.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::Run;
use crate::dataset::{is_dataset, names};
use crate::error::{Error, Result};
use crate::files::refuse_if_input;
use crate::options::ColumnHolds;

impl Run {
    /// Fails if either is a file that the run reads, or another that it writes.
    pub fn refuse_overwrites(&self, output: Option<&Path>) -> Result<()> {
        let (rejects, report) = (self.job.options.rejects.as_deref(), self.job.options.report.as_deref());
        for (flag, path, other) in [("--rejects", rejects, report), ("--report", report, None)] {
            // A pipe or a device loses nothing.
            let Some(path) = path.filter(|path| path.is_file() || !path.exists()) else { continue };
            refuse_if_input(path, self.input_paths())?;
            let replaced = match () {
                _ if self.may_be_named_later(path) => "a file that the inputs may name",
                _ if other.is_some_and(|other| is_same(path, other)) => "the report",
                _ if output.is_some_and(|output| belongs_to(path, output)) => "the output",
                _ => continue,
            };
            return Err(Error::usage(format!("{flag} would be written over {replaced}"))
                .advise("choose another name")
                .in_file(path.display()));
        }
        Ok(())
    }

    /// Documents name DTDs, and tables name files. Neither starts with `{`, as earlier reports and rejects do.
    fn may_be_named_later(&self, path: &Path) -> bool {
        let mut head = Vec::new();
        _ = File::open(path).and_then(|file| file.take(4096).read_to_end(&mut head));
        let is_markup = head.windows(2).any(|pair| matches!(pair, b"<!" | b"<?" | b"<\0" | b"\0<"));
        head.first().is_some_and(|&first| first != b'{')
            && (is_markup || self.job.options.column_holds == Some(ColumnHolds::Path))
    }

    /// Fails now, and not once the work is done, if the report cannot be written.
    pub fn check_report(&self) -> Result<()> {
        let Some(path) = &self.job.options.report else { return Ok(()) };
        check_writable(path).map_err(|error| Error::io(error).in_file(path.display()))
    }
}

/// Leaves `path` as it is. A pipe or a device is not tried, since opening it may block.
pub fn check_writable(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(found) if found.is_file() || found.is_dir() => File::options().append(true).open(path).map(drop),
        Ok(_) => Ok(()),
        Err(_) => tempfile::tempfile_in(Path::new(".").join(path.with_file_name(""))).map(drop),
    }
}

/// A dataset's folder may hold other files than its own.
fn belongs_to(path: &Path, output: &Path) -> bool {
    if !is_dataset(output) {
        return is_same(path, if output == Path::new("-") { Path::new("/dev/stdout") } else { output });
    }
    resolved(path).strip_prefix(resolved(output)).is_ok_and(|within| {
        [Path::new(""), Path::new(names::MANIFEST)].contains(&within)
            || within.starts_with(names::WORK)
            || within.extension().is_some_and(|ending| ending == "parquet")
    })
}

fn is_same(a: &Path, b: &Path) -> bool {
    resolved(a) == resolved(b)
        || (a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false))
}

/// Where `path` leads, though it need not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let path = path.read_link().map_or_else(|_| path.to_owned(), |target| path.with_file_name(target));
    let path = std::path::absolute(&path).unwrap_or(path);
    let through = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(through).unwrap_or_else(|| path.clone())
}
