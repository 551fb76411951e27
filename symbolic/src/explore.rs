//! Follows paths one by one, in the order that a [`Searcher`] chooses.

use crate::engine::{Engine, Executed, Policy, State, Step, Way};
use crate::routine::Decision;
use crate::{Answer, Effort, Limit, Term};

/// Deeper calls are not entered.
const CALL_DEPTH: usize = 48;
/// A path that does not fork is handed back to the searcher after this many instructions.
const TURN: usize = 4096;
/// Exploring stops when this many states wait. Each takes a few kilobytes.
const WAITING_STATES: usize = 100_000;

/// Something that has happened on a path.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The instruction at [`State::address`] is about to run. It may come twice, if an index splits the path.
    Instruction,
    /// An instruction has run.
    Executed(&'a Executed<'a>),
    /// The path has made this decision, as the state's model does.
    Decided(Decision),
    /// The path cannot make this decision, or with none, cannot go on at all. These of its
    /// conditions, which [`Engine::explain`] can narrow down, contradict each other.
    Refuted {
        decision: Option<Decision>,
        conditions: &'a [Term],
    },
    /// The solver could not say whether the path can go on, and it is given up.
    Undecided {
        decision: Option<Decision>,
        limit: Limit,
    },
    /// Some runs that come this way are not followed, or run code unseen. The path itself may go on.
    Unfollowed(Limit),
    /// The function has returned, as it does under the state's model.
    Returned,
    /// The program has exited or crashed.
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Control {
    Continue,
    Drop,
    /// Hands the state back by [`Searcher::push`].
    Yield,
    /// Hands it back, and returns from [`Engine::explore`].
    Pause,
}

/// Keeps the waiting states, and says which runs next.
pub trait Searcher {
    /// What the searcher keeps for each path. A fork clones it.
    type Data: Clone;

    /// Takes a state whose conditions are checked only once it is chosen.
    fn push(&mut self, engine: &Engine, state: State, data: Self::Data);
    fn pop(&mut self, engine: &Engine) -> Option<(State, Self::Data)>;
    fn waiting(&self) -> usize;
    fn observe(
        &mut self,
        engine: &Engine,
        state: &State,
        data: &mut Self::Data,
        event: Event,
    ) -> Control;

    /// How hard to try to find out whether a state is feasible.
    fn effort(&self, _state: &State, _data: &Self::Data) -> Effort {
        Effort::Normal
    }
}

/// One path while it runs.
struct Turn<'a, S: Searcher> {
    engine: &'a Engine,
    searcher: &'a mut S,
    state: State,
    data: S::Data,
    control: Control,
}

const POLICY: Policy = Policy {
    depth: CALL_DEPTH,
    splits_indices: true,
};

impl Engine {
    /// Runs the searcher's states until there are none, it pauses, or `work` more has been done.
    /// After a limit, the states that still wait can be explored by another call.
    pub fn explore<S: Searcher>(&self, searcher: &mut S, work: u64) -> Result<(), Limit> {
        let end = self.work().saturating_add(work);
        while searcher.waiting() > 0 {
            self.within_limits(end)?;
            if searcher.waiting() > WAITING_STATES {
                return Err(Limit::Memory);
            }
            let Some((state, data)) = searcher.pop(self) else {
                break;
            };
            if Turn::take(self, searcher, (state, data), Turn::run) == Control::Pause {
                break;
            }
        }
        Ok(())
    }
}

impl<'a, S: Searcher> Turn<'a, S> {
    /// Lets a path take `steps`, and hands it back to the searcher if they give something.
    fn take(
        engine: &'a Engine,
        searcher: &'a mut S,
        (state, data): (State, S::Data),
        steps: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Control {
        let mut turn = Turn {
            engine,
            searcher,
            state,
            data,
            control: Control::Continue,
        };
        if steps(&mut turn).is_some() {
            turn.searcher.push(engine, turn.state, turn.data);
        }
        turn.control
    }

    /// Gives something if the state is to wait for another turn.
    fn run(&mut self) -> Option<()> {
        self.arrive()?;
        for _ in 0..TURN {
            if self.control != Control::Continue || self.engine.within_limits(u64::MAX).is_err() {
                break;
            }
            self.tell(Event::Instruction)?;
            let is_call = self.state.position.instruction().mnemonic() == iced_x86::Mnemonic::Call;
            // A signal handler may throw at any instruction.
            if (is_call || self.engine.is_shared())
                && self.engine.proves()
                && !self.state.position.routine.side_entries.is_empty()
            {
                self.tell(Event::Unfollowed(Limit::Exception))?;
            }
            let (instruction, conditions) =
                (*self.state.position.instruction(), self.state.path.len());
            let step = self.engine.step(&mut self.state, POLICY);
            let accesses = self.engine.accesses.take();
            if !step.is_split() {
                let executed = Executed {
                    instruction: &instruction,
                    accesses: &accesses,
                    conditions,
                };
                self.tell(Event::Executed(&executed))?;
            }
            self.engine.accesses.replace(accesses);
            self.settle(step)?;
        }
        Some(())
    }

    fn tell(&mut self, event: Event) -> Option<()> {
        let control = self
            .searcher
            .observe(self.engine, &self.state, &mut self.data, event);
        if control != Control::Drop {
            self.control = self.control.max(control);
        }
        (control != Control::Drop).then_some(())
    }

    /// Checks the state's conditions, and reports the decision that it came by.
    fn arrive(&mut self) -> Option<()> {
        let effort = self.searcher.effort(&self.state, &self.data);
        let (decision, is_checked) = (self.state.decision.take(), self.state.is_witnessed());
        match (!is_checked).then(|| self.engine.check(&mut self.state, effort)) {
            None | Some(Answer::Satisfiable(_)) => {
                return decision.map_or(Some(()), |decision| self.tell(Event::Decided(decision)));
            }
            Some(Answer::Unsatisfiable(conditions)) => self.tell(Event::Refuted {
                decision,
                conditions: &conditions,
            }),
            Some(Answer::Unknown(limit)) => self.tell(Event::Undecided { decision, limit }),
        };
        None
    }

    fn settle(&mut self, step: Step) -> Option<()> {
        let event = match step {
            Step::Next => return Some(()),
            Step::Fork(ways) => return self.fork(ways),
            Step::Unseen(limit, step) => {
                return self
                    .tell(Event::Unfollowed(limit))
                    .and_then(|()| self.settle(*step));
            }
            Step::Returned => self.arrive().map(|()| Event::Returned)?,
            Step::Ended => self.arrive().map(|()| Event::Ended)?,
            Step::Lost(limit) => self.arrive().map(|()| Event::Unfollowed(limit))?,
        };
        self.tell(event);
        None
    }

    /// Goes on along the only way, or hands all ways to the searcher.
    fn fork(&mut self, ways: Vec<Way>) -> Option<()> {
        let (engine, terms) = (self.engine, self.engine.terms());
        if let Some(only) = ways.iter().position(|way| way.condition == Term::TRUE) {
            for decision in ways
                .iter()
                .filter(|way| way.condition == Term::FALSE)
                .filter_map(|way| way.decision)
            {
                self.tell(Event::Refuted {
                    decision: Some(decision),
                    conditions: &[Term::FALSE],
                })?;
            }
            let step = engine.follow(&mut self.state, &ways[only], POLICY);
            return self.arrive_and_settle(step);
        }
        let is_taken = |condition| self.state.model().evaluate(terms, condition) == 1;
        let taken = ways
            .iter()
            .position(|way| is_taken(way.condition))
            .filter(|_| self.state.unchecked().all(is_taken));
        for (index, way) in ways.into_iter().enumerate() {
            let (mut state, data) = (self.state.clone(), self.data.clone());
            if taken == Some(index) {
                state.assume_witnessed(&way);
            }
            match engine.follow(&mut state, &way, POLICY) {
                Step::Next => self.searcher.push(engine, state, data),
                step => {
                    let rest = |turn: &mut Turn<S>| turn.arrive_and_settle(step);
                    let control = Turn::take(engine, self.searcher, (state, data), rest);
                    self.control = self.control.max(control);
                }
            }
        }
        None
    }

    fn arrive_and_settle(&mut self, step: Step) -> Option<()> {
        self.arrive()?;
        self.settle(step)
    }
}
