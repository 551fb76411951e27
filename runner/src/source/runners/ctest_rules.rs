//! The properties of a CTest test, and the verdict that follows from them.
//!
//! The order in which they apply is that of `cmCTestRunTest::EndTest`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use pathlode_tracer::format::{Judgement, Status, Verdict};
use pathlode_tracer::process::Invocation;
use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::cmake_regex::compile;
use crate::source::options::value;
use crate::test::{Ran, Rules, Settled};

/// A test as ctest's JSON has it.
#[derive(Deserialize)]
pub(super) struct Described {
    pub name: String,
    /// Empty if ctest does not find the executable.
    #[serde(default)]
    pub command: Vec<String>,
    #[serde(default)]
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

pub(super) fn parse(output: &str) -> serde_json::Result<Vec<Described>> {
    #[derive(Deserialize)]
    struct Document {
        tests: Vec<Described>,
    }
    // ctest and the project's own scripts may print before and after it.
    let start = output.rfind("\n{\n").unwrap_or(0);
    let document = Document::deserialize(&mut serde_json::Deserializer::from_str(&output[start..]));
    Ok(document?.tests)
}

impl Described {
    fn get(&self, name: &str) -> &Value {
        let found = self
            .properties
            .iter()
            .find(|property| property.name == name);
        found.map_or(&Value::Null, |property| &property.value)
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.get(name).as_str()
    }

    pub(super) fn texts(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        texts(self.get(name))
    }

    pub(super) fn number(&self, name: &str) -> Option<f64> {
        self.get(name).as_f64()
    }

    pub(super) fn is_on(&self, name: &str) -> bool {
        self.get(name) == true
    }
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

/// What ctest's command line says of all tests.
pub(super) struct Settings {
    pub timeout: Option<Duration>,
    pub repetition: Option<Repetition>,
    /// The command that lists the tests.
    pub listing: (PathBuf, Vec<OsString>),
}

/// ctest's `--repeat`: its mode, and the most attempts.
pub(super) struct Repetition(String, u32);

impl Repetition {
    pub(super) fn asked_for(arguments: &[OsString]) -> Option<Self> {
        let older = || Some(("until-fail", value(arguments, &["--repeat-until-fail"])?));
        let (mode, count) = value(arguments, &["--repeat"])
            .and_then(|it| it.split_once(':'))
            .or_else(older)?;
        Some(Self(mode.to_owned(), count.parse().ok()?))
    }
}

struct Expressions(Vec<(String, Option<Regex>)>);

impl Expressions {
    fn new(list: &Value) -> Self {
        Self(
            texts(list)
                .map(|text| (text.to_owned(), compile(text)))
                .collect(),
        )
    }

    fn matching(&self, output: &[u8]) -> Option<&str> {
        let matches = |regex: &Option<Regex>| regex.as_ref().is_some_and(|it| it.is_match(output));
        self.0.iter().find(|it| matches(&it.1)).map(|it| &*it.0)
    }
}

pub(super) struct CTestRules {
    name: String,
    settings: Arc<Settings>,
    timeout: Option<Duration>,
    later_timeout: Option<(Duration, Expressions)>,
    required_files: Vec<String>,
    will_fail: bool,
    skip_status: Option<f64>,
    passing: Expressions,
    failing: Expressions,
    skipping: Expressions,
}

impl CTestRules {
    pub(super) fn new(test: &Described, settings: Arc<Settings>) -> Self {
        let seconds = |value: &Value| Duration::try_from_secs_f64(value.as_f64()?).ok();
        let later = test.get("TIMEOUT_AFTER_MATCH");
        Self {
            name: test.name.clone(),
            timeout: seconds(test.get("TIMEOUT"))
                .or(settings.timeout)
                .filter(|it| !it.is_zero()),
            later_timeout: seconds(&later["timeout"])
                .map(|limit| (limit, Expressions::new(&later["regex"]))),
            settings,
            required_files: test.texts("REQUIRED_FILES").map(str::to_owned).collect(),
            will_fail: test.is_on("WILL_FAIL"),
            skip_status: test.number("SKIP_RETURN_CODE"),
            passing: Expressions::new(test.get("PASS_REGULAR_EXPRESSION")),
            failing: Expressions::new(test.get("FAIL_REGULAR_EXPRESSION")),
            skipping: Expressions::new(test.get("SKIP_REGULAR_EXPRESSION")),
        }
    }

    /// Whether the test passes just if each of its cases would.
    pub(super) fn judges_parts(&self) -> bool {
        !self.will_fail && self.passing.0.is_empty()
    }

    /// An earlier test may have built the executable.
    fn command_by_now(&self) -> Option<Vec<String>> {
        let (ctest, arguments) = &self.settings.listing;
        let output = Command::new(ctest).args(arguments).output().ok()?;
        let tests = parse(&String::from_utf8_lossy(&output.stdout)).ok()?;
        let test = tests.into_iter().find(|test| test.name == self.name)?;
        Some(test.command).filter(|command| !command.is_empty())
    }
}

impl Rules for CTestRules {
    fn begin(&self, invocation: &mut Invocation, _: u32, _: &AtomicBool) -> Result<(), Settled> {
        let not_run =
            |cause: &str| Settled::from(Judgement::failed(format_args!("not run: {cause}")));
        if let Some(file) = self
            .required_files
            .iter()
            .find(|file| !invocation.folder.join(file).exists())
        {
            return Err(not_run(&format!("the required file {file} is missing")));
        }
        if invocation.program.as_os_str().is_empty() {
            let command = self.command_by_now();
            let command = command.ok_or_else(|| {
                not_run("ctest does not find its executable; build it, or give ctest -C")
            })?;
            invocation.program = command[0].clone().into();
            invocation.arguments = command[1..].iter().map(Into::into).collect();
        }
        Ok(())
    }

    fn terms(&self, invocation: &Invocation) -> Option<String> {
        let later = self.later_timeout.as_ref();
        let lists = [&self.passing, &self.failing, &self.skipping]
            .into_iter()
            .chain(later.map(|it| &it.1));
        let expressions =
            Vec::from_iter(lists.map(|it| Vec::from_iter(it.0.iter().map(|it| &it.0))));
        let has_files = (self.required_files.iter()).all(|it| invocation.folder.join(it).exists());
        let repetition = self.settings.repetition.as_ref().map(|it| (&it.0, it.1));
        let limits = (self.timeout, later.map(|it| it.0), repetition);
        Some(format!(
            "{:?}",
            (
                expressions,
                has_files,
                limits,
                self.will_fail,
                self.skip_status
            )
        ))
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    fn timeout_after(&self, lines: &[u8]) -> Option<Duration> {
        let (limit, expressions) = self.later_timeout.as_ref().filter(|_| !lines.is_empty())?;
        expressions.matching(&by_lines(lines)).map(|_| *limit)
    }

    fn judge(&self, ran: &mut Ran) -> Judgement {
        let Status::Exited(code) = ran.status else {
            return Judgement::failed(ran.status);
        };
        let is_read = [&self.passing, &self.failing, &self.skipping]
            .iter()
            .any(|it| !it.0.is_empty());
        let output = if is_read {
            by_lines(&ran.output)
        } else {
            Vec::new()
        };
        if self.skip_status == Some(code.into()) {
            return Judgement::skipped(format_args!("exit status {code} is its SKIP_RETURN_CODE"));
        } else if let Some(expression) = self.skipping.matching(&output) {
            return Judgement::skipped(format_args!("its output matches `{expression}`"));
        }
        let fault = match (self.failing.matching(&output), self.passing.0.first()) {
            (Some(expression), _) => Some(format!("its output matches `{expression}`")),
            (_, Some((first, _))) => (self.passing.matching(&output).is_none())
                .then(|| format!("its output does not match `{first}`")),
            _ => (code != 0).then(|| ran.status.to_string()),
        };
        match (fault, self.will_fail) {
            (None, false) | (Some(_), true) => Judgement::passed(),
            (Some(fault), false) => Judgement::failed(fault),
            (None, true) => Judgement::failed("it passed, but has WILL_FAIL"),
        }
    }

    fn tries_again(&self, attempts: u32, status: Status, judgement: &Judgement) -> bool {
        let repetition = self
            .settings
            .repetition
            .as_ref()
            .filter(|it| attempts < it.1);
        repetition.is_some_and(|Repetition(mode, _)| match &**mode {
            "until-fail" => judgement.verdict == Verdict::Passed,
            "until-pass" => judgement.verdict != Verdict::Passed,
            _ => status == Status::TimedOut,
        })
    }
}

/// The output as ctest keeps it: a NUL ends a line too, and each line ends in a line feed alone.
fn by_lines(output: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(output.len() + 1);
    for mut line in output.split_inclusive(|byte| b"\n\0".contains(byte)) {
        while let [rest @ .., b'\n' | b'\r' | 0] = line {
            line = rest;
        }
        text.extend(line.iter().chain(b"\n"));
    }
    text
}
