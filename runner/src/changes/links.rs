//! Adds the tests that depend on chosen ones, and those that chosen ones need.

use std::collections::BTreeMap;
use std::path::Path;

use pathlode_binary::imprint::Checkout;
use pathlode_tracer::record::Change;
use rustc_hash::{FxHashMap, FxHashSet};

use super::reason::Reason;
use super::standing::Standing;
use crate::plan::Plan;

pub(super) struct Links<'a> {
    plan: &'a Plan,
    standings: &'a FxHashMap<usize, Standing>,
    checkout: &'a Checkout,
    /// The jobs of each group that are looked at.
    members: Vec<Vec<usize>>,
    /// For each group, those that use what it does.
    dependents: Vec<Vec<usize>>,
    writers: FxHashMap<&'a Path, Vec<usize>>,
    /// For each job, the others that read a file of its.
    readers: FxHashMap<usize, Vec<(usize, &'a Path)>>,
}

impl<'a> Links<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        jobs: &[usize],
        standings: &'a FxHashMap<usize, Standing>,
        checkout: &'a Checkout,
    ) -> Self {
        let (mut members, mut dependents) = (
            vec![Vec::new(); plan.groups.len()],
            vec![Vec::new(); plan.groups.len()],
        );
        jobs.iter()
            .for_each(|&job| members[plan.jobs[job].group].push(job));
        for (group, it) in plan.groups.iter().enumerate() {
            let prerequisites = it.brings.iter().filter(|other| it.after.contains(other));
            let all = it
                .needs
                .iter()
                .chain(prerequisites)
                .copied()
                .chain(it.follows());
            all.for_each(|other| dependents[other].push(group));
        }
        let known = || {
            jobs.iter()
                .filter_map(|&job| Some((job, standings.get(&job)?)))
        };
        let (mut writers, mut readers) = <(FxHashMap<_, Vec<_>>, FxHashMap<_, Vec<_>>)>::default();
        for (job, standing) in known() {
            standing
                .written
                .iter()
                .for_each(|it| writers.entry(&**it).or_default().push(job));
        }
        for (job, standing) in known() {
            for file in &standing.files {
                let others = writers
                    .get(&**file)
                    .into_iter()
                    .flatten()
                    .filter(|&&it| it != job);
                others.for_each(|&writer| readers.entry(writer).or_default().push((job, &**file)));
            }
        }
        Self {
            plan,
            standings,
            checkout,
            members,
            dependents,
            writers,
            readers,
        }
    }

    /// A file that another test writes need not be there now. A clean checkout lacks it.
    pub(super) fn excuses(&self, job: usize, change: &Change) -> bool {
        matches!(change, Change::MissingFile(path) if self.writers_before(job, path).next().is_some())
    }

    fn writers_before(&self, job: usize, path: &Path) -> impl Iterator<Item = usize> {
        let writers = self.writers.get(path).into_iter().flatten();
        writers.copied().filter(move |&writer| writer < job)
    }

    /// The jobs that write or read a file of another's. They keep their order.
    pub(super) fn sharing_files(&self) -> FxHashSet<usize> {
        let readers = self.readers.values().flatten().map(|it| it.0);
        readers.chain(self.readers.keys().copied()).collect()
    }

    pub(super) fn complete(&self, chosen: &mut BTreeMap<usize, Reason>) {
        let mut pending = Vec::from_iter(chosen.keys().copied());
        // A group's cases have the same links, so one of them follows those.
        let mut followed = FxHashSet::default();
        while let Some(job) = pending.pop() {
            let is_cause = !matches!(chosen[&job], Reason::NeededBy(_) | Reason::Served(_));
            let group = self.plan.jobs[job].group;
            let mut linked = self.by_files(job, is_cause);
            if followed.insert((group, is_cause)) {
                linked.extend(self.by_constraints(job, is_cause));
            }
            for (other, reason) in linked {
                let is_stronger = |old: &Reason| {
                    matches!(old, Reason::NeededBy(_) | Reason::Served(_))
                        && matches!(reason, Reason::Reads(..) | Reason::Follows(_))
                };
                if chosen.get(&other).is_none_or(is_stronger) {
                    chosen.insert(other, reason);
                    pending.push(other);
                }
            }
        }
    }

    fn by_files(&self, job: usize, is_cause: bool) -> Vec<(usize, Reason)> {
        let name = || self.plan.jobs[job].name.clone();
        let readers = self
            .readers
            .get(&job)
            .filter(|_| is_cause)
            .into_iter()
            .flatten();
        let mut linked =
            Vec::from_iter(readers.map(|&(it, path)| (it, Reason::Reads(name(), path.into()))));
        for file in self.standings.get(&job).iter().flat_map(|it| &it.files) {
            let missing = self
                .writers_before(job, file)
                .filter(|_| !self.checkout.expand(file).exists());
            linked.extend(missing.map(|it| (it, Reason::NeededBy(name()))));
        }
        linked
    }

    fn by_constraints(&self, job: usize, is_cause: bool) -> Vec<(usize, Reason)> {
        let (name, group) = (
            || self.plan.jobs[job].name.clone(),
            self.plan.jobs[job].group,
        );
        let constraints = &self.plan.groups[group];
        let needed = constraints
            .brings
            .iter()
            .copied()
            .chain(constraints.follows());
        let needed = needed.flat_map(|it| &self.members[it]);
        let mut linked = Vec::from_iter(needed.map(|&it| (it, Reason::NeededBy(name()))));
        let dependents = self.dependents[group]
            .iter()
            .flat_map(|&it| &self.members[it]);
        if is_cause {
            linked.extend(dependents.map(|&it| (it, Reason::Follows(name()))));
        } else if self.standings.get(&job).is_some_and(|it| it.outlives) {
            linked.extend(dependents.map(|&it| (it, Reason::Served(name()))));
        }
        linked
    }
}
