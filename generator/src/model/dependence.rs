//! Dominators and control dependence (Ferrante, Ottenstein and Warren), and from them the chain of
//! outcomes that leads to a target, across calls.

use std::collections::VecDeque;

use pathlode_binary::FunctionId;
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};
use rustc_hash::FxHashSet;

use super::{BlockId, Model, OutcomeId};

/// A chain longer than this no longer tells runs apart enough to be worth scoring.
const LONGEST_APPROACH: usize = 256;

impl Model {
    pub(super) fn add_dependences(&mut self, function: FunctionId) {
        let blocks = self.bodies[&function].blocks.clone();
        let node = |block: BlockId| NodeIndex::new(block.index() - blocks.start);
        let block = |node: NodeIndex| BlockId::at(blocks.start + node.index());
        let (graph, exit) = self.graph_with_exit(function);

        let before = dominators::simple_fast(&graph, node(self.entry_block(function)));
        let after = dominators::simple_fast(Reversed(&graph), exit);
        for id in self.blocks_of(function) {
            self.blocks[id.index()].dominator = before.immediate_dominator(node(id)).map(block);
            let join = after.immediate_dominator(node(id));
            for edge in self.block(id).successors.clone() {
                let Some(outcome) = edge.outcome else {
                    continue;
                };
                let dependents = std::iter::successors(Some(node(edge.to)), |&dependent| {
                    after.immediate_dominator(dependent)
                });
                for dependent in dependents.take_while(|&n| Some(n) != join && n != exit) {
                    self.blocks[block(dependent).index()].controls.push(outcome);
                }
            }
        }
    }

    /// The function's flow graph with one more node, which every block can reach. An endless loop
    /// is given a way out from its last block.
    fn graph_with_exit(&self, function: FunctionId) -> (DiGraph<(), ()>, NodeIndex) {
        let blocks = self.bodies[&function].blocks.clone();
        let mut graph = DiGraph::new();
        let nodes: Vec<NodeIndex> = blocks.clone().map(|_| graph.add_node(())).collect();
        let exit = graph.add_node(());
        for (block, &node) in self.blocks[blocks.clone()].iter().zip(&nodes) {
            for edge in &block.successors {
                graph.add_edge(node, nodes[edge.to.index() - blocks.start], ());
            }
            let exits = match block.successors.first() {
                None => true,
                Some(edge) => edge.outcome.is_some_and(|outcome| {
                    self.branch_of(outcome).outcomes().len() > block.successors.len()
                }),
            };
            if exits {
                graph.add_edge(node, exit, ());
            }
        }
        let mut walk = Dfs::new(Reversed(&graph), exit);
        for &node in nodes.iter().rev() {
            while walk.next(Reversed(&graph)).is_some() {}
            if !walk.discovered.contains(node.index()) {
                graph.add_edge(node, exit, ());
                walk.move_to(node);
            }
        }
        (graph, exit)
    }

    /// Whether every way from the function's entry to `block` passes `dominator`.
    pub(crate) fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        std::iter::successors(Some(block), |&b| self.block(b).dominator).any(|b| b == dominator)
    }

    /// `target` at level 0, then the outcomes that its branch depends on at level 1, and so on.
    pub(crate) fn approach(&self, target: OutcomeId) -> &[(OutcomeId, u32)] {
        self.approaches[target.index()].get_or_init(|| {
            let mut chain = vec![(target, 0)];
            let block = self.branch_of(target).block;
            let rest = self.approach_to_block(block).into_iter();
            chain.extend(
                rest.filter(|&(o, _)| o != target)
                    .map(|(o, level)| (o, level + 1)),
            );
            chain
        })
    }

    /// The outcomes that `block` depends on, nearest first from level 0. A block that runs whenever
    /// its function does depends on what the function's callers depend on.
    pub(crate) fn approach_to_block(&self, block: BlockId) -> Vec<(OutcomeId, u32)> {
        let mut chain = Vec::new();
        let mut outcomes = FxHashSet::default();
        let mut seen = FxHashSet::from_iter([block]);
        let mut queue = VecDeque::from([(block, 0)]);
        while let Some((id, level)) = queue.pop_front() {
            if chain.len() >= LONGEST_APPROACH {
                break;
            }
            let block = self.block(id);
            let mut guarded = false;
            for &outcome in &block.controls {
                let source = self.branch_of(outcome).block;
                // A loop's head depends on its own back edge, which cannot be what first leads to it.
                if self.dominates(id, source) {
                    continue;
                }
                guarded = true;
                if outcomes.insert(outcome) {
                    chain.push((outcome, level));
                }
                if seen.insert(source) {
                    queue.push_back((source, level + 1));
                }
            }
            if !guarded {
                let callers = self.callers(block.function).iter();
                for &caller in callers.filter(|&&caller| seen.insert(caller)) {
                    queue.push_front((caller, level));
                }
            }
        }
        chain
    }
}
