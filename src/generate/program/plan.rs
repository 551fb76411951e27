//! What is to be searched: the program, its targets, and what is known of it already.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use pathlode_binary::{Binary, FunctionId};
use pathlode_generator::dataflow;
use pathlode_generator::model::{Model, OutcomeId};
use pathlode_generator::program::ProgramInput;
use pathlode_generator::target::{Branches, Target};
use pathlode_tracer::record::find_program;

pub(super) struct Plan {
    pub model: Arc<Model>,
    pub argv0: OsString,
    pub targets: Vec<Target>,
    pub recorded: Vec<Recorded>,
    /// The command lines and files to begin with. There is at least one.
    pub starts: Vec<ProgramInput>,
    /// The outcomes that some recorded run took.
    pub taken: HashSet<OutcomeId>,
    /// The node rank model of the mined runs.
    pub nodes: Vec<FunctionId>,
    /// Set for a data-flow criterion.
    pub flows: Option<Arc<dataflow::Plan>>,
}

/// An input that becomes a test as it is.
pub(super) struct Recorded {
    pub name: String,
    pub input: ProgramInput,
    /// The exit status that it had, if that is known.
    pub status: Option<u8>,
}

impl Plan {
    /// The program's build id, in hexadecimal.
    pub fn build(&self) -> String {
        self.model
            .binary()
            .build_id()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect()
    }

    /// Every outcome of a program that the user names.
    pub fn for_command(program: &OsStr, arguments: &[OsString]) -> Result<Self> {
        let model = model_of(Binary::open(find_program(Path::new(program))?)?)?;
        Ok(Self {
            targets: model
                .outcomes()
                .map(|outcome| Branches::target(&model, outcome))
                .collect(),
            model,
            argv0: program.to_owned(),
            recorded: Vec::new(),
            starts: vec![ProgramInput::from_command(arguments)?],
            taken: HashSet::new(),
            nodes: Vec::new(),
            flows: None,
        })
    }
}

pub(super) fn model_of(binary: Binary) -> Result<Arc<Model>> {
    let is_executable = binary.elf().interpreter().is_some()
        || !binary.is_position_independent()
        || binary.symbol("main").is_some();
    if !is_executable {
        bail!(
            "{} is a library, not a program: test its functions with --function NAME",
            binary.path().display()
        );
    }
    Ok(Arc::new(Model::whole(Arc::new(binary))))
}
