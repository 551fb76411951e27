//! Tests for a patch: `--diff` and `--against`.

use crate::support::{Row, Run, Workspace, fixture};

/// With each of these fixtures in `old/` and in `new/`.
fn two_checkouts(files: &[&str]) -> Workspace {
    let w = Workspace::new();
    for file in files {
        let text = std::fs::read(fixture("patches").join(file)).unwrap();
        w.write(format!("old/{file}"), &text);
        w.write(
            format!("new/{file}"),
            [b"#define NEW\n", &text[..]].concat(),
        );
    }
    w
}

#[track_caller]
fn row<'a>(rows: &'a [Row], target: &str) -> &'a Row {
    let found = rows.iter().find(|it| it["target"] == target);
    found.unwrap_or_else(|| panic!("no {target} in {rows:#?}"))
}

#[test]
fn a_program_and_its_library_differ_where_they_were_changed_and_not_by_chance() {
    let w = two_checkouts(&["tool.c", "price.c"]);
    // As in a copy of a build folder, the old program names the new library.
    let script = "for it in old new; do gcc -g -fPIC -shared $it/price.c -o $it/libprice.so; done
        for it in old new; do gcc -g -no-pie -fno-pie $it/tool.c -Lnew -lprice -Wl,-rpath,$PWD/new -o $it/tool; done
        generate --against old/tool --max-iter 12 -j1 --fail-on-difference -- new/tool";
    let searched = w.shell(script).exits_with(1);
    let rows = searched.says("2 differences").says("1200 | 1080").rows();
    let covered = rows.iter().filter(|it| it["verdict"] == "covered");
    let covered = Vec::from_iter(covered.map(|it| &it["target"]));
    assert_eq!(covered, ["save:difference", "price:difference"]);
    assert_eq!(row(&rows, "sum:difference")["verdict"], "likely-infeasible");
    assert!(rows.iter().all(|it| it["kind"] == "difference"));
    for (target, smallest) in [("save:difference", "save"), ("price:difference", "px")] {
        let test = &row(&rows, target)["test"];
        assert_eq!(w.read(format!("generated/inputs/{test}.stdin")), smallest);
    }
    assert!(
        w.read("generated/differences/save.txt")
            .contains("<b>old</b> | <b>new</b>")
    );
    let report = w.read("generated/report.html");
    assert!(report.contains("the file saved") && !report.contains("<b>old</b>"));
    w.shell("trace --suite generated/suite.csv new/tool")
        .succeeds();
    w.shell("LD_LIBRARY_PATH=$PWD/old trace --suite generated/suite.csv old/tool")
        .exits_with(1)
        .says("stdout differs")
        .says("saved differs");
}

#[test]
fn a_changed_line_without_a_condition_is_reached_from_the_runs_of_the_old_build() {
    let w = Workspace::new();
    // No search finds the key, which only the recorded run has.
    let text = "#include <stdio.h>
        int main(void) {
            unsigned long hash = 0;
            for (int left = 12; left > 0; left--) hash = (hash ^ hash >> 29 ^ getchar()) * 0x9e3779b97f4a7c15;
            if (hash != KEY) return 1;
            if (getchar() == '!')
                puts(\"one\");
            return 0;
        }\n";
    let hash =
        |hash: u64, byte| (hash ^ hash >> 29 ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let text = text.replace(
        "KEY",
        &format!("{}ul", "open sesame,".bytes().fold(0, hash)),
    );
    w.write("door.c", &text);
    w.write("key", "open sesame, please");
    w.shell("gcc -g door.c -o door && trace ./door <key && mine traces && mkdir old && cp door door.c old").succeeds();
    w.write("door.c", text.replace("one", "two"));
    w.shell("gcc -g door.c -o door; diff -u old/door.c door.c >patch || true")
        .succeeds();
    for (options, targets) in [
        ("", &["main:7:line"][..]),
        (
            "--against old/door -- ./door",
            &["main:7:line", "main:difference"],
        ),
    ] {
        let command = format!("cat patch | generate --diff - --max-iter 30 -j1 {options}");
        let rows = w.shell(&command).succeeds().rows();
        assert_eq!(Vec::from_iter(rows.iter().map(|it| &it["target"])), targets);
        for row in &rows {
            let input = std::fs::read(w.path(format!("generated/inputs/{}.stdin", row["test"])));
            assert_eq!(input.unwrap(), b"open sesame,!");
        }
    }
}

#[test]
fn functions_are_proved_the_same_exactly_if_they_are() {
    let w = two_checkouts(&["pairs.c"]);
    let command = "generate --function '*' --stub outside --against old/pairs.c -j1 new/pairs.c";
    let rows = w.shell(&format!("{command} --no-search")).succeeds().rows();
    assert_eq!(rows.len(), 17);
    for row in &rows {
        let is_same = row["function"].starts_with("same_");
        assert_eq!(row["verdict"] == "infeasible", is_same, "{row:?}");
        assert_eq!(row["reason"].contains("assuming"), is_same, "{row:?}");
    }
    let command = command.replace("'*'", "'other_*' --max-iter 20");
    let rows = w.shell(&command).succeeds().rows();
    assert!(
        rows.iter().all(|it| it["verdict"] == "covered"),
        "{rows:#?}"
    );
    assert_eq!(
        row(&rows, "other_null:difference")["test"],
        "differences/other_null.txt"
    );
    assert!(
        w.read("generated/differences/other_division.txt")
            .contains("x = 4321")
    );
    assert!(
        w.read("generated/differences/other_table.txt")
            .contains("8   | 9")
    );
    assert!(
        w.read("generated/tests.c")
            .contains(&row(&rows, "other_needle:difference")["test"])
    );
}

#[test]
fn a_function_whose_types_have_changed_is_refused_with_the_cause() {
    let w = Workspace::new();
    w.write("old.c", "int f(int x) { return x; }");
    w.write("new.c", "int f(double x) { return x; }");
    w.shell("generate --function f --against old.c new.c")
        .exits_with(1)
        .says("other types in old.c");
    w.shell("generate --function f --cover paths --against old.c new.c")
        .exits_with(2)
        .says("--cover");
}

#[test]
fn a_sequence_of_calls_that_differs_passes_on_the_new_library_and_fails_on_the_old() {
    let w = Workspace::new();
    w.write(
        "jar.h",
        "struct jar; struct jar *jar_new(void); void jar_free(struct jar *jar);
        void jar_add(struct jar *jar); int jar_count(const struct jar *jar);",
    );
    w.write(
        "jar.c",
        "#include <stdlib.h>\n#include \"jar.h\"\nstruct jar { int count; };
        struct jar *jar_new(void) { return calloc(1, sizeof(struct jar)); }
        void jar_free(struct jar *jar) { free(jar); }
        void jar_add(struct jar *jar) { if (jar->count < ROOM) jar->count++; }
        int jar_count(const struct jar *jar) { return jar->count; }",
    );
    let script = "mkdir old new; gcc -g -fPIC -shared -DROOM=2 jar.c -o old/libjar.so
        gcc -g -fPIC -shared -DROOM=3 jar.c -o new/libjar.so
        generate --api jar.h --against old/libjar.so -j1 new/libjar.so";
    let searched = w.shell(script).succeeds();
    let rows = searched.says("2   | 3").rows();
    assert_eq!(
        (rows.len(), &*row(&rows, "jar_add:difference")["verdict"]),
        (1, "covered")
    );
    assert_eq!(
        w.read("generated/differences/jar_add.txt")
            .matches("jar_add(")
            .count(),
        3
    );
    w.shell("gcc -I. generated/tests.c -Lnew -ljar").succeeds();
    w.confined("LD_LIBRARY_PATH=$PWD/new ./a.out").succeeds();
    w.confined("LD_LIBRARY_PATH=$PWD/old ./a.out").exits_with(1);
}

#[test]
fn a_function_is_not_proved_the_same_if_a_constructor_sets_its_variables_otherwise() {
    let w = Workspace::new();
    let source = "static int factor;
__attribute__((constructor)) static void start(void) { factor = 3; }
int scaled(int x) { return x * factor; }
int plain(int x) { return x * 2; }";
    w.write("old.c", source);
    let search = "generate --no-search --function scaled --function plain --against old.c new.c";
    for (factor, verdict) in [("= 3", "infeasible"), ("= 4", "unknown")] {
        w.write("new.c", source.replace("= 3", factor));
        let rows = w.shell(search).succeeds().rows();
        assert_eq!(row(&rows, "scaled:difference")["verdict"], verdict);
        assert_eq!(row(&rows, "plain:difference")["verdict"], "infeasible");
    }
}
