//! `cargo test`. Cargo builds, and starts a stand-in as the runner of each test executable.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::doc_tests;
use super::interface::{Request, Runner};
use super::stand_in;
use crate::error::{Result, RunError};
use crate::source::frameworks::listed_names;
use crate::source::listed::{Listed, Listing};
use crate::source::options::given;
use crate::test::ByStatus;

pub(super) struct Cargo;

/// rustdoc gets the stand-in too, and may need a program of its own to list the doc tests.
const BEFORE: &str = r#"case $1 in */rust_out) exec "$@" ;; esac"#;

#[derive(Deserialize)]
struct Artifact {
    executable: PathBuf,
    manifest_path: PathBuf,
    target: Target,
    profile: Profile,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    src_path: PathBuf,
}

#[derive(Deserialize)]
struct Profile {
    test: bool,
}

/// The place of the word `test`, behind any toolchain and options of cargo's own.
fn subcommand(arguments: &[OsString]) -> Option<usize> {
    let is_before = |at: &usize| {
        let follows = |option| {
            at.checked_sub(1)
                .is_some_and(|before| arguments[before] == option)
        };
        matches!(arguments[*at].as_encoded_bytes(), [b'+' | b'-', ..])
            || ["--config", "--color", "-Z", "-C"].into_iter().any(follows)
    };
    let place = (0..arguments.len()).find(|at| !is_before(at))?;
    (arguments[place] == "test" || arguments[place] == "t").then_some(place)
}

impl Runner for Cargo {
    fn is_started_by(&self, name: &str, arguments: &[OsString]) -> bool {
        name == "cargo" && subcommand(arguments).is_some()
    }

    fn list(&self, request: &Request) -> Result<Listing> {
        request.refuse(&["--no-run", "--list"], "give trace --list instead")?;
        request.refuse(
            &["--message-format"],
            "give trace --json or --junit instead",
        )?;
        let arguments = request.arguments();
        let (own, harness) = arguments.split_at(
            arguments
                .iter()
                .position(|it| it == "--")
                .unwrap_or(arguments.len()),
        );
        let harness = harness.get(1..).unwrap_or_default();
        let mut runner = request.runner()?;
        let stand_in = format!(
            "target.'cfg(all())'.runner = ['sh', '-c', '{}', 'sh']",
            stand_in::START
        );
        runner.args(own).args([
            "--message-format=json-render-diagnostics",
            "--config",
            &stand_in,
        ]);
        runner.args(["--", "--list"]).args(harness);
        stand_in::provide(request, &mut runner, BEFORE, "")?;
        let text = request.ask(&mut runner)?;

        let artifacts = text
            .lines()
            .filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
        let mut artifacts = FxHashMap::from_iter(artifacts.map(|it| (it.executable.clone(), it)));
        let (mut tests, mut packages) = (Vec::new(), Vec::new());
        for mut note in stand_in::notes(request)? {
            note.words.retain(|word| word != "--list");
            let invocation = note.invocation();
            let unknown = || {
                request.unreadable(format_args!(
                    "cargo did not build {}",
                    invocation.program.display()
                ))
            };
            let artifact = artifacts.remove(&invocation.program).ok_or_else(unknown)?;
            let folder = artifact.manifest_path.parent().unwrap_or(Path::new(""));
            let package = invocation
                .environment
                .get(OsStr::new("CARGO_PKG_NAME"))
                .cloned();
            let source = artifact
                .target
                .src_path
                .strip_prefix(folder)
                .unwrap_or(&artifact.target.src_path);
            let full_name = Path::new(&package.unwrap_or_default())
                .join(source)
                .display()
                .to_string();
            let mut test =
                Listed::new(artifact.target.name.clone(), invocation, Arc::new(ByStatus))
                    .divisible(true);
            // Cargo runs one executable at a time.
            (test.full_name, test.constraints.is_alone) = (Some(full_name), true);
            tests.push(test);
            packages.push(folder.to_owned());
        }
        if artifacts.values().any(|artifact| artifact.profile.test) {
            return Err(RunError::Unsupported(
                "a `runner` in cargo's configuration".into(),
                "take it out, since trace starts the tests",
            ));
        }
        let mut documented = request.runner()?;
        documented.args(own).args(
            ["--doc", "--no-fail-fast"]
                .into_iter()
                .filter(|it| given(own, &[it]).is_none()),
        );
        tests.extend(doc_tests::listed(
            listed_names(&text),
            &documented,
            harness,
            request,
        ));
        let holds_all = |folder: &&Path| packages.iter().all(|package| package.starts_with(folder));
        let first = packages.first().map_or(request.folder, |it| it);
        Ok(Listing {
            project: first
                .ancestors()
                .find(holds_all)
                .unwrap_or(first)
                .to_owned(),
            tests,
            workers: None,
            warnings: Vec::new(),
        })
    }

    fn advice(&self) -> &'static str {
        "check the filters, and add --workspace for the tests of all packages"
    }
}
