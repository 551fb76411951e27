//! Repeat elimination (He et al., Algorithm 2): of consecutive equal calls, or blocks of calls,
//! one is kept. The call tree here keeps the counts, so that it unfolds to the events exactly.

use std::rc::Rc;

use rustc_hash::FxHashMap;

/// The longest block of calls that is recognised as the body of a loop.
const MAX_BLOCK: usize = 8;

/// The length of the shortest block that `items` ends with twice.
#[inline]
pub fn repeated_block<T: PartialEq>(items: &[T]) -> Option<usize> {
    let (last, end) = (items.last()?, items.len());
    (1..=MAX_BLOCK.min(end / 2)).find(|&block| {
        items[end - 1 - block] == *last
            && items[end - 2 * block..end - block] == items[end - block..]
    })
}

/// A node of a [`CallTree`]. Equal subtrees have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NodeId(u32);

/// A call or a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// A call of this function. Its children are what it called.
    Call(u32),
    /// Its children, in order, this many times.
    Loop(u64),
}

/// The calls of one task. Memory grows with the distinct subtrees, not with the events.
#[derive(Debug, Default)]
pub(crate) struct CallTree {
    nodes: Vec<(Node, Rc<[NodeId]>)>,
    roots: Vec<NodeId>,
}

impl CallTree {
    /// The outermost calls and loops, in order.
    pub(crate) fn roots(&self) -> &[NodeId] {
        &self.roots
    }

    pub(crate) fn node(&self, id: NodeId) -> Node {
        self.nodes[id.0 as usize].0
    }

    pub(crate) fn children(&self, id: NodeId) -> &[NodeId] {
        &self.nodes[id.0 as usize].1
    }
}

/// A node, or a loop whose count may still grow.
#[derive(Clone, Copy, PartialEq)]
struct Item {
    /// With `times` over 1, a loop of one round that stands for the body.
    node: NodeId,
    times: u64,
}

/// An open call.
#[derive(Default)]
struct Frame {
    function: u32,
    /// Where its children start in [`TreeBuilder::items`].
    start: usize,
    /// Its latest call and how many times in a row that was made. It joins a block only when the
    /// count is final, so that `A B B A B B` is one loop.
    latest: Option<(NodeId, u64)>,
}

/// Builds a [`CallTree`] from the events of one task.
#[derive(Default)]
pub(crate) struct TreeBuilder {
    tree: CallTree,
    ids: FxHashMap<Node, FxHashMap<Rc<[NodeId]>, NodeId>>,
    current: Frame,
    callers: Vec<Frame>,
    items: Vec<Item>,
    scratch: Vec<NodeId>,
}

impl TreeBuilder {
    pub(crate) fn enter(&mut self, function: u32) {
        let frame = Frame {
            function,
            start: self.items.len(),
            latest: None,
        };
        self.callers
            .push(std::mem::replace(&mut self.current, frame));
    }

    /// Ends the innermost open call, if there is one.
    pub(crate) fn exit(&mut self) {
        let Some(caller) = self.callers.pop() else {
            return;
        };
        self.settle();
        let frame = std::mem::replace(&mut self.current, caller);
        let call = self.wrap(Node::Call(frame.function), frame.start);
        match &mut self.current.latest {
            Some((latest, times)) if *latest == call => *times += 1,
            _ => {
                self.settle();
                self.current.latest = Some((call, 1));
            }
        }
    }

    /// Ends the calls that are still open, and returns the tree.
    pub(crate) fn finish(mut self) -> CallTree {
        while !self.callers.is_empty() {
            self.exit();
        }
        self.settle();
        let items = std::mem::take(&mut self.items);
        self.tree.roots = items.into_iter().map(|item| self.node_of(item)).collect();
        self.tree
    }

    /// Moves the latest call to the items, and folds the blocks that this completes.
    fn settle(&mut self) {
        let Some((call, times)) = self.current.latest.take() else {
            return;
        };
        let node = if times > 1 {
            self.intern(Node::Loop(1), &[call])
        } else {
            call
        };
        self.items.push(Item { node, times });
        while self.extend_loop() || self.start_loop() {}
    }

    /// Counts the last items as one more round of the loop that precedes them.
    fn extend_loop(&mut self) -> bool {
        let end = self.items.len();
        for block in 1..=MAX_BLOCK.min(end - self.current.start - 1) {
            let candidate = self.items[end - 1 - block];
            if candidate.times > 1 && self.is_body(candidate.node, &self.items[end - block..]) {
                self.items.truncate(end - block);
                self.items[end - 1 - block].times += 1;
                return true;
            }
        }
        false
    }

    fn is_body(&self, round: NodeId, items: &[Item]) -> bool {
        let (tree, body) = (&self.tree, self.tree.children(round));
        let same = |(&id, item): (&NodeId, &Item)| match item.times {
            1 => id == item.node,
            times => {
                tree.node(id) == Node::Loop(times) && tree.children(id) == tree.children(item.node)
            }
        };
        body.len() == items.len() && body.iter().zip(items).all(same)
    }

    fn start_loop(&mut self) -> bool {
        let Some(block) = repeated_block(&self.items[self.current.start..]) else {
            return false;
        };
        self.items.truncate(self.items.len() - block);
        let node = self.wrap(Node::Loop(1), self.items.len() - block);
        self.items.push(Item { node, times: 2 });
        true
    }

    /// Removes the items from `start` on, and makes them the children of `node`.
    fn wrap(&mut self, node: Node, start: usize) -> NodeId {
        let mut children = std::mem::take(&mut self.scratch);
        children.clear();
        for index in start..self.items.len() {
            children.push(self.node_of(self.items[index]));
        }
        self.items.truncate(start);
        let id = self.intern(node, &children);
        self.scratch = children;
        id
    }

    fn node_of(&mut self, item: Item) -> NodeId {
        if item.times == 1 {
            return item.node;
        }
        let body = Rc::clone(&self.tree.nodes[item.node.0 as usize].1);
        self.intern(Node::Loop(item.times), &body)
    }

    fn intern(&mut self, node: Node, children: &[NodeId]) -> NodeId {
        let ids = self.ids.entry(node).or_default();
        if let Some(&id) = ids.get(children) {
            return id;
        }
        let id = NodeId(self.tree.nodes.len() as u32);
        let children: Rc<[NodeId]> = children.into();
        ids.insert(Rc::clone(&children), id);
        self.tree.nodes.push((node, children));
        id
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Reads a letter as an entry, and `)` as an exit.
    fn build(events: &str) -> CallTree {
        let mut builder = TreeBuilder::default();
        for event in events.chars() {
            match event {
                ')' => builder.exit(),
                letter => builder.enter(letter.into()),
            }
        }
        builder.finish()
    }

    fn show(tree: &CallTree, nodes: &[NodeId], unfold: bool) -> String {
        let show_node = |&id: &NodeId| {
            let inner = show(tree, tree.children(id), unfold);
            match tree.node(id) {
                Node::Call(function) => format!("{}{inner})", function as u8 as char),
                Node::Loop(times) if unfold => inner.repeat(times as usize),
                Node::Loop(times) => format!("[{inner}]{times}"),
            }
        };
        nodes.iter().map(show_node).collect()
    }

    #[test]
    fn loops_and_nested_loops_carry_their_counts() {
        let tree = build(&format!("m{}c))", "a)b)b)b)".repeat(1000)));
        assert_eq!(show(&tree, tree.roots(), false), "m[a)[b)]3]1000c))");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::with_cases(500)
        })]

        #[test]
        fn a_tree_unfolds_to_its_events(calls in r"(a\)|b\)|c(a\)|b\)){0,5}\)){0,60}") {
            let tree = build(&calls);
            prop_assert_eq!(show(&tree, tree.roots(), true), calls);
        }
    }
}
