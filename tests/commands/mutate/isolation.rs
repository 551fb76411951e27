//! Mutants run under each test runner, and change none of the user's files.

use super::{becoming, mutate, recorded};
use crate::support::*;

const SNAPSHOT: &str = "find project -printf '%p %y %s %T@\\n' | sort";

/// A library, and a test that writes beside itself and in the source folder.
/// If the library is wrong, it wrecks what it can.
fn project() -> Workspace {
    let w = Workspace::new();
    w.write(
        "project/sign.c",
        "int sign(int x) {\n    if (x < 0)\n        return -1;\n    return 1;\n}\n",
    );
    let check = format!(
        r#"#include <stdio.h>
        int sign(int);
        int main(void) {{
            if (!fopen("log", "a") || !fopen("{project}/note", "a"))
                return 2;
            if (sign(-5) == -1 && sign(5) == 1)
                return 0;
            remove("{project}/sign.c");
            fopen("{home}/wrecked", "w");
            return 1;
        }}"#,
        project = w.path("project").display(),
        home = w.root().display(),
    );
    w.write("project/tests/check.c", check);
    w
}

#[track_caller]
fn assert_judges(w: &Workspace, runner: &str) {
    w.shell(&format!(
        "cd project; trace --tests -o ../traces -- {runner}"
    ))
    .succeeds();
    let before = w.shell(SNAPSHOT).succeeds().stdout;
    let finished = mutate(w, "");
    assert!(!finished.stderr.contains("left out"), "{}", finished.stderr);
    let rows = finished.rows();
    assert!(
        rows.iter().all(|it| it["function"].ends_with("sign")),
        "{rows:#?}"
    );
    assert_eq!(becoming(&rows, "x >= 0")["verdict"], "killed");
    assert_eq!(becoming(&rows, "x <= 0")["verdict"], "survived");
    assert_eq!(w.shell(SNAPSHOT).succeeds().stdout, before);
    assert!(!w.path("wrecked").exists());
}

fn with_cmake() -> Workspace {
    let w = project();
    w.write(
        "project/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.22)\nproject(sign C)\nenable_testing()
         add_library(sign SHARED sign.c)\nadd_executable(check tests/check.c)
         target_link_libraries(check sign)\nadd_test(NAME check COMMAND check)\n",
    );
    w.shell("cd project; cmake -B build -DCMAKE_BUILD_TYPE=Debug; cmake --build build")
        .succeeds();
    w
}

#[test]
fn under_ctest() {
    assert_judges(&with_cmake(), "ctest --test-dir build");
}

#[test]
fn under_meson() {
    let w = project();
    w.write(
        "project/meson.build",
        "project('sign', 'c')\ntest('check', executable('check', 'tests/check.c', link_with: library('sign', 'sign.c')))\n",
    );
    w.shell("cd project; meson setup build; ninja -C build")
        .succeeds();
    assert_judges(&w, "meson test -C build");
}

#[test]
fn under_automake_with_libtool() {
    let w = project();
    w.write(
        "project/configure.ac",
        "AC_INIT([sign], [1])\nAM_INIT_AUTOMAKE([foreign subdir-objects])\nLT_INIT([disable-static])\nAC_OUTPUT(Makefile)\n",
    );
    w.write(
        "project/Makefile.am",
        "lib_LTLIBRARIES = libsign.la\nlibsign_la_SOURCES = sign.c\ncheck_PROGRAMS = checks
checks_SOURCES = tests/check.c\nchecks_LDADD = libsign.la\nTESTS = checks\n",
    );
    w.shell("cd project; autoreconf -i; ./configure CFLAGS=-g; make check")
        .succeeds();
    assert_judges(&w, "make check");
}

#[test]
fn under_cargo() {
    let w = Workspace::new();
    w.write(
        "project/Cargo.toml",
        "[package]\nname = 'sign'\nedition = '2021'\n[workspace]\n",
    );
    w.write(
        "project/src/lib.rs",
        r#"pub fn sign(x: i32) -> i32 {
            if x < 0 { -1 } else { 1 }
        }
        #[test]
        fn check() {
            std::fs::write("note", "").unwrap();
            assert!(sign(-5) == -1 && sign(5) == 1);
        }"#,
    );
    assert_judges(&w, "cargo test --offline --target-dir target");
}

#[test]
fn a_flaky_test_kills_nothing() {
    let w = recorded();
    w.write(
        "coin.c",
        "#include <sys/random.h>\nint fare(int, int), idle(int);
         int main(void) { char byte; getrandom(&byte, 1, 0); fare(70, 3); idle(9); return byte & 1; }",
    );
    // The coin is tossed for each of these mutants, so that it cannot pass for steady by luck.
    let steps = "x = x + 3;\n".repeat(30);
    w.write("idle.c", format!("int idle(int x) {{\n{steps}return x; }}"));
    let script = "gcc -g -Dmain=other -c fare.c; gcc -g coin.c idle.c fare.o -o coin
                  trace -o traces ./coin || true";
    w.shell(script).succeeds();
    let finished = mutate(&w, "--file fare.c --file idle.c");
    finished.says("left out coin");
    let rows = finished.rows();
    assert!(
        rows.iter().all(|it| !it["killed_by"].starts_with("coin")),
        "{rows:#?}"
    );
    assert_eq!(becoming(&rows, "age < 65")["killed_by"], "adult");
}

#[test]
fn output_that_varies_by_itself_kills_nothing() {
    let w = recorded();
    w.write(
        "noisy.c",
        r#"#include <stdio.h>
        #include <unistd.h>
        int fare(int, int);
        int main(void) { fprintf(stderr, "%d\n", getpid()); printf("%d\n", fare(70, 3) > 80); }"#,
    );
    w.shell(
        "gcc -g -Dmain=other -c fare.c; gcc -g noisy.c fare.o -o noisy; trace -o noise ./noisy",
    )
    .succeeds();
    let finished = mutate(&w, "noise --file fare.c");
    let rows = finished.says("varies by itself").rows();
    assert_eq!(becoming(&rows, "31")["verdict"], "survived");
    assert_eq!(becoming(&rows, "age < 65")["reason"], "other stdout");
}

#[test]
fn a_mutant_that_loops_is_stopped_by_its_work() {
    let rows = mutate(&recorded(), "").rows();
    let endless = becoming(&rows, "zone--");
    assert_eq!(endless["verdict"], "timeout");
    assert!(
        endless["reason"].contains("loops or recurses"),
        "{endless:?}"
    );
}
