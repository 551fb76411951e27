//! From traces to results: finds the mutants, judges them, proves what it can, and saves all that.

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pathlode_coverage::{Remark, find_runs};
use pathlode_miner::{Reduction, Settings};
use pathlode_runner::rerun::{Isolation, Reruns};
use pathlode_source::{Scope, Sources};
use pathlode_symbolic::Deadline;
use pathlode_tracer::sandbox::Sandbox;
use pathlode_tracer::shard::Shard;
use pathlode_tracer::wording::{counted, listed};
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3Default;

use crate::error::{MutationError, Result};
use crate::find::Mutants;
use crate::journal::{Findings, Journal};
use crate::judge::Judge;
use crate::mutant::{Finding, Mutant, Verdict};
use crate::proof::prove;
use crate::recorded::{self, Recorded};
use crate::report::Results;

/// What the proof of one survivor may cost: about 20 ms.
const PROOF_WORK: u64 = 2_000_000;

pub struct Request {
    pub traces: Vec<PathBuf>,
    pub scope: Scope,
    pub output: PathBuf,
    pub shard: Option<Shard>,
    /// Keep the verdicts that the output folder holds.
    pub resume: bool,
    pub workers: usize,
    pub isolation: Isolation,
    pub interrupt: Arc<AtomicBool>,
}

/// What a caller may want to show.
pub enum Event<'a> {
    Note(String),
    Warning(String),
    /// From here on the interrupt is heeded.
    Interruptible,
    /// A stage begins that has so many steps.
    Stage(&'a str, usize),
    Step,
}

type Observer<'a> = &'a (dyn Fn(Event) + Sync);

impl Request {
    /// The mutants, without running anything.
    pub fn list(&self, observer: Observer) -> Result<Vec<Mutant>> {
        Ok(self.plan(observer)?.1.all)
    }

    /// With the fingerprints of the builds and the tests, and of the mutants of all shards.
    fn plan(&self, observer: Observer) -> Result<(Vec<Recorded>, Mutants, [String; 2])> {
        let warn = |text| observer(Event::Warning(text));
        let runs = Recorded::read(find_runs(
            &self.traces,
            &|(Remark::Warning(text) | Remark::Note(text))| warn(text),
        )?);
        let binaries = recorded::binaries(&runs, &warn)?;
        let sources = Sources::of_runs(
            self.scope.clone(),
            runs.iter().filter_map(|it| it.listed.origin.as_ref()),
        );
        let mut mutants = Mutants::find(&binaries, &sources);
        for (option, text) in sources.scope().unused() {
            warn(format!("{option} {text} matches no source file"));
        }
        mutants.check(&self.scope)?.into_iter().for_each(warn);
        let mut hasher = Xxh3Default::new();
        binaries
            .iter()
            .for_each(|it| it.build_id().hash(&mut hasher));
        runs.iter()
            .for_each(|it| (&it.listed.name, it.listed.path.file_name()).hash(&mut hasher));
        let fingerprint = hasher.finish();
        mutants
            .all
            .iter()
            .for_each(|it| (&it.id, &it.replacement).hash(&mut hasher));
        mutants.retain(|position, _| self.shard.is_none_or(|it| it.holds(position)));
        Ok((
            runs,
            mutants,
            [fingerprint, hasher.finish()].map(|it| format!("{it:016x}")),
        ))
    }

    /// After an interrupt, the results lack the mutants that were not judged.
    pub fn run(&self, observer: Observer) -> Result<Results> {
        if self.isolation.is_sandboxed {
            Sandbox::check().map_err(MutationError::NoSandbox)?;
        }
        drop(Results::begin(&self.output)?);
        let (runs, mutants, [fingerprint, selection]) = self.plan(observer)?;
        let reaching = recorded::reaching(&runs, &mutants.plantings);
        let reruns = Reruns::of(
            &Vec::from_iter(reaching.iter().map(|it| &it.listed)),
            self.isolation.has_views,
        )?;
        let kept = self.kept();
        let known = self.earlier(&fingerprint, observer)?;
        let mut findings =
            Vec::from_iter(mutants.all.iter().map(|it| known.get(&it.key()).cloned()));

        observer(Event::Interruptible);
        let output = Results::begin(&self.output)?;
        observer(Event::Stage("checking tests", reaching.len()));
        let setting = (self.isolation, self.workers, &*self.interrupt);
        let mut judge = Judge::new(&mutants, (&reaching, &reruns), setting, &kept, &|| {
            observer(Event::Step)
        })?;
        let is_measured = !self.interrupt.load(Relaxed);
        if let (false, Some((name, reason))) = (
            judge.has_tests(),
            judge.left_out().first().filter(|_| is_measured),
        ) {
            return Err(MutationError::NoTests(format!("{name}: {reason}")));
        }
        let journal = Journal::begin(&self.output, &fingerprint, &known)?;
        observer(Event::Stage(
            "running mutants",
            findings.iter().filter(|it| it.is_none()).count(),
        ));
        judge.complete(&mut findings, &|mutant, finding| {
            observer(Event::Step);
            journal.add(&mutants.all[mutant as usize], finding)
        })?;
        self.prove_survivors(&mutants, &mut findings, observer);

        let (left_out, varying) = if is_measured {
            (judge.left_out(), judge.varying())
        } else {
            Default::default()
        };
        if !varying.is_empty() {
            observer(Event::Note(format!(
                "Output that varies by itself kills nothing: {}.",
                listed(&varying, 3)
            )));
        }
        let judged = mutants
            .all
            .iter()
            .zip(findings)
            .filter_map(|(mutant, finding)| Some((mutant.clone(), finding?)));
        let results = Results {
            rows: judged.collect(),
            planned: mutants.all.len(),
            shard: self.shard.map(|it| (it.index(), it.count())),
            tests: reaching.len() - left_out.len(),
            unrecorded: runs
                .iter()
                .filter(|it| it.is_unrecorded() && it.ending.is_ok())
                .count(),
            left_out,
            fingerprint,
            selection,
        };
        results.save(output)?;
        journal.remove().map(|()| results)
    }

    /// If these are tried first, `mine --mutants` has few others to keep.
    fn kept(&self) -> Vec<String> {
        let mut settings = Settings::default();
        settings.scope = self.scope.clone();
        let reduction = Reduction::new(&self.traces, &settings, &|_, _| ());
        reduction.map_or(Vec::new(), |it| {
            it.kept_names().map(str::to_owned).collect()
        })
    }

    fn earlier(&self, fingerprint: &str, observer: Observer) -> Result<Findings> {
        if !self.resume {
            return Ok(Findings::default());
        }
        let mut known = Findings::default();
        match Results::open(&self.output) {
            Ok(earlier) if earlier.fingerprint == fingerprint => {
                // A test that was left out may run now.
                let rows = earlier
                    .rows
                    .into_iter()
                    .filter(|it| earlier.left_out.is_empty() || !it.1.verdict.is_missed());
                known.extend(rows.map(|it| (it.0.key(), it.1)))
            }
            Ok(_) => observer(Event::Note(
                "The earlier results are of other builds or traces, so none is kept.".to_owned(),
            )),
            Err(MutationError::NoResults(_)) => {}
            Err(error) => return Err(error),
        }
        known.extend(Journal::read(&self.output, fingerprint));
        if !known.is_empty() {
            observer(Event::Note(format!(
                "Going on from {}.",
                counted(known.len(), "verdict")
            )));
        }
        Ok(known)
    }

    fn prove_survivors(
        &self,
        mutants: &Mutants,
        findings: &mut [Option<Finding>],
        observer: Observer,
    ) {
        let all = findings
            .iter_mut()
            .zip(0..)
            .filter_map(|(finding, mutant)| Some((finding.as_mut()?, mutant)));
        let survivors = Vec::from_iter(all.filter(|it| it.0.verdict == Verdict::Survived));
        observer(Event::Stage("proving", survivors.len()));
        let deadline = Deadline {
            time: None,
            interrupt: self.interrupt.clone(),
        };
        survivors
            .into_par_iter()
            .filter(|_| !deadline.has_passed())
            .for_each(|(finding, mutant)| {
                if let Some(reason) = prove(&mutants.plantings, mutant, PROOF_WORK, &deadline).0 {
                    (finding.verdict, finding.reason) = (Verdict::Equivalent, reason);
                }
                observer(Event::Step);
            });
    }
}

/// Joins the results of all shards, or names what is missing and writes nothing.
pub fn merge(folders: &[PathBuf], output: &Path) -> Result<Results> {
    let mut parts = folders
        .iter()
        .map(|it| Ok((it, Results::open(it)?)))
        .collect::<Result<Vec<_>>>()?;
    parts.sort_by_key(|it| it.1.shard);
    parts.dedup_by(|a, b| (a.1.shard, &a.1.selection) == (b.1.shard, &b.1.selection));
    let (first, mut all) = parts.remove(0);
    let count = all.shard.map_or(1, |it| it.1);
    let refuse = |folder: &PathBuf, why: String| Err(MutationError::Merge(folder.clone(), why));
    let mut indices = vec![all.shard.map_or(0, |it| it.0)];
    for (folder, part) in parts {
        if part.selection != all.selection || part.shard.map(|it| it.1) != Some(count) {
            return refuse(
                folder,
                format!(
                    "it is of other builds, traces, code or shards than {}",
                    first.display()
                ),
            );
        }
        indices.extend(part.shard.map(|it| it.0));
        (all.planned, all.tests) = (all.planned + part.planned, all.tests.max(part.tests));
        all.rows.extend(part.rows);
        all.left_out.extend(part.left_out);
    }
    if let Some(missing) = (0..count).find(|it| !indices.contains(it)) {
        return refuse(first, format!("shard {missing}/{count} is missing"));
    }
    if all.rows.len() < all.planned {
        return refuse(
            first,
            "a shard was interrupted; finish it with --resume".to_owned(),
        );
    }
    all.rows.sort_by(|a, b| a.0.cmp(&b.0));
    all.left_out.sort();
    all.left_out.dedup();
    all.shard = None;
    all.save(Results::begin(output)?).map(|()| all)
}
