//! The state that all strategies share: the subject, the archive of inputs and the goal table of targets.

mod archive;
mod conclusion;
mod contrast;
mod difference;
mod obstacle;
mod resume;
mod scheduler;
mod shrink;
mod strategy;
mod subject;
mod trials;

pub(crate) use strategy::{Step, Strategy};
pub use subject::Execution;
pub(crate) use subject::{Kill, Subject, loops_of_mutant};
pub(crate) use trials::Effect;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use pathlode_mutation::switches::Setting;
use rustc_hash::FxHashSet;

use crate::feedback::{Detail, Distance, End, Feedback};
use crate::goals::{Criterion, Reason, Standing, StrategyName, TargetId, TargetKind};
use crate::goals::{GoalTable, State};
use crate::model::{Model, OutcomeId};

use crate::{Random, Result, random};
use archive::Run;
pub(crate) use archive::{Archive, Entry};
pub(crate) use conclusion::{Conclusion, Test};
pub(crate) use difference::{Aspect, Care, Difference, legible};
pub(crate) use obstacle::Obstacles;
pub use scheduler::Progress;
pub(crate) use scheduler::{Member, schedule};

/// The limits of a search, and its seed.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub seed: u64,
    /// After this many iterations a target is given up.
    pub max_iterations: Option<u64>,
    pub max_time: Option<Duration>,
    /// None leaves it to each strategy.
    pub population: Option<usize>,
    /// Raised, as by Ctrl-C, to end the search with what it has.
    pub interrupt: Arc<AtomicBool>,
}

impl Settings {
    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }
}

/// One search of one subject.
pub(crate) struct Search<S: Subject> {
    pub model: Arc<Model>,
    pub subject: S,
    pub archive: Archive<S::Input>,
    pub goals: GoalTable,
    pub settings: Settings,
    /// Empty unless the targets are mutants.
    pub trails: trials::Trails<S::Input>,
    pub contrasts: contrast::Contrasts<S::Input>,
    /// The outcomes at which the runs that come nearest to changed code turn away.
    pub way: FxHashSet<OutcomeId>,
    /// Whether it goes on without targets of its own, to bring runs to a change in another binary.
    is_helping: bool,
    criteria: Vec<Box<dyn Criterion>>,
    /// What the criteria need of every run.
    detail: Detail,
    /// Inputs that become tests as they are, with their names.
    pinned: Vec<(String, Arc<Entry<S::Input>>)>,
    /// Who gets the credit for what happens now.
    strategy: StrategyName,
    executions: u64,
    cost: u64,
    started: Instant,
    last_find: Instant,
}

impl<S: Subject> Search<S> {
    pub(crate) fn new(
        model: Arc<Model>,
        subject: S,
        goals: GoalTable,
        criteria: Vec<Box<dyn Criterion>>,
        settings: Settings,
    ) -> Self {
        Self {
            archive: Archive::new(&model),
            trails: trials::trails(&goals),
            contrasts: contrast::Contrasts::default(),
            way: FxHashSet::default(),
            is_helping: false,
            detail: criteria
                .iter()
                .fold(Detail::COUNTS, |detail, c| detail.and(c.detail())),
            model,
            subject,
            goals,
            settings,
            criteria,
            pinned: Vec::new(),
            strategy: StrategyName::Seed,
            executions: 0,
            cost: 0,
            started: Instant::now(),
            last_find: Instant::now(),
        }
    }

    /// Runs inputs, and credits every target that any of them covers.
    pub(crate) fn run(&mut self, inputs: &[S::Input]) -> Result<Vec<Feedback>> {
        self.run_with(inputs, Detail::COUNTS)
    }

    /// Like [`Search::run`], with at least `detail` in the feedback.
    pub(crate) fn run_with(
        &mut self,
        inputs: &[S::Input],
        detail: Detail,
    ) -> Result<Vec<Feedback>> {
        let detail = detail.and(self.detail);
        if let Some(mut watch) = self.archive.take_watch(&self.model) {
            let changed = self
                .model
                .change()
                .into_iter()
                .flat_map(|it| &it.comparisons);
            changed.for_each(|it| watch[it.index()] = true);
            self.subject.watch(&watch);
        }
        let feedback = self.subject.run(inputs, detail)?;
        let mut found = Vec::new();
        for (input, feedback) in inputs.iter().zip(&feedback) {
            if detail.is_filtered() && feedback.functions.is_empty() && !feedback.end.is_failure() {
                (self.executions, self.cost) = (self.executions + 1, self.cost + 1);
                continue;
            }
            self.observe(input, feedback, detail, &mut found);
            if self.strategy == StrategyName::Seed && !feedback.end.is_failure() {
                self.attack(input, None)?;
            }
        }
        Ok(feedback)
    }

    /// Runs all of `inputs`, unless the search must stop.
    pub(crate) fn run_all(&mut self, mut inputs: &[S::Input]) -> Result<()> {
        while !inputs.is_empty() && !self.should_stop() {
            inputs = &inputs[self.run(inputs)?.len().max(1)..];
        }
        Ok(())
    }

    /// Runs an input, and keeps it in the corpus if it ends well, whether it does anything new or not.
    pub(crate) fn adopt(&mut self, input: S::Input) -> Result<Option<Arc<Entry<S::Input>>>> {
        let run = self.run(std::slice::from_ref(&input))?.pop();
        Ok(run.filter(|it| !it.end.is_failure()).map(|feedback| {
            self.archive.keep(Entry {
                size: self.subject.size(&input),
                execution: self.executions,
                input,
                feedback,
            })
        }))
    }

    /// Runs inputs on a mutant. Nothing is learnt from that of the subject.
    pub(crate) fn run_mutant(&mut self, inputs: &[S::Input], mutant: u32) -> Result<Vec<Feedback>> {
        let runs = self
            .subject
            .run(inputs, Detail::of(Setting::Mutant(mutant)))?;
        self.executions += runs.len() as u64;
        self.cost += runs.iter().map(|it| self.subject.cost(it)).sum::<u64>();
        Ok(runs)
    }

    /// Says who gets the credit from now on, and gives who had it.
    pub(crate) fn credit_to(&mut self, strategy: StrategyName) -> StrategyName {
        std::mem::replace(&mut self.strategy, strategy)
    }

    /// Runs an input that is to be a test as it is, like a mined run. Even if it crashes, it covers
    /// the mined path that it follows.
    pub(crate) fn pin(&mut self, name: String, input: S::Input) -> Result<End> {
        let feedback = self.subject.replay(&input, self.detail)?;
        let mut found = Vec::new();
        self.observe(&input, &feedback, self.detail, &mut found);
        if let End::Crashed(_) | End::Reported = feedback.end {
            found.retain(|&target| self.goals.target(target).kind == TargetKind::Mined);
            self.credit(&found);
        }
        let (size, end) = (self.subject.size(&input), feedback.end);
        let entry = Entry {
            input,
            feedback,
            execution: self.executions,
            size,
        };
        self.pinned.push((name, Arc::new(entry)));
        Ok(end)
    }

    /// Gives an input that failed a second run, in a fresh process and with its looser limits.
    pub(crate) fn retry(&mut self, input: &S::Input) -> Result<End> {
        let feedback = self.subject.replay(input, self.detail)?;
        if !feedback.end.is_failure() {
            self.observe(input, &feedback, self.detail, &mut Vec::new());
        }
        Ok(feedback.end)
    }

    fn observe(
        &mut self,
        input: &S::Input,
        feedback: &Feedback,
        detail: Detail,
        found: &mut Vec<TargetId>,
    ) {
        self.executions += 1;
        self.cost += self.subject.cost(feedback);
        self.find_covered(feedback, found);
        let size = self.subject.size(input);
        let mut run = Run {
            input,
            feedback,
            execution: self.executions,
            size,
            entry: None,
        };
        if feedback.end.is_failure() {
            for &target in found.iter() {
                self.goals.mark_feasible(target, Reason::OnlyByFailure);
            }
            self.archive.observe_failure(&mut run);
        } else {
            let covers = self.credit(found);
            self.archive
                .observe(&self.model, &mut run, covers, detail.operands);
        }
    }

    fn find_covered(&mut self, feedback: &Feedback, found: &mut Vec<TargetId>) {
        found.clear();
        for criterion in &mut self.criteria {
            criterion.covered(&self.model, feedback, &mut self.goals, found);
        }
    }

    /// Marks targets as covered, and says whether any was not before.
    fn credit(&mut self, targets: &[TargetId]) -> bool {
        let before = self.goals.covered_count();
        for &target in targets {
            if !matches!(
                self.goals.account(target).state,
                State::Covered | State::Withdrawn
            ) {
                self.goals
                    .settle(target, State::Covered, Some(self.strategy), self.executions);
                self.last_find = Instant::now();
            }
        }
        self.goals.covered_count() > before
    }

    /// The open targets that are worth aiming at: an outcome is so only once its branch has run.
    pub(crate) fn active(&self) -> Vec<TargetId> {
        let ids = self.goals.ids();
        ids.filter(|&id| self.goals.is_open(id) && self.is_in_reach(id))
            .collect()
    }

    /// The targets that a generation of blind or guided runs counts for; none if there is no point
    /// in one. Until some run has ended well nothing is in reach, so every open target counts.
    pub(crate) fn next_generation(&self) -> Option<Vec<TargetId>> {
        let mut scored = self.active();
        let keeps_looking =
            self.settings.max_iterations.is_none() || self.archive.corpus().is_empty();
        if scored.is_empty() && keeps_looking {
            scored.extend(self.goals.ids().filter(|&id| self.goals.is_open(id)));
        }
        (!scored.is_empty()).then_some(scored)
    }

    fn is_in_reach(&self, target: TargetId) -> bool {
        match self.goals.target(target).goal.in_a_row() {
            Some(&[outcome]) => self.archive.closest(outcome).is_some(),
            Some(&[first, _]) => self.archive.is_taken(first),
            _ => self.standing(target) != Standing::OutOfReach,
        }
    }

    /// How far the runs so far have come towards a target that is not a single outcome.
    pub(crate) fn standing(&self, target: TargetId) -> Standing {
        let standings = self
            .criteria
            .iter()
            .map(|criterion| criterion.standing(self.goals.target(target)));
        standings.max().unwrap_or(Standing::InReach)
    }

    /// Adds the judge of targets that a strategy makes for itself.
    pub(crate) fn add_criterion(&mut self, criterion: Box<dyn Criterion>) {
        self.detail = self.detail.and(criterion.detail());
        self.criteria.push(criterion);
    }

    /// Ends the search for a target whose iterations are spent.
    pub(crate) fn give_up(&mut self, target: TargetId) {
        self.goals
            .settle(target, State::GivenUp, None, self.executions);
    }

    /// How far a run was from a target.
    pub(crate) fn distance(&self, target: TargetId, run: &Feedback) -> Distance {
        let target = self.goals.target(target);
        let mut criteria = self.criteria.iter();
        let distance = criteria.find_map(|criterion| criterion.distance(&self.model, target, run));
        distance.unwrap_or(Distance::UNREACHED)
    }

    /// Records a proof. It is ignored for a target that a run has reached.
    pub(crate) fn prove_infeasible(&mut self, target: TargetId, proof: Reason) {
        let account = self.goals.account(target);
        if matches!(account.state, State::Open | State::GivenUp) && account.feasible.is_none() {
            let ways = self.goals.ways_through(target);
            let state = State::Infeasible(proof.clone());
            (self.goals).settle(target, state, Some(self.strategy), self.executions);
            for way in ways {
                self.prove_infeasible(way, proof.clone());
            }
        }
    }

    /// The random stream called `label`.
    pub(crate) fn stream(&self, label: &str) -> Random {
        random::stream(self.settings.seed, label)
    }

    /// How often the subject has run.
    pub(crate) fn executions(&self) -> u64 {
        self.executions
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Counts its time from `start`.
    pub(crate) fn count_from(&mut self, start: Instant) {
        self.started = start;
    }

    /// When the time is up, if it is limited.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.started.checked_add(self.settings.max_time?)
    }

    /// Whether the time is up or the user has asked to stop. A long step must look now and then.
    pub(crate) fn should_stop(&self) -> bool {
        self.is_interrupted()
            || self
                .deadline()
                .is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.settings.is_interrupted()
    }
}
