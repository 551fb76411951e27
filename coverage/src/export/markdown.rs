//! `--format markdown`: the summary in GitHub's and GitLab's Markdown.

use std::io::{self, Write};

use pathlode_tracer::wording::one_line;

use super::table::{HEADINGS, cells, files, missed_lines, missed_outcomes, nothing_counts};
use crate::model::Coverage;
use crate::share::Shares;

pub(super) fn write(coverage: &Coverage, out: &mut impl Write) -> io::Result<()> {
    let (files, total) = (files(coverage), coverage.shares());
    let what = if coverage.is_patch {
        "Coverage of the changed lines"
    } else {
        "Coverage"
    };
    if files.is_empty() {
        return writeln!(out, "### {what}\n\n{}", nothing_counts(coverage));
    }
    writeln!(out, "### {what}: {}\n", total.lines.percentage())?;
    writeln!(out, "| {} |\n|---|--:|--:|--:|", HEADINGS.join(" | "))?;
    let mut row = |name: &str, shares: Shares| {
        let cells = cells(shares).map(|[count, part]| format!("{part} ({count})"));
        writeln!(out, "| {name} | {} |", cells.join(" | "))
    };
    for (name, file) in &files {
        // In a table, a backslash before a bar would pair with the one that hides the bar.
        row(
            &code(&name.replace("\\|", "\\ |")).replace('|', "\\|"),
            file.shares(),
        )?;
    }
    row("**Total**", total)?;
    let mut notes = Vec::new();
    for (name, file) in files.iter().filter(|_| coverage.is_patch) {
        let lines = Some(missed_lines(file)).filter(|it| !it.is_empty());
        notes.extend(lines.map(|lines| format!("- {}: not run: {lines}", code(name))));
        for (line, text, said) in missed_outcomes(file) {
            let text = if text.is_empty() {
                "a branch".to_owned()
            } else {
                code(text)
            };
            let said = match said.strip_prefix("never takes ") {
                Some(labels) => format!("never takes {}", code(labels)),
                None => said,
            };
            notes.push(format!(
                "- {}: {text} {said}",
                code(&format!("{name}:{line}"))
            ));
        }
    }
    if !notes.is_empty() {
        writeln!(out, "\n{}", notes.join("\n"))?;
    }
    coverage
        .left_out()
        .map_or(Ok(()), |it| writeln!(out, "\n{it}"))
}

/// A code span, which CommonMark ends only at as many backticks as began it.
fn code(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max();
    let fence = "`".repeat(longest.unwrap_or(0) + 1);
    let pad = if text.contains('`') { " " } else { "" };
    format!("{fence}{pad}{}{pad}{fence}", one_line(text))
}
