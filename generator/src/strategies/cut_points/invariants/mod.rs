//! Decides outcomes and pairs from inductive invariants, each round from a more precise one. A way
//! to a target that no round rules out is then followed for a test.

mod asking;
mod following;

use std::collections::BTreeSet;
use std::sync::Arc;

use pathlode_binary::FunctionId;
use pathlode_symbolic::{Engine, Limit, Prover, Ruling, Runs, Setup};

use crate::Result;
use crate::goals::data_flow::Plan;
use crate::goals::{StrategyName, TargetId};
use crate::search::{Search, Step, Strategy, Subject};
use crate::strategies::symbolic::{
    Plain, SymbolicCall, is_undecided, prove_locally, reason, solver, undecided,
};
use crate::subjects::function::Function;
use crate::subjects::program::Program;
use asking::Asked;

/// Work is counted in units of about ten nanoseconds. The first round may take this much.
const FIRST_ROUND: u64 = 400_000_000;
/// A later one may take this many times as much as the one before, within these limits.
const GROWTH: u64 = 8;
/// Nor may it take more than this for each open target, beyond the least.
const WORK_AN_OPEN_TARGET: u64 = 60_000;
const LATER_ROUNDS: (u64, u64) = (100_000_000, 400_000_000);
/// Outcomes are few, and have other provers, so that no round for them alone takes more.
const ROUND_FOR_OUTCOMES: u64 = 80_000_000;
/// In a program, a round may take this much, or a quarter of the work of the runs so far.
const LEAST_FOR_PROGRAM: u64 = 20_000_000;
/// After a round of more work than this, the search has a turn whatever the round has proved.
const DEAR_ROUND: u64 = 100_000_000;
/// Refinement ends after this many rounds in a row that proved nothing, or after this many in all.
const PATIENCE: u32 = 4;
const ROUNDS: u32 = 24;
/// Other strategies get no turns to make up for this much work, for each target that it decided.
const WORK_A_VERDICT: u64 = 400_000;
/// A run of a program takes as long as this much work.
const WORK_A_RUN: u64 = 20_000;
/// Beside other strategies, it starts once they have had this many runs.
const HEAD_START: u64 = 500;
/// Following ways for tests ends once this much work has covered nothing.
const FOLLOWING_PATIENCE: u64 = 30_000_000;

/// The rounds of one prover, for any kind of subject.
struct Rounds {
    plan: Option<Arc<Plan>>,
    prover: Prover,
    runs: Runs,
    root: FunctionId,
    stubs: Vec<String>,
    work: u64,
    /// The least work that the first round is worth trying again with.
    needed: u64,
    count: u32,
    fruitless: u32,
    /// The targets that the latest invariant leaves open.
    open: Vec<Asked>,
    tried_alone: BTreeSet<FunctionId>,
    /// The part of the next round that other strategies are given turns for beforehand.
    advance_payment: u64,
}

impl Rounds {
    fn new(
        plan: Option<Arc<Plan>>,
        prover: Prover,
        runs: Runs,
        root: FunctionId,
        stubs: Vec<String>,
    ) -> Self {
        let (work, count, fruitless, open) = (FIRST_ROUND, 0, 0, Vec::new());
        Self {
            plan,
            prover,
            runs,
            root,
            stubs,
            work,
            count,
            fruitless,
            open,
            tried_alone: BTreeSet::new(),
            advance_payment: 0,
            needed: 0,
        }
    }

    /// Makes the next round within `allowed`, and gives its work. Nothing if none is worth making.
    fn advance<S: Subject>(&mut self, search: &mut Search<S>, allowed: u64) -> Option<u64> {
        let budget = self.work.min(allowed);
        (self.fruitless < PATIENCE && self.count < ROUNDS && budget >= self.needed).then_some(())?;
        let before = self.prover.engine().work();
        self.open.retain(|it| asking::is_open(search, it.target));
        let open = Vec::from_iter(self.open.iter().flat_map(|it| it.open.first().copied()));
        let asked = asking::all(search, self.plan.as_deref());
        if asked.is_empty() || (self.count > 0 && !self.prover.refine(&open)) {
            self.count = ROUNDS;
            return Some(self.prover.engine().work() - before);
        }
        self.count += 1;
        self.fruitless += 1;
        let questions = Vec::from_iter(asked.iter().flat_map(|it| it.open.iter().copied()));
        let names = asking::names(self.plan.as_deref());
        let name = |at| names.get(&at).map(|it| it.to_string());
        let began = self.prover.engine().work();
        match self.prover.decide(&questions, &name, budget) {
            Ok(rulings) => {
                let work = self.prover.engine().work() - began;

                self.needed = 0;
                self.advance_payment = if work > DEAR_ROUND { work } else { 0 };
                self.record(search, asked, &rulings);
                let worth = LATER_ROUNDS.0 + WORK_AN_OPEN_TARGET * self.open.len() as u64;
                self.work = (GROWTH * work)
                    .min(worth)
                    .clamp(LATER_ROUNDS.0, LATER_ROUNDS.1);
            }
            Err(Limit::Steps) if self.count == 1 => {
                (self.count, self.fruitless, self.needed) = (0, 0, 4 * budget);
            }
            Err(_) if self.count == 1 => self.count = ROUNDS,
            Err(_) => self.fruitless += 1,
        }
        Some(self.prover.engine().work() - before)
    }

    fn record<S: Subject>(
        &mut self,
        search: &mut Search<S>,
        asked: Vec<Asked>,
        mut rulings: &[Ruling],
    ) {
        let assumptions = self.prover.engine().assumptions();
        self.open.clear();
        for mut it in asked {
            let own;
            (own, rulings) = rulings.split_at(it.open.len());
            if let Some(text) = it.proof(search, own) {
                // A proof that holds for any caller says more.
                let function = search.goals.target(it.target).function;
                if let Some(function) = function.filter(|&it| {
                    self.runs == Runs::Program && self.plan.is_none() && self.tried_alone.insert(it)
                }) {
                    prove_locally(search, function);
                }
                let mut premises = self.stubs.clone();
                premises.extend(
                    it.premise(&search.model, self.root)
                        .filter(|_| self.runs != Runs::Program),
                );
                let proof = match self.runs {
                    Runs::Program => reason::in_program(text, &assumptions),
                    _ => reason::with_premises(text, &premises, &assumptions),
                };
                search.prove_infeasible(it.target, proof);
                self.fruitless = 0;
            } else if !own.iter().any(|it| matches!(it, Ruling::Unseen(_))) {
                let mut own = own.iter();
                it.open
                    .retain(|_| matches!(own.next(), Some(Ruling::Perhaps)));
                self.open.push(it);
            }
        }
    }
}

/// The strategy, for a function and for a program.
pub(crate) struct Invariants {
    plan: Option<Arc<Plan>>,
    /// Whether it may run inputs.
    searches: bool,
    head_start: u64,
    has_begun: bool,
    is_following: bool,
    rounds: Option<Rounds>,
    /// The engine for tests, and the work since it last covered a target.
    call: Option<SymbolicCall>,
    fruitless: u64,
}

impl Invariants {
    pub(crate) fn new(plan: Option<&Arc<Plan>>, searches: bool) -> Self {
        Self {
            plan: plan.cloned(),
            searches,
            head_start: if searches { HEAD_START } else { 0 },
            has_begun: false,
            is_following: false,
            rounds: None,
            call: None,
            fruitless: 0,
        }
    }

    fn for_function(&self, search: &Search<Function>) -> Option<Rounds> {
        let call = SymbolicCall::new(&search.subject, None, solver(search)).ok()?;
        let runs = if self.plan.is_some() {
            Runs::FirstCall
        } else {
            Runs::AnyCall
        };
        let stubs = search
            .subject
            .interface
            .stubs
            .iter()
            .map(|it| format!("--stub {}", it.name));
        let prover = Prover::new(call.engine, &call.start, runs).ok()?;
        Some(Rounds::new(
            self.plan.clone(),
            prover,
            runs,
            call.start.function(),
            stubs.collect(),
        ))
    }

    fn for_program(&self, search: &Search<Program>) -> Option<Rounds> {
        let binary = search.model.binary();
        let main = binary.function_starting_at(binary.symbol("main")?.address)?;
        (!binary.elf().is_library()).then_some(())?;
        let engine = Engine::new(binary.clone(), Setup::default(), solver(search));
        let start = engine.start(main).ok()?;
        let prover = Prover::new(engine, &start, Runs::Program).ok()?;
        Some(Rounds::new(
            self.plan.clone(),
            prover,
            Runs::Program,
            main,
            Vec::new(),
        ))
    }

    fn prove<S: Subject>(
        &mut self,
        search: &mut Search<S>,
        begin: fn(&Self, &Search<S>) -> Option<Rounds>,
    ) -> Option<u64> {
        if !std::mem::replace(&mut self.has_begun, true)
            && !asking::all(search, self.plan.as_deref()).is_empty()
        {
            self.rounds = begin(self, search);
        }
        let rounds = self.rounds.as_mut()?;
        let allowed = match (rounds.runs, self.searches) {
            (Runs::Program, true) => LEAST_FOR_PROGRAM.max(search.executions() * WORK_A_RUN / 4),
            (Runs::AnyCall, _) => ROUND_FOR_OUTCOMES,
            _ => FIRST_ROUND,
        };
        rounds.advance(search, allowed)
    }

    /// What is left of `work` after what it has earned since `open` targets were open.
    fn owed<S: Subject>(&mut self, work: u64, open: usize, search: &Search<S>) -> u64 {
        let earned = WORK_A_VERDICT * open.saturating_sub(search.goals.open_count()) as u64;
        let ahead = self
            .rounds
            .as_mut()
            .map(|it| std::mem::take(&mut it.advance_payment));
        work.saturating_sub(earned).max(ahead.unwrap_or(0))
    }

    /// Follows the way to the next open target, and gives the work done.
    fn follow(&mut self, search: &mut Search<Function>) -> Result<Option<u64>> {
        let Some(rounds) = self
            .rounds
            .as_mut()
            .filter(|_| self.searches && self.fruitless < FOLLOWING_PATIENCE)
        else {
            return Ok(None);
        };
        // What only a failing run has reached needs no proof, but it does need a test.
        if !std::mem::replace(&mut self.is_following, true) {
            let is_reached = |it| search.goals.account(it).feasible.is_some();
            rounds.open.retain(|it| !is_reached(it.target));
            rounds
                .open
                .extend(asking::among(search, self.plan.as_deref(), is_reached));
        }
        let mut open = std::iter::from_fn(|| rounds.open.pop());
        let Some(asked) = open.find(|it| is_undecided(search, it.target)) else {
            return Ok(None);
        };
        let new = || SymbolicCall::new(&search.subject, Some(Plain::Apart), solver(search)).ok();
        let Some(call) = self.call.take().or_else(new) else {
            return Ok(None);
        };
        let work = || call.engine.work() + rounds.prover.engine().work();
        let (before, covered) = (work(), search.goals.covered_count());
        let way = asked
            .open
            .iter()
            .find_map(|&it| rounds.prover.counter_example(it));
        let followed = way.map_or(Ok(None), |way| following::follow(&call, &way));
        if let Ok(Some(values)) = &followed {
            search.run(&call.inputs(values))?;
        }
        let work = work() - before;
        self.fruitless = if search.goals.covered_count() > covered {
            0
        } else {
            self.fruitless + work
        };
        self.call = followed.is_ok().then_some(call);
        Ok(Some(work))
    }

    fn advance(&mut self, search: &mut Search<Function>) -> Result<Option<u64>> {
        // State merging goes first for outcomes, since it assumes less and names what clashes.
        let is_tried = |it| search.goals.account(it).note.is_some();
        if self.plan.is_none() && !self.has_begun && !undecided(search).any(is_tried) {
            return Ok(None);
        }
        match self.prove(search, Self::for_function) {
            Some(work) => Ok(Some(work)),
            None => self.follow(search),
        }
    }
}

fn worked(cost: Option<u64>) -> Step {
    cost.map_or(Step::Idle, |extra_cost| Step::Worked {
        scored: Vec::new(),
        extra_cost,
    })
}

fn is_wanted<S: Subject>(search: &Search<S>, targets: &[TargetId]) -> bool {
    let is_open =
        |&it: &TargetId| search.goals.is_open(it) && !search.goals.account(it).is_stepping_stone();
    targets.iter().any(is_open) && !search.should_stop()
}

impl Strategy<Function> for Invariants {
    fn name(&self) -> StrategyName {
        StrategyName::Symbolic
    }

    fn step(&mut self, search: &mut Search<Function>) -> Result<Step> {
        Ok(worked(match std::mem::take(&mut self.head_start) {
            0 => {
                let (open, call) = (search.goals.open_count(), super::work_a_call(search));
                self.advance(search)?
                    .map(|work| self.owed(work, open, search) / call)
            }
            head_start => Some(head_start),
        }))
    }

    fn last_chance(&mut self, search: &mut Search<Function>, targets: &[TargetId]) -> Result<()> {
        while is_wanted(search, targets) && self.advance(search)?.is_some() {}
        Ok(())
    }
}

impl Strategy<Program> for Invariants {
    fn name(&self) -> StrategyName {
        StrategyName::Symbolic
    }

    fn step(&mut self, search: &mut Search<Program>) -> Result<Step> {
        Ok(worked(match std::mem::take(&mut self.head_start) {
            0 => {
                let open = search.goals.open_count();
                self.prove(search, Self::for_program)
                    .map(|work| self.owed(work, open, search) / WORK_A_RUN)
            }
            head_start => Some(head_start),
        }))
    }

    fn last_chance(&mut self, search: &mut Search<Program>, targets: &[TargetId]) -> Result<()> {
        while is_wanted(search, targets) && self.prove(search, Self::for_program).is_some() {}
        Ok(())
    }

    fn share(&self) -> f64 {
        0.25
    }
}
