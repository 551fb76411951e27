//! Runs a test's process, traced or not: collects its output, and keeps its time limit.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SIGKILL, killpg};
use nix::unistd::Pid;
use pathlode_tracer::format::{Judgement, Status};
use pathlode_tracer::process::{Invocation, Patches, SpawnError};
use pathlode_tracer::record::{OpenTrace, RecordError, Running};
use pathlode_tracer::sandbox::Sandbox;

use super::{ByStatus, Ran, Rules};

/// How often the interrupt is looked at.
const TICK: Duration = Duration::from_millis(100);
/// How long the processes that a test left may still write to its output.
const LINGER: Duration = Duration::from_secs(1);
/// Of a longer output, the start and the end are kept.
const MOST_OUTPUT: usize = 128 << 20;
/// An output that is no longer than this has lost nothing.
pub(crate) const LONGEST_WHOLE_OUTPUT: usize = MOST_OUTPUT / 2;

/// The rule of a process that has so much time, and passes by its status.
pub(crate) struct Within(pub Duration);

impl Rules for Within {
    fn timeout(&self) -> Option<Duration> {
        Some(self.0)
    }

    fn judge(&self, ran: &mut Ran) -> Judgement {
        ByStatus.judge(ran)
    }
}

/// The limits of a process, and what ends it.
type Watch<'a> = (&'a dyn Rules, &'a AtomicBool, &'a dyn Fn());

/// Gives `run` pipes for a stdout and a stderr, and reads them while it runs on another thread.
/// Returns what that gave, why it was ended if it was, and its stdout and stderr.
pub(crate) fn capture<T: Send>(
    watch: Option<Watch>,
    run: impl FnOnce([PipeWriter; 2]) -> T + Send,
) -> io::Result<(T, Option<Status>, [Vec<u8>; 2])> {
    let ((out, to_out), (errors, to_errors), (ended, until_then)) =
        (io::pipe()?, io::pipe()?, io::pipe()?);
    let (mut output, never) = (Collector::new([out, errors].into()), AtomicBool::new(false));
    let (rules, interrupt, end) = watch.unwrap_or((&ByStatus, &never, &|| ()));
    thread::scope(|scope| {
        let runner = thread::Builder::new().spawn_scoped(scope, move || {
            (run([to_out, to_errors]), drop(until_then)).0
        })?;
        let ended_as = output.watch(ended.as_fd(), rules, interrupt, &|_| end());
        let result = runner
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let ran = output.finish(Status::Exited(0), true);
        Ok((result, ended_as, [ran.output, ran.errors]))
    })
}

pub(crate) fn traced(
    running: Running,
    rules: &dyn Rules,
    interrupt: &AtomicBool,
) -> Result<(Ran, OpenTrace), RecordError> {
    let mut output = Collector::new(running.streams.clone());
    if let Some(ended) = running.ended() {
        output.watch(ended, rules, interrupt, &|status| running.end(status));
    }
    let trace = running.wait()?;
    Ok((
        output.finish(trace.recording.end.status, trace.is_outlived),
        trace,
    ))
}

/// Nothing that it starts outlives it.
pub(crate) fn patched(
    invocation: &Invocation,
    patches: Patches,
    sandbox: Option<&Sandbox>,
    rules: &dyn Rules,
    interrupt: &AtomicBool,
) -> Result<Ran, SpawnError> {
    let ((readers, writers), (ended, until_then)) = (invocation.pipes()?, io::pipe()?);
    let (mut output, group) = (Collector::new(readers.into()), OnceLock::new());
    let end = |_| {
        group
            .get()
            .into_iter()
            .for_each(|&id| _ = killpg(Pid::from_raw(id), SIGKILL))
    };
    thread::scope(|scope| {
        let watch = || output.watch(ended.as_fd(), rules, interrupt, &end);
        let watcher = thread::Builder::new().spawn_scoped(scope, watch)?;
        let status = Sandbox::run_patched(sandbox, patches, invocation, writers, |id| {
            _ = group.set(id)
        });
        drop(until_then);
        let ended_as = watcher
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        status.map(|status| ended_as.unwrap_or(status))
    })
    .map(|status| output.finish(status, false))
}

pub(crate) fn untraced(
    invocation: &Invocation,
    rules: &dyn Rules,
    interrupt: &AtomicBool,
) -> io::Result<Ran> {
    let (readers, writers) = invocation.pipes()?;
    let mut child = match invocation.command(&writers)?.spawn() {
        // `execvp` gives a script without `#!` to the shell, and so does every runner.
        Err(error) if error.raw_os_error() == Some(Errno::ENOEXEC as i32) => {
            let mut script = invocation.clone();
            let program = std::mem::replace(&mut script.program, "/bin/sh".into());
            script.arguments.insert(0, program.into());
            script.command(&writers)?.spawn()
        }
        spawned => spawned,
    }?;
    drop(writers);
    let group = Pid::from_raw(child.id().cast_signed());
    let (ended, until_then) = io::pipe()?;
    let waiter = thread::Builder::new().spawn(move || (child.wait(), drop(until_then)).0)?;
    let mut output = Collector::new(readers.into());
    let ended_as = output.watch(ended.as_fd(), rules, interrupt, &|_| {
        _ = killpg(group, SIGKILL)
    });
    let status = waiter
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    let status = match (status.code(), status.signal()) {
        (Some(code), _) => Status::Exited(code as u8),
        (_, signal) => ended_as.unwrap_or(Status::Signalled(signal.unwrap_or(0) as u8)),
    };
    Ok(output.finish(status, true))
}

struct Collector {
    pipes: Arc<[PipeReader]>,
    is_open: [bool; 2],
    texts: [Vec<u8>; 2],
    /// How much of the first text has been shown to the rules.
    shown: usize,
}

impl Collector {
    fn new(pipes: Arc<[PipeReader]>) -> Self {
        Self {
            is_open: [true, pipes.len() > 1],
            pipes,
            texts: Default::default(),
            shown: 0,
        }
    }

    /// Reads until `ended` is ready. Returns the status with which it called `end`, if it did.
    fn watch(
        &mut self,
        ended: BorrowedFd,
        rules: &dyn Rules,
        interrupt: &AtomicBool,
        end: &dyn Fn(Status),
    ) -> Option<Status> {
        let from_now = |limit| Instant::now().checked_add(limit);
        let (mut deadline, mut ended_as) = (rules.timeout().and_then(from_now), None);
        loop {
            let left = deadline.map_or(TICK, |at| at.saturating_duration_since(Instant::now()));
            if self.read(Some(ended), left.min(TICK)).1 {
                return ended_as;
            }
            if let Some(limit) = rules.timeout_after(self.new_lines()) {
                deadline = from_now(limit);
            }
            let is_late = deadline.take_if(|at| *at <= Instant::now()).is_some();
            let reason = interrupt.load(Relaxed).then_some(Status::Interrupted);
            if let Some(status) = reason.or(is_late.then_some(Status::TimedOut)) {
                end(*ended_as.get_or_insert(status));
            }
        }
    }

    fn new_lines(&mut self) -> &[u8] {
        let new = self.texts[0].get(self.shown..).unwrap_or_default();
        // What has just been read is all that need be searched for the end of a line.
        let recent = new.len().saturating_sub(1 << 16);
        let end = new[recent..].iter().rposition(|&byte| byte == b'\n');
        let lines = &new[..end.map_or(0, |end| recent + end + 1)];
        self.shown += lines.len();
        lines
    }

    /// Waits at most so long. Says whether a pipe was ready, and whether `ended` is.
    fn read(&mut self, ended: Option<BorrowedFd>, patience: Duration) -> (bool, bool) {
        let open = Vec::from_iter((0..2).filter(|&stream| self.is_open[stream]));
        let sources = open
            .iter()
            .map(|&stream| self.pipes[stream].as_fd())
            .chain(ended);
        let mut sources = Vec::from_iter(sources.map(|it| PollFd::new(it, PollFlags::POLLIN)));
        let milliseconds = patience.as_micros().div_ceil(1000) as u16;
        // Whatever makes it fail, nothing is ready.
        _ = poll(&mut sources, PollTimeout::from(milliseconds));
        let ready = Vec::from_iter(sources.iter().map(|source| source.any() == Some(true)));
        let mut buffer = [0; 1 << 16];
        for (&stream, _) in open.iter().zip(&ready).filter(|it| *it.1) {
            let length = (&self.pipes[stream]).read(&mut buffer).unwrap_or(0);
            self.is_open[stream] = length > 0;
            let text = &mut self.texts[stream];
            text.extend_from_slice(&buffer[..length]);
            if text.len() > MOST_OUTPUT {
                text.drain(MOST_OUTPUT / 2..MOST_OUTPUT - MOST_OUTPUT / 8);
                self.shown = self.shown.min(text.len());
            }
        }
        (
            ready[..open.len()].contains(&true),
            ready[open.len()..].contains(&true),
        )
    }

    fn finish(mut self, status: Status, is_outlived: bool) -> Ran {
        let deadline = Instant::now() + LINGER;
        while self.is_open.contains(&true) {
            let left = deadline.saturating_duration_since(Instant::now());
            let (has_read, _) = self.read(None, if is_outlived { left } else { Duration::ZERO });
            if left.is_zero() || !is_outlived && !has_read {
                break;
            }
        }
        for stream in (0..2).filter(|&stream| is_outlived && self.is_open[stream]) {
            // A server that a fixture started must neither fill its pipe nor find it closed.
            let pipes = self.pipes.clone();
            _ = thread::Builder::new()
                .spawn(move || io::copy(&mut &pipes[stream], &mut io::sink()));
        }
        let [output, errors] = self.texts;
        Ran {
            status,
            output,
            errors,
        }
    }
}
