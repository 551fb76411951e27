//! A function is called as its code expects, or is refused.

use super::{covered, generate, tests_pass};
use crate::support::{Run, Workspace};

fn built(source: &str, build: &str) -> Workspace {
    let w = Workspace::new();
    w.write("s.c", source);
    w.shell(build).succeeds();
    w
}

#[test]
fn a_function_that_takes_its_parameters_from_elsewhere_is_refused() {
    let dropped = "#include <stdio.h>
        __attribute__((noinline)) static int f(int unused, int x, int y) { return x > 100 ? puts(\"big\") : y; }
        int main(int n, char **v) { return f(n, n * 200, n + 1) + f(n, n, n) > 1000; }";
    let bit_field = "struct s { float f; int :32; }; int f(struct s s, int n) { return n == 5 && s.f == 2.5f ? 7 : 0; }";
    let in_padding = "struct s { float f; int :8; double d; }; int f(struct s s, int n) { return n == 5 && s.f > s.d ? 7 : 0; }";
    let in_result = "struct s { float f; int :32; }; struct s f(float x) { return (struct s){x}; }";
    let windows = "__attribute__((ms_abi)) int f(int x, int y) { return x > 100 ? 7 : y; }";
    let library = "-g -w -shared -fPIC s.c -o s";
    for (source, build, cause) in [
        (dropped, "clang -g -O2 s.c -o s".to_owned(), ""),
        (
            bit_field,
            format!("gcc {library}"),
            "takes its parameter s from rdi",
        ),
        (
            bit_field,
            format!("gcc -O2 {library}"),
            "takes its parameter",
        ),
        (in_padding, format!("gcc {library}"), "takes its parameter"),
        (in_result, format!("gcc {library}"), "unnamed member"),
        (
            windows,
            format!("gcc {library}"),
            "x from rcx, and the ABI passes it in rdi",
        ),
        (windows, format!("gcc -O2 {library}"), "x from rcx"),
        (windows, format!("clang {library}"), "System V"),
        (windows, format!("gcc {library} -g1"), "not -g1"),
    ] {
        let w = built(source, &build);
        let mut search = w.shell("generate --no-search --function f ./s");
        search.exits_with(1).says("cannot test f").says(cause);
    }
}

#[test]
fn a_function_that_assigns_to_its_parameters_is_not_refused() {
    let source = "int f_over(int a, int b) { a = b; return a > 3 ? 5 * a : 1; }
        int f_fixed(int a, int b) { a = 3; return b > a ? 7 * b : 1; }
        int f_swap(int a, int b) { int t = a; a = b; b = t; return a > 3 ? a / (b | 1) : 1; }
        int f_stack(int a, int b, int c, int d, int e, int f, int g, int h) { g = h; return g > a ? b : c; }";
    for build in ["gcc -O0", "gcc -O2", "clang -O0", "clang -O2"] {
        let w = built(source, &format!("{build} -g -shared -fPIC s.c -o s.so"));
        assert_eq!(
            generate(&w, "--list --function 'f_*' ./s.so").stderr,
            "",
            "{build}"
        );
    }
}

#[test]
fn every_form_of_debug_information_gives_the_same_members() {
    let source = "struct p { int a, b; }; struct q { char c; struct p in; };
        int f(struct p s, const struct q *q) { if (s.a > 100) return 1; if (q && q->in.b == 77) return 2; return s.b; }";
    for flags in [
        "-gdwarf-2 -gstrict-dwarf",
        "-gdwarf-3",
        "-gdwarf-4 -fdebug-types-section",
        "-gdwarf-5 -fdebug-types-section",
    ] {
        let w = built(source, &format!("gcc {flags} -shared -fPIC s.c -o s.so"));
        let rows = generate(&w, "--max-iter 20 --function f --arg s.b=0..9 ./s.so").rows();
        assert_eq!(covered(&rows).len(), 6, "{flags}");
        assert!(
            w.read("generated/tests.c").contains(".in.b = 77"),
            "{flags}"
        );
    }
}

#[test]
fn an_old_style_definition_gets_promoted_arguments() {
    let source = "int f(x, c) float x; char c; { if (x > 2.5f) return c; return x == 1.5f; }";
    for compiler in ["gcc", "clang"] {
        let w = built(
            source,
            &format!("{compiler} -g -w -shared -fPIC s.c -o s.so"),
        );
        assert_eq!(
            covered(&generate(&w, "--function f ./s.so").rows()).len(),
            2
        );
        w.shell("gcc -w generated/tests.c s.c && ./a.out")
            .succeeds();
    }
}

#[test]
fn types_that_dwz_has_moved_away_are_refused_with_the_remedy() {
    let source = "struct p { int first, second, third, fourth; }; int f(struct p *p) { return p && p->second; }";
    let build = "gcc -g -shared -fPIC s.c -o a.so && cp a.so b.so && dwz -m common a.so b.so";
    let w = built(source, build);
    w.shell("generate --function f ./a.so")
        .exits_with(1)
        .says("without -m");
}

#[test]
fn a_function_of_a_static_executable_can_print() {
    let source = "#include <stdio.h>
        int f(int x) { if (x == 3) return puts(\"three\") > 0; return 0; }
        int main(void) { return f(0); }";
    let w = built(source, "gcc -g -static s.c -o s");
    assert_eq!(covered(&generate(&w, "--function f ./s").rows()).len(), 2);
}

#[test]
fn a_function_that_calls_vfork_is_refused() {
    let w = built(
        "#include <unistd.h>\nint f(void) { if (!vfork()) _exit(0); return 1; }",
        "true",
    );
    w.shell("generate --function f s.c")
        .exits_with(1)
        .says("vfork");
}

#[test]
fn a_sanitizers_report_in_a_function_is_a_crash() {
    let source = "int f(int x, int y) { int a[4] = {0}; if (y == 1) return a[x & 7]; if (y == 2) return x + 2147483000; return 0; }
        int main(void) { return 0; }";
    for (build, kind) in [
        (
            "gcc -fsanitize=address",
            "stack-buffer-overflow, says AddressSanitizer",
        ),
        (
            "clang -fsanitize=signed-integer-overflow",
            "signed-integer-overflow, says Undefined",
        ),
    ] {
        let w = built(source, &format!("{build} -g s.c -o s"));
        generate(&w, "--max-iter 4 --no-solver --arg y=0..2 --function f ./s").says(kind);
    }
}

#[test]
fn a_temporary_folder_may_have_a_space_in_its_name() {
    let w = built("int f(int x) { return x > 3 ? 1 : 2; }", "mkdir 't mp'");
    let search = "TMPDIR=\"$PWD/t mp\" generate --function f s.c && rmdir 't mp'";
    assert_eq!(covered(&w.shell(search).succeeds().rows()).len(), 2);
    tests_pass(&w, "s.c");
}
