//! `--format lcov`: a tracefile of the records that `geninfo(1)` of lcov 1.16 describes.

use std::io::{self, Write};

use pathlode_tracer::wording::{counted, one_line};
use rustc_hash::FxHashSet;

use crate::model::{Coverage, FileCoverage};
use crate::remark::{Listener, Remark};
use crate::share::Share;

pub(super) fn write(coverage: &Coverage, out: &mut impl Write, tell: Listener) -> io::Result<()> {
    if coverage.files.values().any(runs_past_uncalled_function) {
        tell(Remark::Note(
            "Inlined or nested functions share lines here; give genhtml 2 `--ignore-errors inconsistent`.".into(),
        ));
    }
    let conditions = coverage.files.values().flat_map(|file| &file.conditions);
    let senseless = conditions
        .filter(|it| it.outcomes.iter().any(|it| it.0.is_none()))
        .count();
    if senseless > 0 {
        tell(Remark::Note(format!(
            "In {}, as in optimised code, the sense is not known: the first branch need not be true.",
            counted(senseless, "block")
        )));
    }
    for (path, file) in &coverage.files {
        writeln!(out, "TN:\nSF:{}", one_line(path))?;
        write_functions(out, file)?;
        write_branches(out, file)?;
        for (number, line) in &file.lines {
            writeln!(out, "DA:{number},{}", line.count)?;
        }
        let Share { covered, all } = file.shares().lines;
        writeln!(out, "LF:{all}\nLH:{covered}\nend_of_record")?;
    }
    Ok(())
}

/// Whether a line ran between the start of a function that was not called and the next start.
/// Inlining and closures make that so, and lcov 2 takes it for a contradiction.
fn runs_past_uncalled_function(file: &FileCoverage) -> bool {
    let mut is_called = true;
    file.lines.iter().any(|(&number, line)| {
        let first = file.functions.partition_point(|it| it.line < number);
        let starting = file.functions[first..]
            .iter()
            .take_while(|it| it.line == number);
        if let Some(calls) = starting.map(|it| it.calls.count).max() {
            is_called = calls > 0;
        }
        !is_called && line.count > 0
    })
}

fn write_functions(out: &mut impl Write, file: &FileCoverage) -> io::Result<()> {
    let mut taken = FxHashSet::default();
    let mut records = Vec::new();
    for function in &file.functions {
        // A comma ends the name for lcov 1, and a name must be unique within its file.
        let (mut name, line) = (one_line(&function.name).replace(',', ";"), function.line);
        while !taken.insert(name.clone()) {
            name = format!("{name}@{line}");
        }
        writeln!(out, "FN:{line},{name}")?;
        records.push((name, function.calls.count));
    }
    for (name, calls) in &records {
        writeln!(out, "FNDA:{calls},{name}")?;
    }
    let Share { covered, all } = file.shares().functions;
    writeln!(out, "FNF:{all}\nFNH:{covered}")
}

fn write_branches(out: &mut impl Write, file: &FileCoverage) -> io::Result<()> {
    for (&number, line) in &file.lines {
        for (block, condition) in file.conditions_on(number).enumerate() {
            for (way, (_, hits)) in condition.outcomes.iter().enumerate() {
                // lcov 2 rejects a line that ran if all of its branches are `-`.
                match line.count {
                    0 => writeln!(out, "BRDA:{number},{block},{way},-")?,
                    _ => writeln!(out, "BRDA:{number},{block},{way},{}", hits.count)?,
                }
            }
        }
    }
    let Share { covered, all } = file.shares().branches;
    writeln!(out, "BRF:{all}\nBRH:{covered}")
}
