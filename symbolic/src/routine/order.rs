//! Bourdoncle's weak topological order of a function's instructions.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

use super::Note;

enum Task {
    /// A loop whose head, which comes first, has been placed.
    Order(Vec<usize>),
    Component(Vec<usize>),
    Close(usize),
}

/// Sets the rank of every instruction, and the end of every loop.
pub(super) fn rank(notes: &mut [Note], entry: usize) {
    let discovered = discovery(notes, entry);
    let mut tasks: Vec<Task> = components(notes, &(0..notes.len()).collect::<Vec<_>>()).collect();
    let mut next = 0;
    while let Some(task) = tasks.pop() {
        next += 1;
        match task {
            Task::Order(members) => tasks.extend(components(notes, &members[1..])),
            Task::Close(head) => notes[head].loop_end = Some(next),
            Task::Component(mut members) => {
                members.sort_by_key(|&member| discovered[member]);
                let head = members[0];
                notes[head].rank = next;
                if members.len() > 1 || notes[head].successors.contains(&head) {
                    tasks.extend([Task::Close(head), Task::Order(members)]);
                }
            }
        }
    }
}

/// When a search from the entry first meets each instruction.
fn discovery(notes: &[Note], entry: usize) -> Vec<usize> {
    let mut times = vec![usize::MAX; notes.len()];
    let (mut pending, mut clock) = (vec![entry], 0);
    while let Some(index) = pending.pop() {
        if times[index] == usize::MAX {
            (times[index], clock) = (clock, clock + 1);
            pending.extend(&notes[index].successors);
        }
    }
    times
}

/// The strongly connected components among `members`, the last one first.
fn components(notes: &[Note], members: &[usize]) -> impl Iterator<Item = Task> + use<> {
    let mut graph = DiGraph::<usize, ()>::new();
    let nodes: FxHashMap<usize, _> = members
        .iter()
        .map(|&member| (member, graph.add_node(member)))
        .collect();
    for member in members {
        for &successor in notes[*member]
            .successors
            .iter()
            .filter_map(|successor| nodes.get(successor))
        {
            graph.add_edge(nodes[member], successor, ());
        }
    }
    let components = kosaraju_scc(&graph).into_iter();
    components.map(move |component| {
        Task::Component(component.into_iter().map(|node| graph[node]).collect())
    })
}
