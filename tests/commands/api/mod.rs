//! `generate --api`: the tests of a library, through its header.

mod c;
mod cpp;
mod crashes;
mod options;
mod rules;

use crate::support::*;

const SHELF: &str = "cc -g -fPIC -shared shelf.c -o libshelf.so";
/// The search is bounded by its iterations, so that it is the same on any machine.
const SEARCH: &str = "generate --max-iter 60";

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace
        .command("cp")
        .arg("-R")
        .arg(fixture("api/."))
        .arg(".")
        .succeeds();
    workspace
}

/// Builds with these words, allows no warning, and runs all tests in the sandbox.
#[track_caller]
fn assert_passes(w: &Workspace, build: &str) {
    w.shell(&format!("{build} -I. -Wall -Wextra -Werror -o tests"))
        .succeeds();
    let ran = w.confined("./tests").succeeds();
    assert!(!ran.stdout.starts_with("0 passed"), "{}", ran.stdout);
}

/// The text of each line of `source` that gcov finds the tests not to run.
fn lines_not_run(w: &Workspace, compiler: &str, tests: &str, source: &str) -> Vec<String> {
    assert_passes(w, &format!("{compiler} --coverage {tests} {source}"));
    let stem = source.split('.').next().unwrap();
    let counted = w
        .shell(&format!("gcov -t tests-{stem}.gcda"))
        .succeeds()
        .stdout;
    let mut is_own = false;
    let missed = counted.lines().filter(|line| {
        is_own = line
            .split_once(":Source:")
            .map_or(is_own, |it| it.1 == source);
        is_own && line.trim_start().starts_with("#####")
    });
    missed
        .map(|it| it.splitn(3, ':').last().unwrap().trim().to_owned())
        .collect()
}

#[track_caller]
fn assert_has(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "no `{piece}` in:\n{text}");
    }
}
