//! Preserving by source: own code, copies, several programs, and the file filters.

use std::collections::BTreeSet;

use super::cells;
use crate::support::*;

fn kept(w: &Workspace, options: &str) -> String {
    let script = format!("mine traces --threshold 0 {options} --format names | sort | xargs");
    w.shell(&script).succeeds().stdout.trim().to_owned()
}

/// The lines, functions and branches that lcov output shows as reached, without their counts.
fn reached(w: &Workspace, traces: &str, flags: &str) -> BTreeSet<String> {
    let script = format!("trace -r {traces} --format lcov {flags}");
    let (lcov, mut file) = (w.shell(&script).succeeds().stdout, "");
    let entries = lcov.lines().filter_map(|line| {
        let (what, count) = match line.split_once(':')? {
            ("SF", path) => {
                file = path;
                return None;
            }
            ("DA" | "BRDA", _) => line.rsplit_once(',')?,
            ("FNDA", rest) => rest.split_once(',').map(|(count, name)| (name, count))?,
            _ => return None,
        };
        (count != "0" && count != "-").then(|| format!("{file} {what}"))
    });
    entries.collect()
}

/// Compares the runs that `mine` kept last with all runs.
#[track_caller]
fn assert_loses_nothing(w: &Workspace, flags: &str) {
    let mut runs = w.rows("mined/runs.csv");
    runs.retain(|row| row["kept"] == "true");
    let all = reached(w, "traces", flags);
    assert!(!all.is_empty());
    assert_eq!(reached(w, &cells(&runs, &["trace"]).join(" "), flags), all);
}

/// Builds `file`, and records a run for each word, with that word as its name and its argument.
fn recorded(file: &str, source: &str, compiler: &str, words: &str) -> Workspace {
    let w = Workspace::new();
    w.write(file, source);
    let script = format!(
        "{compiler} -g {file} -o program
         for word in {words}; do trace -q --name $word ./program $word; done"
    );
    w.shell(&script).succeeds();
    w
}

/// `t1` calls all of `lib.c`, and `t2` a part.
fn two_programs() -> Workspace {
    let w = Workspace::new();
    let library = "int f(int x) { if (x > 5) return 1; return 0; }\nint g(int x) { return -x; }\n";
    w.write("lib.c", library);
    let main = |sum| format!("int f(int), g(int); int main(void) {{ return {sum}; }}\n");
    w.write("t1.c", main("f(0) + g(0)"));
    w.write("t2.c", main("f(0)"));
    w
}

#[test]
fn a_library_in_two_programs_counts_once() {
    let w = two_programs();
    let script = "gcc -g -c lib.c
        for t in t1 t2; do gcc $t.c lib.o -o $t; done
        for t in t1 t2; do trace -q --only t1 --only t2 --name $t -- ./$t; done";
    w.shell(script).succeeds();
    assert_eq!(kept(&w, "--file lib.c"), "t1");
    assert_loses_nothing(&w, "--file lib.c");
    assert_eq!(kept(&w, "--all-code"), "t1 t2");
    w.shell("mine traces --file absent.c")
        .exits_with(1)
        .says("--file absent.c matches no source file");
}

#[test]
fn programs_that_share_a_source_are_mined_together_but_not_its_versions() {
    let w = two_programs();
    let record = |name: &str| {
        let script = format!("gcc -g {name}.c lib.c -o {name}; trace -q ./{name}");
        w.shell(&script).succeeds();
    };
    record("t1");
    record("t2");
    assert_eq!(kept(&w, "--exclude-file 't?.c'"), "t1");
    assert_eq!(kept(&w, ""), "t1 t2");
    assert_loses_nothing(&w, "");
    let mut programs = cells(&w.rows("mined/suite.csv"), &["name", "run_program"]);
    programs.sort();
    assert_eq!(programs, ["t1", "t2 t2"]);

    w.shell("rm traces/t2*; sed -i s/5/6/ lib.c").succeeds();
    record("t2");
    assert_eq!(kept(&w, "--file lib.c"), "t1 t2");
    w.shell("mine traces --file lib.c")
        .succeeds()
        .says("not known to be built from one version of");
}

#[test]
fn instances_of_a_template_and_stacked_labels_are_kept_apart_unless_merged() {
    let source = "template <class T> int sign(T x) {
          if (x < 0) return x + 1;
          return 0;
        }
        int main(int, char **v) {
          int a = v[1][0] == 'n' ? -1 : 1, b = v[1][1] == 'n' ? -1 : 1;
          return sign<int>(a) + sign<long>(b);
        }";
    let w = recorded("sign.cc", source, "g++", "np pn");
    w.write(
        "sign.diff",
        "--- a/sign.cc\n+++ b/sign.cc\n@@ -1,0 +2 @@\n+          if (x < 0) return x + 1;\n",
    );
    assert_eq!(kept(&w, "--diff sign.diff"), "np pn");
    assert_eq!(kept(&w, "--diff sign.diff --merge-copies"), "np");
    assert_loses_nothing(&w, "--diff sign.diff");
    let why = w.shell("mine traces --explain pn").succeeds().stdout;
    assert!(
        why.contains("sign<long>(long) at sign.cc:2: `x < 0` is true\n"),
        "{why}"
    );

    let source = "int main(int c, char **v) {
        switch (v[1][0]) { case 'a': case 'm': return 0; }
        return 0; }";
    let w = recorded("labels.c", source, "clang", "a m");
    assert_eq!(kept(&w, ""), "a m");
}

#[test]
fn instances_of_a_generic_rust_function_are_kept_apart_and_std_keeps_no_run() {
    let source = "fn sign<T: PartialOrd + Default>(x: T) -> u8 {
            if x < T::default() { 1 } else { 2 }
        }
        fn main() {
            let word = std::env::args().nth(1).unwrap().into_bytes().into_iter().rev().collect::<Vec<_>>();
            std::hint::black_box(sign(word[0] as i32 - 111) + sign(word[1] as i64 - 111));
        }";
    let w = recorded("sign.rs", source, "rustc", "np pn xxxxxxpn");
    assert_eq!(kept(&w, "--all-code"), "np xxxxxxpn");
    assert_eq!(kept(&w, ""), "np pn");
    assert_eq!(kept(&w, "--merge-copies").split(' ').count(), 1);
    assert_loses_nothing(&w, "");
}

#[test]
fn system_headers_keep_no_run_and_are_in_no_pattern_but_stay_in_the_stored_model() {
    let source = "#include <algorithm>
        #include <string>
        static bool before(char a, char b) { return a < b; }
        int main(int, char **v) {
          std::string word(v[1]);
          std::sort(word.begin(), word.end(), before);
        }";
    let w = recorded("sort.cc", source, "g++", "ab ba qwertyuiopasdfghjklzxcvbnm");
    let stored = |list: &str| {
        let model: serde_json::Value = serde_json::from_str(&w.read("mined/model.json")).unwrap();
        model[list].clone()
    };
    assert_eq!(kept(&w, "--all-code").split(' ').count(), 3);
    assert_loses_nothing(&w, "--all-code");
    let all = [stored("functions"), stored("outcomes")];

    let output = w
        .shell("mine traces --threshold 1 --over patterns")
        .succeeds();
    output.says("of the system, the compiler or a registry");
    assert_eq!(output.rows().len(), 1);
    assert_loses_nothing(&w, "");
    assert_eq!(
        cells(&w.rows("mined/patterns.csv"), &["pattern"]),
        ["before(char, char)", "main(before(char, char))"]
    );
    assert_eq!([stored("functions"), stored("outcomes")], all);
}

#[test]
fn lines_and_conditions_that_no_jump_leads_to_are_preserved() {
    let source = "#include <string>
        int main(int, char **v) {
          int n = 0;
          try {
            n = std::stoi(v[1]);
            n++;
          } catch (...) {
            n--;
          }
          return n * 0;
        }";
    let w = recorded("throws.cc", source, "g++", "1 2 x");
    assert_eq!(kept(&w, "--preserve branches"), "1 x");
    assert_loses_nothing(&w, "");
    let why = w.shell("mine traces --explain x").succeeds().stdout;
    assert!(why.contains("  line throws.cc:8\n"), "{why}");

    let source = "int main(int c, char **v) {
        int both = c > 1 && v[1][0] == 'a';
        return both * 0; }";
    let w = recorded("value.c", source, "clang", "a b c");
    for flags in ["", "--all-code"] {
        assert_eq!(kept(&w, flags), "a b");
        assert_loses_nothing(&w, flags);
    }
}

#[test]
fn all_code_has_a_node_for_each_way_that_the_machine_code_takes() {
    let source = "int main(int c, char **v) {
        switch (v[1][0]) { case 'a': c++; case 'm': c++; case 'z': c++; }
        return 0; }";
    let w = recorded("switch.c", source, "gcc", "a m q z");
    w.shell("mine traces --all-code --over branches").succeeds();
    let model: serde_json::Value = serde_json::from_str(&w.read("mined/model.json")).unwrap();
    let taken = model["outcomes"].as_array().unwrap().len();
    assert!(taken > 4);
    assert_eq!(w.rows("mined/nodes.csv").len(), taken);
}

#[test]
fn a_jump_that_the_compiler_added_is_no_outcome() {
    let source = "#include <stdarg.h>
        static int last(int n, ...) { va_list list; va_start(list, n);
          int x = va_arg(list, int); va_end(list); return x; }
        int main(int c, char **v) { if (v[1][0] == 'a') return last(1, 0); return 0; }";
    let w = recorded("added.c", source, "gcc", "a b");
    let output = w.shell("mine traces --over branches").succeeds();
    output.says("the jumps that the compiler added");
    assert_eq!(
        cells(&w.rows("mined/nodes.csv"), &["line", "condition", "sense"]),
        ["4 v[1][0] == 'a' true", "4 v[1][0] == 'a' false"]
    );
}
