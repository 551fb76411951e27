//! The mutation criterion: one target for each mutant, which a test covers by failing on it.

use std::sync::Arc;

use pathlode_binary::{FunctionId, Location};
use pathlode_mutation::Mutant;
use rustc_hash::FxHashMap;

use super::{Criterion, Goal, GoalTable, Standing, Target, TargetId, TargetKind};
use crate::feedback::{Distance, Feedback};
use crate::model::Model;

/// The goal of a mutant's target.
pub(crate) struct Killing {
    /// Its place among the model's mutants.
    pub number: u32,
    pub mutant: Mutant,
}

pub(crate) struct Mutants(FxHashMap<u32, TargetId>);

impl Mutants {
    pub(crate) fn new(goals: &GoalTable) -> Self {
        Self(targets_by_mutant(goals))
    }

    /// Those that change one of the model's functions that `is_wanted`.
    pub(crate) fn list(model: &Model, is_wanted: impl Fn(FunctionId) -> bool) -> Vec<Target> {
        let Some(mutants) = model.mutants() else {
            return Vec::new();
        };
        let target = |(mutant, number): (&Mutant, u32)| {
            let mut variants = mutants.plantings[0].variants_of(number).iter();
            let variant =
                variants.find(|it| model.has_function(it.function) && is_wanted(it.function))?;
            let file = model
                .own_code()
                .files()
                .iter()
                .position(|it| *it.path == mutant.file)?;
            Some(Target {
                id: mutant.id.clone(),
                kind: TargetKind::Mutant,
                function: Some(variant.function),
                location: Some(Location {
                    file: file as u32,
                    line: mutant.line,
                }),
                variable: None,
                def_line: None,
                goal: Goal::Opaque(Arc::new(Killing {
                    number,
                    mutant: mutant.clone(),
                })),
            })
        };
        mutants.all.iter().zip(0..).filter_map(target).collect()
    }
}

pub(crate) fn targets_by_mutant(goals: &GoalTable) -> FxHashMap<u32, TargetId> {
    let number = |id| Some((goals.target(id).goal.opaque::<Killing>()?.number, id));
    goals.ids().filter_map(number).collect()
}

impl Criterion for Mutants {
    fn covered(&mut self, _: &Model, run: &Feedback, _: &mut GoalTable, found: &mut Vec<TargetId>) {
        found.extend(
            run.mutants
                .iter()
                .flat_map(|it| &it.killed)
                .filter_map(|it| self.0.get(it)),
        );
    }

    fn distance(&self, _: &Model, _: &Target, _: &Feedback) -> Option<Distance> {
        None
    }

    /// Only its own strategy aims at a mutant. The others bring runs to its code.
    fn standing(&self, target: &Target) -> Standing {
        match target.kind {
            TargetKind::Mutant => Standing::OutOfReach,
            _ => Standing::InReach,
        }
    }
}
