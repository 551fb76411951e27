//! What a call left in the registers and in memory, as the values that its test expects.

use pathlode_binary::dwarf::{Qualifier, Record, Type, TypeId};

use super::Interface;
use super::executor::{Ending, PostCallState};
use super::input::Input;
use super::input::placement::slot_at;
use super::signature::{Role, Scalar, Signature, obstacle, read_bits};

/// How many pointers deep new data is checked.
const DEPTH: usize = 3;
/// The most checks on one value, such as the result with all that it points to.
pub(super) const MAX_CHECKS: usize = 48;
/// In a value with more parts than this, only those that changed are checked.
const FEW_PARTS: usize = 4;
const LONGEST_STRING: usize = 4096;

#[derive(Clone, Debug, Default)]
pub(crate) struct Observation {
    /// The status, if it called `exit`.
    pub exit: Option<i32>,
    /// A bit for each object that it freed.
    pub freed: u128,
    pub checks: Vec<Check>,
    /// What it asked that has another answer at another time or place, such as `time`.
    pub asked: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Check {
    pub output: Output,
    /// The way from there to the value, such as `->next[2]`.
    pub path: String,
    pub expected: Expected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Output {
    Result,
    /// An object of the input.
    Object(usize),
    /// One of [`Interface::outputs`].
    Global(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expected {
    Number(TypeId, Scalar, u128),
    NotANumber,
    Numbers(TypeId, Scalar, Vec<u128>),
    /// Without its NUL.
    String(Vec<u8>),
    Bytes(Vec<u8>),
    Null,
    NotNull,
    /// A pointer to an object of the input, so many elements in.
    Element(usize, usize),
    /// The same, but so many bytes in.
    Inside(usize, usize),
}

impl Expected {
    /// Whether a check for it passes on a value of which `found` is known.
    fn is_met_by(&self, found: &Self) -> bool {
        match (self, found) {
            (Self::Numbers(_, _, own), Self::Numbers(_, _, found)) => found.starts_with(own),
            (Self::Bytes(own), Self::Bytes(found)) => found.starts_with(own),
            (Self::Bytes(own), Self::String(found)) => found
                .iter()
                .chain(std::iter::repeat(&0))
                .zip(own)
                .all(|(a, b)| a == b),
            (Self::String(own), Self::Bytes(found)) => {
                found.split(|it| *it == 0).next() == Some(own)
            }
            (Self::NotNull, Self::Element(..) | Self::Inside(..)) => true,
            _ => self == found,
        }
    }
}

impl Observation {
    /// Whether its test may pass on a call that has left `found`.
    pub(super) fn is_met_by(&self, found: &Self) -> bool {
        let passes = |check: &Check| {
            let mut same = found.checks.iter().filter(|it| it.output == check.output);
            same.clone().count() == MAX_CHECKS
                || same.any(|it| it.path == check.path && check.expected.is_met_by(&it.expected))
        };
        self.exit == found.exit && (!self.asked.is_empty() || self.checks.iter().all(passes))
    }

    /// Checks the result, the data that the inputs point to, and the globals that changed.
    pub(super) fn new(
        interface: &Interface,
        input: &Input,
        ending: Ending,
        state: &PostCallState,
    ) -> Self {
        let signature = &interface.signature;
        let mut observation = Self {
            freed: state.freed(),
            ..Self::default()
        };
        if let Ending::Exited(status) = ending {
            observation.exit = Some(status);
            return observation;
        }
        let mut inspector = Inspector {
            signature,
            input,
            state,
            found: Vec::new(),
            visited: Vec::new(),
        };
        let objects = (1..input.object_count()).map(Output::Object);
        let globals = (0..interface.outputs.len()).map(Output::Global);
        for output in [Output::Result].into_iter().chain(objects).chain(globals) {
            match output {
                Output::Result => {
                    let (ty, now) = (signature.function.prototype.result, state.result(signature));
                    inspector.value("", ty, Bytes(&now, None), DEPTH);
                }
                Output::Object(object) => inspector.object(object),
                Output::Global(index) => {
                    let global = &interface.outputs[index];
                    inspector.global(global.address.wrapping_add(state.frame.bias), global.ty);
                }
            }
            for (path, expected) in inspector.found.drain(..).take(MAX_CHECKS) {
                observation.checks.push(Check {
                    output,
                    path,
                    expected,
                });
            }
        }
        observation
    }
}

/// A value after the call, and before it if only changes are to be checked.
#[derive(Clone, Copy)]
struct Bytes<'b>(&'b [u8], Option<&'b [u8]>);

impl Bytes<'_> {
    fn part(self, start: usize, size: usize) -> Option<Self> {
        let now = self.0.get(start..start + size)?;
        let before = self.1.and_then(|before| before.get(start..start + size));
        (before != Some(now)).then_some(Self(now, before))
    }
}

struct Inspector<'a> {
    signature: &'a Signature,
    input: &'a Input,
    state: &'a PostCallState<'a>,
    found: Vec<(String, Expected)>,
    /// The addresses of the new data that has been checked.
    visited: Vec<u64>,
}

impl Inspector<'_> {
    fn expect(&mut self, path: &str, expected: Expected) {
        self.found.push((path.to_owned(), expected));
    }

    fn is_freed(&self, object: usize) -> bool {
        self.state.freed() >> object & 1 == 1
    }

    /// The `image` of the memory at `start`, with the input written over it.
    fn with_input(&self, mut image: Vec<u8>, start: u64) -> Vec<u8> {
        (self.signature).place(self.input, self.state.frame, |at, bytes| {
            let offset = at.wrapping_sub(start) as usize;
            if let Some(part) = image.get_mut(offset..offset.saturating_add(bytes.len())) {
                part.copy_from_slice(bytes);
            }
        });
        image
    }

    fn global(&mut self, address: u64, ty: TypeId) {
        let (state, size) = (self.state, self.signature.types.size(ty));
        if let Some((now, initial)) = state.read(address, size).zip(state.initial(address, size)) {
            let before = self.with_input(initial, address);
            if now != before {
                self.value("", ty, Bytes(&now, Some(&before)), DEPTH);
            }
        }
    }

    fn object(&mut self, object: usize) {
        let (signature, input) = (self.signature, self.input);
        let (shape, count) = (
            signature.shape_of(input, object),
            input.object(object).count,
        );
        let address = signature.address_of(input, object, self.state.frame.guard);
        let now = self.state.read(address, count * shape.size);
        let Some(now) = now.filter(|_| !self.is_freed(object)) else {
            return;
        };
        let before = self.with_input(vec![0; now.len()], address);
        let target = signature.site_of(input, object).target;
        let is_writable = matches!(signature.role_of(input, object), Some(Role::Parameter(_)))
            && !signature.types.has(target, Qualifier::Const);
        if now == before && !is_writable {
            return;
        }
        let is_small = shape.fields.len() * count <= FEW_PARTS
            || shape.fields.len() == 1 && count <= 16 * FEW_PARTS;
        let bytes = Bytes(&now, (!is_small).then_some(&before));
        match signature.is_array(input, object) {
            true => self.array("", shape.ty, count, bytes, DEPTH),
            false => self.value("", shape.ty, bytes, DEPTH),
        }
    }

    fn value(&mut self, path: &str, ty: TypeId, bytes: Bytes, depth: usize) {
        let types = &self.signature.types;
        if self.found.len() >= MAX_CHECKS || bytes.0.len() < types.size(ty) {
            return;
        }
        let bits = |width| read_bits(bytes.0, 0, width);
        match (types.bare(ty), Scalar::of(types, ty, None)) {
            (Type::Pointer(target), _) => self.pointer(path, *target, bits(64) as u64, depth),
            (Type::Array { element, length }, _) => {
                self.array(path, *element, length.unwrap_or(0), bytes, depth)
            }
            (Type::Record(record), _) => self.record(path, record, bytes, depth),
            (_, Some(scalar)) => self.number(path, ty, scalar, bits(scalar.width.into())),
            _ => {}
        }
    }

    fn record(&mut self, path: &str, record: &Record, bytes: Bytes, depth: usize) {
        let types = &self.signature.types;
        let mut members = Vec::from_iter(&record.members);
        if record.is_union {
            // Which member is in use is unknown, so the widest number stands for the union.
            members.retain(|member| Scalar::of(types, member.ty, member.bits).is_some());
            members.sort_by_key(|member| std::cmp::Reverse(types.size(member.ty)));
            members.truncate(1);
        }
        for member in members {
            let inner = match path.strip_suffix("[0]") {
                _ if member.name.is_empty() => path.to_owned(),
                Some(pointer) => format!("{pointer}->{}", member.name),
                None => format!("{path}.{}", member.name),
            };
            let bit_field = Scalar::of(types, member.ty, member.bits).zip(member.bits);
            if let Some((scalar, width)) = bit_field {
                let read = |bytes| read_bits(bytes, member.bit_offset, width);
                if bytes.1.map(read) != Some(read(bytes.0)) {
                    self.number(&inner, member.ty, scalar, read(bytes.0));
                }
            } else if let Some(part) = bytes.part(member.bit_offset / 8, types.size(member.ty)) {
                self.value(&inner, member.ty, part, depth);
            }
        }
    }

    /// Whether a number is an address, and so would be another in any other process.
    fn is_address(&self, scalar: Scalar, bits: u128) -> bool {
        !scalar.float && scalar.width == 64 && self.state.read(bits as u64, 1).is_some()
    }

    fn number(&mut self, path: &str, ty: TypeId, scalar: Scalar, bits: u128) {
        match scalar.float && scalar.real(bits).is_nan() {
            _ if self.is_address(scalar, bits) => {}
            true => self.expect(path, Expected::NotANumber),
            false => self.expect(path, Expected::Number(ty, scalar, bits)),
        }
    }

    fn array(&mut self, path: &str, element: TypeId, count: usize, bytes: Bytes, depth: usize) {
        let (types, size) = (&self.signature.types, self.signature.types.size(element));
        let changed = (0..count).filter_map(|index| Some((index, bytes.part(index * size, size)?)));
        let Some((last, _)) = changed.clone().next_back() else {
            return;
        };
        let is_plain = !types.has(element, Qualifier::Volatile)
            && !types.has(element, Qualifier::Atomic)
            && last < LONGEST_STRING;
        let holds_address = |scalar| {
            (changed.clone())
                .any(|(_, part)| self.is_address(scalar, read_bits(part.0, 0, 64.min(8 * size))))
        };
        let scalar = Scalar::of(types, element, None).filter(|&it| !is_plain || !holds_address(it));
        let Some(scalar) = scalar.filter(|it| is_plain && !it.float && it.width > 1) else {
            for (index, part) in changed {
                self.value(&format!("{path}[{index}]"), element, part, depth);
            }
            return;
        };
        let Bytes(now, before) = bytes;
        let is_legible = |&byte: &u8| byte == 0 || byte.is_ascii_graphic();
        let looks_like_text = || now[..=last].iter().all(is_legible) && last > 2 && now[0] != 0;
        if size != 1 || !types.is_char(element) && !looks_like_text() {
            let numbers = (0..=last).map(|index| read_bits(now, 8 * size * index, 8 * size));
            return self.expect(path, Expected::Numbers(element, scalar, numbers.collect()));
        }
        // What follows a string in new memory was never written.
        let is_new = before.is_none() && depth < DEPTH;
        match now[..count].iter().position(|&byte| byte == 0) {
            Some(end) if is_new || now[end..(last + 1).max(end)].iter().all(|&it| it == 0) => {
                self.expect(path, Expected::String(now[..end].to_vec()))
            }
            _ => self.expect(path, Expected::Bytes(now[..=last].to_vec())),
        }
    }

    fn pointer(&mut self, path: &str, target: TypeId, address: u64, depth: usize) {
        let (types, size) = (&self.signature.types, self.signature.types.size(target));
        if address == 0 {
            return self.expect(path, Expected::Null);
        }
        if let Some(object) = slot_at(address) {
            return self.pointer_into_input(path, target, object, address);
        }
        self.expect(path, Expected::NotNull);
        if size == 1
            && matches!(types.bare(target), Type::Scalar { .. })
            && let Some(text) = self.state.string(address, LONGEST_STRING)
        {
            self.expect(path, Expected::String(text));
        } else if size > 0
            && depth > 0
            && obstacle::behind_pointer(types, target).is_none()
            && !self.visited.contains(&address)
            && let Some(now) = self.state.read_live(address, size)
        {
            self.visited.push(address);
            self.value(&format!("{path}[0]"), target, Bytes(&now, None), depth - 1);
        }
    }

    fn pointer_into_input(&mut self, path: &str, target: TypeId, object: usize, address: u64) {
        let (signature, input) = (self.signature, self.input);
        if !(1..input.object_count()).contains(&object) || self.is_freed(object) {
            return;
        }
        let start = signature.address_of(input, object, self.state.frame.guard);
        let offset = address.wrapping_sub(start) as usize;
        let shape = signature.shape_of(input, object);
        let spelling = |ty| signature.types.spell(signature.types.strip(ty));
        if offset > signature.bytes_of(input, object).len() {
        } else if spelling(target) == spelling(shape.ty) && offset.is_multiple_of(shape.size) {
            self.expect(path, Expected::Element(object, offset / shape.size));
        } else {
            self.expect(path, Expected::Inside(object, offset));
        }
    }
}
