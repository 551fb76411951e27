//! One run of a suite or a corpus: where it runs, and with which inputs.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use pathlode_tracer::record::{Launch, Recorder, Recording};
use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch};

use crate::error::{Result, RunError};

/// Gives a command its arguments and inputs. The path is the empty folder for its copies, if any.
type SetUp = dyn Fn(&mut Command, &Path) -> Result<()> + Sync;

/// A test that is ready to run.
pub struct Job {
    pub(crate) name: String,
    pub(crate) expected_status: Option<u8>,
    /// Whether it runs on copies of its inputs, which is what the sandbox needs.
    pub(crate) runs_on_copies: bool,
    pub(crate) set_up: Box<SetUp>,
}

impl Job {
    pub(crate) fn record(
        &self,
        recorder: &Recorder,
        program: &OsStr,
        use_sandbox: bool,
    ) -> Result<Recording> {
        let mut launch = Launch::new(program)?;
        launch.name = Some(self.name.clone());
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
