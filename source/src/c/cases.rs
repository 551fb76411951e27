//! Finds the cases that a C or C++ file defines with a framework's macros.

use std::ops::Range;

use super::tokens::{Token, split};
use crate::text::Text;

/// Those of GoogleTest, Catch2 and doctest that a body follows.
const MACROS: [&str; 17] = [
    "TEST",
    "TEST_F",
    "TEST_P",
    "TYPED_TEST",
    "TYPED_TEST_P",
    "TEST_CASE",
    "TEST_CASE_METHOD",
    "TEST_CASE_FIXTURE",
    "TEST_CASE_CLASS",
    "TEST_CASE_TEMPLATE",
    "TEST_CASE_TEMPLATE_DEFINE",
    "TEMPLATE_TEST_CASE",
    "TEMPLATE_TEST_CASE_SIG",
    "TEMPLATE_LIST_TEST_CASE",
    "TEMPLATE_PRODUCT_TEST_CASE",
    "SCENARIO",
    "SCENARIO_METHOD",
];
/// Those that register cases, and have no body.
const REGISTRATIONS: [&str; 4] = [
    "INSTANTIATE_TEST_SUITE_P",
    "INSTANTIATE_TEST_CASE_P",
    "INSTANTIATE_TYPED_TEST_SUITE_P",
    "REGISTER_TYPED_TEST_SUITE_P",
];

/// Each from its macro to the end of its body.
pub(crate) fn cases(text: &Text) -> Vec<Range<usize>> {
    let has = |word: &[u8]| text.bytes().windows(word.len()).any(|it| it == word);
    if !has(b"TEST") && !has(b"SCENARIO") {
        return Vec::new();
    }
    let (tokens, mut found, mut at) = (split(text.bytes()), Vec::new(), 0);
    while let Some(token) = tokens.get(at) {
        let mut prefixes = ["GTEST_", "CATCH_", "DOCTEST_"].into_iter();
        let name = prefixes
            .find_map(|it| token.text.strip_prefix(it))
            .unwrap_or(&token.text);
        let head = || closing(&tokens, at + 1, ["(", ")"]).filter(|_| token.starts_line);
        let last = match () {
            () if MACROS.contains(&name) => {
                head().and_then(|end| closing(&tokens, end + 1, ["{", "}"]))
            }
            () if REGISTRATIONS.contains(&name) => head(),
            () => None,
        };
        found.extend(last.map(|last| token.range.start..tokens[last].range.end));
        at = last.unwrap_or(at) + 1;
    }
    found
}

/// The place of the bracket that closes the one at `start`, if one is there.
fn closing(tokens: &[Token], start: usize, [open, close]: [&str; 2]) -> Option<usize> {
    tokens.get(start).filter(|token| token.is(open))?;
    let mut depth = 0;
    (start..tokens.len()).find(|&at| {
        depth += i64::from(tokens[at].is(open)) - i64::from(tokens[at].is(close));
        depth == 0
    })
}

/// Whether it defines `main`, or a function by a macro with the word `TEST`.
pub(crate) fn defines_tests(text: &Text) -> bool {
    let tokens = split(text.bytes());
    let opens_body = |at: usize| {
        closing(&tokens, at + 1, ["(", ")"])
            .and_then(|end| tokens.get(end + 1))
            .is_some_and(|it| it.is("{"))
    };
    // A project's own framework hides `main` in a macro.
    let is_test_macro = |token: &Token| {
        let is_macro = !token.text.contains(|letter: char| letter.is_lowercase());
        token.range.start.checked_sub(1).map(|at| text.bytes()[at]) == Some(b'\n')
            && is_macro
            && token.text.split('_').any(|word| word == "TEST")
    };
    (0..tokens.len())
        .any(|at| (tokens[at].is("main") || is_test_macro(&tokens[at])) && opens_body(at))
}
