//! Reads the folder, and says of each trace by itself whether it still holds.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use pathlode_tracer::format::{Abstract, Fingerprint, Status, Verdict, name_in_file_name};
use pathlode_tracer::record::Comparison;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::basis::Bases;
use super::reason::Reason;
use crate::job::{Job, Work};
use crate::plan::Plan;

/// So many fingerprints are in memory at once.
const BATCH: usize = 256;

pub(super) struct Standing {
    pub trace: PathBuf,
    started: Option<SystemTime>,
    /// Why it must run, if it must.
    pub reason: Option<Reason>,
    /// Whether its trace is of the builds that are there now.
    pub is_current: bool,
    pub files: Vec<PathBuf>,
    pub written: Vec<PathBuf>,
    pub outlives: bool,
}

/// What a folder holds.
#[derive(Default)]
pub(super) struct Folder {
    /// By job.
    pub standings: FxHashMap<usize, Standing>,
    /// The names and the traces of tests that are deleted or disabled.
    pub gone: Vec<(String, PathBuf)>,
    /// The traces that cannot be read, of jobs that have another or will get one.
    pub damaged: Vec<PathBuf>,
}

pub(super) struct Reader<'a> {
    pub plan: &'a Plan,
    pub bases: &'a Bases<'a>,
    pub comparison: &'a mut Comparison,
    /// How often each job is to run, or 0 if it is not looked at.
    pub runs: Vec<u32>,
}

impl Reader<'_> {
    pub(super) fn read(&mut self, traces: &[PathBuf]) -> Folder {
        let jobs = FxHashMap::from_iter(self.plan.jobs.iter().map(|job| &*job.name).zip(0..));
        let (mut folder, mut damaged) = (Folder::default(), Vec::new());
        for batch in traces.chunks(BATCH) {
            let mut listed = Vec::new();
            for read in Vec::from_par_iter(batch.par_iter().map(|path| Abstract::read(path))) {
                let name = match &read {
                    Ok(trace) if !trace.run.name_given => continue,
                    Ok(trace) => trace.run.name.clone(),
                    Err(error) => name_in_file_name(&error.path),
                };
                let job: Option<usize> = jobs.get(&*name).copied();
                match (job, read) {
                    (Some(job), Ok(trace)) if self.plan.jobs[job].is_disabled() => {
                        folder.gone.push((name, trace.path))
                    }
                    (Some(job), _) if self.runs[job] == 0 => {}
                    (Some(job), Ok(trace)) => listed.push((job, trace)),
                    (Some(job), Err(error)) => damaged.push((job, error.path)),
                    (None, Ok(trace)) if self.is_ours(&trace) => {
                        folder.gone.push((name, trace.path))
                    }
                    (None, _) => {}
                }
            }
            let reasons = listed
                .par_iter()
                .map(|(job, trace)| self.check(*job, trace).err());
            let reasons = Vec::from_par_iter(reasons);
            let open = listed.iter().zip(&reasons).filter(|it| it.1.is_none());
            open.flat_map(|it| &it.0.1.fingerprint)
                .for_each(|it| self.comparison.load(it));
            let compared = listed
                .into_par_iter()
                .zip(reasons)
                .map(|((job, trace), reason)| (job, self.compare(trace, reason)));
            Vec::from_par_iter(compared)
                .into_iter()
                .for_each(|(job, it)| folder.add(job, it));
        }
        for (job, path) in damaged {
            (folder.standings.entry(job)).or_insert_with(|| Standing::damaged(&path));
            folder.damaged.push(path);
        }
        folder
    }

    /// Whether the plan's suite or command listed it.
    fn is_ours(&self, trace: &Abstract) -> bool {
        (trace.fingerprint.iter()).any(|it| it.source == self.bases.source)
            || trace.origin.iter().any(|it| self.plan.has_origin(it))
    }

    /// Fails if the job must run whatever was built.
    fn check(&self, number: usize, trace: &Abstract) -> Result<(), Reason> {
        let (job, conclusion) = (&self.plan.jobs[number], trace.conclusion.as_ref());
        let end = trace.end.filter(|it| it.status != Status::Interrupted);
        let end = end.filter(|_| trace.origin.is_none() || conclusion.is_some());
        let status = end.ok_or(Reason::Doubt("its trace is incomplete"))?.status;
        if has_failed(job, status, conclusion.map(|it| it.judgement.verdict)) {
            return Err(Reason::Failed);
        }
        let Some(fingerprint) = &trace.fingerprint else {
            return Err(Reason::Doubt("its trace does not say what it depends on"));
        };
        if self
            .bases
            .of(job)
            .is_none_or(|it| it.command != fingerprint.command)
        {
            return Err(Reason::Command);
        }
        match conclusion {
            Some(it) if it.verdict_varies || !it.varying_lines.is_empty() => {
                Err(Reason::Doubt("it is flaky"))
            }
            Some(it) if it.runs < self.runs[number] => {
                Err(Reason::Doubt("it has not been repeated so often"))
            }
            _ => Ok(()),
        }
    }

    fn compare(&self, trace: Abstract, reason: Option<Reason>) -> Standing {
        let open = trace.fingerprint.as_ref().filter(|_| reason.is_none());
        let is_current = open.is_some_and(|it| self.comparison.is_current(it));
        let changes = open.map(|it| self.comparison.changes(it));
        let reason = reason.or(changes.filter(|it| !it.all.is_empty()).map(Reason::Changes));
        // Those name addresses and counts that cannot be carried over.
        let has_crashed =
            trace.has_failures || trace.end.is_some_and(|it| it.crash_address.is_some());
        let doubt = match trace.conclusion {
            _ if is_current => None,
            _ if has_crashed => Some("it crashed, and the build has changed"),
            Some(it) if it.bounds.is_some() => Some("its counts vary, and the build has changed"),
            _ => None,
        };
        let parts = |it: Fingerprint| {
            let (files, written) = (it.files.into_iter(), it.written.into_iter());
            (
                files.map(|it| it.path.0).collect(),
                written.map(|it| it.0).collect(),
                it.outlives,
            )
        };
        let (files, written, outlives) = trace.fingerprint.map(parts).unwrap_or_default();
        Standing {
            trace: trace.path,
            started: Some(trace.run.started),
            reason: reason.or(doubt.map(Reason::Doubt)),
            is_current,
            files,
            written,
            outlives,
        }
    }
}

fn has_failed(job: &Job, status: Status, verdict: Option<Verdict>) -> bool {
    match &job.work {
        Work::Program(program) => {
            let is_abnormal = !matches!(status, Status::Exited(_));
            program
                .expected_status
                .map_or(is_abnormal, |it| it != status.code())
                || program.is_checked && verdict != Some(Verdict::Passed)
        }
        _ => verdict == Some(Verdict::Failed),
    }
}

impl Standing {
    fn damaged(trace: &Path) -> Self {
        Self {
            trace: trace.into(),
            started: None,
            reason: Some(Reason::Doubt("its trace is damaged")),
            is_current: false,
            files: Vec::new(),
            written: Vec::new(),
            outlives: false,
        }
    }
}

impl Folder {
    /// Of several traces the latest counts. The test is then run, so that one is left.
    fn add(&mut self, job: usize, mut standing: Standing) {
        if let Some(other) = self.standings.remove(&job) {
            standing = std::cmp::max_by_key(standing, other, |it| it.started);
            standing
                .reason
                .get_or_insert(Reason::Doubt("the folder holds it twice"));
        }
        self.standings.insert(job, standing);
    }
}
