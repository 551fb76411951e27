//! Tries the options and variables that a search has left alone, to name those that a target needs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::mutators::{FIRST_VALUES, Value};
use super::{Program, ProgramInput};
use crate::Result;
use crate::feedback::Detail;
use crate::goals::{Reason, TargetId};
use crate::model::OutcomeId;
use crate::search::{Search, Subject};

/// So many of the inputs that have come closest are tried with each option and variable.
const INPUTS: usize = 6;
/// Under a time limit, and without one, where a seed should fix the result.
const TIMES: [Duration; 2] = [Duration::from_millis(700), Duration::from_secs(30)];

/// Gives a reason to each target that a run takes once it has one more option or variable.
pub(crate) fn name_needs(search: &mut Search<Program>) -> Result<()> {
    let missed = search.goals.ids().filter(|&id| {
        let account = search.goals.account(id);
        !account.is_stepping_stone() && !search.goals.is_covered(id) && account.feasible.is_none()
    });
    let missed = missed.filter_map(|id| Some((search.goals.target(id).goal.outcome()?, id)));
    let mut missed = FxHashMap::<OutcomeId, TargetId>::from_iter(missed);
    let mut closest = BTreeMap::new();
    for entry in missed
        .keys()
        .filter_map(|&it| Some(&search.archive.closest(it)?.entry))
    {
        closest
            .entry(entry.execution)
            .or_insert((0, entry.input.clone()))
            .0 += 1;
    }
    let mut inputs = Vec::from_iter(closest.into_values());
    inputs.sort_by_key(|it| Reverse(it.0));
    let time = TIMES[usize::from(search.settings.max_time.is_none())];
    search.subject.stop_at(Some(Instant::now() + time));
    for (_, input) in inputs.into_iter().take(INPUTS) {
        let (changes, changed): (Vec<_>, Vec<_>) =
            changes(&mut search.subject, &input)?.into_iter().unzip();
        let mut done = 0;
        while let runs @ [_, ..] = &search.subject.run(&changed[done..], Detail::COUNTS)?[..] {
            for (run, change) in runs
                .iter()
                .zip(&changes[done..])
                .filter(|it| !it.0.end.is_failure())
            {
                for target in run.counts.iter().filter_map(|it| missed.remove(&it.0)) {
                    search
                        .goals
                        .mark_feasible(target, Reason::Needs(change.clone()));
                }
            }
            done += runs.len();
        }
    }
    Ok(())
}

/// `input` with each thing that the search does not vary, and the words for that.
fn changes(program: &mut Program, input: &ProgramInput) -> Result<Vec<(String, ProgramInput)>> {
    let (varied, mut all) = (program.varied(), Vec::new());
    for name in program
        .mutator
        .leads
        .variables
        .iter()
        .filter(|_| !varied.variables)
    {
        for value in FIRST_VALUES {
            let words = format!(
                "{}={value} in the environment, which --vary-env searches",
                name.display()
            );
            all.extend(
                input
                    .with_variable(name, value.as_bytes())
                    .map(|it| (words, it)),
            );
        }
    }
    if varied.arguments {
        return Ok(all);
    }
    // A long option says more than its letter.
    let mut options = program.options()?.to_vec();
    options.sort_by_key(|it| !it.name.starts_with(b"--"));
    for option in options {
        let values: &[&[&[u8]]] = match option.value {
            Value::Required => &[&[b"1"], &[b"a"]],
            _ => &[&[]],
        };
        let name = String::from_utf8_lossy(&option.name);
        for value in values {
            let changed = input.with_leading(&[&[&option.name[..]], *value].concat());
            all.extend(
                changed.map(|it| (format!("the option {name}, which --vary-args searches"), it)),
            );
        }
    }
    Ok(all)
}
