//! What the terminal is told of the results.

use std::collections::BTreeMap;
use std::path::Path;

use pathlode_tracer::wording::{counted, listed, one_line};

use super::{Results, Tally};
use crate::mutant::Verdict;

/// So many files are listed, those with the most missed mutants first, and so many survivors.
const FILES_SHOWN: usize = 20;
const SURVIVORS_SHOWN: usize = 5;
const WIDTH: usize = 110;

/// From the current folder, if it lies within.
pub(super) fn short(file: &str) -> &str {
    let within = std::env::current_dir()
        .ok()
        .and_then(|here| Path::new(file).strip_prefix(here).ok()?.to_str());
    within.unwrap_or(file)
}

impl Results {
    pub(super) fn headline(&self) -> String {
        let score = self.score();
        format!(
            "{} of {} caught",
            score.covered,
            counted(score.all, "mutant")
        )
    }

    pub(super) fn caveats(&self) -> Vec<String> {
        let unjudged = self.planned - self.rows.len();
        let caveats = [
            (unjudged > 0).then(|| {
                format!(
                    "It was interrupted with {} to go; add --resume to judge the rest.",
                    counted(unjudged, "mutant")
                )
            }),
            (self.unrecorded > 0).then(|| {
                format!(
                    "{} with no recorded code, such as doc tests, took no part.",
                    counted(self.unrecorded, "test")
                )
            }),
            (!self.left_out.is_empty()).then(|| {
                format!(
                    "What only the {} left out would reach counts as uncovered.",
                    counted(self.left_out.len(), "test")
                )
            }),
        ];
        caveats.into_iter().flatten().collect()
    }

    /// One line for each reason for which tests were left out.
    pub fn warnings(&self) -> Vec<String> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        self.left_out
            .iter()
            .for_each(|(name, reason)| by_reason.entry(reason).or_default().push(name));
        let lines = by_reason
            .into_iter()
            .map(|(reason, names)| format!("left out {}: {reason}", listed(names, 5)));
        lines.take(FILES_SHOWN).collect()
    }

    /// The lines of the summary, for results that are in `folder`.
    pub fn summary(&self, folder: &Path) -> Vec<String> {
        let mut files = Vec::from_iter(
            self.by_file()
                .into_iter()
                .map(|(file, rows)| (short(file), Tally::of(rows.iter()))),
        );
        files
            .sort_by_key(|(_, tally)| std::cmp::Reverse(tally.score().all - tally.score().covered));
        let row = |score: &str, cells: [String; 5], name: &str| {
            format!(
                "{score:>6}{}  {}",
                String::from_iter(
                    cells
                        .iter()
                        .zip(Verdict::ALL)
                        .map(|(cell, it)| format!("{cell:>0$}", it.name().len() + 2))
                ),
                one_line(name)
            )
        };
        let counts = |(name, tally): &(&str, Tally)| {
            row(
                &tally.score().percentage(),
                tally.0.map(|it| it.to_string()),
                name,
            )
        };
        let mut lines = vec![row(
            "score",
            Verdict::ALL.map(|it| it.name().to_owned()),
            "file",
        )];
        lines.extend(files.iter().take(FILES_SHOWN).map(counts));
        lines.extend((files.len() > 1).then(|| {
            counts(&(
                &format!("all {} files", files.len()),
                Tally::of(self.rows.iter()),
            ))
        }));
        let survivors = self
            .rows
            .iter()
            .filter(|it| it.1.verdict == Verdict::Survived);
        for (mutant, _) in survivors
            .step_by(self.rows.len() / 200 + 1)
            .take(SURVIVORS_SHOWN)
        {
            let edit = String::from_iter(mutant.edit().chars().take(WIDTH));
            lines.push(format!(
                "Survived: {}:{}: {edit}",
                short(&mutant.file),
                mutant.line
            ));
        }
        lines.extend(self.caveats());
        lines.push(format!(
            "{} ({}) by {}; {} shows each.",
            self.headline(),
            self.score().percentage(),
            counted(self.tests, "test"),
            folder.join("report.html").display()
        ));
        lines
    }
}
