//! What a search needs of the thing under test, be it a whole program or one function.

use crate::feedback::{Detail, Feedback};
use crate::{Random, Result};

/// A way to run inputs, and to make new ones.
pub(crate) trait Subject {
    type Input: Clone + Send + Sync;

    /// Runs each input from the same initial state, and returns their feedback in the same order.
    /// It may leave out the last of them, if runs hang or the search must stop.
    /// This is the only place where a search uses several cores, so their number cannot show.
    fn run(&mut self, inputs: &[Self::Input], detail: Detail) -> Result<Vec<Feedback>>;

    /// Runs one input in a process that has run nothing else.
    fn replay(&mut self, input: &Self::Input, detail: Detail) -> Result<Feedback>;

    /// Says, for each comparison of the model, whether later runs must report its operands.
    fn watch(&mut self, comparisons: &[bool]);

    fn random(&self, random: &mut Random) -> Self::Input;

    fn mutate(&self, input: &mut Self::Input, random: &mut Random);

    fn crossover(
        &self,
        first: &Self::Input,
        second: &Self::Input,
        random: &mut Random,
    ) -> Self::Input;

    /// Among inputs that do the same, the one of least size is kept.
    fn size(&self, input: &Self::Input) -> usize;

    /// Inputs that are each simpler than `input` in one way, the boldest step first. Repeating
    /// this on any of them must come to an end.
    fn simpler(&self, input: &Self::Input) -> Box<dyn Iterator<Item = Self::Input>>;

    /// What a run took, counted in ordinary runs and without a clock.
    fn cost(&self, _feedback: &Feedback) -> u64 {
        1
    }

    /// Whether part of what the subject sees, such as its options, is beyond the search's reach.
    fn has_fixed_surroundings(&self) -> bool {
        false
    }
}

/// How the processes of a subject are run.
#[derive(Clone, Copy, Debug)]
pub struct Execution {
    pub sandboxed: bool,
    pub jobs: usize,
}
