//! Two of the guides of Zhang et al.: the points that a covering path must pass, and the distance
//! in instructions to the next of them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use crate::dataflow::pairs::Link;
use crate::goals::data_flow::Plan;
use crate::model::{BlockId, Model, OutcomeId};

/// The distance from where no path leads to the goal.
pub(super) const NO_WAY: u32 = u32::MAX;

/// The instructions that a path must pass in turn to cover a link.
pub(super) struct CutPoints {
    pub points: Vec<FileAddress>,
    /// How many of them come before the definition is made, itself included.
    pub through_definition: usize,
}

impl CutPoints {
    /// The dominators of the definition, the definition, what dominates the use from there, and the use.
    pub(super) fn of(plan: &Plan, link: Link, route: Option<&[OutcomeId]>) -> Self {
        let model = &*plan.model;
        let read = &plan.accesses.read(link.read).site;
        let defining = plan
            .defining_block(link)
            .filter(|_| plan.writing_instruction(link).is_some());
        let before = defining.map_or_else(Vec::new, |block| {
            dominators_from_root(model, plan.root, block)
        });
        let between = match (route, defining) {
            (Some(route), _) => route
                .iter()
                .filter_map(|&outcome| model.outcome(outcome).destination)
                .collect(),
            (_, Some(from)) if model.block(from).function == read.function => {
                dominators_between(model, from, read.block)
            }
            _ => {
                let mut chain = dominators_from_root(model, plan.root, read.block);
                chain.retain(|block| !before.contains(block));
                chain
            }
        };
        let start = |block| model.block(block).start;
        let mut points: Vec<FileAddress> = before
            .into_iter()
            .map(start)
            .chain(plan.writing_instruction(link))
            .collect();
        points.dedup();
        let through_definition = points.len();
        points.extend(
            between
                .into_iter()
                .map(start)
                .filter(|&point| point != read.instruction),
        );
        points.push(read.instruction);
        Self {
            points,
            through_definition,
        }
    }

    /// Just the definition and the use.
    pub(super) fn ends_of(plan: &Plan, link: Link) -> Self {
        let points: Vec<_> = plan
            .writing_instruction(link)
            .into_iter()
            .chain([plan.reading_instruction(link)])
            .collect();
        Self {
            through_definition: points.len() - 1,
            points,
        }
    }
}

/// The blocks on every way to `block`, itself last. The chain goes up through each sole caller.
fn dominators_from_root(model: &Model, root: Option<FunctionId>, block: BlockId) -> Vec<BlockId> {
    let above = |&block: &BlockId| {
        let block = model.block(block);
        match model.callers(block.function) {
            &[caller] if Some(block.function) != root => block.dominator.or(Some(caller)),
            _ => block.dominator,
        }
    };
    let mut chain: Vec<BlockId> = std::iter::successors(Some(block), above)
        .take(model.blocks().len())
        .collect();
    chain.reverse();
    chain
}

/// The blocks on every way from the end of `from` to `to`, which is last.
fn dominators_between(model: &Model, from: BlockId, to: BlockId) -> Vec<BlockId> {
    let blocks: Vec<BlockId> = model.blocks_of(model.block(from).function).collect();
    let node = |block: BlockId| NodeIndex::<u32>::new(block.index() - blocks[0].index());
    let edges = blocks.iter().flat_map(|&block| {
        model
            .block(block)
            .successors
            .iter()
            .map(move |edge| (node(block), node(edge.to)))
    });
    let mut graph = DiGraph::<(), ()>::from_edges(edges);
    while graph.node_count() < blocks.len() {
        graph.add_node(());
    }
    let found = dominators::simple_fast(&graph, node(from));
    let mut chain: Vec<BlockId> = found
        .dominators(node(to))
        .into_iter()
        .flatten()
        .map(|node| blocks[node.index()])
        .collect();
    chain.pop();
    chain.reverse();
    chain
}

/// The fewest instructions from each block to a goal, worked out when first asked for.
#[derive(Default)]
pub(super) struct Distances {
    /// With no block, the goal is a return.
    to: FxHashMap<Option<BlockId>, Rc<[u32]>>,
}

impl Distances {
    /// From the innermost of `stack` to `goal`, by way of returns if need be.
    pub(super) fn between(
        &mut self,
        model: &Model,
        stack: &[FileAddress],
        goal: FileAddress,
    ) -> u32 {
        let (to_goal, to_return) = (
            self.table(model, model.block_at(goal)),
            self.table(model, None),
        );
        let (mut least, mut returning) = (NO_WAY, 0_u32);
        for block in stack
            .iter()
            .rev()
            .filter_map(|&address| model.block_at(address))
        {
            least = least.min(returning.saturating_add(to_goal[block.index()]));
            returning = returning.saturating_add(to_return[block.index()]);
        }
        least
    }

    fn table(&mut self, model: &Model, goal: Option<BlockId>) -> Rc<[u32]> {
        self.to
            .entry(goal)
            .or_insert_with(|| measure(model, goal).into())
            .clone()
    }
}

/// Dijkstra's algorithm, backwards. A call is one instruction long, unless the goal is inside it.
fn measure(model: &Model, goal: Option<BlockId>) -> Vec<u32> {
    let blocks = (0..model.blocks().len()).map(BlockId::at);
    let goals = blocks.filter(|&block| {
        goal.map_or(model.block(block).successors.is_empty(), |goal| {
            goal == block
        })
    });
    let mut queue: BinaryHeap<_> = goals.map(|block| Reverse((0, block))).collect();
    let mut distances = vec![NO_WAY; model.blocks().len()];
    while let Some(Reverse((distance, id))) = queue.pop() {
        if distances[id.index()] != NO_WAY {
            continue;
        }
        distances[id.index()] = distance;
        let block = model.block(id);
        let is_called = goal.is_some() && model.entry_block(block.function) == id;
        let callers = model.callers(block.function).iter().filter(|_| is_called);
        for &before in block.predecessors.iter().chain(callers) {
            queue.push(Reverse((
                distance + model.block(before).instructions.len() as u32,
                before,
            )));
        }
    }
    distances
}
