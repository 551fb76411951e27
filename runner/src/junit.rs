//! Writes the results of a replayed suite as JUnit XML, which CI services display.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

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
        let (name, seconds, failure) = (xml_text(&run.name), run.seconds, failure(run));
        format!("    <testcase classname=\"{program}\" name=\"{name}\" time=\"{seconds:.3}\">{failure}</testcase>\n")
    }));
    let xml = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{program}" tests="{tests}" failures="{failures}" errors="0">
{cases}  </testsuite>
</testsuites>"#
    );
    fs::write(path, xml).map_err(cannot("write", path))
}

fn failure(run: &RunResult) -> String {
    let Some(message) = run.problem().as_deref().map(xml_text) else {
        return String::new();
    };
    let Some(first) = run.failures.first() else {
        return format!("<failure message=\"{message}\"/>");
    };
    let stacks = String::from_iter(run.failures.iter().map(|failure| format!("{failure:#}\n")));
    let (kind, stacks) = (xml_text(&first.kind), xml_text(&stacks));
    format!("<failure message=\"{message}\" type=\"{kind}\">{stacks}</failure>")
}
