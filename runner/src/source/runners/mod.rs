//! Asks a test runner for its tests, and judges each as it would. One file a runner.

mod automake;
mod cargo;
mod cmake_regex;
mod ctest;
mod ctest_rules;
mod doc_tests;
mod executable;
mod interface;
mod meson;
mod stand_in;
mod tap;

use std::ffi::OsString;

pub(super) use interface::Request;
use interface::Runner;

const RUNNERS: [&dyn Runner; 4] = [
    &ctest::CTest,
    &meson::Meson,
    &automake::Automake,
    &cargo::Cargo,
];

fn find(command: &[OsString]) -> Option<&'static dyn Runner> {
    let (program, arguments) = command.split_first()?;
    let name = std::path::Path::new(program).file_name()?.to_str()?;
    RUNNERS
        .into_iter()
        .find(|runner| runner.is_started_by(name, arguments))
}

/// Any other command must be a framework's executable.
pub(super) fn of(command: &[OsString]) -> &'static dyn Runner {
    find(command).unwrap_or(&executable::Executable)
}

/// Whether `command` starts a runner that lists its tests.
pub fn is_runner(command: &[OsString]) -> bool {
    find(command).is_some()
}
