//! Makes the functions and lines of a binary's Rust files those of their source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use pathlode_binary::outline::{Language, Place};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::expansions::Macros;
use super::file::{File, Reader};
use super::items::Items;
use super::{absent, lines};
use crate::file::{MappedFile, Standing};
use crate::map::{SourceLine, SourceMap};
use crate::program::Program;

type Files = BTreeMap<u32, Arc<File>>;

/// `open` reads a file whether or not it counts. It returns the files that the binary does not name
/// and that `map` now has entries of; they are numbered behind the binary's.
pub(crate) fn complete(
    map: &mut SourceMap,
    program: &Program,
    reader: &Reader,
    all_code: bool,
    open: &dyn Fn(&Path) -> MappedFile,
) -> Vec<MappedFile> {
    let is_rust =
        |file: &MappedFile| file.standing == Standing::Counted && file.path.ends_with(".rs");
    let counted = program
        .files
        .par_iter()
        .enumerate()
        .filter(|(_, it)| is_rust(it));
    let files: Files = counted
        .filter_map(|(index, it)| Some((index as u32, reader.parse(it)?)))
        .collect();
    let Some(outline) = program.outline else {
        return Vec::new();
    };
    if !outline
        .bodies
        .iter()
        .any(|it| it.language == Language::Rust)
    {
        return Vec::new();
    }
    let items = files.iter().filter_map(|(&file, it)| {
        let (parsed, text) = (&it.parsed, program.file(file)?.text()?);
        Some((file, Items { parsed, text, file }))
    });
    let items = BTreeMap::from_iter(items);
    let written = FxHashMap::from_iter(items.iter().map(|(file, it)| (*file, it.written_lines())));
    let is_written = |file, line: u32| {
        written
            .get(&file)
            .is_none_or(|it| it.get(line as usize) != Some(&false))
    };
    map.lines
        .retain(|it| all_code || is_written(it.file, it.line));
    map.functions.retain_mut(|it| {
        let is_written = is_written(it.file, it.declared);
        items
            .get(&it.file)
            .is_none_or(|items| items.identify(it, is_written))
            || all_code
    });
    if !files.is_empty() && !program.table.lines.is_empty() {
        infer_lines(map, program, &files, reader, open);
    }
    let further = absent::add(map, program, reader, open);
    map.lines.sort_by_key(|it| (it.file, it.line));
    map.lines.dedup_by_key(|it| (it.file, it.line));
    further
}

fn infer_lines(
    map: &mut SourceMap,
    program: &Program,
    files: &Files,
    reader: &Reader,
    open: &dyn Fn(&Path) -> MappedFile,
) {
    let bodies = program.outline.iter().flat_map(|it| &it.bodies);
    let bodies = (0..).zip(bodies.zip(&program.table.functions));
    let bodies = bodies.filter(|(_, (body, it))| body.is_plain && files.contains_key(&it.file));
    let bodies = Vec::from_iter(bodies.map(|(number, (body, it))| (number, body, it.file)));
    // A macro's file need not count for the lines that call it to count.
    let places = bodies
        .iter()
        .flat_map(|it| &it.1.blocks)
        .flat_map(|it| &it.places);
    let defining = BTreeSet::from_iter(places.map(|it| it.file))
        .into_iter()
        .filter_map(|file| {
            let mapped = program.file(file)?;
            let mapped = match mapped.standing {
                Standing::Counted => mapped.clone(),
                _ if pathlode_binary::is_toolchain_file(&mapped.path) => return None,
                _ => open(Path::new(&*mapped.path)),
            };
            let defines = mapped
                .text()?
                .bytes()
                .windows(12)
                .any(|it| it == b"macro_rules!");
            Some((file, (defines.then(|| reader.parse(&mapped))??, mapped)))
        });
    let defining = BTreeMap::from_iter(defining);
    let all = defining.values().flat_map(|it| &it.0.parsed.macros);
    let macros = Macros {
        by_name: all.map(|it| (&*it.name, it)).collect(),
        at: &|place: Place| {
            let (parsed, mapped) = defining.get(&place.file)?;
            parsed
                .parsed
                .macro_at(mapped.text()?.offset(place.line, place.column))
        },
    };
    let found = bodies.par_iter().filter_map(|&(number, _, file)| {
        let source = (&*files[&file], program.file(file)?.text()?, file);
        Some((file, lines::inferred(program, number, source, &macros)?))
    });
    let mut inferred = BTreeMap::<_, (Vec<_>, bool)>::new();
    for (file, lines) in found.collect::<Vec<_>>() {
        for (line, (counters, replaces)) in lines {
            let known = inferred.entry((file, line)).or_insert((Vec::new(), true));
            known.0.extend(counters);
            known.1 &= replaces;
        }
    }
    for line in &mut map.lines {
        if let Some((counters, true)) = inferred.remove(&(line.file, line.line)) {
            line.counters = counters;
        }
    }
    inferred.retain(|&(file, line), _| program.files[file as usize].counts_line(line));
    map.lines.extend(
        inferred
            .into_iter()
            .map(|((file, line), (counters, _))| SourceLine {
                file,
                line,
                counters,
                absent_function: None,
            }),
    );
}
