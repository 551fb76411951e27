//! What a trace says about its run, apart from events and symbol tables.
//!
//! The order of fields and variants is part of the stored format.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use pathlode_binary::address::FileAddress;
use serde::{Deserialize, Serialize};

/// The command that was run, and what was recorded of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub name: String,
    /// False if `name` is only the program's file name.
    pub name_given: bool,
    /// The absolute path of the program that was started.
    #[serde(with = "path_bytes")]
    pub program: PathBuf,
    /// Starts with `argv[0]`.
    pub arguments: Vec<OsString>,
    #[serde(with = "path_bytes")]
    pub working_folder: PathBuf,
    #[serde(with = "signed_time")]
    pub started: SystemTime,
    pub has_times: bool,
    pub has_branches: bool,
    pub has_inputs: bool,
    /// Recorded under `--only`, so `program` need not be among the modules.
    pub only: bool,
}

impl Run {
    /// A run of `program` under a given name, starting now, with branches and nothing more.
    pub fn new(name: impl Into<String>, program: impl Into<PathBuf>) -> Self {
        let program = program.into();
        Self {
            name: name.into(),
            name_given: true,
            arguments: vec![program.clone().into()],
            program,
            working_folder: PathBuf::from("/"),
            started: SystemTime::now(),
            has_times: false,
            has_branches: true,
            has_inputs: false,
            only: false,
        }
    }
}

/// How often outcomes were taken and lines were run. Several of these in one trace add up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Pairs of an outcome's number in the trace and its count.
    pub outcomes: Vec<(u32, u64)>,
    /// Pairs of a line's number in the trace and its count.
    pub lines: Vec<(u32, u64)>,
}

/// Sorts pairs of a number and a count, and leaves one total for each number.
#[doc(hidden)]
pub fn sum_counts(counts: &mut Vec<(u32, u64)>) {
    counts.sort_unstable();
    counts.dedup_by(|part, total| {
        let is_same = part.0 == total.0;
        if is_same {
            total.1 = total.1.saturating_add(part.1);
        }
        is_same
    });
}

/// Something that the program read, as it was before the program could change it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    pub kind: InputKind,
    /// Absolute, as the program would name it. Empty for stdin.
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    /// The permission bits.
    pub mode: u32,
    #[serde(with = "signed_time")]
    pub modified: SystemTime,
    /// The content of stdin or a file, or the target of a symbolic link.
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

/// The sort of thing that an [`Input`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum InputKind {
    StdinPipe,
    StdinFile,
    File,
    Folder,
    Symlink,
}

/// A remark that the recorder left in the trace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Note {
    Warning(String),
    /// Some input is missing, for this reason, so the run cannot be replayed.
    InputsIncomplete(String),
}

/// How the run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct End {
    pub status: Status,
    /// Wall time.
    pub duration: Duration,
    pub crash_address: Option<FileAddress>,
}

/// What ended a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Status {
    Exited(u8),
    Signalled(u8),
    TimedOut,
    Interrupted,
}

impl Status {
    /// The status as a shell and `timeout` report it.
    pub fn code(self) -> u8 {
        match self {
            Self::Exited(code) => code,
            Self::Signalled(signal) => signal.saturating_add(128),
            Self::TimedOut => 124,
            Self::Interrupted => 130,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(code) => write!(f, "exit status {code}"),
            Self::Signalled(number) => {
                match nix::sys::signal::Signal::try_from(i32::from(number)) {
                    Ok(signal) => write!(f, "killed by {signal}"),
                    Err(_) => write!(f, "killed by signal {number}"),
                }
            }
            Self::TimedOut => f.write_str("timed out"),
            Self::Interrupted => f.write_str("interrupted"),
        }
    }
}

/// Stores a path as its bytes, since serde's own form refuses a path that is not UTF-8.
pub(crate) mod path_bytes {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serializer};

    pub(crate) fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(path.as_os_str().as_bytes())
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        Ok(OsString::from_vec(Vec::deserialize(from)?).into())
    }
}

/// Stores a time as a side of 1970 and a distance, since serde's own form refuses earlier times.
mod signed_time {
    use std::time::{Duration, SystemTime, UNIX_EPOCH};

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(
        time: &SystemTime,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        match time.duration_since(UNIX_EPOCH) {
            Ok(after) => (false, after),
            Err(before) => (true, before.duration()),
        }
        .serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<SystemTime, D::Error> {
        match <(bool, Duration)>::deserialize(from)? {
            (false, after) => UNIX_EPOCH.checked_add(after),
            (true, before) => UNIX_EPOCH.checked_sub(before),
        }
        .ok_or_else(|| D::Error::custom("time out of range"))
    }
}
