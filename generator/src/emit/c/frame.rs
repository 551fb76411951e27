//! The parts of a test file that come before and after its tests.

use std::collections::BTreeSet;

use super::identifiers::{Identifiers, OWN, mark};

/// What a compiler may say of a call whose buffers are only as long as its test needs, or are NULL.
const POINTER_WARNINGS: [&str; 7] = [
    "-Wnonnull",
    "-Warray-bounds",
    "-Wstringop-overflow",
    "-Wstringop-overread",
    "-Wdangling-pointer",
    "-Wmaybe-uninitialized",
    "-Wrestrict",
];

pub(super) fn pragmas(passes_pointers: bool, seen: &BTreeSet<String>) -> String {
    let mut warnings = Vec::from_iter(POINTER_WARNINGS.into_iter().filter(|_| passes_pointers));
    warnings.extend(
        seen.iter()
            .map(String::as_str)
            .filter(|it| !passes_pointers || !POINTER_WARNINGS.contains(it)),
    );
    if warnings.is_empty() {
        return String::new();
    }
    let all = ["-Wpragmas", "-Wunknown-warning-option"]
        .into_iter()
        .chain(warnings);
    let lines: String = all
        .map(|it| format!("#pragma GCC diagnostic ignored \"{it}\"\n"))
        .collect();
    format!(
        "/* A test passes only what its branches need, whatever the prototype says. */\n{lines}\n"
    )
}

/// The macros and functions that `tests` use. With `keeps_going`, a failed check does not end its test.
/// `duplicates` says that the subject calls `strdup` or `strndup`.
pub(super) fn support(
    tests: &str,
    identifiers: &Identifiers,
    keeps_going: bool,
    duplicates: bool,
) -> String {
    const OPTIONAL: [&str; 14] = [
        "EXPECT_NAN",
        "EXPECT_STRING",
        "EXPECT_BYTES",
        "EXPECT_ARRAY",
        "ON_HEAP",
        "SET_CONST",
        "STUB_RETURNS",
        "NOT_A_NUMBER",
        "INFINITE",
        "test_malloc",
        "test_realloc",
        "test_free",
        "test_same",
        "test_copy",
    ];
    let is_used = |name: &str| tests.contains(name);
    let is_needed = |part: &&str| match OPTIONAL.into_iter().find(|name| part.contains(name)) {
        Some("test_malloc") => is_used("test_malloc") || is_used("ON_HEAP"),
        Some("test_same") => is_used("EXPECT_BYTES") || is_used("EXPECT_ARRAY"),
        Some("test_copy") => is_used("ON_HEAP") || is_used("SET_CONST"),
        name => name.is_none_or(is_used),
    };
    let parts = include_str!("support.c")
        .split_inclusive("\n\n")
        .flat_map(|part| match part.starts_with("static") {
            true => vec![part],
            false => part.split_inclusive('\n').collect(),
        });
    let mut text: String = parts.filter(is_needed).collect();
    if is_used("test_failing_allocation") {
        text += concat!("\n", include_str!("allocations.c"));
        if duplicates {
            text += concat!("\n", include_str!("duplicates.c"));
        }
    }
    // Where the subject has a function of the same name, glibc has a reserved one too.
    for name in ["fork", "waitpid", "close"] {
        if identifiers.symbols.contains(name) {
            text = text.replace(&format!("\"{name}\""), &format!("\"__{name}\""));
        }
    }
    if identifiers.symbols.contains("dprintf") {
        text = text.replace(
            "int test_print(int, const char *, ...) __asm__(\"dprintf\");",
            "int test_dprintf(int, int, const char *, ...) __asm__(\"__dprintf_chk\");\n\
             #define test_print(to, ...) test_dprintf(to, 0, __VA_ARGS__)",
        );
    }
    if keeps_going {
        text = text.replace("__builtin_trap();", "");
    }
    mark(&text)
}

/// The table of tests, whose lines are `rows`, and the `main` that runs them.
pub(super) fn runner(rows: &str) -> String {
    format!(
        "\n/* The status with which a test ends unless the function calls exit. */\n\
         enum {{ {OWN}TEST_RETURNS = 213 }};\n\n\
         static const struct {OWN}test_case {{\n    const char *name;\n    void (*run)(void);\n    int status;\n}} {OWN}test_cases[] = {{\n\
         {rows}    {{NULL, NULL, 0}},\n}};\n\n{}",
        mark(include_str!("runner.c"))
    )
}
