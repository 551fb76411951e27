//! The steps of a search that are particular to whole programs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use pathlode_miner::wording::counted;

use super::journal::Journal;
use super::late::Late;
use super::plan::{Plan, Planned};
use super::results::Results;
use super::{strategies, whole};
use crate::driver::pipeline::{Strategies, SubjectKind};
use crate::driver::request::{Context, Method, ProgramRequest};
use crate::emit::summary::Generated;
use crate::goals::cover::{Cover, Targets};
use crate::goals::{Reason, TargetKind, Verdict};
use crate::search::{Conclusion, Search};
use crate::subjects::program::{self, Program, ProgramInput};
use crate::{Error, Result};

/// What shrinking one test may cost, in ordinary runs.
const SHRINKING_COST: u64 = 400;

/// A job is one binary of one program.
pub(super) struct Searches<'a> {
    context: Context<'a>,
    wanted: &'a ProgramRequest,
    plan: &'a Plan,
    /// For each job, the positions of its program and of its binary in that.
    places: Vec<(usize, usize)>,
    /// How many of each program's starts, at their end, come from the output folder and have yet to run.
    kept: Vec<usize>,
    journals: HashMap<usize, Journal<'a>>,
    results: Results,
    late: &'a mut Late,
}

impl<'a> Searches<'a> {
    pub(super) fn new(
        context: Context<'a>,
        wanted: &'a ProgramRequest,
        plan: &'a Plan,
        kept: Vec<usize>,
        late: &'a mut Late,
    ) -> Self {
        let programs = plan.programs.iter().enumerate();
        Self {
            places: Vec::from_iter(
                programs.flat_map(|(at, it)| (0..it.parts.len()).map(move |part| (at, part))),
            ),
            context,
            wanted,
            plan,
            kept,
            late,
            journals: HashMap::new(),
            results: Results::default(),
        }
    }

    /// Results that lack a program's earlier tests must not replace those that have them.
    pub(super) fn finish(self) -> Result<Results> {
        match self.kept.iter().all(|&it| it == 0) {
            true => Ok(self.results),
            false => Err(Error::Interrupted),
        }
    }

    fn program(&self, job: usize) -> &'a Planned {
        &self.plan.programs[self.places[job].0]
    }

    /// Makes tests of the recorded runs. If they end otherwise than they did, the search will
    /// explore some error path of the program, and the user should know.
    fn pin_recorded(&self, job: usize, search: &mut Search<Program>) -> Result<()> {
        let (recorded, mut changed) = (&self.program(job).recorded, Vec::new());
        for test in recorded {
            let end = search.pin(test.name.clone(), test.input.clone())?;
            if let Some((then, now)) = test.status.zip(end.status())
                && then != now
            {
                changed.push(format!("{} with status {now}, not {then}", test.name));
            }
        }
        if let Some(example) = changed.first().filter(|_| self.places[job].1 == 0) {
            self.context.warn(format!(
                "{} of {} ended differently when run again ({example}): the program may need its \
                 environment, or what the sandbox refuses, such as the network or a file elsewhere",
                changed.len(),
                counted(recorded.len(), "recorded run"),
            ));
        }
        Ok(())
    }

    /// Whether made-up options and variables may be tried, for the reasons of what is left.
    fn names_needs(&self, search: &Search<Program>) -> bool {
        let request = self.context.request;
        matches!(request.cover, Cover::Branches)
            && request.against.is_none()
            && request.method == Method::Auto
            && request.execution.sandboxed
            && !self.wanted.measure
            && !search.is_interrupted()
    }
}

impl SubjectKind for Searches<'_> {
    type Subject = Program;
    const START_UP: Option<Duration> = Some(Duration::from_secs(2));

    fn start(&mut self, job: usize, targets: &Targets) -> Result<Program> {
        let planned = self.program(job);
        let mut program = Program::new(targets, planned.options.clone(), &planned.starts)?;
        if self.wanted.varied.arguments && self.places[job].1 == 0 {
            let options = counted(program.options()?.len(), "option");
            (self.context).note(format!("Learned {options} from the program"));
        }
        Ok(program)
    }

    fn run_seeds(&mut self, job: usize, search: &mut Search<Program>) -> Result<()> {
        let (planned, (position, part)) = (self.program(job), self.places[job]);
        for id in search.goals.ids() {
            let account = search.goals.account(id);
            let outcome = account.target.goal.outcome();
            let was_taken =
                outcome.is_some_and(|outcome| part == 0 && planned.taken.contains(&outcome));
            if was_taken && !account.is_stepping_stone() || account.target.kind == TargetKind::Mined
            {
                search.goals.mark_feasible(id, Reason::NotFoundAgain);
            }
        }
        if part == 0 || !planned.is_spared {
            self.pin_recorded(job, search)?;
        }
        if !self.wanted.measure
            && let left @ 1.. = program::run_seeds(search, &planned.starts, self.kept[position])?
            && !search.is_interrupted()
            && part == 0
            && left > planned.recorded.len()
        {
            let left = counted(left - planned.recorded.len(), "starting input");
            (self.context).warn(format!("time ran out before {left} had run"));
        }
        search.contrast_all(&planned.starts[planned.starts.len() - self.kept[position]..])?;
        if part + 1 == planned.parts.len() {
            self.kept[position] = 0;
        }
        let deadline = search.deadline();
        search.subject.stop_at(deadline);
        self.journals
            .insert(job, Journal::new(self.context, search));
        Ok(())
    }

    fn strategies(&self, search: &mut Search<Program>, targets: &Targets) -> Strategies<Program> {
        match self.wanted.measure {
            true => Vec::new(),
            false => strategies::choose(search, targets, self.context.request.method),
        }
    }

    fn after_step(&mut self, job: usize, search: &Search<Program>) -> Result<()> {
        if let Some(journal) = self.journals.get_mut(&job) {
            journal.update(search);
        }
        match self.late.calls_for_restart(self.context, self.plan, search) {
            true => Err(Error::Interrupted),
            false => Ok(()),
        }
    }

    fn conclude(
        &mut self,
        job: usize,
        search: &mut Search<Program>,
        generated: &mut Generated,
    ) -> Result<Conclusion<ProgramInput>> {
        if self.names_needs(search) {
            program::name_needs(search)?;
        }
        self.results.triage.join(program::triage(search)?);
        // The tests for its program's other binaries may do for this one.
        let run_as = &self.program(job).run_as;
        for (name, input) in self
            .results
            .generated
            .iter()
            .filter(|it| it.1.run_as == *run_as)
        {
            search.pin(name.clone(), input.clone())?;
        }
        let recorded = self.plan.programs.iter().flat_map(|it| &it.recorded);
        let recorded: HashSet<&str> = recorded.map(|test| &*test.name).collect();
        let names = (1..).map(|number| format!("test-{number:03}"));
        let mut names = names.filter(|name| !recorded.contains(&**name) && !self.results.has(name));
        let mut conclusion =
            search.conclude(SHRINKING_COST, |_| names.next().unwrap_or_default())?;
        for row in conclusion.rows.iter_mut().filter(|_| self.wanted.measure) {
            let was_run =
                |reason: &Reason| matches!(reason, Reason::OnlyByFailure | Reason::NotReproduced);
            if row.verdict != Some(Verdict::Covered) && !row.reasons.iter().any(was_run) {
                row.reasons = vec![Reason::NotSearched];
            }
        }
        let reasons = conclusion.rows.iter_mut().flat_map(|row| &mut row.reasons);
        for reason in reasons.filter(|it| **it == Reason::NotReproduced && search.is_interrupted())
        {
            *reason = Reason::Interrupted;
        }
        self.results
            .add(search, &conclusion.tests, |name| recorded.contains(name))?;
        let is_first = self
            .plan
            .parts()
            .position(|it| Arc::ptr_eq(&it.model, &search.model))
            == Some(job);
        whole::note_unentered(
            search,
            &conclusion.tests,
            is_first,
            &mut generated.exhibits.untested,
        );
        Ok(conclusion)
    }
}
