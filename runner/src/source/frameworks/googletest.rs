//! GoogleTest, from 1.8.1 on, which writes the list of its tests as JSON.

use std::ffi::{OsStr, OsString};
use std::sync::LazyLock;

use pathlode_tracer::format::Judgement;
use regex::bytes::Regex;
use serde::Deserialize;

use super::interface::{Executable, Framework, ListedCase, missing, pattern, skipped};
use crate::source::options::{given, value, with};

pub(super) struct GoogleTest;

#[derive(Deserialize)]
struct Report {
    testsuites: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    #[serde(default)]
    testsuite: Vec<Named>,
}

impl Framework for GoogleTest {
    fn is_shown_by(&self, symbol: &str) -> bool {
        symbol.starts_with("_ZN7testing8UnitTest3RunEv")
            || symbol.starts_with("_ZN7testing8internal23MakeAndRegisterTestInfo")
    }

    fn list(&self, executable: &Executable) -> Option<Vec<ListedCase>> {
        let (arguments, variable) = (executable.arguments, |name| {
            executable.environment.get(OsStr::new(name))
        });
        // Its own shards go by a case's place among those that the filter leaves.
        if given(arguments, &["--gtest_list_tests"]).is_some()
            || variable("GTEST_TOTAL_SHARDS").is_some()
        {
            return None;
        }
        let listing = [
            "--gtest_list_tests".into(),
            executable.report_option("--gtest_output=json:"),
        ];
        let report: Report =
            serde_json::from_str(&executable.ask_for_report(&with(arguments, listing))?).ok()?;
        let flag = arguments.iter().rev().find_map(|word| {
            word.to_str()?
                .strip_prefix("--gtest_also_run_disabled_tests")
        });
        let runs_disabled = flag.map_or_else(
            || variable("GTEST_ALSO_RUN_DISABLED_TESTS").is_some_and(|it| it != "0"),
            |rest| !["=0", "=f", "=F"].iter().any(|no| rest.starts_with(no)),
        );
        let is_disabled =
            |it: &Named| it.name.starts_with("DISABLED_") || it.name.contains("/DISABLED_");
        let cases = report
            .testsuites
            .iter()
            .flat_map(|suite| suite.testsuite.iter().map(move |case| (suite, case)));
        let cases = cases.map(|(suite, case)| {
            let name = format!("{}.{}", suite.name, case.name);
            ListedCase {
                // A filter has no escapes, and the last one given counts.
                arguments: with(
                    arguments,
                    [format!(
                        "--gtest_filter={}",
                        name.replace([':', '-', '*'], "?")
                    )],
                ),
                is_disabled: !runs_disabled && (is_disabled(suite) || is_disabled(case)),
                name,
            }
        });
        Some(cases.collect())
    }

    fn names_one_case(&self, arguments: &[OsString]) -> bool {
        value(arguments, &["--gtest_filter"]).is_some_and(|it| !it.contains(['*', '?', ':', '-']))
    }

    fn unless_it_ran(&self, output: &[u8]) -> Option<Judgement> {
        static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"\[==========\]~([0-9]+) tests? from [0-9]+ test [a-z]+ ran\.")
        });
        static SKIPPED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[  SKIPPED \]~1 test"));
        static DISABLED: LazyLock<Regex> = LazyLock::new(|| pattern(r"YOU HAVE 1 DISABLED TEST"));
        // A global environment that skips leaves nothing between these two lines but its message.
        static SET_UP: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"Global test environment set-up\."));
        static STARTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[ RUN      \]"));
        let summary = SUMMARY.captures_iter(output).last()?;
        let rest = &output[summary.get(0)?.end()..];
        match &summary[1] {
            b"0" if DISABLED.is_match(rest) => Some(Judgement::skipped("disabled")),
            b"0" => Some(missing()),
            _ => (SKIPPED.is_match(rest) || SET_UP.is_match(output) && !STARTED.is_match(output))
                .then(skipped),
        }
    }
}
