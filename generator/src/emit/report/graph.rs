//! A function's control-flow graph as the report draws it, with the edges that each test took.

use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, FunctionId};
use pathlode_coverage::view::Place;
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::goals::GoalTable;
use crate::model::{BlockId, Edge, Model, OutcomeId, SourceOutcomeId};
use crate::search::Test;

/// A larger graph cannot be read on a screen.
const MAX_BLOCKS: usize = 400;
const MAX_GRAPHS: usize = 500;
/// Past so many tests, only those are drawn that a mark of the function may name.
const USUAL_PATHS: usize = 40;

/// One function's blocks and edges. The entry is block 0.
#[derive(Debug, Serialize)]
pub(crate) struct FlowGraph {
    function: String,
    /// Tells it from other functions of its name.
    address: u64,
    place: String,
    /// The source line of each block's last instruction.
    lines: Vec<u32>,
    /// From, to, and the name of the outcome if the edge is one.
    edges: Vec<(usize, usize, String)>,
    /// Every test that a row of the function names is here. A test's name, and the positions of the edges that it took.
    paths: Vec<(String, Vec<usize>)>,
    /// The name of each outcome that is a copy of one in the source, and which that is.
    #[serde(skip)]
    pub(super) originals: Vec<(String, SourceOutcomeId)>,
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
            let mut seen: FxHashSet<OutcomeId> = FxHashSet::default();
            let outcomes = model.blocks_of(function);
            let outcomes = outcomes.flat_map(|block| &model.block(block).successors);
            let outcomes = Vec::from_iter(outcomes.filter_map(|edge| edge.outcome));
            let entering =
                (tests.iter()).filter(|test| test.feedback.functions.contains(&function));
            let shown = entering.enumerate().filter(|&(position, test)| {
                let known = seen.len();
                seen.extend(outcomes.iter().filter(|&&it| test.feedback.took(it)));
                let is_own = |&id| goals.target(id).function == Some(function);
                position < USUAL_PATHS || seen.len() > known || test.targets.iter().any(is_own)
            });
            Self::new(
                model,
                function,
                &Vec::from_iter(shown.map(|(_, test)| test)),
            )
        };
        drawn.take(MAX_GRAPHS).map(graph).collect()
    }

    /// Adds it to `graphs`. Functions under test share their callees, which are drawn once.
    pub(crate) fn join(self, graphs: &mut Vec<Self>) {
        let Some(known) = graphs.iter_mut().find(|it| it.address == self.address) else {
            return graphs.push(self);
        };
        // Searches may differ in which calls they know never to return, and so in the blocks.
        if (&known.lines, &known.edges) == (&self.lines, &self.edges) {
            return known.paths.extend(self.paths);
        }
        let position = |edge: usize| {
            let name = &self.edges[edge].2;
            (known.edges.iter()).position(|(.., other)| !name.is_empty() && other == name)
        };
        for (test, edges) in &self.paths {
            let outcomes = Vec::from_iter(edges.iter().filter_map(|&edge| position(edge)));
            let path = follow(&known.edges, |edge| outcomes.contains(&edge));
            known.paths.push((test.clone(), path));
        }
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
        let named = Vec::from_iter(
            (edges.iter()).map(|(from, edge)| (position(*from), position(edge.to), name(edge))),
        );
        let path = |test: &&Test<I>| {
            let took = |edge: usize| {
                edges[edge]
                    .1
                    .outcome
                    .is_some_and(|it| test.feedback.took(it))
            };
            (test.name.clone(), follow(&named, took))
        };
        let original =
            |(_, edge): &(BlockId, Edge)| Some((name(edge), model.copy_of(edge.outcome?)?.id));
        Self {
            function: model.function_name(function).to_owned(),
            address: model.binary().function(function).address.0,
            place: place_of(model.binary(), function).short(),
            lines: blocks.iter().map(line).collect(),
            paths: tests.iter().map(path).collect(),
            originals: edges.iter().filter_map(original).collect(),
            edges: named,
        }
    }
}

/// Where a function begins.
pub(crate) fn place_of(binary: &Binary, function: FunctionId) -> Place {
    let function = binary.function(function);
    let file = binary.files().get(function.location.file as usize);
    Place {
        function: function.name.clone(),
        file: file.map(|it| it.display().to_string()).unwrap_or_default(),
        line: function.location.line,
    }
}

/// The outcomes that a run `took`, and the plain edges that follow from them.
fn follow(edges: &[(usize, usize, String)], took: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut taken = Vec::new();
    let mut seen = FxHashSet::from_iter([0]);
    let mut pending = vec![0];
    while let Some(block) = pending.pop() {
        for (position, (from, to, outcome)) in edges.iter().enumerate() {
            if *from == block && (outcome.is_empty() || took(position)) {
                taken.push(position);
                pending.extend(seen.insert(*to).then_some(*to));
            }
        }
    }
    taken
}
