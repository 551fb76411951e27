//! Hands out jobs to the workers, each as soon as its constraints allow.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::job::Job;
use crate::plan::{Constraints, Plan};

pub(crate) struct Schedule<'a> {
    groups: &'a [Constraints],
    workers: usize,
    heeds_turns: bool,
    state: Mutex<State<'a>>,
    changed: Condvar,
}

struct State<'a> {
    /// The jobs of each group that still has some to start.
    waiting: VecDeque<VecDeque<&'a Job>>,
    /// By group.
    unfinished: Vec<usize>,
    failed: Vec<Option<&'a Job>>,
    /// The group of each job that is running.
    running: Vec<usize>,
}

impl<'a> Schedule<'a> {
    /// Unless it `heeds_turns`, the cases of any executable may run side by side.
    pub(crate) fn new(plan: &'a Plan, jobs: &[usize], workers: usize, heeds_turns: bool) -> Self {
        let jobs = Vec::from_iter(jobs.iter().map(|&job| &plan.jobs[job]));
        let mut unfinished = vec![0; plan.groups.len()];
        jobs.iter().for_each(|job| unfinished[job.group] += 1);
        let groups = jobs.chunk_by(|one, next| one.group == next.group);
        Self {
            groups: &plan.groups,
            workers,
            heeds_turns,
            state: Mutex::new(State {
                waiting: groups.map(|jobs| jobs.iter().copied().collect()).collect(),
                unfinished,
                failed: vec![None; plan.groups.len()],
                running: Vec::new(),
            }),
            changed: Condvar::new(),
        }
    }

    /// Waits for a job. It comes with the one that it needs and that has failed, if any.
    pub(crate) fn next(&self) -> Option<(&'a Job, Option<&'a Job>)> {
        let mut state = self.state();
        while !state.waiting.is_empty() {
            let Some(place) = self.first_ready(&state) else {
                state = self
                    .changed
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            let job = state.waiting[place].pop_front()?;
            if state.waiting[place].is_empty() {
                state.waiting.remove(place);
            }
            state.running.push(job.group);
            let mut needed = self.groups[job.group].needs.iter();
            return Some((job, needed.find_map(|&group| state.failed[group])));
        }
        None
    }

    fn first_ready(&self, state: &State) -> Option<usize> {
        let running = || {
            state
                .running
                .iter()
                .map(|&group| (group, &self.groups[group]))
        };
        let busy: usize = running().map(|(_, it)| 1 + it.extra_workers).sum();
        for (place, jobs) in state.waiting.iter().enumerate() {
            let group = jobs[0].group;
            let own = &self.groups[group];
            if own.after.iter().any(|&other| state.unfinished[other] > 0) {
                continue;
            }
            let clashes = |(number, other): (usize, &Constraints)| {
                own.locks.iter().any(|lock| other.locks.contains(lock))
                    || match number == group {
                        true => own.takes_turns && self.heeds_turns,
                        false => own.is_alone || other.is_alone,
                    }
            };
            if busy == 0 || busy + own.extra_workers < self.workers && !running().any(clashes) {
                return Some(place);
            }
            // Otherwise later ones would keep it waiting to the end.
            if own.is_alone {
                return None;
            }
        }
        None
    }

    pub(crate) fn finish(&self, job: &'a Job, has_failed: bool) {
        let mut state = self.state();
        if let Some(place) = state.running.iter().position(|&group| group == job.group) {
            state.running.swap_remove(place);
        }
        state.unfinished[job.group] -= 1;
        if has_failed {
            state.failed[job.group] = Some(job);
        }
        self.changed.notify_all();
    }

    /// No further job starts.
    pub(crate) fn stop(&self) {
        self.state().waiting.clear();
        self.changed.notify_all();
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
