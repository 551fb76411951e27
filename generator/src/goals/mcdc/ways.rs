//! Lists the ways on which each value of each condition is not masked, as chains of jumps.

use std::collections::BTreeMap;
use std::sync::Arc;

use pathlode_binary::{FunctionId, Location};
use pathlode_source::decision::{Lead, Member};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Step;
use crate::goals::decisions::branch_after;
use crate::goals::{Goal, Target, TargetKind};
use crate::model::{Model, OutcomeId};

/// How many ways of one jump become targets, and how many jumps are looked at to find them.
const MOST_WAYS: usize = 256;
const MOST_JUMPS: usize = 20_000;

const NO_JUMP: &str = "has no jump whose sense is known, so no run shows its value";

/// The operands that have a jump, each by function, decision and position.
type WithJumps = FxHashSet<(FunctionId, (u32, usize), usize)>;

/// Stands for ways that can neither be aimed at nor be proved dead.
pub(crate) struct Blind {
    /// The jump that they begin with, if the condition has one.
    pub first: Option<OutcomeId>,
    pub column: Option<u32>,
    pub text: Option<String>,
    pub why: String,
}

/// A condition, as far as its row's id goes.
struct Named {
    function: FunctionId,
    location: Location,
    column: Option<u32>,
    /// The jumps on which it is true and false.
    jumps: Vec<OutcomeId>,
    text: Option<String>,
}

/// The ways of the conditions that have these outcomes, and of the others in their decisions.
pub(crate) fn list(model: &Model, outcomes: impl Iterator<Item = OutcomeId>) -> Vec<Target> {
    let (mut targets, mut seen) = (Vec::new(), FxHashMap::<_, usize>::default());
    let outcomes = Vec::from_iter(outcomes);
    let operand = |&outcome: &OutcomeId| {
        let step = Step::of(model, outcome)?;
        Some((
            model.branch_of(outcome).function,
            step.decision(),
            step.member.position,
        ))
    };
    let with_jumps = WithJumps::from_iter(outcomes.iter().filter_map(operand));
    for condition in conditions(model, &outcomes, &with_jumps) {
        let (line, column) = (condition.location.line, condition.column.unwrap_or(0));
        let mut id = format!(
            "{}:{line}:{column}",
            model.function_name(condition.function)
        );
        let count = seen.entry(id.clone()).or_default();
        *count += 1;
        if *count > 1 {
            id += &format!("#{count}");
        }
        let target = |id, goal| Target {
            id,
            kind: TargetKind::Mcdc,
            function: Some(condition.function),
            location: Some(condition.location),
            variable: None,
            def_line: None,
            goal,
        };
        let blind = |first, why| {
            let (column, text) = (condition.column, condition.text.clone());
            Goal::Opaque(Arc::new(Blind {
                first,
                column,
                text,
                why,
            }))
        };
        let steps = condition.jumps.iter();
        let steps = Vec::from_iter(steps.filter_map(|&it| Some((it, Step::of(model, it)?))));
        if [true, false].map(|value| steps.iter().any(|it| it.1.value == value)) != [true; 2] {
            targets.push(target(id, blind(None, format!("it {NO_JUMP}"))));
            continue;
        }
        for value in [true, false] {
            let mut goals = Vec::new();
            for (first, _) in steps.iter().filter(|it| it.1.value == value) {
                let (chains, why) = chains(model, &with_jumps, *first);
                goals.extend(chains.into_iter().map(|chain| match chain[..] {
                    [only] => Goal::Outcome(only),
                    _ => Goal::Chain(chain),
                }));
                goals.extend(why.map(|why| blind(Some(*first), why)));
            }
            let numbered = (1..).zip(goals);
            targets.extend(numbered.map(|(at, goal)| target(format!("{id}:{value}/{at}"), goal)));
        }
    }
    targets
}

/// By function and place. A `switch` has none.
fn conditions(model: &Model, outcomes: &[OutcomeId], with_jumps: &WithJumps) -> Vec<Named> {
    let (mut named, mut decisions) = (BTreeMap::new(), BTreeMap::new());
    for &outcome in outcomes {
        let branch = model.branch_of(outcome);
        let is_unread = branch.outcomes().count() == 2;
        let source = model.in_source(outcome);
        let Some(source) =
            source.filter(|it| it.member.is_some() || it.sense.is_none() && is_unread)
        else {
            continue;
        };
        let (function, location, column) = (branch.function, source.location, source.column);
        let key = (function, location.file, location.line, column);
        let condition = named.entry((key, source.condition)).or_insert(Named {
            function,
            location,
            column,
            jumps: Vec::new(),
            text: source.text.as_deref().map(str::to_owned),
        });
        condition.jumps.push(outcome);
        if let Some(Member { decision, .. }) = &source.member {
            decisions.insert((function, location.file, decision.number), decision);
        }
    }
    for ((function, file, number), decision) in decisions {
        for (position, operand) in decision.operands.iter().enumerate() {
            if operand.line != 0 && !with_jumps.contains(&(function, (file, number), position)) {
                let (line, column) = (operand.line, Some(operand.column));
                let condition = Named {
                    function,
                    location: Location { file, line },
                    column,
                    jumps: Vec::new(),
                    text: Some(operand.text.clone()),
                };
                let after_all = usize::MAX / 2 + number + position;
                named.insert(((function, file, line, column), after_all), condition);
            }
        }
    }
    named.into_values().collect()
}

/// The chains of jumps from `first` to the end of its decision that do not mask it, and why they
/// may not be all. They take in the jumps within the later operands.
fn chains(
    model: &Model,
    with_jumps: &WithJumps,
    first: OutcomeId,
) -> (Vec<Vec<OutcomeId>>, Option<String>) {
    let (mut found, mut why, mut looked_at) = (Vec::new(), None, 0);
    let mut pending = Vec::from_iter(Step::of(model, first).map(|it| (vec![first], vec![it])));
    while let Some((chain, steps)) = pending.pop() {
        let last = &steps[steps.len() - 1];
        let Lead::Operand(position) = last.lead() else {
            let values = Vec::from_iter(steps.iter().map(|it| (it.member.position, it.value)));
            found.extend(Some(chain).filter(|_| last.member.decision.is_decided_by_first(&values)));
            continue;
        };
        looked_at += 1;
        if found.len() >= MOST_WAYS || looked_at > MOST_JUMPS {
            why = Some(format!(
                "not all ways through its decision were tried: the limit is {MOST_WAYS}"
            ));
            break;
        }
        let operand = &last.member.decision.operands[position];
        // Without a jump of its own, the next operand would be looked for in the code behind it.
        let function = model.branch_of(first).function;
        let has_jump = with_jumps.contains(&(function, last.decision(), position));
        let next = branch_after(model, chain[chain.len() - 1]).filter(|_| has_jump);
        let Some(next) = next else {
            why = Some(match operand.line {
                0 => {
                    "a constant in its decision has a value that only the compiler knows".to_owned()
                }
                _ if has_jump => format!("the code before {} could not be followed", operand.text),
                _ => format!("{} {NO_JUMP}", operand.text),
            });
            continue;
        };
        for outcome in model.branch(next).outcomes() {
            let step = Step::of(model, outcome).filter(|it| it.decision() == last.decision());
            if chain.contains(&outcome) || step.as_ref().is_some_and(|it| !last.is_followed_by(it))
            {
                why = Some(format!(
                    "the code of {} could not be followed",
                    operand.text
                ));
                continue;
            }
            let steps = steps.iter().cloned().chain(step).collect();
            pending.push(([&chain[..], &[outcome]].concat(), steps));
        }
    }
    let is_idle = found
        .is_empty()
        .then(|| "constants in its decision mask it".to_owned());
    (found, why.or(is_idle))
}
