//! Finds abstract states that no step leads out of, and then audits them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use pathlode_binary::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::calls::Site;
use super::graph::{Call, Event, Point, Segment, Spot};
use super::knowledge::Audit;
use super::layout::is_call;
use super::regions::Set;
use super::store::Store;
use super::value::{Place, Value};
use super::walk::walk;
use super::world::{Distinction, Stop, World};
use crate::Limit;
use crate::x86::RAX;

/// The most states in all, at about five kilobytes each, and at one point of one context.
const NODES: usize = 80_000;
const NODES_AT_A_POINT: usize = 2048;
/// How many values of a place, ranges of it, and results of a function keep states apart.
const VALUES: usize = 300;
const RANGES: usize = 4;
const RESULTS: usize = 4;
/// How many sets of allocated blocks are kept apart at one point.
const HEAPS: usize = 2;
/// How often a state may grow before it is widened: at the head of a loop, and elsewhere.
const DELAYS: [u32; 2] = [2, 4];

pub(super) struct Node {
    pub context: usize,
    pub point: Point,
    pub store: Store,
    changes: u32,
    is_waiting: bool,
}

/// The states at one point of one context.
#[derive(Default)]
struct Partition {
    nodes: FxHashMap<u64, usize>,
    heaps: Vec<Set>,
    results: Vec<u64>,
}

pub(super) struct Fixpoint<'a> {
    world: &'a World,
    /// The engine's work at which to give up.
    end: u64,
    pub nodes: Vec<Node>,
    partitions: FxHashMap<(usize, Point), Partition>,
    /// The values that keep states apart, with how many of them are not exact.
    values: FxHashMap<(Option<FunctionId>, Place), (FxHashSet<Value>, usize)>,
    /// The states to go on from. Callees come first, and a loop before what follows it.
    waiting: BTreeSet<(Reverse<usize>, u32, usize)>,
    /// Those that a recursion has changed, which wait until all others are done.
    postponed: BTreeSet<(Reverse<usize>, u32, usize)>,
    /// The context and the rank of the state that is being gone on from.
    present: (usize, u32),
    /// For each context, the calls that lead into it, and its exits.
    ends: FxHashMap<usize, [Vec<usize>; 2]>,
    sites: FxHashMap<usize, Rc<Site<'a>>>,
}

/// Whether `item` is among the first `most` that have been asked about.
fn admits<T: PartialEq>(known: &mut Vec<T>, item: T, most: usize) -> bool {
    known.contains(&item)
        || (known.len() < most && {
            known.push(item);
            true
        })
}

impl<'a> Fixpoint<'a> {
    pub(super) fn find(world: &'a World, start: &Store, end: u64) -> Result<Self, Stop> {
        let mut it = Fixpoint {
            world,
            end,
            nodes: Vec::new(),
            partitions: FxHashMap::default(),
            values: FxHashMap::default(),
            waiting: BTreeSet::new(),
            postponed: BTreeSet::new(),
            present: (0, 0),
            ends: FxHashMap::default(),
            sites: FxHashMap::default(),
        };
        it.add(0, it.entry_of(0), start.clone());
        while let Some((.., node)) = it.waiting.pop_first() {
            it.within_limits()?;
            if std::mem::take(&mut it.nodes[node].is_waiting) {
                it.present = (it.nodes[node].context, it.ranks(node).0);
                it.advance(node)?;
            }
            if it.waiting.is_empty() {
                it.waiting = std::mem::take(&mut it.postponed);
            }
        }
        Ok(it)
    }

    fn within_limits(&self) -> Result<(), Stop> {
        match self.nodes.len() > NODES {
            true => Err(Stop::Limit(Limit::Memory)),
            false => self
                .world
                .engine
                .within_limits(self.end)
                .map_err(Stop::Limit),
        }
    }

    fn entry_of(&self, context: usize) -> Point {
        Point::Before(self.world.layout_of(context).routine.entry)
    }

    /// States with the same key are joined. Any key is sound, so a hash will do.
    fn key(&mut self, context: usize, point: Point, store: &Store) -> u64 {
        let (layout, mut hasher) = (self.world.layout_of(context), FxHasher::default());
        let distinctions = self.world.distinctions(layout.routine.id);
        for &(place, distinction) in distinctions {
            let Some(cell) = store.cell(place) else {
                continue;
            };
            if distinction == Distinction::Writer {
                // Telling the callers' writes apart too would multiply the states of every callee.
                if cell.writer != 0 && !cell.is_kept {
                    (place, cell.writer).hash(&mut hasher);
                }
                continue;
            }
            let owner = place.number().map(|_| layout.routine.id);
            let (known, ranges) = self.values.entry((owner, place)).or_default();
            let is_range = cell.value.range.span > 0;
            if known.len() < VALUES && (!is_range || *ranges < RANGES) && known.insert(cell.value) {
                *ranges += usize::from(is_range);
            }
            if known.contains(&cell.value) && !cell.value.is_blank() {
                (place, cell.value, cell.is_kept).hash(&mut hasher);
            }
        }
        let is_told = |&place: &Place| distinctions.contains(&(place, Distinction::Value));
        let told = store
            .predicates
            .iter()
            .filter(|it| it.places.iter().all(is_told));
        BTreeSet::from_iter(told.map(|it| it.condition)).hash(&mut hasher);

        let partition = self.partitions.entry((context, point)).or_default();
        let heap = self.world.regions.filter(store.allocated, |it| {
            !self.world.regions.has(store.escaped, it)
        });
        admits(&mut partition.heaps, heap, HEAPS)
            .then_some(heap)
            .hash(&mut hasher);
        let has_result = match point {
            Point::Before(index) => {
                index > 0 && is_call(&layout.routine.code.instructions[index - 1])
            }
            _ => point == Point::Exit,
        };
        let result = store.cell(Place::register(RAX)).filter(|_| has_result);
        let result = result
            .filter(|it| !it.value.is_pointer)
            .and_then(|it| it.value.range.value());
        result
            .filter(|&it| admits(&mut partition.results, it, RESULTS))
            .hash(&mut hasher);
        let key = hasher.finish();
        match partition.nodes.len() < NODES_AT_A_POINT || partition.nodes.contains_key(&key) {
            true => key,
            false => 0,
        }
    }

    fn add(&mut self, context: usize, point: Point, store: Store) {
        let (world, key) = (self.world, self.key(context, point, &store));
        let partition = self.partitions.entry((context, point)).or_default();
        let number = *partition.nodes.entry(key).or_insert(self.nodes.len());
        let layout = world.layout_of(context);
        let note = match point {
            Point::Before(index) | Point::Call(index, _) => Some(&layout.routine.notes[index]),
            Point::Exit => None,
        };
        if let Some(node) = self.nodes.get_mut(number) {
            if world.covers(&node.store, &store) {
                return;
            }
            node.changes += 1;
            let delay = DELAYS[usize::from(note.is_none_or(|note| note.loop_end.is_none()))];
            node.store = world.join(&node.store, &store, node.changes > delay);
        } else {
            self.nodes.push(Node {
                context,
                point,
                store,
                changes: 0,
                is_waiting: true,
            });
            match point {
                Point::Before(_) => {}
                Point::Call(..) => {
                    self.ends.entry(self.callee(number)).or_default()[0].push(number)
                }
                Point::Exit => self.ends.entry(context).or_default()[1].push(number),
            }
        }
        let ((rank, after_loop), (from, from_rank)) = (self.ranks(number), self.present);
        let has_come_round = from == context && from_rank >= rank;
        let is_entry = point == self.entry_of(context);
        let is_recursive = self.nodes[number].changes > 0
            && if is_entry {
                context < from
            } else {
                context > from || (context == from && from_rank == u32::MAX)
            };
        let queue = if is_recursive {
            &mut self.postponed
        } else {
            &mut self.waiting
        };
        queue.insert((
            Reverse(context),
            if has_come_round { after_loop } else { rank },
            number,
        ));
        self.nodes[number].is_waiting = true;
    }

    /// A state's place in its function's order, and that just after the loop which it is the head of.
    fn ranks(&self, node: usize) -> (u32, u32) {
        let Node { context, point, .. } = self.nodes[node];
        let (Point::Before(index) | Point::Call(index, _)) = point else {
            return (u32::MAX, u32::MAX);
        };
        let note = &self.world.layout_of(context).routine.notes[index];
        (note.rank, note.loop_end.unwrap_or(note.rank))
    }

    /// The context that a call leads into.
    fn callee(&self, call: usize) -> usize {
        let Node {
            context,
            point: Point::Call(index, function),
            ..
        } = self.nodes[call]
        else {
            unreachable!("only a call has a callee");
        };
        self.world.context(
            context,
            self.world.layout_of(context).routine.address(index),
            function,
        )
    }

    fn site(&self, call: usize) -> Result<Site<'a>, Stop> {
        let Node {
            context,
            point: Point::Call(index, function),
            ref store,
            ..
        } = self.nodes[call]
        else {
            unreachable!("only a call has a site");
        };
        Site::new(self.world, context, (index, function), store)
            .ok_or(Stop::Lost(function, Limit::Exception))
    }

    fn ends_of(&self, context: usize) -> [Vec<usize>; 2] {
        self.ends.get(&context).cloned().unwrap_or_default()
    }

    fn resume(&mut self, call: usize, site: &Site, exit: usize) {
        if let Some((store, point)) = site.resume(&self.nodes[exit].store).zip(site.next()) {
            self.add(self.nodes[call].context, point, store);
        }
    }

    fn advance(&mut self, node: usize) -> Result<(), Stop> {
        let Node { context, point, .. } = self.nodes[node];
        match point {
            Point::Before(index) => {
                let tree = walk(self.world, context, index, &self.nodes[node].store)?;
                for (point, store) in tree.leaves.into_iter().filter_map(|leaf| leaf.end) {
                    self.add(context, point, store);
                }
            }
            Point::Call(..) => {
                let (site, callee) = (self.site(node)?, self.callee(node));
                self.add(callee, self.entry_of(callee), site.entry());
                for exit in std::mem::take(&mut self.ends_of(callee)[1]) {
                    self.resume(node, &site, exit);
                }
                self.sites.insert(node, Rc::new(site));
            }
            Point::Exit => {
                for call in std::mem::take(&mut self.ends_of(context)[0]) {
                    // A call that has yet to be made will look at the exits itself.
                    if let Some(site) = self
                        .sites
                        .get(&call)
                        .filter(|_| !self.nodes[call].is_waiting)
                        .cloned()
                    {
                        self.resume(call, &site, node);
                    }
                }
            }
        }
        Ok(())
    }

    /// Takes every step once more, and checks that it leads to a state that is there. Gives the
    /// graph, whose first segments are those of the nodes. With `Audit::Passing`, the solver checks
    /// each step, and so the states are an inductive invariant whatever way they were found.
    pub(super) fn audit(&mut self, start: &Store) -> Result<Vec<Segment>, Stop> {
        let mut graph = Auditor {
            segments: vec![Segment::default(); self.nodes.len()],
            is_reached: vec![false; self.nodes.len()],
            pending: Vec::new(),
        };
        graph.reach(self, 0, self.entry_of(0), start)?;
        let (mut met, mut returns) = (FxHashMap::<usize, [Vec<usize>; 2]>::default(), Vec::new());
        while let Some(node) = graph.pending.pop() {
            self.within_limits()?;
            let Node { context, point, .. } = self.nodes[node];
            let pairs: Vec<(usize, usize)> = match point {
                Point::Before(index) => {
                    graph.add_tree(self, node, index)?;
                    continue;
                }
                Point::Call(..) => {
                    let (site, callee) = (self.site(node)?, self.callee(node));
                    let entry = graph.reach(self, callee, self.entry_of(callee), &site.entry())?;
                    let (visible, frame) = (site.visible, site.frame);
                    let call = Call {
                        entry,
                        visible,
                        frame,
                        returns: Vec::new(),
                    };
                    graph.segments[node].call = Some(Box::new(call));
                    let [calls, exits] = met.entry(callee).or_default();
                    calls.push(node);
                    exits.iter().map(|&exit| (node, exit)).collect()
                }
                Point::Exit => {
                    let frame = self.world.frame(self.world.function_of(context));
                    graph.segments[node].exit = Some((frame, Vec::new()));
                    let [calls, exits] = met.entry(context).or_default();
                    exits.push(node);
                    calls.iter().map(|&call| (call, node)).collect()
                }
            };
            graph.segments[node].node = node;
            for (call, exit) in pairs {
                returns.extend(
                    graph
                        .add_return(self, call, exit)?
                        .map(|back| (call, exit, back)),
                );
            }
        }
        for (call, exit, back) in returns {
            graph.segments[call]
                .call
                .iter_mut()
                .for_each(|it| it.returns.push((exit, back)));
            graph.segments[exit]
                .exit
                .iter_mut()
                .for_each(|it| it.1.push((call, back)));
        }
        match self.world.audit.get() {
            Audit::Failed if self.world.engine.is_late() => Err(Stop::Limit(Limit::Time)),
            Audit::Failed => Err(Stop::Limit(Limit::Solver)),
            _ => Ok(graph.segments),
        }
    }
}

struct Auditor {
    segments: Vec<Segment>,
    is_reached: Vec<bool>,
    pending: Vec<usize>,
}

impl Auditor {
    /// The node that stands for a state.
    fn reach(
        &mut self,
        found: &mut Fixpoint,
        context: usize,
        point: Point,
        store: &Store,
    ) -> Result<usize, Stop> {
        let key = found.key(context, point, store);
        let node = found.partitions[&(context, point)].nodes.get(&key).copied();
        let node = node.filter(|&node| found.world.covers(&found.nodes[node].store, store));
        let node = node.ok_or(Stop::Limit(Limit::Approximation))?;
        if !std::mem::replace(&mut self.is_reached[node], true) {
            self.pending.push(node);
        }
        Ok(node)
    }

    fn add_tree(&mut self, found: &mut Fixpoint, node: usize, index: usize) -> Result<(), Stop> {
        let (context, first) = (found.nodes[node].context, self.segments.len());
        let tree = walk(found.world, context, index, &found.nodes[node].store)?;
        let number = |own: usize| if own == 0 { node } else { first + own - 1 };
        for (own, mut segment) in tree.segments.into_iter().enumerate() {
            (segment.node, segment.parent) = (node, segment.parent.map(number));
            segment
                .next
                .iter_mut()
                .for_each(|next| *next = number(*next));
            match own {
                0 => self.segments[node] = segment,
                _ => self.segments.push(segment),
            }
        }
        self.segments[node].is_join = found.world.layout_of(context).routine.notes[index].is_join;
        for leaf in tree.leaves {
            if let Some((point, store)) = leaf.end {
                let next = self.reach(found, context, point, &store)?;
                self.segments[number(leaf.segment)].next.push(next);
            }
        }
        Ok(())
    }

    /// The segment by which a call goes on from an exit, if it can.
    fn add_return(
        &mut self,
        found: &mut Fixpoint,
        call: usize,
        exit: usize,
    ) -> Result<Option<usize>, Stop> {
        let (site, left) = (found.site(call)?, &found.nodes[exit].store);
        let (
            Some((store, next)),
            Node {
                context,
                point: Point::Call(index, _),
                ..
            },
        ) = (site.resume(left).zip(site.next()), &found.nodes[call])
        else {
            return Ok(None);
        };
        let (context, at) = (
            *context,
            found.world.layout_of(*context).routine.address(*index),
        );
        let events = vec![Event::Retire(left.born), Event::Write(at, Spot::Anywhere)];
        let next = vec![self.reach(found, context, next, &store)?];
        self.segments.push(Segment {
            node: call,
            events,
            next,
            ..Segment::default()
        });
        Ok(Some(self.segments.len() - 1))
    }
}
