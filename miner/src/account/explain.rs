//! Says why one run was kept or dropped.

use rustc_hash::FxHashMap;

use super::SoleCoverage;
use crate::bits::{Bits, DenseBits};
use crate::error::MineError;
use crate::model::{CountRange, Model, Run};
use crate::reduce::{Fate, Feature, Features};
use crate::reduction::Reduction;
use crate::settings::Preserve;
use crate::wording::counted;

/// Of differences that the decision does not rest on, this many are listed.
const DETAILS: usize = 20;

impl Reduction {
    /// For a dropped run, the run that stands for it and how they differ. For a kept run, what
    /// only it covers.
    pub fn explain(&self, name: &str) -> Result<String, MineError> {
        let run = self.model.find(name)?;
        let paragraphs = match self.selection.fates[run] {
            Fate::Dropped { stand_in, distance } => {
                Dropped::new(self, usize::MAX).explain(run, stand_in, distance)
            }
            fate => self.explain_kept(run, fate),
        };
        Ok(format!(
            "{}\n\nDecided with {}.\n",
            paragraphs.join("\n\n"),
            self.settings
        ))
    }

    fn explain_kept(&self, index: usize, fate: Fate) -> Vec<String> {
        let run = &self.model.runs[index];
        let kept = &self.selection.kept;
        let place = kept.iter().take_while(|&&other| other != index).count() + 1;
        let sole = SoleCoverage::new(self).of(index);
        let why = match (&run.blindness, fate) {
            (Some(blindness), _) => format!("what it covers is not known: {blindness}"),
            (_, Fate::Pinned) => "it is pinned".to_owned(),
            (_, Fate::Occasional) => {
                "it sometimes reaches a line that no kept run always does".to_owned()
            }
            (_, Fate::Killer) => "it kills a mutant".to_owned(),
            (_, Fate::Prerequisite) => "a kept test depends on it".to_owned(),
            (_, Fate::Coverage) if sole.is_empty() => {
                "it was picked for coverage, before the threshold added runs that cover the same"
                    .to_owned()
            }
            (_, Fate::Coverage) => "coverage would be lost without it".to_owned(),
            _ => format!(
                "no run kept before it is at least {} similar",
                self.settings.threshold
            ),
        };
        let mut paragraphs = vec![format!(
            "{} is kept, as number {place} of {}, because {why}.",
            run.name(),
            kept.len()
        )];
        let sole = sole.into_iter().map(|feature| self.model.phrase(feature));
        paragraphs.push(
            section("Of the kept runs, only it covers", sole, usize::MAX)
                .unwrap_or("All that it covers, other kept runs cover too.".into()),
        );
        let similar = |&(distance, other): &(u32, usize)| {
            format!(
                "{} (similarity {})",
                self.model.runs[other].name(),
                self.vectors.rounded(distance)
            )
        };
        paragraphs.extend(section(
            "It stands for",
            self.clusters()[index].iter().map(similar),
            usize::MAX,
        ));
        let others = kept.iter().filter(|&&other| other != index);
        let nearest = others
            .map(|&other| (self.vectors.distance(index, other), other))
            .min();
        paragraphs.extend(
            nearest.map(|nearest| format!("The most similar kept run is {}.", similar(&nearest))),
        );
        paragraphs
    }
}

/// Explains dropped runs, as many as wanted, from one look at the kept ones.
pub(crate) struct Dropped<'a> {
    reduction: &'a Reduction,
    model: &'a Model,
    features: Features,
    /// By feature, the place among the kept runs of the first that has it.
    first_holders: FxHashMap<u32, usize>,
    kept_counts: DenseBits,
    kept_points: DenseBits,
    /// The most lines under one heading.
    limit: usize,
}

impl<'a> Dropped<'a> {
    pub(crate) fn new(reduction: &'a Reduction, limit: usize) -> Self {
        let features = Features::new(&reduction.model, Preserve::Branches);
        let mut first_holders = FxHashMap::default();
        for (place, kept) in reduction.kept().enumerate() {
            for member in features.of(kept).iter() {
                first_holders.entry(member).or_insert(place);
            }
        }
        Self {
            reduction,
            model: &reduction.model,
            features,
            first_holders,
            kept_counts: DenseBits::union_of(reduction.kept().map(|kept| &kept.counts)),
            kept_points: DenseBits::union_of(reduction.kept().map(|kept| &kept.points)),
            limit,
        }
    }

    /// Paragraphs, in which a line that is indented is an item of a list.
    pub(crate) fn explain(&self, index: usize, stand_in: usize, distance: u32) -> Vec<String> {
        let (run, other) = (&self.model.runs[index], &self.model.runs[stand_in]);
        let Reduction {
            vectors, settings, ..
        } = self.reduction;
        let (width, details) = (vectors.width, self.limit.min(DETAILS));
        let mut paragraphs = vec![format!(
            "{} is dropped. {} stands for it, with similarity {}: they agree on {} of {width} {}.",
            run.name(),
            other.name(),
            vectors.rounded(distance),
            width - distance,
            settings.over.unit(),
        )];
        let (ours, theirs) = (self.features.of(run), self.features.of(other));
        let beyond = difference(&ours, &theirs).into_iter();
        let (elsewhere, lost): (Vec<u32>, Vec<u32>) =
            beyond.partition(|member| self.first_holders.contains_key(member));
        let phrase = |&member: &u32| self.phrase(member);
        let mut lost = Vec::from_iter(lost.iter().map(|&member| self.features.feature(member)));
        // Lines mostly follow from a function or an outcome, and are named only where none is lost.
        if lost.iter().all(|it| matches!(it, Feature::Ending(_)))
            && self.kept_points.missing(&run.points) > 0
        {
            let points = run.points.iter();
            lost.extend(
                points
                    .filter(|&rank| !self.kept_points.contains(rank))
                    .map(Feature::Point),
            );
        }
        paragraphs.extend(section(
            "Lost with it, since no kept run covers them",
            lost.iter().map(|&feature| self.model.phrase(feature)),
            self.limit,
        ));
        paragraphs.extend(self.kept_elsewhere(elsewhere, other));
        paragraphs.extend(section(
            &format!("{} covers what it does not", other.name()),
            difference(&theirs, &ours).iter().map(phrase),
            details,
        ));
        paragraphs.extend(self.count_differences(run, other));
        let patterns = difference(&run.patterns, &other.patterns);
        let patterns = patterns
            .into_iter()
            .map(|rank| self.model.patterns.describe(rank, &self.model.catalogue));
        paragraphs.extend(section(
            &format!("It holds patterns that {} does not", other.name()),
            patterns,
            details,
        ));
        if paragraphs.len() == 1 {
            let held = if run.has_branches {
                "functions, take the same branches about as often,"
            } else {
                "functions"
            };
            let ending = run.end.map_or("", |_| " and end the same way");
            paragraphs.push(format!("The two enter the same {held}{ending}."));
        } else if lost.is_empty() {
            paragraphs.push(
                "Every function, branch outcome and exit status that it has, a kept run has too."
                    .into(),
            );
        }
        paragraphs
    }

    fn phrase(&self, member: u32) -> String {
        self.model.phrase(self.features.feature(member))
    }

    /// Names a kept run for each of `members`, which `other` lacks.
    fn kept_elsewhere(&self, mut members: Vec<u32>, other: &Run) -> Option<String> {
        let holder = |member: &u32| self.first_holders[member];
        let is_outcome = |member: u32| matches!(self.features.feature(member), Feature::Outcome(_));
        members.sort_by_key(holder);
        // Each is one member, or a holder's outcomes that are past the limit.
        let mut items: Vec<(&[u32], bool)> = Vec::new();
        for held in members.chunk_by(|one, next| holder(one) == holder(next)) {
            let named = (0..held.len()).take_while(|&at| at < DETAILS || !is_outcome(held[at]));
            let (named, more) = held.split_at(named.count());
            items.extend(named.chunks(1).map(|member| (member, true)));
            items.extend((!more.is_empty()).then_some((more, false)));
        }
        let lines = items.into_iter().map(|(held, is_named)| {
            let what = match is_named {
                true => self.phrase(held[0]),
                false => counted(held.len(), "more branch outcome"),
            };
            let kept = self.reduction.selection.kept[holder(&held[0])];
            format!("{what}: kept in {}", self.model.runs[kept].name())
        });
        let heading = format!(
            "It covers what {} does not, but another kept run does",
            other.name()
        );
        section(&heading, lines, self.limit)
    }

    /// The outcomes that both take, but in different ranges of counts.
    fn count_differences(&self, run: &Run, other: &Run) -> Option<String> {
        let theirs: FxHashMap<_, _> = other.counts.iter().map(CountRange::split).collect();
        let differing = Vec::from_iter(run.counts.iter().filter_map(|bit| {
            let (outcome, range) = CountRange::split(bit);
            Some((
                bit,
                theirs.get(&outcome).filter(|&&theirs| theirs != range)?,
            ))
        }));
        let lines = differing.into_iter().map(|(bit, their_range)| {
            let (outcome, range) = CountRange::split(bit);
            let lost = if self.kept_counts.contains(bit) {
                ""
            } else {
                "; no kept run has this count"
            };
            format!(
                "{} against {their_range}{lost}",
                self.model.phrase(Feature::Count(outcome, range))
            )
        });
        section(
            "Both take these, but not as often",
            lines,
            self.limit.min(DETAILS),
        )
    }
}

fn difference(set: &Bits, without: &Bits) -> Vec<u32> {
    let without = DenseBits::union_of([without]);
    set.iter()
        .filter(|&member| !without.contains(member))
        .collect()
}

/// A heading with at most `limit` lines under it, or nothing if there are none.
fn section(
    heading: &str,
    mut lines: impl ExactSizeIterator<Item = String>,
    limit: usize,
) -> Option<String> {
    let mut shown: Vec<String> = lines.by_ref().take(limit).collect();
    match lines.len() {
        0 => {}
        more => shown.push(format!("and {more} more")),
    }
    (!shown.is_empty()).then(|| format!("{heading}:\n  {}", shown.join("\n  ")))
}
