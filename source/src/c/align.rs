//! Pairs the tests of one statement with its forks.
//!
//! Unoptimised code has both in the same order. But a test may have no fork, being constant, and a
//! fork no test, being the compiler's. So this is the alignment of two sequences, by their likeness.

use pathlode_binary::outline::{Compiler, ForkKind, Origin, Relation, Test};

use super::model::{Comparison, Constant, Kind, Leaf};
use super::switch::dispatch;
use super::view::View;

/// The most pairs of a test and a fork that one statement may have.
const MOST_PAIRS: usize = 4 << 20;

/// A site, and its forks: one, or those of a `switch`.
pub(super) type Pair<'a> = (usize, &'a [u32]);

/// `sites` and `forks` are in the order of the code. It also says how alike they are. Nothing if
/// there are too many, or two readings are in doubt.
pub(super) fn align<'a>(
    view: &View,
    sites: &[usize],
    forks: &'a [u32],
) -> Option<(u32, Vec<Pair<'a>>)> {
    let width = forks.len() + 1;
    (sites.len() * width <= MOST_PAIRS).then_some(())?;
    let pairing = |site: usize, fork: usize| {
        let (site, rest) = (&view.parsed.sites[sites[site]], &forks[fork..]);
        let first = view.fork(rest[0]);
        site.extent
            .contains(&view.offset(first.place)?)
            .then_some(())?;
        let at_anchor = 4 * u32::from(site.anchors.contains(&view.offset(first.place)?));
        match &site.kind {
            Kind::Leaf(leaf) => Some((likeness(view, leaf, rest[0])? + at_anchor, 1)),
            Kind::Switch(labels) => {
                let length = dispatch(view, site, labels, rest);
                (length > 0).then_some((10 + at_anchor + length as u32, length))
            }
        }
    };
    // The best total for the sites and forks from each index on.
    let mut best = vec![0; (sites.len() + 1) * width];
    for site in (0..sites.len()).rev() {
        for fork in (0..forks.len()).rev() {
            let below = (site + 1) * width + fork;
            let paired =
                pairing(site, fork).map_or(0, |(worth, length)| worth + best[below + length]);
            best[site * width + fork] = paired.max(best[below]).max(best[site * width + fork + 1]);
        }
    }
    // Of equals, a fork gives way to a later one if it only works out that one's operand.
    let is_preparing = |fork: u32| {
        let next = view
            .flow
            .targets(fork)
            .into_iter()
            .map(|to| view.flow.next_fork(to));
        next.into_iter()
            .all(|next| next.is_some_and(|it| forks.binary_search(&it).is_ok()))
    };
    let (mut pairs, mut site, mut fork) = (Vec::new(), 0, 0);
    while site < sites.len() && fork < forks.len() {
        let (here, below) = (site * width + fork, (site + 1) * width + fork);
        let may_wait = best[here] == best[here + 1];
        match pairing(site, fork) {
            _ if may_wait && is_preparing(forks[fork]) => fork += 1,
            Some((worth, length)) if best[here] == worth + best[below + length] => {
                pairs.push((sites[site], &forks[fork..fork + length]));
                (site, fork) = (site + 1, fork + length);
            }
            _ if may_wait => fork += 1,
            _ => site += 1,
        }
    }
    // Places alone do not outweigh a jump for each test, since a compiler may move them all.
    let is_jump = |at: usize| pairing(at, at).is_some_and(|it| it.0 >= 12 && it.1 == 1);
    let is_shifted =
        pairs.len() < sites.len() && sites.len() == forks.len() && (0..sites.len()).all(is_jump);
    (!is_shifted).then_some((best[0], pairs))
}

fn likeness(view: &View, leaf: &Leaf, index: u32) -> Option<u32> {
    let fork = view.fork(index);
    // A `?:` has a test of its own where its arms join, or else each arm has one.
    let is_whole = !leaf.parts.is_empty();
    if leaf.is_hint || (is_whole || leaf.is_arm) && is_whole != view.flow.follows_join(index) {
        return None;
    }
    let is_clang = view.flow.body.compiler == Compiler::Clang;
    let is_stored = leaf.is_stored && is_clang;
    let worth = match (fork.kind, fork.origin) {
        (ForkKind::Table, _) => return None,
        (ForkKind::Operand, _) if !leaf.is_last => return None,
        (ForkKind::Move | ForkKind::Set, _) => leaf.is_selector.then_some(2)?,
        (ForkKind::Jump, Origin::Flag) if is_stored || is_whole || leaf.is_arm => return None,
        (_, Origin::Flag) => return leaf.may_be_flag.then_some(1),
        // That jump tests the value of the whole expression.
        (ForkKind::Jump, _) if is_stored => return None,
        // Under `NDEBUG` it has no fork, and must not take another's.
        (ForkKind::Jump, _) if leaf.is_asserted => {
            let fails = |&to: &u32| view.flow.block(view.flow.behind_jumps(to)).next.is_empty();
            2 + 10 * u32::from(view.flow.targets(index).iter().any(fails))
        }
        (ForkKind::Jump, _) => 12 - u32::from(is_whole && leaf.is_arm),
        (ForkKind::Operand, _) => 20,
    };
    let both = leaf.comparison.zip(fork.test);
    Some(worth + both.map_or(1, |(comparison, test)| agreement(comparison, test)))
}

fn agreement(comparison: Comparison, test: Test) -> u32 {
    let is_equality = |relation| matches!(relation, Relation::Equal | Relation::Unequal);
    let is_near = |value: i64| test.constant.is_some_and(|it| it.abs_diff(value) <= 1);
    match comparison.constant {
        _ if test.is_bool => 1,
        _ if is_equality(comparison.relation) != is_equality(test.relation) => 0,
        Constant::Value(value) if is_near(value) => 3,
        Constant::Value(_) => 0,
        Constant::Absent | Constant::Named | Constant::Unknown => 2,
    }
}
