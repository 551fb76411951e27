//! What a caller asks for, and how it hears of the progress.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pathlode_binary::Binary;
use pathlode_miner::Mined;
use pathlode_miner::wording::counted;
use pathlode_mutation::{Mutants, MutationError, read_table};
use pathlode_source::{Scope, Sources};
use pathlode_tracer::sandbox::{Sandbox, SandboxError};
use pathlode_tracer::shard::Shard;

use crate::Result;
use crate::emit::c::api::Framework;
use crate::error::RequestError;
use crate::goals::cover::Cover;
use crate::model::OwnCode;
use crate::search::{Execution, Progress, Search, Settings, Strategy};
use crate::strategies::cut_points::Order;
use crate::strategies::killing::Killer;
use crate::strategies::operands::Boundaries;
use crate::strategies::path_ga::Genetics;
use crate::subjects::function::InputSpecification;
use crate::subjects::program::Varied;

/// One search, or one listing of targets.
pub struct Request {
    pub subject: SubjectRequest,
    pub output: PathBuf,
    /// Go on from what the output folder holds.
    pub resume: bool,
    pub cover: Cover,
    /// For [`Cover::Mutants`], the results of `mutate` whose missed mutants are the only ones.
    pub mutants: Option<PathBuf>,
    /// An older build of the subject, to search for differences from.
    pub against: Option<PathBuf>,
    /// Which code counts.
    pub scope: Scope,
    /// A file that names the only targets to search for.
    pub targets: Option<PathBuf>,
    pub shard: Option<Shard>,
    pub method: Method,
    pub settings: Settings,
    pub execution: Execution,
}

impl Request {
    /// Whether it is about a change, so that recorded runs may be of the build before that.
    pub(super) fn is_of_patch(&self) -> bool {
        self.against.is_some() || self.scope.diff.is_some()
    }
}

/// What is under test.
pub enum SubjectRequest {
    Program(ProgramRequest),
    Functions(FunctionRequest),
    Api(ApiRequest),
}

/// Which strategies search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Auto,
    /// All but symbolic execution.
    AutoWithoutSolver,
    Ga,
    Linear,
    Symbolic,
    /// Symbolic execution that runs no input.
    ProofsOnly,
    Random,
}

impl Method {
    /// The strategy for mutants, in generations of `population`.
    pub(super) fn killer<S: Boundaries>(
        self,
        search: &Search<S>,
        population: usize,
    ) -> Option<Box<dyn Strategy<S>>> {
        let proves = matches!(self, Self::Auto | Self::Symbolic | Self::ProofsOnly);
        let mut killer = Killer::new(search, population, self != Self::ProofsOnly, proves);
        killer.is_blind = self == Self::Random;
        (!search.trails.is_empty()).then(|| Box::new(killer) as _)
    }
}

/// A whole program.
pub struct ProgramRequest {
    pub origin: Origin,
    /// Files, folders and suites to start from.
    pub seeds: Vec<PathBuf>,
    /// For a command, mined runs to start from as far as they are of a program of its name.
    pub recorded: Option<Box<Mined>>,
    /// The tests that it has already.
    pub suite: Option<PathBuf>,
    /// Only run the tests that it has.
    pub measure: bool,
    pub varied: Varied,
    /// A run that takes longer is a hang.
    pub timeout: Option<Duration>,
}

/// Where a program and its first inputs come from.
pub enum Origin {
    Command {
        program: OsString,
        arguments: Vec<OsString>,
    },
    Mined {
        runs: Box<Mined>,
        /// Where their program is now.
        moved_to: Option<PathBuf>,
        /// Leave their inputs aside.
        fresh: bool,
    },
}

/// Some functions of one file.
pub struct FunctionRequest {
    /// An executable, a shared library or a C file.
    pub source: PathBuf,
    /// Names, globs, or FILE:NAME.
    pub patterns: Vec<String>,
    pub inputs: InputSpecification,
    /// Whether the functions that they call have targets too.
    pub callees: bool,
    pub genetics: Genetics,
    pub order: Order,
    /// These two are for functions that are tested through sequences of calls.
    pub framework: Framework,
    pub rules: Option<PathBuf>,
}

/// A library, through the calls that its headers offer.
pub struct ApiRequest {
    /// A shared or static library, or a source file.
    pub library: PathBuf,
    /// At least one.
    pub headers: Vec<PathBuf>,
    /// Names or globs of the only functions that have targets, if not all do.
    pub focus: Vec<String>,
    /// Whether the functions that those call have targets too.
    pub callees: bool,
    pub framework: Framework,
    /// The user's corrections of what is guessed.
    pub rules: Option<PathBuf>,
    pub mined: Option<Box<Mined>>,
    /// Files and folders of data to start from.
    pub seeds: Vec<PathBuf>,
}

/// What a caller may want to show.
#[derive(Debug)]
pub enum Event<'a> {
    Note(String),
    /// Something that makes the result less than the user expects.
    Warning(String),
    /// From here on there are files to save or to clear away, and the interrupt flag is heeded.
    /// It may come more than once.
    Interruptible,
    /// The search of what has this name begins.
    Began(&'a str),
    Progress(Progress),
    Ended,
}

pub type Observer<'a> = &'a dyn Fn(Event);

/// A request with its observer.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub request: &'a Request,
    pub observer: Observer<'a>,
    pub started: Instant,
}

impl<'a> Context<'a> {
    pub(super) fn new(request: &'a Request, observer: Observer<'a>) -> Self {
        Self {
            request,
            observer,
            started: Instant::now(),
        }
    }

    /// For the steps before there is anything to save.
    pub(super) fn check_interrupt(self) -> Result<()> {
        match self.request.settings.is_interrupted() {
            true => Err(RequestError::NotBegun.into()),
            false => Ok(()),
        }
    }

    /// Before anything is run.
    pub(super) fn check_sandbox(self) -> Result<()> {
        match self.request.execution.sandboxed.then(Sandbox::check) {
            Some(Err(error @ SandboxError::Setup { .. })) => Err(error.into()),
            Some(Err(error)) => Err(RequestError::NoSandbox(error).into()),
            _ => Ok(()),
        }
    }

    /// What the request's scope makes of `binary`, if that is the only one.
    pub(super) fn own_code(self, binary: &Binary) -> Arc<OwnCode> {
        let own = self.own_code_within(&[], binary);
        self.warn_of_unused_patterns();
        own
    }

    pub(super) fn warn_of_unused_patterns(self) {
        for (option, text) in self.request.scope.unused() {
            self.warn(format!("{option} {text} matches no source file"));
        }
    }

    /// The test code of `projects` does not count.
    pub(super) fn own_code_within(self, projects: &[PathBuf], binary: &Binary) -> Arc<OwnCode> {
        let own = OwnCode::within(
            projects,
            binary,
            &self.request.scope,
            self.request.targets.is_some(),
        );
        let changed = BTreeSet::from_iter(own.changed_files());
        if let Some(file) = changed.first() {
            let more = match changed.len() - 1 {
                0 => String::new(),
                more => format!(" (and {more} more)"),
            };
            self.warn(format!(
                "{file}{more} may have changed since the build, so its targets are jumps without a sense: rebuild"
            ));
        }
        own
    }

    /// Those of `binary`, if they are the targets.
    pub(super) fn mutants(self, binary: &Arc<Binary>) -> Result<Option<Arc<Mutants>>> {
        Ok(self
            .mutants_of_each(std::slice::from_ref(binary))?
            .remove(0))
    }

    /// Those of each of a process's `binaries`, if they are the targets. One that has copies in several
    /// is left out, since only one binary's probes can switch it on.
    pub(super) fn mutants_of_each(
        self,
        binaries: &[Arc<Binary>],
    ) -> Result<Vec<Option<Arc<Mutants>>>> {
        if !matches!(self.request.cover, Cover::Mutants) {
            return Ok(vec![None; binaries.len()]);
        }
        let sources = Sources::new(self.request.scope.clone());
        let mut all = Vec::from_iter(binaries.chunks(1).map(|it| Mutants::find(it, &sources)));
        let has_any = all.iter().any(|it| !it.all.is_empty());
        for checked in all.iter().map(|it| it.check(&self.request.scope)) {
            match checked {
                Err(MutationError::NothingToMutate) if has_any => {}
                Err(error) if has_any => self.warn(error),
                checked => checked?.iter().for_each(|it| self.warn(it)),
            }
        }
        let (mut seen, keys) = (
            BTreeSet::new(),
            all.iter().flat_map(|it| &it.all).map(|it| it.key()),
        );
        let shared = BTreeSet::from_iter(keys.filter(|it| !seen.insert(it.clone())));
        if !shared.is_empty() {
            self.warn(format!(
                "{} left out, since several binaries have that code",
                counted(shared.len(), "mutant")
            ));
            all.iter_mut()
                .for_each(|it| it.retain(|_, it| !shared.contains(&it.key())));
        }
        if let Some(path) = &self.request.mutants {
            let rows = read_table(path)?
                .into_iter()
                .filter(|it| it.verdict.is_missed());
            let mut missed = BTreeSet::from_iter(rows.map(|it| it.key));
            all.iter_mut()
                .for_each(|it| it.retain(|_, it| missed.remove(&it.key())));
            if !missed.is_empty() {
                let count = counted(missed.len(), "missed mutant");
                self.warn(format!("{count} of {} will not be searched for: they are outside the chosen code, or were made from other sources or by another compiler", path.display()));
            }
        }
        Ok(all.into_iter().map(|it| Some(Arc::new(it))).collect())
    }

    pub(super) fn note(self, text: impl Display) {
        (self.observer)(Event::Note(text.to_string()));
    }

    pub(super) fn warn(self, text: impl Display) {
        (self.observer)(Event::Warning(text.to_string()));
    }
}
