//! Makes an operation of each function, method and wrapping macro of a header.

use std::collections::HashMap;

use pathlode_binary::dwarf::Place;
use pathlode_binary::dwarf::declared::{Class, Declared, Shape};

use super::{
    Api, Form, Kind, KindId, MEMORY, Operation, Output, Parameter, Passing, Role, Wanted, Yield,
    place,
};
use crate::instrument::harness::host::{EXTRA_REALS, EXTRA_WORDS, MAX_ARGUMENTS};
use crate::subjects::api::header::{Function, Header, Macro};
use crate::subjects::words::{last_name, words};

pub(super) struct Builder<'h> {
    pub api: Api,
    pub header: &'h Header,
    /// The kinds of the structs and classes.
    pub records: HashMap<Place, KindId>,
}

impl Api {
    pub(crate) fn of(header: &Header, is_cpp: bool) -> Self {
        let memory = Kind {
            spelling: "void".to_owned(),
            stem: "memory".to_owned(),
            ..Kind::default()
        };
        let api = Self {
            is_cpp,
            uses_streams: header.uses_streams,
            kinds: vec![memory],
            names: header.names.clone(),
            constants: header
                .groups
                .iter()
                .flat_map(|it| it.members.clone())
                .collect(),
            ..Self::default()
        };
        let mut builder = Builder {
            api,
            header,
            records: HashMap::new(),
        };
        let wrappers = Vec::from_iter(header.macros.iter().filter_map(|it| wrapper(it, header)));
        for function in &header.functions {
            let own = Vec::from_iter(wrappers.iter().filter(|it| it.0 == function.name));
            // Such as zlib's `deflateInit_`, which only its macro calls rightly.
            let is_inner = function.name.ends_with('_') || function.name.starts_with('_');
            if !own.iter().any(|it| is_inner || it.2) {
                builder.add(function);
            }
            own.into_iter().for_each(|it| builder.add(&it.1));
        }
        builder.add_helpers();
        let mut counts = HashMap::new();
        for operation in &mut builder.api.operations {
            let count: &mut usize = counts.entry(operation.name.clone()).or_default();
            *count += 1;
            if *count > 1 {
                operation.name += &format!("#{count}");
            }
        }
        builder.api
    }
}

impl<'h> Builder<'h> {
    fn add(&mut self, function: &Function) {
        let class = function.class.map(|it| self.class(it).spelling.clone());
        let name = class.map_or(function.name.clone(), |it| {
            format!("{it}::{}", function.name)
        });
        match self.operation(function, &name) {
            Ok(operation) => self.api.operations.push(operation),
            Err(cause) => self.api.refused.push((name, cause)),
        }
    }

    fn operation(&mut self, function: &Function, name: &str) -> Result<Operation, String> {
        let signature = &function.signature;
        if signature.parameters.len() + EXTRA_WORDS + EXTRA_REALS + 2 > MAX_ARGUMENTS {
            return Err("it has too many parameters".to_owned());
        }
        let kind = function.class.map(|it| self.kind(it));
        let is_constructor = kind
            .is_some_and(|it| last_name(&self.api.kinds[it].spelling) == last_name(&function.name));
        let receiver = kind.zip(signature.receiver).filter(|_| !is_constructor);
        let mut parameters = Vec::from_iter(
            receiver.map(|(kind, is_const)| self.object("this", kind, is_const, Passing::Receiver)),
        );
        let first = parameters.len();
        let named = Vec::from_iter(
            function
                .names
                .iter()
                .cloned()
                .zip(signature.parameters.clone()),
        );
        parameters.extend(self.parameters(function, &named, first)?);
        let mut places = Vec::from_iter((first..parameters.len()).map(place));
        let is_printf = signature.variadic
            && (function.surroundings.contains("printf") || name.contains("printf"));
        if let (true, Some(last), Some(Role::Data(_))) = (
            is_printf,
            places.last_mut(),
            parameters.last().map(|it| &it.role),
        ) {
            last.insert_str(0, "\"%s\", ");
            parameters
                .last_mut()
                .into_iter()
                .for_each(|it| it.may_be_null = Some(false));
        }
        let list = places.join(", ");
        let mut operation = Operation {
            name: name.to_owned(),
            template: match (is_constructor, receiver) {
                (true, _) => list,
                (_, Some(_)) => format!("{}{}({list})", place(0), function.name),
                _ => format!("{name}({list})"),
            },
            result: self.result(function, &signature.result),
            parameters,
            is_declared: true,
            is_overloaded: function.is_overloaded,
            is_virtual: function.is_virtual,
            symbol: function.symbol.clone(),
            ..Operation::default()
        };
        if let Some(kind) = kind.filter(|_| is_constructor) {
            (operation.form, operation.result) = (Form::Constructor, self.stored(kind));
        } else if signature.variadic && !is_printf && !operation.parameters.is_empty() {
            operation.extras = self.extras(&operation);
        }
        Ok(operation)
    }

    pub(super) fn class(&self, place: Place) -> &'h Class {
        &self.header.classes[&place]
    }

    pub(super) fn kind(&mut self, place: Place) -> KindId {
        if let Some(&kind) = self.records.get(&place) {
            return kind;
        }
        let (class, mut bases) = (self.class(place), Vec::new());
        let mut is_polymorphic = class.methods.iter().any(|it| it.is_virtual);
        for &(base, offset) in &class.bases {
            let base = self.kind(base);
            let further = self.api.kinds[base]
                .bases
                .iter()
                .map(|it| (it.0, it.1 + offset));
            bases.extend(further.chain([(base, offset)]));
            is_polymorphic |= self.api.kinds[base].is_polymorphic;
        }
        let has_objects = class.members.iter().any(
            |it| matches!(it.1.shape, Shape::Record(it) if !self.class(it).methods.is_empty()),
        );
        let is_class = self.api.is_cpp
            && (!class.methods.is_empty()
                || !bases.is_empty()
                || has_objects
                || class.members.is_empty() && class.size.is_some());
        let kind = self.new_kind(&class.spelling);
        let it = &mut self.api.kinds[kind];
        (it.size, it.bases, it.is_class, it.is_polymorphic) =
            (class.size.unwrap_or(0), bases, is_class, is_polymorphic);
        self.records.insert(place, kind);
        kind
    }

    pub(super) fn new_kind(&mut self, spelling: &str) -> KindId {
        self.api.kinds.push(Kind {
            spelling: spelling.to_owned(),
            stem: stem(spelling),
            ..Kind::default()
        });
        self.api.kinds.len() - 1
    }

    /// The kind of a struct, under the name that the header's functions use for it.
    pub(super) fn kind_as(&mut self, place: Place, declared: &Declared) -> KindId {
        let is_new = !self.records.contains_key(&place);
        let kind = self.kind(place);
        if let Some(alias) = declared
            .aliases
            .first()
            .filter(|_| is_new && !self.api.kinds[kind].is_class)
        {
            self.api.names.insert(alias.clone());
            self.api.kinds[kind].spelling = declared.unqualified().to_owned();
            self.api.kinds[kind].stem = stem(alias);
        }
        kind
    }

    pub(super) fn object(
        &self,
        name: &str,
        kind: KindId,
        is_const: bool,
        passing: Passing,
    ) -> Parameter {
        let spelling = &self.api.kinds[kind].spelling;
        let pointee = if is_const {
            format!("const {spelling}")
        } else {
            spelling.clone()
        };
        Parameter {
            name: name.to_owned(),
            spelling: if passing == Passing::Pointer {
                format!("{pointee} *")
            } else {
                pointee
            },
            is_reference: passing != Passing::Pointer,
            role: Role::Object(Wanted {
                kind,
                is_const,
                passing,
                effect: None,
            }),
            may_be_null: Some(false),
        }
    }

    pub(super) fn stored(&self, kind: KindId) -> Yield {
        Yield {
            output: Output::Stored(kind),
            spelling: self.api.kinds[kind].spelling.clone(),
            ..Yield::default()
        }
    }

    /// What a variable of type `declared` holds after a call of `function`.
    pub(super) fn result(&mut self, function: &Function, declared: &Declared) -> Yield {
        let target = declared.target().unwrap_or(declared);
        let (is_const, mut spelling) = (target.is_const, declared.unqualified().to_owned());
        let output = match (&declared.shape, &target.shape) {
            (Shape::Pointer(_), Shape::Function(_)) => Output::Nothing,
            (Shape::Pointer(_), shape) => Output::Pointer {
                kind: match shape {
                    &Shape::Record(place) => self.kind_as(place, target),
                    Shape::Void => self.handle_made_by(function, declared).unwrap_or(MEMORY),
                    _ => MEMORY,
                },
                is_const,
                is_text: matches!(shape, Shape::Scalar { is_char: true, .. }),
            },
            (_, &Shape::Record(place)) if self.string_class(place).is_some() => Output::String,
            (Shape::Reference(_, false), &Shape::Record(place)) => Output::Reference {
                kind: self.kind_as(place, target),
                is_const,
            },
            (Shape::Record(_), &Shape::Record(place)) => {
                Output::Stored(self.kind_as(place, target))
            }
            _ => {
                spelling = target.unqualified().to_owned();
                self.returned_number(function, target)
                    .map_or(Output::Nothing, Output::Number)
            }
        };
        Yield {
            output,
            spelling,
            ..Yield::default()
        }
    }

    /// The usual name of `std::string` or `std::string_view`, if the class is one.
    pub(super) fn string_class(&self, place: Place) -> Option<&'static str> {
        let spelling = &self.class(place).spelling;
        [
            ("std::basic_string<char,", "std::string"),
            ("std::basic_string_view<char,", "std::string_view"),
        ]
        .into_iter()
        .find_map(|(start, name)| spelling.starts_with(start).then_some(name))
    }
}

/// A name for a variable of a type.
fn stem(spelling: &str) -> String {
    let mut words = words(last_name(spelling));
    words.retain(|it| {
        it.len() > 2
            && !matches!(
                &**it,
                "struct" | "union" | "const" | "ptr" | "basic" | "impl"
            )
    });
    words.pop().unwrap_or_else(|| "object".to_owned())
}

/// If a macro is one call of a function that passes each of its own parameters on, the name of that
/// function, the macro as a function, and whether it adds the size of something.
fn wrapper(it: &Macro, header: &Header) -> Option<(String, Function, bool)> {
    let (parameters, (callee, rest)) = (it.parameters.as_ref()?, it.body.split_once('(')?);
    let wrapped = header
        .functions
        .iter()
        .find(|it| it.name == callee.trim() && it.class.is_none() && !it.is_overloaded)?;
    let mut depth = 0;
    let arguments = rest.strip_suffix(')')?.split(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth == 0 && letter == ','
    });
    let arguments = Vec::from_iter(arguments.map(|it| it.trim_matches(['(', ')', ' '])));
    let positions = parameters
        .iter()
        .map(|name| arguments.iter().position(|it| it == name));
    let types = positions.map(|at| wrapped.signature.parameters.get(at?).cloned());
    let mut function = Function {
        name: it.name.clone(),
        names: parameters.clone(),
        ..wrapped.clone()
    };
    (function.signature.parameters, function.signature.variadic) =
        (types.collect::<Option<_>>()?, false);
    (it.name != wrapped.name && depth == 0)
        .then(|| (wrapped.name.clone(), function, rest.contains("sizeof")))
}
