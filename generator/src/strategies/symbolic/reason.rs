//! Puts a proof, or the limit that stood in its way, into words.

use pathlode_binary::address::FileAddress;
use pathlode_symbolic::{Assumption, Decision, Engine, Explanation, Limit, Origin};

use super::outcome_of;
use crate::goals::Reason;
use crate::model::Model;

/// Ends the reason of a target that the embedded solver could not decide.
pub const EXTERNAL_SOLVER_WANTED: &str = "z3 or bitwuzla on PATH might decide it";
/// A longer list of conditions is cut short.
const LISTED: usize = 10;

/// `premises` are what was assumed of the inputs.
pub(crate) fn proof(model: &Model, explanation: &Explanation, premises: &[String]) -> Reason {
    let clash: Vec<String> = explanation
        .clash
        .iter()
        .filter_map(|&origin| condition(model, origin))
        .collect();
    let is_assumed = explanation
        .clash
        .iter()
        .any(|origin| matches!(origin, Origin::Assumption(_)));
    let mut text = match (clash.len(), is_assumed) {
        (0, _) => "no feasible path leads to its branch".to_owned(),
        (_, true) => format!(
            "{} cannot hold within the ranges of the inputs",
            list(clash)
        ),
        (1, _) => format!("{} holds for none of the values that reach it", list(clash)),
        _ => format!("{} contradict each other", list(clash)),
    };
    let mut influences: Vec<String> = explanation
        .influences
        .iter()
        .map(|decision| line(model, decision.branch))
        .collect();
    influences.dedup();
    if !influences.is_empty() {
        text += &format!(", whichever way the branches at {} go", list(influences));
    }
    with_premises(text, premises, &explanation.assumptions)
}

/// For a def-use pair: `lead` says what the conditions are about, and `otherwise` stands for them
/// where the flow of control alone rules the pair out.
pub(crate) fn proof_for_pair(
    model: &Model,
    explanation: &Explanation,
    premises: &[String],
    lead: &str,
    otherwise: &str,
) -> Reason {
    if explanation
        .clash
        .iter()
        .any(|&origin| condition(model, origin).is_some())
    {
        return Reason::Proved(format!("{lead}, {}", proof(model, explanation, premises)));
    }
    with_premises(otherwise.to_owned(), premises, &explanation.assumptions)
}

/// For a target that only a dead outcome leads to.
pub(crate) fn behind(
    model: &Model,
    engine: &Engine,
    dead: Decision,
    premises: &[String],
) -> Reason {
    with_premises(
        format!(
            "it lies behind {}, which is infeasible",
            decision(model, dead)
        ),
        premises,
        &engine.assumptions(),
    )
}

fn with_premises(text: String, premises: &[String], assumptions: &[Assumption]) -> Reason {
    let assumed = assumptions.iter().map(Assumption::to_string);
    let all = premises
        .iter()
        .cloned()
        .chain(assumed)
        .collect::<Vec<_>>()
        .join(", ");
    Reason::Proved(match (premises, assumptions) {
        ([], []) => format!("{text}; for any caller"),
        ([], _) => format!("{text}; for any caller; assuming {all}"),
        _ => format!("{text}; assuming {all}; callers ignored"),
    })
}

pub(crate) fn unproved(engine: &Engine, limit: Limit) -> Reason {
    let mut parts = vec![format!("no proof: {limit}")];
    match limit {
        Limit::Approximation | Limit::Jump | Limit::OutsideCall | Limit::ChangingCode => {
            parts.extend(engine.obstacles())
        }
        Limit::Solver if engine.solver().statistics().wanted_external > 0 => {
            parts.push(EXTERNAL_SOLVER_WANTED.to_owned())
        }
        _ => {}
    }
    Reason::Remark(parts.join("; "))
}

fn condition(model: &Model, origin: Origin) -> Option<String> {
    match origin {
        Origin::Decision(made) => Some(decision(model, made)),
        Origin::Survival(address) => Some(format!("no crash at {}", line(model, address))),
        Origin::Loop(address) => Some(format!(
            "the bounds of the loop at {}",
            line(model, address)
        )),
        _ => None,
    }
}

/// Such as `sort.c:12#2:jump`: the end of the outcome's id, after the name of its file.
fn decision(model: &Model, decision: Decision) -> String {
    let place = line(model, decision.branch);
    let Some(outcome) = outcome_of(model, decision) else {
        return place;
    };
    let name = model.branch_name(model.outcome(outcome).branch);
    let ordinal = name
        .rsplit(':')
        .next()
        .and_then(|last| Some(&last[last.find('#')?..]));
    format!(
        "{place}{}:{}",
        ordinal.unwrap_or_default(),
        model.outcome_label(outcome)
    )
}

fn line(model: &Model, address: FileAddress) -> String {
    let Some(location) = model.binary().location(address) else {
        return address.to_string();
    };
    let file = model.binary().files()[location.file as usize]
        .file_name()
        .unwrap_or_default();
    format!("{}:{}", file.to_string_lossy(), location.line)
}

fn list(mut items: Vec<String>) -> String {
    if items.len() > LISTED {
        let more = items.drain(..=items.len() - LISTED).count();
        items.push(format!("{more} earlier ones"));
    }
    let last = items.pop().unwrap_or_default();
    if items.is_empty() {
        last
    } else {
        format!("{} and {last}", items.join(", "))
    }
}
