//! Builds and runs a library's tests before they are written, and takes out what does not hold there.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use pathlode_miner::wording::counted;
use rayon::prelude::*;

use super::file::{Case, File};
use super::spell::Framework;
use crate::Result;
use crate::emit::c::check::{Build, Findings, SHIFTED, Trial};
use crate::emit::c::recipe::{absolute, placed_flags};
use crate::subjects::compiler::Compiler;

const SANITIZED: &str = "-O0 -fsanitize=address";
/// A test that gives one of these has broken a rule that the header states.
const FATAL: [&str; 4] = [
    "-Wnonnull",
    "-Wformat",
    "-Wmismatched-dealloc",
    "-Wmismatched-new-delete",
];
/// A crash ends all of GoogleTest, which is run again without that test, this often.
const CRASHES: usize = 3;

#[derive(Default)]
pub(super) struct Verified {
    pub findings: Findings,
    pub dropped: HashSet<String>,
    /// The tests that have lost a check.
    pub weakened: HashSet<String>,
    pub notes: Vec<String>,
}

impl File<'_> {
    pub(super) fn compiler(self) -> Result<Compiler> {
        Ok(if self.is_cpp() {
            self.library.c_compiler.for_cpp()?
        } else {
            self.library.compiler.clone()
        })
    }

    /// What follows the compiler's name to build the file `tests`. `place` spells each path.
    pub(super) fn arguments(
        self,
        compiler: &Compiler,
        tests: &Path,
        place: &dyn Fn(&Path) -> PathBuf,
    ) -> Vec<OsString> {
        let mut words = vec![tests.into()];
        words.extend(self.library.test_arguments(self.is_cpp(), place));
        words.extend(placed_flags(compiler, place).map(|it| it.0));
        let framework: &[&str] = if self.framework == Framework::GoogleTest {
            &["-lgtest_main", "-lgtest", "-pthread"]
        } else {
            &[]
        };
        words.extend(framework.iter().chain(&["-lm"]).map(OsString::from));
        words
    }

    fn try_at(
        self,
        level: &'static str,
        cases: &[Case],
        sandboxed: bool,
    ) -> Result<Result<Findings, String>> {
        let compiler = &self.compiler()?;
        let elsewhere = self
            .library
            .binary
            .as_ref()
            .is_none_or(|it| it.elf().mentions(&SHIFTED));
        let (trial, name) = (
            Trial {
                compiler,
                sandboxed,
                elsewhere,
            },
            format!("tests.{}", self.extension()),
        );
        let build = Build {
            file: &name,
            arguments: &|tests| self.arguments(compiler, tests, &absolute),
            fatal: &FATAL,
        };
        let mut crashed = Vec::new();
        loop {
            let render = |without: &[(String, &str)]| {
                let kept = cases
                    .iter()
                    .filter(|case| without.iter().chain(&crashed).all(|it| it.0 != case.name));
                self.text(&[], &Vec::from_iter(kept))
            };
            match trial.check(&build, &[level], render) {
                Ok(mut findings) => {
                    findings.failed_tests.extend(crashed);
                    return Ok(Ok(findings));
                }
                Err(cause) => match cause
                    .split_once("] Library.")
                    .filter(|_| crashed.len() < CRASHES)
                {
                    Some((_, test)) => crashed.push((format!("test_{}", test.trim()), level)),
                    None => return Ok(Err(cause)),
                },
            }
        }
    }

    /// Optimised, and with AddressSanitizer. Only the latter is built with GoogleTest, which is slow to compile.
    pub(super) fn verify(self, cases: &mut Vec<Case>, sandboxed: bool) -> Result<Verified> {
        let trial = Self {
            is_trial: true,
            ..self
        };
        let builds = [
            (
                "-O2",
                Self {
                    framework: Framework::Plain,
                    ..trial
                },
            ),
            (SANITIZED, trial),
        ];
        let builds = builds.par_iter().filter(|_| !cases.is_empty());
        let outcomes =
            builds.map(|(level, file)| Ok((level, file.try_at(level, cases, sandboxed)?)));
        let mut verified = Verified::default();
        for (level, outcome) in outcomes.collect::<Result<Vec<_>>>()? {
            match outcome {
                Ok(findings) => verified.findings.extend(findings),
                Err(cause) => verified.notes.push(format!("The tests could not be checked with {level}, and may need more flags in CFLAGS: {cause}")),
            }
        }
        let Findings {
            failed_checks,
            failed_tests,
            ..
        } = &verified.findings;
        let failed = Vec::from_iter(
            failed_tests
                .iter()
                .filter(|it| cases.iter().any(|case| case.name == it.0)),
        );
        verified.dropped = failed.iter().map(|it| it.0.clone()).collect();
        cases.retain(|it| !verified.dropped.contains(&it.name));
        if let Some((name, level)) = failed.first() {
            let tests = counted(verified.dropped.len(), "test");
            verified.notes.push(format!(
                "{tests} left out for failing once compiled, such as {name} at {level}"
            ));
        }
        let mut lost = 0;
        for Case { name, replayed, .. } in cases {
            let (before, mut numbers) = (replayed.notes.len(), 0..);
            replayed.notes.retain(|_| {
                numbers
                    .next()
                    .is_some_and(|it| !failed_checks.contains(&(name.clone(), it)))
            });
            lost += before - replayed.notes.len();
            verified
                .weakened
                .extend((before > replayed.notes.len()).then(|| name.clone()));
        }
        if lost > 0 {
            let checks = counted(lost, "check");
            verified.notes.push(format!("{checks} left out, for values that may depend on optimisation, addresses, the time or an id"));
        }
        Ok(verified)
    }
}
