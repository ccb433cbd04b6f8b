use super::*;
use crate::error::ErrorKind;
use crate::input::settings::SMALL;
use crate::options::Empty;

fn names(root: &Path, input: &str, options: &Options) -> Vec<String> {
    relative(read_all(&catalog(root.join(input), options)).into_iter().map(|outcome| outcome.0), root)
}

fn sample() -> tempfile::TempDir {
    let archive = zip(&[("Posts.xml", b""), ("Users.xml", b"")]);
    let plain =
        ["p_10.xml", "p_2.XML", "sub/map.osm", "w.xml-p1p41.bz2", "notes.txt", ".h.xml", ".git/a.xml"];
    let mut files = plain.map(|name| (name, &b"<d/>"[..])).to_vec();
    files.push(("z.zip", &archive));
    folder(&files)
}

#[test]
fn a_folder_gives_its_xml_in_natural_order() {
    let folder = sample();
    let expected =
        ["p_2.XML", "p_10.xml", "sub/map.osm", "w.xml-p1p41.bz2", "z.zip/Posts.xml", "z.zip/Users.xml"];
    assert_eq!(names(folder.path(), "", &with_threads(3)), expected);
    let catalog = catalog(folder.path(), &with_threads(1));
    assert_eq!(relative(catalog.passed_over(), folder.path()), [".git", ".h.xml", "notes.txt"]);
    assert_eq!(
        relative(catalog.list().unwrap().iter().map(|origin| origin.name.clone()), folder.path()),
        expected
    );
}

#[test]
fn include_and_match_replace_the_usual_choice() {
    let folder = sample();
    let include =
        |glob: &str| names(folder.path(), "", &Options { include: vec![glob.into()], ..Options::default() });
    assert_eq!(include("*.txt"), ["notes.txt"]);
    assert_eq!(include("Posts.xml"), ["z.zip/Posts.xml"]);
    assert_eq!(include("*.zip"), ["z.zip/Posts.xml", "z.zip/Users.xml"]);
    assert_eq!(include("sub/*"), ["sub/map.osm"]);
    assert_eq!(include(".h*"), [".h.xml"]);
    let matches = Options { matches: vec![r"^p_\d\d".into()], ..Options::default() };
    assert_eq!(names(folder.path(), "", &matches), ["p_10.xml"]);
}

#[test]
fn globs_match_as_in_a_shell() {
    let (folder, options) = (sample(), Options::default());
    assert_eq!(names(folder.path(), "p_*", &options), ["p_2.XML", "p_10.xml"]);
    assert_eq!(names(folder.path(), "**/*.{osm,xml}", &options), ["p_10.xml", "sub/map.osm"]);
    assert_eq!(names(folder.path(), "s*/map.osm", &options), ["sub/map.osm"]);
    assert_eq!(names(folder.path(), "**", &options), names(folder.path(), "", &options));
}

#[test]
fn nothing_to_read_is_an_error_unless_allowed() {
    let folder = sample();
    let open = |input: &str, options| Catalog::new(&[folder.path().join(input).into()], options, false);
    let (usual, lenient) =
        (Options::default(), Options { allow_empty: vec![Empty::Inputs], ..Options::default() });
    assert!(open("*.kml", &usual).err().unwrap().advice().unwrap().contains("--allow-empty"));
    assert_eq!(open("*.kml", &lenient).unwrap().documents().count(), 0);
    assert!(open("p_1.xml", &usual).err().unwrap().advice().unwrap().contains("p_10.xml"));
    assert_eq!(Catalog::new(&[], &usual, false).err().unwrap().kind(), ErrorKind::Usage);
}

#[test]
fn a_source_keeps_its_id_however_it_is_spelled() {
    let folder = sample();
    let id = catalog(folder.path().join("sub/../p_2.XML"), &Options::default()).sources()[0].id();
    let mut all = catalog(folder.path(), &Options::default());
    all.retain(|source| source.id() == id);
    assert_eq!(relative(read_all(&all).into_iter().map(|outcome| outcome.0), folder.path()), ["p_2.XML"]);
}

#[test]
fn a_dtd_is_read_only_from_the_documents_own_folder() {
    let folder = folder(&[("in/a b.xml", b"<d/>"), ("in/d.dtd", b"\xEF\xBB\xBFnear"), ("far.dtd", b"far")]);
    let origin = catalog(folder.path().join("in"), &Options::default()).documents().next().unwrap().origin;
    for id in ["d.dtd", "./d.dtd", ".\\%64.dtd"] {
        assert_eq!(origin.sibling(id).unwrap().unwrap(), "near");
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink("../far.dtd", folder.path().join("in/link.dtd")).unwrap();
    for id in
        ["../far.dtd", "%2e%2e/far.dtd", "link.dtd", "", folder.path().join("far.dtd").to_str().unwrap()]
    {
        assert_eq!(origin.sibling(id).unwrap(), None, "{id}");
    }
    assert!(origin.uri().starts_with("file:///"));
    assert_eq!(origin.uri(), origin.root_uri() + "a%20b.xml");
}

#[test]
fn a_file_that_changes_between_passes_is_an_error() {
    let folder = folder(&[("a.xml", b"<d/>")]);
    let catalog = catalog(folder.path(), &Options::default());
    std::fs::write(folder.path().join("a.xml"), "<other/>").unwrap();
    assert!(read_all(&catalog)[0].2.as_ref().unwrap().cause().contains("changed"));
}

#[test]
#[cfg(unix)]
fn truncating_a_mapped_file_is_an_error_and_no_crash() {
    let folder = folder(&[("a.xml", &rows(2 * SMALL))]);
    let body = catalog(folder.path(), &Options::default()).documents().next().unwrap().body;
    let Ok(Body::Whole(text)) = body else { panic!("a large file is mapped") };
    let mapping = text.mapping.unwrap();
    mapping.release(&text.bytes);
    assert_eq!((mapping.verify(), text.bytes.last()), (Ok(()), Some(&b'>')));
    std::fs::File::options().write(true).open(folder.path().join("a.xml")).unwrap().set_len(100).unwrap();
    assert_eq!(std::hint::black_box(&text.bytes).last(), Some(&0));
    assert!(mapping.verify().unwrap_err().to_string().contains("a.xml: the file was changed or cut short"));
}
