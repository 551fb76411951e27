//! Declares the types that tests use, each after those that it needs.

use pathlode_binary::dwarf::{Enum, Type, TypeId, Types};
use rustc_hash::FxHashSet;

/// The C library's own structs, which tests only point to.
const LIBRARY_RECORDS: [&str; 2] = ["_IO_FILE", "__va_list_tag"];

#[derive(Default)]
pub(super) struct Declarations {
    forward: Vec<String>,
    definitions: Vec<String>,
    /// By name, since each function and each compilation unit has its own copy of a type.
    declared: FxHashSet<String>,
}

impl Declarations {
    /// Declares `ty`, and defines every struct that can be reached from it.
    pub(super) fn add(&mut self, types: &Types, ty: TypeId) {
        let mut pointed_to = vec![ty];
        let mut seen = FxHashSet::default();
        while let Some(ty) = pointed_to.pop() {
            if seen.insert(ty) {
                self.need(types, ty, true, &mut pointed_to);
            }
        }
    }

    pub(super) fn text(&self) -> String {
        self.forward
            .iter()
            .chain(&self.definitions)
            .map(|line| format!("{line};\n"))
            .collect()
    }

    fn is_new(&mut self, name: String) -> bool {
        self.declared.insert(name)
    }

    /// Makes `ty` nameable, and with `whole` also complete. Structs that can wait go into `later`.
    fn need(&mut self, types: &Types, ty: TypeId, whole: bool, later: &mut Vec<TypeId>) {
        match &types[ty] {
            Type::Qualified(_, target) => self.need(types, *target, whole, later),
            Type::Array { element, .. } => self.need(types, *element, true, later),
            Type::Pointer(target) => self.need(types, *target, false, later),
            Type::Function(prototype) => {
                for &part in prototype
                    .parameters
                    .iter()
                    .map(|(_, ty)| ty)
                    .chain([&prototype.result])
                {
                    self.need(types, part, false, later);
                }
            }
            Type::Alias { name, .. } if Types::is_standard(name) => {}
            Type::Alias { name, target } => {
                if types.keeps_alias(name, *target) && self.is_new(name.clone()) {
                    self.need(types, *target, false, later);
                    self.definitions
                        .push(format!("typedef {}", types.declare(*target, name)));
                }
                if !matches!(&types[*target], Type::Record(record) if record.name.is_none()) {
                    self.need(types, *target, whole, later);
                }
            }
            Type::Enum(enumeration) => {
                if enumeration
                    .members
                    .first()
                    .is_some_and(|(first, _)| self.is_new(first.clone()))
                {
                    self.forward.push(define_enum(enumeration));
                }
            }
            Type::Opaque { .. } => self.announce(types.spell(ty)),
            Type::Record(record) => {
                let name = record.name.as_ref().map(|_| types.spell(ty));
                name.iter().for_each(|name| self.announce(name.clone()));
                match name {
                    Some(_)
                        if record
                            .name
                            .as_deref()
                            .is_some_and(|name| LIBRARY_RECORDS.contains(&name)) => {}
                    Some(_) if !whole => later.push(ty),
                    Some(name) if !self.is_new(format!("{name} {{")) => {}
                    name => {
                        for member in &record.members {
                            self.need(types, member.ty, true, later);
                        }
                        self.definitions
                            .extend(name.map(|_| types.define_record(record)));
                    }
                }
            }
            Type::Void | Type::Scalar { .. } | Type::Unsupported { .. } => {}
        }
    }

    fn announce(&mut self, record: String) {
        if self.is_new(record.clone()) {
            self.forward.push(record);
        }
    }
}

fn define_enum(enumeration: &Enum) -> String {
    let packed = if enumeration.size < 4 {
        " __attribute__((packed))"
    } else {
        ""
    };
    let name = enumeration
        .name
        .as_ref()
        .map(|name| format!(" {name}"))
        .unwrap_or_default();
    let members = enumeration
        .members
        .iter()
        .map(|(name, value)| format!("{name} = {value}"));
    format!("enum{packed}{name} {{ {} }}", super::literal::list(members))
}
