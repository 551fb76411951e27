//! `report.html`: the score by file, each mutant at its line, and the survivors as diffs.

use std::io::{self, Write};

use askama::Template;
use pathlode_coverage::Share;
use pathlode_coverage::view::{
    Exhibit, Link, Mark, Page, SourceFile, SourceView, Standing, Test, Tone,
};
use pathlode_tracer::wording::counted;

use super::summary::short;
use super::{Results, Row, Tally};
use crate::mutant::{Mutant, Verdict, phrase};

#[rustfmt::skip]
const STANDINGS: &[Standing] = &[
    Standing { name: "killed", symbol: '●', tone: Tone::Good, meaning: "a test fails", is_counted: true },
    Standing { name: "timeout", symbol: '◆', tone: Tone::Good, meaning: "a test no longer ends", is_counted: true },
    Standing { name: "survived", symbol: '✕', tone: Tone::Bad, meaning: "tests reach it, and none notices", is_counted: true },
    Standing { name: "uncovered", symbol: '○', tone: Tone::Warn, meaning: "no test reaches it", is_counted: true },
    Standing { name: "equivalent", symbol: '≡', tone: Tone::Proved, meaning: "proved to change nothing", is_counted: false },
];

/// Of a longer line or edit, a diff shows so many characters.
const LONGEST: usize = 600;

#[derive(Template)]
#[template(path = "mutate.html")]
struct Body<'a> {
    score: Share,
    counts: Vec<(usize, &'static str)>,
    notes: Vec<String>,
    survivors: Vec<Survivor<'a>>,
    left_out: &'a [(String, String)],
    /// HTML.
    source: String,
}

struct Survivor<'a> {
    place: String,
    link: Link,
    function: &'a str,
    diff: [String; 2],
    reason: &'a str,
}

pub(super) fn write(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let mut view = SourceView {
        standings: STANDINGS,
        share_names: &["Mutants caught"],
        run_noun: "test",
        ..SourceView::default()
    };
    let mut survivors = Vec::new();
    for (path, rows) in results.by_file() {
        let text = std::fs::read(path).unwrap_or_default();
        let lines = Vec::from_iter(text.split(|&it| it == b'\n'));
        let mut file = SourceFile {
            shares: vec![Tally::of(rows.iter()).score()],
            ..SourceFile::default()
        };
        for row @ (mutant, finding) in rows {
            let diff = diff(mutant, &lines);
            file.marks.push(mark(row, view.tests.len()));
            view.tests.push(Test {
                name: mutant.id.clone(),
                inputs: vec![Exhibit::new("The edit", diff.join("\n"))],
                ..Test::default()
            });
            survivors.extend((finding.verdict == Verdict::Survived).then(|| Survivor {
                place: format!("{}:{}", short(path), mutant.line),
                link: Link::to_mark(path, &mutant.id),
                function: &mutant.function,
                diff,
                reason: &finding.reason,
            }));
        }
        view.files.insert(path.to_owned(), file);
    }
    let body = Body {
        score: results.score(),
        counts: Tally::of(results.rows.iter())
            .0
            .into_iter()
            .zip(Verdict::ALL.map(Verdict::name))
            .collect(),
        notes: results.caveats(),
        survivors,
        left_out: &results.left_out,
        source: if view.files.is_empty() {
            String::new()
        } else {
            view.render()?
        },
    };
    let page = Page {
        command: "mutate",
        title: &results.headline(),
        subtitle: &format!("by {}", counted(results.tests, "test")),
        body: &body.render().map_err(io::Error::other)?,
        script: "",
    };
    page.write(out)
}

fn cut(text: &str, length: usize) -> String {
    match text.char_indices().nth(length) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn mark((mutant, finding): &Row, edit: usize) -> Mark {
    let killer =
        (!finding.killed_by.is_empty()).then(|| format!("Killed by {}.", finding.killed_by));
    Mark {
        id: mutant.id.clone(),
        standing: finding.verdict.name(),
        line: mutant.line,
        column: Some(mutant.column),
        condition: Some(cut(&phrase(&mutant.original), 80)),
        label: match mutant.replacement.starts_with("(void)0")
            || mutant.replacement.starts_with("if false {")
        {
            true => "deleted".to_owned(),
            false => format!("→ {}", cut(&phrase(&mutant.replacement), 40)),
        },
        notes: killer
            .into_iter()
            .chain(Some(finding.reason.clone()).filter(|it| !it.is_empty()))
            .collect(),
        test: Some(edit),
        ..Mark::default()
    }
}

/// The whole lines as they are and as they would be, each behind its sign.
fn diff(mutant: &Mutant, lines: &[&[u8]]) -> [String; 2] {
    let (first, count) = (
        mutant.line as usize - 1,
        mutant.original.matches('\n').count() + 1,
    );
    let whole = lines
        .get(first..first + count)
        .unwrap_or_default()
        .join(&b'\n');
    let around = whole.split_at_checked(mutant.column as usize - 1);
    let around = around
        .and_then(|(before, rest)| Some((before, rest.strip_prefix(mutant.original.as_bytes())?)));
    let [before, after] = <[_; 2]>::from(around.unwrap_or_default()).map(String::from_utf8_lossy);
    let before = &before[before.floor_char_boundary(before.len().saturating_sub(LONGEST / 4))..];
    [('-', &mutant.original), ('+', &mutant.replacement)].map(|(sign, text)| {
        let text = cut(
            &format!("{}{text}{}", before.trim_start(), after.trim_end()),
            LONGEST,
        );
        Vec::from_iter(text.lines().map(|line| format!("{sign} {line}"))).join("\n")
    })
}
