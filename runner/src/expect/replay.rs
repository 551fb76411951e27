//! Runs a suite's test untraced, as it is or in other circumstances, and keeps all that it does.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use nix::sys::signal::{SIGKILL, killpg};
use nix::unistd::Pid;
use pathlode_tracer::format::Status;
use pathlode_tracer::process::run_elsewhere;
use pathlode_tracer::record::RecordError;
use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch};
use pathlode_tracer::suite::{Contents, Test, contents};

use super::compare::without_path;
use crate::error::{Result, RunError, cannot};
use crate::test::process::{Within, capture};

/// The leak check cannot run under ptrace, which the clocks need.
const OTHER_VARIABLES: [(&str, &str); 10] = [
    ("COLUMNS", "53"),
    ("LINES", "17"),
    ("TERM", "vt52"),
    ("SHELL", "/bin/sh"),
    ("TZ", "XYZ-7:30"),
    ("HOME", "/nonexistent"),
    ("USER", "somebody-else"),
    ("LOGNAME", "somebody-else"),
    ("MALLOC_PERTURB_", "165"),
    ("LSAN_OPTIONS", "detect_leaks=0"),
];
/// For inputs whose times the suite does not fix, as a checkout would change them.
const OTHER_INPUT_TIME: u64 = 1_234_567_890;
/// What another file system must have free for a replay.
const ROOM: u64 = 32 << 20;

pub(super) struct Replayer<'a> {
    /// Absolute.
    pub program: &'a Path,
    pub sandbox: bool,
    pub timeout: Duration,
    pub interrupt: &'a AtomicBool,
}

pub(super) struct Replay {
    pub status: Status,
    /// With the program's file name in place of its path.
    pub streams: [Vec<u8>; 2],
    /// What it left, if it has a `dir` and that can be read.
    pub folder: Option<Contents>,
    /// Whether a replay elsewhere has seen a way for chance to decide the rest.
    pub has_chance: bool,
}

impl Replayer<'_> {
    /// With a `round`, it runs elsewhere: with other clocks, folder, program path, modes and
    /// variables of the user. Process ids and addresses differ in any case.
    pub(super) fn run(&self, test: &Test, round: Option<u64>) -> Result<Replay> {
        let inputs = test
            .dir
            .as_deref()
            .filter(|_| round.is_some())
            .map(contents)
            .transpose()?;
        let size = |inputs: &Contents| inputs.values().map(|it| it.1.len() as u64).sum::<u64>();
        let scratch = inputs
            .as_ref()
            .map_or_else(Scratch::new, |it| Scratch::elsewhere(ROOM + 4 * size(it)));
        let (scratch, mut test) = (scratch.map_err(RunError::Scratch)?, test.clone());
        let (mut command, mut folder) = (Command::new(self.program), scratch.path().to_owned());
        if round.is_some() {
            let link = scratch
                .path()
                .join(self.program.file_name().unwrap_or_default());
            std::os::unix::fs::symlink(self.program, &link).map_err(cannot("make", &link))?;
            folder = PathBuf::from(format!("{}.work", link.display()));
            command = Command::new(link);
            command.envs(OTHER_VARIABLES);
            test.input_time.get_or_insert(OTHER_INPUT_TIME);
        }
        let path = PathBuf::from(command.get_program());
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_confined = self.sandbox && test.dir.is_some();
        command.envs(is_confined.then_some(("TMPDIR", &folder)));
        let invocation = test.invocation(command, &folder)?;
        for path in inputs.iter().flat_map(Contents::keys) {
            let path = folder.join(path);
            change_mode(&path).map_err(cannot("write", &path))?;
        }
        let sandbox = is_confined
            .then(|| Sandbox::for_program(&folder, Limits::default(), self.program))
            .transpose()?;
        let setup = sandbox.as_ref().map(Sandbox::setup).unwrap_or_default();
        let group = OnceLock::new();
        let end = || match &sandbox {
            Some(sandbox) => sandbox.stop(),
            None => group
                .get()
                .into_iter()
                .for_each(|&id| _ = killpg(Pid::from_raw(id), SIGKILL)),
        };
        let failed = |cause: io::Error| cannot("run", self.program)(cause);
        let run = |outputs: [_; 2]| {
            let started = |id| _ = group.set(id);
            match round {
                Some(round) => run_elsewhere(&invocation, (outputs.into(), setup), round, started),
                None => Ok((invocation.run(outputs.into(), setup, started)?, false)),
            }
        };
        let watch = (&Within(self.timeout) as _, self.interrupt, &end as _);
        let (ending, ended_as, streams) = capture(Some(watch), run).map_err(failed)?;
        drop(sandbox);
        let (status, has_chance) = ending.map_err(RecordError::from)?;
        Ok(Replay {
            status: ended_as.unwrap_or(status),
            has_chance,
            streams: streams.map(|stream| without_path(&stream, &path, &name)),
            folder: test.dir.and_then(|_| contents(&folder).ok()),
        })
    }
}

/// As a checkout under another umask would.
fn change_mode(path: &Path) -> io::Result<()> {
    match path.symlink_metadata()? {
        link if link.is_symlink() => Ok(()),
        file => fs::set_permissions(
            path,
            Permissions::from_mode(file.permissions().mode() ^ 0o024),
        ),
    }
}
