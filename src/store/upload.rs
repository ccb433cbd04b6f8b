//! Sends a file to a store, in parts if it is large.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use object_store::MultipartUpload;

use super::bucket::{Bucket, Condition};
use super::failure::failure;
use super::runtime::{Pending, wait};
use crate::error::Result;

const SMALLEST_PART: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;
const PARTS_UNDER_WAY: usize = 4;

impl Bucket {
    /// The object appears only once it is whole, in place of any that has its key.
    pub fn upload(&self, key: &str, path: &Path) -> Result<()> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        if size <= SMALLEST_PART {
            return self.put(key, next_part(&file, size)?.into(), Condition::Always).map(drop);
        }
        let mut multipart = self.start_multipart(key)?;
        let sent = send_parts(&file, size, &mut *multipart);
        let ended = wait(async move {
            let completed = async {
                sent?;
                multipart.complete().await.map(drop).map_err(failure)
            }
            .await;
            if completed.is_err() {
                let _ = multipart.abort().await;
            }
            completed
        });
        ended.map_err(|error| error.in_file(self.url_of(key)))
    }
}

/// Some stores, such as R2, need all parts but the last to be of one size.
fn send_parts(file: &File, size: u64, multipart: &mut dyn MultipartUpload) -> Result<()> {
    let part_size = size.div_ceil(MOST_PARTS).max(SMALLEST_PART);
    let mut under_way = VecDeque::new();
    for _ in 0..size.div_ceil(part_size) {
        if under_way.len() == PARTS_UNDER_WAY {
            under_way.pop_front().map(Pending::wait).transpose()?;
        }
        let part = multipart.put_part(next_part(file, part_size)?.into());
        under_way.push_back(Pending::start(async { part.await.map_err(failure) })?);
    }
    under_way.into_iter().try_for_each(Pending::wait)
}

fn next_part(file: &File, size: u64) -> Result<Vec<u8>> {
    let mut part = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut part)?;
    Ok(part)
}
