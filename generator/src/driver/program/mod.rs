//! Searches a whole program, and writes a suite for it.

mod journal;
mod libraries;
mod mined;
mod plan;
mod seeds;
mod strategies;
mod whole;

use std::collections::HashSet;

use pathlode_miner::wording::counted;
use pathlode_tracer::output::OutputFolder;
use pathlode_tracer::suite::{Suite, join_words};

use super::earlier::Earlier;
use super::pipeline::{self, Job, Strategies, SubjectKind};
use super::request::{Context, Origin, ProgramRequest};
use super::tally::withdraw_proof;
use crate::Result;
use crate::emit::suite::{UNCONFIRMED, write_failures, write_inputs, write_suite};
use crate::emit::summary::{Fingerprint, Generated};
use crate::error::RequestError;
use crate::goals::cover::Targets;
use crate::goals::{Reason, TargetKind, Verdict, copies};
use crate::search::{Conclusion, Search, Test};
use crate::subjects::program::{self, Failure, Options, Program, ProgramInput};
use journal::Journal;
pub(super) use journal::remove_journals;
use plan::{Plan, Recorded};
pub(super) use seeds::files_in as seed_files;

/// What shrinking one test may cost, in ordinary runs.
const SHRINKING_COST: u64 = 400;

pub(super) fn targets(context: Context, wanted: &ProgramRequest) -> Result<Vec<Targets>> {
    Ok(plan(context, wanted)?.parts)
}

pub(super) fn generate(context: Context, wanted: &ProgramRequest) -> Result<Generated> {
    let (plan, folder) = (plan(context, wanted)?, &context.request.output);
    let mut starts = seeds::starts(context, &wanted.seeds, &plan.starts)?;
    let (earlier, given) = (
        Earlier::to_resume(context.request, &plan.build())?,
        starts.len(),
    );
    if earlier.is_some() {
        starts.extend(seeds::kept_in(folder)?);
    }
    if context.request.resume {
        starts.extend(journal::recover(context));
    }
    if starts.len() > given {
        context.note(format!("Going on from {}", folder.display()));
    }
    let model = &plan.parts[0].model;
    let fingerprint = Fingerprint::new(context.request, model.binary(), model.own_code())?;
    let job = |(index, targets): (usize, &Targets)| {
        let library = targets
            .model
            .binary()
            .path()
            .file_name()
            .filter(|_| index > 0);
        Job::new(
            library.map_or("generate".into(), |it| it.display().to_string()),
            targets.clone(),
        )
    };
    let mut jobs = Vec::from_iter(plan.parts.iter().enumerate().map(job));
    if let Some(mut earlier) = earlier {
        let has_proofs = (earlier.rows.iter()).any(|row| row.verdict == Some(Verdict::Infeasible));
        if has_proofs && !earlier.holds(|then| then.premises == fingerprint.premises) {
            context.note(format!(
                "{}, so its infeasible rows are proved again",
                earlier.why_stale()
            ));
            earlier.rows.iter_mut().for_each(withdraw_proof);
        }
        for job in &mut jobs {
            job.rows = copies::spread(earlier.rows.clone(), job.targets.listing());
        }
    }
    context.save(|output| {
        let mut program = WholeProgram {
            context,
            wanted,
            output,
            plan,
            kept: starts.len() - given,
            starts,
            journal: None,
            found: Found::default(),
        };
        let is_done = |it: &WholeProgram| it.found.written.is_some();
        let mut generated = pipeline::run_in_order(context, &mut program, &mut jobs, is_done)?;
        generated.summary.tests = program.found.written.unwrap_or(0);
        generated.before = whole::covered_before(&program.plan, &generated.rows);
        if context.request.shard.is_none() && context.request.targets.is_none() {
            let note = whole::coverage_note(&generated.before, &generated.rows);
            generated.notes.splice(..0, note);
        }
        generated.summary.fingerprint = Some(fingerprint);
        Ok(generated)
    })
}

fn plan(context: Context, wanted: &ProgramRequest) -> Result<Plan> {
    let request = context.request;
    let mut plan = match &wanted.origin {
        Origin::Command { program, arguments } => Plan::for_command(context, program, arguments)?,
        Origin::Mined {
            runs,
            moved_to,
            fresh,
        } => mined::plan(context, runs, moved_to.as_deref(), *fresh)?,
    };
    if let Some(suite) = &wanted.suite {
        let tests = Suite::read(suite)?.tests;
        plan.recorded = tests.iter().map(seeds::recorded).collect::<Result<_>>()?;
        if plan.recorded.is_empty() {
            return Err(RequestError::EmptySuite(suite.clone()).into());
        }
        plan.starts = plan.recorded.iter().map(Recorded::start).collect();
    } else if wanted.measure && matches!(wanted.origin, Origin::Command { .. }) {
        plan.recorded = vec![Recorded {
            name: "command".into(),
            input: plan.starts[0].clone(),
            status: None,
        }];
    }
    request.select(&mut Vec::from_iter(&mut plan.parts))?;
    Ok(plan)
}

struct WholeProgram<'a> {
    context: Context<'a>,
    wanted: &'a ProgramRequest,
    output: &'a OutputFolder,
    plan: Plan,
    starts: Vec<ProgramInput>,
    /// How many of those, at their end, come from the output folder.
    kept: usize,
    journal: Option<Journal<'a>>,
    found: Found,
}

/// The executable and each library are searched in turn. Each search keeps the tests of those before
/// it, so that the last has them all.
#[derive(Default)]
struct Found {
    tests: Vec<(String, ProgramInput)>,
    failures: Vec<Failure>,
    unconfirmed: Vec<ProgramInput>,
    /// The number of tests, once the suite is written.
    written: Option<usize>,
}

impl WholeProgram<'_> {
    /// Makes tests of the recorded runs. If they end otherwise than they did, the search will
    /// explore some error path of the program, and the user should know.
    fn pin_recorded(&self, search: &mut Search<Program>) -> Result<()> {
        let mut changed = Vec::new();
        for test in &self.plan.recorded {
            let end = search.pin(test.name.clone(), test.input.clone())?;
            if let Some((then, now)) = test.status.zip(end.status())
                && then != now
            {
                changed.push(format!("{} with status {now}, not {then}", test.name));
            }
        }
        if let Some(example) = changed.first() {
            self.context.warn(format!(
                "{} of {} ended differently when run again ({example}): the program may need its \
                 environment or its argv[0], or what the sandbox refuses, such as a socket or a file in /tmp",
                changed.len(),
                counted(self.plan.recorded.len(), "recorded run"),
            ));
        }
        Ok(())
    }

    fn write(
        &mut self,
        search: &mut Search<Program>,
        tests: &[Test<ProgramInput>],
        generated: &mut Generated,
    ) -> Result<()> {
        let (folder, path) = (
            self.output.staging(),
            self.plan.parts[0].model.binary().path(),
        );
        let Found {
            failures,
            unconfirmed,
            ..
        } = &self.found;
        if !unconfirmed.is_empty() {
            write_inputs(unconfirmed, &folder.join(UNCONFIRMED))?;
            generated.notes.push(format!(
                "There was no time to replay {}: --resume takes up what is in {UNCONFIRMED}/",
                counted(unconfirmed.len(), "find")
            ));
        }
        if failures.iter().any(Failure::is_leak) {
            let note = "A leak counts as a crash; LSAN_OPTIONS=detect_leaks=0 turns that off";
            generated.notes.push(note.to_owned());
        }
        if let flaky @ 1.. = write_suite(&mut search.subject, tests, folder)? {
            generated.notes.push(format!(
                "{} gave different results on two replays: see the column `flaky`",
                counted(flaky, "test")
            ));
        }
        generated.notes.extend(
            search
                .subject
                .store_expected_results(folder, &self.context.request.settings)?,
        );
        for failure in write_failures(path, failures, &folder.join("crashes"))? {
            (generated.summary.failures).push(format!("{}: {}", failure.name, failure.what));
            generated.exhibits.failures.push(failure);
        }
        let program = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        generated.exhibits.program = Some(join_words(&[program]));
        generated.summary.subject = path.display().to_string();
        generated.summary.build = self.plan.build();
        generated.tests_file = "suite.csv";
        self.found.written = Some(tests.len());
        Ok(())
    }
}

impl SubjectKind for WholeProgram<'_> {
    type Subject = Program;

    fn start(&mut self, job: usize, targets: &Targets) -> Result<Program> {
        let options = Options {
            models: self.plan.parts.iter().map(|it| it.model.clone()).collect(),
            argv0: self.plan.argv0.clone(),
            execution: self.context.request.execution,
            vary_arguments: self.wanted.vary_arguments,
            timeout: self.wanted.timeout,
            max_time: self.context.request.settings.max_time,
            interrupt: self.context.request.settings.interrupt.clone(),
        };
        let program = Program::new(targets, options, &self.starts)?;
        if let Some(count) = program.option_count().filter(|_| job == 0) {
            let options = counted(count, "option");
            (self.context).note(format!("Learned {options} from the program"));
        }
        Ok(program)
    }

    fn run_seeds(&mut self, job: usize, search: &mut Search<Program>) -> Result<()> {
        for id in search.goals.ids() {
            let account = search.goals.account(id);
            let outcome = account.target.goal.outcome();
            let was_taken =
                outcome.is_some_and(|outcome| job == 0 && self.plan.taken.contains(&outcome));
            if was_taken && !account.is_stepping_stone() || account.target.kind == TargetKind::Mined
            {
                search.goals.mark_feasible(id, Reason::NotFoundAgain);
            }
        }
        if job == 0 {
            self.pin_recorded(search)?;
        }
        for (name, input) in &self.found.tests {
            search.pin(name.clone(), input.clone())?;
        }
        if !self.wanted.measure
            && let left @ 1.. = program::run_seeds(search, &self.starts, self.kept)?
            && !search.is_interrupted()
        {
            let left = counted(left, "starting input");
            (self.context).warn(format!("time ran out before {left} had run"));
        }

        let deadline = search.deadline();
        search.subject.stop_at(deadline);
        self.journal = Some(Journal::new(self.context, search));
        Ok(())
    }

    fn strategies(&self, search: &mut Search<Program>, targets: &Targets) -> Strategies<Program> {
        match self.wanted.measure {
            true => Vec::new(),
            false => strategies::choose(search, targets, self.context.request.method),
        }
    }

    fn after_step(&mut self, search: &Search<Program>) {
        if let Some(journal) = &mut self.journal {
            journal.update(search);
        }
    }

    fn conclude(
        &mut self,
        job: usize,
        search: &mut Search<Program>,
        generated: &mut Generated,
    ) -> Result<Conclusion<ProgramInput>> {
        let mut failures = program::triage(search)?;
        let recorded = self.plan.recorded.iter().map(|test| &test.name);
        let taken: HashSet<&String> = recorded
            .chain(self.found.tests.iter().map(|it| &it.0))
            .collect();
        let names = (1..).map(|number| format!("test-{number:03}"));
        let mut names = names.filter(|name| !taken.contains(name));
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
        let (found, tests) = (&mut self.found, &conclusion.tests);
        found.tests = tests
            .iter()
            .map(|it| (it.name.clone(), it.input.clone()))
            .collect();
        found.unconfirmed.extend(
            search
                .subject
                .take_unconfirmed(tests.iter().map(|it| &it.input)),
        );
        search.subject.add_late_failures(&mut failures);
        failures.retain(|it| !found.failures.iter().any(|known| known.is_like(it)));
        found.failures.extend(failures);
        (generated.exhibits.untested).extend(whole::never_entered(&search.model, tests));
        if job + 1 == self.plan.parts.len() || search.is_interrupted() {
            self.write(search, tests, generated)?;
        }
        Ok(conclusion)
    }
}
