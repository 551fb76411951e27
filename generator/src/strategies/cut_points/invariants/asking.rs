//! Turns targets into questions for the prover, and its rulings into words.

use std::sync::Arc;

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;
use pathlode_symbolic::{Obstacle, Question, Ruling};
use rustc_hash::FxHashMap;

use crate::dataflow::access::Root;
use crate::dataflow::pairs::Link;
use crate::goals::TargetId;
use crate::goals::data_flow::{FlowCriterion, Plan};
use crate::model::Model;
use crate::search::{Search, Subject};
use crate::strategies::symbolic::{decision_of, is_undecided, reason, undecided};

/// A target, which is infeasible if the answer to each of its questions is "never".
pub(super) struct Asked {
    pub target: TargetId,
    pub open: Vec<Question>,
}

pub(super) fn is_open<S: Subject>(search: &Search<S>, target: TargetId) -> bool {
    is_undecided(search, target) && search.goals.account(target).feasible.is_none()
}

/// Nothing where the links are not all the ways to cover the target.
fn question(plan: &Plan, link: Link) -> Option<Question> {
    // Any use covers a definition, and a pointer may lead to uses that are not listed.
    let are_uses_known = plan.criterion != FlowCriterion::AllDefs
        || matches!(plan.accesses.read(link.read).place.root, Root::Local(it) if !plan.accesses.is_addressed(it));
    let write = plan.writing_instruction(link);
    // No instruction writes a parameter that comes on the stack.
    (are_uses_known && write.is_some() == link.write.is_some()).then(|| Question {
        pair: Some((write, plan.reading_instruction(link))),
        decision: link
            .outcome
            .map(|outcome| decision_of(&plan.model, outcome)),
        is_within_frame: plan.is_within_frame(link),
    })
}

/// Those that may yet be proved.
pub(super) fn all<S: Subject>(search: &Search<S>, plan: Option<&Plan>) -> Vec<Asked> {
    among(search, plan, |target| is_open(search, target))
}

pub(super) fn among<S: Subject>(
    search: &Search<S>,
    plan: Option<&Plan>,
    is_wanted: impl Fn(TargetId) -> bool,
) -> Vec<Asked> {
    let ask = |target| {
        let row = search.goals.target(target);
        let open = match plan.and_then(|plan| Some((plan, plan.aim_of(row)?))) {
            Some((plan, aim)) => aim
                .links
                .iter()
                .map(|&link| question(plan, link))
                .collect::<Option<_>>()?,
            None => vec![Question {
                pair: None,
                decision: Some(decision_of(&search.model, row.goal.outcome()?)),
                is_within_frame: true,
            }],
        };
        Some(Asked { target, open })
    };
    undecided(search)
        .filter(|&it| is_wanted(it))
        .filter_map(ask)
        .collect()
}

/// The variable that each instruction reads.
pub(super) fn names(plan: Option<&Plan>) -> FxHashMap<FileAddress, Arc<str>> {
    let reads = plan.into_iter().flat_map(|plan| &plan.accesses.reads);
    reads
        .map(|read| (read.site.instruction, read.place.name.clone()))
        .collect()
}

impl Asked {
    /// Why it is infeasible, if all rulings say that it is.
    pub(super) fn proof<S: Subject>(
        &self,
        search: &Search<S>,
        rulings: &[Ruling],
    ) -> Option<String> {
        let never = rulings.iter().map(|ruling| match ruling {
            Ruling::Never {
                obstacle,
                invariant,
            } => Some((*obstacle, invariant.as_deref())),
            _ => None,
        });
        let (obstacle, invariant) = never.collect::<Option<Vec<_>>>()?.into_iter().max()?;
        let target = search.goals.target(self.target);
        let (line, defined) = (
            target.location.map_or(0, |it| it.line),
            target.def_line.unwrap_or(0),
        );
        let there = invariant.map_or(String::new(), |it| format!(", where {it}"));
        Some(match (target.goal.outcome(), obstacle) {
            (Some(outcome), _) => reason::by_invariant(&search.model, outcome, obstacle, invariant),
            (_, Obstacle::Unreached) => format!("no run comes to the use on line {line}"),
            (_, Obstacle::Overwritten) => {
                format!("the value from line {defined} never lasts until line {line}{there}")
            }
            (_, Obstacle::Decided) => {
                format!(
                    "with the value from line {defined}, the branch never goes this way on line {line}{there}"
                )
            }
        })
    }

    /// What a proof from `root` leaves out: other calls of a callee, or a second call of the root.
    pub(super) fn premise(&self, model: &Model, root: FunctionId) -> Option<String> {
        let is_own = |question: &Question| {
            let at = question
                .pair
                .map(|it| it.1)
                .or(question.decision.map(|it| it.branch));
            question.is_within_frame
                && at.and_then(|at| model.binary().function_at(at)) == Some(root)
        };
        let name = model.function_name(root);
        (!self.open.iter().all(is_own)).then(|| match self.open[0].pair {
            Some(_) => format!("a single call of {name}"),
            None => format!("a call from {name}"),
        })
    }
}
