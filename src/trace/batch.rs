//! Records a suite or a corpus, several runs at once.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::mpsc;
use std::sync::{Mutex, PoisonError};
use std::{fs, thread};

use anyhow::{Context, bail};
use pathlode_tracer::format::EarlierRuns;
use pathlode_tracer::record::Recorder;
use pathlode_tracer::sandbox::Sandbox;
use pathlode_tracer::suite::Suite;

use super::job::Job;
use super::results::{Done, Results};
use super::{Arguments, corpus, junit, shard};
use crate::console::{Console, Usage, counted, interrupt};

pub(super) fn record(arguments: &Arguments, console: &Console) -> anyhow::Result<ExitCode> {
    let mut results = Results::new();
    let all = list_jobs(arguments)?;
    let total = all.len();
    let in_shard =
        |(place, _): &(usize, Job)| arguments.shard.is_none_or(|shard| shard.holds(*place));
    let jobs: Vec<_> = all
        .into_iter()
        .enumerate()
        .filter(in_shard)
        .map(|(_, job)| job)
        .collect();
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

    if let Some(shard) = arguments.shard {
        shard::begin(&arguments.output, shard)?;
    }

    let bar = console.progress("recording", jobs.len() as u64);
    let outcome = batch.run(&jobs, |job, done| {
        results.add(job, &done, console);
        bar.inc(1);
        bar.set_message(job.name().to_owned());
    });
    drop(bar);
    outcome?;
    console.note(results.summary(&arguments.output));
    if interrupt::requested() {
        let left = counted(jobs.len() - results.count(), "run");
        console.warn(format_args!(
            "interrupted with {left} to go; add --resume to record the rest"
        ));
    } else if let Some(shard) = arguments.shard {
        shard::finish(&arguments.output, shard, total, jobs.iter().map(Job::name))?;
    }
    report(arguments, results)
}

fn report(arguments: &Arguments, results: Results) -> anyhow::Result<ExitCode> {
    let runs = results.into_runs();
    if let Some(path) = &arguments.junit {
        junit::write(path, &arguments.command[0], &runs)?;
    }
    if arguments.json {
        writeln!(io::stdout(), "{:#}", serde_json::json!({ "runs": runs }))?;
    }
    Ok(ExitCode::from(u8::from(runs.iter().any(|run| run.differs))))
}

fn list_jobs(arguments: &Arguments) -> anyhow::Result<Vec<Job>> {
    let extra = &arguments.command[1..];
    Ok(match (&arguments.suite, &arguments.corpus) {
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
    })
}

struct Batch<'a> {
    arguments: &'a Arguments,
    recorder: Recorder,
    earlier: EarlierRuns,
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
        if let Some((_, end)) = self
            .arguments
            .resume
            .then(|| self.earlier.complete(name))
            .flatten()
        {
            return Ok(Some(Done::Before(end)));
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
            .remove_others(name, &recording.trace)
            .with_context(|| format!("cannot remove the earlier run named {name}"))?;
        Ok(Some(Done::Recorded(recording)))
    }
}
