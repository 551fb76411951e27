//! Shares the budget among the strategies by what each has yielded of late, counts iterations, and
//! gives targets up. Work is measured in executions, never by a clock, so a seed fixes the result.

use std::time::Duration;

use super::{Search, Step, Strategy, Subject};
use crate::Result;
use crate::goals::{Target, TargetId};

/// A strategy that keeps finding nothing pays up to this many times the cost of its steps.
const STEEPEST_PRICE: f64 = 8.0;
const PRICE_GROWTH: f64 = 1.1;
/// Until this many runs have been made, any comparison may yet turn out to depend on the input.
const RUNS_TO_MOVE: u64 = 200;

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

/// What a strategy has been charged. The one that owes least goes next.
#[derive(Clone, Copy)]
struct Bill {
    charged: f64,
    price: f64,
    idle: bool,
}

/// Runs `strategies`, cheapest first, until every target in reach is decided or given up, none of
/// them has anything left to try, or the search must stop. `report` is called after each step.
pub(crate) fn schedule<S: Subject>(
    search: &mut Search<S>,
    strategies: &mut [Box<dyn Strategy<S> + '_>],
    mut report: impl FnMut(&Search<S>),
) -> Result<()> {
    let mut bills = vec![
        Bill {
            charged: 0.0,
            price: 1.0,
            idle: false
        };
        strategies.len()
    ];
    // However short the time, one step is made.
    let mut is_first = !search.is_interrupted();
    while search.has_work() && (std::mem::take(&mut is_first) || !search.should_stop()) {
        let waiting = (0..bills.len()).filter(|&index| !bills[index].idle);
        let Some(next) = waiting.min_by(|&a, &b| bills[a].charged.total_cmp(&bills[b].charged))
        else {
            break;
        };
        search.strategy = strategies[next].name();
        let (cost, open, finds) = (
            search.cost,
            search.goals.open_count(),
            search.archive.corpus().len(),
        );
        let Step::Worked { scored, extra_cost } = strategies[next].step(search)? else {
            bills[next].idle = true;
            continue;
        };
        // Time spent idle earns no credit.
        let now = bills[next].charged;
        for bill in bills.iter_mut().filter(|bill| bill.idle) {
            (bill.charged, bill.idle) = (bill.charged.max(now), false);
        }
        let bill = &mut bills[next];
        bill.price = if search.goals.open_count() < open {
            1.0
        } else if search.archive.corpus().len() > finds {
            bill.price
        } else {
            (bill.price * PRICE_GROWTH).min(STEEPEST_PRICE)
        };
        let spent = (search.cost - cost + extra_cost).max(1);
        bill.charged += spent as f64 * bill.price / strategies[next].share();
        count_iteration(search, strategies, scored)?;
        report(search);
    }
    Ok(())
}

fn count_iteration<S: Subject>(
    search: &mut Search<S>,
    strategies: &mut [Box<dyn Strategy<S> + '_>],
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
        self.goals.has_work() || self.goals.open_watched().any(may_move)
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
