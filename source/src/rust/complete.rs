//! Makes the functions and lines of a binary's Rust files those of their source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use pathlode_binary::outline::{Language, Place};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::expansions::Macros;
use super::file::{File, Reader};
use super::items::Items;
use super::{lines, modules, view};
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
    let bodies = outline.bodies.iter().zip(&program.table.functions);
    let mut own = bodies
        .filter(|(body, it)| body.language == Language::Rust && files.contains_key(&it.file))
        .peekable();
    // Optimised code may have run a function of which nothing is left.
    let is_plain = own.peek().is_some() && own.all(|(body, _)| body.is_plain);

    let mut code = FxHashMap::<_, BTreeSet<_>>::default();
    let lines = program.table.lines.iter().map(|it| (it.file, it.line));
    for (file, line) in lines.chain(map.functions.iter().map(|it| (it.file, it.declared))) {
        if files.contains_key(&file) {
            code.entry(file).or_default().insert(line);
        }
    }
    let none = BTreeSet::new();
    let items = files.iter().filter_map(|(&file, parsed)| {
        let (text, code) = (
            program.file(file)?.text()?,
            code.get(&file).unwrap_or(&none),
        );
        Some((
            file,
            Items {
                parsed: &parsed.parsed,
                text,
                file,
                code,
            },
        ))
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
    let further = match is_plain {
        true => add_absent(map, program, &items, reader, open),
        false => Vec::new(),
    };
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
            parsed.parsed.macro_at(view::offset(mapped.text()?, place))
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

fn add_absent(
    map: &mut SourceMap,
    program: &Program,
    items: &BTreeMap<u32, Items>,
    reader: &Reader,
    open: &dyn Fn(&Path) -> MappedFile,
) -> Vec<MappedFile> {
    let has_lines = !program.table.lines.is_empty();
    let mut compiled = FxHashMap::<_, FxHashSet<_>>::default();
    let functions = map.functions.clone();
    for function in &functions {
        compiled
            .entry(function.file)
            .or_default()
            .insert((function.declared, &*function.last_name));
    }
    let mut add = |items: &Items, mapped: &MappedFile| {
        let doubtful = items.doubtful(&items.proven().collect());
        let compiled = compiled.remove(&items.file).unwrap_or_default();
        for (function, lines) in items.absent(&compiled, &doubtful) {
            map.lines.extend(
                lines
                    .into_iter()
                    .filter(|it| has_lines && mapped.counts_line(it.line)),
            );
            map.functions
                .extend(mapped.counts_line(function.line).then_some(function));
        }
        let modules = items.parsed.modules.iter();
        let seen = modules.filter(|module| !doubtful.iter().any(|it| it.contains(&module.start)));
        Vec::from_iter(seen.filter_map(|it| modules::child(Path::new(&*mapped.path), it)))
    };
    let parent = |path: &Path| {
        let declares = |parent: &std::path::PathBuf| {
            let parsed = reader.parse(&open(parent));
            let mut modules = parsed.iter().flat_map(|it| &it.parsed.modules);
            modules.any(|it| modules::child(parent, it).as_deref() == Some(path))
        };
        let mut parents = modules::possible_parents(path);
        parents.retain(declares);
        parents.pop().filter(|_| parents.is_empty())
    };
    let mut pending = Vec::new();
    for (&file, items) in items.iter().filter(|(_, it)| !it.code.is_empty()) {
        let mapped = &program.files[file as usize];
        pending.extend(add(items, mapped));
        pending.extend(parent(Path::new(&*mapped.path)));
    }
    let with_code = items.iter().filter(|(_, it)| !it.code.is_empty());
    let mut seen =
        FxHashSet::from_iter(with_code.map(|(&file, _)| program.files[file as usize].path.clone()));
    let (mut further, code) = (Vec::new(), BTreeSet::new());
    while let Some(path) = pending.pop() {
        let mapped = open(&path);
        let named = program.files.iter().position(|it| it.path == mapped.path);
        let is_read = named.map_or(mapped.standing == Standing::Counted, |it| {
            items.contains_key(&(it as u32))
        });
        if !is_read || !seen.insert(mapped.path.clone()) {
            continue;
        }
        let (Some(parsed), Some(text)) = (reader.parse(&mapped), mapped.text()) else {
            continue;
        };
        let file = named.unwrap_or(program.files.len() + further.len()) as u32;
        pending.extend(add(
            &Items {
                parsed: &parsed.parsed,
                text,
                file,
                code: &code,
            },
            &mapped,
        ));
        pending.extend(parent(&path));
        further.extend(named.is_none().then_some(mapped));
    }
    further
}
