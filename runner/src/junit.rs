//! Writes the results of a replayed suite as JUnit XML, which CI services display.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use askama::Template;
use pathlode_tracer::wording::printable;

use crate::error::{Result, cannot};
use crate::results::RunResult;

/// XML has no way to write most control characters, so names are made printable.
#[derive(Template)]
#[template(
    ext = "xml",
    source = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{{ program }}" tests="{{ runs.len() }}" failures="{{ failures }}" errors="0">
  {%- for run in runs %}
    <testcase classname="{{ program }}" name="{{ self::printable(run.name) }}" time="{{ "{:.3}"|format(run.seconds) }}">
    {%- if let Some(problem) = run.problem() %}<failure message="{{ problem }}"/>{% endif -%}
    </testcase>
  {%- endfor %}
  </testsuite>
</testsuites>
"#
)]
struct Report<'a> {
    program: String,
    runs: &'a [RunResult],
    failures: usize,
}

pub fn write_junit(path: &Path, program: &OsStr, runs: &[RunResult]) -> Result<()> {
    let program = Path::new(program).file_name().unwrap_or_default();
    let report = Report {
        program: printable(&program.to_string_lossy()),
        runs,
        failures: runs.iter().filter_map(RunResult::problem).count(),
    };
    fs::write(path, report.to_string()).map_err(cannot("write", path))
}
