//! Moves the counts of binaries to the source files that they were built from.

use std::collections::BTreeMap;

use pathlode_tracer::format::Table;

/// The counts of one binary, by the numbers of its table.
pub(crate) struct BinaryCounts {
    pub lines: Vec<u64>,
    pub outcomes: Vec<u64>,
}

/// Source files by path. Code that several binaries share adds up.
#[derive(Default)]
pub(crate) struct Coverage<'a> {
    pub files: BTreeMap<&'a str, FileCoverage<'a>>,
}

#[derive(Default)]
pub(crate) struct FileCoverage<'a> {
    /// Calls, by line and name.
    pub functions: BTreeMap<(u32, &'a str), u64>,
    /// Has every line that has a function or a branch.
    pub lines: BTreeMap<u32, LineCoverage<'a>>,
}

#[derive(Default)]
pub(crate) struct LineCoverage<'a> {
    counted: u64,
    /// The most often that a function began, or a branch ran, on this line.
    implied: u64,
    /// The counts of each branch's outcomes, by the function that the line was compiled into and
    /// the branches' sizes. Copies that differ in those cannot be matched, and stay apart.
    copies: BTreeMap<(&'a str, Vec<usize>), Vec<Vec<u64>>>,
}

impl FileCoverage<'_> {
    /// Whether a line ran between the start of a function that was not called and the next start.
    /// Inlining and closures make that so, and lcov 2 takes it for a contradiction.
    pub(crate) fn runs_past_uncalled_function(&self) -> bool {
        let mut is_called = true;
        self.lines.iter().any(|(&number, line)| {
            let starting = self.functions.range((number, "")..);
            let starting = starting.take_while(|((start, _), _)| *start == number);
            if let Some(&calls) = starting.map(|(_, calls)| calls).max() {
                is_called = calls > 0;
            }
            !is_called && line.count() > 0
        })
    }
}

impl LineCoverage<'_> {
    /// Optimised code may start a function on a line that has no instruction of its own.
    pub(crate) fn count(&self) -> u64 {
        if self.counted > 0 {
            self.counted
        } else {
            self.implied
        }
    }

    /// The counts of each branch's outcomes.
    pub(crate) fn branches(&self) -> impl Iterator<Item = &[u64]> {
        self.copies.values().flatten().map(Vec::as_slice)
    }
}

impl<'a> Coverage<'a> {
    /// `calls` has a count for each function of the table.
    pub(crate) fn add_functions(&mut self, table: &'a Table, calls: impl Iterator<Item = u64>) {
        for (entry, calls) in table.functions.iter().zip(calls) {
            if let Some(file) = self.file(table, entry.file, entry.line) {
                let sum = file.functions.entry((entry.line, &entry.name)).or_default();
                *sum += calls;
                let line = file.lines.entry(entry.line).or_default();
                line.implied = line.implied.max(*sum);
            }
        }
    }

    pub(crate) fn add_counts(&mut self, table: &'a Table, counts: &BinaryCounts) {
        for (entry, &count) in table.lines.iter().zip(&counts.lines) {
            if let Some(file) = self.file(table, entry.file, entry.line) {
                add(
                    &mut file.lines.entry(entry.line).or_default().counted,
                    count,
                );
            }
        }
        let mut copies: BTreeMap<_, Vec<&[u64]>> = BTreeMap::new();
        let mut rest = counts.outcomes.as_slice();
        for branch in &table.branches {
            let outcomes;
            (outcomes, rest) = rest.split_at(branch.outcomes as usize);
            let place = (branch.file, branch.line, branch.function);
            copies.entry(place).or_default().push(outcomes);
        }
        for ((file, line, function), branches) in copies {
            if let Some(file) = self.file(table, file, line) {
                let function = &table.functions[function as usize].name;
                add_branches(file.lines.entry(line).or_default(), function, &branches);
            }
        }
    }

    /// The file of a place in the source, if that is known.
    fn file(&mut self, table: &'a Table, file: u32, line: u32) -> Option<&mut FileCoverage<'a>> {
        let path = table.file(file);
        (line != 0 && !path.is_empty()).then(|| self.files.entry(path).or_default())
    }
}

fn add_branches<'a>(line: &mut LineCoverage<'a>, function: &'a str, branches: &[&[u64]]) {
    let sizes = branches.iter().map(|outcomes| outcomes.len()).collect();
    let sums = line.copies.entry((function, sizes)).or_default();
    sums.resize(branches.len(), Vec::new());
    for (sums, outcomes) in sums.iter_mut().zip(branches) {
        sums.resize(outcomes.len(), 0);
        for (sum, &count) in sums.iter_mut().zip(*outcomes) {
            add(sum, count);
        }
        let runs = sums.iter().copied().fold(0, u64::saturating_add);
        line.implied = line.implied.max(runs);
    }
}

pub(crate) fn add(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}
