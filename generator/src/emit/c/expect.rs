//! Writes the checks of one test, from what a call left in the registers and in memory.

use pathlode_binary::dwarf::{Qualifier, Type, TypeId};

use super::literal;
use super::names::Names;
use crate::subjects::function::Interface;
use crate::subjects::function::executor::PostCallState;
use crate::subjects::function::input::placement::slot_at;
use crate::subjects::function::input::{Input, Pointer, Scalar, read_bits};
use crate::subjects::function::signature::{Role, Signature, obstacle};

/// How many pointers deep new data is checked.
const DEPTH: usize = 3;
/// The most checks on one value, such as the result with all that it points to.
const MAX_CHECKS: usize = 48;
/// In a value with more parts than this, only those that changed are checked.
const FEW_PARTS: usize = 4;
const LONGEST_STRING: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Check {
    pub statement: String,
    /// Whether it names something static.
    pub needs_subject: bool,
}

/// Checks of the result, of the data that the inputs point to, and of the globals that changed.
pub(crate) fn checks(
    interface: &Interface,
    input: &Input,
    post_call: &PostCallState,
) -> Vec<Check> {
    let (signature, types) = (&interface.signature, &interface.signature.types);
    let names = Names::new(interface, input, post_call.freed());
    let mut inspector = Inspector {
        signature,
        input,
        names: &names,
        post_call,
        statements: Vec::new(),
        visited: Vec::new(),
    };
    let mut checks = Vec::new();
    let mut keep = |inspector: &mut Inspector, needs_subject| {
        let statements = inspector.statements.drain(..).take(MAX_CHECKS);
        checks.extend(statements.map(|statement| Check {
            statement,
            needs_subject,
        }));
    };
    let result = signature.function.prototype.result;
    inspector.value(
        "result",
        result,
        &Bytes {
            now: &post_call.result(signature),
            before: None,
        },
        DEPTH,
    );
    keep(&mut inspector, false);
    for object in (1..input.object_count()).filter(|&object| !names.is_freed(object)) {
        inspector.object(object);
        keep(&mut inspector, false);
    }
    for global in &interface.outputs {
        let address = global.address.wrapping_add(post_call.frame.bias);
        let Some((now, mut before)) = post_call
            .read(address, types.size(global.ty))
            .zip(post_call.initial(address, types.size(global.ty)))
        else {
            continue;
        };
        signature.place(input, post_call.frame, |at, bytes| {
            overlay(&mut before, address, at, bytes)
        });
        if now != before {
            inspector.value(
                &global.name,
                global.ty,
                &Bytes {
                    now: &now,
                    before: Some(&before),
                },
                DEPTH,
            );
            keep(&mut inspector, !global.external);
        }
    }
    checks
}

/// Copies `bytes`, which were written at `at`, into the `image` of the memory at `start`.
fn overlay(image: &mut [u8], start: u64, at: u64, bytes: &[u8]) {
    let offset = at.wrapping_sub(start) as usize;
    if let Some(part) = image.get_mut(offset..offset.saturating_add(bytes.len())) {
        part.copy_from_slice(bytes);
    }
}

/// A value after the call, and before it if only changes are to be checked.
#[derive(Clone, Copy)]
struct Bytes<'b> {
    now: &'b [u8],
    before: Option<&'b [u8]>,
}

impl Bytes<'_> {
    fn part(&self, start: usize, size: usize) -> Option<Self> {
        let now = self.now.get(start..start + size)?;
        let before = self
            .before
            .and_then(|before| before.get(start..start + size));
        (before != Some(now)).then_some(Self { now, before })
    }
}

struct Inspector<'a> {
    signature: &'a Signature,
    input: &'a Input,
    names: &'a Names<'a>,
    post_call: &'a PostCallState<'a>,
    statements: Vec<String>,
    /// The addresses of the new data that has been checked.
    visited: Vec<u64>,
}

impl Inspector<'_> {
    fn object(&mut self, object: usize) {
        let (signature, frame) = (self.signature, self.post_call.frame);
        let (site, shape) = (
            signature.site_of(self.input, object),
            signature.shape_of(self.input, object),
        );
        let (address, count) = (
            signature.address_of(self.input, object, frame.guard),
            self.input.object(object).count,
        );
        let Some(now) = self.post_call.read(address, count * shape.size) else {
            return;
        };
        let mut before = vec![0; now.len()];
        signature.place(self.input, frame, |at, bytes| {
            overlay(&mut before, address, at, bytes)
        });
        let owner = signature
            .owner(self.input, object)
            .filter(|owner| owner.object == 0);
        let is_writable = owner
            .is_some_and(|owner| matches!(signature.root_at(owner.bit).role, Role::Parameter(_)))
            && !signature.types.has(site.target, Qualifier::Const);
        if now == before && !is_writable {
            return;
        }
        let is_small = shape.fields.len() * count <= FEW_PARTS
            || shape.fields.len() == 1 && count <= 16 * FEW_PARTS;
        let bytes = Bytes {
            now: &now,
            before: (!is_small).then_some(&before),
        };
        let name = &self.names.objects[object];
        match self.names.is_array(object) {
            true => self.array(name, shape.ty, count, &bytes, DEPTH),
            false => self.value(name, shape.ty, &bytes, DEPTH),
        }
    }

    fn value(&mut self, expression: &str, ty: TypeId, bytes: &Bytes, depth: usize) {
        let types = &self.signature.types;
        if self.statements.len() >= MAX_CHECKS || bytes.now.len() < types.size(ty) {
            return;
        }
        match types.bare(ty) {
            Type::Pointer(target) => self.pointer(
                expression,
                *target,
                read_bits(bytes.now, 0, 64) as u64,
                depth,
            ),
            Type::Array { element, length } => {
                self.array(expression, *element, length.unwrap_or(0), bytes, depth)
            }
            Type::Record(record) => {
                // Which member of a union is in use is unknown, so its widest number stands for it.
                let numbers = record
                    .members
                    .iter()
                    .filter(|member| Scalar::of(types, member.ty, member.bits).is_some());
                let widest = numbers.rev().max_by_key(|member| types.size(member.ty));
                let members: Vec<_> = if record.is_union {
                    widest.into_iter().collect()
                } else {
                    record.members.iter().collect()
                };
                for member in members {
                    let inner = member_of(expression, &member.name);
                    if let Some((scalar, width)) =
                        Scalar::of(types, member.ty, member.bits).zip(member.bits)
                    {
                        let read = |bytes| read_bits(bytes, member.bit_offset, width);
                        if bytes.before.map(read) != Some(read(bytes.now)) {
                            self.number(&inner, member.ty, &scalar, read(bytes.now));
                        }
                    } else if let Some(part) =
                        bytes.part(member.bit_offset / 8, types.size(member.ty))
                    {
                        self.value(&inner, member.ty, &part, depth);
                    }
                }
            }
            _ => {
                if let Some(scalar) = Scalar::of(types, ty, None) {
                    self.number(
                        expression,
                        ty,
                        &scalar,
                        read_bits(bytes.now, 0, scalar.width.into()),
                    );
                }
            }
        }
    }

    fn number(&mut self, expression: &str, ty: TypeId, scalar: &Scalar, bits: u128) {
        self.statements
            .push(match scalar.float && scalar.real(bits).is_nan() {
                true => format!("EXPECT_NAN({expression});"),
                false => format!(
                    "EXPECT({expression} == {});",
                    literal::number(&self.signature.types, ty, scalar, bits)
                ),
            });
    }

    fn array(
        &mut self,
        expression: &str,
        element: TypeId,
        count: usize,
        bytes: &Bytes,
        depth: usize,
    ) {
        let (types, size) = (&self.signature.types, self.signature.types.size(element));
        let changed = |index: &usize| bytes.part(index * size, size).is_some();
        let Some(last) = (0..count).rfind(changed) else {
            return;
        };
        let is_plain = !types.has(element, Qualifier::Volatile)
            && !types.has(element, Qualifier::Atomic)
            && last < LONGEST_STRING;
        let Some(scalar) = Scalar::of(types, element, None)
            .filter(|scalar| is_plain && !scalar.float && scalar.width > 1)
        else {
            for (index, part) in
                (0..count).filter_map(|index| Some((index, bytes.part(index * size, size)?)))
            {
                self.value(&format!("{expression}[{index}]"), element, &part, depth);
            }
            return;
        };
        let is_text = size == 1
            && (types.is_char(element)
                || bytes.now[..=last]
                    .iter()
                    .all(|&byte| byte == 0 || byte.is_ascii_graphic())
                    && last > 2
                    && bytes.now[0] != 0);
        let end = bytes.now[..count * size]
            .iter()
            .position(|&byte| byte == 0)
            .filter(|_| is_text);
        // What follows a string in new memory was never written.
        let statement = match end.filter(|&end| {
            bytes.before.is_none() && depth < DEPTH
                || bytes.now[end..(last + 1).max(end)]
                    .iter()
                    .all(|&byte| byte == 0)
        }) {
            Some(end) => format!(
                "EXPECT_STRING({expression}, {});",
                literal::string(&bytes.now[..end])
            ),
            None if is_text => format!(
                "EXPECT_BYTES({expression}, {});",
                literal::string(&bytes.now[..=last])
            ),
            None => {
                let number = |index| {
                    literal::number(
                        types,
                        element,
                        &scalar,
                        read_bits(bytes.now, 8 * size * index, 8 * size),
                    )
                };
                let ty = types.spell(types.without_const(element));
                format!(
                    "EXPECT_ARRAY({expression}, {ty}, {});",
                    literal::list((0..=last).map(number))
                )
            }
        };
        self.statements.push(statement);
    }

    fn pointer(&mut self, expression: &str, target: TypeId, address: u64, depth: usize) {
        let types = &self.signature.types;
        if address == 0 {
            return self
                .statements
                .push(format!("EXPECT({expression} == NULL);"));
        }
        if let Some(object) = slot_at(address) {
            return self.pointer_into_input(expression, target, object, address);
        }
        let is_character =
            types.size(target) == 1 && matches!(types.bare(target), Type::Scalar { .. });
        if let Some(text) = self
            .post_call
            .string(address, LONGEST_STRING)
            .filter(|_| is_character)
        {
            self.statements
                .push(format!("EXPECT({expression} != NULL);"));
            return self.statements.push(format!(
                "EXPECT_STRING({expression}, {});",
                literal::string(&text)
            ));
        }
        self.statements
            .push(format!("EXPECT({expression} != NULL);"));
        let is_data = types.size(target) > 0 && obstacle::behind_pointer(types, target).is_none();
        if is_data
            && depth > 0
            && !self.visited.contains(&address)
            && let Some(now) = self.post_call.read_live(address, types.size(target))
        {
            self.visited.push(address);
            self.value(
                &format!("{expression}[0]"),
                target,
                &Bytes {
                    now: &now,
                    before: None,
                },
                depth - 1,
            );
        }
    }

    fn pointer_into_input(
        &mut self,
        expression: &str,
        target: TypeId,
        object: usize,
        address: u64,
    ) {
        let (signature, input) = (self.signature, self.input);
        if !(1..input.object_count()).contains(&object) || self.names.is_freed(object) {
            return;
        }
        let offset =
            address.wrapping_sub(signature.address_of(input, object, self.post_call.frame.guard))
                as usize;
        let shape = signature.shape_of(input, object);
        let name = |element| {
            self.names
                .pointer(Pointer::To { object, element })
                .unwrap_or_default()
        };
        if offset > signature.bytes_of(input, object).len() {
        } else if signature.types.spell(signature.types.strip(target))
            == signature.types.spell(signature.types.strip(shape.ty))
            && offset.is_multiple_of(shape.size)
        {
            self.statements.push(format!(
                "EXPECT({expression} == {});",
                name(offset / shape.size)
            ));
        } else {
            self.statements.push(format!(
                "EXPECT((const char *){expression} == (const char *)({}) + {offset});",
                name(0)
            ));
        }
    }
}

fn member_of(expression: &str, member: &str) -> String {
    match expression.strip_suffix("[0]") {
        _ if member.is_empty() => expression.to_owned(),
        Some(pointer) => format!("{pointer}->{member}"),
        None => format!("{expression}.{member}"),
    }
}
