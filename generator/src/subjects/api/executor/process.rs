//! One host, with the probes in it.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};

use nix::poll::{PollFd, PollFlags, poll};
use pathlode_binary::address::{Bias, ProcessAddress};
use pathlode_binary::unwind::INSTRUCTION_POINTER;
use pathlode_tracer::process::Unwinder;
use pathlode_tracer::rewrite::Placement;
use pathlode_tracer::sandbox::Scratch;

use super::Blueprint;
use super::protocol::{self, Conditions};
use crate::feedback::{Detail, End, Feedback};
use crate::instrument::harness::host::{
    MAX_TRAPS, MEMORY_SIZE, NONE, SETUP_TRAPS, SHARED_ADDRESS, SHARED_SETUP,
};
use crate::instrument::harness::put_array;
use crate::instrument::{Channel, NoveltyFilter};
use crate::subjects::api::interface::Api;
use crate::subjects::api::observation::{Ending, Note};
use crate::subjects::api::sequence::Sequence;
use crate::subjects::launch::Launch;
use crate::subjects::stack::{Frame, name_frames};
use crate::sys::{SharedMemory, fix_addresses};
use crate::{Error, Result};

/// One run in this many is decoded whatever it did, so that the search learns which outcomes are rare.
const SAMPLE: usize = 16;

/// A host that is stopped before `main`, with the memory that it shares.
pub(super) struct Stopped {
    pub launch: Launch,
    pub shared: SharedMemory,
    /// Of the binary that the model is of.
    pub bias: Bias,
}

fn failed() -> impl FnOnce(io::Error) -> Error {
    Error::system("start the library's host")
}

impl Stopped {
    pub(super) fn new(blueprint: &Blueprint, inherited: &[RawFd]) -> Result<Self> {
        let shared = SharedMemory::new(MEMORY_SIZE).map_err(failed())?;
        let (scratch, inherited) = (
            Scratch::in_memory().map_err(failed())?,
            [inherited, &[shared.descriptor()]].concat(),
        );
        let mut launch = Launch::prepared(
            &blueprint.host.program,
            blueprint.sandboxed,
            &inherited,
            scratch,
            fix_addresses,
        )?;
        let bias = launch
            .tracee
            .bias_of(blueprint.model.binary().elf())
            .map_err(Error::system(
                "find the library in a program that is linked with it",
            ))?;
        let (access, flags) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_SHARED | libc::MAP_FIXED_NOREPLACE,
        );
        let arguments = [
            SHARED_ADDRESS,
            MEMORY_SIZE as u64,
            access as u64,
            flags as u64,
            shared.descriptor() as u64,
            0,
        ];
        launch
            .tracee
            .syscall(libc::SYS_mmap, &arguments)
            .map_err(failed())?;
        Ok(Self {
            launch,
            shared,
            bias,
        })
    }

    /// The host's `struct setup`, up to its traps.
    pub(super) fn set_up(&mut self, begin_run: u64, pipes: [RawFd; 2], stop_at: u64) {
        let memory = self.shared.descriptor() as u64;
        put_array(
            self.shared.bytes_mut(),
            SHARED_SETUP,
            &[begin_run, pipes[0] as u64, pipes[1] as u64, memory, stop_at],
        );
    }
}

pub(super) struct Process {
    host: Stopped,
    placement: Placement,
    pub channel: Channel,
    requests: PipeWriter,
    replies: PipeReader,
    sent: usize,
}

impl Process {
    pub(super) fn start(blueprint: &Blueprint) -> Result<Self> {
        let channel = Channel::new(&blueprint.model)?;
        let ((their_requests, requests), (replies, their_replies)) =
            (io::pipe().map_err(failed())?, io::pipe().map_err(failed())?);
        let pipes = [their_requests.as_raw_fd(), their_replies.as_raw_fd()];
        let mut host = Stopped::new(blueprint, &[pipes[0], pipes[1], channel.descriptor()])?;
        let (probes, bias) = (&blueprint.instrumented, host.bias);
        let placement = probes.install(&mut host.launch.tracee, bias, &channel)?;
        host.set_up(probes.begin_run(placement).0, pipes, NONE);
        let traps = probes.image().traps().iter().map(|&it| bias.to_process(it));
        let traps = traps.filter_map(|it| Some([it.0, probes.image().redirect(placement, it)?.0]));
        put_array(
            host.shared.bytes_mut(),
            SHARED_SETUP + SETUP_TRAPS,
            &Vec::from_iter(traps.take(MAX_TRAPS).flatten()),
        );
        host.launch.tracee.detach().map_err(failed())?;
        Ok(Self {
            host,
            placement,
            channel,
            requests,
            replies,
            sent: 0,
        })
    }

    /// Starts as many of `inputs` as fit in one batch.
    pub(super) fn send(
        &mut self,
        api: &Api,
        inputs: &[Sequence],
        detail: Detail,
        conditions: Conditions,
    ) {
        self.channel.limit_loops(conditions.loops);
        self.channel.reset(detail);
        self.sent = protocol::write_batch(self.host.shared.bytes_mut(), api, inputs, conditions);
        // If the process is gone, `receive` finds out.
        _ = self.requests.write_all(&[0]);
    }

    pub(super) fn replies_within(&self, milliseconds: u8) -> bool {
        poll(
            &mut [PollFd::new(self.replies.as_fd(), PollFlags::POLLIN)],
            milliseconds,
        )
        .is_ok_and(|ready| ready > 0)
    }

    /// The runs that were made; nothing if the process is gone. With a novelty filter comes the
    /// position of the first among all that are filtered.
    pub(super) fn receive(
        &mut self,
        blueprint: &Blueprint,
        filtering: Option<(&NoveltyFilter, usize)>,
    ) -> Option<Vec<(Feedback, Ending)>> {
        self.replies.read_exact(&mut [0]).ok()?;
        let endings = Vec::from_iter(protocol::endings(self.host.shared.bytes(), self.sent));
        let runs = self.channel.read_novel(&blueprint.model, |index| {
            let is_filtered = |first: usize| {
                !(first + index).is_multiple_of(SAMPLE)
                    && !matches!(
                        endings.get(index),
                        Some(Ending::Crashed(_) | Ending::Hung(_))
                    )
            };
            filtering.filter(|it| is_filtered(it.1)).map(|it| it.0)
        });
        let join = |(mut run, mut ending): (Feedback, Ending)| {
            if let Ending::Crashed(fault) | Ending::Hung(fault) = &mut ending {
                fault.instruction = self.original(blueprint, fault.instruction);
            }
            (run.end, ending) = match (run.end, ending) {
                (End::Hung, Ending::Crashed(fault)) | (_, Ending::Hung(fault)) => {
                    (End::Hung, Ending::Hung(fault))
                }
                (_, Ending::Crashed(_)) => (End::Crashed(libc::SIGSEGV), ending),
                _ => (End::Exited(0), ending),
            };
            (run, ending)
        };
        // A wild write may have damaged the log: the runs after it are made again.
        Some(Vec::from_iter(
            runs.into_iter().zip(endings.iter().copied()).map(join),
        ))
        .filter(|it| !it.is_empty())
    }

    fn original(&self, blueprint: &Blueprint, address: u64) -> u64 {
        let original = blueprint
            .instrumented
            .image()
            .original(self.placement, ProcessAddress(address));
        original.map_or(address, |it| self.host.bias.to_process(it).0)
    }

    pub(super) fn notes(&self) -> Vec<Note> {
        protocol::notes(self.host.shared.bytes())
    }

    /// Where the last run, which was observed, has crashed.
    pub(super) fn stack(&self, blueprint: &Blueprint) -> Vec<Frame> {
        let (mut registers, word) = protocol::crash_state(self.host.shared.bytes());
        registers[INSTRUCTION_POINTER] = self.original(blueprint, registers[INSTRUCTION_POINTER]);
        let (tracee, host) = (&self.host.launch.tracee, &blueprint.host);
        let binaries = host.library.iter().chain([&host.program]);
        let own =
            Vec::from_iter(binaries.filter_map(|it| Some((tracee.bias_of(it.elf()).ok()?, &**it))));
        let unwinder = Unwinder::new(&tracee.thread().mappings().unwrap_or_default(), word);
        name_frames(unwinder.frames_from(registers), &own)
    }
}
