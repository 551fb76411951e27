//! The targets of a patch: its lines that have no condition, and differences from an older build.

use std::collections::BTreeMap;
use std::sync::Arc;

use pathlode_binary::address::FileAddress;
use pathlode_binary::{FunctionId, Location};
use rustc_hash::FxHashSet;

use super::{Criterion, Goal, GoalTable, Standing, Target, TargetId, TargetKind};
use crate::feedback::{Distance, Feedback};
use crate::model::{BlockId, BranchId, Model, OutcomeId};

/// Some blocks, with what shows that a run has come to one of them.
#[derive(Default)]
pub(crate) struct Place {
    pub blocks: Vec<BlockId>,
    /// From each of these, one of the blocks follows without a further decision.
    outcomes: Vec<OutcomeId>,
    functions: Vec<FunctionId>,
    /// The branches that follow, if each block leads to one. A call on the way may not return.
    exits: Option<Vec<BranchId>>,
    /// Whether any difference counts for it, wherever the run has been.
    pub is_whole: bool,
}

impl Place {
    pub(crate) fn new(model: &Model, blocks: Vec<BlockId>) -> Self {
        let mut place = Self {
            exits: blocks.iter().map(|&it| next_branch(model, it)).collect(),
            ..Self::default()
        };
        let (mut seen, mut pending) = (FxHashSet::default(), blocks.clone());
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            let block = model.block(id);
            (place.functions)
                .extend(Some(block.function).filter(|&it| model.entry_block(it) == id));
            for &before in &block.predecessors {
                for edge in model
                    .block(before)
                    .successors
                    .iter()
                    .filter(|it| it.to == id)
                {
                    match edge.outcome {
                        Some(outcome) => place.outcomes.push(outcome),
                        None => pending.push(before),
                    }
                }
            }
        }
        Self { blocks, ..place }
    }

    /// Any run enters a place without blocks.
    pub(crate) fn is_entered_by(&self, run: &Feedback) -> bool {
        self.blocks.is_empty()
            || self.outcomes.iter().any(|&it| run.took(it))
            || self.functions.iter().any(|it| run.functions.contains(it))
    }

    fn is_passed_by(&self, model: &Model, run: &Feedback) -> bool {
        let has_run = |&it: &BranchId| model.branch(it).outcomes().any(|it| run.took(it));
        self.is_entered_by(run) && self.exits.as_ref().is_none_or(|it| it.iter().any(has_run))
    }
}

fn next_branch(model: &Model, from: BlockId) -> Option<BranchId> {
    let mut seen = FxHashSet::default();
    let mut edge = model.block(from).successors.first()?;
    while edge.outcome.is_none() && seen.insert(edge.to) {
        edge = model.block(edge.to).successors.first()?;
    }
    Some(model.outcome(edge.outcome?).branch)
}

fn target(id: String, kind: TargetKind, at: (FunctionId, Location), place: Place) -> Target {
    Target {
        id,
        kind,
        function: Some(at.0),
        location: Some(at.1),
        variable: None,
        def_line: None,
        goal: Goal::Opaque(Arc::new(place)),
    }
}

/// One for each line of the diff in `functions` that has code but no condition. Lines that always run
/// together are one target.
pub(super) fn lines(model: &Model, functions: &[FunctionId]) -> Vec<Target> {
    let key = |it: Location| (it.file, it.line);
    let conditions = model.outcomes().filter(|&it| model.is_own(it));
    let conditions = conditions.flat_map(|it| {
        let written = model.in_source(it).map(|it| it.location);
        written.into_iter().chain(model.branch_of(it).location)
    });
    let conditions = FxHashSet::from_iter(conditions.map(key));
    let mut lines = BTreeMap::<_, (Location, Vec<FileAddress>)>::new();
    for &function in functions {
        for at in model
            .code(function)
            .instructions
            .iter()
            .map(|it| FileAddress(it.ip()))
        {
            let location = model.binary().location(at);
            let is_wanted = |&it: &Location| {
                model.own_code().counts(Some(it)) && !conditions.contains(&key(it))
            };
            if let Some(location) = location.filter(is_wanted) {
                (lines
                    .entry(key(location))
                    .or_insert((location, Vec::new()))
                    .1)
                    .push(at);
            }
        }
    }
    let mut seen = FxHashSet::default();
    let line = |(location, addresses): (Location, Vec<FileAddress>)| {
        let mut place = Place::new(model, model.blocks_at(&addresses));
        let function = model.block(*place.blocks.first()?).function;
        place.outcomes.sort_unstable();
        // Nothing shows a run of what only the unwinder comes to.
        let is_seen = !(place.outcomes.is_empty() && place.functions.is_empty());
        let ways = (place.outcomes.clone(), place.functions.clone());
        (is_seen && seen.insert(ways)).then(|| {
            let id = format!("{}:{}:line", model.function_label(function), location.line);
            target(id, TargetKind::Line, (function, location), place)
        })
    };
    lines.into_values().filter_map(line).collect()
}

fn difference(
    model: &Model,
    function: FunctionId,
    changed: &[FileAddress],
    is_whole: bool,
) -> Target {
    let (binary, own) = (model.binary(), model.own_code());
    let start = binary.function(function).location;
    let inside = changed
        .iter()
        .filter(|&&it| binary.function_at(it) == Some(function));
    let lines = inside.filter_map(|&it| binary.location(it));
    let first = lines.min_by_key(|&it| (!own.counts(Some(it)), it.file != start.file, it.line));
    let place = Place {
        is_whole,
        ..Place::new(model, model.blocks_at(changed))
    };
    let id = format!("{}:difference", model.function_label(function));
    target(
        id,
        TargetKind::Difference,
        (function, first.unwrap_or(start)),
        place,
    )
}

/// One for each function of the user's that has changed.
pub(super) fn differences(model: &Model) -> Vec<Target> {
    let changed = model.change().into_iter().flat_map(|it| &it.functions);
    let is_own =
        |it: FunctionId| (model.own_code()).is_compared(model.binary().function(it).location);
    let changed = changed.filter(|it| is_own(it.0));
    Vec::from_iter(changed.map(|(function, changed)| difference(model, *function, changed, false)))
}

/// The one of a function under test, with all that it calls.
pub(super) fn difference_of(model: &Model, root: FunctionId) -> Target {
    let changed = model.change().into_iter().flat_map(|it| &it.functions);
    let changed = Vec::from_iter(changed.flat_map(|it| &it.1).copied());
    difference(model, root, &changed, true)
}

/// The one for a difference that no changed function accounts for.
pub(crate) fn difference_elsewhere() -> Target {
    Target {
        id: "difference".to_owned(),
        kind: TargetKind::Difference,
        function: None,
        location: None,
        variable: None,
        def_line: None,
        goal: Goal::Opaque(Arc::new(Place {
            is_whole: true,
            ..Place::default()
        })),
    }
}

/// Judges the lines. A difference takes a run of both builds, which the search makes itself.
pub(super) struct Patch(Vec<TargetId>);

impl Patch {
    pub(super) fn new(goals: &GoalTable) -> Self {
        let ids = goals.ids();
        Self(
            ids.filter(|&it| goals.target(it).kind == TargetKind::Line)
                .collect(),
        )
    }
}

impl Criterion for Patch {
    fn covered(
        &mut self,
        model: &Model,
        run: &Feedback,
        goals: &mut GoalTable,
        found: &mut Vec<TargetId>,
    ) {
        found.extend(self.0.iter().filter(|&&it| {
            let place = goals.target(it).goal.opaque::<Place>();
            place.is_some_and(|it| it.is_passed_by(model, run))
        }));
    }

    fn distance(&self, _: &Model, _: &Target, _: &Feedback) -> Option<Distance> {
        None
    }

    /// They have strategies of their own.
    fn standing(&self, target: &Target) -> Standing {
        match target.goal.opaque::<Place>() {
            Some(_) => Standing::OutOfReach,
            None => Standing::InReach,
        }
    }
}
