//! Finds the smallest change of the inputs that satisfies some linear conditions.

use microlp::{ComparisonOp, OptimizationDirection, Problem, SolveOptions};

use crate::model::Condition;

/// How many `!=` are split into `<` or `>` on the way to one solution, and how many programs are solved.
const MAX_PROGRAMS: usize = 24;
/// Branch and bound ends here, and not by a clock, so that a seed fixes the result.
const MAX_NODES: u64 = 200;
/// The solver is not exact with larger numbers.
const LARGEST_CHANGE: f64 = 1e12;

/// `value + slopes · change`, related to zero.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub slopes: Vec<f64>,
    pub value: f64,
    pub condition: Condition,
    /// How far from zero a strict inequality must be.
    pub margin: f64,
}

/// How far one input may change.
#[derive(Clone, Copy, Debug)]
pub(super) struct Unknown {
    pub low: f64,
    pub high: f64,
    pub is_integer: bool,
}

impl Row {
    fn at(&self, change: &[f64]) -> f64 {
        self.value
            + self
                .slopes
                .iter()
                .zip(change)
                .map(|(slope, change)| slope * change)
                .sum::<f64>()
    }

    /// Nothing for `!=`, which is not convex.
    fn bound(&self) -> Option<(ComparisonOp, f64)> {
        use Condition::*;
        let (relation, limit) = match self.condition {
            Equal => (ComparisonOp::Eq, 0.0),
            Less | Below | Negative => (ComparisonOp::Le, -self.margin),
            LessOrEqual | BelowOrEqual => (ComparisonOp::Le, 0.0),
            Greater | Above => (ComparisonOp::Ge, self.margin),
            GreaterOrEqual | AboveOrEqual | NotNegative => (ComparisonOp::Ge, 0.0),
            NotEqual | Unordered | Ordered => return None,
        };
        Some((relation, limit - self.value))
    }
}

/// Each `!=` is left out until a solution breaks it, and then tried as `<` and as `>`.
pub(super) fn solve(rows: &[Row], unknowns: &[Unknown]) -> Option<Vec<f64>> {
    let mut pending = vec![rows.to_vec()];
    for _ in 0..MAX_PROGRAMS {
        let rows = pending.pop()?;
        let Some(change) = solve_convex(&rows, unknowns) else {
            continue;
        };
        let is_broken = |row: &Row| {
            row.condition == Condition::NotEqual && row.at(&change).abs() < row.margin / 2.0
        };
        let Some(broken) = rows.iter().position(is_broken) else {
            return Some(change);
        };
        for side in [Condition::Less, Condition::Greater] {
            let mut split = rows.clone();
            split[broken].condition = side;
            pending.push(split);
        }
    }
    None
}

fn solve_convex(rows: &[Row], unknowns: &[Unknown]) -> Option<Vec<f64>> {
    let real = optimise(rows, unknowns, false)?;
    let is_whole = |(change, unknown): (&f64, &Unknown)| {
        !unknown.is_integer || (change - change.round()).abs() < 1e-6
    };
    if real.iter().zip(unknowns).all(is_whole) {
        Some(real)
    } else {
        optimise(rows, unknowns, true).or(Some(real))
    }
}

/// Each change is an increase less a decrease, and their sum is minimised.
fn optimise(rows: &[Row], unknowns: &[Unknown], whole: bool) -> Option<Vec<f64>> {
    let mut problem = Problem::new(OptimizationDirection::Minimize);
    let mut add = |unknown: &Unknown, low: f64, high: f64| {
        let bounds = (
            low.clamp(0.0, LARGEST_CHANGE),
            high.clamp(0.0, LARGEST_CHANGE),
        );
        if whole && unknown.is_integer {
            problem.add_integer_var(1.0, bounds)
        } else {
            problem.add_var(1.0, bounds)
        }
    };
    let variables: Vec<_> = unknowns
        .iter()
        .map(|unknown| {
            (
                add(unknown, unknown.low, unknown.high),
                add(unknown, -unknown.high, -unknown.low),
            )
        })
        .collect();
    for row in rows {
        let Some((relation, limit)) = row.bound() else {
            continue;
        };
        let used = variables
            .iter()
            .zip(&row.slopes)
            .filter(|(_, slope)| **slope != 0.0);
        let terms: Vec<_> = used
            .flat_map(|(&(up, down), &slope)| [(up, slope), (down, -slope)])
            .collect();
        problem.add_constraint(&terms[..], relation, limit);
    }
    let mut options = SolveOptions::default();
    options.node_limit = Some(MAX_NODES);
    let solution = problem.solve_with(options).ok()?.into_solution().ok()?;
    Some(
        variables
            .iter()
            .map(|&(up, down)| solution.var_value(up) - solution.var_value(down))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Wu's module M1 at (1, 2): keep x <= y, and make x + 3y < 0.
    #[test]
    fn the_last_predicate_is_flipped_and_the_earlier_one_kept() {
        let row = |slopes: [f64; 2], value, condition| Row {
            slopes: slopes.into(),
            value,
            condition,
            margin: 1.0,
        };
        let rows = [
            row([1.0, -1.0], -1.0, Condition::LessOrEqual),
            row([1.0, 3.0], 7.0, Condition::Less),
            row([1.0, 0.0], 1.0, Condition::NotEqual),
        ];
        let change = solve(
            &rows,
            &[Unknown {
                low: -100.0,
                high: 100.0,
                is_integer: true,
            }; 2],
        )
        .unwrap();
        let (x, y) = (1.0 + change[0].round(), 2.0 + change[1].round());
        assert!(x <= y && x + 3.0 * y < 0.0 && x != 0.0, "({x}, {y})");
    }
}
