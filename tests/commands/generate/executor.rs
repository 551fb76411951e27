//! Runs do not disturb each other, the user's files, or anything else on the machine.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::process::Stdio;

use super::{assert_covered, generate, processes_of};
use crate::support::*;

#[test]
fn no_run_sees_what_an_earlier_one_left() {
    for options in ["-j1", "-j2 --vary-args", "-j1 --no-sandbox"] {
        let workspace = Workspace::new();
        let program = workspace.compile("gcc", "generate/leaky.c", "-O0 -pthread");
        let rows = generate(&workspace, &format!("--max-iter 8 {options}"), &program)
            .succeeds()
            .rows();
        assert_covered(&rows, "leave");
        let aborts = rows.iter().filter(|row| row["reason"].contains("crashed"));
        assert_eq!(aborts.count(), 0, "{options}");
        assert!(!workspace.path("generated/crashes").exists() && !workspace.path("left").exists());
    }
}

const ONE_STEP: &str = "--max-iter 1 --population 2 --strategy random -j1";

#[test]
fn a_subject_changes_no_file_outside_its_folder() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "sandbox/unruly.c", "-w -pthread");
    let precious = workspace.write("precious", "kept");
    let before = precious.metadata().unwrap();
    // A suite's arguments reach the program as they are, where a command line's name copies.
    let actions = [
        "append", "truncate", "delete", "move", "chmod", "fchmod", "futimens",
    ];
    let tests = actions.map(|action| format!("{action},{action} {},empty\n", precious.display()));
    workspace.write(
        "seeds/suite.csv",
        format!("name,args,dir\n{}", tests.concat()),
    );
    workspace.write("seeds/empty/file", "");
    generate(&workspace, &format!("{ONE_STEP} --seeds seeds"), &program)
        .arg("delete")
        .arg(&precious)
        .succeeds();
    assert!(
        workspace
            .read("generated/suite.csv")
            .contains(&format!("append {}", precious.display()))
    );
    let after = precious.metadata().unwrap();
    assert_eq!(workspace.read("precious"), "kept");
    assert_eq!(
        (after.permissions(), after.modified().unwrap()),
        (before.permissions(), before.modified().unwrap())
    );
}

#[test]
fn a_subject_reaches_neither_our_listener_nor_our_process() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "sandbox/unruly.c", "-w -pthread");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    generate(&workspace, ONE_STEP, &program)
        .args(["tcp", &port])
        .succeeds();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    let mut bystander = workspace
        .command("cat")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    generate(&workspace, ONE_STEP, &program)
        .args(["kill", &bystander.id().to_string()])
        .succeeds();
    assert!(bystander.wait().unwrap().success());
}

#[test]
fn a_subject_that_eats_memory_or_disk_is_stopped() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "sandbox/unruly.c", "-w -pthread");
    for action in ["memory", "files"] {
        let options = "--max-iter 1 --population 1 --strategy random -j1 --timeout 0.1";
        generate(&workspace, options, &program)
            .arg(action)
            .succeeds()
            .says("hang-1");
    }
}

#[test]
fn ctrl_c_saves_the_results_and_leaves_no_process() {
    let workspace = Workspace::new();
    let program = workspace
        .compile("gcc", "generate/verdicts.c", "-O0")
        .canonicalize()
        .unwrap();
    let mut command = generate(&workspace, "--max-time 600", &program);
    let mut search = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("it runs", || processes_of(&program).len() >= 2);
    workspace
        .shell(&format!("kill -INT {}", search.id()))
        .succeeds();
    assert_eq!(search.wait().unwrap().code(), Some(130));
    assert!(
        workspace
            .rows("generated/targets.csv")
            .iter()
            .all(|row| row["verdict"] != "likely-infeasible")
    );
    assert!(workspace.path("generated/suite.csv").exists());
    wait_until("no process is left", || processes_of(&program).is_empty());
}

#[test]
fn a_test_whose_output_varies_is_marked() {
    let workspace = Workspace::new();
    let source = "#include <stdio.h>\n#include <unistd.h>\nint main(void) {\n\
                  if (getchar() == 'p') printf(\"%d\", getpid());\nreturn 0; }";
    let program = workspace.compile("gcc", workspace.write("pid.c", source), "-O0");
    generate(&workspace, "", &program)
        .succeeds()
        .says("1 test gave different results");
    let tests = workspace.rows("generated/suite.csv");
    let marks = tests.iter().map(|test| {
        (
            workspace.read(format!("generated/{}", test["stdin"])),
            &*test["flaky"],
        )
    });
    assert_eq!(
        marks.collect::<Vec<_>>(),
        [(String::new(), ""), ("p".to_owned(), "true")]
    );
}
