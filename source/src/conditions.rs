//! Gathers a binary's forks and branches into conditions.
//!
//! Unoptimised code whose source is at hand goes to the reader of its language. Of other code, only
//! the jumps are known: those have no sense, and are one only where they surely test the same.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::path::PathBuf;

use pathlode_binary::outline::{Body, Fork, ForkKind, Language, Origin, Test};
use pathlode_tracer::format::BranchEntry;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::c;
use crate::map::{Condition, ConditionKey, Edge, Outcome};
use crate::program::Program;
use crate::reading::{Forks, Read, Reading};
use crate::rust;
use crate::scope::Scope;
use crate::text::Text;

/// What the readers keep from one binary to the next.
#[derive(Default)]
pub(crate) struct Readers {
    pub c: c::Reader,
    pub rust: rust::Reader,
}

pub(crate) fn find(program: &Program, readers: &Readers, scope: &Scope) -> Vec<Condition> {
    let folders = program
        .outline
        .map_or(Vec::new(), |it| scope.header_folders(it));
    let by_file = Vec::from_iter(forks_by_file(program));
    let found = (by_file.par_iter())
        .flat_map_iter(|(file, all)| in_file(program, readers, &folders, *file, all));
    let mut found: Vec<_> = found.collect();

    let listed = found
        .iter()
        .flat_map(|it| &it.outcomes)
        .flat_map(|it| &it.edges);
    let listed = FxHashSet::from_iter(listed.map(|edge| edge.address));
    let bodies = program.outline.iter().flat_map(|outline| &outline.bodies);
    let outlined = FxHashSet::from_iter(bodies.flat_map(|it| &it.forks).map(|it| it.address));
    let rest = program.table.branches.iter().filter(|branch| {
        let counts = program
            .file(branch.file)
            .is_some_and(|it| it.counts_branches(branch.line));
        counts && !listed.contains(&branch.address)
    });
    found.extend(bare_branches(program, rest, |it| {
        outlined.contains(&it.address)
    }));

    let mut merged = BTreeMap::<_, Condition>::new();
    for condition in found {
        let counts = program.files[condition.file as usize].counts_branches(condition.key.line);
        if !counts || condition.is_added && !scope.all_code {
            continue;
        }
        if let Some(known) = merged.get_mut(&(condition.file, condition.key)) {
            for (known, more) in known.outcomes.iter_mut().zip(condition.outcomes) {
                known.edges.extend(more.edges);
            }
        } else {
            merged.insert((condition.file, condition.key), condition);
        }
    }
    merged.into_values().collect()
}

fn forks_by_file<'a>(program: &Program<'a>) -> BTreeMap<u32, Vec<Forks<'a>>> {
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    let bodies = program.outline.iter().flat_map(|outline| &outline.bodies);
    for (body, function) in bodies.zip(&program.table.functions) {
        let mut copies = BTreeMap::<_, Vec<u32>>::new();
        for (index, fork) in (0..).zip(&body.forks) {
            let counts =
                program.files[fork.place.file as usize].standing == crate::file::Standing::Counted;
            if counts && fork.origin != Origin::Added {
                copies
                    .entry((fork.place.file, fork.copy))
                    .or_default()
                    .push(index);
            }
        }
        for ((file, _), indices) in copies {
            let inlined = program.outline.zip(body.forks[indices[0] as usize].inlined);
            let function = inlined.map_or(&function.name, |(it, index)| {
                &it.inlined[index as usize].name
            });
            by_file.entry(file).or_default().push(Forks {
                body,
                function,
                indices,
            });
        }
    }
    by_file
}

fn in_file(
    program: &Program,
    readers: &Readers,
    folders: &[PathBuf],
    file: u32,
    all: &[Forks],
) -> Vec<Condition> {
    let mapped = &program.files[file as usize];
    let places = all.iter().flat_map(|forks| {
        let blocks = forks.body.blocks.iter().flat_map(|block| &block.places);
        blocks.chain(forks.body.forks.iter().map(|fork| &fork.place))
    });
    let mut lines = Vec::from_iter(places.filter(|at| at.file == file).map(|at| at.line));
    lines.sort_unstable();
    lines.dedup();
    let mut parsed = FxHashMap::default();
    let mut found = Vec::new();
    for forks in all {
        let body = forks.body;
        let reading = mapped.text().and_then(|text| match body.language {
            Language::C | Language::Cpp => {
                let parse = || {
                    readers.c.parse(c::Compiled {
                        path: &mapped.path,
                        text,
                        language: body.language,
                        folders,
                        code: &lines,
                    })
                };
                let parsed = parsed.entry(body.language).or_insert_with(parse);
                Some(parsed.as_ref()?.read(text, file, forks))
            }
            Language::Rust => Some(readers.rust.parse(mapped)?.read(text, file, forks)),
            Language::Other => None,
        });
        let reading = reading.unwrap_or_else(|| unread(mapped.text(), forks));
        let conditions = reading.conditions.into_iter();
        found.extend(conditions.map(|read| with_senses(program, file, body, read)));
        let mut seen = FxHashMap::default();
        for (index, text) in reading.unsure {
            let fork = &body.forks[index as usize];
            let mut condition = without_senses(program, fork, text);
            let ordinal = seen.entry(condition.key).or_insert(0);
            condition.key.ordinal = std::mem::replace(ordinal, *ordinal + 1);
            found.push(condition);
        }
    }
    found
}

fn unread(text: Option<&Text>, forks: &Forks) -> Reading {
    let may_be_condition = |index: &&u32| {
        let fork = &forks.body.forks[**index as usize];
        !fork.kind.is_value() && !text.is_some_and(|text| has_no_words(text, fork.place.line))
    };
    let unsure = forks.indices.iter().filter(may_be_condition);
    Reading {
        unsure: unsure.map(|&index| (index, String::new())).collect(),
        ..Reading::default()
    }
}

/// A line of nothing but braces tests nothing.
fn has_no_words(text: &Text, line: u32) -> bool {
    let line = text.line(line);
    line.contains(['{', '}']) && line.chars().all(|it| "{}; \t".contains(it))
}

fn with_senses(program: &Program, file: u32, body: &Body, read: Read) -> Condition {
    let outcomes = read.outcomes.into_iter().map(|(sense, ways)| {
        let edge = |(fork, way): (u32, u32)| program.edge(body.forks[fork as usize].address, way);
        Outcome {
            sense: Some(sense),
            edges: ways.into_iter().filter_map(edge).collect(),
        }
    });
    let outcomes = Vec::from_iter(outcomes);
    Condition {
        file,
        key: ConditionKey {
            line: read.line,
            column: read.column,
            ordinal: read.ordinal,
            shape: 0,
            outcomes: outcomes.len() as u32,
        },
        text: read.text,
        outcomes,
        is_added: false,
        member: read.member,
    }
}

/// Jumps at one place that make the same comparison are copies, whichever way each one jumps. Of
/// other jumps, only those in functions of one name are.
fn without_senses(program: &Program, fork: &Fork, text: String) -> Condition {
    let mut edges = program.edges(fork.address);
    let shape = match fork
        .test
        .filter(|_| fork.kind != ForkKind::Table && fork.place.column != 0)
    {
        Some(Test {
            relation,
            constant,
            is_bool,
        }) => {
            if relation.negated() < relation {
                edges.reverse();
            }
            shape((relation.min(relation.negated()), constant, is_bool))
        }
        None => {
            let functions = &program.table.functions;
            let next = functions.partition_point(|function| function.address <= fork.address);
            shape((
                functions.get(next.wrapping_sub(1)).map(|it| &it.name),
                fork.copy,
            ))
        }
    };
    let mut condition = jump(fork.place.file, fork.place.line, shape, edges);
    (condition.key.column, condition.text) = (fork.place.column, text);
    condition
}

/// The branches of which no more is known than their lines. Copies of a function add up where a line
/// has the same branches in each.
fn bare_branches<'a>(
    program: &Program,
    branches: impl Iterator<Item = &'a BranchEntry>,
    is_added: impl Fn(&BranchEntry) -> bool,
) -> Vec<Condition> {
    let mut by_line = BTreeMap::<_, Vec<_>>::new();
    for branch in branches {
        let place = (branch.file, branch.line, branch.function);
        by_line.entry(place).or_default().push(branch);
    }
    let mut found = Vec::new();
    for ((file, line, function), branches) in by_line {
        let sizes = Vec::from_iter(branches.iter().map(|branch| branch.outcomes));
        let shape = shape((&program.table.functions[function as usize].name, sizes));
        let text = program.files[file as usize].text();
        for (ordinal, branch) in (0..).zip(branches) {
            let mut condition = jump(file, line, shape, program.edges(branch.address));
            condition.key.ordinal = ordinal;
            condition.is_added = is_added(branch) || text.is_some_and(|it| has_no_words(it, line));
            found.push(condition);
        }
    }
    found
}

fn jump(file: u32, line: u32, shape: u64, edges: Vec<Edge>) -> Condition {
    let outcome = |edge| Outcome {
        sense: None,
        edges: vec![edge],
    };
    Condition {
        file,
        key: ConditionKey {
            line,
            column: 0,
            ordinal: 0,
            shape,
            outcomes: edges.len() as u32,
        },
        text: String::new(),
        outcomes: edges.into_iter().map(outcome).collect(),
        is_added: false,
        member: None,
    }
}

fn shape(of: impl Hash) -> u64 {
    FxBuildHasher.hash_one(of) | 1
}
