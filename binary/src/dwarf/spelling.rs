//! Spells types and declarations as C does.

use super::{Member, Prototype, Qualifier, Record, Type, TypeId, Types};

/// Typedefs of `<stddef.h>` and `<stdint.h>`, which tests include in place of declaring them.
const STANDARD: [&str; 16] = [
    "size_t",
    "ptrdiff_t",
    "wchar_t",
    "max_align_t",
    "intptr_t",
    "uintptr_t",
    "intmax_t",
    "uintmax_t",
    "int8_t",
    "int16_t",
    "int32_t",
    "int64_t",
    "uint8_t",
    "uint16_t",
    "uint32_t",
    "uint64_t",
];

impl Types {
    pub fn spell(&self, id: TypeId) -> String {
        self.declare(id, "")
    }

    /// The declaration of `name` with type `id`, such as `int (*name)[3]`.
    pub fn declare(&self, id: TypeId, name: &str) -> String {
        self.declarator(id, String::new(), name.to_owned(), false)
    }

    /// The spelling with no typedef or qualifier, which is equal for types that are passed alike.
    pub fn canonical(&self, id: TypeId) -> String {
        self.declarator(id, String::new(), String::new(), true)
    }

    /// Equal for two functions if C lets a pointer to one point to the other. Qualifiers count,
    /// except on a parameter itself.
    pub fn identity(&self, prototype: &Prototype) -> String {
        let part = |id: TypeId| match self.bare(id) {
            Type::Pointer(target) => format!("{} *", self.qualified_identity(*target)),
            _ => self.canonical(id),
        };
        let mut list = Vec::from_iter(prototype.parameters.iter().map(|&(_, ty)| part(ty)));
        list.extend(prototype.variadic.then(|| "...".to_owned()));
        format!("{} ({})", part(prototype.result), list.join(", "))
    }

    fn qualified_identity(&self, id: TypeId) -> String {
        let qualifiers = [
            Qualifier::Const,
            Qualifier::Volatile,
            Qualifier::Restrict,
            Qualifier::Atomic,
        ];
        let words: String = qualifiers
            .into_iter()
            .filter(|&it| self.has(id, it))
            .map(keyword)
            .collect();
        match self.bare(id) {
            Type::Pointer(target) => format!("{} *{words}", self.qualified_identity(*target)),
            Type::Function(prototype) => format!("({})", self.identity(prototype)),
            _ => words + &self.canonical(id),
        }
    }

    pub fn declare_function(&self, prototype: &Prototype, name: &str) -> String {
        let list = self.parameter_list(prototype, false);
        self.declare(prototype.result, &format!("{name}({list})"))
    }

    pub fn is_standard(name: &str) -> bool {
        STANDARD.contains(&name)
    }

    /// Whether a typedef is spelled by its name. Those that the C library keeps to itself are not.
    pub fn keeps_alias(&self, name: &str, target: TypeId) -> bool {
        let anonymous = match &self[target] {
            Type::Record(record) => record.name.is_none(),
            _ => false,
        };
        anonymous
            || !name.starts_with("__") && !name.starts_with("int_") && !name.starts_with("uint_")
    }

    fn declarator(&self, id: TypeId, qualifiers: String, inner: String, bare: bool) -> String {
        let base = match &self[id] {
            Type::Qualified(_, target) if bare => {
                return self.declarator(*target, qualifiers, inner, bare);
            }
            Type::Qualified(qualifier, target) => {
                let word = keyword(*qualifier);
                let all = if qualifiers.contains(word) {
                    qualifiers
                } else {
                    qualifiers + word
                };
                return self.declarator(*target, all, inner, bare);
            }
            Type::Alias { name, target } if bare || !self.keeps_alias(name, *target) => {
                match &self[*target] {
                    Type::Record(Record { name: None, .. }) => name.clone(),
                    _ => return self.declarator(*target, qualifiers, inner, bare),
                }
            }
            Type::Pointer(target) => {
                let pointer = format!("*{qualifiers}{inner}").trim_end().to_owned();
                return self.declarator(*target, String::new(), pointer, bare);
            }
            Type::Array { element, length } => {
                let length = length.map(|length| length.to_string()).unwrap_or_default();
                let array = format!("{}[{length}]", bracketed(inner));
                return self.declarator(*element, qualifiers, array, bare);
            }
            Type::Function(prototype) => {
                let function = format!(
                    "{}({})",
                    bracketed(inner),
                    self.parameter_list(prototype, bare)
                );
                return self.declarator(prototype.result, String::new(), function, bare);
            }
            Type::Void => "void".to_owned(),
            Type::Scalar { name, .. }
            | Type::Alias { name, .. }
            | Type::Unsupported { name, .. } => name.clone(),
            Type::Opaque { keyword, name } => format!("{keyword} {name}"),
            Type::Enum(enumeration) => match &enumeration.name {
                Some(name) => format!("enum {name}"),
                None => integer_name(enumeration.signed, enumeration.size),
            },
            Type::Record(record) => match &record.name {
                Some(name) => format!("{} {name}", record.keyword()),
                None if bare => record.keyword().to_owned(),
                None => self.define_record(record),
            },
        };
        format!("{qualifiers}{base} {inner}").trim_end().to_owned()
    }

    fn parameter_list(&self, prototype: &Prototype, bare: bool) -> String {
        let declare = |(name, ty): &(String, TypeId)| match bare {
            true => self.canonical(*ty),
            false => self.declare(*ty, name),
        };
        let mut list: Vec<String> = prototype.parameters.iter().map(declare).collect();
        match (prototype.variadic, list.is_empty()) {
            (true, false) => list.push("...".to_owned()),
            (false, true) => list.push("void".to_owned()),
            _ => {}
        }
        list.join(", ")
    }

    /// The definition of a struct or union, padded so that each member lies where DWARF says.
    pub fn define_record(&self, record: &Record) -> String {
        let packed = self.is_packed(record);
        let mut lines = Vec::new();
        let mut end = 0;
        for member in &record.members {
            if self.natural_offset(member, end, packed) < member.bit_offset {
                lines.extend(padding(end, member.bit_offset));
            }
            lines.push(self.declare_member(member));
            let bits = member.bits.unwrap_or(8 * self.size(member.ty));
            end = end.max(member.bit_offset + bits);
        }
        let alignment = record.alignment.unwrap_or(if packed {
            1
        } else {
            self.widest_alignment(record)
        });
        if !record.is_union && end.next_multiple_of(8 * alignment) < 8 * record.size {
            lines.extend(padding(end, 8 * record.size));
        }
        let mut head = record.keyword().to_owned();
        if packed {
            head += " __attribute__((packed))";
        }
        if let Some(alignment) = record.alignment {
            head += &format!(" __attribute__((aligned({alignment})))");
        }
        if let Some(name) = &record.name {
            head += &format!(" {name}");
        }
        let body: String = lines
            .iter()
            .map(|line| format!("    {};\n", line.replace('\n', "\n    ")))
            .collect();
        format!("{head} {{\n{body}}}")
    }

    fn declare_member(&self, member: &Member) -> String {
        match (self.bare(member.ty), member.bits) {
            (Type::Unsupported { size, .. }, _) => format!("unsigned char {}[{size}]", member.name),
            (_, Some(bits)) => format!("{} : {bits}", self.declare(member.ty, &member.name)),
            (_, None) => self.declare(member.ty, &member.name),
        }
    }

    /// Where a compiler puts `member` when the members before it end at bit `end`.
    fn natural_offset(&self, member: &Member, end: usize, packed: bool) -> usize {
        let unit = if packed {
            8
        } else {
            8 * self.alignment(member.ty)
        };
        match member.bits {
            Some(bits) if packed || end % unit + bits <= unit => end,
            _ => end.next_multiple_of(unit),
        }
    }
}

impl Record {
    pub fn keyword(&self) -> &'static str {
        if self.is_union { "union" } else { "struct" }
    }
}

/// Unnamed bit-fields from bit `start` to bit `end`, none crossing a 64-bit unit.
fn padding(mut start: usize, end: usize) -> Vec<String> {
    let mut fields = Vec::new();
    while start < end {
        let bits = (end - start).min(64 - start % 64);
        fields.push(format!("unsigned long : {bits}"));
        start += bits;
    }
    fields
}

fn bracketed(inner: String) -> String {
    if inner.starts_with('*') {
        format!("({inner})")
    } else {
        inner
    }
}

fn keyword(qualifier: Qualifier) -> &'static str {
    match qualifier {
        Qualifier::Const => "const ",
        Qualifier::Volatile => "volatile ",
        Qualifier::Restrict => "restrict ",
        Qualifier::Atomic => "_Atomic ",
    }
}

fn integer_name(signed: bool, size: usize) -> String {
    let name = match size {
        1 => "char",
        2 => "short",
        4 => "int",
        _ => "long",
    };
    format!("{} {name}", if signed { "signed" } else { "unsigned" })
}
