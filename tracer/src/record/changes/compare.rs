//! Compares a fingerprint with the binaries and files that are there now, and carries its trace over.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use pathlode_binary::imprint::Digest;
use rustc_hash::FxHashMap;

use super::files::Files;
use super::take::own_exports;
use super::variables;
use super::walk::{Walker, Walks};
use crate::format::{
    Counts, Fault, Fingerprint, Numbering, StoredPath, Successor, Tallies, Use, UsedModule, encode,
};
use crate::record::cache::Cache;
use crate::record::prepare::Prepared;

/// So many bytes more in one frame are taken not to exhaust the stack.
const FRAME_GROWTH: u32 = 256;

/// What differs from when a run was recorded. Paths are relative if they lie in the checkout.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// These three names are empty where they are not known.
    Function(String),
    Data(String),
    Variable(String),
    File(PathBuf),
    NewFile(PathBuf),
    MissingFile(PathBuf),
    Places(PathBuf),
    Symbols(PathBuf),
    Linking(PathBuf),
    Compiler(PathBuf),
}

#[derive(Default)]
pub struct Changes {
    pub all: Vec<Change>,
    /// How often the run called the functions among them.
    pub calls: u64,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |path: &PathBuf| match path.as_os_str().is_empty() {
            true => ".".to_owned(),
            false => path.display().to_string(),
        };
        match self {
            Self::Function(name) if name.is_empty() => {
                f.write_str("a function that it ran is gone")
            }
            Self::Data(name) if name.is_empty() => f.write_str("data that it uses has changed"),
            Self::Variable(name) if name.is_empty() => f.write_str("its environment has changed"),
            Self::Function(name) => write!(f, "{name} has changed where it ran"),
            Self::Data(name) => write!(f, "{name} has changed"),
            Self::Variable(name) => write!(f, "the variable {name} has changed"),
            Self::File(path) => write!(f, "{} has changed", shown(path)),
            Self::NewFile(path) => write!(f, "{} is there now", shown(path)),
            Self::MissingFile(path) => write!(f, "{} is gone", shown(path)),
            Self::Places(path) => write!(
                f,
                "it reads line numbers of {}, which have moved",
                shown(path)
            ),
            Self::Symbols(path) => write!(f, "{} exports or imports other symbols", shown(path)),
            Self::Linking(path) => write!(
                f,
                "{} has other libraries, constructors or thread-local variables",
                shown(path)
            ),
            Self::Compiler(path) => write!(f, "{} was built by another compiler", shown(path)),
        }
    }
}

pub struct Comparison {
    cache: Arc<Cache>,
    files: Arc<Files>,
    /// `None` for what cannot be recorded now.
    builds: FxHashMap<StoredPath, Option<Build>>,
    /// Most runs use the same libraries.
    states: Mutex<FxHashMap<(StoredPath, Use), Option<Digest>>>,
}

struct Build {
    prepared: Arc<Prepared>,
    index: OnceLock<Index>,
}

/// For a build that differs.
struct Index {
    /// By key.
    functions: FxHashMap<Digest, u32>,
    function_names: Vec<String>,
    copies: FxHashMap<Digest, u32>,
    /// By key.
    items: FxHashMap<u32, usize>,
    exports: Vec<u32>,
    /// One for each stretch.
    counters: Vec<u32>,
}

impl Build {
    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let Prepared {
                imprint,
                meanings,
                table,
                ..
            } = &*self.prepared;
            let contents =
                (imprint.items.iter().enumerate()).filter_map(|(at, it)| Some((at, it.content?)));
            Index {
                functions: imprint.routines.iter().map(|it| it.key).zip(0..).collect(),
                function_names: table.function_names(),
                copies: contents
                    .clone()
                    .map(|(_, it)| (it.digest, it.copies))
                    .collect(),
                items: contents.map(|(at, it)| (it.key, at)).collect(),
                exports: own_exports(imprint),
                counters: meanings.counters_of_stretches(imprint.stretches()),
            }
        })
    }

    /// Gives each walk its function in this build, and adds the functions that lack its code to `changes`.
    fn retrace(&self, walks: &mut Walks, walker: &mut Walker, changes: &mut Changes) {
        let index = self.index();
        for number in 0..walks.all.len() {
            let Some(&function) = index.functions.get(&walks.all[number].key) else {
                changes.all.push(Change::Function(String::new()));
                continue;
            };
            let routine = &self.prepared.imprint.routines[function as usize];
            walks.all[number].function = function;
            if routine.frame > walks.all[number].frame.saturating_add(FRAME_GROWTH)
                || !walks.holds(number, routine, walker)
            {
                changes.calls = changes.calls.saturating_add(walks.calls(number));
                changes.all.push(Change::Function(
                    index.function_names[function as usize].clone(),
                ));
            }
        }
    }
}

impl Comparison {
    pub(in crate::record) fn new(cache: Arc<Cache>, files: Arc<Files>) -> Self {
        let (builds, states) = Default::default();
        Self {
            cache,
            files,
            builds,
            states,
        }
    }

    /// Reads the binaries of a fingerprint, which must come before it is compared. That takes all
    /// cores, and so is not for a worker of rayon's to call.
    pub fn load(&mut self, fingerprint: &Fingerprint) {
        for UsedModule { path, .. } in fingerprint.modules.iter().filter(|it| !it.is_made) {
            if !self.builds.contains_key(path) {
                let file = self.files.checkout.expand(&path.0);
                let build = self.cache.get(&file, &file).ok().map(|prepared| Build {
                    prepared,
                    index: OnceLock::new(),
                });
                self.builds.insert(path.clone(), build);
            }
        }
    }

    fn build(&self, module: &UsedModule) -> Option<&Build> {
        self.builds.get(&module.path)?.as_ref()
    }

    /// All that may make the run go otherwise now.
    pub fn changes(&self, fingerprint: &Fingerprint) -> Changes {
        let mut changes = Changes::default();
        for file in &fingerprint.files {
            let path = || file.path.0.clone();
            changes
                .all
                .extend(match (file.state, self.state(&file.path, file.how)) {
                    (old, new) if old == new => None,
                    (None, _) => Some(Change::NewFile(path())),
                    (_, None) => Some(Change::MissingFile(path())),
                    _ => Some(Change::File(path())),
                });
        }
        for module in fingerprint.modules.iter().filter(|it| !it.is_made) {
            match self.build(module) {
                Some(build) if build.prepared.imprint.digest == module.imprint => {}
                Some(build) => self.compare(fingerprint, module, build, &mut changes),
                None if self.state(&module.path, Use::Module).is_some() => {
                    changes.all.push(Change::File(module.path.0.clone()));
                }
                None => changes.all.push(Change::MissingFile(module.path.0.clone())),
            }
        }
        let used = fingerprint
            .files
            .iter()
            .filter(|it| it.state.is_some())
            .map(|it| &it.path);
        let paths = used.chain(fingerprint.modules.iter().map(|it| &it.path));
        let paths = paths.map(|it| self.files.checkout.expand(&it.0));
        let variable = variables::changed(&fingerprint.variables, &self.files, paths);
        changes.all.extend(variable.map(Change::Variable));
        changes.all.sort();
        changes.all.dedup();
        changes
    }

    fn state(&self, path: &StoredPath, how: Use) -> Option<Digest> {
        let states = || self.states.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (path.clone(), how);
        if let Some(&known) = states().get(&key) {
            return known;
        }
        let state = self.files.state(&self.files.checkout.expand(&path.0), how);
        states().insert(key, state);
        state
    }

    fn compare(&self, all: &Fingerprint, old: &UsedModule, build: &Build, found: &mut Changes) {
        let (new, path, changes) = (
            &build.prepared.imprint,
            || old.path.0.clone(),
            &mut found.all,
        );
        let Ok(mut walks) = postcard::from_bytes::<Walks>(&old.walks) else {
            return changes.push(Change::File(path()));
        };
        if new.compilers != old.compilers {
            return changes.push(Change::Compiler(path()));
        }
        changes.extend((new.linking != old.linking).then(|| Change::Linking(path())));
        changes.extend(
            old.places
                .filter(|&it| it != new.places)
                .map(|_| Change::Places(path())),
        );
        changes.extend(
            self.binds_otherwise(all, old, build)
                .then(|| Change::Symbols(path())),
        );
        let index = build.index();
        for item in old
            .items
            .iter()
            .filter(|it| index.copies.get(&it.digest) < Some(&it.copies))
        {
            let name = index
                .items
                .get(&item.key)
                .map(|&it| new.items[it].name.clone());
            changes.push(Change::Data(name.unwrap_or_default()));
        }
        build.retrace(&mut walks, &mut Walker::default(), found);
    }

    /// Whether a symbol has come or gone that another file knows, or one is needed that none has.
    fn binds_otherwise(&self, all: &Fingerprint, old: &UsedModule, build: &Build) -> bool {
        let has = |names: &[u32], name: &u32| names.binary_search(name).is_ok();
        let exports = &build.index().exports;
        let is_foreign = |name: &u32| {
            let mut loaded = all
                .files
                .iter()
                .filter(|it| it.how == Use::Loaded && it.state.is_some());
            loaded.any(|it| {
                has(
                    &self.files.symbols(&self.files.checkout.expand(&it.path.0)),
                    name,
                )
            })
        };
        let is_known = |name: &u32| {
            let knows = |it: &UsedModule| {
                has(&it.imports, name) || it.path != old.path && has(&it.exports, name)
            };
            old.is_open || all.modules.iter().any(knows) || is_foreign(name)
        };
        let is_defined = |name: &u32| {
            let mut builds = all.modules.iter().filter_map(|it| self.build(it));
            builds.any(|it| {
                it.prepared
                    .imprint
                    .exports
                    .binary_search_by_key(name, |it| it.name)
                    .is_ok()
            }) || is_foreign(name)
        };
        let added = exports.iter().filter(|it| !has(&old.exports, it));
        let mut altered = added.chain(old.exports.iter().filter(|it| !has(exports, it)));
        let mut needed = build
            .prepared
            .imprint
            .imports
            .iter()
            .filter(|it| it.1 && !has(&old.imports, &it.0));
        *exports != old.exports && altered.any(is_known) || needed.any(|it| !is_defined(&it.0))
    }

    /// Whether the trace is what a run would record now, given that it has no changes.
    pub fn is_current(&self, fingerprint: &Fingerprint) -> bool {
        let is_same = |it: &UsedModule| {
            it.is_made
                || self
                    .build(it)
                    .is_some_and(|new| new.prepared.build == it.build)
        };
        fingerprint.checkout.0 == self.files.checkout.0 && fingerprint.modules.iter().all(is_same)
    }

    /// Makes a trace without changes into one of the builds that are there now. `None` if it cannot be.
    pub fn carry(&self, trace: &Path, mut fingerprint: Fingerprint) -> Option<Result<(), Fault>> {
        let checkout = &self.files.checkout;
        let moved_from = std::mem::replace(&mut fingerprint.checkout.0, checkout.0.clone());
        let (mut modules, mut tallies) = (Vec::new(), Vec::new());
        let (mut functions, mut counts) = (FxHashMap::default(), Counts::default());
        let (mut old_first, mut first) = (0u32, Numbering::default());
        for (number, module) in (0..).zip(&mut fingerprint.modules) {
            let build = self.build(module).filter(|_| !module.is_made)?;
            let Prepared {
                imprint,
                table,
                outline,
                meanings,
                build_id,
                ..
            } = &*build.prepared;
            let mut walks = postcard::from_bytes::<Walks>(&module.walks).ok()?;
            let old = Vec::from_iter(
                walks
                    .all
                    .iter()
                    .map(|it| old_first.saturating_add(it.function)),
            );
            let (mut walker, mut changes) = (Walker::default(), Changes::default());
            build.retrace(&mut walks, &mut walker, &mut changes);
            changes.all.is_empty().then_some(())?;
            functions.extend(
                old.into_iter()
                    .zip(walks.all.iter().map(|it| first.functions + it.function)),
            );
            let counters = &build.index().counters;
            let values = walker
                .counts
                .iter()
                .map(|it| (counters[it.0 as usize], it.1));
            let values = values.filter(|it| (it.0 as usize) < meanings.counters());
            tallies.push(Tallies {
                module: number,
                counts: meanings.add_up(values, first, &mut counts, &mut Vec::new()),
            });
            modules.push((
                checkout.expand(&module.path.0),
                &build_id[..],
                table,
                outline.as_ref(),
            ));
            (old_first, first) = (
                old_first.checked_add(module.functions)?,
                first.checked_add(table.size())?,
            );
            *module = UsedModule {
                build: build.prepared.build,
                imprint: imprint.digest,
                exports: build.index().exports.clone(),
                imports: imprint.imports.iter().map(|it| it.0).collect(),
                functions: table.size().functions,
                walks: encode(&walks).ok()?,
                ..module.clone()
            };
        }
        let successor = Successor {
            moved: [&moved_from, &checkout.0],
            modules,
            functions,
            counts,
            tallies,
            fingerprint,
        };
        Some(successor.replace(trace))
    }
}
