//! What the targets leave out of the picture: what was covered before the search, and the functions
//! that no test enters.

use std::collections::HashSet;

use pathlode_coverage::view::Place;

use super::plan::Plan;
use crate::emit::report::place_of;
use crate::goals::{Row, TargetKind, Verdict, copies};
use crate::model::Model;
use crate::search::Test;

/// The rows that a recorded run covers, and what the mined runs spared the search.
pub(super) fn covered_before(plan: &Plan, rows: &[Row]) -> Vec<Row> {
    let recorded: HashSet<&String> = plan.recorded.iter().map(|test| &test.name).collect();
    let is_recorded = |row: &&Row| row.test.as_ref().is_some_and(|it| recorded.contains(it));
    let rows = rows.iter().filter(is_recorded);
    copies::join(plan.spared.iter().chain(rows).cloned().collect())
}

/// How much of the whole program was covered before the search and is after it, if anything was before.
pub(super) fn coverage_note(before: &[Row], rows: &[Row]) -> Option<String> {
    let count = |rows: &mut dyn Iterator<Item = &Row>| {
        let outcomes = rows.filter(|it| it.kind == TargetKind::Branch);
        HashSet::<_>::from_iter(outcomes.map(|it| (&it.target, &it.file))).len()
    };
    let covered = rows
        .iter()
        .filter(|it| it.verdict == Some(Verdict::Covered));
    let (then, now) = (
        count(&mut before.iter()),
        count(&mut before.iter().chain(covered)),
    );
    let all = count(&mut before.iter().chain(rows));
    let percent = |part: usize| 100.0 * part as f64 / all as f64;
    (then > 0).then(|| format!("Of all {all} branch outcomes, {then} were covered before ({:.1}%), and {now} are now ({:.1}%)", percent(then), percent(now)))
}

/// By file and line, each with the reason.
pub(super) fn never_entered<I>(model: &Model, tests: &[Test<I>]) -> Vec<(Place, String)> {
    let entered = tests.iter().flat_map(|test| &test.feedback.functions);
    let place = |&function| place_of(model.binary(), function);
    let entered: HashSet<_> = entered.collect();
    // The instances of a template begin on one line, and are one function to the reader.
    let mut seen = HashSet::new();
    let mut is_new =
        |it: &Place| !it.is_known() || seen.insert((it.file.clone(), it.line, stem(it)));
    entered.iter().for_each(|&it| _ = is_new(&place(it)));
    let others = model.functions().iter().filter(|it| !entered.contains(it));
    let start = |function| Some(model.binary().function(function).location);
    let others = others.filter(|&&it| model.own_code().counts(start(it)));
    let mut places = Vec::from_iter(others.map(place).filter(is_new));
    places.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    let explained = |place| (place, "no test enters it".to_owned());
    places.into_iter().map(explained).collect()
}

/// A function's name up to its template arguments.
fn stem(place: &Place) -> String {
    (place.function.split('<').next().unwrap_or_default()).to_owned()
}
