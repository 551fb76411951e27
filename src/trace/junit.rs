//! Writes the results of a replayed suite as JUnit XML, which CI services display.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::Context;
use askama::Template;

use super::results::RunResult;
use crate::console::printable;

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

pub(super) fn write(path: &Path, program: &OsStr, runs: &[RunResult]) -> anyhow::Result<()> {
    let program = printable(
        &Path::new(program)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy(),
    );
    let failures = runs.iter().filter_map(RunResult::problem).count();
    let xml = Report {
        program,
        runs,
        failures,
    }
    .render()?;
    fs::write(path, xml).with_context(|| format!("cannot write {}", path.display()))
}
