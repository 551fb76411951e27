//! One run of a suite or a corpus: where it runs, and with which inputs.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Context;
use pathlode_tracer::record::{Launch, Recorder, Recording};
use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch};
use pathlode_tracer::suite::Test;

use super::corpus::CorpusFile;

pub(super) enum Job {
    Row(Test),
    File(CorpusFile),
}

impl Job {
    pub fn name(&self) -> &str {
        match self {
            Self::Row(test) => &test.name,
            Self::File(file) => &file.name,
        }
    }

    pub fn expected_status(&self) -> Option<u8> {
        match self {
            Self::Row(test) => test.status,
            Self::File(_) => None,
        }
    }

    /// Whether it runs on copies of its inputs, which is what the sandbox needs.
    pub fn runs_on_copies(&self) -> bool {
        !matches!(self, Self::Row(test) if test.dir.is_none())
    }

    pub fn record(
        &self,
        recorder: &Recorder,
        program: &OsStr,
        use_sandbox: bool,
    ) -> anyhow::Result<Recording> {
        let mut launch = Launch::new(program)?;
        launch.name = Some(self.name().to_owned());
        launch.command.stdout(Stdio::null()).stderr(Stdio::null());
        let scratch = self
            .runs_on_copies()
            .then(Scratch::new)
            .transpose()
            .context("cannot make a temporary folder")?;
        self.set_up(
            &mut launch.command,
            scratch.as_ref().map_or(Path::new(""), Scratch::path),
        )?;
        let confined = scratch.as_ref().filter(|_| use_sandbox);
        let sandbox = confined
            .map(|scratch| Sandbox::new(scratch.path(), Limits::default()))
            .transpose()?;
        sandbox
            .iter()
            .for_each(|sandbox| sandbox.confine(&mut launch.command));

        let mut recording = recorder.record(launch)?;
        let breach = sandbox.and_then(|sandbox| sandbox.take_breach());
        recording
            .warnings
            .extend(breach.map(|breach| format!("it {breach}, and the sandbox ended it")));
        Ok(recording)
    }

    fn set_up(&self, command: &mut Command, scratch: &Path) -> anyhow::Result<()> {
        match self {
            Self::Row(test) => Ok(test.set_up(command, scratch)?),
            Self::File(file) => file.set_up(command, scratch),
        }
    }
}
