//! The score by file, the page, and the JSON of mutation-testing-elements.

use serde_json::{Value, json};

use super::{becoming, mutate, recorded};
use crate::support::*;

#[test]
fn the_score_counts_all_but_the_equivalent() {
    let w = recorded();
    let rows = mutate(&w, "").rows();
    let count = |verdict: &str| rows.iter().filter(|it| it["verdict"] == verdict).count();
    let [file] = &w.rows("mutants/scores.csv")[..] else {
        panic!("one file")
    };
    for verdict in ["killed", "timeout", "survived", "uncovered", "equivalent"] {
        assert_eq!(file[verdict], count(verdict).to_string());
    }
    let tenths = 1000 * (count("killed") + count("timeout")) / (rows.len() - count("equivalent"));
    assert_eq!(file["score"], format!("{}.{}", tenths / 10, tenths % 10));
}

#[test]
fn the_json_places_each_mutant_in_its_source_by_characters() {
    let w = recorded();
    w.write(
        "fare.c",
        w.read("fare.c")
            .replace("if (age < 6)", "/* été */ if (age < 6)"),
    );
    w.shell("gcc -g fare.c -o fare; rm -r traces; trace --suite suite.csv ./fare")
        .succeeds();
    let rows = mutate(&w, "").rows();
    let report: Value = serde_json::from_str(&w.read("mutants/mutation-report.json")).unwrap();
    let file = &report["files"]["fare.c"];
    assert_eq!(
        (&report["schemaVersion"], &file["source"]),
        (&json!("2"), &json!(w.read("fare.c")))
    );
    let mutants = file["mutants"].as_array().unwrap();
    assert_eq!(mutants.len(), rows.len());
    let row = becoming(&rows, "age <= 6");
    let mutant = mutants.iter().find(|it| it["id"] == row["mutant"]).unwrap();
    let place =
        json!({ "start": { "line": 13, "column": 19 }, "end": { "line": 13, "column": 26 } });
    assert_eq!(
        (&*row["column"], &mutant["location"], &mutant["status"]),
        ("21", &place, &json!("Survived"))
    );
}

#[test]
fn the_page_shows_each_survivor_as_a_diff_and_source_stays_text() {
    let w = recorded();
    let markup = "/* </pre><img src=x onerror=alert(1)> */";
    w.write(
        "fare.c",
        w.read("fare.c")
            .replace("(age < 6)", &format!("(age < 6) {markup}")),
    );
    w.shell("gcc -g fare.c -o fare; rm -r traces; trace --suite suite.csv ./fare")
        .succeeds();
    let rows = mutate(&w, "").rows();
    let mut page = w.browse("mutants/report.html");
    let diffs = page.texts("#survivors pre");
    assert_eq!(
        diffs.len(),
        rows.iter().filter(|it| it["verdict"] == "survived").count()
    );
    assert!(
        diffs.contains(&format!(
            "- if (age < 6) {markup}\n+ if (age <= 6) {markup}"
        )),
        "{diffs:#?}"
    );
    page.click("#survivors a", "fare.c:13");
    assert!(page.text("#listing").contains(markup));
    page.assert_fits_a_phone();
}

#[test]
fn a_stored_folder_of_version_1_opens_whole() {
    let w = Workspace::new();
    let stored = fixture("stored/mutants-1");
    let merged = mutate(&w, &format!("--merge {}", stored.display()));
    assert_eq!(
        merged.stdout,
        std::fs::read_to_string(stored.join("mutants.csv")).unwrap()
    );
    w.write("newer/results.json", r#"{"version":2}"#);
    w.shell("pathlode mutate --merge newer")
        .exits_with(1)
        .says("has version 2");
}
