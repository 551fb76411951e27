//! Rust's built-in test harness.

use std::ffi::{OsStr, OsString};
use std::sync::LazyLock;

use pathlode_tracer::format::Judgement;
use regex::bytes::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::interface::{Executable, Framework, ListedCase, missing, pattern};
use crate::source::options::{given, groups, is_option, name_of, value, with};
use crate::test::Settled;

pub(super) struct Libtest;

const VALUED: [&str; 7] = [
    "--skip",
    "--test-threads",
    "--format",
    "--color",
    "--logfile",
    "--shuffle-seed",
    "-Z",
];
/// The options that choose another form of output.
const FORM: [&str; 3] = ["--format", "--quiet", "-q"];

fn without(arguments: &[OsString], is_dropped: impl Fn(&OsString) -> bool) -> Vec<OsString> {
    let kept = groups(arguments, &VALUED).filter(|group| !is_dropped(&group[0]));
    kept.flatten().cloned().collect()
}

impl Framework for Libtest {
    fn is_shown_by(&self, symbol: &str) -> bool {
        symbol.starts_with("_ZN4test16test_main_static")
            || symbol.starts_with("_R") && symbol.contains("4test16test_main_static")
    }

    fn list(&self, executable: &Executable) -> Option<Vec<ListedCase>> {
        let plain = without(executable.arguments, |word| FORM.contains(&name_of(word)));
        let list = |more: &[&str]| match executable.ask(&with(&plain, more))? {
            (0, text) => Some(Vec::from_iter(listed_names(&text).map(str::to_owned))),
            _ => None,
        };
        let names = list(&["--list"])?;
        let ignored = match given(&plain, &["--ignored", "--include-ignored"]) {
            None if !names.is_empty() => FxHashSet::from_iter(list(&["--list", "--ignored"])?),
            _ => FxHashSet::default(),
        };
        let running = without(&plain, |word| {
            !is_option(word) || ["--skip", "--exact"].contains(&name_of(word))
        });
        let case = |name: String| ListedCase {
            arguments: with(&running, ["--exact", &name]),
            is_disabled: ignored.contains(&name),
            name,
        };
        Some(names.into_iter().map(case).collect())
    }

    fn names_one_case(&self, arguments: &[OsString]) -> bool {
        let filters = groups(arguments, &VALUED).filter(|it| !is_option(&it[0]));
        given(arguments, &["--exact"]).is_some() && filters.count() == 1
    }

    fn unless_it_ran(&self, output: &[u8]) -> Option<Judgement> {
        static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"test result:~ok~\. ([0-9]+) passed; 0 failed; ([0-9]+) ignored; ([0-9]+) measured",
            )
        });
        match SUMMARY.captures_iter(output).last()?.extract().1 {
            [b"0", b"0", b"0"] => Some(missing()),
            [b"0", _, b"0"] => Some(Judgement::skipped("ignored")),
            _ => None,
        }
    }

    fn runs_side_by_side(&self, executable: &Executable) -> bool {
        let variable = || {
            executable
                .environment
                .get(OsStr::new("RUST_TEST_THREADS"))?
                .to_str()
        };
        value(executable.arguments, &["--test-threads"]).or_else(variable) != Some("1")
    }
}

/// The names in what `--list` prints.
pub(in crate::source) fn listed_names(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        line.strip_suffix(": test")
            .or_else(|| line.strip_suffix(": benchmark"))
    })
}

/// What the output of a whole run says of each test, by name.
pub(in crate::source) fn reported(text: &str) -> FxHashMap<String, Settled> {
    let result = |line: &str| {
        let (name, result) = line.strip_prefix("test ")?.rsplit_once(" ... ")?;
        let mut modes = [" - compile fail", " - compile", " - should panic"].into_iter();
        let name = modes
            .find_map(|mode| name.strip_suffix(mode))
            .unwrap_or(name);
        let settled = match result.split([',', ' ']).next()? {
            "ok" => Judgement::passed().into(),
            "ignored" => Judgement::skipped(result).into(),
            _ => {
                let shown = text
                    .split_once(&format!("\n---- {name} stdout ----\n"))
                    .unwrap_or_default()
                    .1;
                let end = ["\n---- ", "\nfailures:\n"]
                    .iter()
                    .filter_map(|next| shown.find(next))
                    .min();
                Settled(
                    Judgement::failed("rustdoc reports a failure"),
                    shown[..end.unwrap_or(shown.len())].into(),
                )
            }
        };
        Some((name.to_owned(), settled))
    };
    text.lines().filter_map(result).collect()
}
