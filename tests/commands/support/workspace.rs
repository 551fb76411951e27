//! A temporary folder in which a test compiles programs and runs commands.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pathlode_tracer::sandbox::{Limits, Sandbox};
use tempfile::TempDir;

use super::{Finished, Row, Run, fixture, repository, rows};

/// A folder that is removed when the test ends.
pub struct Workspace {
    folder: TempDir,
}

impl Default for Workspace {
    fn default() -> Self {
        Self::new()
    }
}

impl Workspace {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { folder }
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root().join(name)
    }

    /// Writes a file and the folders above it, and returns its absolute path.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The rows of a CSV file.
    #[track_caller]
    pub fn rows(&self, name: impl AsRef<Path>) -> Vec<Row> {
        rows(&self.read(name))
    }

    /// Builds `source`, absolute or under `fixtures/`, with `-g` and `flags`, which are split at
    /// spaces. The result is named as the source's stem, in a folder of its own for each build.
    #[track_caller]
    pub fn compile(&self, compiler: &str, source: impl AsRef<Path>, flags: &str) -> PathBuf {
        let source = fixture("").join(source);
        let folder = tempfile::Builder::new()
            .prefix("build-")
            .tempdir_in(self.root());
        let program = folder.unwrap().keep().join(source.file_stem().unwrap());
        let mut command = self.command(compiler);
        command.arg("-g").arg(&source).arg("-o").arg(&program);
        command.args(flags.split_whitespace()).succeeds();
        program
    }

    /// Any program, to be run in this folder, with our commands first on its PATH.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = [commands_folder()]
            .into_iter()
            .chain(std::env::split_paths(&inherited));
        let mut command = Command::new(program);
        command
            .current_dir(self.root())
            .env("PATH", std::env::join_paths(path).unwrap());
        command.env(
            "XDG_CACHE_HOME",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"),
        );
        command.env("LC_ALL", "C").env("TZ", "UTC");
        command.env_remove("RUST_BACKTRACE");
        command
    }

    pub fn trace(&self) -> Command {
        self.command(commands_folder().join("trace"))
    }

    pub fn mine(&self) -> Command {
        self.command(commands_folder().join("mine"))
    }

    pub fn generate(&self) -> Command {
        self.command(commands_folder().join("generate"))
    }

    /// A bash script, in which a failure anywhere in a pipeline counts.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.command("bash");
        command.args(["-e", "-o", "pipefail", "-c", script]);
        command
    }

    /// A bash script in the sandbox, which may write only in this folder.
    pub fn confined(&self, script: &str) -> impl Run + use<> {
        let mut command = self.command("bash");
        let sandbox = Sandbox::new(self.root(), Limits::default()).unwrap();
        sandbox.confine(command.args(["-c", script]));
        (command, sandbox)
    }

    /// Writes the redundant suites `suites/gzip/suite.csv` and `suites/cflow/suite.csv`.
    pub fn make_suites(&self, tests: usize) {
        let mut command = self.command("python3");
        command
            .arg(repository("benches/make_suites.py"))
            .arg("suites");
        command.arg(format!("--tests={tests}")).succeeds();
    }
}

fn commands_folder() -> PathBuf {
    let this_test = std::env::current_exe().unwrap();
    this_test.ancestors().nth(2).unwrap().to_owned()
}

/// The sandbox must outlive the run.
impl Run for (Command, Sandbox) {
    fn finish(&mut self) -> Finished {
        self.0.finish()
    }
}
