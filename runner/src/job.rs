//! One run of a plan: its name, and what is run.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use pathlode_tracer::record::{Launch, Recorder, Recording};
use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch};

use crate::error::{Result, RunError};
use crate::test::Test;

/// Gives a command its arguments and inputs. The path is the empty folder for its copies, if any.
type SetUp = dyn Fn(&mut Command, &Path) -> Result<()> + Sync;

pub(crate) struct Job {
    /// Unique in its plan.
    pub name: String,
    /// The other names that select it.
    pub aliases: Vec<String>,
    pub group: usize,
    pub work: Work,
}

pub(crate) enum Work {
    Program(Program),
    Test(Test),
    /// A test that its runner lists and does not run.
    Disabled,
}

/// A run of the request's program, for a row of a suite or a file of a corpus.
pub(crate) struct Program {
    pub expected_status: Option<u8>,
    /// Whether it runs on copies of its inputs, which is what the sandbox needs.
    pub runs_on_copies: bool,
    pub set_up: Box<SetUp>,
}

impl Job {
    pub(crate) fn of_program(name: String, program: Program) -> Self {
        Self {
            name,
            aliases: Vec::new(),
            group: 0,
            work: Work::Program(program),
        }
    }

    pub(crate) fn is_disabled(&self) -> bool {
        matches!(self.work, Work::Disabled)
    }
}

impl Program {
    pub(crate) fn record(
        &self,
        name: &str,
        recorder: &Recorder,
        program: &OsStr,
        use_sandbox: bool,
    ) -> Result<Recording> {
        let mut launch = Launch::new(program)?;
        launch.name = Some(name.to_owned());
        launch.command.stdout(Stdio::null()).stderr(Stdio::null());
        let scratch = self.runs_on_copies.then(Scratch::new).transpose();
        let scratch = scratch.map_err(RunError::Scratch)?;
        let folder = scratch.as_ref().map_or(Path::new(""), Scratch::path);
        (self.set_up)(&mut launch.command, folder)?;
        if !(self.runs_on_copies && use_sandbox) {
            return Ok(recorder.record(launch)?);
        }
        let sandbox = Sandbox::new(folder, Limits::default())?;
        sandbox.confine(&mut launch.command);
        let mut recording = recorder.record(launch)?;
        let breach = sandbox.take_breach();
        let warning = breach.map(|breach| format!("it {breach}, and the sandbox ended it"));
        recording.warnings.extend(warning);
        Ok(recording)
    }
}
