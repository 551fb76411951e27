//! One row of a suite, and how a command is set up to run it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use super::error::{SuiteError, reading};
use super::files;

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
}

impl Test {
    /// Gives `command` the test's arguments, stdin and working folder. If the test has a `dir`,
    /// that is copied into the empty folder `scratch`, and the caller must confine the command.
    pub fn set_up(&self, command: &mut Command, scratch: &Path) -> Result<(), SuiteError> {
        if let Some(dir) = &self.dir {
            files::write_folder(&files::read_folder(dir)?, scratch)?;
        }
        let folder = if self.dir.is_some() {
            scratch
        } else {
            &self.suite_folder
        };
        let stdin = match &self.stdin {
            Some(path) => open_stdin(path, self.stdin_is_pipe).map_err(reading(path))?,
            None => Stdio::null(),
        };
        command.args(&self.arguments).stdin(stdin);
        command.current_dir(folder).env("PWD", folder);
        Ok(())
    }
}

/// A file as a command's stdin, directly or through a pipe.
pub fn open_stdin(path: &Path, as_pipe: bool) -> io::Result<Stdio> {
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
