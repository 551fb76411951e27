//! Low `ulimit`s, and what a killed search leaves behind.

use std::process::Stdio;

use super::{assert_covered, generate, processes_of};
use crate::support::*;

const SOURCE: &str =
    "#include <stdio.h>\nint main(void) { if (getchar() == 65) return 1; return 0; }";

#[test]
fn a_low_limit_gives_a_result_or_is_named() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", workspace.write("a.c", SOURCE), "");
    let limited = |limit: &str, options: &str| {
        let script = format!("ulimit {limit}; generate -j1 --max-iter 4 {options} -- $0");
        workspace.shell(&script).arg(&program).finish()
    };
    for limit in ["-n 512", "-n 64", "-s 512", "-d 250000"] {
        let finished = limited(limit, "");
        assert_eq!(finished.status, 0, "{limit}: {}", finished.stderr);
        assert_covered(&finished.rows(), "main");
    }
    for (limit, options) in [
        ("-n 12", ""),
        ("-n 24", ""),
        ("-f 100", ""),
        ("-s 40", ""),
        ("-d 8000", ""),
        ("-v 60000", ""),
        ("-v 8000000", "--cover all-uses"),
    ] {
        let finished = limited(limit, options);
        assert_eq!(finished.says(&format!("ulimit {}", &limit[..2])).status, 1);
    }
}

#[test]
fn the_next_search_removes_the_scratch_folders_of_a_killed_one() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "generate/stuck.c", "-w");
    workspace.write("seeds/a", "hang");
    let mut command = generate(&workspace, "-j1 --timeout 600 --seeds seeds", &program);
    let mut killed = command
        .env_remove("TMPDIR")
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut folder = None;
    wait_until("the subject is in its folder", || {
        let mut folders = processes_of(&program)
            .into_iter()
            .flat_map(|it| it.join("cwd").read_link());
        folder = folders.find(|folder| folder.ends_with("00"));
        folder.is_some()
    });
    killed.kill().and_then(|()| killed.wait()).unwrap();
    wait_until("no process is left", || processes_of(&program).is_empty());
    let mut next = generate(
        &workspace,
        "-j1 --max-iter 1 --population 1 --strategy random",
        &program,
    );
    next.env_remove("TMPDIR").succeeds();
    assert!(!folder.unwrap().parent().unwrap().exists());
}
