//! Says where arguments and results go, by section 3.2.3 of the System V ABI for x86-64.

use pathlode_binary::dwarf::{Encoding, Type, TypeId, Types};

const INTEGER_REGISTERS: usize = 6;
const SSE_REGISTERS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Register {
    /// For arguments rdi, rsi, rdx, rcx, r8 and r9; for results rax and rdx.
    Integer(usize),
    /// The low half of an xmm register.
    Sse(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Passing {
    /// One entry for each eight bytes. Those that hold only padding take no register.
    Registers(Vec<Option<Register>>),
    /// So many bytes above the return address.
    Stack(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Returning {
    Registers(Vec<Option<Register>>),
    /// On top of the x87 stack.
    X87,
    /// Through a hidden pointer in rdi.
    Memory,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    None,
    Integer,
    Sse,
    X87,
    X87Up,
    Memory,
}

/// Hands out registers and stack to the arguments, from left to right.
#[derive(Default)]
pub(crate) struct Allocator {
    integers: usize,
    sses: usize,
    pub stack: usize,
}

impl Allocator {
    pub(crate) fn for_result(types: &Types, result: TypeId) -> (Self, Returning) {
        let returning = match classify(types, result).as_deref() {
            None => Returning::Memory,
            Some([Class::X87, Class::X87Up]) => Returning::X87,
            Some(classes) => Returning::Registers(Self::default().take(classes)),
        };
        let integers = usize::from(returning == Returning::Memory);
        (
            Self {
                integers,
                ..Self::default()
            },
            returning,
        )
    }

    pub(crate) fn pass(&mut self, types: &Types, ty: TypeId) -> Passing {
        let fits = |classes: &Vec<Class>| {
            let count = |class| classes.iter().filter(|&&found| found == class).count();
            count(Class::X87) == 0
                && self.integers + count(Class::Integer) <= INTEGER_REGISTERS
                && self.sses + count(Class::Sse) <= SSE_REGISTERS
        };
        if let Some(classes) = classify(types, ty).filter(fits) {
            return Passing::Registers(self.take(&classes));
        }
        let offset = self.stack.next_multiple_of(types.alignment(ty).max(8));
        self.stack = offset + types.size(ty).next_multiple_of(8);
        Passing::Stack(offset)
    }

    fn take(&mut self, classes: &[Class]) -> Vec<Option<Register>> {
        let next = |counter: &mut usize| std::mem::replace(counter, *counter + 1);
        let take = |class: &Class| match class {
            Class::Integer => Some(Register::Integer(next(&mut self.integers))),
            Class::Sse => Some(Register::Sse(next(&mut self.sses))),
            _ => None,
        };
        classes.iter().map(take).collect()
    }
}

/// The class of each eight bytes, or nothing for a value that goes in memory.
fn classify(types: &Types, ty: TypeId) -> Option<Vec<Class>> {
    let size = types.size(ty);
    if size > 16 {
        return None;
    }
    let mut classes = vec![Class::None; size.div_ceil(8)];
    mark(types, ty, 0, &mut classes);
    let orphan = classes.get(1) == Some(&Class::X87Up) && classes[0] != Class::X87;
    (!orphan && !classes.contains(&Class::Memory)).then_some(classes)
}

fn mark(types: &Types, ty: TypeId, offset: usize, classes: &mut [Class]) {
    let size = types.size(ty);
    match types.bare(ty) {
        Type::Record(record) => {
            for member in &record.members {
                let bit = 8 * offset + member.bit_offset;
                match member.bits {
                    Some(bits) => {
                        merge(classes, bit / 8, Class::Integer);
                        merge(classes, (bit + bits.max(1) - 1) / 8, Class::Integer);
                    }
                    None => mark(types, member.ty, bit / 8, classes),
                }
            }
        }
        Type::Array { element, length } => {
            for index in 0..length.unwrap_or(0).min(16) {
                mark(
                    types,
                    *element,
                    offset + index * types.size(*element),
                    classes,
                );
            }
        }
        _ if !offset.is_multiple_of(types.alignment(ty)) => merge(classes, offset, Class::Memory),
        Type::Scalar {
            encoding: Encoding::Float,
            size: 16,
            ..
        } => {
            merge(classes, offset, Class::X87);
            merge(classes, offset + 8, Class::X87Up);
        }
        Type::Scalar {
            encoding: Encoding::Float,
            ..
        } => merge(classes, offset, Class::Sse),
        _ => (offset..offset + size)
            .step_by(8)
            .for_each(|at| merge(classes, at, Class::Integer)),
    }
}

fn merge(classes: &mut [Class], offset: usize, class: Class) {
    let Some(slot) = classes.get_mut(offset / 8) else {
        return;
    };
    *slot = match (*slot, class) {
        (old, new) if old == new || old == Class::None => new,
        (Class::Memory, _) | (_, Class::Memory) => Class::Memory,
        (Class::Integer, _) | (_, Class::Integer) => Class::Integer,
        _ => Class::Memory,
    };
}

/// Whether a value that goes in registers has room for an unnamed bit-field, which DWARF omits, in
/// eight bytes that would otherwise not take a general register. With `surely`, room that
/// alignment explains does not count.
pub(crate) fn may_hide_a_member(types: &Types, ty: TypeId, surely: bool) -> bool {
    fn fill(types: &Types, ty: TypeId, start: usize, surely: bool, used: &mut [bool]) {
        let mut cover = |from: usize, to: usize| {
            used.iter_mut()
                .take(to)
                .skip(from)
                .for_each(|byte| *byte = true)
        };
        match types.bare(ty) {
            Type::Record(record) => {
                let (mut end, members) = (0, record.members.iter());
                for member in members.clone() {
                    let (offset, size) = (member.bit_offset / 8, types.size(member.ty));
                    if surely && usize::next_multiple_of(end, types.alignment(member.ty)) == offset
                    {
                        cover(start + end, start + offset);
                    }
                    end = end.max(offset + size);
                }
                if surely && end.next_multiple_of(types.alignment(ty)) == record.size {
                    cover(start + end, start + record.size);
                }
                members.for_each(|it| fill(types, it.ty, start + it.bit_offset / 8, surely, used));
            }
            Type::Array { element, length } => (0..length.unwrap_or(0).min(16)).for_each(|index| {
                fill(
                    types,
                    *element,
                    start + index * types.size(*element),
                    surely,
                    used,
                )
            }),
            _ => cover(start, start + types.size(ty)),
        }
    }
    let Some(classes) = classify(types, ty) else {
        return false;
    };
    let mut used = vec![false; types.size(ty)];
    fill(types, ty, 0, surely, &mut used);
    (used.chunks(8).zip(classes))
        .any(|(bytes, class)| class != Class::Integer && bytes.contains(&false))
}
