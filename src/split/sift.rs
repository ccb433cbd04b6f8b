//! Records that their attributes select: each is shredded first, and taken back if it does not pass.
//!
//! That is far quicker than reading every start tag twice. An element that is unusual in any way is left
//! for the general way.

use std::sync::Arc;

use bytes::Bytes;

use super::context::Frame;
use super::pattern::Sieve;
use super::walk::Walk;
use crate::shred::{Bounds, Entry};
use crate::xml::syntax::{in_name, skip_space};

/// How the elements of one name in one parent are sifted.
#[derive(Clone)]
pub struct Sifting {
    pub parent: Frame,
    pub spelled: Arc<str>,
    pub sieve: Sieve,
    pub entry: Entry,
}

impl Walk<'_, '_> {
    /// Reads elements from `at` on, and gives the index after the last; `None` if it read none.
    pub(super) fn sift(
        &mut self,
        text: &Bytes,
        mut at: usize,
        place: usize,
        sifting: &Sifting,
    ) -> Option<usize> {
        let (pattern, Sifting { spelled, sieve, entry, .. }) = (&self.walker.setup.pattern, sifting);
        self.validate_to(self.horizon(at));
        let horizon = self.horizon(at);
        let bounds = Bounds { depth: self.walked.end.depth(), horizon, rows: 1, vouched: false };
        let shredder = &mut self.walker.tools.shredders[sieve.table];
        shredder.read_from(text, &self.decoder.dtd);
        let (mut records, mut count, mut bytes, mut read) = (0, 0, 0, None);
        while self.walker.limit.rows > 0 {
            let before = shredder.rows();
            let run = shredder.run(&mut self.decoder, text, at, *entry, bounds);
            let is_usual = |&end: &usize| {
                let content =
                    || &text[at + 1 + spelled.len()..memchr::memrchr(b'<', &text[..end]).unwrap_or(end)];
                let holds_more =
                    || sieve.descendant && shredder.last_has_children() && pattern.may_match_in(content());
                run.rows == 1 && end <= horizon && self.decoder.is_settled() && !holds_more()
            };
            let Some(end) = run.end.ok().filter(is_usual) else {
                shredder.truncate(before);
                self.decoder.settle();
                break;
            };
            let passes = pattern.passes(*sieve, &|name| shredder.last_attribute(name));
            if !passes {
                shredder.truncate(before);
            }
            self.walker.limit.rows -= usize::from(passes);
            records += usize::from(passes);
            (count, bytes, read) = (count + 1, bytes + end - at, Some(end));
            at = skip_space(text, end);
            let after_name =
                text[at..].strip_prefix(b"<").and_then(|tag| tag.strip_prefix(spelled.as_bytes()));
            if after_name.and_then(<[u8]>::first).is_none_or(|&byte| in_name(byte)) {
                break;
            }
        }
        read.inspect(|_| self.tally(place, spelled, records, count, bytes))
    }
}
