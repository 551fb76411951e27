//! The inputs that a trace keeps.

use std::time::{Duration, UNIX_EPOCH};

use pathlode_tracer::format::{Input, InputKind, ReadOptions, Record, TraceReader, trace_files};

use crate::support::*;

/// The stdin and the files that the only trace holds.
pub(crate) fn kept(workspace: &Workspace) -> Vec<Input> {
    let files = trace_files(&workspace.path("traces")).unwrap();
    assert_eq!(files.len(), 1);
    let records = TraceReader::open(&files[0], &ReadOptions::inputs_only()).unwrap();
    let inputs = records.filter_map(|record| match record.unwrap() {
        Record::Input(input) if input.kind != InputKind::Folder => Some(input),
        _ => None,
    });
    inputs.collect()
}

/// Runs a script in which `$0` is gzip.
fn with_gzip(script: &str) -> (Workspace, Finished) {
    let workspace = Workspace::new();
    let run = workspace
        .shell(script)
        .arg(real_program("gzip-O0"))
        .succeeds();
    (workspace, run)
}

#[test]
fn a_file_is_kept_as_it_was_before_the_program_deleted_it() {
    let (workspace, run) = with_gzip(
        "echo text | $0 | tee x.gz; chmod 640 x.gz; touch -d @1000000 x.gz; echo no >other
         trace $0 -d x; test ! -e x.gz",
    );
    let [input] = &kept(&workspace)[..] else {
        panic!("{:?}", kept(&workspace));
    };
    assert_eq!(input.path, workspace.path("x.gz"));
    assert_eq!((&input.bytes, input.mode), (&run.stdout_bytes, 0o640));
    assert_eq!(input.modified, UNIX_EPOCH + Duration::from_secs(1_000_000));
}

#[test]
fn the_files_under_a_folder_are_kept() {
    let (workspace, _) = with_gzip("mkdir -p d/e; echo 1 >d/a; echo 2 >d/e/b; trace $0 -r d");
    let mut files: Vec<_> = kept(&workspace)
        .into_iter()
        .map(|i| (i.path, i.bytes))
        .collect();
    files.sort();
    let expected = [("d/a", b"1\n"), ("d/e/b", b"2\n")];
    assert_eq!(
        files,
        expected.map(|(name, bytes)| (workspace.path(name), bytes.to_vec()))
    );
}

#[test]
fn stdin_is_kept_from_a_pipe_and_from_a_file() {
    for (script, kind) in [
        (
            "seq 50000 | tee in | trace $0 | $0 -d",
            InputKind::StdinPipe,
        ),
        ("seq 50000 >in; trace $0 <in | $0 -d", InputKind::StdinFile),
    ] {
        let (workspace, run) = with_gzip(script);
        let inputs = kept(&workspace);
        assert!(run.stdout == workspace.read("in"));
        assert_eq!((inputs.len(), inputs[0].kind), (1, kind));
        assert!(inputs[0].bytes == run.stdout_bytes);
    }
}

#[test]
fn stdin_that_the_program_leaves_is_there_for_the_next() {
    for feed in ["echo left |", "echo left >in; exec <in;"] {
        let (_, run) = with_gzip(&format!("{feed} {{ trace $0 --version >/dev/null; cat; }}"));
        assert_eq!(run.stdout, "left\n");
    }
}

#[test]
fn no_inputs_keeps_none() {
    let (workspace, _) = with_gzip("echo a >a; echo b | trace --no-inputs $0 -c a -");
    assert_eq!(kept(&workspace), []);
}

#[test]
fn the_environment_is_not_stored() {
    let (_, run) = with_gzip("TOKEN=hunter2 trace $0 </dev/null >out; cat traces/*");
    assert!(run.stdout.contains("gzip") && !run.stdout.contains("hunter2"));
}
