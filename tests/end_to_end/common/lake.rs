//! Loads into the dataset `out`, and reads it back.

use std::ops::Range;
use std::path::Path;

use serde_json::{Map, Value};

use super::{Outcome, Scratch};

/// Records whose attribute `n` counts through `numbers`.
pub fn numbered(numbers: Range<i64>, content: impl Fn(i64) -> String) -> String {
    format!("<d>{}</d>", numbers.map(|n| format!("<r n='{n}'>{}</r>\n", content(n))).collect::<String>())
}

/// The paths of all files below `folder`, sorted.
pub fn files(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            found.extend(files(&entry.path()).iter().map(|below| format!("{name}/{below}")));
        } else {
            found.push(name);
        }
    }
    found.sort();
    found
}

/// Waits for something that another process is about to do.
pub fn eventually(done: impl Fn() -> bool) {
    for _ in 0..12_000 {
        if done() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("it never happened");
}

impl Scratch {
    pub fn load(&self, arguments: &[&str]) -> Outcome {
        self.run(&[&["convert", "-o", "out"], arguments].concat())
    }

    pub fn files(&self) -> Vec<String> {
        files(&self.path("out"))
    }

    /// The rows in each folder of the dataset. The parts of a folder must have one schema.
    pub fn folders(&self) -> Value {
        let (mut folders, mut schema) = (Map::new(), None);
        for part in self.files().iter().filter(|name| name.ends_with(".parquet")) {
            let table = self.table(&format!("out/{part}"));
            let folder = folders.entry(part.rsplit_once('/').map_or("", |(folder, _)| folder));
            let earlier = schema.replace(table.schema.fields().clone());
            if matches!(folder, serde_json::map::Entry::Occupied(_)) {
                assert_eq!(earlier, schema, "{part}");
            }
            folder
                .or_insert(Value::Array(Vec::new()))
                .as_array_mut()
                .unwrap()
                .extend(table.rows.as_array().unwrap().clone());
        }
        folders.into()
    }

    /// The column `n` of all parts.
    pub fn numbers(&self) -> Vec<i64> {
        let folders = self.folders();
        let rows = folders.as_object().unwrap().values().flat_map(|rows| rows.as_array().unwrap());
        rows.filter_map(|row| row["n"].as_i64()).collect()
    }

    pub fn copy_from(&self, folder: &Path) -> &Self {
        files(folder)
            .iter()
            .fold(self, |scratch, name| scratch.write(name, std::fs::read(folder.join(name)).unwrap()))
    }
}
