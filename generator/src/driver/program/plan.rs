//! What is to be searched: the program, its targets, and what is known of it already.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

use pathlode_binary::Binary;
use pathlode_tracer::record::find_program;

use crate::Result;
use crate::driver::request::Context;
use crate::error::RequestError;
use crate::goals::Row;
use crate::goals::cover::Targets;
use crate::goals::data_flow::Scope;
use crate::model::{Model, OutcomeId};
use crate::subjects::program::ProgramInput;

pub(super) struct Plan {
    /// Those of the executable, and then of each library.
    pub parts: Vec<Targets>,
    pub argv0: OsString,
    pub recorded: Vec<Recorded>,
    /// The command lines and files to begin with. There is at least one.
    pub starts: Vec<ProgramInput>,
    /// The outcomes of the executable that some recorded run took.
    pub taken: HashSet<OutcomeId>,
    /// What is no target, since a mined run covers it.
    pub spared: Vec<Row>,
}

/// An input that becomes a test as it is.
pub(super) struct Recorded {
    pub name: String,
    pub input: ProgramInput,
    /// The exit status that it had, if that is known.
    pub status: Option<u8>,
}

impl Recorded {
    pub(super) fn start(&self) -> ProgramInput {
        self.input.clone().with_some_data()
    }
}

impl Plan {
    /// The program's build id, in hexadecimal.
    pub(super) fn build(&self) -> String {
        let id = self.parts[0].model.binary().build_id();
        id.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// Every target of a program that the user names.
    pub(super) fn for_command(
        context: Context,
        program: &OsStr,
        arguments: &[OsString],
    ) -> Result<Self> {
        Ok(Self {
            parts: targets_of(context, Binary::open(find_program(Path::new(program))?)?)?,
            argv0: program.to_owned(),
            recorded: Vec::new(),
            starts: vec![ProgramInput::from_command(arguments)?],
            taken: HashSet::new(),
            spared: Vec::new(),
        })
    }
}

pub(super) fn targets_of(context: Context, binary: Binary) -> Result<Vec<Targets>> {
    let is_executable = binary.elf().interpreter().is_some()
        || !binary.is_position_independent()
        || binary.symbol("main").is_some();
    if !is_executable {
        return Err(RequestError::Library(binary.path().into()).into());
    }
    // They come first, so that a pattern which only they match is not called unused.
    let mut parts = super::libraries::targets(context, &binary)?;
    let (own_code, binary) = (context.own_code(&binary), Arc::new(binary));
    let mutants = context.mutants(&binary)?;
    let model = Arc::new(Model::whole(binary, own_code).with_mutants(mutants));
    parts.insert(
        0,
        Targets::new(model, Scope::Program, context.request.cover)?,
    );
    Ok(parts)
}
