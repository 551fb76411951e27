//! Many functions at once, and what `--resume` and `--merge` take over.

use std::collections::BTreeSet;

use super::{covered, generate, tests_pass};
use crate::support::{Row, Run, Workspace};

/// `y > 20` is dead under the mask 7, and not under 255.
const MASKED: &str = "#include \"mask.h\"
int f(int x) { int y = x & MASK;
    if (y > 20)
        return 1;
    return 0;
}
";

fn masked(header: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("f.c", MASKED);
    workspace.write("mask.h", header);
    workspace
}

fn proofs(rows: &[Row]) -> usize {
    rows.iter()
        .filter(|row| row["verdict"] == "infeasible")
        .count()
}

fn summary(workspace: &Workspace) -> serde_json::Value {
    serde_json::from_str(&workspace.read("generated/summary.json")).unwrap()
}

#[test]
fn a_proof_does_not_outlive_a_header_a_flag_or_an_option() {
    let search = "generate --max-iter 5 --resume --function f f.c";
    for (before, after) in [
        (
            "echo '#define MASK 7' > mask.h; $G",
            "echo '#define MASK 255' > mask.h; $G",
        ),
        ("CFLAGS=-DMASK=7 $G", "CFLAGS=-DMASK=255 $G"),
        ("CFLAGS=-DMASK=255 $G --arg x=0..9", "CFLAGS=-DMASK=255 $G"),
    ] {
        let workspace = masked("");
        let run = |script: &str| workspace.shell(&script.replace("$G", search)).succeeds();
        assert_eq!(proofs(&run(before).rows()), 1, "{before}");
        assert_eq!(proofs(&run(before).says("had finished").rows()), 1);
        assert_eq!(
            covered(&run(after).says("have changed").rows()).len(),
            2,
            "{after}"
        );
    }
}

#[test]
fn folders_of_different_headers_are_not_merged() {
    let workspace = masked("#define MASK 7");
    generate(&workspace, "--max-iter 5 --shard 0/2 -o a --function f f.c");
    workspace.write("mask.h", "#define MASK 255");
    generate(&workspace, "--max-iter 5 --shard 1/2 -o b --function f f.c");
    let mut merge = workspace.shell("generate --merge a b");
    merge.exits_with(1).says("different builds");
}

#[test]
fn a_merge_keeps_a_proof_only_under_the_options_of_all_parts() {
    let workspace = masked("#define MASK 255");
    for (folder, options) in [
        ("narrow", "--max-iter 5 --arg x=0..9"),
        ("narrow-too", "--max-iter 1 --no-solver --arg x=0..9"),
        ("wide", "--no-search"),
    ] {
        generate(
            &workspace,
            &format!("{options} -o {folder} --function f f.c"),
        );
    }
    assert_eq!(
        proofs(&generate(&workspace, "--merge narrow narrow-too").rows()),
        1
    );
    let merged = generate(&workspace, "--merge narrow wide");
    assert_eq!(proofs(&merged.says("1 proof left out").rows()), 0);
}

#[test]
fn shards_from_two_checkouts_merge_with_their_proof() {
    let workspace = Workspace::new();
    for (shard, checkout) in ["one", "a-longer-path"].into_iter().enumerate() {
        workspace.write(format!("{checkout}/f.c"), MASKED);
        workspace.write(format!("{checkout}/mask.h"), "#define MASK 7");
        let search =
            format!("cd {checkout}; generate --max-iter 5 --shard {shard}/2 --function f f.c");
        workspace.shell(&search).succeeds();
    }
    let rows = generate(&workspace, "--merge */generated").rows();
    assert_eq!((rows.len(), proofs(&rows)), (2, 1));
}

#[test]
fn resuming_goes_on_until_each_function_has_its_tests() {
    const FUNCTIONS: usize = 8;
    let workspace = Workspace::new();
    let function = |n| {
        format!(
            "int f{n}(int a) {{ void *p = malloc(8); if (!p) return -1; free(p); return a > {n}; }}\n"
        )
    };
    let functions: String = (0..FUNCTIONS).map(function).collect();
    workspace.write(
        "s.c",
        format!("#include <stdlib.h>\n{functions}int fv(int n, ...) {{ return n; }}\n"),
    );
    // So short a time leaves room for the one turn that is never denied.
    for round in 1..=FUNCTIONS {
        let search = generate(&workspace, "--max-time 0.001 --resume --function 'f*' s.c");
        let rows = search.says("1 function refused: fv").rows();
        let tested = rows.iter().filter(|row| row["verdict"] == "covered");
        let tested: BTreeSet<&String> = tested.map(|row| &row["function"]).collect();
        assert_eq!((rows.len(), tested.len()), (2 * FUNCTIONS, round));
        let untested = summary(&workspace)["untested"].as_array().unwrap().len();
        assert_eq!(untested, FUNCTIONS - round);
    }
    tests_pass(&workspace, "s.c");
}

#[test]
fn a_callee_of_several_functions_has_each_outcome_once() {
    let workspace = Workspace::new();
    workspace.write(
        "s.c",
        "static int sign(int x) { if (x < 0) return -1; return 1; }
         int f_small(unsigned char c) { return sign(c); }
         int f_any(int x) { return sign(x); }",
    );
    let functions = "--callees --function 'f_*' s.c";
    assert_eq!(
        generate(&workspace, &format!("--list {functions}"))
            .rows()
            .len(),
        2
    );
    let rows = generate(&workspace, &format!("--max-iter 5 {functions}")).rows();
    assert_eq!((rows.len(), covered(&rows).len()), (2, 2));
    // Only f_small cannot pass a negative number.
    let rows = generate(&workspace, &format!("--no-search {functions}")).rows();
    assert_eq!((rows.len(), proofs(&rows)), (2, 0));
    for shard in 0..2 {
        generate(
            &workspace,
            &format!("--no-search --shard {shard}/2 -o s{shard} {functions}"),
        );
    }
    let rows = generate(&workspace, "--merge s0 s1").rows();
    assert_eq!((rows.len(), proofs(&rows)), (2, 0));
}
