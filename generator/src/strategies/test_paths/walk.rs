//! A chromosome of the first GA: a walk from entry to exit. Its operators always yield such a walk.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;

use super::graph::{Event, Graph, NodeId};
use crate::Random;
use crate::dataflow::access::{Accesses, CellId, Place, WriteId};
use crate::dataflow::keys::{pair_key, path_key};
use crate::dataflow::pairs::Link;
use crate::model::{Model, OutcomeId};

/// A longer run is not taken as a walk, and no longer walk is bred.
pub(super) const LONGEST_WALK: usize = 2048;
/// After up to this many free steps, a new stretch heads for an exit.
const LONGEST_STRETCH: usize = 96;

/// Each node, with the outcome by which the walk leaves it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Walk(Vec<(NodeId, Option<OutcomeId>)>);

/// A write that a walk has passed.
struct Passed<'a> {
    write: WriteId,
    place: &'a Place,
    step: usize,
}

impl Walk {
    pub(super) fn random(graph: &Graph, random: &mut Random) -> Self {
        let mut walk = Self::default();
        walk.wander(graph, graph.entry, &[], random);
        walk
    }

    /// The walk of a run that made `decisions`, if the graph has it.
    pub(super) fn of_run(
        graph: &Graph,
        mut decisions: impl Iterator<Item = OutcomeId>,
    ) -> Option<Self> {
        let (mut steps, mut at) = (Vec::new(), graph.entry);
        while steps.len() < LONGEST_WALK {
            let edges = &graph.node(at).edges;
            let Some(first) = edges.first() else {
                steps.push((at, None));
                return decisions.next().is_none().then_some(Self(steps));
            };
            let decision = if first.1.is_some() {
                Some(decisions.next()?)
            } else {
                None
            };
            steps.push((at, decision));
            at = edges.iter().find(|edge| edge.1 == decision)?.0;
        }
        None
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn decisions(&self) -> impl Iterator<Item = OutcomeId> {
        self.0.iter().filter_map(|step| step.1)
    }

    /// Goes on at random from `at` until an exit, or until it chooses to rejoin `rest`.
    fn wander(
        &mut self,
        graph: &Graph,
        mut at: NodeId,
        rest: &[(NodeId, Option<OutcomeId>)],
        random: &mut Random,
    ) {
        let free_until = self.len() + random.random_range(1..=LONGEST_STRETCH);
        loop {
            let edges = &graph.node(at).edges;
            let edge = match self.len() < free_until {
                true => edges.choose(random),
                false => edges.iter().min_by_key(|(to, _)| graph.node(*to).to_exit),
            };
            self.0.push((at, edge.and_then(|edge| edge.1)));
            let Some(&(next, _)) = edge else { return };
            let rejoins = rest
                .iter()
                .position(|step| step.0 == next)
                .filter(|_| random.random_bool(0.5));
            if let Some(position) = rejoins {
                return self.0.extend(&rest[position..]);
            }
            at = next;
        }
    }

    /// Walks a stretch anew, from one of its decisions.
    pub(super) fn mutated(&self, graph: &Graph, random: &mut Random) -> Self {
        let choices: Vec<usize> = (0..self.len())
            .filter(|&step| self.0[step].1.is_some())
            .collect();
        let Some(&from) = choices.choose(random) else {
            return self.clone();
        };
        let mut walk = Self(self.0[..from].to_vec());
        walk.wander(graph, self.0[from].0, &self.0[from + 1..], random);
        walk
    }

    /// This walk up to a node that both pass, and `other` from there.
    pub(super) fn crossed(&self, other: &Self, random: &mut Random) -> Self {
        let cut = random.random_range(0..self.len());
        for cut in (0..=cut).rev() {
            let shared: Vec<usize> = (0..other.len())
                .filter(|&step| other.0[step].0 == self.0[cut].0)
                .collect();
            if let Some(&join) = shared.choose(random) {
                return Self([&self.0[..cut], &other.0[join..]].concat());
            }
        }
        self.clone()
    }

    /// Passes `found` the key of each pair, and with `paths` of each du-path, that a run along the
    /// walk may make. Whether it does can still depend on an index or a pointer.
    pub(super) fn flows(
        &self,
        graph: &Graph,
        model: &Model,
        accesses: &Accesses,
        paths: bool,
        mut found: impl FnMut(u64),
    ) {
        let mut history: FxHashMap<CellId, Vec<Passed>> = FxHashMap::default();
        for (step, &(node, _)) in self.0.iter().enumerate() {
            for &event in &graph.node(node).events {
                let id = match event {
                    Event::Read(id) => id,
                    Event::Write(write) => {
                        for place in &accesses.write(write).places {
                            let earlier = history.entry(place.cell).or_default();
                            earlier.retain(|earlier| {
                                earlier.write != write && !place.overwrites(earlier.place)
                            });
                            earlier.push(Passed { write, place, step });
                        }
                        continue;
                    }
                };
                let read = accesses.read(id);
                let later = self.0[step..].iter().filter_map(|step| step.1);
                let decided = later
                    .take_while(|&outcome| read.branches.contains(&model.outcome(outcome).branch));
                let outcomes: Vec<_> = decided
                    .take(read.branches.len())
                    .map(Some)
                    .chain(read.branches.is_empty().then_some(None))
                    .collect();
                for (write, from) in reaching(history.get(&read.place.cell), &read.place) {
                    for &outcome in &outcomes {
                        let link = Link {
                            write,
                            read: id,
                            outcome,
                        };
                        found(pair_key(link));
                        if paths {
                            found(path_key(link, &self.route(graph, from, step)));
                        }
                    }
                }
            }
        }
    }

    /// The decisions between two steps, without those of the calls between them.
    fn route(&self, graph: &Graph, from: usize, to: usize) -> Vec<OutcomeId> {
        let call = graph.node(self.0[to].0).call;
        let own = self.0[from..to]
            .iter()
            .filter(|(node, _)| graph.node(*node).call == call);
        own.filter_map(|step| step.1).collect()
    }
}

/// The writes that `place` may hold, latest first, each with its step.
fn reaching(history: Option<&Vec<Passed>>, place: &Place) -> Vec<(Option<WriteId>, usize)> {
    let mut found = Vec::new();
    for passed in history
        .into_iter()
        .flatten()
        .rev()
        .filter(|passed| passed.place.may_overlap(place))
    {
        found.push((Some(passed.write), passed.step));
        if passed.place.overwrites(place) {
            return found;
        }
    }
    found.push((None, 0));
    found
}
