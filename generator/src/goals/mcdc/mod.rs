//! Masking MC/DC: each condition must decide its decision once by being true and once by being
//! false. Each *way* from such a value to the decision's end, on which nothing masks it, is a
//! target. The ways of one value are copies of each other, and both values make one row.

mod ways;

use pathlode_source::Sense;
use pathlode_source::decision::{Lead, Member};
use rustc_hash::FxHashMap;

use super::decisions::chain_distance;
use super::{Criterion, Goal, GoalTable, Reason, State, Target, TargetId, TargetKind};
use crate::feedback::{Detail, Distance, Feedback};
use crate::model::{Model, OutcomeId, SourceOutcome, SourceOutcomeId};

pub(super) use ways::{Blind, list};

/// The value that a way begins with.
pub(crate) fn value_of<'a>(model: &'a Model, target: &Target) -> Option<&'a SourceOutcome> {
    let first = match target.goal.opaque::<Blind>() {
        Some(blind) => blind.first?,
        None => target.goal.in_a_row()?[0],
    };
    (model.in_source(first)).filter(|_| target.kind == TargetKind::Mcdc)
}

/// Whether own code of the subject is optimised, or it has conditions and the sense of none is known.
pub(super) fn is_optimised(model: &Model) -> bool {
    let own = model.outcomes().filter(|&it| model.is_own(it));
    let senses = own.filter_map(|it| Some(model.in_source(it)?.sense.is_some()));
    let mut functions = model.functions().iter();
    functions.any(|&it| model.own_code().is_optimised(it) && model.has_own_lines(it))
        || senses.max() == Some(false)
}

/// The id of the row that a way belongs to.
pub(crate) fn row_id(way: &str) -> &str {
    match way.rsplit_once(':') {
        Some((row, last)) if last.starts_with(['t', 'f']) => row,
        _ => way,
    }
}

/// An operand of a decision, with the value that an outcome gives it.
#[derive(Clone)]
struct Step {
    member: Member,
    file: u32,
    value: bool,
    source: SourceOutcomeId,
}

impl Step {
    fn of(model: &Model, outcome: OutcomeId) -> Option<Self> {
        let source = model.in_source(outcome)?;
        Some(Self {
            member: source.member.clone()?,
            file: source.location.file,
            value: source.sense == Some(Sense::True),
            source: source.id,
        })
    }

    /// Equal for the operands of one decision.
    fn decision(&self) -> (u32, usize) {
        (self.file, self.member.decision.number)
    }

    fn lead(&self) -> Lead {
        self.member.decision.lead(self.member.position, self.value)
    }

    fn is_followed_by(&self, next: &Self) -> bool {
        self.decision() == next.decision() && self.lead() == Lead::Operand(next.member.position)
    }
}

/// Follows each evaluation of a decision to its end, and credits the values that were not masked.
pub(super) struct Mcdc {
    /// By outcome.
    steps: Vec<Option<Step>>,
    ways: FxHashMap<SourceOutcomeId, Vec<TargetId>>,
    has_chains: bool,
}

impl Mcdc {
    pub(super) fn new(model: &Model, goals: &mut GoalTable) -> Option<Self> {
        let (mut ways, mut has_chains) = (FxHashMap::<_, Vec<_>>::default(), false);
        for id in goals.ids() {
            let target = goals.target(id);
            if let Some(value) = value_of(model, target) {
                ways.entry(value.id).or_default().push(id);
                has_chains |= target.goal.outcome().is_none();
            }
            if let Some(blind) = target.goal.opaque::<Blind>() {
                goals.set_aside(id, Reason::Remark(blind.why.clone()));
            }
        }
        (!ways.is_empty()).then(|| Self {
            steps: model.outcomes().map(|it| Step::of(model, it)).collect(),
            ways,
            has_chains,
        })
    }

    /// The values that decided something in a run.
    fn deciding(&self, run: &Feedback) -> Vec<SourceOutcomeId> {
        let step = |outcome: OutcomeId| self.steps[outcome.index()].as_ref();
        let mut found = Vec::new();
        let mut credit = |steps: &[&Step]| {
            let values = Vec::from_iter(steps.iter().map(|it| (it.member.position, it.value)));
            let decides = |(at, step): &(usize, &&Step)| {
                step.member.decision.is_decided_by_first(&values[*at..])
            };
            found.extend((steps.iter().enumerate().filter(decides)).map(|it| it.1.source));
        };
        // The counts are whole even where the log of decisions is not.
        let taken = run.counts.iter().filter_map(|it| step(it.0));
        for last in taken.filter(|it| matches!(it.lead(), Lead::Exit(_))) {
            credit(&[last]);
        }
        // An operand may call functions, or its own, so evaluations nest.
        let mut open = Vec::<Vec<&Step>>::new();
        for next in run.decisions.iter().filter_map(|it| step(it.outcome)) {
            let is_waiting = |it: &Vec<&Step>| it.last().is_some_and(|it| it.is_followed_by(next));
            let waiting = (next.member.position > 0).then(|| open.iter().rposition(is_waiting));
            // Those inside it were left by a `longjmp` or an exception.
            let steps = waiting.flatten().and_then(|at| open.drain(at..).next());
            match (steps, next.lead()) {
                (None, Lead::Exit(_)) => {}
                (Some(steps), Lead::Exit(_)) => credit(&[&steps[..], &[next]].concat()),
                (steps, Lead::Operand(_)) => {
                    let mut steps = steps.unwrap_or_default();
                    steps.push(next);
                    open.push(steps);
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

impl Criterion for Mcdc {
    fn detail(&self) -> Detail {
        match self.has_chains {
            true => Detail::ALL,
            false => Detail::COUNTS,
        }
    }

    /// One way is enough, so it counts for all of its value's ways that are still in question.
    fn covered(
        &mut self,
        _: &Model,
        run: &Feedback,
        goals: &mut GoalTable,
        found: &mut Vec<TargetId>,
    ) {
        for ways in self.deciding(run).iter().filter_map(|it| self.ways.get(it)) {
            let is_dead = |id: TargetId| matches!(goals.account(id).state, State::Infeasible(_));
            let is_contradiction = ways.iter().all(|&id| is_dead(id));
            found.extend(ways.iter().filter(|&&id| is_contradiction || !is_dead(id)));
        }
    }

    fn distance(&self, model: &Model, target: &Target, run: &Feedback) -> Option<Distance> {
        match &target.goal {
            Goal::Chain(wanted) => Some(chain_distance(model, target.function?, wanted, run)),
            _ => None,
        }
    }
}
