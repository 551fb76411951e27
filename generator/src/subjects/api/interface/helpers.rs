//! What a test does itself: it declares and fills structs, opens files, derives from abstract
//! classes, and uses the standard library's.

use pathlode_binary::dwarf::Place;
use pathlode_binary::dwarf::declared::{Class, Declared, Method, Shape};

use super::builder::Builder;
use super::callbacks::{notes, parameter_list};
use super::lifetimes::{INITIALISERS, LAST_RESORT};
use super::numbers::plain_number;
use super::roles::text_data;
use super::{
    Data, Flavour, Form, KindId, MEMORY, Operation, Output, Parameter, Passing, Purpose, Role,
    Yield, place,
};
use crate::subjects::api::header::Function;
use crate::subjects::words::{has_word, last_name};

const OPTIONS: [&str; 8] = [
    "settings",
    "options",
    "opts",
    "config",
    "params",
    "hooks",
    "callbacks",
    "ops",
];
const PRIVATE: [&str; 7] = [
    "priv", "private", "internal", "reserved", "impl", "state", "opaque",
];
/// The file in a test's own folder.
pub(crate) const FILE_NAME: &str = "test.tmp";

fn data(name: &str, spelling: &str, data: Data) -> Parameter {
    Parameter {
        name: name.to_owned(),
        spelling: spelling.to_owned(),
        is_reference: false,
        role: Role::Data(data),
        may_be_null: Some(false),
    }
}

impl Builder<'_> {
    pub(super) fn add_helpers(&mut self) {
        self.api.find_releasers();
        self.header
            .own_classes
            .iter()
            .for_each(|&it| _ = self.kind(it));
        let free = self.object("memory", MEMORY, false, Passing::Pointer);
        self.helper("free", format!("free({})", place(0)), vec![free])
            .set_releases(LAST_RESORT);
        let mut kind = 0;
        while kind < self.api.kinds.len() {
            let record = self.records.iter().find(|it| *it.1 == kind).map(|it| *it.0);
            match record.map(|it| (it, self.class(it))) {
                Some((_, class)) if class.spelling.ends_with("_IO_FILE") => self.add_streams(kind),
                Some((_, class)) if class.spelling.starts_with("std::") => {
                    self.add_standard(kind, class)
                }
                Some((place, class)) if self.api.kinds[kind].is_class => {
                    self.add_class(kind, place, class)
                }
                Some((_, class))
                    if class.size.is_some() && !self.api.kinds[kind].spelling.is_empty() =>
                {
                    self.add_struct(kind, class)
                }
                _ => {}
            }
            if self.api.kinds[kind].is_class {
                let object = [self.object("object", kind, false, Passing::Pointer)];
                self.helper("delete", format!("delete {}", place(0)), object.to_vec())
                    .set_releases(LAST_RESORT);
                self.helper(
                    "destructor",
                    format!("pathlode_destroy({})", place(0)),
                    object.to_vec(),
                )
                .purpose = Purpose::Destroys;
            }
            kind += 1;
        }
    }

    fn helper(
        &mut self,
        name: &str,
        template: String,
        parameters: Vec<Parameter>,
    ) -> &mut Operation {
        self.api.operations.push_mut(Operation {
            name: name.to_owned(),
            template,
            parameters,
            ..Operation::default()
        })
    }

    fn constructor(&mut self, kind: KindId, parameters: Vec<Parameter>) -> &mut Operation {
        let (result, list) = (
            self.stored(kind),
            Vec::from_iter((0..parameters.len()).map(place)),
        );
        let operation = self.helper(&result.spelling, list.join(", "), parameters);
        (operation.form, operation.result) = (Form::Constructor, result);
        operation
    }

    fn method(
        &mut self,
        kind: KindId,
        name: &str,
        is_const: bool,
        result: Yield,
        others: Vec<Parameter>,
    ) {
        let list = Vec::from_iter((1..=others.len()).map(place)).join(", ");
        let parameters = [
            vec![self.object("this", kind, is_const, Passing::Receiver)],
            others,
        ]
        .concat();
        let full = format!("{}::{name}", self.api.kinds[kind].spelling);
        self.helper(&full, format!("{}{name}({list})", place(0)), parameters)
            .result = result;
    }

    fn add_streams(&mut self, kind: KindId) {
        let stream = self.object("stream", kind, false, Passing::Pointer);
        let file = data(
            "file",
            "const char *",
            Data {
                flavour: Flavour::Path,
                ..text_data("")
            },
        );
        for mode in ["r", "w", "r+"] {
            let output = Output::Pointer {
                kind,
                is_const: false,
                is_text: false,
            };
            let (name, parameters) = if mode == "w" {
                (format!("\"{FILE_NAME}\""), vec![])
            } else {
                (place(0), vec![file.clone()])
            };
            self.helper("fopen", format!("fopen({name}, \"{mode}\")"), parameters)
                .result = Yield {
                output,
                spelling: stream.spelling.clone(),
                ..Yield::default()
            };
        }
        self.helper("fclose", format!("fclose({})", place(0)), vec![stream])
            .set_releases(LAST_RESORT);
    }

    fn add_standard(&mut self, kind: KindId, class: &Class) {
        let string = data(
            "text",
            "std::string",
            Data {
                wrapper: Some("std::string".to_owned()),
                is_terminated: false,
                ..text_data("")
            },
        );
        let text = Yield {
            output: Output::String,
            ..Yield::default()
        };
        let name = last_name(&class.spelling);
        match (name, &class.argument) {
            _ if name.starts_with("basic_") && !class.spelling.contains("<char,") => {}
            ("basic_istream" | "basic_ostream", _) => {
                let stream = self.new_kind(&format!("std::{}stringstream", &name[6..7]));
                let it = &mut self.api.kinds[stream];
                (it.bases, it.is_class, it.size) = (vec![(kind, 0)], true, STREAM_BYTES);
                self.constructor(
                    stream,
                    Vec::from_iter((name == "basic_istream").then_some(string)),
                );
                if name == "basic_ostream" {
                    self.method(stream, "str", true, text, Vec::new());
                }
            }
            ("basic_string", _) => {
                self.api.kinds[kind].spelling = "std::string".to_owned();
                self.constructor(kind, vec![string]);
                self.method(kind, "substr", true, text, Vec::new());
            }
            ("unique_ptr" | "shared_ptr", Some(target)) => {
                let pointer = Declared {
                    spelling: format!("{} *", target.spelling),
                    shape: Shape::Pointer(Box::new(target.clone())),
                    ..Declared::default()
                };
                let result = Yield {
                    is_new: Some(false),
                    ..self.result(&Function::default(), &pointer)
                };
                self.api.kinds[kind].spelling = format!("std::{name}<{}>", target.spelling);
                self.method(kind, "get", true, result, Vec::new());
            }
            ("vector" | "list" | "deque", Some(element)) => {
                let spelled = match element.shape {
                    Shape::Record(it) => self.string_class(it).unwrap_or(&element.spelling),
                    _ => &element.spelling,
                };
                self.api.kinds[kind].spelling = format!("std::{name}<{spelled}>");
                self.constructor(kind, Vec::new());
                if let Ok(value) = self.parameters(
                    &Function::default(),
                    &[("value".to_owned(), element.clone())],
                    1,
                ) {
                    self.method(kind, "push_back", false, Yield::default(), value);
                    self.api
                        .operations
                        .last_mut()
                        .into_iter()
                        .for_each(|it| it.form = Form::Assignment);
                }
                self.add_size(kind, class);
            }
            ("map" | "set" | "unordered_map" | "unordered_set", _) => {
                self.constructor(kind, Vec::new());
                self.add_size(kind, class);
            }
            _ => {}
        }
    }

    fn add_size(&mut self, kind: KindId, class: &Class) {
        let size = class.methods.iter().find(|it| it.name == "size");
        if let Some(number) = size.and_then(|it| plain_number(&it.signature.result)) {
            self.method(
                kind,
                "size",
                true,
                Yield {
                    output: Output::Number(number),
                    ..Yield::default()
                },
                Vec::new(),
            );
        }
    }

    fn add_class(&mut self, kind: KindId, place: Place, class: &Class) {
        if !self.header.own_classes.contains(&place) {
            return;
        }
        let is_constructor = |it: &Method| last_name(&it.name) == last_name(&class.spelling);
        if !class.methods.iter().any(is_constructor) {
            self.constructor(kind, Vec::new());
        }
        if class.methods.iter().all(is_constructor) {
            self.add_assignments(kind, class, |_| true);
        }
        let is_wanted = |it: &Parameter| {
            it.wanted()
                .is_some_and(|it| it.kind == kind && it.passing != Passing::Receiver)
        };
        let is_taken_elsewhere = |it: &Operation| {
            it.is_declared
                && !it.name.starts_with(&format!("{}::", class.spelling))
                && it.parameters.iter().any(is_wanted)
        };
        // One that does most of its work itself is meant to be used as it is.
        let overridable = class.methods.iter().filter(|it| it.is_virtual).count();
        let is_interface = class.methods.len() <= 2 * overridable + 3;
        if self.api.kinds[kind].is_polymorphic
            && is_interface
            && self.api.operations.iter().any(is_taken_elsewhere)
        {
            self.add_subclass(kind, class);
        }
    }

    /// A class that the library calls back: each virtual method notes its arguments, and returns the
    /// number that the object was made with.
    fn add_subclass(&mut self, kind: KindId, class: &Class) {
        let name = format!("Test{}", last_name(&class.spelling));
        let bases = class.bases.iter().flat_map(|it| &self.class(it.0).methods);
        let (mut overrides, mut heads) = (String::new(), Vec::new());
        for method in class
            .methods
            .iter()
            .chain(bases)
            .filter(|it| it.is_virtual && !it.name.starts_with('~'))
        {
            let (signature, mut body) = (&method.signature, notes(&method.signature));
            body.extend(
                match (&signature.result.shape, plain_number(&signature.result)) {
                    (Shape::Void, _) => None,
                    (_, Some(number)) => Some(format!("return ({})result;", number.spelling)),
                    _ => Some("return {};".to_owned()),
                },
            );
            let list = parameter_list(signature, &mut body);
            let head = format!(
                "{}{list}{}",
                method.name,
                if signature.receiver == Some(true) {
                    " const"
                } else {
                    ""
                }
            );
            if !heads.contains(&head) {
                overrides += &format!(
                    "    {} {head} noexcept override {{ {} }}\n",
                    signature.result.spelling,
                    body.join(" ")
                );
                heads.push(head);
            }
        }
        let int = Declared {
            spelling: "int".to_owned(),
            shape: Shape::Scalar {
                encoding: pathlode_binary::dwarf::Encoding::Signed,
                size: 4,
                is_char: false,
            },
            ..Declared::default()
        };
        let result = self
            .parameters(&Function::default(), &[("index".to_owned(), int)], 0)
            .unwrap_or_default();
        let (base, own) = (self.api.kinds[kind].clone(), self.new_kind(&name));
        let it = &mut self.api.kinds[own];
        (it.is_class, it.is_polymorphic, it.size) = (true, true, base.size + 16);
        it.bases = [base.bases, vec![(kind, 0)]].concat();
        self.constructor(own, result).prelude = format!(
            "struct {name} final : {} {{\n    explicit {name}(int given) : result(given) {{}}\n{overrides}    int result;\n}};\n",
            class.spelling
        );
    }

    /// A struct that the library does not hand out is the caller's to declare. Its members are the
    /// caller's to set only if the library keeps no state in it.
    fn add_struct(&mut self, kind: KindId, class: &Class) {
        let spelling = self.api.kinds[kind].spelling.clone();
        let position = |it: &Operation| {
            it.parameters
                .iter()
                .position(|it| it.wanted().is_some_and(|it| it.kind == kind))
        };
        let declared = || self.api.operations.iter().filter(|it| it.is_declared);
        let makes = |it: &Operation| {
            it.yields().any(|it| matches!(it.1.output, Output::Pointer { kind: made, is_const: false, .. } if made == kind))
        };
        let has_maker = declared().any(|it| makes(it) && position(it).is_none());
        let has_releaser = declared()
            .any(|it| matches!(it.purpose, Purpose::Releases(_)) && position(it) == Some(0));
        let filled = |it: &Operation, words: &[&str]| {
            let at = position(it).filter(|_| has_word(last_name(&it.name), words))?;
            let is_first = it.parameters[..at]
                .iter()
                .all(|it| !matches!(it.role, Role::Object(_) | Role::Fresh(_)));
            it.parameters[at]
                .wanted()
                .filter(|it| is_first && !it.is_const && it.passing == Passing::Pointer)
                .map(|_| at)
        };
        let has_init = declared().any(|it| filled(it, &INITIALISERS).is_some());
        let beginnings: &[&str] = if has_init || has_maker {
            &INITIALISERS
        } else {
            &["open", "create", "new", "begin", "start"]
        };
        let has_init = declared().any(|it| filled(it, beginnings).is_some());
        let is_hook = |it: &(String, Declared)| {
            matches!(it.1.target().map(|it| &it.shape), Some(Shape::Function(_)))
        };
        let is_options = !has_releaser
            && (!has_init && !has_maker
                || class.members.iter().all(is_hook)
                || has_word(&spelling, &OPTIONS));
        let is_result = declared().any(|it| {
            position(it) > Some(0)
                && it.parameters[..position(it).unwrap_or(0)]
                    .iter()
                    .any(|it| it.wanted().is_some())
        });
        let has_state = |it: &Operation| {
            position(it) == Some(0)
                && it.purpose == Purpose::Ordinary
                && filled(it, beginnings).is_none()
        };
        let is_plain = !has_maker && (!has_init || is_result && !declared().any(has_state));
        let fresh = Role::Fresh(self.stored(kind));
        for operation in self
            .api
            .operations
            .iter_mut()
            .filter(|it| it.is_declared && !is_options)
        {
            let copy = filled(operation, &["copy"]).filter(|&at| {
                has_init && has_word(&operation.parameters[at].name, &["dest", "dst", "to"])
            });
            if let Some(at) = filled(operation, beginnings).or(copy) {
                (operation.parameters[at].role, operation.purpose) =
                    (fresh.clone(), Purpose::Initialises);
                operation.parameters[at].may_be_null = Some(false);
            }
        }
        if is_options || is_plain {
            let parameter = Parameter {
                role: fresh,
                ..self.object("", kind, false, Passing::Pointer)
            };
            self.helper(&spelling, String::new(), vec![parameter]).form = Form::Declaration;
        }
        let is_output = has_word(&spelling, &["error", "result", "status", "info", "stats"]);
        let is_cursor = |name: &str| {
            name.starts_with("next_")
                && class
                    .members
                    .iter()
                    .any(|it| it.0 == name.replace("next_", "avail_"))
        };
        self.add_assignments(kind, class, |name| {
            is_options && !is_output && !has_word(name, &PRIVATE) || is_cursor(name)
        });
    }

    /// One for each member that `is_public`, with its length if it has one.
    fn add_assignments(&mut self, kind: KindId, class: &Class, is_public: impl Fn(&str) -> bool) {
        let lengths = super::roles::lengths(&class.members);
        for (at, member) in class.members.iter().enumerate() {
            let is_settable =
                !member.1.is_const && !member.0.starts_with('_') && !member.0.ends_with('_');
            if lengths[at].is_some() || !is_settable || !is_public(&member.0) {
                continue;
            }
            let own = class
                .members
                .iter()
                .zip(&lengths)
                .filter(|it| *it.1 == Some(at));
            let members = Vec::from_iter([member].into_iter().chain(own.map(|it| it.0)).cloned());
            let Ok(values) = self.parameters(&Function::default(), &members, 1) else {
                continue;
            };
            if matches!(values[0].role, Role::Null | Role::Cell(..)) {
                continue;
            }
            let set = members
                .iter()
                .zip(1..)
                .map(|(it, at)| format!("{}{} = {}", place(0), it.0, place(at)));
            let parameters = [
                vec![self.object("object", kind, false, Passing::Receiver)],
                values,
            ]
            .concat();
            let name = format!("{}.{}", self.api.kinds[kind].spelling, member.0);
            self.helper(&name, Vec::from_iter(set).join(";\n    "), parameters)
                .form = Form::Assignment;
        }
    }
}

/// Room for a string stream of either standard library.
const STREAM_BYTES: usize = 512;
