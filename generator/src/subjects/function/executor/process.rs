//! One process of the subject, with the probes and the harness in it.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd};

use nix::poll::{PollFd, PollFlags, poll};
use pathlode_binary::address::ProcessAddress;
use pathlode_tracer::rewrite::Placement;

use super::printed::Printed;
use super::protocol::{self, Conditions, Ending, SHARED_BYTES, Setup};
use super::redirect::{redirect_definitions, redirect_imports};
use super::{Blueprint, PAGE};
use crate::feedback::{Decision, Detail, End, Feedback};
use crate::instrument::harness::function::{MAX_SPANS, SHARED_ADDRESS};
use crate::instrument::{Channel, NoveltyFilter};
use crate::subjects::function::Interface;
use crate::subjects::function::harness::Harness;
use crate::subjects::function::input::Input;
use crate::subjects::function::signature::Signature;
use crate::subjects::function::signature::abi::Returning;
use crate::subjects::launch::Launch;
use crate::sys::SharedMemory;
use crate::{Error, Result};

/// One run in this many is decoded whatever it did, so that the search learns which outcomes are rare.
const SAMPLE: usize = 16;

pub(super) struct Process {
    pub launch: Launch,
    pub placement: Placement,
    pub channel: Channel,
    pub shared: SharedMemory,
    /// Only where builds are compared, and the function may print.
    pub printed: Option<Printed>,
    requests: PipeWriter,
    replies: PipeReader,
}

impl Process {
    pub(super) fn start(blueprint: &Blueprint, interface: &Interface) -> Result<Self> {
        let failed = || Error::system::<io::Error>("put the harness into the subject");
        let channel = Channel::new(&blueprint.model)?;
        let mut shared = SharedMemory::new(SHARED_BYTES).map_err(failed())?;
        let ((their_requests, requests), (replies, their_replies)) =
            (io::pipe().map_err(failed())?, io::pipe().map_err(failed())?);
        let inherited = [
            their_requests.as_raw_fd(),
            their_replies.as_raw_fd(),
            shared.descriptor(),
            channel.descriptor(),
        ];
        let printed =
            (interface.older.is_some() && !interface.imports.is_empty()).then(Printed::new);
        let printed = printed.transpose().map_err(failed())?;
        let all = Vec::from_iter(
            inherited
                .into_iter()
                .chain(printed.as_ref().map(Printed::descriptor)),
        );
        let mut launch = Launch::new(blueprint.model.binary(), blueprint.sandboxed, &all)?;
        let placement =
            blueprint
                .instrumented
                .install(&mut launch.tracee, launch.bias, &channel)?;
        let mut setup = setup(blueprint, interface, placement);
        (setup.requests, setup.replies) = (inherited[0] as u64, inherited[1] as u64);
        redirect_imports(&launch, blueprint, interface, &mut setup)?;
        redirect_definitions(&mut launch, blueprint, interface)?;
        if let Some(printed) = &printed {
            setup.flush = printed.attach(&mut launch).map_err(failed())?;
        }
        setup.write(shared.bytes_mut());
        enter_harness(&mut launch, shared.descriptor() as u64).map_err(failed())?;
        Ok(Self {
            launch,
            placement,
            channel,
            shared,
            printed,
            requests,
            replies,
        })
    }

    /// Starts as many of `inputs` as fit in one batch, and says how many.
    pub(super) fn send(
        &mut self,
        signature: &Signature,
        inputs: &[Input],
        detail: Detail,
        conditions: Conditions,
    ) -> usize {
        self.channel.reset(detail);
        self.printed.iter().for_each(Printed::clear);
        let count = protocol::write_batch(
            self.shared.bytes_mut(),
            signature,
            inputs,
            self.launch.bias.0,
            conditions,
        );
        // If the process is gone, `receive` finds out.
        let _ = self.requests.write_all(&[0]);
        count
    }

    pub(super) fn replies_within(&self, milliseconds: u8) -> bool {
        let mut replies = [PollFd::new(self.replies.as_fd(), PollFlags::POLLIN)];
        poll(&mut replies, milliseconds).is_ok_and(|ready| ready > 0)
    }

    /// Waits for the batch, and gives the calls that were made. Nothing if the process is gone.
    /// `filtering` is a novelty filter, and the position of the batch's first call among all that are filtered.
    pub(super) fn receive(
        &mut self,
        blueprint: &Blueprint,
        filtering: Option<(&NoveltyFilter, usize)>,
    ) -> Option<(Vec<Feedback>, Vec<Ending>)> {
        self.replies.read_exact(&mut [0]).ok()?;
        let mut endings: Vec<Ending> = protocol::endings(self.shared.bytes()).collect();
        let mut runs = self.channel.read_novel(&blueprint.model, |index| {
            let is_filtered = |first: usize| {
                !(first + index).is_multiple_of(SAMPLE)
                    && endings.get(index) == Some(&Ending::Returned)
            };
            filtering
                .filter(|&(_, first)| is_filtered(first))
                .map(|(novelty, _)| novelty)
        });
        // A wild write may have damaged the log: the calls after it are made again.
        runs.resize_with(runs.len().clamp(1, endings.len().max(1)), Feedback::default);
        endings.resize(runs.len(), Ending::Hung);
        for (run, ending) in runs.iter_mut().zip(&mut endings) {
            if run.end == End::Hung {
                *ending = Ending::Hung;
            }
            match ending {
                Ending::Returned => {}
                Ending::Exited(status) => run.end = End::Exited(*status),
                Ending::Crashed { signal, fault } => {
                    let original = blueprint
                        .instrumented
                        .image()
                        .original(self.placement, ProcessAddress(fault.instruction));
                    fault.instruction = original.map_or(0, |address| address.0);
                    run.end = End::Crashed(*signal);
                }
                Ending::Hung => cut_short(run),
                Ending::Rejected => {
                    *run = Feedback {
                        truncated: true,
                        ..Feedback::default()
                    }
                }
            }
        }
        Some((runs, endings))
    }
}

/// An endless run is marked as such, and most of its order is dropped, which could fill memory.
fn cut_short(run: &mut Feedback) {
    const KEPT: usize = 1024;
    run.end = End::Hung;
    let unexplained = |decision: &Decision| Decision {
        compared: None,
        ..*decision
    };
    if run.decisions.len() > KEPT {
        run.decisions = run.decisions[..KEPT].iter().map(unexplained).collect();
        run.compared = Vec::new();
    }
}

fn setup(blueprint: &Blueprint, interface: &Interface, placement: Placement) -> Setup {
    let (binary, image, bias) = (
        blueprint.model.binary(),
        blueprint.instrumented.image(),
        placement.bias,
    );
    let pages = |segment: &pathlode_binary::Segment| {
        let start = bias.to_process(segment.address).0;
        [
            start / PAGE * PAGE,
            (start + segment.size).next_multiple_of(PAGE),
        ]
    };
    let data: Vec<[u64; 2]> = binary
        .segments()
        .iter()
        .filter(|segment| segment.writable)
        .map(pages)
        .collect();
    let trap = |&address| {
        let address = bias.to_process(address);
        Some([address.0, image.redirect(placement, address)?.0])
    };
    let entry = bias.to_process(binary.function(interface.function).address);
    Setup {
        function: image.redirect(placement, entry).unwrap_or(entry).0,
        begin_run: blueprint.instrumented.begin_run(placement).0,
        requests: 0,
        replies: 0,
        isolated: interface.isolated || data.len() > MAX_SPANS,
        returns_x87: interface.signature.returning == Returning::X87,
        errno_location: 0,
        flush: 0,
        real_realloc: 0,
        stub_sizes: crate::subjects::function::stubs::lists(&interface.stubs)
            .map(|list| interface.signature.types.size(list.1) as u64)
            .collect(),
        stub_outputs: (interface.stubs.iter().map(|_| 0))
            .chain(
                (interface.stubs.iter().enumerate())
                    .flat_map(|(index, stub)| stub.outputs.iter().map(move |it| it.word(index))),
            )
            .collect(),
        traps: image.traps().iter().filter_map(trap).collect(),
        data,
    }
}

fn enter_harness(launch: &mut Launch, shared: u64) -> io::Result<()> {
    use libc::{
        MAP_ANONYMOUS, MAP_FIXED_NOREPLACE, MAP_PRIVATE, MAP_SHARED, PROT_EXEC, PROT_READ,
        PROT_WRITE,
    };
    let (tracee, harness) = (&mut launch.tracee, Harness::get());
    let (private, code) = (
        (MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE) as u64,
        (PROT_READ | PROT_EXEC) as u64,
    );
    tracee.syscall(
        libc::SYS_mmap,
        &[
            Harness::ADDRESS,
            harness.code.len() as u64,
            code,
            private,
            u64::MAX,
            0,
        ],
    )?;
    tracee
        .memory()
        .write(ProcessAddress(Harness::ADDRESS), &harness.code)?;
    let (flags, data) = (
        (MAP_SHARED | MAP_FIXED_NOREPLACE) as u64,
        (PROT_READ | PROT_WRITE) as u64,
    );
    tracee.syscall(
        libc::SYS_mmap,
        &[SHARED_ADDRESS, SHARED_BYTES as u64, data, flags, shared, 0],
    )?;
    tracee.syscall(libc::SYS_close, &[shared])?;
    let mut registers = tracee.registers()?;
    registers.rip = harness.address("start");
    registers.rsp = (registers.rsp - PAGE) / 16 * 16 - 8;
    tracee.set_registers(&registers)?;
    tracee.detach()
}
