//! Splits the executable of a test framework into its cases. One file a framework.

mod catch2;
mod doctest;
mod googletest;
mod interface;
mod libtest;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use pathlode_binary::Elf;
use pathlode_tracer::format::{Judgement, Status, Verdict};
use pathlode_tracer::process::Invocation;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::listed::{Listed, Parts};
use crate::test::{Ran, Rules, Settled};
use interface::{Executable, Framework};
pub(super) use libtest::{listed_names, reported};

const FRAMEWORKS: [&dyn Framework; 4] = [
    &googletest::GoogleTest,
    &catch2::Catch2,
    &doctest::Doctest,
    &libtest::Libtest,
];

#[derive(Default)]
pub(super) enum Split {
    #[default]
    Whole,
    /// It has a framework, and did not answer.
    Unlisted,
    /// The runner has split it already.
    OneCase(Invocation, Arc<dyn Rules>),
    Cases {
        cases: Vec<Case>,
        side_by_side: bool,
    },
}

pub(super) struct Case {
    pub name: String,
    pub invocation: Invocation,
    pub rules: Arc<dyn Rules>,
    pub is_disabled: bool,
}

fn framework_of(executable: &Path) -> Option<&'static dyn Framework> {
    let elf = Elf::open(executable).ok()?;
    elf.find_in_names(|symbol| FRAMEWORKS.into_iter().find(|it| it.is_shown_by(symbol)))
}

pub(super) fn has_framework(executable: &Path) -> bool {
    framework_of(executable).is_some()
}

/// One for each test.
pub(super) fn split(tests: &[Listed], scratch: &Path) -> Vec<Split> {
    let parts = Vec::from_iter(
        tests
            .iter()
            .map(|test| test.parts.as_ref().filter(|_| !test.is_disabled)),
    );
    let executables = FxHashSet::from_iter(parts.iter().flatten().map(|it| &it.executable));
    let frameworks =
        FxHashMap::from_par_iter(executables.into_par_iter().map(|it| (it, framework_of(it))));
    let splits = parts.par_iter().enumerate().map(|(number, parts)| {
        let report = scratch.join(format!("cases-{number}"));
        Some(split_one(
            (*parts)?,
            frameworks[&(*parts)?.executable]?,
            &report,
        ))
    });
    splits.map(Option::unwrap_or_default).collect()
}

fn split_one(parts: &Parts, framework: &'static dyn Framework, report: &Path) -> Split {
    let whole = &parts.invocation;
    let (leading, arguments) = whole.arguments.split_at(parts.leading);
    let invocation = |arguments: &[_]| Invocation {
        arguments: [leading, arguments].concat(),
        is_case: whole.folder.join(&whole.program) == parts.executable,
        ..whole.clone()
    };
    let rules: Arc<dyn Rules> = Arc::new(CaseRules(parts.rules.clone(), framework));
    if !parts.are_bare && framework.names_one_case(arguments) {
        return Split::OneCase(invocation(arguments), rules);
    }
    let executable = Executable {
        arguments,
        environment: &whole.environment,
        invocation: &invocation,
        report,
    };
    match framework.list(&executable) {
        None => Split::Unlisted,
        Some(cases) if cases.is_empty() && !parts.are_bare => {
            Split::OneCase(whole.clone(), Arc::new(Caseless(parts.rules.clone())))
        }
        Some(cases) => Split::Cases {
            cases: Vec::from_iter(cases.into_iter().map(|case| Case {
                name: case.name,
                invocation: invocation(&case.arguments),
                rules: rules.clone(),
                is_disabled: case.is_disabled,
            })),
            side_by_side: framework.runs_side_by_side(&executable),
        },
    }
}

/// The runner's rules. Where they see a pass, the framework says whether the case ran.
struct CaseRules(Arc<dyn Rules>, &'static dyn Framework);

impl Rules for CaseRules {
    fn begin(
        &self,
        invocation: &mut Invocation,
        round: u32,
        interrupt: &AtomicBool,
    ) -> Result<(), Settled> {
        self.0.begin(invocation, round, interrupt)
    }

    fn timeout(&self) -> Option<Duration> {
        self.0.timeout()
    }

    fn terms(&self, invocation: &Invocation) -> Option<String> {
        self.0.terms(invocation)
    }

    fn timeout_after(&self, lines: &[u8]) -> Option<Duration> {
        self.0.timeout_after(lines)
    }

    fn judge(&self, ran: &mut Ran) -> Judgement {
        let judgement = self.0.judge(ran);
        let is_open = judgement.verdict == Verdict::Passed
            || ran.status == Status::Exited(self.1.skip_status()) && self.1.skip_status() != 0;
        let said = is_open.then(|| self.1.unless_it_ran(&ran.output)).flatten();
        said.unwrap_or(judgement)
    }

    fn tries_again(&self, attempts: u32, status: Status, judgement: &Judgement) -> bool {
        self.0.tries_again(attempts, status, judgement)
    }
}

/// For an executable whose filter leaves it nothing to run, and that therefore has not passed.
struct Caseless(Arc<dyn Rules>);

impl Rules for Caseless {
    fn terms(&self, invocation: &Invocation) -> Option<String> {
        self.0.terms(invocation)
    }

    fn timeout(&self) -> Option<Duration> {
        self.0.timeout()
    }

    fn judge(&self, ran: &mut Ran) -> Judgement {
        match self.0.judge(ran) {
            passed if passed.verdict == Verdict::Passed => {
                Judgement::skipped("it has no case to run")
            }
            other => other,
        }
    }
}
