//! Runs a whole program on many inputs, fast and on all cores, with a result that does not depend on
//! how many there are.

mod cancellation;
mod clock;
mod filter;
mod folders;
mod fresh;
mod judge;
mod launch;
mod loading;
mod prefix;
mod protocol;
mod runtimes;
mod server;
mod survey;
mod worker;

use std::ffi::OsString;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

pub(super) use cancellation::Cancellation;
pub(super) use fresh::Behaviour;
pub(super) use fresh::{Fresh, Shown};
pub(super) use launch::Launcher;
use rayon::{ThreadPool, ThreadPoolBuilder};
pub(crate) use survey::{Survey, Wanted};
use worker::{Order, Worker};

use super::ProgramInput;
use crate::Result;
use crate::feedback::{Detail, Feedback};
use crate::instrument::harness::server::MAX_JOBS;

/// A call ends with the run that is the this-manyth to run out of time. Those after it are often
/// its siblings, and would take as long.
const MAX_SLOW_RUNS: usize = 2;
/// Fewer jobs than this are not worth waking another worker for.
const FEWEST_JOBS: usize = 4;

/// When a run is given up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// How often a run of the search may take one outcome.
    pub loops: u32,
    /// How long a run of the search may take.
    pub search_time: Duration,
    /// How long a run must take to be called a hang.
    pub hang_time: Duration,
}

pub(crate) struct Run {
    pub feedback: Feedback,
    pub was_slow: bool,
}

pub(crate) struct Executor {
    pub launcher: Arc<Launcher>,
    threads: ThreadPool,
    /// One for each thread, made when that first has work.
    workers: Vec<Mutex<Option<Worker>>>,
    pub limits: Limits,
    /// For a program that starts threads or processes whatever its input.
    pub always_fork: bool,
    pub watched: Vec<bool>,
    pub usual_arguments: Option<Arc<Vec<OsString>>>,
}

impl Executor {
    pub(crate) fn new(launcher: Arc<Launcher>, workers: usize, limits: Limits) -> Result<Self> {
        let threads = ThreadPoolBuilder::new().num_threads(workers).build()?;
        Ok(Self {
            workers: (0..threads.current_num_threads())
                .map(|_| Mutex::new(None))
                .collect(),
            watched: vec![true; launcher.model.comparisons().len()],
            launcher,
            threads,
            limits,
            always_fork: false,
            usual_arguments: None,
        })
    }

    /// The run of `input` in a fork of the snapshot, with no limit but that for a hang.
    pub(crate) fn run_forked(
        &mut self,
        input: &ProgramInput,
        detail: Detail,
    ) -> Result<Option<Feedback>> {
        let before = (self.limits, self.always_fork);
        (self.limits.loops, self.limits.search_time) = (u32::MAX, self.limits.hang_time);
        self.always_fork = true;
        let runs = self.run(std::slice::from_ref(input), detail);
        (self.limits, self.always_fork) = before;
        Ok(runs?.pop().map(|run| run.feedback))
    }

    /// The runs of `inputs`, or of the first of them if some were slow or we must stop.
    pub(crate) fn run(&mut self, inputs: &[ProgramInput], detail: Detail) -> Result<Vec<Run>> {
        let order = Order {
            detail,
            watched: &self.watched,
            limits: self.limits,
            always_fork: self.always_fork,
            usual_arguments: self.usual_arguments.as_ref(),
        };
        let length = inputs
            .len()
            .div_ceil(self.workers.len())
            .clamp(FEWEST_JOBS, MAX_JOBS);
        let chunks: Vec<&[ProgramInput]> = inputs.chunks(length).collect();
        let (next, slow) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let work = |thread: usize| -> Result<Vec<(usize, Vec<Run>)>> {
            let mut done = Vec::new();
            let mut worker = self.workers[thread]
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            while thread < chunks.len() && slow.load(Ordering::SeqCst) < MAX_SLOW_RUNS {
                let index = next.fetch_add(1, Ordering::SeqCst);
                let Some(chunk) = chunks
                    .get(index)
                    .filter(|_| !self.launcher.cancellation.is_due())
                else {
                    break;
                };
                let worker = match &mut *worker {
                    Some(worker) => worker,
                    empty => empty.insert(Worker::new(self.launcher.clone())?),
                };
                let runs = worker.run(chunk, &order, MAX_SLOW_RUNS)?;
                slow.fetch_add(
                    runs.iter().filter(|run| run.was_slow).count(),
                    Ordering::SeqCst,
                );
                done.push((index, runs));
            }
            Ok(done)
        };
        let done = if self.workers.len() == 1 || chunks.len() <= 1 {
            vec![work(0)]
        } else {
            self.threads.broadcast(|thread| work(thread.index()))
        };
        let mut done: Vec<_> = done
            .into_iter()
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        done.sort_by_key(|(index, _)| *index);
        Ok(unbroken_start(&chunks, done))
    }
}

/// The runs up to the first that is missing, or the last slow one that is allowed.
fn unbroken_start(chunks: &[&[ProgramInput]], done: Vec<(usize, Vec<Run>)>) -> Vec<Run> {
    let (mut all, mut slow) = (Vec::new(), 0);
    for (position, (index, runs)) in done.into_iter().enumerate() {
        let is_whole = runs.len() == chunks[index].len();
        for run in runs.into_iter().take_while(|_| index == position) {
            slow += usize::from(run.was_slow);
            all.push(run);
            if slow == MAX_SLOW_RUNS {
                return all;
            }
        }
        if !is_whole {
            break;
        }
    }
    all
}
