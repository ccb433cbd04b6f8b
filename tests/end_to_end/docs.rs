//! The manual stays true: its commands run, and its reference names every option.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::common::Scratch;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// Each page's `sh` blocks run in order, in a folder that holds a copy of `corpora/`.
#[cfg(unix)]
#[test]
fn the_commands_run() {
    let binary = Path::new(env!("CARGO_BIN_EXE_xml2parquet")).parent().unwrap();
    let search = format!("{}:{}", binary.display(), std::env::var("PATH").unwrap());
    let on_top = fs::read_dir(root()).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<_> = on_top.chain(files_in(&root().join("docs"))).collect();
    let (mut failures, mut blocks) = (String::new(), 0);
    for page in pages.iter().filter(|page| page.extension().is_some_and(|ending| ending == "md")) {
        let (text, scratch) = (fs::read_to_string(page).unwrap(), Scratch::new());
        for sample in files_in(&root().join("corpora")) {
            scratch.write(sample.strip_prefix(root()).unwrap().to_str().unwrap(), fs::read(&sample).unwrap());
        }
        let script: Vec<_> =
            text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
        blocks += script.len();
        let mut bash = std::process::Command::new("bash");
        bash.args(["-euxo", "pipefail", "-c", &script.concat()])
            .current_dir(scratch.path(""))
            .env("PATH", &search);
        let ran = bash.output().unwrap();
        let said = String::from_utf8_lossy(&ran.stderr);
        if !ran.status.success() || (said.contains("matches no field") && !text.contains("matches no field"))
        {
            failures += &format!("{}:\n{said}\n", page.display());
        }
    }
    assert!(blocks > 10 && failures.is_empty(), "{failures}");
}

fn flags(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !(c.is_ascii_lowercase() || c == '-'));
    words.filter(|word| word.starts_with("--") && !word.ends_with('-')).map(str::to_owned).collect()
}

#[test]
fn the_reference_names_exactly_the_options() {
    let help = ["convert", "preview", "inspect", "schema", "check"]
        .map(|command| Scratch::new().run(&[command, "--help"]).stdout);
    let reference = fs::read_to_string(root().join("docs/options.md")).unwrap();
    let listed: Vec<_> =
        reference.lines().filter_map(|row| row.strip_prefix("| `-")?.split(" | ").next()).collect();
    assert_eq!(
        flags(&format!("--help -{}", listed.join(" -"))),
        flags(&String::from_utf8(help.concat()).unwrap())
    );
}
