//! Gives each way out of a `switch`'s comparisons and jump tables to a label.

use pathlode_binary::outline::Compiler;
use rustc_hash::FxHashSet;

use super::model::{Label, Site};
use super::view::View;
use crate::map::Sense;
use crate::reading::Ways;

/// The most jumps of one `switch`.
const MOST_FORKS: usize = 1 << 16;

/// How many of `forks`, from the first on, choose among the labels of a `switch`.
pub(super) fn dispatch(view: &View, site: &Site, labels: &[Label], forks: &[u32]) -> usize {
    let place = view.fork(forks[0]).place;
    let is_alike =
        |fork: &&u32| view.fork(**fork).place == place && !view.fork(**fork).kind.is_value();
    let alike = &forks[..forks.iter().take(MOST_FORKS).take_while(is_alike).count()];
    if !site.is_in_macro || alike.is_empty() {
        return alike.len();
    }
    // In a macro, the code of the cases has the same place as the `switch`. It starts at the first
    // fork that is behind some effect, or that would make more ways than there are labels.
    let mut exits = FxHashSet::from_iter(view.flow.targets(alike[0]));
    let belongs = |fork: &&u32| {
        let leads = |block: &&u32| {
            view.flow.block(**block).fork == Some(**fork) && !view.flow.block(**block).has_effect
        };
        let Some(&block) = exits.iter().find(leads) else {
            return false;
        };
        exits.remove(&block);
        exits.extend(view.flow.targets(**fork));
        exits
            .iter()
            .filter(|&&it| view.flow.block(it).has_effect)
            .count()
            <= labels.len()
    };
    1 + alike[1..].iter().take_while(belongs).count()
}

/// For each label, the pairs of a fork and a way that lead to it; nothing if one way is in doubt.
fn ways(view: &View, site: &Site, labels: &[Label], forks: &[u32]) -> Option<Vec<Ways>> {
    let mut exits = Vec::new();
    for &fork in forks {
        for (way, target) in (0..).zip(view.flow.targets(fork)) {
            let is_inner = view
                .flow
                .block(target)
                .fork
                .is_some_and(|next| forks[1..].binary_search(&next).is_ok());
            exits.extend((!is_inner).then_some((target, (fork, way))));
        }
    }
    exits.sort_unstable();
    let targets = Vec::from_iter(exits.chunk_by(|a, b| a.0 == b.0));
    let default = labels.iter().position(|label| label.is_default)?;
    // The labels that each target may be that of: several where a macro has them.
    let candidates = Vec::from_iter(targets.iter().map(|exits| {
        let first = view
            .flow
            .places(exits[0].0)
            .find_map(|place| view.offset(place));
        let landing = if site.is_in_macro {
            first
        } else {
            view.landing(exits[0].0, &site.extent)
        };
        let holds = |label: &Label| landing.is_some_and(|at| label.region.contains(&at));
        match (
            labels.iter().position(holds),
            labels.iter().rposition(holds),
        ) {
            _ if site.is_in_macro && labels[0].region.start <= site.start => 0..labels.len(),
            (Some(first), Some(last)) => first..last + 1,
            _ => default..default + 1,
        }
    }));
    let mut ways = vec![Vec::new(); labels.len()];
    for (index, (exits, range)) in targets.iter().zip(&candidates).enumerate() {
        let is_same = |other: &&std::ops::Range<usize>| *other == range;
        let is_in_order = view.flow.body.compiler == Compiler::Clang
            || labels[range.clone()]
                .iter()
                .rev()
                .skip(1)
                .all(|label| !label.may_move);
        let label = match range.len() {
            1 => range.start,
            count if is_in_order && candidates.iter().filter(is_same).count() == count => {
                range.start + candidates[..index].iter().filter(is_same).count()
            }
            _ => return None,
        };
        ways[label].extend(exits.iter().map(|exit| exit.1));
    }
    Some(ways)
}

/// gcc sends a label that only leaves the `switch` the way of a `default` that does the same. They
/// are then one outcome.
pub(super) fn outcomes(
    view: &View,
    site: &Site,
    labels: &[Label],
    forks: &[u32],
) -> Option<Vec<(Sense, Ways)>> {
    let ways = ways(view, site, labels, forks)?;
    let all = Vec::from_iter(labels.iter().zip(ways));
    let is_lost = |(label, ways): &(&Label, Vec<_>)| ways.is_empty() && !label.is_default;
    let lost = Vec::from_iter(all.iter().filter(|it| is_lost(it)).map(|it| it.0));
    lost.iter().all(|label| label.may_move).then_some(())?;
    let outcomes = all
        .into_iter()
        .filter(|it| !is_lost(it))
        .map(|(label, ways)| {
            let joined = lost.iter().filter(|_| label.is_default).chain([&label]);
            (
                Sense::Label(Vec::from_iter(joined.map(|it| &*it.text)).join(", ")),
                ways,
            )
        });
    Some(outcomes.collect())
}
