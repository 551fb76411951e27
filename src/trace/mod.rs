//! The `trace` command: records one run or many, or reads what was recorded.

mod arguments;
mod batch;
mod choice;
mod project;
mod read;
mod single;

use std::process::ExitCode;

use anyhow::anyhow;
use pathlode_runner::RunError;
use pathlode_runner::source::is_runner;
use pathlode_tracer::record::RecordErrorKind;
use pathlode_tracer::suite::join_words;

use crate::console::{self, Console, Usage};
pub use arguments::Arguments;

/// The statuses of `timeout`, which programs rarely use themselves.
pub const FAILED: u8 = 125;
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Does what `arguments` ask, and gives the status to exit with.
pub fn run(arguments: Arguments) -> ExitCode {
    let console = Console::new(arguments.quiet);
    let is_single = !arguments.tests
        && arguments.suite.is_none()
        && arguments.corpus.is_none()
        && arguments.only.is_empty();
    let runner =
        (is_single && is_runner(&arguments.command)).then(|| join_words(&arguments.command));
    let outcome = perform(arguments, &console);
    let kind = match outcome.as_ref().map_err(anyhow::Error::downcast_ref) {
        Err(Some(RunError::Record(error))) => Some(error.kind()),
        _ => None,
    };
    match kind {
        Some(RecordErrorKind::NotFound) => console::finish(outcome, NOT_FOUND),
        Some(RecordErrorKind::CannotExecute) => console::finish(outcome, CANNOT_EXECUTE),
        Some(RecordErrorKind::NothingToRecord | RecordErrorKind::Unsupported)
            if let Some(runner) = runner =>
        {
            let advice = anyhow!(
                "that is a test runner; `trace --tests -- {runner}` records each of its tests, and `--only FILE` records one executable or library in all of them as one run"
            );
            console::finish(Err(advice), FAILED)
        }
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

fn perform(arguments: Arguments, console: &Console) -> anyhow::Result<ExitCode> {
    if !arguments.reading.read.is_empty() {
        if let Some(word) = arguments.command.first().map(|word| word.display()) {
            let advice = format!("-r runs nothing; put {word} right after -r if it is a trace");
            return Err(Usage(advice).into());
        }
        read::print(arguments.reading, console)
    } else if arguments.reading.chooses_code() {
        Err(anyhow!(
            "--file, --exclude-file, --diff, --all-code and --path-map need --read; all code is recorded"
        ))
    } else if !arguments.merge.is_empty() {
        batch::merge(&arguments, console)
    } else if arguments.tests {
        project::run(&arguments, console)
    } else if arguments.suite.is_some() || arguments.corpus.is_some() {
        batch::record(&arguments, console)
    } else {
        single::record(&arguments, console)
    }
}

fn suggest_only(error: anyhow::Error) -> anyhow::Error {
    anyhow!(
        "{error}. Or run it with `trace --only FILE`, where FILE is the -g executable or library to record"
    )
}
