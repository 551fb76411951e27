//! Follows an operand back to where its value comes from.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};
use pathlode_binary::dwarf::{Catalogue, Encoding, FrameBase, Home, Type, TypeId, Types};
use pathlode_binary::outline::Language;
use rustc_hash::{FxHashMap, FxHashSet};

use super::assembly::{Operand, width};
use super::routine::{Routine, bit, is_call};

/// How many copies a value is followed through.
const LONGEST_CHAIN: usize = 24;

/// A place in the frame: a base register and an offset.
pub(super) type Slot = (Register, i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// With the instruction that has it.
    Constant(i64, usize),
    /// A variable, or another slot that is written more than once.
    Slot(Slot),
    /// It is read from memory by this instruction.
    Load(usize),
    /// This instruction or call works it out.
    Result(usize),
    /// It depends on the way by which control came.
    Unknown,
    Argument(Register),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    pub source: Source,
    /// Whether it has been made of a narrower integer.
    pub is_widened: bool,
    /// The bytes of the register that it was last put in.
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Class {
    Void,
    Bool,
    Integer { is_signed: bool, size: usize },
    Float,
    Pointer,
    Other,
}

impl Class {
    fn of(types: &Types, id: TypeId) -> Self {
        match *types.bare(id) {
            Type::Void => Self::Void,
            Type::Pointer(_) => Self::Pointer,
            Type::Scalar {
                encoding: Encoding::Bool,
                ..
            } => Self::Bool,
            Type::Scalar {
                encoding: Encoding::Float,
                ..
            } => Self::Float,
            Type::Scalar {
                encoding,
                size: size @ ..=8,
                ..
            } => Self::Integer {
                is_signed: encoding == Encoding::Signed,
                size,
            },
            _ => Self::Other,
        }
    }
}

pub(super) struct Variable {
    pub name: String,
    pub slot: Slot,
    pub class: Class,
}

/// What DWARF says of one function.
pub(super) struct Declared {
    pub variables: Vec<Variable>,
    pub result: Class,
}

impl Declared {
    pub(super) fn read(catalogue: &mut Catalogue, address: u64) -> Self {
        let function = catalogue.function_at(address).ok().flatten();
        let declarations = catalogue
            .variables_of(address)
            .unwrap_or_default()
            .into_iter();
        let variables = declarations.filter_map(|it| {
            let slot = match it.home {
                // The saved `rbp` and the return address lie between the two.
                Home::Frame(FrameBase::CallFrame, offset) => {
                    (Register::RBP, offset.wrapping_add(16))
                }
                Home::Frame(FrameBase::Register(gimli::X86_64::RBP), offset) => {
                    (Register::RBP, offset)
                }
                Home::Frame(FrameBase::Register(gimli::X86_64::RSP), offset) => {
                    (Register::RSP, offset)
                }
                _ => return None,
            };
            Some(Variable {
                name: it.name,
                slot,
                class: Class::of(&catalogue.types, it.ty),
            })
        });
        Self {
            variables: variables.collect(),
            result: function.map_or(Class::Other, |it| {
                Class::of(&catalogue.types, it.prototype.result)
            }),
        }
    }
}

pub(super) struct Values<'a> {
    routine: &'a Routine<'a>,
    pub declared: &'a Declared,
    stores: FxHashMap<Slot, Vec<usize>>,
    loaded: FxHashSet<Slot>,
    /// Those whose addresses are taken.
    exposed: FxHashSet<Slot>,
    /// rustc keeps a variable that never changes in registers, and stores a copy for debuggers.
    copies: FxHashSet<(Source, &'a str)>,
}

pub(super) fn slot(instruction: &Instruction) -> Option<Slot> {
    let is_plain = instruction.op_kinds().any(|it| it == OpKind::Memory)
        && instruction.memory_index() == Register::None
        && matches!(instruction.memory_base(), Register::RBP | Register::RSP);
    is_plain.then(|| {
        (
            instruction.memory_base(),
            instruction.memory_displacement64().cast_signed(),
        )
    })
}

/// Whether it copies its second operand, perhaps as another type.
pub(super) fn is_copy(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    matches!(
        instruction.mnemonic(),
        Mov | Movzx
            | Movsx
            | Movsxd
            | Movss
            | Movsd
            | Movaps
            | Movapd
            | Movd
            | Movq
            | Cvtsi2ss
            | Cvtsi2sd
            | Cvtss2sd
            | Cvtsd2ss
            | Cvttss2si
            | Cvttsd2si
    ) && !instruction.is_string_instruction()
}

impl<'a> Values<'a> {
    pub(super) fn new(routine: &'a Routine<'a>, declared: &'a Declared) -> Self {
        let mut values = Self {
            routine,
            declared,
            stores: FxHashMap::default(),
            loaded: FxHashSet::default(),
            exposed: FxHashSet::default(),
            copies: FxHashSet::default(),
        };
        for (index, instruction) in routine.code.instructions.iter().enumerate() {
            let Some(slot) = slot(instruction) else {
                continue;
            };
            if routine.notes[index].stores {
                values.stores.entry(slot).or_default().push(index);
            }
            if instruction.mnemonic() == Mnemonic::Lea {
                values.exposed.insert(slot);
            }
            if !routine.notes[index].stores || !is_copy(instruction) {
                values.loaded.insert(slot);
            }
        }
        for variable in declared
            .variables
            .iter()
            .filter(|_| routine.body.language == Language::Rust)
        {
            let copied = values
                .only_store(variable.slot)
                .and_then(|it| values.of(it, 1));
            values
                .copies
                .extend(copied.map(|it| (it.source, &*variable.name)));
        }
        values
    }

    fn only_store(&self, slot: Slot) -> Option<usize> {
        match self.stores.get(&slot)?[..] {
            [only] if is_copy(self.routine.at(only)) && !self.exposed.contains(&slot) => Some(only),
            _ => None,
        }
    }

    /// Whether the compiler parks one value there, and no variable lives there.
    pub(super) fn is_spill(&self, slot: Slot) -> bool {
        let is_inside = |&(base, start): &Slot| base == slot.0 && start <= slot.1;
        let aggregates = self
            .declared
            .variables
            .iter()
            .filter(|it| it.class == Class::Other);
        self.variable_at(slot).is_none()
            && self.only_store(slot).is_some()
            && !aggregates
                .map(|it| &it.slot)
                .chain(&self.exposed)
                .any(is_inside)
    }

    /// Whether any instruction may read it.
    pub(super) fn is_read(&self, slot: Slot) -> bool {
        self.loaded.contains(&slot)
    }

    pub(super) fn variable_at(&self, slot: Slot) -> Option<&Variable> {
        self.declared.variables.iter().find(|it| it.slot == slot)
    }

    /// One of the variables of this name that the value is.
    pub(super) fn variable(&self, value: Value, name: &str) -> Option<&Variable> {
        let holds = |it: &&Variable| {
            value.source == Source::Slot(it.slot)
                || value.source != Source::Unknown && self.copies.contains(&(value.source, name))
        };
        self.declared
            .variables
            .iter()
            .filter(|it| it.name == name)
            .find(holds)
    }

    /// Whether the value is some variable's.
    pub(super) fn has_name(&self, value: Value) -> bool {
        let mut scalars = self
            .declared
            .variables
            .iter()
            .filter(|it| it.class != Class::Other);
        scalars.any(|it| self.variable(value, &it.name).is_some())
    }

    /// The operand with this number, as the instruction finds it.
    pub(super) fn of(&self, index: usize, number: u32) -> Option<Value> {
        Some(self.before(index, Operand::of(self.routine.at(index), number)?))
    }

    /// An operand as it is before the instruction. One in memory is the instruction's own.
    pub(super) fn before(&self, mut index: usize, mut operand: Operand) -> Value {
        let (routine, mut is_widened, mut size) = (self.routine, false, None);
        for _ in 0..LONGEST_CHAIN {
            let source = match operand {
                Operand::Immediate(value) => Err(Source::Constant(value, index)),
                Operand::Memory(_) => match slot(routine.at(index)) {
                    Some(slot) if self.is_spill(slot) => {
                        self.only_store(slot).ok_or(Source::Unknown)
                    }
                    Some(slot) => Err(Source::Slot(slot)),
                    None => Err(Source::Load(index)),
                },
                Operand::Register(register) => self.writer(index, register),
            };
            let copied = source.and_then(|writer| {
                let instruction = routine.at(writer);
                size.get_or_insert(width(instruction));
                is_widened |= matches!(
                    instruction.mnemonic(),
                    Mnemonic::Movzx | Mnemonic::Movsx | Mnemonic::Movsxd | Mnemonic::Cdqe
                );
                Ok((writer, copied(instruction, writer)?))
            });
            match copied {
                Ok(step) => (index, operand) = step,
                Err(source) => {
                    return Value {
                        source,
                        is_widened,
                        size: size.unwrap_or(0),
                    };
                }
            }
        }
        Value {
            source: Source::Unknown,
            is_widened,
            size: 0,
        }
    }

    /// The instruction that has last written a register, or else where its value is from.
    fn writer(&self, index: usize, register: Register) -> Result<usize, Source> {
        let routine = self.routine;
        let mut earliest = index;
        let mut before = routine.before(index).inspect(|&it| earliest = it);
        match before.find(|&it| routine.notes[it].writes & bit(register) != 0) {
            Some(writer) => Ok(writer),
            None if routine.notes[earliest].order == Some(0) => {
                Err(Source::Argument(register.full_register()))
            }
            None => Err(Source::Unknown),
        }
    }
}

/// The operand that an instruction passes on, or else what it yields.
fn copied(instruction: &Instruction, index: usize) -> Result<Operand, Source> {
    let [first, second] = [0, 1].map(|number| Operand::of(instruction, number));
    match instruction.mnemonic() {
        _ if is_call(instruction) => None,
        _ if is_copy(instruction) => second,
        Mnemonic::Cdqe | Mnemonic::Cwde => Some(Operand::Register(Register::RAX)),
        Mnemonic::Xor | Mnemonic::Xorps | Mnemonic::Pxor if first == second => {
            Some(Operand::Immediate(0))
        }
        _ => None,
    }
    .ok_or(Source::Result(index))
}
