//! What the solver has said so far to one question.

use pathlode_symbolic::{Answer, Effort, Engine, Limit, Model as Values, Refutation, State};

/// What is known of whether some run does a thing.
pub(super) enum Finding {
    /// None has so far, for these reasons.
    Never(Vec<Refutation>),
    Perhaps(Values),
    Unknown(Limit),
}

impl Finding {
    pub(super) fn is_never(&self) -> bool {
        matches!(self, Self::Never(_))
    }

    /// Takes in a state that does the thing if its conditions can hold.
    pub(super) fn consider(&mut self, engine: &Engine, mut state: State, effort: Effort) {
        let Self::Never(refutations) = self else {
            return;
        };
        match engine.check(&mut state, effort) {
            Answer::Unsatisfiable(conditions) => {
                refutations.push(Refutation::new(&state, &conditions))
            }
            Answer::Satisfiable(values) => *self = Self::Perhaps(values),
            Answer::Unknown(limit) => *self = Self::Unknown(limit),
        }
    }
}
