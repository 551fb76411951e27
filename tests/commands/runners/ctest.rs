//! CTest, and with it the options that are the same for every runner.

use pathlode_tracer::format::{list_runs, trace_files};

use super::project::*;
use crate::support::*;

const CTEST: &str = "ctest --test-dir build";

fn project() -> Workspace {
    built("cmake -B build -DCMAKE_BUILD_TYPE=Debug; cmake --build build")
}

#[test]
fn every_property_gives_the_verdict_that_ctest_gives() {
    let workspace = project();
    let printed = workspace.shell(CTEST).finish().stdout;
    let result = |line: &str| {
        let (name, result) = line
            .split_once("Test ")?
            .1
            .split_once(": ")?
            .1
            .split_once(" ..")?;
        let verdict = match () {
            () if result.contains("Passed") => "passed",
            () if result.contains("Skipped") || result.contains("Disabled") => "skipped",
            () => "failed",
        };
        Some((name.to_owned(), verdict.to_owned()))
    };
    let expected = Verdicts::from_iter(printed.lines().filter_map(result));
    assert_eq!(expected.len(), 45, "{printed}");
    assert_agrees(&workspace, CTEST, &expected);

    // A library is found by itself, also under a script and in a server that outlives its test.
    let reaching = |line| {
        lines(
            &workspace,
            &format!("trace -r traces --reaching grade.c:{line}"),
        )
    };
    assert!(reaching(16).contains(&"script".to_owned()));
    assert!(reaching(11).contains(&"slow_if_traced".to_owned()));
    assert!(reaching(13).contains(&"starts_server".to_owned()));
    let reasons = reasons(&workspace, "");
    let kept_blindly = ["fails", "skips", "builds", "uses_broken"].map(|name| &reasons[name]);
    assert_eq!(kept_blindly, ["failed", "skipped", "unrecorded", "failed"]);
    assert!(!reasons.contains_key("disabled"));
}

#[test]
fn a_failing_tests_output_is_shown_and_is_in_the_junit_file() {
    let workspace = project();
    let script = format!("trace --tests --junit out.xml -- {CTEST} -R '^(fails|skips|low)$'");
    let finished = workspace.shell(&script).exits_with(1);
    finished.says("fails failed: exit status 3\n    <it & went>\n    wrong\n");
    finished
        .says("1/3 low passed")
        .says("3 tests: 1 passed, 1 failed, 1 skipped");
    let ask = |path| {
        lines(
            &workspace,
            &format!("xmllint --xpath 'string({path})' out.xml"),
        )
    };
    assert_eq!(
        ask("//testcase[failure]/system-out")[..2],
        ["<it & went>", "wrong"]
    );
    assert_eq!(ask("//testcase[skipped]/@name"), ["skips"]);
}

#[test]
fn what_mine_keeps_is_selected_with_what_it_depends_on() {
    let workspace = project();
    verdicts(&workspace, &format!("-- {CTEST} -L good"));
    let reasons = reasons(&workspace, "--file grade.c --threshold 0");
    assert_eq!(
        [&reasons["second"], &reasons["first"]],
        ["coverage", "prerequisite"]
    );
    let kept = Vec::from_iter(reasons.iter().filter(|it| it.1 != "similar").map(|it| it.0));
    assert!(kept.len() < reasons.len());
    for form in ["csv", "names", "json"] {
        let words = format!(
            "--select <(mine traces --file grade.c --threshold 0 --format {form}) --no-record -- {CTEST}"
        );
        let found = verdicts(&workspace, &words);
        assert!(
            found.keys().eq(kept.iter().copied()) && found.values().all(|it| it == "passed"),
            "{found:?}"
        );
    }
}

#[test]
fn a_selection_brings_its_fixtures_and_fails_on_a_name_that_no_test_has() {
    let workspace = project();
    let typed = "\u{feff}# mine\r\n uses \r\n\r\n\"odd name, (1)\"\r\n";
    let utf_16 = Vec::from_iter(typed.encode_utf16().flat_map(u16::to_le_bytes));
    for list in [
        typed.as_bytes(),
        &utf_16,
        b"Kept\nName;Why\nuses;a\nodd name, (1);b\n",
    ] {
        workspace.write("list", list);
        let names = lines(
            &workspace,
            &format!("trace --tests --list --select list -- {CTEST}"),
        );
        assert_eq!(names, ["odd name, (1)", "set_up", "uses", "tear_down"]);
    }
    let found = verdicts(
        &workspace,
        &format!("--select <(echo low; echo lo) -- {CTEST}"),
    );
    assert_eq!([&found["low"], &found["lo"]], ["passed", "failed"]);
    let empty = format!("echo name,trace,reason,mined | trace --tests --select - -- {CTEST}");
    workspace
        .shell(&empty)
        .exits_with(125)
        .says("names no tests");
}

#[test]
fn a_command_without_tests_is_an_error_and_a_runner_without_the_option_suggests_it() {
    let workspace = project();
    let fails = |words: &str| workspace.shell(&format!("trace {words}")).exits_with(125);
    fails(&format!("--tests -- {CTEST} -R nothing")).says("lists no tests");
    fails("--tests -- ctest").says("--test-dir");
    fails("--tests -- build/act").says("no runner that lists its tests");
    fails(&format!("--tests -- {CTEST} -T Test")).says("ctest's -T");
    fails(&format!("-- {CTEST}")).says("`trace --tests -- ctest --test-dir build`");
}

#[test]
fn shards_keep_dependent_tests_together_and_a_resumed_run_repeats_only_the_fixtures() {
    let workspace = project();
    let command = format!("{CTEST} -L 'good|fixed'");
    for shard in 0..4 {
        let found = verdicts(
            &workspace,
            &format!("--shard {shard}/4 -o {shard} -- {command}"),
        );
        assert!(
            found.values().all(|verdict| verdict == "passed"),
            "{found:?}"
        );
    }
    workspace
        .shell("trace --merge 0 1 2 3")
        .succeeds()
        .says("9 runs");
    let resume = format!("rm traces/uses-*; trace --tests --resume --json -- {command}");
    let runs = runs(&workspace.shell(&resume).succeeds());
    let again = runs.iter().filter(|run| run["recorded_before"] == false);
    assert_eq!(
        Vec::from_iter(again.map(|run| &run["name"])),
        ["set_up", "tear_down", "uses"]
    );
    let rebuild = "sed -i 's/return 1;/__builtin_trap();/' grade.c; cmake --build build";
    workspace.shell(rebuild).succeeds();
    assert_eq!(
        verdicts(&workspace, &format!("--resume -- {command}"))["low"],
        "failed"
    );
}

#[test]
fn repeats_name_the_lines_that_vary_and_mine_does_not_rely_on_them() {
    let workspace = project();
    let finished = workspace
        .shell(&format!(
            "trace --tests --repeat 4 --json -- {CTEST} -L flaky"
        ))
        .succeeds();
    finished.says("toggles is flaky: its coverage varies at ");
    let [steady, flaky] = &runs(&finished)[..] else {
        panic!()
    };
    assert_eq!([&steady["flaky"], &flaky["flaky"]], [false, true]);
    let varying = flaky["varying_lines"].as_array().unwrap().iter();
    let varying = varying.filter_map(|line| line.as_str()?.rsplit_once("grade.c:"));
    assert_eq!(
        Vec::from_iter(varying.map(|it| it.1)),
        ["10", "11", "12", "13"]
    );
    // The kept run of `toggles` covers all that `negative` does.
    workspace
        .shell("mine traces --file grade.c --preserve branches")
        .succeeds();
    assert_eq!(
        lines(&workspace, "sort mined/kept.txt"),
        ["negative", "toggles"]
    );

    workspace.write("build/CTestTestfile.cmake", "add_test(once act make once)");
    let finished = workspace
        .shell(&format!("trace --tests --repeat 3 -- {CTEST}"))
        .exits_with(1);
    finished
        .says("in 2 of 3 runs")
        .says("once is flaky: its result varies");
}

#[test]
fn a_trace_says_how_to_run_its_test_again_and_holds_no_variable_of_the_users() {
    let workspace = project();
    let record =
        format!("SECRET=hunter2 trace --tests -- {CTEST} -R '^uses$'; ! grep -r hunter2 traces");
    workspace.shell(&record).succeeds();
    let listed = list_runs(&trace_files(&workspace.path("traces")).unwrap())
        .runs
        .pop()
        .unwrap();
    let origin = listed.origin.unwrap();
    let mut again = workspace.trace();
    again
        .args(["--tests", "--no-record", "--select"])
        .arg(workspace.write("list", listed.name));
    let finished = again
        .arg("--")
        .args(origin.command)
        .current_dir(origin.folder)
        .succeeds();
    finished.says("uses passed").says("3 passed");
}

#[test]
fn mine_refuses_an_expression_just_when_ctest_would() {
    let workspace = project();
    let mut refusals = Vec::new();
    for length in 65_480..65_500 {
        let name = format!("a.b{}", "c".repeat(length));
        workspace.write(
            "build/CTestTestfile.cmake",
            format!("add_test({name} act)\nadd_test(z act grade -1)"),
        );
        workspace
            .shell(&format!("rm -rf traces; trace --tests -q -- {CTEST}"))
            .succeeds();
        let mined = workspace
            .shell("mine traces --format regex --pin z")
            .finish();
        let expression = format!("^({}|z)$", name.replace('.', "\\."));
        let listed = workspace
            .command("ctest")
            .args(["--test-dir", "build", "-N", "-R", &expression])
            .finish();
        assert_eq!(
            mined.status == 0,
            listed.stdout.contains("Total Tests: 2"),
            "{length}"
        );
        refusals.push(mined.stderr.contains("too long for ctest"));
    }
    assert!(refusals.contains(&true) && refusals.contains(&false));
}
