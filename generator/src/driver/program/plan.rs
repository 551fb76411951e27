//! What is to be searched: each program, its targets, and what is known of it already.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathlode_binary::Binary;
use pathlode_tracer::record::find_program;
use pathlode_tracer::suite::{RunAs, Suite};

use super::binaries::Binaries;
use super::seeds::{self, Recorded};
use super::{own_files, plugins};
use crate::Result;
use crate::driver::request::{Context, ProgramRequest};
use crate::error::RequestError;
use crate::goals::Row;
use crate::goals::cover::Targets;
use crate::model::OutcomeId;
use crate::subjects::program::{Options, ProgramInput, Scout};

pub(super) struct Plan {
    /// There is at least one. The first is the suite's own program.
    pub programs: Vec<Planned>,
    /// What is no target, since a mined run covers it.
    pub spared: Vec<Row>,
}

/// One executable under one name.
pub(super) struct Planned {
    /// Those of the executable, and then of each library.
    pub parts: Vec<Targets>,
    pub options: Options,
    pub run_as: Arc<RunAs>,
    pub recorded: Vec<Recorded>,
    /// Whether no target of its libraries is one that those cover.
    pub is_spared: bool,
    /// The command lines and files to begin with. There is at least one.
    pub starts: Vec<ProgramInput>,
    /// The outcomes of the executable that some recorded run took.
    pub taken: HashSet<OutcomeId>,
}

/// What is known of a program before its libraries are.
pub(super) struct Draft {
    pub executable: Arc<Binary>,
    pub argv0: OsString,
    pub run_as: RunAs,
    pub recorded: Vec<Recorded>,
    /// Those to begin with besides.
    pub starts: Vec<ProgramInput>,
    /// The libraries that its recorded runs have loaded.
    pub loaded: Vec<PathBuf>,
}

impl Draft {
    pub(super) fn new(executable: Arc<Binary>, argv0: &OsStr, run_as: RunAs) -> Self {
        Self {
            argv0: run_as.argv0().unwrap_or(argv0).to_owned(),
            executable,
            run_as,
            recorded: Vec::new(),
            starts: Vec::new(),
            loaded: Vec::new(),
        }
    }

    fn options(&self, context: Context, wanted: &ProgramRequest) -> Options {
        let request = context.request;
        Options {
            models: Vec::new(),
            opened: 0,
            known: Arc::default(),
            argv0: self.argv0.clone(),
            older: None,
            library_path: None,
            execution: request.execution,
            varied: wanted.varied,
            timeout: wanted.timeout,
            max_time: request.settings.max_time,
            interrupt: request.settings.interrupt.clone(),
        }
    }

    pub(super) fn scout(&self, context: Context, wanted: &ProgramRequest) -> Result<Scout> {
        context.check_sandbox()?;
        Scout::new(self.executable.clone(), self.options(context, wanted))
    }

    pub(super) fn plan(
        mut self,
        wanted: &ProgramRequest,
        binaries: &mut Binaries,
    ) -> Result<Planned> {
        let (context, elf) = (binaries.context, self.executable.elf());
        if elf.interpreter().is_none() && (wanted.varied.variables || wanted.varied.faults) {
            return Err(RequestError::Static(elf.path().into()).into());
        }
        let linked = elf.own_libraries().into_iter();
        let mut all = vec![self.executable.clone()];
        all.extend(linked.filter_map(|it| binaries.library(it.path())));
        let mut opened = Vec::new();
        let may_open = plugins::may_open(&all);
        if may_open || !self.loaded.is_empty() {
            let scout = may_open.then(|| self.scout(context, wanted)).transpose()?;
            let inputs = self
                .recorded
                .iter_mut()
                .map(|it| &mut it.input)
                .chain(&mut self.starts);
            opened = plugins::find(&all, (scout, inputs.collect()), &self.loaded, binaries)?;
        }
        let mut older = binaries.older(&self.executable, &self.run_as)?;
        let (mut parts, mut options) = (
            binaries.targets(&all, &opened, older.as_mut())?,
            self.options(context, wanted),
        );
        let is_opened = |it: &&Targets| {
            opened
                .iter()
                .any(|known| Arc::ptr_eq(known, it.model.binary()))
        };
        options.opened = parts.iter().filter(is_opened).count();
        options.models = parts.iter().map(|it| it.model.clone()).collect();

        if let Some(older) = older {
            options.older = Some(Arc::new(
                older.build(&parts[..parts.len() - options.opened]),
            ));
            context.take_any_difference(&mut parts);
        }
        let run_as = Arc::new(self.run_as);
        let mut starts =
            Vec::from_iter(self.recorded.iter().map(Recorded::start).chain(self.starts));
        if starts.is_empty() {
            starts.push(ProgramInput::default().with_some_data());
        }
        let inputs = self
            .recorded
            .iter_mut()
            .map(|it| &mut it.input)
            .chain(&mut starts);
        inputs.for_each(|input| input.run_as = run_as.clone());
        Ok(Planned {
            parts,
            options,
            run_as,
            recorded: self.recorded,
            is_spared: false,
            starts,
            taken: HashSet::new(),
        })
    }
}

/// By the program and the name that they are for.
pub(super) fn by_program(tests: Vec<Recorded>) -> BTreeMap<RunAs, Vec<Recorded>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for test in tests {
        groups
            .entry(RunAs::clone(&test.input.run_as))
            .or_default()
            .push(test);
    }
    groups
}

impl Planned {
    /// What the user calls it.
    pub(super) fn name(&self) -> String {
        let name = Path::new(&self.options.argv0).file_name();
        name.unwrap_or_default().display().to_string()
    }
}

impl Plan {
    pub(super) fn executable(&self) -> &Arc<Binary> {
        self.programs[0].parts[0].model.binary()
    }

    /// The first program's build id, in hexadecimal.
    pub(super) fn build(&self) -> String {
        let id = self.executable().build_id();
        id.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &Targets> {
        self.programs.iter().flat_map(|it| &it.parts)
    }

    /// Every target of a program that the user names. `searches` is false for a mere listing.
    pub(super) fn for_command(
        context: Context,
        wanted: &ProgramRequest,
        (program, arguments): (&OsStr, &[OsString]),
        (searches, late): (bool, &[PathBuf]),
    ) -> Result<Self> {
        let (path, mut binaries) = (
            find_program(Path::new(program))?,
            Binaries::new(context, &[], late),
        );
        let mut drafts = Vec::new();
        if let Some(suite) = &wanted.suite {
            let tests = Suite::read(suite)?.tests;
            let tests = tests.iter().map(seeds::recorded).collect::<Result<_>>()?;
            for (run_as, recorded) in by_program(tests) {
                let own = run_as.program_beside(&path);
                let argv0 = if own == path {
                    program
                } else {
                    own.as_os_str()
                };
                let draft = Draft::new(binaries.executable(&own)?, argv0, run_as);
                drafts.push(Draft { recorded, ..draft });
            }
            if drafts.is_empty() {
                return Err(RequestError::EmptySuite(suite.clone()).into());
            }
            if !drafts[0].run_as.program.as_os_str().is_empty() {
                drafts.insert(
                    0,
                    Draft::new(binaries.executable(&path)?, program, RunAs::default()),
                );
            }
        } else {
            let mut draft = Draft::new(binaries.executable(&path)?, program, RunAs::default());
            let mut input = ProgramInput::from_command(arguments)?;
            let elf = draft.executable.elf();
            if searches && own_files::may_open(elf)
                || plugins::may_open(std::slice::from_ref(&draft.executable))
            {
                input = own_files::supply(context, &mut draft.scout(context, wanted)?, input)?;
            }
            binaries.originals = own_files::libraries_among(arguments, &input);
            match wanted.measure {
                true => draft.recorded.push(Recorded {
                    name: "command".into(),
                    input,
                    status: None,
                }),
                false => draft.starts.push(input),
            }
            if let Some(mined) = wanted.recorded.as_ref().filter(|_| searches) {
                draft
                    .starts
                    .extend(seeds::of_namesake(context, mined, &path)?);
            }
            drafts.push(draft);
        }
        let programs = drafts.into_iter().map(|it| it.plan(wanted, &mut binaries));
        let programs = programs.collect::<Result<_>>()?;
        binaries.finish()?;
        Ok(Self {
            programs,
            spared: Vec::new(),
        })
    }
}
