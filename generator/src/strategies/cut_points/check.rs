//! The bounded check, which proves pairs infeasible before any is searched for. It is one pass of state
//! merging for all pairs: exact for a number of rounds of each loop, and by induction beyond.

use pathlode_symbolic::{Bounds, Effort, Limit, Model as Values, Refutation};

use super::exhaust::exhaust;
use super::finding::Finding;
use super::questions::{Question, Questions};
use super::tracker::Start;
use crate::dataflow::access::Root;
use crate::dataflow::pairs::Link;
use crate::goals::data_flow::{Aim, FlowCriterion, Plan};
use crate::goals::{Reason, TargetId};
use crate::search::{Search, Subject};
use crate::strategies::symbolic::{Setting, reason, undecided};

/// Records what can be proved of the undecided targets. Gives values that may cover the others.
pub(super) fn check<S: Subject>(
    search: &mut Search<S>,
    plan: &Plan,
    setting: Setting,
    start: Start,
    bounds: Bounds,
) -> Vec<Values> {
    let engine = setting.engine;
    let mut check = Questions::new(plan, start, bounds.effort, provable(search, plan, start));
    if check.is_hopeless() {
        return Vec::new();
    }
    let mut state = setting.state.clone();
    if let Start::Anywhere(_) = start {
        state.definitions.note_unseen();
    }
    check.follow_routes(engine, &state, &state.definitions, None);
    let merged = engine.watch(&state, bounds, &mut check);
    // A second call of the root would begin with definitions that state merging has not seen made.
    let reentry = (merged
        .as_ref()
        .ok()
        .filter(|_| matches!(start, Start::Root(_))))
    .and_then(|unseen| unseen.elsewhere)
    .filter(|_| engine.is_reentrant(start.function()));
    let mut models = Vec::new();
    for question in check.questions {
        let hides = |&link: &Link| match &merged {
            Ok(unseen) => unseen
                .hides(plan.reading_instruction(link))
                .or(reentry.filter(|_| !plan.is_within_frame(link)))
                // The uses that only a side entry leads to are not listed.
                .or(unseen
                    .side_entry()
                    .filter(|_| plan.criterion == FlowCriterion::AllDefs)),
            Err(limit) => Some(*limit),
        };
        let limit = match (
            question.refutations(),
            question.aim.links.iter().find_map(hides),
        ) {
            (Some(refutations), None) => {
                let proof = proof(
                    search,
                    &question,
                    setting,
                    &premises(plan, &question, setting, start),
                    refutations,
                );
                search.prove_infeasible(question.target, proof);
                continue;
            }
            (Some(_), Some(limit)) => limit,
            (None, _) => match question.route.unwrap_or(question.pair) {
                Finding::Unknown(limit) => limit,
                Finding::Perhaps(values) => {
                    models.push(values);
                    Limit::Approximation
                }
                Finding::Never(_) => continue,
            },
        };
        search
            .goals
            .note(question.target, reason::unproved(engine, limit));
    }
    models
}

/// The same, path by path, for a setting that starts at the root.
pub(super) fn check_each_path<S: Subject>(
    search: &mut Search<S>,
    plan: &Plan,
    setting: Setting,
    work: u64,
) -> Vec<Values> {
    let Setting { engine, state, .. } = setting;
    let start = Start::Root(state.function());
    let mut check = Questions::new(plan, start, Effort::Normal, provable(search, plan, start));
    check.follow_routes(engine, state, &state.definitions, None);
    let paths = exhaust(engine, state, &mut check, work);
    let mut models = Vec::new();
    for question in check.questions {
        if let (Ok(paths), Some(_)) = (paths, question.refutations()) {
            let text = format!("none of the function's {paths} feasible paths covers it");
            let proof = reason::proof_for_pair(
                &search.model,
                &engine.explain(&[]),
                &premises(plan, &question, setting, start),
                "",
                &text,
            );
            search.prove_infeasible(question.target, proof);
        } else if let Finding::Perhaps(values) = question.route.unwrap_or(question.pair) {
            models.push(values);
        }
    }
    models
}

/// The undecided targets of which state merging from `start` can see every way to be covered.
fn provable<'a, S: Subject>(
    search: &Search<S>,
    plan: &'a Plan,
    start: Start,
) -> Vec<(TargetId, &'a Aim)> {
    let is_seen = |&link: &Link| {
        let read = plan.accesses.read(link.read);
        // Any use covers a definition, and a pointer may lead to uses that are not listed.
        let are_uses_known = plan.criterion != FlowCriterion::AllDefs
            || matches!(read.place.root, Root::Local(variable) if !plan.accesses.is_addressed(variable));
        are_uses_known
            && (matches!(start, Start::Root(_)) || read.site.function == start.function())
    };
    let aims = undecided(search)
        .filter_map(|target| Some((target, plan.aim_of(search.goals.target(target))?)));
    aims.filter(|(_, aim)| aim.links.iter().all(is_seen))
        .collect()
}

/// What a proof assumes. One from the root says nothing of a second call, or of other calls of a callee.
fn premises(plan: &Plan, question: &Question, setting: Setting, start: Start) -> Vec<String> {
    let mut premises = setting.premises.to_vec();
    if let Start::Root(root) = start {
        let is_own = |&link: &Link| {
            plan.is_within_frame(link) && plan.accesses.read(link.read).site.function == root
        };
        if !question.aim.links.iter().all(is_own) {
            premises.push(format!(
                "a single call of {}",
                plan.model.function_name(root)
            ));
        }
    }
    premises
}

fn proof<S: Subject>(
    search: &Search<S>,
    question: &Question,
    setting: Setting,
    premises: &[String],
    refutations: &[Refutation],
) -> Reason {
    let explanation = setting.engine.explain(refutations);
    let line = search.goals.target(question.target).def_line.unwrap_or(0);
    let (lead, otherwise) = match question.route {
        Some(Finding::Never(_)) => (
            "along this path".to_owned(),
            "no run follows this path with the value intact",
        ),
        _ => (
            format!("with the value from line {line}"),
            "every run that comes to the use has skipped the definition or overwritten it",
        ),
    };
    reason::proof_for_pair(&search.model, &explanation, premises, &lead, otherwise)
}
