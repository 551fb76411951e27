//! One target for each function of a library that has no condition: a test should still call it.

use std::sync::Arc;

use pathlode_binary::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::paths::Paths;
use super::{Criterion, Goal, GoalTable, Standing, Target, TargetId};
use crate::feedback::{Distance, Feedback};
use crate::model::Model;

struct Entered;

pub(crate) struct Entries(FxHashMap<FunctionId, TargetId>);

impl Entries {
    pub(crate) fn list(model: &Model) -> impl Iterator<Item = Target> {
        let conditions = model.outcomes().filter(|&it| model.is_own(it));
        let mut others = FxHashSet::from_iter(conditions.map(|it| model.branch_of(it).function));
        let is_own = |&id: &FunctionId| {
            let function = model.binary().function(id);
            !function.name.contains(" thunk") && model.own_code().counts(Some(function.location))
        };
        let functions = model.functions().iter().copied().filter(is_own);
        functions
            .filter(move |&it| others.insert(it))
            .map(|it| Target {
                id: format!("{}:straight", model.function_name(it)),
                goal: Goal::Opaque(Arc::new(Entered)),
                ..Paths::straight(model, it)
            })
    }

    /// None if `goals` has no such target. A constructor has several copies of one name.
    pub(crate) fn new(model: &Model, goals: &GoalTable) -> Option<Self> {
        goals
            .has(|it| it.goal.opaque::<Entered>().is_some())
            .then_some(())?;
        let target = |it: Target| Some((it.function?, goals.find(&it.id)?));
        Some(Self(Self::list(model).filter_map(target).collect()))
    }
}

impl Criterion for Entries {
    fn covered(&mut self, _: &Model, run: &Feedback, _: &mut GoalTable, found: &mut Vec<TargetId>) {
        found.extend(run.functions.iter().filter_map(|it| self.0.get(it)));
    }

    fn distance(&self, _: &Model, _: &Target, _: &Feedback) -> Option<Distance> {
        None
    }

    /// Nothing measures the way to a call, so none is aimed at.
    fn standing(&self, target: &Target) -> Standing {
        match target.goal.opaque::<Entered>() {
            Some(_) => Standing::OutOfReach,
            None => Standing::InReach,
        }
    }
}
