//! `--changed`: chooses the jobs that a change can affect, and carries the traces of the others over.

mod basis;
mod links;
mod reason;
mod standing;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use pathlode_binary::imprint::Checkout;
use pathlode_tracer::format::{Abstract, Fault, trace_files};
use pathlode_tracer::record::Comparison;
use rayon::prelude::*;

use crate::error::{Result, cannot};
use crate::plan::Plan;
pub(crate) use basis::Bases;
use links::Links;
use reason::Reason;
use standing::{Folder, Reader, Standing};

/// The tests that are to run, and what became of the others.
#[derive(Default)]
pub struct Choice {
    /// The likeliest to fail first.
    pub chosen: Vec<Chosen>,
    pub unaffected: usize,
    /// The tests that are deleted or disabled, and whose traces went.
    pub removed: Vec<String>,
}

pub struct Chosen {
    pub(crate) job: usize,
    pub name: String,
    pub reason: String,
}

pub(crate) struct Chooser<'a> {
    pub plan: &'a Plan,
    pub folder: &'a Path,
    pub checkout: &'a Checkout,
    pub bases: &'a Bases<'a>,
    pub comparison: Comparison,
    /// Whether the folder is brought up to date.
    pub writes: bool,
}

impl Chooser<'_> {
    /// Among `jobs`, each of which is to run so many times.
    pub(crate) fn choose(mut self, jobs: &[usize], runs: impl Fn(usize) -> u32) -> Result<Choice> {
        let jobs = Vec::from_iter(
            jobs.iter()
                .copied()
                .filter(|&it| !self.plan.jobs[it].is_disabled()),
        );
        let Folder {
            mut standings,
            gone,
            damaged,
        } = self.read(&jobs, runs)?;
        let own_reason = |&job: &usize| match standings.get_mut(&job) {
            Some(standing) => Some((job, standing.reason.take()?)),
            None => Some((job, Reason::New)),
        };
        let mut chosen = BTreeMap::from_iter(jobs.iter().filter_map(own_reason));
        let links = Links::new(self.plan, &jobs, &standings, self.checkout);
        chosen.retain(|&job, reason| match reason {
            Reason::Changes(changes) => {
                changes.all.retain(|it| !links.excuses(job, it));
                !changes.all.is_empty()
            }
            _ => true,
        });
        links.complete(&mut chosen);

        let mut removed = Vec::new();
        if self.writes {
            let stale = standings
                .par_iter()
                .filter(|(job, it)| !it.is_current && !chosen.contains_key(job));
            let carried = stale.map(|(&job, standing)| Ok((job, self.carry(standing)?)));
            for (job, _) in carried
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .filter(|it| !it.1)
            {
                chosen.insert(job, Reason::Doubt("its trace cannot be carried over"));
            }
            links.complete(&mut chosen);
            for trace in damaged {
                fs::remove_file(&trace).map_err(cannot("remove", &trace))?;
            }
            for (name, trace) in gone {
                fs::remove_file(&trace).map_err(cannot("remove", &trace))?;
                removed.push(name);
            }
        }
        let (mut chosen, in_order) = (Vec::from_iter(chosen), links.sharing_files());
        let ranks = chosen
            .iter()
            .filter(|it| in_order.contains(&it.0))
            .map(|it| it.1.rank());
        let shared = ranks.min();
        chosen.sort_by_key(|(job, reason)| {
            shared
                .filter(|_| in_order.contains(job))
                .unwrap_or(reason.rank())
        });
        let describe = |(job, reason): (usize, Reason)| Chosen {
            job,
            name: self.plan.jobs[job].name.clone(),
            reason: reason.to_string(),
        };
        Ok(Choice {
            unaffected: jobs.len() - chosen.len(),
            chosen: chosen.into_iter().map(describe).collect(),
            removed,
        })
    }

    fn read(&mut self, jobs: &[usize], runs: impl Fn(usize) -> u32) -> Result<Folder> {
        if !self.folder.is_dir() {
            return Ok(Folder::default());
        }
        let mut reader = Reader {
            plan: self.plan,
            bases: self.bases,
            comparison: &mut self.comparison,
            runs: vec![0; self.plan.jobs.len()],
        };
        jobs.iter().for_each(|&job| reader.runs[job] = runs(job));
        Ok(reader.read(&trace_files(self.folder).map_err(cannot("list", self.folder))?))
    }

    /// Says whether it could be.
    fn carry(&self, Standing { trace, .. }: &Standing) -> Result<bool> {
        let fingerprint = Abstract::read(trace).ok().and_then(|it| it.fingerprint);
        match fingerprint.and_then(|it| self.comparison.carry(trace, it)) {
            Some(Err(Fault::Io(cause))) => Err(cannot("write", trace)(cause)),
            carried => Ok(matches!(carried, Some(Ok(())))),
        }
    }
}
