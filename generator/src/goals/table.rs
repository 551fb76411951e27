//! The account of every target: how long it has been searched for, and what has become of it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Reason, StrategyName, Target, TargetId, TargetKind};
use crate::model::{Model, OutcomeId, SourceOutcomeId};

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
    role: Role,
    /// The first copy of its condition, which may be itself.
    pub first: TargetId,
    /// In a first copy, how many of all the copies are open, and how many covered.
    copies: [usize; 2],
    /// A proof that a run has since contradicted.
    pub disproved: Option<Reason>,
}

impl Account {
    /// Whether it gets neither a row nor a test.
    pub(crate) fn is_stepping_stone(&self) -> bool {
        self.role != Role::Row
    }

    /// For a first copy, whether its row is open, and whether it is covered.
    fn row_state(&self) -> [usize; 2] {
        let [open, covered] = self.copies;
        [open > 0 && covered == 0, covered > 0].map(usize::from)
    }
}

/// Why a target is in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Row,
    /// It gets no row, but the search goes on for it, since a crash or a target may lie behind it.
    Pursued,
    /// The same, but only if the input moves its comparison.
    Watched,
    /// It is searched for only on the way to other targets.
    SteppingStone,
}

/// All targets of one search.
#[derive(Default)]
pub(crate) struct GoalTable {
    accounts: Vec<Account>,
    by_name: FxHashMap<String, TargetId>,
    firsts: FxHashMap<SourceOutcomeId, TargetId>,
    /// The ways of MC/DC that take each outcome.
    ways: FxHashMap<OutcomeId, Vec<TargetId>>,
    /// If set, a target that is added gets a row only if the model's scope takes it in.
    within: Option<Arc<Model>>,
    open: usize,
    covered: usize,
    /// How many open targets keep the search going.
    pursued: usize,
    watched: Vec<TargetId>,
    rows: usize,
    /// How many of the rows are open, and how many covered.
    row_states: [usize; 2],
}

impl GoalTable {
    /// Each of `targets` gets a row, which it shares with the other copies of its condition.
    pub(crate) fn new(model: &Model, targets: Vec<Target>) -> Self {
        let mut goals = Self::default();
        for target in targets {
            let original = target.original(model);
            goals.insert(target, Role::Row, original);
        }
        goals
    }

    /// Holds the targets that come to light from now on to the scope of `model`.
    pub(crate) fn keep_within(&mut self, model: Arc<Model>) {
        self.within = Some(model);
    }

    /// Adds a target, unless one with its id is there already.
    pub(crate) fn add(&mut self, target: Target) -> TargetId {
        let role = match &self.within {
            Some(model) if !target.counts(model) => match target.kind.is_data_flow() {
                true => Role::SteppingStone,
                false => Role::Pursued,
            },
            _ => Role::Row,
        };
        self.add_as(target, role)
    }

    pub(crate) fn add_as(&mut self, target: Target, role: Role) -> TargetId {
        self.insert(target, role, None)
    }

    fn insert(&mut self, target: Target, role: Role, of: Option<SourceOutcomeId>) -> TargetId {
        if let Some(known) = self.find(&target.id) {
            return known;
        }
        let id = TargetId::at(self.accounts.len());
        self.by_name.insert(target.id.clone(), id);
        let way = (target.goal.in_a_row()).filter(|_| target.kind == TargetKind::Mcdc);
        for &outcome in way.unwrap_or_default() {
            self.ways.entry(outcome).or_default().push(id);
        }
        self.accounts.push(Account {
            target,
            state: State::Withdrawn,
            iterations: 0,
            executions: 0,
            strategy: None,
            feasible: None,
            note: None,
            role,
            first: of.map_or(id, |of| *self.firsts.entry(of).or_insert(id)),
            copies: [0, 0],
            disproved: None,
        });
        self.watched.extend((role == Role::Watched).then_some(id));
        self.settle(id, State::Open, None, 0);
        id
    }

    /// The ways of MC/DC that cannot be taken if `id` cannot be covered.
    pub(crate) fn ways_through(&self, id: TargetId) -> Vec<TargetId> {
        let outcome = self.target(id).goal.outcome();
        (outcome.and_then(|it| self.ways.get(&it).cloned())).unwrap_or_default()
    }

    pub(crate) fn withdraw_stepping_stones(&mut self) {
        for id in self.ids() {
            if self.account(id).is_stepping_stone() {
                self.withdraw(id);
            }
        }
    }

    /// How many rows are open, and how many are covered.
    pub(crate) fn open_and_covered_rows(&self) -> [usize; 2] {
        self.row_states
    }

    /// Whether a row's copy is open, or a target that is pursued.
    pub(crate) fn has_work(&self) -> bool {
        self.pursued > 0
    }

    pub(crate) fn open_watched(&self) -> impl Iterator<Item = &Target> {
        let open = self.watched.iter().filter(|&&id| self.is_open(id));
        open.map(|&id| self.target(id))
    }

    pub(crate) fn has(&self, wanted: impl Fn(&Target) -> bool) -> bool {
        self.accounts.iter().any(|account| wanted(&account.target))
    }

    /// The first copy of each covered row.
    pub(crate) fn covered_rows(&self) -> impl Iterator<Item = &Target> {
        let rows = self.ids().filter(|&id| self.has_covered_row(id));
        rows.map(|id| self.target(id))
    }

    /// Whether `id` is the first copy of a row of which any copy is covered.
    pub(crate) fn has_covered_row(&self, id: TargetId) -> bool {
        self.account(id).row_state()[1] > 0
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
        self.rows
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
        let change =
            |counted| isize::from(state == counted) - isize::from(account.state == counted);
        let [open, covered, withdrawn] =
            [State::Open, State::Covered, State::Withdrawn].map(change);
        if let (State::Infeasible(proof), State::Covered) = (&account.state, &state) {
            let remark = format!(
                "the test contradicts a proof, so it breaks an assumption or shows a fault in Pathlode: {proof}"
            );
            account.disproved = Some(Reason::Remark(remark));
        }
        (account.state, account.strategy, account.executions) = (state, by, executions);
        let (role, first) = (account.role, account.first);
        let shift = |count: &mut usize, by| *count = count.wrapping_add_signed(by);
        shift(&mut self.open, open);
        shift(&mut self.covered, covered);
        if matches!(role, Role::Row | Role::Pursued) {
            shift(&mut self.pursued, open);
        }
        if role == Role::Row {
            shift(&mut self.rows, if first == id { -withdrawn } else { 0 });
            let first = &mut self.accounts[first.index()];
            let before = first.row_state();
            shift(&mut first.copies[0], open);
            shift(&mut first.copies[1], covered);
            for (at, now) in first.row_state().into_iter().enumerate() {
                self.row_states[at] = self.row_states[at] + now - before[at];
            }
        }
    }
}
