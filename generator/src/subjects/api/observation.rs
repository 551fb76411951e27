//! What a run of a sequence has shown: which calls it made, what they left, and how it ended.

use super::interface::{Api, Flavour, OperationId, Output, Role};
use super::sequence::{Sequence, Slot};

/// Of longer data, a test checks only so much.
const CHECKED_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Returned,
    Crashed(Fault),
    Hung(Fault),
    Leaked,
    /// It did what no test may do, or what depends on the machine.
    Rejected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    /// One of the host's `enum cause`.
    pub cause: u64,
    /// The number of calls, if it came as the objects were released.
    pub call: usize,
    /// The argument that was overrun or written to.
    pub buffer: Option<Slot>,
    pub instruction: u64,
    pub is_write: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Note {
    /// The call after which it holds; the number of calls, at the end.
    pub after: usize,
    pub slot: Slot,
    pub what: What,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum What {
    /// The call was made, since the test had its objects.
    Called,
    /// With the mangled name of the exception's type.
    Thrown(String),
    Released(OperationId),
    /// How many words and doubles a variadic function has fetched.
    ExtrasUsed([usize; 2]),

    Number(u64),
    IsNull(bool),
    Same(Slot),
    Text(Vec<u8>),
    /// The start of a longer text.
    TextStart(Vec<u8>),
    /// The start of a buffer that has changed.
    Written(Vec<u8>),
    /// What the callbacks were given.
    Log(Vec<u8>),
    File(Vec<u8>),

    /// The object was the test's, and another argument leads to it now.
    Attached,
    Freed,
    /// Nothing else leads to the object.
    Owned,
    /// The text was used as a file's name.
    Opened,
}

impl Ending {
    pub(crate) fn fault(self) -> Option<Fault> {
        match self {
            Self::Crashed(fault) | Self::Hung(fault) => Some(fault),
            _ => None,
        }
    }
}

impl Note {
    /// Whether it decides which statements a test has.
    pub(crate) fn is_structure(&self) -> bool {
        matches!(
            self.what,
            What::Called | What::Thrown(_) | What::Released(_) | What::ExtrasUsed(_)
        )
    }

    pub(crate) fn is_check(&self) -> bool {
        !self.is_structure()
            && !matches!(
                self.what,
                What::Attached | What::Freed | What::Owned | What::Opened
            )
    }

    /// Whether it names only what there is. A library may write anywhere.
    pub(super) fn is_about(&self, sequence: &Sequence, api: &Api) -> bool {
        let has = |slot: Slot| {
            sequence
                .calls
                .get(slot.call)
                .is_some_and(|it| slot.position.is_none_or(|at| at < it.values.len()))
        };
        self.after <= sequence.calls.len()
            && match self.what {
                What::Log(_) | What::File(_) => true,
                What::Same(other) => has(self.slot) && has(other),
                What::Released(operation) => has(self.slot) && operation < api.operations.len(),
                _ => has(self.slot),
            }
    }

    /// Whether a test with this check passes where a run has the notes `found`.
    pub(super) fn is_met_by(&self, found: &[Self]) -> bool {
        let mut own = found
            .iter()
            .filter(|it| (it.after, it.slot) == (self.after, self.slot))
            .map(|it| &it.what);
        match &self.what {
            What::IsNull(false) | What::Same(_) => !own.any(|it| *it == What::IsNull(true)),
            What::TextStart(start) => {
                own.any(|it| matches!(it, What::Text(text) if text.starts_with(start)))
            }
            // A buffer that has no note may hold what is expected from before.
            What::Written(start) => own.all(|it| match it {
                What::Written(bytes) => bytes
                    .iter()
                    .chain(std::iter::repeat(&0))
                    .zip(start)
                    .all(|(a, b)| a == b),
                _ => true,
            }),
            what => own.any(|it| it == what),
        }
    }
}

/// The notes that a test is written from: its statements, and the checks that it can spell.
pub(super) fn for_test(api: &Api, sequence: &Sequence, notes: &[Note]) -> Vec<Note> {
    let cut = |bytes: &[u8]| bytes[..bytes.len().min(CHECKED_BYTES)].to_vec();
    let is_given = |left: &[u8]| {
        let mut given = sequence
            .calls
            .iter()
            .flat_map(|call| call.parameters(api).zip(&call.values));
        given.any(|(parameter, value)| matches!(&parameter.role, Role::Data(it) if matches!(it.flavour, Flavour::Path | Flavour::Descriptor) && value.content(it).0 == left))
    };
    let pointer = |slot| match sequence.yield_of(api, slot)?.output {
        Output::Pointer {
            kind,
            is_text: false,
            ..
        } => Some(kind),
        _ => None,
    };
    let has_text = |slot| {
        notes
            .iter()
            .any(|it| it.slot == slot && matches!(it.what, What::Text(_)))
    };
    let reworded = |note: &Note| {
        let is_reference = || {
            matches!(
                sequence.yield_of(api, note.slot).map(|it| &it.output),
                Some(Output::Reference { .. })
            )
        };
        let what = match &note.what {
            What::Same(_) | What::IsNull(_) if is_reference() || has_text(note.slot) => {
                return None;
            }
            What::Same(other)
                if pointer(note.slot).is_none() || pointer(note.slot) != pointer(*other) =>
            {
                What::IsNull(false)
            }
            What::Text(text) if text.len() > CHECKED_BYTES => What::TextStart(cut(text)),
            What::Written(bytes) if bytes.is_empty() => return None,
            What::Written(bytes) => What::Written(cut(bytes)),
            What::File(bytes) if bytes.len() > CHECKED_BYTES || is_given(bytes) => return None,
            what => what.clone(),
        };
        Some(Note { what, ..*note }).filter(|it| it.is_check() || it.is_structure())
    };
    notes.iter().filter_map(reworded).collect()
}
