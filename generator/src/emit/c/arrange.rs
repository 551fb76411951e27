//! Writes the statements that build one input, and the call.

use std::ops::Range;

use pathlode_binary::dwarf::Type;

use super::identifiers::OWN;
use super::literal;
use super::names::Names;
use crate::subjects::function::input::{Input, Leaf, Pointer, read_bits, write_bits};
use crate::subjects::function::signature::{Code, Kind, Role, Root, Signature};

pub(super) struct Arrangement<'a> {
    signature: &'a Signature,
    input: &'a Input,
    names: &'a Names<'a>,
    declarations: Vec<String>,
    /// What no initialiser can say: links back to a later variable, members of unions, globals.
    assignments: Vec<String>,
    pub arguments: Vec<String>,
    /// Whether it names something static.
    pub needs_subject: bool,
    pub fails_allocation: bool,
}

impl<'a> Arrangement<'a> {
    pub(super) fn new(signature: &'a Signature, input: &'a Input, names: &'a Names<'a>) -> Self {
        let mut arrangement = Self {
            signature,
            input,
            names,
            declarations: Vec::new(),
            assignments: Vec::new(),
            arguments: Vec::new(),
            needs_subject: false,
            fails_allocation: false,
        };
        for object in (1..input.object_count()).rev() {
            arrangement.declare_object(object);
        }
        for (root, name) in signature.roots.iter().zip(&names.roots) {
            arrangement.set_root(root, name.as_deref());
        }
        arrangement
    }

    pub(super) fn statements(&self) -> impl Iterator<Item = &String> {
        self.declarations.iter().chain(&self.assignments)
    }

    fn declare_object(&mut self, object: usize) {
        let (signature, types) = (self.signature, &self.signature.types);
        let (site, shape) = (
            signature.site_of(self.input, object),
            signature.shape_of(self.input, object),
        );
        let ty = if matches!(types.bare(site.target), Type::Void) {
            shape.ty
        } else {
            types.without_const(site.target)
        };
        let (name, count) = (&self.names.objects[object], self.input.object(object).count);
        let variable = if self.names.is_freed(object) {
            format!("{name}_value")
        } else {
            name.clone()
        };
        let bytes = signature.bytes_of(self.input, object);
        let is_string = self.names.is_array(object)
            && shape.is_byte()
            && !matches!(
                types.bare(ty),
                Type::Record(_) | Type::Enum(_) | Type::Array { .. }
            )
            && bytes.last() == Some(&0)
            && (site.text || types.is_char(ty));
        let (declarator, value) = if is_string {
            let used = bytes
                .iter()
                .rposition(|&byte| byte != 0)
                .map_or(0, |last| last + 1);
            let length = if used + 1 == count {
                String::new()
            } else {
                count.to_string()
            };
            (
                format!("{variable}[{length}]"),
                literal::string(&bytes[..used]),
            )
        } else if self.names.is_array(object) {
            let used =
                (bytes.iter().rposition(|&byte| byte != 0)).map_or(0, |last| last / shape.size + 1);
            let shown = if count <= 16 { count } else { used };
            let is_text = shape.is_byte()
                && matches!(types.bare(ty), Type::Scalar { .. })
                && bytes.iter().all(|byte| matches!(byte, 0 | b' '..=b'~'));
            let element = |element: usize| {
                literal::character(bytes[element])
                    .filter(|_| is_text)
                    .unwrap_or_else(|| self.element(object, element))
            };
            let elements: Vec<String> = (0..shown).map(element).collect();
            (format!("{variable}[{}]", count.max(1)), braces(elements))
        } else {
            (variable.clone(), self.element(object, 0))
        };
        self.declarations
            .push(format!("{} = {value};", types.declare(ty, &declarator)));
        if self.names.is_freed(object) {
            let size = if count == 0 {
                "0".to_owned()
            } else {
                format!("sizeof {variable}")
            };
            self.declarations.push(format!(
                "{} = {OWN}ON_HEAP(&{variable}, {size});",
                types.declare(ty, &format!("*{name}"))
            ));
        }
    }

    fn element(&mut self, object: usize, element: usize) -> String {
        let fields = 0..self.signature.shape_of(self.input, object).fields.len();
        self.initialiser(
            object,
            element,
            fields,
            &self.names.element(object, element),
            0,
        )
    }

    /// The initialiser of some fields, whose paths lose their first `skip` characters.
    /// `variable` names the value that they belong to.
    fn initialiser(
        &mut self,
        object: usize,
        element: usize,
        fields: Range<usize>,
        variable: &str,
        skip: usize,
    ) -> String {
        let signature = self.signature;
        let leaf = |field| signature.leaf(self.input, object, element, field);
        let leaves: Vec<Leaf> = fields.clone().map(leaf).collect();
        let (overlapping, mut items) =
            (leaves.iter().filter(|leaf| leaf.field.in_union), Vec::new());
        self.assign_union(
            overlapping.copied().collect(),
            variable,
            skip,
            &vec![0; self.input.bytes.len()],
        );
        let groups = signature.shape_of(self.input, object).groups.iter();
        for group in groups.filter(|group| fields.contains(&group.start)) {
            let leaves = &leaves[group.start - fields.start..group.end - fields.start];
            if let Some((path, value)) = self.whole_array(leaves) {
                items.extend(value.map(|value| format!("{} = {value}", &path[skip..])));
                continue;
            }
            for leaf in leaves.iter().filter(|leaf| !leaf.field.in_union) {
                let path = &leaf.field.path[skip..];
                let Some(mut value) = self.value(leaf) else {
                    continue;
                };
                if matches!(self.input.pointer(leaf), Pointer::To { object: to, .. } if to <= object && leaf.field.scalar().is_none())
                {
                    self.assign(leaf, &format!("{variable}{path}"), &value);
                    value = "NULL".to_owned();
                }
                match path {
                    "" => return value,
                    _ if self.input.get(leaf) == 0 || value == "NULL" => {}
                    _ => items.push(format!("{path} = {value}")),
                }
            }
        }
        braces(items)
    }

    /// The path of a row of numbers, and its initialiser unless all are zero.
    fn whole_array<'l>(&mut self, leaves: &[Leaf<'l>]) -> Option<(&'l str, Option<String>)> {
        let (first, last) = (leaves.first()?.field, leaves.last()?.field);
        let path = first
            .path
            .strip_suffix("[0]")
            .filter(|path| !path.is_empty() && !first.in_union)?;
        first
            .scalar()
            .filter(|_| last.path == format!("{path}[{}]", leaves.len() - 1))?;
        let Some(used) = leaves.iter().rposition(|leaf| self.input.get(leaf) != 0) else {
            return Some((path, None));
        };
        let value = match self.signature.types.is_char(first.ty) && used + 1 < leaves.len() {
            true => literal::string(&self.input.bytes[leaves[0].bit / 8..][..=used]),
            false => braces(
                leaves[..=used]
                    .iter()
                    .filter_map(|leaf| self.value(leaf))
                    .collect(),
            ),
        };
        Some((path, Some(value)))
    }

    /// Assigns to members of unions, pointers and the widest first, until `before` has become the input.
    fn assign_union(&mut self, mut leaves: Vec<Leaf>, variable: &str, skip: usize, before: &[u8]) {
        let mut bytes = if leaves.is_empty() {
            Vec::new()
        } else {
            before.to_vec()
        };
        leaves.sort_by_key(|leaf| {
            (
                leaf.field.scalar().is_some(),
                std::cmp::Reverse(leaf.field.width()),
            )
        });
        for leaf in leaves {
            let (bits, width) = (self.input.get(&leaf), leaf.field.width());
            let is_exact = match &leaf.field.kind {
                Kind::Number(scalar) => scalar.conform(bits) == bits,
                Kind::Choice(words) => words.contains(&(bits as u64)),
                Kind::Pointer(site) => {
                    matches!(self.input.pointer(&leaf), Pointer::To { object, .. }
                    if object < self.input.object_count() && self.signature.site_of(self.input, object).shape == self.signature.sites[*site].shape)
                }
            };
            if is_exact
                && read_bits(&bytes, leaf.bit, width) != bits
                && let Some(value) = self.value(&leaf)
            {
                write_bits(&mut bytes, leaf.bit, width, bits);
                self.assign(
                    &leaf,
                    &format!("{variable}{}", &leaf.field.path[skip..]),
                    &value,
                );
            }
        }
    }

    fn assign(&mut self, leaf: &Leaf, place: &str, value: &str) {
        self.assignments.push(match leaf.field.is_const {
            true => format!("{OWN}SET_CONST({place}, {value});"),
            false => format!("{place} = {value};"),
        });
    }

    fn value(&mut self, leaf: &Leaf) -> Option<String> {
        let Some(scalar) = leaf.field.scalar() else {
            let pointer = self.input.pointer(leaf);
            if let Pointer::Function(index) = pointer {
                let callback = self.signature.callbacks.get(index)?;
                self.needs_subject |= !callback.function.external;
                if matches!(callback.code, Code::Harness(_)) {
                    return Some(format!("{OWN}test_{}", callback.function.name));
                }
            }
            return self.names.pointer(pointer);
        };
        Some(literal::number(
            &self.signature.types,
            leaf.field.ty,
            scalar,
            self.input.get(leaf),
        ))
    }

    fn set_root(&mut self, root: &Root, local: Option<&str>) {
        let (signature, all) = (self.signature, &self.signature.shapes[0].fields);
        let inside = |index: &usize| {
            (8 * root.offset..8 * (root.offset + signature.types.size(root.ty)))
                .contains(&all[*index].bit)
        };
        let fields = (0..all.len()).find(inside).unwrap_or(0)
            ..(0..all.len()).rfind(inside).map_or(0, |last| last + 1);
        let leaves: Vec<Leaf> = fields
            .clone()
            .map(|field| signature.leaf(self.input, 0, 0, field))
            .collect();
        match (&root.role, local) {
            (Role::Parameter(_), Some(local)) => {
                let value = self.initialiser(0, 0, fields, local, root.name.len());
                let ty = signature.types.without_const(root.ty);
                self.declarations
                    .push(format!("{} = {value};", signature.types.declare(ty, local)));
                self.arguments.push(local.to_owned());
            }
            (Role::Parameter(_), None) => {
                let value = leaves.first().and_then(|leaf| self.value(leaf));
                self.arguments.extend(value);
            }
            (Role::Global(global), _) => {
                let before = self.assignments.len();
                self.set_global(leaves);
                self.needs_subject |= !global.external && self.assignments.len() > before;
            }
            (Role::FailingAllocation, _) => {
                if let Some(number @ 1..) = leaves.first().map(|it| self.input.get(it)) {
                    self.assignments
                        .push(format!("{OWN}test_failing_allocation = {number};"));
                    self.fails_allocation = true;
                }
            }
            (Role::Stub(_), _) => {
                if let Some(Pointer::To { object, .. }) =
                    leaves.first().map(|leaf| self.input.pointer(leaf))
                {
                    self.assignments.push(format!(
                        "{OWN}STUB_RETURNS({}, {});",
                        root.name, self.names.objects[object]
                    ));
                }
            }
        }
    }

    fn set_global(&mut self, leaves: Vec<Leaf>) {
        let initial = &self.signature.initial;
        let (overlapping, plain): (Vec<Leaf>, Vec<Leaf>) =
            leaves.into_iter().partition(|leaf| leaf.field.in_union);
        self.assign_union(overlapping, "", 0, initial);
        for leaf in plain {
            if self.input.get(&leaf) != read_bits(initial, leaf.bit, leaf.field.width())
                && let Some(value) = self.value(&leaf)
            {
                self.assign(&leaf, &leaf.field.path, &value);
            }
        }
    }
}

fn braces(items: Vec<String>) -> String {
    if items.is_empty() {
        "{0}".to_owned()
    } else {
        format!("{{{}}}", literal::list(items))
    }
}
