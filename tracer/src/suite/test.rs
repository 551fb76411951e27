//! One row of a suite, and how a command is set up to run it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::error::{SuiteError, reading, writing};
use super::{RunAs, files};
use crate::format::{InputKind, Surroundings};
use crate::process::Invocation;

/// A test whose inputs are on disk. Its paths are absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Test {
    pub name: String,
    /// Without `argv[0]`.
    pub arguments: Vec<OsString>,
    /// Without it, stdin is /dev/null.
    pub stdin: Option<PathBuf>,
    /// Whether stdin comes through a pipe, which some programs treat differently from a file.
    pub stdin_is_pipe: bool,
    /// The folder of which the test gets a throwaway copy, inside the sandbox.
    pub dir: Option<PathBuf>,
    /// Where the test runs if it has no `dir`.
    pub suite_folder: PathBuf,
    /// The expected exit status, 128 + n for signal n.
    pub status: Option<u8>,
    /// Its result differed between two replays when it was generated.
    pub flaky: bool,
    /// Its `expect_stdout`, `expect_stderr` and `expect_files`.
    #[doc(hidden)]
    pub expected: [Option<PathBuf>; 3],
    #[doc(hidden)]
    pub program_name: String,
    /// The modification time that all its inputs get, in seconds since 1970.
    #[doc(hidden)]
    pub input_time: Option<u64>,
    /// What it gets as `LC_ALL`, unless that is empty.
    #[doc(hidden)]
    pub locale: String,
    #[doc(hidden)]
    pub surroundings: Surroundings,
    #[doc(hidden)]
    pub run_as: RunAs,
}

impl Test {
    /// Gives `command` the test's arguments, variables, stdin and working folder. If it has a `dir`,
    /// that is copied into the empty folder `scratch`, and the caller must confine the command.
    pub fn set_up(&self, command: &mut Command, scratch: &Path) -> Result<(), SuiteError> {
        let stdin = self.set_up_apart_from_stdin(command, scratch)?;
        command.stdin(stdin.map_or_else(Stdio::null, Stdio::from));
        Ok(())
    }

    /// The same for a test that is started as an invocation.
    #[doc(hidden)]
    pub fn invocation(
        &self,
        mut command: Command,
        scratch: &Path,
    ) -> Result<Invocation, SuiteError> {
        Ok(Invocation {
            stdin: self
                .set_up_apart_from_stdin(&mut command, scratch)?
                .map(Into::into),
            name: self.run_as.argv0().map(Into::into),
            splits_streams: true,
            ..Invocation::like(&command)
        })
    }

    fn set_up_apart_from_stdin(
        &self,
        command: &mut Command,
        scratch: &Path,
    ) -> Result<Option<OwnedFd>, SuiteError> {
        let time = self
            .input_time
            .map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds));
        if let Some(dir) = &self.dir {
            let mut inputs = files::read_folder(dir)?;
            (inputs.iter_mut()).for_each(|input| input.modified = time.unwrap_or(input.modified));
            files::write_folder(&inputs, scratch)?;
            files::link_origin(&inputs, scratch, command.get_program().as_ref())?;
        }
        let folder = if self.dir.is_some() {
            scratch
        } else {
            &self.suite_folder
        };
        let stdin = match &self.stdin {
            Some(path)
                if let Some(time) = time.filter(|_| !self.stdin_is_pipe && path.is_file()) =>
            {
                Some(copy_with_time(path, time).map_err(reading(path))?.into())
            }
            Some(path) => Some(stdin_descriptor(path, self.stdin_is_pipe).map_err(reading(path))?),
            None => None,
        };
        command.args(&self.arguments);
        if !self.locale.is_empty() {
            command.env("LC_ALL", &self.locale).env_remove("LANGUAGE");
        }
        command.current_dir(folder).env("PWD", folder);
        if let Some(name) = self.run_as.argv0() {
            command.arg0(name);
        }
        (self.surroundings.apply(command)).map_err(writing(&std::env::temp_dir()))?;
        Ok(stdin)
    }

    /// The second in which all its input files were last changed, if there is one.
    #[doc(hidden)]
    pub fn common_input_time(&self) -> Result<Option<u64>, SuiteError> {
        let inputs = self
            .dir
            .as_deref()
            .map(files::list)
            .transpose()?
            .unwrap_or_default();
        let files = inputs
            .iter()
            .filter(|it| it.kind == InputKind::File)
            .map(|it| Some(it.modified));
        let stdin = self.stdin.iter().filter(|_| !self.stdin_is_pipe);
        let times = files.chain(stdin.map(|path| path.metadata().ok()?.modified().ok()));
        let mut seconds =
            times.map(|time| u32::try_from(time?.duration_since(UNIX_EPOCH).ok()?.as_secs()).ok());
        let first = seconds.next().flatten();
        Ok(first
            .filter(|_| seconds.all(|other| other == first))
            .map(u64::from))
    }
}

fn copy_with_time(path: &Path, time: SystemTime) -> io::Result<File> {
    let mut copy = tempfile::NamedTempFile::new()?;
    io::copy(&mut File::open(path)?, copy.as_file_mut())?;
    copy.as_file().set_modified(time)?;
    File::open(copy.path())
}

/// A file as a command's stdin, directly or through a pipe.
pub fn open_stdin(path: &Path, as_pipe: bool) -> io::Result<Stdio> {
    stdin_descriptor(path, as_pipe).map(Stdio::from)
}

#[doc(hidden)]
pub fn stdin_descriptor(path: &Path, as_pipe: bool) -> io::Result<OwnedFd> {
    let mut file = File::open(path)?;
    if !as_pipe {
        return Ok(file.into());
    }
    let (reader, mut writer) = io::pipe()?;
    // What fits is in the pipe before the program starts, so its reads do not depend on timing.
    if file.metadata()?.len() <= libc::PIPE_BUF as u64 {
        io::copy(&mut file, &mut writer)?;
    } else {
        // Ends with a closed pipe if the program stops reading.
        thread::Builder::new().spawn(move || io::copy(&mut file, &mut writer))?;
    }
    Ok(reader.into())
}
