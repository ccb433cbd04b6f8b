//! An inspection as a tree for people to read.

use std::fmt::Write;

use console::style;
use indicatif::{DecimalBytes, HumanCount};

use super::screen::{clip, left, right, terminal_width, width};
use super::summary::counted;
use crate::{InspectedField, Inspection, printable};

const MOST_CANDIDATES: usize = 8;
const WIDTH_OF_A_FILE: usize = 140;

struct Line<'a> {
    field: &'a InspectedField,
    branches: String,
    name: String,
    count: String,
    kind: String,
}

pub fn render(inspection: &Inspection, limit: Option<u64>) -> String {
    let mut out = format!(
        "{}  {}{}, {}, {} of XML\n\n",
        style(printable(&inspection.record)).bold(),
        if limit == Some(inspection.rows) { "the first " } else { "" },
        counted(inspection.rows, "record"),
        counted(inspection.columns as u64, "column"),
        DecimalBytes(inspection.xml_bytes)
    );
    let mut lines = Vec::new();
    gather(&inspection.fields, None, &mut lines);
    tree(&lines, &mut out);
    strays(&lines, &mut out);
    candidates(inspection, &mut out);
    if !inspection.notes.is_empty() {
        _ = writeln!(out, "\n{}", style("Notes").bold());
        inspection.notes.iter().for_each(|note| _ = writeln!(out, "  {}", printable(note)));
    }
    out
}

/// `above` is the branches that lead to the parent; the record's own fields have none.
fn gather<'a>(fields: &'a [InspectedField], above: Option<&str>, lines: &mut Vec<Line<'a>>) {
    for (at, field) in fields.iter().enumerate() {
        let (twig, stem) = if at + 1 == fields.len() { ("└ ", "  ") } else { ("├ ", "│ ") };
        let with = |end: &str| above.map_or(String::new(), |above| format!("{above}{end}"));
        let is_attribute = field.path.rsplit('/').next().is_some_and(|step| step.starts_with('@'));
        let own = if field.prose { Some("prose") } else { field.kind.as_deref() };
        let kind = match (own, field.list) {
            (Some(kind), true) => format!("list of {kind}"),
            (Some(kind), false) => kind.to_owned(),
            (None, list) => (if list { "list" } else { "" }).to_owned(),
        };
        lines.push(Line {
            field,
            branches: with(twig),
            name: format!("{}{}", if is_attribute { "@" } else { "" }, field.name),
            count: HumanCount(field.count).to_string(),
            kind: kind + if field.string_because.is_some() { "*" } else { "" },
        });
        gather(&field.fields, Some(&with(stem)), lines);
    }
}

fn tree(lines: &[Line], out: &mut String) {
    let screen = terminal_width().unwrap_or(WIDTH_OF_A_FILE);
    let widest = |of: &dyn Fn(&Line) -> usize| lines.iter().map(of).max().unwrap_or(0).max(5);
    let (counts, kinds) = (widest(&|line| line.count.len()), widest(&|line| line.kind.len()));
    let rest = screen.saturating_sub(counts + kinds + 6);
    // Names matter more than samples, but a few long ones should not push all samples off the screen.
    let most = terminal_width().map_or(usize::MAX, |_| (rest * 2 / 3).max(16));
    let names = widest(&|line| width(&line.branches) + width(&line.name)).min(most);
    let heading =
        format!("{}  {}  {}  samples", left("field", names), right("count", counts), left("type", kinds));
    _ = writeln!(out, "{}", style(heading).dim());
    for Line { field, branches, name, count, kind } in lines {
        let name = clip(name, names.saturating_sub(width(branches)).max(8));
        let name = style(name);
        let name =
            format!("{}{}", style(branches).dim(), if field.fields.is_empty() { name } else { name.bold() });
        let kind = if field.string_because.is_some() { style(kind).yellow() } else { style(kind).cyan() };
        let samples = samples(&field.samples, rest.saturating_sub(names).max(8));
        let line = format!(
            "{}  {}  {}  {samples}",
            left(&name, names),
            right(count, counts),
            left(&kind.to_string(), kinds)
        );
        _ = writeln!(out, "{}", line.trim_end());
    }
}

/// As many as fit in `room`; a first one that does not is cut.
fn samples(samples: &[String], room: usize) -> String {
    let joined = |count: usize| printable(&samples[..count].join(" · "));
    let count = (1..=samples.len()).rfind(|&count| count == 1 || width(&joined(count)) <= room);
    clip(&joined(count.unwrap_or(0)), room)
}

fn strays(lines: &[Line], out: &mut String) {
    let strays =
        lines.iter().filter_map(|line| Some((&line.field.path, line.field.string_because.as_ref()?)));
    for (at, (path, stray)) in strays.enumerate() {
        if at == 0 {
            _ = writeln!(
                out,
                "\n{} (--null, --type, --fractions or --decimal-mark may type them)",
                style("* Nearly typed").bold()
            );
        }
        _ = writeln!(
            out,
            "  {}: {} but for \"{}\" {}",
            printable(path),
            stray.otherwise,
            style(clip(&stray.value, 40)).yellow(),
            style(format!("in {}, line {}", printable(&stray.file), stray.line)).dim()
        );
    }
}

fn candidates(inspection: &Inspection, out: &mut String) {
    let shown = &inspection.candidates[..inspection.candidates.len().min(MOST_CANDIDATES)];
    let counts = shown.iter().map(|candidate| HumanCount(candidate.count).to_string().len()).max();
    let Some(counts) = counts else { return };
    _ = writeln!(out, "\n{} (choose one with --record)", style("Candidate records").bold());
    for candidate in shown {
        let (count, chosen) =
            (HumanCount(candidate.count).to_string(), if candidate.chosen { "  (in use)" } else { "" });
        _ = writeln!(
            out,
            "  {}  {}{}",
            right(&count, counts),
            printable(&candidate.path),
            style(chosen).green()
        );
    }
    if inspection.candidates.len() > shown.len() {
        _ = writeln!(out, "  and {} more, which --json lists", inspection.candidates.len() - shown.len());
    }
}
