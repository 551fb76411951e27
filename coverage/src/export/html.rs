//! `--format html`: one page with a table of files, their source, and the runs that reach each line.

use std::io::{self, Write};

use askama::Template;
use pathlode_tracer::format::ListedRun;
use pathlode_tracer::wording::counted;

use super::table::{HEADINGS, nothing_counts};
use crate::builds::Hits;
use crate::model::{Coverage, FileCoverage};
use crate::share::{Share, Shares};
use crate::view::{Line, Mark, Page, RunSets, SourceFile, SourceView, Standing, Test, Tone};

const COVERED: &str = "covered";
const MISSED: &str = "missed";

#[rustfmt::skip]
const STANDINGS: &[Standing] = &[
    Standing { name: COVERED, symbol: '●', tone: Tone::Good, meaning: "a run has this outcome, or calls this function", is_counted: true },
    Standing { name: MISSED, symbol: '○', tone: Tone::Bad, meaning: "none does", is_counted: true },
];

#[derive(Template)]
#[template(path = "coverage.html")]
struct Body {
    figures: Vec<(String, Share)>,
    notes: Vec<String>,
    /// HTML.
    source: String,
}

pub(super) fn write(
    coverage: &Coverage,
    runs: &[ListedRun],
    out: &mut impl Write,
) -> io::Result<()> {
    let test = |listed: &ListedRun| {
        Test::of_run(
            &listed.name,
            &listed.run,
            listed.origin.as_ref(),
            &listed.path,
        )
    };
    let mut view = SourceView {
        standings: STANDINGS,
        share_names: &HEADINGS[1..],
        tests: runs.iter().map(test).collect(),
        run_noun: "run",
        ..SourceView::default()
    };
    for (path, file) in &coverage.files {
        let file = annotate(file, &mut view.run_sets);
        view.files.insert(path.to_string(), file);
    }
    let (shares, is_empty) = (coverage.shares(), coverage.files.is_empty());
    let names = HEADINGS[1..].iter().map(|name| name.to_lowercase());
    let nothing = is_empty.then(|| nothing_counts(coverage).to_owned());
    let body = Body {
        figures: names.zip(listed(shares)).collect(),
        notes: nothing.into_iter().chain(coverage.left_out()).collect(),
        source: match is_empty {
            true => String::new(),
            false => view.render()?,
        },
    };
    let noun = if coverage.is_patch {
        "changed line"
    } else {
        "line"
    };
    let Share { covered, all } = shares.lines;
    let page = Page {
        command: "trace",
        title: &format!("{covered} of {} ran", counted(all, noun)),
        subtitle: &subtitle(runs),
        body: &body.render().map_err(io::Error::other)?,
        script: "",
    };
    page.write(out)
}

fn listed(shares: Shares) -> [Share; 3] {
    [shares.lines, shares.functions, shares.branches]
}

fn subtitle(runs: &[ListedRun]) -> String {
    let mut programs = Vec::from_iter(runs.iter().map(|listed| &listed.run.program));
    programs.sort_unstable();
    programs.dedup();
    let programs = match programs[..] {
        [program] => program.display().to_string(),
        _ => counted(programs.len(), "program"),
    };
    format!("{} of {programs}", counted(runs.len(), "run"))
}

fn annotate(coverage: &FileCoverage, sets: &mut RunSets) -> SourceFile {
    let mut set = |hits: &Hits| sets.of(&Vec::from_iter(hits.runs().map(|run| run as u32)));
    let lines = coverage.lines.iter();
    let mut file = SourceFile {
        state: Some(coverage.file.state),
        lines: (lines.map(|(&number, hits)| (number, Line(hits.count, set(hits))))).collect(),
        shares: listed(coverage.shares()).into(),
        ..SourceFile::default()
    };
    let mut mark = |hits: &Hits| Mark {
        standing: if hits.count > 0 { COVERED } else { MISSED },
        count: Some(hits.count),
        runs: Some(set(hits)),
        ..Mark::default()
    };
    for function in &coverage.functions {
        file.add_function(function.line, &function.name, mark(&function.calls));
    }
    for condition in &coverage.conditions {
        let outcomes = condition.outcomes.iter();
        let outcomes = outcomes.map(|(sense, hits)| (sense.as_ref(), mark(hits)));
        let place = (condition.key.line, condition.key.column);
        file.add_condition(place, &condition.text, outcomes);
    }
    file
}
