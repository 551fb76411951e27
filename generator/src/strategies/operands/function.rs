//! Cheap ways past a guard, from the operands of its comparison: input-to-state replacement,
//! satisfying the equalities that flags collect, and minimising the distance that is left.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::input_to_state::{InFunction, InputToState, LARGEST_TABLE, offsets};
use crate::Result;
use crate::feedback::{self, Detail, Distance, Feedback};
use crate::goals::{StrategyName, TargetId};
use crate::model::{ComparisonId, Condition};
use crate::search::{Entry, Search, Step, Strategy};
use crate::strategies::descent::descend;
use crate::strategies::linear::{Approximation, numbers};
use crate::subjects::function::Function;
use crate::subjects::function::input::Input;

const MAX_MULTIPLES: i128 = 2048;
const MAX_REPLACEMENTS: usize = 512;
/// Of a longer run, only so many comparisons are made equal together.
const MAX_PREDICATES: usize = 512;

/// A condition that a comparison has yet to meet.
type Objective = (ComparisonId, Condition);

#[derive(Default)]
pub(crate) struct Operands {
    /// How much of the archive's corpus has had its operands replaced.
    read: usize,
    /// For each objective, the execution of the entry last worked on, and how many there have been.
    worked: FxHashMap<Objective, (u64, u32)>,
    steps: u64,
}

impl Operands {
    /// Of the objectives whose closest input is new, the one that has had the fewest turns.
    fn next_objective(&self, search: &Search<Function>) -> Option<(Objective, Arc<Entry<Input>>)> {
        let (model, archive) = (&search.model, &search.archive);
        let of_outcomes = model.outcomes().filter_map(|outcome| {
            Some((
                model.branch_of(outcome).comparison?,
                model.condition(outcome)?,
                archive.closest(outcome)?,
            ))
        });
        let objectives = of_outcomes
            .chain(archive.closest_flags())
            .map(|(comparison, condition, closest)| ((comparison, condition), &closest.entry));
        let scored = objectives.map(|(objective, entry)| {
            (
                self.worked.get(&objective).copied().unwrap_or_default(),
                objective,
                entry,
            )
        });
        let fresh = scored.filter(|((execution, _), _, entry)| *execution != entry.execution);
        fresh
            .min_by_key(|((_, turns), objective, _)| (*turns, objective.0, objective.1 as u8))
            .map(|(_, objective, entry)| (objective, entry.clone()))
    }

    /// Tries the operands of all of a run's comparisons, or of `only` one.
    fn replace(
        search: &mut Search<Function>,
        input: &Input,
        run: &Feedback,
        only: Option<ComparisonId>,
    ) -> Result<()> {
        let (signature, model) = (search.subject.shared_signature(), search.model.clone());
        let mut replacer = InFunction::new(&signature, input);
        let mut order: Vec<_> = run
            .compared
            .iter()
            .rev()
            .filter(|compared| only.is_none_or(|only| only == compared.comparison))
            .collect();
        order.sort_by_key(|compared| !search.archive.is_unsettled(&model, compared.comparison));
        let mut done = FxHashSet::default();
        for compared in order {
            let (comparison, operands) =
                (model.comparison(compared.comparison), &compared.operands);
            let is_new = match *operands {
                feedback::Operands::Integers(left, right) => done.insert((left, right)),
                feedback::Operands::Floats(left, right) => {
                    done.insert((left.to_bits(), right.to_bits()))
                }
                _ => true,
            };
            if !is_new || search.should_stop() || replacer.candidates.len() >= MAX_REPLACEMENTS {
                continue;
            }
            replacer.replace_operands(comparison, operands, offsets(&model, comparison));
            if let (&feedback::Operands::Integers(index, last), true) = (
                operands,
                comparison.guards_table && search.archive.is_unsettled(&model, compared.comparison),
            ) {
                (0..=last.min(LARGEST_TABLE)).for_each(|arm| replacer.integer(index, arm, 4));
            }
        }
        let mut seen = FxHashSet::default();
        let mut inputs = replacer.candidates;
        inputs.retain(|input| seen.insert(input.clone()));
        search.run(&inputs).map(drop)
    }

    /// A flag may need many equalities to hold at once, none of which shows by itself.
    fn equalise(search: &mut Search<Function>, input: &Input, run: Feedback) -> Result<()> {
        let (signature, model) = (search.subject.shared_signature(), search.model.clone());
        let predicates = run.compared.len().min(MAX_PREDICATES);
        let linear = Approximation::new(
            search,
            &signature,
            (input.clone(), run),
            numbers(&signature, input),
            predicates,
            0,
        )?;
        let all: Vec<usize> = linear.equalities(&model).collect();
        let comparison = |&predicate: &usize| linear.run.compared[predicate].comparison;
        let mut comparisons: Vec<ComparisonId> = all.iter().map(comparison).collect();
        comparisons.sort_unstable();
        comparisons.dedup();
        // Those that hold go first, so that they stay. Then all others, or one comparison's.
        let holds = |predicate: &usize| linear.row(*predicate, Condition::Equal).value == 0.0;
        let with = |chosen: &dyn Fn(&usize) -> bool| {
            linear.equalise(
                None,
                all.iter()
                    .copied()
                    .filter(holds)
                    .chain(all.iter().copied().filter(chosen)),
            )
        };
        let is_flag = |predicate: &usize| !model.comparison(comparison(predicate)).flags.is_empty();
        let mut inputs: Vec<Input> = [with(&|_| true), with(&is_flag)]
            .into_iter()
            .flatten()
            .collect();
        inputs.extend(
            comparisons
                .iter()
                .take(16)
                .filter_map(|&only| with(&|predicate| comparison(predicate) == only)),
        );
        search.run(&inputs).map(drop)
    }

    fn minimise(
        search: &mut Search<Function>,
        input: &Input,
        run: &Feedback,
        (comparison, condition): Objective,
    ) -> Result<()> {
        let signature = search.subject.shared_signature();
        let distance = |search: &Search<Function>, run: &Feedback| {
            let kind = search.model.comparison(comparison).kind;
            let seen = run.compared.iter().filter(|it| it.comparison == comparison);
            let gaps = seen.map(|compared| compared.operands.distance(kind, condition));
            gaps.min()
                .map_or(Distance::UNREACHED, |branch| Distance { level: 0, branch })
        };
        let mut leaves = numbers(&signature, input);
        leaves.retain(|leaf| leaf.field.width() > 8);
        leaves.truncate(12);
        let start = (input.clone(), distance(search, run));
        descend(search, start, &leaves, Detail::COUNTS, distance).map(drop)
    }

    /// Where earlier guards test remainders, only steps of their moduli keep an input on its way.
    /// Those are among the code's constants, and the multiples of their product are tried.
    fn stride(
        search: &mut Search<Function>,
        input: &Input,
        (comparison, _): Objective,
    ) -> Result<()> {
        let signature = search.subject.shared_signature();
        let moduli: Vec<i128> = search
            .subject
            .interface
            .vocabulary
            .integers
            .iter()
            .filter(|constant| (3..1 << 20).contains(*constant))
            .map(|&constant| constant.into())
            .take(24)
            .collect();
        let products = moduli
            .iter()
            .enumerate()
            .flat_map(|(index, first)| moduli[..index].iter().map(move |second| first * second));
        let strides: Vec<i128> = moduli.iter().copied().chain(products).collect();
        let leaves = numbers(&signature, input)
            .into_iter()
            .filter(|leaf| leaf.field.width() >= 32 && !leaf.field.is_length);
        for (leaf, scalar) in leaves
            .filter_map(|leaf| Some((leaf, leaf.field.scalar().filter(|scalar| !scalar.float)?)))
            .take(4)
        {
            let value = scalar.integer(input.get(&leaf));
            let inward = if value > scalar.bounds().1 / 2 { -1 } else { 1 };
            let moved = |step: i128| {
                let mut moved = input.clone();
                moved.set(&leaf, scalar.of_integer(value + inward * step));
                moved
            };
            let arrives = |run: &Feedback| {
                run.compared
                    .iter()
                    .any(|compared| compared.comparison == comparison)
            };
            if search.should_stop() || search.run(&[moved(1), moved(-1)])?.iter().any(arrives) {
                continue;
            }
            let inputs: Vec<Input> = strides.iter().map(|&stride| moved(stride)).collect();
            let runs = search.run(&inputs)?;
            if let Some((_, stride)) = runs.iter().zip(&strides).find(|(run, _)| arrives(run)) {
                let multiples = (2..MAX_MULTIPLES).map(|times| moved(times * stride));
                search.run(&multiples.collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }

    /// Whether it is still worth working on.
    fn is_open(search: &Search<Function>, objective: Objective) -> bool {
        if search.should_stop() {
            return false;
        }
        let branches = search.model.comparison(objective.0).branches.iter();
        let mut outcomes = branches.flat_map(|&branch| search.model.branch(branch).outcomes());
        outcomes.any(|outcome| {
            search.model.condition(outcome) == Some(objective.1)
                && !search.archive.is_taken(outcome)
        }) || search
            .archive
            .closest_flags()
            .any(|(comparison, condition, _)| (comparison, condition) == objective)
    }
}

/// The open targets that wait on a comparison.
fn waiting_on(search: &Search<Function>, comparison: ComparisonId) -> Vec<TargetId> {
    let waits = |&target: &TargetId| {
        let outcome = search.goals.target(target).goal.outcome();
        outcome
            .is_some_and(|outcome| search.model.branch_of(outcome).comparison == Some(comparison))
    };
    search.active().into_iter().filter(waits).collect()
}

impl Strategy<Function> for Operands {
    fn name(&self) -> StrategyName {
        StrategyName::Operands
    }

    fn step(&mut self, search: &mut Search<Function>) -> Result<Step> {
        self.steps += 1;
        if self.steps.is_multiple_of(2) {
            // A buffer may have to double several times.
            for _ in 0..4 {
                let lengthened = search.subject.take_lengthened();
                search.run(&lengthened)?;
            }
        }
        let unread = search.archive.corpus().get(self.read).cloned();
        let objective = self
            .next_objective(search)
            .filter(|_| unread.is_none() || self.steps.is_multiple_of(3));
        let entry = objective
            .as_ref()
            .map(|(_, entry)| entry.clone())
            .or(unread);
        let Some(entry) = entry.filter(|_| search.next_generation().is_some()) else {
            return Ok(Step::Idle);
        };
        let runs = search.run_with(std::slice::from_ref(&entry.input), Detail::ALL)?;
        let Some(run) = runs.into_iter().next() else {
            return Ok(Step::Idle);
        };
        let Some((objective, _)) = objective else {
            self.read += 1;
            Self::replace(search, &entry.input, &run, None)?;
            return Ok(Step::scored(Vec::new()));
        };
        let (scored, turns) = (
            waiting_on(search, objective.0),
            self.worked.get(&objective).map_or(0, |worked| worked.1),
        );
        Self::replace(search, &entry.input, &run, Some(objective.0))?;
        if Self::is_open(search, objective) {
            Self::minimise(search, &entry.input, &run, objective)?;
        }
        if Self::is_open(search, objective) {
            Self::equalise(search, &entry.input, run)?;
        }
        if Self::is_open(search, objective)
            && objective.1 == Condition::Equal
            && turns.is_multiple_of(4)
        {
            Self::stride(search, &entry.input, objective)?;
        }
        self.worked.insert(objective, (entry.execution, turns + 1));
        Ok(Step::scored(scored))
    }
}
