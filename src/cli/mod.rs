//! The command line, for the binary and for the Python package's script. It uses only the public API.

mod arguments;
mod inspect;
mod preview;
mod progress;
mod screen;
mod summary;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow_array::RecordBatchReader;
use clap::FromArgMatches;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::{Converter, Error, ErrorKind, Input, Report, Result, printable};
use arguments::{Cli, Command, Common};
use progress::Bar;

/// Runs the command, and returns its exit status. The first argument is the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let outcome = match arguments::definition()
        .try_get_matches_from(arguments)
        .and_then(|given| Cli::from_arg_matches(&given))
    {
        Ok(cli) => run(cli.command),
        Err(usage) => {
            _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    let Err(error) = outcome else { return 0 };
    summary::say(&format!("error: {error}"));
    match error.kind() {
        ErrorKind::Usage => 2,
        ErrorKind::Cancelled => 130,
        _ => 1,
    }
}

fn run(mut command: Command) -> Result<()> {
    if let Command::Convert { common, .. }
    | Command::Preview { common, .. }
    | Command::Inspect { common, .. }
    | Command::Schema { common }
    | Command::Check { common } = &mut command
    {
        common.options = common.options.resolved()?;
        if common.options.dry_run {
            let names = common.run(Converter::documents)?;
            return screen::print(names.iter().map(|name| printable(name) + "\n").collect::<String>());
        }
    }
    match command {
        Command::Convert { common, out } => {
            let named = || common.options.input.iter().map(|input| input.path.clone()).collect();
            let inputs = if common.inputs.is_empty() { named() } else { common.inputs.clone() };
            let output = out.or(common.options.output.clone()).map_or_else(|| default_output(&inputs), Ok)?;
            common.run(|converter| converter.convert(&output)).map(|report| common.summarise(&report))
        }
        Command::Preview { common, json } => common.preview(json),
        Command::Inspect { common, json: false } => {
            screen::print(inspect::render(&common.run(Converter::inspect)?, common.options.limit))
        }
        Command::Inspect { common, json: true } => screen::print_json(&common.run(Converter::inspect)?, true),
        Command::Schema { common } => screen::print(common.run(Converter::schema)?),
        Command::Check { common } => common.run(Converter::check).map(|report| common.summarise(&report)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut arguments::definition(), "xml2parquet", &mut script);
            screen::print(script)
        }
        Command::Man { command } => {
            let (mut cli, mut page) = (arguments::definition().disable_help_subcommand(true), Vec::new());
            cli.build();
            let described = command.as_ref().map_or(Some(&cli), |name| cli.find_subcommand(name));
            let unknown =
                || Error::usage(format!("there is no command `{}`", command.as_deref().unwrap_or_default()));
            clap_mangen::Man::new(described.ok_or_else(unknown)?.clone()).render(&mut page)?;
            screen::print(page)
        }
    }
}

impl Common {
    /// Runs `action` under a progress bar, until it ends or a signal stops it.
    fn run<T>(&self, action: impl FnOnce(&Converter) -> Result<T>) -> Result<T> {
        let cancelled = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // The first signal asks for a clean stop, and a second does not wait for it.
            signal_hook::flag::register_conditional_shutdown(signal, 130, cancelled.clone())?;
            signal_hook::flag::register(signal, cancelled.clone())?;
        }
        let bar = Bar::new(self.quiet);
        let inputs = self.inputs.iter().cloned().map(Input::Path);
        action(&Converter::new(inputs, self.options.clone()).cancel_on(cancelled).on_progress(bar.updater()))
    }

    fn preview(mut self, json: bool) -> Result<()> {
        let limit = *self.options.limit.get_or_insert(preview::ROWS);
        let (fields, rows, report) = self.run(|converter| {
            let (mut batches, mut rows) = (converter.batches()?, Vec::new());
            while let Some(batch) = batches.next_batch()? {
                rows.extend(preview::rows(batch)?);
            }
            Ok((batches.schema().fields().clone(), rows, batches.report().cloned().unwrap_or_default()))
        })?;
        if json {
            rows.iter().try_for_each(|row| screen::print_json(row, false))?;
        } else {
            screen::print(preview::table(&fields, &rows))?;
        }
        if !self.quiet {
            summary::print_preview(&report, limit);
        }
        Ok(())
    }

    fn summarise(&self, report: &Report) {
        if !self.quiet {
            summary::print(report, self.verbose);
        }
    }
}

/// `<name>.parquet` in the current folder, for an input called `<name>.xml.gz` or the like.
fn default_output(inputs: &[PathBuf]) -> Result<PathBuf> {
    let stem = if let [only] = inputs { Input::from(only).stem() } else { None };
    stem.map(|stem| format!("{stem}.parquet").into()).ok_or_else(|| Error::usage("name the output with -o"))
}
