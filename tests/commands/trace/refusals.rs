//! What `trace` cannot record, and how it says so.

use super::subject::Subject;
use crate::support::*;

/// Makes `./bad` from a good program `$0` by `script`, and checks how `trace` refuses it.
#[track_caller]
fn refusal(script: &str, status: i32) -> Finished {
    let subject = Subject::build("gcc", "loops.c", "");
    let workspace = &subject.workspace;
    workspace.shell(script).arg(&subject.program).succeeds();
    let run = workspace.trace().arg("./bad").exits_with(status);
    run.says("bad");
    assert_eq!(
        workspace.shell("find . -name '*.trace'").succeeds().stdout,
        ""
    );
    run
}

#[test]
fn a_missing_program_is_127() {
    refusal("true", 127);
    Workspace::new()
        .trace()
        .arg("no-such-program")
        .exits_with(127);
}

#[test]
fn a_file_that_cannot_be_executed_is_126() {
    refusal("install -m 644 \"$0\" bad", 126);
    refusal("mkdir bad", 126);
}

#[test]
fn a_program_without_debug_information_is_refused_with_the_way_out() {
    refusal("strip \"$0\" -o bad", 125).says("-g");
    refusal("strip --strip-debug \"$0\" -o bad", 125).says("-g");
}

#[test]
fn a_script_is_refused_with_the_way_out() {
    refusal("printf '#!/bin/sh\\n' >bad; chmod +x bad", 125).says("--only");
}

#[test]
fn a_file_that_is_no_x86_64_program_is_refused() {
    let patch = |offset, byte| {
        format!("cp \"$0\" bad; printf '{byte}' | dd of=bad bs=1 seek={offset} conv=notrunc")
    };
    refusal(&patch(18, "\\267"), 125).says("x86-64");
    refusal(&patch(4, "\\1"), 125);
    refusal(&patch(1, "X"), 125).says("ELF");
    refusal("head -c 2000 \"$0\" >bad; chmod +x bad", 125);
    refusal("touch bad; chmod +x bad", 125);
}

#[test]
fn a_folder_that_cannot_be_made_is_named_before_the_program_runs() {
    let subject = Subject::build("gcc", "jump_table.c", "");
    subject.workspace.write("taken", "mine");
    let mut trace = subject.trace();
    let run = trace
        .args(["-o", "taken"])
        .arg(&subject.program)
        .exits_with(125);
    assert_eq!(run.says("taken").stdout, "");
    assert_eq!(subject.workspace.read("taken"), "mine");
}

#[test]
fn where_ptrace_is_forbidden_it_says_how_to_allow_it() {
    let subject = Subject::build("gcc", "forbid_ptrace.c", "");
    let mut command = subject.workspace.command(&subject.program);
    let run = command.arg("trace").arg(&subject.program).exits_with(125);
    run.says("ptrace_scope").says("SYS_PTRACE");
}

#[test]
fn a_program_that_uses_gs_is_refused_by_name() {
    let subject = Subject::build("gcc", "own_gs.c", "");
    subject
        .trace()
        .arg(&subject.program)
        .exits_with(125)
        .says("GS");
}
