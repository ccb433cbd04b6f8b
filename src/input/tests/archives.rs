use sevenz_rust2::encoder_options::{Bzip2Options, Lzma2Options, LzmaOptions};

use super::*;
use crate::input::settings::SMALL;

fn every_kind(files: Files) -> [Vec<u8>; 6] {
    let lzma = sevenz_rust2::EncoderConfiguration::new(sevenz_rust2::EncoderMethod::LZMA);
    [
        zip(files),
        tar(files),
        compress(Codec::Gzip, &tar(files)),
        solid_7z(Bzip2Options::from_level(1), files),
        solid_7z(Lzma2Options::from_level(0), files),
        solid_7z(
            lzma.with_options(sevenz_rust2::encoder_options::EncoderOptions::Lzma(LzmaOptions::from_level(
                0,
            ))),
            files,
        ),
    ]
}

#[test]
fn members_are_chosen_and_read_from_files_and_pipes() {
    let (large, gzipped, inner) =
        (rows(SMALL + 10), compress(Codec::Gzip, b"<c/>"), zip(&[("d.xml", b"<d/>")]));
    let files: Files = &[
        ("README", b"hello"),
        ("__MACOSX/._a.xml", b"junk"),
        ("a.XML", b"\xEF\xBB\xBF<a/>"),
        ("b/large.xml", &large),
        ("c.xml.gz", &gzipped),
        ("inner.zip", &inner),
    ];
    let expected: Files = &[
        ("in/a.XML", b"<a/>"),
        ("in/b/large.xml", &large),
        ("in/c.xml.gz", b"<c/>"),
        ("in/inner.zip/d.xml", b"<d/>"),
    ];
    let expected: Vec<Outcome> =
        expected.iter().map(|&(name, text)| (name.into(), text.into(), None)).collect();
    for (kind, packed) in every_kind(files).into_iter().enumerate() {
        for (input, threads) in
            [(Input::bytes("in", packed.clone()), 3), (Input::reader("in", Cursor::new(packed)), 1)]
        {
            let catalog = catalog(input, &with_threads(threads));
            assert!(read_all(&catalog) == expected, "kind {kind}");
            assert_eq!(catalog.passed_over(), ["in/README", "in/__MACOSX/._a.xml"]);
            assert_eq!(catalog.documents().count(), 4, "streams may be dropped unread");
            assert_eq!(catalog.list().unwrap()[3].name, "in/inner.zip/d.xml");
        }
    }
}

#[test]
fn a_dtd_is_found_before_or_after_its_document() {
    let files: Files =
        &[("a.dtd", b"first"), ("x/d.xml", b"<d/>"), ("x/l.dtd", b"<?xml encoding='latin1'?>\xE9")];
    for packed in every_kind(files) {
        let origin = catalog(Input::reader("in", Cursor::new(packed)), &with_threads(2))
            .documents()
            .next()
            .unwrap()
            .origin;
        assert!(origin.sibling("l.dtd").unwrap().unwrap().ends_with("é".as_bytes()));
        assert_eq!(origin.sibling("../a.dtd").unwrap().unwrap(), "first");
        assert_eq!(origin.sibling("../../a.dtd").unwrap(), None);
        assert_eq!((origin.uri().as_str(), origin.root_uri().as_str()), ("in!/x/d.xml", "in"));
    }
}

#[test]
fn no_truncated_archive_passes_for_whole() {
    for (kind, packed) in every_kind(&[("a.xml", &rows(700)), ("b.xml", &rows(900))]).into_iter().enumerate()
    {
        // What follows the first block of zeros in a tar is padding.
        let end = if kind == 1 { packed.len() - 512 } else { packed.len() };
        for length in (if kind == 1 { 512 } else { 8 }..end).step_by(8) {
            let outcomes =
                read_all(&catalog(Input::bytes("in", packed[..length].to_vec()), &with_threads(2)));
            let error =
                outcomes.last().unwrap().2.as_ref().unwrap_or_else(|| panic!("kind {kind} cut at {length}"));
            assert!(
                error.file().unwrap().starts_with("in") && error.cause().contains("truncated"),
                "{error}"
            );
        }
    }
}

#[test]
fn a_damaged_zip_member_is_named_and_spares_the_next() {
    let mut packed = zip(&[("a.xml", &rows(5000)), ("b.xml", b"<b/>")]);
    packed[300] ^= 1;
    let outcomes = read_all(&catalog(Input::bytes("in.zip", packed), &with_threads(2)));
    assert_eq!(outcomes[0].2.as_ref().unwrap().file(), Some("in.zip/a.xml"));
    assert_eq!(outcomes[1], ("in.zip/b.xml".into(), b"<b/>".into(), None));
}

#[test]
fn many_members_keep_their_natural_order() {
    let names: Vec<_> = (0..1500).map(|number| format!("part_{number}.xml")).collect();
    let files: Vec<_> = names.iter().rev().map(|name| (name.as_str(), name.as_bytes())).collect();
    let outcomes = read_all(&catalog(zip(&files), &with_threads(4)));
    assert!(outcomes.iter().map(|outcome| &outcome.1[..]).eq(names.iter().map(String::as_bytes)));
}

#[test]
fn an_archive_without_xml_says_what_it_holds() {
    let error = read_one(&zip(&[("data.csv", b"1")]), &with_threads(1)).2.unwrap().to_string();
    assert!(error.contains("in/data.csv") && error.contains("--include"), "{error}");
}

#[test]
fn endless_nesting_is_refused() {
    let packed = (0..12).fold(b"<d/>".to_vec(), |inner, _| zip(&[("again.zip", &inner)]));
    assert!(read_one(&packed, &with_threads(1)).2.unwrap().cause().contains("packed more than"));
}

/// A name, a Unix mode, the name in the Unicode Path field, and the content.
type ZipMember<'a> = (&'a [u8], u32, &'a [u8], &'a [u8]);

fn stored_zip(members: &[ZipMember]) -> Vec<u8> {
    let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
    for &(name, mode, unicode, content) in members {
        let id = rawzip::extra_fields::ExtraFieldId::INFO_ZIP_UNICODE_PATH;
        let field = [&[1][..], &crc32fast::hash(name).to_le_bytes(), unicode].concat();
        let file = archive.new_file(rawzip::path::EntryPath::verbatim(name)).unix_permissions(mode);
        let file = file.extra_field(id, &field, rawzip::Header::default()).unwrap();
        let (mut entry, config) = file.start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(content).unwrap();
        let descriptor = writer.finish().unwrap().1;
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

const FILE: u32 = 0o100644;
const LINK: u32 = 0o120777;

#[test]
fn a_zip_within_a_file_does_not_pass_for_the_whole() {
    let inner = zip(&[("b.xml", b"<b/>")]);
    let outer = stored_zip(&[(b"inner.zip", FILE, b"", &inner), (b"c.xml", FILE, b"", &rows(900))]);
    for packed in [&outer[..outer.len() - 500], &[&outer[..], &inner].concat()] {
        assert!(read_one(packed, &with_threads(1)).2.unwrap().cause().contains("truncated"));
    }
}

#[test]
fn zip_names_are_decoded() {
    for (stored, unicode, name) in [
        (&b"M\x81ller\xFE.xml"[..], "", "in/Müller■.xml"),
        ("Müller.xml".as_bytes(), "", "in/Müller.xml"),
        (b"\x8C\xEA.xml", "語.xml", "in/語.xml"),
        (b"d\\\x95\\.xml", "", "in/d/ò\\.xml"),
        (b"d\\a.xml", "", "in/d/a.xml"),
    ] {
        let packed = stored_zip(&[(stored, FILE, unicode.as_bytes(), b"<d/>")]);
        assert_eq!(read_one(&packed, &with_threads(1)).0, name);
    }
}

#[test]
fn links_and_unknown_kinds_of_member_are_listed_as_passed_over() {
    let tar = |kind| {
        let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_entry_type(tar::EntryType::new(kind));
        header.set_size(0);
        archive.append_data(&mut header, "a.xml", &b""[..]).unwrap();
        [archive.into_inner().unwrap(), tar(&[("b.xml", b"<b/>")])].concat()
    };
    let mut seven = sevenz_rust2::ArchiveWriter::new(Cursor::new(Vec::new())).unwrap();
    let mut entries = ["a.xml", "b.xml"].map(sevenz_rust2::ArchiveEntry::new_file);
    (entries[0].has_windows_attributes, entries[0].windows_attributes) = (true, LINK << 16 | 0x8000);
    seven.push_archive_entries(entries.into(), vec![b"b.xml"[..].into(), b"<b/>"[..].into()]).unwrap();
    let zip = stored_zip(&[(b"a.xml", LINK, b"", b"b.xml"), (b"b.xml", FILE, b"", b"<b/>")]);
    for packed in [zip, seven.finish().unwrap().into_inner(), tar(b'2'), tar(b'Q')] {
        let catalog = catalog(Input::bytes("in", packed), &with_threads(1));
        assert_eq!(read_all(&catalog), [("in/b.xml".into(), b"<b/>".into(), None)]);
        assert_eq!(catalog.passed_over(), ["in/a.xml"]);
    }
}

#[test]
fn a_tar_is_known_whatever_its_first_member_is_called() {
    for name in [" a.xml", "BZh9.xml"] {
        assert_eq!(read_one(&tar(&[(name, b"<d/>")]), &with_threads(1)).1, b"<d/>");
    }
}

/// The names of the documents, or the first error.
fn members_of(packed: &[&[u8]]) -> Result<Vec<String>, Error> {
    let outcomes = read_all(&catalog(Input::bytes("in", packed.concat()), &with_threads(1)));
    outcomes.into_iter().map(|(name, _, error)| error.map_or(Ok(name), Err)).collect()
}

#[test]
fn a_tar_may_have_a_label_and_any_bytes_after_its_end() {
    let (a, b, junk) = (tar(&[("a.xml", b"<a/>")]), tar(&[("b.xml", b"<b/>")]), b"stale ".repeat(300));
    let mut label = tar::Header::new_old();
    label.as_mut_bytes().fill(0);
    label.set_path("LABEL").unwrap();
    label.set_entry_type(tar::EntryType::new(b'V'));
    label.set_cksum();
    let label = &label.as_bytes()[..];
    assert_eq!(members_of(&[label, &a, &[0; 1024], label, &b, &junk]).unwrap(), ["in/a.xml", "in/b.xml"]);
    let catalog = catalog(Input::bytes("in", [&a[..], &junk].concat()), &with_threads(1));
    assert_eq!(read_all(&catalog).len(), 1);
    assert_eq!(catalog.passed_over(), ["in (the bytes after its end)"]);
    for damaged in
        [&[&a, &b[..1024]][..], &[&a, &b[..300]], &[&a, label], &[&a, b"x", &b[1..]], &[&a[..1536], &junk]]
    {
        assert!(members_of(damaged).unwrap_err().cause().contains("truncated"));
    }
    for stray in [1, 252, 600] {
        assert!(members_of(&[&a, &junk[..stray], &b]).unwrap_err().cause().contains("out of place"));
    }
}

#[test]
fn a_line_end_in_a_pax_header_loses_no_member() {
    let long = format!("{}/long.xml", "d".repeat(120));
    let packed = |records: &[(&str, &[u8])], short: &str| {
        let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_ustar());
        archive.append_pax_extensions(records.iter().copied()).unwrap();
        header.set_size(4);
        archive.append_data(&mut header, short, &b"<d/>"[..]).unwrap();
        members_of(&[&archive.into_inner().unwrap()])
    };
    for value in ["x\n", "x\ny", "\n\n\ny"] {
        let attribute = ("SCHILY.xattr.user.c", value.as_bytes());
        assert_eq!(
            packed(&[attribute, ("path", long.as_bytes())], &long[..100]).unwrap(),
            [format!("in/{long}")]
        );
        assert_eq!(packed(&[attribute], "a.xml").unwrap(), ["in/a.xml"]);
    }
    let error = packed(&[("path", long.replace('/', "\n").as_bytes())], &long[..100]).unwrap_err();
    assert!(error.cause().contains("full name"), "{error}");
    let error = packed(&[("comment", b"x\ny"), ("size", b"9")], "a.xml").unwrap_err();
    assert!(error.cause().contains("the size of"), "{error}");
}

#[test]
fn members_that_are_stored_twice_are_noted() {
    let files: Files =
        &[("a.xml", b"<old/>"), ("b.xml", b"<b/>"), ("a.xml", b"<new/>"), ("c", b"1"), ("c", b"2")];
    for packed in every_kind(files) {
        let catalog = catalog(Input::bytes("in", packed), &with_threads(2));
        assert_eq!(read_all(&catalog).len(), 3);
        assert_eq!(catalog.repeated(), ["in/a.xml"]);
    }
}

#[test]
fn a_zip_may_start_with_the_mark_of_a_single_disk() {
    let mut archive = rawzip::ZipArchiveWriter::builder().with_offset(4).build(b"PK00".to_vec());
    let (mut entry, config) = archive.new_file("a.xml").start().unwrap();
    let mut writer = config.wrap(&mut entry);
    writer.write_all(b"<a/>").unwrap();
    let descriptor = writer.finish().unwrap().1;
    entry.finish(descriptor).unwrap();
    assert_eq!(members_of(&[&archive.finish().unwrap()]).unwrap(), ["in/a.xml"]);
}

#[test]
fn a_tar_may_be_empty_or_have_old_folders_and_pax_times() {
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_old());
    header.set_size(0);
    header.as_old_mut().name[..6].copy_from_slice(b"d.xml/");
    header.set_cksum();
    archive.append(&header, &b""[..]).unwrap();
    for (name, time) in [("a.xml", "1700000000.5"), ("b.xml", "-1.25")] {
        let mut header = tar::Header::new_ustar();
        header.set_size(4);
        archive.append_pax_extensions([("mtime", time.as_bytes())]).unwrap();
        archive.append_data(&mut header, name, &b"<d/>"[..]).unwrap();
    }
    let folder = folder(&[("empty.tar", &tar(&[])), ("full.tar", &archive.into_inner().unwrap())]);
    let catalog = catalog(folder.path(), &with_threads(1));
    let times: Vec<_> = catalog.documents().map(|document| document.origin.modified.unwrap()).collect();
    let (epoch, span) = (std::time::UNIX_EPOCH, std::time::Duration::from_millis);
    assert_eq!(times, [epoch + span(1_700_000_000_500), epoch - span(1250)]);
}

#[test]
fn zeros_do_not_pass_for_an_empty_archive_of_another_kind() {
    for name in ["a.zip", "a.7z", "a.tar.gz"] {
        let outcomes = read_all(&catalog(Input::bytes(name, vec![0; 4096]), &with_threads(1)));
        assert!(outcomes == [(name.into(), vec![0; 4096], None)]);
    }
}

#[test]
fn the_first_copy_of_a_dtd_applies_and_later_ones_are_noted() {
    let files: Files = &[("a.xml", b"<a/>"), ("s.dtd", b"old"), ("s.dtd", b"new"), ("t.dtd", b"")];
    let catalog = catalog(Input::bytes("in", tar(files)), &with_threads(1));
    let origins: Vec<_> = catalog.documents().map(|document| document.origin).collect();
    assert_eq!(origins[0].sibling("t.dtd").unwrap().unwrap(), "");
    assert_eq!(origins[0].sibling("s.dtd").unwrap().unwrap(), "old");
    assert!(catalog.passed_over().iter().any(|name| name.starts_with("in/s.dtd (a later copy")));
}

/// A tar's header and padded content, without the archive's end. `edit` may make the header untrue.
fn tar_member(name: &[u8], content: &[u8], edit: impl Fn(&mut tar::Header)) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name);
    header.set_size(content.len() as u64);
    edit(&mut header);
    header.set_cksum();
    let mut member = [header.as_bytes(), content].concat();
    member.resize(member.len().next_multiple_of(512), 0);
    member
}

#[test]
fn a_folder_or_link_that_states_a_size_swallows_no_member() {
    let rest = tar(&[("a.xml", b"<a/>"), ("b.xml", b"<b/>")]);
    for (name, kind) in [("d", b'1'), ("d", b'2'), ("d", b'5'), ("d/", b'0')] {
        for content in [&[][..], &[b'x'; 1024]] {
            let first = tar_member(name.as_bytes(), content, |header| {
                header.set_entry_type(tar::EntryType::new(kind));
                header.set_size(1024);
            });
            assert_eq!(members_of(&[&first, &rest]).unwrap(), ["in/a.xml", "in/b.xml"]);
            assert!(members_of(&[&first]).unwrap_err().cause().contains("truncated"));
        }
    }
}

#[test]
fn a_tar_may_have_odd_names_signed_checksums_and_early_times() {
    let [mut signed, other, slash] = [&b"\xE4.xml"[..], b"\xF6.xml", b"x\\.xml"]
        .map(|name| tar_member(name, b"<d/>", |header| header.as_old_mut().mtime = [0xFF; 12]));
    let sum = tar::Header::from_byte_slice(&signed[..512]).cksum().unwrap() - 13 * 256;
    signed[148..156].copy_from_slice(format!("{sum:07o}\0").as_bytes());
    let packed = [signed, other, slash, tar(&[])].concat();
    assert_eq!(members_of(&[&packed]).unwrap(), ["in/%E4.xml", "in/%F6.xml", "in/x\\.xml"]);
    let modified = catalog(packed, &with_threads(1)).documents().next().unwrap().origin.modified;
    assert_eq!(modified, Some(std::time::UNIX_EPOCH - std::time::Duration::from_secs(1)));
}

#[test]
fn a_dtd_may_be_a_hard_link() {
    let link = tar_member(b"s.dtd", b"", |header| {
        header.set_entry_type(tar::EntryType::Link);
        header.set_link_name("./first").unwrap();
    });
    let packed = [tar_member(b"first", b"text", |_| ()), link, tar(&[("a.xml", b"<a/>")])].concat();
    let origin = catalog(packed, &with_threads(1)).documents().next().unwrap().origin;
    assert_eq!(origin.sibling("s.dtd").unwrap().unwrap(), "text");
}

/// A 7z without compression, whose first member has a wrong byte.
fn damaged_7z(blocks: &[&[(&str, &str)]]) -> Vec<u8> {
    let mut archive = sevenz_rust2::ArchiveWriter::new(Cursor::new(Vec::new())).unwrap();
    archive.set_content_methods(vec![sevenz_rust2::EncoderMethod::COPY.into()]);
    for block in blocks {
        let entries = block.iter().map(|(name, _)| sevenz_rust2::ArchiveEntry::new_file(name));
        let contents = block.iter().map(|(_, content)| content.as_bytes().into());
        archive.push_archive_entries(entries.collect(), contents.collect()).unwrap();
    }
    let mut packed = archive.finish().unwrap().into_inner();
    packed[32] ^= 1;
    packed
}

#[test]
fn damage_in_a_7z_costs_only_its_block_and_each_loss_is_an_error() {
    for first in ["a.xml", "a.txt"] {
        let packed = damaged_7z(&[&[(first, "<a/>"), ("b.xml", "<b/>")], &[("c.xml", "<c/>")]]);
        let read = read_all(&catalog(Input::bytes("in", packed), &with_threads(1)));
        let outcomes: Vec<_> = read.iter().map(|(name, _, error)| (&name[..], error.is_none())).collect();
        let expected = [("in/a.xml", false), ("in/b.xml", false), ("in/c.xml", true)];
        assert_eq!(outcomes, expected[usize::from(first == "a.txt")..]);
    }
}

#[test]
fn a_7z_may_have_no_member() {
    let empty = [&b"7z\xBC\xAF\x27\x1C\0\x04\x8D\x9B\xD5\x0F"[..], &[0; 20]].concat();
    let (.., error) = read_all(&catalog(empty, &with_threads(1))).remove(0);
    assert!(error.unwrap().cause().contains("no XML file"));
}

#[test]
fn a_damaged_dtd_in_a_7z_is_an_error_and_hides_no_other() {
    let packed = damaged_7z(&[&[("bad.dtd", "first")], &[("good.dtd", "second")], &[("a.xml", "<a/>")]]);
    let origin = catalog(packed, &with_threads(1)).documents().next().unwrap().origin;
    assert_eq!(origin.sibling("absent.dtd").unwrap(), None);
    assert_eq!(origin.sibling("good.dtd").unwrap().unwrap(), "second");
    assert!(origin.sibling("bad.dtd").unwrap_err().cause().contains("corrupt"));
}

#[test]
fn what_follows_a_zip_or_7z_is_not_lost_in_silence() {
    let files: Files = &[("a.xml", b"<a/>")];
    for packed in [zip(files), solid_7z(Lzma2Options::from_level(0), files)] {
        let error = members_of(&[&packed, &[0; 510], &packed[..packed.len() - 30]]).unwrap_err();
        assert!(error.cause().contains("several archives"), "{error}");
        for (byte, notes) in [(0, 0), (b'x', 1)] {
            let catalog = catalog([&packed[..], &[byte; 600]].concat(), &with_threads(1));
            assert!(read_all(&catalog)[0].2.is_none() && catalog.passed_over().len() == notes);
        }
    }
}

#[test]
fn a_member_that_was_packed_from_a_pipe_is_read() {
    let nameless: Files = &[("", b"<a/>")];
    for packed in [zip(&[("-", b"<a/>")]), zip(nameless), solid_7z(Lzma2Options::from_level(0), nameless)] {
        assert_eq!(members_of(&[&packed]).unwrap(), ["in/-"]);
    }
}

#[test]
fn the_last_volume_of_a_split_zip_is_named() {
    for comment in [&b"\0\0"[..], b"\x02\0hi"] {
        let volume = [&b"<row/><row/></d>PK\x05\x06\x02\0"[..], &[0; 14], comment].concat();
        let (.., error) = read_all(&catalog(Input::bytes("d.zip", volume), &with_threads(1))).remove(0);
        assert!(error.unwrap().cause().contains("split zip"));
    }
}

#[test]
fn a_folder_in_a_zip_need_not_end_in_a_slash() {
    for (name, mode) in [(&b"d.xml\\"[..], FILE), (b"d.xml", 0o040_755)] {
        let packed = stored_zip(&[(name, mode, b"", b""), (b"e.xml", FILE, b"", b"<e/>")]);
        assert_eq!(read_one(&packed, &with_threads(1)).0, "in/e.xml");
    }
}
