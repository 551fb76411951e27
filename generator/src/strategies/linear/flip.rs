//! Makes one decision of a run go another way while those before it stay: Wu's steps 3.2 to 3.4.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashSet, FxHasher};

use super::approximation::Approximation;
use super::leaves::numbers;
use super::program::Row;
use super::wrapping;
use crate::Result;
use crate::feedback::{Detail, Distance, Feedback, Operands};
use crate::goals::decisions::decision_distance;
use crate::model::{Condition, Model, OutcomeId};
use crate::search::Search;
use crate::strategies::descent::descend;
use crate::subjects::function::Function;
use crate::subjects::function::input::Input;
use crate::subjects::function::signature::Signature;

/// How often a predicate that is not linear is approximated again, where the last solution fell.
const NEWTON_ROUNDS: usize = 6;
/// A run with more decisions takes too long to approximate, and too much room to keep.
pub(super) const LONGEST_RUN: usize = 2048;
/// Solving one linear program takes about as long as this many runs.
pub(super) const PROGRAM_COST: u64 = 100;

/// One wish: after the first `position` decisions of `run`, take `wanted`.
pub(super) struct Flip {
    pub input: Input,
    pub run: Feedback,
    pub position: usize,
    pub wanted: OutcomeId,
}

pub(super) enum Flipped {
    To(Input, Feedback),
    /// No input moves the predicate on this path, or its linear conditions contradict each other.
    Infeasible,
    Missed,
}

/// The linear conditions that were found to have no solution. Any path that holds them is pruned.
#[derive(Default)]
pub(super) struct Contradictions(FxHashSet<u64>);

impl Flip {
    fn distance(&self, model: &Model, run: &Feedback) -> Distance {
        let pairs = self.run.decisions[..self.position]
            .iter()
            .zip(&run.decisions);
        let shared = pairs
            .take_while(|(ours, theirs)| ours.outcome == theirs.outcome)
            .count();
        let wanted = if shared < self.position {
            self.run.decisions[shared].outcome
        } else {
            self.wanted
        };
        match run.decisions.get(shared).filter(|_| !run.end.is_failure()) {
            Some(made) => Distance {
                level: (self.position - shared) as u32,
                branch: decision_distance(model, run, made, wanted),
            },
            None => Distance::UNREACHED,
        }
    }

    /// The fittest of `inputs`.
    fn best_of(
        &self,
        search: &mut Search<Function>,
        inputs: Vec<Input>,
    ) -> Result<Option<(Distance, Input, Feedback)>> {
        let runs = search.run_with(&inputs, Detail::ALL)?;
        let scored = inputs
            .into_iter()
            .zip(runs)
            .map(|(input, run)| (self.distance(&search.model, &run), input, run));
        Ok(scored.min_by_key(|(distance, ..)| *distance))
    }

    /// `cost` grows by the work that is not runs.
    pub(super) fn attempt(
        &self,
        search: &mut Search<Function>,
        contradictions: &mut Contradictions,
        cost: &mut u64,
    ) -> Result<Flipped> {
        if self.position > LONGEST_RUN {
            return Ok(Flipped::Missed);
        }
        let (signature, model) = (search.subject.shared_signature(), search.model.clone());
        let mut best = (
            self.distance(&model, &self.run),
            self.input.clone(),
            self.run.clone(),
        );
        if model.condition(self.wanted) == Some(Condition::Equal) {
            let wrapped = wrapping::equalise(search, &self.input, &self.run, self.position)?;
            if let Some((Distance::ZERO, input, run)) =
                self.best_of(search, Vec::from_iter(wrapped))?
            {
                return Ok(Flipped::To(input, run));
            }
        }
        let (mut slice, mut unsolvable) = (Vec::new(), None);
        for round in 0..NEWTON_ROUNDS {
            let Some((predicate, condition)) = best.2.decisions[self.position]
                .compared
                .zip(model.condition(self.wanted))
            else {
                return self.try_each_arm(search, &signature);
            };
            let (predicate, leaves) = (predicate as usize, numbers(&signature, &best.1));
            let linear = Approximation::new(
                search,
                &signature,
                (best.1.clone(), best.2.clone()),
                leaves,
                predicate + 1,
                self.position,
            )?;
            // Runs that were abandoned leave the approximation incomplete.
            if search.should_stop() {
                return Ok(Flipped::Missed);
            }
            slice = linear
                .slice(predicate)
                .into_iter()
                .map(|leaf| linear.leaves[leaf].0)
                .collect();
            let (goal, rows) = (
                linear.row(predicate, condition),
                linear.kept_rows(predicate + 1),
            );
            let key = fingerprint(&linear, &rows, &goal);
            if round == 0
                && (slice.is_empty() && goal.value.is_finite() && linear.is_complete()
                    || contradictions.0.contains(&key))
            {
                return Ok(Flipped::Infeasible);
            }
            let mut found = self.best_of(search, easy_solutions(&linear, predicate, &goal))?;
            if found
                .as_ref()
                .is_none_or(|(distance, ..)| *distance != Distance::ZERO)
                && goal.value.is_finite()
            {
                *cost += PROGRAM_COST;
                let change = linear.solve_slice(rows, goal);
                unsolvable = (round == 0 && change.is_none()).then_some(key);
                let solved = self.best_of(
                    search,
                    change
                        .iter()
                        .flat_map(|change| stretched(&linear, change))
                        .collect(),
                )?;
                found = found
                    .into_iter()
                    .chain(solved)
                    .min_by_key(|(distance, ..)| *distance);
            }
            match found.filter(|(distance, ..)| *distance < best.0) {
                Some((Distance::ZERO, input, run)) => return Ok(Flipped::To(input, run)),
                Some(nearer)
                    if nearer.1.bytes.len() == best.1.bytes.len() || round + 1 < NEWTON_ROUNDS =>
                {
                    best = nearer
                }
                _ => break,
            }
        }
        if slice.is_empty() {
            slice = numbers(&signature, &best.1);
        }
        let (input, distance) = descend(
            search,
            (best.1, best.0),
            &slice,
            Detail::ALL,
            |search, run| self.distance(&search.model, run),
        )?;
        if let Some((Distance::ZERO, input, run)) = self.best_of(
            search,
            Vec::from_iter((distance == Distance::ZERO).then_some(input)),
        )? {
            return Ok(Flipped::To(input, run));
        }
        contradictions.0.extend(unsolvable);
        Ok(if unsolvable.is_some() {
            Flipped::Infeasible
        } else {
            Flipped::Missed
        })
    }

    /// A jump table has no predicate, so each value of its index is solved for.
    fn try_each_arm(
        &self,
        search: &mut Search<Function>,
        signature: &Signature,
    ) -> Result<Flipped> {
        let Some(predicate) = self.run.decisions[self.position]
            .compared
            .map(|predicate| predicate as usize)
        else {
            return Ok(Flipped::Missed);
        };
        let Operands::Integers(_, last) = self.run.compared[predicate].operands else {
            return Ok(Flipped::Missed);
        };
        let start = (self.input.clone(), self.run.clone());
        let linear = Approximation::new(
            search,
            signature,
            start,
            numbers(signature, &self.input),
            predicate + 1,
            self.position,
        )?;
        let inputs = (0..=last.min(512) as i64)
            .filter_map(|below| linear.equalise(Some((predicate, -below)), std::iter::empty()));
        Ok(match self.best_of(search, inputs.collect())? {
            Some((Distance::ZERO, input, run)) => Flipped::To(input, run),
            _ => Flipped::Missed,
        })
    }
}

/// What needs no linear program: the root in one input, and the root in wrapping arithmetic.
fn easy_solutions(linear: &Approximation, predicate: usize, goal: &Row) -> Vec<Input> {
    let sides: &[i64] = if goal.condition == Condition::Equal {
        &[0]
    } else {
        &[0, 1, -1]
    };
    let mut inputs = Vec::new();
    for leaf in linear.slice(predicate).into_iter().take(8) {
        for &side in sides {
            let mut change = vec![0.0; linear.leaves.len()];
            change[leaf] = (side as f64
                * goal.margin.max(if linear.leaves[leaf].1.float {
                    0.0
                } else {
                    goal.slopes[leaf].abs()
                })
                - goal.value)
                / goal.slopes[leaf];
            inputs.push(linear.changed(&change));
        }
    }
    inputs.extend(
        sides
            .iter()
            .filter_map(|&side| linear.equalise(Some((predicate, side)), std::iter::empty())),
    );
    inputs
}

/// A solution, and shorter and longer steps in its direction for when the predicate curves.
fn stretched(linear: &Approximation, change: &[f64]) -> Vec<Input> {
    let scaled = |factor: f64| {
        linear.changed(
            &change
                .iter()
                .map(|amount| amount * factor)
                .collect::<Vec<_>>(),
        )
    };
    [1.0, 1.001, 0.5, 2.0, 0.125].map(scaled).into()
}

/// The same for conditions that are the same functions of the same inputs, wherever they were met.
fn fingerprint(linear: &Approximation, rows: &[Row], goal: &Row) -> u64 {
    let (rows, leaves) = linear.connected(rows.to_vec(), goal.clone());
    let mut hasher = FxHasher::default();
    for row in rows {
        let mut at_zero = row.value;
        for &leaf in &leaves {
            let (place, scalar) = &linear.leaves[leaf];
            at_zero -= row.slopes[leaf] * scalar.real(linear.input.get(place));
            (place.bit, row.slopes[leaf].to_bits()).hash(&mut hasher);
        }
        (at_zero.to_bits(), row.condition).hash(&mut hasher);
    }
    hasher.finish()
}
