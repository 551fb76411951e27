//! `generate --function`.

mod calls;
mod conventions;
mod failures;
mod inputs;
mod mcdc;
mod refusals;
mod report;
mod resuming;
mod surroundings;
mod targets;
mod written;

use crate::support::{Finished, Row, Run, Workspace, fixture};

/// A workspace with the C files of `fixtures/functions` and `fixtures/subjects` in it.
fn workspace() -> Workspace {
    let workspace = Workspace::new();
    for folder in ["functions", "subjects"] {
        for file in std::fs::read_dir(fixture(folder))
            .unwrap()
            .map(Result::unwrap)
        {
            workspace.write(file.file_name(), std::fs::read(file.path()).unwrap());
        }
    }
    workspace
}

/// Runs `generate` with arguments as a shell splits them.
#[track_caller]
fn generate(workspace: &Workspace, arguments: &str) -> Finished {
    workspace.shell(&format!("generate {arguments}")).succeeds()
}

fn covered(rows: &[Row]) -> Vec<&str> {
    let covered = rows.iter().filter(|row| row["verdict"] == "covered");
    covered.map(|row| row["target"].as_str()).collect()
}

/// The source lines of the targets that are not covered.
fn missed_lines(rows: &[Row]) -> Vec<u32> {
    let missed = rows.iter().filter(|row| row["verdict"] != "covered");
    missed.map(|row| row["line"].parse().unwrap()).collect()
}

/// The number of the first line of `file` that holds `text`.
fn line_of(workspace: &Workspace, file: &str, text: &str) -> u32 {
    workspace
        .read(file)
        .lines()
        .position(|line| line.contains(text))
        .unwrap() as u32
        + 1
}

/// Runs each command in the first comment of a generated file, from its folder, with each of
/// `compilers` in place of `cc`. Gives what they printed.
#[track_caller]
fn run_as_printed(workspace: &Workspace, file: &str, compilers: &[&str]) -> Vec<String> {
    let (text, (folder, _)) = (workspace.read(file), file.rsplit_once('/').unwrap());
    let comment = text.split_once("*/\n").unwrap().0.lines();
    let commands = Vec::from_iter(comment.filter_map(|line| line.strip_prefix(" *     cc ")));
    assert!(!commands.is_empty(), "{text}");
    let mut printed = Vec::new();
    for (command, compiler) in commands
        .iter()
        .flat_map(|it| compilers.iter().map(move |cc| (it, cc)))
    {
        let mut run = workspace.shell(&format!("cd '{folder}' && {compiler} {command}"));
        printed.push(run.succeeds().stdout);
    }
    printed
}

/// Builds tests.c both ways, without a warning, and runs it: once under AddressSanitizer.
#[track_caller]
fn tests_pass(workspace: &Workspace, subject: &str) {
    let strict = "-Wall -Wextra -Werror generated/tests.c -lm";
    let script = format!(
        "gcc -w -fsanitize=address -c {subject} -o subject.o && gcc -fsanitize=address subject.o {strict} && ./a.out && \
         clang -DSUBJECT='\"{subject}\"' -I. {strict} && ./a.out"
    );
    workspace.shell(&script).succeeds();
}

/// How many branch outcomes of `subject` tests.c takes, and how many there are, by gcov.
fn gcov(workspace: &Workspace, subject: &str) -> (usize, usize) {
    let script = format!(
        "rm -f *.gcda && gcc -w --coverage -DSUBJECT='\"{subject}\"' -I. -c generated/tests.c && \
         gcc --coverage tests.o -lm && ./a.out >&2 && gcov -b --json-format --stdout tests.gcda"
    );
    let report: serde_json::Value =
        serde_json::from_str(&workspace.shell(&script).succeeds().stdout).unwrap();
    let files = report["files"].as_array().unwrap();
    let file = files
        .iter()
        .find(|file| file["file"].as_str().unwrap().ends_with(subject))
        .unwrap();
    let branches = file["lines"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|line| line["branches"].as_array().unwrap());
    let counts: Vec<u64> = branches
        .map(|branch| branch["count"].as_u64().unwrap())
        .collect();
    (
        counts.iter().filter(|&&count| count > 0).count(),
        counts.len(),
    )
}
