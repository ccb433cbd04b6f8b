//! Making local files durable, and telling them from the inputs.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::error::{Error, Result};

/// Returns once the file's bytes are on the disk.
pub fn sync_file(path: &Path) -> io::Result<()> {
    File::options().write(true).open(path)?.sync_all()
}

/// Returns once the names in `folder` are on the disk.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Refuses to write to `path` if it is one of `inputs`, under whatever name.
pub fn refuse_if_input<'a>(path: &Path, mut inputs: impl Iterator<Item = &'a Path>) -> Result<()> {
    // Opening a named pipe to compare it would block.
    if path.is_file()
        && inputs.any(|input| input.is_file() && same_file::is_same_file(input, path).unwrap_or(false))
    {
        return Err(Error::usage("this output is also an input")
            .advise("choose another name")
            .in_file(path.display()));
    }
    Ok(())
}
