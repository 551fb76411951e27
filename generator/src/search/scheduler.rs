//! Shares the budget among the strategies by what each has yielded of late, counts iterations, and
//! gives targets up. Work is measured in executions, never by a clock, so a seed fixes the result.

use std::time::Duration;

use super::{Search, Step, Strategy, Subject};
use crate::Result;
use crate::feedback::End;
use crate::goals::{StrategyName, Target, TargetId};

/// A strategy that keeps finding nothing pays up to this many times the cost of its steps.
const STEEPEST_PRICE: f64 = 8.0;
const PRICE_GROWTH: f64 = 1.1;
/// Until this many runs have been made, any comparison may yet turn out to depend on the input.
const RUNS_TO_MOVE: u64 = 200;
/// A hang takes long in each search that hears of it.
const SHARED_FAILURES: usize = 8;

/// Where a search stands.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub covered: usize,
    pub open: usize,
    pub targets: usize,
    pub executions: u64,
    pub failures: usize,
    pub elapsed: Duration,
    pub since_last_find: Duration,
}

impl Progress {
    /// Where two searches of one subject stand together.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            covered: self.covered + other.covered,
            open: self.open + other.open,
            targets: self.targets + other.targets,
            executions: self.executions + other.executions,
            failures: self.failures.max(other.failures),
            elapsed: self.elapsed,
            since_last_find: self.since_last_find.min(other.since_last_find),
        }
    }
}

/// What a strategy or a search has been charged. The one that owes least goes next.
#[derive(Clone, Copy)]
struct Bill {
    charged: f64,
    price: f64,
    idle: bool,
}

struct Bills(Vec<Bill>);

/// What one step has cost and brought.
#[derive(Clone, Copy)]
struct Yield {
    cost: u64,
    has_decided: bool,
    has_found: bool,
}

impl Bills {
    fn new(count: usize) -> Self {
        let (charged, price, idle) = (0.0, 1.0, false);
        Self(vec![
            Bill {
                charged,
                price,
                idle
            };
            count
        ])
    }

    fn next(&self) -> Option<usize> {
        let waiting = (0..self.0.len()).filter(|&index| !self.0[index].idle);
        waiting.min_by(|&a, &b| self.0[a].charged.total_cmp(&self.0[b].charged))
    }

    /// Time spent idle earns no credit.
    fn wake(&mut self, now: f64) {
        for bill in self.0.iter_mut().filter(|bill| bill.idle) {
            (bill.charged, bill.idle) = (bill.charged.max(now), false);
        }
    }

    fn charge(&mut self, index: usize, step: Yield, share: f64) {
        let bill = &mut self.0[index];
        bill.price = match (step.has_decided, step.has_found) {
            (true, _) => 1.0,
            (_, true) => bill.price,
            _ => (bill.price * PRICE_GROWTH).min(STEEPEST_PRICE),
        };
        bill.charged += step.cost as f64 * bill.price / share;
    }
}

/// A search with its strategies, cheapest first.
pub(crate) struct Member<S: Subject> {
    pub search: Search<S>,
    strategies: Vec<Box<dyn Strategy<S>>>,
    bills: Bills,
    /// How many of its finds and failures the others know.
    told: [usize; 2],
}

impl<S: Subject> Member<S> {
    pub(crate) fn new(search: Search<S>, strategies: Vec<Box<dyn Strategy<S>>>) -> Self {
        Self {
            told: [search.archive.finds(), search.archive.failures()].map(<[_]>::len),
            bills: Bills::new(strategies.len()),
            search,
            strategies,
        }
    }

    /// None if it has nothing to do.
    fn step(&mut self) -> Result<Option<Yield>> {
        let Self {
            search,
            strategies,
            bills,
            ..
        } = self;
        while let Some(next) = bills.next().filter(|_| search.has_work()) {
            search.strategy = strategies[next].name();
            let (cost, open, finds) = (
                search.cost,
                search.goals.open_count(),
                search.archive.corpus().len(),
            );
            let Step::Worked { scored, extra_cost } = strategies[next].step(search)? else {
                bills.0[next].idle = true;
                continue;
            };
            let step = Yield {
                cost: (search.cost - cost + extra_cost).max(1),
                has_decided: search.goals.open_count() < open,
                has_found: search.archive.corpus().len() > finds,
            };
            bills.wake(bills.0[next].charged);
            bills.charge(next, step, strategies[next].share());
            count_iteration(search, strategies, scored)?;
            return Ok(Some(step));
        }
        Ok(None)
    }

    /// Its new finds, and its first hangs, whose loops may lie in another's code.
    fn news(&mut self) -> Vec<S::Input> {
        let (finds, failures) = (self.search.archive.finds(), self.search.archive.failures());
        let [known, failed] = std::mem::replace(&mut self.told, [finds.len(), failures.len()]);
        let hangs = failures.iter().take(SHARED_FAILURES).skip(failed);
        let entries = finds[known..]
            .iter()
            .chain(hangs.filter(|it| it.feedback.end == End::Hung));
        entries.map(|it| it.input.clone()).collect()
    }

    /// Runs what another has found by `strategy`, and says whether that was new here.
    fn hear(&mut self, inputs: &[S::Input], strategy: StrategyName) -> Result<bool> {
        let known = self.search.archive.corpus().len();
        self.search.strategy = strategy;
        self.search.run(inputs)?;
        self.news();
        let is_new = self.search.archive.corpus().len() > known;
        if is_new {
            self.bills
                .wake(self.bills.next().map_or(0.0, |it| self.bills.0[it].charged));
        }
        Ok(is_new)
    }
}

/// Runs searches of the same subject, each with the targets of one of its binaries, until every target
/// in reach is decided or given up, nobody has anything left to try, or they must stop. Each hears of
/// the others' finds. `report` is called after each step, with the position of the one that made it.
pub(crate) fn schedule<S: Subject>(
    members: &mut [Member<S>],
    mut report: impl FnMut(&[Member<S>], usize) -> Result<()>,
) -> Result<()> {
    let mut bills = Bills::new(members.len());
    // However short the time, one step is made.
    let mut is_first = !members[0].search.is_interrupted();
    let is_of_patch = members.iter().any(|it| it.search.model.is_of_patch());
    while let Some(next) = bills.next()
        && (is_first || !members[next].search.should_stop())
    {
        let is_needed = is_of_patch && members.iter().any(|it| it.search.has_work());
        members[next].search.is_helping = is_needed;
        let step = members[next].step();
        members[next].search.is_helping = false;
        let Some(step) = step? else {
            bills.0[next].idle = true;
            continue;
        };
        is_first = false;
        if members.len() > 1 {
            let (news, strategy) = (members[next].news(), members[next].search.strategy);
            let now = bills.0[next].charged;
            for other in (0..members.len()).filter(|&it| it != next && !news.is_empty()) {
                if members[other].hear(&news, strategy)? {
                    let bill = &mut bills.0[other];
                    bill.charged = if bill.idle {
                        now
                    } else {
                        bill.charged.min(now)
                    };
                    bill.idle = false;
                }
            }
            // The outcomes that only lead to a patch say nothing of how much of it a binary has.
            let weight = if is_of_patch {
                0
            } else {
                members[next].search.active().len()
            };
            bills.charge(next, step, 1.0 + weight as f64);
        }
        report(members, next)?;
    }
    Ok(())
}

fn count_iteration<S: Subject>(
    search: &mut Search<S>,
    strategies: &mut [Box<dyn Strategy<S>>],
    mut scored: Vec<TargetId>,
) -> Result<()> {
    for &target in &scored {
        search.goals.add_iterations(target, 1);
    }
    let Some(limit) = search.settings.max_iterations else {
        return Ok(());
    };
    scored.retain(|&target| search.goals.account(target).iterations >= limit);
    for strategy in strategies {
        scored.retain(|&target| search.goals.is_open(target));
        if scored.is_empty() {
            return Ok(());
        }
        search.strategy = strategy.name();
        strategy.last_chance(search, &scored)?;
    }
    for target in scored {
        if search.goals.is_open(target) && !search.should_stop() {
            search.give_up(target);
        }
    }
    Ok(())
}

impl<S: Subject> Search<S> {
    /// Whether anything is open that the search should go on for.
    pub(crate) fn has_work(&self) -> bool {
        let may_move = |target: &Target| {
            let outcome = target.goal.outcome();
            let comparison = outcome.and_then(|it| self.model.branch_of(it).comparison);
            self.executions < RUNS_TO_MOVE
                || outcome.is_some_and(|it| self.archive.closest(it).is_some())
                    && comparison.is_some_and(|it| self.archive.has_moved(it))
        };
        self.is_helping || self.goals.has_work() || self.goals.open_watched().any(may_move)
    }

    pub(crate) fn progress(&self) -> Progress {
        let [open, covered] = self.goals.open_and_covered_rows();
        Progress {
            covered,
            open,
            targets: self.goals.target_count(),
            executions: self.executions,
            failures: self.archive.failures().len(),
            elapsed: self.elapsed(),
            since_last_find: self.last_find.elapsed(),
        }
    }
}
