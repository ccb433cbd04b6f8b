//! A byte at a time: the oracle for the other back ends, and their way through a text's last bytes.

use super::{Literal, Scanner, Stop, VALLEY_SPAN, is_space, references};

#[derive(Clone, Copy, Debug)]
pub struct Scalar;

impl Scanner for Scalar {
    #[cold]
    #[inline(never)]
    fn copy(self, text: &[u8], mut at: usize, stop: Stop, out: &mut Vec<u8>) -> usize {
        while let Some(&byte) = text.get(at) {
            let unusual = byte < b' ' && byte != b'\t' && byte != b'\n';
            let stops = match stop {
                Stop::Text => unusual || matches!(byte, b'<' | b'>' | b'&'),
                Stop::Value(quote) => byte < b' ' || byte == quote || matches!(byte, b'<' | b'&'),
                Stop::Verbatim => unusual,
                Stop::Word => !matches!(byte, b' ' | b'\t' | b'\n'),
            };
            at = match text[at..] {
                [b'\r', b'\n', ..] => at + 1,
                _ if !stops => {
                    out.push(byte);
                    at + 1
                }
                _ if matches!(stop, Stop::Word) => break,
                _ => match references::decode(text, at, out) {
                    Some(after) => after,
                    None => break,
                },
            };
        }
        at
    }

    #[cold]
    #[inline(never)]
    fn matches(self, text: &[u8], at: usize, literal: &Literal) -> bool {
        text.get(at..).is_some_and(|rest| rest.starts_with(literal.bytes()))
    }

    #[inline(always)]
    fn skip_space(self, bytes: &[u8], from: usize) -> usize {
        from + bytes[from..].iter().take_while(|&&byte| is_space(byte)).count()
    }

    fn find_tag(self, text: &[u8], from: usize, name: &[u8]) -> Option<usize> {
        (from..text.len()).find(|&at| match text[at..] {
            [b'<', b'!' | b'?', ..] => true,
            [b'<', b'/', ..] => text.get(at + 1 + name.len()) == name.last(),
            [b'<', first, ..] => first == name[0] && text.get(at + name.len()) == name.last(),
            _ => false,
        })
    }

    #[inline(always)]
    fn agreeing(self, a: &[u8], b: &[u8]) -> usize {
        a.iter().zip(b).take_while(|(a, b)| a == b).count()
    }

    fn valleys(self, bytes: &[u8; VALLEY_SPAN]) -> u32 {
        let is_valley = |some: &[u8]| some.iter().all(|&later| some[0] <= later);
        bytes.windows(VALLEY_SPAN - 31).rfold(0, |bits, some| bits << 1 | u32::from(is_valley(some)))
    }
}
