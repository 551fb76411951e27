//! Records runs into a folder, where each replaces any earlier run of its name.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::{fs, iter, thread};

use pathlode_tracer::format::EarlierRuns;
use pathlode_tracer::record::{Launch, Options, Recorder, Recording};
use pathlode_tracer::sandbox::Sandbox;
use pathlode_tracer::shard::Shard;

use crate::error::{Result, RunError, cannot};
use crate::job::Job;
use crate::results::{Results, RunResult};
use crate::shard;

/// How to run a list of jobs.
pub struct Request {
    pub program: OsString,
    pub recording: Options,
    /// How many runs at once; without it, one a core.
    pub workers: Option<NonZeroUsize>,
    pub shard: Option<Shard>,
    /// Skip the runs that the folder already holds whole.
    pub resume: bool,
    pub sandbox: bool,
}

pub enum Progress<'a> {
    /// So many runs are to come.
    Planned(usize),
    Finished(&'a RunResult),
}

impl Request {
    /// Stops at the first error or at an interrupt, once the runs that are under way have ended.
    pub fn run(&self, all: &[Job], mut progress: impl FnMut(Progress)) -> Result<Results> {
        let in_shard = |place: &usize| self.shard.is_none_or(|shard| shard.holds(*place));
        let jobs: Vec<_> = (0..all.len()).filter(in_shard).map(|at| &all[at]).collect();
        if self.sandbox && jobs.iter().any(|job| job.runs_on_copies) {
            Sandbox::check().map_err(RunError::NoSandbox)?;
        }
        let folder = &self.recording.folder;
        let earlier = earlier_runs(folder)?;
        if let Some(shard) = self.shard {
            shard::begin(folder, shard)?;
        }
        progress(Progress::Planned(jobs.len()));

        let recorder = Recorder::new(self.recording.clone());
        let workers = self
            .workers
            .or_else(|| thread::available_parallelism().ok());
        let workers = workers.map_or(1, NonZeroUsize::get).min(jobs.len());
        let taken = AtomicUsize::new(0);
        let next = || {
            jobs.get(taken.fetch_add(1, Relaxed))
                .filter(|_| !self.is_interrupted())
        };
        let record = |job: &Job| self.record(job, &recorder, &earlier);
        let (sender, finished) = mpsc::channel();
        let mut runs = Vec::new();
        // Plain threads: a worker of rayon's would take another run while it prepares a binary.
        thread::scope(|scope| {
            for (number, sender) in iter::repeat_n(sender, workers).enumerate() {
                let work =
                    move || iter::from_fn(next).try_for_each(|job| sender.send(record(job)).ok());
                match thread::Builder::new().spawn_scoped(scope, work) {
                    Err(cause) if number == 0 => return Err(RunError::Worker(cause)),
                    _ => {}
                }
            }
            for run in finished.into_iter().filter_map(Result::transpose) {
                progress(Progress::Finished(runs.push_mut(run?)));
            }
            Result::Ok(())
        })?;

        keep_latest(folder, runs.iter().map(|run| &*run.name))?;
        if let Some(shard) = self.shard.filter(|_| !self.is_interrupted()) {
            shard::finish(folder, shard, all.len(), &jobs)?;
        }
        runs.sort_by(|a, b| a.name.cmp(&b.name));
        let left = jobs.len() - runs.len();
        Ok(Results { runs, left })
    }

    /// `None` if the run was interrupted.
    fn record(
        &self,
        job: &Job,
        recorder: &Recorder,
        earlier: &EarlierRuns,
    ) -> Result<Option<RunResult>> {
        if let Some((_, end, failures)) = self.resume.then(|| earlier.ending(&job.name)).flatten() {
            return Ok(Some(RunResult::earlier(job, end, failures)));
        }
        let recording = job.record(recorder, &self.program, self.sandbox)?;
        // The program may have caught Ctrl-C and exited as if nothing had happened.
        if self.is_interrupted() {
            fs::remove_file(&recording.trace).map_err(cannot("remove", &recording.trace))?;
            return Ok(None);
        }
        replace(earlier, &job.name, &recording)?;
        Ok(Some(RunResult::new(job, recording)))
    }

    fn is_interrupted(&self) -> bool {
        self.recording.interrupt.load(Relaxed)
    }
}

/// Records one run, as [`Recorder::record_in_foreground`] does.
pub fn record_in_foreground(launch: Launch, options: Options) -> Result<Recording> {
    let Some(name) = launch.name.clone() else {
        return Ok(Recorder::new(options).record_in_foreground(launch)?);
    };
    let folder = options.folder.clone();
    let earlier = earlier_runs(&folder)?;
    let recording = Recorder::new(options).record_in_foreground(launch)?;
    replace(&earlier, &name, &recording)?;
    keep_latest(&folder, [&*name])?;
    Ok(recording)
}

fn earlier_runs(folder: &Path) -> Result<EarlierRuns> {
    match folder.is_dir() {
        true => EarlierRuns::scan(folder).map_err(cannot("list", folder)),
        false => Ok(EarlierRuns::default()),
    }
}

/// Another command may have recorded the same names meanwhile.
fn keep_latest<'a>(folder: &Path, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let runs = earlier_runs(folder)?;
    let kept = names
        .into_iter()
        .try_for_each(|name| runs.keep_latest(name));
    kept.map_err(cannot("remove an earlier run from", folder))
}

fn replace(earlier: &EarlierRuns, name: &str, recording: &Recording) -> Result<()> {
    let removed = earlier.remove_others(name, &recording.trace);
    removed.map_err(cannot("remove the earlier run named", name.as_ref()))
}
