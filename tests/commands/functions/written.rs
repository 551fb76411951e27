//! The generated C builds without a warning and passes, by the commands that it prints.

use super::{covered, generate, run_as_printed};
use crate::support::{Run, Workspace, wait_until};

const STRICT: [&str; 2] = [
    "gcc -O2 -Wall -Wextra -Werror",
    "clang -Wall -Wextra -Werror",
];

/// The tests of `f`, once they have passed.
#[track_caller]
fn passing(source: &str, outcomes: usize) -> String {
    let w = Workspace::new();
    w.write("s.c", source);
    let finished = generate(&w, "--max-iter 10 --fail-on-crash --function f s.c");
    assert_eq!(
        covered(&finished.rows()).len(),
        outcomes,
        "{}",
        finished.stdout
    );
    assert!(
        !finished.stderr.contains("not be checked"),
        "{}",
        finished.stderr
    );
    run_as_printed(&w, "generated/tests.c", &STRICT);
    w.read("generated/tests.c")
}

#[test]
fn the_subject_may_use_any_name() {
    let tests = passing(
        "#define status 1
         #define name \"x\"
         #define EXPECT(x) (x)
         #define TEST_RETURNS 4
         typedef int test_case;
         int result, test_fail, test_f_line_13_fall;
         static void close(int *door) { *door = 0; }
         int fork(void) { return 0; }
         int waitpid(void) { return status; }
         int dprintf(void) { return sizeof name; }
         struct pair { test_case a, b; };
         struct pair f(const char *door, int x) { int open = 1;
             if (door) close(&open);
             result = EXPECT(x & 3) + TEST_RETURNS + 1;
             return (struct pair){open, test_fail};
         }
         #define door broken",
        2,
    );
    assert!(
        tests.contains("(result == 5)") && tests.contains(".a == 0)"),
        "{tests}"
    );
}

#[test]
fn const_members_are_set_without_an_assignment() {
    passing(
        "struct node { struct node *const parent; }; int f(struct node *n) { return n && n->parent == n ? 3 : 0; }",
        4,
    );
    passing(
        "struct { const int fixed; } all[2] = {{1}, {2}}; int f(void) { return all[1].fixed == 9 ? 3 : 0; }",
        2,
    );
}

#[test]
fn no_test_expects_a_time_an_id_or_an_address() {
    let tests = passing(
        "#include <time.h>
         #include <unistd.h>
         struct stamp { long year, user, mark, page, steady; };
         void f(struct stamp *s) { int here = 0; if (!s) return;
             *s = (struct stamp){time(0) / 31536000, getuid(), (long)&here, (long)&here >> 12, 42};
         }",
        2,
    );
    for member in ["year", "user", "mark", "page"] {
        assert!(!tests.contains(&format!(".{member} ==")), "{tests}");
    }
    assert!(tests.contains(".steady == 42"), "{tests}");
}

#[test]
fn what_optimisation_changes_is_left_out() {
    let w = Workspace::new();
    w.write(
        "s.c",
        "#ifdef __OPTIMIZE__
         enum { FAST = 1 };
         #else
         enum { FAST };
         #endif
         int f(int x) { if (x == 1) return 10 + FAST; if (x == 2) return FAST ? (__builtin_trap(), 0) : 0; return 30; }",
    );
    let finished = generate(&w, "--function f s.c");
    let rows = finished
        .says("1 test left out")
        .says("1 check left out")
        .rows();
    assert_eq!((rows.len(), covered(&rows).len()), (4, 3));
    assert!(w.read("generated/tests.c").contains("== 30"));
    run_as_printed(&w, "generated/tests.c", &STRICT);
}

#[test]
fn the_tests_pass_under_the_compiler_that_did_not_make_them() {
    let source = "#ifdef __clang__
         enum { WHICH = 1 };
         #else
         enum { WHICH = 2 };
         #endif
         __attribute__((warn_unused_result)) int f(int x) { return x > 3 ? WHICH : 0; }";
    assert!(!passing(source, 2).contains("== 2"));
}

#[test]
fn the_printed_commands_work_with_flags_and_odd_paths() {
    let w = Workspace::new();
    w.write("it's here/include/limit.h", "enum { LIMIT = 5 };");
    w.write(
        "it's here/s.c",
        "#include <limit.h>
         int missing(void);
         int unused(void) { return missing(); }
         int f(int x) { return x > LIMIT ? 100 / (x - STEP) : 0; }
         int main(void) { return 0; }",
    );
    let mut search = w.shell("generate --max-iter 10 -o 'out/a b' --function f */s.c");
    search
        .env("CFLAGS", "-I \"it's here/include\" '-DSTEP=(3 + 4)'")
        .succeeds();
    assert_eq!(
        run_as_printed(&w, "out/a b/tests.c", &["cc"]),
        ["2 passed, 0 failed\n"]
    );
    let crash = "cd 'out/a b/crashes' && eval \"$(sed -n 's/^ \\*     cc /cc /p' crash_f.c)\"";
    w.shell(crash).exits_with(1).says("FAILED crash_f");
}

#[test]
fn the_printed_commands_run_every_test_of_a_library_of_many_files() {
    let w = Workspace::new();
    w.write(
        "include/lib.h",
        "struct box { int size; }; int lib_a(struct box b); int lib_b(int x);",
    );
    for (file, other) in [("a", "lib_b(b.size)"), ("b", "1")] {
        let head = if file == "a" {
            "lib_a(struct box b) { int x = b.size;"
        } else {
            "lib_b(int x) {"
        };
        let source = format!(
            "#include <lib.h>
             static int lib_own(int x) {{ return x > '{file}' ? 1 : 2; }}
             int {head} return x < 0 ? lib_own(x) : {other}; }}"
        );
        w.write(format!("src/{file}.c"), source);
    }
    for visibility in ["default", "hidden"] {
        let build =
            format!("gcc -g -shared -fPIC -fvisibility={visibility} -Iinclude src/*.c -o lib.so");
        w.shell(&build).succeeds();
        let finished = generate(&w, "--max-iter 10 --function 'lib_*' ./lib.so");
        assert_eq!(covered(&finished.rows()).len(), 8);
        let printed = run_as_printed(&w, "generated/tests.c", &["cc -Wall -Wextra -Werror"]);
        assert_eq!(printed[1..], ["4 passed, 0 failed\n"; 2], "{visibility}");
    }
}

#[test]
fn ctrl_c_while_compiling_leaves_nothing_behind() {
    let w = Workspace::new();
    w.write("s.c", "int f(int x) { return x; }");
    w.write("slow", "touch started; sleep 600");
    let mut search =
        w.shell("mkdir tmp; CC='sh slow' TMPDIR=$PWD/tmp exec generate --function f s.c");
    let mut search = search.spawn().unwrap();
    wait_until("the compiler has started", || w.path("started").exists());
    w.shell(&format!("kill -INT {}", search.id())).succeeds();
    assert_eq!(search.wait().unwrap().code(), Some(130));
    w.shell("rmdir tmp && test ! -e generated").succeeds();
}

#[test]
fn ctrl_c_ends_a_batch_of_slow_calls() {
    let w = Workspace::new();
    // Each call is slow without a loop that the probes could count, and a batch has hundreds.
    w.write(
        "s.c",
        "#include <string.h>
         static char zeros[1 << 27];
         int f(int x) { return x == 12345 || memchr(zeros, x | 1, sizeof zeros) ? 1 : 0; }",
    );
    w.shell("gcc -g -shared -fPIC s.c -o s.so").succeeds();
    let mut search = w.shell("exec generate -q --population 100000 --function f ./s.so > rows");
    let mut search = search.spawn().unwrap();
    let children = format!("cat /proc/{}/task/*/children", search.id());
    wait_until("the subject has started", || {
        w.shell(&children).output().unwrap().stdout.len() > 1
    });
    w.shell(&format!("sleep 1; kill -INT {}", search.id()))
        .succeeds();
    wait_until("it ends", || search.try_wait().unwrap().is_some());
    assert_eq!(w.rows("generated/targets.csv").len(), 4);
}
