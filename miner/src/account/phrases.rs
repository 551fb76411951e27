//! Names features in words, and finds those that only one kept run has.

use crate::bits::Bits;
use crate::cover::holders;
use crate::model::{Model, Place};
use crate::reduce::{Ending, Feature, Features};
use crate::reduction::Reduction;
use crate::settings::Preserve;

impl Model {
    pub(crate) fn phrase(&self, feature: Feature) -> String {
        let at = |place: &Place| match place.short() {
            place if place.is_empty() => place,
            place => format!(" at {place}"),
        };
        match feature {
            Feature::Ending(Ending::Status(status, None)) => status.to_string(),
            Feature::Ending(Ending::Status(status, Some(address))) => {
                format!("{status} at {address}")
            }
            Feature::Ending(Ending::Failure(index)) => self.failures[index].to_string(),
            Feature::Function(rank) => {
                let function = self.function(rank);
                format!("function {}{}", function.name, at(&function.place))
            }
            Feature::Outcome(rank) => {
                let outcome = self.outcome(rank);
                let function = &self.catalogue.functions[outcome.function as usize].name;
                format!(
                    "branch in {function}{} ({} {})",
                    at(&outcome.place),
                    outcome.address,
                    outcome.label()
                )
            }
            Feature::Count(rank, range) => {
                format!("{}, taken {range}", self.phrase(Feature::Outcome(rank)))
            }
        }
    }
}

/// Tells what each kept run alone covers, among the kept runs whose traces are whole.
pub(crate) struct SoleCoverage<'a> {
    model: &'a Model,
    features: Features,
    feature_holders: Vec<u32>,
    outcome_holders: Vec<u32>,
    is_counted: bool,
}

impl<'a> SoleCoverage<'a> {
    /// Goes by the preserved features, but at least by branch outcomes.
    pub(crate) fn new(reduction: &'a Reduction) -> Self {
        let level = reduction.settings.preserve.max(Preserve::Branches);
        let features = Features::new(&reduction.model, level);
        let sound = reduction.kept().filter(|run| run.blindness.is_none());
        Self {
            model: &reduction.model,
            feature_holders: holders(sound.clone().map(|run| features.of(run))),
            outcome_holders: holders(sound.map(|run| run.outcomes().collect::<Bits>())),
            features,
            is_counted: level > Preserve::Branches,
        }
    }

    /// Endings first, then functions, outcomes, and counts of outcomes that others take too.
    pub(crate) fn of(&self, run: usize) -> Vec<Feature> {
        let run = &self.model.runs[run];
        let own = u32::from(run.blindness.is_none());
        let is_sole = |holders: &[u32], member: u32| {
            holders.get(member as usize).copied().unwrap_or(0) == own
        };
        let set = self.features.of(run);
        let sole = set
            .iter()
            .filter(|&member| is_sole(&self.feature_holders, member));
        let (counts, mut sole): (Vec<_>, Vec<_>) = sole
            .map(|member| self.features.feature(member))
            .partition(|feature| matches!(feature, Feature::Count(..)));
        if self.is_counted {
            let outcomes = run.outcomes();
            sole.extend(
                outcomes
                    .filter(|&rank| is_sole(&self.outcome_holders, rank))
                    .map(Feature::Outcome),
            );
        }
        let is_shared = |feature: &Feature| !matches!(*feature, Feature::Count(rank, _) if is_sole(&self.outcome_holders, rank));
        sole.extend(counts.into_iter().filter(is_shared));
        sole
    }
}
