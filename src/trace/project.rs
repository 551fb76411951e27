//! `trace --tests`: runs a project's own tests, and reports on them as a runner would.

use std::process::ExitCode;
use std::time::Instant;

use anyhow::Context;
use pathlode_runner::{Progress, RunResult, Selection, TestResult, source};
use pathlode_tracer::format::Verdict;
use pathlode_tracer::suite::join_words;
use pathlode_tracer::wording::one_line;

use super::arguments::Arguments;
use super::{batch, choice};
use crate::console::{Console, interrupt};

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
        return choice::list(&plan, &batch::request(arguments), console);
    }
    interrupt::catch()?;

    let (bar, mut warned) = (
        console.progress("testing", 0),
        std::collections::HashSet::new(),
    );
    let results = batch::request(arguments).run(&plan, move |progress| match progress {
        Progress::Chosen(choice) => choice::announce(choice, console),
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
    let folder = Some(&*arguments.output).filter(|_| !arguments.no_record);
    for warning in results.warnings_of_tests(folder) {
        console.warn(warning);
    }
    if !results.runs.is_empty() || !arguments.changed {
        let lines = results.summary_of_tests(folder, started.elapsed());
        lines.iter().for_each(|line| console.note(line));
    }
    batch::finish(&results, arguments, console)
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
