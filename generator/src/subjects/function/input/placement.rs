//! Lays an input out in the registers and the memory of a process.

use pathlode_binary::dwarf::Type;

use super::{Input, Leaf, MAX_OBJECTS, Pointer};
use crate::instrument::harness::function as layout;
use crate::subjects::function::signature::abi::{Passing, Register, Returning};
use crate::subjects::function::signature::{Code, Role, Root, Signature};

/// The stack pointer just before the call: the arguments that no register takes start here.
pub(crate) const STACK_ARGUMENTS: u64 = layout::STACK_ARGUMENTS;
/// The stack on which the function runs.
pub(crate) const STACK: std::ops::Range<u64> = layout::STACK_START..layout::STACK_END;
/// Two words for each stub: the address of its next result, and that of its last.
pub(crate) const STUB_TABLE: u64 = layout::STATE_ADDRESS + layout::STATE_STUBS as u64;
const FAILING_ALLOCATION: u64 = layout::STATE_ADDRESS + layout::STATE_FAILING as u64;
/// Each object has a slot of its own from here on, with as much inaccessible memory after it.
/// Slot 0 takes a result that is returned in memory.
pub(crate) use layout::{SLOT_BYTES, SLOTS};
/// Where the harness's `malloc` has its slots.
pub(crate) const HEAP: std::ops::Range<u64> = layout::HEAP - SLOT_BYTES / 2..layout::OVERFLOW_HEAP;

/// Which side of an object touches inaccessible memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guard {
    After,
    Before,
}

/// What placing an input depends on, besides the input.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    /// What is added to an address in the binary to give one in the process.
    pub bias: u64,
    pub guard: Guard,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Registers {
    /// rdi, rsi, rdx, rcx, r8 and r9.
    pub integer: [u64; 6],
    /// The low halves of xmm0 to xmm7.
    pub sse: [u64; 8],
}

/// Where the lowest bit of a leaf is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// A leaf of 128 bits goes on in the next register. A narrow integer parameter is extended.
    Register { register: Register, shift: usize },
    /// Stack arguments too.
    Memory { address: u64, shift: usize },
}

/// The object whose slot holds `address`, or whose guard does.
pub(crate) fn slot_at(address: u64) -> Option<usize> {
    let slot = address.checked_sub(SLOTS - SLOT_BYTES / 2)? / (2 * SLOT_BYTES);
    Some(slot as usize).filter(|&slot| slot < MAX_OBJECTS)
}

fn slot_address(slot: usize, size: usize, guard: Guard) -> u64 {
    let start = SLOTS + 2 * SLOT_BYTES * slot as u64;
    match guard {
        Guard::After => start + SLOT_BYTES - size as u64,
        Guard::Before => start,
    }
}

impl Signature {
    pub(crate) fn address_of(&self, input: &Input, object: usize, guard: Guard) -> u64 {
        slot_address(object, self.bytes_of(input, object).len(), guard)
    }

    /// Where a result that is returned in memory goes.
    pub(crate) fn result_address(&self) -> u64 {
        slot_address(
            0,
            self.types.size(self.function.prototype.result),
            Guard::After,
        )
    }

    /// The value of a pointer in the process. Nothing for one that is left as it is.
    pub(crate) fn resolve(&self, input: &Input, pointer: Pointer, frame: Frame) -> Option<u64> {
        match pointer {
            Pointer::Null => Some(0),
            Pointer::To { object, element } if (1..input.object_count()).contains(&object) => {
                let offset = element * self.shape_of(input, object).size;
                Some(self.address_of(input, object, frame.guard) + offset as u64)
            }
            Pointer::Function(index) => Some(match self.callbacks.get(index)?.code {
                Code::Subject(address) => address.wrapping_add(frame.bias),
                Code::Harness(address) => address,
            }),
            _ => None,
        }
    }

    /// Gives the registers for the call, and passes `write` each address with its bytes, in order.
    /// A global is written only where it differs from its initial value.
    pub(crate) fn place(
        &self,
        input: &Input,
        frame: Frame,
        mut write: impl FnMut(u64, &[u8]),
    ) -> Registers {
        let mut registers = Registers::default();
        if self.returning == Returning::Memory {
            registers.integer[0] = self.result_address();
        }
        for root in &self.roots {
            self.place_root(input, root, frame, &mut registers, &mut write);
        }
        for object in 0..input.object_count() {
            if object > 0 {
                write(
                    self.address_of(input, object, frame.guard),
                    self.bytes_of(input, object),
                );
            }
            for leaf in self.pointers_in(input, object) {
                let pointer = input.pointer(&leaf);
                let Some(value) = self
                    .resolve(input, pointer, frame)
                    .filter(|&value| value != 0)
                else {
                    continue;
                };
                match self.location(input, &leaf, frame) {
                    Location::Register { register, .. } => *registers.slot(register) = value,
                    Location::Memory { address, .. } => write(address, &value.to_le_bytes()),
                }
            }
        }
        registers
    }

    fn place_root(
        &self,
        input: &Input,
        root: &Root,
        frame: Frame,
        registers: &mut Registers,
        write: &mut impl FnMut(u64, &[u8]),
    ) {
        let word =
            |index: usize| super::read_bits(&input.bytes, 8 * (root.offset + 8 * index), 64) as u64;
        let span = || root.offset..root.offset + self.types.size(root.ty);
        match &root.role {
            Role::Parameter(Passing::Registers(taken)) => {
                for (index, register) in taken.iter().enumerate() {
                    if let Some(register) = register {
                        *registers.slot(*register) = self.extend(root, word(index));
                    }
                }
            }
            Role::Parameter(Passing::Stack(offset)) if span().len() < 4 => {
                write(
                    STACK_ARGUMENTS + *offset as u64,
                    &self.extend(root, word(0)).to_le_bytes(),
                );
            }
            Role::Parameter(Passing::Stack(offset)) => {
                write(STACK_ARGUMENTS + *offset as u64, &input.bytes[span()])
            }
            Role::Global(global) => {
                let chunks = input.bytes[span()]
                    .chunks(8)
                    .zip(self.initial[span()].chunks(8));
                for (index, (now, _)) in chunks
                    .enumerate()
                    .filter(|(_, (now, initial))| now != initial)
                {
                    write(
                        global.address.wrapping_add(frame.bias) + 8 * index as u64,
                        now,
                    );
                }
            }
            Role::FailingAllocation => write(FAILING_ALLOCATION, &input.bytes[span()]),
            Role::Stub(stub) => {
                if let Pointer::To { object, .. } = Pointer::of(word(0)) {
                    let element = input.object(object).count - 1;
                    let last = self
                        .resolve(input, Pointer::To { object, element }, frame)
                        .unwrap_or(0);
                    write(STUB_TABLE + 16 * *stub as u64 + 8, &last.to_le_bytes());
                }
            }
        }
    }

    /// Callers extend a `char` or a `short` to 32 bits, and clang's code counts on it.
    fn extend(&self, root: &Root, word: u64) -> u64 {
        use pathlode_binary::dwarf::Encoding::Signed;
        let size = match self.types.bare(root.ty) {
            Type::Scalar {
                encoding: Signed,
                size,
                ..
            } => *size,
            Type::Enum(enumeration) if enumeration.signed => enumeration.size,
            _ => return word,
        };
        match size {
            1 => u64::from(word as i8 as u32),
            2 => u64::from(word as i16 as u32),
            _ => word,
        }
    }

    pub(crate) fn location(&self, input: &Input, leaf: &Leaf, frame: Frame) -> Location {
        let memory = |start: u64, bit: usize| Location::Memory {
            address: start + bit as u64 / 8,
            shift: bit % 8,
        };
        if leaf.object > 0 {
            let start = self.address_of(input, leaf.object, frame.guard);
            return memory(start, leaf.bit - 8 * input.object(leaf.object).start);
        }
        let root = self.root_at(leaf.bit);
        let bit = leaf.bit - 8 * root.offset;
        match &root.role {
            Role::Parameter(Passing::Registers(taken)) => Location::Register {
                register: taken[bit / 64].expect("eight bytes that hold a leaf have a class"),
                shift: bit % 64,
            },
            Role::Parameter(Passing::Stack(offset)) => {
                memory(STACK_ARGUMENTS + *offset as u64, bit)
            }
            Role::Global(global) => memory(global.address.wrapping_add(frame.bias), bit),
            Role::FailingAllocation => memory(FAILING_ALLOCATION, bit),
            Role::Stub(stub) => memory(STUB_TABLE + 16 * *stub as u64, bit),
        }
    }
}

impl Registers {
    fn slot(&mut self, register: Register) -> &mut u64 {
        match register {
            Register::Integer(index) => &mut self.integer[index],
            Register::Sse(index) => &mut self.sse[index],
        }
    }
}
