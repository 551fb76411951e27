//! Tells, on a symbolic path, under which condition a read has the value of a given write.

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;
use pathlode_symbolic::{Definitions, Engine, Event, Executed, State, Term, Writer};

use crate::dataflow::access::Origin;
use crate::dataflow::keys::pair_key;
use crate::dataflow::pairs::Link;
use crate::goals::data_flow::Plan;
use crate::model::OutcomeId;
use crate::strategies::symbolic::outcome_of;

/// The function that the engine starts in, and what may have come before.
#[derive(Clone, Copy, Debug)]
pub(super) enum Start {
    /// The run begins with this call.
    Root(FunctionId),
    /// Any code may have run before this call.
    Anywhere(FunctionId),
}

impl Start {
    pub(super) fn function(self) -> FunctionId {
        let (Self::Root(function) | Self::Anywhere(function)) = self;
        function
    }
}

impl Plan {
    pub(super) fn reading_instruction(&self, link: Link) -> FileAddress {
        self.accesses.read(link.read).site.instruction
    }

    /// None for a value that is there when the function is entered.
    pub(super) fn writing_instruction(&self, link: Link) -> Option<FileAddress> {
        let write = self.accesses.write(link.write?);
        (write.origin != Origin::StackParameter).then_some(write.site.instruction)
    }
}

/// When `executed`, the read of `link`, sees the write of `link`. In doubt, it does.
pub(super) fn condition(
    plan: &Plan,
    start: Start,
    link: Link,
    engine: &Engine,
    state: &State,
    definitions: &Definitions,
    executed: &Executed,
) -> Term {
    let may_read = |writer| definitions.may_read(engine, state, executed, writer);
    let Some(write) = link.write.map(|write| plan.accesses.write(write)) else {
        return may_read(Writer::Nobody);
    };
    if write.origin == Origin::StackParameter {
        let is_outermost = state.call_sites().len() == 0 && plan.is_within_frame(link);
        return if is_outermost {
            may_read(Writer::Nobody)
        } else {
            Term::TRUE
        };
    }
    let seen = may_read(Writer::Seen(write.site.instruction));
    // Whoever relies on the second case must check that nothing unseen calls the root again.
    let is_always_seen = plan.is_within_frame(link)
        && Definitions::reads_own_frames(engine, executed)
        || matches!(start, Start::Root(root) if root == write.site.function && !engine.is_shared());
    if is_always_seen {
        seen
    } else {
        engine.terms().or(seen, may_read(Writer::Unseen))
    }
}

/// Follows one link, and its route if it has one, along single paths.
#[derive(Clone, Copy)]
pub(super) struct Tracker<'a> {
    pub plan: &'a Plan,
    pub start: Start,
    pub link: Link,
    pub route: Option<&'a [OutcomeId]>,
}

/// What a [`Tracker`] knows of one path.
#[derive(Clone, Default)]
pub(super) struct Tracked {
    pub definitions: Definitions,
    /// While the path has kept to the route since the write: its depth of calls, and how many
    /// decisions it has made.
    pub on_route: Option<(usize, usize)>,
    /// For a p-use whose read has run, when that saw the write.
    pending: Option<Term>,
}

impl Tracked {
    /// For a path that is at the start of the route.
    pub(super) fn from_here(state: &State, definitions: &Definitions) -> Self {
        Self {
            definitions: definitions.clone(),
            on_route: Some((state.call_sites().len(), 0)),
            pending: None,
        }
    }

    pub(super) fn awaits_decision(&self) -> bool {
        self.pending.is_some()
    }
}

impl Tracker<'_> {
    /// Gives a state that covers the link if its conditions can hold, and the one of them that says so.
    pub(super) fn observe(
        &self,
        engine: &Engine,
        state: &State,
        tracked: &mut Tracked,
        event: &Event,
    ) -> Option<(State, Term)> {
        let (mut covering, condition) = match *event {
            Event::Executed(executed) => {
                let condition = self.executed(engine, state, tracked, executed)?;
                (state.before(executed), condition)
            }
            Event::Decided(decision) => {
                let condition =
                    self.decided(state, tracked, outcome_of(&self.plan.model, decision)?)?;
                (state.clone(), condition)
            }
            Event::Unfollowed(_) => {
                tracked.definitions.note_unseen();
                return None;
            }
            _ => return None,
        };
        covering.assume(condition, pathlode_symbolic::Origin::Join);
        Some((covering, condition))
    }

    fn executed(
        &self,
        engine: &Engine,
        state: &State,
        tracked: &mut Tracked,
        executed: &Executed,
    ) -> Option<Term> {
        let address = FileAddress(executed.instruction.ip());
        let is_due = self.route.is_none_or(|route| {
            tracked
                .on_route
                .is_some_and(|(_, made)| made == route.len())
        });
        let seen = (address == self.plan.reading_instruction(self.link) && is_due)
            .then(|| {
                condition(
                    self.plan,
                    self.start,
                    self.link,
                    engine,
                    state,
                    &tracked.definitions,
                    executed,
                )
            })
            .filter(|&seen| seen != Term::FALSE);
        let is_write = Some(address) == self.plan.writing_instruction(self.link);
        tracked.definitions.record(engine, executed, is_write);
        let depth = state.call_sites().len();
        tracked.on_route = if is_write {
            Some((depth, 0))
        } else {
            tracked.on_route.filter(|&(own, _)| own <= depth)
        };
        if self.link.outcome.is_some() {
            tracked.pending = seen.or(tracked.pending);
            return None;
        }
        seen
    }

    fn decided(&self, state: &State, tracked: &mut Tracked, outcome: OutcomeId) -> Option<Term> {
        if let (Some(route), Some((depth, made))) = (self.route, tracked.on_route)
            && depth == state.call_sites().len()
        {
            tracked.on_route = (route.get(made) == Some(&outcome)).then_some((depth, made + 1));
        }
        let branch = |outcome| self.plan.model.outcome(outcome).branch;
        let is_for_read = self
            .plan
            .accesses
            .read(self.link.read)
            .branches
            .contains(&branch(outcome));
        if is_for_read && self.link.outcome.map(branch) != Some(branch(outcome)) {
            return None;
        }
        tracked
            .pending
            .take()
            .filter(|_| self.link.outcome == Some(outcome))
    }
}

/// The key under which state merging keeps the condition of a p-use until its branch.
pub(super) fn pending_key(link: Link) -> u64 {
    pair_key(Link {
        outcome: None,
        ..link
    })
}
