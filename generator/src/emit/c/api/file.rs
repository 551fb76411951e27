//! Puts tests together in a file, with just the support that they use.

use std::collections::BTreeSet;

use super::body::Body;
use super::names::identifier;
use super::spell::Framework;
use crate::emit::c::check::label;
use crate::emit::c::literal::comment;
use crate::subjects::api::interface::{Api, Form, Output};
use crate::subjects::api::observation::What;
use crate::subjects::api::{Library, Replayed, support};

/// Whatever the compiler sees of the library, it may warn of a buffer that is only as long as needed.
const QUIET: [&str; 2] = ["-Wpragmas", "-Wunknown-warning-option"];
/// The status of a test that has passed. A library that calls `exit(0)` fails it.
const STATUSES: &str = "enum { TEST_PASSES = 213, TEST_CHECK_FAILS = 1 };\n";
/// In a trial, a test that only fails a check goes on to count as passed: the check is taken out.
const TRIAL_STATUSES: &str = "enum { TEST_PASSES = 213, TEST_CHECK_FAILS = 213 };\n";
const TRIAL_MAIN: &str = "int main(int argc, char **argv) {\n    ::testing::InitGoogleTest(&argc, argv);\n    return printf(\"%d passed, \\n\", RUN_ALL_TESTS()) < 0;\n}\n";

#[derive(Clone)]
pub(super) struct Case {
    pub name: String,
    pub comment: Vec<String>,
    pub replayed: Replayed,
}

#[derive(Clone, Copy)]
pub(super) struct File<'a> {
    pub api: &'a Api,
    pub library: &'a Library,
    pub framework: Framework,
    /// The warnings that its own lines give.
    pub warnings: &'a BTreeSet<String>,
    pub is_trial: bool,
    pub guards: bool,
}

impl File<'_> {
    pub(super) fn is_cpp(self) -> bool {
        self.api.is_cpp || self.framework == Framework::GoogleTest
    }

    pub(super) fn extension(self) -> &'static str {
        if self.is_cpp() { "cc" } else { "c" }
    }

    /// Whether a test may leave the library otherwise than it found it, having no object to change.
    fn sets_state(self, case: &Case) -> bool {
        let Replayed { sequence, notes } = &case.replayed;
        let operations = notes
            .iter()
            .filter(|it| it.what == What::Called)
            .map(|it| &self.api.operations[sequence.calls[it.after].operation]);
        operations
            .filter(|it| it.is_declared && it.form == Form::Call)
            .any(|it| {
                let is_options = |kind| {
                    self.api.operations.iter().any(|it| {
                        it.form == Form::Declaration
                            && it.yields().any(|it| it.1.object() == Some((kind, false)))
                    })
                };
                let has_object = it.parameters.iter().any(|it| {
                    it.yields().is_some() || it.wanted().is_some_and(|it| !is_options(it.kind))
                });
                let name = identifier(&it.name).to_lowercase();
                !has_object
                    && (matches!(it.result.output, Output::Nothing)
                        || ["set", "init", "register", "seed"]
                            .iter()
                            .any(|it| name.contains(it)))
            })
    }

    /// The function of one test, and the definitions that it needs.
    pub(super) fn definition(self, case: &Case) -> (String, BTreeSet<(bool, String)>) {
        let (name, Replayed { sequence, notes }) = (&case.name, &case.replayed);
        let body = Body::write(
            self.api,
            (sequence, notes),
            self.framework,
            self.is_trial.then_some(name),
            self.guards,
        );
        let lines = Vec::from_iter(case.comment.iter().map(|it| comment(it)));
        let start = if self.is_trial {
            label(name, None) + "\n"
        } else {
            format!("/* {} */\n", lines.join("\n * "))
        };
        let function = format!("static void {name}(void) {{\n{}}}\n", body.text);
        let head = format!("TEST_F(Library, {})", name.trim_start_matches("test_"));
        let text = match self.framework {
            Framework::Plain => function,
            Framework::GoogleTest if self.sets_state(case) => {
                format!(
                    "{function}\n{head} {{\n    EXPECT_EXIT(({name}(), exit(HasFailure())), ::testing::ExitedWithCode(0), \"\");\n}}\n"
                )
            }
            Framework::GoogleTest => format!("{head} {{\n{}}}\n", body.text),
        };
        (start + &text, body.definitions)
    }

    pub(super) fn text(self, heading: &[String], cases: &[&Case]) -> String {
        let (mut tests, mut definitions) = (String::new(), BTreeSet::new());
        for case in cases {
            let (text, needed) = self.definition(case);
            tests.extend(["\n", &text]);
            definitions.extend(needed);
        }
        let own = String::from_iter(definitions.iter().map(|it| format!("\n{}", it.1))) + &tests;
        let heading = String::from_iter(
            heading
                .iter()
                .map(|it| format!(" * {it}").trim_end().to_owned() + "\n"),
        );
        let mut text = format!("/*{} */\n\n", heading.trim_start_matches(" *"));
        text += &self.library.includes(self.is_cpp(), self.api.uses_streams);
        text += if self.guards {
            "#include <sys/mman.h>\n"
        } else {
            ""
        };
        text += if self.framework == Framework::GoogleTest {
            "#include <gtest/gtest.h>\n"
        } else {
            ""
        };
        if !self.warnings.is_empty() {
            let all = QUIET
                .into_iter()
                .chain(self.warnings.iter().map(String::as_str));
            text.extend(
                ["\n".to_owned()]
                    .into_iter()
                    .chain(all.map(|it| format!("#pragma GCC diagnostic ignored \"{it}\"\n"))),
            );
        }
        text.extend(
            self.support(&own)
                .iter()
                .flat_map(|it| ["\n", it.trim_end(), "\n"]),
        );
        text + &own + &self.runner(cases)
    }

    fn support(self, own: &str) -> Vec<String> {
        let has = |names: &[&str]| names.iter().any(|it| own.contains(it));
        let is_plain = self.framework == Framework::Plain;
        let is_needed = |piece: &&str| {
            let defined = piece
                .split(|it: char| !it.is_alphanumeric() && it != '_')
                .find(|it| it.starts_with("EXPECT_") || it.starts_with("test_"));
            match defined.unwrap_or_default() {
                "test_file_holds" => has(&["EXPECT_FILE"]),
                "test_same" => has(&["EXPECT_STRING", "EXPECT_BYTES", "EXPECT_NOTED"]),
                "test_failed" | "test_expect" => true,
                name => has(&[name]),
            }
        };
        let mut pieces = Vec::from_iter(
            include_str!("plain.c")
                .split("\n\n")
                .filter(|_| is_plain)
                .chain(include_str!("support.c").split("\n\n"))
                .filter(is_needed),
        );
        let notes = has(&["test_note", "test_calls"]);
        pieces.extend(notes.then_some(support::NOTES));
        pieces.extend(has(&["test_feed", "test_take"]).then_some(support::FEED));
        pieces.extend(has(&["test_file(", "test_descriptor"]).then_some(support::FILES));
        pieces
            .extend(has(&["test_failing_allocation"]).then_some(include_str!("../allocations.c")));
        pieces.push(include_str!("folder.c"));
        let reset = [
            (notes, "\n        test_logged = test_calls = 0;"),
            (has(&["test_take"]), "\n        test_feed(\"\", 0);"),
        ];
        let fixture = include_str!("fixture.cc").replace(
            "RESET",
            &String::from_iter(reset.iter().filter(|it| it.0).map(|it| it.1)),
        );
        let expect = if is_plain { "EXPECT(" } else { "EXPECT_TRUE(" };
        pieces
            .into_iter()
            .map(|it| it.replace("EXPECT(", expect))
            .chain((!is_plain).then_some(fixture))
            .collect()
    }

    fn runner(self, cases: &[&Case]) -> String {
        let rows = String::from_iter(
            cases
                .iter()
                .map(|it| format!("    {{\"{0}\", {0}}},\n", it.name)),
        );
        let (start, statuses) = if self.is_trial {
            ("#line 1 \"runner\"", TRIAL_STATUSES)
        } else {
            ("", STATUSES)
        };
        match self.framework {
            Framework::GoogleTest if self.is_trial => format!("{start}\n{TRIAL_MAIN}"),
            Framework::GoogleTest => String::new(),
            Framework::Plain => format!(
                "{start}\n{statuses}\nstatic const struct test_case {{\n    const char *name;\n    void (*run)(void);\n}} test_cases[] = {{\n{rows}    {{NULL, NULL}},\n}};\n\n{}",
                include_str!("main.c")
            ),
        }
    }
}
