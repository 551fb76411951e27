//! Makes one row of the copies of a condition, and rows for the copies of such a row. A search knows
//! only the copies: each is aimed at and proved by itself.

use rustc_hash::FxHashMap;

use super::row::{Original, grouped};
use super::{Reason, Row, Verdict, mcdc, value_pairs};

/// One row for each condition's outcome, at the place and under the id of its first copy.
pub(crate) fn join(rows: Vec<Row>) -> Vec<Row> {
    let groups = grouped(rows, |it| Some(it.outcome));
    value_pairs::join(groups.into_iter().filter_map(joined).collect())
}

fn joined(mut copies: Vec<Row>) -> Option<Row> {
    let Some(original) = copies.first()?.original else {
        return copies.pop();
    };
    // Of the copies that are left, one that a run came near says most.
    let telling = copies.iter().min_by_key(|row| {
        let behind = row.obstacle.as_ref().map(|obstacle| obstacle.behind);
        (
            row.verdict != Some(Verdict::Covered),
            !row.is_feasible(),
            row.verdict == Some(Verdict::Infeasible),
            !row.is_cut_short(),
            std::cmp::Reverse((behind.is_some(), row.verdict, behind)),
        )
    })?;
    let mut row = telling.clone().named_as(&copies[0]);
    let is_unprovable = |row: &Row| row.original.is_some_and(|it| it.is_unprovable);
    let is_unreached = |row: &Row| row.verdict == Some(Verdict::Unknown);
    match row.verdict {
        Some(Verdict::Infeasible | Verdict::LikelyInfeasible)
            if copies.iter().any(is_unprovable) =>
        {
            (row.verdict, row.strategy) = (Some(Verdict::Unknown), None);
            row.reasons = vec![Reason::HiddenCopy];
        }
        Some(Verdict::Infeasible) => row.reasons = proofs(&copies, original),
        Some(Verdict::LikelyInfeasible) if copies.iter().any(is_unreached) => {
            row.verdict = Some(Verdict::Unknown);
            row.reasons.push(Reason::Remark(UNREACHED.to_owned()));
        }
        _ => {}
    }
    Some(row)
}

const UNREACHED: &str = "another copy of it was not searched to the end";
const PARTIAL: &str = "its copies in other functions are not judged";

/// Each distinct proof, with its assumptions.
fn proofs(copies: &[Row], original: Original) -> Vec<Reason> {
    let mut texts = Vec::<String>::new();
    for copy in copies {
        let reason = copy.reason();
        if texts.is_empty() {
            texts.push(reason);
        } else if !texts.iter().any(|text| text.ends_with(&reason)) {
            texts.push(match copy.function == copies[0].function {
                true if original.pair.is_some() => format!("on another way, {reason}"),
                true => format!("for another of its jumps, {reason}"),
                false => format!("in {}, {reason}", copy.function),
            });
        }
    }
    if copies.len() < original.copies && !texts.iter().any(|text| text.ends_with(PARTIAL)) {
        texts.push(PARTIAL.to_owned());
    }
    texts.into_iter().map(Reason::Proved).collect()
}

/// The rows of an earlier search, with one for each of `listed` that it has said something of:
/// under the copy's own id, or else under that of another copy.
pub(crate) fn spread(earlier: Vec<Row>, listed: impl Iterator<Item = Row>) -> Vec<Row> {
    let listed = Vec::from_iter(listed);
    let mut rows = FxHashMap::from_iter(earlier.into_iter().map(|it| (it.target.clone(), it)));
    let mut by_original = FxHashMap::default();
    for copy in &listed {
        let Some(original) = copy.original else {
            continue;
        };
        let of_pair = || value_pairs::said_of(copy, rows.get(mcdc::row_id(&copy.target))?);
        let own = rows.get(&copy.target).cloned();
        if let Some(row) = own.or_else(|| original.pair.and_then(|_| of_pair())) {
            by_original.entry(original.outcome).or_insert(row);
        }
    }
    for copy in listed.iter().filter(|copy| copy.original.is_some()) {
        if copy.original.is_some_and(|it| it.pair.is_some()) {
            rows.remove(mcdc::row_id(&copy.target));
        }
        let shared = || by_original.get(&copy.original?.outcome).cloned();
        if let Some(row) = rows.remove(&copy.target).or_else(shared) {
            rows.insert(copy.target.clone(), row.named_as(copy));
        }
    }
    rows.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::SourceOutcomeId;
    use Verdict::{Covered, Infeasible, LikelyInfeasible, Unknown};

    fn copy(function: &str, verdict: Verdict) -> Row {
        Row {
            original: Some(Original {
                outcome: SourceOutcomeId::default(),
                copies: 2,
                is_unprovable: false,
                pair: None,
            }),
            reasons: vec![Reason::Remark(format!("assuming {function}"))],
            ..Row::example(function, verdict)
        }
    }

    #[test]
    fn a_condition_is_only_as_dead_as_its_liveliest_copy() {
        for (first, second, expected) in [
            (Infeasible, Covered, Covered),
            (Unknown, Covered, Covered),
            (Infeasible, Unknown, Unknown),
            (Infeasible, LikelyInfeasible, LikelyInfeasible),
            (LikelyInfeasible, Unknown, Unknown),
            (Infeasible, Infeasible, Infeasible),
        ] {
            for [first, second] in [[first, second], [second, first]] {
                let rows = join(vec![copy("f", first), copy("g", second)]);
                let rows = Vec::from_iter(rows.iter().map(|row| (&*row.target, row.verdict)));
                assert_eq!(rows, [("f:3:jump", Some(expected))], "{first} {second}");
            }
        }
    }

    #[test]
    fn a_proof_keeps_the_assumptions_of_all_copies_when_it_is_resumed() {
        let copies = vec![copy("f", Infeasible), copy("g", Infeasible)];
        let rows = join(copies.clone());
        assert_eq!(rows[0].reason(), "assuming f; in g, assuming g");
        let mut resumed = spread(rows.clone(), copies.into_iter());
        resumed.sort_by(|a, b| a.target.cmp(&b.target));
        assert_eq!(resumed.len(), 2);
        assert_eq!(join(resumed)[0].reason(), rows[0].reason());
    }
}
