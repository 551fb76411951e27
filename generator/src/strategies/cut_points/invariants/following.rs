//! Follows the decisions of a counter-example with the engine, for an input that makes them.

use pathlode_symbolic::{
    Control, Decision, Engine, Event, Limit, Model as Values, Searcher, State,
};

use crate::strategies::symbolic::SymbolicCall;

/// For each decision of the way, and for the way on to a return.
const WORK_A_DECISION: u64 = 20_000;
const WORK: u64 = 1_000_000;

struct Follower<'a> {
    way: &'a [Decision],
    /// Each with how many of the decisions it has made.
    waiting: Vec<(State, usize)>,
    found: Option<Values>,
    has_returned: bool,
}

/// It fails if the engine is of no further use.
pub(super) fn follow(call: &SymbolicCall, way: &[Decision]) -> Result<Option<Values>, Limit> {
    let mut follower = Follower {
        way,
        waiting: vec![(call.start.clone(), 0)],
        found: None,
        has_returned: false,
    };
    match call
        .engine
        .explore(&mut follower, WORK + WORK_A_DECISION * way.len() as u64)
    {
        Err(Limit::Memory) => Err(Limit::Memory),
        _ => Ok(follower.found),
    }
}

impl Searcher for Follower<'_> {
    type Data = usize;

    /// Past the end of the way, the state that needs no solver goes first.
    fn push(&mut self, _: &Engine, state: State, made: usize) {
        match (self.way.get(made), state.decision()) {
            (Some(&wanted), Some(decision)) if wanted != decision => {}
            (None, _) if !state.is_witnessed() => self.waiting.insert(0, (state, made)),
            _ => self.waiting.push((state, made)),
        }
    }

    fn pop(&mut self, _: &Engine) -> Option<(State, usize)> {
        self.waiting.pop()
    }

    fn waiting(&self) -> usize {
        if self.has_returned {
            0
        } else {
            self.waiting.len()
        }
    }

    fn observe(&mut self, _: &Engine, state: &State, made: &mut usize, event: Event) -> Control {
        match (event, self.way.get(*made)) {
            (Event::Decided(decision), Some(&wanted)) if decision != wanted => {
                return Control::Drop;
            }
            (Event::Decided(_), Some(_)) => {
                *made += 1;
                if *made == self.way.len() {
                    self.found = Some(state.model().clone());
                }
            }
            (Event::Returned, None) => {
                (self.found, self.has_returned) = (Some(state.model().clone()), true)
            }
            _ => {}
        }
        Control::Continue
    }
}
