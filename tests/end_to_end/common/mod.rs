//! Runs the binary in a scratch folder, and reads Parquet back as JSON.

pub mod lake;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, SchemaRef};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;
use tempfile::TempDir;

/// Whole, a record at a time, and cut at odd places.
pub const SPLITS: [&[&str]; 3] =
    [&[], &["--threads", "2", "--chunk-size", "1"], &["--threads", "3", "--chunk-size", "29"]];

pub struct Scratch(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// A Parquet file's content. Decimals, dates and times are strings, and instants end in `Z`.
#[derive(Debug, PartialEq)]
pub struct Table {
    pub schema: SchemaRef,
    pub rows: Value,
}

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// The names in the folder, hidden ones too, sorted.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_xml2parquet"));
        command
            .current_dir(self.0.path())
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.pipe(b"", arguments)
    }

    pub fn pipe(&self, stdin: &[u8], arguments: &[&str]) -> Outcome {
        let mut child = self.command(arguments).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || pipe.write_all(stdin));
            child.wait_with_output().unwrap()
        });
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(!stderr.contains("panicked"), "{stderr}");
        Outcome { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr }
    }

    pub fn table(&self, name: &str) -> Table {
        Table::read(&self.path(name))
    }

    /// Runs `convert` with every split, and gives the table that all must agree on, and the first summary.
    pub fn convert(&self, arguments: &[&str]) -> (Table, String) {
        let mut results = SPLITS
            .map(|split| {
                let outcome =
                    self.run(&[&["convert", "-o", "out.parquet", "--overwrite"], arguments, split].concat());
                (outcome.succeeds().stderr.clone(), self.table("out.parquet"))
            })
            .into_iter();
        let (summary, table) = results.next().unwrap();
        results.for_each(|(_, other)| assert_eq!(other, table, "the split changed the result"));
        (table, summary)
    }

    /// Runs `convert` with every split, and gives the failure that all must agree on.
    pub fn refuse(&self, arguments: &[&str]) -> Outcome {
        let [first, others @ ..] =
            SPLITS.map(|split| self.run(&[&["convert", "-o", "refused.parquet"], arguments, split].concat()));
        assert_ne!(first.status, 0, "{}", first.stderr);
        others
            .iter()
            .for_each(|other| assert_eq!((other.status, &other.stderr), (first.status, &first.stderr)));
        assert!(
            self.names().iter().all(|name| name != "refused.parquet" && !name.ends_with(".tmp")),
            "{:?}",
            self.names()
        );
        first
    }
}

/// Starts an HTTP server, and gives its URL. `answer` takes a request's target, and gives `None` for 404.
pub fn serve(answer: impl Fn(&str) -> Option<String> + Send + 'static) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            let lines = BufReader::new(&connection).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let found = request.first().and_then(|line| answer(line.split(' ').nth(1)?));
            let (status, body) = found.map_or(("404 Not Found", String::new()), |body| ("200 OK", body));
            let headers = format!("Connection: close\r\nContent-Length: {}", body.len());
            _ = write!(connection, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}");
        }
    });
    url
}

/// Converts `xml`, saved as `in.xml`.
pub fn convert(xml: impl AsRef<[u8]>, arguments: &[&str]) -> Table {
    Scratch::new().write("in.xml", xml).convert(&[&["in.xml"], arguments].concat()).0
}

/// Fails to convert `xml`, saved as `in.xml`.
pub fn refuse(xml: impl AsRef<[u8]>, arguments: &[&str]) -> Outcome {
    Scratch::new().write("in.xml", xml).refuse(&[&["in.xml"], arguments].concat())
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says(&self, words: &[&str]) -> &Self {
        for word in words {
            assert!(self.stderr.contains(word), "`{word}` is not in: {}", self.stderr);
        }
        self
    }
}

impl Table {
    pub fn read(path: &Path) -> Self {
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
        Self::from_batches(reader.schema().clone(), reader.build().unwrap().map(Result::unwrap))
    }

    pub fn from_batches(schema: SchemaRef, batches: impl Iterator<Item = RecordBatch>) -> Self {
        let rows = batches
            .map(StructArray::from)
            .flat_map(|batch| (0..batch.len()).map(move |row| json(&batch, row)));
        Self { schema, rows: rows.collect() }
    }

    /// Each leaf with its Arrow type, as in `tags[].name: Utf8`.
    pub fn leaves(&self) -> Vec<String> {
        fn leaves(path: String, field: &Field) -> Vec<String> {
            match field.data_type() {
                DataType::Struct(fields) => fields
                    .iter()
                    .flat_map(|field| leaves(format!("{path}.{}", field.name()), field))
                    .collect(),
                DataType::List(item) | DataType::Map(item, _) => leaves(format!("{path}[]"), item),
                other => vec![format!("{path}: {other}")],
            }
        }
        self.schema.fields().iter().flat_map(|field| leaves(field.name().clone(), field)).collect()
    }

    /// Compares the rows with `expected`, and the order of the fields too.
    #[track_caller]
    pub fn is(&self, expected: Value) -> &Self {
        assert_eq!(self.rows.to_string(), expected.to_string());
        self
    }
}

fn json(array: &dyn Array, at: usize) -> Value {
    let all = |items: &dyn Array| (0..items.len()).map(|at| json(items, at)).collect();
    match array.data_type() {
        _ if array.is_null(at) => Value::Null,
        DataType::Struct(fields) => fields
            .iter()
            .zip(array.as_struct().columns())
            .map(|(field, column)| (field.name().clone(), json(column, at)))
            .collect(),
        DataType::List(_) => all(&array.as_list::<i32>().value(at)),
        DataType::Map(..) => all(&array.as_map().value(at)),
        DataType::Timestamp(unit, Some(_)) => {
            let local =
                array.to_data().into_builder().data_type(DataType::Timestamp(*unit, None)).build().unwrap();
            format!("{}Z", array_value_to_string(&arrow_array::make_array(local), at).unwrap()).into()
        }
        stored => {
            let text = array_value_to_string(array, at).unwrap();
            let literal = stored.is_integer() || stored.is_floating() || *stored == DataType::Boolean;
            literal.then(|| serde_json::from_str(&text).ok()).flatten().unwrap_or(text.into())
        }
    }
}
