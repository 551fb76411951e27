//! Mined paths as targets: a run covers one if it has the same characteristic sequence value, and
//! is the nearer the greater their XNOR similarity (He et al.).

use pathlode_binary::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Criterion, Goal, Target, TargetId, TargetKind};
use crate::feedback::{Distance, Feedback};
use crate::model::Model;
use crate::search::Ledger;

/// Judges the targets whose goal is a mined path.
pub struct MinedPaths {
    nodes: FxHashSet<FunctionId>,
    by_vector: FxHashMap<Vec<FunctionId>, TargetId>,
}

impl MinedPaths {
    /// Takes charge of the mined targets that are in `ledger` by now. `nodes` are the functions of
    /// the node rank model: only they have a bit in the vectors.
    pub fn new(nodes: impl IntoIterator<Item = FunctionId>, ledger: &Ledger) -> Self {
        let by_vector = ledger.ids().filter_map(|id| match &ledger.target(id).goal {
            Goal::Mined(vector) => Some((vector.clone(), id)),
            _ => None,
        });
        Self {
            nodes: nodes.into_iter().collect(),
            by_vector: by_vector.collect(),
        }
    }

    /// The target of doing as the run called `name` did, which entered `functions`.
    pub fn target(name: &str, mut functions: Vec<FunctionId>) -> Target {
        functions.sort_unstable();
        functions.dedup();
        Target {
            id: format!("mined:{name}"),
            kind: TargetKind::Mined,
            function: None,
            location: None,
            variable: None,
            def_line: None,
            goal: Goal::Mined(functions),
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
    fn covered(&mut self, _: &Model, run: &Feedback, _: &mut Ledger, found: &mut Vec<TargetId>) {
        let mut vector: Vec<FunctionId> = self.entered(run).collect();
        vector.sort_unstable();
        found.extend(self.by_vector.get(&vector));
    }

    /// The level is the number of bits that differ, which is the vector's size times one minus the
    /// similarity. Among equals, a run that lacks fewer functions is nearer.
    fn distance(&self, _: &Model, target: &Target, run: &Feedback) -> Option<Distance> {
        let Goal::Mined(vector) = &target.goal else {
            return None;
        };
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
