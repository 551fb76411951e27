//! Visits each copy of each statement in one binary, and gathers the faults that it can have.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use pathlode_binary::address::FileAddress;
use pathlode_binary::dwarf::Catalogue;
use pathlode_binary::outline::{Copies, Language, Outline, place};
use pathlode_binary::{Binary, FunctionId};
use pathlode_source::statement::Statement;
use pathlode_source::{MappedFile, SourceMap, Sources, Standing};
use pathlode_symbolic::Returned;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::edit::Fault;
use super::routine::{Origin, Routine, has_no_return};
use super::site::Site;
use super::values::{Class, Declared, Values};

pub(super) struct Survey {
    pub files: Vec<MappedFile>,
    pub copies: Vec<Copy>,
    /// Those with the project's own code, whether the options choose it or not.
    pub functions: Vec<FunctionId>,
    pub optimised: BTreeSet<Arc<str>>,
    pub stale: BTreeSet<Arc<str>>,
}

/// The code of one statement in one function, or in one inlined copy of its function.
pub(super) struct Copy {
    pub file: u32,
    /// Its start.
    pub statement: usize,
    pub function: FunctionId,
    pub name: Arc<str>,
    pub returned: Returned,
    pub faults: Vec<Fault>,
}

/// The statements of a file, and for each, the furthest that it or an earlier one reaches.
struct Parsed {
    statements: Arc<Vec<Statement>>,
    reaches: Vec<usize>,
}

struct Surveyor<'a> {
    binary: &'a Binary,
    outline: &'a Outline,
    copies: Copies,
    map: &'a SourceMap,
    parsed: FxHashMap<(u32, Language), Parsed>,
    catalogue: Mutex<Option<Catalogue<'a>>>,
    /// By function, whether it never returns.
    ends: Vec<OnceLock<bool>>,
}

impl Survey {
    pub(super) fn of(binary: &Binary, sources: &Sources) -> Self {
        let (outline, _, copies) = Outline::with_copies(binary);
        let map = sources.map_outlined(binary, &outline);
        let all = (0..binary.functions().len() as u32)
            .into_par_iter()
            .map(FunctionId);
        let lines = Vec::from_par_iter(all.map(|id| (id, own_lines(binary, id, &map.files))));
        let mut code = FxHashMap::<_, BTreeSet<u32>>::default();
        let (mut optimised, mut stale, mut functions, mut counted) =
            (BTreeSet::new(), BTreeSet::new(), Vec::new(), Vec::new());
        for (id, lines) in lines {
            let (body, mut counts) = (&outline.bodies[id.index()], false);
            functions.extend((!lines.is_empty()).then_some(id));
            for (number, line) in lines {
                let file = &map.files[number as usize];
                if file.standing == Standing::Counted {
                    code.entry((number, body.language))
                        .or_default()
                        .insert(line);
                }
                if file.counts_line(line) {
                    optimised.extend((!body.is_plain).then(|| file.path.clone()));
                    stale.extend(file.text().is_none().then(|| file.path.clone()));
                    counts = true;
                }
            }
            counted.extend(counts.then_some(id));
        }
        let parse = |((file, language), lines): ((u32, Language), BTreeSet<u32>)| {
            let statements = sources.statements(
                &map.files[file as usize],
                language,
                &outline,
                &Vec::from_iter(lines),
            )?;
            let reaches = statements.iter().scan(0, |furthest, it| {
                *furthest = it.span.end.max(*furthest);
                Some(*furthest)
            });
            Some((
                (file, language),
                Parsed {
                    reaches: reaches.collect(),
                    statements,
                },
            ))
        };
        let surveyor = Surveyor {
            binary,
            outline: &outline,
            copies,
            map: &map,
            parsed: code.into_par_iter().filter_map(parse).collect(),
            catalogue: Mutex::new(
                (!counted.is_empty())
                    .then(|| Catalogue::new(binary.dwarf()).ok())
                    .flatten(),
            ),
            ends: vec![OnceLock::new(); binary.functions().len()],
        };
        let copies = counted
            .par_iter()
            .flat_map_iter(|&id| surveyor.visit(id))
            .collect();
        drop(surveyor);
        Self {
            files: map.files,
            copies,
            functions,
            optimised,
            stale,
        }
    }
}

/// The pairs of a file and a line, apart from those of toolchains and tests.
fn own_lines(binary: &Binary, id: FunctionId, files: &[MappedFile]) -> BTreeSet<(u32, u32)> {
    let rows = binary
        .function(id)
        .parts
        .iter()
        .flat_map(|part| binary.rows(part.clone()));
    let places = rows.filter_map(|at| place(binary, at)).filter(|at| {
        let file = &files[at.file as usize];
        file.standing == Standing::Counted && !file.is_in_case(at.line)
            || file.standing == Standing::Filtered
                && !pathlode_binary::is_toolchain_file(&file.path)
    });
    places.map(|at| (at.file, at.line)).collect()
}

impl Surveyor<'_> {
    fn visit(&self, id: FunctionId) -> Vec<Copy> {
        let (binary, function, body) = (
            self.binary,
            self.binary.function(id),
            &self.outline.bodies[id.index()],
        );
        let mut routine = Routine::new(binary, id, body, &self.copies, &self.map.files);
        routine.link(&|callee| {
            *self.ends[callee.index()].get_or_init(|| has_no_return(binary, callee))
        });
        let declared = self.declared(function.address);
        let values = Values::new(&routine, &declared);
        let mut placed = BTreeMap::<_, Vec<_>>::new();
        for (index, note) in routine.notes.iter().enumerate() {
            if let Origin::Source(file, offset) = note.origin {
                placed
                    .entry((file, note.copy))
                    .or_default()
                    .push((offset, index));
            }
        }
        let mut found = Vec::new();
        for ((file, copy), mut placed) in placed {
            let mapped = &self.map.files[file as usize];
            let Some((parsed, text)) = self.parsed.get(&(file, body.language)).zip(mapped.text())
            else {
                continue;
            };
            placed.sort_unstable();
            let inlined = self.copies.at(function, routine.address(placed[0].1)).1;
            let name = Arc::<str>::from(
                &**inlined.map_or(&function.name, |it| &self.outline.inlined[it as usize].name),
            );
            let conditions = &self.map.conditions;
            let [start, end] =
                [file, file + 1].map(|bound| conditions.partition_point(|it| it.file < bound));
            let first = parsed.reaches.partition_point(|&it| it <= placed[0].0);
            let near = parsed.statements[first..]
                .iter()
                .take_while(|it| it.span.start <= placed[placed.len() - 1].0);
            for statement in near {
                let [from, to] = [statement.span.start, statement.span.end]
                    .map(|bound| placed.partition_point(|it| it.0 < bound));
                let inside = placed[from..to]
                    .iter()
                    .filter(|it| !statement.holes.iter().any(|hole| hole.contains(&it.0)));
                let mut own = Vec::from_iter(inside.map(|it| it.1));
                own.sort_unstable();
                if own.is_empty() {
                    continue;
                }
                let site = Site {
                    routine: &routine,
                    values: &values,
                    text,
                    file,
                    copy,
                    statement,
                    own,
                    conditions: &conditions[start..end],
                };
                found.push(Copy {
                    file,
                    statement: statement.span.start,
                    function: id,
                    name: name.clone(),
                    returned: match declared.result {
                        Class::Void => Returned::Nothing,
                        Class::Bool | Class::Integer { .. } | Class::Pointer => Returned::Integer,
                        Class::Float | Class::Other => Returned::Unknown,
                    },
                    faults: if body.is_plain {
                        site.faults()
                    } else {
                        Vec::new()
                    },
                });
            }
        }
        found
    }

    fn declared(&self, address: FileAddress) -> Declared {
        match &mut *self
            .catalogue
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
        {
            Some(catalogue) => Declared::read(catalogue, address.0),
            None => Declared {
                variables: Vec::new(),
                result: Class::Other,
            },
        }
    }
}
