//! A function's control-flow graph as the report draws it, with the edges that each test took.

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::feedback::Feedback;
use crate::goals::GoalTable;
use crate::model::{BlockId, Edge, Model};
use crate::search::Test;

/// A larger graph cannot be read on a screen.
const MAX_BLOCKS: usize = 400;
const MAX_GRAPHS: usize = 500;
const MAX_PATHS: usize = 40;

/// One function's blocks and edges. The entry is block 0.
#[derive(Debug, Serialize)]
pub(crate) struct FlowGraph {
    function: String,
    /// The source line of each block's last instruction.
    lines: Vec<u32>,
    /// From, to, and the name of the outcome if the edge is one.
    edges: Vec<(usize, usize, String)>,
    /// A test's name, and the positions of the edges that it took.
    paths: Vec<(String, Vec<usize>)>,
}

impl FlowGraph {
    /// The graphs of the functions that `tests` enter.
    pub(crate) fn of_tests<I>(model: &Model, goals: &GoalTable, tests: &[Test<I>]) -> Vec<Self> {
        let entered: FxHashSet<FunctionId> = tests
            .iter()
            .flat_map(|test| test.feedback.functions.clone())
            .collect();
        let drawn = model.functions().iter().filter(|function| {
            entered.contains(function)
                && (2..=MAX_BLOCKS).contains(&model.blocks_of(**function).count())
        });
        let graph = |&function: &FunctionId| {
            let mut tests: Vec<&Test<I>> = tests
                .iter()
                .filter(|test| test.feedback.functions.contains(&function))
                .collect();
            // The tests that a row of this function names come first.
            tests.sort_by_key(|test| {
                !test
                    .targets
                    .iter()
                    .any(|&id| goals.target(id).function == Some(function))
            });
            tests.truncate(MAX_PATHS);
            Self::new(model, function, &tests)
        };
        drawn.take(MAX_GRAPHS).map(graph).collect()
    }

    fn new<I>(model: &Model, function: FunctionId, tests: &[&Test<I>]) -> Self {
        let entry = model.entry_block(function);
        let blocks: Vec<BlockId> = [entry]
            .into_iter()
            .chain(model.blocks_of(function).filter(|&b| b != entry))
            .collect();
        let position = |block| blocks.iter().position(|&known| known == block).unwrap_or(0);
        let edges: Vec<(BlockId, Edge)> = blocks
            .iter()
            .flat_map(|&from| {
                model
                    .block(from)
                    .successors
                    .iter()
                    .map(move |&edge| (from, edge))
            })
            .collect();
        let line = |&block: &BlockId| {
            let last = FileAddress(model.block(block).end.0 - 1);
            model
                .binary()
                .location(last)
                .map_or(0, |location| location.line)
        };
        let name = |edge: &Edge| {
            edge.outcome
                .map(|outcome| model.outcome_name(outcome))
                .unwrap_or_default()
        };
        Self {
            function: model.function_name(function).to_owned(),
            lines: blocks.iter().map(line).collect(),
            edges: edges
                .iter()
                .map(|(from, edge)| (position(*from), position(edge.to), name(edge)))
                .collect(),
            paths: tests
                .iter()
                .map(|test| (test.name.clone(), taken(entry, &edges, &test.feedback)))
                .collect(),
        }
    }
}

/// The outcomes that a run took, and the plain edges that follow from them.
fn taken(entry: BlockId, edges: &[(BlockId, Edge)], run: &Feedback) -> Vec<usize> {
    let mut taken = Vec::new();
    let mut seen = FxHashSet::from_iter([entry]);
    let mut pending = vec![entry];
    while let Some(block) = pending.pop() {
        for (position, (_, edge)) in edges
            .iter()
            .enumerate()
            .filter(|(_, (from, _))| *from == block)
        {
            if edge.outcome.is_none_or(|outcome| run.took(outcome)) {
                taken.push(position);
                pending.extend(seen.insert(edge.to).then_some(edge.to));
            }
        }
    }
    taken
}
