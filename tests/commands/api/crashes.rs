//! What is called a bug, and what misuse.

use super::*;

fn listed(w: &Workspace, key: &str) -> Vec<String> {
    let summary: serde_json::Value =
        serde_json::from_str(&w.read("generated/summary.json")).unwrap();
    summary[key]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it.as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn an_unchecked_index_and_a_null_are_the_caller_s_fault() {
    let w = workspace();
    w.shell(&format!(
        "{SHELF} && {SEARCH} --fail-on-crash --api shelf.h libshelf.so"
    ))
    .succeeds()
    .says("likely misuse");
    assert_eq!(listed(&w, "failures"), [""; 0]);
    assert!(
        listed(&w, "misuse")
            .iter()
            .any(|it| it.starts_with("misuse/crash_shelf_at"))
    );
}

#[test]
fn each_planted_bug_is_reported_once_as_a_program_that_fails_only_with_it() {
    let w = workspace();
    w.shell(&format!(
        "{SHELF} -DFAULTY && {SEARCH} --fail-on-crash --api shelf.h libshelf.so"
    ))
    .exits_with(1);
    let failures = listed(&w, "failures");
    assert_eq!(failures.len(), 2, "{failures:?}");
    assert_has(
        &failures.join("\n"),
        &[
            "shelf_parse reads outside data, in shelf_parse at",
            "through a null pointer, in titled at",
        ],
    );
    for failure in failures {
        let program = format!("generated/crashes/{}", failure.split(':').next().unwrap());
        w.shell(&format!("cc -I. -DFAULTY {program} shelf.c"))
            .succeeds();
        w.confined("./a.out").exits_with(1);
        let calls = w
            .read(&program)
            .lines()
            .filter(|it| it.ends_with(");") && (it.contains("shelf_") || it.contains("book_")))
            .count();
        assert_eq!(calls, 1, "{}", w.read(&program));
        w.shell(&format!("cc -I. {program} shelf.c")).succeeds();
        w.confined("./a.out").succeeds();
    }
}
