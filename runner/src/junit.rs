//! Writes the results of a plan as JUnit XML, which CI services display.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use pathlode_tracer::format::Verdict;
use pathlode_tracer::wording::xml_text;

use crate::error::{Result, cannot};
use crate::results::RunResult;

pub fn write_junit(path: &Path, program: &OsStr, runs: &[RunResult]) -> Result<()> {
    let program = Path::new(program).file_name().unwrap_or_default();
    let program = xml_text(&program.to_string_lossy());
    let (tests, failures) = (
        runs.len(),
        runs.iter().filter_map(RunResult::problem).count(),
    );
    let cases = String::from_iter(runs.iter().map(|run| {
        let (name, seconds, failure) = (xml_text(&run.name), run.seconds, details(run));
        format!("    <testcase classname=\"{program}\" name=\"{name}\" time=\"{seconds:.3}\">{failure}</testcase>\n")
    }));
    let verdicts = Vec::from_iter(
        runs.iter()
            .filter_map(|run| Some(run.test.as_ref()?.verdict)),
    );
    let skipped = verdicts
        .iter()
        .filter(|it| **it == Verdict::Skipped)
        .count();
    let skipped = if verdicts.is_empty() {
        String::new()
    } else {
        format!(" skipped=\"{skipped}\"")
    };
    let xml = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{program}" tests="{tests}" failures="{failures}" errors="0"{skipped}>
{cases}  </testsuite>
</testsuites>"#
    );
    fs::write(path, xml).map_err(cannot("write", path))
}

/// Services show the text of a `failure`, or `system-out`, so a test's output is in both.
fn details(run: &RunResult) -> String {
    if let Some(test) = run
        .test
        .as_ref()
        .filter(|it| it.verdict == Verdict::Skipped)
    {
        return format!("<skipped message=\"{}\"/>", xml_text(&test.reason));
    }
    let Some(message) = run.problem().as_deref().map(xml_text) else {
        return String::new();
    };
    let kind = run
        .failures
        .first()
        .map(|first| format!(" type=\"{}\"", xml_text(&first.kind)));
    let stacks = String::from_iter(run.failures.iter().map(|failure| format!("{failure:#}\n")));
    let output = xml_text(&run.output);
    let start = format!("<failure message=\"{message}\"{}", kind.unwrap_or_default());
    match (xml_text(&stacks), output.is_empty()) {
        (stacks, true) if stacks.is_empty() => format!("{start}/>"),
        (stacks, true) => format!("{start}>{stacks}</failure>"),
        (stacks, false) => {
            format!("{start}>{stacks}{output}</failure><system-out>{output}</system-out>")
        }
    }
}
