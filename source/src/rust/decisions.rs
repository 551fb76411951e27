//! Pairs the forks of unoptimised code with the decisions of the source, and finds their senses.

use std::collections::BTreeMap;

use pathlode_binary::outline::{ForkKind, Origin, Relation, Test};

use super::arms::{self, Outcome};
use super::model::{Form, Kind, Parsed, Site};
use super::view::View;

/// For each offset at which a fork may be, its sites in the order of their evaluation.
pub(super) struct Anchors(BTreeMap<usize, Vec<usize>>);

#[derive(Default)]
pub(super) struct Decisions<'a> {
    pub decided: Vec<(&'a Site, Vec<Outcome>)>,
    pub unsure: Vec<(u32, String)>,
}

impl Anchors {
    pub(super) fn of(parsed: &Parsed, text: &[u8]) -> Self {
        let mut anchors = BTreeMap::<_, Vec<_>>::new();
        for (index, site) in parsed.sites.iter().enumerate() {
            let offsets = site.anchors.iter().cloned().flatten();
            for at in offsets.filter(|&at| text.get(at).is_some_and(|it| !it.is_ascii_whitespace()))
            {
                anchors.entry(at).or_default().push(index);
            }
        }
        Self(anchors)
    }

    pub(super) fn at(&self, offset: usize) -> &[usize] {
        self.0.get(&offset).map_or(&[], Vec::as_slice)
    }
}

pub(super) fn read<'a>(view: &View<'a>, anchors: &Anchors, forks: &[u32]) -> Decisions<'a> {
    let mut forks = forks.to_vec();
    forks.sort_by_key(|&fork| view.rank(view.flow.number_of(fork)));
    let (mut found, mut by_offset) = (Decisions::default(), BTreeMap::<_, Vec<_>>::new());
    // The code of an `async` block opens with a choice of where to resume.
    let first = view.order.first().and_then(|&it| view.flow.next_fork(it));
    let first = first.and_then(|it| view.offset(view.fork(it).place));
    let resuming = first.filter(|&at| view.text.word_at(at) == b"async");
    for fork in forks {
        match view.offset(view.fork(fork).place) {
            Some(offset) if Some(offset) == resuming => {}
            Some(offset) => by_offset.entry(offset).or_default().push(fork),
            None => found.doubt(&[fork], ""),
        }
    }
    let mut by_site = BTreeMap::<_, Vec<_>>::new();
    for (&offset, forks) in &by_offset {
        let sites = anchors.at(offset);
        if sites.is_empty() {
            let is_open = |fork: &&u32| view.fork(**fork).origin == Origin::Unknown;
            let open = forks
                .iter()
                .filter(is_open)
                .filter(|_| may_hide_test(view, offset));
            found.doubt(&Vec::from_iter(open.copied()), "");
        } else if let Some(shares) = share(view, offset, sites, forks) {
            (shares.into_iter())
                .for_each(|(site, fork)| by_site.entry(site).or_default().push(fork));
        } else {
            found.doubt(forks, "");
        }
    }
    for (index, site) in view
        .parsed
        .sites
        .iter()
        .enumerate()
        .filter(|_| !by_offset.is_empty())
    {
        let guards = site.arms.iter().filter(|arm| !arm.guard.is_empty());
        let guards = guards.flat_map(|arm| by_offset.range(arm.guard.clone()).flat_map(|it| it.1));
        let own = by_site.remove(&index).unwrap_or_default();
        let forks = Vec::from_iter(own.iter().chain(guards).copied());
        if forks.is_empty()
            || matches!(
                site.kind,
                Kind::Test {
                    form: Form::Uncounted,
                    ..
                }
            )
        {
            continue;
        }
        let is_whole =
            |outcomes: &Vec<Outcome>| outcomes.iter().filter(|it| !it.1.is_empty()).count() > 1;
        match decide(view, site, &forks).filter(is_whole) {
            Some(outcomes) => found.decided.push((site, outcomes)),
            None => found.doubt(&own, &site.text),
        }
    }
    found
}

impl Decisions<'_> {
    fn doubt(&mut self, forks: &[u32], text: &str) {
        self.unsure
            .extend(forks.iter().map(|&fork| (fork, text.to_owned())));
    }
}

/// Whether a fork that belongs to no decision may still be the source's.
pub(super) fn may_hide_test(view: &View, offset: usize) -> bool {
    let parsed = view.parsed;
    let is_in_tokens = match parsed.calls_at(offset).next() {
        // The code of another crate's macro is all at the start of its call.
        Some(call) => call.span.start != offset && !call.pattern.contains(&offset),
        None => parsed.macro_at(offset).is_some(),
    };
    !view.is_ending(offset)
        && (is_in_tokens
            || matches!(view.text.word_at(offset), b"match")
            || parsed.errors.iter().any(|it| it.contains(&offset)))
}

/// Deals out the forks at one offset, which are in the order in which they run.
fn share(view: &View, offset: usize, sites: &[usize], forks: &[u32]) -> Option<Vec<(usize, u32)>> {
    let kind = |site: &usize| view.parsed.sites[*site].kind;
    let (matches, points): (Vec<usize>, Vec<_>) = sites
        .iter()
        .partition(|it| matches!(kind(it), Kind::Patterns { .. }));
    let all = |site: usize, forks: &[u32]| Vec::from_iter(forks.iter().map(|&fork| (site, fork)));
    if points.is_empty() {
        return (matches.len() == 1).then(|| all(matches[0], forks));
    }
    let is_call = view
        .parsed
        .calls_at(offset)
        .any(|it| it.span.start == offset);
    let is_copied = view.parsed.sites[points[0]].around.is_in_rule;
    if matches.is_empty() && !is_call {
        // A choice between two values may be made with a jump, whose ways meet again at once.
        let is_choice = |fork: u32| {
            let [first, second] = view.flow.block_of(fork).next[..] else {
                return false;
            };
            view.flow.block(second).next == [first]
                && !view.flow.block(second).is_bare
                && view
                    .flow
                    .block(second)
                    .places
                    .iter()
                    .all(|at| *at == view.fork(fork).place)
        };
        let forks = Vec::from_iter(forks.iter().copied().filter(|&it| !is_choice(it)));
        let fits = points.len() == 1 || forks.len() == points.len();
        return fits.then(|| points.into_iter().cycle().zip(forks).collect());
    }
    // Each copy of a `matches!` ends in the test of its stored result.
    let stored = forks
        .iter()
        .filter(|&&it| view.fork(it).origin == Origin::Flag);
    let stored = Vec::from_iter(stored.copied().filter(|&fork| {
        let previous = |it: &&u32| {
            view.flow
                .block(**it)
                .next
                .contains(&view.flow.number_of(fork))
        };
        view.order.iter().filter(previous).count() > 1
    }));
    if matches.is_empty() && points.len() == 1 && !stored.is_empty() {
        return Some(all(points[0], &stored));
    }
    let (inner, outer) = forks.split_at(forks.len().checked_sub(points.len())?);
    let mut shares = matches.first().map_or(Vec::new(), |&site| all(site, inner));
    shares.extend(points.into_iter().zip(outer.iter().copied()));
    (!is_copied || inner.is_empty()).then_some(shares)
}

fn decide(view: &View, site: &Site, forks: &[u32]) -> Option<Vec<Outcome>> {
    let by_tests = |first_way: &dyn Fn(Test) -> Option<bool>| {
        let mut outcomes = vec![(vec![0], Vec::new()), (vec![1], Vec::new())];
        for &fork in forks {
            let facts = view.fork(fork);
            let test = facts.test.filter(|_| facts.kind == ForkKind::Jump)?;
            let way = u32::from(!first_way(test)?);
            outcomes[0].1.push((fork, way));
            outcomes[1].1.push((fork, 1 - way));
        }
        Some(outcomes)
    };
    match site.kind {
        Kind::Patterns { is_open: true } => None,
        Kind::Patterns { .. } => arms::outcomes(view, site, forks),
        Kind::Variant { zero } => by_tests(&|test| {
            let value = test.constant.filter(|it| matches!(it, 0 | 1))?;
            Some(holds(test, Relation::Equal)? == (value as usize == zero))
        }),
        Kind::Test { form, is_negated } => {
            let tested = by_tests(&|test| {
                let holds = match form {
                    Form::Rewritten => None,
                    _ if test.is_bool => holds(test, Relation::Unequal),
                    Form::Comparison(relation) => holds(test, relation),
                    _ => None,
                };
                Some(holds? != is_negated)
            });
            // Forks that run into each other are parts of one test, and no copies.
            let is_chained = forks.iter().any(|&fork| {
                let mut next = view
                    .flow
                    .block_of(fork)
                    .next
                    .iter()
                    .map(|&it| view.flow.block(it));
                next.any(|it| it.fork.is_some_and(|it| it != fork && forks.contains(&it)))
            });
            let tested = tested.filter(|_| !is_chained || site.around.is_in_rule);
            tested.or_else(|| arms::outcomes(view, site, forks))
        }
    }
}

/// Whether `relation` holds on way 0, if the test says. Unoptimised code keeps the source's
/// comparison, and at most jumps on its opposite.
fn holds(test: Test, relation: Relation) -> Option<bool> {
    let is_same = test.relation == relation;
    (is_same || test.relation == relation.negated()).then_some(is_same)
}
