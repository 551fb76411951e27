//! Calls a function with batches of inputs, in sandboxed processes that hold the harness.

mod post_call;
mod printed;
mod process;
mod protocol;
mod redirect;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use pathlode_tracer::suite::{Contents, contents};
pub(crate) use post_call::PostCallState;

use super::Interface;
use super::input::Input;
use super::input::placement::Guard;
use crate::feedback::{Detail, End, Feedback};
use crate::instrument::shadow::Shadow;
use crate::instrument::{Instrumented, NoveltyFilter, instrument};
use crate::model::Model;
use crate::search::Execution;
use crate::{Error, Result};
use process::Process;
use protocol::Conditions;
pub(crate) use protocol::{Ending, Fault};

const PAGE: u64 = 4096;
/// A batch is shared among processes only if it would take one this long, as waking one is not free.
const WORTH_SHARING: Duration = Duration::from_micros(400);

/// A call that takes one outcome this often, or this many nanoseconds, is given up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub loops: u32,
    pub nanoseconds: u64,
}

const SEARCH_LIMITS: Limits = Limits {
    loops: 20_000,
    nanoseconds: 20_000_000,
};
/// Beyond these, a call is reported as a hang.
pub(crate) const HANG_LIMITS: Limits = Limits {
    loops: i32::MAX as u32,
    nanoseconds: 1_000_000_000,
};

/// What all processes of one function have in common.
struct Blueprint {
    model: Arc<Model>,
    instrumented: Instrumented,
    sandboxed: bool,
}

/// After Ctrl-C, calls that have been waited for this long are given up. It is looked for every
/// `GLANCE` milliseconds.
const PATIENCE: Duration = Duration::from_millis(200);
const GLANCE: u8 = 50;

pub(crate) struct Executor {
    blueprint: Blueprint,
    /// Each is started when it is first needed.
    processes: Vec<Option<Process>>,
    watched: Vec<bool>,
    /// It learns only between batches, so that their split among processes cannot show.
    novelty: NoveltyFilter,
    /// Of the calls that are not made alone.
    pub limits: Limits,
    /// How long the processes were waited for, for each call of late.
    wait_per_call: Duration,
    interrupt: Arc<AtomicBool>,
    /// Whether a batch has been given up for Ctrl-C. Later ones are then not begun.
    has_given_up: bool,
}

/// The feedback of some calls, and how each ended.
#[derive(Default)]
pub(crate) struct Calls {
    pub runs: Vec<Feedback>,
    pub endings: Vec<Ending>,
}

impl Executor {
    pub(crate) fn new(
        (model, shadow): (Arc<Model>, Option<Shadow>),
        Execution { sandboxed, jobs }: Execution,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self> {
        Ok(Self {
            novelty: NoveltyFilter::new(&model),
            watched: vec![true; model.comparisons().len()],
            blueprint: Blueprint {
                instrumented: instrument(&model, shadow)?,
                model,
                sandboxed,
            },
            processes: (0..jobs.max(1)).map(|_| None).collect(),
            limits: SEARCH_LIMITS,
            wait_per_call: Duration::ZERO,
            interrupt,
            has_given_up: false,
        })
    }

    /// Tells the novelty filter of runs that the search has accepted.
    pub(crate) fn learn(&mut self, runs: &[Feedback]) {
        runs.iter()
            .filter(|run| !run.end.is_failure())
            .for_each(|run| self.novelty.learn(run));
    }

    pub(crate) fn watch(&mut self, comparisons: &[bool]) {
        self.watched = comparisons.to_vec();
        self.processes
            .iter_mut()
            .flatten()
            .for_each(|process| process.channel.watch(comparisons));
    }

    pub(crate) fn call(
        &mut self,
        interface: &Interface,
        inputs: &[Input],
        detail: Detail,
        guard: Guard,
    ) -> Result<Calls> {
        let conditions = Conditions {
            fresh: false,
            fill: 0,
            guard,
            nanoseconds: self.limits.nanoseconds,
        };
        self.run(interface, inputs, detail, conditions, self.limits.loops)
    }

    /// Calls the function once, so that the post-call state is of this call.
    pub(crate) fn call_alone(
        &mut self,
        interface: &Interface,
        input: &Input,
        detail: Detail,
        (guard, fresh): (Guard, bool),
        limits: Limits,
    ) -> Result<(Feedback, Ending)> {
        let conditions = Conditions {
            fresh,
            fill: if guard == Guard::After { 0xa5 } else { 0x5a },
            guard,
            nanoseconds: limits.nanoseconds,
        };
        let inputs = std::slice::from_ref(input);
        let mut calls = self.run(interface, inputs, detail, conditions, limits.loops)?;
        Ok((calls.runs.swap_remove(0), calls.endings[0]))
    }

    fn run(
        &mut self,
        interface: &Interface,
        inputs: &[Input],
        detail: Detail,
        conditions: Conditions,
        loops: u32,
    ) -> Result<Calls> {
        let worth =
            (self.wait_per_call * inputs.len() as u32).as_nanos() / WORTH_SHARING.as_nanos();
        let share = inputs
            .len()
            .div_ceil((worth as usize).clamp(1, self.processes.len()))
            .max(1);
        let mut parts: Vec<(&[Input], Calls)> = inputs
            .chunks(share)
            .map(|part| (part, Calls::default()))
            .collect();
        let (mut waited, mut careful) = (Duration::ZERO, interface.isolated);
        let mut is_given_up = self.has_given_up && inputs.len() > 1;
        while !is_given_up
            && parts
                .iter()
                .any(|(part, calls)| calls.runs.len() < part.len())
        {
            let mut sent = Vec::new();
            for (index, (part, calls)) in parts.iter().enumerate() {
                let rest = &part[calls.runs.len()..];
                let most = if careful { 1 } else { usize::MAX };
                if !rest.is_empty() {
                    let process = self.ready(interface, index)?;
                    process.channel.limit_loops(loops);
                    let (signature, rest) = (&interface.signature, &rest[..rest.len().min(most)]);
                    sent.push((index, process.send(signature, rest, detail, conditions)));
                }
            }
            let started = Instant::now();
            for (index, count) in sent {
                let first = detail
                    .is_filtered()
                    .then_some(index * share + parts[index].1.runs.len());
                while !is_given_up
                    && !self.processes[index]
                        .as_ref()
                        .is_none_or(|it| it.replies_within(GLANCE))
                {
                    is_given_up = self.interrupt.load(Ordering::Relaxed)
                        && waited + started.elapsed() > PATIENCE;
                }
                match is_given_up {
                    true => self.processes[index] = None,
                    false => careful |= !self.collect(index, count, first, &mut parts[index].1),
                }
            }
            waited += started.elapsed();
            is_given_up |= waited > PATIENCE && self.interrupt.load(Ordering::Relaxed);
        }
        self.has_given_up |= is_given_up;
        for (part, calls) in &mut parts {
            let not_made = || Feedback {
                truncated: true,
                ..Feedback::default()
            };
            calls.runs.resize_with(part.len(), not_made);
            calls.endings.resize(part.len(), Ending::Rejected);
        }
        self.wait_per_call =
            (3 * self.wait_per_call + waited * parts.len() as u32 / inputs.len().max(1) as u32) / 4;
        let mut parts = parts.into_iter().map(|(_, calls)| calls);
        let mut all = parts.next().unwrap_or_default();
        for calls in parts {
            all.runs.extend(calls.runs);
            all.endings.extend(calls.endings);
        }
        Ok(all)
    }

    fn ready(&mut self, interface: &Interface, index: usize) -> Result<&mut Process> {
        let process = match self.processes[index].take() {
            Some(process) => process,
            None => {
                let mut process = Process::start(&self.blueprint, interface)?;
                process.channel.watch(&self.watched);
                process
            }
        };
        if interface.isolated {
            process
                .launch
                .scratch
                .clear()
                .map_err(Error::system("empty the scratch folder"))?;
        }
        Ok(self.processes[index].insert(process))
    }

    /// Adds what a process has done with `count` calls. If the sandbox has ended it, that is the
    /// doing of its one call; of several, none is taken as done. Says whether it is still there.
    fn collect(
        &mut self,
        index: usize,
        count: usize,
        first: Option<usize>,
        calls: &mut Calls,
    ) -> bool {
        match self.processes[index].as_mut().and_then(|process| {
            process.receive(&self.blueprint, first.map(|first| (&self.novelty, first)))
        }) {
            Some((runs, endings)) if calls.runs.is_empty() => *calls = Calls { runs, endings },
            Some((runs, endings)) => {
                calls.runs.extend(runs);
                calls.endings.extend(endings);
            }
            None => {
                self.processes[index] = None;
                if count == 1 {
                    calls.runs.push(Feedback {
                        end: End::Crashed(libc::SIGKILL),
                        ..Feedback::default()
                    });
                    calls.endings.push(Ending::Crashed {
                        signal: libc::SIGKILL,
                        fault: Fault::default(),
                    });
                }
            }
        }
        self.processes[index].is_some()
    }

    /// What the last call left behind, if it was run alone.
    pub(crate) fn post_call(&self, guard: Guard) -> Option<PostCallState<'_>> {
        Some(PostCallState::new(
            &self.blueprint,
            self.processes[0].as_ref()?,
            guard,
        ))
    }

    /// What the last call printed and the files that it left, if it was run alone and those are kept.
    pub(crate) fn outputs(&self) -> Option<(Vec<u8>, Contents)> {
        let process = self.processes[0].as_ref()?;
        let printed = process.printed.as_ref()?.read().ok()?;
        Some((printed, contents(process.launch.scratch.path()).ok()?))
    }

    /// Whether the C library, or its mathematics, has a function of this name.
    pub(crate) fn is_library_name(&self, name: &str) -> bool {
        let mappings = self.processes[0]
            .as_ref()
            .and_then(|process| process.launch.tracee.thread().mappings().ok());
        let libc = mappings
            .into_iter()
            .flatten()
            .find(|mapping| mapping.path.ends_with("libc.so.6"));
        let paths = libc
            .into_iter()
            .flat_map(|libc| [libc.path.with_file_name("libm.so.6"), libc.path]);
        paths
            .filter_map(|path| pathlode_binary::Elf::open(&path).ok())
            .any(|library| library.exported(name).is_some())
    }
}
