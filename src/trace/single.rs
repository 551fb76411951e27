//! Records one run in the foreground, where `trace` stands in for the program.

use std::process::ExitCode;

use anyhow::Context;
use pathlode_tracer::format::Status;
use pathlode_tracer::record::{Launch, Recorder};

use super::Arguments;
use crate::console::{Console, counted};

pub(super) fn record(arguments: &Arguments, console: &Console) -> anyhow::Result<ExitCode> {
    let mut launch = Launch::new(&arguments.command[0])?;
    launch.command.args(&arguments.command[1..]);
    launch.name.clone_from(&arguments.name);
    let replaced = arguments
        .name
        .as_ref()
        .map(|name| super::earlier_runs(arguments).map(|runs| (name, runs)))
        .transpose()?;

    let recording = Recorder::new(arguments.options()).record_in_foreground(launch)?;
    if let Some((name, earlier)) = replaced {
        earlier
            .remove_others(name, &recording.trace)
            .with_context(|| format!("cannot remove the earlier run named {name}"))?;
    }
    recording
        .warnings
        .iter()
        .for_each(|warning| console.warn(warning));
    let status = recording.end.status;
    if console.is_terminal() {
        let (calls, path) = (counted(recording.calls, "call"), recording.trace.display());
        console.note(format_args!("trace: {calls}, {status}, in {path}"));
    } else if status == Status::TimedOut {
        console.warn("the run timed out; its trace is kept");
    }
    Ok(ExitCode::from(status.code()))
}
