//! model.json: what `generate` needs of a reduction, so that it does not depend on the traces.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use pathlode_binary::address::FileAddress;
use serde::{Deserialize, Serialize};

use crate::bits::bit_string;
use crate::reduction::Reduction;

pub(crate) const MODEL_FILE: &str = "model.json";
pub(super) const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredModel {
    pub version: u32,
    /// None for event files.
    pub program: Option<StoredProgram>,
    /// By rank, the functions that any run entered, whether they count or not. Those outside the program have no address.
    pub functions: Vec<Option<FileAddress>>,
    /// Likewise the outcomes that any run took: a branch's address, and the way out of it.
    pub outcomes: Vec<Option<(FileAddress, u32)>>,
    pub kept: Vec<StoredRun>,
    /// What all runs did in each executable and library.
    #[serde(default)]
    pub builds: Vec<StoredBuild>,
    /// The top folders of the projects whose own tests are among the runs.
    #[serde(default)]
    pub projects: Vec<Text>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredBuild {
    pub path: Text,
    pub build_id: Vec<u8>,
    pub functions: Vec<FileAddress>,
    pub outcomes: Vec<(FileAddress, u32)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredProgram {
    pub path: Text,
    pub build_id: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredRun {
    pub name: String,
    pub trace: Text,
    pub argv0: Option<Text>,
    pub status: Option<u8>,
    /// False if its trace does not show all that it covers, or is of another program.
    pub whole: bool,
    /// A 0 or a 1 for each of the model's functions, and for each of its outcomes.
    pub functions: String,
    pub outcomes: String,
    /// The places among the model's builds of those that it loaded.
    #[serde(default)]
    pub builds: Vec<usize>,
    /// For a project's test, its working folder and then its command.
    #[serde(default)]
    pub command: Vec<Text>,
}

/// A path or argument: a string, or its bytes if they are not UTF-8.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Text {
    String(String),
    Bytes(Vec<u8>),
}

impl Text {
    fn new(text: impl AsRef<OsStr>) -> Self {
        let text = text.as_ref();
        text.to_str().map_or_else(
            || Self::Bytes(text.as_bytes().into()),
            |text| Self::String(text.into()),
        )
    }
}

impl From<Text> for OsString {
    fn from(text: Text) -> Self {
        match text {
            Text::String(text) => text.into(),
            Text::Bytes(bytes) => Self::from_vec(bytes),
        }
    }
}

impl Reduction {
    pub(crate) fn write_model(&self, out: &mut dyn Write) -> io::Result<()> {
        let model = &self.model;
        let (catalogue, program) = (&model.catalogue, self.program());
        let (function_ranks, outcome_ranks) =
            (&model.machine_function_ranks, &model.machine_outcome_ranks);
        let functions = (0..function_ranks.len())
            .map(|rank| catalogue.machine_functions[function_ranks.id(rank) as usize]);
        let outcomes = (0..outcome_ranks.len())
            .map(|rank| catalogue.machine_outcomes[outcome_ranks.id(rank) as usize]);
        let kept = self.kept().map(|run| StoredRun {
            name: run.name().to_owned(),
            trace: Text::new(&run.source.path),
            argv0: run
                .source
                .recorded()
                .filter(|_| run.program().is_some_and(|build| build == program))
                .and_then(|run| run.arguments.first())
                .map(Text::new),
            status: run.end.map(|end| end.status.code()),
            whole: run.blindness.is_none() && run.program().is_none_or(|build| build == program),
            functions: bit_string(&run.machine_functions, function_ranks.len()),
            outcomes: bit_string(&run.machine_outcomes, outcome_ranks.len()),
            builds: run.builds.clone(),
            command: (run.source.recorded().into_iter())
                .filter(|_| run.source.origin.is_some())
                .flat_map(|it| {
                    [Text::new(&it.working_folder)]
                        .into_iter()
                        .chain(it.arguments.iter().map(Text::new))
                })
                .collect(),
        });
        let mut builds = Vec::from_iter(catalogue.builds.iter().map(|build| StoredBuild {
            path: Text::new(&build.path),
            build_id: build.build_id.clone(),
            functions: Vec::new(),
            outcomes: Vec::new(),
        }));
        for (build, address) in functions.clone() {
            builds
                .get_mut(build)
                .into_iter()
                .for_each(|it| it.functions.push(address));
        }
        for (build, address, way) in outcomes.clone() {
            builds
                .get_mut(build)
                .into_iter()
                .for_each(|it| it.outcomes.push((address, way)));
        }
        let origins = model.runs.iter().flat_map(|run| &run.source.origin);
        let projects = BTreeSet::from_iter(origins.map(|it| &it.project));
        let stored = StoredModel {
            projects: projects.into_iter().map(Text::new).collect(),
            builds,
            version: VERSION,
            program: model
                .catalogue
                .builds
                .get(program)
                .map(|build| StoredProgram {
                    path: Text::new(&build.path),
                    build_id: build.build_id.clone(),
                }),
            functions: functions
                .map(|(build, address)| (build == program).then_some(address))
                .collect(),
            outcomes: outcomes
                .map(|(build, address, way)| (build == program).then_some((address, way)))
                .collect(),
            kept: kept.collect(),
        };
        serde_json::to_writer(&mut *out, &stored)?;
        writeln!(out)
    }
}
