//! Makes `trace PROGRAM` behave like PROGRAM towards its shell.
//!
//! The process that the shell waits for is only a front. It forks the recorder, which starts the
//! program, and so can return when the program does while the recorder follows its children.
//! All three stay in one process group, so the terminal's signals reach the program directly.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, RawFd};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigSet, SigmaskHow, kill, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{self, Pid};
use serde::{Deserialize, Serialize};

use super::control::Control;
use super::{Launch, Notice, RecordError, Recorder, Recording};
use crate::format::{Status, encode};
use crate::sys::{ptrace, startup};

const PASSED_ON: [Signal; 13] = [
    SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGCONT, SIGTSTP,
    SIGTTIN, SIGTTOU, SIGWINCH,
];

/// What the recorder tells the front.
#[derive(Serialize, Deserialize)]
enum Report {
    Stopped(i32),
    Ended {
        outcome: Result<Recording, RecordError>,
        is_outlived: bool,
    },
}

pub(super) fn record(recorder: &Recorder, mut launch: Launch) -> Result<Recording, RecordError> {
    let start = || -> io::Result<_> {
        let blocked = SigSet::from_iter(PASSED_ON).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        startup::pass_on_start(&mut launch.command, blocked);
        let inherited = inherited_descriptors()?;
        let (signals_in, signals_out) = io::pipe()?;
        let (reports_in, reports_out) = io::pipe()?;
        let mut ours = Some((signals_out, reports_in));
        let child = ptrace::fork_and_run(|| {
            ours = None;
            serve(recorder, launch, signals_in, reports_out, &inherited);
            0
        })?;
        give_up(&inherited, false)?;
        let (signals_out, reports_in) = ours.ok_or(ErrorKind::NotConnected)?;
        front(child, signals_out, reports_in)
    };
    start().map_err(RecordError::system)?
}

fn front(
    recorder: i32,
    mut to_recorder: PipeWriter,
    mut reports: PipeReader,
) -> io::Result<Result<Recording, RecordError>> {
    let signals = SignalFd::with_flags(
        &SigSet::from_iter(PASSED_ON),
        SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC,
    )?;
    loop {
        let mut sources =
            [signals.as_fd(), reports.as_fd()].map(|source| PollFd::new(source, PollFlags::POLLIN));
        let has_report =
            poll(&mut sources, PollTimeout::NONE).is_ok() && sources[1].any() == Some(true);
        let report = has_report.then(|| receive(&mut reports)).transpose()?;
        let mut was_continued = false;
        while let Some(signal) = signals.read_signal()? {
            was_continued |= signal.ssi_signo == SIGCONT as u32;
            if signal.ssi_pid != recorder as u32 {
                // A recorder that has gone shows as the end of its reports.
                _ = to_recorder.write_all(&[signal.ssi_signo as u8]);
            }
        }
        match report {
            Some(Report::Stopped(signal)) if !was_continued => stop_self(signal.try_into()?)?,
            Some(Report::Ended {
                outcome,
                is_outlived,
            }) => {
                if !is_outlived {
                    _ = ptrace::wait(recorder, 0);
                }
                return Ok(outcome);
            }
            _ => {}
        }
    }
}

fn stop_self(signal: Signal) -> io::Result<()> {
    raise(signal)?;
    SigSet::from(signal).thread_unblock()?;
    Ok(SigSet::from(signal).thread_block()?)
}

/// The life of the recorder process.
fn serve(
    recorder: &Recorder,
    launch: Launch,
    signals: PipeReader,
    reports: PipeWriter,
    inherited: &[RawFd],
) {
    // `pkill trace` must reach the front alone, or it would look like a signal to the whole group.
    _ = nix::sys::prctl::set_name(c"pathlode-rec");
    // A trace that passes `ulimit -f` is then an error like a full disk.
    _ = SigSet::from(SIGXFSZ).thread_block();
    let front = unistd::getppid();
    let (control, program) = (Arc::new(Control::new(None)), Arc::new(AtomicI32::new(0)));
    let (signals, reports) = (Mutex::new(Some(signals)), Mutex::new(Some(reports)));
    let report = |report: Report| {
        let mut reports = reports.lock().unwrap_or_else(PoisonError::into_inner);
        let is_last = matches!(report, Report::Ended { .. });
        if is_last {
            program.store(0, Relaxed);
        }
        _ = reports.as_mut().map(|pipe| send(pipe, &report));
        reports.take_if(|_| is_last);
    };
    let outcome = recorder.run(launch, &control, &|notice| match notice {
        Notice::Started(id) => {
            program.store(id, Relaxed);
            _ = give_up(inherited, true);
            let signals = signals
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .take();
            let (control, program) = (control.clone(), program.clone());
            _ = signals.map(|signals| {
                std::thread::Builder::new().spawn(move || pass_on(signals, &program, &control))
            });
        }
        Notice::Stopped(signal) => report(Report::Stopped(signal)),
        Notice::Continued => _ = kill(front, SIGCONT),
        Notice::Outlived(outcome) => report(Report::Ended {
            outcome,
            is_outlived: true,
        }),
    });
    report(Report::Ended {
        outcome,
        is_outlived: false,
    });
}

/// Sends the program each signal that only the front got. One that is pending here too went to
/// the whole process group. If the front dies before the program, the run ends.
fn pass_on(mut signals: PipeReader, program: &AtomicI32, control: &Control) {
    let running = || {
        Some(program.load(Relaxed))
            .filter(|&id| id != 0)
            .map(Pid::from_raw)
    };
    let mut number = [0];
    while signals.read_exact(&mut number).is_ok() {
        let (Ok(signal), Some(program)) = (Signal::try_from(i32::from(number[0])), running())
        else {
            continue;
        };
        if !(startup::take_pending(signal)
            && unistd::getpgid(Some(program)) == Ok(unistd::getpgrp()))
        {
            _ = kill(program, signal);
        }
    }
    if running().is_some() {
        control.end(Status::Interrupted);
    }
}

fn inherited_descriptors() -> io::Result<Vec<RawFd>> {
    let names = std::fs::read_dir("/proc/self/fd")?
        .flatten()
        .map(|entry| entry.file_name());
    let open = names.filter_map(|name| name.to_str()?.parse().ok());
    Ok(open
        .filter(|&descriptor| descriptor > 2 && startup::is_inherited(descriptor))
        .collect())
}

/// Leaves the inherited descriptors to the program, so that the other end of a pipe sees it close.
fn give_up(inherited: &[RawFd], stderr_too: bool) -> io::Result<()> {
    inherited.iter().copied().for_each(startup::close_inherited);
    let null = File::options().read(true).write(true).open("/dev/null")?;
    unistd::dup2_stdin(&null)?;
    unistd::dup2_stdout(&null)?;
    if stderr_too {
        unistd::dup2_stderr(&null)?;
    }
    Ok(())
}

fn send(pipe: &mut PipeWriter, report: &Report) -> io::Result<()> {
    let bytes = encode(report)?;
    pipe.write_all(&[&bytes.len().to_ne_bytes()[..], &bytes].concat())
}

fn receive(pipe: &mut PipeReader) -> io::Result<Report> {
    let mut length = [0; size_of::<usize>()];
    pipe.read_exact(&mut length).map_err(|_| {
        let advice = crate::limits::behind(libc::ENOMEM).map(|advice| format!("; {advice}"));
        let text = format!(
            "the recording process was killed{}",
            advice.unwrap_or_default()
        );
        io::Error::new(ErrorKind::UnexpectedEof, text)
    })?;
    let mut bytes = vec![0; usize::from_ne_bytes(length)];
    pipe.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(|_| ErrorKind::InvalidData.into())
}
