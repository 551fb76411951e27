//! Writes and reads sequences of decisions, such as `mid:21:fall/22:jump`.

use pathlode_binary::FunctionId;

use super::decisions::{Next, next_after};
use super::{Goal, Target, TargetKind};
use crate::model::{Model, OutcomeId};

/// Between the decisions of a path, and of a pair or a chain.
const PATH_MARK: &str = "/";
const CHAIN_MARK: &str = "+";
/// The name of the one path of a function without branches.
const STRAIGHT: &str = "straight";

/// An outcome's name without its function: the line, and the way.
fn step(model: &Model, outcome: OutcomeId) -> String {
    let line = model
        .branch_name(model.outcome(outcome).branch)
        .rsplit(':')
        .next()
        .unwrap_or_default();
    format!("{line}:{}", model.outcome_label(outcome))
}

fn owner(model: &Model, function: FunctionId) -> &str {
    match next_after(model, function, None) {
        Next::Branch(first) => {
            model
                .branch_name(first)
                .rsplit_once(':')
                .unwrap_or_default()
                .0
        }
        Next::End => model.function_name(function),
    }
}

/// The target of a path, a prefix, a pair or a chain. It stands at its last decision.
pub(crate) fn target(model: &Model, function: FunctionId, goal: Goal) -> Target {
    let (kind, decisions, mark) = match &goal {
        Goal::Path(decisions) => (TargetKind::Path, decisions.clone(), PATH_MARK),
        Goal::Prefix(decisions) => (TargetKind::Prefix, decisions.clone(), PATH_MARK),

        Goal::Chain(decisions) => (TargetKind::EdgePair, decisions.clone(), CHAIN_MARK),
        _ => (TargetKind::Path, Vec::new(), PATH_MARK),
    };
    let mut steps: Vec<String> = decisions
        .iter()
        .map(|&outcome| step(model, outcome))
        .collect();
    match kind {
        TargetKind::Prefix => steps.push("*".to_owned()),
        // Alone, a step would be the name of an outcome.
        TargetKind::Path if steps.len() == 1 => steps.push(String::new()),
        _ if steps.is_empty() => steps.push(STRAIGHT.to_owned()),
        _ => {}
    }
    let start = Some(model.binary().function(function).location);
    Target {
        id: format!("{}:{}", owner(model, function), steps.join(mark)),
        kind,
        function: Some(function),
        location: decisions
            .last()
            .map_or(start, |&last| model.branch_of(last).location),
        variable: None,
        def_line: None,
        goal,
    }
}

/// Reads the id of a path, a prefix, a pair or a chain, or a path as a person writes it: steps like
/// `21:fall` between spaces, commas or slashes. One that stops short of the end is a prefix.
/// Nothing if the text is about another function.
pub(crate) fn parse_target(
    model: &Model,
    function: FunctionId,
    text: &str,
) -> Option<Result<Target, String>> {
    let text = text.trim();
    let rest = match text
        .strip_prefix(owner(model, function))
        .filter(|rest| rest.starts_with([':', ' ']))
    {
        Some(rest) => &rest[1..],
        None => Some(text).filter(|text| text.starts_with(|first: char| first.is_ascii_digit()))?,
    };
    let rest = rest
        .to_ascii_lowercase()
        .replace(": ", ":")
        .replace("->", " ");
    let words = rest
        .split([' ', '\t', ',', ';', '/', '+'])
        .filter(|word| !["", "*", STRAIGHT].contains(word));
    let decisions = words
        .map(|word| find_step(model, function, word))
        .collect::<Result<Vec<_>, _>>();
    Some(decisions.and_then(|decisions| {
        let goal = match rest.contains(CHAIN_MARK) {
            true => Goal::Chain(decisions),
            false => path_goal(model, function, decisions, rest.ends_with('*'))?,
        };
        Ok(target(model, function, goal))
    }))
}

fn find_step(model: &Model, function: FunctionId, word: &str) -> Result<OutcomeId, String> {
    let own = || {
        model
            .outcomes()
            .filter(|&outcome| model.branch_of(outcome).function == function)
    };
    own()
        .find(|&outcome| step(model, outcome) == word)
        .ok_or_else(|| {
            let line = word.split([':', '#']).next().unwrap_or_default();
            let on_line = own()
                .map(|outcome| step(model, outcome))
                .filter(|step| step.split([':', '#']).next() == Some(line));
            match on_line.collect::<Vec<_>>().join(", ") {
                known if known.is_empty() => format!(
                    "'{word}' names no line of {} that has a branch",
                    model.function_name(function)
                ),
                known => format!("'{word}' is not an outcome: line {line} has {known}"),
            }
        })
}

fn path_goal(
    model: &Model,
    function: FunctionId,
    decisions: Vec<OutcomeId>,
    is_prefix: bool,
) -> Result<Goal, String> {
    let recurs = !model.callers(function).is_empty();
    let mut next = next_after(model, function, None);
    for &outcome in &decisions {
        match next {
            Next::Branch(branch) if branch == model.outcome(outcome).branch => {}
            _ if recurs => {}
            Next::Branch(branch) => {
                return Err(format!(
                    "{} cannot come there: the next branch is {}",
                    step(model, outcome),
                    model.branch_name(branch)
                ));
            }
            Next::End => {
                return Err(format!(
                    "{} cannot come there: the function has ended",
                    step(model, outcome)
                ));
            }
        }
        next = next_after(model, function, Some(outcome));
    }
    Ok(if is_prefix || next != Next::End {
        Goal::Prefix(decisions)
    } else {
        Goal::Path(decisions)
    })
}
