//! Finds the commands that build the tests, and leaves out of them what does not hold there.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use pathlode_miner::wording::counted;
use rayon::prelude::*;

use super::check::{self, Findings, SHIFTED, Trial};
use super::identifiers::Identifiers;
use super::recipe::{Linking, Recipe, absolute};
use super::{Case, TestFile};
use crate::subjects::function::observation::{Check, Expected};
use crate::subjects::function::{Failure, Interface, Source};

/// Builds that take longer are not made again with another compiler.
const QUICK: Duration = Duration::from_secs(10);

/// What the latest search of one function found.
pub(super) struct Tested {
    pub interface: Interface,
    pub is_builtin: bool,
    pub tests: Vec<Case>,
    /// Each with the name of its program.
    pub failures: Vec<(String, Failure)>,
}

pub(super) struct Verified {
    pub file: TestFile,
    /// Together they run every test.
    pub recipes: Vec<Recipe>,
    /// The names of the tests that were left out.
    pub dropped: HashSet<String>,
    /// Those that have lost a check.
    pub weakened: HashSet<String>,
    pub notes: Vec<String>,
}

impl Verified {
    /// The one of the recipes that runs a test of `unit`.
    pub(super) fn recipe_that_runs(&self, unit: &Path, uses_subject: bool) -> Option<&Recipe> {
        let includes = |wanted: Option<&Path>| {
            let mut recipes = self.recipes.iter();
            recipes.find(|recipe| recipe.included.as_ref().map(|(file, _)| &**file) == wanted)
        };
        (includes(None).filter(|_| !uses_subject)).or_else(|| includes(Some(unit)))
    }

    /// How to build another file with a test of `unit`.
    pub(super) fn recipe_for(&self, unit: &Path) -> Recipe {
        let is_its =
            |recipe: &&Recipe| (recipe.included.as_ref()).is_some_and(|(file, _)| file == unit);
        let known = self.recipes.iter().find(is_its).or(self.recipes.first());
        Recipe {
            included: Some((unit.to_owned(), None)),
            linking: known.map_or(Linking::OneFile, |recipe| recipe.linking),
        }
    }
}

/// One build of the tests: the ways to try, and the levels of optimisation.
type Build = (Vec<Recipe>, &'static [&'static str]);

pub(super) fn verify(
    source: &Source,
    identifiers: &mut Identifiers,
    sandboxed: bool,
    functions: &mut [Tested],
) -> Verified {
    let builds = builds(source, functions);
    for (recipes, _) in builds.iter().filter(|_| !source.is_c_file()) {
        if let Some((file, _)) = recipes.first().and_then(|first| first.included.as_ref()) {
            identifiers.read(source, file);
        }
    }
    let mut cases = functions
        .iter()
        .flat_map(|function| &function.tests)
        .peekable();
    let has_tests = cases.peek().is_some();
    let elsewhere = cases.any(|case| !case.observation.asked.is_empty());
    let trial = Trial {
        compiler: &source.compiler,
        sandboxed,
        elsewhere,
    };
    let render = |without: &[(String, &str)]| {
        let mut file = TestFile {
            is_labelled: true,
            ..TestFile::default()
        };
        add_all(&mut file, functions, |case| {
            without.iter().all(|(name, _)| *name != case.name)
        });
        file.finish("", &[], identifiers)
    };
    let check = |(recipes, levels): &Build| {
        let mut first_cause = None;
        for recipe in recipes.iter().filter(|_| has_tests) {
            match recipe.try_with(trial, source, levels, render) {
                Ok(findings) => return (recipe.clone(), Ok(findings)),
                Err(cause) => _ = first_cause.get_or_insert(cause),
            }
        }
        (
            recipes[0].clone(),
            first_cause.map_or(Ok(Findings::default()), Err),
        )
    };
    let started = Instant::now();
    let (recipes, mut outcomes): (Vec<Recipe>, Vec<_>) = builds.par_iter().map(check).unzip();

    // Another compiler has warnings of its own, and makes something else of undefined behaviour.
    let compiler = &source.compiler.rival();
    let worked = recipes
        .iter()
        .zip(&outcomes)
        .filter(|(_, outcome)| has_tests && outcome.is_ok() && started.elapsed() < QUICK);
    let worked = Vec::from_iter(worked.map(|(recipe, _)| recipe));
    let rival = Trial { compiler, ..trial };
    let again = |recipe: &&Recipe| {
        recipe
            .try_with(rival, source, &["-O2"], render)
            .ok()
            .map(Ok)
    };
    outcomes.extend(worked.par_iter().filter_map(again).collect::<Vec<_>>());

    let (mut all, mut causes) = (Findings::default(), Vec::new());
    for outcome in outcomes {
        match outcome {
            Ok(findings) => all.extend(findings),
            Err(cause) => causes.push(cause),
        }
    }
    let (dropped_checks, weakened) = prune(functions, &all, causes.is_empty());
    let dropped: HashSet<String> = all
        .failed_tests
        .iter()
        .map(|(name, _)| name.clone())
        .collect();
    let mut file = TestFile {
        warnings: all.warnings,
        ..TestFile::default()
    };
    add_all(&mut file, functions, |case| !dropped.contains(&case.name));

    let mut notes = Vec::new();
    if let Some(cause) = causes.first() {
        let (failed, all) = (causes.len(), counted(builds.len(), "command"));
        notes.push(format!("{failed} of the {all} in tests.c could not be checked, and may need more flags in CFLAGS: {cause}"));
    }
    if let Some((name, level)) = all.failed_tests.first() {
        let tests = counted(dropped.len(), "test");
        notes.push(format!(
            "{tests} left out for failing once compiled, such as {name} at {level}"
        ));
    }
    if dropped_checks > 0 {
        let checks = counted(dropped_checks, "check");
        notes.push(format!("{checks} left out, for values that may depend on optimisation, addresses, the time or an id"));
    }
    Verified {
        file,
        recipes,
        dropped,
        weakened,
        notes,
    }
}

impl Recipe {
    fn try_with(
        &self,
        trial: Trial,
        source: &Source,
        levels: &[&'static str],
        render: impl Fn(&[(String, &str)]) -> String,
    ) -> Result<Findings, String> {
        let arguments = &|tests: &Path| self.arguments(source, tests, &absolute);
        trial.check(
            &check::Build {
                file: "tests.c",
                arguments,
                fatal: &[],
            },
            levels,
            render,
        )
    }
}

fn add_all(file: &mut TestFile, functions: &[Tested], is_wanted: impl Fn(&Case) -> bool) {
    for function in functions {
        for case in function.tests.iter().filter(|case| is_wanted(case)) {
            file.add(&function.interface, case, function.is_builtin);
        }
    }
}

/// The builds that reach every test. It numbers the tests' source files, if they are several.
fn builds(source: &Source, functions: &mut [Tested]) -> Vec<Build> {
    const BOTH: &[&str] = &["-O0", "-O2"];
    let units: BTreeSet<PathBuf> = functions
        .iter()
        .map(|it| it.interface.unit.clone())
        .collect();
    let part = |unit: &PathBuf| {
        units
            .iter()
            .position(|it| it == unit)
            .map(|at| at + 1)
            .filter(|_| units.len() > 1)
    };
    let (mut file, mut static_units) = (TestFile::default(), BTreeSet::new());
    for function in functions {
        for case in &mut function.tests {
            case.part = part(&function.interface.unit);
            if file.add(&function.interface, case, function.is_builtin) {
                static_units.insert(function.interface.unit.clone());
            }
        }
    }
    let mut alone = Recipe::candidates(source, None);
    alone.retain(|_| file.standalone > 0 || file.tests.is_empty());
    // A single file is checked at one level apart from its tests, and at the other within them.
    let is_single = source.is_c_file() && units.len() == 1 && !alone.is_empty();
    let included = units.iter().filter_map(|unit| {
        let levels = match static_units.contains(unit) || alone.is_empty() {
            true => BOTH,
            false => is_single.then_some(&BOTH[1..])?,
        };
        Some((
            Recipe::candidates(source, Some((unit.clone(), part(unit)))),
            levels,
        ))
    });
    let mut builds = Vec::from_iter(included);
    if !alone.is_empty() {
        builds.insert(0, (alone, if is_single { &BOTH[..1] } else { BOTH }));
    }
    builds
}

/// Takes out the checks that failed, and all those of a test that asks something changeable, unless
/// it `was_checked` with other answers. Says how many, and of which tests.
fn prune(
    functions: &mut [Tested],
    findings: &Findings,
    was_checked: bool,
) -> (usize, HashSet<String>) {
    let (mut dropped, mut weakened) = (0, HashSet::new());
    for Case {
        name, observation, ..
    } in functions
        .iter_mut()
        .flat_map(|function| &mut function.tests)
    {
        let is_settled = |asked: &String| was_checked && SHIFTED.contains(&&**asked);
        let is_steady = observation.asked.iter().all(is_settled);
        let (before, mut numbers) = (observation.checks.len(), 0..);
        let mut holds = || {
            (numbers.next()).is_some_and(|it| !findings.failed_checks.contains(&(name.clone(), it)))
        };
        // What lies behind a pointer is checked only while the pointer is.
        let mut lost: Vec<Check> = Vec::new();
        observation.checks.retain(|check| {
            let is_behind = |pointer: &Check| {
                pointer.output == check.output && check.path.starts_with(&pointer.path)
            };
            let is_kept = holds() && is_steady && !lost.iter().any(is_behind);
            lost.extend((!is_kept && check.expected == Expected::NotNull).then(|| check.clone()));
            is_kept
        });
        dropped += before - observation.checks.len();
        weakened.extend((before > observation.checks.len()).then(|| name.clone()));
    }
    (dropped, weakened)
}
