//! What the targets leave out of the picture: what was covered before the search, and the functions
//! that no test enters.

use std::collections::HashSet;

use pathlode_binary::FunctionId;
use pathlode_coverage::view::Place;

use super::plan::Plan;
use crate::driver::tally::best_rows;
use crate::emit::report::place_of;
use crate::goals::{Row, TargetKind, Verdict, copies};
use crate::model::Model;
use crate::search::{Search, Subject, Test};

/// The rows that a recorded run covers, and what the mined runs spared the search.
pub(super) fn covered_before(plan: &Plan, rows: &[Row]) -> Vec<Row> {
    let recorded: HashSet<&String> = plan
        .programs
        .iter()
        .flat_map(|it| &it.recorded)
        .map(|test| &test.name)
        .collect();
    let is_recorded = |row: &&Row| row.test.as_ref().is_some_and(|it| recorded.contains(it));
    let rows = rows.iter().filter(is_recorded);
    copies::join(best_rows(plan.spared.iter().chain(rows).cloned()))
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

/// Adds to `untested` the functions that a search has not entered. If it is not the first of its
/// binary, it takes away those that it has entered instead.
pub(super) fn note_unentered<S: Subject>(
    search: &Search<S>,
    tests: &[Test<S::Input>],
    is_first: bool,
    untested: &mut Vec<(Place, String)>,
) {
    let runs = tests.iter().map(|it| &it.feedback);
    // What the recorded runs do in a library shows only in its starting inputs.
    let starts = search.archive.corpus().iter().map(|it| &it.feedback);
    let runs = runs.chain(starts.filter(|_| search.model.binary().elf().is_library()));
    let entered: HashSet<_> = runs.flat_map(|it| &it.functions).collect();
    if is_first {
        return untested.extend(never_entered(&search.model, &entered));
    }
    let places = HashSet::<_>::from_iter(
        entered
            .iter()
            .map(|&&it| place_of(search.model.binary(), it)),
    );
    untested.retain(|it| !places.contains(&it.0));
}

/// By file and line, each with the reason.
fn never_entered(model: &Model, entered: &HashSet<&FunctionId>) -> Vec<(Place, String)> {
    let place = |&function| place_of(model.binary(), function);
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
