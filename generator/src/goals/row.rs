//! What is reported of one target: a row of targets.csv.

use rustc_hash::FxHashMap;

use super::mcdc::{self, Blind};
use super::mutants::Killing;
use super::{Reason, StrategyName, Target, TargetKind, Verdict, Wording};
use crate::model::{Model, SourceOutcome, SourceOutcomeId};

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
    /// Where on its line the condition starts: from 1, in bytes.
    pub column: Option<u32>,
    /// The condition's source text, or the text that a mutant replaces.
    pub condition: Option<String>,
    /// `true`, `false`, the label of a `switch`, or a mutant's replacement.
    pub sense: Option<String>,
    /// The second test of a target that takes a pair of them.
    pub other_test: Option<String>,
    /// None in a row that was read back.
    pub(crate) original: Option<Original>,
}

/// What a row is a copy of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Original {
    pub outcome: SourceOutcomeId,
    /// How many copies the binary has, hidden ones included.
    pub copies: usize,
    /// Whether the subject has a hidden copy, which nothing can prove.
    pub is_unprovable: bool,
    /// For MC/DC, the condition whose two outcomes make one row.
    pub pair: Option<SourceOutcomeId>,
}

/// What a user needs to get past a branch that the search could not.
#[derive(Clone, Debug)]
pub struct Obstacle {
    /// How many instructions that never ran lie behind the outcome.
    pub behind: usize,
    /// What had to hold, written with the closest operands seen: `31 == 139`.
    pub closest: Option<String>,
    /// The outcome in the words of the source.
    pub(crate) wording: Option<Wording>,
}

impl Obstacle {
    /// Such as `needs c == '1'`, where the sense is known.
    pub fn needs(&self) -> Option<String> {
        Some(format!("needs {}", self.wording.as_ref()?.needed()))
    }
}

/// Puts together the rows that have the same key, where the first of them stood. A row without one
/// stays alone.
pub(super) fn grouped(
    rows: Vec<Row>,
    key: impl Fn(Original) -> Option<SourceOutcomeId>,
) -> Vec<Vec<Row>> {
    let (mut groups, mut places) = (Vec::<Vec<Row>>::new(), FxHashMap::default());
    for row in rows {
        let next = groups.len();
        let place = |key| *places.entry(key).or_insert(next);
        match groups.get_mut(row.original.and_then(&key).map_or(next, place)) {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    groups
}

impl Row {
    /// The row of a target that has not been searched for.
    pub(crate) fn listing(model: &Model, target: &Target) -> Self {
        let outcome = target.goal.outcome();
        let value = mcdc::value_of(model, target);
        let source = value.or_else(|| model.in_source(outcome?));
        let copied = value.or_else(|| model.copy_of(outcome?));
        let blind = target.goal.opaque::<Blind>();
        let location = copied.map(|it| it.location).or(target.location);
        let original = copied.map(|it| Original {
            outcome: it.id,
            copies: it.jumps.len() + it.hidden.len(),
            is_unprovable: it.hidden.iter().any(|&it| model.has_function(it)),
            pair: value.map(SourceOutcome::condition_id),
        });
        let mutant = target.goal.opaque::<Killing>().map(|it| &it.mutant);
        let is_on_line = source.map(|it| it.location) == location;
        Self {
            target: target.id.clone(),
            kind: target.kind,
            function: (target.function)
                .map_or("", |function| model.function_name(function))
                .to_owned(),
            file: location
                .map(|location| model.file_name(location))
                .unwrap_or_default(),
            line: location.map(|location| location.line),
            variable: target.variable.clone(),
            def_line: target.def_line,
            verdict: None,
            test: None,
            strategy: None,
            iterations: 0,
            executions: 0,
            reasons: Vec::new(),
            obstacle: None,
            column: source
                .and_then(|it| it.column)
                .filter(|_| is_on_line)
                .or(mutant.map(|it| it.column))
                .or_else(|| blind?.column),
            condition: source
                .and_then(|it| Some(it.text.as_ref()?.to_string()))
                .or(mutant.map(|it| it.original.clone()))
                .or_else(|| blind?.text.clone()),
            sense: source
                .and_then(|it| Some(it.sense.as_ref()?.to_string()))
                .or(mutant.map(|it| it.replacement.clone())),
            other_test: None,
            original,
        }
    }

    /// What it says, as said of the target of `other`.
    pub(crate) fn named_as(self, other: &Self) -> Self {
        Self {
            verdict: self.verdict,
            test: self.test,
            other_test: self.other_test,
            strategy: self.strategy,
            iterations: self.iterations,
            executions: self.executions,
            reasons: self.reasons,
            obstacle: self.obstacle,
            ..other.clone()
        }
    }

    #[cfg(test)]
    pub(crate) fn example(function: &str, verdict: Verdict) -> Self {
        Self {
            target: format!("{function}:3:jump"),
            kind: TargetKind::Branch,
            function: function.into(),
            file: "a.c".into(),
            line: Some(3),
            variable: None,
            def_line: None,
            verdict: Some(verdict),
            test: None,
            strategy: None,
            iterations: 0,
            executions: 0,
            reasons: Vec::new(),
            obstacle: None,
            column: None,
            condition: None,
            sense: None,
            other_test: None,
            original: None,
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
            Reason::OnlySlowly,
            Reason::Needs(String::new()),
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
