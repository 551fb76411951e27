//! Finds where the traces are blind, so that the reduction deserves less trust.

use std::collections::{BTreeMap, BTreeSet};

use crate::fold::{DEEP, MAX_PATTERNS};
use crate::model::{Blindness, Model, Run};
use crate::reduce::endings_of;
use crate::reduction::Reduction;
use crate::wording::{counted, listed};

/// How many warnings of a kind are given in full: about a file that needs care, and about others.
const FILES_IN_FULL: usize = 20;
const OTHERS_IN_FULL: usize = 3;
/// A warning names this many runs at most.
const NAMES: usize = 5;

impl Reduction {
    /// What the traces do not show, each with the runs concerned and the next step.
    pub fn warnings(&self) -> Vec<String> {
        let model = &self.model;
        let mut warnings = blind_runs(model);
        warnings.extend(runs_without_branches(model));
        let unused = model.unused_patterns.iter();
        warnings.extend(unused.map(|pattern| format!("{pattern} matches no source file")));
        warnings.extend(mixed_versions(model));
        let scope = &self.settings.scope;
        if scope.diff.is_some() && model.catalogue.builds.is_empty() {
            warnings.push("event files name no source lines, so --diff has no effect".into());
        }
        warnings.extend(abridged(
            unsteady_commands(model),
            OTHERS_IN_FULL,
            "more command",
            "had runs that differ",
        ));
        let notes = model.warnings.iter().map(|(text, runs)| {
            format!(
                "while recording {}: {text}",
                listed(runs.iter().map(|&run| model.runs[run].name()), NAMES)
            )
        });
        warnings.extend(abridged(
            notes.collect(),
            OTHERS_IN_FULL,
            "more warning",
            "came from recording",
        ));
        let deep = (0..model.patterns.len()).filter(|&rank| model.patterns.get(rank).is_deep);
        if let count @ 1.. = deep.count() {
            warnings.push(format!(
                "calls nest more than {DEEP} deep, so patterns.csv leaves out {} of the inner levels; \
                 the choice of runs does not depend on that",
                counted(count, "pattern")
            ));
        }
        if model.patterns.overflowed {
            warnings.push(format!(
                "the runs hold more than {MAX_PATTERNS} patterns, so patterns.csv lists only the first, and may \
                 count too few runs for them; the choice of runs does not depend on that"
            ));
        }
        warnings
    }
}

fn abridged(mut warnings: Vec<String>, limit: usize, noun: &str, rest: &str) -> Vec<String> {
    if warnings.len() > limit {
        let more = warnings.drain(limit..).count();
        warnings.push(format!("{} {rest}", counted(more, noun)));
    }
    warnings
}

fn blind_runs(model: &Model) -> Vec<String> {
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    let of_tests = [Blindness::Failed, Blindness::Skipped, Blindness::Unrecorded];
    let tests = of_tests.iter().filter_map(|kind| {
        let runs = model
            .runs
            .iter()
            .filter(|run| run.blindness.as_ref() == Some(kind));
        let names = Vec::from_iter(runs.map(Run::name));
        let count = counted(names.len(), &format!("{} test", kind.name()));
        (!names.is_empty()).then(|| {
            format!(
                "kept {count} without knowing what {} ({})",
                if names.len() == 1 {
                    "it covers"
                } else {
                    "they cover"
                },
                listed(&names, NAMES)
            )
        })
    });
    for run in &model.runs {
        if let Some(blindness) = run.blindness.as_ref().filter(|it| !of_tests.contains(it)) {
            let warning = format!(
                "{} is kept, since what it covers is not known. {}: {blindness}",
                run.name(),
                run.source.path.display()
            );
            by_kind.entry(blindness.name()).or_default().push(warning);
        }
    }
    let kinds = by_kind.into_iter();
    kinds
        .flat_map(|(kind, warnings)| {
            abridged(
                warnings,
                FILES_IN_FULL,
                "more run",
                &format!("kept with the reason `{kind}`: see runs.csv"),
            )
        })
        .chain(tests)
        .collect()
}

fn runs_without_branches(model: &Model) -> Option<String> {
    let branchless = model
        .runs
        .iter()
        .filter(|run| !run.has_branches && run.blindness.is_none());
    let names = listed(branchless.map(Run::name), NAMES);
    (model.has_branches() && !names.is_empty()).then(|| {
        format!(
            "no branches were recorded for {names}, so only functions and exit statuses are preserved for them; \
             record them again without --no-branches"
        )
    })
}

fn mixed_versions(model: &Model) -> Option<String> {
    let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
    for (path, version) in model.catalogue.builds.iter().flat_map(|it| &it.sources) {
        versions.entry(path).or_default().insert(version);
    }
    versions.retain(|_, versions| versions.len() > 1);
    (!versions.is_empty()).then(|| {
        format!(
            "the binaries are not known to be built from one version of {}, so what each covers there \
             is preserved apart; build and record them again, or say with --path-map where the sources are",
            listed(versions.keys(), OTHERS_IN_FULL)
        )
    })
}

/// Runs with the same arguments and inputs that did not cover the same.
fn unsteady_commands(model: &Model) -> Vec<String> {
    let mut commands = BTreeMap::<_, Vec<&Run>>::new();
    for run in model.runs.iter().filter(|run| run.blindness.is_none()) {
        if let Some(command) = run.command {
            commands
                .entry((command, run.has_branches))
                .or_default()
                .push(run);
        }
    }
    let unsteady = commands.values().filter_map(|runs| {
        let first = runs[0];
        let (other, what) = runs.iter().find_map(|&other| Some((other, difference(first, other)?)))?;
        Some(format!(
            "{} and {} are runs of one command with the same inputs, yet differ in {what}; the program depends on \
             something that is not recorded, such as the environment, the time or addresses, so a kept run may \
             cover less when it is run again",
            first.name(),
            other.name()
        ))
    });
    let mut warnings: Vec<String> = unsteady.collect();
    warnings.sort();
    warnings
}

fn difference(a: &Run, b: &Run) -> Option<&'static str> {
    if endings_of(a).ne(endings_of(b)) {
        Some("how they end")
    } else if a.functions != b.functions {
        Some("the functions they enter")
    } else if !a.outcomes().eq(b.outcomes()) {
        Some("the branches they take")
    } else if a.points != b.points {
        Some("the lines they reach")
    } else {
        (a.counts != b.counts).then_some("how often they take some branches")
    }
}
