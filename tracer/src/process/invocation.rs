//! All that a test's process is started with.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use nix::unistd::{AccessFlags, access};

pub type Environment = BTreeMap<OsString, OsString>;

#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub program: PathBuf,
    /// Its `argv[0]`, if that is not the program.
    pub name: Option<OsString>,
    pub arguments: Vec<OsString>,
    /// Without it, stdin is empty.
    pub stdin: Option<Arc<OwnedFd>>,
    pub folder: PathBuf,
    /// The whole of it.
    pub environment: Arc<Environment>,
    /// Whether stderr has a pipe of its own.
    pub splits_streams: bool,
    /// Whether others will follow that differ only in their arguments.
    pub is_case: bool,
}

impl Invocation {
    /// With the program, the arguments, the folder and the environment of `command`.
    pub fn like(command: &Command) -> Self {
        let mut environment = Environment::from_iter(std::env::vars_os());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => environment.insert(name.into(), value.into()),
                None => environment.remove(name),
            };
        }
        Self {
            program: command.get_program().into(),
            arguments: command.get_args().map(Into::into).collect(),
            folder: command.get_current_dir().unwrap_or(".".as_ref()).into(),
            environment: Arc::new(environment),
            ..Self::default()
        }
    }

    /// It has a process group of its own, and writes to the first and the last of `pipes`.
    pub fn command(&self, pipes: &[PipeWriter]) -> io::Result<Command> {
        let mut command = Command::new(self.executable());
        command.args(&self.arguments).current_dir(&self.folder);
        command.env_clear().envs(&*self.environment);
        let stdin = self.stdin.as_ref().map(|it| it.try_clone()).transpose()?;
        command
            .process_group(0)
            .stdin(stdin.map_or_else(Stdio::null, Stdio::from));
        if let Some(name) = &self.name {
            command.arg0(name);
        }
        if let (Some(out), Some(errors)) = (pipes.first(), pipes.last()) {
            command.stdout(out.try_clone()?).stderr(errors.try_clone()?);
        }
        Ok(command)
    }

    /// A name without a folder is looked for on its own `PATH`.
    pub(super) fn executable(&self) -> PathBuf {
        let is_name = !self.program.as_os_str().as_encoded_bytes().contains(&b'/');
        let search_path = self.environment.get(OsStr::new("PATH")).filter(|_| is_name);
        let folders = search_path.into_iter().flat_map(std::env::split_paths);
        let mut candidates = folders.map(|folder| self.folder.join(folder).join(&self.program));
        let found = candidates.find(|it| it.is_file() && access(it, AccessFlags::X_OK).is_ok());
        found.unwrap_or_else(|| self.program.clone())
    }

    /// Both ends of the pipes for its output.
    pub fn pipes(&self) -> io::Result<(Vec<io::PipeReader>, Vec<PipeWriter>)> {
        (0..=usize::from(self.splits_streams))
            .map(|_| io::pipe())
            .collect()
    }

    /// Whether a process that was started for `other` can become this one.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (&self.program, &self.folder, self.splits_streams)
            == (&other.program, &other.folder, other.splits_streams)
            && self.arguments.len() == other.arguments.len()
            && self.environment == other.environment
    }

    /// The bytes that the arguments take up in the process.
    pub(crate) fn arguments_size(&self) -> usize {
        self.arguments.iter().map(|word| word.len() + 1).sum()
    }
}
