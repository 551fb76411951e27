//! Judges runs against data-flow targets: which they cover, and how near they come to the others.

use std::sync::{Arc, OnceLock};

use pathlode_binary::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Aim, FlowCriterion, Plan};
use crate::dataflow::keys::link_of;
use crate::dataflow::pairs::Link;
use crate::feedback::{Distance, Feedback};
use crate::goals::{Criterion, GoalTable, Standing, Target, TargetId};
use crate::model::{BlockId, Model, OutcomeId};

/// Of a target with more links than this, the first ones stand for all in its distance.
const LINKS_SCORED: usize = 4;
/// The approach level of code that a run came nowhere near.
const FAR: u32 = 256;

pub(crate) struct Coverage {
    plan: Arc<Plan>,
    /// The target that each logged key covers.
    by_key: FxHashMap<u64, Option<TargetId>>,
    /// Whether a pair that is not listed becomes a target when a run makes it.
    is_growing: bool,
    approaches: Vec<OnceLock<Vec<(OutcomeId, u32)>>>,
    taken: Vec<bool>,
    entered: FxHashSet<FunctionId>,
}

/// The target in `goals` that each key covers.
pub(crate) fn targets_by_key(
    plan: &Plan,
    goals: &GoalTable,
) -> impl Iterator<Item = (u64, TargetId)> {
    let aims = goals
        .ids()
        .filter_map(|id| Some((id, plan.aim_of(goals.target(id))?)));
    aims.flat_map(|(id, aim)| aim.keys().map(move |key| (key, id)))
}

impl Coverage {
    pub(crate) fn new(plan: Arc<Plan>, goals: &GoalTable) -> Self {
        let listed = goals
            .ids()
            .filter(|&id| plan.aim_of(goals.target(id)).is_some());
        let is_whole = listed.count() == plan.aims.len();
        Self {
            by_key: targets_by_key(&plan, goals)
                .map(|(key, id)| (key, Some(id)))
                .collect(),
            is_growing: is_whole && !matches!(plan.criterion, FlowCriterion::AllDuPaths { .. }),
            approaches: plan
                .model
                .blocks()
                .iter()
                .map(|_| OnceLock::new())
                .collect(),
            taken: vec![false; plan.model.outcomes().len()],
            entered: FxHashSet::default(),
            plan,
        }
    }

    /// The target for a pair that the static analysis did not foresee, as when two pointers alias.
    fn discover(&self, key: u64, goals: &mut GoalTable) -> Option<TargetId> {
        let link =
            link_of(key).filter(|&link| self.plan.is_valid(link) && self.plan.is_in_scope(link))?;
        let mut target = self.plan.target_of(link, &self.plan.namer.name(link)?);
        if self.plan.criterion == FlowCriterion::AllDefs {
            return goals.find(&target.id);
        }
        target.id += "+unlisted";
        self.is_growing.then(|| goals.add(target))
    }

    fn approach(&self, block: BlockId) -> &[(OutcomeId, u32)] {
        self.approaches[block.index()].get_or_init(|| self.plan.model.approach_to_block(block))
    }

    /// The block of the definition, if it has one, and that of the use.
    fn blocks_of(&self, link: Link) -> impl Iterator<Item = BlockId> {
        let using = self.plan.accesses.read(link.read).site.block;
        self.plan.defining_block(link).into_iter().chain([using])
    }

    fn distance_to(&self, block: BlockId, run: &Feedback) -> Distance {
        let (model, chain) = (&self.plan.model, self.approach(block));
        match run.distance_along(model, chain) {
            _ if chain.is_empty() && run.functions.contains(&model.block(block).function) => {
                Distance::ZERO
            }
            Distance::UNREACHED => Distance {
                level: FAR,
                branch: 0,
            },
            // The approach level of a run that turned away at the last branch is 0 too.
            distance => Distance {
                level: distance.level + u32::from(distance != Distance::ZERO),
                ..distance
            },
        }
    }

    /// The sum of the distances to the definition, to the use, and to each outcome asked for.
    fn distance_by(&self, aim: &Aim, link: Link, run: &Feedback) -> Distance {
        let model = &self.plan.model;
        let outcomes = aim
            .route
            .iter()
            .flatten()
            .chain(&link.outcome)
            .filter(|&&outcome| !run.took(outcome));
        let missed = outcomes.map(|&outcome| Distance {
            level: 1,
            branch: run.branch_distance(model, outcome).unwrap_or(0),
        });
        let parts = self
            .blocks_of(link)
            .map(|block| self.distance_to(block, run))
            .chain(missed);
        parts.fold(
            Distance {
                level: 0,
                branch: 1,
            },
            |sum, part| Distance {
                level: sum.level + part.level,
                branch: sum.branch.saturating_add(part.branch),
            },
        )
    }

    /// Where the search stands before code that runs if any of `outcomes` is taken.
    fn standing_before(&self, mut outcomes: impl Iterator<Item = OutcomeId> + Clone) -> Standing {
        let is_reached = |&outcome: &OutcomeId| {
            self.plan
                .model
                .branch_of(outcome)
                .outcomes()
                .any(|sibling| self.taken[sibling.index()])
        };
        if outcomes.clone().any(|outcome| self.taken[outcome.index()]) {
            return Standing::InReach;
        }
        outcomes
            .find(is_reached)
            .map_or(Standing::OutOfReach, Standing::Behind)
    }

    fn standing_of(&self, block: BlockId) -> Standing {
        let chain = self.approach(block);
        let nearest = chain
            .iter()
            .take_while(|(_, level)| *level == 0)
            .map(|&(outcome, _)| outcome);
        let own = self.plan.model.block(block);
        let is_unguarded = || {
            chain.first().is_none_or(|&(outcome, _)| {
                self.plan.model.branch_of(outcome).function != own.function
            })
        };
        if self.entered.contains(&own.function) && is_unguarded() {
            return Standing::InReach;
        }
        self.standing_before(nearest)
    }
}

impl Criterion for Coverage {
    fn covered(
        &mut self,
        _: &Model,
        run: &Feedback,
        goals: &mut GoalTable,
        found: &mut Vec<TargetId>,
    ) {
        let ended_well = !run.end.is_failure();
        for &key in &run.flows {
            match self.by_key.get(&key) {
                Some(&known) => found.extend(known),
                None if ended_well => {
                    let target = self.discover(key, goals);
                    self.by_key.insert(key, target);
                    found.extend(target);
                }
                None => {}
            }
        }
        if ended_well {
            run.counts
                .iter()
                .for_each(|(outcome, _)| self.taken[outcome.index()] = true);
            self.entered.extend(&run.functions);
        }
    }

    fn distance(&self, _: &Model, target: &Target, run: &Feedback) -> Option<Distance> {
        let aim = self.plan.aim_of(target)?;
        aim.links
            .iter()
            .take(LINKS_SCORED)
            .map(|&link| self.distance_by(aim, link, run))
            .min()
    }

    fn standing(&self, target: &Target) -> Standing {
        let of_link = |&link: &Link| {
            let outcome = link
                .outcome
                .map(|outcome| self.standing_before(std::iter::once(outcome)));
            self.blocks_of(link)
                .map(|block| self.standing_of(block))
                .chain(outcome)
                .max()
        };
        let links = self
            .plan
            .aim_of(target)
            .into_iter()
            .flat_map(|aim| &aim.links);
        links.filter_map(of_link).min().unwrap_or(Standing::InReach)
    }

    /// A definition is covered by whichever of its uses the test reaches, so its row names that one.
    fn restate(&self, target: &Target, run: &Feedback) -> Option<Target> {
        if !target.kind.is_data_flow() {
            return None;
        }
        let links = run
            .flows
            .iter()
            .filter(|_| self.plan.criterion == FlowCriterion::AllDefs);
        let mut restated = links.filter_map(|&key| {
            let link = link_of(key).filter(|&link| self.plan.is_valid(link))?;
            let name = self
                .plan
                .namer
                .name(link)
                .filter(|name| Some(name.definition.line()) == target.def_line)?;
            Some(Target {
                goal: target.goal.clone(),
                ..self.plan.target_of(link, &name)
            })
        });
        restated.find(|restated| restated.id == target.id)
    }

    fn stop_growing(&mut self) {
        self.is_growing = false;
    }
}
