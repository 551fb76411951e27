//! Finds fixtures, and the builds of real programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::Run;

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path under `fixtures/`.
pub fn fixture(path: &str) -> PathBuf {
    repository("fixtures").join(path)
}

/// The executable of a build such as `gzip-O0`, or the folder of `gzip-src`, made if need be.
pub fn real_program(build: &str) -> PathBuf {
    let script = Command::new(fixture("programs.sh")).arg(build).succeeds();
    script.stdout.trim_end().into()
}
