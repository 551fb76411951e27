//! Follows one du-path from a state at its definition, to see whether any run can take it.

use pathlode_symbolic::{Control, Effort, Engine, Event, Limit, Refutation, Searcher, State};

use super::finding::Finding;
use super::tracker::{Tracked, Tracker};
use crate::strategies::symbolic::outcome_of;

/// A route has no loop of its own, so only the calls on it can take this long.
const WORK: u64 = 2_000_000;

struct Follower<'a> {
    tracker: Tracker<'a>,
    finding: &'a mut Finding,
    effort: Effort,
    waiting: Vec<(State, Tracked)>,
}

/// Leaves `finding` as it is only if no run from `state` takes the tracker's route.
pub(super) fn follow(
    engine: &Engine,
    state: &State,
    tracked: Tracked,
    tracker: Tracker,
    finding: &mut Finding,
    effort: Effort,
) {
    let waiting = vec![(state.clone(), tracked)];
    let mut follower = Follower {
        tracker,
        finding,
        effort,
        waiting,
    };
    if let (Err(limit), true) = (
        engine.explore(&mut follower, WORK),
        follower.finding.is_never(),
    ) {
        *finding = Finding::Unknown(limit);
    }
}

impl Searcher for Follower<'_> {
    type Data = Tracked;

    fn push(&mut self, _: &Engine, state: State, tracked: Tracked) {
        self.waiting.push((state, tracked));
    }

    fn pop(&mut self, _: &Engine) -> Option<(State, Tracked)> {
        self.waiting.pop()
    }

    fn waiting(&self) -> usize {
        if self.finding.is_never() {
            self.waiting.len()
        } else {
            0
        }
    }

    fn observe(
        &mut self,
        engine: &Engine,
        state: &State,
        tracked: &mut Tracked,
        event: Event,
    ) -> Control {
        let Tracker {
            plan, link, route, ..
        } = self.tracker;
        let next = tracked
            .on_route
            .and_then(|(_, made)| route?.get(made).copied())
            .or(link.outcome);
        // A later run of the write is followed from its own state.
        let mut is_over = false;
        match (&event, &mut *self.finding) {
            (
                Event::Refuted {
                    decision,
                    conditions,
                },
                Finding::Never(refutations),
            ) => {
                let is_wanted =
                    decision.is_none_or(|decision| outcome_of(&plan.model, decision) == next);
                refutations.extend(is_wanted.then(|| Refutation::new(state, conditions)));
            }
            // The engine steps over such a call, and the path goes on.
            (Event::Unfollowed(Limit::Callback | Limit::CallDepth), _) => {}
            (&(Event::Unfollowed(limit) | Event::Undecided { limit, .. }), Finding::Never(_)) => {
                *self.finding = Finding::Unknown(limit);
            }
            (Event::Executed(executed), _) => {
                is_over = plan
                    .writing_instruction(link)
                    .is_some_and(|write| write.0 == executed.instruction.ip())
                    && tracked
                        .on_route
                        .is_some_and(|(depth, _)| depth == state.call_sites().len());
            }
            _ => {}
        }
        let before = tracked.on_route;
        if let Some((covering, _)) = self.tracker.observe(engine, state, tracked, &event) {
            self.finding.consider(engine, covering, self.effort);
        }
        if is_over {
            tracked.on_route = None;
        } else if matches!(event, Event::Executed(_)) && tracked.on_route.is_some() {
            // The same write in a recursive call does not start this route again.
            tracked.on_route = before;
        }
        let goes_on =
            self.finding.is_never() && (tracked.on_route.is_some() || tracked.awaits_decision());
        if goes_on {
            Control::Continue
        } else {
            Control::Drop
        }
    }

    fn effort(&self, _: &State, _: &Tracked) -> Effort {
        self.effort
    }
}
