//! Writes the results of a replayed suite as JUnit XML, which CI services display.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use crate::error::{Result, cannot};
use crate::results::RunResult;

pub fn write_junit(path: &Path, program: &OsStr, runs: &[RunResult]) -> Result<()> {
    let program = Path::new(program).file_name().unwrap_or_default();
    let program = escape(&program.to_string_lossy());
    let (tests, failures) = (
        runs.len(),
        runs.iter().filter_map(RunResult::problem).count(),
    );
    let cases = String::from_iter(runs.iter().map(|run| {
        let (name, seconds, failure) = (escape(&run.name), run.seconds, failure(run));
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
    let Some(message) = run.problem().as_deref().map(escape) else {
        return String::new();
    };
    let Some(first) = run.failures.first() else {
        return format!("<failure message=\"{message}\"/>");
    };
    let stacks = String::from_iter(run.failures.iter().map(|failure| format!("{failure:#}\n")));
    let (kind, stacks) = (escape(&first.kind), escape(&stacks));
    format!("<failure message=\"{message}\" type=\"{kind}\">{stacks}</failure>")
}

/// What XML 1.0 has no way to write (its section 2.2) is spelled out, as are other controls.
fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '&' | '\'' | '<' | '>' | '\t' | '\n' => format!("&#{};", u32::from(c)),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => c.escape_default().collect(),
        _ => c.into(),
    };
    text.chars().map(escape).collect()
}
