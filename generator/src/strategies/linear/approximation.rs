//! Estimates each predicate of a run as a linear function of the inputs: Wu's Definition 6.

use super::modular::Congruences;
use super::program::{Row, Unknown, solve};
use crate::Result;
use crate::feedback::{Detail, Feedback, Operands};
use crate::model::{ComparisonKind, Condition, Model};
use crate::search::Search;
use crate::subjects::function::Function;
use crate::subjects::function::input::{Input, Leaf, Scalar};
use crate::subjects::function::signature::Signature;

/// How often inputs that cannot change alone are changed together with others.
const JOINT_ROUNDS: usize = 4;
/// Of a longer run, only the last conditions that some input moves are kept.
const MAX_ROWS: usize = 96;

/// The predicates of one run: each execution of a comparison, up to a point.
pub(crate) struct Approximation<'s> {
    signature: &'s Signature,
    pub input: Input,
    pub run: Feedback,
    pub leaves: Vec<(Leaf<'s>, Scalar)>,
    /// By predicate, then by leaf.
    slopes: Vec<Vec<f64>>,
    /// For each leaf, how many predicates its slopes are known for.
    known: Vec<usize>,
    /// What the run's decisions say of each predicate.
    conditions: Vec<Vec<Condition>>,
    kinds: Vec<ComparisonKind>,
}

impl<'s> Approximation<'s> {
    /// Covers the first `predicates` of `run`, of which its first `decisions` are to be kept.
    pub(crate) fn new(
        search: &mut Search<Function>,
        signature: &'s Signature,
        (input, run): (Input, Feedback),
        leaves: Vec<Leaf<'s>>,
        predicates: usize,
        decisions: usize,
    ) -> Result<Self> {
        let model = search.model.clone();
        let mut conditions = vec![Vec::new(); predicates];
        for decision in &run.decisions[..decisions] {
            if let Some(of_predicate) = decision
                .compared
                .and_then(|index| conditions.get_mut(index as usize))
            {
                of_predicate.extend(model.condition(decision.outcome));
            }
        }
        let leaves: Vec<_> = leaves
            .into_iter()
            .filter_map(|leaf| Some((leaf, *leaf.field.scalar()?)))
            .collect();
        let mut approximation = Self {
            kinds: run.compared[..predicates]
                .iter()
                .map(|compared| model.comparison(compared.comparison).kind)
                .collect(),
            slopes: vec![vec![0.0; leaves.len()]; predicates],
            known: vec![0; leaves.len()],
            signature,
            input,
            run,
            leaves,
            conditions,
        };
        approximation.vary_singly(search)?;
        for _ in 0..JOINT_ROUNDS {
            if search.should_stop() || !approximation.vary_jointly(search)? {
                break;
            }
        }
        Ok(approximation)
    }

    fn step(&self, leaf: usize) -> f64 {
        let (leaf, scalar) = &self.leaves[leaf];
        let magnitude = scalar.real(self.input.get(leaf)).abs().max(1.0);
        match (scalar.float, scalar.width) {
            (false, _) => 1.0,
            // A power of two, so that the sum is exact.
            (true, 32) => (magnitude.log2().floor() - 8.0).exp2(),
            (true, _) => (magnitude.log2().floor() - 16.0).exp2(),
        }
    }

    /// One step up, one down, and a long one for what divides or rounds.
    fn vary_singly(&mut self, search: &mut Search<Function>) -> Result<()> {
        let mut probes = Vec::new();
        for (leaf, (_, scalar)) in self.leaves.iter().enumerate() {
            let far = if scalar.float {
                131_072.0
            } else {
                f64::from(scalar.width.min(32) * 5 / 8).exp2()
            };
            let far = if self.leaves[leaf].0.field.is_length {
                8.0
            } else {
                far
            };
            for times in [1.0, -1.0, far] {
                let mut change = vec![0.0; self.leaves.len()];
                change[leaf] = times * self.step(leaf);
                probes.push((leaf, change));
            }
        }
        self.learn(search, probes)
    }

    /// An input that an earlier condition ties to others is changed along with them.
    fn vary_jointly(&mut self, search: &mut Search<Function>) -> Result<bool> {
        let tied = (0..self.leaves.len())
            .filter(|&leaf| (1..self.slopes.len()).contains(&self.known[leaf]));
        let direction = |leaf: usize| {
            let rows = self.kept_rows(self.known[leaf]);
            let probe = |sign: f64| {
                let mut slopes = vec![0.0; self.leaves.len()];
                slopes[leaf] = sign;
                let moves = Row {
                    slopes,
                    value: -self.step(leaf),
                    condition: Condition::GreaterOrEqual,
                    margin: 0.0,
                };
                self.solve_slice(rows.clone(), moves)
            };
            Some((leaf, probe(1.0).or_else(|| probe(-1.0))?))
        };
        let probes: Vec<(usize, Vec<f64>)> = tied.take(8).filter_map(direction).collect();
        let before = self.known.clone();
        self.learn(search, probes)?;
        Ok(self.known != before)
    }

    /// Runs each change, and puts what the known slopes do not explain down to its leaf.
    fn learn(
        &mut self,
        search: &mut Search<Function>,
        probes: Vec<(usize, Vec<f64>)>,
    ) -> Result<()> {
        let inputs: Vec<Input> = probes
            .iter()
            .map(|(_, change)| self.changed(change))
            .collect();
        let runs = search.run_with(&inputs, Detail::ALL)?;
        for ((leaf, change), (run, input)) in probes.into_iter().zip(runs.iter().zip(&inputs)) {
            if *input == self.input {
                continue;
            }
            let shared = self.shared_predicates(run);
            for predicate in 0..shared {
                if predicate >= self.known[leaf] || self.slopes[predicate][leaf] == 0.0 {
                    let explained: f64 = self.slopes[predicate]
                        .iter()
                        .zip(&change)
                        .map(|(slope, change)| slope * change)
                        .sum();
                    let moved = movement(
                        &self.run.compared[predicate].operands,
                        &run.compared[predicate].operands,
                        self.kinds[predicate],
                    );
                    let slope = (moved - explained) / change[leaf];
                    self.slopes[predicate][leaf] = if slope.is_finite() { slope } else { 0.0 };
                }
            }
            self.known[leaf] = self.known[leaf].max(shared);
        }
        Ok(())
    }

    /// How many predicates `other` computed along the same path.
    fn shared_predicates(&self, other: &Feedback) -> usize {
        let mut decisions = self.run.decisions.iter().zip(&other.decisions);
        let turn = decisions
            .find(|(ours, theirs)| ours.outcome != theirs.outcome)
            .and_then(|(ours, _)| ours.compared);
        let limit = turn
            .map_or(usize::MAX, |predicate| predicate as usize + 1)
            .min(self.slopes.len());
        let pairs = self.run.compared.iter().zip(&other.compared).take(limit);
        pairs
            .take_while(|(ours, theirs)| ours.comparison == theirs.comparison)
            .count()
    }

    pub(crate) fn changed(&self, change: &[f64]) -> Input {
        let mut input = self.input.clone();
        for ((leaf, scalar), &change) in self
            .leaves
            .iter()
            .zip(change)
            .filter(|(_, change)| **change != 0.0)
        {
            let bits = self.input.get(leaf);
            input.set(
                leaf,
                if scalar.float {
                    scalar.of_real(scalar.real(bits) + change)
                } else {
                    scalar.of_integer(scalar.integer(bits).wrapping_add(change.round() as i128))
                },
            );
        }
        self.finish(input)
    }

    fn finish(&self, mut input: Input) -> Input {
        if self.leaves.iter().any(|(leaf, _)| {
            (leaf.field.is_length || leaf.field.in_union) && input.get(leaf) != self.input.get(leaf)
        }) {
            self.signature.normalise(&mut input);
        }
        input
    }

    /// Whether some input could be changed without leaving the path, so that a slice says something.
    pub(crate) fn is_complete(&self) -> bool {
        let is_tied =
            |&leaf: &usize| self.known[leaf] < self.slopes.len() && self.leaves[leaf].1.width >= 32;
        (0..self.leaves.len()).filter(is_tied).count() < self.leaves.len().max(1)
    }

    /// The leaves that a predicate depends on: its slice.
    pub(crate) fn slice(&self, predicate: usize) -> Vec<usize> {
        (0..self.leaves.len())
            .filter(|&leaf| self.slopes[predicate][leaf] != 0.0)
            .collect()
    }

    pub(crate) fn row(&self, predicate: usize, condition: Condition) -> Row {
        let operands = &self.run.compared[predicate].operands;
        let margin = match *operands {
            Operands::Floats(left, right) => (left.abs().max(right.abs()) * 1e-6).max(1e-6),
            _ => 1.0,
        };
        Row {
            slopes: self.slopes[predicate].clone(),
            value: operands.difference(self.kinds[predicate]),
            condition,
            margin,
        }
    }

    /// The conditions of the decisions before `end` that some input moves.
    pub(crate) fn kept_rows(&self, end: usize) -> Vec<Row> {
        let moved = (0..end)
            .rev()
            .filter(|&predicate| self.slopes[predicate].iter().any(|&slope| slope != 0.0));
        let rows = moved.flat_map(|predicate| {
            self.conditions[predicate]
                .iter()
                .map(move |&condition| self.row(predicate, condition))
        });
        rows.filter(|row| row.value.is_finite())
            .take(MAX_ROWS)
            .collect()
    }

    /// `goal`, and those of `rows` that share inputs with it, directly or not. Then those inputs.
    pub(crate) fn connected(&self, mut rows: Vec<Row>, goal: Row) -> (Vec<Row>, Vec<usize>) {
        let mut chosen = vec![goal];
        let mut used = vec![false; self.leaves.len()];
        let mut next = 0;
        while let Some(row) = chosen.get(next) {
            row.slopes
                .iter()
                .zip(&mut used)
                .for_each(|(slope, used)| *used |= *slope != 0.0);
            next += 1;
            chosen.extend(rows.extract_if(.., |row| {
                row.slopes
                    .iter()
                    .zip(&used)
                    .any(|(slope, used)| *used && *slope != 0.0)
            }));
        }
        (chosen, (0..used.len()).filter(|&leaf| used[leaf]).collect())
    }

    /// The least change that meets `goal` and keeps `rows`.
    pub(crate) fn solve_slice(&self, rows: Vec<Row>, goal: Row) -> Option<Vec<f64>> {
        let (mut rows, leaves) = self.connected(rows, goal);
        for row in &mut rows {
            row.slopes = leaves.iter().map(|&leaf| row.slopes[leaf]).collect();
        }
        let unknowns: Vec<Unknown> = leaves.iter().map(|&leaf| self.unknown(leaf)).collect();
        let mut change = vec![0.0; self.leaves.len()];
        for ((leaf, amount), unknown) in leaves
            .into_iter()
            .zip(solve(&rows, &unknowns)?)
            .zip(unknowns)
        {
            change[leaf] = if unknown.is_integer {
                amount.round()
            } else {
                amount
            };
        }
        Some(change)
    }

    fn unknown(&self, leaf: usize) -> Unknown {
        let (leaf, scalar) = &self.leaves[leaf];
        let now = scalar.real(self.input.get(leaf));
        let [low, high] =
            [f64::NEG_INFINITY, f64::INFINITY].map(|end| scalar.real(scalar.of_real(end)) - now);
        Unknown {
            low,
            high,
            is_integer: !scalar.float,
        }
    }

    /// Makes `wanted` zero, and as many as it can of `welcome`, in the machine's wrapping arithmetic.
    /// The equalities of the run's decisions are kept. `offset` is added to the left of `wanted`.
    pub(crate) fn equalise(
        &self,
        wanted: Option<(usize, i64)>,
        welcome: impl Iterator<Item = usize>,
    ) -> Option<Input> {
        let mut system = Congruences::new(self.leaves.len());
        let mut require = |predicate: usize, offset: i64| {
            let (&Operands::Integers(left, right), ComparisonKind::Integer { bytes, .. }) = (
                &self.run.compared[predicate].operands,
                self.kinds[predicate],
            ) else {
                return false;
            };
            let whole = |(slope, (_, scalar)): (&f64, &(Leaf, Scalar))| {
                if scalar.float || slope.fract() != 0.0 {
                    0
                } else {
                    *slope as i64 as u64
                }
            };
            let coefficients: Vec<u64> = self.slopes[predicate]
                .iter()
                .zip(&self.leaves)
                .map(whole)
                .collect();
            system.require(
                &coefficients,
                right.wrapping_sub(left).wrapping_add_signed(offset),
                8 * u32::from(bytes),
            )
        };
        for predicate in (0..self.slopes.len())
            .filter(|&predicate| self.conditions[predicate].contains(&Condition::Equal))
        {
            require(predicate, 0);
        }
        if wanted.is_some_and(|(predicate, offset)| !require(predicate, offset)) {
            return None;
        }
        for predicate in welcome {
            require(predicate, 0);
        }
        let leaves: Vec<Leaf> = self.leaves.iter().map(|(leaf, _)| *leaf).collect();
        Some(self.finish(super::leaves::moved(&self.input, &leaves, &system.point)))
    }

    /// The predicates that ask whether two numbers are equal.
    pub(crate) fn equalities<'a>(
        &'a self,
        model: &'a Model,
    ) -> impl DoubleEndedIterator<Item = usize> + 'a {
        (0..self.slopes.len()).filter(move |&predicate| {
            let comparison = model.comparison(self.run.compared[predicate].comparison);
            let mut asked = comparison.flags.iter().copied().chain(
                comparison
                    .branches
                    .iter()
                    .filter_map(|&branch| model.branch(branch).condition),
            );
            asked.any(|condition| matches!(condition, Condition::Equal | Condition::NotEqual))
                && self.slopes[predicate].iter().any(|&slope| slope != 0.0)
        })
    }
}

/// By how much left minus right has changed. Integers wrap, so the shorter way round is taken.
fn movement(before: &Operands, after: &Operands, kind: ComparisonKind) -> f64 {
    match (before, after, kind) {
        (
            Operands::Integers(a, b),
            Operands::Integers(c, d),
            ComparisonKind::Integer { bytes, .. },
        ) => {
            let spare = 64 - 8 * u32::from(bytes);
            ((c.wrapping_sub(*d).wrapping_sub(a.wrapping_sub(*b)) << spare) as i64 >> spare) as f64
        }
        _ => after.difference(kind) - before.difference(kind),
    }
}
