//! `mutation-report.json`, in version 2 of the schema of mutation-testing-elements.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde_json::{Value, json};

use super::summary::short;
use super::{Results, Row};
use crate::mutant::Verdict;

pub(super) fn write(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let files = results.by_file().into_iter().map(|(path, rows)| {
        let source = std::fs::read(path).unwrap_or_default();
        let lines = Vec::from_iter(source.split(|&it| it == b'\n'));
        let language = match path.rsplit('.').next() {
            Some("rs") => "rust",
            Some("c" | "h") => "c",
            _ => "cpp",
        };
        let mutants = Vec::from_iter(rows.iter().map(|row| describe(row, &lines)));
        (short(path), json!({ "language": language, "source": String::from_utf8_lossy(&source), "mutants": mutants }))
    });
    let killers = BTreeSet::from_iter(
        results
            .rows
            .iter()
            .map(|it| &it.1.killed_by)
            .filter(|it| !it.is_empty()),
    );
    let tests = Vec::from_iter(
        killers
            .into_iter()
            .map(|name| json!({ "id": name, "name": name })),
    );
    let report = json!({
        "schemaVersion": "2",
        "thresholds": { "high": 80, "low": 60 },
        "framework": { "name": "Pathlode", "version": env!("CARGO_PKG_VERSION") },
        "files": BTreeMap::from_iter(files),
        "testFiles": { "": { "tests": tests } },
    });
    Ok(serde_json::to_writer(out, &report)?)
}

/// Its viewer counts columns in UTF-16 units, and an end is the first column that is not included.
fn describe((mutant, finding): &Row, lines: &[&[u8]]) -> Value {
    let line = lines
        .get(mutant.line as usize - 1)
        .copied()
        .unwrap_or_default();
    let before = String::from_utf8_lossy(line.get(..mutant.column as usize - 1).unwrap_or(line));
    let through = format!("{before}{}", mutant.original);
    let position = |text: &str| {
        let last = text.rsplit('\n').next().unwrap_or_default();
        json!({ "line": mutant.line as usize + text.matches('\n').count(), "column": last.encode_utf16().count() + 1 })
    };
    json!({
        "id": mutant.id,
        "mutatorName": mutant.operator,
        "replacement": mutant.replacement,
        "location": { "start": position(&before), "end": position(&through) },
        "status": match finding.verdict {
            Verdict::Killed => "Killed",
            Verdict::Timeout => "Timeout",
            Verdict::Survived => "Survived",
            Verdict::Uncovered => "NoCoverage",
            Verdict::Equivalent => "Ignored",
        },
        "statusReason": finding.reason,
        "killedBy": Vec::from_iter(Some(&finding.killed_by).filter(|it| !it.is_empty())),
    })
}
