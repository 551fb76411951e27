//! The `trace` command: records one run or many, or reads what was recorded.

mod arguments;
mod batch;
mod corpus;
mod job;
mod junit;
mod results;
mod shard;
mod single;

use std::process::ExitCode;

use anyhow::Context;
use pathlode_tracer::format::EarlierRuns;
use pathlode_tracer::record::{RecordError, RecordErrorKind};

use crate::console::{self, Console, Usage};
use crate::views;
pub use arguments::Arguments;

/// The statuses of `timeout`, which programs rarely use themselves.
const FAILED: u8 = 125;
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Does what `arguments` ask, and gives the status to exit with.
pub fn run(arguments: Arguments) -> ExitCode {
    let console = Console::new(arguments.quiet);
    if !arguments.reading.read.is_empty() {
        return console::finish(read(&arguments, &console), FAILED);
    }
    if !arguments.merge.is_empty() {
        return console::finish(
            shard::merge(&arguments.merge, &arguments.output, &console),
            FAILED,
        );
    }
    let outcome = match arguments.suite.is_some() || arguments.corpus.is_some() {
        true => batch::record(&arguments, &console),
        false => single::record(&arguments, &console),
    };
    let kind = outcome
        .as_ref()
        .err()
        .and_then(|error| error.downcast_ref().map(RecordError::kind));
    match kind {
        Some(RecordErrorKind::NotFound) => console::finish(outcome, NOT_FOUND),
        Some(RecordErrorKind::CannotExecute) => console::finish(outcome, CANNOT_EXECUTE),
        Some(RecordErrorKind::NothingToRecord) => {
            console::finish(outcome.map_err(suggest_only), FAILED)
        }
        _ => console::finish(outcome, FAILED),
    }
}

/// Prints what the argument parser has to say. Its usual status for wrong usage, 2, could be
/// taken for the program's.
pub fn refuse(error: clap::Error) -> ExitCode {
    _ = error.print();
    ExitCode::from(if error.use_stderr() { FAILED } else { 0 })
}

fn read(arguments: &Arguments, console: &Console) -> anyhow::Result<ExitCode> {
    if let Some(word) = arguments.command.first() {
        let word = word.display();
        return Err(Usage(format!(
            "-r runs nothing; put {word} right after -r if it is a trace"
        ))
        .into());
    }
    views::run(&arguments.reading, console)
}

fn suggest_only(error: anyhow::Error) -> anyhow::Error {
    anyhow::anyhow!(
        "{error}. Or run it with `trace --only FILE`, where FILE is the -g executable or library to record"
    )
}

/// The runs that are in the output folder before any is added.
fn earlier_runs(arguments: &Arguments) -> anyhow::Result<EarlierRuns> {
    let folder = &arguments.output;
    match folder.is_dir() {
        true => {
            EarlierRuns::scan(folder).with_context(|| format!("cannot list {}", folder.display()))
        }
        false => Ok(EarlierRuns::default()),
    }
}
