//! The files in the working folder that a command opens although its arguments do not name them.

use std::ffi::OsString;
use std::path::PathBuf;

use pathlode_binary::Elf;
use pathlode_tracer::suite::{Case, named_paths};

use crate::Result;
use crate::driver::request::Context;
use crate::subjects::bytes::buffer::Buffered;
use crate::subjects::program::{ProgramInput, Scout};

/// One file may lead to another so many times.
const ROUNDS: usize = 4;
/// The most that one of them adds to each test.
const MAX_BYTES: usize = 16 << 20;
const MAX_FILES: usize = 64;

pub(super) fn may_open(executable: &Elf) -> bool {
    let opens = |name: &str| {
        ["open", "fstream"]
            .iter()
            .any(|it| name.contains(it))
            .then_some(())
    };
    executable.find_in_names(opens).is_some() || !executable.own_libraries().is_empty()
}

/// `input` with copies of those that are there now.
pub(super) fn supply(
    context: Context,
    scout: &mut Scout,
    mut input: ProgramInput,
) -> Result<ProgramInput> {
    let (Ok(here), mut copied) = (std::env::current_dir(), Vec::new()) else {
        return Ok(input);
    };
    for _ in 0..ROUNDS {
        let known = copied.len();
        for wanted in scout.survey(&input)?.missing {
            let Ok(case) = Case::from_arguments("", &here, &[wanted.path.clone().into()]) else {
                continue;
            };
            let mut more = ProgramInput::from_case(case);
            more.parts
                .retain(|new| input.parts.iter().all(|it| it.path() != new.path()));
            let is_there = more.parts.iter().any(|it| it.path() == wanted.path);
            let is_ours = here
                .join(&context.request.output)
                .starts_with(here.join(&wanted.path));
            if is_there && !is_ours && more.size() <= MAX_BYTES && more.parts.len() <= MAX_FILES {
                input.parts.extend(more.parts);
                copied.push(wanted.path.display().to_string());
            }
        }
        if copied.len() == known {
            break;
        }
    }
    if !copied.is_empty() {
        context.note(format!(
            "Starting with what the program opens here: {}",
            copied.join(", ")
        ));
    }
    Ok(input)
}

/// The libraries that the files of a command's `input` may be copies of.
pub(super) fn libraries_among(arguments: &[OsString], input: &ProgramInput) -> Vec<PathBuf> {
    let named = arguments.iter().flat_map(|it| named_paths(it));
    let named = named.chain(input.parts.iter().map(|it| it.path()));
    let files = named.flat_map(|it| super::seeds::files_in(it).unwrap_or_default());
    files
        .filter(|it| Elf::open(it).is_ok_and(|it| it.is_library()))
        .collect()
}
