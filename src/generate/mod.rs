//! The `generate` command: searches a program or a function, and writes tests and verdicts.

mod arguments;
mod function;
mod program;
mod session;
mod summary;

use std::io;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, bail};
use pathlode_generator::table::write_targets;
use pathlode_tracer::output::OutputFolder;

pub use arguments::Arguments;
use session::{Generated, Session};

use crate::console::{Console, finish};

/// What the output folder may hold.
const RESULTS: [&str; 7] = [
    "targets.csv",
    "summary.json",
    "report.html",
    "suite.csv",
    "inputs",
    "tests.c",
    "crashes",
];

/// Runs the command.
pub fn run(arguments: Arguments) -> ExitCode {
    let console = Console::new(arguments.quiet);
    finish(generate(&Session { arguments, console }), 1)
}

fn generate(session: &Session) -> Result<ExitCode> {
    let arguments = &session.arguments;
    let is_function = !arguments.function.functions.is_empty();
    if arguments.list {
        let rows = if is_function {
            function::list(session)?
        } else {
            program::list(session)?
        };
        write_targets(io::stdout().lock(), &rows)?;
        return Ok(ExitCode::SUCCESS);
    }
    let started = Instant::now();
    let output = OutputFolder::begin(&arguments.output, "generate", &RESULTS)?;
    let generated = if is_function {
        function::generate(session, &output)?
    } else {
        program::generate(session, &output)?
    };
    publish(session, output, &generated, started.elapsed().as_secs_f64())
}

fn publish(
    session: &Session,
    output: OutputFolder,
    generated: &Generated,
    seconds: f64,
) -> Result<ExitCode> {
    output.write("targets.csv", |file| write_targets(file, &generated.rows))?;
    output.write("summary.json", |file| {
        Ok(serde_json::to_writer(file, &generated.json(seconds))?)
    })?;
    output.commit()?;
    let printed = write_targets(io::stdout().lock(), &generated.rows);
    generated.tell(&session.console, &session.arguments.output, seconds);
    let percent = generated.percent_decided();
    if let Some(least) = session
        .arguments
        .fail_under
        .filter(|&least| percent < least)
    {
        bail!(
            "{percent:.1}% of the targets are covered or proved infeasible, and --fail-under asks for {least}%"
        );
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}
