//! What cannot be checked is named in the reason of each proof that relies on it.

use super::*;

const LETTERS: &str = "#include <ctype.h>
int f(unsigned char c, int x) {
    if (isalpha(c))
        if (c > 127) // taken
            if (x) // dead
                return 1;
    return 0;
}
";

#[test]
fn a_proof_behind_another_has_its_assumptions() {
    let w = Workspace::new();
    w.write("f.c", LETTERS);
    let reason = proof(&w, "f.c", &format!("{F} f.c"));
    assert!(
        reason.contains("which is infeasible") && reason.contains("the C locale"),
        "{reason}"
    );
    for cover in ["paths", "edge-pairs", "all-uses"] {
        let options = [
            "--function",
            "f",
            "--strategy",
            "symbolic",
            "--cover",
            cover,
            "f.c",
        ];
        let mut rows = w.generate().args(options).succeeds().rows();
        rows.retain(|row| row["verdict"] == "infeasible");
        assert!(!rows.is_empty(), "{cover}");
        for row in rows {
            assert!(row["reason"].contains("the C locale"), "{row:?}");
        }
    }
}

#[test]
fn a_program_that_sets_its_locale_is_not_taken_to_be_in_the_c_locale() {
    let w = Workspace::new();
    let main = "#include <locale.h>\nint main(void) { return !setlocale(LC_ALL, \"\"); }\n";
    w.write("p.c", format!("{LETTERS}{main}"));
    let rows = is_not_proved(&w, "p.c", "gcc -g p.c -o p", &format!("{F} p"));
    some_reason_says(
        &rows,
        "the locale is unknown, since the binary uses setlocale",
    );
}

#[test]
fn a_librarys_proof_names_what_its_host_could_break() {
    let w = Workspace::new();
    for (body, ending) in [
        ("if (n > 3 && n < 2)", "for any caller"),
        (
            "if (x + 1 < x)",
            "the default floating-point mode (round to nearest)",
        ),
        (
            "if (*p > 3 && *p < 2)",
            "no other thread or signal handler that writes its memory",
        ),
        ("if (ten() < 5)", "no interposed symbols"),
        ("*p = 1; if (n > 3 && n < 2)", "no write out of bounds"),
    ] {
        let head = "int ten(void) { return 10; }\nint f(int n, double x, int *p)";
        w.write(
            "f.c",
            format!("{head} {{\n{body} // dead\nreturn 1;\nreturn 0;\n}}\n"),
        );
        w.shell("clang -g -shared -fPIC f.c -o lib.so").succeeds();
        let reason = proof(&w, "f.c", &format!("{F} lib.so"));
        assert!(reason.ends_with(ending), "{body}: {reason}");
    }
}
