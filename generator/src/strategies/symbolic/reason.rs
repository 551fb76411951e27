//! Puts a proof, or the limit that stood in its way, into words.

use pathlode_binary::Location;
use pathlode_binary::address::FileAddress;
use pathlode_symbolic::{Assumption, Decision, Engine, Explanation, Limit, Obstacle, Origin};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{decision_of, outcome_of};
use crate::goals::{Reason, Wording};
use crate::model::{Model, OutcomeId, SourceOutcome};

/// Ends the reason of a target that the embedded solver could not decide.
pub const EXTERNAL_SOLVER_WANTED: &str = "z3 or bitwuzla on PATH might decide it";
const WITHIN_RANGES: &str = "within the ranges of the inputs";
/// A longer list of conditions is cut short.
const LISTED: usize = 10;

/// What a proof is of.
#[derive(Clone, Copy, Default)]
pub(crate) struct Claim {
    /// The target, if it is one outcome.
    pub outcome: Option<OutcomeId>,
    /// Whether several paths were refuted, each of which needs only some of the conditions.
    pub has_several_paths: bool,
}

/// `premises` are what was assumed of the inputs.
pub(crate) fn proof(
    model: &Model,
    claim: Claim,
    explanation: &Explanation,
    premises: &[String],
) -> Reason {
    let is_assumed = (explanation.clash.iter()).any(|it| matches!(it, Origin::Assumption(_)));
    let mut text = in_source(model, claim, explanation, is_assumed)
        .unwrap_or_else(|| in_jumps(model, explanation, is_assumed));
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

fn in_jumps(model: &Model, explanation: &Explanation, is_assumed: bool) -> String {
    let clash = explanation.clash.iter();
    let clash = Vec::from_iter(clash.filter_map(|&origin| condition(model, origin)));
    match (clash.len(), is_assumed) {
        (0, _) => "no feasible path leads to its branch".to_owned(),
        (_, true) => format!("{} cannot hold {WITHIN_RANGES}", list(clash)),
        (1, _) => format!("{} holds for none of the values that reach it", list(clash)),
        _ => format!("{} contradict each other", list(clash)),
    }
}

/// Such as `line 98: c == 'x' is never true, since line 95 needs c < 10`. Nothing unless the sense
/// of the target is known, or for a path that of one of the conditions.
fn in_source(
    model: &Model,
    claim: Claim,
    explanation: &Explanation,
    is_assumed: bool,
) -> Option<String> {
    let made = |origin: &Origin| match *origin {
        Origin::Decision(made) => outcome_of(model, made),
        _ => None,
    };
    let said = |origin: &Origin| worded(model, made(origin)?);
    let is_target = |origin: &&Origin| claim.outcome.is_some() && made(origin) == claim.outcome;
    let others = Vec::from_iter(explanation.clash.iter().filter(|it| !is_target(it)));
    let home = match claim.outcome {
        Some(outcome) => worded(model, outcome)?.0,
        None => others.iter().rev().find_map(|origin| said(origin))?.0,
    };
    let mut senses = FxHashMap::<_, FxHashSet<_>>::default();
    for (outcome, _) in others.iter().filter_map(|origin| said(origin)) {
        (senses.entry(outcome.condition).or_default()).insert(outcome.id);
    }
    let mut needs = Vec::new();
    for origin in others {
        let need = match said(origin) {
            // Different paths, or rounds of a loop, take it different ways.
            Some((it, wording)) if senses[&it.condition].len() > 1 => Some(format!(
                "{} tests {}",
                place(model, it, home),
                wording.text()
            )),
            Some((it, wording)) => Some(need(model, it, &wording, home)),
            None => condition(model, *origin).map(|it| format!("it needs {it}")),
        };
        needs.extend(need.filter(|need| !needs.contains(need)));
    }
    let (count, within) = (needs.len(), format!(" {WITHIN_RANGES}"));
    let within = if is_assumed { &*within } else { "" };
    let by_path = match claim.has_several_paths && count > 1 {
        true => ", depending on the path,",
        false => "",
    };
    let Some(head) = claim.outcome.and_then(|outcome| never(model, outcome)) else {
        let what = if count == 1 { " there" } else { " together" };
        return Some(format!("{}, which cannot hold{what}{within}", list(needs)));
    };
    Some(match count {
        0 if is_assumed => format!("{head}{within}"),
        0 if explanation.clash.iter().any(|it| is_target(&it)) => {
            format!("{head} for the values that reach it")
        }
        0 => format!("{head}, since no feasible path leads to it"),
        _ => format!("{head}{within}, since{by_path} {}", list(needs)),
    })
}

fn worded(model: &Model, outcome: OutcomeId) -> Option<(&SourceOutcome, Wording)> {
    let source = model.copy_of(outcome)?;
    Some((source, Wording::of(source)?))
}

fn never(model: &Model, outcome: OutcomeId) -> Option<String> {
    let (source, wording) = worded(model, outcome)?;
    Some(format!(
        "line {}: {}",
        source.location.line,
        wording.never_holds()
    ))
}

fn need(model: &Model, it: &SourceOutcome, wording: &Wording, home: &SourceOutcome) -> String {
    format!("{} needs {}", place(model, it, home), wording.needed())
}

/// With the name of its file, if that is not the file of `home`.
fn place(model: &Model, outcome: &SourceOutcome, home: &SourceOutcome) -> String {
    match outcome.location.file == home.location.file {
        true => format!("line {}", outcome.location.line),
        false => file_and_line(model, outcome.location),
    }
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
        let proof = proof(model, Claim::default(), explanation, premises);
        return Reason::Proved(format!("{lead}, {proof}"));
    }
    with_premises(otherwise.to_owned(), premises, &explanation.assumptions)
}

/// For a target that only a dead outcome leads to.
pub(crate) fn behind(
    model: &Model,
    engine: &Engine,
    claim: Claim,
    dead: OutcomeId,
    premises: &[String],
) -> Reason {
    let target = (claim.outcome).and_then(|it| worded(model, it).zip(never(model, it)));
    let jump = decision(model, decision_of(model, dead));
    let text = match (target, worded(model, dead)) {
        (Some(((home, _), head)), Some((dead, wording))) => {
            let need = need(model, dead, &wording, home);
            format!("{head}, since {need}, which is infeasible")
        }
        (Some((_, head)), None) => {
            format!("{head}, since it lies behind {jump}, which is infeasible")
        }
        (None, _) => format!("it lies behind {jump}, which is infeasible"),
    };
    with_premises(text, premises, &engine.assumptions())
}

/// For an outcome that an inductive invariant rules out.
pub(crate) fn by_invariant(
    model: &Model,
    outcome: OutcomeId,
    obstacle: Obstacle,
    invariant: Option<&str>,
) -> String {
    let head = never(model, outcome).unwrap_or_else(|| {
        format!(
            "{} is never taken",
            decision(model, decision_of(model, outcome))
        )
    });
    match (obstacle, invariant) {
        (Obstacle::Unreached, _) => format!("{head}, since no feasible path leads to it"),
        (_, Some(invariant)) => format!("{head}, since there {invariant}"),
        (_, None) => format!("{head} for the values that reach it"),
    }
}

/// For a proof that rests on what the program's own calls pass.
pub(crate) fn in_program(text: String, assumptions: &[Assumption]) -> Reason {
    let assumed = Vec::from_iter(assumptions.iter().map(Assumption::to_string)).join(", ");
    Reason::Proved(format!(
        "{text}; assuming only the program's own calls and stores, from main on, {assumed}"
    ))
}

pub(crate) fn with_premises(
    text: String,
    premises: &[String],
    assumptions: &[Assumption],
) -> Reason {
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
    let location = model.binary().location(address);
    location.map_or_else(|| address.to_string(), |at| file_and_line(model, at))
}

fn file_and_line(model: &Model, location: Location) -> String {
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
