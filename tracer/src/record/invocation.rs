//! All that a test's process is started with.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

pub type Environment = BTreeMap<OsString, OsString>;

#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
    /// The whole of it.
    pub environment: Arc<Environment>,
    /// Whether stderr has a pipe of its own.
    pub splits_streams: bool,
    /// Whether others will follow that differ only in their arguments.
    pub is_case: bool,
}

impl Invocation {
    /// It has a process group of its own, and writes to the first and the last of `pipes`.
    pub fn command(&self, pipes: &[PipeWriter]) -> io::Result<Command> {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).current_dir(&self.folder);
        command.env_clear().envs(&*self.environment);
        command.process_group(0).stdin(Stdio::null());
        if let (Some(out), Some(errors)) = (pipes.first(), pipes.last()) {
            command.stdout(out.try_clone()?).stderr(errors.try_clone()?);
        }
        Ok(command)
    }

    /// Both ends of the pipes for its output.
    pub fn pipes(&self) -> io::Result<(Vec<io::PipeReader>, Vec<PipeWriter>)> {
        (0..=usize::from(self.splits_streams))
            .map(|_| io::pipe())
            .collect()
    }

    /// Whether a process that was started for `other` can become this one.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        (&self.program, &self.folder, self.splits_streams)
            == (&other.program, &other.folder, other.splits_streams)
            && self.arguments.len() == other.arguments.len()
            && self.environment == other.environment
    }

    /// The bytes that the arguments take up in the process.
    pub(super) fn arguments_size(&self) -> usize {
        self.arguments.iter().map(|word| word.len() + 1).sum()
    }
}
