//! What is asked of every framework.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use pathlode_tracer::format::{Judgement, Status};
use pathlode_tracer::process::{Environment, Invocation};
use regex::bytes::Regex;

use crate::test::process;

/// How long an executable may take to list its cases.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) trait Framework: Sync {
    /// Whether an executable that has or imports this symbol is the framework's.
    fn is_shown_by(&self, symbol: &str) -> bool;

    /// The cases that its arguments choose. `None` if it does not say.
    fn list(&self, executable: &Executable) -> Option<Vec<ListedCase>>;

    /// Whether these arguments choose one case by its whole name, as a runner's discovery does.
    fn names_one_case(&self, arguments: &[OsString]) -> bool;

    /// What became of a case, if its output shows that it did not run to a result.
    fn unless_it_ran(&self, output: &[u8]) -> Option<Judgement>;

    /// The exit status of a process whose only case was skipped.
    fn skip_status(&self) -> u8 {
        0
    }

    /// Whether it would run several of its cases at once.
    fn runs_side_by_side(&self, _executable: &Executable) -> bool {
        false
    }
}

pub(super) struct ListedCase {
    pub name: String,
    /// All that the executable gets to run it.
    pub arguments: Vec<OsString>,
    pub is_disabled: bool,
}

/// An executable as its runner would start it.
pub(super) struct Executable<'a> {
    pub arguments: &'a [OsString],
    pub environment: &'a Environment,
    pub invocation: &'a dyn Fn(&[OsString]) -> Invocation,
    /// A file that it may write its answer to.
    pub report: &'a Path,
}

impl Executable<'_> {
    /// Its exit status and its stdout, when it gets these arguments instead.
    pub(super) fn ask(&self, arguments: &[OsString]) -> Option<(u8, String)> {
        let invocation = Invocation {
            splits_streams: true,
            ..(self.invocation)(arguments)
        };
        let ran = process::untraced(
            &invocation,
            &process::Within(PATIENCE),
            &AtomicBool::new(false),
        )
        .ok()?;
        let Status::Exited(code) = ran.status else {
            return None;
        };
        Some((code, String::from_utf8_lossy(&ran.output).into()))
    }

    /// The report that it writes when it gets these arguments instead.
    pub(super) fn ask_for_report(&self, arguments: &[OsString]) -> Option<String> {
        self.ask(arguments)?;
        let report = fs::read(self.report).ok()?;
        fs::remove_file(self.report).ok()?;
        Some(String::from_utf8_lossy(&report).into())
    }

    /// The path of the report behind `prefix`.
    pub(super) fn report_option(&self, prefix: &str) -> OsString {
        OsString::from_iter([prefix.as_ref(), self.report.as_os_str()])
    }
}

/// A pattern for a framework's output, in which `~` stands for blanks and colours.
pub(super) fn pattern(text: &str) -> Regex {
    let text = text.replace('~', r"(?: |\x1b\[[0-9;]*m|\x1b\(B)*");
    Regex::new(&format!("(?m-u){text}")).expect("the patterns are valid")
}

pub(super) fn missing() -> Judgement {
    Judgement::failed("the executable has no such case, so nothing ran")
}

pub(super) fn skipped() -> Judgement {
    Judgement::skipped("the case skipped itself")
}
