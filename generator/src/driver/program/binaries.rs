//! The executables and libraries of one request, each read and analysed once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathlode_binary::{Binary, Function, FunctionId, is_installed, is_toolchain_file, real_path};
use pathlode_tracer::suite::RunAs;
use rustc_hash::FxHashMap;

use super::older::Older;
use crate::Result;
use crate::driver::request::Context;
use crate::error::RequestError;
use crate::goals::cover::{Cover, Targets};
use crate::goals::data_flow::Scope;
use crate::model::Model;

pub(super) struct Binaries<'a> {
    pub context: Context<'a>,
    /// The libraries of which the inputs may hold copies.
    pub originals: Vec<PathBuf>,
    /// The libraries that an earlier search has seen a program open.
    pub late: &'a [PathBuf],
    /// Their test code does not count.
    projects: &'a [PathBuf],
    /// By real path.
    opened: HashMap<PathBuf, Arc<Binary>>,
    /// For each name of a function, the source files that have one, in the order of their binaries.
    homes: HashMap<String, Vec<PathBuf>>,
    /// None for a library that has none.
    targets: HashMap<PathBuf, Option<Targets>>,
}

pub(super) fn is_executable(binary: &Binary) -> bool {
    binary.elf().interpreter().is_some()
        || !binary.is_position_independent()
        || binary.symbol("main").is_some()
}

impl<'a> Binaries<'a> {
    pub(super) fn new(context: Context<'a>, projects: &'a [PathBuf], late: &'a [PathBuf]) -> Self {
        Self {
            context,
            projects,
            late,
            homes: HashMap::new(),
            originals: Vec::new(),
            opened: HashMap::new(),
            targets: HashMap::new(),
        }
    }

    pub(super) fn open(&mut self, path: &Path) -> Result<Arc<Binary>> {
        if let Some(known) = self.opened.get(&real_path(path)) {
            return Ok(known.clone());
        }
        let binary = Arc::new(Binary::open(path)?);
        self.opened.insert(real_path(path), binary.clone());
        Ok(binary)
    }

    pub(super) fn executable(&mut self, path: &Path) -> Result<Arc<Binary>> {
        let binary = self.open(path)?;
        match is_executable(&binary) {
            true => Ok(binary),
            false => Err(RequestError::Library(path.into()).into()),
        }
    }

    /// The build of `new` that the request compares it with. `run_as` says where that is from the first program's.
    pub(super) fn older(&self, new: &Binary, run_as: &RunAs) -> Result<Option<Older>> {
        let Some(first) = &self.context.request.against else {
            return Ok(None);
        };
        let path = run_as.program_beside(first);
        let old = Binary::open(&path).map_err(RequestError::Older)?;
        match is_executable(&old) {
            true => Ok(Some(Older::new(old, new))),
            false => Err(RequestError::OlderLibrary(path).into()),
        }
    }

    /// The library at `path`, if it has debug information and is the user's.
    pub(super) fn library(&mut self, path: &Path) -> Option<Arc<Binary>> {
        let path = Some(real_path(path)).filter(|it| !is_installed(it))?;
        let library = self.open(&path).ok()?;
        let is_own = |file: &PathBuf| !is_toolchain_file(&file.to_string_lossy());
        (library.elf().is_library() && library.files().iter().any(is_own)).then_some(library)
    }

    /// Those of an executable, of the libraries that it is `linked` with, and of those that it has
    /// `opened`, in that order. A library without any is left out.
    pub(super) fn targets(
        &mut self,
        linked: &[Arc<Binary>],
        opened: &[Arc<Binary>],
        mut older: Option<&mut Older>,
    ) -> Result<Vec<Targets>> {
        let (context, all) = (self.context, [linked, opened].concat());
        let (request, mut parts) = (context.request, Vec::new());
        for (position, (binary, mutants)) in
            all.iter().zip(context.mutants_of_each(&all)?).enumerate()
        {
            let path = real_path(binary.path());
            // Each program finds its own older libraries.
            if !self.targets.contains_key(&path) || older.is_some() {
                let mut targets = None;
                if position > 0 && matches!(request.cover, Cover::DataFlow(_)) {
                    let path = binary.path().display();
                    context.warn(format!(
                        "{path} is not searched: def-use pairs are those of the executable"
                    ));
                } else {
                    let own_code = context.own_code_within(self.projects, binary);
                    let mut model = Model::whole(binary.clone(), own_code)
                        .with_mutants(mutants)
                        .with_qualifiers(self.qualifiers(binary));
                    if let Some(older) = &mut older {
                        model = older.compare(context, model, position == 0)?;
                    }
                    let own = targets.insert(Targets::new(
                        Arc::new(model),
                        Scope::Program,
                        request.cover,
                    )?);
                    own.is_compared = request.against.is_some();
                }
                let is_needed = |it: &Targets| {
                    position == 0 || request.targets.is_some() || !it.list().is_empty()
                };
                self.targets.insert(path.clone(), targets.filter(is_needed));
            }
            parts.extend(self.targets[&path].clone());
        }
        Ok(parts)
    }

    /// What tells the functions of `binary` from those of one name in the binaries before it.
    fn qualifiers(&mut self, binary: &Binary) -> FxHashMap<FunctionId, String> {
        let home = |it: &Function| &binary.files()[it.location.file as usize];
        let mut qualifiers = FxHashMap::default();
        for (id, function) in (0..).zip(binary.functions()) {
            let (known, own) = (self.homes.get(&function.name), home(function));
            let rivals = Vec::from_iter(known.into_iter().flatten().take_while(|it| *it != own));
            if !rivals.is_empty() {
                let name = own.file_name().unwrap_or_default().display();
                let qualifier = match rivals[1..]
                    .iter()
                    .filter(|it| it.file_name() == own.file_name())
                    .count()
                {
                    0 => name.to_string(),
                    alike => format!("{name}~{}", alike + 1),
                };
                qualifiers.insert(FunctionId(id), qualifier);
            }
        }
        for function in binary.functions() {
            let known = self.homes.entry(function.name.clone()).or_default();
            known.extend((!known.contains(home(function))).then(|| home(function).clone()));
        }
        qualifiers
    }

    /// Call it once all have their targets.
    pub(super) fn finish(self) -> Result<()> {
        self.context.warn_of_unused_patterns();
        self.context.check_interrupt()
    }
}
