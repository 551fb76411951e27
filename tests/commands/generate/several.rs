//! Mined runs of several programs, and of a project's own tests.

use super::assert_covered;
use crate::support::{Run, Workspace};

fn project() -> Workspace {
    let w = Workspace::new();
    w.write(
        "shared.c",
        "int shared(int c) { if (c == 'S') return 3; return 0; }",
    );
    w.write(
        "pack.c",
        "#include <stdio.h>\n#include <string.h>\nint shared(int);
         int packs(int c) { return c == 'P' ? puts(\"packed\") : 0; }
         int unpacks(int c) { return c == 'U' ? puts(\"unpacked\") : 0; }
         int main(int count, char **words) {
             int c = getchar();
             strstr(words[0], \"unpack\") ? unpacks(c) : packs(c);
             return shared(c);
         }",
    );
    w.write(
        "list.c",
        "#include <stdio.h>\nint shared(int);
         int lists(int c) { return c == 'L' ? puts(\"listed\") : 0; }
         int main(int count, char **words) { int c = getc(fopen(words[1], \"r\")); lists(c); return shared(c); }",
    );
    w.write(
        "tests/unit.c",
        "int shared(int);\nint main(void) { return shared(0) ? 1 : 0; }",
    );
    w.write("data", "x");
    let script = "mkdir bin tools; gcc -g pack.c shared.c -o bin/pack; ln -s pack bin/unpack
                  gcc -g list.c shared.c -o tools/list; gcc -g tests/unit.c shared.c -o unit";
    w.shell(script).succeeds();
    w
}

#[test]
fn each_program_is_searched_under_its_own_name_and_one_suite_runs_them_all() {
    let w = project();
    w.shell(
        "trace bin/pack <data && trace bin/unpack <data && trace tools/list data && mine traces",
    )
    .succeeds();
    for options in ["", "--resume"] {
        let searched = w
            .shell(&format!("generate --max-iter 30 {options} mined"))
            .succeeds();
        let rows = searched.says("for 3 programs").rows();
        assert!(
            rows.iter().all(|it| it["verdict"] == "covered"),
            "{rows:#?}"
        );
        let mut found = Vec::from_iter(
            rows.iter()
                .filter(|it| it["kind"] == "branch")
                .map(|it| &it["function"]),
        );
        found.sort();
        assert_eq!(found, ["lists", "packs", "shared", "unpacks"]);
    }
    w.shell(
        "mkdir moved && cp -a bin tools moved && trace --suite generated/suite.csv moved/bin/pack",
    )
    .succeeds();
    w.shell("sed -i s/listed/lost/ list.c && gcc -g list.c shared.c -o tools/list && trace --suite generated/suite.csv bin/pack")
        .exits_with(1)
        .says("stdout differs");
}

#[test]
fn of_a_runners_tests_the_programs_with_an_input_are_searched_and_the_others_named() {
    let w = project();
    let root = w.root().display();
    let tests = format!(
        "add_test(list {root}/tools/list data)\nadd_test(unit {root}/unit)\nadd_test(pack sh -c \"bin/pack <data\")"
    );
    w.write("CTestTestfile.cmake", tests);
    w.shell("trace --tests -- ctest && mine --pin unit traces")
        .succeeds();
    let searched = w
        .shell("generate --max-iter 30 --all-code mined")
        .succeeds();
    searched.says("reads no stdin").says("/unit.");
    w.shell("rm -r traces mined generated && trace --tests -- ctest -R unit && mine traces && generate mined")
        .exits_with(1)
        .says("--api");
    let rows = searched.rows();
    for function in ["lists", "packs", "shared"] {
        assert!(
            rows.iter()
                .any(|it| it["function"] == function && it["verdict"] == "covered"),
            "{function}"
        );
    }
}

#[test]
fn the_mutants_of_a_library_are_killed_through_its_program() {
    let w = project();
    let build = "gcc -g -fPIC -shared shared.c -o libshared.so && gcc -g pack.c -L. -lshared -Wl,-rpath,$PWD -o pack";
    let command =
        format!("{build} && generate --cover mutants --file shared.c --max-iter 30 -- ./pack");
    assert_covered(&w.shell(&command).succeeds().rows(), "shared");
}
