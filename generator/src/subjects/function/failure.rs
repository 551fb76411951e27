//! Collects the distinct crashes and hangs of a function, makes each small, and describes it.

use std::collections::BTreeMap;

use nix::sys::signal::Signal;
use pathlode_binary::address::FileAddress;

use super::executor::{Ending, Fault};
use super::input::placement::{Guard, HEAP, STACK, slot_at};
use super::input::{Input, read_bits};
use super::signature::{Kind, Signature};
use super::subject::HANG_LIMITS;
use super::{Function, calibration};
use crate::Result;
use crate::feedback::{Detail, Feedback};
use crate::search::Subject;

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
#[derive(Debug)]
pub(crate) struct Failure {
    pub input: Input,
    pub is_hang: bool,
    /// Such as `reads past the end of a`.
    pub description: String,
    /// Such as `sum at list.c:12`, innermost first.
    pub stack: Vec<String>,
}

/// What tells failures apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Symptom {
    Crash {
        instruction: u64,
        signal: i32,
        place: Place,
    },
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
    lengthened: Vec<Input>,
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
    Some(Symptom::Crash {
        instruction: if place == Place::Stack {
            0
        } else {
            fault.instruction
        },
        signal,
        place,
    })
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

impl Function {
    /// Inputs that failed only because a buffer's length was guessed too short, made longer.
    pub(crate) fn take_lengthened(&mut self) -> Vec<Input> {
        std::mem::take(&mut self.suspects.lengthened)
    }

    /// One failure for each line that crashes, and at most one hang. `should_stop` cuts it short.
    pub(crate) fn failures(&mut self, should_stop: impl Fn() -> bool) -> Result<Vec<Failure>> {
        let mut suspects = Vec::from_iter(std::mem::take(&mut self.suspects.by_symptom));
        suspects.sort_by_key(|(symptom, _)| match symptom {
            Symptom::Crash { place, .. } => Some(std::cmp::Reverse(*place)),
            Symptom::Hang(_) => None,
        });
        let (mut failures, mut slow) = (Vec::<Failure>::new(), 0);
        for (symptom, (input, guard)) in suspects.into_iter().rev() {
            let is_hang = matches!(symptom, Symptom::Hang(_));
            slow += usize::from(is_hang);
            if is_hang
                && (slow > MAX_SLOW_SUSPECTS
                    || should_stop()
                    || failures.iter().any(|known| known.is_hang))
            {
                continue;
            }
            let small = self.shrink_failure(input.clone(), symptom, guard, &should_stop)?;
            let mut failure = self.confirm_failure(&small, guard)?;
            if failure.is_none() && small != input {
                failure = self.confirm_failure(&input, guard)?;
            }
            // A wild index lands in many places, and one NULL is used on many lines.
            let is_vague = !matches!(
                symptom,
                Symptom::Crash {
                    place: Place::Null,
                    ..
                }
            );
            let repeats = |new: &Failure, known: &Failure| {
                if is_vague {
                    known.stack.first() == new.stack.first()
                } else {
                    known.description == new.description
                }
            };
            failures
                .extend(failure.filter(|new| !failures.iter().any(|known| repeats(new, known))));
        }
        Ok(failures)
    }

    fn shrink_failure(
        &mut self,
        mut input: Input,
        wanted: Symptom,
        guard: Guard,
        should_stop: &impl Fn() -> bool,
    ) -> Result<Input> {
        let mut candidates = self.simpler(&input);
        for _ in 0..if matches!(wanted, Symptom::Hang(_)) {
            SHRINK_RUNS_OF_A_HANG
        } else {
            SHRINK_RUNS
        } {
            let Some(candidate) = candidates.next().filter(|_| !should_stop()) else {
                break;
            };
            let calls = self.call(std::slice::from_ref(&candidate), Detail::COUNTS, guard)?;
            if symptom(
                self.signature(),
                &candidate,
                &calls.runs[0],
                calls.endings[0],
                guard,
            ) == Some(wanted)
            {
                candidates = self.simpler(&candidate);
                input = candidate;
            }
        }
        Ok(input)
    }

    fn confirm_failure(&mut self, input: &Input, guard: Guard) -> Result<Option<Failure>> {
        let (run, ending) = self.call_alone(input, Detail::COUNTS, guard, true)?;
        let frames = self
            .executor
            .post_call(guard)
            .map(|post_call| post_call.stack())
            .unwrap_or_default();
        let description = match (
            symptom(self.signature(), input, &run, ending, guard),
            ending,
        ) {
            (
                Some(
                    null @ Symptom::Crash {
                        place: Place::Null, ..
                    },
                ),
                _,
            ) => match self.blame(input, null)? {
                Some(pointer) => format!("crashes when {pointer} is NULL"),
                None => "uses a NULL pointer".to_owned(),
            },
            (Some(Symptom::Crash { signal, place, .. }), Ending::Crashed { fault, .. }) => {
                self.describe(input, signal, fault, place, guard)
            }
            (Some(_), _) => format!(
                "does not end within {} s",
                HANG_LIMITS.nanoseconds as f64 / 1e9
            ),
            (None, _) => return Ok(None),
        };
        let stack = frames
            .into_iter()
            .filter_map(|address| self.frame_name(address))
            .collect();
        Ok(Some(Failure {
            input: input.clone(),
            is_hang: ending == Ending::Hung,
            description,
            stack,
        }))
    }

    /// The name of the NULL in the input without which the symptom goes away.
    fn blame(&mut self, input: &Input, wanted: Symptom) -> Result<Option<String>> {
        let signature = self.shared_signature();
        let pointers =
            (0..input.object_count()).flat_map(|object| signature.pointers_in(input, object));
        for leaf in pointers
            .filter(|leaf| input.get(leaf) == 0)
            .take(MAX_SUSPECTS)
        {
            let mended = signature.with_pointer(input, &leaf, false);
            let calls = self.call(std::slice::from_ref(&mended), Detail::COUNTS, Guard::After)?;
            if symptom(
                &signature,
                &mended,
                &calls.runs[0],
                calls.endings[0],
                Guard::After,
            ) != Some(wanted)
            {
                return Ok(Some(signature.name(input, &leaf)));
            }
        }
        Ok(None)
    }

    fn frame_name(&self, address: FileAddress) -> Option<String> {
        let binary = self.model.binary();
        let (function, location) = (
            binary.function(binary.function_at(address)?),
            binary.location(address)?,
        );
        let file = binary.files()[location.file as usize]
            .file_name()?
            .to_string_lossy();
        Some(format!("{} at {file}:{}", function.name, location.line))
    }

    fn describe(
        &self,
        input: &Input,
        signal: i32,
        fault: Fault,
        place: Place,
        guard: Guard,
    ) -> String {
        let signature = self.signature();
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
