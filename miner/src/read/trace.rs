//! Reads one trace file into a digest.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use pathlode_tracer::format::{
    Fault, FormatError, Input, Module, Note, ReadOptions, Record, Run, Status, TableCache,
    TraceReader, sum_counts,
};

use super::calls::RunFolder;
use crate::fold::mix;
use crate::model::{Blindness, Build, Calls, Digest, Symbols};

/// Reads as much as there is. With `compare_inputs`, the digest says which command was run.
pub(super) fn digest(path: &Path, tables: &TableCache, compare_inputs: bool) -> Digest {
    let mut options = ReadOptions::default();
    options.tables = tables.clone();
    options.inputs = compare_inputs;
    match TraceReader::open(path, &options) {
        Ok(reader) => read(reader, compare_inputs),
        Err(error) => Digest {
            blindness: Some(blindness_of(&error)),
            ..Digest::new(Symbols::Modules(Vec::new()), Calls::default())
        },
    }
}

fn read(reader: TraceReader, compare_inputs: bool) -> Digest {
    let run = reader.run().clone();
    let mut command = compare_inputs.then(|| command_line_hash(&run));
    let mut folder = RunFolder::default();
    let (mut modules, mut outcomes, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    let (mut end, mut blindness, mut failures) = (None, None, Vec::new());
    for record in reader {
        match record {
            Ok(Record::Module(module)) => modules.push(module),
            Ok(Record::Events(events)) => {
                let task = u64::from(events.task.pid) << 32 | u64::from(events.task.tid);
                folder.add(task, events.iter(), |function| {
                    function_key(&modules, function)
                });
            }
            Ok(Record::Counts(counts)) => add_counts(&mut outcomes, counts.outcomes),
            Ok(Record::Input(input)) => {
                command = command.map(|sum| sum.wrapping_add(input_hash(&run, &input)))
            }
            Ok(Record::Note(Note::Warning(text))) => warnings.push(text),
            Ok(Record::Note(Note::InputsIncomplete(_))) => command = None,
            Ok(Record::End(ending)) => end = Some(ending),
            Ok(Record::Failure(failure)) => failures.push(failure),
            Ok(_) => {}
            Err(error) => blindness = Some(blindness_of(&error)),
        }
    }
    if end.is_some_and(|end| end.status == Status::Interrupted) {
        blindness = Some(Blindness::Interrupted);
    }
    let digest = Digest::new(Symbols::Modules(modules), folder.finish());
    Digest {
        outcomes: run.has_branches.then_some(outcomes),
        end,
        failures,
        blindness: blindness.or(digest.blindness),
        warnings,
        command,
        ..digest
    }
}

/// Every process of a run leaves its own counts, and there may be very many.
fn add_counts(totals: &mut Vec<(u32, u64)>, counts: Vec<(u32, u64)>) {
    let is_full = totals.capacity() - totals.len() < counts.len();
    if is_full && !totals.is_empty() {
        sum_counts(totals);
        totals.reserve(totals.len());
    }
    totals.extend(counts);
}

fn blindness_of(error: &FormatError) -> Blindness {
    match &error.fault {
        Fault::Incomplete => Blindness::Incomplete,
        fault => Blindness::Damaged(fault.to_string()),
    }
}

fn function_key(modules: &[Module], function: u32) -> u64 {
    let module = &modules[modules.partition_point(|module| module.first.functions <= function) - 1];
    let entry = &module.table.functions[(function - module.first.functions) as usize];
    mix(Build::key_of(module), entry.address.0)
}

/// Equal for runs that were started with the same words.
pub(super) fn command_line_hash(run: &Run) -> u64 {
    // Without its inputs, a command is only the same in the same folder.
    let folder = (!run.has_inputs || run.only).then_some(&run.working_folder);
    hash((&run.program, &run.arguments, folder))
}

fn input_hash(run: &Run, input: &Input) -> u64 {
    let path = input
        .path
        .strip_prefix(&run.working_folder)
        .unwrap_or(&input.path);
    hash((input.kind as u8, path, input.mode, &input.bytes))
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
