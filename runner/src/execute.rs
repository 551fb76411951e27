//! Carries out a plan. Each run replaces any earlier run of its name in the folder.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::{fs, iter, thread};

use pathlode_binary::Elf;
use pathlode_tracer::format::{
    EarlierRuns, Ending, Judgement, ReadOptions, list_runs, trace_files,
};
use pathlode_tracer::limits::start_workers;
use pathlode_tracer::record::{Launch, Options, Recorder, Recording};
use pathlode_tracer::sandbox::Sandbox;
use pathlode_tracer::shard::Shard;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::changes::{Bases, Choice, Chooser};
use crate::error::{Result, RunError, cannot};
use crate::job::{Job, Work};
use crate::plan::Plan;
use crate::results::{Results, RunResult};
use crate::schedule::Schedule;
use crate::shard;
use crate::test::worker::Worker;

/// How to run the jobs of a plan.
pub struct Request {
    /// That of a suite or a corpus.
    pub program: OsString,
    pub recording: Options,
    /// How many runs at once; without it, as many as the plan's runner has, or one a core.
    pub workers: Option<NonZeroUsize>,
    pub shard: Option<Shard>,
    /// Skip the runs that the folder already holds whole.
    pub resume: bool,
    /// Run only what a change can affect, and carry the other runs of the folder over.
    pub changed: bool,
    pub sandbox: bool,
    /// These two are for a runner's tests alone.
    pub repeat: NonZeroU32,
    pub records: bool,
}

pub enum Progress<'a> {
    Chosen(&'a Choice),
    /// So many runs are to come.
    Planned(usize),
    Finished(&'a RunResult),
}

/// What all workers of a request share.
struct Shared<'a> {
    request: &'a Request,
    plan: &'a Plan,
    recorder: Recorder,
    options: &'a Options,
    bases: Option<Bases<'a>>,
    earlier: EarlierRuns,
}

impl Request {
    /// Stops at the first error or at an interrupt, once the runs that are under way have ended.
    pub fn run(&self, plan: &Plan, mut progress: impl FnMut(Progress)) -> Result<Results> {
        let share = plan.share(self.shard);
        let needs_sandbox =
            |&job: &usize| matches!(&plan.jobs[job].work, Work::Program(it) if it.runs_on_copies);
        if self.sandbox && share.iter().any(needs_sandbox) {
            Sandbox::check().map_err(RunError::NoSandbox)?;
        }
        let (folder, marked) = (&self.recording.folder, self.shard.filter(|_| self.records));
        let options = self.options_for(plan);
        let mut shared = Shared::new(self, plan, &options);
        marked.map_or(Ok(()), |shard| shard::begin(folder, shard))?;
        let choice = self
            .changed
            .then(|| shared.choose(&share, self.records))
            .transpose()?;
        if self.records {
            shared.earlier = earlier_runs(folder)?;
        }
        let (jobs, mut runs) = match &choice {
            Some(choice) => {
                progress(Progress::Chosen(choice));
                (choice.chosen.iter().map(|it| it.job).collect(), Vec::new())
            }
            None => shared.split_off_recorded(&share)?,
        };
        runs.extend(plan.unknown.iter().map(|name| RunResult::unknown(name)));
        let planned = jobs.len() + runs.len();
        progress(Progress::Planned(planned));
        runs.iter()
            .for_each(|run| progress(Progress::Finished(run)));
        shared.work_off(&jobs, |run| {
            progress(Progress::Finished(runs.push_mut(run)))
        })?;

        let mut strangers = Vec::new();
        if self.records {
            keep_latest(folder, runs.iter().map(|run| &*run.name))?;
            strangers = shared.strangers()?;
        }
        if let Some(shard) = marked.filter(|_| !self.is_interrupted()) {
            let own = share
                .iter()
                .map(|&job| &plan.jobs[job])
                .filter(|job| !job.is_disabled());
            shard::finish(folder, shard, plan.share(None).len(), own)?;
        }
        let left = planned - runs.len();
        if left > 0 {
            // A report without them would read as a pass.
            let ended = FxHashSet::from_iter(runs.iter().map(|run| run.name.clone()));
            let tests = jobs
                .iter()
                .map(|&job| &plan.jobs[job])
                .filter(|job| !matches!(job.work, Work::Program(_)));
            runs.extend(
                tests
                    .filter(|job| !ended.contains(&job.name))
                    .map(|job| RunResult::interrupted(&job.name)),
            );
        }
        runs.sort_by(|a, b| a.name.cmp(&b.name));
        for chosen in choice.iter().flat_map(|it| &it.chosen) {
            if let Ok(place) = runs.binary_search_by(|run| run.name.cmp(&chosen.name)) {
                runs[place].chosen_because = Some(chosen.reason.clone());
            }
        }
        Ok(Results {
            runs,
            left,
            strangers,
            unaffected: choice.map(|it| it.unaffected),
        })
    }

    /// What `changed` would choose. The folder stays as it is.
    pub fn preview(&self, plan: &Plan) -> Result<Choice> {
        Shared::new(self, plan, &self.options_for(plan)).choose(&plan.share(self.shard), false)
    }

    /// A suite's files are seen for free only while its inputs are kept.
    fn options_for(&self, plan: &Plan) -> Options {
        let mut options = self.recording.clone();
        let is_cheap = plan.has_tests() || options.inputs && options.only.is_empty();
        options.checkout =
            (plan.checkout.clone()).filter(|_| options.branches && (is_cheap || self.changed));
        options
    }

    fn is_interrupted(&self) -> bool {
        self.recording.interrupt.load(Relaxed)
    }
}

impl<'a> Shared<'a> {
    fn new(request: &'a Request, plan: &'a Plan, options: &'a Options) -> Self {
        Self {
            request,
            plan,
            recorder: Recorder::new(options.clone()),
            options,
            bases: Bases::new(plan, options, &request.program, request.sandbox),
            earlier: EarlierRuns::default(),
        }
    }

    fn choose(&self, share: &[usize], writes: bool) -> Result<Choice> {
        start_workers().map_err(RunError::Worker)?;
        let chooser = || {
            Some(Chooser {
                plan: self.plan,
                folder: &self.options.folder,
                checkout: self.options.checkout.as_ref()?,
                bases: self.bases.as_ref()?,
                comparison: self.recorder.comparison()?,
                writes,
            })
        };
        let jobs = self.plan.with_brought(share);
        (chooser().ok_or(RunError::NoFingerprints)?)
            .choose(&jobs, |job| self.runs(&self.plan.jobs[job]))
    }

    /// The jobs to run, and the results of those of `share` that need not run again.
    fn split_off_recorded(&self, share: &[usize]) -> Result<(Vec<usize>, Vec<RunResult>)> {
        if !self.request.resume {
            return Ok((self.plan.with_brought(share), Vec::new()));
        }
        start_workers().map_err(RunError::Worker)?;
        let recorded = |&number: &usize| {
            let job = &self.plan.jobs[number];
            let is_enough = |ending: &Ending| match &job.work {
                Work::Program(program) => program.is_settled_by(ending),
                Work::Test(_) => is_current(ending, self.runs(job)),
                Work::Disabled => false,
            };
            let ending = self
                .earlier
                .ending(&job.name)
                .map(|it| it.1)
                .filter(is_enough);
            (number, ending.map(|ending| RunResult::earlier(job, ending)))
        };
        let (done, rest): (Vec<_>, Vec<_>) = share
            .par_iter()
            .map(recorded)
            .partition(|it| it.1.is_some());
        let jobs = self
            .plan
            .with_brought(&Vec::from_iter(rest.iter().map(|it| it.0)));
        let done = done
            .into_iter()
            .filter(|it| jobs.binary_search(&it.0).is_err());
        let done = done.filter_map(|it| it.1).collect();
        Ok((jobs, done))
    }

    fn runs(&self, job: &Job) -> u32 {
        match self.plan.groups[job.group].is_fixture {
            true => 1,
            false => self.request.repeat.get(),
        }
    }

    fn work_off(&self, jobs: &[usize], mut finished: impl FnMut(RunResult)) -> Result<()> {
        let request = self.request;
        let workers = (request.workers.or(self.plan.workers))
            .or_else(|| thread::available_parallelism().ok());
        let workers = workers.map_or(1, NonZeroUsize::get);
        let schedule = &Schedule::new(self.plan, jobs, workers, request.workers.is_none());
        let mut reading = ReadOptions::default();
        reading.events = false;
        let has_tests = self.plan.has_tests();
        let worker = |_| {
            let station =
                (request.records && has_tests).then(|| self.recorder.station(&self.plan.project));
            Ok(Worker {
                station: station.transpose()?,
                interrupt: &request.recording.interrupt,
                timeout: request.recording.timeout,
                reading: reading.clone(),
                basis: None,
            })
        };
        // They outlive the threads, so that what one test left running is there for the last.
        let mut workers = (0..workers.min(jobs.len()))
            .map(worker)
            .collect::<Result<Vec<_>>>()?;
        let (sender, results) = mpsc::channel();
        let senders = iter::repeat_n(sender, workers.len());
        // Plain threads: a worker of rayon's would take another run while it prepares a binary.
        thread::scope(|scope| {
            for (number, (worker, sender)) in workers.iter_mut().zip(senders).enumerate() {
                let work = move || {
                    while let Some((job, failed)) =
                        schedule.next().filter(|_| !request.is_interrupted())
                    {
                        let run = self.perform(job, failed, worker);
                        let has_failed = matches!(&run, Ok(Some(run)) if run.differs);
                        if !matches!(run, Ok(Some(_))) {
                            schedule.stop();
                        }
                        _ = sender.send(run);
                        schedule.finish(job, has_failed);
                    }
                    schedule.stop();
                };
                match thread::Builder::new().spawn_scoped(scope, work) {
                    Err(cause) if number == 0 => return Err(RunError::Worker(cause)),
                    _ => {}
                }
            }
            let mut runs = results.into_iter().filter_map(Result::transpose);
            runs.try_for_each(|run| run.map(&mut finished))
        })
    }

    /// `failed` is a job that it needs. `None` if the run was interrupted.
    fn perform(
        &self,
        job: &Job,
        failed: Option<&Job>,
        worker: &mut Worker,
    ) -> Result<Option<RunResult>> {
        let (request, name) = (self.request, &job.name);
        worker.basis = self
            .bases
            .as_ref()
            .filter(|_| request.records)
            .and_then(|it| it.of(job));
        let outcome = match (&job.work, failed) {
            (Work::Disabled, _) => {
                replace(&self.earlier, name, None)?;
                return Ok(Some(RunResult::disabled(name)));
            }
            (Work::Program(program), _) => {
                let (recording, differences) = program.record(
                    name,
                    &self.recorder,
                    &request.program,
                    request.sandbox,
                    worker.basis.take(),
                )?;
                // The program may have caught Ctrl-C and exited as if nothing had happened.
                if request.is_interrupted() {
                    fs::remove_file(&recording.trace)
                        .map_err(cannot("remove", &recording.trace))?;
                    return Ok(None);
                }
                replace(&self.earlier, name, Some(&recording))?;
                return Ok(Some(RunResult::new(job, recording, differences)));
            }
            (Work::Test(test), Some(failed)) => {
                let reason = format!("not run, since its fixture {} failed", failed.name);
                Some(worker.settle(name, test, Judgement::failed(reason))?)
            }
            (Work::Test(test), None) => worker.run(name, test, self.runs(job))?,
        };
        let Some(outcome) = outcome else {
            return Ok(None);
        };
        replace(&self.earlier, name, outcome.recording.as_ref())?;
        Ok(Some(RunResult::of_test(name, outcome)))
    }

    /// The runs in the folder that came from the plan's command, and that it does not list.
    fn strangers(&self) -> Result<Vec<String>> {
        if !self.plan.has_tests() || self.earlier.is_empty() || self.request.changed {
            return Ok(Vec::new());
        }
        let folder = &self.request.recording.folder;
        let names = FxHashSet::from_iter(self.plan.jobs.iter().map(|job| &job.name));
        let mut runs = list_runs(&trace_files(folder).map_err(cannot("list", folder))?).runs;
        runs.retain(|it| {
            it.origin.iter().any(|it| self.plan.has_origin(it)) && !names.contains(&it.run.name)
        });
        Ok(runs.into_iter().map(|it| it.name).collect())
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
    replace(&earlier, &name, Some(&recording))?;
    keep_latest(&folder, [&*name])?;
    Ok(recording)
}

/// Whether a test was run so many times, and with the binaries that are there now.
fn is_current(ending: &Ending, runs: u32) -> bool {
    let is_same = |(path, id): &(PathBuf, Vec<u8>)| {
        ending.is_newer_than(path)
            || !id.is_empty() && Elf::open(path).is_ok_and(|now| now.build_id() == *id)
    };
    let has_run = ending.conclusion.as_ref().is_some_and(|it| it.runs >= runs);
    has_run && !ending.binaries.is_empty() && ending.binaries.iter().all(is_same)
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

fn replace(earlier: &EarlierRuns, name: &str, recording: Option<&Recording>) -> Result<()> {
    let removed = earlier.remove_others(name, recording.map_or("".as_ref(), |it| &it.trace));
    removed.map_err(cannot("remove the earlier run named", name.as_ref()))
}
