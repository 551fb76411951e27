//! Decides whether conditions can hold together, by a chain of ever dearer methods.
//!
//! A model is returned only after it has been evaluated, so a method that guesses may guess
//! wrongly. Only `order`, `linear`, `enumerate`, `sat` and `external` may answer "unsatisfiable".

mod enumerate;
mod external;
mod guess;
mod linear;
mod order;
mod partition;
mod range;
mod sat;
mod smtlib;
#[cfg(test)]
pub(crate) mod tests;
mod trial;

use crate::Deadline;

use rustc_hash::FxHashMap;

pub use external::ExternalSolver;
use trial::Trial;

use crate::Limit;
use crate::term::{Model, Term, Terms};

/// The cache is emptied when it holds this many conditions.
const CACHED_CONDITIONS: usize = 1 << 21;

#[derive(Clone, Debug)]
pub enum Answer {
    Satisfiable(Model),
    /// These of the conditions cannot hold together. [`Solver::smallest_core`] narrows them down.
    Unsatisfiable(Vec<Term>),
    Unknown(Limit),
}

/// How hard to try. It is counted in steps and not in time, so that answers repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Effort {
    /// About ten milliseconds at worst.
    Quick,
    /// A few tenths of a second at worst.
    Normal,
    /// Some seconds at worst, with an external solver as the last resort.
    Thorough,
}

impl Effort {
    /// How many operations on words one method may evaluate.
    fn operations(self) -> u64 {
        [150_000, 4_000_000, 40_000_000][self as usize]
    }

    fn gates(self) -> usize {
        [30_000, 300_000, 1_500_000][self as usize]
    }

    /// How many literals the SAT solver may propagate.
    fn propagations(self) -> u64 {
        [200_000, 3_000_000, 25_000_000][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Statistics {
    /// Independent problems that neither the hint nor the cache answered.
    pub problems: u64,
    /// Those that stayed undecided with the greatest effort, while no external solver was there.
    pub wanted_external: u64,
    /// All work so far, in units of roughly ten nanoseconds that do not depend on the clock.
    pub work: u64,
}

/// What one method makes of one independent problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Finding {
    /// The trial's values satisfy it.
    Solved,
    Refuted,
    Open,
}

#[derive(Clone)]
enum Known {
    Solved(Vec<(Term, u64)>),
    Refuted,
    Open(Effort),
}

/// The chain of methods with its cache. It serves one [`Terms`].
#[derive(Default)]
pub struct Solver {
    external: Option<ExternalSolver>,
    deadline: Deadline,
    cache: FxHashMap<Vec<Term>, Known>,
    cached_conditions: usize,
    pub(crate) statistics: Statistics,
}

impl Solver {
    /// Past the deadline, whatever is not trivial is unknown.
    pub fn new(external: Option<ExternalSolver>, deadline: Deadline) -> Solver {
        Solver {
            external,
            deadline,
            ..Solver::default()
        }
    }

    pub fn statistics(&self) -> Statistics {
        self.statistics
    }

    pub(crate) fn is_out_of_time(&self) -> bool {
        self.deadline.has_passed()
    }

    /// Can all of `conditions` hold? A model differs from `hint` only where it has to.
    pub fn check(
        &mut self,
        terms: &Terms,
        conditions: &[Term],
        hint: &Model,
        effort: Effort,
    ) -> Answer {
        if conditions.contains(&Term::FALSE) {
            return Answer::Unsatisfiable(vec![Term::FALSE]);
        }
        let mut model = hint.clone();
        let mut undecided = false;
        for part in partition::violated_parts(terms, conditions, hint, &mut self.statistics.work) {
            match self.decide(terms, part.literals, hint, effort) {
                Known::Solved(values) => values
                    .into_iter()
                    .for_each(|(variable, value)| model.set(variable, value)),
                Known::Refuted => return Answer::Unsatisfiable(part.conditions),
                Known::Open(_) => undecided = true,
            }
        }
        match undecided {
            false => Answer::Satisfiable(model),
            true if self.is_out_of_time() => Answer::Unknown(Limit::Time),
            true => Answer::Unknown(Limit::Solver),
        }
    }

    /// Like [`Solver::check`], but never with an earlier model, which may be far from this hint.
    pub fn check_afresh(
        &mut self,
        terms: &Terms,
        conditions: &[Term],
        hint: &Model,
        effort: Effort,
    ) -> Answer {
        self.cache
            .retain(|_, known| !matches!(known, Known::Solved(_)));
        self.check(terms, conditions, hint, effort)
    }

    /// Whether `conditions` are shown not to hold together, by the methods that can show that.
    pub(crate) fn refutes(&mut self, terms: &Terms, conditions: &[Term], effort: Effort) -> bool {
        let mut literals =
            Vec::from_iter(conditions.iter().copied().filter(|&it| it != Term::TRUE));
        literals.sort_unstable();
        literals.dedup();
        match self.cache.get(&literals) {
            _ if literals.contains(&Term::FALSE) => return true,
            Some(Known::Refuted) => return true,
            Some(Known::Solved(_)) => return false,
            Some(&Known::Open(earlier)) if earlier >= effort => return false,
            _ => {}
        }
        self.statistics.problems += 1;
        let mut trial = Trial::new(terms, &literals, &Model::default());
        let finding = match trial.holds() {
            true => Finding::Solved,
            false => sat::solve(&mut trial, effort, &self.deadline),
        };
        self.statistics.work += trial.work;
        let known = match finding {
            Finding::Refuted => Known::Refuted,
            Finding::Solved if trial.holds() => Known::Solved(trial.assignments()),
            _ => Known::Open(effort),
        };
        self.remember(literals, known);
        finding == Finding::Refuted
    }

    /// Drops from unsatisfiable `conditions` each one that is not needed, the earliest first.
    pub fn smallest_core(&mut self, terms: &Terms, conditions: &[Term]) -> Vec<Term> {
        let mut core = conditions.to_vec();
        let budget = self.statistics.work + 4 * Effort::Normal.operations();
        let mut run = core.len().div_ceil(2);
        while run > 0 {
            let mut start = 0;
            while start < core.len() && self.statistics.work < budget && !self.is_out_of_time() {
                let rest = [&core[..start], &core[core.len().min(start + run)..]].concat();
                match self.check(terms, &rest, &Model::default(), Effort::Normal) {
                    Answer::Unsatisfiable(smaller) => core = smaller,
                    _ => start += run,
                }
            }
            run /= 2;
        }
        core
    }

    fn decide(
        &mut self,
        terms: &Terms,
        literals: Vec<Term>,
        hint: &Model,
        effort: Effort,
    ) -> Known {
        let earlier = match self.cache.get(&literals) {
            Some(&Known::Open(earlier)) if earlier < effort => Some(earlier),
            Some(known) => return known.clone(),
            None => None,
        };
        if self.is_out_of_time() {
            return Known::Open(effort);
        }
        self.statistics.problems += 1;
        let deadline = self.deadline.clone();
        let mut trial = Trial::new(terms, &literals, hint);
        trial.deadline = Some(&deadline);
        let rounds = [Effort::Quick, Effort::Normal, Effort::Thorough];
        let rounds = rounds
            .into_iter()
            .filter(|&round| Some(round) > earlier && round <= effort);
        let finding = rounds
            .map(|round| self.attempt(&mut trial, round))
            .find(|&finding| finding != Finding::Open);
        self.statistics.work += trial.work;
        let known = match finding {
            Some(Finding::Solved) if trial.holds() => Known::Solved(trial.assignments()),
            Some(Finding::Refuted) => Known::Refuted,
            _ => Known::Open(effort),
        };
        self.remember(literals, known.clone());
        known
    }

    fn attempt(&mut self, trial: &mut Trial, effort: Effort) -> Finding {
        let deadline = &self.deadline;
        let methods: [&dyn Fn(&mut Trial) -> Finding; 6] = [
            &order::solve,
            &linear::solve,
            &|trial| guess::at_once(trial, effort),
            &|trial| enumerate::solve(trial, effort),
            &|trial| guess::by_search(trial, effort),
            &|trial| sat::solve(trial, effort, deadline),
        ];
        let finding = methods
            .iter()
            .take_while(|_| !deadline.has_passed())
            .map(|method| method(trial))
            .find(|&finding| finding != Finding::Open);
        match (finding, &self.external) {
            (Some(finding), _) => finding,
            _ if effort < Effort::Thorough || self.is_out_of_time() => Finding::Open,
            (None, Some(external)) => external.solve(trial, deadline),
            (None, None) => {
                self.statistics.wanted_external += 1;
                Finding::Open
            }
        }
    }

    fn remember(&mut self, literals: Vec<Term>, known: Known) {
        self.cached_conditions += literals.len()
            + if let Known::Solved(values) = &known {
                values.len()
            } else {
                0
            };
        if self.cached_conditions > CACHED_CONDITIONS {
            self.cache.clear();
            self.cached_conditions = 0;
        }
        self.cache.insert(literals, known);
    }
}
