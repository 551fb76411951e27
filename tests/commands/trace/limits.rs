//! Low `ulimit`s, folders that cannot be written, and what a killed command leaves behind.

use super::subject::Subject;
use crate::support::*;

#[test]
fn a_hundred_threads_fit_in_two_gigabytes_or_the_limit_is_named() {
    let subject = Subject::build("gcc", "many_threads.c", "-pthread");
    let limited = |size| {
        let script = format!("ulimit -v {size}; MALLOC_ARENA_MAX=1 RAYON_NUM_THREADS=1 trace $0");
        subject
            .workspace
            .shell(&script)
            .arg(&subject.program)
            .finish()
    };
    assert_eq!(limited(2_000_000).status, 0);
    assert_eq!(subject.calls()["wait_for_all"], 100);
    assert_eq!(limited(200_000).says("ulimit -v").status, 125);
}

#[test]
fn a_limit_that_is_too_low_is_named() {
    let subject = Subject::build("gcc", "deep_recursion.c", "");
    let workspace = &subject.workspace;
    workspace.write("suite.csv", "name,args,dir\na,,empty\n");
    workspace.write("empty/file", "");
    subject.record(&[], 0);
    for (limit, command, status) in [
        ("-n 6", "trace -o new $0", 125),
        ("-n 8", "trace -o new --suite suite.csv $0", 125),
        ("-f 0", "trace -o new --suite suite.csv $0", 125),
        ("-s 40", "trace -o new $0", 125),
        ("-d 3000", "trace -o new $0", 125),
        ("-d 8000", "mine -j1 traces", 1),
        ("-f 1", "mine traces", 1),
        ("-n 4", "mine traces", 1),
        ("-s 40", "mine traces", 1),
    ] {
        let mut limited = workspace.shell(&format!("ulimit {limit}; {command}"));
        let run = limited.arg(&subject.program).exits_with(status);
        run.says(&format!("ulimit {}", &limit[..2]));
    }
}

#[test]
fn only_a_full_disk_is_met_with_making_room() {
    let subject = Subject::build("gcc", "loops.c", "");
    subject.trace().arg(&subject.program).finish();
    // Not even root may make a folder in /sys.
    for command in ["trace -o /sys/traces $0", "mine -o /sys/mined traces"] {
        let run = subject
            .workspace
            .shell(command)
            .arg(&subject.program)
            .finish();
        assert!(!run.says("allow access").stderr.contains("room"));
    }
}

#[test]
fn the_next_run_removes_the_scratch_folders_of_killed_runs_only() {
    let subject = Subject::build("gcc", "endings.c", "");
    let workspace = &subject.workspace;
    workspace.write("corpus/input", "");
    workspace.write("tmp/pathlode-notes", "");
    let start = |how| {
        let mut trace = workspace.trace();
        trace
            .env("TMPDIR", workspace.path("tmp"))
            .args(["-q", "--corpus", "corpus"]);
        trace.arg(&subject.program).arg(how).spawn().unwrap()
    };
    let running = || {
        let folders = std::fs::read_dir(workspace.path("tmp")).unwrap().flatten();
        folders
            .filter(|folder| folder.path().join("pid").exists())
            .count()
    };
    let [mut live, mut killed] = [start("hang"), start("hang")];
    wait_until("both programs", || running() == 2);
    killed.kill().and_then(|()| killed.wait()).unwrap();
    assert!(start("0").wait().unwrap().success());
    let left = running();
    live.kill().and_then(|()| live.wait()).unwrap();
    assert_eq!(left, 1);
    assert!(workspace.path("tmp/pathlode-notes").exists());
}
