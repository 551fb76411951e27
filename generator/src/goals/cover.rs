//! Leads from a choice of criterion to its targets and their judges. A new criterion is named here.

use std::sync::Arc;

use pathlode_binary::FunctionId;

use super::branches::Branches;
use super::data_flow::{Coverage, FlowCriterion, Plan, Scope};
use super::edge_pairs::EdgePairs;
use super::mined::MinedPaths;
use super::paths::{Bounds, Paths};
use super::{Criterion, GoalTable, Target, TargetKind};
use crate::Result;
use crate::error::RequestError;
use crate::instrument::shadow::Shadow;
use crate::model::Model;

/// What the tests should cover.
#[derive(Clone, Copy, Debug, Default)]
pub enum Cover {
    #[default]
    Branches,
    Paths(Bounds),
    EdgePairs,
    DataFlow(FlowCriterion),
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
    /// The node rank model, if some of the chosen are mined paths.
    pub nodes: Vec<FunctionId>,
}

impl Targets {
    pub(crate) fn new(model: Arc<Model>, scope: Scope, cover: Cover) -> Result<Self> {
        let flows = match (cover, scope) {
            (Cover::DataFlow(criterion), _) => Some(Plan::new(&model, scope, criterion)?),
            (Cover::Branches, _) | (_, Scope::Function { callees: false, .. }) => None,
            (_, Scope::Function { .. }) => return Err(RequestError::Callees.into()),
            (_, Scope::Program) => return Err(RequestError::NeedsFunction.into()),
        };
        Ok(Self {
            model,
            scope,
            cover,
            flows,
            chosen: None,
            nodes: Vec::new(),
        })
    }

    /// Those that are known before any run.
    pub(crate) fn list(&self) -> Vec<Target> {
        let model = &*self.model;
        let outcomes = model.outcomes().filter(|&outcome| match self.scope {
            Scope::Function {
                root,
                callees: false,
            } => model.branch_of(outcome).function == root,
            _ => true,
        });
        let outcomes = outcomes.map(|outcome| Branches::target(model, outcome));
        let function = match (&self.chosen, &self.flows, self.scope) {
            (Some(chosen), ..) => return chosen.clone(),
            (_, Some(flows), _) => return flows.targets(),
            (.., Scope::Program) => return outcomes.collect(),
            (.., Scope::Function { root, .. }) => root,
        };
        let mut targets: Vec<Target> = match self.cover {
            Cover::Paths(bounds) => Paths::list(model, function, bounds),
            Cover::EdgePairs => outcomes.chain(EdgePairs::list(model, function)).collect(),
            _ => outcomes.collect(),
        };
        // A function without branches still deserves a test.
        if targets.is_empty() {
            targets.push(Paths::straight(model, function));
        }
        targets
    }

    /// Whether runs bring further targets to light, as they do with paths and chains.
    pub(crate) fn grows(&self) -> bool {
        self.chosen.is_none() && matches!(self.cover, Cover::Paths(_) | Cover::EdgePairs)
    }

    /// What the subject's probes need beyond the model.
    pub(crate) fn shadow(&self) -> Option<Shadow> {
        self.flows.as_ref().map(|flows| flows.shadow())
    }

    /// The table that a search begins with, and the criteria that judge its runs.
    pub(crate) fn judges(&self) -> (GoalTable, Vec<Box<dyn Criterion>>) {
        if let (Cover::Paths(bounds), Scope::Function { root, .. }, None) =
            (self.cover, self.scope, &self.chosen)
        {
            let mut goals = GoalTable::default();
            let paths = Paths::growing(&self.model, root, bounds, &mut goals);
            return (goals, vec![Box::new(paths)]);
        }
        let mut goals: GoalTable = self.list().into_iter().collect();
        if let Some(flows) = &self.flows {
            let coverage = Coverage::new(flows.clone(), &goals);
            // Most strategies aim at outcomes, and every pair lies behind some.
            for outcome in self.model.outcomes() {
                goals.add_stepping_stone(Branches::target(&self.model, outcome));
            }
            let branches = Branches::new(&self.model, &goals);
            return (goals, vec![Box::new(coverage), Box::new(branches)]);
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
        if !self.nodes.is_empty() {
            criteria.push(Box::new(MinedPaths::new(
                self.nodes.iter().copied(),
                &goals,
            )));
        }
        (goals, criteria)
    }
}
