//! Reads one trace file into a digest.

use std::hash::BuildHasher;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use pathlode_tracer::format::{
    Fault, FormatError, Input, Module, Note, ReadOptions, Record, Run, Status, TableCache,
    TraceReader, Verdict,
};

use super::calls::RunFolder;
use super::reach::Reach;
use crate::model::{Blindness, Calls, Digest};
use crate::scope::Layouts;

/// The trace has a module that has not been mapped yet.
pub(super) struct Unmapped;

/// Reads as much as there is. With `compare_inputs`, the digest says which command was run.
pub(super) fn digest(
    path: &Path,
    tables: &TableCache,
    layouts: &Layouts,
    compare_inputs: bool,
) -> Result<Digest, Unmapped> {
    let mut options = ReadOptions::default();
    options.tables = tables.clone();
    options.inputs = compare_inputs;
    match TraceReader::open(path, &options) {
        Ok(reader) => read(reader, layouts, compare_inputs),
        Err(error) => Ok(unreadable(blindness_of(&error))),
    }
}

pub(super) fn unreadable(blindness: Blindness) -> Digest {
    Digest {
        blindness: Some(blindness),
        ..Digest::new(Calls::default())
    }
}

/// Those before any damage. The events are skipped.
pub(super) fn modules(path: &Path, tables: &TableCache) -> Vec<Module> {
    let mut options = ReadOptions::default();
    options.tables = tables.clone();
    options.events = false;
    let records = TraceReader::open(path, &options).into_iter().flatten();
    let modules = records.filter_map(|record| match record {
        Ok(Record::Module(module)) => Some(module),
        _ => None,
    });
    modules.collect()
}

fn read(reader: TraceReader, layouts: &Layouts, compare_inputs: bool) -> Result<Digest, Unmapped> {
    let run = reader.run().clone();
    let mut command = compare_inputs.then(|| command_line_hash(&run));
    let mut folder = RunFolder::default();
    let (mut reach, mut warnings) = (Reach::default(), Vec::new());
    let (mut end, mut blindness, mut failures) = (None, None, Vec::new());
    let mut conclusion = None;
    for record in reader {
        match record {
            Ok(Record::Module(module)) => {
                reach.add_module(module.first, layouts.get(&module).ok_or(Unmapped)?)
            }
            Ok(Record::Events(events)) => {
                let task = u64::from(events.task.pid) << 32 | u64::from(events.task.tid);
                folder.add(task, events.iter(), |function| reach.enter(function));
            }
            Ok(Record::Counts(counts)) => reach.add_counts(counts),
            Ok(Record::Tallies(tallies)) => reach.add_tallies(tallies),
            Ok(Record::Input(input)) => {
                command = command.map(|sum| sum.wrapping_add(input_hash(&run, &input)))
            }
            Ok(Record::Surroundings(given)) => {
                command =
                    command.map(|sum| sum.wrapping_add(rustc_hash::FxBuildHasher.hash_one(given)))
            }
            Ok(Record::Note(Note::Warning(text))) => warnings.push(text),
            Ok(Record::Note(Note::InputsIncomplete(_))) => command = None,
            Ok(Record::End(ending)) => end = Some(ending),
            Ok(Record::Failure(failure)) => failures.push(failure),
            Ok(Record::Conclusion(found)) => conclusion = Some(found),
            Ok(_) => {}
            Err(error) => blindness = Some(blindness_of(&error)),
        }
    }
    if end.is_some_and(|end| end.status == Status::Interrupted) {
        blindness = Some(Blindness::Interrupted);
    }
    let digest = Digest::new(folder.finish());
    let by_verdict = conclusion
        .as_ref()
        .and_then(|it| match it.judgement.verdict {
            Verdict::Failed => Some(Blindness::Failed),
            Verdict::Skipped => Some(Blindness::Skipped),
            Verdict::Passed => (digest.calls.events == 0).then_some(Blindness::Unrecorded),
        });
    let (reached, at_most) = match conclusion.and_then(|it| it.bounds) {
        Some([least, most]) => (reach.with(least), Some(reach.with(most))),
        None => (reach.finish(), None),
    };
    Ok(Digest {
        reached,
        at_most,
        has_branches: run.has_branches,
        end,
        failures,
        blindness: blindness.or(by_verdict).or(digest.blindness),
        warnings,
        command,
        ..digest
    })
}

fn blindness_of(error: &FormatError) -> Blindness {
    match &error.fault {
        Fault::Incomplete => Blindness::Incomplete,
        fault => Blindness::Damaged(fault.to_string()),
    }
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
