//! The jobs of a suite, a corpus or a runner, and which of them are to run.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use pathlode_binary::imprint::Checkout;
use pathlode_tracer::format::Origin;
use pathlode_tracer::sandbox::Scratch;
use pathlode_tracer::shard::Shard;

use crate::job::{Job, Work};

#[derive(Default)]
pub struct Plan {
    /// A job comes after those that it has to wait for.
    pub(crate) jobs: Vec<Job>,
    pub(crate) groups: Vec<Constraints>,
    /// Without it, all jobs are chosen.
    pub(crate) chosen: Option<Vec<usize>>,
    /// The selected names that no test has.
    pub unknown: Vec<String>,
    /// How many at once its runner would run.
    pub(crate) workers: Option<NonZeroUsize>,
    /// The folder in which nothing counts as installed.
    pub(crate) project: PathBuf,
    pub warnings: Vec<String>,
    /// Holds the files that its jobs need.
    pub(crate) scratch: Option<Scratch>,
    /// Absent for a corpus, whose runs get no fingerprints.
    pub(crate) checkout: Option<Checkout>,
    /// What has listed the jobs: a suite's file, or a runner's folder and command.
    pub(crate) source: Vec<OsString>,
}

/// When the jobs of one group may run. A group is a runner's test, and its jobs are its cases.
#[derive(Clone, Default)]
pub(crate) struct Constraints {
    /// The groups that end before it starts, if they run at all.
    pub after: Vec<usize>,
    /// The groups that run whenever it does.
    pub brings: Vec<usize>,
    /// It fails without running if one of these has failed.
    pub needs: Vec<usize>,
    /// No two jobs that run at once hold the same.
    pub locks: Vec<String>,
    /// No job of another group runs beside it.
    pub is_alone: bool,
    /// How many workers it takes up besides its own.
    pub extra_workers: usize,
    /// Its runner would run its cases one at a time.
    pub takes_turns: bool,
    /// It sets up or cleans up for others, and so runs once however often they do.
    pub is_fixture: bool,
}

impl Constraints {
    /// The groups that it waits for and does not bring.
    pub(crate) fn follows(&self) -> impl Iterator<Item = usize> + '_ {
        let is_ordered = |group: &usize| !self.is_fixture && !self.brings.contains(group);
        self.after.iter().copied().filter(is_ordered)
    }
}

impl Plan {
    /// Jobs that may run in any order, and all at once.
    pub(crate) fn unordered(jobs: Vec<Job>) -> Self {
        Self {
            jobs,
            groups: vec![Constraints::default()],
            ..Self::default()
        }
    }

    pub(crate) fn has_tests(&self) -> bool {
        self.scratch.is_some()
    }

    /// Whether a test of this origin was listed by the same command in the same folder.
    pub(crate) fn has_origin(&self, origin: &Origin) -> bool {
        self.source.split_first() == Some((&origin.folder.clone().into(), &origin.command))
    }

    /// The names of the jobs that would run.
    pub fn names(&self, shard: Option<Shard>) -> impl Iterator<Item = &str> {
        let jobs = self.with_brought(&self.share(shard)).into_iter();
        let jobs = jobs.map(|job| &self.jobs[job]);
        jobs.filter(|job| !job.is_disabled()).map(|job| &*job.name)
    }

    /// The chosen jobs that belong to `shard`. Those that follow one another stay together.
    pub(crate) fn share(&self, shard: Option<Shard>) -> Vec<usize> {
        let mut jobs = (self.chosen.clone()).unwrap_or_else(|| (0..self.jobs.len()).collect());
        let Some(shard) = shard else { return jobs };
        let chains = self.chains();
        let mut places = vec![None; self.groups.len()];
        let (mut order, mut next) = (jobs.clone(), 0..);
        // A parallel build lists its tests in any order.
        order.sort_by_key(|&job| match self.jobs[job].work {
            Work::Program(_) => "",
            _ => &self.jobs[job].name,
        });
        let mut is_held = vec![false; self.jobs.len()];
        for job in order {
            let place = match chains[self.jobs[job].group] {
                Some(chain) => *places[chain].get_or_insert_with(|| next.next()),
                None => next.next(),
            };
            is_held[job] = place.is_some_and(|place| shard.holds(place));
        }
        jobs.retain(|&job| is_held[job]);
        jobs
    }

    /// For each group that follows another or is followed, one group that stands for all of those.
    fn chains(&self) -> Vec<Option<usize>> {
        let mut links = vec![Vec::new(); self.groups.len()];
        for (group, constraints) in self.groups.iter().enumerate() {
            for other in constraints.follows() {
                links[group].push(other);
                links[other].push(group);
            }
        }
        let mut chains = vec![None; links.len()];
        for first in (0..links.len()).filter(|&group| !links[group].is_empty()) {
            let mut pending = vec![first];
            while let Some(group) = pending.pop() {
                if chains[group].is_none() {
                    chains[group] = Some(first);
                    pending.extend(&links[group]);
                }
            }
        }
        chains
    }

    /// The jobs that `job` brings or follows and that come before it, and then itself.
    pub(crate) fn leading_to(&self, job: usize) -> Vec<usize> {
        let (mut needed, mut pending) = (BTreeSet::new(), vec![self.jobs[job].group]);
        while let Some(group) = pending.pop() {
            let constraints = &self.groups[group];
            let others = constraints
                .follows()
                .chain(constraints.brings.iter().copied());
            pending.extend(others.filter(|&other| needed.insert(other)));
        }
        needed.remove(&self.jobs[job].group);
        let earlier = (0..job).take_while(|_| !needed.is_empty());
        let earlier = earlier.filter(|&it| needed.contains(&self.jobs[it].group));
        earlier.chain([job]).collect()
    }

    /// `wanted` with the fixtures and prerequisites that they bring, in order.
    pub(crate) fn with_brought(&self, wanted: &[usize]) -> Vec<usize> {
        let (mut is_wanted, mut is_brought) =
            (vec![false; self.jobs.len()], vec![false; self.groups.len()]);
        wanted.iter().for_each(|&job| is_wanted[job] = true);
        let active = wanted
            .iter()
            .map(|&job| &self.jobs[job])
            .filter(|job| !job.is_disabled());
        let mut pending = Vec::from_iter(active.map(|job| job.group));
        pending.dedup();
        while let Some(group) = pending.pop() {
            let brought = self.groups[group].brings.iter();
            pending
                .extend(brought.filter(|&&other| !std::mem::replace(&mut is_brought[other], true)));
        }
        let runs = |&job: &usize| is_wanted[job] || is_brought[self.jobs[job].group];
        (0..self.jobs.len()).filter(runs).collect()
    }
}
