//! Targets are the outcomes of own code's conditions, and are spoken of in the source's words.

use super::generate;
use crate::support::{Row, Run, Workspace, fixture};

/// The number of the first line of a fixture that holds `text`.
fn line_of(file: &str, text: &str) -> String {
    let source = std::fs::read_to_string(fixture(file)).unwrap();
    (source.lines().position(|it| it.contains(text)).unwrap() + 1).to_string()
}

/// The one row of an outcome.
#[track_caller]
fn row<'a>(rows: &'a [Row], condition: &str, sense: &str) -> &'a Row {
    let is_wanted = |row: &&Row| row["condition"] == condition && row["sense"] == sense;
    let found = Vec::from_iter(rows.iter().filter(is_wanted));
    assert_eq!(found.len(), 1, "{condition} {sense}: {rows:#?}");
    found[0]
}

fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| &*row[name]).collect()
}

#[test]
fn only_conditions_are_targets_and_a_failed_assertion_is_still_found() {
    let w = Workspace::new();
    let line = |text| line_of("generate/own.c", text);
    for compiler in ["gcc", "clang"] {
        let program = w.compile(compiler, "generate/own.c", "-fstack-protector-strong");
        let found = generate(&w, "--max-iter 30", &program).succeeds();
        found.says("crash-1: SIGABRT");
        found.says("Left out: ");
        let header = found.stdout.lines().next().unwrap();
        assert!(header.ends_with(",closest,column,condition,sense,other_test"));
        let rows = found.rows();
        let mut senses = column(&rows, "sense");
        senses.sort_unstable();
        let expected = "case 20,case 30,case 40,case 50,default,false,false,false,true,true,true";
        assert_eq!(senses.join(","), expected, "{compiler}");
        assert_eq!(row(&rows, "c", "default")["verdict"], "covered");
        let dead = row(&rows, "c == 'x'", "true");
        let (inner, outer) = (line("c == 'x'"), line("c < 10"));
        let proof =
            format!("line {inner}: c == 'x' is never true, since line {outer} needs c < 10;");
        assert!(dead["reason"].starts_with(&proof), "{dead:?}");
        assert_eq!([&dead["line"], &dead["column"]], [&inner, "13"]);

        let all = generate(&w, "--list --all-code", &program)
            .succeeds()
            .rows();
        let ids = column(&all, "target");
        let places = rows
            .iter()
            .map(|row| ids.iter().position(|id| *id == row["target"]));
        assert!(places.map(Option::unwrap).is_sorted());
        assert!(column(&all, "function").contains(&"guarded"));
        assert!(column(&all, "line").contains(&&*line("LCOV_EXCL_LINE")));
    }
}

#[test]
fn the_instances_of_a_template_share_a_row_that_is_dead_only_if_all_are() {
    let w = Workspace::new();
    let program = w.compile("g++", "generate/copies.cc", "");
    let search = |options: &str| generate(&w, options, &program).succeeds().rows();
    let rows = search("--max-iter 10");
    assert!(
        column(&rows, "file")
            .iter()
            .all(|it| it.ends_with("copies.cc"))
    );
    let live = row(&rows, "wide > 300", "true");
    assert_eq!(live["verdict"], "covered");
    assert_eq!(row(&rows, "x == 'x'", "true")["verdict"], "infeasible");
    let decided = rows
        .iter()
        .filter(|row| row["condition"].contains("x == 99"));
    let decided = Vec::from_iter(decided.filter(|row| row["sense"] == "true"));
    assert!(
        matches!(decided[..], [row] if row["verdict"] == "unknown"),
        "{decided:?}"
    );

    // Each copy's id stands for all of them, though one is dead.
    let all = search("--list --all-code --file copies.cc");
    let narrowed = generate(
        &w,
        "--list --file copies.cc --exclude-file other.cc",
        &program,
    )
    .succeeds();
    narrowed.says("other.cc matches no source file");
    assert!(!narrowed.stderr.contains("copies.cc matches no"));
    let is_copy = |row: &&Row| row["condition"] == "wide > 300" && row["sense"] == "true";
    let copies = Vec::from_iter(all.iter().filter(is_copy).map(|row| &row["target"]));
    assert_eq!((copies.len(), copies[0]), (2, &live["target"]));
    for id in copies {
        w.write("one.csv", format!("target\n\"{id}\"\n"));
        let one = search("--max-iter 10 --targets one.csv -o one");
        assert_eq!(column(&one, "target"), [&live["target"]]);
        assert_eq!(one[0]["verdict"], "covered");
    }

    // The proof of one copy is not taken for that of the condition.
    let machine = search("--max-iter 10 --all-code --file copies.cc -o machine");
    let verdicts = machine.iter().filter(is_copy).map(|row| &row["verdict"]);
    assert_eq!(Vec::from_iter(verdicts), ["infeasible", "covered"]);
    let resumed = search("--max-iter 10 --resume -o machine");
    assert_eq!(column(&resumed, "verdict"), column(&rows, "verdict"));

    let shards = ["0/2 -o a", "1/2 -o b"].map(|it| search(&format!("--max-iter 10 --shard {it}")));
    assert_eq!(shards[0].len() + shards[1].len(), rows.len());
    let merged = w.shell("generate --merge a b -o both").succeeds().rows();
    for name in ["target", "verdict", "condition", "sense"] {
        assert_eq!(column(&merged, name), column(&rows, name));
    }
}

#[test]
fn an_optimised_copy_keeps_a_condition_from_being_called_dead() {
    let w = Workspace::new();
    w.write(
        "big.h",
        "#include <stdio.h>
         static __attribute__((noinline)) void big(unsigned char x, int limit) {
             if (x > (FAST ? limit : x * 2)) puts(\"big\");
         }",
    );
    w.write(
        "fast.c",
        "#include \"big.h\"\nvoid fast(int x) { big(x, x >> 8); }",
    );
    let main = "void fast(int); int main(void) { big(getchar(), 0); fast(getchar()); }";
    w.write("main.c", format!("#include \"big.h\"\n{main}"));
    let script = "gcc -g -O2 -DFAST=1 -c fast.c && gcc -g -DFAST=0 main.c fast.o -o p && generate --max-iter 10 -- ./p";
    let rows = w.shell(script).succeeds().rows();
    let plain = rows.iter().find(|row| row["sense"] == "true").unwrap();
    assert_eq!(plain["verdict"], "unknown");
    assert!(plain["reason"].contains("another copy"), "{plain:?}");
}

#[test]
fn a_source_that_has_changed_gives_no_sense() {
    let w = Workspace::new();
    w.write("own.c", std::fs::read(fixture("generate/own.c")).unwrap());
    let script = "clang -g own.c -o p && sed -i 's/c < 10/c > 10/' own.c && generate --list -- ./p";
    let listed = w.shell(script).succeeds();
    listed.says("own.c may have changed since the build");
    let rows = listed.rows();
    assert!(
        rows.iter()
            .all(|row| row["sense"].is_empty() && row["condition"].is_empty())
    );
}

#[test]
fn functions_under_test_share_the_rows_of_their_copies() {
    let w = Workspace::new();
    w.write(
        "two.c",
        "static inline __attribute__((always_inline)) int big(int x) {
             if (x > 300) return 1;
             return 0;
         }
         int narrow(unsigned char x) { return big(x); }
         int wide(int x) { return big(x); }",
    );
    let search = |names| {
        w.shell(&format!("generate {names} two.c"))
            .succeeds()
            .rows()
    };
    let rows = search("--function narrow --function wide");
    assert_eq!(column(&rows, "verdict"), ["covered", "covered"]);
    assert!(row(&rows, "x > 300", "true")["test"].starts_with("test_wide"));
    let rows = search("--function narrow");
    let alone = row(&rows, "x > 300", "true");
    assert_eq!(alone["verdict"], "infeasible");
    assert!(alone["reason"].ends_with("its copies in other functions are not judged"));
}

#[test]
fn a_test_names_its_condition_as_text_and_a_function_without_one_gets_a_test() {
    let w = Workspace::new();
    w.write("own.c", std::fs::read(fixture("generate/own.c")).unwrap());
    let script =
        "CFLAGS=-fstack-protector-strong generate --function quoting --function guarded own.c";
    let found = w.shell(script).succeeds();
    found.says("crash_guarded.c");
    let rows = found.rows();
    assert_eq!(column(&rows, "verdict"), ["covered"; 3]);
    assert_eq!(rows[2]["target"], "guarded:straight");
    let condition = r#"strcmp(text, "*/ ??/ \", \\") == 0"#;
    let line = &row(&rows, condition, "true")["line"];
    let comment = format!(r#"line {line}: strcmp(text, "* / ? ?/  ",   ") == 0 is true */"#);
    assert!(w.read("generated/tests.c").contains(&comment));
    let build =
        "gcc -trigraphs -Werror=comment -DSUBJECT='\"own.c\"' -I. -fsyntax-only generated/tests.c";
    w.shell(build).succeeds();
}

#[test]
fn the_scope_narrows_each_criterion_and_a_named_id_overrides_it() {
    let w = Workspace::new();
    w.write("own.c", std::fs::read(fixture("generate/own.c")).unwrap());
    let line = line_of("generate/own.c", "c == 'x'");
    let hunk = format!("@@ -{line} +{line} @@\n-old\n+        if (c == 'x') return 1;\n");
    w.write("patch", format!("--- a/own.c\n+++ b/own.c\n{hunk}"));
    let run = |options: &str| w.shell(&format!("generate {options} own.c")).succeeds();
    for cover in ["branches", "all-uses"] {
        let rows = run(&format!("--function '*' --diff patch --cover {cover}")).rows();
        assert_eq!(column(&rows, "line"), [&line; 2], "{cover}");
    }
    let paths = run("--function '*' --diff patch --cover paths").rows();
    assert!(
        column(&paths, "target")
            .iter()
            .all(|id| id.contains(&format!("/{line}:")))
    );
    let none = run("--function '*' --file other.c");
    assert_eq!(none.stdout.lines().count(), 1);
    none.says("--file other.c matches no source file");

    let excluded = format!("kind:{}:fall", line_of("generate/own.c", "LCOV_EXCL_LINE"));
    w.write("named.csv", format!("target\n{excluded}\n"));
    let rows = run("--function kind --targets named.csv").rows();
    assert_eq!(column(&rows, "target"), [excluded]);
    assert_eq!(row(&rows, "c == 77", "true")["verdict"], "covered");
}

#[test]
fn a_crash_behind_a_check_in_a_system_header_is_found() {
    let w = Workspace::new();
    let source = w.write(
        "at.cc",
        "#include <array>
         #include <cstdio>
         int main() {
             unsigned word = 0;
             std::fread(&word, 1, sizeof word, stdin);
             static std::array<char, 0xffffff> bytes;
             return bytes.at((word ^ 0x5a17c0) & 0xffffff);
         }",
    );
    let program = w.compile("g++", source, "");
    let found = generate(&w, "--max-iter 30", &program).succeeds();
    found.says("0 targets").says("crash-1: SIGABRT");
}

#[test]
fn a_small_rust_program_has_a_handful_of_targets() {
    let w = Workspace::new();
    let source = w.write(
        "small.rs",
        "use std::io::Read;
         fn main() {
             let mut bytes = [0; 1];
             let _ = std::io::stdin().read(&mut bytes);
             if bytes[0] == b'x' {
                 println!(\"x\");
             }
         }",
    );
    let program = w.compile("rustc", source, "");
    let rows = generate(&w, "--max-iter 10", &program).succeeds().rows();
    assert_eq!(column(&rows, "line"), ["5", "5"]);
    assert_eq!(column(&rows, "verdict"), ["covered", "covered"]);
}
