//! Tells which arm each way of a decision's forks leads to, by the code that follows it.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::model::{Exit, Site};
use super::view::View;

/// How many blocks are searched behind one way.
const REACH: usize = 256;

/// Arms that the machine code does not tell apart, with the pairs of a fork and a way to them.
pub(super) type Outcome = (Vec<usize>, Vec<(u32, u32)>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lead {
    Arm(usize),
    /// To another of the decision's forks.
    Onward,
    /// Past all arms. It would be this exit, if it is no other that leads to the same place.
    Past(Exit),
}

/// By their first arms. `None` if the evidence does not add up.
pub(super) fn outcomes(view: &View, site: &Site, forks: &[u32]) -> Option<Vec<Outcome>> {
    let mut ways = BTreeMap::<_, Vec<_>>::new();
    for &fork in forks {
        for way in 0..view.flow.block_of(fork).next.len() as u32 {
            let leads = Vec::from_iter(leads(view, site, forks, (fork, way))?);
            let lead = match leads[..] {
                [] => continue,
                [only] | [only @ Lead::Arm(_), Lead::Past(_), ..] => only,
                [Lead::Past(_), ..] => Lead::Past(Exit::Unknown),
                _ => return None,
            };
            ways.entry(lead).or_default().push((fork, way));
        }
    }
    let goes_onward = ways.remove(&Lead::Onward).is_some();
    let (mut outcomes, mut silent) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (index, arm) in site.arms.iter().enumerate() {
        match ways.remove(&Lead::Arm(index)) {
            Some(ways) => outcomes.push((vec![index], ways)),
            None => silent.entry(arm.target.exit).or_default().push(index),
        }
    }
    // In a macro, an arm without code may run into the forks of the next expansion.
    if site.around.is_in_rule && goes_onward && !silent.is_empty() {
        return None;
    }
    let jumps = [Exit::Continues, Exit::Leaves];
    let has_way = |exit: &Exit| !silent.contains_key(exit) || ways.contains_key(&Lead::Past(*exit));
    let is_known =
        !silent.contains_key(&Exit::Unknown) && !ways.contains_key(&Lead::Past(Exit::Unknown));
    if is_known && silent.len() == ways.len() && jumps.iter().all(has_way) {
        for exit in jumps {
            if let Some(arms) = silent.remove(&exit) {
                outcomes.push((arms, ways.remove(&Lead::Past(exit))?));
            }
        }
    }
    let mut rest = Vec::from_iter(silent.into_values().flatten());
    rest.sort_unstable();
    match (rest.is_empty(), ways.is_empty()) {
        (true, false) => return None,
        (false, false) => outcomes.push((rest, ways.into_values().flatten().collect())),
        (_, true) => outcomes.extend(rest.into_iter().map(|arm| (vec![arm], Vec::new()))),
    }
    outcomes.sort_unstable();
    Some(outcomes)
}

/// Where all paths from one way first show where they are. Code of macros and of inlined functions
/// shows nothing.
fn leads(
    view: &View,
    site: &Site,
    forks: &[u32],
    (fork, way): (u32, u32),
) -> Option<BTreeSet<Lead>> {
    let (mut leads, mut seen) = (BTreeSet::new(), FxHashSet::default());
    let from = view.flow.number_of(fork);
    let mut pending = vec![(from, view.flow.block(from).next[way as usize], false, false)];
    'paths: while let Some((from, number, has_looped, mut has_left)) = pending.pop() {
        if !seen.insert(number) {
            continue;
        } else if seen.len() > REACH {
            return None;
        }
        let has_looped = has_looped || view.rank(number) <= view.rank(from);
        let block = view.flow.block(number);
        let offsets = Vec::from_iter(block.places.iter().map(|&place| view.offset(place)));
        let is_return = offsets.iter().flatten().any(|&at| view.is_ending(at));
        if block.next.is_empty() && !block.has_effect && !is_return {
            continue;
        }
        let tests_on = || {
            let next = view
                .flow
                .run(number)
                .map(|it| (it, view.flow.block(it).fork));
            let mut next = next.scan(from, |last, (it, fork)| {
                (view.rank(it) > view.rank(std::mem::replace(last, it))).then_some(fork)
            });
            next.any(|fork| fork.is_some_and(|it| forks.contains(&it)))
        };
        for at in offsets
            .into_iter()
            .filter(|at| !at.is_some_and(|at| view.is_ending(at)))
        {
            let is_home = |at: &usize| {
                site.around.home.contains(at)
                    && (site.around.is_in_rule || view.parsed.macro_at(*at).is_none())
            };
            let lead = match at.filter(is_home) {
                None => {
                    has_left = site.around.is_in_rule;
                    None
                }
                // A macro's arm may begin with an argument, or may have ended before it.
                Some(at) if has_left => {
                    let runs = site.arms.iter().position(|it| it.target.body.contains(&at));
                    Some(
                        runs.filter(|_| !has_looped)
                            .map_or(Lead::Past(Exit::Unknown), Lead::Arm),
                    )
                }
                Some(at) if has_looped => Some(past(site, at, true)),
                Some(at) => {
                    let runs = site.arms.iter().position(|it| it.target.body.contains(&at));
                    let binds = site.arms.iter().position(|it| it.pattern.contains(&at));
                    let binds = binds.filter(|&arm| {
                        !block.is_bare && site.arms[arm].guard.is_empty() && !tests_on()
                    });
                    let is_head = site.head.iter().any(|it| it.contains(&at)) || block.is_bare;
                    let past = || (!is_head).then(|| past(site, at, false));
                    runs.or(binds).map(Lead::Arm).or_else(past)
                }
            };
            if let Some(lead) = lead {
                leads.insert(lead);
                continue 'paths;
            }
        }
        let is_copy = |it: u32| {
            forks
                .iter()
                .any(|&own| view.fork(own).place == view.fork(it).place)
        };
        match block.fork {
            _ if has_left && block.next.len() != 1 => leads.insert(Lead::Past(Exit::Unknown)),
            Some(next) if forks.contains(&next) && !has_looped => leads.insert(Lead::Onward),
            Some(next) if is_copy(next) => leads.insert(Lead::Past(Exit::Unknown)),
            _ if block.next.is_empty() => leads.insert(Lead::Past(Exit::Leaves)),
            _ => {
                pending.extend(
                    block
                        .next
                        .iter()
                        .map(|&next| (number, next, has_looped, has_left)),
                );
                continue;
            }
        };
    }
    Some(leads)
}

fn past(site: &Site, at: usize, has_looped: bool) -> Lead {
    Lead::Past(match &site.around.repeated {
        Some(repeated) if !repeated.contains(&at) => Exit::Leaves,
        Some(_) if has_looped => Exit::Continues,
        _ => Exit::Falls,
    })
}
