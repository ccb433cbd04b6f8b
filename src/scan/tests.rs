use proptest::prelude::*;

use super::*;

/// Everything that a scanner can say about one text.
struct Answers<'a>(&'a [u8], usize);

impl Kernel for Answers<'_> {
    type Output = (Vec<(usize, Vec<u8>)>, Vec<bool>, [Option<usize>; 5]);

    #[inline(always)]
    fn run<S: Scanner>(self, scanner: S) -> Self::Output {
        let Self(text, at) = self;
        let copy = |stop| {
            let mut out = b"kept".to_vec();
            (scanner.copy(text, at, stop, &mut out), out)
        };
        let mut matches = Vec::new();
        for end in at + 1..=text.len().min(at + 100) {
            let mut bytes = text[at..end].to_vec();
            matches.push(scanner.matches(text, at, &Literal::new(&bytes)));
            bytes[end - at - 1] ^= 1;
            matches.push(scanner.matches(text, at, &Literal::new(&bytes)));
        }
        let copies =
            [Stop::Text, Stop::Value(b'"'), Stop::Value(b'\''), Stop::Verbatim, Stop::Word].map(copy);
        let valleys = text[at..].first_chunk().map(|span| scanner.valleys(span) as usize);
        let changed = [&text[..text.len() * 3 / 4], b"\xFF"].concat();
        let (space, agreeing) = (scanner.skip_space(text, at), scanner.agreeing(text, &changed));
        let [short, long] = [&b"a"[..], b"ab:c"].map(|name| scanner.find_tag(text, at, name));
        (copies.to_vec(), matches, [Some(space), Some(agreeing), valleys, short, long])
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn back_ends_agree(
        text in "([a-z é]{0,40}|[ \t\r\n]{0,70}|&(lt|gt|amp|quot|#xA|#39|#x41|l);|<[/!]?(a|ab:c|axyc)|[<>&\"'\\x00-\\x1f=?:]){0,5}",
        dense in "([a-z é]{0,9}|[a-z]{60,140}|&(lt|gt|amp|quot|#xA|#233|#x1F600);|\r\n){0,40}",
        start in 0..8usize,
    ) {
        for text in [format!("{dense}{text}{dense}"), text] {
            let ask = |backend: Backend| backend.run(Answers(text.as_bytes(), start.min(text.len())));
            for (name, backend) in Backend::available() {
                prop_assert_eq!(ask(backend), ask(Backend::Scalar), "{}", name);
            }
        }
    }
}

#[test]
fn common_references_are_decoded_on_the_way() {
    let text = b"a&lt;b&amp;amp;&#xA;&quot;&#65;, and then some more words&eacute;";
    let mut out = Vec::new();
    let stop = BASELINE.copy(text, 0, Stop::Text, &mut out);
    assert_eq!(
        (&text[stop..], &out[..]),
        (&b"&eacute;"[..], &b"a<b&amp;\n\"A, and then some more words"[..])
    );
}
