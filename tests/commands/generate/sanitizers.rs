//! A sanitizer's report, and a panic that ends the program, are crashes and never tests.

use std::path::{Path, PathBuf};

use super::generate;
use crate::support::*;

const BRIEF: &str = "-j1 --max-iter 1 --population 2 --strategy random --seeds seeds";

fn build(compiler: &str, source: &str, flags: &str, seeds: &str) -> (Workspace, PathBuf) {
    let workspace = Workspace::new();
    for seed in seeds.chars() {
        workspace.write(format!("seeds/{seed}"), format!("{seed} and more"));
    }
    let program = workspace.compile(compiler, format!("generate/{source}"), flags);
    (workspace, program)
}

fn sanitized(compiler: &str, sanitizer: &str, seeds: &str) -> (Workspace, PathBuf) {
    build(
        compiler,
        "mistakes.c",
        &format!("-pthread -fsanitize={sanitizer}"),
        seeds,
    )
}

/// Each crash as its input and the first line of its note, without the place.
fn crashes(workspace: &Workspace) -> Vec<String> {
    let describe = |row: &Row| {
        let read = |name: &str| workspace.read(format!("generated/crashes/{name}"));
        let note = read(&format!("{}.txt", row["name"]));
        assert!(
            note.contains("main (") && note.contains("its stderr"),
            "{note}"
        );
        format!(
            "{}: {}",
            read(&row["stdin"]),
            note.split(" (").next().unwrap()
        )
    };
    let mut crashes = Vec::from_iter(
        workspace
            .rows("generated/crashes/suite.csv")
            .iter()
            .map(describe),
    );
    crashes.sort();
    crashes
}

/// Checks that the suite passes with no report, and gives the statuses that it expects.
fn replay(workspace: &Workspace, program: &Path) -> Vec<String> {
    let mut trace = workspace.trace();
    trace
        .args(["--json", "--suite", "generated/suite.csv"])
        .arg(program);
    let json: serde_json::Value = serde_json::from_str(&trace.succeeds().stdout).unwrap();
    let (runs, tests) = (
        json["runs"].as_array().unwrap(),
        workspace.rows("generated/suite.csv"),
    );
    assert_eq!(
        runs.iter().filter(|run| run["crashed"] == false).count(),
        tests.len()
    );
    let mut statuses = Vec::from_iter(tests.iter().map(|test| test["status"].clone()));
    statuses.sort();
    statuses.dedup();
    statuses
}

const OVERFLOW: &str = "o: AddressSanitizer: heap-buffer-overflow in overflow";
const LEAK: &str = "l: LeakSanitizer: memory-leak in leak";

#[test]
fn an_address_error_and_a_leak_are_crashes_and_status_one_is_not() {
    for compiler in ["gcc", "clang"] {
        let (workspace, program) = sanitized(compiler, "address", "olx");
        let options = format!("{BRIEF} --fail-on-crash");
        generate(&workspace, &options, &program)
            .exits_with(1)
            .says("detect_leaks=0");
        assert_eq!(crashes(&workspace), [LEAK, OVERFLOW]);
        assert_eq!(replay(&workspace, &program), ["0", "1"]);
    }
}

#[test]
fn only_detect_leaks_among_the_options_changes_what_is_a_crash() {
    let (workspace, program) = sanitized("gcc", "address -fsanitize-recover=address", "olx");
    let hiding = "exitcode=0:halt_on_error=0:print_summary=0:log_path=/none/log:handle_sigill=2";
    for (options, expected) in [
        (hiding, &[LEAK, OVERFLOW][..]),
        ("detect_leaks=0:abort_on_error=1", &[OVERFLOW]),
    ] {
        generate(&workspace, BRIEF, &program)
            .env("ASAN_OPTIONS", options)
            .succeeds();
        assert_eq!(crashes(&workspace), expected);
    }
}

#[test]
fn undefined_behaviour_is_a_crash_though_the_run_goes_on_or_is_a_child() {
    for compiler in ["gcc", "clang"] {
        let (workspace, program) = sanitized(compiler, "undefined", "asx");
        generate(&workspace, BRIEF, &program).succeeds();
        let expected = [
            "a: UndefinedBehaviorSanitizer: signed-integer-overflow in add",
            "s: UndefinedBehaviorSanitizer: invalid-shift-exponent in shift",
        ];
        assert_eq!(crashes(&workspace), expected);
        assert_eq!(replay(&workspace, &program), ["0", "1"]);
    }
}

#[test]
fn a_data_race_and_an_unset_value_are_crashes() {
    let race = "r: ThreadSanitizer: data-race in race";
    let unset = "u: MemorySanitizer: use-of-uninitialized-value in unset";
    for (compiler, sanitizer, expected) in [
        ("gcc", "thread", race),
        ("clang", "thread", race),
        ("clang", "memory", unset),
    ] {
        let (workspace, program) = sanitized(compiler, sanitizer, "rux");
        generate(&workspace, BRIEF, &program).succeeds();
        assert!(
            crashes(&workspace).contains(&expected.to_owned()),
            "{compiler} {sanitizer}"
        );
        assert_eq!(replay(&workspace, &program), ["0", "1"]);
    }
}

#[test]
fn the_search_itself_finds_a_report_and_resuming_and_merging_keep_it() {
    let (workspace, program) = sanitized("gcc", "signed-integer-overflow", "");
    let what = "signed-integer-overflow in add";
    generate(&workspace, "-j1 --max-iter 4 -o first", &program)
        .succeeds()
        .says(what);
    workspace
        .generate()
        .args(["--fail-on-crash", "--merge", "first"])
        .exits_with(1)
        .says(what);
    let options = "-j1 --resume --max-iter 1 --population 1 --strategy random --fail-on-crash";
    generate(&workspace, options, &program)
        .exits_with(1)
        .says(what);
}

#[test]
fn a_linked_runtime_with_debug_information_is_no_target() {
    let workspace = Workspace::new();
    let runtime = workspace.write(
        "compiler-rt/lib/a.c",
        "int inner(int a) { if (a) return 2; return 3; }",
    );
    let flags = format!("-pthread -fsanitize=undefined {}", runtime.display());
    let program = workspace.compile("clang", "generate/mistakes.c", &flags);
    let rows = generate(&workspace, "--list", &program).succeeds().rows();
    assert!(rows.iter().all(|row| row["file"].ends_with("mistakes.c")));
}

#[test]
fn only_a_panic_that_ends_the_program_is_a_crash() {
    let (workspace, program) = build("rustc", "panics.rs", "", "ihcex");
    generate(&workspace, BRIEF, &program)
        .env("RUST_BACKTRACE", "full")
        .succeeds();
    let expected = [
        "h: Rust: panic in panics::give_up",
        "i: Rust: panic in panics::index",
    ];
    assert_eq!(crashes(&workspace), expected);
    assert_eq!(replay(&workspace, &program), ["0", "101", "2"]);
}

#[test]
fn a_panic_is_seen_in_a_standard_library_that_has_no_probes() {
    let (workspace, program) = build("rustc", "panics.rs", "-Cprefer-dynamic", "ihx");
    let libraries = workspace
        .command("rustc")
        .arg("--print=target-libdir")
        .succeeds()
        .stdout;
    let mut command = generate(&workspace, BRIEF, &program);
    let finished = command.env("LD_LIBRARY_PATH", libraries.trim()).succeeds();
    finished
        .says("panic in panics::index")
        .says("panic in panics::give_up");
    let tests = workspace.rows("generated/suite.csv");
    assert!(tests.iter().all(|test| test["status"] != "3"));
    assert!(tests.iter().any(|test| test["status"] == "101"));
}

#[test]
fn a_panic_that_aborts_is_named_as_one() {
    let (workspace, program) = build("rustc", "panics.rs", "-O -Cpanic=abort", "i");
    generate(&workspace, BRIEF, &program).succeeds();
    assert_eq!(crashes(&workspace), ["i: Rust: panic in panics::index"]);
}

#[test]
fn a_panic_in_an_inlined_unwrap_is_put_on_the_line_that_calls_it() {
    let workspace = Workspace::new();
    let source = "fn main() {\n    let none = std::env::args().nth(5);\n    none.unwrap();\n}\n";
    workspace.write("p.rs", source);
    workspace.shell("rustc -g p.rs").succeeds();
    let traced = workspace
        .shell("trace ./p || trace -r traces --depth 1")
        .succeeds();
    assert!(traced.stdout.contains("p.rs:3)"), "{}", traced.stdout);
    workspace
        .shell("generate --measure -- ./p")
        .succeeds()
        .says("p.rs:3)");
}
