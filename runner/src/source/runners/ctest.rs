//! CTest, which prints its tests and their properties with `--show-only=json-v1`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pathlode_tracer::process::{Environment, Invocation};
use rustc_hash::FxHashMap;

use super::ctest_rules::{CTestRules, Described, Repetition, Settings, parse};
use super::interface::{Request, Runner};
use crate::error::{Result, RunError, cannot};
use crate::plan::Constraints;
use crate::source::listed::{Listed, Listing};
use crate::source::options::{given, value, with, workers};

pub(super) struct CTest;

impl Runner for CTest {
    fn is_started_by(&self, name: &str, _: &[OsString]) -> bool {
        ["ctest", "ctest3"].contains(&name)
    }

    fn list(&self, request: &Request) -> Result<Listing> {
        refuse_what_no_list_shows(request)?;
        let arguments = request.arguments();
        if let Some(folder) = value(arguments, &["--test-dir"]) {
            fs::read_dir(folder).map_err(cannot("open the build folder", folder.as_ref()))?;
        }
        let listing = with(arguments, ["--show-only=json-v1"]);
        let mut runner = request.runner()?;
        let text = request.ask(runner.args(&listing))?;
        let described = parse(&text).map_err(|cause| request.unreadable(cause))?;

        let named = value(arguments, &["--test-dir"]).map(|folder| request.folder.join(folder));
        let first = described
            .first()
            .and_then(|test| test.text("WORKING_DIRECTORY"))
            .map(PathBuf::from);
        let by_preset = first.filter(|_| given(arguments, &["--preset"]).is_some());
        let build = named.or(by_preset).unwrap_or(request.folder.into());
        let seconds = |text: &str| {
            Duration::try_from_secs_f64(text.trim().parse().ok()?)
                .ok()
                .filter(|it| !it.is_zero())
        };
        let configured = || seconds(&setting(&build, "DartConfiguration.tcl", "TimeOut:")?);
        let settings = Arc::new(Settings {
            timeout: value(arguments, &["--timeout"])
                .and_then(seconds)
                .or_else(configured),
            repetition: Repetition::asked_for(arguments),
            listing: (runner.get_program().into(), listing),
        });
        let mut environment = Environment::clone(&request.environment);
        environment.insert("CTEST_INTERACTIVE_DEBUG_MODE".into(), "1".into());
        let (environment, constraints) = (Arc::new(environment), constraints(&described));
        let tests = described
            .into_iter()
            .zip(constraints)
            .map(|(test, constraints)| {
                let mut words = test.command.iter().map(OsString::from);
                let invocation = Invocation {
                    program: words.next().unwrap_or_default().into(),
                    arguments: words.collect(),
                    folder: build.join(test.text("WORKING_DIRECTORY").unwrap_or_default()),
                    environment: environment_of(&test, &environment),
                    ..Invocation::default()
                };
                let rules = CTestRules::new(&test, settings.clone());
                let is_divisible = rules.judges_parts() && !constraints.is_fixture;
                let listed = Listed {
                    is_disabled: test.is_on("DISABLED"),
                    constraints,
                    ..Listed::new(test.name, invocation, Arc::new(rules))
                };
                if is_divisible {
                    listed.divisible(false)
                } else {
                    listed
                }
            });
        let source = |folder| setting(folder, "CMakeCache.txt", "CMAKE_HOME_DIRECTORY:INTERNAL=");
        let custom = fs::read_to_string(build.join("CTestCustom.cmake")).unwrap_or_default();
        let hooks = ["CTEST_CUSTOM_PRE_TEST", "CTEST_CUSTOM_POST_TEST"]
            .into_iter()
            .filter(|it| custom.contains(it));
        Ok(Listing {
            tests: tests.collect(),
            workers: workers(
                value(arguments, &["-j", "--parallel"])
                    .or(request.variable("CTEST_PARALLEL_LEVEL")),
            ),
            project: build
                .ancestors()
                .find_map(source)
                .map_or(build.clone(), PathBuf::from),
            warnings: hooks
                .map(|hook| format!("the commands of {hook} are not run; make them a fixture"))
                .collect(),
        })
    }

    fn advice(&self) -> &'static str {
        "check that --test-dir names the build folder, and check the filters"
    }
}

fn refuse_what_no_list_shows(request: &Request) -> Result<()> {
    let dashboard = [
        "-T",
        "--test-action",
        "-D",
        "--dashboard",
        "-M",
        "--test-model",
        "-S",
        "-SP",
        "--script",
        "--build-and-test",
    ];
    request.refuse(&dashboard, "leave it out, so that ctest only runs tests")?;
    request.refuse(&["--output-junit"], "give trace --junit instead")?;
    request.refuse(
        &["--resource-spec-file"],
        "keep such tests apart with RESOURCE_LOCK",
    )?;
    let presets = ["CMakePresets.json", "CMakeUserPresets.json"]
        .map(|name| fs::read_to_string(name).unwrap_or_default());
    let is_plain = |text: &String| {
        let includes = serde_json::from_str::<serde_json::Value>(text)
            .is_ok_and(|it| it.get("include").is_some());
        !includes
            && !["environment", "timeout", "repeat"]
                .iter()
                .any(|key| text.contains(&format!("\"{key}\"")))
    };
    match given(request.arguments(), &["--preset"]) {
        Some(_) if !presets.iter().all(is_plain) => Err(RunError::Unsupported(
            "presets that may set an environment, a time-out or repeats".into(),
            "ctest does not list those, so give --test-dir and the preset's settings yourself",
        )),
        _ => Ok(()),
    }
}

fn setting(folder: &Path, file: &str, key: &str) -> Option<String> {
    let text = fs::read(folder.join(file)).ok()?;
    String::from_utf8_lossy(&text)
        .lines()
        .find_map(|line| Some(line.strip_prefix(key)?.to_owned()))
}

/// `DEPENDS` already has the order that the fixtures need.
fn constraints(tests: &[Described]) -> Vec<Constraints> {
    let index = |property: Option<&str>| {
        let mut places = FxHashMap::<_, Vec<_>>::default();
        for (place, test) in tests.iter().enumerate() {
            let names =
                property.map_or(vec![&*test.name], |property| test.texts(property).collect());
            names
                .into_iter()
                .for_each(|name| places.entry(name).or_default().push(place));
        }
        places
    };
    let [named, setups, cleanups] =
        [None, Some("FIXTURES_SETUP"), Some("FIXTURES_CLEANUP")].map(index);
    let constraints = tests.iter().map(|test| {
        let places = |property, index: &FxHashMap<&str, Vec<usize>>| {
            Vec::from_iter(
                test.texts(property)
                    .filter_map(|name| index.get(name))
                    .flatten()
                    .copied(),
            )
        };
        let roles = ["FIXTURES_REQUIRED", "FIXTURES_SETUP", "FIXTURES_CLEANUP"];
        let brought = roles
            .iter()
            .flat_map(|role| [places(role, &setups), places(role, &cleanups)]);
        let processors = test.number("PROCESSORS").unwrap_or(1.0);
        Constraints {
            after: places("DEPENDS", &named),
            brings: brought.flatten().collect(),
            needs: places("FIXTURES_REQUIRED", &setups),
            locks: test.texts("RESOURCE_LOCK").map(str::to_owned).collect(),
            is_alone: test.is_on("RUN_SERIAL"),
            extra_workers: (processors as u32).saturating_sub(1) as usize,
            is_fixture: roles[1..]
                .iter()
                .any(|role| test.texts(role).next().is_some()),
            ..Constraints::default()
        }
    });
    constraints.collect()
}

fn environment_of(test: &Described, inherited: &Arc<Environment>) -> Arc<Environment> {
    let mut environment = inherited.clone();
    let set = |environment: &mut Arc<Environment>, name: &str, value: Option<OsString>| match value
    {
        Some(value) => _ = Arc::make_mut(environment).insert(name.into(), value),
        None => _ = Arc::make_mut(environment).remove(&OsString::from(name)),
    };
    for entry in test.texts("ENVIRONMENT") {
        let (name, value) = entry
            .split_once('=')
            .map_or((entry, None), |it| (it.0, Some(it.1.into())));
        set(&mut environment, name, value);
    }
    let unmodified = environment.clone();
    for entry in test.texts("ENVIRONMENT_MODIFICATION") {
        let Some((name, (operation, value))) = entry
            .split_once('=')
            .and_then(|it| Some((it.0, it.1.split_once(':')?)))
        else {
            continue;
        };
        let old = environment
            .get(&OsString::from(name))
            .cloned()
            .unwrap_or_default();
        let separator = match operation.split('_').next() {
            Some("path") if !old.is_empty() => ":",
            Some("cmake") if !old.is_empty() => ";",
            _ => "",
        };
        let new = match operation {
            "reset" => unmodified.get(&OsString::from(name)).cloned(),
            "unset" => None,
            "set" => Some(value.into()),
            _ if operation.ends_with("prepend") => Some(OsString::from_iter([
                value.as_ref(),
                separator.as_ref(),
                &*old,
            ])),
            _ => Some(OsString::from_iter([
                &*old,
                separator.as_ref(),
                value.as_ref(),
            ])),
        };
        set(&mut environment, name, new);
    }
    environment
}
