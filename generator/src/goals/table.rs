//! The account of every target: how long it has been searched for, and what has become of it.

use rustc_hash::FxHashMap;

use super::{Reason, StrategyName, Target, TargetId};

/// Where the search for one target stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Open,
    /// Its iterations are spent. A run made for another target may still cover it.
    GivenUp,
    /// A run covered it. The verdict waits for the replay.
    Covered,
    Infeasible(Reason),
    /// No longer a target, as a prefix is once it has been extended. It gets no row.
    Withdrawn,
}

/// One target and its account.
#[derive(Debug)]
pub(crate) struct Account {
    pub target: Target,
    pub state: State,
    pub iterations: u64,
    /// How often the subject had run when the state last changed.
    pub executions: u64,
    /// The strategy that covered it or proved it infeasible.
    pub strategy: Option<StrategyName>,
    /// Why it must not be called likely infeasible.
    pub feasible: Option<Reason>,
    /// A strategy's remark, added to the reason if it stays undecided.
    pub note: Option<Reason>,
    /// It is searched for only on the way to other targets, and gets neither a row nor a test.
    pub is_stepping_stone: bool,
    /// A proof that a run has since contradicted.
    pub disproved: Option<Reason>,
}

#[derive(Debug, Default)]
struct Stones {
    open: usize,
    covered: usize,
    left: usize,
}

/// All targets of one search.
#[derive(Debug, Default)]
pub(crate) struct GoalTable {
    accounts: Vec<Account>,
    by_name: FxHashMap<String, TargetId>,
    open: usize,
    covered: usize,
    withdrawn: usize,
    /// How many of those are stepping stones.
    stones: Stones,
}

impl GoalTable {
    /// Adds a target, unless one with its id is there already.
    pub(crate) fn add(&mut self, target: Target) -> TargetId {
        if let Some(known) = self.find(&target.id) {
            return known;
        }
        let id = TargetId::at(self.accounts.len());
        self.by_name.insert(target.id.clone(), id);
        self.accounts.push(Account {
            target,
            state: State::Open,
            iterations: 0,
            executions: 0,
            strategy: None,
            feasible: None,
            note: None,
            is_stepping_stone: false,
            disproved: None,
        });
        self.open += 1;
        id
    }

    /// Adds a target that only helps the search for others.
    pub(crate) fn add_stepping_stone(&mut self, target: Target) {
        if self.find(&target.id).is_none() {
            let id = self.add(target);
            self.accounts[id.index()].is_stepping_stone = true;
            self.stones.open += 1;
            self.stones.left += 1;
        }
    }

    pub(crate) fn withdraw_stepping_stones(&mut self) {
        for id in self.ids() {
            if self.account(id).is_stepping_stone {
                self.withdraw(id);
            }
        }
    }

    /// How many of the targets that get a row are open, and how many are covered.
    pub(crate) fn open_and_covered_rows(&self) -> (usize, usize) {
        (
            self.open - self.stones.open,
            self.covered - self.stones.covered,
        )
    }

    pub(crate) fn has(&self, wanted: impl Fn(&Target) -> bool) -> bool {
        self.accounts.iter().any(|account| wanted(&account.target))
    }

    /// The covered targets that get a row.
    pub(crate) fn covered_rows(&self) -> impl Iterator<Item = &Target> {
        let rows = self.accounts.iter().filter(|it| !it.is_stepping_stone);
        rows.filter(|it| it.state == State::Covered)
            .map(|it| &it.target)
    }

    pub(crate) fn find(&self, name: &str) -> Option<TargetId> {
        self.by_name.get(name).copied()
    }

    pub(crate) fn ids(&self) -> impl ExactSizeIterator<Item = TargetId> + use<> {
        (0..self.accounts.len()).map(TargetId::at)
    }

    pub(crate) fn account(&self, id: TargetId) -> &Account {
        &self.accounts[id.index()]
    }

    pub(crate) fn target(&self, id: TargetId) -> &Target {
        &self.account(id).target
    }

    pub(crate) fn is_open(&self, id: TargetId) -> bool {
        self.account(id).state == State::Open
    }

    pub(crate) fn is_covered(&self, id: TargetId) -> bool {
        self.account(id).state == State::Covered
    }

    pub(crate) fn open_count(&self) -> usize {
        self.open
    }

    pub(crate) fn covered_count(&self) -> usize {
        self.covered
    }

    /// How many targets will get a row.
    pub(crate) fn target_count(&self) -> usize {
        self.accounts.len() - self.withdrawn - self.stones.left
    }

    pub(crate) fn note(&mut self, id: TargetId, note: Reason) {
        self.accounts[id.index()].note = Some(note);
    }

    /// Records that the target can be reached, though no test does so yet.
    pub(crate) fn mark_feasible(&mut self, id: TargetId, why: Reason) {
        self.accounts[id.index()].feasible.get_or_insert(why);
    }

    /// Stops the search for a target that is feasible but lies beyond a bound.
    pub(crate) fn set_aside(&mut self, id: TargetId, why: Reason) {
        self.accounts[id.index()].feasible = Some(why);
        self.settle(id, State::GivenUp, None, self.account(id).executions);
    }

    pub(crate) fn withdraw(&mut self, id: TargetId) {
        self.settle(id, State::Withdrawn, None, 0);
    }

    /// Credits iterations that an earlier search or a step of this one has spent.
    pub(crate) fn add_iterations(&mut self, id: TargetId, count: u64) {
        self.accounts[id.index()].iterations += count;
    }

    pub(crate) fn settle(
        &mut self,
        id: TargetId,
        state: State,
        by: Option<StrategyName>,
        executions: u64,
    ) {
        let account = &mut self.accounts[id.index()];
        for (counted, count) in [
            (State::Open, &mut self.open),
            (State::Covered, &mut self.covered),
            (State::Withdrawn, &mut self.withdrawn),
        ] {
            *count = *count + usize::from(state == counted) - usize::from(account.state == counted);
        }
        if let (State::Infeasible(proof), State::Covered) = (&account.state, &state) {
            let remark = format!(
                "the test contradicts a proof, so it breaks an assumption or shows a fault in Pathlode: {proof}"
            );
            account.disproved = Some(Reason::Remark(remark));
        }
        if account.is_stepping_stone {
            let change =
                |counted| isize::from(state == counted) - isize::from(account.state == counted);
            let Stones {
                open,
                covered,
                left,
            } = &mut self.stones;
            *open = open.wrapping_add_signed(change(State::Open));
            *covered = covered.wrapping_add_signed(change(State::Covered));
            *left = left.wrapping_add_signed(-change(State::Withdrawn));
        }
        (account.state, account.strategy, account.executions) = (state, by, executions);
    }
}

impl FromIterator<Target> for GoalTable {
    fn from_iter<T: IntoIterator<Item = Target>>(targets: T) -> Self {
        let mut goals = Self::default();
        for target in targets {
            goals.add(target);
        }
        goals
    }
}
