//! Ends a search: picks few tests, shrinks them, replays them, and gives each target its verdict.

use std::sync::Arc;

use pathlode_miner::cover::{Candidate, minimal_cover};
use rustc_hash::FxHashMap;

use super::obstacle::Obstacles;
use super::{Entry, Search, Subject};
use crate::Result;
use crate::feedback::{End, Feedback};
use crate::goals::{Reason, Row, Standing, State, TargetId, TargetKind, Verdict};
use crate::model::OutcomeId;

/// How many other inputs are replayed for a target whose test did not reach it again.
const SPARE_TESTS: usize = 3;

/// After fewer runs, it says nothing that a comparison has always had the same operands.
const TELLING_RUNS: u64 = 1000;

/// A stored input, with what its replay did.
#[derive(Debug)]
pub(crate) struct Test<I> {
    pub name: String,
    pub input: I,
    pub feedback: Feedback,
    /// The targets whose rows name this test, each as its first copy.
    pub targets: Vec<TargetId>,
}

/// The result of a search.
#[derive(Debug)]
pub(crate) struct Conclusion<I> {
    pub tests: Vec<Test<I>>,
    /// In the goal table's order, one for each copy of a condition.
    pub rows: Vec<Row>,
}

/// An entry of the archive that may become a test.
struct Contender<I> {
    entry: Arc<Entry<I>>,
    /// Only a pinned entry has one yet.
    name: Option<String>,
    targets: Vec<u32>,
}

impl<S: Subject> Search<S> {
    /// Shrinks each test within `shrink_budget` runs. `name` is given the number of each generated
    /// test, from 1.
    pub(crate) fn conclude(
        &mut self,
        shrink_budget: u64,
        mut name: impl FnMut(usize) -> String,
    ) -> Result<Conclusion<S::Input>> {
        let unfinished = self.why_unfinished();
        self.criteria
            .iter_mut()
            .for_each(|criterion| criterion.stop_growing());
        self.goals.withdraw_stepping_stones();
        let mut tests = self.confirmed_tests(shrink_budget)?;
        tests.extend(self.tests_of_differences()?);
        let generated = tests.iter_mut().filter(|test| test.name.is_empty());
        for (position, test) in generated.enumerate() {
            test.name = name(position + 1);
        }
        let mut test_of = vec![None; self.goals.ids().len()];
        for test in &tests {
            for target in &test.targets {
                test_of[target.index()] = Some(test);
            }
        }
        let obstacles = Obstacles::new(self);
        // The copy that was covered first gets the credit for all.
        let mut finder = FxHashMap::default();
        let mut covered = Vec::from_iter(self.goals.ids().filter(|&id| self.goals.is_covered(id)));
        covered.sort_by_key(|&id| {
            let account = self.goals.account(id);
            (account.disproved.is_none(), account.executions)
        });
        for id in covered {
            finder.entry(self.goals.account(id).first).or_insert(id);
        }
        let row = |id: TargetId| {
            let first = self.goals.account(id).first;
            let test = test_of[first.index()];
            match finder.get(&first).filter(|&&it| it != id && test.is_some()) {
                Some(&finder) => (self.row(finder, test, &unfinished, &obstacles))
                    .named_as(&Row::listing(&self.model, self.goals.target(id))),
                None => self.row(id, test, &unfinished, &obstacles),
            }
        };
        let is_left = |&id: &TargetId| self.goals.account(id).state != State::Withdrawn;
        let rows = self.goals.ids().filter(is_left).map(row).collect();
        Ok(Conclusion { tests, rows })
    }

    fn why_unfinished(&self) -> Reason {
        if self.is_interrupted() {
            Reason::Interrupted
        } else if self.should_stop() {
            Reason::TimeRanOut
        } else {
            Reason::NothingLeftToTry
        }
    }

    fn confirmed_tests(&mut self, shrink_budget: u64) -> Result<Vec<Test<S::Input>>> {
        let contenders = self.contenders();
        let candidates: Vec<Candidate<'_>> = contenders
            .iter()
            .map(|contender| Candidate {
                features: &contender.targets,
                cost: contender.entry.size as u64,
                pinned: contender.name.is_some(),
            })
            .collect();
        let mut chosen = minimal_cover(&candidates);
        chosen.sort_unstable();

        let deadline = self.shrinking_deadline();
        let mut confirmed = vec![false; self.goals.ids().len()];
        let mut tests = Vec::new();
        for Contender {
            entry,
            name,
            targets,
        } in chosen.into_iter().map(|index| &contenders[index])
        {
            let mut input = entry.input.clone();
            let is_mined = |&it: &u32| self.goals.target(TargetId(it)).kind == TargetKind::Mined;
            // It was pinned in a fresh process, and all that it stands for has been recorded too.
            if let Some(name) = name
                .clone()
                .filter(|_| self.trails.is_empty() && targets.iter().all(is_mined))
                .filter(|_| self.subject.as_test(&input, true).is_none())
            {
                let new = targets
                    .iter()
                    .filter(|&&it| !std::mem::replace(&mut confirmed[it as usize], true));
                let (feedback, targets) = (
                    entry.feedback.clone(),
                    new.map(|&it| TargetId(it)).collect(),
                );
                tests.push(Test {
                    name,
                    input,
                    feedback,
                    targets,
                });
                continue;
            }
            if name.is_none() {
                let own: Vec<u32> = targets
                    .iter()
                    .copied()
                    .filter(|&t| !confirmed[t as usize])
                    .collect();
                if own.is_empty() {
                    continue;
                }
                input = self.shrink(input, shrink_budget, deadline, &own)?;
            }
            tests.extend(self.confirm(input, name.clone(), targets, &mut confirmed)?);
        }
        let mut tried = vec![false; contenders.len()];
        for target in self.goals.ids().take(confirmed.len()) {
            if confirmed[target.index()] || !self.goals.has_covered_row(target) {
                continue;
            }
            let spares = contenders.iter().enumerate().filter(|(_, contender)| {
                contender.name.is_none() && contender.targets.binary_search(&target.0).is_ok()
            });
            for (index, spare) in spares.take(SPARE_TESTS) {
                if !confirmed[target.index()] && !std::mem::replace(&mut tried[index], true) {
                    tests.extend(self.confirm(
                        spare.entry.input.clone(),
                        None,
                        &spare.targets,
                        &mut confirmed,
                    )?);
                }
            }
        }
        Ok(tests)
    }

    fn contenders(&mut self) -> Vec<Contender<S::Input>> {
        let pinned = self
            .pinned
            .iter()
            .map(|(name, entry)| (Some(name.clone()), entry.clone()));
        let found = self
            .archive
            .corpus()
            .iter()
            .map(|entry| (None, entry.clone()));
        let entries: Vec<_> = pinned.chain(found).collect();
        let contender = |(name, entry): (Option<String>, Arc<Entry<S::Input>>)| Contender {
            targets: self.targets_of(&entry.feedback, name.is_some()),
            entry,
            name,
        };
        entries.into_iter().map(contender).collect()
    }

    /// The targets, in ascending order, that a test with this run would count for.
    pub(super) fn targets_of(&mut self, run: &Feedback, pinned: bool) -> Vec<u32> {
        let mut found = Vec::new();
        self.find_covered(run, &mut found);
        found.retain(|&target| {
            let is_mined = self.goals.target(target).kind == TargetKind::Mined;
            self.goals.is_covered(target)
                && match run.end {
                    End::Exited(_) => true,
                    End::Crashed(_) | End::Reported => pinned && is_mined,
                    End::Hung => false,
                }
        });
        (found.iter_mut()).for_each(|target| *target = self.goals.account(*target).first);
        found.sort_unstable();
        found.dedup();
        found.into_iter().map(|target| target.0).collect()
    }

    /// Replays an input, and makes it a test if it is pinned or is the first to confirm a target.
    fn confirm(
        &mut self,
        input: S::Input,
        name: Option<String>,
        expected: &[u32],
        confirmed: &mut Vec<bool>,
    ) -> Result<Option<Test<S::Input>>> {
        let input = self
            .subject
            .as_test(&input, name.is_some())
            .unwrap_or(input);
        let mut feedback = self.subject.replay(&input, self.detail)?;
        let open = expected
            .iter()
            .copied()
            .filter(|&it| confirmed.get(it as usize) != Some(&true));
        self.add_kills(&input, &mut feedback, &Vec::from_iter(open), false)?;
        if !feedback.end.is_failure() {
            let mut found = Vec::new();
            self.find_covered(&feedback, &mut found);
            self.credit(&found);
        }
        let mut targets = self.targets_of(&feedback, name.is_some());
        confirmed.resize(self.goals.ids().len(), false);
        targets.retain(|&target| !std::mem::replace(&mut confirmed[target as usize], true));
        let targets: Vec<TargetId> = targets.into_iter().map(TargetId).collect();
        let is_needed = name.is_some() || !targets.is_empty();
        Ok(is_needed.then(|| Test {
            name: name.unwrap_or_default(),
            input,
            feedback,
            targets,
        }))
    }

    fn row(
        &self,
        id: TargetId,
        test: Option<&Test<S::Input>>,
        unfinished: &Reason,
        obstacles: &Obstacles,
    ) -> Row {
        let account = self.goals.account(id);
        let (verdict, reason) = match test {
            Some(_) => (Verdict::Covered, None),
            None => {
                let (verdict, reason) = self.judge(id, unfinished);
                (verdict, Some(reason))
            }
        };
        let undecided = matches!(verdict, Verdict::LikelyInfeasible | Verdict::Unknown);
        let note = account
            .note
            .clone()
            .filter(|_| undecided != (account.target.kind == TargetKind::Mutant));
        let restated = test.and_then(|test| {
            self.criteria
                .iter()
                .find_map(|criterion| criterion.restate(&account.target, &test.feedback))
        });
        Row {
            verdict: Some(verdict),
            test: test.map(|test| test.name.clone()),
            strategy: account.strategy.filter(|_| !undecided),
            iterations: account.iterations,
            executions: if account.state == State::Open {
                self.executions
            } else {
                account.executions
            },
            reasons: reason
                .into_iter()
                .chain(self.survival(id).filter(|_| undecided))
                .chain(note)
                .chain(account.disproved.clone())
                .collect(),
            obstacle: (self.next_outcome(id))
                .and_then(|outcome| obstacles.before(self, outcome))
                .filter(|_| undecided && account.feasible != Some(Reason::OnlyByFailure)),
            ..Row::listing(&self.model, restated.as_ref().unwrap_or(&account.target))
        }
    }

    /// The verdict on a target that has no test.
    fn judge(&self, id: TargetId, unfinished: &Reason) -> (Verdict, Reason) {
        let account = self.goals.account(id);
        let is_mutant = account.target.kind == TargetKind::Mutant;
        let reason = match (&account.state, &account.feasible) {
            (State::Covered, _) => Reason::NotReproduced,
            (_, Some(feasible)) => feasible.clone(),
            (State::Infeasible(proof), _) => return (Verdict::Infeasible, proof.clone()),
            (State::GivenUp, _) if is_mutant && self.survival(id) != Some(Reason::NeverReached) => {
                let spent = format!("not killed in {} iterations", account.iterations);
                return (Verdict::LikelyInfeasible, Reason::Remark(spent));
            }
            _ if is_mutant => unfinished.clone(),
            _ if account.target.kind == TargetKind::Difference => {
                return self.judge_difference(id, unfinished);
            }
            _ if !self.is_in_reach(id) => Reason::NeverReached,
            _ if account.iterations > 0 && self.never_moved(id) => Reason::NeverMoved,
            (State::GivenUp, _) => {
                return (
                    Verdict::LikelyInfeasible,
                    Reason::IterationsSpent(account.iterations),
                );
            }
            _ => unfinished.clone(),
        };
        (Verdict::Unknown, reason)
    }

    /// The outcome that stands before a target, or else the one that it is.
    fn next_outcome(&self, id: TargetId) -> Option<OutcomeId> {
        match self.standing(id) {
            Standing::Behind(outcome) => Some(outcome),
            _ => self.goals.target(id).goal.outcome(),
        }
    }

    fn never_moved(&self, id: TargetId) -> bool {
        let outcome = self.next_outcome(id);
        let comparison = outcome.and_then(|outcome| self.model.branch_of(outcome).comparison);
        self.subject.has_fixed_surroundings()
            && self.executions >= TELLING_RUNS
            && comparison.is_some_and(|comparison| !self.archive.has_moved(comparison))
    }
}
