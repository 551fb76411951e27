//! The check for a function with few paths, path by path. It needs no invariant of a loop, as state
//! merging does, but it proves nothing unless it comes to the end of every path.

use pathlode_symbolic::{Control, Definitions, Effort, Engine, Event, Limit, Searcher, State};

use super::questions::Questions;

/// A path with more forks is taken for a loop that the inputs keep going.
const MAX_FORKS: u32 = 200;

struct Exhaust<'q, 'a> {
    questions: &'q mut Questions<'a>,
    waiting: Vec<(State, (Definitions, u32))>,
    paths: u64,
    failure: Option<Limit>,
}

/// Shows `questions` every run from `start`, and gives the number of paths.
pub(super) fn exhaust(
    engine: &Engine,
    start: &State,
    questions: &mut Questions,
    work: u64,
) -> Result<u64, Limit> {
    let waiting = vec![(start.clone(), (Definitions::default(), 0))];
    let mut exhaust = Exhaust {
        questions,
        waiting,
        paths: 0,
        failure: None,
    };
    engine.explore(&mut exhaust, work)?;
    exhaust.failure.map_or(Ok(exhaust.paths), Err)
}

impl Searcher for Exhaust<'_, '_> {
    type Data = (Definitions, u32);

    fn push(&mut self, _: &Engine, state: State, (definitions, forks): Self::Data) {
        self.failure = self.failure.or((forks > MAX_FORKS).then_some(Limit::Steps));
        self.waiting.push((state, (definitions, forks + 1)));
    }

    fn pop(&mut self, _: &Engine) -> Option<(State, Self::Data)> {
        self.waiting.pop()
    }

    fn waiting(&self) -> usize {
        if self.failure.is_some() || self.questions.is_hopeless() {
            0
        } else {
            self.waiting.len()
        }
    }

    fn observe(
        &mut self,
        engine: &Engine,
        state: &State,
        (definitions, _): &mut Self::Data,
        event: Event,
    ) -> Control {
        match event {
            Event::Executed(executed) => self.questions.after(engine, state, definitions, executed),
            Event::Decided(decision) => {
                self.questions
                    .after_decision(engine, state, definitions, decision)
            }
            Event::Undecided { limit, .. } | Event::Unfollowed(limit) => self.failure = Some(limit),
            Event::Returned | Event::Ended => self.paths += 1,
            _ => {}
        }
        if self.failure.is_some() {
            Control::Drop
        } else {
            Control::Continue
        }
    }

    fn effort(&self, _: &State, _: &Self::Data) -> Effort {
        Effort::Normal
    }
}
