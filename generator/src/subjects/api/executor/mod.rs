//! Runs batches of sequences, in sandboxed hosts.

mod process;
mod protocol;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pathlode_binary::address::FileAddress;
use pathlode_symbolic::{Deadline, PathCondition, Source, replay_call};

use super::host::Host;
use super::interface::{Api, Flavour, Role};
use super::observation::{Ending, Note};
use super::sequence::{Sequence, part};
use crate::Result;
use crate::feedback::{Detail, Feedback};
use crate::instrument::harness::host::{
    GUARD_AFTER, GUARD_ALIGNED, GUARD_BEFORE, MISALIGNED, NO_GUARD,
};
use crate::instrument::{Instrumented, NoveltyFilter, instrument};
use crate::model::Model;
use crate::search::Execution;
use crate::subjects::bytes::buffer::Buffer;
use crate::subjects::stack::Frame;
use process::{Process, Stopped};
pub(crate) use protocol::{Conditions, path_name};

/// A smaller batch is not shared among processes, as waking one is not free.
const WORTH_SHARING: usize = 32;
/// Ctrl-C is looked for every so many milliseconds, and a batch given up after so many looks.
const GLANCE: u8 = 50;
const PATIENCE: usize = 4;

impl Conditions {
    pub(crate) const QUICK: Self = Self {
        fresh: false,
        guard: NO_GUARD,
        fill: 0xa5,
        observes: false,
        loops: 1 << 17,
        ticks: 10,
    };
    pub(crate) const OBSERVED: Self = Self {
        observes: true,
        ..Self::QUICK
    };
    /// Each block of the heap ends at a guard page, and is out of reach once it is freed.
    pub(crate) const STRICT: Self = Self {
        guard: GUARD_AFTER,
        ticks: 50,
        ..Self::OBSERVED
    };
    /// The same with the guard before each block, and other garbage.
    pub(crate) const REVERSED: Self = Self {
        guard: GUARD_BEFORE,
        fill: 0x5a,
        ..Self::STRICT
    };
    /// Beyond these, a run is reported as a hang.
    pub(crate) const PATIENT: Self = Self {
        loops: i32::MAX as u32,
        ticks: 100,
        ..Self::OBSERVED
    };
}

/// What all processes of one search have in common.
struct Blueprint {
    host: Arc<Host>,
    model: Arc<Model>,
    instrumented: Instrumented,
    sandboxed: bool,
}

pub(super) struct Executor {
    blueprint: Blueprint,
    /// Each is started when it is first needed.
    processes: Vec<Option<Process>>,
    watched: Vec<bool>,
    /// It learns only between batches, so that their split among processes cannot show.
    pub novelty: NoveltyFilter,
    interrupt: Arc<AtomicBool>,
}

/// One run with all that it has shown.
pub(super) struct Observed {
    pub run: Feedback,
    pub ending: Ending,
    pub notes: Vec<Note>,
}

impl Executor {
    pub(super) fn new(
        host: Arc<Host>,
        model: Arc<Model>,
        execution: Execution,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self> {
        Ok(Self {
            novelty: NoveltyFilter::new(&model),
            watched: vec![true; model.comparisons().len()],
            blueprint: Blueprint {
                instrumented: instrument(&model, None)?,
                host,
                model,
                sandboxed: execution.sandboxed,
            },
            processes: (0..execution.jobs.max(1)).map(|_| None).collect(),
            interrupt,
        })
    }

    pub(super) fn watch(&mut self, comparisons: &[bool]) {
        self.watched = comparisons.to_vec();
        self.processes
            .iter_mut()
            .flatten()
            .for_each(|it| it.channel.watch(comparisons));
    }

    pub(super) fn run(
        &mut self,
        api: &Api,
        inputs: &[Sequence],
        detail: Detail,
        conditions: Conditions,
    ) -> Result<Vec<(Feedback, Ending)>> {
        let share = inputs
            .len()
            .div_ceil(self.processes.len())
            .max(WORTH_SHARING);
        let mut parts = Vec::from_iter(inputs.chunks(share).map(|part| (part, Vec::new())));
        // After the sandbox has ended a process, its inputs run one by one, to find whose doing that was.
        let (mut most, mut waits) = (usize::MAX, 0);
        while parts.iter().any(|it| it.1.len() < it.0.len()) {
            let open = Vec::from_iter(
                (0..parts.len()).filter(|&it| parts[it].1.len() < parts[it].0.len()),
            );
            for &index in &open {
                let rest = &parts[index].0[parts[index].1.len()..];
                self.ready(index)?
                    .send(api, &rest[..rest.len().min(most)], detail, conditions);
            }
            for index in open {
                let ((part, done), process) = (&mut parts[index], &mut self.processes[index]);
                while waits < PATIENCE
                    && process
                        .as_ref()
                        .is_some_and(|it| !it.replies_within(GLANCE))
                {
                    waits += usize::from(self.interrupt.load(Ordering::Relaxed));
                }
                let filtering = detail
                    .is_filtered()
                    .then(|| (&self.novelty, index * share + done.len()));
                let received = process
                    .as_mut()
                    .filter(|_| waits < PATIENCE)
                    .and_then(|it| it.receive(&self.blueprint, filtering));
                let Some(received) = received else {
                    let lost = if waits < PATIENCE {
                        usize::from(most == 1 || part.len() == 1)
                    } else {
                        part.len() - done.len()
                    };
                    done.extend(vec![(Feedback::default(), Ending::Rejected); lost]);
                    (*process, most) = (None, 1);
                    continue;
                };
                done.extend(received);
            }
        }
        Ok(parts.into_iter().flat_map(|it| it.1).collect())
    }

    fn ready(&mut self, index: usize) -> Result<&mut Process> {
        let process = match self.processes[index].take() {
            Some(process) => process,
            None => {
                let mut process = Process::start(&self.blueprint)?;
                process.channel.watch(&self.watched);
                process
            }
        };
        Ok(self.processes[index].insert(process))
    }

    /// Optimised code counts on the alignment of a block, which then cannot end exactly at its guard.
    pub(super) fn observe(
        &mut self,
        api: &Api,
        input: &Sequence,
        detail: Detail,
        conditions: Conditions,
    ) -> Result<Observed> {
        let (run, ending) = self
            .run(api, std::slice::from_ref(input), detail, conditions)?
            .swap_remove(0);
        if matches!(ending, Ending::Crashed(fault) if fault.cause == MISALIGNED) {
            return self.observe(
                api,
                input,
                detail,
                Conditions {
                    guard: GUARD_ALIGNED,
                    ..conditions
                },
            );
        }
        let mut notes = self.processes[0]
            .as_ref()
            .map(Process::notes)
            .unwrap_or_default();
        notes.retain(|it| it.is_about(input, api));
        Ok(Observed { run, ending, notes })
    }

    /// Of the crash that has just been observed.
    pub(super) fn stack(&self) -> Vec<Frame> {
        self.processes[0]
            .as_ref()
            .map(|it| it.stack(&self.blueprint))
            .unwrap_or_default()
    }

    /// Follows the call at `call`, whose function is at `entry`, in a host without probes.
    pub(super) fn follow(
        &self,
        (api, input): (&Api, &Sequence),
        (call, entry): (usize, FileAddress),
        work: u64,
        deadline: &Deadline,
    ) -> Result<Option<(PathCondition, Vec<Buffer>)>> {
        let mut host = Stopped::new(&self.blueprint, &[])?;
        host.set_up(0, [0; 2], call as u64);
        protocol::write_batch(
            host.shared.bytes_mut(),
            api,
            std::slice::from_ref(input),
            Conditions::QUICK,
        );
        let stop = self
            .blueprint
            .host
            .program
            .symbol("pathlode_stop")
            .map(|it| host.launch.bias.to_process(it.address));
        if !stop.is_some_and(|stop| matches!(host.launch.tracee.run_to(stop), Ok(None))) {
            return Ok(None);
        }
        let (mut buffers, mut sources, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for (slot, place) in protocol::buffers(host.shared.bytes()) {
            let given = input
                .calls
                .get(slot.call)
                .zip(slot.position)
                .and_then(|(call, at)| Some((at, call.parameters(api).zip(&call.values).nth(at)?)));
            if let Some((at, (parameter, value))) = given
                && let Role::Data(data) = &parameter.role
                && data.flavour == Flavour::Plain
            {
                buffers.push(part(slot.call, at));
                sources.push(Source {
                    path: None,
                    bytes: value.content(data).0,
                });
                places.push(place);
            }
        }
        let binary = (&**self.blueprint.model.binary(), host.bias);
        let path = replay_call(
            binary,
            &mut host.launch.tracee,
            entry,
            (&sources, &places),
            work,
            deadline,
        );
        Ok(Some((path, buffers)))
    }
}
