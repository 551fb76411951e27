//! The symbolic strategy for one function: cheap proofs, then inputs, then dear proofs.

mod call;
mod directed;
mod prefix;
mod tree;
mod values;

use std::collections::{BTreeSet, VecDeque};
use std::hash::BuildHasher;

use pathlode_symbolic::{Bounds, Effort};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::proofs::{self, DEEP, LOCAL, SHALLOW};
use super::{solver, undecided};
use crate::Result;
use crate::goals::{StrategyName, TargetId};
use crate::search::{Search, Step, Strategy};
use crate::subjects::function::Function;
use crate::subjects::function::input::Input;
pub(crate) use call::setup;
pub(crate) use call::{Plain, SymbolicCall};
use directed::DirectedExploration;
pub(crate) use prefix::PrefixRepair;
use tree::Tree;

/// Work is counted in units of about ten nanoseconds. One step of exploring does this much.
const SLICE: u64 = 2_000_000;
/// What a run that crashes or hangs counts for, since the process must start afresh.
const FAILURE: u64 = 200_000;
/// Beside other strategies, the solver starts once they have had this many runs.
const HEAD_START: u64 = 4000;

const FIRST_EXPLORATION: u64 = 4_000_000;
const SHORT_SEARCH: Bounds = Bounds {
    depth: 6,
    rounds: 12,
    effort: Effort::Normal,
    work: 40_000_000,
};
const LONG_SEARCH: Bounds = Bounds {
    rounds: 130,
    work: 80_000_000,
    ..SHORT_SEARCH
};

#[derive(Clone, Copy)]
enum Stage {
    /// State merging, for proofs or with a `Plain` for tests.
    Merging(Option<Plain>, Bounds),
    /// Proofs of the callees' branches, whoever calls them.
    Callees,
    /// Path by path, until this much work has brought nothing.
    Directed(Plain, u64),
    /// Along the open paths, until this much work has brought nothing.
    Tree(Option<Plain>, u64),
}

const STAGES: [Stage; 11] = [
    Stage::Tree(None, 200_000_000),
    Stage::Tree(Some(Plain::Apart), 100_000_000),
    Stage::Directed(Plain::Apart, FIRST_EXPLORATION),
    Stage::Merging(None, SHALLOW),
    Stage::Merging(Some(Plain::Apart), SHORT_SEARCH),
    Stage::Directed(Plain::Aliased, 10_000_000),
    Stage::Merging(None, LOCAL),
    Stage::Callees,
    Stage::Directed(Plain::Apart, 100_000_000),
    Stage::Merging(Some(Plain::Apart), LONG_SEARCH),
    Stage::Merging(None, DEEP),
];

const PROOF_STAGES: [Stage; 5] = [
    Stage::Tree(None, 200_000_000),
    Stage::Merging(None, SHALLOW),
    Stage::Merging(None, LOCAL),
    Stage::Callees,
    Stage::Merging(None, DEEP),
];

pub(crate) struct Symbolic {
    /// Whether models are run, or only proofs are wanted.
    searches: bool,
    /// Runs to let other strategies have first.
    head_start: u64,
    stages: VecDeque<Stage>,
    /// The work of the current stage since it last decided a target.
    fruitless: u64,
    /// How many targets there were when the stages began.
    targets: usize,
    /// The targets that state merging for proofs has found a model for.
    modelled: BTreeSet<TargetId>,
    /// The hashes of the inputs that have been run.
    tried: FxHashSet<u64>,
    explorations: [Option<DirectedExploration>; 2],
    trees: [Option<Tree>; 2],
}

/// Work of the engine as a number of runs of a function, which take about a microsecond.
fn runs(work: u64) -> u64 {
    work / 100
}

impl Symbolic {
    pub(crate) fn new(is_alone: bool) -> Self {
        let head_start = if is_alone { 0 } else { HEAD_START };
        Self {
            searches: true,
            head_start,
            stages: VecDeque::new(),
            fruitless: 0,
            targets: 0,
            modelled: BTreeSet::new(),
            tried: FxHashSet::default(),
            explorations: [None, None],
            trees: [None, None],
        }
    }

    /// Runs no input, so whatever it does not prove stays open.
    pub(crate) fn proofs_only() -> Self {
        Self {
            searches: false,
            ..Self::new(true)
        }
    }

    /// Does the next piece of work, and gives its amount. Starts over if new targets have come up.
    fn advance(&mut self, search: &mut Search<Function>) -> Result<Option<u64>> {
        if self.stages.is_empty() && undecided(search).any(|target| target.index() >= self.targets)
        {
            self.stages.extend(if self.searches {
                &STAGES[..]
            } else {
                &PROOF_STAGES
            });
            self.targets = search.goals.ids().len();
        }
        let Some(&stage) = self.stages.front() else {
            return Ok(None);
        };
        let progress =
            |search: &Search<Function>| (undecided(search).count(), search.goals.covered_count());
        let before = progress(search);
        let (inputs, work) = self.run_stage(search, stage).unwrap_or_default();
        let work = work + self.try_inputs(search, inputs.as_deref().unwrap_or_default())?;
        self.fruitless = if progress(search) == before {
            self.fruitless + work.max(SLICE / 100)
        } else {
            0
        };
        let patience = match stage {
            Stage::Directed(_, patience) | Stage::Tree(_, patience) if inputs.is_some() => patience,
            _ => 0,
        };
        if self.fruitless >= patience {
            self.stages.pop_front();
            self.fruitless = 0;
            // With no limit but time, exploring goes on after all else has been tried.
            if self.stages.is_empty()
                && self.searches
                && search.settings.max_iterations.is_none()
                && (inputs.is_some() || !matches!(stage, Stage::Directed(..)))
            {
                self.stages.push_back(Stage::Directed(Plain::Apart, SLICE));
            }
        }
        Ok(Some(work))
    }

    /// Runs those that have not been run. Gives the work that they stand for.
    fn try_inputs(&mut self, search: &mut Search<Function>, inputs: &[Input]) -> Result<u64> {
        let is_new =
            |input: &&Input| self.searches && self.tried.insert(FxBuildHasher.hash_one(input));
        let inputs: Vec<Input> = inputs.iter().filter(is_new).cloned().collect();
        if inputs.is_empty() {
            return Ok(0);
        }
        let failures = search
            .run(&inputs)?
            .iter()
            .filter(|run| run.end.is_failure())
            .count();
        Ok(FAILURE * failures as u64)
    }

    /// The inputs to run, unless the stage has run dry, and the work done.
    fn run_stage(
        &mut self,
        search: &mut Search<Function>,
        stage: Stage,
    ) -> Option<(Option<Vec<Input>>, u64)> {
        let (mut aims, model) = (proofs::aims(search), search.model.clone());
        // State merging that sees less of the callees can only help where a fuller pass did not finish.
        if let Stage::Merging(None, Bounds { depth: 0, .. }) = stage {
            aims.retain(|aim| !self.modelled.contains(&aim.target));
        }
        // What a failing run has reached needs no proof, and is worth only the first short exploration.
        if !matches!(stage, Stage::Directed(_, ..=FIRST_EXPLORATION)) {
            aims.retain(|aim| search.goals.account(aim.target).feasible.is_none());
        }
        let call = |search: &mut Search<Function>, plain| {
            let function = search.subject.interface.function;
            let call = SymbolicCall::new(&search.subject, plain, solver(search));
            call.map_err(|why| proofs::note_refusal(search, function, &why))
                .ok()
        };
        match stage {
            Stage::Tree(plain, _) => {
                tree::has_open_paths(search).then_some(())?;
                let slot = &mut self.trees[usize::from(plain.is_some())];
                let tree = if let Some(tree) = slot {
                    tree
                } else {
                    slot.insert(Tree::new(call(search, plain)?, model))
                };
                let before = tree.call.engine.work();
                Some((
                    tree.advance(search, 5 * SLICE),
                    tree.call.engine.work() - before,
                ))
            }
            _ if aims.is_empty() => None,
            Stage::Directed(plain, _) => {
                (plain == Plain::Apart || SymbolicCall::may_alias(search.subject.signature()))
                    .then_some(())?;
                let slot = &mut self.explorations[plain as usize];
                let exploration = if let Some(exploration) = slot {
                    exploration
                } else {
                    slot.insert(DirectedExploration::new(call(search, Some(plain))?, model))
                };
                let before = exploration.call.engine.work();
                Some((
                    exploration.advance(search, SLICE),
                    exploration.call.engine.work() - before,
                ))
            }
            Stage::Merging(plain, bounds) => {
                let call = call(search, plain)?;
                let mut models = proofs::merge_paths(search, call.setting(), &aims, bounds);
                self.modelled.extend(
                    models
                        .iter()
                        .filter(|_| plain.is_none())
                        .map(|model| model.0),
                );
                models.retain(|_| self.searches);
                Some((
                    Some(
                        models
                            .iter()
                            .flat_map(|model| call.inputs(&model.1))
                            .collect(),
                    ),
                    call.engine.work(),
                ))
            }
            Stage::Callees => {
                let mut callees: BTreeSet<_> = aims
                    .iter()
                    .map(|aim| model.branch_of(aim.last()).function)
                    .collect();
                callees.remove(&search.subject.interface.function);
                let bounds = Bounds {
                    work: SHALLOW.work / callees.len().clamp(1, 10) as u64,
                    ..SHALLOW
                };
                let prove = |callee| {
                    proofs::prove_alone(search, callee, setup(&search.subject, false), bounds)
                };
                Some((None, callees.into_iter().map(prove).sum()))
            }
        }
    }
}

impl Strategy<Function> for Symbolic {
    fn name(&self) -> StrategyName {
        StrategyName::Symbolic
    }

    fn step(&mut self, search: &mut Search<Function>) -> Result<Step> {
        if self.head_start > 0 {
            return Ok(Step::Worked {
                scored: Vec::new(),
                extra_cost: std::mem::take(&mut self.head_start),
            });
        }
        let scored = search.active();
        Ok(match self.advance(search)? {
            Some(0) => Step::scored(Vec::new()),
            Some(work) => Step::Worked {
                scored,
                extra_cost: runs(work),
            },
            None => Step::Idle,
        })
    }

    /// Goes through all the stages that are left, unless they decide these targets sooner.
    fn last_chance(&mut self, search: &mut Search<Function>, targets: &[TargetId]) -> Result<()> {
        while targets.iter().any(|&target| search.goals.is_open(target))
            && !search.should_stop()
            && self.advance(search)?.is_some()
        {}
        Ok(())
    }
}
