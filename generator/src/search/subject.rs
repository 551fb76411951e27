//! What a search needs of the thing under test, be it a whole program or one function.

use super::difference::{Care, Difference};
use crate::feedback::{Detail, Feedback};
use crate::{Random, Result};

/// A way to run inputs, and to make new ones.
pub(crate) trait Subject {
    type Input: Clone + Send + Sync;
    /// What the test of an input would check.
    type Expectation;
    /// What trying a mutant costs in ordinary runs, and how often that is done before it gets rarer.
    const TRIAL_COST: u64;
    const TRIALS: u32;
    /// Shrinking the tests may take the time limit divided by this.
    const SHRINKING_SHARE: u32 = 10;
    /// Whether a stored test can expect a crash.
    const TESTS_MAY_CRASH: bool = false;

    /// Runs each input from the same initial state, and returns their feedback in the same order.
    /// It may leave out the last of them, if runs hang or the search must stop.
    /// This is the only place where a search uses several cores, so their number cannot show.
    fn run(&mut self, inputs: &[Self::Input], detail: Detail) -> Result<Vec<Feedback>>;

    /// Runs one input in a process that has run nothing else.
    fn replay(&mut self, input: &Self::Input, detail: Detail) -> Result<Feedback>;

    /// Runs one input with the mutants observed. Nothing if that makes no test.
    fn expectation(&mut self, input: &Self::Input)
    -> Result<Option<(Feedback, Self::Expectation)>>;

    /// With `is_replay`, in a process that has run nothing else.
    fn try_mutant(
        &mut self,
        input: &Self::Input,
        expectation: &Self::Expectation,
        mutant: u32,
        is_replay: bool,
    ) -> Result<Kill>;

    /// Like [`Subject::run`], on the older build and by its model. Nothing if that cannot be done.
    fn run_old(&mut self, inputs: &[Self::Input], detail: Detail) -> Result<Vec<Feedback>>;

    /// How the older build and this one differ on an input, in what each does repeatably.
    fn compare(&mut self, input: &Self::Input, care: Care) -> Result<Option<Difference>>;

    /// An input in a few lines, for a reader.
    fn describe(&self, input: &Self::Input) -> String;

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

    /// What is stored in place of `input`, if that would rest on something of the user's. One that
    /// `is_given` must do the same as before.
    fn as_test(&self, _input: &Self::Input, _is_given: bool) -> Option<Self::Input> {
        None
    }

    /// Looks harder than a run does for what keeps an input from being a test.
    fn is_sound(&mut self, _input: &Self::Input) -> Result<bool> {
        Ok(true)
    }

    /// What a run took, counted in ordinary runs and without a clock.
    fn cost(&self, _feedback: &Feedback) -> u64 {
        1
    }

    /// Whether part of what the subject sees, such as its options, is beyond the search's reach.
    fn has_fixed_surroundings(&self) -> bool {
        false
    }
}

/// Whether a test fails on a mutant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kill {
    No,
    Yes,
    ByHang,
    /// The mutant oversteps one of the test's arrays, which by itself need not show.
    ByOverrun,
    /// The input has a number so large that the original may overflow, and an optimiser differ.
    ByExtreme,
}

impl Kill {
    /// Whether it counts only when no other kill is found.
    pub(crate) fn is_doubtful(self) -> bool {
        matches!(self, Self::ByOverrun | Self::ByExtreme)
    }
}

/// A mutant hangs if it takes one outcome more often than this, for such a run of the original.
pub(crate) fn loops_of_mutant(original: &Feedback) -> u32 {
    let most = original.counts.iter().map(|it| it.1).max().unwrap_or(0);
    most.saturating_mul(20)
        .saturating_add(1 << 20)
        .min(i32::MAX as u32)
}

/// How the processes of a subject are run.
#[derive(Clone, Copy, Debug)]
pub struct Execution {
    pub sandboxed: bool,
    pub jobs: usize,
}
