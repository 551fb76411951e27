//! Writes `tests.c`: a file that needs only the subject and a C compiler.

mod aliasing;
pub(crate) mod api;
mod arrange;
mod check;
mod declarations;
mod expect;
mod frame;
pub(crate) mod identifiers;
mod literal;
mod names;
mod recipe;
pub(crate) mod results;
pub(crate) mod sanitizer;
mod stubs;
mod verify;

use std::collections::{BTreeMap, BTreeSet};

use pathlode_binary::dwarf::{Global, Subprogram, Types};

use crate::subjects::function::Interface;
use crate::subjects::function::callbacks::made_up_result;
use crate::subjects::function::input::{Input, Pointer};
use crate::subjects::function::observation::{Observation, Output};
use crate::subjects::function::signature::{Code, Role};
use arrange::Arrangement;
use declarations::Declarations;
use identifiers::{Identifiers, OWN};
use names::Names;

/// One test.
#[derive(Clone, Default)]
pub(crate) struct Case {
    /// A C identifier.
    pub name: String,
    /// The lines of its comment.
    pub comment: Vec<String>,
    pub input: Input,
    pub observation: Observation,
    /// The number of its source file, if the tests are of several.
    pub part: Option<usize>,
}

/// The tests of one or more functions, on their way into one file.
#[derive(Default)]
pub(crate) struct TestFile {
    types: Declarations,
    /// Of functions and globals, for a build without `SUBJECT`.
    prototypes: Vec<String>,
    /// Stubs, and pointers to functions.
    supports: Vec<String>,
    tests: Vec<String>,
    rows: Vec<String>,
    /// By name, each test's definition, and whether it needs `SUBJECT`.
    definitions: BTreeMap<String, (String, bool)>,
    /// How many tests run without `SUBJECT`.
    standalone: usize,
    outside: BTreeSet<String>,
    passes_pointers: bool,
    has_parts: bool,
    duplicates: bool,
    /// Whether it is only for checking: each failed check is then named, and its test goes on.
    is_labelled: bool,
    /// To be silenced, beyond those that any call with pointers may give.
    warnings: BTreeSet<String>,
}

impl TestFile {
    /// `is_builtin` says that a compiler may know the function's name, and work its result out itself.
    /// Says whether the test, or some check of it, needs the subject's source included.
    pub(crate) fn add(&mut self, interface: &Interface, case: &Case, is_builtin: bool) -> bool {
        let signature = &interface.signature;
        let names = Names::new(interface, &case.input, case.observation.freed);
        let arrangement = Arrangement::new(signature, &case.input, &names);
        let function = &signature.function;
        let needs_subject =
            arrangement.needs_subject || !function.external || function.name == "main";
        let mut body: Vec<String> = arrangement.statements().cloned().collect();
        let callee = match function.name.as_str() {
            "main" => format!("{OWN}subject_main"),
            // Once it is inlined, a compiler may take its allocations to succeed.
            name if is_builtin || arrangement.fails_allocation => {
                let pointer = if is_builtin {
                    "not_builtin"
                } else {
                    "not_inlined"
                };
                body.insert(
                    0,
                    format!("__typeof__({name}) *volatile {OWN}{pointer} = {name};"),
                );
                format!("{OWN}{pointer}")
            }
            name => name.to_owned(),
        };
        let call = format!(
            "{callee}({})",
            literal::list(arrangement.arguments.iter().cloned())
        );
        let checks = &case.observation.checks;
        let ignores_result = checks
            .first()
            .is_none_or(|check| check.output != Output::Result);
        if ignores_result && signature.types.size(function.prototype.result) > 0 {
            self.warnings
                .extend(["-Wunused-result", "-Wunused-value"].map(str::to_owned));
        }
        let labelled = self.is_labelled.then_some(&*case.name);
        body.extend(expect::call_and_check(
            interface,
            &names,
            &call,
            checks,
            needs_subject,
            labelled,
        ));
        body.splice(..0, labelled.map(|test| check::label(test, None)));
        self.declare(interface, &case.input, &body.concat());
        let indent = |line: &String| {
            if line.starts_with('#') {
                format!("{line}\n")
            } else {
                format!("    {line}\n")
            }
        };
        let comment: Vec<String> = case
            .comment
            .iter()
            .map(|line| literal::comment(line))
            .collect();
        let definition = format!(
            "static void {}(void) {{\n{}}}\n",
            case.name,
            body.iter().map(indent).collect::<String>()
        );
        let test = format!("/* {} */\n{definition}", comment.join("\n * "));
        let uses_subject = needs_subject || body.iter().any(|line| line == "#ifdef SUBJECT");
        (self.definitions).insert(case.name.clone(), (definition, uses_subject));
        let status = case
            .observation
            .exit
            .map_or(format!("{OWN}TEST_RETURNS"), |status| status.to_string());
        let run = if needs_subject {
            format!("{OWN}WITH_SUBJECT({})", case.name)
        } else {
            case.name.clone()
        };
        let in_part = |text: String| match case.part {
            Some(part) => format!("#if {OWN}IN_PART({part})\n{text}#endif\n"),
            None => text,
        };
        self.tests.push(in_part(if needs_subject {
            format!("#ifdef SUBJECT\n{test}#endif\n")
        } else {
            test
        }));
        self.rows.push(in_part(format!(
            "    {{\"{}\", {run}, {status}}},\n",
            case.name
        )));
        self.duplicates |= interface
            .imports
            .iter()
            .any(|it| it == "strdup" || it == "strndup");
        self.has_parts |= case.part.is_some();
        self.standalone += usize::from(!needs_subject);
        self.passes_pointers |= !signature.shapes[0].pointers.is_empty();
        self.outside
            .extend(interface.stateful_imports().map(str::to_owned));
        uses_subject
    }

    fn declare(&mut self, interface: &Interface, input: &Input, body: &str) {
        let (signature, types) = (&interface.signature, &interface.signature.types);
        self.declare_function(types, &signature.function);
        let inputs = signature.roots.iter().filter_map(|root| match &root.role {
            Role::Global(global) => Some(global),
            _ => None,
        });
        inputs
            .chain(&interface.outputs)
            .filter(|global| body.contains(&global.name))
            .for_each(|global| self.declare_global(types, global));
        for leaf in signature.pointers(input) {
            if let Pointer::Function(index) = input.pointer(&leaf)
                && let Some(callback) = signature.callbacks.get(index)
            {
                match (callback.code, made_up_result(callback)) {
                    (Code::Subject(_), _) => self.declare_function(types, &callback.function),
                    (_, Some(result)) => self.define_callback(types, &callback.function, result),
                    _ => {}
                }
            }
        }
        for stub in &interface.stubs {
            self.types.add(types, stub.result);
            let parameters = stub.parameters.iter().filter(|_| !stub.outputs.is_empty());
            parameters.for_each(|it| self.types.add(types, it.1));
            let is_input = signature.roots.iter().any(|root| {
                root.name == stub.name && signature.sites.iter().any(|site| site.key == stub.name)
            });
            push_new(&mut self.supports, stubs::define(types, stub, is_input));
        }
        for name in interface
            .imports
            .iter()
            .filter(|name| !interface.stubs.iter().any(|stub| stub.name == **name))
        {
            let body = match name.as_str() {
                "__VERIFIER_assume" => "(int holds) { EXPECT(holds); }",
                "__VERIFIER_error" | "reach_error" => "(void) { __builtin_abort(); }",
                _ => continue,
            };
            let list = body.split_inclusive(')').next().unwrap_or_default();
            push_new(
                &mut self.supports,
                format!("void stub_{name}{list} __asm__(\"{name}\");\nvoid stub_{name}{body}\n"),
            );
        }
    }

    fn define_callback(&mut self, types: &Types, function: &Subprogram, result: i8) {
        let (mut prototype, mut body) = (function.prototype.clone(), String::new());
        self.types.add(types, prototype.result);
        for (number, (name, ty)) in prototype.parameters.iter_mut().enumerate() {
            self.types.add(types, *ty);
            *name = format!("unused{number}");
            body += &format!(" (void){name};");
        }
        if types.size(prototype.result) > 0 {
            body += &format!(" return {result};");
        }
        let head = types.declare_function(&prototype, &format!("{OWN}test_{}", function.name));
        let start = format!("test_{}(", function.name);
        if !self.supports.iter().any(|known| known.contains(&start)) {
            self.supports.push(format!(
                "static __attribute__((unused)) {head} {{{body} }}\n"
            ));
        }
    }

    fn declare_function(&mut self, types: &Types, function: &Subprogram) {
        if !function.external || function.name == "main" {
            return;
        }
        let prototype = &function.prototype;
        for &ty in prototype
            .parameters
            .iter()
            .map(|(_, ty)| ty)
            .chain([&prototype.result])
        {
            self.types.add(types, ty);
        }
        let label = function
            .linkage_name
            .as_ref()
            .filter(|name| **name != function.name);
        let label = label
            .map(|name| format!(" __asm__({})", literal::string(name.as_bytes())))
            .unwrap_or_default();
        push_new(
            &mut self.prototypes,
            format!(
                "{}{label};\n",
                types.declare_function(prototype, &function.name)
            ),
        );
    }

    fn declare_global(&mut self, types: &Types, global: &Global) {
        if global.external {
            self.types.add(types, global.ty);
            push_new(
                &mut self.prototypes,
                format!("extern {};\n", types.declare(global.ty, &global.name)),
            );
        }
    }

    /// The file's text. `commands` build and run it.
    pub(crate) fn finish(
        &self,
        title: &str,
        commands: &[String],
        identifiers: &Identifiers,
    ) -> String {
        let mut head = format!(
            "/* {}\n *\n * From this folder:\n *\n",
            literal::comment(title)
        );
        head.extend(commands.iter().map(|command| format!(" *     {command}\n")));
        if commands.len() > 1 {
            head += " *\n * Only a command with SUBJECT reaches what is static in its file.\n";
        }
        if !self.outside.is_empty() {
            let outside = literal::list(self.outside.iter().map(|name| literal::comment(name)));
            let outside = outside.replace("\n       ", "\n *");
            head += &format!(
                " *\n * Read the inputs before you run this outside a sandbox, since the code may call\n * {outside}.\n"
            );
        }
        head += " */\n\n";
        head += &frame::pragmas(self.passes_pointers, &self.warnings);

        let parts = self.supports.iter().chain(&self.tests);
        let mut tests: String = parts.map(|part| format!("\n{part}")).collect();
        if self.is_labelled {
            tests += "#line 1 \"/tests.c\"\n";
        }
        let support = frame::support(&tests, identifiers, self.is_labelled, self.duplicates);
        let own = identifiers.resolve(&(support + &tests + &frame::runner(&self.rows.concat())));
        head + &identifiers.resolve(&self.opening(&identifiers.undefine(&own))) + &own
    }

    fn opening(&self, undefined: &str) -> String {
        let mut text = format!(
            "#ifdef SUBJECT\n#pragma GCC diagnostic ignored \"-Wreturn-type\"\n#define main {OWN}subject_main\n#include SUBJECT\n#undef main\n{undefined}#define {OWN}WITH_SUBJECT(test) test\n#else\n"
        );
        if self.standalone == 0 && !self.tests.is_empty() {
            text +=
                "#error \"These tests use something static: compile with -DSUBJECT, as above\"\n";
        } else {
            text += &format!(
                "#include <stddef.h>\n#include <stdint.h>\n#define {OWN}WITH_SUBJECT(test) NULL\n"
            );
            text += &self.types.text();
            text += &self.prototypes.concat();
        }
        text += "#endif\n\n#include <limits.h>\n#include <stddef.h>\n\n";
        if self.has_parts {
            text += &format!(
                "/* TEST_PART picks the tests of one source file. */\n#ifdef TEST_PART\n#define {OWN}IN_PART(number) (TEST_PART == number)\n#else\n#define {OWN}IN_PART(number) 1\n#endif\n\n"
            );
        }
        text
    }
}

fn push_new(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.push(item);
    }
}
