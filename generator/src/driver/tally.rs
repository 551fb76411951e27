//! Gives each target one row, where several searches have had it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::goals::{Reason, Row, Verdict};

/// The most definite row of each target, in the order in which the targets first appear.
pub(super) fn best_rows(rows: impl IntoIterator<Item = Row>) -> Vec<Row> {
    // A run that took the target, even one that crashed, outweighs any claim that none can.
    let rank = |row: &Row| {
        (
            row.verdict != Some(Verdict::Covered),
            !row.is_feasible(),
            row.verdict,
        )
    };
    let (mut best, mut places) = (Vec::new(), HashMap::new());
    for row in rows {
        match places.entry((row.target.clone(), row.file.clone())) {
            Entry::Vacant(place) => {
                place.insert(best.len());
                best.push(row);
            }
            Entry::Occupied(place) => {
                let known: &mut Row = &mut best[*place.get()];
                // The rows of release 0.1 do not name their conditions.
                let named = if known.condition.is_some() {
                    &*known
                } else {
                    &row
                };
                *known = std::cmp::min_by_key(&*known, &row, |it| rank(it))
                    .clone()
                    .named_as(named);
            }
        }
    }
    best
}

/// The rows of functions that share callees, each list with its function's name. That one caller
/// cannot reach a callee's target says nothing of another caller.
pub(super) fn across_callers(lists: Vec<(String, Vec<Row>)>) -> Vec<Row> {
    let key = |row: &Row| (row.target.clone(), row.file.clone());
    let mut least_sure: HashMap<_, Option<Verdict>> = HashMap::new();
    for row in lists.iter().flat_map(|(_, rows)| rows) {
        let verdict = least_sure.entry(key(row)).or_default();
        *verdict = row.verdict.max(*verdict);
    }
    let stands = |caller: &str, row: &Row| match row.verdict {
        Some(Verdict::Infeasible) if row.function == caller => true,
        Some(Verdict::Covered) => true,
        verdict => verdict == least_sure[&key(row)],
    };
    let rows = lists
        .into_iter()
        .flat_map(|(caller, rows)| rows.into_iter().filter(move |row| stands(&caller, row)));
    best_rows(rows)
}

/// Takes the proof from a row, since it may not hold for the subject at hand.
pub(super) fn withdraw_proof(row: &mut Row) {
    if row.verdict == Some(Verdict::Infeasible) {
        (row.verdict, row.strategy, row.iterations) = (Some(Verdict::Unknown), None, 0);
        row.reasons = vec![Reason::ProofWithdrawn];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::{Covered, Infeasible, LikelyInfeasible, Unknown};

    fn row(verdict: Verdict) -> Row {
        Row::example("callee", verdict)
    }

    #[test]
    fn a_target_of_a_callee_is_only_as_dead_as_its_liveliest_caller_says() {
        for (first, second, expected) in [
            (("f", Infeasible), ("g", Covered), Covered),
            (("f", Infeasible), ("g", Unknown), Unknown),
            (("f", Infeasible), ("g", LikelyInfeasible), LikelyInfeasible),
            (("f", LikelyInfeasible), ("g", Unknown), Unknown),
            (("f", Infeasible), ("g", Infeasible), Infeasible),
            (("callee", Infeasible), ("g", Unknown), Infeasible),
        ] {
            for lists in [[first, second], [second, first]] {
                let rows = across_callers(
                    lists
                        .map(|(caller, verdict)| (caller.into(), vec![row(verdict)]))
                        .into(),
                );
                let verdicts = Vec::from_iter(rows.iter().map(|row| row.verdict));
                assert_eq!(verdicts, [Some(expected)], "{lists:?}");
            }
        }
    }

    #[test]
    fn a_run_that_crashed_outweighs_a_proof() {
        let crashed = Row {
            reasons: vec![Reason::OnlyByFailure],
            ..row(Unknown)
        };
        assert_eq!(
            best_rows([row(Infeasible), crashed])[0].verdict,
            Some(Unknown)
        );
    }
}
