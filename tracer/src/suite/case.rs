//! A test that holds its inputs in memory.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::{RunAs, SuiteError, Test, files};
use crate::format::{Input, InputKind, Surroundings};

/// The mtime of inputs that we make up, so that runs on them repeat.
const FIXED_TIME: Duration = Duration::from_secs(1_000_000_000);

/// A test with all that it needs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Case {
    pub name: String,
    /// Without `argv[0]`.
    pub arguments: Vec<OsString>,
    /// Of the kind `StdinFile` or `StdinPipe`.
    pub stdin: Option<Input>,
    /// What the working folder holds, by relative paths.
    pub files: Vec<Input>,
    /// The expected exit status, 128 + n for signal n.
    pub status: Option<u8>,
    /// Its status or its output differed between two replays.
    pub flaky: bool,
    #[doc(hidden)]
    pub surroundings: Surroundings,
    #[doc(hidden)]
    pub run_as: RunAs,
}

impl Case {
    /// A test with no inputs yet.
    pub fn new(name: impl Into<String>, arguments: Vec<OsString>) -> Self {
        Self {
            name: name.into(),
            arguments,
            stdin: None,
            files: Vec::new(),
            status: None,
            flaky: false,
            surroundings: Surroundings::default(),
            run_as: RunAs::default(),
        }
    }

    /// Reads a test's stdin, and all in its `dir`.
    pub fn load(test: &Test) -> Result<Self, SuiteError> {
        let kind = if test.stdin_is_pipe {
            InputKind::StdinPipe
        } else {
            InputKind::StdinFile
        };
        let stdin = test
            .stdin
            .as_deref()
            .map(|path| files::read_stdin(path, kind));
        let files = test.dir.as_deref().map(files::read_folder);
        let (mut stdin, mut files) = (stdin.transpose()?, files.transpose()?.unwrap_or_default());
        if let Some(seconds) = test.input_time {
            let time = UNIX_EPOCH + Duration::from_secs(seconds);
            stdin
                .iter_mut()
                .chain(&mut files)
                .for_each(|input| input.modified = time);
        }
        Ok(Self {
            stdin,
            files,
            status: test.status,
            flaky: test.flaky,
            surroundings: test.surroundings.clone(),
            run_as: test.run_as.clone(),
            ..Self::new(&test.name, test.arguments.clone())
        })
    }

    /// Fills the empty `folder` with the files, with their modes and times.
    pub fn write_files(&self, folder: &Path) -> Result<(), SuiteError> {
        files::write_folder(&self.files, folder)
    }

    /// The same, so that the links of [`Input::link_beside`] lead to the files beside `program`.
    #[doc(hidden)]
    pub fn write_files_for(&self, folder: &Path, program: &Path) -> Result<(), SuiteError> {
        self.write_files(folder)?;
        files::link_origin(&self.files, folder, program)
    }
}

impl Input {
    /// A made-up file, with an ordinary mode and a fixed time.
    pub fn file(path: impl Into<PathBuf>, bytes: Vec<u8>) -> Self {
        Self {
            kind: InputKind::File,
            path: path.into(),
            mode: 0o644,
            modified: UNIX_EPOCH + FIXED_TIME,
            bytes,
        }
    }

    /// A made-up file to redirect stdin from.
    pub fn stdin(bytes: Vec<u8>) -> Self {
        let kind = InputKind::StdinFile;
        Self {
            kind,
            ..Self::file("", bytes)
        }
    }

    /// A link at `path` to a `file` of the build that `program` is of, whichever build the test runs on.
    #[doc(hidden)]
    pub fn link_beside(path: &Path, program: &Path, file: &Path) -> Self {
        let up = PathBuf::from_iter(path.iter().skip(1).map(|_| ".."));
        let target = up
            .join(files::ORIGIN)
            .join(RunAs::new(program, file, file.as_ref()).program);
        Self {
            kind: InputKind::Symlink,
            ..Self::file(path, target.into_os_string().into_encoded_bytes())
        }
    }

    pub(super) fn folder(path: &Path) -> Self {
        let (kind, mode) = (InputKind::Folder, 0o755);
        Self {
            kind,
            mode,
            ..Self::file(path, Vec::new())
        }
    }
}
