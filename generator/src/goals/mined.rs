//! Mined paths as targets: a run covers one if it has the same characteristic sequence value, and
//! is the nearer the greater their XNOR similarity (He et al.).

use std::sync::Arc;

use pathlode_binary::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Criterion, Goal, GoalTable, Target, TargetId, TargetKind};
use crate::feedback::{Distance, Feedback};
use crate::model::Model;

/// The goal of entering exactly these functions, of those in the node rank model.
struct NodeVector(Vec<FunctionId>);

/// Judges the targets whose goal is a mined path.
pub(crate) struct MinedPaths {
    nodes: FxHashSet<FunctionId>,
    by_vector: FxHashMap<Vec<FunctionId>, TargetId>,
}

impl MinedPaths {
    /// Takes charge of the mined targets that are in `goals` by now. `nodes` are the functions of
    /// the node rank model: only they have a bit in the vectors.
    pub(crate) fn new(nodes: impl IntoIterator<Item = FunctionId>, goals: &GoalTable) -> Self {
        let by_vector = goals.ids().filter_map(|id| {
            let NodeVector(vector) = goals.target(id).goal.opaque()?;
            Some((vector.clone(), id))
        });
        Self {
            nodes: nodes.into_iter().collect(),
            by_vector: by_vector.collect(),
        }
    }

    /// The target of doing as the run called `name` did, which entered `functions`, in ascending order.
    pub(crate) fn target(name: &str, functions: Vec<FunctionId>) -> Target {
        Target {
            id: format!("mined:{name}"),
            kind: TargetKind::Mined,
            function: None,
            location: None,
            variable: None,
            def_line: None,
            goal: Goal::Opaque(Arc::new(NodeVector(functions))),
        }
    }

    fn entered<'a>(&'a self, run: &'a Feedback) -> impl Iterator<Item = FunctionId> + 'a {
        run.functions
            .iter()
            .copied()
            .filter(|function| self.nodes.contains(function))
    }
}

impl Criterion for MinedPaths {
    fn covered(&mut self, _: &Model, run: &Feedback, _: &mut GoalTable, found: &mut Vec<TargetId>) {
        let mut vector: Vec<FunctionId> = self.entered(run).collect();
        vector.sort_unstable();
        found.extend(self.by_vector.get(&vector));
    }

    /// The level is the number of bits that differ, which is the vector's size times one minus the
    /// similarity. Among equals, a run that lacks fewer functions is nearer.
    fn distance(&self, _: &Model, target: &Target, run: &Feedback) -> Option<Distance> {
        let NodeVector(vector) = target.goal.opaque()?;
        let entered = self.entered(run).count();
        let shared = self
            .entered(run)
            .filter(|f| vector.binary_search(f).is_ok())
            .count();
        let missing = vector.len() - shared;
        Some(Distance {
            level: (missing + entered - shared) as u32,
            branch: missing as u64,
        })
    }
}
