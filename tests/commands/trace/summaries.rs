//! The summary, Markdown and Cobertura; `--diff`, `--fail-under` and `--reaching`.

use crate::support::*;

/// Of its 8 lines with code, the two runs miss line 4. Of its 4 outcomes, they miss `n > 5` being true.
const SOURCE: &str = "int v;\nvoid many(int n) {\n if (n > 5)\n  v++;\n}\n\
                      int main(int n, char **a) {\n if (n > 1)\n  many(n);\n return 0; }\n";

fn recorded(name: &str) -> Workspace {
    let w = Workspace::new();
    w.write(name, SOURCE);
    w.command("gcc").args(["-g", name]).succeeds();
    w.shell("trace -q --name none ./a.out; trace -q --name some ./a.out x")
        .succeeds();
    w
}

fn words(text: &str) -> Vec<String> {
    text.lines()
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "))
        .collect()
}

#[test]
fn the_summary_has_a_row_a_file_and_fails_under_a_share_of_the_lines() {
    let w = recorded("src/p.c");
    let summary = w.shell("trace -r traces --fail-under 87.5").succeeds();
    let figures = "7/8 87.5% 2/2 100.0% 3/4 75.0%";
    assert_eq!(
        words(&summary.stdout)[1..],
        [format!("src/p.c {figures}"), format!("Total {figures}")]
    );
    w.shell("trace -r traces --format lcov --fail-under 88%")
        .exits_with(1)
        .says("7 of 8 lines");
    w.shell("trace -r traces --fail-under 1 --file nothing.c")
        .exits_with(1)
        .says("no line counts");
    w.shell("trace -r traces --fail-under 101").exits_with(125);
    w.shell("trace -r traces --format calls --fail-under 1")
        .exits_with(2);
    w.shell("trace --file p.c ./a.out")
        .exits_with(125)
        .says("need --read");
}

#[test]
fn a_diff_narrows_coverage_to_its_lines_in_its_own_file() {
    let w = recorded("src/p.c");
    w.write("p.c", "");
    let diff =
        |name| format!("--- a/{name}\n+++ b/{name}\n@@ -1,2 +1,4 @@\n+int v;\n x\n+y\n+z\n-w\n");
    w.write("own.diff", diff("src/p.c"));
    w.write("other.diff", diff("p.c"));
    let summary = w
        .shell("cd src; trace -r ../traces --diff - < ../own.diff")
        .succeeds();
    assert_eq!(
        words(&summary.stdout)[2..],
        [
            "Total 1/2 50.0% 0/0 - 1/2 50.0%",
            "",
            "p.c: not run: 4",
            "p.c:3: n > 5 is never true"
        ]
    );
    let other = w
        .shell("trace -r traces --diff other.diff --fail-under 100")
        .succeeds();
    assert!(other.stdout.contains("changes no line that has code"));
    w.shell("trace -r traces --diff src/p.c")
        .exits_with(125)
        .says("no unified diff");
}

#[test]
fn a_files_name_stays_text_in_xml_and_markdown() {
    let w = recorded("<a&\"|`b`.c");
    let query = "concat(//class/@filename, ' ', /coverage/@line-rate, ' ', //class/lines/line[@number=3]/@condition-coverage)";
    let script =
        format!("trace -r traces --format cobertura | xmllint --nonet --xpath \"{query}\" -");
    assert_eq!(
        w.shell(&script).succeeds().stdout.trim(),
        "<a&\"|`b`.c 0.875 50% (1/2)"
    );
    let markdown = w.shell("trace -r traces --format markdown").succeeds();
    assert!(
        markdown
            .stdout
            .contains("| `` <a&\"\\|`b`.c `` | 87.5% (7/8) |"),
        "{}",
        markdown.stdout
    );
}

#[test]
fn reaching_names_the_runs_of_a_line_or_function() {
    let w = recorded("src/p.c");
    let reaching = |place: &str| {
        w.trace()
            .args(["-r", "traces", "--reaching", place])
            .finish()
    };
    for (place, runs) in [
        ("p.c:7", "none\nsome\n"),
        ("src/p.c:8:3", "some\n"),
        ("many", "some\n"),
        ("p.c:4", ""),
    ] {
        let found = reaching(place);
        assert_eq!((found.status, &*found.stdout), (0, runs), "{place}");
    }
    for (place, cause) in [
        ("p.c:1", "has no code"),
        ("q.c:1", "code from q.c"),
        ("few", "function few"),
    ] {
        assert_eq!(reaching(place).says(cause).status, 125);
    }
}

#[test]
fn a_diff_adds_no_line_to_a_rust_function_that_one_binary_lacks() {
    let w = Workspace::new();
    let library = "pub const K: u8 = 1;\npub fn make(a: u8) -> (u8, u8) {\n    (\n        a,\n        K,\n    )\n}\npub fn other() {}\n";
    w.write("lib.rs", library);
    w.write("a.rs", "mod lib; fn main() { lib::make(1); }");
    w.write("b.rs", "mod lib; fn main() { lib::other(); }");
    w.write("d", "+++ lib.rs\n@@ -0,0 +3,4 @@\n+\n+\n+\n+\n");
    let script = "for p in a b; do rustc -g -A warnings $p.rs; trace -q ./$p; done
        trace -r traces --diff d --fail-under 100";
    let summary = w.shell(script).succeeds().stdout;
    assert!(
        summary.contains("changes no line that has code"),
        "{summary}"
    );
    let alone = "trace -r traces/b-* --diff d --fail-under 100";
    w.shell(alone).exits_with(1);
}
