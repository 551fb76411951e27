//! Builds the host: a program of `harness/api/`, the shim and the library.

mod shim;
pub(crate) mod support;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};
use pathlode_binary::{Binary, FunctionId};

use super::interface::Api;
use super::library::Library;
use crate::{Error, Result};

const OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/host.o"));

pub(crate) struct Host {
    pub program: Arc<Binary>,
    /// A shared library. Any other is part of the program.
    pub library: Option<Arc<Binary>>,
    /// The program's functions that are the library's, or its headers'.
    pub own_functions: Vec<FunctionId>,
}

impl Host {
    /// Each operation that does not compile or link gets an obstacle.
    pub(crate) fn build(library: &Library, api: &mut Api) -> Result<Self> {
        let includes = library.includes(library.is_cpp, api.uses_streams);
        let unusable = api
            .operations
            .iter()
            .enumerate()
            .filter(|it| !it.1.is_usable());
        let mut dropped = BTreeSet::from_iter(unusable.map(|it| it.0));
        let (host, path) = (
            library.write("host.o", OBJECT)?,
            library.scratch.path().join("host"),
        );
        // Otherwise the library would call the shim's copies of inline functions, and not its own.
        let flags = [
            "-c",
            "-ffunction-sections",
            "-fdata-sections",
            "-fvisibility-inlines-hidden",
        ];
        let flags = &flags[..if library.is_cpp { 4 } else { 3 }];
        let mut missing = HashMap::new();
        loop {
            let shim = library.compile_pieces(
                |it| shim::text(api, &includes, it),
                &mut dropped,
                flags,
                "shim.o",
            )?;
            let said = library.link(&library.compiler, &[shim.clone(), host.clone()], &path)?;
            let object = std::fs::read(&shim).map_err(Error::file(&shim))?;
            let needy = (!said.succeeded)
                .then(|| needing(&object, &said.text))
                .flatten()
                .unwrap_or_default();
            if needy.is_empty() {
                library.require(&said, &library.path)?;
                break;
            }
            dropped.extend(needy.keys());
            missing.extend(needy);
        }
        for (id, operation) in api
            .operations
            .iter_mut()
            .enumerate()
            .filter(|it| dropped.contains(&it.0))
        {
            operation
                .obstacle
                .get_or_insert_with(|| match missing.get(&id) {
                    Some(symbol) if Some(symbol) == operation.symbol.as_ref() => {
                        "the library does not export it".to_owned()
                    }
                    Some(symbol) => format!("it needs {symbol}, which nothing defines"),
                    None => "the compiler refuses a call of it".to_owned(),
                });
        }
        api.link_releasers();
        let program = Binary::open(path)?;
        let is_own = |&id: &FunctionId| {
            let file = &program.files()[program.function(id).location.file as usize];
            !file.starts_with(library.scratch.path())
                && !file.to_string_lossy().contains("@@")
                && program.function(id).name != "subject_main"
        };
        Ok(Self {
            own_functions: (0..program.functions().len() as u32)
                .map(FunctionId)
                .filter(is_own)
                .collect(),
            library: library.binary.clone().filter(|_| library.is_shared()),
            program: Arc::new(program),
        })
    }
}

/// The operations that lead to a symbol which the linker has complained of, each with one such.
fn needing(object: &[u8], complaint: &str) -> Option<HashMap<usize, String>> {
    let file = object::File::parse(object).ok()?;
    let lines = complaint.lines().filter(|it| it.contains("undefined"));
    let named = lines.filter_map(|it| {
        it.rsplit(|it: char| !it.is_alphanumeric() && it != '_')
            .find(|it| !it.is_empty())
    });
    let named = HashSet::<&str>::from_iter(named);
    let (mut users, mut pending) = (
        HashMap::<SectionIndex, Vec<SectionIndex>>::new(),
        Vec::new(),
    );
    for section in file.sections() {
        for (_, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else {
                continue;
            };
            let symbol = file.symbol_by_index(index).ok()?;
            match symbol.section_index() {
                Some(used) => users.entry(used).or_default().push(section.index()),
                None => pending.extend(
                    named
                        .get(symbol.name().ok()?)
                        .map(|&name| (section.index(), name)),
                ),
            }
        }
    }
    let mut needs = HashMap::new();
    while let Some((section, name)) = pending.pop() {
        if needs.insert(section, name).is_none() {
            pending.extend(
                users
                    .get(&section)
                    .into_iter()
                    .flatten()
                    .map(|&user| (user, name)),
            );
        }
    }
    let need = |symbol: object::Symbol| {
        let id = symbol
            .name()
            .ok()?
            .strip_prefix(shim::THUNK)?
            .parse()
            .ok()?;
        Some((id, needs.get(&symbol.section_index()?)?.to_string()))
    };
    Some(file.symbols().filter_map(need).collect())
}
