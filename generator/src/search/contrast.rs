//! Tries inputs on the older build, and makes small, confirms and credits those that differ there.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::difference::{Care, Difference};
use super::{Search, Subject, Test};
use crate::Result;
use crate::feedback::{Detail, End, Feedback};
use crate::goals::patch::{Place, difference_elsewhere};
use crate::goals::{Reason, Role, State, TargetId, TargetKind, Verdict};

/// So many comparisons may go into making one input small. One with a hang counts as `HANG_COST`.
const SHRINKING_TRIALS: u64 = 900;
const HANG_COST: u64 = 300;

/// An input on which the builds have differed in a thorough comparison.
pub(crate) struct Found<I> {
    pub input: I,
    pub difference: Difference,
    /// The targets that it is the first for.
    pub targets: Vec<TargetId>,
    /// All whose changed code it runs.
    pub suspects: Vec<TargetId>,
    /// Whether the search ended while it was being made small.
    is_cut_short: bool,
}

pub(crate) struct Contrasts<I> {
    pub found: Vec<Found<I>>,
    /// The targets whose changed code some compared input has run.
    reached: FxHashSet<TargetId>,
    /// How many differences have come to nothing new, and how many are passed over for that.
    repeats: u32,
    skips: u32,
}

impl<I> Default for Contrasts<I> {
    fn default() -> Self {
        Self {
            found: Vec::new(),
            reached: FxHashSet::default(),
            repeats: 0,
            skips: 0,
        }
    }
}

impl<S: Subject> Search<S> {
    /// The targets of kind `difference`, each with its changed code.
    pub(crate) fn difference_targets(&self) -> impl Iterator<Item = (TargetId, &Place)> {
        let place = |id| {
            let target = self.goals.target(id);
            (target.kind == TargetKind::Difference).then_some((id, target.goal.opaque()?))
        };
        self.goals.ids().filter_map(place)
    }

    /// Those that a difference in this run would count for.
    fn suspects(&self, run: &Feedback) -> Vec<TargetId> {
        let (entered, whole): (Vec<_>, Vec<_>) = (self.difference_targets())
            .filter(|it| it.1.is_whole || it.1.is_entered_by(run))
            .partition(|it| !it.1.is_whole);
        let suspects = if entered.is_empty() { whole } else { entered };
        suspects.into_iter().map(|it| it.0).collect()
    }

    /// Runs inputs on the older build, if the subject can do that quickly.
    pub(crate) fn run_old(&mut self, inputs: &[S::Input], detail: Detail) -> Result<Vec<Feedback>> {
        let runs = self.subject.run_old(inputs, detail)?;
        self.executions += runs.len() as u64;
        self.cost += runs.iter().map(|it| self.subject.cost(it)).sum::<u64>();
        Ok(runs)
    }

    /// Compares the builds on each of the inputs that an earlier search has kept.
    pub(crate) fn contrast_all(&mut self, inputs: &[S::Input]) -> Result<()> {
        if self.model.change().is_none() {
            return Ok(());
        }
        for input in inputs.chunks(1) {
            if let Some(run) = self.subject.run(input, Detail::COUNTS)?.first() {
                self.contrast(&input[0], run)?;
            }
        }
        Ok(())
    }

    /// Compares the builds on an input that has made `run`, unless nothing open could come of that.
    pub(crate) fn contrast(&mut self, input: &S::Input, run: &Feedback) -> Result<()> {
        // Earlier tests are replayed with no time at all.
        let is_late = self.should_stop() && self.settings.max_time != Some(Duration::ZERO);
        if self.difference_targets().next().is_none() || is_late || self.is_interrupted() {
            return Ok(());
        }
        let mut open = self.suspects(run);
        let is_elsewhere = open.is_empty();
        open.retain(|&it| !self.goals.is_covered(it));
        if open.is_empty() && !is_elsewhere {
            return Ok(());
        }
        let entered = self
            .difference_targets()
            .filter(|it| it.1.is_entered_by(run));
        let entered = Vec::from_iter(entered.map(|it| it.0));
        self.contrasts.reached.extend(entered);
        let input = (self.subject.as_test(input, false)).unwrap_or_else(|| input.clone());
        self.executions += 2;
        self.cost += 2 * (S::TRIAL_COST + self.subject.cost(run));
        let Some(difference) = self.subject.compare(&input, Care::Quick)? else {
            return Ok(());
        };
        if self.is_known(&difference) || self.contrasts.skips > 0 {
            self.contrasts.skips = self.contrasts.skips.saturating_sub(1);
            return Ok(());
        }
        let found = self.establish(input, difference, &open)?;
        match found.filter(|it| !self.is_known(&it.difference)) {
            Some(found) => self.accept(found),
            None => {
                self.contrasts.repeats += 1;
                self.contrasts.skips = self.contrasts.repeats.saturating_sub(2).pow(2);
            }
        }
        Ok(())
    }

    fn is_known(&self, difference: &Difference) -> bool {
        let mut found = self.contrasts.found.iter();
        // A status says too little to tell one cause from another.
        difference.aspects.iter().any(|it| it.what != "status")
            && found.any(|it| it.difference == *difference)
    }

    /// Confirms a difference, and then again on the smallest input that runs one of `open`.
    fn establish(
        &mut self,
        input: S::Input,
        seen: Difference,
        open: &[TargetId],
    ) -> Result<Option<Found<S::Input>>> {
        let Some(difference) = self.subject.compare(&input, Care::Thorough)? else {
            self.cost += S::TRIAL_COST * if seen.is_hang() { HANG_COST } else { 8 };
            return Ok(None);
        };
        let Some(run) = self
            .subject
            .run(std::slice::from_ref(&input), Detail::COUNTS)?
            .pop()
        else {
            return Ok(None);
        };
        let mut found = Found {
            suspects: self.suspects(&run),
            targets: Vec::new(),
            is_cut_short: false,
            input,
            difference,
        };
        self.minimise(&mut found, open, self.deadline())?;
        found.is_cut_short = self.should_stop();
        Ok(Some(found))
    }

    /// The result still runs one of `kept`, if there are any.
    fn minimise(
        &mut self,
        found: &mut Found<S::Input>,
        kept: &[TargetId],
        deadline: Option<Instant>,
    ) -> Result<()> {
        let (manner, mut suspects) = (found.difference.manner(), None);
        let differs = |search: &mut Self, input: &S::Input, run: &mut Feedback| {
            let own = search.suspects(run);
            if !kept.is_empty() && !kept.iter().any(|it| own.contains(it)) {
                return Ok((false, 0));
            }
            let difference = search.subject.compare(input, Care::Quick)?;
            let is_hang = difference.as_ref().is_some_and(Difference::is_hang);
            let is_good = difference.is_some_and(|it| it.manner() == manner);
            if is_good {
                suspects = Some(own);
            }
            Ok((is_good, S::TRIAL_COST * if is_hang { HANG_COST } else { 1 }))
        };
        let budget = SHRINKING_TRIALS * S::TRIAL_COST;
        let small = self.shrink_while(found.input.clone(), budget, deadline, differs)?;
        if let Some(suspects) = suspects
            && let Some(difference) = self.subject.compare(&small, Care::Thorough)?
        {
            (found.input, found.difference, found.suspects) = (small, difference, suspects);
        }
        Ok(())
    }

    fn accept(&mut self, mut found: Found<S::Input>) {
        if found.suspects.is_empty() {
            (found.suspects).push(self.goals.add_as(difference_elsewhere(), Role::Row));
        }
        let suspects = found.suspects.iter().copied();
        found.targets = suspects.filter(|&it| !self.goals.is_covered(it)).collect();
        if self.credit(&found.targets) {
            self.contrasts.found.push(found);
        }
    }

    /// One without a name for each difference whose input makes a test of the new build.
    pub(super) fn tests_of_differences(&mut self) -> Result<Vec<Test<S::Input>>> {
        let (mut all, mut tests) = (std::mem::take(&mut self.contrasts.found), Vec::new());
        let deadline = self.shrinking_deadline();
        for found in &mut all {
            if std::mem::take(&mut found.is_cut_short) && found.targets.len() == 1 {
                self.minimise(found, &found.targets.clone(), deadline)?;
            }
            let end = found.difference.ends[1];
            if end == End::Hung || end.is_failure() && !S::TESTS_MAY_CRASH {
                continue;
            }
            let feedback = self.subject.replay(&found.input, self.detail)?;
            let is_void = feedback.truncated && feedback.functions.is_empty();
            let ends_alike = feedback.end.is_failure() == end.is_failure();
            if !is_void && feedback.end != End::Hung && (ends_alike || S::TESTS_MAY_CRASH) {
                tests.push(Test {
                    name: String::new(),
                    input: found.input.clone(),
                    targets: found.targets.clone(),
                    feedback,
                });
            }
        }
        self.contrasts.found = all;
        Ok(tests)
    }

    /// The verdict on a difference that is neither found nor ruled out.
    pub(super) fn judge_difference(&self, id: TargetId, unfinished: &Reason) -> (Verdict, Reason) {
        let account = self.goals.account(id);
        let reason = match account.state {
            _ if !self.contrasts.reached.contains(&id) && self.executions > 0 => {
                Reason::Remark("no input has run the changed code".to_owned())
            }
            State::GivenUp => {
                let spent = format!("no difference in {} iterations", account.iterations);
                return (Verdict::LikelyInfeasible, Reason::Remark(spent));
            }
            _ => return (Verdict::Unknown, unfinished.clone()),
        };
        match unfinished {
            Reason::NothingLeftToTry => (Verdict::Unknown, reason),
            _ => (
                Verdict::Unknown,
                Reason::Remark(format!("{unfinished}; {reason}")),
            ),
        }
    }
}
