//! Turns rows into marks on the source: what was covered before, added, proved, and what is left.

use pathlode_coverage::view::{Mark, Standing, Tone};
use pathlode_tracer::wording::counted;

use super::miss;
use crate::goals::{Row, TargetKind, Verdict};

pub(super) const BEFORE: &str = "before";
pub(super) const ADDED: &str = "added";
pub(super) const PROVED: &str = "proved";
pub(super) const LEFT: &str = "left";
pub(super) const CRASH: &str = "crash";

#[rustfmt::skip]
pub(super) const STANDINGS: &[Standing] = &[
    Standing { name: BEFORE, symbol: '●', tone: Tone::Earlier, meaning: "covered by the runs that you gave", is_counted: true },
    Standing { name: ADDED, symbol: '✚', tone: Tone::Good, meaning: "covered by a generated test", is_counted: true },
    Standing { name: PROVED, symbol: '✕', tone: Tone::Proved, meaning: "infeasible, so that no input covers it", is_counted: true },
    Standing { name: LEFT, symbol: '○', tone: Tone::Warn, meaning: "neither covered nor proved", is_counted: true },
    Standing { name: CRASH, symbol: '▲', tone: Tone::Bad, meaning: "an input fails or hangs here", is_counted: false },
];

/// The standing of a row that was not covered before the search.
pub(super) fn standing(row: &Row) -> &'static str {
    match row.verdict {
        Some(Verdict::Covered) => ADDED,
        Some(Verdict::Infeasible) => PROVED,
        _ => LEFT,
    }
}

/// `test` is the position of the row's test, if the folder has it.
pub(super) fn mark(row: &Row, standing: &'static str, test: Option<usize>) -> Mark {
    let mut notes = Vec::new();
    if let (Some(variable), Some(line)) = (&row.variable, row.def_line) {
        notes.push(format!(
            "A {} of {variable}, defined on line {line}.",
            row.kind
        ));
    }
    if let Some(name) = &row.test {
        let finder = row.strategy.filter(|_| standing == ADDED);
        let finder = finder.map(|strategy| format!(", which the strategy “{strategy}” found"));
        let name = match &row.other_test {
            Some(other) => format!("{name} as true and {other} as false"),
            None => name.clone(),
        };
        notes.push(format!("Covered by {name}{}.", finder.unwrap_or_default()));
    }
    if let Some(verdict) = row.verdict.filter(|_| !row.reasons.is_empty()) {
        notes.push(format!(
            "Its verdict is {verdict}: {}.",
            row.reason().trim_end_matches('.')
        ));
    }
    notes.extend(row.obstacle.as_ref().and_then(miss::as_sentence));
    if let Some(obstacle) = row.obstacle.as_ref().filter(|it| it.behind > 0) {
        let behind = counted(obstacle.behind, "instruction");
        notes.push(format!("Behind it: {behind} that never ran."));
    }
    let way = (row.kind == TargetKind::Branch).then(|| row.target.rsplit(':').next());
    let label = row.variable.as_deref().or(row.sense.as_deref());
    Mark {
        id: row.target.clone(),
        standing,
        line: row.line.unwrap_or(0),
        column: row.column,
        condition: row.condition.clone(),
        label: label.or(way.flatten()).unwrap_or_default().to_owned(),
        notes,
        variable: row.variable.clone(),
        related_line: row.def_line,
        test,
        ..Mark::default()
    }
}

/// Puts the outcomes of one condition together, true before false and `default` last.
pub(super) fn sort(marks: &mut [Mark]) {
    marks.sort_by_cached_key(|mark| {
        let label = mark.label.clone();
        let is_two_way = matches!(&*label, "true" | "false" | "jump" | "fall");
        // The conditions of a macro share a column. The ids of a line's jumps count up from `#2`.
        let jump = mark
            .id
            .rsplit(':')
            .nth(1)
            .and_then(|line| line.split_once('#'));
        let jump = jump.and_then(|(_, number)| number.parse::<u32>().ok());
        let way = match is_two_way {
            true => (
                usize::from(label == "false" || label == "fall"),
                String::new(),
            ),
            false if label == "default" => (usize::MAX, label),
            false if mark.condition.is_some() => (label.len(), label),
            false => (usize::MAX, String::new()),
        };
        (
            mark.line,
            mark.column.unwrap_or(u32::MAX),
            jump.filter(|_| is_two_way),
            way,
        )
    });
}
