//! The novelty filter: tells from a run's raw records whether it can teach the search anything. Few
//! runs can, and for a small function, judging the others would take longer than running them.

use pathlode_binary::FunctionId;
use rustc_hash::FxHashMap;

use super::harness::{quad, word};
use super::layout::{CALL_BYTES, CALL_RECORD, COUNT_RECORD, Layout, NUMBER_RECORD};
use crate::feedback::{Feedback, Operands, range_bit};
use crate::model::{ComparisonKind, Model};

/// A run with more decisions is always decoded, since its cost counts.
const LONG_RUN: u32 = 255;

#[derive(Clone, Copy)]
enum Seen {
    /// An outcome, with a bit for each range of counts that it has been taken in.
    Ranges(u8),
    /// Whether it has been entered.
    Function(bool),
    /// The least gap so far with the left operand below, equal to and above the right one.
    Numbers(ComparisonKind, [u64; 3]),
    /// The most bytes that have matched so far, and the least gap at the next one.
    Bytes((usize, u8)),
    /// Every run with such a record is news.
    Open,
}

/// What the runs so far have shown, by site.
pub(crate) struct NoveltyFilter {
    layout: Layout,
    sites: Vec<Seen>,
    /// The sites of the functions that no run has entered.
    unentered: FxHashMap<FunctionId, u32>,
}

/// Which side the left operand is on, and how far from the right one.
fn gap(kind: ComparisonKind, left: u64, right: u64) -> (usize, u64) {
    // Signed integers and floats are mapped to unsigned ones in the same order.
    let float = |bits: u64| {
        if bits >> 63 == 1 {
            !bits
        } else {
            bits | 1 << 63
        }
    };
    let (left, right) = match kind {
        ComparisonKind::Integer { signed: true, .. } => (left ^ 1 << 63, right ^ 1 << 63),
        ComparisonKind::Float => (float(left << 32), float(right << 32)),
        ComparisonKind::Double => (float(left), float(right)),
        _ => (left, right),
    };
    ((left.cmp(&right) as i8 + 1) as usize, left.abs_diff(right))
}

/// Grows as two pieces of memory come nearer.
fn likeness(left: &[u8], right: &[u8]) -> (usize, u8) {
    let shared = left.iter().zip(right).take_while(|(a, b)| a == b).count();
    let byte = |side: &[u8]| side.get(shared).copied().unwrap_or(0);
    (shared, !byte(left).abs_diff(byte(right)))
}

impl NoveltyFilter {
    pub(crate) fn new(model: &Model) -> Self {
        let layout = Layout::of(model);
        let mut sites = vec![Seen::Open; layout.sites as usize];
        for outcome in model.outcomes() {
            sites[layout.outcome(outcome) as usize] = Seen::Ranges(0);
        }
        for position in 0..model.functions().len() {
            sites[layout.function(position) as usize] = Seen::Function(false);
        }
        for (index, comparison) in model.comparisons().iter().enumerate() {
            sites[layout.comparison(crate::model::ComparisonId::at(index)) as usize] =
                match comparison.kind {
                    ComparisonKind::Bytes(_) => Seen::Bytes((0, 0)),
                    kind => Seen::Numbers(kind, [u64::MAX; 3]),
                };
        }
        let functions = model.functions().iter().enumerate();
        let unentered = functions.map(|(position, &id)| (id, layout.function(position)));
        Self {
            layout,
            sites,
            unentered: unentered.collect(),
        }
    }

    /// Takes in a run that ended well.
    pub(crate) fn learn(&mut self, run: &Feedback) {
        for site in run
            .functions
            .iter()
            .filter_map(|it| self.unentered.remove(it))
        {
            self.sites[site as usize] = Seen::Function(true);
        }
        for &(outcome, count) in &run.counts {
            if let Seen::Ranges(seen) = &mut self.sites[self.layout.outcome(outcome) as usize] {
                *seen |= range_bit(count);
            }
        }
        for compared in &run.compared {
            match (
                &mut self.sites[self.layout.comparison(compared.comparison) as usize],
                &compared.operands,
            ) {
                (Seen::Bytes(best), Operands::Bytes(bytes)) => {
                    *best = likeness(&bytes.left, &bytes.right).max(*best)
                }
                (Seen::Numbers(kind, least), operands) => {
                    let (left, right) = match (operands, *kind) {
                        (&Operands::Floats(left, right), ComparisonKind::Float) => (
                            (left as f32).to_bits().into(),
                            (right as f32).to_bits().into(),
                        ),
                        (&Operands::Floats(left, right), _) => (left.to_bits(), right.to_bits()),
                        (&Operands::Integers(left, right), _) => (left, right),
                        _ => continue,
                    };
                    let (side, gap) = gap(*kind, left, right);
                    least[side] = least[side].min(gap);
                }
                _ => {}
            }
        }
    }

    /// The length of the records of the run at the start of `log`, unless it is news.
    pub(super) fn skip(&self, log: &[u8], count_start: u32) -> Option<usize> {
        let (mut at, mut steps) = (COUNT_RECORD as usize, 0u32);
        if log.len() < at || quad(log, 0) != 0 {
            return None;
        }
        while let site @ 1.. = word(log, at) {
            let (is_known, size) = match *self.sites.get(site as usize)? {
                Seen::Ranges(seen) => {
                    let count = word(log.get(at..at + COUNT_RECORD as usize)?, 4)
                        .wrapping_sub(count_start)
                        .max(1);
                    steps = steps.saturating_add(count);
                    (seen & range_bit(count) != 0, COUNT_RECORD)
                }
                Seen::Function(is_entered) => (is_entered, COUNT_RECORD),
                Seen::Numbers(kind, least) => {
                    let record = log.get(at..at + NUMBER_RECORD as usize)?;
                    let (side, gap) = gap(kind, quad(record, 16), quad(record, 24));
                    (gap >= least[side], NUMBER_RECORD)
                }
                Seen::Bytes(best) => {
                    let record = log.get(at..at + CALL_RECORD as usize)?;
                    let side = |side: usize| {
                        &record[16 + side * CALL_BYTES as usize..]
                            [..word(record, 8 + 4 * side).min(CALL_BYTES) as usize]
                    };
                    (likeness(side(0), side(1)) <= best, CALL_RECORD)
                }
                Seen::Open => return None,
            };
            at += size as usize;
            if !is_known || at > log.len() {
                return None;
            }
        }
        (steps <= LONG_RUN).then_some(at)
    }
}
