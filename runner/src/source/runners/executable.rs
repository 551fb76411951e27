//! A framework's executable, started by itself.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use pathlode_source::is_test_folder;
use pathlode_tracer::process::Invocation;
use pathlode_tracer::record::find_program;
use pathlode_tracer::suite::join_words;

use super::interface::{Request, Runner};
use crate::error::{Result, RunError};
use crate::source::frameworks::has_framework;
use crate::source::listed::{Listed, Listing};
use crate::test::ByStatus;

pub(super) struct Executable;

impl Runner for Executable {
    fn is_started_by(&self, _: &str, _: &[OsString]) -> bool {
        true
    }

    fn list(&self, request: &Request) -> Result<Listing> {
        let program = find_program(request.command[0].as_ref())?;
        if !has_framework(&program) {
            return Err(RunError::UnknownRunner(format!(
                "`{}`",
                join_words(request.command)
            )));
        }
        let name = program
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let project = project_of(&program.canonicalize().unwrap_or(program.clone())).to_owned();
        let invocation = Invocation {
            program,
            arguments: request.arguments().to_owned(),
            folder: request.folder.to_owned(),
            environment: request.environment.clone(),
            ..Invocation::default()
        };
        Ok(Listing {
            tests: vec![Listed::new(name, invocation, Arc::new(ByStatus)).divisible(true)],
            workers: None,
            project,
            warnings: Vec::new(),
        })
    }

    fn advice(&self) -> &'static str {
        "check its filters"
    }
}

/// Its folder, or the one above if that is a folder of tests.
fn project_of(program: &Path) -> &Path {
    let folder = program.parent().unwrap_or(program);
    let is_of_tests = folder
        .file_name()
        .is_some_and(|name| is_test_folder(&name.to_string_lossy()));
    folder.parent().filter(|_| is_of_tests).unwrap_or(folder)
}
