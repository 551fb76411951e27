//! `--format lcov`: a tracefile of the records that `geninfo(1)` of lcov 1.16 describes.

use std::io::{self, Write};
use std::path::Path;

use pathlode_tracer::format::{Counts, ListedRun, Module, Numbering, Task};
use pathlode_tracer::wording::{counted, one_line};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::filter::Filter;
use crate::functions::{Functions, slot};
use crate::model::{BinaryCounts, Coverage, FileCoverage, add};
use crate::playback::{PlayedRun, Step, View};
use crate::remark::{Listener, Remark};

pub(super) struct Lcov<'a, W> {
    out: W,
    filter: &'a Filter,
    keep_missing: bool,
    tell: Listener<'a>,
    calls: Vec<u64>,
    /// By the hash of the binary's table. Runs under `--no-branches` add nothing here.
    counts: FxHashMap<u128, BinaryCounts>,
    uncounted_runs: usize,
}

impl<'a, W: Write> Lcov<'a, W> {
    pub(super) fn new(out: W, filter: &'a Filter, keep_missing: bool, tell: Listener<'a>) -> Self {
        Self {
            out,
            filter,
            keep_missing,
            tell,
            calls: Vec::new(),
            counts: FxHashMap::default(),
            uncounted_runs: 0,
        }
    }

    fn counts_of(&mut self, module: &Module) -> &mut BinaryCounts {
        let counts = self.counts.entry(module.table_hash);
        counts.or_insert_with(|| BinaryCounts {
            lines: vec![0; module.size.lines as usize],
            outcomes: vec![0; module.size.outcomes as usize],
        })
    }

    /// Adds counts of lines or of outcomes, as `field` and `list` choose.
    fn add_counts(
        &mut self,
        pairs: &[(u32, u64)],
        modules: &[Module],
        field: fn(Numbering) -> u32,
        list: fn(&mut BinaryCounts) -> &mut Vec<u64>,
    ) {
        for &(number, count) in pairs {
            let module = &modules[modules.partition_point(|m| field(m.first) <= number) - 1];
            let index = (number - field(module.first)) as usize;
            add(&mut list(self.counts_of(module))[index], count);
        }
    }

    /// genhtml stops at the first source that it cannot read, and libraries and parser generators
    /// name many. Where none is here, the report is meant for another machine.
    fn leave_out_missing(&self, coverage: &mut Coverage) {
        let paths = coverage.files.keys().copied();
        let missing: Vec<_> = paths.filter(|path| !Path::new(path).is_file()).collect();
        if missing.is_empty() || missing.len() == coverage.files.len() {
            return;
        }
        (self.tell)(Remark::Warning(format!(
            "left out {} that genhtml would not find, such as {}; --keep-missing lists all",
            counted(missing.len(), "source file"),
            missing[0]
        )));
        for path in missing {
            coverage.files.remove(path);
        }
    }
}

impl<W: Write> View for Lcov<'_, W> {
    type TaskState = ();

    fn start_task(&mut self, _: &ListedRun, _: Task) -> io::Result<()> {
        Ok(())
    }

    fn step(&mut self, (): &mut (), step: Step, _: &Functions) -> io::Result<()> {
        *slot(&mut self.calls, step.function) += u64::from(step.is_entry);
        Ok(())
    }

    fn counts(&mut self, counts: &Counts, modules: &[Module]) {
        self.add_counts(&counts.lines, modules, |n| n.lines, |c| &mut c.lines);
        self.add_counts(
            &counts.outcomes,
            modules,
            |n| n.outcomes,
            |c| &mut c.outcomes,
        );
    }

    fn end_run(&mut self, run: PlayedRun<()>, _: &Functions) -> io::Result<()> {
        if run.listed.run.has_branches {
            for module in &run.modules {
                self.counts_of(module);
            }
        } else {
            self.uncounted_runs += 1;
        }
        Ok(())
    }

    fn finish(mut self, functions: &Functions) -> io::Result<()> {
        if self.uncounted_runs > 0 {
            (self.tell)(Remark::Warning(format!(
                "only functions were counted in {}; record without --no-branches for lines and \
                 branches",
                counted(self.uncounted_runs, "run")
            )));
        }
        let mut coverage = Coverage::default();
        for (first, module) in functions.modules() {
            let calls = (*first as usize..).map(|at| self.calls.get(at).copied().unwrap_or(0));
            coverage.add_functions(&module.table, calls);
            if let Some(counts) = self.counts.get(&module.table_hash) {
                coverage.add_counts(&module.table, counts);
            }
        }
        coverage
            .files
            .retain(|path, _| self.filter.shows_file(path));
        if !self.keep_missing {
            self.leave_out_missing(&mut coverage);
        }
        if coverage
            .files
            .values()
            .any(FileCoverage::runs_past_uncalled_function)
        {
            (self.tell)(Remark::Note(
                "Inlined or nested functions share lines here; give genhtml 2 `--ignore-errors inconsistent`.".into(),
            ));
        }
        for (path, file) in &coverage.files {
            writeln!(self.out, "TN:\nSF:{}", one_line(path))?;
            write_functions(&mut self.out, file)?;
            write_branches(&mut self.out, file)?;
            write_lines(&mut self.out, file)?;
            writeln!(self.out, "end_of_record")?;
        }
        Ok(())
    }
}

fn write_functions(out: &mut impl Write, file: &FileCoverage) -> io::Result<()> {
    let mut taken = FxHashSet::default();
    let mut records = Vec::new();
    for (&(line, name), &calls) in &file.functions {
        // A comma ends the name for lcov 1, and a name must be unique within its file.
        let mut name = one_line(name).replace(',', ";");
        while !taken.insert(name.clone()) {
            name = format!("{name}@{line}");
        }
        writeln!(out, "FN:{line},{name}")?;
        records.push((name, calls));
    }
    for (name, calls) in &records {
        writeln!(out, "FNDA:{calls},{name}")?;
    }
    let hit = records.iter().filter(|(_, calls)| *calls > 0).count();
    writeln!(out, "FNF:{}\nFNH:{hit}", records.len())
}

fn write_branches(out: &mut impl Write, file: &FileCoverage) -> io::Result<()> {
    let (mut found, mut hit) = (0, 0);
    for (number, line) in &file.lines {
        for (block, outcomes) in line.branches().enumerate() {
            for (way, &count) in outcomes.iter().enumerate() {
                // lcov 2 rejects a line that ran if all of its branches are `-`.
                match line.count() {
                    0 => writeln!(out, "BRDA:{number},{block},{way},-")?,
                    _ => writeln!(out, "BRDA:{number},{block},{way},{count}")?,
                }
                found += 1;
                hit += usize::from(count > 0);
            }
        }
    }
    writeln!(out, "BRF:{found}\nBRH:{hit}")
}

fn write_lines(out: &mut impl Write, file: &FileCoverage) -> io::Result<()> {
    for (number, line) in &file.lines {
        writeln!(out, "DA:{number},{}", line.count())?;
    }
    let hit = file.lines.values().filter(|line| line.count() > 0).count();
    writeln!(out, "LF:{}\nLH:{hit}", file.lines.len())
}
