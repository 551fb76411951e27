//! Tries inputs on mutants, and keeps for each the inputs that have come nearest to killing it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::subject::Kill;
use super::{Search, Subject};
use crate::Result;
use crate::feedback::{Detail, Feedback};
use crate::goals::mutants::{Killing, targets_by_mutant};
use crate::goals::{GoalTable, Reason, State, TargetId};

/// So many inputs are kept for each mutant.
const POOL: usize = 16;

/// How far an input has carried a mutant's fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    Unreached,
    Reached,
    OtherValue,
    OtherPath,
}

/// The search for a killer of one mutant.
pub(crate) struct Trail<I> {
    pub target: TargetId,
    pub effect: Effect,
    /// Inputs that have had that effect, the latest last.
    pub pool: Vec<Arc<I>>,
    /// How many inputs have given it another value.
    infections: u32,
    /// An input that kills it in a doubtful way, and whether that counts by now.
    doubtful: Option<(Arc<I>, Kill)>,
    accepted: Option<Kill>,
}

/// By mutant.
pub(crate) type Trails<I> = BTreeMap<u32, Trail<I>>;

pub(super) fn trails<I>(goals: &GoalTable) -> Trails<I> {
    let trail = |target| Trail {
        target,
        effect: Effect::Unreached,
        pool: Vec::new(),
        infections: 0,
        doubtful: None,
        accepted: None,
    };
    targets_by_mutant(goals)
        .into_iter()
        .map(|(mutant, target)| (mutant, trail(target)))
        .collect()
}

impl<S: Subject> Search<S> {
    pub(crate) fn is_alive(&self, mutant: u32) -> bool {
        let state = |it: &Trail<_>| &self.goals.account(it.target).state;
        self.trails
            .get(&mutant)
            .is_some_and(|it| matches!(state(it), State::Open | State::GivenUp))
    }

    pub(crate) fn note_effect(&mut self, mutant: u32, input: &Arc<S::Input>, effect: Effect) {
        let Some(trail) = self
            .trails
            .get_mut(&mutant)
            .filter(|it| it.effect <= effect)
        else {
            return;
        };
        if std::mem::replace(&mut trail.effect, effect) < effect {
            // The best of the earlier ones may still be better parents.
            trail.pool.drain(..trail.pool.len().saturating_sub(2));
        }
        trail.pool.push(input.clone());
        trail.pool.drain(..trail.pool.len().saturating_sub(POOL));
    }

    /// Tries an input on `aim`, and on those of the others that it infects and whose turn it is.
    pub(crate) fn attack(&mut self, input: &S::Input, aim: Option<u32>) -> Result<()> {
        // Earlier tests are replayed with no time at all.
        let is_late = |search: &Self| {
            search.is_interrupted()
                || search.should_stop() && search.settings.max_time != Some(Duration::ZERO)
        };
        if self.trails.is_empty() || is_late(self) {
            return Ok(());
        }
        self.cost += S::TRIAL_COST;
        let Some((mut run, expectation)) = self.subject.expectation(input)? else {
            return Ok(());
        };
        let (mut marks, shared) = (
            run.mutants.take().unwrap_or_default(),
            Arc::new(input.clone()),
        );
        marks.reached.retain(|&it| self.is_alive(it));
        for &mutant in &marks.reached {
            let is_infected = marks.infected.binary_search(&mutant).is_ok();
            self.note_effect(
                mutant,
                &shared,
                if is_infected {
                    Effect::OtherValue
                } else {
                    Effect::Reached
                },
            );
            let is_late = is_late(self);
            let Some(trail) = self
                .trails
                .get_mut(&mutant)
                .filter(|_| is_infected && !is_late)
            else {
                continue;
            };
            trail.infections += 1;
            // One that keeps surviving gets ever fewer turns.
            if aim != Some(mutant)
                && !trail
                    .infections
                    .is_multiple_of(1 + trail.infections / S::TRIALS)
            {
                continue;
            }
            (self.cost, self.executions) = (self.cost + S::TRIAL_COST, self.executions + 1);
            match self
                .subject
                .try_mutant(input, &expectation, mutant, false)?
            {
                Kill::No => {}
                kill if kill.is_doubtful() && trail.accepted != Some(kill) => {
                    trail.doubtful = Some((shared.clone(), kill));
                }
                _ => marks.killed.push(mutant),
            }
        }
        if !marks.killed.is_empty() {
            (marks.reached, marks.infected) = Default::default();
            run.mutants = Some(marks);
            self.observe(input, &run, Detail::COUNTS, &mut Vec::new());
        }
        Ok(())
    }

    /// For a mutant that nothing else kills.
    pub(crate) fn accept_doubtful(&mut self, mutant: u32) -> Result<()> {
        let Some(trail) = self.trails.get_mut(&mutant) else {
            return Ok(());
        };
        let Some((input, kill)) = trail.doubtful.take() else {
            return Ok(());
        };
        trail.accepted = Some(kill);
        if kill == Kill::ByOverrun {
            let remark = "it oversteps an array, which the test is sure to show only with -fsanitize=address";
            self.goals
                .note(trail.target, Reason::Remark(remark.to_owned()));
        }
        self.attack(&input, Some(mutant))
    }

    /// Adds to `run` which mutants of `targets` its input kills. If it `needs_all`, it stops at one
    /// that survives. Gives the cost.
    pub(super) fn add_kills(
        &mut self,
        input: &S::Input,
        run: &mut Feedback,
        targets: &[u32],
        needs_all: bool,
    ) -> Result<u64> {
        let number = |&target: &u32| {
            Some(
                self.goals
                    .target(TargetId(target))
                    .goal
                    .opaque::<Killing>()?
                    .number,
            )
        };
        let mutants = Vec::from_iter(targets.iter().filter_map(number));
        if mutants.is_empty() || run.end.is_failure() {
            return Ok(0);
        }
        let (mut killed, mut cost) = (Vec::new(), S::TRIAL_COST);
        let Some((_, expectation)) = self.subject.expectation(input)? else {
            return Ok(cost);
        };
        for mutant in mutants {
            let kill = self
                .subject
                .try_mutant(input, &expectation, mutant, !needs_all)?;
            cost += if kill == Kill::ByHang {
                50 * S::TRIAL_COST
            } else {
                S::TRIAL_COST
            };
            match kill != Kill::No
                && (!kill.is_doubtful()
                    || self.trails[&mutant]
                        .accepted
                        .is_some_and(|it| it == kill || kill == Kill::ByExtreme))
            {
                true => killed.push(mutant),
                false if needs_all => break,
                false => {}
            }
        }
        run.mutants.get_or_insert_default().killed = killed;
        Ok(cost)
    }

    /// Why a mutant has no test, if `target` is one.
    pub(super) fn survival(&self, target: TargetId) -> Option<Reason> {
        let mutant = self.goals.target(target).goal.opaque::<Killing>()?.number;
        Some(match self.trails[&mutant].effect {
            Effect::Unreached => Reason::NeverReached,
            Effect::Reached => Reason::Remark("no input has made it change a value".to_owned()),
            Effect::OtherValue | Effect::OtherPath => {
                Reason::Remark("it changes a value, but nothing that a test checks".to_owned())
            }
        })
    }
}
