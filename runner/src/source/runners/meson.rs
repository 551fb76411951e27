//! Meson. Its introspection lacks the filters, the set-ups and `should_fail`, so `meson test` runs
//! with a stand-in that always passes, and its JSON log says the rest.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pathlode_tracer::format::{Judgement, Status, Verdict};
use pathlode_tracer::process::Invocation;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::interface::{Request, Runner};
use super::stand_in::{self, Note};
use super::tap::{self, Stream};
use crate::error::Result;
use crate::plan::Constraints;
use crate::source::listed::{Listed, Listing};
use crate::source::options::{given, value};
use crate::test::{Ran, Rules};

pub(super) struct Meson;

const SKIP_STATUS: u8 = 77;
const ERROR_STATUS: u8 = 99;
/// A pass in each of Meson's protocols.
const PASS: &str = r#"printf '1..1\nok 1\n# note %s\ntest stand_in ... ok\n' "$note""#;

/// An entry of `intro-tests.json`.
#[derive(Deserialize)]
struct Described {
    name: String,
    cmd: Vec<String>,
    timeout: Option<f64>,
    is_parallel: bool,
    #[serde(default)]
    priority: i64,
    #[serde(default)]
    protocol: String,
}

/// A line of the log.
#[derive(Deserialize)]
struct Logged {
    name: String,
    result: String,
    #[serde(default)]
    stdout: String,
}

#[derive(Deserialize)]
struct Info {
    directories: FxHashMap<String, PathBuf>,
}

impl Runner for Meson {
    fn is_started_by(&self, name: &str, arguments: &[OsString]) -> bool {
        ["meson", "meson.py"].contains(&name) && arguments.first().is_some_and(|it| it == "test")
    }

    fn list(&self, request: &Request) -> Result<Listing> {
        request.refuse(
            &["--wrapper", "--wrap", "--gdb", "--interactive", "-i"],
            "leave it out, since trace starts the tests",
        )?;
        request.refuse(&["--repeat", "--list"], "give it to trace instead")?;
        request.refuse(&["--maxfail"], "leave it out, since every test is run")?;
        let (arguments, log) = (request.arguments(), request.scratch.join("log"));
        let mut runner = request.runner()?;
        runner.args(arguments).arg("--logbase").arg(&log);
        runner.arg(format!("--wrapper=sh -c '{}' sh", stand_in::START));
        stand_in::provide(request, &mut runner, "", PASS)?;
        // It fails if the stand-in passes a test that should fail.
        let output = request.run(&mut runner)?;
        let log = match fs::read(log.with_file_name("log-sh.json")) {
            Err(_) if !output.status.success() => {
                return Err(request.failure(&[output.stdout, output.stderr].concat()));
            }
            log => log.unwrap_or_default(),
        };

        let info = request
            .folder
            .join(value(arguments, &["-C"]).unwrap_or_default())
            .join("meson-info");
        let kind = given(arguments, &["--benchmark"])
            .map_or("intro-tests.json", |_| "intro-benchmarks.json");
        let described: Vec<Described> = read(request, info.join(kind))?;
        let mut notes = FxHashMap::from_iter(
            stand_in::notes(request)?
                .into_iter()
                .map(|it| (it.id.clone(), it)),
        );
        let multiplier =
            value(arguments, &["-t", "--timeout-multiplier"]).and_then(|it| it.parse().ok());
        let oracle = Arc::new(Oracle {
            meson: runner.get_program().into(),
            arguments: arguments.to_owned(),
            scratch: request.scratch.to_owned(),
            results: Mutex::default(),
        });
        let (mut tests, mut unused) = (Vec::new(), Vec::from_iter(described.iter().enumerate()));
        for logged in serde_json::Deserializer::from_slice(&log).into_iter::<Logged>() {
            let logged = logged.map_err(|cause| request.unreadable(cause))?;
            let id = logged
                .stdout
                .lines()
                .find_map(|line| line.strip_prefix("# note "));
            let note = id.and_then(|id| notes.remove(id));
            let lost = || {
                request.unreadable(format_args!(
                    "Meson did not start {}, and reports {}",
                    logged.name, logged.result
                ))
            };
            let note = note.ok_or_else(lost)?;
            let fits = |test: &Described| {
                let is_named = logged
                    .name
                    .strip_suffix(&test.name)
                    .is_some_and(|it| it.is_empty() || it.ends_with([' ', ':']));
                is_named
                    && note
                        .words
                        .windows(test.cmd.len().max(1))
                        .any(|words| words.iter().eq(test.cmd.iter().map(String::as_str)))
            };
            // A test that two filters name is logged twice.
            let Some(found) = unused.iter().position(|it| fits(it.1)) else {
                described.iter().any(fits).then_some(()).ok_or_else(lost)?;
                continue;
            };
            let (place, test) = unused.remove(found);
            tests.push((
                (-test.priority, place),
                listed(test, logged, note, multiplier.unwrap_or(1.0), &oracle),
            ));
        }
        tests.sort_by_key(|it| it.0);
        let asked = value(arguments, &["--num-processes", "-j"]);
        let variable = || {
            request
                .variable("MESON_NUM_PROCESSES")
                .or(request.variable("MESON_TESTTHREADS"))
        };
        let has_setup = given(arguments, &["--setup"]).is_some() && multiplier.is_none();
        let warning = "Meson does not say by how much a set-up stretches the time-outs; give that to `meson test` as -t";
        Ok(Listing {
            tests: tests.into_iter().map(|it| it.1).collect(),
            workers: asked.or_else(variable).and_then(|count| count.parse().ok()),
            project: read::<Info>(request, info.join("meson-info.json"))?
                .directories
                .remove("source")
                .unwrap_or_default(),
            warnings: Vec::from_iter(has_setup.then(|| warning.to_owned())),
        })
    }

    fn advice(&self) -> &'static str {
        "check that -C names the build folder, and check the filters"
    }
}

fn read<T: DeserializeOwned>(request: &Request, path: PathBuf) -> Result<T> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        request.unreadable(format_args!("{}: {cause}", path.display()))
    };
    let bytes = fs::read(&path).map_err(|cause| unreadable(&cause))?;
    serde_json::from_slice(&bytes).map_err(|cause| unreadable(&cause))
}

fn listed(
    test: &Described,
    logged: Logged,
    note: Note,
    multiplier: f64,
    oracle: &Arc<Oracle>,
) -> Listed {
    let seconds = test.timeout.filter(|it| *it > 0.0 && multiplier > 0.0);
    let rules = MesonRules {
        timeout: seconds.and_then(|it| Duration::try_from_secs_f64(it * multiplier).ok()),
        should_fail: ["UNEXPECTEDPASS", "EXPECTEDFAIL"].contains(&&*logged.result),
        oracle: (["FAIL", "EXPECTEDFAIL"].contains(&&*logged.result))
            .then(|| (oracle.clone(), logged.name.clone())),
        is_tap: test.protocol == "tap",
    };
    let is_divisible = !rules.should_fail && !rules.is_tap && rules.oracle.is_none();
    let mut invocation = note.invocation();
    invocation.splits_streams = rules.is_tap;
    let listed = Listed {
        alias: Some(test.name.clone()),
        constraints: Constraints {
            is_alone: !test.is_parallel,
            ..Constraints::default()
        },
        ..Listed::new(logged.name, invocation, Arc::new(rules))
    };
    if is_divisible {
        listed.divisible(false)
    } else {
        listed
    }
}

/// Asks Meson what it makes of an exit status, for a test whose `expected_exitcode` it does not tell.
struct Oracle {
    meson: PathBuf,
    arguments: Vec<OsString>,
    scratch: PathBuf,
    /// By status, the log of a run in which every test ended with it.
    results: Mutex<FxHashMap<u8, Vec<Logged>>>,
}

impl Oracle {
    fn judge(&self, name: &str, code: u8) -> Judgement {
        let mut results = self.results.lock().unwrap_or_else(PoisonError::into_inner);
        let logged = results.entry(code).or_insert_with(|| {
            let (mut meson, log) = (
                Command::new(&self.meson),
                self.scratch.join(format!("status-{code}")),
            );
            meson
                .args(&self.arguments)
                .args(["--no-rebuild", "--logbase"])
                .arg(&log);
            _ = meson
                .arg(format!("--wrapper=sh -c 'exit {code}' sh"))
                .output();
            let log =
                fs::read(self.scratch.join(format!("status-{code}-sh.json"))).unwrap_or_default();
            serde_json::Deserializer::from_slice(&log)
                .into_iter()
                .map_while(|it| it.ok())
                .collect()
        });
        match logged
            .iter()
            .find(|it| it.name == name)
            .map(|it| &*it.result)
        {
            Some("OK" | "EXPECTEDFAIL") => Judgement::passed(),
            Some("SKIP") => Judgement::skipped(Status::Exited(code)),
            _ => Judgement::failed(format_args!(
                "exit status {code}, which is not what it expects"
            )),
        }
    }
}

struct MesonRules {
    /// With its name there, if status 0 is not what passes it.
    oracle: Option<(Arc<Oracle>, String)>,
    timeout: Option<Duration>,
    should_fail: bool,
    is_tap: bool,
}

impl Rules for MesonRules {
    fn terms(&self, _: &Invocation) -> Option<String> {
        // Meson does not tell which other status it expects.
        let is_known = self.oracle.is_none() || self.should_fail;
        is_known.then(|| format!("{:?}", (self.timeout, self.should_fail, self.is_tap)))
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    fn judge(&self, ran: &mut Ran) -> Judgement {
        if let (Some((oracle, name)), Status::Exited(code)) = (&self.oracle, ran.status) {
            return oracle.judge(name, code);
        }
        let judgement = match (ran.status, self.is_tap) {
            (Status::Exited(0), true) => match tap::read(&ran.output) {
                Stream::Judged(judgement) => judgement,
                Stream::Broken(breach) => return Judgement::failed(breach),
            },
            (Status::Exited(0), _) => Judgement::passed(),
            (status, true) | (status @ (Status::Exited(ERROR_STATUS) | Status::TimedOut), _) => {
                return Judgement::failed(status);
            }
            (status @ Status::Exited(SKIP_STATUS), _) => Judgement::skipped(status),
            (status, _) => Judgement::failed(status),
        };
        match judgement.verdict {
            Verdict::Passed if self.should_fail => {
                Judgement::failed("it passed, but has should_fail")
            }
            Verdict::Failed if self.should_fail => Judgement::passed(),
            _ => judgement,
        }
    }
}
