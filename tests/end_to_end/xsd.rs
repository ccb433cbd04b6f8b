//! `--xsd`, `--validate` and `--dtd`, through the public API.

use std::path::Path;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_cast::display::array_value_to_string;
use tempfile::TempDir;
use xml2parquet::{Converter, Input, Options, Result};

const SHOP: &str = r#"<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns="urn:shop"
    targetNamespace="urn:shop" elementFormDefault="qualified">
  <xs:element name="shop"><xs:complexType><xs:sequence>
    <xs:element name="owner" type="xs:string" minOccurs="0"/>
    <xs:element name="item" type="Item" maxOccurs="unbounded"/>
  </xs:sequence></xs:complexType>
    <xs:unique name="skus"><xs:selector xpath="*"/><xs:field xpath="@sku"/></xs:unique>
  </xs:element>
  <xs:element name="leaflet"><xs:complexType><xs:attribute name="pages" type="xs:int"/></xs:complexType></xs:element>
  <xs:complexType name="Item"><xs:sequence>
    <xs:element name="stock" type="xs:unsignedByte" nillable="true"/>
    <xs:element name="label" type="xs:string" minOccurs="0" maxOccurs="2"/>
    <xs:element name="sold" type="xs:date" minOccurs="0"/>
  </xs:sequence><xs:attribute name="sku" type="xs:token" use="required"/></xs:complexType>
</xs:schema>"#;

struct Case {
    _folder: TempDir,
    options: Options,
}

impl Case {
    fn new(schema: impl AsRef<[u8]>, record: Option<&str>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut options = Options::default();
        options.xsd = Some(write(folder.path(), "schema.xsd", schema));
        options.record = record.map(str::to_owned);
        Self { _folder: folder, options }
    }

    fn on(&self, xml: &str) -> Converter {
        converter(xml, &self.options)
    }
}

fn converter(xml: &str, options: &Options) -> Converter {
    Converter::new([Input::Bytes("in.xml".into(), xml.to_owned().into())], options.clone())
}

fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> std::path::PathBuf {
    std::fs::write(folder.join(name), content).unwrap();
    folder.join(name)
}

/// One item on each line, from line 2.
fn shop(items: &[&str]) -> String {
    let xsi = "xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance'";
    format!(
        "<shop xmlns='urn:shop' {xsi} xsi:schemaLocation='urn:shop none.xsd'>\n{}\n</shop>",
        items.join("\n")
    )
}

fn columns(converter: &Converter) -> Vec<String> {
    let schema = converter.batches().unwrap().schema();
    let kind =
        |field: &arrow_schema::Field| field.data_type().to_string().split('(').next().unwrap().to_owned();
    schema.fields().iter().map(|field| format!("{}:{}", field.name(), kind(field))).collect()
}

fn rows(converter: &Converter) -> Result<Vec<String>> {
    let batches: Vec<RecordBatch> = converter.batches()?.map(|batch| batch.unwrap()).collect();
    let row = |batch: &RecordBatch, row| {
        let cells: Vec<_> =
            batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap()).collect();
        cells.join("|")
    };
    Ok(batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |index| row(batch, index))).collect())
}

#[test]
fn the_schema_decides_columns_types_and_lists() {
    let xml = shop(&[
        "<owner>Ada</owner>",
        "<item sku='12'><stock>+07</stock><label>a</label></item>",
        "<item sku='13'><stock xsi:nil='true'/></item>",
    ]);
    for record in [Some("item"), Some("/shop/item[@sku]"), None] {
        let case = Case::new(SHOP, record);
        assert_eq!(columns(&case.on(&xml)), ["sku:Utf8", "stock:Int16", "label:List", "sold:Date32"]);
        assert_eq!(rows(&case.on(&xml)).unwrap(), ["12|7|[a]|", "13||[]|"]);
    }
}

#[test]
fn a_whole_document_takes_only_the_fields_of_its_own_root() {
    for record in [Some("/"), None] {
        let case = Case::new(SHOP, record);
        let xml = shop(&["<item sku='1'><stock>1</stock></item>"]);
        assert_eq!(columns(&case.on(&xml)), ["schemaLocation:Utf8", "owner:Utf8", "item:List"]);
    }
}

#[test]
fn a_schema_may_be_in_utf16() {
    let bytes: Vec<u8> = format!("\u{FEFF}{SHOP}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let xml = shop(&["<item sku='1'><stock>2</stock></item>"]);
    assert_eq!(rows(&Case::new(bytes, Some("item")).on(&xml)).unwrap(), ["1|2|[]|"]);
}

#[test]
fn what_has_no_column_is_an_error() {
    let case = Case::new(SHOP, Some("item"));
    for (content, cause) in [
        ("<stock>many</stock>", "`many`"),
        ("<colour/>", "does not hold colour"),
        ("<sold/><sold/>", "repeats"),
    ] {
        let error = rows(&case.on(&shop(&[&format!("<item>{content}</item>")]))).unwrap_err();
        assert!(error.cause().contains(cause) && error.position().unwrap().line == 2, "{error}");
    }
    let error = rows(&Case::new(SHOP, Some("itme")).on(&shop(&[]))).unwrap_err();
    assert!(error.cause().contains("declares no record at `itme`"), "{error}");
}

#[test]
fn the_data_decides_what_a_type_leaves_open() {
    for (kind, values, expected) in [
        ("integer", &["007", "+1", "-0"][..], Some(("Int64", "7"))),
        ("integer", &["1", "123456789012345678901234"], Some(("Decimal128", "1"))),
        ("integer", &["5.00", "6.", ".0"], Some(("Int64", "5"))),
        ("integer", &["1.5"], None),
        ("int", &["-5.0", "6"], Some(("Int32", "-5"))),
        ("int", &["5.01"], None),
        ("int", &["5e2"], None),
        ("byte", &["128.0"], None),
        ("decimal", &["01.5", "5.", "-.125"], Some(("Decimal128", "1.500"))),
        ("decimal", &["1e-3"], None),
        ("time", &["08:30:00", "09:00:00.5"], Some(("Time64", "08:30:00"))),
        ("time", &["08:30:00", "09:00:00+02:00"], Some(("Utf8", "08:30:00"))),
        ("time", &["noon"], None),
        ("dateTime", &["2024-02-29T08:30:00"], Some(("Timestamp", "2024-02-29T08:30:00"))),
        (
            "dateTime",
            &["2024-02-29T24:00:00", "-0044-03-15T12:00:00Z"],
            Some(("Utf8", "2024-02-29T24:00:00")),
        ),
        ("dateTime", &["2023-02-29T08:30:00"], None),
    ] {
        let schema = format!(
            "<schema xmlns='http://www.w3.org/2001/XMLSchema'><element name='v' type='{kind}'/></schema>"
        );
        let xml: String = values.iter().map(|value| format!("<v>{value}</v>")).collect();
        for size in ["1", "1MiB"] {
            let mut case = Case::new(&schema, Some("v"));
            case.options.chunk_size = Some(size.parse().unwrap());
            let found =
                rows(&case.on(&xml)).ok().map(|rows| (columns(&case.on(&xml)).concat(), rows[0].clone()));
            assert_eq!(
                found,
                expected.map(|(column, first)| (format!("_text:{column}"), first.to_owned())),
                "{values:?}"
            );
        }
    }
}

#[test]
fn a_given_dtd_finds_its_modules_beside_it() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "letters.ent", b"<?xml encoding='ISO-8859-1'?><!ENTITY drink 'caf\xE9'>");
    let mut options = Options::default();
    options.dtd = Some(write(folder.path(), "menu.dtd", "<!ENTITY % letters SYSTEM 'letters.ent'>%letters;"));
    for doctype in ["", "<!DOCTYPE r SYSTEM 'elsewhere.dtd'>"] {
        assert_eq!(rows(&converter(&format!("{doctype}<r>&drink;</r>"), &options)).unwrap(), ["café"]);
    }
}

#[test]
fn an_undeclared_entity_may_be_well_formed_but_is_never_converted() {
    let mut options = Options::default();
    options.strict = true;
    let converter = converter("<!DOCTYPE r [<!ENTITY % p ''>%p;]><r>&gone;</r>", &options);
    assert!(converter.check().is_ok());
    assert!(rows(&converter).unwrap_err().cause().contains("&gone;"));
}

#[cfg(feature = "validate")]
mod validation {
    use xml2parquet::OnError;

    use super::*;

    const GOOD: &str = "<item sku='a'><stock>1<!-- of -->0</stock><label><![CDATA[<x>]]></label></item>";

    fn at_every_chunk_size(record: Option<&str>, test: impl Fn(&mut Case)) {
        for size in ["1", "70", "1MiB"] {
            let mut case = Case::new(SHOP, record);
            case.options.chunk_size = Some(size.parse().unwrap());
            test(&mut case);
        }
    }

    #[test]
    fn a_violation_is_reported_with_its_file_and_line() {
        at_every_chunk_size(None, |case| {
            case.on(&shop(&[GOOD])).check().unwrap();
            for (item, cause) in [
                ("<item><stock>1</stock></item>", "sku"),
                ("<item sku='b'><stock>256</stock></item>", "256"),
                ("<item sku='b'><label/><stock>1</stock></item>", "label"),
                ("<item sku='b'/>", "item"),
                ("<item sku='a'><stock>1</stock></item>", "skus"),
                ("<owner>late</owner>", "owner"),
            ] {
                let error = case.on(&shop(&[GOOD, item])).check().unwrap_err();
                assert!(error.cause().contains(cause), "{error}");
                assert_eq!((error.file(), error.position().unwrap().line), (Some("in.xml"), 3), "{error}");
            }
        });
    }

    #[test]
    fn patterns_are_read_as_xml_schema_defines_them() {
        for (pattern, good, bad) in [
            ("[a-z-[aeiou]]+", "bcd", "bad"),
            (r"\i\c*", "été", "1a"),
            ("ab|cd", "cd", "abx"),
            (r"\S+\s", "a\u{A0}b ", "ab\u{A0}"),
            (r"[\S]+[\s-]", "a\u{A0}😀-", "ab\u{A0}"),
            (r"[^\s]+", "a\u{A0}", "a b"),
            (r"[\p{Lu}\s]+", "A B", "A\u{2003}B"),
            (r"[\W]", "_", "+"),
            (r"[\w-[a]]\.", "+.", "a."),
            ("a.", "ab", "a&#13;"),
            ("[a&amp;&amp;b]", "a", "c"),
            (r"^[\i-[:]]$", "^é$", "^:$"),
        ] {
            let case = Case::new(format!(
                "<schema xmlns='http://www.w3.org/2001/XMLSchema'><element name='v'><simpleType>
                 <restriction base='string'><pattern value='{pattern}'/></restriction></simpleType></element></schema>"
            ), None);
            case.on(&format!("<v>{good}</v>")).check().unwrap();
            assert!(case.on(&format!("<v>{bad}</v>")).check().unwrap_err().cause().contains("pattern"));
        }
    }

    #[test]
    fn each_joined_document_is_validated_with_its_own_entities() {
        let document = |stock| {
            let items = shop(&["<item sku='a'>&stock;</item>"]);
            format!(
                "<?xml version='1.0'?><!DOCTYPE shop [<!ENTITY stock '<stock>{stock}</stock>'>]>{items}\n"
            )
        };
        at_every_chunk_size(None, |case| {
            case.on(&(document(1) + &document(2))).check().unwrap();
            assert_eq!(
                case.on(&(document(1) + &document(-2))).check().unwrap_err().position().unwrap().line,
                5
            );
        });
    }

    #[test]
    fn converting_validates_only_when_asked_and_then_leaves_no_output() {
        let xml = shop(&["<item sku='a'><stock>300</stock></item>"]);
        let (mut case, folder) = (Case::new(SHOP, Some("item")), tempfile::tempdir().unwrap());
        assert_eq!(rows(&case.on(&xml)).unwrap(), ["a|300|[]|"]);
        case.options.validate = true;
        assert!(
            case.on(&xml).convert(folder.path().join("out.parquet")).unwrap_err().cause().contains("300")
        );
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn invalid_records_can_be_skipped() {
        let xml = shop(&[
            "<item sku='1'><stock>1</stock></item>",
            "<item sku='2'><stock>300</stock></item>",
            "<item sku='3'><stock>3</oops></item>",
            "<stray/>",
            "<item sku='4'><stock>4</stock></item>",
            "<item sku='5'><label/></item>",
            "<item sku='6'><stock>6</stock></item>",
        ]);
        at_every_chunk_size(Some("item"), |case| {
            (case.options.validate, case.options.on_error) = (true, Some(OnError::Skip));
            assert_eq!(rows(&case.on(&xml)).unwrap(), ["1|1|[]|", "4|4|[]|", "6|6|[]|"]);
            assert_eq!(case.on(&xml).check().unwrap().skipped, 4);
            case.options.limit = Some(2);
            assert_eq!(rows(&case.on(&xml)).unwrap(), ["1|1|[]|", "4|4|[]|"]);
        });
    }
}

#[test]
fn a_check_validates_against_the_schema_that_a_job_names() {
    let Case { _folder: folder, .. } = Case::new(SHOP, None);
    let mut options = Options::default();
    options.job = Some(write(folder.path(), "job.toml", "version = 1\nxsd = 'schema.xsd'\n"));
    let shop = |items: &str| converter(&format!("<shop xmlns='urn:shop'>{items}</shop>"), &options).check();
    shop("<item sku='a'><stock>1</stock></item>").unwrap();
    assert_eq!(shop("<item><stock>1</stock></item>").unwrap_err().kind(), xml2parquet::ErrorKind::Data);
}

#[test]
#[cfg(feature = "validate")]
fn base64_may_be_broken_over_lines() {
    let schema = "<schema xmlns='http://www.w3.org/2001/XMLSchema'><element name='d'><complexType><sequence>\
        <element name='a' type='base64Binary'/>\
        <element name='b'><complexType><simpleContent><extension base='base64Binary'/></simpleContent></complexType></element>\
        </sequence></complexType></element></schema>";
    let scratch = crate::common::Scratch::new();
    let check = |text: &str| {
        scratch.write("d.xsd", schema).write("in.xml", format!("<d><a>{text}</a> <b>{text}</b></d>"));
        scratch.run(&["check", "in.xml", "--xsd", "d.xsd"]).status
    };
    assert_eq!([check("\nQUJD\n  QUJD\n"), check("\n"), check("QUJD\nQU!D")], [0, 0, 1]);
}
