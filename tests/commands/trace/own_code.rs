//! Which code counts, where its sources are, and which of their versions.

use super::conditions::blocks;
use crate::support::*;

const EMPTY_MAIN: &str = "int main(int n, char **v) {\n if (n > 5)\n  return 1;\n return 0;\n}\n";

fn files(workspace: &Workspace, script: &str) -> Vec<String> {
    let lcov = workspace.shell(script).succeeds().stdout;
    lcov.lines()
        .filter_map(|line| line.strip_prefix("SF:"))
        .map(str::to_owned)
        .collect()
}

#[test]
fn system_headers_count_only_if_they_are_named() {
    let w = Workspace::new();
    w.write(
        "src/a.cc",
        "#include <vector>\nint main() { return std::vector<int>(2)[1]; }",
    );
    w.shell("g++ -g src/a.cc; trace -q ./a.out").succeeds();
    let listed = |options| files(&w, &format!("trace -r traces --format lcov {options}"));
    let own = [w.path("src/a.cc").display().to_string()];
    assert_eq!(listed(""), own);
    assert_eq!(listed("--file '*.*'"), own);
    assert!(
        matches!(&listed("--file stl_vector.h")[..], [only] if only.starts_with("/usr/include"))
    );
    assert!(listed("--all-code").len() > 3);
    let summary = w.shell("trace -r traces --format summary").succeeds();
    assert!(
        summary.stdout.contains("files of the system"),
        "{}",
        summary.stdout
    );
}

#[test]
fn marked_lines_are_left_out_as_lcov_does_it() {
    let w = Workspace::new();
    let source = "int main(int n, char **v) {\n if (n > 5) /* LCOV_EXCL_BR_LINE */\n  return 1; // GCOVR_EXCL_LINE\n\
                  /* LCOV_EXCL_START */\n if (n > 6)\n  return 2;\n/* LCOV_EXCL_STOP */\n return 0;\n}";
    w.write("p.c", source);
    let lcov = w
        .shell("gcc -g p.c; trace -q ./a.out; trace -r traces --format lcov")
        .succeeds();
    assert!(
        lcov.stdout
            .contains("BRF:0\nBRH:0\nDA:1,1\nDA:2,1\nDA:8,1\nDA:9,1\n"),
        "{}",
        lcov.stdout
    );
    let all = w
        .shell("trace -r traces --format lcov --all-code")
        .succeeds();
    assert!(all.stdout.contains("BRF:4\n") && all.stdout.contains("LF:7\n"));
}

#[test]
fn sources_are_found_behind_prefix_maps_bazels_folder_and_symbolic_links() {
    for build in [
        r#"cd disk/build; gcc -g -ffile-prefix-map="${PWD%/*}"=. "${PWD%/*}/src/m.c""#,
        r#"cd disk/build; clang -g -ffile-prefix-map="${PWD%/*}"=. ../src/m.c"#,
        "cd disk; PWD=/proc/self/cwd gcc -g src/m.c -o build/a.out",
        "cd link; gcc -g ../src/m.c",
    ] {
        let w = Workspace::new();
        let source = w.write("disk/src/m.c", EMPTY_MAIN);
        let script = format!(
            "mkdir disk/build; ln -s disk/build link; ({build})
            trace -q disk/build/a.out; trace -r traces --format lcov"
        );
        assert_eq!(
            files(&w, &script),
            [source.display().to_string()],
            "{build}"
        );
    }
}

#[test]
fn a_path_map_gives_moved_sources_their_senses_back() {
    let w = Workspace::new();
    w.write("old/m.c", EMPTY_MAIN);
    w.shell("gcc -g old/m.c; trace -q ./a.out; mv old 'new=er'")
        .succeeds();
    w.shell("trace -r traces --format lcov")
        .succeeds()
        .says("--path-map");
    let moved = w
        .shell("trace -r traces --format lcov --path-map $PWD/old=new=er")
        .succeeds();
    assert_eq!(moved.stderr, "");
    assert_eq!(
        blocks(&moved.stdout, "new=er/m.c"),
        [(2, vec![vec![0, 1]])].into()
    );
    w.shell("trace -r traces --path-map old")
        .exits_with(125)
        .says("OLD=NEW");
}

#[test]
fn runs_of_an_older_version_do_not_cover_a_new_line() {
    for compiler in ["gcc", "clang"] {
        let w = Workspace::new();
        let record = |name, source| {
            w.write("p.c", source);
            w.shell(&format!(
                "{compiler} -g p.c; trace -q --name {name} ./a.out"
            ))
            .succeeds();
        };
        record(
            "old",
            "int main(int n, char **v) {\n n++;\n n++;\n return 0;\n}\n",
        );
        record("new", EMPTY_MAIN);
        let lcov = w.shell("trace -r traces --format lcov").succeeds();
        assert!(
            lcov.says("1 run of another version")
                .stdout
                .contains("DA:2,1\nDA:3,0\n")
        );
        assert_eq!(
            w.shell("trace -r traces --reaching p.c:2")
                .succeeds()
                .stdout,
            "new\n"
        );
        w.write("p.c", "\n");
        let lcov = w.shell("trace -r traces --format lcov").succeeds();
        assert!(
            lcov.says("changed since the build")
                .stdout
                .contains("DA:2,1\nDA:3,0\n")
        );
    }
}

#[test]
fn two_builds_of_one_source_are_summed_and_that_is_said() {
    let w = Workspace::new();
    w.write("p.c", EMPTY_MAIN);
    let script = "for cc in gcc clang; do $cc -g p.c; trace -q --name $cc ./a.out; done
        trace -r traces --format lcov";
    let lcov = w.shell(script).succeeds();
    lcov.says("2 different builds");
    assert_eq!(blocks(&lcov.stdout, "p.c"), [(2, vec![vec![0, 2]])].into());
}
