//! Catch2, versions 2 and 3.

use std::ffi::OsString;
use std::sync::LazyLock;

use pathlode_tracer::format::Judgement;
use regex::bytes::Regex;
use rustc_hash::FxHashMap;

use super::interface::{Executable, Framework, ListedCase, missing, pattern, skipped};
use crate::source::options::{groups, is_option, name_of, with};

pub(super) struct Catch2;

/// The options that choose what is printed, and where.
const OUTPUT: [&str; 6] = ["-o", "--out", "-r", "--reporter", "-v", "--verbosity"];
/// The options that choose cases. A case's own command has its name instead.
const CHOICE: [&str; 4] = ["-f", "--input-file", "--shard-count", "--shard-index"];
const VALUED: [&str; 31] = [
    "-o",
    "--out",
    "-r",
    "--reporter",
    "-v",
    "--verbosity",
    "-f",
    "--input-file",
    "--shard-count",
    "--shard-index",
    "-n",
    "--name",
    "-x",
    "--abortx",
    "-w",
    "--warn",
    "-d",
    "--durations",
    "-D",
    "--min-duration",
    "-c",
    "--section",
    "--order",
    "--rng-seed",
    "--use-colour",
    "--colour-mode",
    "--wait-for-keypress",
    "--benchmark-samples",
    "--benchmark-resamples",
    "--benchmark-confidence-interval",
    "--benchmark-warmup-time",
];

impl Framework for Catch2 {
    fn is_shown_by(&self, symbol: &str) -> bool {
        symbol.starts_with("_ZN5Catch7AutoRegC")
    }

    fn list(&self, executable: &Executable) -> Option<Vec<ListedCase>> {
        let groups = Vec::from_iter(groups(executable.arguments, &VALUED));
        let option = |group: &[OsString]| name_of(&group[0]).to_owned();
        // A word behind an option of the program's own may be its value.
        let is_doubtful = |pair: &[&[OsString]]| {
            let (first, word) = (option(pair[0]), &pair[1][0]);
            pair[0] == [OsString::from(&first)]
                && first.starts_with("--")
                && !is_option(word)
                && !FLAGS.contains(&&*first)
        };
        if groups.windows(2).any(is_doubtful)
            || groups
                .iter()
                .any(|it| option(it).starts_with("--list-") || option(it) == "-l")
        {
            return None;
        }
        let without = |names: &[&str], keeps_filters: bool| {
            let is_kept = |it: &&&[OsString]| {
                !names.contains(&&*option(it)) && (keeps_filters || is_option(&it[0]))
            };
            Vec::from_iter(
                groups
                    .iter()
                    .filter(is_kept)
                    .flat_map(|group| group.iter().cloned()),
            )
        };
        let (listing, running) = (without(&OUTPUT, true), without(&CHOICE, false));
        let names = version_2(executable, &listing).or_else(|| version_3(executable, &listing))?;
        // A specification cannot tell names apart by letter case, so such cases are one run.
        let (mut cases, mut places) = (Vec::<ListedCase>::new(), FxHashMap::default());
        for name in names {
            let place = *places
                .entry(name.to_ascii_lowercase())
                .or_insert(cases.len());
            match cases.get_mut(place) {
                Some(twin) => twin.name += &format!(", {name}"),
                None => cases.push(ListedCase {
                    arguments: with(&running, [literal(&name)]),
                    name,
                    is_disabled: false,
                }),
            }
        }
        Some(cases)
    }

    fn names_one_case(&self, arguments: &[OsString]) -> bool {
        static WIDE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(^|[^\\])[\[,]|^[\x7e*]|\*$|^exclude:"));
        let filters = Vec::from_iter(groups(arguments, &VALUED).filter(|it| !is_option(&it[0])));
        matches!(filters[..], [[only]] if !WIDE.is_match(only.as_encoded_bytes()))
    }

    fn unless_it_ran(&self, output: &[u8]) -> Option<Judgement> {
        static MISSING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^No test cases matched '"));
        static SKIPPED: LazyLock<Regex> = LazyLock::new(|| pattern(r"test cases:~1~\|~1 skipped"));
        (MISSING.is_match(output).then(missing)).or_else(|| SKIPPED.is_match(output).then(skipped))
    }

    fn skip_status(&self) -> u8 {
        4
    }
}

const FLAGS: [&str; 10] = [
    "--success",
    "--break",
    "--nothrow",
    "--invisibles",
    "--abort",
    "--filenames-as-tags",
    "--benchmark-no-analysis",
    "--skip-benchmarks",
    "--allow-running-no-tests",
    "--",
];

/// Each name comes with its place, which tells it from what the program prints. The exit status is
/// their number, up to 255.
fn version_2(executable: &Executable, arguments: &[OsString]) -> Option<Vec<String>> {
    let (status, text) = executable.ask(&with(
        arguments,
        ["--list-test-names-only", "--verbosity", "high"],
    ))?;
    let name = |line: &str| {
        let name = line.rsplit_once("\t@")?.0;
        let quoted = name.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        Some(
            quoted
                .filter(|it| it.starts_with('#'))
                .unwrap_or(name)
                .to_owned(),
        )
    };
    let names = Vec::from_iter(text.lines().filter_map(name));
    let count = names.len();
    (!names.is_empty() || status == 0 && text.is_empty()).then_some(())?;
    [0, count.min(255), count % 256]
        .contains(&status.into())
        .then_some(names)
}

fn version_3(executable: &Executable, arguments: &[OsString]) -> Option<Vec<String>> {
    let listing = [
        "--list-tests".into(),
        "--reporter=xml".into(),
        executable.report_option("--out="),
    ];
    let report = executable.ask_for_report(&with(arguments, listing))?;
    let document = roxmltree::Document::parse(&report).ok()?;
    let names = document
        .descendants()
        .filter(|node| node.has_tag_name("Name"));
    Some(
        names
            .map(|node| node.text().unwrap_or_default().to_owned())
            .collect(),
    )
}

/// A test specification for this name alone. Escaping its first character keeps it from being taken
/// for an option or an exclusion.
fn literal(name: &str) -> String {
    // No escape keeps this word from being read as an exclusion.
    if name.starts_with("exclude:") {
        return format!("*{}", literal(&name[1..]));
    }
    let mut text = String::new();
    for (at, character) in name.char_indices() {
        let is_odd_start = at == 0 && !character.is_alphanumeric();
        text.extend((is_odd_start || r#"\,[]""#.contains(character)).then_some('\\'));
        text.push(character);
    }
    text
}
