//! Cheap ways past a guard, from the operands of its comparison: copies them into the input,
//! satisfies the equalities that flags collect, and minimises the distance that is left.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::patches::Patcher;
use crate::Result;
use crate::feedback::{self, Detail, Distance, Feedback};
use crate::goals::{StrategyName, TargetId};
use crate::model::{ComparisonId, Condition};
use crate::search::{Entry, Search, Step, Strategy};
use crate::strategies::descent::descend;
use crate::strategies::linear::{Approximation, numbers};
use crate::subjects::function::Function;
use crate::subjects::function::input::Input;

const SWEEP: i128 = 2048;
const MAX_PATCHES: usize = 512;
/// Of a longer run, only so many comparisons are made equal together.
const MAX_PREDICATES: usize = 512;

/// A condition that a comparison has yet to meet.
type Wish = (ComparisonId, Condition);

#[derive(Default)]
pub(crate) struct Operands {
    /// How much of the archive's corpus has been patched.
    read: usize,
    /// For each wish, the execution of the entry last worked on, and how many there have been.
    worked: FxHashMap<Wish, (u64, u32)>,
    steps: u64,
}

impl Operands {
    /// Of the wishes whose closest input is new, the one that has had the fewest turns.
    fn next_wish(&self, search: &Search<Function>) -> Option<(Wish, Arc<Entry<Input>>)> {
        let (model, archive) = (&search.model, &search.archive);
        let of_outcomes = model.outcomes().filter_map(|outcome| {
            Some((
                model.branch_of(outcome).comparison?,
                model.condition(outcome)?,
                archive.closest(outcome)?,
            ))
        });
        let wishes = of_outcomes
            .chain(archive.closest_flags())
            .map(|(comparison, condition, closest)| ((comparison, condition), &closest.entry));
        let scored = wishes.map(|(wish, entry)| {
            (
                self.worked.get(&wish).copied().unwrap_or_default(),
                wish,
                entry,
            )
        });
        let fresh = scored.filter(|((execution, _), _, entry)| *execution != entry.execution);
        fresh
            .min_by_key(|((_, turns), wish, _)| (*turns, wish.0, wish.1 as u8))
            .map(|(_, wish, entry)| (wish, entry.clone()))
    }

    /// Tries the operands of all of a run's comparisons, or of `only` one.
    fn copy(
        search: &mut Search<Function>,
        input: &Input,
        run: &Feedback,
        only: Option<ComparisonId>,
    ) -> Result<()> {
        let (signature, model) = (search.subject.shared_signature(), search.model.clone());
        let mut patcher = Patcher::new(&signature, input);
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
            if !is_new || patcher.patched.len() >= MAX_PATCHES {
                continue;
            }
            let mut asked = comparison.flags.iter().copied().chain(
                comparison
                    .branches
                    .iter()
                    .filter_map(|&branch| model.branch(branch).condition),
            );
            patcher.patch(
                operands,
                comparison.kind,
                asked.any(|condition| !matches!(condition, Condition::Equal | Condition::NotEqual)),
                comparison.constant,
            );
            if let (&feedback::Operands::Integers(index, last), true) = (
                operands,
                comparison.guards_table && search.archive.is_unsettled(&model, compared.comparison),
            ) {
                (0..=last.min(255)).for_each(|arm| patcher.integer(index, arm, 4));
            }
        }
        let mut seen = FxHashSet::default();
        let mut inputs = patcher.patched;
        inputs.retain(|patched| seen.insert(patched.clone()));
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
        (comparison, condition): Wish,
    ) -> Result<()> {
        let signature = search.subject.shared_signature();
        let distance = |search: &Search<Function>, run: &Feedback| {
            let seen = run
                .compared
                .iter()
                .filter(|compared| compared.comparison == comparison);
            let gaps = seen.map(|compared| {
                compared
                    .operands
                    .distance(search.model.comparison(comparison).kind, condition)
            });
            gaps.min()
                .map_or(Distance::UNREACHED, |branch| Distance { level: 0, branch })
        };
        let mut leaves = numbers(&signature, input);
        leaves.retain(|leaf| leaf.field.width() > 8);
        leaves.truncate(12);
        descend(
            search,
            (input.clone(), distance(search, run)),
            &leaves,
            Detail::COUNTS,
            distance,
        )
        .map(drop)
    }

    /// Where earlier guards test remainders, only steps of their moduli keep an input on its way.
    /// Those are among the code's constants, and the multiples of their product are swept.
    fn stride(search: &mut Search<Function>, input: &Input, (comparison, _): Wish) -> Result<()> {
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
            if search.run(&[moved(1), moved(-1)])?.iter().any(arrives) {
                continue;
            }
            let runs = search.run(
                &strides
                    .iter()
                    .map(|&stride| moved(stride))
                    .collect::<Vec<_>>(),
            )?;
            if let Some((_, stride)) = runs.iter().zip(&strides).find(|(run, _)| arrives(run)) {
                search.run(
                    &(2..SWEEP)
                        .map(|times| moved(times * stride))
                        .collect::<Vec<_>>(),
                )?;
            }
        }
        Ok(())
    }

    fn is_open(search: &Search<Function>, wish: Wish) -> bool {
        let branches = search.model.comparison(wish.0).branches.iter();
        let mut outcomes = branches.flat_map(|&branch| search.model.branch(branch).outcomes());
        outcomes.any(|outcome| {
            search.model.condition(outcome) == Some(wish.1) && !search.archive.is_taken(outcome)
        }) || search
            .archive
            .closest_flags()
            .any(|(comparison, condition, _)| (comparison, condition) == wish)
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
        let wish = self
            .next_wish(search)
            .filter(|_| unread.is_none() || self.steps.is_multiple_of(3));
        let entry = wish.as_ref().map(|(_, entry)| entry.clone()).or(unread);
        let Some(entry) = entry.filter(|_| search.next_generation().is_some()) else {
            return Ok(Step::Idle);
        };
        let run = search
            .run_with(std::slice::from_ref(&entry.input), Detail::ALL)?
            .swap_remove(0);
        let Some((wish, _)) = wish else {
            self.read += 1;
            Self::copy(search, &entry.input, &run, None)?;
            return Ok(Step::scored(Vec::new()));
        };
        let (scored, turns) = (
            waiting_on(search, wish.0),
            self.worked.get(&wish).map_or(0, |worked| worked.1),
        );
        Self::copy(search, &entry.input, &run, Some(wish.0))?;
        if Self::is_open(search, wish) {
            Self::minimise(search, &entry.input, &run, wish)?;
        }
        if Self::is_open(search, wish) {
            Self::equalise(search, &entry.input, run)?;
        }
        if Self::is_open(search, wish) && wish.1 == Condition::Equal && turns.is_multiple_of(4) {
            Self::stride(search, &entry.input, wish)?;
        }
        self.worked.insert(wish, (entry.execution, turns + 1));
        Ok(Step::scored(scored))
    }
}
