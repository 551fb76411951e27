//! Runs inputs on one core: keeps servers alive, feeds them batches, and deals with runs that go wrong.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use libc::{EAGAIN, ENOMEM};

use super::fresh::Fresh;
use super::launch::{Cell, Launcher};
use super::server::{Reply, Server};
use super::{Limits, Run};
use crate::feedback::{Detail, End, Feedback};
use crate::instrument::harness::server::{BATCH_ERROR, BATCH_HAS_STRAYS, BATCH_NEXT};
use crate::subjects::bytes::buffer::Buffered;
use crate::subjects::program::ProgramInput;
use crate::{Error, Result};

/// Until this many runs have really hung, one that is slow gets a second chance with more time.
const SECOND_CHANCES: usize = 2;
/// What a run costs, in ordinary runs, if it is forked, started anew, starts a process, or runs out of
/// time.
const FORK_OVERHEAD: u32 = 16;
const FRESH_OVERHEAD: u32 = 60;
const SPAWN_OVERHEAD: u32 = 200;
const SLOW_OVERHEAD: u32 = 1000;
/// No further input joins a batch of this size, which cannot be cancelled while it is written.
const BATCH_BYTES: usize = 16 << 20;

/// What holds for all runs of one call.
pub(super) struct Order<'a> {
    pub detail: Detail,
    pub watched: &'a [bool],
    pub limits: Limits,
    pub always_fork: bool,
    /// The arguments that nearly all inputs have, if any.
    pub usual_arguments: Option<&'a Arc<Vec<OsString>>>,
}

pub(super) struct Worker {
    /// With a snapshot at the entry point, and with a late one.
    servers: [Option<Server>; 2],
    cell: Cell,
    /// For the runs that need a tracer.
    fresh: Option<Fresh>,
    has_late_snapshot: bool,
    has_early_snapshot: bool,
    /// Whether runs leave files in /tmp, which must go before the next.
    leaves_files: bool,
    hangs: usize,
}

/// How the next job is to be run, after an attempt that came to nothing.
#[derive(Clone, Copy, Default)]
struct Retry {
    forked: bool,
    spawns: bool,
    with_more_time: bool,
    alone: bool,
}

impl Worker {
    pub(super) fn new(launcher: Arc<Launcher>) -> Result<Self> {
        Ok(Self {
            servers: [None, None],
            cell: Cell::new(launcher)?,
            fresh: None,
            has_late_snapshot: true,
            has_early_snapshot: true,
            leaves_files: false,
            hangs: 0,
        })
    }

    /// Runs `inputs` in order. It stops early when asked to, or once `max_slow` have run out of time.
    pub(super) fn run(
        &mut self,
        inputs: &[ProgramInput],
        order: &Order<'_>,
        max_slow: usize,
    ) -> Result<Vec<Run>> {
        let mut runs = Vec::with_capacity(inputs.len());
        let mut retry = Retry::default();
        while runs.len() < inputs.len()
            && runs.iter().filter(|run: &&Run| run.was_slow).count() < max_slow
        {
            let rest = &inputs[runs.len()..];
            let jobs = if retry.alone || self.leaves_files {
                &rest[..1]
            } else {
                rest
            };
            match self.attempt(jobs, order, retry, &mut runs)? {
                Some(next) if !self.is_cancelled() => retry = next,
                _ => break,
            }
        }
        Ok(runs)
    }

    fn is_cancelled(&self) -> bool {
        self.cell.launcher.cancellation.is_due()
    }

    /// The server that suits all of `inputs`, by its position.
    fn server_for(&mut self, inputs: &[ProgramInput], order: &Order<'_>) -> Result<usize> {
        let shared = order.usual_arguments.filter(|usual| {
            inputs
                .iter()
                .all(|input| input.arguments == **usual && input.surroundings.is_empty())
        });
        if let Some(arguments) =
            shared.filter(|_| self.has_late_snapshot && !order.detail.decisions)
        {
            if self.servers[1].is_none() {
                self.servers[1] = Server::start(&self.cell, Some(arguments))?;
                self.has_late_snapshot = self.servers[1].is_some();
            }
            if self.has_late_snapshot {
                return Ok(1);
            }
        }
        if self.servers[0].is_none() && self.has_early_snapshot {
            self.servers[0] = Server::start(&self.cell, None)?;
            self.has_early_snapshot = self.servers[0].is_some() || self.is_cancelled();
        }
        Ok(0)
    }

    /// Sends one batch, and adds the runs that it finishes. Says how to go on, unless we must stop.
    fn attempt(
        &mut self,
        inputs: &[ProgramInput],
        order: &Order<'_>,
        retry: Retry,
        runs: &mut Vec<Run>,
    ) -> Result<Option<Retry>> {
        let position = self.server_for(inputs, order)?;
        let Some(mut server) = self.servers[position].take() else {
            return self.run_alone(&inputs[0], order, runs);
        };
        server.batch.clear();
        let must_fork = |job| order.always_fork || retry.forked && job == 0;
        let mut bytes = 0;
        let jobs = inputs
            .iter()
            .take_while(|input| {
                bytes += input.size();
                bytes - input.size() < BATCH_BYTES
            })
            .enumerate()
            .take_while(|(job, input)| server.batch.push(input, must_fork(*job)))
            .count();
        if jobs == 0 {
            self.servers[position] = Some(server);
            return self.run_alone(&inputs[0], order, runs);
        }
        self.leaves_files |= self.cell.remove_leftovers();
        self.cell.folders.fill(&inputs[..jobs])?;
        server.channel.watch(order.watched);
        server.channel.limit_loops(order.limits.loops);
        server.channel.reset(order.detail);
        let reply = server.request(self.time_limit(order, retry), || self.is_cancelled());
        if let (Reply::Died, error @ (EAGAIN | ENOMEM)) =
            (reply, server.batch.get(BATCH_ERROR) as i32)
        {
            let cause = std::io::Error::from_raw_os_error(error);
            return Err(Error::system("fork the program")(cause));
        }

        let done = server.batch.get(BATCH_NEXT).min(jobs);
        let mut logged = server.channel.read(&self.cell.launcher.model);
        let mut feedback_of = |job: usize| {
            let mut feedback = logged
                .get_mut(server.batch.report(job).run)
                .map(std::mem::take)
                .unwrap_or_default();
            feedback.prepend(&server.prefix, order.detail);
            feedback
        };
        for job in (0..done).filter(|&job| server.batch.report(job).changed_files) {
            self.cell.folders.spoil(job);
        }
        for (job, input) in inputs[..done].iter().enumerate() {
            let (report, mut feedback) = (server.batch.report(job), feedback_of(job));
            match (feedback.end, report.end) {
                (End::Hung | End::Reported, _) => {}
                (_, End::Crashed(libc::SIGTRAP)) => match self.trace(input, order)? {
                    Some(traced) => feedback = traced,
                    None => return Ok(None),
                },
                (_, end) => feedback.end = end,
            }
            feedback.overhead = match report.forked && !order.always_fork {
                false => 0,
                true if report.spawns || retry.spawns && job == 0 => SPAWN_OVERHEAD,
                true => FORK_OVERHEAD,
            };
            runs.push(Run {
                feedback,
                was_slow: false,
            });
        }
        if reply == Reply::Done && server.batch.get(BATCH_HAS_STRAYS) == 0 {
            let forked = done < jobs && server.batch.report(done).forked;
            let spawns = forked && server.batch.report(done).spawns;
            if forked {
                self.cell.folders.spoil(done);
            }
            self.servers[position] = Some(server);
            return Ok(Some(Retry {
                forked,
                spawns,
                ..Retry::default()
            }));
        }
        let unfinished = (done < jobs).then(|| feedback_of(done));
        drop(server);
        self.cell.end_all();
        self.servers = [None, None];
        self.cell.folders.clear()?;
        Ok(match (reply, unfinished) {
            (Reply::Abandoned, _) => None,
            (Reply::Done, _) | (_, None) => Some(Retry::default()),
            (_, Some(feedback)) => Some(self.blame(reply, retry, feedback, runs)),
        })
    }

    /// For an input that no server can run.
    fn run_alone(
        &mut self,
        input: &ProgramInput,
        order: &Order<'_>,
        runs: &mut Vec<Run>,
    ) -> Result<Option<Retry>> {
        if self.is_cancelled() {
            return Ok(None);
        }
        Ok(self.trace(input, order)?.map(|feedback| {
            runs.push(Run {
                was_slow: false,
                feedback: Feedback {
                    overhead: FRESH_OVERHEAD,
                    ..feedback
                },
            });
            Retry::default()
        }))
    }

    fn time_limit(&self, order: &Order<'_>, retry: Retry) -> Duration {
        if retry.with_more_time {
            order.limits.hang_time
        } else {
            order.limits.search_time
        }
    }

    /// Deals with the job during which the server was lost.
    fn blame(
        &mut self,
        reply: Reply,
        retry: Retry,
        mut feedback: Feedback,
        runs: &mut Vec<Run>,
    ) -> Retry {
        let breached = self.cell.take_breach().is_some();
        let gets_second_chance = match reply {
            Reply::TimedOut => !retry.with_more_time && self.hangs < SECOND_CHANCES,
            // Earlier jobs of the batch may have used up the disk space.
            _ => !retry.alone,
        };
        if gets_second_chance {
            return Retry {
                with_more_time: true,
                alone: true,
                ..retry
            };
        }
        self.hangs += 1;
        feedback.overhead = SLOW_OVERHEAD;
        feedback.end = if reply == Reply::Died && !breached {
            End::Crashed(libc::SIGKILL)
        } else {
            End::Hung
        };
        runs.push(Run {
            feedback,
            was_slow: true,
        });
        Retry::default()
    }

    fn trace(&mut self, input: &ProgramInput, order: &Order<'_>) -> Result<Option<Feedback>> {
        let fresh = match &mut self.fresh {
            Some(fresh) => fresh,
            empty => empty.insert(Fresh::new(self.cell.launcher.clone())?),
        };
        let Limits {
            loops, hang_time, ..
        } = order.limits;
        Ok(fresh
            .probed(input, order.detail, loops, hang_time)?
            .map(|run| run.0))
    }
}
