//! Says why one run was kept or dropped.

use super::SoleCoverage;
use crate::bits::{Bits, DenseBits};
use crate::error::MineError;
use crate::model::{CountRange, Run};
use crate::reduce::{Fate, Feature, Features};
use crate::reduction::Reduction;
use crate::settings::{Over, Preserve};
use crate::wording::counted;

/// Of differences that the decision does not rest on, this many are listed.
const DETAILS: usize = 20;

impl Reduction {
    /// For a dropped run, the run that stands for it and how they differ. For a kept run, what
    /// only it covers.
    pub fn explain(&self, name: &str) -> Result<String, MineError> {
        let run = self.model.find(name)?;
        let paragraphs = match self.selection.fates[run] {
            Fate::Dropped { stand_in, distance } => self.explain_dropped(run, stand_in, distance),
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

    fn explain_dropped(&self, index: usize, stand_in: usize, distance: u32) -> Vec<String> {
        let (run, other) = (&self.model.runs[index], &self.model.runs[stand_in]);
        let width = self.vectors.width;
        let mut paragraphs = vec![format!(
            "{} is dropped. {} stands for it, with similarity {}: they agree on {} of {width} {}.",
            run.name(),
            other.name(),
            self.vectors.rounded(distance),
            width - distance,
            if self.settings.over == Over::Branches {
                "branch outcomes"
            } else {
                self.settings.over.name()
            },
        )];
        let (lost, elsewhere) = self.beyond(run, other);
        paragraphs.extend(section(
            "Lost with it, since no kept run covers them",
            lost.iter().cloned(),
            usize::MAX,
        ));
        paragraphs.extend(section(
            &format!(
                "It covers what {} does not, but another kept run does",
                other.name()
            ),
            elsewhere,
            usize::MAX,
        ));
        let features = Features::new(&self.model, Preserve::Branches);
        let extra = difference(&features.of(other), &features.of(run));
        let extra = extra
            .into_iter()
            .map(|member| self.model.phrase(features.feature(member)));
        paragraphs.extend(section(
            &format!("{} covers what it does not", other.name()),
            extra,
            DETAILS,
        ));
        paragraphs.extend(self.count_differences(run, other));
        let patterns = difference(&run.patterns, &other.patterns);
        let patterns = patterns
            .into_iter()
            .map(|rank| self.model.patterns.describe(rank, &self.model.catalogue));
        paragraphs.extend(section(
            &format!("It holds patterns that {} does not", other.name()),
            patterns,
            DETAILS,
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

    /// What `run` covers and `other` does not: that which no kept run has, and the rest.
    fn beyond(&self, run: &Run, other: &Run) -> (Vec<String>, Vec<String>) {
        let features = Features::new(&self.model, Preserve::Branches);
        let mut open = difference(&features.of(run), &features.of(other));
        let phrase = |member| self.model.phrase(features.feature(member));
        let mut elsewhere = Vec::new();
        for kept in self.kept() {
            let has = DenseBits::union_of([&features.of(kept)]);
            let covered: Vec<u32> = open
                .extract_if(.., |member| has.contains(*member))
                .collect();
            let shown = covered
                .iter()
                .enumerate()
                .take_while(|&(position, &member)| {
                    position < DETAILS || !matches!(features.feature(member), Feature::Outcome(_))
                });
            let lines: Vec<String> = shown
                .map(|(_, &member)| format!("{}: kept in {}", phrase(member), kept.name()))
                .collect();
            let more = covered.len() - lines.len();
            elsewhere.extend(lines);
            elsewhere.extend((more > 0).then(|| {
                format!(
                    "{}: kept in {}",
                    counted(more, "more branch outcome"),
                    kept.name()
                )
            }));
        }
        (open.into_iter().map(phrase).collect(), elsewhere)
    }

    /// The outcomes that both take, but in different ranges of counts.
    fn count_differences(&self, run: &Run, other: &Run) -> Option<String> {
        let theirs: rustc_hash::FxHashMap<_, _> =
            other.counts.iter().map(CountRange::split).collect();
        let kept = DenseBits::union_of(self.kept().map(|kept| &kept.counts));
        let lines = run.counts.iter().filter_map(|bit| {
            let (outcome, range) = CountRange::split(bit);
            let their_range = theirs.get(&outcome).filter(|&&theirs| theirs != range)?;
            let lost = if kept.contains(bit) {
                ""
            } else {
                "; no kept run has this count"
            };
            Some(format!(
                "{} against {their_range}{lost}",
                self.model.phrase(Feature::Count(outcome, range))
            ))
        });
        section("Both take these, but not as often", lines, DETAILS)
    }
}

fn difference(set: &Bits, without: &Bits) -> Vec<u32> {
    let without = DenseBits::union_of([without]);
    set.iter()
        .filter(|&member| !without.contains(member))
        .collect()
}

/// A heading with at most `limit` lines under it, or nothing if there are none.
fn section(heading: &str, lines: impl IntoIterator<Item = String>, limit: usize) -> Option<String> {
    let mut lines = lines.into_iter();
    let mut shown: Vec<String> = lines.by_ref().take(limit).collect();
    match lines.count() {
        0 => {}
        more => shown.push(format!("and {more} more")),
    }
    (!shown.is_empty()).then(|| format!("{heading}:\n  {}", shown.join("\n  ")))
}
