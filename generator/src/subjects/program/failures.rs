//! Sorts the inputs that crashed or hung: confirms each on the original program, tells them apart by
//! their stacks, and minimises one of each kind.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use pathlode_binary::FunctionId;
use pathlode_tracer::format::Tool;

use super::executor::Behaviour;
use super::{Program, ProgramInput};
use crate::Result;
use crate::feedback::{Detail, End, Feedback};
use crate::goals::Reason;
use crate::search::{Entry, Search, Subject};
use crate::subjects::bytes::checksums::{self, run_repaired};
use crate::subjects::stack::Frame;

/// So many of the program's own frames tell one crash from another.
const TELLING_FRAMES: usize = 3;
/// Each real hang takes its whole time limit to confirm.
const MAX_HANGS: usize = 6;
/// What minimising one input may cost, in ordinary runs.
const MINIMISING_COST: u64 = 8000;
const BATCH: usize = 16;
/// A data race does not show in every run.
const REPORT_ATTEMPTS: usize = 3;
/// Under a time limit, failures are sorted for this part of it again, or for this long.
const TRIAGE_SHARE: u32 = 30;
const LEAST_TRIAGE_TIME: Duration = Duration::from_secs(2);
/// The frames by which C++ and Rust end a program that is out of memory.
const GIVING_UP: [&str; 3] = ["terminate", "alloc_error", "rust_oom"];
/// Until so long after Ctrl-C failures are confirmed, and then tests.
const GRACES: [Duration; 2] = [Duration::from_millis(500), Duration::from_millis(1000)];

/// A distinct crash or hang.
#[derive(Debug)]
pub(crate) struct Failure {
    pub input: ProgramInput,
    pub(crate) behaviour: Behaviour,
}

impl Failure {
    pub(crate) fn is_crash(&self) -> bool {
        self.behaviour.report.is_some() || matches!(self.behaviour.end, End::Crashed(_))
    }

    pub(crate) fn is_leak(&self) -> bool {
        (self.behaviour.report.as_ref())
            .is_some_and(|report| report.failure.tool == Tool::LeakSanitizer)
    }

    fn own_frames(&self) -> impl Iterator<Item = &Frame> {
        self.behaviour.stack.iter().filter(|frame| frame.is_own)
    }

    /// The innermost of the program's own.
    pub(crate) fn function(&self) -> Option<&str> {
        Some(&self.own_frames().next()?.function)
    }

    /// Whether the program has ended itself over a failing call, by its language's own rule.
    fn is_by_design(&self) -> bool {
        let Behaviour { stack, report, .. } = &self.behaviour;
        let is_panic = report
            .as_ref()
            .is_some_and(|it| it.failure.tool == Tool::Rust);
        let gives_up = |frame: &Frame| GIVING_UP.iter().any(|it| frame.function.contains(it));
        !self.input.surroundings.faults.is_empty() && (is_panic || stack.iter().any(gives_up))
    }

    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let (one, two) = (&self.input, &other.input);
        // One missing check shows after many failing calls, and one fault of a library in many programs.
        let has_one_cause = !one.surroundings.faults.is_empty()
            && !two.surroundings.faults.is_empty()
            || one.run_as != two.run_as;
        let place = self
            .own_frames()
            .next()
            .filter(|_| self.is_crash() && other.is_crash());
        if one == two || has_one_cause && place.is_some() && place == other.own_frames().next() {
            return true;
        }
        let (ours, theirs) = (&self.behaviour, &other.behaviour);
        if ours.report.is_some() || theirs.report.is_some() {
            let [ours, theirs] =
                [ours, theirs].map(|it| it.report.as_ref().map(|report| report.failure.key()));
            return ours == theirs;
        }
        let same_place = if self.is_crash() {
            self.own_frames()
                .take(TELLING_FRAMES)
                .eq(other.own_frames().take(TELLING_FRAMES))
        } else {
            // A loop is stopped on any of its lines, or in anything that it calls.
            let functions = |failure: &Self| {
                failure
                    .own_frames()
                    .map(|f| f.function.clone())
                    .collect::<Vec<_>>()
            };
            functions(self) == functions(other)
        };
        ours.end == theirs.end && ours.breach == theirs.breach && same_place
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe(out)?;
        match &*self.input.surroundings.fault_words() {
            "" => Ok(()),
            faults => write!(out, ", after the failing call {faults}"),
        }
    }
}

impl Failure {
    fn describe(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(report) = &self.behaviour.report {
            return write!(out, "{}", report.failure);
        }
        match (self.behaviour.end, self.behaviour.breach) {
            (_, Some(breach)) => write!(out, "{breach}")?,
            (End::Crashed(number), _) => match Signal::try_from(number) {
                Ok(signal) => write!(out, "{signal}")?,
                Err(_) => write!(out, "signal {number}")?,
            },
            _ => write!(out, "hang")?,
        }
        self.own_frames()
            .next()
            .map_or(Ok(()), |frame| write!(out, " in {frame}"))
    }
}

/// What the inputs that crashed or were cut off turn out to be.
#[derive(Default)]
pub(crate) struct Triage {
    /// Distinct ones.
    pub failures: Vec<Failure>,
    /// Those that ran out of time, but were getting on.
    pub slow: Vec<Failure>,
}

impl Triage {
    /// Adds those of another search of the same program, which may have seen more of a loop.
    pub(crate) fn join(&mut self, other: Self) {
        self.slow.extend(other.slow);
        for failure in other.failures {
            if !self.failures.iter().any(|known| known.is_like(&failure)) {
                self.failures.push(failure);
            }
        }
        (self.failures).retain(|it| !self.slow.iter().any(|slow| slow.is_like(it)));
    }
}

/// An input that only seemed to fail, because the search cuts long runs off, goes back into the
/// search's archive.
pub(crate) fn triage(search: &mut Search<Program>) -> Result<Triage> {
    search.subject.cancellation().set(None, GRACES[0]);
    let allowance =
        (search.settings.max_time).map(|time| LEAST_TRIAGE_TIME.max(time / TRIAGE_SHARE));
    let deadline = allowance.and_then(|time| Instant::now().checked_add(time));
    let mut suspects = search.archive.failures().to_vec();
    suspects.sort_by_key(|entry| entry.size);
    let (mut failures, mut slow) = (Vec::<Failure>::new(), Vec::new());
    let (mut endless_loops, mut ends_tried) = (Vec::new(), Vec::new());
    for suspect in suspects {
        let (end, busiest) = (
            suspect.feedback.end,
            busiest_function(search, &suspect.feedback),
        );
        let may_hang = end == End::Hung;
        let is_known_loop = busiest.is_some() && endless_loops.contains(&busiest);
        if may_hang && (endless_loops.len() >= MAX_HANGS || is_known_loop) {
            continue;
        }
        let is_put_off =
            is_past(deadline) && ends_tried.contains(&end) || may_hang && search.is_interrupted();
        ends_tried.push(end);
        let failure = match is_put_off {
            true => None,
            false => confirm(&mut search.subject, &suspect.input, end)?,
        };
        let is_put_off = is_put_off || search.subject.cancellation().is_due();
        if may_hang && (is_put_off || failure.is_some()) {
            endless_loops.push(busiest);
        }
        match failure {
            None if is_put_off => search.subject.unconfirmed.push(suspect.input.clone()),
            None => _ = search.retry(&suspect.input)?,
            Some(failure)
                if failure.is_by_design()
                    || failures.iter().any(|known| known.is_like(&failure)) => {}
            Some(failure) if is_only_slow(search, &failure, &suspect.feedback)? => {
                slow.push(failure)
            }
            Some(failure) => {
                let smaller = minimise(search, &suspect, deadline)?;
                let smaller = match smaller == failure.input {
                    true => None,
                    false => confirm(&mut search.subject, &smaller, end)?,
                };
                let is_same = |smaller: &Failure| {
                    smaller.is_like(&failure) || !smaller.is_crash() && !failure.is_crash()
                };
                let failure = smaller.filter(is_same).unwrap_or(failure);
                if !failures.iter().any(|known| known.is_like(&failure)) {
                    failures.push(failure);
                }
            }
        }
    }
    search.subject.cancellation().set(None, GRACES[1]);
    Ok(Triage { failures, slow })
}

/// If so, the targets that only its `run` took say so. The user's own time limit is the last word.
fn is_only_slow(search: &mut Search<Program>, failure: &Failure, run: &Feedback) -> Result<bool> {
    let Behaviour { end, breach, .. } = failure.behaviour;
    let may_be = end == End::Hung && breach.is_none() && search.subject.options.timeout.is_none();
    if !may_be || !search.subject.makes_progress(&failure.input, run)? {
        return Ok(false);
    }
    for id in search.goals.ids() {
        let account = search.goals.account(id);
        let is_taken = account.target.goal.outcome().is_some_and(|it| run.took(it));
        if is_taken
            && account.feasible == Some(Reason::OnlyByFailure)
            && !search.goals.is_covered(id)
        {
            search.goals.set_aside(id, Reason::OnlySlowly);
            search.give_up(id);
        }
    }
    Ok(true)
}

impl Program {
    /// Adds the reports that showed only when an input was replayed.
    pub(crate) fn add_late_failures(&self, failures: &mut Vec<Failure>) {
        for (input, behaviour) in self.reported.iter().cloned() {
            let late = Failure { input, behaviour };
            if !late.is_by_design() && !failures.iter().any(|known| known.is_like(&late)) {
                failures.push(late);
            }
        }
    }
}

fn is_past(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|end| Instant::now() >= end)
}

/// The function in whose loop a run was cut off.
fn busiest_function(search: &Search<Program>, run: &Feedback) -> Option<FunctionId> {
    let &(outcome, count) = run.counts.iter().max_by_key(|(_, count)| *count)?;
    (count >= search.subject.executor.limits.loops)
        .then(|| search.model.branch_of(outcome).function)
}

/// How the original program fails on `input`, whose run in the search came to `end`. None if it does
/// not, or if that is cancelled.
fn confirm(program: &mut Program, input: &ProgramInput, end: End) -> Result<Option<Failure>> {
    let failure = |behaviour| Failure {
        input: input.clone(),
        behaviour,
    };
    let attempts = match end {
        End::Reported => REPORT_ATTEMPTS,
        // A panic may abort.
        End::Crashed(_) => program.executor.launcher.runtimes().can_report().into(),
        _ => 0,
    };
    for _ in 0..attempts {
        if !program.cancellation().is_due()
            && let Some(reported) = program.record(input)?.filter(|it| it.report.is_some())
        {
            return Ok(Some(failure(reported)));
        }
    }
    if program.cancellation().is_due() {
        return Ok(None);
    }
    let plain = (program.fresh).plain(input, program.executor.limits.hang_time)?;
    Ok(plain.filter(|plain| plain.end.is_failure()).map(failure))
}

/// Like [`Search::shrink`], but lengths and checksums are repaired after each cut. A smaller input must
/// end in the same way, in no function that the first did not enter.
fn minimise(
    search: &mut Search<Program>,
    suspect: &Arc<Entry<ProgramInput>>,
    deadline: Option<Instant>,
) -> Result<ProgramInput> {
    let mut input = suspect.input.clone();
    let must_stop = |search: &Search<Program>| search.is_interrupted() || is_past(deadline);
    if must_stop(search) {
        return Ok(input);
    }
    let Some(base) = search
        .run_with(std::slice::from_ref(&input), Detail::OPERANDS)?
        .pop()
    else {
        return Ok(input);
    };
    let fields = checksums::find(search, &input, &base)?;
    let fails_alike = |run: &Feedback| {
        run.end == base.end && run.functions.iter().all(|f| base.functions.contains(f))
    };
    let mut spent = 0;
    'smaller: loop {
        let mut candidates = search.subject.simpler(&input);
        while spent < MINIMISING_COST && !must_stop(search) {
            let mut batch: Vec<ProgramInput> = candidates.by_ref().take(BATCH).collect();
            if batch.is_empty() {
                break;
            }
            let runs = run_repaired(search, &mut batch, &fields, Detail::COUNTS)?;
            spent += runs.iter().map(|run| search.subject.cost(run)).sum::<u64>();
            if let Some(index) = runs.iter().position(fails_alike) {
                input = batch.swap_remove(index);
                continue 'smaller;
            }
        }
        return Ok(input);
    }
}
