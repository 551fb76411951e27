//! Names features in words, and finds those that only one kept run has.

use pathlode_source::Sense;

use crate::bits::Bits;
use crate::cover::holders;
use crate::model::{Function, Model, Outcome, Place, Point};
use crate::reduce::{Ending, Feature, Features};
use crate::reduction::Reduction;
use crate::settings::Preserve;

impl Model {
    pub(crate) fn phrase(&self, feature: Feature) -> String {
        match feature {
            Feature::Ending(Ending::Status(status, None)) => status.to_string(),
            Feature::Ending(Ending::Status(status, Some(address))) => {
                format!("{status} at {address}")
            }
            Feature::Ending(Ending::Failure(index)) => self.failures[index].to_string(),
            Feature::Function(rank) => function_phrase(self.function(rank)),
            Feature::Outcome(rank) => outcome_phrase(self.outcome(rank)),
            Feature::Point(rank) => match self.point(rank) {
                Point::Line(place) => format!("line {}", place.short()),
                Point::InlinedCall(function) => function_phrase(function),
                Point::Value(outcome) => outcome_phrase(outcome),
            },
            Feature::Count(rank, range) => {
                format!("{}, taken {range}", self.phrase(Feature::Outcome(rank)))
            }
        }
    }
}

fn at(place: &Place) -> String {
    match place.short() {
        place if place.is_empty() => place,
        place => format!(" at {place}"),
    }
}

fn function_phrase(function: &Function) -> String {
    format!("function {}{}", function.name, at(&function.place))
}

/// It falls back on the machine code where the source does not say which outcome is meant.
fn outcome_phrase(outcome: &Outcome) -> String {
    let what = match (&*outcome.condition, &outcome.sense) {
        ("", None) => String::new(),
        ("", Some(sense)) => format!(": {sense}"),
        (text, None) => format!(": `{text}`"),
        (text, Some(Sense::Label(label))) => format!(": `{text}` goes to `{label}`"),
        (text, Some(sense)) => format!(": `{text}` is {sense}"),
    };
    let instruction = match outcome.sense.is_none() || outcome.has_twin {
        true => format!(" ({} {})", outcome.address, outcome.label()),
        false => String::new(),
    };
    format!(
        "branch in {}{}{what}{instruction}",
        outcome.function,
        at(&outcome.place)
    )
}

/// Tells what each kept run alone covers, among the kept runs whose traces are whole.
pub(crate) struct SoleCoverage<'a> {
    model: &'a Model,
    features: Features,
    feature_holders: Vec<u32>,
    outcome_holders: Vec<u32>,
    point_holders: Vec<u32>,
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
            point_holders: holders(sound.clone().map(|run| &run.points)),
            outcome_holders: holders(sound.map(|run| run.outcomes().collect::<Bits>())),
            features,
            is_counted: level > Preserve::Branches,
        }
    }

    /// Endings first, then functions, outcomes, and counts of outcomes that others take too. Lines
    /// mostly follow from a function or an outcome, and are named only where there is none.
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
        if sole.iter().all(|it| matches!(it, Feature::Ending(_))) {
            let points = run.points.iter();
            sole.extend(
                points
                    .filter(|&rank| is_sole(&self.point_holders, rank))
                    .map(Feature::Point),
            );
        }
        let is_shared = |feature: &Feature| !matches!(*feature, Feature::Count(rank, _) if is_sole(&self.outcome_holders, rank));
        sole.extend(counts.into_iter().filter(is_shared));
        sole
    }
}
