//! Each mutant computes what the compiler makes of its edit.

use std::collections::BTreeSet;

use super::{edited, mutate};
use crate::support::*;

/// Compiles `versions`, a file that defines the digest functions of these names, into `program`.
fn build(w: &Workspace, compiler: &str, versions: &str, names: &[String], program: &str) {
    let names = names.join(", ");
    let (table, line) = match compiler {
        "rustc" => (
            format!("const VERSIONS: &[fn() -> u64] = &[{names}];"),
            "digests.rs",
        ),
        _ => (
            format!("unsigned long (*versions[])(void) = {{{names}}};"),
            if compiler.ends_with("++") {
                "-w -x c++ digests.c"
            } else {
                "-w digests.c"
            },
        ),
    };
    w.write("versions", format!("{versions}\n{table}"));
    w.shell(&format!("{compiler} -g {line} -o {program}"))
        .succeeds();
}

/// The original's digest, and that of each edit unless it crashes or hangs.
fn rebuilt_digests(
    w: &Workspace,
    compiler: &str,
    source: &str,
    rows: &[Row],
) -> Vec<Option<String>> {
    let edits = rows
        .iter()
        .map(|row| edited(source, row, ["original", "replacement"]));
    let texts = [source.to_owned()].into_iter().chain(edits).enumerate();
    let versions =
        String::from_iter(texts.map(|(at, text)| text.replace("own_", &format!("own{at}_"))));
    let names = Vec::from_iter((0..=rows.len()).map(|at| format!("own{at}_digest")));
    build(w, compiler, &versions, &names, "rebuilt");
    let script = format!(
        "for it in $(seq 0 {}); do ./rebuilt $it; echo; done",
        rows.len()
    );
    let printed = w.confined(&script).succeeds().stdout;
    printed
        .lines()
        .map(|it| (!it.is_empty()).then(|| it.to_owned()))
        .collect()
}

/// A test that accepts the digest of any edit can be failed only by a mutant that is none of them.
/// Gives the operators that were tried.
fn assert_faithful(compiler: &str, file: &str, least: usize) -> BTreeSet<String> {
    let w = Workspace::new();
    w.command("cp")
        .arg("-R")
        .arg(fixture("mutate/."))
        .arg(".")
        .succeeds();
    let include = match compiler {
        "rustc" => format!("include!(\"{file}\");"),
        _ => format!("#include \"{file}\""),
    };
    build(
        &w,
        compiler,
        &include,
        &["own_digest".to_owned()],
        "original",
    );
    let judged = |name: &str, accepted: &str| {
        w.shell(&format!("trace -o {name} ./original 0 {accepted}"))
            .succeeds();
        mutate(&w, &format!("{name} --file {file}")).rows()
    };
    let strict = judged("strict", "$(./original 0)");
    assert!(strict.len() >= least, "only {} mutants", strict.len());
    let digests = rebuilt_digests(&w, compiler, &w.read(file), &strict);
    let lenient = judged(
        "lenient",
        &Vec::from_iter(digests.iter().flatten().cloned()).join(" "),
    );
    assert_eq!(
        (lenient.len(), digests.len()),
        (strict.len(), strict.len() + 1)
    );
    let is_caught = |row: &Row| matches!(&*row["verdict"], "killed" | "timeout");
    let wrong =
        strict
            .iter()
            .zip(&lenient)
            .zip(&digests[1..])
            .filter(|((strict, lenient), digest)| {
                (is_caught(strict), is_caught(lenient))
                    != (**digest != digests[0], digest.is_none())
            });
    let wrong = Vec::from_iter(wrong.map(|((strict, lenient), digest)| {
        format!(
            "{} {}: {}, {}, {digest:?}",
            strict["mutant"], strict["replacement"], strict["verdict"], lenient["verdict"]
        )
    }));
    assert!(wrong.is_empty(), "{wrong:#?}");
    strict.iter().map(|it| it["operator"].clone()).collect()
}

#[test]
fn in_c_with_all_operators() {
    for compiler in ["gcc", "clang"] {
        assert_eq!(assert_faithful(compiler, "faults.c", 130).len(), 12);
    }
}

#[test]
fn in_cpp_with_all_copies_of_a_template() {
    for compiler in ["g++", "clang++"] {
        assert_faithful(compiler, "faults.cc", 60);
    }
}

#[test]
fn in_rust() {
    assert_faithful("rustc", "faults.rs", 70);
}
