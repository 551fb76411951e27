//! The promises of the method, checked on random runs against the naive versions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pathlode_binary::address::FileAddress;
use pathlode_tracer::format::{
    BranchEntry, BranchKind, Counts, EncodedTable, End, EventBuffer, FunctionEntry, Run, Status,
    Table, Task, TraceWriter,
};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;

use crate::fold::{Folder, PatternList, mix};
use crate::naive::{self, Call};
use crate::reduce::Fate;
use crate::{Over, Preserve, Reduction, Settings};

const FUNCTIONS: u32 = 9;
const BRANCHES: u32 = 5;

#[derive(Clone, Debug)]
struct Test {
    calls: Vec<Call>,
    counts: BTreeMap<u32, u64>,
    status: Status,
    pinned: bool,
}

/// Calls with loops in them, of blocks both shorter and longer than are folded.
fn calls(functions: u32, depth: u32) -> BoxedStrategy<Vec<Call>> {
    if depth == 0 {
        return Just(Vec::new()).boxed();
    }
    let callees = prop_oneof![4 => Just(Vec::new()), 1 => calls(functions, depth - 1)];
    let call = (0..functions, callees).prop_map(|(function, callees)| Call(function, callees));
    let repeated =
        (vec(call, 1..=10), 1..=3usize).prop_map(|(block, times)| vec![block; times].concat());
    vec(repeated, 1..=2)
        .prop_map(|loops| loops.concat())
        .boxed()
}

fn tests() -> impl Strategy<Value = Vec<Test>> {
    let count = select(&[1, 2, 3, 4, 7, 8, 15, 16, 31, 32, 127, 128, 1 << 40]);
    let status = prop_oneof![8 => Just(Status::Exited(0)), 1 => select(&[Status::Exited(124), Status::TimedOut, Status::Signalled(11)])];
    let parts = (
        calls(FUNCTIONS, 2),
        btree_map(0..2 * BRANCHES, count, 0..4),
        status,
        prop::bool::weighted(0.05),
    );
    vec(
        parts.prop_map(|(calls, counts, status, pinned)| Test {
            calls,
            counts,
            status,
            pinned,
        }),
        1..30,
    )
}

fn settings() -> impl Strategy<Value = Settings> {
    let levels = &[
        Preserve::None,
        Preserve::Functions,
        Preserve::Branches,
        Preserve::Peaks,
        Preserve::Counts,
    ];
    let over = &[Over::Functions, Over::Patterns, Over::Branches];
    (
        select(&[0.0, 0.5, 2.0 / 3.0, 0.8, 0.9, 1.0]),
        select(over),
        select(levels),
    )
        .prop_map(|(threshold, over, preserve)| Settings {
            threshold,
            over,
            preserve,
            ..Settings::default()
        })
}

fn walk(calls: &[Call], visit: &mut impl FnMut(Option<u32>)) {
    for call in calls {
        visit(Some(call.0));
        walk(&call.1, visit);
        visit(None);
    }
}

/// The reduced length, and each pattern's hash, function and length.
fn fold(calls: &[Call]) -> (u64, Vec<(u64, u32, u64)>) {
    let (mut folder, mut list) = (Folder::default(), PatternList::default());
    walk(calls, &mut |event| match event {
        Some(function) => folder.enter(function, mix(0, function.into())),
        None => folder.exit(&mut list),
    });
    let patterns = list
        .iter()
        .map(|(found, _)| (found.hash, found.function, found.events));
    (folder.reduced_events(), patterns.collect())
}

fn table() -> EncodedTable {
    let function = |index: u32| FunctionEntry {
        name: index.to_string(),
        address: FileAddress(index.into()),
        file: 0,
        line: 0,
    };
    let branch = |index: u32| BranchEntry {
        address: FileAddress(index.into()),
        function: 0,
        file: 0,
        line: 0,
        kind: BranchKind::Conditional,
        outcomes: 2,
    };
    let (functions, branches) = (
        (0..FUNCTIONS).map(function).collect(),
        (0..BRANCHES).map(branch).collect(),
    );
    EncodedTable::new(Table {
        functions,
        branches,
        ..Table::default()
    })
    .unwrap()
}

fn name(index: usize) -> String {
    format!("t{index:02}")
}

fn record(tests: &[Test], folder: &Path) -> Vec<PathBuf> {
    let table = table();
    let record_one = |(index, test): (usize, &Test)| {
        let (mut writer, path) = TraceWriter::create(folder, &Run::new(name(index), "/p")).unwrap();
        writer.module(Path::new("/p"), &[1], &table).unwrap();
        let mut buffer = EventBuffer::new(Task::default(), false);
        walk(&test.calls, &mut |event| match event {
            Some(function) => buffer.enter(function, 0),
            None => buffer.exit(0),
        });
        writer.events(&mut buffer).unwrap();
        // In two parts, as two processes would leave them.
        for share in [|count| count / 2, |count| count - count / 2] {
            let outcomes = test
                .counts
                .iter()
                .map(|(&outcome, &count)| (outcome, share(count)))
                .collect();
            writer
                .counts(&Counts {
                    outcomes,
                    lines: Vec::new(),
                })
                .unwrap();
        }
        writer
            .end(&End {
                status: test.status,
                duration: Duration::ZERO,
                crash_address: None,
            })
            .unwrap();
        path
    };
    tests.iter().enumerate().map(record_one).collect()
}

fn reduce(tests: &[Test], paths: &[PathBuf], settings: &Settings) -> Reduction {
    let pins = (0..tests.len())
        .filter(|&index| tests[index].pinned)
        .map(name)
        .collect();
    Reduction::new(
        paths,
        &Settings {
            pins,
            ..settings.clone()
        },
        &|_, _| (),
    )
    .unwrap()
}

fn nodes(test: &Test, over: Over) -> BTreeSet<Call> {
    let leaf = |number| Call(number, Vec::new());
    match over {
        Over::Functions => naive::functions(&test.calls)
            .into_iter()
            .map(leaf)
            .collect(),
        Over::Patterns => naive::patterns(&test.calls),
        Over::Branches => test.counts.keys().copied().map(leaf).collect(),
    }
}

/// What `tests` cover together, as far as `level` cares.
fn covered<'a>(tests: impl Iterator<Item = &'a Test>, level: Preserve) -> BTreeSet<String> {
    let (mut features, mut peaks) = (BTreeSet::new(), BTreeMap::new());
    for test in tests.filter(|_| level != Preserve::None) {
        features.insert(test.status.to_string());
        features.extend(
            naive::functions(&test.calls)
                .iter()
                .map(|function| format!("f{function}")),
        );
        for (outcome, &count) in &test.counts {
            let range = naive::range(count);
            match level {
                Preserve::Branches => features.extend([format!("o{outcome}")]),
                Preserve::Counts => features.extend([format!("o{outcome} x{range}")]),
                Preserve::Peaks => {
                    peaks.extend([(outcome, range.max(*peaks.get(outcome).unwrap_or(&0)))])
                }
                _ => {}
            }
        }
    }
    features.extend(
        peaks
            .iter()
            .map(|(outcome, range)| format!("o{outcome} x{range}")),
    );
    features
}

proptest! {
    #![proptest_config(naive::seeded(150))]

    #[test]
    fn folding_agrees_with_the_naive_rule_is_idempotent_and_keeps_the_functions(calls in prop_oneof![calls(3, 3), calls(40, 2)]) {
        let (length, patterns) = fold(&calls);
        let folded = naive::fold(&calls);
        prop_assert_eq!(length, 2 * naive::flatten(&folded).len() as u64);
        let mut found: Vec<_> = patterns.iter().map(|&(_, function, events)| (function, events)).collect();
        let size = |call: &Call| 2 + 2 * naive::flatten(&call.1).len() as u64;
        let mut expected: Vec<_> = naive::patterns(&calls).iter().map(|call| (call.0, size(call))).collect();
        found.sort_unstable();
        expected.sort_unstable();
        prop_assert_eq!(&found, &expected);
        prop_assert_eq!(found.iter().map(|pattern| pattern.0).collect::<BTreeSet<_>>(), naive::functions(&calls));
        prop_assert_eq!(fold(&folded), (length, patterns));
    }

    #[test]
    fn every_dropped_run_has_a_kept_one_within_the_threshold_and_nothing_preserved_is_lost(tests in tests(), settings in settings()) {
        let folder = tempfile::tempdir().unwrap();
        let reduction = reduce(&tests, &record(&tests, folder.path()), &settings);
        let kept = &reduction.selection.kept;
        prop_assert_eq!(covered(kept.iter().map(|&run| &tests[run]), settings.preserve), covered(tests.iter(), settings.preserve));

        let vectors: Vec<_> = tests.iter().map(|test| nodes(test, settings.over)).collect();
        let all = vectors.iter().flatten().cloned().collect();
        let similarity = |a: usize, b: usize| naive::similarity(&all, &vectors[a], &vectors[b]);
        for (run, &fate) in reduction.selection.fates.iter().enumerate() {
            let best = kept.iter().filter(|&&other| other != run).map(|&other| similarity(run, other)).fold(-1.0, f64::max);
            prop_assert_eq!(kept.contains(&run), !matches!(fate, Fate::Dropped { .. }));
            prop_assert_eq!(fate == Fate::Pinned, tests[run].pinned);
            match fate {
                Fate::Dropped { stand_in, distance } => {
                    prop_assert!(kept.contains(&stand_in) && best >= settings.threshold);
                    prop_assert_eq!([similarity(run, stand_in), reduction.vectors.similarity(distance)], [best; 2]);
                }
                Fate::Dissimilar => prop_assert!(best < settings.threshold),
                _ => {}
            }
        }
    }

    #[test]
    fn each_kept_run_adds_at_least_as_many_outcomes_as_any_after_it(tests in tests(), settings in settings()) {
        let folder = tempfile::tempdir().unwrap();
        let kept = reduce(&tests, &record(&tests, folder.path()), &settings).selection.kept;
        let mut seen = BTreeSet::<&u32>::new();
        for (place, &run) in kept.iter().enumerate() {
            let gain = |run: usize| tests[run].counts.keys().filter(|outcome| !seen.contains(outcome)).count();
            prop_assert!(kept[place..].iter().all(|&later| gain(later) <= gain(run)));
            seen.extend(tests[run].counts.keys());
        }
    }

    #[test]
    fn the_order_of_the_inputs_does_not_matter(tests in tests(), settings in settings(), seed: u64) {
        let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let first = reduce(&tests, &record(&tests, folders[0].path()), &settings);
        let mut paths: Vec<_> = record(&tests, folders[1].path()).into_iter().zip(0..).collect();
        paths.sort_by_key(|&(_, index)| mix(seed, index));
        let second = reduce(&tests, &paths.into_iter().map(|(path, _)| path).collect::<Vec<_>>(), &settings);
        prop_assert_eq!((first.selection.kept, first.selection.fates), (second.selection.kept, second.selection.fates));
        prop_assert_eq!(first.vectors.distinct, second.vectors.distinct);
    }
}

#[test]
fn a_call_with_more_calls_than_are_held_is_one_pattern_whatever_its_loop_counts() {
    let main = |times: usize, odd_one: u32| {
        let block = |start: u32| {
            vec![vec![Call(start, Vec::new()), Call(start + 1, Vec::new())]; times].concat()
        };
        let starts = (1..1000).map(|index| if index == 100 { odd_one } else { 2 * index });
        [Call(0, starts.flat_map(block).collect())]
    };
    let outermost = |calls: &[Call]| fold(calls).1.pop().unwrap();
    assert_eq!(outermost(&main(1, 200)), outermost(&main(3, 200)));
    assert_eq!(outermost(&main(3, 200)).2, 2 + 999 * 4);
    assert_ne!(outermost(&main(1, 200)), outermost(&main(1, 5000)));
}
