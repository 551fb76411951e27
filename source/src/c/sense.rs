//! Finds which way out of a fork is the true one, from the first kind of evidence that tells.

use pathlode_binary::outline::{Compiler, ForkKind, Place, Relation};
use rustc_hash::FxHashMap;

use super::align::Pair;
use super::model::{Constant, Goal, Leaf, Site};
use super::view::View;

/// The senses of one statement's forks, asked for in the order of the code.
pub(super) struct Senses<'a> {
    view: &'a View<'a>,
    /// The first fork of each site that has any, by site.
    forks: Vec<(usize, u32)>,
    /// The block at which each goal has been found to start.
    reached: FxHashMap<usize, u32>,
}

/// The one of two ways for which something holds.
fn only(holds: [bool; 2]) -> Option<usize> {
    (holds[0] != holds[1]).then_some(usize::from(holds[1]))
}

/// The true way, from what `way_to` says of the true goal or else of the false one.
fn either(way_to: impl Fn(usize) -> Option<usize>) -> Option<usize> {
    match (way_to(0), way_to(1)) {
        (Some(first), Some(second)) if first == second => None,
        (first, second) => first.or(second.map(|way| 1 - way)),
    }
}

impl<'a> Senses<'a> {
    pub(super) fn new(view: &'a View<'a>, pairs: &[Pair]) -> Self {
        let mut forks = Vec::from_iter(pairs.iter().map(|(site, forks)| (*site, forks[0])));
        forks.sort_unstable();
        let reached = FxHashMap::default();
        Self {
            view,
            forks,
            reached,
        }
    }

    pub(super) fn true_way(&mut self, site: &Site, leaf: &Leaf, fork: u32) -> Option<usize> {
        match self.view.fork(fork).kind {
            ForkKind::Operand => return Some(0),
            ForkKind::Jump => {}
            _ => return self.by_comparison(leaf, fork),
        }
        let targets: [u32; 2] = self.view.flow.targets(fork).try_into().ok()?;
        let goal = |sense: usize| &self.view.parsed.goals[leaf.goals[sense]];
        let way = either(|sense| self.way_to_operand(goal(sense), fork, targets))
            .or_else(|| either(|sense| self.way_to_reached(leaf.goals[sense], targets)))
            .or_else(|| either(|sense| self.way_to_region(site, goal(sense), targets)))
            .or_else(|| {
                let by_layout = self.by_layout(site, [goal(0), goal(1)], fork, targets);
                let by_comparison = self.by_comparison(leaf, fork);
                either(|sense| [by_layout, by_comparison.map(|way| 1 - way)][sense])
            })
            .or_else(|| either(|sense| self.way_to_arm(goal(sense), targets)))?;
        for (goal, way) in leaf.goals.into_iter().zip([way, 1 - way]) {
            self.reached.insert(goal, targets[way]);
        }
        Some(way)
    }

    /// In `a && b`, only the true way of `a` leads straight to `b`.
    fn way_to_operand(&self, goal: &Goal, fork: u32, targets: [u32; 2]) -> Option<usize> {
        let from = self.forks.partition_point(|it| it.0 < goal.operand.start);
        let within = self.forks[from..]
            .iter()
            .take_while(|it| it.0 < goal.operand.end);
        let first = within.map(|it| it.1).min()?;
        // The forks in between are the compiler's, and part of the operand.
        let leads = |block| {
            self.view
                .flow
                .next_fork(block)
                .is_some_and(|it| fork < it && it <= first)
        };
        only(targets.map(leads))
    }

    /// In `a && b`, the false ways of both lead to the same place.
    fn way_to_reached(&self, goal: usize, targets: [u32; 2]) -> Option<usize> {
        let (flow, known) = (&self.view.flow, *self.reached.get(&goal)?);
        only(targets.map(|block| block == known)).or_else(|| {
            only(targets.map(|block| flow.behind_jumps(block) == flow.behind_jumps(known)))
        })
    }

    fn way_to_region(&self, site: &Site, goal: &Goal, targets: [u32; 2]) -> Option<usize> {
        let region = goal.region.as_ref()?;
        let lands = |block| {
            self.view
                .landing(block, &site.extent)
                .is_some_and(|at| region.contains(&at))
        };
        only(targets.map(lands))
    }

    fn way_to_arm(&self, goal: &Goal, targets: [u32; 2]) -> Option<usize> {
        let arm = goal.arm.as_ref()?;
        let is_within =
            |place: &Place| self.view.offset(*place).is_some_and(|at| arm.contains(&at));
        only(targets.map(|block| self.view.flow.block(block).places.iter().any(is_within)))
    }

    /// Unoptimised code follows the order of the source.
    fn by_layout(
        &self,
        site: &Site,
        goals: [&Goal; 2],
        fork: u32,
        targets: [u32; 2],
    ) -> Option<usize> {
        let is_gcc = self.view.flow.body.compiler == Compiler::Gcc;
        // In a macro, a `break` cannot be told from a jump that is part of the fork.
        let own = self.view.flow.end_of(fork);
        let is_direct = self.view.flow.block_of(fork).next == targets;
        let is_sure = (is_direct || !site.is_in_macro && targets.iter().all(|&it| it > own))
            && !goals.iter().any(|it| {
                if is_gcc {
                    it.may_move
                } else {
                    it.may_move_in_clang
                }
            });
        let rank = |goal: &Goal| {
            if is_gcc && goal.is_above_in_gcc {
                -1
            } else {
                goal.rank
            }
        };
        // clang chooses between two constants by jumping over one of them.
        let skips = |from: u32, to: u32| {
            self.view.flow.block(from).next.last() == Some(&to)
                && self.view.flow.block(from).next[0] == to
        };
        let is_choice =
            goals[0].is_arm && (skips(targets[0], targets[1]) || skips(targets[1], targets[0]));
        (is_sure && !is_choice).then_some(())?;
        let first = usize::from(rank(goals[0]) > rank(goals[1]));
        // The other way may lead anywhere, if a jump is all that it has to do.
        let way = match rank(goals[first]) {
            ..0 => only(targets.map(|block| block <= own))?,
            _ => {
                let nearest = targets.into_iter().filter(|&block| block > own).min()?;
                only(targets.map(|block| block == nearest))?
            }
        };
        Some(way ^ first)
    }

    fn by_comparison(&self, leaf: &Leaf, fork: u32) -> Option<usize> {
        use Relation::{Equal, Greater, Less, NotGreater, Unequal};
        let test = self.view.fork(fork).test?;
        let is_equality = |relation| matches!(relation, Equal | Unequal);
        let holds = if test.is_bool {
            // A `bool` that is compared with a constant may be tested in its place.
            let is_compared = leaf
                .comparison
                .map(|it| it.is_written && it.constant == Constant::Value(0))?;
            (!is_compared || self.view.fork(fork).kind == ForkKind::Move)
                .then_some(test.relation == Unequal)?
        } else {
            let source = leaf.comparison?;
            (is_equality(source.relation) == is_equality(test.relation)).then_some(())?;

            match (is_equality(source.relation), source.constant, test.constant) {
                // gcc tests `(x & 4) == 4` as `(x & 4) != 0`.
                (true, constant, Some(0))
                    if constant != Constant::Value(0)
                        && self.view.flow.body.compiler != Compiler::Clang =>
                {
                    return None;
                }
                (true, ..) => source.relation == test.relation,
                // The constant may be off by one, but the side that is smaller stays so.
                (false, Constant::Value(_) | Constant::Unknown | Constant::Named, Some(_)) => {
                    let is_below = |relation| matches!(relation, Less | NotGreater);
                    is_below(source.relation) == is_below(test.relation)
                }
                // The sides may be swapped, but what is strict stays so.
                (false, _, None) => {
                    let is_strict = |relation| matches!(relation, Less | Greater);
                    is_strict(source.relation) == is_strict(test.relation)
                }
                (false, ..) => return None,
            }
        };
        Some(usize::from(holds == leaf.is_negated))
    }
}
