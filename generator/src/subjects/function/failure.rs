//! Collects the distinct crashes and hangs of a function, makes each small, and describes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use nix::sys::signal::Signal;
use pathlode_binary::Binary;
use pathlode_binary::address::FileAddress;
use pathlode_coverage::view;

use super::executor::{Ending, Executor, Fault, HANG_LIMITS};
use super::input::placement::{Guard, HEAP, STACK, slot_at};
use super::input::{Input, read_bits};
use super::signature::{Kind, Length, Signature};
use super::{Interface, calibration, overrun};
use crate::Result;
use crate::feedback::{Detail, Feedback};

const MAX_SUSPECTS: usize = 64;
/// Each takes a second to confirm.
const MAX_SLOW_SUSPECTS: usize = 6;
const LONGEST_GROWN: usize = 4096;
/// A fault further from an object than this is not put down to it.
const BESIDE: u64 = 4096;
const SHRINK_RUNS: usize = 2000;
const SHRINK_RUNS_OF_A_HANG: usize = 100;
/// An address below this is a member of NULL.
const NULL_PAGES: u64 = 1 << 16;

/// A crash or a hang that happened again in a fresh process.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub input: Input,
    pub is_hang: bool,
    /// Such as `reads past the end of a`.
    pub description: String,
    /// Innermost first.
    pub stack: Vec<view::Place>,
}

/// What tells failures apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Symptom {
    /// At an instruction, by a signal.
    Crash(u64, i32, Place),
    /// In the loop whose outcome, by its number, was taken most.
    Hang(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// Beside an object of the input, by its site.
    Beside(usize),
    Heap,
    Stack,
    Elsewhere,
    Null,
}

/// The smallest input seen with each symptom.
#[derive(Default)]
pub(super) struct Suspects {
    by_symptom: BTreeMap<Symptom, (Input, Guard)>,
    /// The latest inputs that overran a buffer of guessed length, with that buffer made longer.
    pub lengthened: Vec<Input>,
}

fn symptom(
    signature: &Signature,
    input: &Input,
    run: &Feedback,
    ending: Ending,
    guard: Guard,
) -> Option<Symptom> {
    let Ending::Crashed { signal, fault } = ending else {
        let busiest = run
            .counts
            .iter()
            .max_by_key(|&&(_, count)| count)
            .map_or(0, |(outcome, _)| outcome.0);
        return (ending == Ending::Hung).then_some(Symptom::Hang(busiest));
    };
    if calibration::too_short(signature, input, ending, guard).is_some()
        || replaces_a_hook(signature, input)
    {
        return None;
    }
    let is_beside = |&object: &usize| {
        let start = signature.address_of(input, object, guard);
        (start - BESIDE..start + signature.bytes_of(input, object).len() as u64 + BESIDE)
            .contains(&fault.address)
    };
    let place = match slot_at(fault.address)
        .filter(|object| (1..input.object_count()).contains(object))
        .filter(is_beside)
    {
        Some(object) => Place::Beside(input.object(object).site),
        None if HEAP.contains(&fault.address) => Place::Heap,
        None if (STACK.start - NULL_PAGES..STACK.start).contains(&fault.address) => Place::Stack,
        None if fault.address < NULL_PAGES && signal == libc::SIGSEGV && fault.is_page_fault => {
            Place::Null
        }
        None => Place::Elsewhere,
    };
    // Whichever instruction runs out of stack, the recursion is the same.
    let instruction = Some(fault.instruction).filter(|_| place != Place::Stack);
    Some(Symptom::Crash(instruction.unwrap_or(0), signal, place))
}

/// Whether the input changes a global function pointer that the program sets itself. What follows
/// from that is not the function's fault.
fn replaces_a_hook(signature: &Signature, input: &Input) -> bool {
    signature.pointers_in(input, 0).any(|leaf| {
        let initial = read_bits(&signature.initial, leaf.bit, 64);
        matches!(leaf.field.kind, Kind::Choice(_)) && initial != 0 && input.get(&leaf) != initial
    })
}

/// The input with one object twice as long: numbers repeat, and anything else is followed by zeros.
fn lengthened(signature: &Signature, input: &Input, object: usize) -> Option<Input> {
    let (shape, count) = (
        signature.shape_of(input, object),
        signature.open_count(input, object),
    );
    let mut more = signature.bytes_of(input, object).to_vec();
    if shape.fields.len() > 1 || !shape.pointers.is_empty() {
        more.fill(0);
    }
    let mut longer = input.clone();
    signature.splice(&mut longer, object, count..count, &more);
    (more.len() <= LONGEST_GROWN && longer.bytes.len() > input.bytes.len()).then_some(longer)
}

impl Suspects {
    pub(super) fn note(
        &mut self,
        signature: &Signature,
        input: &Input,
        run: &Feedback,
        ending: Ending,
        guard: Guard,
    ) {
        let Some(symptom) = symptom(signature, input, run, ending, guard) else {
            let object = calibration::too_short(signature, input, ending, guard)
                .filter(|&object| signature.site_of(input, object).length == Length::Free)
                .filter(|_| self.lengthened.len() < MAX_SUSPECTS);
            return self
                .lengthened
                .extend(object.and_then(|object| lengthened(signature, input, object)));
        };
        let is_better = match self.by_symptom.get(&symptom) {
            Some((known, _)) => input.bytes.len() < known.bytes.len(),
            None => self.by_symptom.len() < MAX_SUSPECTS,
        };
        if is_better {
            self.by_symptom.insert(symptom, (input.clone(), guard));
        }
    }
}

/// Confirms the suspects of one function, and makes each small.
pub(super) struct Investigation<'a> {
    pub interface: &'a Interface,
    pub signature: &'a Arc<Signature>,
    pub binary: &'a Binary,
    pub executor: &'a mut Executor,
    pub should_stop: &'a dyn Fn() -> bool,
}

impl Investigation<'_> {
    pub(super) fn failures(&mut self, suspects: Suspects) -> Result<Vec<Failure>> {
        let mut suspects = Vec::from_iter(suspects.by_symptom);
        suspects.sort_by_key(|(symptom, _)| match symptom {
            Symptom::Crash(_, _, place) => Some(std::cmp::Reverse(*place)),
            Symptom::Hang(_) => None,
        });
        let (mut failures, mut slow) = (Vec::<Failure>::new(), 0);
        for (symptom, (input, guard)) in suspects.into_iter().rev() {
            let is_hang = matches!(symptom, Symptom::Hang(_));
            slow += usize::from(is_hang);
            let has_hang = failures.iter().any(|known| known.is_hang);
            if is_hang && (slow > MAX_SLOW_SUSPECTS || has_hang || (self.should_stop)()) {
                continue;
            }
            let small = self.shrink(input.clone(), symptom, guard)?;
            if guard == Guard::After && self.is_due_to_a_guess(&small, symptom)? {
                continue;
            }
            let mut failure = self.confirm(&small, guard)?;
            if failure.is_none() && small != input {
                failure = self.confirm(&input, guard)?;
            }
            // A wild index lands in many places, and one NULL is used on many lines.
            let repeats = |new: &Failure, known: &Failure| match symptom {
                Symptom::Crash(_, _, Place::Null) => known.description == new.description,
                _ => known.stack.first() == new.stack.first(),
            };
            let is_new = |new: &Failure| !failures.iter().any(|known| repeats(new, known));
            failures.extend(failure.filter(is_new));
        }
        Ok(failures)
    }

    fn is_due_to_a_guess(&mut self, input: &Input, wanted: Symptom) -> Result<bool> {
        let (signature, Symptom::Crash(_, _, place @ Place::Beside(site))) =
            (self.signature, wanted)
        else {
            return Ok(false);
        };
        let Some(object) = (1..input.object_count()).find(|&it| input.object(it).site == site)
        else {
            return Ok(false);
        };
        overrun::is_due_to_a_guess(signature, input, object, |input| {
            Ok(
                matches!(self.symptom_of(input, Guard::After)?, Some(Symptom::Crash(_, _, now)) if now == place),
            )
        })
    }

    fn symptom_of(&mut self, input: &Input, guard: Guard) -> Result<Option<Symptom>> {
        let inputs = std::slice::from_ref(input);
        let calls = (self.executor).call(self.interface, inputs, Detail::COUNTS, guard)?;
        let (run, ending) = (&calls.runs[0], calls.endings[0]);
        Ok(symptom(self.signature, input, run, ending, guard))
    }

    fn shrink(&mut self, mut input: Input, wanted: Symptom, guard: Guard) -> Result<Input> {
        let runs = match wanted {
            Symptom::Hang(_) => SHRINK_RUNS_OF_A_HANG,
            Symptom::Crash(..) => SHRINK_RUNS,
        };
        let mut candidates = self.signature.clone().simpler(input.clone());
        for _ in 0..runs {
            let Some(candidate) = candidates.next().filter(|_| !(self.should_stop)()) else {
                break;
            };
            if self.symptom_of(&candidate, guard)? == Some(wanted) {
                candidates = self.signature.clone().simpler(candidate.clone());
                input = candidate;
            }
        }
        Ok(input)
    }

    fn confirm(&mut self, input: &Input, guard: Guard) -> Result<Option<Failure>> {
        let (run, ending) = (self.executor).call_alone(
            self.interface,
            input,
            Detail::COUNTS,
            (guard, true),
            HANG_LIMITS,
        )?;
        let state = self.executor.post_call(guard);
        let report = state.as_ref().and_then(|state| state.sanitizer_report());
        let is_by_a_block = |fault: Fault| {
            (state.as_ref()).is_some_and(|state| state.is_by_a_block(fault.address, BESIDE))
        };
        let is_wild = matches!(ending, Ending::Crashed { fault, .. } if !is_by_a_block(fault));
        let frames = state.into_iter().flat_map(|state| state.stack());
        let stack = frames.filter_map(|frame| self.frame(frame)).collect();
        let description = match (symptom(self.signature, input, &run, ending, guard), ending) {
            (Some(Symptom::Crash(..)), _) if let Some(report) = report => report,
            (Some(null @ Symptom::Crash(_, _, Place::Null)), _) => {
                match self.blame(input, &run, null)? {
                    Some(pointer) => format!("crashes when {pointer} is NULL"),
                    None => "uses a NULL pointer".to_owned(),
                }
            }
            (Some(Symptom::Crash(_, signal, place)), Ending::Crashed { fault, .. }) => {
                let place = if place == Place::Heap && is_wild {
                    Place::Elsewhere
                } else {
                    place
                };
                self.describe(input, signal, fault, place, guard)
            }
            (Some(_), _) => {
                let seconds = HANG_LIMITS.nanoseconds as f64 / 1e9;
                format!("does not end within {seconds} s")
            }
            (None, _) => return Ok(None),
        };
        Ok(Some(Failure {
            input: input.clone(),
            is_hang: ending == Ending::Hung,
            description,
            stack,
        }))
    }

    /// The name of the NULL in the input without which the call goes the same way, but gets past the crash.
    fn blame(
        &mut self,
        input: &Input,
        crashed: &Feedback,
        wanted: Symptom,
    ) -> Result<Option<String>> {
        let signature = self.signature;
        let nulls = signature.pointers(input).filter(|at| input.get(at) == 0);
        for leaf in nulls.take(MAX_SUSPECTS) {
            let repaired = signature.with_pointer(input, &leaf, false);
            let inputs = std::slice::from_ref(&repaired);
            let calls =
                (self.executor).call(self.interface, inputs, Detail::COUNTS, Guard::After)?;
            let (run, ending) = (&calls.runs[0], calls.endings[0]);
            if crashed.counts.iter().all(|&(outcome, _)| run.took(outcome))
                && symptom(signature, &repaired, run, ending, Guard::After) != Some(wanted)
            {
                return Ok(Some(signature.name(input, &leaf)));
            }
        }
        Ok(None)
    }

    fn frame(&self, address: FileAddress) -> Option<view::Place> {
        let binary = self.binary;
        let (function, location) = (
            binary.function(binary.function_at(address)?),
            binary.location(address)?,
        );
        Some(view::Place {
            function: function.name.clone(),
            file: binary.files()[location.file as usize].display().to_string(),
            line: location.line,
        })
    }

    fn describe(
        &self,
        input: &Input,
        signal: i32,
        fault: Fault,
        place: Place,
        guard: Guard,
    ) -> String {
        let signature = self.signature;
        let access = if fault.is_write { "writes" } else { "reads" };
        match (place, signal) {
            (_, libc::SIGKILL) => {
                "takes more memory, disk or processes than the sandbox allows".to_owned()
            }
            (_, libc::SIGABRT) if fault.address != 0 => {
                "frees memory that is not allocated".to_owned()
            }
            (_, libc::SIGABRT) => "aborts, or fails an assertion".to_owned(),
            (_, libc::SIGFPE) => "divides by zero, or the least integer by -1".to_owned(),
            (Place::Beside(site), _) => {
                let start = slot_at(fault.address)
                    .map_or(0, |object| signature.address_of(input, object, guard));
                let side = if fault.address < start {
                    "before the start"
                } else {
                    "past the end"
                };
                format!("{access} {side} of {}", signature.sites[site].key)
            }

            (Place::Heap, _) => format!("{access} outside a block from malloc"),
            (Place::Stack, _) => "overflows the stack".to_owned(),
            (_, libc::SIGSEGV) => "uses an address at which there is no memory".to_owned(),
            _ => format!(
                "is ended by {}",
                Signal::try_from(signal).map_or("a signal", Signal::as_str)
            ),
        }
    }
}
