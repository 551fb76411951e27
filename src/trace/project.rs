//! `trace --tests`: runs a project's own tests, and reports on them as a runner would.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Context;
use pathlode_runner::{Plan, Progress, Results, RunResult, Selection, TestResult, source};
use pathlode_tracer::format::Verdict;
use pathlode_tracer::suite::join_words;
use pathlode_tracer::wording::one_line;

use super::arguments::Arguments;
use super::batch;
use crate::console::{Console, counted};

/// So many names or lines are given in one sentence.
const NAMED: usize = 10;

pub(super) fn run(arguments: &Arguments, console: &Console) -> anyhow::Result<ExitCode> {
    // `mine` may be writing it, from the folder that is about to be recorded into.
    let selection = arguments
        .select
        .as_deref()
        .map(Selection::read)
        .transpose()?;
    if let Some(path) = &arguments.junit {
        let folder = std::path::absolute(path)?.with_file_name("");
        (folder.metadata()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let started = Instant::now();
    let asking = console.progress("listing", 1);
    asking.set_message(join_words(&arguments.command));
    let mut plan = source::tests(&arguments.command)?;
    drop(asking);
    plan.warnings
        .iter()
        .for_each(|warning| console.warn(warning));
    selection
        .map(|selection| selection.apply(&mut plan))
        .transpose()?;
    if arguments.list {
        return list(&plan, arguments, console);
    }

    let (bar, mut warned) = (
        console.progress("testing", 0),
        std::collections::HashSet::new(),
    );
    let results = batch::request(arguments)?.run(&plan, move |progress| match progress {
        Progress::Planned(count) => bar.set_length(count as u64),
        Progress::Finished(run) => {
            bar.inc(1);
            bar.set_message(run.name.clone());
            for warning in run
                .warnings
                .iter()
                .filter(|it| warned.insert(it.to_string()))
            {
                console.warn(format_args!("{}: {warning}", run.name));
            }
            let place = format!("{}/{}", bar.position(), bar.length().unwrap_or(0));
            run.test
                .iter()
                .for_each(|test| report(run, test, &place, console));
        }
    })?;
    summarise(&results, arguments, started, console);
    batch::finish(&results, arguments, console)
}

fn list(plan: &Plan, arguments: &Arguments, console: &Console) -> anyhow::Result<ExitCode> {
    let mut out = io::BufWriter::new(io::stdout());
    let printed = plan
        .names(arguments.shard)
        .try_for_each(|name| writeln!(out, "{}", one_line(name)));
    printed
        .and_then(|()| out.flush())
        .context("cannot print to stdout")?;
    for name in &plan.unknown {
        console.warn(format_args!(
            "{name} was selected, but the command lists no such test"
        ));
    }
    Ok(ExitCode::from(u8::from(!plan.unknown.is_empty())))
}

/// On a terminal, the bar stands for the tests that pass.
fn report(run: &RunResult, test: &TestResult, place: &str, console: &Console) {
    let name = one_line(&run.name);
    match run.problem() {
        Some(problem) => {
            let output = batch::indented(&run.output);
            let when = if run.recorded_before {
                " when it was recorded"
            } else {
                ""
            };
            console.warn(format_args!(
                "{place} {name} failed{when}: {problem}{output}"
            ));
        }
        None if run.recorded_before => {}
        None if test.verdict == Verdict::Skipped => {
            console.note(format_args!("{place} {name} skipped: {}", test.reason))
        }
        None if console.is_terminal() => {}
        None => console.note(format_args!(
            "{place} {name} passed in {:.2} s",
            run.seconds
        )),
    }
    if let Some(failure) = run.failures.first().filter(|_| !run.differs) {
        console.warn(format_args!(
            "{name} does not fail, yet crashed with {failure}"
        ));
    }
}

fn summarise(results: &Results, arguments: &Arguments, started: Instant, console: &Console) {
    let tests = Vec::from_iter(
        results
            .runs
            .iter()
            .filter_map(|run| Some((run, run.test.as_ref()?))),
    );
    for (run, test) in tests.iter().filter(|it| it.1.flaky) {
        let verdict = test.verdict_varies.then(|| "its result varies".to_owned());
        let lines = (!test.varying_lines.is_empty())
            .then(|| format!("its coverage varies at {}", some_of(&test.varying_lines)));
        let what = Vec::from_iter(verdict.into_iter().chain(lines)).join(", and ");
        console.warn(format_args!("{} is flaky: {what}", run.name));
    }
    let folder = arguments.output.display();
    if !results.strangers.is_empty() {
        console.warn(format_args!(
            "{folder} still holds {} that the command no longer lists ({}); record into an empty folder, so that mine does not rely on them",
            counted(results.strangers.len(), "test"),
            some_of(&results.strangers)
        ));
    }
    let with = |verdict| {
        Vec::from_iter(
            tests
                .iter()
                .filter(|it| it.1.verdict == verdict)
                .map(|it| &it.0.name),
        )
    };
    let [passed, failed, skipped] = [Verdict::Passed, Verdict::Failed, Verdict::Skipped].map(with);
    let (earlier, calls) = (
        results.runs.iter().filter(|it| it.recorded_before).count(),
        results.runs.iter().map(|it| it.calls).sum::<u64>(),
    );
    if !arguments.no_record && calls == 0 && earlier == 0 && !passed.is_empty() {
        console.warn("no test ran any code that could be recorded; build the project with -g, or for cargo with `debug = true`, and run it without valgrind");
    }
    if !failed.is_empty() {
        console.note(format_args!("Failed: {}.", some_of(&failed)));
    }
    let recorded = match (arguments.no_record, earlier) {
        (true, _) => String::new(),
        (false, 0) => format!(" Recorded {} into {folder}.", counted(calls, "call")),
        (false, _) => format!(
            " Recorded {} into {folder}, which held {earlier} of the tests already.",
            counted(calls, "call")
        ),
    };
    console.note(format_args!(
        "{}: {} passed, {} failed, {} skipped, in {:.1} s.{recorded}",
        counted(tests.len(), "test"),
        passed.len(),
        failed.len(),
        skipped.len(),
        started.elapsed().as_secs_f64()
    ));
}

fn some_of(names: &[impl AsRef<str>]) -> String {
    let shown = Vec::from_iter(names.iter().take(NAMED).map(AsRef::as_ref)).join(", ");
    match names.len().saturating_sub(NAMED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
