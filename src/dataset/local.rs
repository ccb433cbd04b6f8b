//! A dataset in a local folder. Its drafts are in that folder already, and are published by renaming.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};

use super::manifest::{Manifest, Pending};
use super::names::{MANIFEST, WORK};
use super::{Storage, lost};
use crate::error::Result;
use crate::files::{sync_file, sync_folder};

const SYNCS_AT_ONCE: usize = 16;

pub struct Local(pub PathBuf);

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn holds(folder: &Path, wanted: &dyn Fn(&str) -> bool) -> io::Result<bool> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let found = match entry.file_name() {
            name if name == WORK => false,
            _ if entry.file_type()?.is_dir() => holds(&entry.path(), wanted)?,
            name => wanted(&name.to_string_lossy()),
        };
        if found {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Local {
    /// Returns once all of `paths` are on the disk.
    fn sync(&self, paths: &[&Path], sync: fn(&Path) -> io::Result<()>) -> io::Result<()> {
        // Each call waits for the disk, so for thousands of partitions one call for all is the quicker.
        #[cfg(target_os = "linux")]
        if paths.len() > 100 {
            return Ok(rustix::fs::syncfs(fs::File::open(&self.0)?)?);
        }
        // Calls that wait together share one commit of the file system's journal.
        std::thread::scope(|scope| {
            let mut shares = paths.chunks(paths.len().div_ceil(SYNCS_AT_ONCE).max(1));
            let all = |share: &[&Path]| share.iter().try_for_each(|path| sync(path));
            let own = shares.next().unwrap_or_default();
            let others =
                shares.map(|share| std::thread::Builder::new().spawn_scoped(scope, move || all(share)));
            let others: Vec<_> = others.collect::<io::Result<_>>()?;
            all(own)?;
            others.into_iter().try_for_each(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)))
        })
    }
}

impl Storage for Local {
    fn name_of(&self, path: &str) -> String {
        self.0.join(path).display().to_string()
    }

    fn holds(&self, wanted: &dyn Fn(&str) -> bool) -> Result<bool> {
        Ok(holds(&self.0, wanted)?)
    }

    fn exists(&self, path: &str) -> Result<bool> {
        Ok(if_found(self.0.join(path).symlink_metadata())?.is_some())
    }

    fn fetch(&self, path: &str, _: &Path) -> Result<Option<Box<dyn AsRef<Path> + Send + Sync>>> {
        Ok(self.exists(path)?.then(|| Box::new(self.0.join(path)) as _))
    }

    fn read_manifest(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(if_found(fs::read(self.0.join(MANIFEST)))?)
    }

    fn write_manifest(&mut self, manifest: &Manifest) -> Result<bool> {
        let draft = self.0.join(WORK).join("manifest.tmp");
        fs::write(&draft, manifest.to_bytes()?)?;
        sync_file(&draft)?;
        fs::rename(draft, self.0.join(MANIFEST))?;
        sync_folder(&self.0)?;
        Ok(true)
    }

    fn stage(&mut self, drafts: &[&Path], _: &str) -> Result<Vec<String>> {
        self.sync(drafts, sync_file)?;
        sync_folder(&self.0.join(WORK))?;
        Ok(drafts
            .iter()
            .map(|draft| draft.file_name().unwrap_or_default().to_string_lossy().into_owned())
            .collect())
    }

    fn carry_out(&mut self, Pending { publish, remove }: &Pending) -> Result<()> {
        let mut folders = BTreeSet::new();
        for (staged, part) in publish {
            let path = self.0.join(part);
            fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
            if if_found(fs::rename(self.0.join(WORK).join(staged), path))?.is_none() && !self.exists(part)? {
                return Err(lost(part));
            }
            folders.extend(Path::new(part).ancestors().skip(1));
        }
        for part in remove {
            if_found(fs::remove_file(self.0.join(part)))?;
            folders.extend(Path::new(part).ancestors().skip(1));
        }
        // Only an empty folder can be removed, and those below it come first.
        let stays =
            |folder: &PathBuf| folder.exists() && (remove.is_empty() || fs::remove_dir(folder).is_err());
        let folders: Vec<_> = folders.iter().rev().map(|folder| self.0.join(folder)).filter(stays).collect();
        Ok(self.sync(&folders.iter().map(PathBuf::as_path).collect::<Vec<_>>(), sync_folder)?)
    }
}
