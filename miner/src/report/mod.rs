//! report.html: the reduction, for a person to judge.

mod curve;
mod dropped;
mod heat_map;
mod source;

use std::cmp::Reverse;
use std::io::{self, Write};

use askama::Template;
use curve::Curve;
use heat_map::HeatMap;
use pathlode_coverage::view::{Link, Page, script_data};

use crate::account::{SoleCoverage, Summary};
use crate::model::{Function, Place};
use crate::reduction::Reduction;
use crate::wording::{counted, percent};

/// How many patterns are listed, and how much of what only one run covers.
const PATTERNS: usize = 100;
const SOLE_FEATURES: usize = 8;

#[derive(Template)]
#[template(path = "mine.html")]
struct Body<'a> {
    figures: Vec<Figure>,
    summary: Summary,
    warnings: Vec<String>,
    curve: Curve,
    heat_map: String,
    heat_map_side: usize,
    /// What similarity compares, such as `106 functions`.
    compared: String,
    threshold: f64,
    /// HTML, as are `heat_map` and `dropped`.
    source: String,
    dropped: String,
    kept: Vec<KeptRow<'a>>,
    patterns: Vec<PatternRow>,
    never_entered: Vec<&'a Function>,
}

struct Figure {
    value: String,
    label: String,
}

struct KeptRow<'a> {
    name: &'a str,
    reason: &'static str,
    is_blind: bool,
    status: String,
    sole: Vec<String>,
    sole_count: usize,
    /// Names and similarities.
    members: Vec<(&'a str, f64)>,
}

struct PatternRow {
    text: String,
    runs: u32,
    events: u64,
}

impl Reduction {
    pub(crate) fn write_report(&self, out: &mut dyn Write) -> io::Result<()> {
        let (summary, clusters) = (self.summary(), self.clusters());
        let heat_map = HeatMap::new(self, &clusters);
        let title = format!(
            "{} of {} kept",
            summary.runs.kept,
            counted(summary.runs.all, "run")
        );
        let subtitle = format!(
            "{} · {}",
            summary
                .binaries
                .first()
                .map_or("Event files", String::as_str),
            self.settings
        );
        let body = Body {
            figures: figures(&summary),
            summary,
            warnings: self.warnings(),
            curve: Curve::new(self),
            heat_map_side: heat_map.names.len(),
            heat_map: script_data("heat-data", &heat_map)?,
            compared: format!("{} {}", self.vectors.width, self.settings.over.unit()),
            threshold: self.settings.threshold,
            source: source::render(self)?,
            dropped: script_data("dropped-data", &dropped::Explanations::new(self))?,
            kept: self.kept_rows(&clusters),
            patterns: self.commonest_patterns(),
            never_entered: self.model.never_entered(),
        };
        let page = Page {
            command: "mine",
            title: &title,
            subtitle: &subtitle,
            body: &body.to_string(),
            script: include_str!("../../templates/mine.js"),
        };
        page.write(out)
    }

    fn kept_rows(&self, clusters: &[Vec<(u32, usize)>]) -> Vec<KeptRow<'_>> {
        let sole_coverage = SoleCoverage::new(self);
        let runs = &self.model.runs;
        let rows = self.selection.kept.iter().map(|&run| {
            let sole = sole_coverage.of(run);
            let members = clusters[run].iter();
            KeptRow {
                name: runs[run].name(),
                reason: self.reason(run),
                is_blind: runs[run].blindness.is_some(),
                status: runs[run]
                    .end
                    .map(|end| end.status.code().to_string())
                    .unwrap_or_default(),
                sole: sole
                    .iter()
                    .take(SOLE_FEATURES)
                    .map(|&feature| self.model.phrase(feature))
                    .collect(),
                sole_count: sole.len(),
                members: members
                    .map(|&(distance, member)| {
                        (runs[member].name(), self.vectors.similarity(distance))
                    })
                    .collect(),
            }
        });
        rows.collect()
    }

    /// A call that makes no calls is only a function, so those are left out while there are others.
    fn commonest_patterns(&self) -> Vec<PatternRow> {
        let patterns = &self.model.patterns;
        let mut ranks: Vec<u32> = (0..patterns.len())
            .filter(|&rank| patterns.get(rank).call_count > 0)
            .collect();
        if ranks.is_empty() {
            ranks.extend(0..patterns.len());
        }
        ranks.sort_by_key(|&rank| Reverse((patterns.get(rank).runs, patterns.get(rank).events)));
        let rows = ranks.into_iter().take(PATTERNS).map(|rank| PatternRow {
            text: patterns.describe(rank, &self.model.catalogue),
            runs: patterns.get(rank).runs,
            events: patterns.get(rank).events,
        });
        rows.collect()
    }
}

fn link_to(place: &Place) -> Link {
    Link::to_line(&place.file, place.line)
}

fn figures(summary: &Summary) -> Vec<Figure> {
    let dropped = summary.runs.all - summary.runs.kept;
    let mut figures = vec![Figure {
        value: percent(dropped as f64, summary.runs.all as f64),
        label: format!("fewer runs: {dropped} dropped"),
    }];
    let calls = summary.calls;
    figures.push(Figure {
        value: percent((calls.all - calls.kept) as f64, calls.all as f64),
        label: "fewer calls".to_owned(),
    });
    let kinds = [
        (summary.functions, "functions"),
        (summary.outcomes, "branch outcomes"),
    ];
    figures.extend(
        kinds
            .iter()
            .filter(|(tally, _)| tally.all > 0)
            .map(|(tally, noun)| Figure {
                value: percent(tally.kept as f64, tally.all as f64),
                label: format!("of the {} {noun} reached are still covered", tally.all),
            }),
    );
    figures
}
