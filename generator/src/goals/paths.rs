//! The path criterion. Its targets grow as a tree: each path that a run takes is one, and so is each
//! way of leaving such a path. An infeasible prefix thus stands for all the paths through it.

use pathlode_binary::FunctionId;

use super::decisions::{Next, decision_distance, next_after, own_decisions};
use super::{Criterion, Goal, GoalTable, Reason, Target, TargetId, notation};
use crate::feedback::{Detail, Distance, Feedback};
use crate::model::{Model, OutcomeId};

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// How often a path may take one outcome, and so go round one loop.
    pub loops: usize,
    pub paths: usize,
}

#[derive(Default)]
struct Node {
    children: Vec<(OutcomeId, usize)>,
    /// Covered by any run that gets here.
    prefix: Option<TargetId>,
    /// Covered by a run that ends here.
    path: Option<TargetId>,
    is_counted: bool,
}

pub(crate) struct Paths {
    function: FunctionId,
    nodes: Vec<Node>,
    /// Nothing if the targets are given, or the search is over.
    growth: Option<Bounds>,
    /// How many paths runs have taken, and how often a run has left the tree.
    paths: usize,
    growths: usize,
    decisions: Vec<OutcomeId>,
}

impl Paths {
    /// Starts from the ways out of the first branch, and adds targets as runs bring them to light.
    pub(crate) fn growing(
        model: &Model,
        function: FunctionId,
        bounds: Bounds,
        goals: &mut GoalTable,
    ) -> Self {
        let mut paths = Self::given(function, &GoalTable::default());
        paths.growth = Some(bounds);
        match next_after(model, function, None) {
            Next::Branch(first) => {
                for outcome in model.branch(first).outcomes() {
                    paths.add_frontier(model, 0, vec![outcome], goals);
                }
            }
            Next::End => paths.nodes[0].path = Some(goals.add(Self::straight(model, function))),
        }
        paths
    }

    /// Takes charge of the paths and prefixes that are in `goals`, and adds none.
    pub(crate) fn given(function: FunctionId, goals: &GoalTable) -> Self {
        let mut paths = Self {
            function,
            nodes: vec![Node::default()],
            growth: None,
            paths: 0,
            growths: 0,
            decisions: Vec::new(),
        };
        for id in goals.ids() {
            let goal = &goals.target(id).goal;
            if let Some(decisions) = goal.path() {
                let node = decisions.iter().fold(0, |node, &outcome| {
                    paths
                        .child(node, outcome)
                        .unwrap_or_else(|| paths.add_child(node, outcome))
                });
                paths.attach(node, goal, id);
            }
        }
        paths
    }

    /// The one path of a function that has no branch.
    pub(crate) fn straight(model: &Model, function: FunctionId) -> Target {
        notation::target(model, function, Goal::Path(Vec::new()))
    }

    /// The paths of the control-flow graph within the bounds, feasible or not, the shortest first.
    /// Where a bound stops it, the prefixes that are left stand for the rest.
    pub(crate) fn list(model: &Model, function: FunctionId, bounds: Bounds) -> Vec<Target> {
        let mut pending = std::collections::VecDeque::from([Vec::new()]);
        let mut goals = Vec::new();
        while let Some(decisions) = pending.pop_front() {
            let Next::Branch(branch) = next_after(model, function, decisions.last().copied())
            else {
                goals.push(
                    if model.callers(function).is_empty() || decisions.is_empty() {
                        Goal::Path(decisions)
                    } else {
                        Goal::Prefix(decisions)
                    },
                );
                continue;
            };
            let outcomes = model.branch(branch).outcomes();
            if goals.len() + pending.len() + outcomes.len() > bounds.paths {
                goals.push(Goal::Prefix(decisions));
                continue;
            }
            for outcome in outcomes.filter(|outcome| {
                decisions.iter().filter(|&taken| taken == outcome).count() < bounds.loops
            }) {
                pending.push_back([&decisions[..], &[outcome]].concat());
            }
        }
        goals
            .into_iter()
            .map(|goal| notation::target(model, function, goal))
            .collect()
    }

    fn child(&self, node: usize, outcome: OutcomeId) -> Option<usize> {
        self.nodes[node]
            .children
            .iter()
            .find(|(taken, _)| *taken == outcome)
            .map(|&(_, child)| child)
    }

    fn add_child(&mut self, node: usize, outcome: OutcomeId) -> usize {
        let child = self.nodes.len();
        self.nodes.push(Node::default());
        self.nodes[node].children.push((outcome, child));
        child
    }

    fn attach(&mut self, node: usize, goal: &Goal, id: TargetId) {
        match goal {
            Goal::Path(_) => self.nodes[node].path = Some(id),
            _ => self.nodes[node].prefix = Some(id),
        }
    }

    /// Adds the target of leaving `parent` by the last of `decisions`.
    fn add_frontier(
        &mut self,
        model: &Model,
        parent: usize,
        decisions: Vec<OutcomeId>,
        goals: &mut GoalTable,
    ) {
        let Some(&last) = decisions.last() else {
            return;
        };
        let ends = next_after(model, self.function, Some(last)) == Next::End
            && model.callers(self.function).is_empty();
        let goal = if ends {
            Goal::Path(decisions)
        } else {
            Goal::Prefix(decisions)
        };
        let node = self.add_child(parent, last);
        let id = goals.add(notation::target(model, self.function, goal));
        self.attach(node, &goals.target(id).goal, id);
    }

    /// Follows the latest run on from `node`, which it reached by `depth` decisions, where no run
    /// has been before. Gives the target of its whole path, unless that is out of bounds.
    fn grow(
        &mut self,
        model: &Model,
        mut node: usize,
        depth: usize,
        bounds: Bounds,
        goals: &mut GoalTable,
    ) -> Option<TargetId> {
        if self.paths.max(self.growths) >= bounds.paths {
            goals.set_aside(self.nodes[node].prefix?, too_many(bounds));
            return None;
        }
        let decisions = self.decisions.clone();
        let is_within = |position: usize, outcome| {
            decisions[..position]
                .iter()
                .filter(|&&taken| taken == outcome)
                .count()
                < bounds.loops
        };
        if depth < decisions.len()
            && !is_within(depth, decisions[depth])
            && !self.nodes[node].children.is_empty()
        {
            return None;
        }
        self.growths += 1;
        self.nodes[node]
            .prefix
            .take()
            .into_iter()
            .for_each(|prefix| goals.withdraw(prefix));
        for (position, &taken) in decisions.iter().enumerate().skip(depth) {
            for other in model.branch_of(taken).outcomes() {
                if other != taken && self.child(node, other).is_none() && is_within(position, other)
                {
                    self.add_frontier(
                        model,
                        node,
                        [&decisions[..position], &[other]].concat(),
                        goals,
                    );
                }
            }
            if !is_within(position, taken) {
                return None;
            }
            node = self.add_child(node, taken);
        }
        self.nodes[node].path = Some(goals.add(notation::target(
            model,
            self.function,
            Goal::Path(decisions),
        )));
        self.count(node, bounds, goals)
    }

    /// The path that ends at `node`, unless it would be one too many.
    fn count(&mut self, node: usize, bounds: Bounds, goals: &mut GoalTable) -> Option<TargetId> {
        let node = &mut self.nodes[node];
        if !node.is_counted && self.paths >= bounds.paths {
            goals.set_aside(node.path?, too_many(bounds));
            return None;
        }
        self.paths += usize::from(!std::mem::replace(&mut node.is_counted, true));
        node.path
    }
}

fn too_many(bounds: Bounds) -> Reason {
    Reason::Remark(format!(
        "feasible, but not followed, since --max-paths is {}",
        bounds.paths
    ))
}

impl Criterion for Paths {
    fn detail(&self) -> Detail {
        Detail::DECISIONS
    }

    fn covered(
        &mut self,
        model: &Model,
        run: &Feedback,
        goals: &mut GoalTable,
        found: &mut Vec<TargetId>,
    ) {
        if run.truncated {
            return;
        }
        self.decisions.clear();
        self.decisions
            .extend(own_decisions(model, self.function, run).map(|(_, decision)| decision.outcome));
        let growth = self.growth.filter(|_| !run.end.is_failure());
        let (mut node, mut depth) = (0, 0);
        loop {
            found.extend(self.nodes[node].prefix.filter(|_| growth.is_none()));
            let Some(child) = self
                .decisions
                .get(depth)
                .and_then(|&outcome| self.child(node, outcome))
            else {
                break;
            };
            (node, depth) = (child, depth + 1);
        }
        match (
            self.nodes[node]
                .path
                .filter(|_| depth == self.decisions.len()),
            growth,
        ) {
            (Some(_), Some(bounds)) => found.extend(self.count(node, bounds, goals)),
            (Some(path), None) => found.push(path),
            (None, Some(bounds)) => found.extend(self.grow(model, node, depth, bounds, goals)),
            (None, None) => {}
        }
    }

    /// The approach level is how many of the target's decisions follow the first that the run missed.
    fn distance(&self, model: &Model, target: &Target, run: &Feedback) -> Option<Distance> {
        let wanted = target.goal.path()?;
        let mut made = own_decisions(model, self.function, run);
        for (position, &outcome) in wanted.iter().enumerate() {
            let branch = made.next().map_or(u64::MAX, |(_, decision)| {
                decision_distance(model, run, decision, outcome)
            });
            if branch > 0 {
                return Some(Distance {
                    level: (wanted.len() - position - 1) as u32,
                    branch,
                });
            }
        }
        Some(Distance::ZERO)
    }

    fn stop_growing(&mut self) {
        self.growth = None;
    }
}
