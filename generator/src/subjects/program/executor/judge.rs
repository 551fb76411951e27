//! Confirms and names a report with the recorder, which follows all threads and children.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use pathlode_binary::Binary;
use pathlode_binary::address::FileAddress;
use pathlode_tracer::format::{Failure, Frame, Status, Tool};
use pathlode_tracer::record::{Launch, Options, Recorder};
use pathlode_tracer::sandbox::Scratch;

use super::clock::while_ticking;
use super::launch::Launcher;
use crate::feedback::End;
use crate::{Error, Result};

/// So much of the end of stderr is kept.
const MESSAGE_BYTES: u64 = 32 << 10;

/// The first report of a sanitizer in a run, or the panic that ended it.
#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub failure: Failure,
    /// The end of stderr, which has it in the runtime's own words.
    pub message: String,
}

pub(super) struct Judge {
    recorder: Recorder,
    traces: Scratch,
    cancel: Arc<AtomicBool>,
}

impl Judge {
    /// A run may take `limit`.
    pub(super) fn new(limit: Duration) -> Result<Self> {
        let traces = Scratch::new().map_err(Error::system("make a scratch folder"))?;
        let mut options = Options::new(traces.path());
        (options.inputs, options.branches, options.timeout) = (false, false, Some(limit));
        Ok(Self {
            cancel: options.interrupt.clone(),
            recorder: Recorder::new(options),
            traces,
        })
    }

    /// None if the run is cancelled. `stderr` is an empty file.
    pub(super) fn run(
        &self,
        launcher: &Launcher,
        command: Command,
        stderr: File,
    ) -> Result<Option<(End, Option<Report>)>> {
        let failed = || Error::system("keep the program's messages");
        let mut launch = Launch::new(command.get_program())?;
        launch.command = command;
        launch.command.stderr(stderr.try_clone().map_err(failed())?);
        let look = || (self.cancel).store(launcher.cancellation.is_due(), Ordering::Relaxed);
        look();
        let recording = while_ticking(look, || self.recorder.record(launch))??;
        (self.traces.clear()).map_err(Error::file(self.traces.path()))?;
        let end = match recording.end.status {
            Status::Exited(status) => End::Exited(status.into()),
            Status::Signalled(signal) => End::Crashed(signal.into()),
            Status::Interrupted => return Ok(None),
            _ => End::Hung,
        };
        let Some(mut failure) = recording.failures.into_iter().next() else {
            return Ok(Some((end, None)));
        };
        let message = tail(stderr).map_err(failed())?;
        if failure.tool == Tool::LeakSanitizer {
            failure.stack = allocation(&message, &launcher.binaries);
        }
        Ok(Some((end, Some(Report { failure, message }))))
    }
}

fn tail(mut file: File) -> io::Result<String> {
    let start = file.metadata()?.len().saturating_sub(MESSAGE_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(MESSAGE_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The program's own frames that allocated the first leak in `message`. The stack at the time of the
/// report is the same for every leak.
fn allocation(message: &str, binaries: &[Arc<Binary>]) -> Vec<Frame> {
    let frame = |line: &str| {
        let (module, offset) = line.split_once(" [in ")?.1.rsplit_once("+0x")?;
        let address = FileAddress(u64::from_str_radix(offset.strip_suffix(']')?, 16).ok()?);
        let module = Path::new(module).canonicalize().ok()?;
        let is_it = |it: &&Arc<Binary>| it.path().canonicalize().is_ok_and(|it| it == module);
        let binary = binaries.iter().find(is_it)?;
        let function = binary.function_at(address)?;
        let (function, location) = (binary.function(function), binary.location(address)?);
        Some(Frame {
            function: function.name.clone(),
            file: binary.files()[location.file as usize].display().to_string(),
            line: location.line,
            address,
        })
    };
    let lines = message
        .lines()
        .skip_while(|line| !line.contains("irect leak of "));
    lines
        .take_while(|line| !line.is_empty())
        .filter_map(frame)
        .collect()
}
