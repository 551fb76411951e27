//! Writes the statements of one test: its calls, the checks after each, and its releases.

use std::collections::{BTreeSet, HashMap};

use super::spell::{Framework, declaration, string_object};
use crate::emit::c::check::label;
use crate::emit::c::literal::string;
use crate::subjects::api::interface::{Api, Form, Output, Role, Yield};
use crate::subjects::api::observation::{Note, What};
use crate::subjects::api::sequence::{Sequence, Slot};

const KEYWORDS: [&str; 20] = [
    "class",
    "new",
    "delete",
    "this",
    "template",
    "default",
    "operator",
    "namespace",
    "string",
    "union",
    "char",
    "int",
    "bool",
    "file_",
    "errno",
    "stdin",
    "stdout",
    "free",
    "public",
    "private",
];

pub(super) struct Body<'a> {
    pub api: &'a Api,
    pub sequence: &'a Sequence,
    notes: &'a [Note],
    framework: Framework,
    /// The test's name, if its checks are to be labelled for the messages of a trial.
    labelled: Option<&'a str>,
    /// Whether each buffer ends at a guard page, so that an overrun crashes.
    pub guards: bool,
    pub names: HashMap<Slot, String>,
    /// The callbacks and classes that it uses; the classes last.
    pub definitions: BTreeSet<(bool, String)>,
    pub text: String,
}

impl<'a> Body<'a> {
    pub(super) fn write(
        api: &'a Api,
        (sequence, notes): (&'a Sequence, &'a [Note]),
        framework: Framework,
        labelled: Option<&'a str>,
        guards: bool,
    ) -> Self {
        let mut body = Self {
            api,
            sequence,
            notes,
            framework,
            labelled,
            guards,
            names: HashMap::new(),
            definitions: BTreeSet::new(),
            text: String::new(),
        };
        for (index, note) in notes.iter().enumerate() {
            match note.what {
                What::Called => body.call(note.after),
                What::Released(operation) => body.release(note.slot, operation),
                _ if note.after == sequence.calls.len() => body.check(index, ""),
                _ => {}
            }
        }
        body
    }

    pub(super) fn null(&self) -> &'static str {
        if self.api.is_cpp || self.framework == Framework::GoogleTest {
            "nullptr"
        } else {
            "NULL"
        }
    }

    pub(super) fn line(&mut self, line: String) {
        self.text.extend(["    ", &line, "\n"]);
    }

    pub(super) fn variable(&mut self, slot: Slot, wish: &str) -> String {
        let wish = Some(wish.trim_matches('_'))
            .filter(|it| it.starts_with(char::is_alphabetic))
            .unwrap_or("value");
        let is_free = |name: &String| {
            !self.api.names.contains(name)
                && !KEYWORDS.contains(&&**name)
                && self.api.kinds.iter().all(|it| it.spelling != *name)
                && self
                    .names
                    .values()
                    .all(|it| it.trim_end_matches("[0]") != name)
        };
        let numbered = (2..).map(|number| format!("{wish}{number}"));
        let name = [wish.to_owned()]
            .into_iter()
            .chain(numbered)
            .find(is_free)
            .unwrap_or_default();
        self.names.insert(slot, name.clone());
        name
    }

    pub(super) fn object_variable(&mut self, slot: Slot, yields: &Yield) -> String {
        let stem = yields
            .object()
            .filter(|_| !yields.is_text())
            .map_or("text", |it| &self.api.kinds[it.0].stem);
        self.variable(slot, stem)
    }

    /// Whether a later statement names the object.
    fn is_used(&self, slot: Slot) -> bool {
        self.notes.iter().any(|note| match note.what {
            What::Called => self.sequence.calls[note.after]
                .values
                .iter()
                .any(|it| it.slot() == Some(slot)),
            What::Released(_) => note.slot == slot,
            What::Same(other) => other == slot,
            _ => false,
        })
    }

    fn call(&mut self, at: usize) {
        let (api, notes, call) = (self.api, self.notes, &self.sequence.calls[at]);
        let (operation, slot) = (
            &api.operations[call.operation],
            Slot {
                call: at,
                position: None,
            },
        );
        let own = || notes.iter().enumerate().filter(move |it| it.1.after == at);
        let mut left = own()
            .find_map(|it| {
                if let What::ExtrasUsed(used) = it.1.what {
                    Some(used)
                } else {
                    None
                }
            })
            .unwrap_or([usize::MAX; 2]);
        let mut arguments = Vec::new();
        for (position, (parameter, value)) in call.parameters(api).zip(&call.values).enumerate() {
            let slot = Slot {
                call: at,
                position: Some(position),
            };
            let left = &mut left
                [usize::from(matches!(&parameter.role, Role::Number(it) if it.scalar.float))];
            let is_fetched = position < operation.parameters.len()
                || left.checked_sub(1).map(|it| *left = it).is_some();
            if is_fetched || self.is_used(slot) {
                arguments.push(self.argument(slot, parameter, value));
            }
        }
        self.definitions
            .extend((!operation.prelude.is_empty()).then(|| (true, operation.prelude.clone())));
        if call.failing > 0 {
            self.line(format!("test_failing_allocation = {};", call.failing));
        }
        let (text, result) = (operation.spell(&arguments), &operation.result);
        let (of_result, others): (Vec<_>, Vec<_>) = own()
            .filter(|it| it.1.is_check())
            .partition(|it| it.1.slot == slot);
        let thrown = own().find_map(|it| {
            if let What::Thrown(name) = &it.1.what {
                Some(name)
            } else {
                None
            }
        });
        let is_stored = matches!(result.output, Output::Stored(_));
        match (operation.form, thrown) {
            (Form::Declaration, _) => {}
            (form, Some(thrown)) => {
                let statement = if form == Form::Constructor {
                    format!("{}({text})", result.spelling)
                } else {
                    text
                };
                self.line(
                    self.framework
                        .throws(&statement, self.exception(thrown).as_deref()),
                );
            }
            _ if is_stored || self.is_used(slot) || of_result.len() > 1 => {
                let name = self.object_variable(slot, result);
                let declared = declaration(&result.spelling, &name);
                self.line(match operation.form {
                    Form::Constructor if text.is_empty() => format!("{declared}{{}};"),
                    Form::Constructor => format!("{declared}({text});"),
                    _ => format!("{declared} = {text};"),
                });
                if !self.is_used(slot) && of_result.is_empty() {
                    self.line(format!("(void){name};"));
                }
                of_result.iter().for_each(|it| self.check(it.0, &name));
            }
            _ => match of_result.first() {
                Some(it) => self.check(it.0, &text),
                None => self.line(format!("{text};")),
            },
        }
        for (index, note) in others {
            self.names
                .get(&note.slot)
                .cloned()
                .into_iter()
                .for_each(|name| self.check(index, &name));
        }
    }

    /// The type, if a test can name it.
    fn exception(&self, mangled: &str) -> Option<String> {
        let name = pathlode_binary::demangle(&format!("_ZTS{mangled}"))
            .strip_prefix("typeinfo name for ")?
            .to_owned();
        let is_plain = name
            .chars()
            .all(|it| it.is_alphanumeric() || it == ':' || it == '_')
            && !name.contains("__");
        let is_standard = name.starts_with("std::")
            && ["_error", "_argument", "_range", "bad_alloc"]
                .iter()
                .any(|it| name.ends_with(it))
            && !name.contains("system")
            && !name.contains("regex");
        (is_plain && (is_standard || self.api.kinds.iter().any(|it| it.spelling == name)))
            .then_some(name)
    }

    fn check(&mut self, index: usize, found: &str) {
        let (note, framework) = (&self.notes[index], self.framework);
        let call = self.sequence.calls.get(note.slot.call);
        let output = call
            .and_then(|_| self.sequence.yield_of(self.api, note.slot))
            .map(|it| &it.output);
        let role = call
            .zip(note.slot.position)
            .and_then(|(call, at)| call.parameters(self.api).nth(at))
            .map(|it| &it.role);
        let line = match (&note.what, output, role) {
            (&What::Number(bits), Some(Output::Number(number)), _)
            | (&What::Number(bits), _, Some(Role::Length { number, .. })) => {
                framework.number(found, number, bits)
            }
            (&What::IsNull(is_null), ..) => framework.null(found, is_null, self.null()),
            (What::Same(other), ..) if self.names.contains_key(other) => {
                framework.equal(found, &self.names[other])
            }
            (What::Same(_), ..) => framework.null(found, false, self.null()),
            (What::Text(text), Some(Output::String), _) => {
                framework.equal(found, &string_object("std::string", text))
            }
            (What::TextStart(text), Some(Output::String), _) => framework.equal(
                &format!("{found}.substr(0, {})", text.len()),
                &string_object("std::string", text),
            ),
            (What::Text(text), ..) => framework.text(found, text),
            (What::TextStart(bytes) | What::Written(bytes), ..) => framework.start(found, bytes),
            (What::Log(bytes), ..) => format!("EXPECT_NOTED({});", string(bytes)),
            (What::File(bytes), ..) => format!("EXPECT_FILE({});", string(bytes)),
            _ => return,
        };
        self.text
            .extend(self.labelled.map(|test| label(test, Some(index)) + "\n"));
        self.line(line);
        self.text
            .extend(self.labelled.map(|test| label(test, None) + "\n"));
    }

    fn release(&mut self, slot: Slot, operation: usize) {
        let operation = &self.api.operations[operation];
        let argument = |it: &crate::subjects::api::interface::Parameter| match &it.role {
            Role::Object(wanted) => self.object(slot, it, wanted, operation),
            Role::Number(it) => super::spell::number(it, 0),
            _ => self.null().to_owned(),
        };
        let arguments = Vec::from_iter(operation.parameters.iter().map(argument));
        self.line(format!("{};", operation.spell(&arguments)));
    }
}
