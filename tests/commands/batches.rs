//! Merging the shards of a traced suite, and its results as JUnit XML and JSON.

use serde_json::Value;

use crate::support::*;

/// A workspace with `./sign` and a suite of six rows, recorded as these of three shards.
fn with_shards(shards: &[usize]) -> Workspace {
    let workspace = Workspace::new();
    std::fs::copy(
        workspace.compile("gcc", "project/sign.c", ""),
        workspace.path("sign"),
    )
    .unwrap();
    workspace.write("suite.csv", "name,args\na,1\nb,2\nc,3\nd,-1\ne,-2\nf,\n");
    shards.iter().for_each(|&shard| record(&workspace, shard));
    workspace
}

fn record(workspace: &Workspace, shard: usize) {
    workspace
        .shell(&format!(
            "trace --suite suite.csv --shard {shard}/3 --resume -o s{shard} ./sign"
        ))
        .succeeds();
}

#[test]
fn a_merge_is_the_same_in_any_order_and_when_repeated() {
    let workspace = with_shards(&[0, 1, 2]);
    workspace.shell("trace --merge s0 s1 s2 -o one; trace --merge s2 s0 s1 -o other; trace --merge s1 s2 s0 -o other; diff -r one other").succeeds();
    assert_eq!(
        workspace
            .shell("ls one | cut -c1 | xargs")
            .succeeds()
            .stdout,
        "a b c d e f\n"
    );
}

#[test]
fn a_missing_shard_is_named_and_nothing_is_merged() {
    let workspace = with_shards(&[0, 2]);
    workspace
        .shell("trace --merge s0 s2")
        .exits_with(125)
        .says("shard 1/3");
    assert!(!workspace.path("traces").exists());
}

#[test]
fn a_shard_that_was_cut_short_is_named_until_it_is_resumed() {
    let workspace = with_shards(&[0, 1, 2]);
    workspace
        .shell("trace --merge s0 s1 s2; truncate -s -9 s1/e-*")
        .succeeds();
    workspace
        .shell("trace --merge s0 s1 s2")
        .exits_with(125)
        .says("lacks e")
        .says("shard 1/3");
    record(&workspace, 1);
    workspace.shell("trace --merge s0 s1 s2").succeeds();
    assert_eq!(
        workspace
            .shell("ls traces | cut -c1 | xargs")
            .succeeds()
            .stdout,
        "a b c d e f\n"
    );
}

#[test]
fn shards_of_another_division_are_refused() {
    let workspace = with_shards(&[0, 1, 2]);
    workspace
        .shell("trace --suite suite.csv --shard 0/2 -o half ./sign")
        .succeeds();
    workspace
        .shell("trace --merge s0 s1 s2 half")
        .exits_with(125)
        .says("one of 2 shards");
}

#[test]
fn a_replay_reports_the_row_whose_status_differs_and_keeps_its_name_as_text() {
    let workspace = with_shards(&[]);
    workspace.write(
        "suite.csv",
        "name,args,status\n\"<a b=\"\"&\x01\"\">\",,0\nfine,1,0\n",
    );
    let replay = workspace
        .shell("trace --suite suite.csv --junit out.xml --json ./sign")
        .exits_with(1);
    let runs = &serde_json::from_str::<Value>(&replay.stdout).unwrap()["runs"];
    assert_eq!(
        (&runs[0]["status"], &runs[0]["differs"]),
        (&1.into(), &true.into())
    );
    assert_eq!(runs[1]["differs"], false);

    let read = "import xml.etree.ElementTree as xml
suite = xml.parse('out.xml').find('testsuite')
print(suite.get('tests'), suite.get('failures'), [(case.get('name'), len(case)) for case in suite])";
    let parsed = workspace.command("python3").args(["-c", read]).succeeds();
    assert_eq!(
        parsed.stdout,
        "2 1 [('<a b=\"&\\\\u{1}\">', 1), ('fine', 0)]\n"
    );
}

#[test]
fn any_name_stays_text_in_junit() {
    let workspace = with_shards(&[]);
    workspace.write(
        "suite.csv",
        "name,args\n\"a\u{fffe}\u{ffff}\u{1}<&\"\"\n\tb\",1\n",
    );
    let parse = "import xml.etree.ElementTree as x; print(x.parse('j.xml').find('.//testcase').get('name'))";
    let mut script =
        workspace.shell("trace --suite suite.csv --junit j.xml ./sign; python3 -c \"$0\"");
    assert_eq!(
        script.arg(parse).succeeds().stdout,
        "a\\u{fffe}\\u{ffff}\\u{1}<&\"\n\tb\n"
    );
}

#[test]
fn two_commands_at_once_leave_each_name_once() {
    let workspace = with_shards(&[]);
    let twice = "trace --suite suite.csv ./sign & trace --suite suite.csv ./sign; wait $!; ls traces | cut -c1 | xargs";
    assert_eq!(workspace.shell(twice).succeeds().stdout, "a b c d e f\n");
}

#[test]
fn a_program_in_the_sandbox_changes_the_mode_of_its_own_file() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "trace/own_mode.c", "");
    workspace.write("files/other", "");
    workspace.write("suite.csv", "name,args,dir,status\nmode,,files,0\n");
    workspace
        .shell("trace --suite suite.csv $0")
        .arg(program)
        .succeeds();
}

#[test]
fn typed_double_quotes_are_the_shells_and_an_error_value_is_named() {
    let workspace = Workspace::new();
    let read = |cell: &str| {
        let path = workspace.write(
            "suite.csv",
            format!("name,args,status\r\n\r\na,{cell},7\r\n"),
        );
        let test = pathlode_tracer::suite::Suite::read(&path)
            .map_err(|error| error.to_string())?
            .tests
            .remove(0);
        assert_eq!(test.status, Some(7));
        Ok::<_, String>(test.arguments.join("|".as_ref()).into_string().unwrap())
    };
    for (cell, words) in [
        (r#""my file" -v"#, "my file|-v"),
        (r#""a,b" "c d""#, "a,b|c d"),
        (r#""" x"#, "|x"),
        (r#""""my file"" -v""#, "my file|-v"),
        (r#""a b" "#, "a|b"),
        ("'#NAME?'", "#NAME?"),
        ("#1!", "#1!"),
    ] {
        assert_eq!(read(cell).unwrap(), words);
    }
    for cell in ["#NAME?", "#DIV/0!", "#N/A", "#¿NOMBRE?", "Err:510"] {
        assert!(read(cell).unwrap_err().contains("line 3"), "{cell}");
    }
}
