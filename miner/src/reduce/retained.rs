//! The tests of a project that are kept although the others cover all that they can be relied on for.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Fate;
use crate::model::Model;

/// Gives them their fates, and returns them. A sound run that is still `Blind` is not kept so far.
pub(super) fn add(model: &Model, preserves_lines: bool, fates: &mut [Fate]) -> Vec<usize> {
    let runs = &model.runs;
    let is_kept =
        |run: usize, fates: &[Fate]| fates[run] != Fate::Blind || runs[run].blindness.is_some();
    let mut added = Vec::new();
    if preserves_lines && runs.iter().any(|run| !run.occasional.is_empty()) {
        let sound = runs
            .iter()
            .zip(&*fates)
            .filter(|it| *it.1 != Fate::Blind)
            .map(|it| it.0);
        let steady = sound
            .clone()
            .flat_map(|run| run.points.iter())
            .map(|rank| model.point_ranks.id(rank));
        let mut reachable = FxHashSet::from_iter(
            steady.chain(sound.flat_map(|run| run.occasional.iter().copied())),
        );
        for (number, run) in runs.iter().enumerate() {
            if !is_kept(number, fates)
                && run
                    .occasional
                    .iter()
                    .any(|point| !reachable.contains(point))
            {
                reachable.extend(&run.occasional);
                fates[number] = Fate::Occasional;
                added.push(number);
            }
        }
    }
    let origin = |run: usize| runs[run].source.origin.as_deref();
    let mut by_test = FxHashMap::<_, Vec<_>>::default();
    for run in 0..runs.len() {
        origin(run)
            .into_iter()
            .for_each(|it| by_test.entry(&it.test).or_default().push(run));
    }
    let mut pending = Vec::from_iter((0..runs.len()).filter(|&run| is_kept(run, fates)));
    while let Some(run) = pending.pop() {
        let followed = origin(run).into_iter().flat_map(|it| &it.follows);
        for other in followed.filter_map(|test| by_test.remove(test)).flatten() {
            if !is_kept(other, fates) {
                fates[other] = Fate::Prerequisite;
                added.push(other);
                pending.push(other);
            }
        }
    }
    added
}
