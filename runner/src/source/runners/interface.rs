//! What is asked of every runner.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use pathlode_tracer::process::Environment;
use pathlode_tracer::record::find_program;
use pathlode_tracer::suite::join_words;

use crate::error::{Result, RunError, cannot};
use crate::source::listed::Listing;
use crate::source::options::given;

/// So many of the last lines of a runner that failed are shown.
const LINES_SHOWN: usize = 60;

pub(in crate::source) trait Runner: Sync {
    /// `name` is the file name of the program.
    fn is_started_by(&self, name: &str, arguments: &[OsString]) -> bool;

    /// The tests that the command would run. None of them runs.
    fn list(&self, request: &Request) -> Result<Listing>;

    /// What to check if it lists none.
    fn advice(&self) -> &'static str;
}

/// The user's command, where they gave it.
pub(in crate::source) struct Request<'a> {
    pub command: &'a [OsString],
    pub folder: &'a Path,
    pub environment: Arc<Environment>,
    /// Lasts as long as the plan.
    pub scratch: &'a Path,
}

impl Request<'_> {
    pub(super) fn arguments(&self) -> &[OsString] {
        &self.command[1..]
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.environment.get(&OsString::from(name))?.to_str()
    }

    /// The runner, without arguments.
    pub(super) fn runner(&self) -> Result<Command> {
        let mut command = Command::new(find_program(self.command[0].as_ref())?);
        command.stdin(Stdio::null());
        Ok(command)
    }

    pub(super) fn run(&self, command: &mut Command) -> Result<Output> {
        command
            .output()
            .map_err(cannot("run", self.command[0].as_ref()))
    }

    /// Its stdout, if it succeeds.
    pub(super) fn ask(&self, command: &mut Command) -> Result<String> {
        let output = self.run(command)?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into()),
            false => Err(self.failure(&[output.stdout, output.stderr].concat())),
        }
    }

    pub(super) fn failure(&self, output: &[u8]) -> RunError {
        let text = String::from_utf8_lossy(output);
        let lines = Vec::from_iter(
            text.lines()
                .filter(|line| !line.starts_with("{\"reason\":")),
        );
        let last = lines[lines.len().saturating_sub(LINES_SHOWN)..].iter();
        let said = String::from_iter(last.map(|line| format!("\n  {line}")));
        RunError::Listing {
            command: join_words(self.command),
            said: if said.is_empty() {
                said
            } else {
                format!(":{said}")
            },
        }
    }

    pub(super) fn unreadable(&self, cause: impl Display) -> RunError {
        RunError::UnreadableListing(join_words(self.command), cause.to_string())
    }

    /// Fails if one of these options is given.
    pub(super) fn refuse(&self, options: &[&str], remedy: &'static str) -> Result<()> {
        let runner = Path::new(&self.command[0])
            .file_name()
            .unwrap_or_default()
            .display();
        let refusal = |option| {
            Err(RunError::Unsupported(
                format!("{runner}'s {option}"),
                remedy,
            ))
        };
        given(self.arguments(), options).map_or(Ok(()), refusal)
    }
}
