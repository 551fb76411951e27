//! The figures of a reduction, and the lines that tell them.

use std::collections::BTreeSet;

use pathlode_source::bare_name;
use serde::Serialize;

use crate::bits::DenseBits;
use crate::model::{Catalogue, CountRange, Point, Run};
use crate::reduce::{Feature, endings_of};
use crate::reduction::Reduction;
use crate::settings::{Over, Preserve};
use crate::wording::{counted, listed, percent};

/// A line of the summary names this many functions at most.
const NAMES: usize = 5;

/// How much of something all the runs have, and how much of that the kept runs have.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tally<T = u64> {
    pub all: T,
    pub kept: T,
}

/// What a reduction saved, preserved and lost.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    pub threshold: f64,
    pub over: Over,
    pub preserve: Preserve,
    /// The binaries that the runs entered, each with its build id.
    pub binaries: Vec<String>,
    pub runs: Tally,
    /// How many runs the threshold would keep if nothing were preserved.
    pub kept_by_threshold_alone: usize,
    /// How many runs it takes to lose nothing that is preserved, or with `none`, by default.
    pub kept_to_lose_nothing: usize,
    /// Wall time while traced, much of which may be the cost of tracing. Event files have none.
    pub seconds: Option<Tally<f64>>,
    pub events: u64,
    /// After repeat elimination.
    pub reduced_events: u64,
    pub patterns: u32,
    pub functions: Tally,
    pub outcomes: Tally,
    /// Pairs of an outcome and a range of counts.
    pub count_ranges: Tally,
    /// Distinct exit statuses, crashes and time-outs.
    pub endings: Tally,
    pub functions_in_binaries: usize,
    pub outcomes_in_binaries: usize,
    pub lost_functions: Vec<String>,
    pub lost_endings: Vec<String>,
    pub functions_never_entered: Vec<String>,
    /// Also those of functions that do not count.
    pub calls: Tally,
    pub source_lines: Tally,
    /// How many of `outcomes_in_binaries` are further copies of an outcome of the source.
    pub copied_outcomes: usize,
    /// What does not count, each kind in words.
    pub left_out: Vec<String>,
}

impl Reduction {
    pub fn summary(&self) -> Summary {
        let model = &self.model;
        let endings = |runs: &mut dyn Iterator<Item = &Run>| {
            runs.flat_map(endings_of).collect::<BTreeSet<_>>()
        };
        let (all_endings, kept_endings) =
            (endings(&mut model.runs.iter()), endings(&mut self.kept()));
        let seconds = |run: &Run| Some(run.end?.duration.as_secs_f64());
        let functions = DenseBits::union_of(self.kept().map(|run| &run.functions));
        let counts = DenseBits::union_of(self.kept().map(|run| &run.counts));
        let outcomes = (0..model.outcome_ranks.len())
            .filter(|&rank| CountRange::all().any(|range| counts.contains(range.bit(rank))));
        let lost_functions =
            (0..model.function_ranks.len()).filter(|&rank| !functions.contains(rank));
        let tally = |all: usize, kept: usize| Tally {
            all: all as u64,
            kept: kept as u64,
        };
        let points = DenseBits::union_of(self.kept().map(|run| &run.points));
        let lines = (0..model.point_ranks.len())
            .filter(|&rank| matches!(model.point(rank), Point::Line(_)));
        let calls = |run: &Run| run.events / 2;
        Summary {
            threshold: self.settings.threshold,
            over: self.settings.over,
            preserve: self.settings.preserve,
            binaries: model
                .catalogue
                .builds
                .iter()
                .map(ToString::to_string)
                .collect(),
            runs: tally(model.runs.len(), self.selection.kept.len()),
            kept_by_threshold_alone: self.selection.kept_by_threshold_alone,
            kept_to_lose_nothing: self.selection.kept_by_cover_alone,
            seconds: (!all_endings.is_empty()).then(|| Tally {
                all: model.runs.iter().filter_map(seconds).sum(),
                kept: self
                    .kept()
                    .filter_map(seconds)
                    .fold(0.0, |sum, seconds| sum + seconds),
            }),
            events: model.runs.iter().map(|run| run.events).sum(),
            reduced_events: model.runs.iter().map(|run| run.reduced_events).sum(),
            patterns: model.patterns.len(),
            functions: tally(
                model.function_ranks.len() as usize,
                functions.len() as usize,
            ),
            outcomes: tally(model.outcome_ranks.len() as usize, outcomes.count()),
            count_ranges: tally(
                DenseBits::union_of(model.runs.iter().map(|run| &run.counts)).len() as usize,
                counts.len() as usize,
            ),
            endings: tally(all_endings.len(), kept_endings.len()),
            functions_in_binaries: model.catalogue.functions.len(),
            outcomes_in_binaries: model.catalogue.outcomes.len(),
            lost_functions: lost_functions
                .map(|rank| model.function(rank).name.clone())
                .collect(),
            lost_endings: all_endings
                .difference(&kept_endings)
                .map(|&ending| model.phrase(Feature::Ending(ending)))
                .collect(),
            functions_never_entered: model
                .never_entered()
                .iter()
                .map(|function| function.name.clone())
                .collect(),
            calls: Tally {
                all: model.runs.iter().map(calls).sum(),
                kept: self.kept().map(calls).sum(),
            },
            source_lines: tally(
                lines.clone().count(),
                lines.filter(|&rank| points.contains(rank)).count(),
            ),
            copied_outcomes: model.catalogue.copied_outcomes,
            left_out: left_out(&model.catalogue),
        }
    }
}

fn left_out(catalogue: &Catalogue) -> Vec<String> {
    let it = &catalogue.left_out;
    let kinds = [
        (
            it.toolchain_files.len(),
            "file",
            "of the system, the compiler or a registry",
        ),
        (
            it.test_files.len(),
            "file",
            "of the tests and their framework",
        ),
        (it.case_lines.len(), "line", "of tests in other files"),
        (it.filtered_files.len(), "file", "by your options"),
        (it.marked_lines.len(), "line", "marked with EXCL comments"),
        (
            it.placeless_functions.len(),
            "function",
            "without a source line",
        ),
    ];
    let kinds = kinds.iter().filter(|kind| kind.0 > 0);
    let kinds = kinds.map(|(count, noun, what)| format!("{} {what}", counted(count, noun)));
    let jumps = it
        .has_added_jumps
        .then(|| "the jumps that the compiler added".to_owned());
    kinds.chain(jumps).collect()
}

impl Summary {
    /// The summary in sentences, one a line.
    pub fn lines(&self) -> Vec<String> {
        let lines = [
            Some(self.saving()),
            Some(self.what_decided()),
            self.preserved(),
            self.lost(),
            self.unreached(),
            (self.copied_outcomes > 0 && self.outcomes.all > 0).then(|| {
                format!(
                    "The {} branch outcomes are copies of {} in the source; --merge-copies counts each once.",
                    self.outcomes_in_binaries,
                    self.outcomes_in_binaries - self.copied_outcomes
                )
            }),
            (!self.left_out.is_empty()).then(|| format!("Left out: {}.", self.left_out.join("; "))),
            (self.binaries.len() > 1)
                .then(|| format!("The runs span {}.", listed(&self.binaries, NAMES))),
            Some(format!(
                "Folding loops{} left {} of {}, in {}.",
if self.left_out.is_empty() { "" } else { " in the code that counts" },
                self.reduced_events,
                counted(self.events, "event"),
                counted(self.patterns, "pattern")
            )),
        ];
        lines.into_iter().flatten().collect()
    }

    fn saving(&self) -> String {
        let Tally { all, kept } = self.runs;
        // The time that a run would take untraced is not known, but its calls are the same.
        let calls = self.calls;
        let share = (kept < all && calls.all > 0).then(|| {
            let share = percent((calls.all - calls.kept) as f64, calls.all as f64);
            format!(", which made {share} of the calls")
        });
        format!(
            "Kept {kept} of {} and dropped {}{}.",
            counted(all, "run"),
            all - kept,
            share.unwrap_or_default()
        )
    }

    fn what_decided(&self) -> String {
        let goal = match self.preserve {
            Preserve::None | Preserve::Counts => "lose nothing".to_owned(),
            level => format!("lose nothing that --preserve {} names", level.name()),
        };
        format!(
            "The threshold alone ({} over {}) would keep {}; it takes {} to {goal}.",
            self.threshold,
            self.over.name(),
            self.kept_by_threshold_alone,
            self.kept_to_lose_nothing,
        )
    }

    fn kinds(&self) -> [(Tally, &'static str); 5] {
        [
            (self.functions, "function"),
            (self.source_lines, "line"),
            (self.outcomes, "branch outcome"),
            (self.count_ranges, "count range"),
            (self.endings, "ending"),
        ]
    }

    fn preserved(&self) -> Option<String> {
        let whole = self
            .kinds()
            .into_iter()
            .filter(|(tally, _)| tally.all > 0 && tally.kept == tally.all);
        let mut parts: Vec<String> = whole
            .map(|(tally, noun)| counted(tally.all, noun))
            .collect();
        if self.preserve == Preserve::Peaks && self.count_ranges.kept < self.count_ranges.all {
            parts.push("each outcome's highest count range".into());
        }
        let blind =
            self.preserve > Preserve::Functions && self.outcomes.all + self.source_lines.all == 0;
        let caveat = if blind {
            " The runs hold no branches, so nothing finer could be preserved."
        } else {
            ""
        };
        (!parts.is_empty()).then(|| format!("Preserved in full: {}.{caveat}", parts.join(", ")))
    }

    fn lost(&self) -> Option<String> {
        let names: [&[String]; 5] = [&self.lost_functions, &[], &[], &[], &self.lost_endings];
        let partial = self
            .kinds()
            .into_iter()
            .zip(names)
            .filter(|((tally, _), _)| tally.kept < tally.all);
        let parts: Vec<String> = partial
            .map(|((tally, noun), names)| {
                format!(
                    "{} of {}{}",
                    tally.all - tally.kept,
                    counted(tally.all, noun),
                    examples(names)
                )
            })
            .collect();
        (!parts.is_empty()).then(|| {
            format!(
                "Lost with --preserve {}: {}.",
                self.preserve.name(),
                parts.join(", ")
            )
        })
    }

    fn unreached(&self) -> Option<String> {
        if self.binaries.is_empty() {
            return None;
        }
        let names = &self.functions_never_entered;
        let functions = (
            names.len(),
            self.functions_in_binaries,
            "function",
            examples(&short_names(names)),
        );
        let untaken = self.outcomes_in_binaries - self.outcomes.all as usize;
        let outcomes = (
            untaken,
            self.outcomes_in_binaries,
            "branch outcome",
            String::new(),
        );
        let kinds = [functions]
            .into_iter()
            .chain((self.outcomes.all > 0).then_some(outcomes));
        let (missed, whole): (Vec<_>, Vec<_>) = kinds.partition(|kind| kind.0 > 0);
        let missed = Vec::from_iter(missed.iter().map(|(count, all, noun, examples)| {
            format!("{count} of {}{examples}", counted(all, noun))
        }));
        let whole = Vec::from_iter(whole.iter().map(|kind| format!("every {}", kind.2)));
        Some(match missed.is_empty() {
            true => format!("The runs reach {}.", whole.join(" and ")),
            false => format!("No run reaches {}.", missed.join(", or ")),
        })
    }
}

/// Without the parameters, which in C++ would fill the line, and each once.
fn short_names(names: &[String]) -> Vec<String> {
    let short = |name: &String| match name.ends_with(')') || name.ends_with(") const") {
        true => Some(bare_name(name))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| name.clone()),
        false => name.clone(),
    };
    let mut names = Vec::from_iter(names.iter().map(short));
    names.dedup();
    names
}

fn examples(names: &[String]) -> String {
    if names.is_empty() {
        String::new()
    } else {
        format!(" ({})", listed(names, NAMES))
    }
}
