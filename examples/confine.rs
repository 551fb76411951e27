//! Runs a command in the sandbox: `confine FOLDER PROGRAM [ARGS...]`. It may write only in FOLDER.
//!
//! The demo and the benchmarks replay generated inputs under gcov with it.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use pathlode_tracer::sandbox::{Limits, Sandbox};

/// As for `trace`: the command did not run.
const FAILED: u8 = 125;

fn run() -> Result<i32> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [folder, program, rest @ ..] = &arguments[..] else {
        bail!("usage: confine FOLDER PROGRAM [ARGS...]");
    };
    let sandbox = Sandbox::new(Path::new(folder), Limits::default())?;
    let mut command = Command::new(program);
    sandbox.confine(command.args(rest));
    let status = command
        .status()
        .with_context(|| format!("cannot run {}", program.display()))?;
    let by_signal = status.signal().map(|signal| 128 + signal);
    status.code().or(by_signal).context("no exit status")
}

fn main() -> ExitCode {
    ExitCode::from(run().map_or_else(
        |error| {
            eprintln!("confine: {error:#}");
            FAILED
        },
        |status| status as u8,
    ))
}
