//! What is reported of one target: a row of targets.csv.

use super::{Reason, StrategyName, Target, TargetKind, Verdict};
use crate::model::Model;

/// A target and what became of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    pub target: String,
    #[doc(hidden)]
    pub kind: TargetKind,
    pub function: String,
    pub file: String,
    pub line: Option<u32>,
    pub variable: Option<String>,
    pub def_line: Option<u32>,
    /// None in a listing.
    pub verdict: Option<Verdict>,
    pub test: Option<String>,
    #[doc(hidden)]
    pub strategy: Option<StrategyName>,
    pub iterations: u64,
    pub executions: u64,
    #[doc(hidden)]
    pub reasons: Vec<Reason>,
    #[doc(hidden)]
    pub obstacle: Option<Obstacle>,
}

/// What a user needs to get past a branch that the search could not.
#[derive(Clone, Debug)]
pub struct Obstacle {
    /// How many instructions that never ran lie behind the outcome.
    pub behind: usize,
    /// What had to hold, written with the closest operands seen: `31 == 139`.
    pub closest: Option<String>,
}

impl Row {
    /// The row of a target that has not been searched for.
    pub(crate) fn listing(model: &Model, target: &Target) -> Self {
        Self {
            target: target.id.clone(),
            kind: target.kind,
            function: (target.function)
                .map_or("", |function| model.function_name(function))
                .to_owned(),
            file: (target.location)
                .map(|location| model.file_name(location))
                .unwrap_or_default(),
            line: target.location.map(|location| location.line),
            variable: target.variable.clone(),
            def_line: target.def_line,
            verdict: None,
            test: None,
            strategy: None,
            iterations: 0,
            executions: 0,
            reasons: Vec::new(),
            obstacle: None,
        }
    }

    /// Whether its reason begins with one of these. A row that was read back has only their words.
    fn says(&self, reasons: &[Reason]) -> bool {
        let first = self
            .reasons
            .first()
            .map(Reason::to_string)
            .unwrap_or_default();
        reasons
            .iter()
            .any(|reason| first.starts_with(&reason.to_string()))
    }

    /// Whether some run has reached the target, though no test does.
    pub(crate) fn is_feasible(&self) -> bool {
        self.says(&[
            Reason::OnlyByFailure,
            Reason::NotReproduced,
            Reason::NotFoundAgain,
            Reason::TestFails,
        ])
    }

    /// Whether more time might decide the target.
    pub(crate) fn is_cut_short(&self) -> bool {
        self.says(&[
            Reason::TimeRanOut,
            Reason::Interrupted,
            Reason::ProofWithdrawn,
        ])
    }

    /// The `reason` column.
    pub fn reason(&self) -> String {
        self.reasons
            .iter()
            .map(Reason::to_string)
            .collect::<Vec<_>>()
            .join("; ")
    }
}
