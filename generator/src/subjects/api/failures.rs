//! Makes a small program of each distinct crash, and says whether the library or the caller is at fault.

use std::collections::BTreeMap;
use std::sync::Arc;

use pathlode_coverage::view::Place;

use super::executor::{Conditions, Executor, Observed};
use super::interface::{Api, Hint, OperationId, Role};
use super::misuse;
use super::observation::{Ending, Fault, Note, What};
use super::sequence::{Sequence, Value, simpler};
use crate::Result;
use crate::feedback::Detail;
use crate::instrument::harness::host::*;
use crate::subjects::bytes::buffer::Buffered;

const MAX_SUSPECTS: usize = 1024;
const MAX_MISUSES: usize = 20;
/// How many runs may go into making one failure small, and how many hangs are waited for.
const SHRINK_RUNS: usize = 400;
const HANGS: usize = 2;
/// What stands in for data, to see whether a crash depends on it.
const PLAIN_DATA: [&str; 3] = ["", "a", "1"];

pub(crate) struct Failure {
    pub sequence: Sequence,
    /// Those of its statements, up to the one that fails.
    pub notes: Vec<Note>,
    pub is_hang: bool,
    /// Whether it oversteps one of the test's buffers.
    pub is_overrun: bool,
    /// The call that fails.
    pub function: String,
    pub what: String,
    pub stack: Vec<Place>,
    /// Why the caller is likely at fault.
    pub misuse: Option<String>,
}

impl Failure {
    /// One allocation that fails, or one buffer that is too short, may show on several lines of a function.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let lacks_memory = |it: &Self| it.sequence.calls.iter().any(|it| it.failing > 0);
        let share_a_cause =
            lacks_memory(self) && lacks_memory(other) || self.is_overrun && self.what == other.what;
        self.is_hang == other.is_hang
            && match (self.stack.first(), other.stack.first()) {
                (None, None) => self.what == other.what && self.function == other.function,
                (Some(one), Some(another)) if share_a_cause => one.function == another.function,
                (one, another) => one == another,
            }
    }
}

/// For each place and cause, the most promising sequence that has failed there.
#[derive(Default)]
pub(super) struct Suspects(BTreeMap<(u64, u64, Option<OperationId>), Suspect>);

struct Suspect {
    /// Whether it shows a sign of misuse, and its size.
    rank: (bool, usize),
    sequence: Sequence,
    is_hang: bool,
}

impl Suspects {
    pub(super) fn note(&mut self, api: &Api, sequence: &Sequence, ending: Ending) {
        let (Some(fault), is_hang) = (ending.fault(), matches!(ending, Ending::Hung(_))) else {
            return;
        };
        let is_anywhere = is_hang || fault.cause == STACK_OVERFLOW;
        let key = (
            fault.cause,
            if is_anywhere { 0 } else { fault.instruction },
            sequence.calls.get(fault.call).map(|it| it.operation),
        );
        let known = self.0.get(&key).map(|it| it.rank);
        if known.map_or(self.0.len() < MAX_SUSPECTS, |known| {
            (false, sequence.size()) < known
        }) {
            let rank = (
                misuse::sign(api, sequence, fault).is_some(),
                sequence.size(),
            );
            if known.is_none_or(|known| rank < known) {
                self.0.insert(
                    key,
                    Suspect {
                        rank,
                        sequence: sequence.clone(),
                        is_hang,
                    },
                );
            }
        }
    }
}

pub(super) struct Investigation<'a> {
    pub api: &'a Arc<Api>,
    pub executor: &'a mut Executor,
    pub should_stop: &'a dyn Fn() -> bool,
}

impl Investigation<'_> {
    /// One for each cause and line, the bugs first.
    pub(super) fn failures(&mut self, suspects: Suspects) -> Result<Vec<Failure>> {
        let mut suspects = Vec::from_iter(suspects.0.into_values());
        suspects.sort_by_key(|it| (it.rank.0, it.is_hang, it.rank.1));
        let (mut failures, mut hangs) = (Vec::<Failure>::new(), 0);
        for Suspect {
            rank,
            sequence,
            is_hang,
        } in suspects
        {
            let misuses = failures.iter().filter(|it| it.misuse.is_some()).count();
            hangs += usize::from(is_hang && !rank.0);
            if (self.should_stop)()
                || rank.0 && (is_hang || misuses >= MAX_MISUSES)
                || is_hang && hangs > HANGS
            {
                continue;
            }
            let Some((conditions, seen)) = self.reproduce(&sequence, is_hang)? else {
                continue;
            };
            let first = self.describe(sequence, seen);
            if failures
                .iter()
                .any(|it| it.is_like(&first) && (it.misuse.is_none() || rank.0))
            {
                continue;
            }
            let Some(failure) = self.examine(first.sequence, conditions)? else {
                continue;
            };
            match failures.iter().position(|it| it.is_like(&failure)) {
                Some(at) if failures[at].misuse.is_some() && failure.misuse.is_none() => {
                    failures[at] = failure
                }
                None if failure.misuse.is_none() || misuses < MAX_MISUSES => failures.push(failure),
                _ => {}
            }
        }
        failures.sort_by_key(|it| it.misuse.is_some());
        Ok(failures)
    }

    fn observe(&mut self, sequence: &Sequence, conditions: Conditions) -> Result<Observed> {
        self.executor
            .observe(self.api, sequence, Detail::COUNTS, conditions)
    }

    /// The conditions under which it fails in a fresh process, and is quickest to do so again.
    fn reproduce(
        &mut self,
        sequence: &Sequence,
        is_hang: bool,
    ) -> Result<Option<(Conditions, Observed)>> {
        let ways: &[Conditions] = if is_hang {
            &[Conditions::PATIENT]
        } else {
            &[
                Conditions::STRICT,
                Conditions::REVERSED,
                Conditions::OBSERVED,
            ]
        };
        for &conditions in ways {
            let seen = self.observe(
                sequence,
                Conditions {
                    fresh: true,
                    ..conditions
                },
            )?;
            match seen.ending {
                Ending::Hung(_) if is_hang => return Ok(Some((Conditions::OBSERVED, seen))),
                Ending::Crashed(_) => return Ok(Some((conditions, seen))),
                _ => {}
            }
        }
        Ok(None)
    }

    fn examine(
        &mut self,
        mut sequence: Sequence,
        conditions: Conditions,
    ) -> Result<Option<Failure>> {
        let (api, original) = (self.api, sequence.clone());
        let Some(first) = self.observe(&sequence, conditions)?.ending.fault() else {
            return Ok(None);
        };
        let mut is_clean = misuse::sign(api, &sequence, first).is_none();
        let is_hang = matches!(self.observe(&sequence, conditions)?.ending, Ending::Hung(_));
        let (mut position, mut helped) = (0, false);
        for _ in 0..if is_hang {
            SHRINK_RUNS / 8
        } else {
            SHRINK_RUNS
        } {
            let Some(candidate) = simpler(api.clone(), sequence.clone()).nth(position) else {
                match std::mem::take(&mut helped) {
                    true => position = 0,
                    false => break,
                }
                continue;
            };
            let is_same = |it: &Fault| {
                it.cause == first.cause
                    && (it.instruction == first.instruction
                        || is_hang
                        || it.cause == STACK_OVERFLOW)
            };
            let fault = self
                .observe(&candidate, conditions)?
                .ending
                .fault()
                .filter(is_same);
            match fault
                .map(|it| misuse::sign(api, &candidate, it).is_none())
                .filter(|&it| it || !is_clean)
            {
                Some(now) => (sequence, is_clean, helped) = (candidate, now, true),
                None => position += 1,
            }
        }
        // Shrinking may have made a slow run of an endless one.
        if is_hang
            && !matches!(
                self.observe(&sequence, Conditions::PATIENT)?.ending,
                Ending::Hung(_)
            )
        {
            sequence = original;
        }
        let seen = self.observe(&sequence, conditions)?;
        let Some(fault) = seen.ending.fault() else {
            return Ok(None);
        };
        let mut failure = self.describe(sequence, seen);
        failure.misuse = match misuse::sign(api, &failure.sequence, fault) {
            None => self.doubt(&failure, fault, conditions)?,
            sign => sign,
        };
        Ok(Some(failure))
    }

    /// Whether `changed` makes all the calls that the failure does, and ends well.
    fn is_cured(
        &mut self,
        failure: &Failure,
        changed: &Sequence,
        conditions: Conditions,
    ) -> Result<bool> {
        let seen = self.observe(changed, conditions)?;
        let mut calls = failure.notes.iter().filter(|it| it.what == What::Called);
        Ok(seen.ending.fault().is_none()
            && seen.ending != Ending::Rejected
            && calls.all(|it| seen.notes.contains(it)))
    }

    /// Why a sequence without a sign of misuse may still be one. Data and failed allocations are no
    /// caller's fault, so a crash that goes away with them is a bug.
    fn doubt(
        &mut self,
        failure: &Failure,
        fault: Fault,
        conditions: Conditions,
    ) -> Result<Option<String>> {
        let (api, sequence) = (self.api, &failure.sequence);
        let mut depends_on_data = false;
        for (at, call) in sequence.calls.iter().enumerate() {
            let mut changes = Vec::from_iter((call.failing > 0).then(|| {
                (
                    None,
                    super::sequence::Call {
                        failing: 0,
                        ..(**call).clone()
                    },
                )
            }));
            for (position, (parameter, value)) in call.parameters(api).zip(&call.values).enumerate()
            {
                let values = match (&parameter.role, value) {
                    (Role::Number(it), _) if it.hint == Hint::Index => {
                        vec![Value::number(0, it.bytes())]
                    }
                    (_, Value::Bytes(_)) => PLAIN_DATA.map(Value::bytes).to_vec(),
                    _ => Vec::new(),
                };
                for new in values {
                    let (mut changed, index) = (
                        (**call).clone(),
                        matches!(new, Value::Number(..)).then_some(&parameter.name),
                    );
                    changed.values[position] = new;
                    changes.push((index, changed));
                }
            }
            for (index, call) in changes {
                let mut changed = sequence.clone();
                *changed.call_mut(at) = call;
                match (self.is_cured(failure, &changed, conditions)?, index) {
                    (true, Some(name)) => return Ok(Some(format!("{name} may be out of range"))),
                    (is_cured, _) => depends_on_data |= is_cured,
                }
            }
        }
        let is_of_heap = matches!(fault.cause, HEAP_OVERRUN | USE_AFTER_FREE | INVALID_FREE);
        let has_index = sequence.calls.get(fault.call).is_some_and(|it| {
            it.parameters(api)
                .any(|it| matches!(&it.role, Role::Number(it) if it.hint == Hint::Index))
        });
        let has_data = sequence
            .calls
            .get(fault.call)
            .is_some_and(|it| it.values.iter().any(|it| matches!(it, Value::Bytes(_))));
        Ok(match () {
            () if has_index && fault.cause != USE_AFTER_FREE && !depends_on_data => {
                Some("the index may be out of range")
            }
            () if fault.cause == ASSERTION && failure.stack.len() == 1 && !has_data => {
                Some("the function's own assertion may state a precondition")
            }
            () if is_of_heap
                && fault.cause != HEAP_OVERRUN
                && misuse::may_share(api, sequence, fault) =>
            {
                Some("one object may have outlived another that it refers to")
            }
            () if depends_on_data => None,
            () if misuse::may_lack_element(api, sequence, fault) => {
                Some("it may take an element that is not there")
            }
            () if fault.call == sequence.calls.len() && fault.cause != HEAP_OVERRUN => {
                Some("the test may release what is not its own")
            }
            () if is_of_heap && sequence.calls.len() > 2 => None,
            () => Some("it fails whatever the data, so the call may have a precondition"),
        }
        .map(str::to_owned))
    }

    /// For the run that has just been observed.
    fn describe(&self, sequence: Sequence, seen: Observed) -> Failure {
        let (api, is_hang) = (self.api, matches!(seen.ending, Ending::Hung(_)));
        let frames = self
            .executor
            .stack()
            .into_iter()
            .filter(|it| it.is_own)
            .map(|it| it.to_place());
        let is_ours = |it: &Place| {
            it.file.contains("@@")
                || it.function.starts_with("pathlode_")
                || pathlode_binary::is_toolchain_file(&it.file)
        };
        let fault = seen.ending.fault();
        let released = seen.notes.iter().rev().find_map(|it| {
            if let What::Released(operation) = it.what {
                Some(operation)
            } else {
                None
            }
        });
        let operation = fault
            .and_then(|it| sequence.calls.get(it.call))
            .map(|it| it.operation)
            .or(released);
        let verb = if fault.is_some_and(|it| it.is_write) {
            "writes"
        } else {
            "reads"
        };
        let buffer = fault.and_then(|it| it.buffer).and_then(|it| {
            sequence
                .calls
                .get(it.call)?
                .parameters(api)
                .nth(it.position?)
        });
        let buffer = buffer.map_or("a buffer", |it| &it.name);
        let what = match fault.map_or(0, |it| it.cause) {
            _ if is_hang => "does not return".to_owned(),
            NULL_POINTER => format!("{verb} through a null pointer"),
            WILD_POINTER => "uses an invalid pointer".to_owned(),
            BUFFER_OVERRUN => format!("{verb} outside {buffer}"),
            CONSTANT_WRITTEN => format!("writes to the constant {buffer}"),
            HEAP_OVERRUN => "oversteps a block of the heap".to_owned(),
            USE_AFTER_FREE => format!("{verb} memory that is freed"),
            INVALID_FREE => "frees what is not allocated".to_owned(),
            STACK_OVERFLOW => "overflows the stack".to_owned(),
            ASSERTION => "fails an assertion".to_owned(),
            ABORT => "aborts".to_owned(),
            DIVISION => "divides by zero".to_owned(),
            _ => "crashes".to_owned(),
        };
        Failure {
            stack: frames
                .filter(|it| !is_ours(it) && !is_hang)
                .take(12)
                .collect(),
            function: operation
                .map_or("a destructor", |it| api.operations[it].plain_name())
                .to_owned(),
            is_overrun: fault.is_some_and(|it| it.cause == BUFFER_OVERRUN),
            notes: seen.notes.into_iter().filter(Note::is_structure).collect(),
            sequence,
            is_hang,
            what,
            misuse: None,
        }
    }
}
