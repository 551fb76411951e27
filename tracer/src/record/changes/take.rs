//! Puts together the fingerprint of a run that has ended.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathlode_binary::imprint::{Content, Digest, Imprint, Role};
use pathlode_binary::real_path;
use rustc_hash::FxHashSet;

use super::files::Files;
use super::variables;
use super::walk::{Walks, by_function};
use crate::format::{Fingerprint, StoredPath, Use, UsedFile, UsedModule, encode};
use crate::record::prepare::Prepared;

/// What only the runner knows of a run.
#[derive(Clone, Debug)]
pub struct Basis {
    /// As in a [`Fingerprint`].
    pub source: Digest,
    pub command: Digest,
    /// A throwaway folder, whose files `command` stands for.
    pub scratch: Option<PathBuf>,
    /// Whether all that it prints is compared with what is expected.
    pub checks_output: bool,
}

/// What a run has done with files. All paths are absolute.
#[derive(Clone, Default)]
pub(in crate::record) struct Touched {
    /// Each in the state in which it was first opened.
    pub read: Vec<(PathBuf, Option<Digest>)>,
    /// Those whose state is taken at the end. Whether they are modules is known only then.
    pub others: Vec<(PathBuf, Use)>,
    pub written: FxHashSet<PathBuf>,
    /// How often a process became another program.
    pub programs: u32,
    /// The program, if it was told to run one case of Rust's harness.
    pub runs_one_case: Option<PathBuf>,
}

/// A module of a run.
pub(in crate::record) struct Ran {
    pub path: PathBuf,
    pub prepared: Arc<Prepared>,
    /// Pairs of a stretch and its count, sorted.
    pub stretches: Vec<(u32, u64)>,
}

pub(in crate::record) fn fingerprint(
    basis: &Basis,
    files: &Files,
    touched: &Touched,
    modules: &[Ran],
    outlives: bool,
) -> io::Result<Fingerprint> {
    let stored = |path: &Path| StoredPath(files.checkout.shorten(path).into());
    let is_module = |path: &Path| {
        let is_it = |path: &Path| modules.iter().any(|it| it.path == path);
        is_it(path) || path.is_file() && is_it(&real_path(path))
    };
    let read = touched
        .read
        .iter()
        .map(|(path, state)| (path, Use::Read, *state));
    let others = touched.others.iter().map(|(path, how)| {
        let state = files.state(path, Use::Module);
        match state.is_some() && !is_module(path) {
            true => (path, *how, files.state(path, *how)),
            false if state.is_some() => (path, Use::Module, state),
            false => (path, *how, None),
        }
    });
    let used = Vec::from_iter(read.chain(others));
    let there = used.iter().filter(|it| it.2.is_some());
    let foreign = there
        .clone()
        .filter(|it| it.1 == Use::Loaded)
        .map(|it| files.symbols(it.0));
    let paths = there
        .map(|it| it.0)
        .chain(modules.iter().map(|it| &it.path))
        .cloned();

    let reach = Reach::of(modules, touched, &Vec::from_iter(foreign));
    let reads_places = reads_places(modules, basis.checks_output || touched.programs > 1);
    let module = |(ran, (items, is_open)): (&Ran, (Vec<Content>, bool))| {
        let imprint = &ran.prepared.imprint;
        Ok(UsedModule {
            path: stored(&ran.path),
            is_made: ran.path.ancestors().any(|it| touched.written.contains(it)),
            build: ran.prepared.build,
            imprint: imprint.digest,
            compilers: imprint.compilers,
            linking: imprint.linking,
            places: reads_places.then_some(imprint.places),
            is_open,
            exports: own_exports(imprint),
            imports: imprint.imports.iter().map(|it| it.0).collect(),
            items,
            functions: ran.prepared.table.size().functions,
            walks: encode(&Walks::of(imprint, &ran.stretches))?,
        })
    };
    let file = |&(path, how, state): &(&PathBuf, Use, Option<Digest>)| UsedFile {
        path: stored(path),
        how,
        state,
    };
    let left = touched
        .written
        .iter()
        .filter(|it| it.symlink_metadata().is_ok());
    Ok(Fingerprint {
        checkout: StoredPath(files.checkout.0.clone()),
        source: basis.source,
        command: basis.command,
        variables: variables::take(files, paths, touched.programs > 1),
        files: used.iter().map(file).collect(),
        written: left.map(|it| stored(it)).collect(),
        outlives,
        modules: (modules.iter().zip(reach).map(module)).collect::<io::Result<_>>()?,
    })
}

/// Sorted. Which file's copy of an inline function is taken does not matter.
pub(super) fn own_exports(imprint: &Imprint) -> Vec<u32> {
    let exports = imprint.exports.iter().filter(|it| !it.is_copy);
    exports.map(|it| it.name).collect()
}

/// A panic's message holds its place, which matters only if something looks at the message.
fn reads_places(modules: &[Ran], heeds_messages: bool) -> bool {
    let (mut printed, mut reported) = (0, 0);
    for ran in modules {
        for (_, routine, counts) in by_function(&ran.prepared.imprint, &ran.stretches) {
            match routine.role {
                Role::None => {}
                Role::ReadsPlace => return true,
                Role::PrintsPlace => printed += counts[0].1,
                Role::ReportsPanic => reported += counts[0].1,
            }
        }
    }
    printed > reported || reported > 0 && heeds_messages
}

/// The items that a run can have come to, from the stretches that it entered.
struct Reach<'a> {
    imprints: Vec<&'a Imprint>,
    is_reached: Vec<Vec<bool>>,
    contents: Vec<Vec<Content>>,
    looks_up: bool,
}

impl<'a> Reach<'a> {
    /// For each module, with whether any of its symbols may have been looked up. `foreign` has
    /// the symbols of each file that ran unrecorded.
    fn of(
        modules: &'a [Ran],
        touched: &Touched,
        foreign: &[Arc<[u32]>],
    ) -> Vec<(Vec<Content>, bool)> {
        let imprints = Vec::from_iter(modules.iter().map(|it| &it.prepared.imprint));
        let mut reach = Self {
            is_reached: imprints
                .iter()
                .map(|it| vec![false; it.items.len()])
                .collect(),
            contents: vec![Vec::new(); modules.len()],
            imprints,
            looks_up: false,
        };
        for (module, ran) in modules.iter().enumerate() {
            let imprint = &ran.prepared.imprint;
            let is_one_case =
                touched.programs == 1 && touched.runs_one_case.as_ref() == Some(&ran.path);
            let mut items = Vec::from_iter(imprint.cases.filter(|_| !is_one_case));
            items.extend(&imprint.roots);
            for (_, routine, counts) in by_function(imprint, &ran.stretches) {
                items.extend(
                    counts
                        .iter()
                        .flat_map(|it| routine.uses((it.0 - routine.first) as usize)),
                );
            }
            let is_known = |name| foreign.iter().any(|it| it.binary_search(name).is_ok());
            let exports = imprint
                .exports
                .iter()
                .filter(|it| !it.is_copy && is_known(&it.name));
            reach.add(module, items.into_iter().chain(exports.map(|it| it.item)));
        }
        let looks_up = reach.looks_up;
        let is_open = |ran: &Ran| {
            let file_name = Digest::of(ran.path.file_name().unwrap_or_default().as_encoded_bytes());
            let name = ran.prepared.imprint.soname.unwrap_or(file_name);
            let is_needed = modules
                .iter()
                .any(|it| it.prepared.imprint.needed.contains(&name));
            looks_up || ran.prepared.is_library && !is_needed
        };
        for (module, ran) in modules.iter().enumerate().filter(|it| is_open(it.1)) {
            let exports = ran.prepared.imprint.exports.iter().filter(|it| !it.is_copy);
            reach.add(module, exports.map(|it| it.item));
        }
        reach
            .contents
            .into_iter()
            .zip(modules.iter().map(is_open))
            .collect()
    }

    fn add(&mut self, module: usize, items: impl Iterator<Item = u32>) {
        let look_ups = ["dlsym", "dlvsym"].map(|it| Digest::of(it).short());
        let mut pending = Vec::from_iter(items.map(|it| (module, it)));
        while let Some((module, number)) = pending.pop() {
            if std::mem::replace(&mut self.is_reached[module][number as usize], true) {
                continue;
            }
            let item = &self.imprints[module].items[number as usize];
            self.contents[module].extend(item.content);
            pending.extend(item.uses.iter().map(|&it| (module, it)));
            let Some(symbol) = item.symbol else { continue };
            self.looks_up |= look_ups.contains(&symbol);
            for (module, Imprint { exports, .. }) in self.imprints.iter().enumerate() {
                let from = exports[exports.partition_point(|it| it.name < symbol)..].iter();
                pending.extend(
                    from.take_while(|it| it.name == symbol)
                        .map(|it| (module, it.item)),
                );
            }
        }
    }
}
