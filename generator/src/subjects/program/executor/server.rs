//! One process of the program, stopped at a snapshot, from which `harness/server.c` runs batches.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::LazyLock;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, getrlimit};
use pathlode_binary::address::ProcessAddress;
use pathlode_tracer::faults;
use pathlode_tracer::process::{Registers, Tracee};

use super::clock::{RunClock, TICK};
use super::filter::runner_filter;
use super::launch::{Cell, Cut, Process, START_TIME};
use super::prefix::run_to_input;
use super::protocol::{Batch, Region, Snapshot};
use super::runtimes::Watch;
use crate::feedback::{Detail, Feedback};
use crate::instrument::Channel;
use crate::instrument::harness::Injected;
use crate::instrument::harness::server::*;
use crate::{Error, Result};

static SERVER: LazyLock<Injected> =
    LazyLock::new(|| Injected::new(include_bytes!(concat!(env!("OUT_DIR"), "/server.o"))));

/// The server's variables, and its two stacks.
const STATE: std::ops::Range<u64> = STATE_ADDRESS..STACK_TOP;
/// Where the server's descriptors go, out of the program's way, unless `ulimit -n` is lower.
const FIRST_DESCRIPTOR: u64 = 1000;
/// How much of the stack is put back after a run. What lies deeper is rarely used at all.
const STACK_BYTES: u64 = 512 << 10;
/// With more writable memory than this, as under a sanitizer, forking is cheaper than resetting.
const MAX_RESET_BYTES: u64 = 256 << 20;

/// How a request ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reply {
    Done,
    /// The job at [`BATCH_NEXT`] ran out of time.
    TimedOut,
    Died,
    /// We were asked to stop.
    Abandoned,
}

pub(super) struct Server {
    process: Process,
    pub channel: Channel,
    pub batch: Batch,
    /// What the program did before the snapshot, and so in every run.
    pub prefix: Feedback,
    requests: PipeWriter,
    replies: PipeReader,
}

impl Server {
    /// With `arguments`, the snapshot is as late as can be, and holds for those alone; there is
    /// none if the program does not allow that. Without, it is at the program's entry point. There is
    /// none either if the start is cancelled, or the library with the probes cannot be there by then.
    pub(super) fn start(cell: &Cell, arguments: Option<&[OsString]>) -> Result<Option<Self>> {
        let launcher = &cell.launcher;
        let failed = || Error::system("start the program's fork server");
        let (mut channel, batch) = (
            Channel::new(&launcher.model)?,
            Batch::new().map_err(failed())?,
        );
        let (their_requests, requests) = io::pipe().map_err(failed())?;
        let (replies, their_replies) = io::pipe().map_err(failed())?;
        let nowhere = File::options()
            .read(true)
            .write(true)
            .open("/dev/null")
            .map_err(failed())?;
        let moved = [
            their_requests.as_raw_fd(),
            their_replies.as_raw_fd(),
            nowhere.as_raw_fd(),
        ];

        let mut command = cell.command(Watch::Untraced)?;
        command.args(arguments.unwrap_or_default());
        if arguments.is_none() {
            // The environment is sorted, so these come first.
            command.envs((0..MAX_VARIABLES).map(|number| (format!("\u{1}{number}"), "")));
            if launcher.has_faults {
                faults::preload(&mut command).map_err(Error::system("make calls fail"))?;
            }
        }
        let shared = [
            &moved[..],
            &[channel.descriptor(), batch.memory.descriptor()],
        ]
        .concat();
        let mut process = cell.spawn((command, None), (&[], &shared), false)?;
        channel.reset(Detail::OPERANDS);
        if !process.instrument(&mut channel)? {
            return Ok(None);
        }
        if process.placement.is_none() && arguments.is_none() {
            let (opened, _) = process.within(START_TIME, Process::open_library_early)?;
            if !opened.unwrap_or(false) {
                return Ok(None);
            }
        }
        let first_descriptor = first_descriptor(&shared).map_err(failed())?;
        map_server(&mut process.tracee, &batch, moved, first_descriptor).map_err(failed())?;

        let (registers, cut) =
            process.within(START_TIME, |process| match process.run_to_entry()? {
                Some(_) => Ok(None),
                None if arguments.is_some() => run_to_input(process, cell.folders.root()),
                None => process.tracee.registers().map(Some),
            })?;
        let registers = match (registers, arguments) {
            _ if cut == Some(Cut::Cancelled) => return Ok(None),
            (Ok(Some(registers)), _) => registers,
            (_, Some(_)) => return Ok(None),
            (Ok(None), None) => {
                return Err(Error::DoesNotStart(launcher.program().path().to_owned()));
            }
            (Err(error), None) => return Err(failed()(error)),
        };
        let Some(placement) = process.placement else {
            return Ok(None);
        };
        let snapshot = Snapshot {
            registers,
            begin_run: launcher.instrumented.begin_run(placement),
            takes_arguments: arguments.is_none(),
            regions: &regions(&mut process.tracee, registers.rsp).map_err(failed())?,
            filter: &runner_filter(),
            folder: cell.folders.root(),
            first_descriptor,
        };
        hand_over(&mut process.tracee, &snapshot).map_err(failed())?;
        let prefix = channel.read(&launcher.model).pop().unwrap_or_default();
        Ok(Some(Self {
            process,
            channel,
            batch,
            prefix,
            requests,
            replies,
        }))
    }

    /// Has the batch run, and waits. Each job may take `limit`.
    pub(super) fn request(&mut self, limit: Duration, should_stop: impl Fn() -> bool) -> Reply {
        if self.requests.write_all(&[0]).is_err() {
            return Reply::Died;
        }
        let tick = PollTimeout::try_from(TICK).unwrap_or(PollTimeout::MAX);
        let mut watched: Option<(usize, RunClock)> = None;
        while poll(
            &mut [PollFd::new(self.replies.as_fd(), PollFlags::POLLIN)],
            tick,
        ) != Ok(1)
        {
            let job = self.batch.get(BATCH_RUNS_BEGUN);
            match &mut watched {
                _ if should_stop() => return Reply::Abandoned,
                Some((same, clock)) if *same == job => {
                    if clock.elapsed() >= limit {
                        return Reply::TimedOut;
                    }
                }
                _ => watched = Some((job, RunClock::start(self.process.tracee.thread().0))),
            }
        }
        self.replies
            .read_exact(&mut [0])
            .map_or(Reply::Died, |()| Reply::Done)
    }
}

/// The first of three free descriptors, above those `in_use`.
fn first_descriptor(in_use: &[i32]) -> io::Result<u64> {
    let highest = in_use.iter().max().map_or(0, |&highest| highest as u64);
    let last_possible = getrlimit(Resource::RLIMIT_NOFILE)?.0.saturating_sub(3);
    let first = FIRST_DESCRIPTOR.max(highest + 1).min(last_possible);
    (first > highest)
        .then_some(first)
        .ok_or(io::Error::from_raw_os_error(libc::EMFILE))
}

/// Maps the server's memory, and moves its descriptors out of the program's way.
fn map_server(
    tracee: &mut Tracee,
    batch: &Batch,
    descriptors: [i32; 3],
    first: u64,
) -> io::Result<()> {
    let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let writable = libc::PROT_READ | libc::PROT_WRITE;
    let executable = libc::PROT_READ | libc::PROT_EXEC;
    let shared = batch.memory.descriptor();
    let jobs = BATCH_ADDRESS..BATCH_ADDRESS + Batch::BYTES as u64;
    for (range, protection, flags, descriptor) in [
        (CODE..CODE + CODE_BYTES, executable, private, -1),
        (STATE, writable, private, -1),
        (jobs, writable, libc::MAP_SHARED, shared),
    ] {
        let [protection, flags, descriptor] =
            [protection, flags | libc::MAP_FIXED_NOREPLACE, descriptor].map(|n| n as u64);
        let (start, bytes) = (range.start, range.end - range.start);
        let arguments = [start, bytes, protection, flags, descriptor, 0];
        tracee.syscall(libc::SYS_mmap, &arguments)?;
    }
    for (descriptor, place) in descriptors.into_iter().zip(first..) {
        tracee.syscall(libc::SYS_dup2, &[descriptor as u64, place])?;
    }
    for descriptor in descriptors.into_iter().chain([shared]) {
        tracee.syscall(libc::SYS_close, &[descriptor as u64])?;
    }
    tracee.memory().write(ProcessAddress(CODE), &SERVER.code)
}

/// The program's own writable memory; none if that is too much to reset.
fn regions(tracee: &mut Tracee, stack_pointer: u64) -> io::Result<Vec<Region>> {
    // Writing the time there makes the kernel grow the stack. Under a small stack limit it fails.
    let deep = (stack_pointer - STACK_BYTES) & !4095;
    if tracee.syscall(libc::SYS_time, &[deep]).is_ok() {
        tracee.memory().write(ProcessAddress(deep), &[0; 8])?;
    }
    let mut regions: Vec<Region> = Vec::new();
    for mapping in tracee.thread().mappings()? {
        let name = mapping.path.to_string_lossy();
        if !mapping.writable || mapping.range == STATE || name.starts_with("/memfd:pathlode") {
            continue;
        }
        let is_anonymous = !name.starts_with('/');
        match regions.last_mut() {
            Some(last)
                if last.range.end == mapping.range.start && last.is_anonymous == is_anonymous =>
            {
                last.range.end = mapping.range.end;
            }
            _ => regions.push(Region {
                range: mapping.range,
                is_anonymous,
            }),
        }
    }
    let bytes: u64 = regions
        .iter()
        .map(|region| region.range.end - region.range.start)
        .sum();
    if bytes > MAX_RESET_BYTES || regions.len() > MAX_REGIONS {
        regions.clear();
    }
    Ok(regions)
}

fn hand_over(tracee: &mut Tracee, snapshot: &Snapshot<'_>) -> io::Result<()> {
    tracee
        .memory()
        .write(ProcessAddress(STATE.start), &snapshot.encode())?;
    tracee.set_registers(&Registers {
        rip: CODE + SERVER.offsets["start"],
        orig_rax: u64::MAX,
        ..snapshot.registers
    })?;
    tracee.detach()
}
