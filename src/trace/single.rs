//! Records one run in the foreground, where `trace` stands in for the program.

use std::process::ExitCode;

use pathlode_runner::source::is_runner;
use pathlode_runner::{RunError, record_in_foreground};
use pathlode_tracer::format::{Failure, Status};
use pathlode_tracer::record::Launch;

use super::arguments::Arguments;
use crate::console::{Console, counted};

pub(super) fn record(arguments: &Arguments, console: &Console) -> anyhow::Result<ExitCode> {
    let mut launch = Launch::new(&arguments.command[0]).map_err(RunError::Record)?;
    launch.command.args(&arguments.command[1..]);
    launch.name.clone_from(&arguments.name);
    let recording = record_in_foreground(launch, arguments.options())?;
    recording
        .warnings
        .iter()
        .for_each(|warning| console.warn(warning));
    if arguments.only.is_empty() && is_runner(&arguments.command) {
        console
            .warn("that was one run of a test runner; `trace --tests` records each of its tests");
    }
    let status = recording.end.status;
    if console.is_terminal() {
        let (calls, path) = (counted(recording.calls, "call"), recording.trace.display());
        let failures = Failure::in_brief(&recording.failures);
        console.note(format_args!(
            "trace: {calls}, {status}{failures}, in {path}"
        ));
    } else if status == Status::TimedOut {
        console.warn("the run timed out; its trace is kept");
    }
    Ok(ExitCode::from(status.code()))
}
