//! What is said of a target in the end, and why.

use std::fmt;

/// The `verdict` column of targets.csv.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Verdict {
    /// A stored test reaches it, and did so again in a fresh process.
    Covered,
    /// Proved.
    Infeasible,
    /// Not reached within the limit on iterations. That is no proof.
    LikelyInfeasible,
    Unknown,
}

impl Verdict {
    pub const ALL: [Self; 4] = [
        Self::Covered,
        Self::Infeasible,
        Self::LikelyInfeasible,
        Self::Unknown,
    ];
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Covered => "covered",
            Self::Infeasible => "infeasible",
            Self::LikelyInfeasible => "likely-infeasible",
            Self::Unknown => "unknown",
        })
    }
}

/// Why a target is not covered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The conditions that contradict each other, and what was assumed.
    Proved(String),
    IterationsSpent(u64),
    TimeRanOut,
    Interrupted,
    NeverReached,
    /// A recorded run of this build did it.
    NotFoundAgain,
    NeverMoved,
    /// Only runs that crashed or hung took it.
    OnlyByFailure,
    /// Only runs took it that were too slow for a test.
    OnlySlowly,
    /// A run took it that had this, which the search does not vary.
    Needs(String),
    /// A run covered it, but not its replay.
    NotReproduced,
    /// The chosen strategies had nothing left to try before the iterations were spent.
    NothingLeftToTry,
    /// Only the given tests were run.
    NotSearched,
    /// An earlier search proved it, but perhaps of other code or under other options.
    ProofWithdrawn,
    /// A run covered it, but its test failed when it was compiled and run.
    TestFails,
    /// The condition has a copy that no search sees and no proof covers.
    HiddenCopy,
    /// What one strategy has to add, such as the limit that stopped the solver.
    Remark(String),
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Proved(text) | Self::Remark(text) => out.write_str(text),
            Self::IterationsSpent(1) => out.write_str("not reached in 1 iteration"),
            Self::IterationsSpent(count) => write!(out, "not reached in {count} iterations"),
            Self::NotSearched => out.write_str("none of the given tests covers it"),
            Self::ProofWithdrawn => out.write_str("its proof may rest on other code or options than the rest: prove it again with --resume"),
            Self::HiddenCopy => out.write_str("no test takes its jumps, but another copy of the condition may go this way: it has no jump, or one of unknown sense"),
            Self::TestFails => out.write_str("feasible, but its test does not pass in every build, so it was left out"),
            Self::TimeRanOut => out.write_str("time ran out"),
            Self::Interrupted => out.write_str("the search was interrupted"),
            Self::NeverReached => out.write_str("the code around it was never reached"),
            Self::NotFoundAgain => {
                out.write_str("feasible, since a recorded run did it, but not found again")
            }
            Self::NeverMoved => out.write_str("no input that was tried moved its comparison"),
            Self::OnlyByFailure => {
                out.write_str("feasible, but every run that took it crashed or hung")
            }
            Self::OnlySlowly => out.write_str("feasible, but the run that took it is too slow for a test: see --timeout"),
            Self::Needs(what) => write!(out, "feasible with {what}"),
            Self::NotReproduced => {
                out.write_str("feasible, but the run that reached it did not do so again on replay")
            }
            Self::NothingLeftToTry => out.write_str("the strategy had nothing left to try"),
        }
    }
}

/// The `strategy` column of targets.csv: where a test or a proof came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum StrategyName {
    /// A recorded run, or an input that the user gave.
    Seed,
    Random,
    Ga,
    /// An operand of a comparison, copied into the input or solved for.
    Operands,
    Linear,
    Symbolic,
    /// A file, a variable or a failing call that the program was seen to ask for.
    Survey,
}

impl StrategyName {
    pub const ALL: [Self; 7] = [
        Self::Seed,
        Self::Random,
        Self::Ga,
        Self::Operands,
        Self::Linear,
        Self::Symbolic,
        Self::Survey,
    ];
}

impl fmt::Display for StrategyName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Seed => "seed",
            Self::Random => "random",
            Self::Ga => "ga",
            Self::Operands => "operands",
            Self::Linear => "linear",
            Self::Symbolic => "symbolic",
            Self::Survey => "survey",
        })
    }
}
