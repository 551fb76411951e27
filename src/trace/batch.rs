//! Records a suite or a corpus, and reports on its runs.

use std::io::{self, Write};
use std::num::NonZeroU32;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::bail;
use pathlode_runner::{Progress, Request, Results, Update, merge_shards, source, write_junit};

use super::arguments::Arguments;
use super::choice;
use crate::console::{Console, Usage, counted, interrupt, survive_file_limit};

pub(super) fn record(arguments: &Arguments, console: &Console) -> anyhow::Result<ExitCode> {
    let started = Instant::now();
    let extra = &arguments.command[1..];
    let plan = match (&arguments.suite, &arguments.corpus) {
        (Some(_), _) if !extra.is_empty() => bail!(Usage(format!(
            "with --suite the arguments come from the file; put trace's options, such as {}, before the program",
            extra[0].display()
        ))),
        (Some(path), _) => {
            if arguments.update {
                update(path, arguments, console)?;
            }
            source::suite(path, !arguments.status_only)?
        }
        (None, folder) => source::corpus(folder.as_deref().unwrap_or(".".as_ref()), extra)?,
    };
    if arguments.list {
        return choice::list(&plan, &request(arguments), console);
    }
    interrupt::catch()?;
    let bar = console.progress("recording", 0);
    let results = request(arguments).run(&plan, move |progress| match progress {
        Progress::Chosen(choice) => choice::announce(choice, console),
        Progress::Planned(count) => bar.set_length(count as u64),
        Progress::Finished(run) => {
            let problem = run
                .problem()
                .map(|problem| problem + &indented(&run.output));
            for warning in run.warnings.iter().chain(&problem) {
                console.warn(format_args!("{}: {warning}", run.name));
            }
            bar.inc(1);
            bar.set_message(run.name.clone());
        }
    })?;
    if !results.runs.is_empty() || !arguments.changed {
        console.note(results.summary_of_runs(&arguments.output, started.elapsed()));
    }
    if results.runs.iter().any(|run| !run.differences.is_empty()) {
        console.note("If the new results are right, --update stores them.");
    }
    finish(&results, arguments, console)
}

fn update(suite: &Path, arguments: &Arguments, console: &Console) -> anyhow::Result<()> {
    interrupt::catch()?;
    let update = Update {
        suite,
        program: arguments.command[0].as_ref(),
        sandbox: !arguments.no_sandbox,
        timeout: arguments.timeout.unwrap_or(Update::PATIENCE),
        accepts_status: true,
        workers: arguments.jobs,
        deadline: None,
        interrupt: &interrupt::flag(),
    };
    let stored = update.run()?;
    console.note(format_args!(
        "Stored new results for {} of {}.",
        stored.changed,
        counted(stored.tests, "test")
    ));
    stored
        .omissions()
        .iter()
        .for_each(|line| console.note(format_args!("{line}.")));
    Ok(())
}

/// Lines that go beneath a message.
pub(super) fn indented(text: &str) -> String {
    text.lines().map(|line| format!("\n    {line}")).collect()
}

pub(super) fn request(arguments: &Arguments) -> Request {
    let mut recording = arguments.options();
    recording.interrupt = interrupt::flag();
    Request {
        program: arguments.command[0].clone(),
        recording,
        workers: arguments.jobs,
        shard: arguments.shard,
        resume: arguments.resume,
        changed: arguments.changed,
        sandbox: !arguments.no_sandbox,
        repeat: arguments.repeat.unwrap_or(NonZeroU32::MIN),
        records: !arguments.no_record,
    }
}

/// Writes the results where they are asked for, and gives the status to exit with.
pub(super) fn finish(
    results: &Results,
    arguments: &Arguments,
    console: &Console,
) -> anyhow::Result<ExitCode> {
    if interrupt::requested() {
        let left = counted(results.left, "run");
        let advice = match (arguments.no_record, arguments.changed) {
            (true, _) => "",
            (_, true) => "; the same command records the rest",
            _ => "; add --resume to record the rest",
        };
        console.warn(format_args!("interrupted with {left} to go{advice}"));
    }
    if let Some(path) = &arguments.junit {
        write_junit(path, &arguments.command[0], &results.runs)?;
    }
    if arguments.json {
        writeln!(io::stdout(), "{:#}", serde_json::to_value(results)?)?;
    }
    let differs = results.runs.iter().any(|run| run.differs);
    Ok(ExitCode::from(u8::from(differs)))
}

pub(super) fn merge(arguments: &Arguments, console: &Console) -> anyhow::Result<ExitCode> {
    survive_file_limit()?;
    let merged = merge_shards(&arguments.merge, &arguments.output)?;
    let (runs, shards) = (counted(merged.runs, "run"), counted(merged.shards, "shard"));
    let folder = arguments.output.display();
    console.note(format_args!("Merged {runs} of {shards} into {folder}."));
    Ok(ExitCode::SUCCESS)
}
