//! `--format summary`: a table of each file's lines, functions and branches.

use std::io::{self, Write};

use pathlode_tracer::wording::one_line;

use super::table::{HEADINGS, cells, files, missed_lines, missed_outcomes, nothing_counts};
use crate::model::Coverage;

/// That of `100.0%`.
const PERCENTAGE_WIDTH: usize = 6;

pub(super) fn write(coverage: &Coverage, out: &mut impl Write) -> io::Result<()> {
    let files = files(coverage);
    let shares = files.iter().map(|(name, file)| (&**name, file.shares()));
    let mut rows = vec![HEADINGS.map(str::to_owned)];
    rows.extend(
        shares
            .chain([("Total", coverage.shares())])
            .map(|(name, shares)| {
                let [lines, functions, branches] =
                    cells(shares).map(|[count, part]| format!("{count} {part:>PERCENTAGE_WIDTH$}"));
                [name.to_owned(), lines, functions, branches]
            }),
    );
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let [a, b, c, d] = [0, 1, 2, 3].map(|column| width(column).unwrap_or(0));
    for [name, lines, functions, branches] in &rows {
        writeln!(
            out,
            "{name:a$}   {lines:>b$}   {functions:>c$}   {branches:>d$}"
        )?;
    }
    let mut notes = Vec::new();
    for (name, file) in files.iter().filter(|_| coverage.is_patch) {
        let lines = Some(missed_lines(file)).filter(|it| !it.is_empty());
        notes.extend(lines.map(|lines| format!("{name}: not run: {lines}")));
        for (line, text, said) in missed_outcomes(file) {
            let text = if text.is_empty() { "a branch" } else { text };
            notes.push(format!("{name}:{line}: {text} {said}"));
        }
    }
    notes.extend(
        files
            .is_empty()
            .then(|| nothing_counts(coverage).to_owned()),
    );
    notes.extend(coverage.left_out());
    if !notes.is_empty() {
        writeln!(out)?;
    }
    notes
        .iter()
        .try_for_each(|note| writeln!(out, "{}", one_line(note)))
}
