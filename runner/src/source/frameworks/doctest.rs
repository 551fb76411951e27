//! doctest, which can choose a case by its place in the list.

use std::ffi::OsString;
use std::sync::LazyLock;

use pathlode_tracer::format::Judgement;
use regex::bytes::Regex;

use super::interface::{Executable, Framework, ListedCase, missing, pattern};
use crate::source::options::{name_of, with};

pub(super) struct Doctest;

/// An option's name without its dashes, and without the prefix that any may have.
fn option(word: &OsString) -> &str {
    let name = name_of(word).trim_start_matches('-');
    name.strip_prefix("dt-").unwrap_or(name)
}

impl Framework for Doctest {
    fn is_shown_by(&self, symbol: &str) -> bool {
        symbol.starts_with("_ZN7doctest6detail7regTest")
    }

    fn list(&self, executable: &Executable) -> Option<Vec<ListedCase>> {
        let arguments = executable.arguments;
        // The list heeds neither end of a range.
        if arguments.iter().any(|word| {
            [
                "first",
                "f",
                "last",
                "l",
                "list-test-cases",
                "ltc",
                "no-run",
                "nr",
            ]
            .contains(&option(word))
        }) {
            return None;
        }
        let plain = arguments
            .iter()
            .filter(|word| !["reporters", "r", "out", "o"].contains(&option(word)));
        let listing = [
            "--dt-list-test-cases".into(),
            "--dt-reporters=xml".into(),
            executable.report_option("--dt-out="),
        ];
        let listing = Vec::from_iter(plain.cloned().chain(listing));
        let list = |arguments: &[OsString]| {
            let report = executable.ask_for_report(arguments)?;
            let document = roxmltree::Document::parse(&report).ok()?;
            let cases = document
                .descendants()
                .filter(|node| node.has_tag_name("TestCase"));
            let case = |node: roxmltree::Node| {
                ["name", "filename", "line"]
                    .map(|key| node.attribute(key).unwrap_or_default().to_owned())
            };
            Some(Vec::from_iter(cases.map(case)))
        };
        let (active, all) = (list(&listing)?, list(&with(&listing, ["--dt-no-skip"]))?);
        let known = rustc_hash::FxHashSet::from_iter(&active);
        let skipped = all.iter().filter(|case| !known.contains(case));
        let cases = active
            .iter()
            .chain(skipped)
            .zip(1..)
            .map(|([name, ..], place)| ListedCase {
                name: name.clone(),
                arguments: with(
                    arguments,
                    ["first", "last"].map(|end| format!("--dt-{end}={place}")),
                ),
                is_disabled: place > active.len(),
            });
        Some(cases.collect())
    }

    fn names_one_case(&self, arguments: &[OsString]) -> bool {
        let mut filters = arguments
            .iter()
            .filter(|word| ["test-case", "tc"].contains(&option(word)));
        filters.next_back().is_some_and(|it| {
            !it.to_string_lossy()
                .replace("\\,", "")
                .contains(['*', '?', ','])
        })
    }

    fn unless_it_ran(&self, output: &[u8]) -> Option<Judgement> {
        static NONE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[doctest\]~test cases:~0 \|"));
        NONE.is_match(output).then(missing)
    }
}
