//! Lays out coverage against the number of tests, on a logarithmic axis of tests.

use crate::bits::DenseBits;
use crate::model::{Model, Run};
use crate::reduction::Reduction;
use crate::wording::percent;

/// The plot's edges within the 560 by 360 view box of `templates/mine.html`.
const LEFT: f64 = 48.0;
const RIGHT: f64 = 540.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = 316.0;

pub(super) struct Curve {
    /// What is counted.
    pub unit: &'static str,
    pub total: u32,
    /// SVG points of the kept runs in their order, and of all runs in name order.
    pub kept_points: String,
    pub all_points: String,
    pub end: (f64, f64),
    pub x_ticks: Vec<(f64, usize)>,
    pub y_ticks: Vec<(f64, u32)>,
    /// A share of the coverage, and how many runs reach it: kept ones, and all in name order.
    pub milestones: Vec<(u32, Option<usize>, Option<usize>)>,
    /// By kept run, the share that it and those before it cover.
    pub shares: Vec<String>,
}

impl Curve {
    pub(super) fn new(reduction: &Reduction) -> Self {
        let model = &reduction.model;
        let (kept, all) = (
            running_totals(model, reduction.kept()),
            running_totals(model, model.runs.iter()),
        );
        let total = all.last().copied().unwrap_or(0).max(1);
        let span = (all.len().max(2) as f64).ln();
        let x = |tests: usize| (LEFT + (RIGHT - LEFT) * (tests as f64).ln() / span).round();
        let y = |share: f64| (BOTTOM - (BOTTOM - TOP) * share).round();
        let point = |(index, &covered): (usize, &u32)| {
            (x(index + 1), y(f64::from(covered) / f64::from(total)))
        };
        let points = |totals: &[u32]| {
            let mut points: Vec<_> = totals.iter().enumerate().map(point).collect();
            points.dedup();
            points.iter().map(|(x, y)| format!("{x},{y} ")).collect()
        };
        let reaching = |totals: &[u32], share: u32| {
            let enough =
                |&covered: &u32| u64::from(covered) * 100 >= u64::from(total) * u64::from(share);
            totals.iter().position(enough).map(|index| index + 1)
        };
        let steps: &[usize] = if all.len() > 2000 { &[1] } else { &[1, 2, 5] };
        let ticks =
            (0..10).flat_map(|power| steps.iter().map(move |step| step * 10usize.pow(power)));
        Self {
            unit: if model.outcome_ranks.len() > 0 {
                "branch outcomes"
            } else {
                "functions"
            },
            total,
            kept_points: points(&kept),
            all_points: points(&all),
            end: kept
                .iter()
                .enumerate()
                .next_back()
                .map_or((LEFT, BOTTOM), point),
            x_ticks: ticks
                .take_while(|&tests| tests <= all.len())
                .map(|tests| (x(tests), tests))
                .collect(),
            y_ticks: (0..=100)
                .step_by(25)
                .map(|share| (y(f64::from(share) / 100.0), share))
                .collect(),
            milestones: [80, 90, 99, 100]
                .map(|share| (share, reaching(&kept, share), reaching(&all, share)))
                .into(),
            shares: kept
                .iter()
                .map(|&covered| percent(covered.into(), total.into()))
                .collect(),
        }
    }
}

fn running_totals<'a>(model: &Model, runs: impl Iterator<Item = &'a Run>) -> Vec<u32> {
    let (mut covered, mut total) = (DenseBits::default(), 0);
    let totals = runs.map(|run| {
        let coverage = model.coverage(run);
        total += covered.missing(&coverage);
        covered.add(&coverage);
        total
    });
    totals.collect()
}
