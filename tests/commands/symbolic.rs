//! `generate` with symbolic execution: what it reaches, what it proves, and what it must not prove.

use crate::support::*;

fn rows(w: &Workspace, source: impl AsRef<std::ffi::OsStr>, options: &str) -> Vec<Row> {
    w.generate()
        .args(options.split(' '))
        .arg(source)
        .succeeds()
        .rows()
}

fn with<'a>(rows: &'a [Row], verdict: &str) -> Vec<&'a Row> {
    rows.iter()
        .filter(|row| row["verdict"] == verdict)
        .collect()
}

fn lines(rows: &[&Row]) -> String {
    rows.iter()
        .map(|row| &row["line"][..])
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn hard_branches_are_all_covered_or_proved() {
    let w = Workspace::new();
    for subject in w.rows(fixture("subjects/hard.csv")) {
        let name = &subject["function"];
        let argument = if subject["args"].is_empty() {
            String::new()
        } else {
            format!(" --arg {}", subject["args"])
        };
        let found = rows(
            &w,
            fixture(&format!("subjects/{name}.c")),
            &format!("--strategy symbolic --function {name}{argument}"),
        );
        assert_eq!(
            with(&found, "covered").len().to_string(),
            subject["feasible"],
            "{name}"
        );
        assert_eq!(
            lines(&with(&found, "infeasible")),
            subject["dead_lines"],
            "{name}"
        );
    }
}

#[test]
fn auto_decides_optimised_code_from_both_compilers() {
    let w = Workspace::new();
    for (compiler, name) in [
        ("gcc", "congruences"),
        ("clang", "congruences"),
        ("gcc", "float_windows"),
        ("clang", "text_guards"),
    ] {
        let library = w.compile(compiler, format!("subjects/{name}.c"), "-O2 -shared -fPIC");
        let found = rows(&w, library, &format!("--function {name}"));
        assert!(
            found
                .iter()
                .all(|row| ["covered", "infeasible"].contains(&&row["verdict"][..])),
            "{compiler}: {found:?}"
        );
    }
}

#[test]
fn a_proof_names_its_conditions_and_its_assumptions() {
    let w = Workspace::new();
    let source = w.write("range.c", "int f(int n, int m) {\n if (m > 7) return 0;\n if (n > 4) return 1;\n if (n + m > 11) return 2;\n if (n < 0) return 3;\n return 4;\n}\n");
    let found = rows(&w, source, "--function f --arg n=0..9 --arg m=0..9");
    let proved = with(&found, "infeasible");
    assert_eq!(lines(&proved), "4 5");
    for part in [
        "line 4: n + m > 11 is never true",
        "line 2 needs m > 7 to be false",
        "line 3 needs n > 4 to be false",
        "--arg 'n=0..9'",
        "callers ignored",
    ] {
        assert!(
            proved[0]["reason"].contains(part),
            "{part} in {}",
            proved[0]["reason"]
        );
    }
    assert!(
        !proved[1]["reason"].contains("line 2"),
        "{}",
        proved[1]["reason"]
    );
}

#[test]
fn every_path_of_a_sort_is_found_and_every_other_prefix_proved() {
    let w = Workspace::new();
    let found = rows(
        &w,
        fixture("subjects/sorts.c"),
        "--function insertion_sort --cover paths --arg a[6] --strategy symbolic",
    );
    assert_eq!(with(&found, "covered").len(), 720);
    assert_eq!(with(&found, "infeasible").len(), found.len() - 720);
}

#[test]
fn an_edge_pair_of_correlated_branches_is_proved() {
    let w = Workspace::new();
    let source = w.write(
        "pairs.c",
        "int f(int n) {\n int r = 0;\n if (n > 9) r++;\n if (n > 5) r++;\n return r;\n}\n",
    );
    let found = rows(&w, source, "--function f --cover edge-pairs");
    let proved = with(&found, "infeasible");
    assert_eq!((proved.len(), &proved[0]["kind"][..]), (1, "edge-pair"));
    assert_eq!(with(&found, "covered").len(), found.len() - 1);
}

#[test]
fn prefix_constraints_carry_the_ga_past_an_equation() {
    let w = Workspace::new();
    let source = w.write("guarded.c", "int f(unsigned a, unsigned b) {\n if ((a ^ a >> 9) * 0x9e3779b9u != 0x12345678u) return 0;\n if (b & 1) return 1;\n return 2;\n}\n");
    w.write("targets.txt", "f:2:jump/3:fall\nf:2:jump/3:jump\n");
    let covered = |more: &str| {
        let options = format!(
            "--function f --cover paths --targets targets.txt --strategy ga --max-iter 5{more}"
        );
        with(&rows(&w, &source, &options), "covered").len()
    };
    assert_eq!((covered(""), covered(" --no-prefix-constraints")), (2, 0));
}

#[test]
fn nothing_that_a_run_can_do_is_proved_infeasible() {
    let w = Workspace::new();
    for (compiler, level) in [
        ("gcc", "-O0"),
        ("gcc", "-O2"),
        ("gcc", "-O0 -Wl,-z,pack-relative-relocs"),
        ("clang", "-O0 -static"),
    ] {
        let program = w.compile(
            compiler,
            "symbolic/traps.c",
            &format!("{level} -frounding-math -lm"),
        );
        let found = rows(&w, &program, "--function trap_* --no-search");
        assert!(found.len() >= 26, "{found:?}");
        assert_eq!(
            with(&found, "infeasible"),
            Vec::<&Row>::new(),
            "{compiler} {level}"
        );
    }
    let found = rows(
        &w,
        w.compile("gcc", "symbolic/traps.c", "-lm"),
        "--function descend --arg n=5..9 --no-search",
    );
    assert_eq!(with(&found, "infeasible"), Vec::<&Row>::new());
}

#[test]
fn the_dead_lines_of_harder_functions_are_proved_without_a_search() {
    let w = Workspace::new();
    let source = fixture("symbolic/harder.c");
    let found = rows(&w, &source, "--function * --no-search");
    let text = w.read(&source);
    let marked = text
        .lines()
        .zip(1..)
        .filter(|(line, _)| line.ends_with("/* dead */"));
    assert_eq!(
        lines(&with(&found, "infeasible")),
        marked
            .map(|(_, number): (_, u32)| number.to_string())
            .collect::<Vec<_>>()
            .join(" ")
    );
}

#[test]
fn a_program_is_solved_for_however_it_reads_its_input() {
    let w = Workspace::new();
    for flags in ["-DREAD -O0", "-DFREAD -O0", "-DGETC -O0 -no-pie"] {
        let program = w.compile("gcc", "symbolic/gate.c", flags);
        let found = rows(&w, &program, "--strategy symbolic --");
        assert_eq!(lines(&with(&found, "infeasible")), "27", "{flags}");
        let opened = w
            .shell(&format!(
                "find generated/inputs -type f -exec sh -c '{} < {{}}' ';'",
                program.display()
            ))
            .succeeds();
        assert!(opened.stdout.contains("open"), "{flags}");
    }
}
