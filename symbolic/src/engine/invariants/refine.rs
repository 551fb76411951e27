//! Replays an abstract counter-example without joins. If it then breaks off, it was spurious, and
//! the places that would have ruled it out are those by which to keep states apart.

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;
use rustc_hash::FxHashSet;

use super::calls::Site;
use super::fixpoint::Node;
use super::graph::{Event, Point, Segment, Spot};
use super::regions::NULL;
use super::store::Store;
use super::value::Place;
use super::walk::{Tree, walk};
use super::world::{Distinction, Precision, World};
use crate::Decision;

/// A place that is computed from itself is told apart by its value only if it has so few.
const FEW: u64 = 16;

/// A register is a place of one function, and memory is that of all.
pub(super) type Candidate = (Option<FunctionId>, Place);

/// A candidate, and whether more than a narrower range was known of it.
type Lost = (Candidate, bool);

pub(super) struct Analysis {
    pub nodes: Vec<Node>,
    pub segments: Vec<Segment>,
}

fn decisions_to(tree: &Tree, leaf: usize) -> Vec<Decision> {
    let back = std::iter::successors(Some(leaf), |&it| tree.segments[it].parent);
    let mut decisions = Vec::from_iter(back.filter_map(|it| tree.segments[it].decision));
    decisions.reverse();
    decisions
}

impl Analysis {
    fn function(&self, world: &World, segment: usize) -> FunctionId {
        world.function_of(self.nodes[self.segments[segment].node].context)
    }

    pub(super) fn decisions(&self, way: &[usize]) -> Vec<Decision> {
        way.iter()
            .filter_map(|&it| self.segments[it].decision)
            .collect()
    }

    /// For each place at which a replay of the way breaks off, what the joins have lost. With
    /// `goes_on`, the replay takes up the way again from the next state.
    pub(super) fn refute(
        &self,
        world: &World,
        start: &Store,
        way: &[usize],
        goes_on: bool,
    ) -> Vec<Vec<Lost>> {
        let mut breaks = Vec::new();
        self.replay(world, start, way, |lost| {
            breaks.push(lost);
            goes_on
        });
        breaks
    }

    /// Ends where the way cannot be replayed, or where `on_break` says not to go on.
    fn replay(
        &self,
        world: &World,
        start: &Store,
        way: &[usize],
        mut on_break: impl FnMut(Vec<Lost>) -> bool,
    ) -> Option<()> {
        let trees = Vec::from_iter(way.chunk_by(|_, &next| next >= self.nodes.len()));
        let (mut stores, mut calls) = (vec![start.clone()], Vec::new());
        for (position, tree) in trees.iter().enumerate() {
            let (Node { context, point, .. }, store) = (&self.nodes[tree[0]], &stores[position]);
            let mut taken = 0;
            let next = match *point {
                Point::Before(index) => {
                    let (found, wanted) = (
                        walk(world, *context, index, store).ok()?,
                        self.decisions(tree),
                    );
                    let goal = trees.get(position + 1).map(|next| &self.nodes[next[0]]);
                    let mut best: Option<&Store> = None;
                    for leaf in &found.leaves {
                        let made = decisions_to(&found, leaf.segment);
                        taken =
                            taken.max(made.iter().zip(&wanted).take_while(|(a, b)| a == b).count());
                        if let Some(((point, store), goal)) = leaf.end.as_ref().zip(goal)
                            && (*point, &made) == (goal.point, &wanted)
                            && (best.is_none() || world.covers(&goal.store, store))
                        {
                            best = Some(store);
                        }
                    }
                    if taken == wanted.len() && best.is_none() {
                        best = Some(&goal?.store);
                    }
                    best.cloned()
                }
                Point::Call(index, function) => {
                    calls.push(Site::new(world, *context, (index, function), store)?);
                    calls.last().map(Site::entry)
                }
                Point::Exit => {
                    let joined = &self.nodes[trees.get(position + 1)?[0]].store;
                    Some(calls.pop()?.resume(store).unwrap_or_else(|| joined.clone()))
                }
            };
            match next {
                Some(store) => stores.push(store),
                None => {
                    on_break(self.lost(world, &trees[..=position], &stores, taken)).then_some(())?;
                    stores.push(self.nodes[trees.get(position + 1)?[0]].store.clone());
                }
            }
        }
        None
    }

    /// The places that the refuted decision depends on, and of which the replay knew more.
    fn lost(&self, world: &World, trees: &[&[usize]], stores: &[Store], taken: usize) -> Vec<Lost> {
        let last = trees[trees.len() - 1];
        let decided = last
            .iter()
            .enumerate()
            .filter(|it| self.segments[*it.1].decision.is_some());
        let refuted = decided.map(|it| it.0).nth(taken).unwrap_or(0);
        let since = last[..refuted]
            .iter()
            .rposition(|&it| self.segments[it].decision.is_some());
        let conditions = last[since.map_or(0, |it| it + 1)..=refuted]
            .iter()
            .filter_map(|&it| self.segments[it].condition);
        let mut wanted = FxHashSet::from_iter(conditions.flat_map(|it| world.places_in(it)));
        let mut lost = Vec::new();
        for (position, (tree, store)) in trees.iter().zip(stores).enumerate().rev() {
            if position + 1 < trees.len() {
                let assigned = self.segments[tree[tree.len() - 1]].assigned.iter();
                let sources = Vec::from_iter(assigned.filter(|it| wanted.remove(&it.0)));
                wanted.extend(sources.into_iter().flat_map(|it| world.places_in(it.1)));
            }
            if wanted.is_empty() {
                break;
            }
            world.charge(wanted.len());
            let joined = &self.nodes[tree[0]].store;
            for &place in &wanted {
                let value = |store: &Store| {
                    store
                        .cell(place)
                        .map(|it| it.value)
                        .filter(|it| !it.is_blank())
                };
                let predicates = store
                    .predicates
                    .iter()
                    .filter(|it| it.places.contains(&place));
                let candidate = (place.number().map(|_| self.function(world, tree[0])), place);
                let mut predicates = predicates
                    .filter(|it| !joined.predicates.contains(it))
                    .peekable();
                if value(store) != value(joined) || predicates.peek().is_some() {
                    let is_sharp = predicates.any(|it| it.places.len() == 1)
                        || value(store).is_some_and(|it| {
                            [0, crate::term::mask(it.range.width) - 1].contains(&it.range.span)
                        });
                    if lost.iter().all(|it: &Lost| it.0 != candidate) {
                        lost.push((candidate, is_sharp));
                    }
                }
            }
        }
        lost
    }

    /// What a replay of decisions does not show: the pointers that leave the ends of a pair open, and
    /// with `is_unbroken`, the small numbers that the last decision depends on.
    pub(super) fn vague(
        &self,
        world: &World,
        way: &[usize],
        pair: Option<(Option<FileAddress>, FileAddress)>,
        is_unbroken: bool,
    ) -> Vec<Lost> {
        let is_vague = |event: &Event| match event {
            Event::Read(at, spot) | Event::Write(at, spot) => {
                pair.is_some_and(|(write, read)| write == Some(*at) || read == *at)
                    && !matches!(spot, Spot::Within { is_exact: true, .. })
            }
            Event::Retire(_) => false,
        };
        let segments = way.iter().map(|&it| &self.segments[it]);
        let loads = segments
            .filter(|it| it.events.iter().any(is_vague))
            .flat_map(|it| &it.loads);
        let pointers = loads.filter(|it| {
            let regions = world
                .regions
                .filter(it.value.regions, |region| region != NULL);
            it.value.is_pointer
                && (it.value.range.span > 0 || world.regions.members(regions).len() > 1)
        });
        let mut vague = Vec::from_iter(pointers.map(|it| ((None, it.place), true)));
        if let Some(&last) = way.last().filter(|_| is_unbroken) {
            let store = &self.nodes[self.segments[last].node].store;
            let places = self.segments[last]
                .condition
                .into_iter()
                .flat_map(|it| world.places_in(it));
            let few = places.filter(|&it| {
                store
                    .cell(it)
                    .is_some_and(|it| (1..FEW).contains(&it.value.range.span))
            });
            vague.extend(
                few.map(|it| ((it.number().map(|_| self.function(world, last)), it), false)),
            );
        }
        vague
    }

    /// Nothing for a counter in a register, which has no writer.
    pub(super) fn distinction(
        &self,
        world: &World,
        (owner, place): Candidate,
    ) -> Option<Distinction> {
        let own = world.variables(place)[0];
        world.charge(self.segments.len() / 8);
        let is_counter = self.segments.iter().enumerate().any(|(number, segment)| {
            let grows = |&(it, term): &(Place, _)| {
                let terms = &world.engine.terms;
                it == place
                    && matches!(
                        terms.shape(terms.zero_extended(term).unwrap_or(term)).0,
                        crate::term::Op::Add
                    )
                    && terms.variables(&[term]).contains(&own)
            };
            let cell = || self.nodes[segment.node].store.cell(place);
            segment.assigned.iter().any(grows)
                && owner.is_none_or(|it| it == self.function(world, number))
                && cell().is_none_or(|it| it.value.range.span >= FEW)
        });
        match is_counter {
            true => owner.is_none().then_some(Distinction::Writer),
            false => Some(Distinction::Value),
        }
    }

    /// Adds a place for the functions that use it, and for those that call them.
    pub(super) fn distinguish(
        &self,
        world: &World,
        precision: &mut Precision,
        (owner, place): Candidate,
        how: Distinction,
    ) {
        let mut functions = FxHashSet::from_iter(owner);
        let mut calls = FxHashSet::default();
        for (number, segment) in self.segments.iter().enumerate().filter(|_| owner.is_none()) {
            if segment.assigned.iter().any(|it| it.0 == place)
                || segment.loads.iter().any(|it| it.place == place)
            {
                functions.insert(self.function(world, number));
            }
            calls.extend(
                segment
                    .call
                    .as_ref()
                    .map(|it| [number, it.entry].map(|it| self.function(world, it))),
            );
        }
        while let Some(&[caller, _]) = calls
            .iter()
            .find(|it| functions.contains(&it[1]) && !functions.contains(&it[0]))
        {
            functions.insert(caller);
        }
        for function in functions {
            precision.entry(function).or_default().push((place, how));
        }
    }
}
