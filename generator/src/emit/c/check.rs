//! Builds and runs the tests before they are written, to find what in them does not hold: at another
//! level of optimisation, at other addresses, at another time and under other ids.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch};

use crate::subjects::compiler::{Compiler, Said};

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// The processor's seconds that one test may take. The search gave it one.
const TEST_SECONDS: &str = "5";
/// A test that does not compile is left out and the rest are tried again, this often.
const ATTEMPTS: usize = 3;
/// What a function may ask that [`Trial::elsewhere`] answers otherwise.
pub(super) const SHIFTED: [&str; 19] = [
    "time",
    "gettimeofday",
    "clock",
    "clock_gettime",
    "timespec_get",
    "getpid",
    "getppid",
    "getpgrp",
    "gettid",
    "getuid",
    "geteuid",
    "getgid",
    "getegid",
    "getenv",
    "secure_getenv",
    "localtime",
    "localtime_r",
    "mktime",
    "getcwd",
];

/// What building and running has shown. Tests are named, and their checks numbered.
#[derive(Default)]
pub(super) struct Findings {
    pub failed_checks: BTreeSet<(String, usize)>,
    /// Each with the flag of the build in which it failed.
    pub failed_tests: Vec<(String, &'static str)>,
    /// The warnings that the tests' own lines give, such as `-Wunused-result`.
    pub warnings: BTreeSet<String>,
}

impl Findings {
    pub(super) fn extend(&mut self, other: Self) {
        self.failed_checks.extend(other.failed_checks);
        self.failed_tests.extend(other.failed_tests);
        self.warnings.extend(other.warnings);
    }
}

/// How a file of tests is built.
pub(super) struct Build<'a> {
    pub file: &'a str,
    /// The compiler's, for the file at a path.
    pub arguments: &'a dyn Fn(&Path) -> Vec<OsString>,
    /// The warnings for which a test is left out.
    pub fatal: &'a [&'a str],
}

#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub compiler: &'a Compiler,
    pub sandboxed: bool,
    /// Whether to link the functions that give another time and other ids.
    pub elsewhere: bool,
}

impl Trial<'_> {
    /// Tries the file that `render` gives without some tests, at each of `levels`. The error is what
    /// kept it from being built or run.
    pub(super) fn check(
        &self,
        build: &Build,
        levels: &[&'static str],
        render: impl Fn(&[(String, &str)]) -> String,
    ) -> Result<Findings, String> {
        let mut findings = Findings::default();
        for &level in levels {
            let mut attempts = 1..;
            let (built, ran) = loop {
                let usual = [
                    "-Wall",
                    "-Wextra",
                    "-Wno-error",
                    "-fdiagnostics-color=never",
                ];
                let flags = Vec::from_iter(level.split(' ').chain(usual));
                let outcome = self.build_and_run(build, &render(&findings.failed_tests), &flags);
                let built = match outcome.map_err(|error| error.to_string())? {
                    (built, Some(ran)) => break (built, ran),
                    (built, None) => built.text,
                };
                let is_error = |line: &&str| line.contains("error") || line.contains("undefined");
                let errors = Vec::from_iter(built.lines().filter(is_error));
                let places = Vec::from_iter(
                    errors
                        .iter()
                        .filter(|line| line.contains(" error: "))
                        .map(|line| place(line)),
                );
                if places.is_empty() || places.contains(&None) || attempts.next() == Some(ATTEMPTS)
                {
                    return Err(errors.first().unwrap_or(&"it failed").to_string());
                }
                let tests = places.into_iter().flatten();
                (findings.failed_tests).extend(tests.map(|(test, _)| (test.to_owned(), level)));
            };
            let is_ours =
                |line: &&str| place(line).is_some() || line.contains(&format!("/{}:", build.file));
            let option = |line: &str| {
                Some(format!(
                    "-W{}",
                    line.rsplit_once("[-W")?.1.split([']', '=']).next()?
                ))
            };
            for (line, option) in built
                .text
                .lines()
                .filter(is_ours)
                .filter_map(|it| Some((it, option(it)?)))
            {
                match place(line).filter(|_| build.fatal.contains(&&*option)) {
                    Some((test, _)) => findings.failed_tests.push((test.to_owned(), level)),
                    None => _ = findings.warnings.insert(option),
                }
            }
            if !ran.text.contains(" passed, ") {
                // GoogleTest says which test it begins.
                let begun = ran.text.lines().rfind(|line| line.starts_with("[ RUN "));
                return Err(begun
                    .or(ran.text.lines().last())
                    .unwrap_or("it did not end")
                    .to_owned());
            }
            for line in ran.text.lines() {
                // The subject may have left a line unfinished.
                if let Some((_, test)) = line.rsplit_once("FAILED ") {
                    findings.failed_tests.push((test.to_owned(), level));
                } else if let Some((test, Some(check))) = place(line) {
                    findings.failed_checks.insert((test.to_owned(), check));
                }
            }
        }
        Ok(findings)
    }

    /// What the compiler said, and what the tests did if they were built.
    pub(super) fn build_and_run(
        &self,
        build: &Build,
        text: &str,
        flags: &[&str],
    ) -> io::Result<(Said, Option<Said>)> {
        let (compiler, scratch, work) = (self.compiler, Scratch::new()?, Scratch::new()?);
        let [tests, shim, program] =
            [build.file, "elsewhere.c", "tests"].map(|it| scratch.path().join(it));
        fs::write(&tests, text)?;
        let mut arguments = (build.arguments)(&tests);
        if self.elsewhere {
            fs::write(&shim, include_str!("elsewhere.c"))?;
            // The tests may be C++.
            let object = shim.with_extension("o");
            let c = Compiler::new(compiler.interrupt.clone()).map_err(io::Error::other)?;
            c.run([
                "-c".as_ref(),
                "-fPIC".as_ref(),
                "-w".as_ref(),
                shim.as_os_str(),
                "-o".as_ref(),
                object.as_os_str(),
            ])?;
            arguments.push(object.into());
        }
        arguments.extend(flags.iter().map(OsString::from));
        arguments.extend(["-o".into(), program.clone().into()]);
        let built = compiler.run(arguments)?;
        if !built.succeeded {
            return Ok((built, None));
        }
        let mut limits = Limits::default();
        limits.time = Some(TIME_LIMIT);
        let sandbox = self.sandboxed.then(|| Sandbox::new(work.path(), limits));
        let sandbox = sandbox
            .transpose()
            .map_err(|cause| io::Error::new(io::ErrorKind::Unsupported, cause))?;
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", "ulimit -t $1; exec \"$0\""])
            .arg(program)
            .arg(TEST_SECONDS);
        let libraries = std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH");
        command.current_dir(work.path()).env_clear().envs(libraries);
        command
            .env("TZ", "ELSE-5:37")
            .env("ASAN_OPTIONS", "print_legend=0:detect_leaks=0");
        match &sandbox {
            Some(sandbox) => sandbox.confine(&mut command),
            None => _ = command.process_group(0),
        }
        let ran = compiler.wait_for(&mut command, &work)?;
        Ok((built, Some(ran)))
    }
}

/// The directive that makes messages about the following lines name a test, and one of its checks.
pub(super) fn label(test: &str, check: Option<usize>) -> String {
    let check = check.map(|check| check.to_string()).unwrap_or_default();
    format!("#line 1 \"@@{test}@{check}\"")
}

fn place(message: &str) -> Option<(&str, Option<usize>)> {
    let (test, rest) = message.split_once("@@")?.1.split_once('@')?;
    Some((test, rest.split(':').next()?.parse().ok()))
}
