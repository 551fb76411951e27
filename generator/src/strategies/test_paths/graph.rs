//! The data-flow graph that test paths walk: the root's flow graph, with its callees drawn in.

use std::collections::VecDeque;

use iced_x86::FlowControl;
use pathlode_binary::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::dataflow::access::{Accesses, Call, Origin, ReadId, WriteId};
use crate::model::{BlockId, Model, OutcomeId, dense_id};

/// Callees are drawn in, nearest first, while the graph has fewer blocks than this.
const MAX_BLOCKS: usize = 20_000;

dense_id!(
    /// A stretch of one block, in one call of its function.
    NodeId
);

#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Read(ReadId),
    Write(WriteId),
}

#[derive(Debug, Default)]
pub(super) struct Node {
    /// Which drawing of its function it is in. The root's is 0.
    pub call: u32,
    pub events: Vec<Event>,
    pub edges: Vec<(NodeId, Option<OutcomeId>)>,
    /// The fewest edges to an exit; none if no walk leads from here to one.
    pub to_exit: Option<u32>,
    is_exit: bool,
}

pub(super) struct Graph {
    nodes: Vec<Node>,
    pub entry: NodeId,
    /// The functions whose decisions are part of a walk.
    pub functions: FxHashSet<FunctionId>,
}

struct Builder<'a> {
    model: &'a Model,
    accesses: &'a Accesses,
    root: FunctionId,
    functions: FxHashSet<FunctionId>,
    events: FxHashMap<BlockId, Vec<(u64, Event)>>,
    nodes: Vec<Node>,
    calls: u32,
}

impl Graph {
    pub(super) fn new(model: &Model, accesses: &Accesses, root: FunctionId) -> Self {
        let mut builder = Builder {
            model,
            accesses,
            root,
            functions: drawn_functions(model, accesses, root),
            events: events_by_block(accesses),
            nodes: Vec::new(),
            calls: 0,
        };
        let entry = builder.draw(root, None);
        let mut graph = Self {
            nodes: builder.nodes,
            entry,
            functions: builder.functions,
        };
        graph.measure();
        graph
    }

    pub(super) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    /// Finds each node's distance to an exit, and drops the edges that lead to none.
    fn measure(&mut self) {
        let mut predecessors = vec![Vec::new(); self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            node.edges
                .iter()
                .for_each(|(to, _)| predecessors[to.index()].push(index));
        }
        let exits = (0..self.nodes.len()).filter(|&index| self.nodes[index].is_exit);
        let mut queue: VecDeque<(usize, u32)> = exits.map(|index| (index, 0)).collect();
        while let Some((index, distance)) = queue.pop_front() {
            if self.nodes[index].to_exit.is_none() {
                self.nodes[index].to_exit = Some(distance);
                queue.extend(
                    predecessors[index]
                        .iter()
                        .map(|&before| (before, distance + 1)),
                );
            }
        }
        let leads_out: Vec<bool> = self
            .nodes
            .iter()
            .map(|node| node.to_exit.is_some())
            .collect();
        self.nodes
            .iter_mut()
            .for_each(|node| node.edges.retain(|(to, _)| leads_out[to.index()]));
    }
}

impl Builder<'_> {
    fn add(&mut self, call: u32) -> NodeId {
        self.nodes.push(Node {
            call,
            ..Node::default()
        });
        NodeId::at(self.nodes.len() - 1)
    }

    /// Draws one call of `function`, which returns to `back`, and gives its first node.
    fn draw(&mut self, function: FunctionId, back: Option<NodeId>) -> NodeId {
        let (model, call) = (self.model, self.calls);
        self.calls += 1;
        let firsts: FxHashMap<BlockId, NodeId> = model
            .blocks_of(function)
            .map(|block| (block, self.add(call)))
            .collect();
        for block in model.blocks_of(function) {
            let Some(last) = self.draw_block(block, firsts[&block], call) else {
                continue;
            };
            let successors = &model.block(block).successors;
            let stops = model
                .instructions(block)
                .last()
                .is_some_and(|last| last.flow_control() == FlowControl::Call);
            let node = &mut self.nodes[last.index()];
            node.edges = successors
                .iter()
                .map(|edge| (firsts[&edge.to], edge.outcome))
                .collect();
            match back {
                _ if !successors.is_empty() => {}
                Some(back) if !stops => node.edges.push((back, None)),
                _ => node.is_exit = true,
            }
        }
        firsts[&model.entry_block(function)]
    }

    /// Gives the block's last node; none if it calls the root again, which no walk does.
    fn draw_block(&mut self, block: BlockId, first: NodeId, call: u32) -> Option<NodeId> {
        let calls = &self.accesses.bodies[&self.model.block(block).function].calls;
        let mut events = self
            .events
            .get(&block)
            .cloned()
            .unwrap_or_default()
            .into_iter()
            .peekable();
        let mut node = first;
        for made in calls.iter().filter(|made| made.block == block) {
            match made.callees[..] {
                [callee] if callee == self.root => return None,
                [callee] if self.functions.contains(&callee) => {
                    while let Some((_, event)) = events.next_if(|(at, _)| *at <= made.instruction.0)
                    {
                        self.nodes[node.index()].events.push(event);
                    }
                    let back = self.add(call);
                    let entry = self.draw(callee, Some(back));
                    self.nodes[node.index()].edges.push((entry, None));
                    node = back;
                }
                _ => {}
            }
        }
        self.nodes[node.index()]
            .events
            .extend(events.map(|(_, event)| event));
        Some(node)
    }
}

fn events_by_block(accesses: &Accesses) -> FxHashMap<BlockId, Vec<(u64, Event)>> {
    let mut events: FxHashMap<BlockId, Vec<(u64, Event)>> = FxHashMap::default();
    for (read, id) in accesses.reads.iter().zip((0..).map(ReadId)) {
        events
            .entry(read.site.block)
            .or_default()
            .push((read.site.instruction.0, Event::Read(id)));
    }
    for (write, id) in accesses.writes.iter().zip((0..).map(WriteId)) {
        let position = if write.origin == Origin::StackParameter {
            0
        } else {
            write.site.instruction.0
        };
        events
            .entry(write.site.block)
            .or_default()
            .push((position, Event::Write(id)));
    }
    events
        .values_mut()
        .for_each(|events| events.sort_by_key(|(position, _)| *position));
    events
}

/// The root, and the functions that are called only from drawn ones and only by name. That leaves
/// out recursion, and makes each of their decisions in a run a step of the walk.
fn drawn_functions(model: &Model, accesses: &Accesses, root: FunctionId) -> FxHashSet<FunctionId> {
    let calls = |function: FunctionId| accesses.bodies[&function].calls.iter();
    let mut undrawn_calls: FxHashMap<FunctionId, usize> = FxHashMap::default();
    for call in model
        .functions()
        .iter()
        .flat_map(|&function| calls(function))
    {
        call.callees
            .iter()
            .for_each(|&callee| *undrawn_calls.entry(callee).or_default() += 1);
    }
    let by_name = |call: &Call| (call.callees.len() == 1).then(|| call.callees[0]);
    let mut copies = FxHashMap::from_iter([(root, 1_usize)]);
    let (mut drawn, mut blocks) = (FxHashSet::default(), 0_usize);
    let mut queue = VecDeque::from([root]);
    while let Some(function) = queue.pop_front() {
        let added = copies[&function].saturating_mul(model.blocks_of(function).count());
        if function != root && blocks.saturating_add(added) > MAX_BLOCKS {
            continue;
        }
        blocks += added;
        drawn.insert(function);
        for callee in calls(function)
            .filter_map(by_name)
            .filter(|&callee| callee != root)
        {
            let made = copies[&function];
            *copies.entry(callee).or_default() += made;
            let left = undrawn_calls.entry(callee).or_default();
            *left -= 1;
            queue.extend((*left == 0).then_some(callee));
        }
    }
    drawn
}
