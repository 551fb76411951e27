//! Gives each way out of a `switch`'s comparisons and jump tables to a label.

use pathlode_binary::outline::{Compiler, ForkKind};

use super::model::{Label, Site};
use super::view::View;

/// How many of `forks`, from the first on, choose among the labels of a `switch`.
pub(super) fn dispatch(view: &View, site: &Site, labels: &[Label], forks: &[u32]) -> usize {
    let place = view.fork(forks[0]).place;
    let mut reached = Vec::new();
    let belongs = |&(index, &fork): &(usize, &u32)| {
        let goes_on = |&block: &u32| {
            // In a macro, the code of the cases has the same place as the `switch`.
            let is_idle = |block| !view.flow.block(block).has_effect;
            view.flow.next_fork(block) == Some(fork)
                && (!site.is_in_macro || view.flow.run(block).all(is_idle))
        };
        let way = reached.iter().position(goes_on);
        let exits = reached.iter().collect::<rustc_hash::FxHashSet<_>>().len();
        let is_next = way.is_some()
            && (!site.is_in_macro
                || exits < labels.len()
                || view
                    .fork(fork)
                    .test
                    .is_some_and(|it| it.constant != Some(0)));
        let is_jump = matches!(view.fork(fork).kind, ForkKind::Jump | ForkKind::Table);
        let belongs = is_jump && view.fork(fork).place == place && (index == 0 || is_next);
        if belongs {
            way.map(|way| reached.swap_remove(way));
            reached.extend(view.flow.block_of(fork).next.iter().copied());
        }
        belongs
    };
    forks.iter().enumerate().take_while(belongs).count()
}

/// For each label, the pairs of a fork and a way that lead to it; nothing if one way is in doubt.
pub(super) fn ways(
    view: &View,
    site: &Site,
    labels: &[Label],
    forks: &[u32],
) -> Option<Vec<Vec<(u32, u32)>>> {
    let mut exits = Vec::new();
    for &fork in forks {
        for (way, target) in (0..).zip(view.flow.targets(fork)) {
            let is_inner = view
                .flow
                .block(target)
                .fork
                .is_some_and(|next| next > fork && forks.binary_search(&next).is_ok());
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
    // A label that nothing leads to may have lost its ways to another.
    let is_whole =
        (labels.iter().zip(&ways)).all(|(label, ways)| label.is_default || !ways.is_empty());
    is_whole.then_some(ways)
}
