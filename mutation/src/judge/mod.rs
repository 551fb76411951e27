//! Gives each mutant its verdict, with as few runs as it takes.

mod baseline;
mod workers;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use pathlode_runner::rerun::{Isolation, Reruns};
use pathlode_tracer::wording::counted;

use crate::error::Result;
use crate::find::Mutants;
use crate::mutant::{Finding, Verdict};
use crate::recorded::Recorded;
use crate::switches::Setting;
use baseline::{Baseline, Difference};
use workers::{Worker, Workers};

/// So many neighbours go to one worker, which tries their killers first on each other.
const GROUP: usize = 32;
/// A test's first failures count only if they repeat.
const REPEATED_FAILURES: u32 = 32;
/// How often a test that has killed must pass again in the end, and one whose failures have not all
/// been seen to repeat.
const RECHECKS: [usize; 2] = [3, 32];
/// Tests with less work than this all cost about the start of their processes.
const LITTLE_WORK: i64 = 1 << 18;

pub(crate) struct Judge<'a> {
    mutants: &'a Mutants,
    runs: &'a [&'a Recorded],
    workers: Workers<'a>,
    /// By run. One that is left out has the reason instead.
    baselines: Vec<std::result::Result<Baseline, String>>,
    /// The runs that take part, the likeliest and cheapest killers first.
    order: Vec<usize>,
    /// By run, whether it has failed with a mutant and then passed with the same.
    is_suspect: Vec<AtomicBool>,
    failures: Vec<AtomicU32>,
}

/// Is told of each finding, also of one that replaces an earlier one.
pub(crate) type Listener<'a> = &'a (dyn Fn(u32, &Finding) -> Result<()> + Sync);

impl<'a> Judge<'a> {
    /// Runs each test without a mutant, and calls `measured` after each. `kept` are the names of those
    /// that `mine` keeps, in its order.
    pub(crate) fn new(
        mutants: &'a Mutants,
        (runs, reruns): (&'a [&'a Recorded], &'a Reruns),
        (isolation, count, interrupt): (Isolation, usize, &'a AtomicBool),
        kept: &[String],
        measured: &(dyn Fn() + Sync),
    ) -> Result<Self> {
        let workers = Workers::new(mutants, reruns, isolation, count, interrupt)?;
        let baselines = workers.each(&Vec::from_iter(0..runs.len()), |worker, &test| {
            let baseline = match (reruns.obstacle(test), &runs[test].ending) {
                (_, Err(fault)) => Err(fault.clone()),
                (Some(obstacle), _) => Err(obstacle.to_owned()),
                (None, Ok(ending)) => Baseline::measure(worker, test, *ending)?,
            };
            measured();
            Ok(baseline)
        })?;
        let ranks = BTreeMap::from_iter(kept.iter().zip(0..));
        let usable = baselines
            .iter()
            .enumerate()
            .filter_map(|(test, it)| Some((test, it.as_ref().ok()?)));
        let mut order = Vec::from_iter(usable.map(|(test, baseline)| {
            let cost = (baseline.work / LITTLE_WORK + 1).ilog(4);
            let rank = ranks
                .get(&runs[test].listed.name)
                .copied()
                .unwrap_or(u32::MAX);
            (cost, rank, Reverse(baseline.infections()), test)
        }));
        order.sort_unstable();
        Ok(Self {
            is_suspect: runs.iter().map(|_| AtomicBool::new(false)).collect(),
            failures: runs.iter().map(|_| AtomicU32::new(0)).collect(),
            order: order.into_iter().map(|it| it.3).collect(),
            mutants,
            runs,
            workers,
            baselines,
        })
    }

    pub(crate) fn has_tests(&self) -> bool {
        !self.order.is_empty()
    }

    /// Each test's name with the reason.
    pub(crate) fn left_out(&self) -> Vec<(String, String)> {
        let all = self.runs.iter().zip(&self.baselines);
        all.filter_map(|(run, it)| Some((run.listed.name.clone(), it.as_ref().err()?.clone())))
            .collect()
    }

    /// Each run of a plain program whose output varies, with the parts that do.
    pub(crate) fn varying(&self) -> Vec<String> {
        let parts = |test: usize| {
            Some(Vec::from_iter(self.baselines[test].as_ref().ok()?.varying_parts()).join(", "))
        };
        let all = (0..self.runs.len())
            .filter_map(|test| Some((test, parts(test).filter(|it| !it.is_empty())?)));
        all.map(|(test, parts)| format!("{} ({parts})", self.runs[test].listed.name))
            .collect()
    }

    /// Fills in the findings that are missing. What a test has killed is judged again if that test
    /// then fails by itself, or prints something else.
    pub(crate) fn complete(
        &mut self,
        findings: &mut [Option<Finding>],
        tell: Listener,
    ) -> Result<()> {
        let mut is_checked = vec![false; self.runs.len()];
        let tests = BTreeMap::from_iter(
            self.runs
                .iter()
                .zip(0..)
                .map(|(run, test)| (&run.listed.name, test)),
        );
        while !self.workers.is_interrupted() {
            let open = Vec::from_iter(
                (0..findings.len() as u32).filter(|&it| findings[it as usize].is_none()),
            );
            let function = |&it: &u32| {
                (
                    &self.mutants.all[it as usize].file,
                    &self.mutants.all[it as usize].function,
                )
            };
            let groups = Vec::from_iter(
                open.chunk_by(|a, b| function(a) == function(b))
                    .flat_map(|it| it.chunks(GROUP)),
            );
            for (mutant, finding) in self
                .workers
                .each(&groups, |worker, group| {
                    self.judge_group(worker, group, tell)
                })?
                .concat()
            {
                findings[mutant as usize] = Some(finding);
            }
            let mut killers = Vec::from_iter(
                findings
                    .iter()
                    .flatten()
                    .filter_map(|it| tests.get(&it.killed_by).copied()),
            );
            killers.extend(
                self.order
                    .iter()
                    .filter(|&&it| self.is_suspect[it].load(Relaxed)),
            );
            killers.sort_unstable();
            killers.dedup();
            killers.retain(|&test: &usize| !std::mem::replace(&mut is_checked[test], true));
            let doubted = self.recheck(&killers)?;
            if doubted.is_empty() {
                break;
            }
            for finding in findings.iter_mut() {
                finding.take_if(|it| {
                    tests
                        .get(&it.killed_by)
                        .is_some_and(|test| doubted.contains(test))
                });
            }
            doubted.iter().for_each(|&test| is_checked[test] = false);
        }
        Ok(())
    }

    /// Gives the tests whose kills can no longer be trusted.
    fn recheck(&mut self, killers: &[usize]) -> Result<Vec<usize>> {
        let outcomes = self.workers.each(killers, |worker, &test| {
            let Ok(baseline) = &self.baselines[test] else {
                return Ok(Vec::new());
            };
            let is_unproven = self.is_suspect[test].load(Relaxed)
                || self.failures[test].load(Relaxed) > REPEATED_FAILURES;
            let runs = 0..RECHECKS[usize::from(is_unproven)];
            runs.map(|_| worker.run(test, Setting::Original, baseline.limits()))
                .collect()
        })?;
        let mut doubted = Vec::new();
        for (&test, outcomes) in killers
            .iter()
            .zip(outcomes)
            .filter(|_| !self.workers.is_interrupted())
        {
            let Ok(baseline) = &mut self.baselines[test] else {
                doubted.push(test);
                continue;
            };
            doubted.extend(
                outcomes
                    .iter()
                    .any(|it| baseline.difference(it).is_some())
                    .then_some(test),
            );
            if outcomes.iter().filter_map(|it| baseline.learn(it)).count() > 0 {
                self.baselines[test] = Err("it is flaky".to_owned());
                self.order.retain(|&it| it != test);
            }
        }
        Ok(doubted)
    }

    fn judge_group(
        &self,
        worker: &mut Worker,
        group: &[u32],
        tell: Listener,
    ) -> Result<Vec<(u32, Finding)>> {
        let (mut order, mut found) = (self.order.clone(), Vec::new());
        for &mutant in group {
            let Some(finding) = self.judge(worker, mutant, &mut order)? else {
                break;
            };
            tell(mutant, &finding)?;
            found.push((mutant, finding));
        }
        Ok(found)
    }

    /// Nothing after an interrupt. The killer moves to the front of `order`.
    fn judge(
        &self,
        worker: &mut Worker,
        mutant: u32,
        order: &mut [usize],
    ) -> Result<Option<Finding>> {
        let (mut reaching, mut tried) = (0, 0);
        for (position, &test) in order.iter().enumerate() {
            let Some(baseline) = self.baselines[test]
                .as_ref()
                .ok()
                .filter(|it| it.reaches(mutant))
            else {
                continue;
            };
            reaching += 1;
            if !baseline.is_infected_by(mutant) {
                continue;
            }
            tried += 1;
            let mut run = || {
                Result::Ok(baseline.difference(&worker.run(
                    test,
                    Setting::Mutant(mutant),
                    baseline.limits(),
                )?))
            };
            let mut difference = run()?;
            let is_new = || self.failures[test].fetch_add(1, Relaxed) < REPEATED_FAILURES;
            if matches!(difference, Some(Difference::Fails(_)))
                && (is_new() || self.is_suspect[test].load(Relaxed))
            {
                difference = run()?;
                self.is_suspect[test].fetch_or(difference.is_none(), Relaxed);
            }
            let (verdict, reason) = match difference {
                _ if self.workers.is_interrupted() => return Ok(None),
                None => continue,
                Some(Difference::Fails(how)) => (Verdict::Killed, how),
                Some(Difference::TooMuchWork) => (
                    Verdict::Timeout,
                    "it loops or recurses far more than without the mutant".to_owned(),
                ),
                Some(Difference::TooMuchTime) => (
                    Verdict::Timeout,
                    "it waits, or runs on outside the project's code".to_owned(),
                ),
            };
            order[..=position].rotate_right(1);
            return Ok(Some(Finding {
                verdict,
                killed_by: self.runs[test].listed.name.clone(),
                reason,
            }));
        }
        let (verdict, reason) = match (reaching, tried) {
            (0, _) => (Verdict::Uncovered, String::new()),
            (_, 0) => (
                Verdict::Survived,
                format!(
                    "it changes no value in the {} there: try other inputs",
                    counted(reaching, "test")
                ),
            ),
            _ => (
                Verdict::Survived,
                format!(
                    "it changes a value in {}, and no check fails",
                    counted(tried, "test")
                ),
            ),
        };
        Ok(Some(Finding {
            verdict,
            killed_by: String::new(),
            reason,
        }))
    }
}
