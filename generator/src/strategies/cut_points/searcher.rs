//! Explores paths for one pair, in the order of Zhang et al. or in a plain one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use pathlode_symbolic::{
    Answer, Control, Effort, Engine, Event, Limit, Model as Values, Searcher, State, Term,
};
use rand::RngExt;

use super::guides::{CutPoints, Distances};
use super::tracker::{Tracked, Tracker};
use crate::Random;

/// Each fork on a path counts as this many instructions of distance, so that no loop keeps the lead.
const FORK_DISTANCE: u32 = 4;
/// One state in this many is the one that has waited longest, since the leaders may all be doomed.
const OLDEST_EVERY: u64 = 8;

/// Which waiting state runs next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Guided(Heuristics),
    DepthFirst,
    BreadthFirst,
    Random,
}

/// The three guides of Zhang et al.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Heuristics {
    pub cut_points: bool,
    pub distance: bool,
    pub redefinitions: bool,
}

/// What is known of one path.
#[derive(Clone, Default)]
pub(super) struct Progress {
    tracked: Tracked,
    /// How many cut points it has passed.
    passed: usize,
    is_redefined: bool,
    forks: u32,
    /// Once it has made the pair, under what condition. It then goes on to a return, in case the
    /// values found so far crash after the use.
    covers: Option<Term>,
}

/// The least runs first.
type Rank = (Reverse<usize>, bool, u64);

pub(super) struct PairSearcher<'a> {
    tracker: Tracker<'a>,
    order: Order,
    cuts: CutPoints,
    distances: &'a mut Distances,
    random: &'a mut Random,
    /// By the order in which they came.
    waiting: BTreeMap<u64, (Rank, State, Progress)>,
    ranked: BTreeSet<(Rank, Reverse<u64>)>,
    arrivals: u64,
    /// How many states have been taken up.
    pub explored: u64,
    found: Option<Values>,
}

impl<'a> PairSearcher<'a> {
    pub(super) fn new(
        tracker: Tracker<'a>,
        order: Order,
        distances: &'a mut Distances,
        random: &'a mut Random,
    ) -> Self {
        let cuts = match order {
            Order::Guided(Heuristics {
                cut_points: true, ..
            }) => CutPoints::of(tracker.plan, tracker.link, tracker.route),
            _ => CutPoints::ends_of(tracker.plan, tracker.link),
        };
        Self {
            tracker,
            order,
            cuts,
            distances,
            random,
            waiting: BTreeMap::new(),
            ranked: BTreeSet::new(),
            arrivals: 0,
            explored: 0,
            found: None,
        }
    }

    pub(super) fn begin(&mut self, engine: &Engine, start: &State) {
        let is_defined = self
            .tracker
            .plan
            .writing_instruction(self.tracker.link)
            .is_none();
        let tracked = if is_defined {
            Tracked::from_here(start, &start.definitions)
        } else {
            Tracked::default()
        };
        self.push(
            engine,
            start.clone(),
            Progress {
                tracked,
                ..Progress::default()
            },
        );
    }

    /// Values for a path that covers the pair; none if no path is left.
    pub(super) fn next_model(
        &mut self,
        engine: &Engine,
        work: u64,
    ) -> Result<Option<Values>, Limit> {
        engine.explore(self, work)?;
        Ok(self.found.take())
    }

    fn rank(&mut self, state: &State, progress: &Progress) -> Rank {
        if progress.covers.is_some() {
            return (Reverse(usize::MAX), false, progress.forks.into());
        }
        let plain = |key| (Reverse(0), false, key);
        let heuristics = match self.order {
            Order::Guided(heuristics) => heuristics,
            Order::DepthFirst => return plain(0),
            Order::BreadthFirst => return plain(self.arrivals),
            Order::Random => return plain(self.random.random()),
        };
        let mut distance = progress.forks * FORK_DISTANCE;
        if heuristics.distance {
            let stack: Vec<_> = state.call_sites().chain([state.address()]).collect();
            let goal = self.cuts.points[progress.passed.min(self.cuts.points.len() - 1)];
            let wrong_way = self.takes_other_outcome(state, progress);
            let ahead = self
                .distances
                .between(&self.tracker.plan.model, &stack, goal);
            distance =
                distance.saturating_add(if progress.tracked.awaits_decision() && !wrong_way {
                    0
                } else {
                    ahead
                });
        }
        let passed = if heuristics.cut_points {
            progress.passed
        } else {
            0
        };
        let is_lost = distance == super::guides::NO_WAY;
        (
            Reverse(if is_lost { 0 } else { passed }),
            heuristics.redefinitions && progress.is_redefined,
            distance.into(),
        )
    }

    /// Whether a state has just gone another way than the p-use asks for.
    fn takes_other_outcome(&self, state: &State, progress: &Progress) -> bool {
        let Tracker { plan, link, .. } = self.tracker;
        let (Some(decision), Some(wanted)) = (state.decision(), link.outcome) else {
            return false;
        };
        let wanted = crate::strategies::symbolic::decision_of(&plan.model, wanted);
        progress.tracked.awaits_decision() && decision.branch == wanted.branch && decision != wanted
    }

    /// Counts the cut points passed, and sends a path whose definition is gone back to it.
    fn advance(&self, state: &State, progress: &mut Progress) {
        let CutPoints {
            points,
            through_definition,
        } = &self.cuts;
        let write = self.tracker.plan.writing_instruction(self.tracker.link);
        let is_defined = progress.passed >= *through_definition;
        let has_lasted = write.is_none_or(|write| progress.tracked.definitions.may_last(write))
            && (self.tracker.route.is_none() || progress.tracked.on_route.is_some());
        let heeds_redefinitions = matches!(
            self.order,
            Order::Guided(Heuristics {
                redefinitions: true,
                ..
            })
        );
        if is_defined && !has_lasted && heeds_redefinitions && !progress.tracked.awaits_decision() {
            (progress.passed, progress.is_redefined) = (through_definition.saturating_sub(1), true);
        }
        let stage = if progress.passed < *through_definition {
            *through_definition
        } else {
            points.len()
        };
        if let Some(ahead) = points[progress.passed.min(stage)..stage]
            .iter()
            .position(|&point| point == state.address())
        {
            progress.passed += ahead + 1;
            progress.is_redefined &= write != Some(state.address());
        }
    }
}

impl Searcher for PairSearcher<'_> {
    type Data = Progress;

    fn push(&mut self, _: &Engine, state: State, mut progress: Progress) {
        progress.forks += 1;
        self.arrivals += 1;
        let rank = self.rank(&state, &progress);
        self.ranked.insert((rank, Reverse(self.arrivals)));
        self.waiting.insert(self.arrivals, (rank, state, progress));
    }

    fn pop(&mut self, _: &Engine) -> Option<(State, Progress)> {
        self.explored += 1;
        let arrival = match self.order {
            Order::Guided(_) if self.explored.is_multiple_of(OLDEST_EVERY) => {
                *self.waiting.first_key_value()?.0
            }
            _ => self.ranked.first()?.1.0,
        };
        let (rank, state, progress) = self.waiting.remove(&arrival)?;
        self.ranked.remove(&(rank, Reverse(arrival)));
        Some((state, progress))
    }

    fn waiting(&self) -> usize {
        self.waiting.len()
    }

    fn observe(
        &mut self,
        engine: &Engine,
        state: &State,
        progress: &mut Progress,
        event: Event,
    ) -> Control {
        if let Event::Instruction = event {
            self.advance(state, progress);
        }
        let answer = match progress.covers {
            Some(covers) if matches!(event, Event::Decided(_) | Event::Returned) => {
                engine.check_with(state, &[covers], Effort::Quick)
            }
            Some(_) => return Control::Continue,
            None => {
                let observed = self
                    .tracker
                    .observe(engine, state, &mut progress.tracked, &event);
                let Some((mut covering, covers)) = observed else {
                    return Control::Continue;
                };
                let answer = engine.check(&mut covering, Effort::Quick);
                let Answer::Satisfiable(values) = answer else {
                    return Control::Continue;
                };
                (self.found, progress.covers) = (Some(values), Some(covers));
                return Control::Pause;
            }
        };
        match (answer, event) {
            (Answer::Satisfiable(values), Event::Returned) => {
                self.found = Some(values);
                Control::Pause
            }
            (Answer::Satisfiable(_), _) => Control::Continue,
            _ => Control::Drop,
        }
    }

    fn effort(&self, _: &State, _: &Progress) -> Effort {
        Effort::Quick
    }
}
