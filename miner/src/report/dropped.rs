//! Why each run was dropped, in the words of `mine --explain`.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::account::Dropped;
use crate::reduce::Fate;
use crate::reduction::Reduction;

/// The lines under one heading, for all runs together. Each run gets a part within the bounds.
const ALL_LINES: usize = 20_000;
const LINES: (usize, usize) = (2, 100);

/// What `templates/mine.js` shows.
#[derive(Serialize)]
pub(super) struct Explanations<'a> {
    /// A name, that of the run kept in its place, their similarity, and positions in `lines`. The
    /// least similar come first.
    runs: Vec<(&'a str, &'a str, f64, Vec<usize>)>,
    /// Runs differ in the same few ways, so each line is kept once.
    lines: Vec<String>,
}

impl<'a> Explanations<'a> {
    pub(super) fn new(reduction: &'a Reduction) -> Self {
        let fates = reduction.selection.fates.iter().enumerate();
        let mut dropped = Vec::from_iter(fates.filter_map(|(run, fate)| match *fate {
            Fate::Dropped { stand_in, distance } => Some((run, stand_in, distance)),
            _ => None,
        }));
        dropped.sort_by_key(|&(.., distance)| std::cmp::Reverse(distance));
        let limit = (ALL_LINES / dropped.len().max(1)).clamp(LINES.0, LINES.1);
        let explainer = Dropped::new(reduction, limit);
        let texts: Vec<Vec<String>> = dropped
            .par_iter()
            .map(|&(run, stand_in, distance)| explainer.explain(run, stand_in, distance))
            .collect();

        let (mut lines, mut positions) = (Vec::new(), FxHashMap::default());
        let name = |run: usize| reduction.model.runs[run].name();
        let mut runs = Vec::new();
        for (&(run, stand_in, distance), paragraphs) in dropped.iter().zip(&texts) {
            let own = paragraphs.iter().flat_map(|text| text.lines()).map(|line| {
                *positions.entry(line).or_insert_with(|| {
                    lines.push(line.to_owned());
                    lines.len() - 1
                })
            });
            let similarity = reduction.vectors.rounded(distance);
            runs.push((name(run), name(stand_in), similarity, own.collect()));
        }
        Self { runs, lines }
    }
}
