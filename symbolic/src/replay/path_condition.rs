//! The conditions that one run met, and the changes of its input that would make it branch otherwise.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::routine::Decision;
use crate::{Answer, Effort, Model, Solver, Term, Terms};

/// The most earlier conditions that a flip tries to keep.
const KEPT: usize = 300;

/// A decision that the run did not make, where its input had a say.
#[derive(Clone, Copy, Debug)]
pub struct Flip {
    pub decision: Decision,
    condition: Term,
    /// How many conditions came before.
    position: usize,
}

#[derive(Default)]
pub(super) struct Steps {
    conditions: Vec<Term>,
    seen: FxHashSet<Term>,
    flips: Vec<Flip>,
    pub work: u64,
}

impl Steps {
    /// Notes that `made` held, and what would have led elsewhere. Only the first time counts.
    pub(super) fn record(&mut self, made: Term, other: Option<(Decision, Term)>) {
        if made != Term::TRUE && self.seen.insert(made) {
            let position = self.conditions.len();
            self.flips.extend(other.map(|(decision, condition)| Flip {
                decision,
                condition,
                position,
            }));
            self.conditions.push(made);
        }
    }

    /// The same for a jump table, whose index has been fixed by `made` just before, if at all.
    pub(super) fn record_choice(&mut self, made: Term, others: Vec<(Decision, Term)>) {
        self.record(made, None);
        if self.conditions.last() == Some(&made) {
            let position = self.conditions.len() - 1;
            self.flips
                .extend(others.into_iter().map(|(decision, condition)| Flip {
                    decision,
                    condition,
                    position,
                }));
        }
    }
}

/// A byte of the input that is to change: its source, its offset and its new value.
pub(crate) type Edit = (usize, usize, u8);

pub struct PathCondition {
    terms: Terms,
    steps: Steps,
    variables: FxHashMap<Term, (usize, usize)>,
    /// The first and the last variable under each term.
    spans: FxHashMap<Term, (Term, Term)>,
}

impl PathCondition {
    pub(super) fn new(
        terms: Terms,
        mut steps: Steps,
        variables: FxHashMap<Term, (usize, usize)>,
    ) -> PathCondition {
        let roots: Vec<Term> = steps
            .conditions
            .iter()
            .copied()
            .chain(steps.flips.iter().map(|flip| flip.condition))
            .collect();
        let mut spans: FxHashMap<Term, (Term, Term)> = FxHashMap::default();
        for term in terms.cone(&roots) {
            let below = terms
                .shape(term)
                .1
                .into_iter()
                .filter_map(|operand| spans.get(&operand).copied());
            let span = below
                .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
                .unwrap_or((term, term));
            spans.insert(term, span);
        }
        steps.work += 50 * terms.size() as u64 + terms.work();
        PathCondition {
            terms,
            steps,
            variables,
            spans,
        }
    }

    /// In the order of the run.
    pub fn flips(&self) -> &[Flip] {
        &self.steps.flips
    }

    /// What following the run took, as [`crate::Engine::work`] counts it.
    pub fn work(&self) -> u64 {
        self.steps.work
    }

    /// Changes that keep the run on its way to the flip and make it there. Failing that, changes that
    /// only make the flip's own condition hold, since the way there is often not the only one.
    /// `solver` must serve this path condition alone.
    pub fn solve(&self, flip: &Flip, solver: &mut Solver, effort: Effort) -> Option<Vec<Edit>> {
        let &(first, last) = self.spans.get(&flip.condition)?;
        let overlaps = |condition: &Term| {
            self.spans
                .get(condition)
                .is_some_and(|span| span.0 <= last && first <= span.1)
        };
        let mut conditions: Vec<Term> = self.steps.conditions[..flip.position]
            .iter()
            .rev()
            .copied()
            .filter(overlaps)
            .take(KEPT)
            .collect();
        conditions.push(flip.condition);
        let mut solve = |conditions: &[Term], effort| match solver.check(
            &self.terms,
            conditions,
            &Model::default(),
            effort,
        ) {
            Answer::Satisfiable(model) => Some(model),
            _ => None,
        };
        let model =
            solve(&conditions, effort).or_else(|| solve(&[flip.condition], Effort::Quick))?;
        let changed = model
            .assignments()
            .filter(|&(variable, value)| self.terms.sample(variable) != value);
        changed
            .map(|(variable, value)| {
                self.variables
                    .get(&variable)
                    .map(|&(source, offset)| (source, offset, value as u8))
            })
            .collect()
    }
}
