//! Guesses where a piece can end: before a start tag that has been seen to repeat.
//!
//! A raw `<` cannot stand in text or in an attribute value, so such a tag is false only inside a
//! comment, CDATA or a processing instruction, or at another depth.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use memchr::{memchr, memmem};

use super::context::{Context, Stage};
use crate::threads::lock;
use crate::xml::loose::{self, Loose};
use crate::xml::syntax::in_name;

/// An open element before whose children a piece may start.
#[derive(Clone)]
pub struct Anchor {
    context: Context,
    /// How their start tags begin, the likeliest first.
    openers: Vec<Vec<u8>>,
}

/// What verified pieces have taught about a file, for cutting the later ones.
#[derive(Default)]
pub struct Guide {
    anchors: Mutex<Arc<[Anchor]>>,
    /// A guess has been wrong, so each is now examined first.
    wary: AtomicBool,
}

impl Anchor {
    pub fn new(context: &Context, depth: usize, names: Vec<Arc<str>>) -> Self {
        let context =
            Context { frames: context.frames[..=depth].to_vec(), stage: Stage::Rooted, ..context.clone() };
        Self { context, openers: names.iter().map(|name| format!("<{name}").into_bytes()).collect() }
    }

    fn find(&self, text: &[u8], from: usize, until: usize, wary: bool) -> Option<usize> {
        // The likeliest name may have gone out of use, and a long search for it would be wasted.
        let near = until.min(from.saturating_add(64 << 10));
        self.find_each(text, from, near, wary).or_else(|| self.find_each(text, from, until, wary))
    }

    fn find_each(&self, text: &[u8], from: usize, until: usize, wary: bool) -> Option<usize> {
        self.openers.iter().find_map(|opener| {
            let mut next = from;
            loop {
                let at = next + memmem::find(text.get(next..until)?, opener)?;
                match text.get(at + opener.len()) {
                    Some(&byte) if in_name(byte) => next = at + 1,
                    Some(_) if wary => match self.disproof(&text[at..]) {
                        Some(length) => next = at + length,
                        None => return Some(at),
                    },
                    _ => return Some(at),
                }
            }
        })
    }

    /// The length of the stretch at the start of `text` that shows it to be inside something else.
    fn disproof(&self, text: &[u8]) -> Option<usize> {
        let text = &text[..text.len().min(64 << 10)];
        for (opener, closer) in [(&b"<![CDATA["[..], &b"]]>"[..]), (b"<!--", b"-->")] {
            let first_opener = memmem::find(text, opener).unwrap_or(text.len());
            if let Some(at) = memmem::find(&text[..first_opener], closer) {
                return Some(at + closer.len());
            }
        }
        let (mut next, mut depth, mut siblings) = (0, 0usize, 0);
        while siblings < 16 {
            let (_, markup, after) = loose::next_markup(text, next).ok()?;
            match markup {
                Loose::Start(_) => depth += 1,
                Loose::End(name) if depth == 0 => {
                    return (name != self.context.innermost().name.as_bytes()).then_some(after);
                }
                Loose::End(_) => depth -= 1,
                Loose::Empty(_) | Loose::Other => {}
            }
            siblings += usize::from(depth == 0);
            next = after;
        }
        None
    }
}

impl Guide {
    /// Returns whether there was anything to learn.
    pub fn learn(&self, anchors: Vec<Anchor>) -> bool {
        let any = !anchors.is_empty();
        if any {
            *lock(&self.anchors) = anchors.into();
        }
        any
    }

    pub fn misled(&self) {
        self.wary.store(true, Ordering::Relaxed);
    }

    /// A likely start in `text`, which is from anywhere in the file, and the likely context there.
    /// With `unnamed`, a tag that has not been seen to repeat will do.
    pub fn start_in(&self, text: &[u8], unnamed: bool) -> Option<(usize, Context)> {
        let anchors = lock(&self.anchors).clone();
        let named = anchors.iter().find_map(|anchor| Some((anchor.find(text, 0, text.len(), true)?, anchor)));
        let (at, anchor) = named.or_else(|| Some((unnamed.then(|| shallowest(text))??, anchors.last()?)))?;
        Some((at, anchor.context.clone()))
    }

    /// Where to end a piece of at least `size` bytes, and the likely context there. `None` if `text` is too short to tell.
    pub fn cut(&self, text: &[u8], size: usize) -> Option<(usize, Option<Context>)> {
        let anchors = lock(&self.anchors).clone();
        let (wary, mut reach) = (self.wary.load(Ordering::Relaxed), size);
        for (index, anchor) in anchors.iter().enumerate() {
            // Outer anchors are the surer, but only the innermost is worth a long search.
            reach = size.saturating_mul(if index + 1 == anchors.len() { 8 } else { 2 });
            if let Some(at) = anchor.find(text, size, reach.min(text.len()), wary) {
                return Some((at, Some(anchor.context.clone())));
            }
        }
        Some((reach + memchr(b'<', text.get(reach..)?)?, None))
    }
}

/// The first start tag at the least depth that `text` reaches.
fn shallowest(text: &[u8]) -> Option<usize> {
    let (mut next, mut depth, mut best) = (0, 0isize, None);
    while let Ok((at, markup, after)) = loose::next_markup(text, next) {
        if matches!(markup, Loose::Start(_) | Loose::Empty(_)) && best.is_none_or(|(least, _)| depth < least)
        {
            best = Some((depth, at));
        }
        depth +=
            isize::from(matches!(markup, Loose::Start(_))) - isize::from(matches!(markup, Loose::End(_)));
        next = after;
    }
    best.map(|(_, at)| at)
}
