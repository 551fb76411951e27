//! Finds where the expansion of each call of the crate's own macros begins. rustc gives that code
//! the lines of the macro's definition, so the calls are counted off along the flow of control.

use std::collections::BTreeMap;

use pathlode_binary::outline::Place;
use rustc_hash::FxHashMap;

use super::decisions::Decisions;
use super::model::{Call, Exit, Macro, Span};
use super::view::View;

/// How many macros are followed through the calls in their rules.
const DEEPEST: usize = 6;

/// The macros of all files that have code in a binary.
pub(super) struct Macros<'a> {
    pub by_name: FxHashMap<&'a str, &'a Macro>,
    pub at: &'a (dyn Fn(Place) -> Option<&'a Macro> + Sync),
}

impl Macros<'_> {
    /// How often the expansions of `names` may hold that of each macro.
    fn uses<'a>(
        &'a self,
        names: &[String],
        around: &mut Vec<&'a str>,
    ) -> FxHashMap<&'a str, usize> {
        let mut uses = FxHashMap::<_, usize>::default();
        let mut called = BTreeMap::<_, usize>::new();
        names
            .iter()
            .for_each(|name| *called.entry(&**name).or_default() += 1);
        for (name, times) in called {
            let Some(found) = self.by_name.get(name) else {
                continue;
            };
            if around.contains(&name) || around.len() == DEEPEST {
                continue;
            }
            around.push(&found.name);
            let mut most = FxHashMap::from_iter([(&*found.name, 1)]);
            for (inner, count) in found.rules.iter().flat_map(|rule| self.uses(rule, around)) {
                let known = most.entry(inner).or_default();
                *known = count.max(*known);
            }
            around.pop();
            let times = if found.has_repetition {
                usize::MAX
            } else {
                times
            };
            for (inner, count) in most {
                let sum = uses.entry(inner).or_default();
                *sum = sum.saturating_add(count.saturating_mul(times));
            }
        }
        uses
    }
}

/// How far control has come in the source.
#[derive(Clone, Default)]
struct Progress {
    offset: usize,
    /// The call that is being expanded, and the forks that it has had.
    call: Option<(usize, Vec<u32>)>,
}

/// Each call in `home` whose expansion is found once, with the block in which that begins.
pub(super) fn beginnings<'a>(
    view: &View<'a>,
    home: &Span,
    macros: &Macros,
    decisions: &Decisions,
) -> Vec<(&'a Call, u32)> {
    let calls = view
        .parsed
        .calls
        .iter()
        .filter(|it| home.contains(&it.span.start) && !it.is_in_macro);
    let calls = calls.map(|call| (call, macros.uses(&call.names, &mut Vec::new())));
    let calls = Vec::from_iter(calls.filter(|(_, uses)| !uses.is_empty()));
    if calls.is_empty() {
        return Vec::new();
    }
    let mut resumes = FxHashMap::default();
    for (site, outcomes) in decisions
        .decided
        .iter()
        .filter(|it| !it.0.around.is_in_rule)
    {
        for (arms, ways) in outcomes {
            let target = &site.arms[arms[0]].target;
            let left = site
                .around
                .repeated
                .as_ref()
                .filter(|_| target.exit == Exit::Leaves);
            let resume = left.map_or(target.body.start, |it| it.end);
            resumes.extend(ways.iter().map(|&way| (way, resume)));
        }
    }
    let mut begun = vec![Vec::new(); calls.len()];
    let mut arriving = FxHashMap::<u32, Progress>::default();
    for &number in &view.order {
        let (block, mut now) = (
            view.flow.block(number),
            arriving.remove(&number).unwrap_or_default(),
        );
        for (index, &place) in block.places.iter().enumerate() {
            let current = now.call.as_ref().map(|it| it.0);
            let next = if let Some(found) = (macros.at)(place) {
                let allowed = |call: usize| calls[call].1.get(&*found.name).copied().unwrap_or(0);
                let is_fork = block.fork.is_some() && index + 1 == block.places.len();
                let goes_on = now.call.as_ref().is_some_and(|(call, forks)| {
                    let is_same = |fork: &&u32| is_fork && view.fork(**fork).place == place;
                    forks.iter().filter(is_same).count() < allowed(*call)
                });
                let fits =
                    |&call: &usize| calls[call].0.span.start >= now.offset && allowed(call) > 0;
                if goes_on || block.is_bare {
                    current
                } else {
                    (0..calls.len()).find(fits)
                }
            } else if let Some(at) = view
                .offset(place)
                .filter(|at| home.contains(at) && !view.is_ending(*at))
            {
                let call = calls.iter().position(|it| it.0.span.contains(&at));
                if call.is_some_and(|it| Some(it) != current && !begun[it].is_empty()) {
                    continue;
                }
                now.offset = now.offset.max(at);
                call
            } else {
                current
            };
            if next != current {
                now.call = next.map(|call| (call, Vec::new()));
                if let Some(call) = next {
                    begun[call].push(number);
                    now.offset = now.offset.max(calls[call].0.span.end);
                }
            }
        }
        if let Some((_, forks)) = &mut now.call {
            forks.extend(block.fork);
        }
        for (way, &next) in (0..)
            .zip(&block.next)
            .filter(|it| view.rank(*it.1) > view.rank(number))
        {
            let mut passed = now.clone();
            let resume = block.fork.and_then(|fork| resumes.get(&(fork, way)));
            passed.offset = passed.offset.max(resume.copied().unwrap_or(0));
            let known = arriving.entry(next).or_default();
            match (&mut known.call, passed.call) {
                (Some((call, forks)), Some((same, more))) if *call == same => {
                    forks.extend(more);
                    forks.sort_unstable();
                    forks.dedup();
                }
                (_, call) if passed.offset > known.offset => known.call = call,
                _ => {}
            }
            known.offset = known.offset.max(passed.offset);
        }
    }
    let once = calls
        .iter()
        .zip(begun)
        .filter(|(_, blocks)| blocks.len() == 1);
    once.map(|((call, _), blocks)| (*call, blocks[0])).collect()
}
