//! gzip and cflow, against callgrind and against their untraced selves.

use std::path::Path;

use super::subject::{Counts, read};
use crate::support::*;

/// How often callgrind saw each function called that has its source under `folder`.
fn callgrind(workspace: &Workspace, command: &str, folder: &Path) -> Counts {
    let options = "--separate-recs=1 --compress-strings=no --show-below-main=yes";
    let script = format!("valgrind --tool=callgrind {options} --callgrind-out-file=out {command}");
    workspace.shell(&script).succeeds();
    let (mut counts, profile) = (Counts::new(), workspace.read("out"));
    let (mut file, mut callee_file, mut callee) = ("", None, "");
    for (key, value) in profile.lines().filter_map(|line| line.split_once('=')) {
        match key {
            "fl" | "fi" | "fe" => file = value,
            "cfi" | "cfl" => callee_file = Some(value),
            "cfn" => callee = value,
            "calls" if Path::new(callee_file.take().unwrap_or(file)).starts_with(folder) => {
                let calls: u64 = value.split(' ').next().unwrap().parse().unwrap();
                *counts.entry(callee.to_owned()).or_default() += calls;
            }
            _ => {}
        }
    }
    counts
}

#[test]
fn the_call_counts_of_gzip_are_callgrinds() {
    let (workspace, gzip) = (Workspace::new(), real_program("gzip-O0"));
    let command = format!(
        "{} -c {}",
        gzip.display(),
        gzip.with_extension("c").display()
    );
    let untraced = workspace.shell(&command).succeeds();
    assert!(workspace.shell(&format!("trace {command}")).succeeds() == untraced);
    let rows = read(&workspace, "traces --format calls").rows();
    let count = |row: &Row| (row["function"].clone(), row["calls"].parse().unwrap());
    let expected = callgrind(&workspace, &command, gzip.parent().unwrap());
    assert!(expected.len() > 30);
    assert_eq!(rows.iter().map(count).collect::<Counts>(), expected);
}

#[test]
fn optimised_gzip_and_cflow_behave_as_untraced() {
    let (workspace, sources) = (Workspace::new(), real_program("gzip-src"));
    for (build, arguments, status) in [
        ("gzip-O2", "-9c gzip.c", 0),
        ("gzip-O2", "-dc gzip.c", 1),
        ("cflow-O2", "--all gzip.c deflate.c inflate.c", 0),
        ("cflow-O0", "--reverse trees.c", 0),
    ] {
        let (program, arguments) = (real_program(build), arguments.split(' '));
        let mut untraced = workspace.command(&program);
        let mut traced = workspace.trace();
        traced.arg("-o").arg(workspace.path("traces")).arg(&program);
        let [untraced, traced] = [&mut untraced, &mut traced].map(|command| {
            command
                .args(arguments.clone())
                .current_dir(&sources)
                .exits_with(status)
        });
        assert!(traced == untraced, "{build}: {}", traced.stderr);
    }
}

#[test]
fn an_event_takes_at_most_two_bytes() {
    let workspace = Workspace::new();
    let script = "trace --no-inputs $0 $1/gzip.c $1/inflate.c >/dev/null; cat traces/*";
    let mut command = workspace.shell(script);
    let trace = command
        .args(["cflow-O0", "gzip-src"].map(real_program))
        .succeeds();
    let calls = super::subject::calls(&read(&workspace, "traces --format calls"));
    assert!(trace.stdout_bytes.len() as u64 <= 4 * calls.values().sum::<u64>());
}
