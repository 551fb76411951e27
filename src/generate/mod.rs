//! The `generate` command: searches a program or a function, and writes tests and verdicts.

mod arguments;
mod earlier;
mod flow;
mod function;
mod merge;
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
use summary::SUMMARY_FILE;

use crate::console::{Console, finish};

/// What the output folder may hold.
const RESULTS: [&str; 9] = [
    "targets.csv",
    SUMMARY_FILE,
    "report.html",
    "suite.csv",
    "inputs",
    "tests.c",
    "crashes",
    "test-paths.csv",
    "unfollowed.csv",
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
    if is_function
        && arguments.resume
        && let Some((generated, seconds)) = function::finished(session)?
    {
        return announce(session, &generated, seconds);
    }
    let output = OutputFolder::begin(&arguments.output, "generate", &RESULTS)?;
    let generated = if !arguments.merge.is_empty() {
        merge::merge(&arguments.merge, &output)?
    } else if is_function {
        function::generate(session, &output)?
    } else {
        program::generate(session, &output)?
    };
    let seconds = started.elapsed().as_secs_f64();
    let summary = generated.summary(arguments, seconds);
    output.write("targets.csv", |file| write_targets(file, &generated.rows))?;
    output.write(SUMMARY_FILE, |file| {
        Ok(serde_json::to_writer(file, &summary)?)
    })?;
    output.write("report.html", |file| generated.write_report(file))?;
    flow::write(&generated.flows, &output)?;
    output.commit()?;
    program::remove_journals(&arguments.output);
    announce(session, &generated, seconds)
}

/// Prints the results, and fails if they fall short of what the user asked for.
fn announce(session: &Session, generated: &Generated, seconds: f64) -> Result<ExitCode> {
    let arguments = &session.arguments;
    let printed = write_targets(io::stdout().lock(), &generated.rows);
    generated.tell(&session.console, &arguments.output, seconds);
    let percent = generated.percent_decided();
    if let Some(least) = arguments.fail_under.filter(|&least| percent < least) {
        bail!(
            "{percent:.1}% of the targets are covered or proved infeasible, and --fail-under asks for {least}%"
        );
    }
    if arguments.fail_on_crash && !generated.failures.is_empty() {
        bail!(
            "the subject crashes or hangs: see {}",
            arguments.output.join("crashes").display()
        );
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}
