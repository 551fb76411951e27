//! Searches for inputs that kill mutants, and proves those equivalent that it cannot kill.
//!
//! The other strategies bring runs to each mutant's code. This one breeds from the inputs that carry
//! its fault furthest: to another value, and then to another path. It also tries its boundaries.

use std::sync::Arc;

use pathlode_binary::address::FileAddress;
use pathlode_mutation::prove;
use pathlode_mutation::switches::Setting;
use pathlode_symbolic::Deadline;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;

use super::dead_code;
use super::operands::Boundaries;
use crate::feedback::{Detail, Feedback};
use crate::goals::{Reason, StrategyName, TargetId};
use crate::search::{Effect, Search, Step, Strategy, Subject};
use crate::{Random, Result};

/// So many mutants have their turn in one step, and so many of a turn's inputs are tried in full.
const MUTANTS_A_STEP: usize = 16;
const TRIALS_A_TURN: usize = 3;
const TRIALS_AT_BOUNDARIES: usize = 8;
/// After so many turns, a proof is tried with so much of the engine's work.
const PROOFS: [(u64, u64); 2] = [(2, 2_000_000), (40, 400_000_000)];
/// After so many, a doubtful kill counts. That spares the mutant the dear proof.
const TURNS_TO_DOUBTFUL: u64 = 24;
/// About how much of the engine's work takes as long as a run.
const WORK_A_RUN: u64 = 10_000;

pub(crate) struct Killer {
    random: Random,
    population: usize,
    /// How many entries of the corpus have been tried.
    tried: usize,
    /// The mutant whose turn is next, or one after it.
    next: u32,
    runs: bool,
    /// Whether it makes random inputs only.
    pub is_blind: bool,
    /// By mutant, how many of [`PROOFS`] have failed. None if it is to prove nothing.
    attempts: Option<FxHashMap<u32, usize>>,
}

impl Killer {
    pub(crate) fn new<S: Subject>(
        search: &Search<S>,
        population: usize,
        runs: bool,
        proves: bool,
    ) -> Self {
        Self {
            random: search.stream("killer"),
            population: search.settings.population.unwrap_or(population),
            tried: 0,
            next: 0,
            runs,
            is_blind: false,
            attempts: proves.then(FxHashMap::default),
        }
    }

    fn offspring<S: Subject>(&mut self, search: &Search<S>, mutant: u32) -> Vec<S::Input> {
        let pool = if self.is_blind {
            &[]
        } else {
            &search.trails[&mutant].pool[..]
        };
        let random = &mut self.random;
        let mut child = || {
            let mut input = match (
                random.random_range(0..8),
                pool.choose(random),
                pool.choose(random),
            ) {
                (0, Some(first), Some(second)) => search.subject.crossover(first, second, random),
                (2.., Some(parent), _) => S::Input::clone(parent),
                _ => return search.subject.random(random),
            };
            search.subject.mutate(&mut input, random);
            input
        };
        (0..self.population).map(|_| child()).collect()
    }

    /// For some execution of a comparison in a block that the mutant changes.
    fn boundaries<S: Boundaries>(
        &mut self,
        search: &mut Search<S>,
        mutant: u32,
    ) -> Result<Vec<S::Input>> {
        let model = search.model.clone();
        let variants = model
            .mutants()
            .into_iter()
            .flat_map(|it| it.plantings[0].variants_of(mutant));
        let blocks = variants
            .flat_map(|it| &it.changes)
            .filter_map(|it| model.block_at(it.at));
        let comparisons = Vec::from_iter(
            blocks
                .flat_map(|it| model.instructions(it))
                .filter_map(|it| model.comparison_at(FileAddress(it.ip()))),
        );
        let Some(parent) = search.trails[&mutant]
            .pool
            .choose(&mut self.random)
            .filter(|_| !comparisons.is_empty())
            .cloned()
        else {
            return Ok(Vec::new());
        };
        let runs = search.run_with(std::slice::from_ref(&*parent), Detail::OPERANDS)?;
        let compared = runs
            .iter()
            .flat_map(|it| &it.compared)
            .filter(|it| comparisons.contains(&it.comparison));
        let compared = Vec::from_iter(compared);
        let chosen = Vec::from_iter(compared.sample(&mut self.random, TRIALS_A_TURN));
        let inputs = chosen.into_iter().flat_map(|it| {
            search.subject.boundaries(
                &parent,
                (model.comparison(it.comparison), &it.operands),
                &mut self.random,
            )
        });
        Ok(inputs.collect())
    }

    /// Whole batches show cheaply whether any input infects the mutant, and which change its path.
    fn try_batch<S: Subject>(
        &mut self,
        search: &mut Search<S>,
        mutant: u32,
        inputs: Vec<S::Input>,
        trials: usize,
    ) -> Result<()> {
        if inputs.is_empty() {
            return Ok(());
        }
        let runs = search.run_with(&inputs, Detail::of(Setting::Observe))?;
        let infects = |run: &Feedback| {
            run.mutants
                .as_ref()
                .is_some_and(|it| it.infected.contains(&mutant))
        };
        if !runs.iter().any(infects) {
            return Ok(());
        }
        let sound = inputs
            .into_iter()
            .zip(runs)
            .filter(|it| !it.1.end.is_failure());
        let (inputs, runs): (Vec<_>, Vec<_>) = sound.unzip();
        let mutated = search.run_mutant(&inputs, mutant)?;
        let departs = |&at: &usize| {
            (mutated[at].end, &mutated[at].counts) != (runs[at].end, &runs[at].counts)
        };
        let (departing, others): (Vec<_>, Vec<_>) = (0..mutated.len()).partition(departs);
        for &at in departing.sample(&mut self.random, 2) {
            search.note_effect(mutant, &Arc::new(inputs[at].clone()), Effect::OtherPath);
        }
        let failing = departing
            .iter()
            .find(|&&at| mutated[at].end != runs[at].end);
        let chosen = departing
            .sample(&mut self.random, trials - 1)
            .chain(others.sample(
                &mut self.random,
                trials.saturating_sub(departing.len()).max(1),
            ));
        for &at in failing.into_iter().chain(chosen) {
            if search.is_alive(mutant) {
                search.attack(&inputs[at], Some(mutant))?;
            }
        }
        Ok(())
    }

    /// Makes the attempts that are due after so many turns. Gives their cost.
    fn prove<S: Subject>(&mut self, search: &mut Search<S>, mutant: u32, turns: u64) -> u64 {
        let (Some(attempts), Some(mutants)) = (&mut self.attempts, search.model.mutants().cloned())
        else {
            return 0;
        };
        let (made, mut cost) = (attempts.entry(mutant).or_default(), 0);
        if let Some(reason) = dead_code::proof(search, mutant) {
            let credited = search.credit_to(StrategyName::Symbolic);
            search.prove_infeasible(search.trails[&mutant].target, reason);
            search.credit_to(credited);
        }
        let deadline = Deadline {
            time: search.deadline(),
            interrupt: search.settings.interrupt.clone(),
        };
        while let Some(&(_, work)) = PROOFS
            .get(*made)
            .filter(|it| it.0 <= turns && search.is_alive(mutant))
        {
            let (reason, spent) = prove(&mutants.plantings, mutant, work, &deadline);
            (*made, cost) = (*made + 1, cost + 1 + spent / WORK_A_RUN);
            let credited = search.credit_to(StrategyName::Symbolic);
            reason.into_iter().for_each(|it| {
                search.prove_infeasible(search.trails[&mutant].target, Reason::Proved(it))
            });
            search.credit_to(credited);
        }
        cost
    }
}

impl<S: Boundaries> Strategy<S> for Killer {
    fn name(&self) -> StrategyName {
        if self.is_blind {
            StrategyName::Random
        } else {
            StrategyName::Ga
        }
    }

    fn step(&mut self, search: &mut Search<S>) -> Result<Step> {
        let fresh = search.archive.corpus()[self.tried..]
            .iter()
            .take(MUTANTS_A_STEP);
        let fresh = Vec::from_iter(fresh.cloned());
        self.tried += fresh.len();
        for entry in fresh.iter().filter(|it| {
            it.feedback
                .mutants
                .as_ref()
                .is_none_or(|it| it.killed.is_empty())
        }) {
            search.attack(&entry.input, None)?;
        }
        if self.tried < search.archive.corpus().len() {
            return Ok(Step::scored(Vec::new()));
        }
        let trails = search
            .trails
            .range(self.next..)
            .chain(search.trails.range(..self.next));
        let open = trails
            .filter(|it| search.goals.is_open(it.1.target))
            .take(MUTANTS_A_STEP);
        // The turns of a mutant that no run reaches count once the other strategies have given up.
        let has_waited = search.active().is_empty();
        let (mut scored, mut extra_cost) = (Vec::new(), 0);
        for (mutant, target) in Vec::from_iter(open.map(|(&mutant, trail)| (mutant, trail.target)))
        {
            if search.should_stop() {
                break;
            }
            let (turns, is_reached) = (
                search.goals.account(target).iterations,
                search.trails[&mutant].effect > Effect::Unreached,
            );
            if self.runs && (is_reached || search.archive.corpus().is_empty()) {
                let offspring = self.offspring(search, mutant);
                self.try_batch(search, mutant, offspring, TRIALS_A_TURN)?;
                if !self.is_blind && (turns + 1).is_power_of_two() && search.is_alive(mutant) {
                    let boundaries = self.boundaries(search, mutant)?;
                    self.try_batch(search, mutant, boundaries, TRIALS_AT_BOUNDARIES)?;
                }
            }
            extra_cost += 1 + self.prove(search, mutant, if self.runs { turns } else { u64::MAX });
            if turns >= TURNS_TO_DOUBTFUL && search.is_alive(mutant) {
                search.accept_doubtful(mutant)?;
            }
            match self.runs {
                true => scored.extend((is_reached || has_waited).then_some(target)),
                false if search.goals.is_open(target) => search.give_up(target),
                false => {}
            }
            self.next = mutant + 1;
        }
        Ok(if extra_cost == 0 {
            Step::Idle
        } else {
            Step::Worked { scored, extra_cost }
        })
    }

    fn last_chance(&mut self, search: &mut Search<S>, targets: &[TargetId]) -> Result<()> {
        let due = search
            .trails
            .iter()
            .filter(|it| targets.contains(&it.1.target));
        for mutant in Vec::from_iter(due.map(|it| *it.0)) {
            self.prove(search, mutant, u64::MAX);
            search.accept_doubtful(mutant)?;
        }
        Ok(())
    }

    fn share(&self) -> f64 {
        3.0
    }
}
