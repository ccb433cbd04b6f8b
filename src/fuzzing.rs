//! What the targets in `fuzz/` run. Each panics if the code under test is inconsistent.

use std::sync::Arc;

use bytes::Bytes;

use crate::limits::Limits;
use crate::scan::{Backend, Scalar};
use crate::shred::{Bounds, ShredSettings, Shredder};
use crate::xml::decoder::Decoder;
use crate::xml::dtd::{Dtd, DtdSettings};
use crate::xml::fault::{Fault, Parsed};
use crate::xml::scope::Scope;
use crate::xml::syntax::byte_at;
use crate::xml::tag::{self, StartTag, too_deep};
use crate::{Converter, Input, OnError, Options, Provenance, Size};

/// Reads the element that `text` starts with, a construct at a time.
fn element_end(decoder: &mut Decoder, text: &[u8]) -> Parsed<usize> {
    let (mut open, mut tag, mut at) = (Vec::<(&str, Scope)>::new(), StartTag::default(), 0);
    loop {
        at = decoder.text(Scalar, text, at, &mut Vec::new())?;
        at = match byte_at(text, at + 1)? {
            b'/' => tag::end_tag(text, at, open.pop().map(|(name, _)| name))?,
            b'!' | b'?' => decoder.aside(text, at, &mut Vec::new())?.1,
            _ => {
                let name = tag::element_name(text, at)?;
                if open.len() >= decoder.limits.depth {
                    return Err(too_deep(at, decoder.limits.depth));
                }
                let outer = open.last().map(|(_, scope)| scope.clone()).unwrap_or_default();
                let after = tag.read(decoder, text, at, &outer)?;
                open.extend((!tag.empty).then(|| (name, tag.scope.clone())));
                after
            }
        };
        if open.is_empty() {
            return Ok(at);
        }
    }
}

/// The shredder, on every back end, ends where a plain reading does.
pub fn tokenizer(data: &[u8]) {
    let [flags, text @ ..] = data else { return };
    let (Some(b'<'), Ok(name), Ok(_)) = (text.first(), tag::element_name(text, 0), str::from_utf8(text))
    else {
        return;
    };
    let (limits, scope) = (Limits::default(), Scope::default());
    let decoder = || Decoder::new(flags & 1 == 1, limits, Arc::default());
    for (_, backend) in Backend::available() {
        let mut shredder = Shredder::new(ShredSettings { backend, limits, keep_xmlns: false });
        let (text, entry) = (Bytes::copy_from_slice(text), shredder.entry(name, &scope));
        shredder.read_from(&text, &Arc::default());
        let bounds = Bounds { depth: 0, horizon: usize::MAX, rows: 1, vouched: true };
        assert_eq!(
            shredder.run(&mut decoder(), &text, 0, entry, bounds).end,
            element_end(&mut decoder(), &text)
        );
        shredder.finish();
    }
}

/// A DOCTYPE that is cut short asks for more text, and never reads differently.
pub fn dtd(data: &[u8]) {
    let [flags, cut, rest @ ..] = data else { return };
    let mut parts = rest.splitn(2, |&byte| byte == 0);
    let text = [b"<!DOCTYPE d", parts.next().unwrap_or_default()].concat();
    let external = parts.next().map(Bytes::copy_from_slice);
    let (strict, standalone, load) = (flags & 1 == 1, flags & 2 == 2, |_: &str| Ok(external.clone()));
    let settings = DtdSettings { strict, standalone, limits: Limits::default(), given: None, load: &load };
    if let Ok((whole, end)) = Dtd::parse(&text, 0, &settings) {
        let early = Dtd::parse(&text[..end.saturating_sub(usize::from(*cut)).max(9)], 0, &settings);
        assert!(early == Err(Fault::Incomplete) || early == Ok((whole, end)));
    }
}

/// Small chunks on two threads give the rows, or the error, of one chunk on one.
pub fn splitter(data: &[u8]) {
    let [flags, size, text @ ..] = data else { return };
    let record = [
        None,
        Some("r"),
        Some("/d/r"),
        Some("//r"),
        Some("/*/*[2]"),
        Some("r[@a='1']"),
        Some("r[position()<last()]"),
        Some("r[contains(a,'1')]"),
    ];
    let read = |threads: usize, chunk_size: u64| {
        let options = Options {
            record: record[usize::from(flags >> 2) % record.len()].map(str::to_owned),
            strict: flags & 1 == 1,
            on_error: (flags & 2 == 2).then_some(OnError::Skip),
            with: Vec::from_iter((size & 32 == 32).then_some(Provenance::Xpath)),
            threads: Some(threads),
            chunk_size: Some(Size(chunk_size)),
            ..Options::default()
        };
        let batches = Converter::new([Input::bytes("in.xml", text.to_vec())], options).batches()?;
        let schema = arrow_array::RecordBatchReader::schema(&batches);
        crate::Result::<_>::Ok(arrow_select::concat::concat_batches(
            &schema,
            &batches.collect::<Result<Vec<_>, _>>()?,
        )?)
    };
    assert_eq!(read(2, u64::from(*size % 32) + 1), read(1, 1 << 20));
}

/// Any text is an expression or a usage error.
pub fn xpath(data: &[u8]) {
    if let Ok(Err(error)) = str::from_utf8(data).map(crate::xpath::parse) {
        assert_eq!(error.kind(), crate::ErrorKind::Usage);
    }
}

/// Our zstd frames hold what was put in, on every back end.
pub fn codec(data: &[u8]) {
    let [cut, times, rest @ ..] = data else { return };
    let page = rest.repeat(1 + usize::from(times / 128) * usize::from(times % 128));
    let (head, text) = page.split_at(usize::from(*cut).min(page.len()));
    for (_, backend) in Backend::available() {
        let frame = crate::write::compress_text(backend, &mut head.to_vec(), &[text]).unwrap();
        assert!(zstd::bulk::decompress(&frame, page.len()).unwrap() == page);
    }
}
