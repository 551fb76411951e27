//! Turns unsatisfiable conditions into the few facts that a developer can check.

use std::collections::BTreeSet;

use crate::engine::{Condition, Engine, State};
use crate::routine::Decision;
use crate::{Assumption, Origin, Term};

/// How many refutations of one decision are narrowed down. Later rounds of a loop repeat the first.
const EXPLAINED: usize = 3;

/// Conditions of one path that cannot hold together.
#[derive(Clone, Debug)]
pub struct Refutation(Vec<Condition>);

impl Refutation {
    /// For a decision whose condition is false whatever the inputs are.
    pub fn evident(decision: Option<Decision>) -> Refutation {
        Refutation(vec![Condition {
            term: Term::FALSE,
            origin: decision.map_or(Origin::Machine, Origin::Decision),
        }])
    }

    /// From a state, and the conditions that [`crate::Event::Refuted`] gave for it.
    pub fn new(state: &State, conditions: &[Term]) -> Refutation {
        Refutation(
            state
                .path
                .iter()
                .filter(|condition| conditions.contains(&condition.term))
                .copied()
                .collect(),
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The conditions that contradict each other.
    pub clash: BTreeSet<Origin>,
    /// Further branches that chose between the values which those conditions test.
    pub influences: BTreeSet<Decision>,
    /// What the engine took for granted.
    pub assumptions: Vec<Assumption>,
}

impl Engine {
    pub fn explain(&self, refutations: &[Refutation]) -> Explanation {
        let mut explanation = Explanation {
            assumptions: self.assumptions(),
            ..Explanation::default()
        };
        let last = refutations.iter().skip(EXPLAINED).next_back();
        for Refutation(conditions) in refutations.iter().take(EXPLAINED).chain(last) {
            let terms: Vec<Term> = conditions.iter().map(|condition| condition.term).collect();
            let core = self.solver().smallest_core(&self.terms, &terms);
            let needed = conditions
                .iter()
                .filter(|condition| core.contains(&condition.term));
            explanation
                .clash
                .extend(needed.map(|condition| condition.origin));
            let decisions = self.decisions.borrow();
            if self.is_late() {
                continue;
            }
            explanation.influences.extend(
                self.terms
                    .cone(&core)
                    .iter()
                    .filter_map(|term| decisions.get(term)),
            );
        }
        let Explanation {
            clash, influences, ..
        } = &mut explanation;
        clash.retain(|origin| !matches!(origin, Origin::Join | Origin::Machine));
        influences.retain(|decision| !clash.iter().any(|origin| matches!(origin, Origin::Decision(other) if other.branch == decision.branch)));
        explanation
    }
}
