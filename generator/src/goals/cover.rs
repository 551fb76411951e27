//! Leads from a choice of criterion to its targets and their judges. A new criterion is named here.

use std::sync::Arc;

use pathlode_binary::FunctionId;
use rustc_hash::FxHashSet;

use super::branches::Branches;
use super::data_flow::{Coverage, FlowCriterion, Plan, Scope};
use super::edge_pairs::EdgePairs;
use super::entries::Entries;
use super::mcdc::{self, Mcdc};
use super::mined::MinedPaths;
use super::mutants::Mutants;
use super::patch::{self, Patch};
use super::paths::{Bounds, Paths};
use super::{Criterion, GoalTable, Role, Row, Target, TargetKind};
use crate::Result;
use crate::error::RequestError;
use crate::instrument::shadow::Shadow;
use crate::model::{Model, OutcomeId};

/// What the tests should cover.
#[derive(Clone, Copy, Debug, Default)]
pub enum Cover {
    #[default]
    Branches,
    Paths(Bounds),
    EdgePairs,
    Mcdc,
    DataFlow(FlowCriterion),
    /// Those of the model.
    Mutants,
}

/// The targets of one search.
#[derive(Clone)]
pub(crate) struct Targets {
    pub model: Arc<Model>,
    scope: Scope,
    cover: Cover,
    /// Set for a data-flow criterion.
    pub flows: Option<Arc<Plan>>,
    /// The only ones to search for, if not all that the criterion has.
    pub chosen: Option<Vec<Target>>,
    /// The outcomes that get no row unless they are targets, but guide the search.
    pub guides: Vec<OutcomeId>,
    /// Whether a function that is no own code was asked for by name, so that all of it counts.
    pub overrides_scope: bool,
    /// The node rank model, if some of the chosen are mined paths.
    pub nodes: Vec<FunctionId>,
    /// Whether its binaries have no changed code, so that it has a target for any difference.
    pub takes_any_difference: bool,
    /// Whether the subject is compared with an older build, whether this binary has one or not.
    pub is_compared: bool,
}

impl Targets {
    pub(crate) fn new(model: Arc<Model>, scope: Scope, cover: Cover) -> Result<Self> {
        let flows = match (cover, scope) {
            (Cover::DataFlow(criterion), _) => Some(Plan::new(&model, scope, criterion)?),
            (Cover::Mcdc, _) if mcdc::is_optimised(&model) => {
                return Err(RequestError::Optimised(model.binary().path().to_owned()).into());
            }
            (Cover::Branches | Cover::Mutants | Cover::Mcdc, _)
            | (_, Scope::Function { callees: false, .. }) => None,
            (_, Scope::Function { .. }) => return Err(RequestError::Callees.into()),
            (_, Scope::Program) => return Err(RequestError::NeedsFunction.into()),
        };
        let mut targets = Self {
            is_compared: model.change().is_some(),
            takes_any_difference: false,
            model,
            scope,
            cover,
            flows,
            chosen: None,
            guides: Vec::new(),
            overrides_scope: false,
            nodes: Vec::new(),
        };
        if matches!(cover, Cover::Mutants | Cover::Mcdc)
            || targets.is_compared
            || !matches!(cover, Cover::Paths(_)) && !targets.model.own_code().all_code
        {
            targets.guides = targets.outcomes().collect();
        }
        Ok(targets)
    }

    /// Those of the subject, in own code or not.
    pub(crate) fn outcomes(&self) -> impl Iterator<Item = OutcomeId> {
        self.model.outcomes().filter(|&outcome| match self.scope {
            Scope::Function {
                root,
                callees: false,
            } => self.model.branch_of(outcome).function == root,
            _ => true,
        })
    }

    /// Those of them that are no targets, and would be with `--all-code`.
    pub(crate) fn left_out(&self) -> impl Iterator<Item = OutcomeId> {
        let applies = matches!(self.cover, Cover::Branches)
            && !self.overrides_scope
            && !self.has_only_differences();
        (self.outcomes()).filter(move |&it| applies && !self.model.is_own(it))
    }

    /// Those that are known before any run, with each copy of a condition.
    pub(crate) fn list(&self) -> Vec<Target> {
        if let Some(chosen) = &self.chosen {
            return chosen.clone();
        }
        if self.has_only_differences() {
            return self.differences();
        }
        let (model, mut targets) = (&*self.model, self.in_all_code());
        let counts = |target: &Target| self.overrides_scope || target.counts(model);
        targets.retain(counts);
        // A function without conditions still deserves a test.
        if let Scope::Function { root, .. } = self.scope
            && targets.is_empty()
            && self.flows.is_none()
            && model.mutants().is_none()
            && !matches!(self.cover, Cover::Mcdc)
            && self.outcomes().all(|it| model.in_source(it).is_none())
        {
            targets.extend(Some(Branches::straight(model, root)).filter(counts));
        } else if model.own_code().has_diff && matches!(self.cover, Cover::Branches) {
            targets.extend(match self.scope {
                Scope::Function {
                    root,
                    callees: false,
                } => patch::lines(model, &[root]),
                _ => patch::lines(model, model.functions()),
            });
        }
        targets.extend(self.differences());
        targets
    }

    /// Against an older build, only a diff makes conditions targets.
    pub(crate) fn has_only_differences(&self) -> bool {
        self.is_compared && !self.model.own_code().has_diff
    }

    pub(crate) fn differences(&self) -> Vec<Target> {
        match (self.model.change(), self.scope) {
            (None, _) => Vec::new(),
            (_, Scope::Function { root, .. }) => vec![patch::difference_of(&self.model, root)],
            _ if self.takes_any_difference => vec![patch::difference_elsewhere()],
            _ => patch::differences(&self.model),
        }
    }

    /// What [`Targets::list`] would give if the scope took in everything.
    pub(crate) fn in_all_code(&self) -> Vec<Target> {
        let model = &*self.model;
        let outcomes = self.outcomes().map(|it| Branches::target(model, it));
        match (&self.flows, self.cover, self.scope) {
            (Some(flows), ..) => flows.targets(),
            (_, Cover::Paths(bounds), Scope::Function { root, .. }) => {
                Paths::list(model, root, bounds)
            }
            (_, Cover::EdgePairs, Scope::Function { root, .. }) => {
                outcomes.chain(EdgePairs::list(model, root)).collect()
            }
            (
                _,
                Cover::Mutants,
                Scope::Function {
                    root,
                    callees: false,
                },
            ) => Mutants::list(model, |it| it == root),
            (_, Cover::Mutants, _) => Mutants::list(model, |_| true),
            (_, Cover::Mcdc, _) => mcdc::list(model, self.outcomes()),
            _ => outcomes.collect(),
        }
    }

    pub(crate) fn listing(&self) -> impl Iterator<Item = Row> {
        (self.list().into_iter()).map(|target| Row::listing(&self.model, &target))
    }

    /// An `assert`, a sanitizer's check or an inlined `unwrap` is no condition, but is worth
    /// searching for: a crash lies behind it. So may one behind a library's check, as in `at`.
    fn role_of(&self, guide: OutcomeId) -> Role {
        let (branch, own) = (self.model.branch_of(guide), self.model.own_code());
        let function = self.model.binary().function(branch.function).location;
        let is_toolchain = branch.location.is_none_or(|at| own.is_toolchain(at));
        if self.has_only_differences() {
            Role::SteppingStone
        } else if own.counts(branch.location) || is_toolchain && own.counts(Some(function)) {
            Role::Pursued
        } else if is_toolchain && !own.is_narrowed && self.model.leads_to_failure(guide) {
            Role::Watched
        } else {
            Role::SteppingStone
        }
    }

    /// Whether runs bring further targets to light, as they do with paths and chains.
    pub(crate) fn grows(&self) -> bool {
        self.chosen.is_none() && matches!(self.cover, Cover::Paths(_) | Cover::EdgePairs)
    }

    /// What the subject's probes need beyond the model.
    pub(crate) fn shadow(&self) -> Option<Shadow> {
        self.flows.as_ref().map(|flows| flows.shadow())
    }

    fn table(&self, targets: Vec<Target>) -> GoalTable {
        let mut goals = GoalTable::new(&self.model, targets);
        if !self.overrides_scope {
            goals.keep_within(self.model.clone());
        }
        goals
    }

    /// Leaves only `chosen`. What was a target and is not chosen is no guide either: another shard has it.
    pub(crate) fn narrow(&mut self, chosen: Vec<Target>, keeps_guides: bool) {
        let listed = self
            .list()
            .into_iter()
            .filter(|it| it.kind != TargetKind::Mcdc);
        let listed = FxHashSet::from_iter(listed.filter_map(|it| it.goal.outcome()));
        (self.guides).retain(|guide| keeps_guides && !listed.contains(guide));
        self.chosen = Some(chosen);
    }

    /// The table that a search begins with, and the criteria that judge its runs.
    pub(crate) fn judges(&self) -> (GoalTable, Vec<Box<dyn Criterion>>) {
        if let (Cover::Paths(bounds), Scope::Function { root, .. }, None) =
            (self.cover, self.scope, &self.chosen)
        {
            let mut goals = self.table(Vec::new());
            let paths = Paths::growing(&self.model, root, bounds, &mut goals);
            return (goals, vec![Box::new(paths)]);
        }
        let mut goals = self.table(self.list());
        if let Some(flows) = &self.flows {
            let coverage = Coverage::new(flows.clone(), &goals);
            // Most strategies aim at outcomes, and every pair lies behind some.
            for outcome in self.model.outcomes() {
                goals.add_as(Branches::target(&self.model, outcome), Role::SteppingStone);
            }
            let branches = Branches::new(&self.model, &goals);
            return (goals, vec![Box::new(coverage), Box::new(branches)]);
        }
        for &guide in &self.guides {
            goals.add_as(Branches::target(&self.model, guide), self.role_of(guide));
        }
        let mut criteria: Vec<Box<dyn Criterion>> =
            vec![Box::new(Branches::new(&self.model, &goals))];
        if let Scope::Function { root, .. } = self.scope {
            if goals.has(|target| target.goal.path().is_some()) {
                criteria.push(Box::new(Paths::given(root, &goals)));
            }
            if goals.has(|target| target.kind == TargetKind::EdgePair) {
                criteria.push(Box::new(EdgePairs::new(root, &goals, self.grows())));
            }
        }
        criteria.extend(Mcdc::new(&self.model, &mut goals).map(|it| Box::new(it) as _));
        criteria.extend(Entries::new(&self.model, &goals).map(|it| Box::new(it) as _));
        if self.model.is_of_patch() {
            criteria.push(Box::new(Patch::new(&goals)));
        }
        if self.model.mutants().is_some() {
            criteria.push(Box::new(Mutants::new(&goals)));
        }
        if !self.nodes.is_empty() {
            criteria.push(Box::new(MinedPaths::new(
                self.nodes.iter().copied(),
                &goals,
            )));
        }
        (goals, criteria)
    }
}
