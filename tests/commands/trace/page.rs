//! `--format html`, in a browser.

use serde_json::json;

use crate::support::*;

const SOURCE: &str = "#include <stdlib.h>
void unused(void) {} /* </script><img src=x> */
int main(int argc, char **argv) {
    int n = atoi(argv[1]), sum = 0;
    if (n % 3 == 0 /* é */ && n < 1000)
        sum++;
    if (n >= 35)
        sum++;
    if (n < 0)
        unused();
    return sum < 0;
}
";
const RUNS: u32 = 110;

fn name(n: u32) -> String {
    format!("<i>{n:03}")
}

fn record(runs: u32) -> Workspace {
    let w = Workspace::new();
    w.write("a&b.c", SOURCE);
    let rows = (0..runs).map(|n| format!("{},{n}\n", name(n)));
    w.write(
        "suite.csv",
        format!("name,args\n{}", String::from_iter(rows)),
    );
    let script = "clang -g 'a&b.c'; trace --suite suite.csv ./a.out; mkdir out";
    w.shell(script).succeeds();
    w
}

fn show(w: &Workspace, options: &str) {
    let script = format!("trace -r traces --format html {options} > out/page.html");
    w.shell(&script).succeeds();
}

#[test]
fn a_line_shows_its_count_its_conditions_and_the_runs_that_reach_it() {
    let w = record(RUNS);
    show(&w, "");
    let mut page = w.browse("out/page.html");
    let counts = [
        "", "0", "110", "110", "110", "37", "110", "75", "110", "0", "110", "",
    ];
    assert_eq!(page.texts("#listing .hits"), counts);
    assert_eq!(page.text("h1"), "8 of 10 lines ran");
    assert_eq!(
        page.texts("[data-line='5'] .marks > *"),
        [
            "n % 3 == 0",
            "● true",
            "● false",
            "n < 1000",
            "● true",
            "○ false"
        ]
    );
    page.click("[data-line='5'] button", "○ false");
    assert_eq!(page.text("#listing mark"), "n < 1000");
    assert!(page.text("#detail").contains("n < 1000 is false"));

    // The first set is shortest as bits, and the second as stretches.
    for (line, runs) in [(6, (0..RUNS).step_by(3)), (8, (35..RUNS).step_by(1))] {
        page.click(&format!("[data-line='{line}'] .at"), "");
        page.click("#detail button", "Show all");
        assert_eq!(
            page.texts("#detail .runs a"),
            Vec::from_iter(runs.map(name))
        );
    }
    page.click("#detail .runs a", &name(40));
    assert_eq!(page.texts(".row.unreached .at"), ["2", "6", "10"]);
    assert!(page.text("#detail .input").ends_with("a.out 40"));
    assert!(page.commands()[0].succeeds().stdout.contains("main"));
    page.back();
    assert_eq!(page.texts(".row.unreached"), [""; 0]);

    page.press("n");
    assert!(page.text("#detail").contains("n < 0 is true"));
    page.press("n");
    assert!(page.text("#detail").contains("Line 10 never ran"));
    assert_eq!(page.eval("return all('img, main i').length"), json!(0));
    page.assert_fits_a_phone();
}

#[test]
fn only_the_lines_of_a_diff_count_and_a_changed_source_is_not_shown() {
    let w = record(1);
    let diff = "--- a/a&b.c\n+++ b/a&b.c\n@@ -5,0 +6 @@\n+        sum++;\n@@ -6,0 +8 @@\n+        sum++;\n";
    w.write("change.diff", diff);
    show(&w, "--diff change.diff");
    let mut page = w.browse("out/page.html");
    assert_eq!(page.text("h1"), "1 of 2 changed lines ran");
    assert_eq!(page.texts(".row[data-tone] .at"), ["6", "8"]);

    w.write("a&b.c", format!("/* One more line. */\n{SOURCE}"));
    show(&w, "");
    page.open("out/page.html", "");
    assert!(page.text("#notice").contains("has changed"));
    assert!(!page.text("#listing").contains("sum++"));
    assert_eq!(page.text("[data-line='8'] .hits"), "0");
}

#[test]
fn a_link_into_a_long_file_brings_its_line_into_view() {
    let w = Workspace::new();
    let filler = format!("/* {} */\n", "a line that wraps ".repeat(9)).repeat(3000);
    w.write(
        "long.c",
        format!("int main(void) {{\n{filler}return 0;\n{filler}}}\n"),
    );
    w.shell("cc -g long.c; trace ./a.out; mkdir out").succeeds();
    show(&w, "");
    let mut page = w.browse("out/page.html");
    page.open("out/page.html", "#line=3002");
    let seen = page.eval(
        "await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
         const box = all('.row.chosen .text')[0].getBoundingClientRect();
         return document.elementFromPoint(box.left + 2, box.top + box.height / 2).textContent;",
    );
    assert_eq!(seen, json!("return 0;"));
}
