//! Makes one row of a condition's two values under MC/DC, and finds the values in such a row again.

use super::mcdc::row_id;
use super::row::grouped;
use super::{Reason, Row, Verdict};

/// `rows` has one row for each value. A pair stands where the first of its two stood.
pub(super) fn join(rows: Vec<Row>) -> Vec<Row> {
    let groups = grouped(rows, |it| it.pair);
    let joined = |mut values: Vec<Row>| {
        if values[0].original.is_none_or(|it| it.pair.is_none()) {
            return values.swap_remove(0);
        }
        let value = |sense: &str| {
            let known = values.iter().find(|it| it.sense.as_deref() == Some(sense));
            known.cloned().unwrap_or_else(|| Row {
                verdict: Some(Verdict::Unknown),
                test: None,
                sense: Some(sense.to_owned()),
                reasons: vec![Reason::TimeRanOut],
                ..values[0].clone()
            })
        };
        pair(&value("true"), &value("false"))
    };
    groups.into_iter().map(joined).collect()
}

/// Unless it is covered, `sense` names the value that its verdict is about.
fn pair(yes: &Row, no: &Row) -> Row {
    let rank = |row: &&Row| match row.verdict {
        Some(Verdict::Infeasible) => 0,
        Some(Verdict::LikelyInfeasible) => 1,
        Some(Verdict::Unknown) => 2,
        Some(Verdict::Covered) | None => 3,
    };
    let mut row = std::cmp::min_by_key(yes, no, rank).clone();
    (row.target, row.original) = (row_id(&yes.target).to_owned(), None);
    row.function.clone_from(&yes.function);
    match row.verdict {
        Some(Verdict::Covered) | None => {
            let later = std::cmp::max_by_key(yes, no, |it| it.executions);
            (row.strategy, row.executions) = (later.strategy, later.executions);
            (row.iterations, row.sense) = (yes.iterations.max(no.iterations), None);
            row.other_test.clone_from(&no.test);
            row.reasons.extend(no.reasons.iter().cloned());
        }
        Some(Verdict::Infeasible) => {
            let (sense, proof) = (row.sense.as_deref().unwrap_or_default(), row.reason());
            let head = format!("it never decides by being {sense}: ");
            if !proof.starts_with(&head) {
                row.reasons = vec![Reason::Proved(head + &proof)];
            }
        }
        _ => {}
    }
    row
}

/// What the row of a pair says of one of its ways, if anything.
pub(super) fn said_of(way: &Row, pair: &Row) -> Option<Row> {
    let mut row = pair.clone();
    let other = row.other_test.take();
    if way.sense.as_deref() == Some("false") {
        row.test = other;
    }
    (pair.sense.is_none() || pair.sense == way.sense).then_some(row)
}
