//! Records a suite or a corpus, several runs at once.

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::mpsc;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;
use std::{fs, thread};

use anyhow::{Context, bail};
use pathlode_tracer::format::{EarlierRuns, Status};
use pathlode_tracer::record::{Recorder, Recording};
use pathlode_tracer::sandbox::Sandbox;
use pathlode_tracer::suite::Suite;

use super::job::Job;
use super::{Arguments, corpus};
use crate::console::{Console, Usage, counted, interrupt};

#[derive(Default)]
struct Tally {
    recorded: usize,
    skipped: usize,
    calls: u64,
    crashed: usize,
    timed_out: usize,
    differing: usize,
}

pub(super) fn record(arguments: &Arguments, console: &Console) -> anyhow::Result<ExitCode> {
    let started = Instant::now();
    let jobs = list_jobs(arguments)?;
    if !arguments.no_sandbox && jobs.iter().any(Job::runs_on_copies) {
        Sandbox::check()
            .context("these runs need the sandbox; --no-sandbox runs them without it")?;
    }
    interrupt::catch()?;
    let mut options = arguments.options();
    options.interrupt = interrupt::flag();
    let batch = Batch {
        arguments,
        recorder: Recorder::new(options),
        earlier: super::earlier_runs(arguments)?,
    };

    let mut tally = Tally::default();
    let bar = console.progress("recording", jobs.len() as u64);
    let outcome = batch.run(&jobs, |job, done| {
        tally.add(job, &done, console);
        bar.inc(1);
        bar.set_message(job.name().to_owned());
    });
    drop(bar);
    outcome?;
    console.note(tally.summary(arguments, started));
    if interrupt::requested() {
        let left = counted(jobs.len() - tally.recorded - tally.skipped, "run");
        console.warn(format_args!(
            "interrupted with {left} to go; add --resume to record the rest"
        ));
    }
    Ok(ExitCode::from(u8::from(tally.differing > 0)))
}

fn list_jobs(arguments: &Arguments) -> anyhow::Result<Vec<Job>> {
    let extra = &arguments.command[1..];
    let jobs: Vec<_> = match (&arguments.suite, &arguments.corpus) {
        (Some(_), _) if !extra.is_empty() => {
            let word = extra[0].display();
            bail!(Usage(format!(
                "with --suite the arguments come from the file; put trace's options, such as {word}, before the program"
            )));
        }
        (Some(path), _) => {
            let tests = Suite::read(path)?.tests;
            anyhow::ensure!(
                !tests.is_empty(),
                "{} has no tests; add a row for each",
                path.display()
            );
            tests.into_iter().map(Job::Row).collect()
        }
        (None, folder) => corpus::list(folder.as_deref().unwrap_or(".".as_ref()), extra)?
            .into_iter()
            .map(Job::File)
            .collect(),
    };
    let in_shard =
        |(position, _): &(usize, Job)| arguments.shard.is_none_or(|shard| shard.holds(*position));
    Ok(jobs
        .into_iter()
        .enumerate()
        .filter(in_shard)
        .map(|(_, job)| job)
        .collect())
}

struct Batch<'a> {
    arguments: &'a Arguments,
    recorder: Recorder,
    earlier: EarlierRuns,
}

enum Done {
    Recorded(Recording),
    /// By an earlier `trace`.
    Before(Status),
}

impl Batch<'_> {
    /// Stops at the first failure, once the runs that are under way have ended.
    fn run(&self, jobs: &[Job], mut report: impl FnMut(&Job, Done)) -> anyhow::Result<()> {
        let workers = self
            .arguments
            .jobs
            .or_else(|| thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get);
        let queue = Mutex::new(jobs.iter());
        let next = || {
            queue
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .next()
                .filter(|_| !interrupt::requested())
        };
        let (sender, results) = mpsc::channel();
        // Plain threads: a worker of rayon's would take another run while it prepares a binary.
        thread::scope(|scope| {
            for sender in std::iter::repeat_n(sender, workers.min(jobs.len())) {
                scope.spawn(move || {
                    std::iter::from_fn(next)
                        .try_for_each(|job| sender.send((job, self.record(job))).ok())
                });
            }
            results.into_iter().try_for_each(|(job, done)| {
                done?.into_iter().for_each(|done| report(job, done));
                Ok(())
            })
        })
    }

    /// `None` if the run was interrupted.
    fn record(&self, job: &Job) -> anyhow::Result<Option<Done>> {
        let name = job.name();
        if let Some(status) = self
            .arguments
            .resume
            .then(|| self.earlier.status_of(name))
            .flatten()
        {
            return Ok(Some(Done::Before(status)));
        }
        let recording = job.record(
            &self.recorder,
            &self.arguments.command[0],
            !self.arguments.no_sandbox,
        )?;
        // The program may have caught Ctrl-C and exited as if nothing had happened.
        if interrupt::requested() {
            fs::remove_file(&recording.trace)?;
            return Ok(None);
        }
        self.earlier
            .remove(name)
            .with_context(|| format!("cannot remove the earlier run named {name}"))?;
        Ok(Some(Done::Recorded(recording)))
    }
}

impl Tally {
    fn add(&mut self, job: &Job, done: &Done, console: &Console) {
        let name = job.name();
        let status = match done {
            Done::Before(status) => {
                self.skipped += 1;
                *status
            }
            Done::Recorded(recording) => {
                self.recorded += 1;
                self.calls += recording.calls;
                recording
                    .warnings
                    .iter()
                    .for_each(|warning| console.warn(format_args!("{name}: {warning}")));
                recording.end.status
            }
        };
        self.crashed += usize::from(matches!(status, Status::Signalled(_)));
        self.timed_out += usize::from(status == Status::TimedOut);
        if let Some(expected) = job
            .expected_status()
            .filter(|&expected| expected != status.code())
        {
            self.differing += 1;
            console.warn(format_args!(
                "{name}: {status}, but the suite has status {expected}"
            ));
        }
    }

    fn summary(&self, arguments: &Arguments, started: Instant) -> String {
        let (runs, calls) = (counted(self.recorded, "run"), counted(self.calls, "call"));
        let (folder, seconds) = (arguments.output.display(), started.elapsed().as_secs_f64());
        let remarks = [
            (self.skipped, "recorded before"),
            (self.crashed, "ended by a signal"),
            (self.timed_out, "timed out"),
            (self.differing, "with another status than the suite has"),
        ];
        let remarks = remarks.iter().filter(|(count, _)| *count > 0);
        let remarks: String = remarks
            .map(|(count, what)| format!("; {count} {what}"))
            .collect();
        format!("Recorded {runs} with {calls} into {folder} in {seconds:.1} s{remarks}.")
    }
}
