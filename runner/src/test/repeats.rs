//! Compares what the runs of one test counted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use pathlode_binary::is_toolchain_file;
use pathlode_source::{Counter, is_framework_file};
use pathlode_tracer::format::{
    Counted, Module, Numbering, ReadOptions, Record, Tallies, TraceReader,
};
use rustc_hash::FxHashMap;

/// Processes may load their modules in any order, so a counter goes by its module's build.
type Key = (u128, Counter);

#[derive(Default)]
pub(super) struct Repeats {
    /// Those of each run.
    modules: Vec<Vec<Module>>,
    /// The lowest and the highest count.
    bounds: BTreeMap<Key, [u64; 2]>,
}

impl Repeats {
    /// Adds the next run. One that counted nothing has no trace.
    pub(super) fn add(&mut self, trace: Option<&Path>, options: &ReadOptions) {
        let (modules, counts) = trace.map(|path| read(path, options)).unwrap_or_default();
        for (key, bounds) in &mut self.bounds {
            bounds[0] = bounds[0].min(counts.get(key).copied().unwrap_or(0));
        }
        for (key, count) in counts {
            let least = if self.modules.is_empty() { count } else { 0 };
            let bounds = self.bounds.entry(key).or_insert([least, 0]);
            bounds[1] = bounds[1].max(count);
        }
        self.modules.push(modules);
    }

    /// In the numbering of the trace of this run.
    pub(super) fn bounds(&self, run: usize) -> Option<[Counted; 2]> {
        let modules = self.modules.get(run)?;
        let bound = |side: usize| {
            let (mut counted, mut seen) = (Counted::default(), BTreeSet::new());
            for (number, module) in (0..).zip(modules).filter(|it| seen.insert(it.1.build)) {
                let (counts, mut tallies) = (&mut counted.counts, Vec::new());
                let own = self.bounds.range(
                    (module.build, Counter::Line(0))..=(module.build, Counter::Tally(u32::MAX)),
                );
                for (&(_, counter), bounds) in own.filter(|it| it.1[side] > 0) {
                    let (list, number) = match counter {
                        Counter::Line(line) => (&mut counts.lines, module.first.lines + line),
                        Counter::Outcome(way) => {
                            (&mut counts.outcomes, module.first.outcomes + way)
                        }
                        Counter::Tally(tally) => (&mut tallies, tally),
                    };
                    list.push((number, bounds[side]));
                }
                counted.tallies.push(Tallies {
                    module: number,
                    counts: tallies,
                });
            }
            counted
        };
        let varies = self.bounds.values().any(|[least, most]| least != most);
        varies.then(|| [bound(0), bound(1)])
    }

    /// The user's lines that only some runs reached, or left by some way.
    pub(super) fn varying_lines(&self) -> Vec<(String, u32)> {
        let modules = FxHashMap::from_iter(
            self.modules
                .iter()
                .flatten()
                .map(|it| (it.build, &it.table)),
        );
        let mut outcomes = FxHashMap::default();
        let mut lines = BTreeSet::new();
        for (&(build, counter), _) in self.bounds.iter().filter(|it| it.1[0] == 0) {
            let table = modules[&build];
            let (file, line) = match counter {
                Counter::Line(number) => {
                    let entry = table.lines[number as usize];
                    (entry.file, entry.line)
                }
                Counter::Outcome(number) => {
                    let all = || Vec::from_iter(table.outcomes().map(|(it, _)| (it.file, it.line)));
                    outcomes.entry(build).or_insert_with(all)[number as usize]
                }
                Counter::Tally(_) => continue,
            };
            lines.insert((table.file(file), line));
        }
        lines.retain(|&(file, line)| {
            line > 0 && !is_toolchain_file(file) && !is_framework_file(file)
        });
        lines
            .into_iter()
            .map(|(file, line)| (file.to_owned(), line))
            .collect()
    }
}

fn read(path: &Path, options: &ReadOptions) -> (Vec<Module>, FxHashMap<Key, u64>) {
    let (mut modules, mut all) = (Vec::<Module>::new(), FxHashMap::<Key, u64>::default());
    let mut add = |key, count: u64| {
        let sum = all.entry(key).or_default();
        *sum = sum.saturating_add(count);
    };
    // It is not concluded yet, so it ends with an error.
    for record in TraceReader::open(path, options)
        .into_iter()
        .flatten()
        .flatten()
    {
        let key = |number, first: fn(Numbering) -> u32, counter: fn(u32) -> Counter| {
            let module = &modules[modules.partition_point(|it| first(it.first) <= number) - 1];
            (module.build, counter(number - first(module.first)))
        };
        match record {
            Record::Module(module) => modules.push(module),
            Record::Counts(counts) => {
                (counts.lines.iter())
                    .for_each(|it| add(key(it.0, |first| first.lines, Counter::Line), it.1));
                (counts.outcomes.iter())
                    .for_each(|it| add(key(it.0, |first| first.outcomes, Counter::Outcome), it.1));
            }
            Record::Tallies(Tallies { module, counts }) => {
                let build = modules[module as usize].build;
                (counts.iter()).for_each(|it| add((build, Counter::Tally(it.0)), it.1));
            }
            _ => {}
        }
    }
    (modules, all)
}
