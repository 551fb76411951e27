//! The conditions of C and C++, against llvm-cov and against counts that the programs fix.

use std::collections::BTreeMap;

use crate::support::*;

/// The counts of each block's branches, by line.
type Blocks = BTreeMap<u32, Vec<Vec<u64>>>;

/// Those of the file whose path ends in `name`.
pub(super) fn blocks(lcov: &str, name: &str) -> Blocks {
    let (mut found, mut is_wanted) = (BTreeMap::<_, Vec<_>>::new(), false);
    for (key, value) in lcov.lines().filter_map(|line| line.split_once(':')) {
        if key == "SF" {
            is_wanted = value.ends_with(name);
        } else if key == "BRDA" && is_wanted {
            let fields = Vec::from_iter(value.split(',').map(|it| it.parse().unwrap_or(0)));
            found
                .entry((fields[0] as u32, fields[1]))
                .or_default()
                .push(fields[3]);
        }
    }
    let mut blocks = Blocks::new();
    for ((line, _), counts) in found {
        blocks.entry(line).or_default().push(counts);
    }
    blocks
}

fn ours(workspace: &Workspace, build: &str, name: &str) -> Blocks {
    let script = format!(
        "rm -rf traces; {build} -w -g {name}; trace -q ./a.out; trace -r traces --format lcov"
    );
    blocks(&workspace.shell(&script).succeeds().stdout, name)
}

/// llvm-cov orders a line's conditions by rules of its own.
fn pairs(blocks: Blocks) -> BTreeMap<u32, Vec<[u64; 2]>> {
    let sorted = |blocks: Vec<Vec<u64>>| {
        let mut pairs = blocks.concat().as_chunks().0.to_vec();
        pairs.sort_unstable();
        pairs
    };
    blocks
        .into_iter()
        .map(|(line, all)| (line, sorted(all)))
        .collect()
}

/// `apart` are the lines with this text.
fn assert_counts_are_llvm_covs(name: &str, clang: &str, builds: &[&str], apart: &[&str]) {
    let workspace = Workspace::new();
    let source = std::fs::read_to_string(fixture("source").join(name)).unwrap();
    workspace.write(name, &source);
    let script = format!(
        "{clang} -w -fprofile-instr-generate -fcoverage-mapping {name}; ./a.out
         llvm-profdata merge default.profraw -o counts; llvm-cov export -format=lcov a.out -instr-profile=counts"
    );
    let compared = |blocks| {
        let mut lines = pairs(blocks);
        let text = |line: u32| source.lines().nth(line as usize - 1).unwrap();
        lines.retain(|&line, _| !apart.iter().any(|it| text(line).contains(it)));
        lines
    };
    let expected = compared(blocks(&workspace.shell(&script).succeeds().stdout, name));
    assert!(expected.len() > 20, "{expected:?}");
    for build in builds {
        assert_eq!(compared(ours(&workspace, build, name)), expected, "{build}");
    }
}

#[test]
fn the_true_and_false_counts_of_c_are_llvm_covs() {
    let checked = "-fsanitize=address,undefined -fstack-protector-all";
    let builds = [
        "gcc",
        "clang",
        &format!("gcc {checked}"),
        &format!("clang {checked}"),
    ];
    assert_counts_are_llvm_covs("conditions.c", "clang", &builds, &[]);
}

#[test]
fn the_true_and_false_counts_of_cpp_are_llvm_covs() {
    let builds = [
        "g++ -std=c++17",
        "clang++ -std=c++17",
        "clang++ -std=c++17 -fsanitize=address",
    ];
    // llvm-cov puts a macro's functions on the macro's own lines, has no conditions in a constructor's
    // initialisers, and counts an `||` with a temporary once more as a whole.
    let apart = ["limit", "ACCESSORS", "Range(int", "REQUIRE(b > 3"];
    assert_counts_are_llvm_covs("conditions.cc", "clang++ -std=c++17", &builds, &apart);
}

#[test]
fn a_switch_has_one_outcome_a_label_however_it_was_compiled() {
    let workspace = Workspace::new();
    let source = "volatile int v;
        #define CASE(n) case n: v = n; break;
        #define CHOOSE(x) switch (x) { case 1: v = 7; break; case 2: v = 8; break; default: v = 9; }
        void f(int n) {
            switch (n) { case 1: v++; break; case 2: v--; case 3: v = 1; break; case 4: v = 2; break; case 5: v = 3; }
            switch (n * 1000) { case 3000: v++; break; default: v--; break; case 1000: v = 1; break; case 90000: v = 2; }
            switch (n * 9) { case 9: case 27: case 45: case 50: case 61: v++; break; case 18: v--; }
            switch (n) { CASE(4) CASE(1) CASE(2) }
            CHOOSE(n)
        }
        int main(void) { for (int n = 1; n < 7; n++) for (int times = 0; times < n; times++) f(n); }";
    workspace.write("s.c", source);
    let expected = [
        (5, vec![1, 2, 3, 4, 5, 6]),
        (6, vec![3, 17, 1, 0]),
        (7, vec![9, 2, 10]),
        (8, vec![4, 1, 2, 14]),
        (9, vec![1, 2, 18]),
    ];
    for build in [
        "gcc",
        "clang",
        "gcc -fno-jump-tables",
        "clang -fno-pie -no-pie",
    ] {
        let mut found = ours(&workspace, build, "s.c");
        found.remove(&11);
        let expected = expected.clone().map(|(line, counts)| (line, vec![counts]));
        assert_eq!(found, expected.into(), "{build}");
    }
}

#[test]
fn the_instances_of_a_template_are_one_function_with_one_condition() {
    let workspace = Workspace::new();
    let source = "template <class T> int sign(T x) {\n if (x < 0) return -1;\n return 1;\n}\n\
                  int main() { sign(1); sign(2L); sign(-1.5); sign('a'); }";
    workspace.write("t.cc", source);
    for build in ["g++", "clang++"] {
        assert_eq!(
            ours(&workspace, build, "t.cc"),
            [(2, vec![vec![1, 3]])].into()
        );
        let lcov = workspace.shell("trace -r traces --format lcov").succeeds();
        assert!(
            lcov.stdout.contains("FNDA:4,sign\nFNDA:1,main\nFNF:2\n"),
            "{}",
            lcov.stdout
        );
    }
}

#[test]
fn the_compilers_jumps_are_no_branches_at_any_level_unless_asked_for() {
    let workspace = Workspace::new();
    let source = "#include <stdarg.h>\n#include <string.h>\n\
        __attribute__((noinline)) int first(int n, ...) {\n va_list l;\n va_start(l, n);\n n = va_arg(l, int);\n va_end(l);\n return n;\n}\n\
        int main(int n, char **v) {\n char b[4096];\n strcpy(b, v[0]);\n return first(n, b[n] * 0);\n}";
    workspace.write("p.c", source);
    for build in [
        "gcc",
        "gcc -O2",
        "clang",
        "clang -O2",
        "gcc -fsanitize=address,undefined",
    ] {
        let build = format!("{build} -fstack-protector-all");
        assert_eq!(ours(&workspace, &build, "p.c"), Blocks::new(), "{build}");
        let all = workspace
            .shell("trace -r traces --format lcov --all-code")
            .succeeds();
        assert!(!blocks(&all.stdout, "p.c").is_empty(), "{build}");
    }
}

#[test]
fn optimised_code_and_changed_sources_get_no_sense() {
    let workspace = Workspace::new();
    let source =
        "volatile int v;\nint main(int n, char **a) {\n if (n > 3) v = 1;\n return 0;\n}\n";
    workspace.write("all.diff", "+++ p.c\n@@ -0,0 +3 @@\n+x\n");
    for (steps, said) in [
        ("gcc -g p.c; trace ./a.out", "p.c:3: n > 3 is never true"),
        (
            "gcc -g -O2 p.c; trace ./a.out",
            "p.c:3: n > 3 has a way that is never taken",
        ),
        (
            "clang -g -O1 p.c; trace ./a.out",
            "p.c:3: n > 3 has a way that is never taken",
        ),
        (
            "gcc -g p.c; trace ./a.out; sed -i 's/>/</' p.c",
            "p.c:3: a branch has a way that",
        ),
    ] {
        workspace.write("p.c", source);
        let script = format!("rm -rf traces; {steps}; trace -r traces --diff all.diff");
        let summary = workspace.shell(&script).succeeds().stdout;
        assert!(summary.contains(said), "{steps}: {summary}");
    }
}

#[test]
fn a_file_with_other_line_ends_or_another_encoding_has_the_same_conditions() {
    let workspace = Workspace::new();
    let source = "#define BOTH(a, b) \\\n ((a) && (b))\nint main(int n, char **v) { /* é */ if (BOTH(n > 0, n > 2))\n\treturn 1;\n\treturn 0;\n}";
    let latin = Vec::from_iter(source.chars().map(|letter| letter as u8));
    for bytes in [
        source.into(),
        format!("\u{feff}{}", source.replace('\n', "\r\n")).into_bytes(),
        latin,
    ] {
        workspace.write("p.c", bytes);
        for build in ["gcc", "clang"] {
            assert_eq!(
                ours(&workspace, build, "p.c"),
                [(3, vec![vec![1, 0], vec![0, 1]])].into()
            );
        }
    }
}

#[test]
fn a_fallback_for_a_macro_of_the_system_does_not_hide_its_condition() {
    let workspace = Workspace::new();
    let source = "#include <sys/stat.h>\n#ifndef S_ISREG\n#define S_ISREG(m) 0\n#endif\n\
                  int main(int n, char **v) {\n if (!S_ISREG(n)) return 0;\n return 1;\n}";
    workspace.write("p.c", source);
    for build in ["gcc", "clang"] {
        assert_eq!(
            ours(&workspace, build, "p.c"),
            [(6, vec![vec![1, 0]])].into()
        );
    }
}

#[test]
fn a_very_long_condition_is_read_without_a_crash() {
    let workspace = Workspace::new();
    let tests = Vec::from_iter((2..3000).map(|n| format!("n == {n}"))).join(" || ");
    workspace.write(
        "p.c",
        format!("int main(int n, char **v) {{\n if ({tests}) return 1;\n return 0;\n}}"),
    );
    assert_eq!(ours(&workspace, "gcc", "p.c")[&2].len(), 2998);
}
