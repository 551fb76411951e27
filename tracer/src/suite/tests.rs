//! Suites from recorded runs, their round trip through disk, and faults in suite files.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use super::{Case, Suite, SuiteWriter, join_words, named_paths, split_words};
use crate::format::{Input, InputKind, Run};
use crate::sandbox::Scratch;

fn file(path: &str) -> Input {
    Input::file(path, path.into())
}

fn link(path: &str, target: &str) -> Input {
    let kind = InputKind::Symlink;
    Input {
        kind,
        mode: 0o777,
        ..Input::file(path, target.into())
    }
}

/// A run in /project/build, which does not exist here.
fn recorded(arguments: &str, inputs: Vec<Input>) -> Case {
    let mut run = Run::new("run", "/bin/program");
    run.working_folder = "/project/build".into();
    run.arguments.extend(split_words(arguments).unwrap());
    Case::from_run("run", &run, inputs)
}

fn store(cases: &[Case]) -> (Scratch, Suite) {
    let folder = Scratch::new().unwrap();
    let mut writer = SuiteWriter::create(folder.path()).unwrap();
    cases.iter().for_each(|case| writer.add(case).unwrap());
    writer.flush().unwrap();
    let suite = Suite::read(&folder.path().join("suite.csv")).unwrap();
    (folder, suite)
}

/// What a shell script prints, given the stored case's arguments, stdin and files.
fn replay(case: Case, script: &str) -> String {
    let ((_folder, suite), scratch) = (store(&[case]), Scratch::new().unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-ec", script, "sh"]);
    suite.tests[0].set_up(&mut shell, scratch.path()).unwrap();
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn arguments_name_the_copies() {
    let inputs = [
        "/data/x.gz",
        "/data/a,b",
        "/project/x",
        "/project/build/in/y",
        "/project/build/-z",
        "/top.gz",
    ];
    for (argument, expected) in [
        ("/data/x.gz", "_root/data/x.gz"),
        ("/data/x", "_root/data/x"),
        ("/top", "_root/top"),
        ("/data/", "_root/data/"),
        ("/data/a,b", "_root/data/a,b"),
        ("../x", "_root/project/x"),
        ("in/../../x", "_root/project/x"),
        ("../build/in/y", "in/y"),
        ("/project/build/in/y", "in/y"),
        ("/project/build/-z", "./-z"),
        ("/project/build", "."),
        ("/tmp/new", "_root/tmp/new"),
        ("--file=/data/x.gz", "--file=_root/data/x.gz"),
        ("--out=a/../../new", "--out=_root/project/new"),
        ("of=../new", "of=_root/project/new"),
        ("-f/data/x.gz", "-f_root/data/x.gz"),
        ("-xvzf/data/x.gz", "-xvzf_root/data/x.gz"),
        ("-cf/data/new", "-cf_root/data/new"),
        ("-I../include", "-I_root/project/include"),
        ("@/project/x", "@_root/project/x"),
        (
            "--path=/data:in:../x",
            "--path=_root/data:in:_root/project/x",
        ),
        ("-Wl,/data/x.gz", "-Wl,_root/data/x.gz"),
    ] {
        assert_eq!(
            recorded(argument, inputs.map(file).into()).arguments,
            [expected]
        );
    }
}

#[test]
fn other_arguments_stay_as_they_are() {
    let line = "-dc - '' -- in/y ./in/y . / /pattern/p s/a/../ -Iinclude/lib /dev/stdin /dev/null http://tmp/x 1..5";
    let case = recorded(line, vec![file("/project/build/in/y")]);
    assert_eq!(join_words(&case.arguments), line);
}

#[test]
fn outputs_have_their_folder_but_do_not_exist() {
    let case = recorded(
        "/tmp/new ../new /tmp/no-such-folder/new",
        vec![file("/project/x")],
    );
    replay(case, "test ! -e $1; touch $1 $2; test ! -e ${3%/*}");
}

#[test]
fn a_folder_above_also_holds_the_working_folders_files() {
    let case = recorded(
        ".. sub/../y",
        vec![file("/project/x"), file("/project/build/y")],
    );
    assert_eq!(
        replay(case, "cat $1/x $1/build/y $2"),
        "/project/x/project/build/y/project/build/y"
    );
}

#[test]
fn links_lead_to_copies_under_whichever_name_the_content_was_recorded() {
    let inputs = vec![
        link("/project/build/absolute", "/data/x"),
        file("/data/x"),
        link("/project/build/relative", "../y"),
        file("/project/build/relative"),
        link("/project/build/folder", "/data"),
        file("/project/build/folder/z"),
        link("/project/build/loop", "loop"),
        file("/project/build/loop"),
    ];
    let printed = replay(
        recorded("absolute relative folder/z", inputs),
        "test -L $1; test -L $2; test -L loop; cat $@",
    );
    assert_eq!(
        printed,
        "/data/x/project/build/relative/project/build/folder/z"
    );
}

#[test]
fn a_file_of_the_run_is_not_mixed_up_with_those_from_outside() {
    let case = recorded("_root /x", vec![file("/project/build/_root"), file("/x")]);
    assert_eq!(replay(case, "cat $@"), "/project/build/_root/x");
}

#[test]
fn nothing_is_written_outside_the_tests_folder() {
    let (root, outside) = (Scratch::new().unwrap(), Scratch::new().unwrap());
    let target = outside.path().join("x");
    let (folder, target) = (outside.path().to_str().unwrap(), target.to_str().unwrap());
    let upwards = format!(
        "..{}",
        &target[root.path().parent().unwrap().as_os_str().len()..]
    );
    for files in [
        vec![file(target)],
        vec![file(&upwards)],
        vec![link("a", folder), file("a/x")],
        vec![link("a", target), file("a")],
    ] {
        let case = Case {
            files,
            ..Case::new("a", Vec::new())
        };
        assert!(case.write_files(root.path()).is_err());
        assert!(!Path::new(target).exists());
        root.clear().unwrap();
    }
}

#[test]
fn cases_come_back_from_a_suite_as_they_went_in() {
    let modified = UNIX_EPOCH + Duration::new(12345, 678);
    let arguments = vec![
        "-d".into(),
        OsString::from_vec(b"\xff\n".into()),
        "a b".into(),
    ];
    let full = Case {
        stdin: Some(Input {
            kind: InputKind::StdinPipe,
            ..Input::stdin(b"in".into())
        }),
        files: vec![
            Input::folder(Path::new("empty")),
            Input {
                mode: 0o500,
                modified,
                ..file("x")
            },
        ],
        status: Some(139),
        ..Case::new("=a/..", arguments)
    };
    let cases = [
        full,
        Case::new("_A___", Vec::new()),
        Case::new("n".repeat(300), Vec::new()),
    ];
    let (folder, suite) = store(&cases);
    let loaded: Vec<_> = suite
        .tests
        .iter()
        .map(|test| Case::load(test).unwrap())
        .collect();
    assert_eq!(loaded, cases);

    let mut find = Command::new("find");
    let empty = find
        .arg(folder.path())
        .args(["-type", "d", "-empty"])
        .output();
    assert_eq!(empty.unwrap().stdout, b"", "git would lose these");
}

#[test]
fn stdin_is_a_pipe_or_a_file_as_it_was() {
    for (kind, test) in [(InputKind::StdinPipe, "-p"), (InputKind::StdinFile, "-f")] {
        for size in [3, 200_000] {
            let case = recorded(
                "",
                vec![Input {
                    kind,
                    ..Input::stdin(vec![0; size])
                }],
            );
            let printed = replay(case, &format!("test {test} /dev/stdin; wc -c"));
            assert_eq!(printed, format!("{size}\n"));
        }
    }
}

#[test]
fn faults_in_a_suite_file_are_named_with_their_line() {
    let folder = Scratch::new().unwrap();
    let path = folder.path().join("suite.csv");
    for (row, message) in [
        ("first,", "line 2 is also named `first`"),
        (",-d", "this test has no name"),
        ("a,'x", "`args` has an unclosed quote"),
        ("a,,missing", "missing does not exist"),
        ("a,,,suite.csv", "suite.csv is not a folder"),
        ("a,,,,256", "`status` is `256`"),
    ] {
        fs::write(
            &path,
            format!("name,args,stdin,dir,status\nfirst,\n{row}\n"),
        )
        .unwrap();
        let error = Suite::read(&path).unwrap_err().to_string();
        assert!(
            error.contains("suite.csv, line 3: ") && error.contains(message),
            "{error}"
        );
    }
}

#[test]
fn an_argument_may_name_several_paths() {
    let paths = named_paths("--in=/a:b".as_ref());
    for path in ["--in=/a:b", "/a:b", "/a", "b"] {
        assert!(paths.contains(&Path::new(path)), "{path}");
    }
}
