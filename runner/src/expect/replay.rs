//! Runs a suite's test untraced, as it is or in other circumstances, and keeps all that it does.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use nix::sys::signal::{SIGKILL, killpg};
use nix::unistd::Pid;
use pathlode_tracer::format::Status;
use pathlode_tracer::process::run_with_other_clocks;
use pathlode_tracer::record::RecordError;
use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch};
use pathlode_tracer::suite::{Contents, Test, contents};

use crate::error::{Result, RunError, cannot};
use crate::test::process::{Within, capture};

/// The leak check cannot run under ptrace, which the clocks need.
const OTHER_VARIABLES: [(&str, &str); 6] = [
    ("TZ", "XYZ-7:30"),
    ("HOME", "/nonexistent"),
    ("USER", "somebody-else"),
    ("LOGNAME", "somebody-else"),
    ("MALLOC_PERTURB_", "165"),
    ("LSAN_OPTIONS", "detect_leaks=0"),
];
/// For inputs whose times the suite does not fix, as a checkout would change them.
const OTHER_INPUT_TIME: u64 = 1_234_567_890;

pub(super) struct Replayer<'a> {
    /// Absolute.
    pub program: &'a Path,
    pub sandbox: bool,
    pub timeout: Duration,
    pub interrupt: &'a AtomicBool,
}

pub(super) struct Replay {
    pub status: Status,
    pub streams: [Vec<u8>; 2],
    /// What it left, if it has a `dir` and that can be read.
    pub folder: Option<Contents>,
}

impl Replayer<'_> {
    /// `elsewhere` changes the clocks, the length of the folder's path, the program's path, and
    /// the variables of the user. Process ids and addresses differ in any case.
    pub(super) fn run(&self, test: &Test, elsewhere: bool) -> Result<Replay> {
        let (scratch, mut test) = (Scratch::new().map_err(RunError::Scratch)?, test.clone());
        let (mut command, mut folder) = (Command::new(self.program), scratch.path().to_owned());
        if elsewhere {
            let link = scratch
                .path()
                .join(self.program.file_name().unwrap_or_default());
            std::os::unix::fs::symlink(self.program, &link).map_err(cannot("make", &link))?;
            folder = PathBuf::from(format!("{}.work", link.display()));
            command = Command::new(link);
            command.envs(OTHER_VARIABLES);
            test.input_time.get_or_insert(OTHER_INPUT_TIME);
        }
        test.set_up(&mut command, &folder)?;
        let is_confined = self.sandbox && test.dir.is_some();
        let sandbox = is_confined
            .then(|| Sandbox::new(&folder, Limits::default()))
            .transpose()?;
        match &sandbox {
            Some(sandbox) => sandbox.confine(&mut command),
            None => _ = command.process_group(0),
        }
        let group = OnceLock::new();
        let end = || match &sandbox {
            Some(sandbox) => sandbox.stop(),
            None => group
                .get()
                .into_iter()
                .for_each(|&id| _ = killpg(Pid::from_raw(id), SIGKILL)),
        };
        let failed = |cause: io::Error| cannot("run", self.program)(cause);
        let run = |mut command: Command| -> Result<Status> {
            if elsewhere {
                let started = |id| _ = group.set(id);
                return Ok(run_with_other_clocks(command, started).map_err(RecordError::from)?);
            }
            let mut child = command.spawn().map_err(failed)?;
            drop(command);
            _ = group.set(child.id().cast_signed());
            let status = child.wait().map_err(failed)?;
            let signalled = || Status::Signalled(status.signal().unwrap_or(0) as u8);
            Ok(status
                .code()
                .map_or_else(signalled, |code| Status::Exited(code as u8)))
        };
        let watch = (&Within(self.timeout) as _, self.interrupt, &end as _);
        let (status, ended_as, streams) = capture(command, Some(watch), run).map_err(failed)?;
        drop(sandbox);
        Ok(Replay {
            status: ended_as.unwrap_or(status?),
            streams,
            folder: test.dir.and_then(|_| contents(&folder).ok()),
        })
    }
}
