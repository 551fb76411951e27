//! Shares out the bytes of the old code among the jumps into the cache and the calls that stay.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, Code, Function};

pub(super) const NEAR_JUMP: usize = 5;
const SHORT_JUMP: usize = 2;
const FUNCTION_ALIGNMENT: u64 = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// Data, or code that was not moved.
    Untouched,
    Free,
    /// Part of a call that stays where it is, unless a jump needs the room.
    Call,
    Jump,
}

/// How control gets from an address in the old code to the cache.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trampoline {
    Near,
    /// A short jump to a near jump at this address.
    Hop(FileAddress),
    /// A breakpoint, which the tracer answers.
    Trap,
}

/// What each byte from the first function to the last is used for.
pub(super) struct Text {
    start: u64,
    uses: Vec<Use>,
}

impl Text {
    pub(super) fn new(binary: &Binary) -> Self {
        let code = || {
            binary
                .segments()
                .iter()
                .filter(|segment| segment.executable)
        };
        let start = code().map(|s| s.address.0).min().unwrap_or(0);
        let end = code()
            .map(|s| s.address.0 + s.file_range.len() as u64)
            .max()
            .unwrap_or(0);
        let length = (end - start).min(super::MAX_SPAN);
        Self {
            start,
            uses: vec![Use::Untouched; length as usize],
        }
    }

    /// Frees the instructions of a function that has moved, and the padding around them. What was
    /// only guessed to be code keeps its bytes.
    pub(super) fn release(&mut self, binary: &Binary, function: &Function, code: &Code) {
        let instructions = code
            .instructions
            .iter()
            .zip(code.confirmed(binary, function));
        for (instruction, _) in instructions.filter(|(_, is_confirmed)| *is_confirmed) {
            self.mark(instruction.ip(), instruction.len(), Use::Free);
        }
        // A tiny function between two that stay has no other room for its trampoline.
        let start = function.address.0;
        for length in NEAR_JUMP as u64..FUNCTION_ALIGNMENT {
            let before = FileAddress(start.saturating_sub(length + NEAR_JUMP as u64));
            if binary
                .bytes_at(before)
                .get(..NEAR_JUMP + length as usize)
                .is_some_and(is_dead_padding)
            {
                self.mark(start - length, length as usize, Use::Free);
            }
        }
        for part in &function.parts {
            let length = (part.end.0.next_multiple_of(FUNCTION_ALIGNMENT) - part.end.0) as usize;
            if binary.function_at(part.end).is_none()
                && binary
                    .bytes_at(part.end)
                    .get(..length)
                    .is_some_and(is_padding)
            {
                self.mark(part.end.0, length, Use::Free);
            }
        }
    }

    /// Finds each of the sorted `addresses` a trampoline, and keeps as many calls in place as it can.
    pub(super) fn plan<'a>(
        &mut self,
        addresses: &[FileAddress],
        calls: impl Iterator<Item = &'a Instruction>,
    ) -> Vec<Trampoline> {
        addresses
            .iter()
            .for_each(|address| self.mark(address.0, 1, Use::Jump));
        let second_bytes: Vec<_> = addresses
            .iter()
            .map(|a| self.claim(a.0 + 1, 1, &[Use::Free]))
            .collect();
        for call in calls {
            if self.all(call.ip(), call.len(), &[Use::Free]) {
                self.mark(call.ip(), call.len(), Use::Call);
            }
        }
        let mut trampolines = vec![Trampoline::Trap; addresses.len()];
        for usable in [&[Use::Free][..], &[Use::Free, Use::Call]] {
            // Near jumps go first, since they have no choice of place.
            for attempt in [Self::near, Self::hop] {
                for (index, trampoline) in trampolines.iter_mut().enumerate() {
                    if *trampoline == Trampoline::Trap && second_bytes[index] {
                        *trampoline =
                            attempt(self, addresses[index].0, usable).unwrap_or(Trampoline::Trap);
                    }
                }
            }
        }
        trampolines
    }

    pub(super) fn keeps(&self, call: &Instruction) -> bool {
        self.all(call.ip(), call.len(), &[Use::Call])
    }

    pub(super) fn is_touched(&self, address: u64) -> bool {
        self.all(address, 1, &[Use::Free, Use::Call, Use::Jump])
    }

    /// The start and the length of each stretch of `range` that stays as it is.
    pub(super) fn untouched(
        &self,
        range: Range<u64>,
    ) -> impl Iterator<Item = (FileAddress, usize)> {
        let uses = self
            .uses
            .get(self.range(range.start, (range.end - range.start) as usize));
        let mut end = range.start;
        uses.unwrap_or_default()
            .chunk_by(Use::eq)
            .filter_map(move |run| {
                let start = FileAddress(end);
                end += run.len() as u64;
                (run[0] == Use::Untouched).then_some((start, run.len()))
            })
    }

    fn near(&mut self, address: u64, usable: &[Use]) -> Option<Trampoline> {
        self.claim(address + SHORT_JUMP as u64, NEAR_JUMP - SHORT_JUMP, usable)
            .then_some(Trampoline::Near)
    }

    fn hop(&mut self, address: u64, usable: &[Use]) -> Option<Trampoline> {
        let from = address + SHORT_JUMP as u64;
        let mut places =
            (i8::MIN..=i8::MAX).map(|distance| from.wrapping_add_signed(distance.into()));
        places
            .find(|&place| self.claim(place, NEAR_JUMP, usable))
            .map(|place| Trampoline::Hop(FileAddress(place)))
    }

    fn claim(&mut self, address: u64, length: usize, usable: &[Use]) -> bool {
        let available = self.all(address, length, usable);
        if available {
            self.mark(address, length, Use::Jump);
        }
        available
    }

    fn all(&self, address: u64, length: usize, wanted: &[Use]) -> bool {
        let uses = self.uses.get(self.range(address, length));
        uses.is_some_and(|uses| uses.iter().all(|found| wanted.contains(found)))
    }

    fn mark(&mut self, address: u64, length: usize, new: Use) {
        let range = self.range(address, length);
        self.uses.get_mut(range).unwrap_or_default().fill(new);
    }

    fn range(&self, address: u64, length: usize) -> Range<usize> {
        let offset = address.wrapping_sub(self.start) as usize;
        offset..offset.saturating_add(length)
    }
}

fn is_padding(bytes: &[u8]) -> bool {
    let mut instructions = Decoder::new(64, bytes, DecoderOptions::NONE).into_iter();
    instructions.all(|instruction| matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3))
}

/// Whether these bytes are a near jump, and then padding that nothing falls into.
fn is_dead_padding(bytes: &[u8]) -> bool {
    let (jump, rest) = bytes.split_at(NEAR_JUMP);
    is_padding(rest)
        && Decoder::new(64, jump, DecoderOptions::NONE)
            .decode()
            .is_jmp_near()
}
