//! Decides which runs to keep: a cover of the preserved features, and then every run that no kept
//! run is similar enough to (He et al., section 3.3, without chaining).

mod features;
mod neighbours;
mod retained;
mod similarity;

use rayon::prelude::*;

pub(crate) use features::{Ending, Feature, Features, endings_of};
use neighbours::Neighbours;
pub(crate) use similarity::Vectors;

use crate::bits::{Bits, DenseBits, Probe};
use crate::cover::Family;
use crate::model::{Model, Run};
use crate::settings::{Preserve, Settings};

/// Of the kept runs that are equally similar to a dropped one, this many are compared more closely.
const TIES_COMPARED: usize = 64;

/// What became of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Pinned,
    /// Kept because it has killed a mutant.
    Killer,
    /// Kept because its trace does not show all that it covers. It stands for no other run.
    Blind,
    /// Kept to preserve features.
    Coverage,
    /// Kept because no kept run was similar enough.
    Dissimilar,
    /// Kept because it sometimes reaches a line that no kept run always does.
    Occasional,
    /// Kept because a kept test depends on it.
    Prerequisite,
    Dropped {
        stand_in: usize,
        distance: u32,
    },
}

/// The decisions about all runs, which are named by their index in the model.
pub(crate) struct Selection {
    pub fates: Vec<Fate>,
    /// Those that add most come first.
    pub kept: Vec<usize>,
    /// How many runs the threshold would keep if nothing were preserved.
    pub kept_by_threshold_alone: usize,
    /// How many runs it takes to cover the preserved features, whatever the threshold.
    pub kept_by_cover_alone: usize,
}

pub(crate) struct Reducer<'a> {
    model: &'a Model,
    vectors: &'a Vectors,
    reach: u32,
    /// The runs whose traces can be trusted, and those of them that are pinned.
    sound: Vec<usize>,
    pinned: Vec<usize>,
    costs: Vec<u64>,
}

impl<'a> Reducer<'a> {
    pub(crate) fn new(
        model: &'a Model,
        vectors: &'a Vectors,
        settings: &Settings,
        mut pinned: Vec<usize>,
    ) -> Self {
        let is_sound = |run: &usize| model.runs[*run].blindness.is_none();
        pinned.retain(is_sound);
        pinned.sort_unstable();
        pinned.dedup();
        // Unlike wall time, the number of events is the same whenever a test is recorded. With as
        // few runs as `peaks` keeps, the one that does more is the likelier to show a fault.
        let cost = |run: &Run| match settings.preserve {
            Preserve::Peaks => u64::MAX - run.events,
            _ => run.events,
        };
        Self {
            model,
            vectors,
            reach: vectors.reach(settings.threshold),
            sound: (0..model.runs.len()).filter(is_sound).collect(),
            pinned,
            costs: model.runs.iter().map(cost).collect(),
        }
    }

    pub(crate) fn select(&self, preserve: Preserve) -> Selection {
        let level = if preserve == Preserve::None {
            Preserve::default()
        } else {
            preserve
        };
        let features = Features::new(self.model, level).sets(self.model);
        let mut cover = self.family(&features).cover(&self.sound, &self.pinned);
        if level >= Preserve::Branches {
            self.add_points(&mut cover);
        }
        let (seed, (alone, merged)) = match preserve {
            Preserve::None => (&self.pinned, (None, self.merge(&self.pinned))),
            _ => (
                &cover,
                rayon::join(
                    || Some(self.merge(&self.pinned).0.len()),
                    || self.merge(&cover),
                ),
            ),
        };
        let (mut kept, mut neighbours) = merged;
        let mut fates = vec![Fate::Blind; self.model.runs.len()];
        for (runs, fate) in [
            (&kept, Fate::Dissimilar),
            (seed, Fate::Coverage),
            (&self.pinned, Fate::Pinned),
        ] {
            runs.iter().for_each(|&run| fates[run] = fate);
        }
        for run in retained::add(
            self.model,
            level >= Preserve::Branches && preserve != Preserve::None,
            &mut fates,
        ) {
            neighbours.keep(self.vectors.index[run]);
            kept.push(run);
        }
        let mut order = self.order(&kept, &features);
        for (run, fate) in self.stand_ins(&order, &neighbours, &features, &fates) {
            fates[run] = fate;
        }
        order.extend((0..fates.len()).filter(|&run| fates[run] == Fate::Blind));
        let blind = order.len() - kept.len();
        Selection {
            fates,
            kept_by_threshold_alone: alone.unwrap_or(kept.len()) + blind,
            kept_by_cover_alone: cover.len() + blind,
            kept: order,
        }
    }

    /// The outcomes imply nearly all points, so runs are only added for the few that they do not.
    fn add_points(&self, cover: &mut Vec<usize>) {
        let runs = &self.model.runs;
        let covered = DenseBits::union_of(cover.iter().map(|&run| &runs[run].points));
        let missing = runs
            .par_iter()
            .map(|run| match covered.missing(&run.points) {
                0 => Bits::default(),
                _ => run
                    .points
                    .iter()
                    .filter(|&it| !covered.contains(it))
                    .collect(),
            });
        let missing: Vec<Bits> = missing.collect();
        cover.extend(self.family(&missing).cover(&self.sound, &[]));
    }

    fn family<'b>(&'b self, sets: &'b [Bits]) -> Family<'b> {
        Family {
            sets,
            costs: &self.costs,
        }
    }

    /// `seed`, and then, in name order, each run that has no kept run within reach.
    fn merge(&self, seed: &[usize]) -> (Vec<usize>, Neighbours<'a>) {
        let mut neighbours = Neighbours::new(&self.vectors.distinct, self.reach);
        seed.iter()
            .for_each(|&run| neighbours.keep(self.vectors.index[run]));
        let mut kept = seed.to_vec();
        let mut settled = vec![false; self.vectors.distinct.len()];
        for &run in &self.sound {
            let vector = self.vectors.index[run];
            if !std::mem::replace(&mut settled[vector], true)
                && neighbours.within_reach(vector).next().is_none()
            {
                neighbours.keep(vector);
                kept.push(run);
            }
        }
        (kept, neighbours)
    }

    /// Orders runs by the coverage that they add, and then by the features.
    fn order(&self, kept: &[usize], features: &[Bits]) -> Vec<usize> {
        let mut coverage = vec![Bits::default(); self.model.runs.len()];
        for &run in kept {
            coverage[run] = self.model.coverage(&self.model.runs[run]);
        }
        let mut first = Vec::new();
        self.family(&coverage).extend_greedily(&mut first, kept);
        self.family(features).order(first, kept)
    }

    /// For each sound run that is not kept, the most similar kept run. Of several, it is the one
    /// whose features differ least.
    fn stand_ins(
        &self,
        kept: &[usize],
        neighbours: &Neighbours<'_>,
        features: &[Bits],
        fates: &[Fate],
    ) -> Vec<(usize, Fate)> {
        let index = &self.vectors.index;
        let mut holders = vec![Vec::new(); self.vectors.distinct.len()];
        kept.iter().for_each(|&run| holders[index[run]].push(run));
        let mut dropped: Vec<usize> = self
            .sound
            .iter()
            .copied()
            .filter(|&run| fates[run] == Fate::Blind)
            .collect();
        dropped.sort_by_key(|&run| index[run]);
        let groups = dropped.par_chunk_by(|&a, &b| index[a] == index[b]);
        let assigned = groups.flat_map(|group| {
            let mut near: Vec<_> = neighbours.within_reach(index[group[0]]).collect();
            let distance = near
                .iter()
                .map(|&(distance, _)| distance)
                .min()
                .unwrap_or(0);
            near.retain(|candidate| candidate.0 == distance);
            let ties = near.iter().flat_map(|&(_, vector)| &holders[vector]);
            let ties: Vec<usize> = ties.copied().take(TIES_COMPARED).collect();
            group.par_iter().map(move |&run| {
                let probe = Probe::new(&features[run]);
                let closest = ties
                    .iter()
                    .min_by_key(|&&tie| (probe.distance(&features[tie]), tie));
                (
                    run,
                    closest.map_or(Fate::Dissimilar, |&stand_in| Fate::Dropped {
                        stand_in,
                        distance,
                    }),
                )
            })
        });
        assigned.collect()
    }
}
