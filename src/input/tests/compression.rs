use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::input::bzip2::Decoder;
use crate::input::settings::{SMALL, Settings};

#[test]
fn every_stream_is_read() {
    let text = rows(SMALL + 100_000);
    for codec in CODECS {
        let parts = [&text[..10], &[], &text[10..SMALL], &text[SMALL..]];
        let packed = parts.map(|part| compress(codec, part)).concat();
        for threads in [1, 3] {
            let (_, read, error) = read_one(&packed, &with_threads(threads));
            assert!(read == text && error.is_none(), "{codec:?}: {error:?}");
        }
    }
}

#[test]
fn truncation_anywhere_is_an_error_after_a_true_prefix() {
    let text = rows(600);
    for codec in CODECS {
        let packed = compress(codec, &text);
        for length in 6..packed.len() {
            let (_, read, error) = read_one(&packed[..length], &with_threads(1));
            let error = error.unwrap_or_else(|| panic!("{codec:?} cut at {length}"));
            assert!(text.starts_with(&read) && error.file() == Some("in"), "{codec:?} cut at {length}");
            assert!(error.cause().contains("truncated"), "{error}");
        }
    }
}

#[test]
fn the_text_before_the_damage_is_delivered() {
    let text = rows(300_000);
    for codec in CODECS {
        let packed = compress(codec, &text);
        let (_, read, error) =
            read_one(&[&packed[..], &packed[..packed.len() / 2]].concat(), &with_threads(2));
        assert!(read.starts_with(&text) && error.is_some(), "{codec:?}");
    }
}

#[test]
fn zeros_may_follow_but_nothing_else() {
    for codec in CODECS {
        let packed = compress(codec, b"<d/>");
        assert_eq!(read_one(&[&packed[..], &[0; 512]].concat(), &with_threads(1)).2, None);
        assert!(read_one(&[&packed[..], b"<more/><more/><more/>"].concat(), &with_threads(1)).2.is_some());
    }
}

#[test]
fn xz_blocks_are_read_in_order_up_to_any_damage() {
    let text = rows(2 * SMALL);
    let stream = liblzma::stream::MtStreamBuilder::new().preset(0).block_size(40_000).encoder().unwrap();
    let mut packed = Vec::new();
    liblzma::read::XzEncoder::new_stream(&text[..], stream).read_to_end(&mut packed).unwrap();
    let mut flipped = packed.clone();
    flipped[packed.len() * 9 / 10] ^= 1;
    for threads in [1, 3] {
        let (_, read, error) = read_one(&[&packed[..], &[0; 8], &packed].concat(), &with_threads(threads));
        assert!(read == text.repeat(2) && error.is_none(), "{error:?}");
        for damaged in [&flipped[..], &packed[..packed.len() * 9 / 10]] {
            let (_, read, error) = read_one(damaged, &with_threads(threads));
            assert!(read.starts_with(&text[..SMALL]) && error.unwrap().cause().contains("xz"));
        }
    }
}

#[test]
fn a_long_zstd_window_is_accepted() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(28).unwrap();
    encoder.write_all(b"<d/>").unwrap();
    assert_eq!(read_one(&encoder.finish().unwrap(), &with_threads(1)).1, b"<d/>");
}

#[test]
fn a_small_file_that_expands_greatly_is_streamed() {
    let packed = compress(Codec::Zstd, &vec![b' '; 1 << 20]).repeat(2000);
    let catalog = catalog(packed, &with_threads(2));
    assert!(matches!(catalog.documents().next().unwrap().body, Ok(Body::Stream { .. })));
}

fn bunzip(packed: &[u8], threads: usize) -> std::io::Result<Vec<u8>> {
    let (mut text, settings) = (Vec::new(), Settings::new(&with_threads(threads)).unwrap().into());
    Decoder::new(Box::new(Cursor::new(packed.to_vec())), &settings).read_to_end(&mut text).map(|_| text)
}

#[test]
fn a_false_bzip2_magic_number_does_no_harm() {
    for magic in [0x3141_5926_5359_u64, 0x1772_4538_5090] {
        // A block lists the bytes that it uses as a bit map, which these bytes make spell the number.
        let used: Vec<u8> = (0..48).filter(|bit| magic >> (47 - bit) & 1 == 1).map(|bit| bit + 64).collect();
        let text: Vec<u8> =
            (0..350_000usize).map(|at| used[(at + at * at / 1000 % 7 * 2) % used.len()]).collect();
        let packed = compress(Codec::Bzip2, &text);
        let window =
            |at: usize| u64::from_be_bytes(packed[at / 8..][..8].try_into().unwrap()) << (at % 8) >> 16;
        assert!((80..400).any(|at| window(at) == magic));
        assert!(bunzip(&packed, 1).unwrap() == text && bunzip(&packed, 3).unwrap() == text);
    }
}

#[test]
fn a_randomised_bzip2_block_is_read() {
    // Randomisation alters no byte among the first 600, so setting the flag makes a valid block.
    let mut packed = compress(Codec::Bzip2, b"<d>old</d>");
    packed[14] |= 0x80;
    assert_eq!(bunzip(&packed, 1).unwrap(), b"<d>old</d>");
}

#[test]
fn no_flipped_bit_in_bzip2_passes_or_panics() {
    let text = rows(300);
    let packed = compress(Codec::Bzip2, &text).repeat(2);
    for bit in 32..packed.len() * 8 {
        let mut damaged = packed.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(bunzip(&damaged, 1).map_or(true, |read| read == text.repeat(2)), "bit {bit}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn bzip2_gives_back_what_libbzip2_was_given(
        runs in prop::collection::vec((prop_oneof![any::<u8>(), 0u8..3], prop_oneof![9 => 1usize..7, 1 => 250usize..270]), 0..400),
        periods in 1usize..12,
    ) {
        let text = runs.iter().flat_map(|&(byte, count)| vec![byte; count]).collect::<Vec<_>>().repeat(periods);
        prop_assert_eq!(bunzip(&compress(Codec::Bzip2, &text).repeat(2), 2).unwrap(), text.repeat(2));
    }
}

#[test]
fn stray_bytes_after_the_data_are_named() {
    for codec in [Codec::Gzip, Codec::Bzip2, Codec::Xz] {
        let packed = [&compress(codec, b"<a/>")[..], b"\n"].concat();
        let (.., error) = read_one(&packed, &with_threads(1));
        assert!(error.unwrap().cause().contains("other bytes follow"));
    }
}
