//! Writes a program's tests as a suite, and its failures as another, each with how to reproduce it.

use std::fmt::Write;
use std::path::Path;

use pathlode_tracer::suite::{Case, SuiteWriter, join_words};
use pathlode_tracer::wording::printable;

use super::report::{Reproduced, command_line};
use crate::search::Test;
use crate::subjects::program::{Failure, Program, ProgramInput};
use crate::{Error, Result};

/// The folder of the finds that a search had no time to replay.
pub(crate) const UNCONFIRMED: &str = "unconfirmed";

/// Runs a test once more, without probes, and marks it if its status or its output differs from its
/// replay's.
pub(crate) fn case_of(program: &mut Program, test: &Test<ProgramInput>) -> Result<Case> {
    let mut case = test.input.to_case(&test.name);
    case.status = test.feedback.end.status();
    if case.status.is_some()
        && let Some((end, prints_alike)) = program.rerun(&test.input)?
    {
        case.status = case.status.filter(|_| end == test.feedback.end);
        case.flaky = case.status.is_none() || !prints_alike;
    }
    case.status = case.status.or(program.reported_status(&test.input));
    Ok(case)
}

/// Writes `suite.csv` and `inputs/` into `folder`.
pub(crate) fn write_suite(cases: &[Case], folder: &Path) -> Result<()> {
    let mut suite = SuiteWriter::create(folder)?;
    cases.iter().try_for_each(|case| suite.add(case))?;
    Ok(suite.flush()?)
}

/// Makes `folder` a suite of `inputs` that expects nothing of them.
pub(crate) fn write_inputs(inputs: &[ProgramInput], folder: &Path) -> Result<()> {
    std::fs::create_dir(folder).map_err(Error::file(folder))?;
    let mut suite = SuiteWriter::create(folder)?;
    for (input, number) in inputs.iter().zip(1..) {
        suite.add(&input.to_case(&format!("input-{number}")))?;
    }
    Ok(suite.flush()?)
}

/// Makes `folder` a suite of `failures`, with a text file for each. Returns what to say of each.
pub(crate) fn write_failures(
    executable: &Path,
    failures: &[Failure],
    folder: &Path,
) -> Result<Vec<Reproduced>> {
    if failures.is_empty() {
        return Ok(Vec::new());
    }
    std::fs::create_dir(folder).map_err(Error::file(folder))?;
    let executable = std::path::absolute(executable).map_err(Error::file(executable))?;
    let mut suite = SuiteWriter::create(folder)?;
    let mut counts = [0; 2];
    let mut written = Vec::new();
    for failure in failures {
        let kind = usize::from(failure.is_crash());
        counts[kind] += 1;
        let name = format!("{}-{}", ["hang", "crash"][kind], counts[kind]);
        let mut case = failure.input.to_case(&name);
        case.status = failure.behaviour.end.status();
        suite.add(&case)?;
        let path = folder.join(format!("{name}.txt"));
        std::fs::write(&path, describe(&executable, &name, failure)).map_err(Error::file(path))?;
        written.push(Reproduced {
            name,
            what: failure.to_string(),
            stack: failure
                .behaviour
                .stack
                .iter()
                .map(|it| it.to_place())
                .collect(),
            call: None,
        });
    }
    suite.flush()?;
    Ok(written)
}

fn describe(executable: &Path, name: &str, failure: &Failure) -> String {
    let mut text = format!("{failure}\n\n");
    for (depth, frame) in failure.behaviour.stack.iter().enumerate() {
        _ = writeln!(text, "#{depth} {frame}");
    }
    if let Some(report) = &failure.behaviour.report {
        text += "\nThe end of its stderr:\n\n";
        for line in report.message.lines() {
            _ = writeln!(text, "    {}", printable(line));
        }
    }
    let (input, program) = (&failure.input, join_words(&[executable]));
    let command = command_line(
        &program,
        &input.run_as,
        &input.surroundings,
        &input.arguments,
    );
    let stdin = failure
        .input
        .stdin()
        .map_or("/dev/null".to_owned(), |_| format!("../{name}.stdin"));
    _ = write!(
        text,
        "\nFrom this folder, to replay every failure in the sandbox:\n\n    \
         trace --suite suite.csv --timeout 10 {program}\n"
    );
    if let Some(command) = command {
        _ = write!(
            text,
            "\nTo run this one as it is, unconfined:\n\n    (cd inputs/{name} && {command} < {stdin})\n"
        );
    }
    text
}
