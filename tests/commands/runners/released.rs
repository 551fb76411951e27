//! The scripts for test runners that the manual of release 0.1.0 gave.

use crate::support::*;

const AUTOMAKE: &str = r#"
make check LOG_COMPILER="trace --only $PWD/sign -o $PWD/traces --"
make check TESTS="$(mine traces/ --format names | xargs)"
"#;
const CTEST: &str = r#"
ctest --test-dir build -N | sed -n 's/^ *Test *#[0-9]*: //p' | cat -n |
  while read -r number name; do
    trace --only build/sign --name "$name" -- ctest --test-dir build -I "$number,$number" </dev/null
  done
ctest --test-dir build -R "$(mine traces/ --format regex)"
"#;
const MESON: &str = r#"
meson test -C build --no-rebuild --list | sed 's|.* / ||' |
  xargs -d '\n' -I NAME trace --only build/sign --name NAME -- meson test -C build --no-rebuild NAME
mine traces/ --format names | xargs -d '\n' meson test -C build
"#;
const CARGO: &str = r#"
tests=$(cargo test --lib --no-run --color never 2>&1 | sed -n 's/.*Executable.*(\(.*\))$/\1/p')
{ echo name,args,status; "$tests" --list | sed -n 's/\(.*\): test$/\1,--exact \1,0/p'; } > suite.csv
trace --suite suite.csv "$tests"
mine traces/ --format names | xargs cargo test --lib -- --exact
"#;

/// Builds the small project with `build`, follows a recipe, and returns what that printed.
fn follow_recipe(recipe: &str, build: &str) -> (Workspace, String) {
    let workspace = Workspace::new();
    workspace
        .command("cp")
        .arg("-R")
        .arg(fixture("project/."))
        .arg(".")
        .succeeds();
    workspace.shell(build).succeeds();
    let mut recipe = workspace.shell(recipe);
    let printed = recipe.env_remove("CARGO_TARGET_DIR").succeeds().stdout;
    (workspace, printed)
}

fn runs(workspace: &Workspace, kept: &str) -> Vec<String> {
    let rows = workspace.rows("mined/runs.csv").into_iter();
    rows.filter(|row| row["kept"] == kept)
        .map(|row| row["name"].clone())
        .collect()
}

#[track_caller]
fn assert_drops_one_of_the_twins(workspace: &Workspace) {
    let dropped = runs(workspace, "false");
    assert!(dropped == ["one"] || dropped == ["two"], "{dropped:?}");
    assert_eq!(runs(workspace, "true").len(), 2);
}

#[test]
fn the_automake_recipe_reruns_two_of_three_scripts() {
    let build = r#"script() { printf '#!/bin/sh\n./sign %s\n' "$2" > "$1"; chmod +x "$1"; }
        script one 1; script two 2; script minus -1; autoreconf -i; ./configure CFLAGS=-g"#;
    let (workspace, printed) = follow_recipe(AUTOMAKE, build);
    assert_drops_one_of_the_twins(&workspace);
    assert!(
        printed.contains("# PASS:  3") && printed.contains("# PASS:  2"),
        "{printed}"
    );
}

#[test]
fn the_ctest_recipe_reruns_two_of_three_tests() {
    let build = "cmake -B build -DCMAKE_BUILD_TYPE=Debug; cmake --build build";
    let (workspace, printed) = follow_recipe(CTEST, build);
    assert_drops_one_of_the_twins(&workspace);
    assert!(printed.contains("0 tests failed out of 2"), "{printed}");
}

#[test]
fn the_meson_recipe_reruns_two_of_three_tests() {
    let (workspace, printed) = follow_recipe(MESON, "meson setup build; meson compile -C build");
    assert_drops_one_of_the_twins(&workspace);
    assert!(printed.contains("2/2 "), "{printed}");
}

/// Each test is a function of its own, so none is redundant.
#[test]
fn the_cargo_recipe_records_each_test_by_itself() {
    let build = "cargo init --lib --name sign --vcs none";
    let (workspace, printed) = follow_recipe(CARGO, build);
    assert_eq!(runs(&workspace, "true"), ["minus", "one", "two"]);
    assert!(printed.contains("3 passed"), "{printed}");
    let calls = workspace
        .shell("trace -r traces/one-* --format calls")
        .succeeds()
        .rows();
    let called = |name: &str| {
        calls
            .iter()
            .any(|row| row["function"] == name && row["calls"] != "0")
    };
    assert!(called("sign::one") && !called("sign::two"));
}
