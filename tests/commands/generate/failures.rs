//! Crashes and hangs are found, told apart, minimised and reproducible.

use super::generate;
use crate::support::*;

#[test]
fn a_crash_behind_a_magic_number_a_length_and_a_checksum_is_found_and_minimised() {
    for flags in ["-O0", "-O2"] {
        let workspace = Workspace::new();
        let program = workspace.compile("gcc", "generate/sealed.c", flags);
        generate(&workspace, "--max-iter 60", &program)
            .succeeds()
            .says("crash-1: SIGSEGV");
        let input =
            std::fs::read(workspace.path("generated/crashes/inputs/crash-1.stdin")).unwrap();
        // The checksum is Python's zlib.crc32 of the five bytes before it.
        assert_eq!(input, b"PLD\x7f\x05\x00X\xde\xc0\xad\xde\x8a\x16\xa7\xe3");
        let note = workspace.read("generated/crashes/crash-1.txt");
        let command = note.lines().last().unwrap();
        workspace
            .shell(&format!("cd generated/crashes; ulimit -c 0; {command}"))
            .exits_with(139);
    }
}

#[test]
fn each_distinct_failure_is_kept_once_with_its_stack() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "generate/failing.c", "-O0");
    let finished = generate(
        &workspace,
        "--max-iter 4 --timeout 0.2 --fail-on-crash",
        &program,
    )
    .exits_with(1);
    for failure in [
        "SIGFPE in divide",
        "SIGABRT in give_up",
        "hang in spin",
        "hang in doze",
    ] {
        finished.says(failure);
    }
    let failures = workspace.rows("generated/crashes/suite.csv");
    let input = |row: &Row| workspace.read(format!("generated/crashes/{}", row["stdin"]));
    let mut inputs: Vec<String> = failures.iter().map(input).collect();
    inputs.sort();
    // `d` and `D` divide on the same line, called from the same line.
    assert!(
        inputs == ["a", "d", "s", "zz"] || inputs == ["D", "a", "s", "zz"],
        "{inputs:?}"
    );
    let abort = failures.iter().find(|row| input(row) == "a").unwrap();
    let stack = workspace.read(format!("generated/crashes/{}.txt", abort["name"]));
    let depth = |function: &str| stack.rfind(&format!(" {function} (")).unwrap();
    assert!(
        depth("abort") < depth("give_up") && depth("give_up") < depth("main"),
        "{stack}"
    );
    assert!(
        finished
            .rows()
            .iter()
            .any(|row| row["verdict"] == "unknown" && row["reason"].contains("crashed"))
    );
    assert!(
        workspace
            .rows("generated/suite.csv")
            .iter()
            .all(|test| test["status"] == "0")
    );
}
