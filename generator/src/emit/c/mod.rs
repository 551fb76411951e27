//! Writes `tests.c`: a file that needs only the subject and a C compiler.

mod arrange;
mod declarations;
mod expect;
mod literal;
mod names;
pub(crate) mod results;
pub(crate) mod sanitizer;

use std::collections::BTreeSet;

use pathlode_binary::dwarf::{Global, Subprogram, TypeId, Types};

use crate::subjects::function::Interface;
use crate::subjects::function::input::{Input, Pointer};
use crate::subjects::function::observation::Observation;
use crate::subjects::function::signature::{Code, Role};
use arrange::Arrangement;
use declarations::Declarations;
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
    /// How many tests run without `SUBJECT`.
    standalone: usize,
    outside: BTreeSet<String>,
    passes_pointers: bool,
}

impl TestFile {
    /// `is_builtin` says that a compiler may know the function's name, and work its result out itself.
    pub(crate) fn add(&mut self, interface: &Interface, case: &Case, is_builtin: bool) {
        let signature = &interface.signature;
        let names = Names::new(interface, &case.input, case.observation.freed);
        let arrangement = Arrangement::new(signature, &case.input, &names);
        let function = &signature.function;
        let needs_subject =
            arrangement.needs_subject || !function.external || function.name == "main";
        let mut body: Vec<String> = arrangement.statements().cloned().collect();
        let callee = match function.name.as_str() {
            "main" => "subject_main".to_owned(),
            name if is_builtin => {
                body.insert(
                    0,
                    format!("__typeof__({name}) *volatile not_builtin = {name};"),
                );
                "not_builtin".to_owned()
            }
            name => name.to_owned(),
        };
        let call = format!(
            "{callee}({})",
            literal::list(arrangement.arguments.iter().cloned())
        );
        let checks = &case.observation.checks;
        let lines = expect::call_and_check(interface, &names, &call, checks, needs_subject);
        body.extend(lines);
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
        let test = format!(
            "/* {} */\nstatic void {}(void) {{\n{}}}\n",
            comment.join("\n * "),
            case.name,
            body.iter().map(indent).collect::<String>()
        );
        let status = case
            .observation
            .exit
            .map_or("TEST_RETURNS".to_owned(), |status| status.to_string());
        let run = if needs_subject {
            format!("WITH_SUBJECT({})", case.name)
        } else {
            case.name.clone()
        };
        self.tests.push(if needs_subject {
            format!("#ifdef SUBJECT\n{test}#endif\n")
        } else {
            test
        });
        self.rows
            .push(format!("    {{\"{}\", {run}, {status}}},\n", case.name));
        self.standalone += usize::from(!needs_subject);
        self.passes_pointers |= !signature.shapes[0].pointers.is_empty();
        self.outside
            .extend(interface.stateful_imports().map(str::to_owned));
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
                && let Some(callback) = signature
                    .callbacks
                    .get(index)
                    .filter(|callback| matches!(callback.code, Code::Subject(_)))
            {
                self.declare_function(types, &callback.function);
            }
        }
        for stub in &interface.stubs {
            self.types.add(types, stub.result);
            let is_input = signature.roots.iter().any(|root| {
                root.name == stub.name && signature.sites.iter().any(|site| site.key == stub.name)
            });
            push_new(
                &mut self.supports,
                define_stub(types, &stub.name, stub.result, is_input),
            );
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

    /// The file's text. `name` is its own file name, and `subject` that of the source under test.
    pub(crate) fn finish(&self, title: &str, name: &str, subject: &str) -> String {
        let (name, subject) = (literal::comment(name), literal::comment(subject));
        let mut text = format!("/* {}\n *\n", literal::comment(title));
        let included = format!(" *     cc -DSUBJECT='\"{subject}\"' -I. {name} -lm && ./a.out\n");
        if self.standalone > 0 || self.tests.is_empty() {
            text += &format!(
                " *     cc {name} {subject} -lm && ./a.out\n *\n * or, to reach what is static, or if that file has a main of its own:\n *\n"
            );
        }
        text += &included;
        if !self.outside.is_empty() {
            let outside = literal::list(self.outside.iter().map(|name| literal::comment(name)))
                .replace("\n       ", "\n *");
            text += &format!(
                " *\n * Read the inputs before you run this outside a sandbox, since the code may call\n * {outside}.\n"
            );
        }
        text += " */\n\n";
        text += &self.opening();
        text += &self.support();
        for part in self.supports.iter().chain(&self.tests) {
            text += "\n";
            text += part;
        }
        text += "\n/* The status with which a test ends unless the function calls exit. */\nenum { TEST_RETURNS = 213 };\n\n";
        text += "static const struct test_case {\n    const char *name;\n    void (*run)(void);\n    int status;\n} test_cases[] = {\n";
        text + &self.rows.concat() + "    {NULL, NULL, 0},\n};\n\n" + include_str!("runner.c")
    }

    /// The macros and declarations that these tests use.
    fn support(&self) -> String {
        const OPTIONAL: [&str; 11] = [
            "EXPECT_NAN",
            "EXPECT_STRING",
            "EXPECT_BYTES",
            "EXPECT_ARRAY",
            "ON_HEAP",
            "STUB_RETURNS",
            "NOT_A_NUMBER",
            "INFINITE",
            "test_malloc",
            "test_realloc",
            "test_free",
        ];
        let is_used = |name: &str| self.tests.iter().any(|test| test.contains(name));
        let is_needed = |line: &&str| {
            OPTIONAL
                .iter()
                .find(|name| line.contains(**name))
                .is_none_or(|name| is_used(name) || *name == "test_malloc" && is_used("ON_HEAP"))
        };
        include_str!("support.c")
            .split_inclusive('\n')
            .filter(is_needed)
            .collect()
    }

    fn opening(&self) -> String {
        let mut text = "#ifdef SUBJECT\n#pragma GCC diagnostic ignored \"-Wreturn-type\"\n#define main subject_main\n#include SUBJECT\n#undef main\n#define WITH_SUBJECT(test) test\n#else\n".to_owned();
        if self.standalone == 0 && !self.tests.is_empty() {
            text +=
                "#error \"These tests use something static: compile with -DSUBJECT, as above\"\n";
        } else {
            text += "#include <stddef.h>\n#include <stdint.h>\n#define WITH_SUBJECT(test) NULL\n";
            text += &self.types.text();
            text += &self.prototypes.concat();
        }
        text += "#endif\n\n#include <limits.h>\n#include <stddef.h>\n\n";
        if self.passes_pointers {
            text += "/* A buffer is only as long as its test needs, and may be NULL, whatever the prototype says. */\n";
            text += "#pragma GCC diagnostic ignored \"-Wnonnull\"\n#ifndef __clang__\n#pragma GCC diagnostic ignored \"-Wstringop-overflow\"\n";
            text += "#if __GNUC__ >= 11\n#pragma GCC diagnostic ignored \"-Wstringop-overread\"\n#endif\n";
            text += "#if __GNUC__ >= 12\n#pragma GCC diagnostic ignored \"-Wdangling-pointer\"\n#endif\n#endif\n\n";
        }
        text
    }
}

fn push_new(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// A stub has a name of its own in C, so that it need not match the subject's prototype.
fn define_stub(types: &Types, name: &str, result: TypeId, is_input: bool) -> String {
    let result = types.without_const(result);
    let head = types.declare(result, &format!("stub_{name}(void)"));
    let label = format!("{head} __asm__(\"{name}\");\n");
    if !is_input {
        let body = if types.size(result) == 0 {
            "{}"
        } else {
            "{ return 0; }"
        };
        return format!("{label}{head} {body}\n");
    }
    let pointer = |suffix| types.declare(result, &format!("*{name}_{suffix}"));
    format!(
        "/* Returns the test's results in turn, and then the last one again. */\nstatic {};\nstatic {};\n{label}{head} {{\n    \
         if (!{name}_next) return 0;\n    return {name}_next < {name}_last ? *{name}_next++ : *{name}_next;\n}}\n",
        pointer("next"),
        pointer("last")
    )
}
