//! Sorts the inputs that crashed or hung: confirms each on the original program, tells them apart by
//! their stacks, and minimises one of each kind.

use std::fmt;
use std::sync::Arc;

use nix::sys::signal::Signal;
use pathlode_binary::FunctionId;

use super::checksums::{self, run_repaired};
use super::executor::Behaviour;
use super::{Program, ProgramInput};
use crate::Result;
use crate::feedback::{Detail, End, Feedback};
use crate::search::{Entry, Search, Subject};
use crate::subjects::stack::Frame;

/// So many of the program's own frames tell one crash from another.
const TELLING_FRAMES: usize = 3;
/// Each real hang takes its whole time limit to confirm.
const MAX_HANGS: usize = 6;
/// What minimising one input may cost, in ordinary runs.
const MINIMISING_COST: u64 = 8000;
const BATCH: usize = 16;

/// A distinct crash or hang.
#[derive(Debug)]
pub(crate) struct Failure {
    pub input: ProgramInput,
    pub(crate) behaviour: Behaviour,
}

impl Failure {
    pub(crate) fn is_crash(&self) -> bool {
        matches!(self.behaviour.end, End::Crashed(_))
    }

    fn own_frames(&self) -> impl Iterator<Item = &Frame> {
        self.behaviour.stack.iter().filter(|frame| frame.is_own)
    }

    fn is_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.behaviour, &other.behaviour);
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

/// The distinct failures of the search. An input that only seemed to fail, because the search cuts
/// long runs off, goes back into the search's archive.
pub(crate) fn triage(search: &mut Search<Program>) -> Result<Vec<Failure>> {
    let mut suspects = search.archive.failures().to_vec();
    suspects.sort_by_key(|entry| entry.size);
    let mut failures: Vec<Failure> = Vec::new();
    let mut endless_loops = Vec::new();
    for suspect in suspects {
        let busiest = busiest_function(search, &suspect.feedback);
        let may_hang = suspect.feedback.end == End::Hung;
        if may_hang
            && (search.is_interrupted()
                || endless_loops.len() >= MAX_HANGS
                || busiest.is_some() && endless_loops.contains(&busiest))
        {
            continue;
        }
        let Some(failure) = confirm(search, suspect.input.clone())? else {
            search.retry(&suspect.input)?;
            continue;
        };
        if may_hang {
            endless_loops.push(busiest);
        }
        if !failures.iter().any(|known| known.is_like(&failure)) {
            let smaller = minimise(search, &suspect)?;
            let smaller = if smaller == failure.input {
                None
            } else {
                confirm(search, smaller)?
            };
            let is_same = |smaller: &Failure| {
                smaller.is_like(&failure) || !smaller.is_crash() && !failure.is_crash()
            };
            failures.push(smaller.filter(is_same).unwrap_or(failure));
        }
    }
    Ok(failures)
}

/// The function in whose loop a run was cut off.
fn busiest_function(search: &Search<Program>, run: &Feedback) -> Option<FunctionId> {
    let &(outcome, count) = run.counts.iter().max_by_key(|(_, count)| *count)?;
    (count >= search.subject.executor.limits.loops)
        .then(|| search.model.branch_of(outcome).function)
}

fn confirm(search: &mut Search<Program>, input: ProgramInput) -> Result<Option<Failure>> {
    let program = &mut search.subject;
    let behaviour = program
        .fresh
        .plain(&input, program.executor.limits.hang_time)?;
    Ok(behaviour
        .end
        .is_failure()
        .then_some(Failure { input, behaviour }))
}

/// Like [`Search::shrink`], but lengths and checksums are repaired after each cut. A smaller input must
/// end in the same way, in no function that the first did not enter.
fn minimise(
    search: &mut Search<Program>,
    suspect: &Arc<Entry<ProgramInput>>,
) -> Result<ProgramInput> {
    let mut input = suspect.input.clone();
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
        while spent < MINIMISING_COST && !search.is_interrupted() {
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
