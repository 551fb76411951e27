//! report.html of a program, in a browser.

use serde_json::json;

use super::generate;
use crate::support::*;

const REPORT: &str = "generated/report.html";

fn selected(browser: &mut Browser, id: &str) -> String {
    browser.text(&format!("#{id} option:checked"))
}

#[test]
fn a_mark_leads_to_its_test_or_its_obstacle_and_hostile_names_stay_text() {
    let workspace = Workspace::new();
    let source = r#"#include <stdio.h>
/* </div></script><img src=x onerror="document.title='owned'"> */
int odd(int c) __asm__("\"<b>odd<i>\"");
int odd(int c) { volatile int even = 2 * c;
if (even == 101) return 1;
return 0; }
int main(void) { return odd(getchar()); }"#;
    let program = workspace.compile("gcc", workspace.write("<img src=y>&'.c", source), "-O0");
    generate(&workspace, "--max-iter 3 --strategy ga", &program).succeeds();
    let mut page = workspace.browse(REPORT);
    page.click("[data-line='5'] [data-standing=added]", "");
    assert_eq!(page.text("#detail .name"), "test-001");
    assert_eq!(selected(&mut page, "path"), "test-001");
    assert!(!page.texts("#drawing .edge.taken").is_empty());
    let [mut confined, mut plain] = page.commands().try_into().unwrap();
    confined.succeeds().says("Recorded 1 run");
    plain.succeeds();

    page.click("#obstacles a", ".c:5");
    assert_eq!(page.text("#listing mark"), "even == 101");
    let detail = page.text("#detail");
    assert!(detail.contains("even == 101 is true") && detail.contains(", but must be 101"));
    assert_eq!(selected(&mut page, "path"), "no test");
    assert_eq!(page.texts("#drawing .chosen[data-standing=left]").len(), 1);
    assert_eq!(page.texts("img, main i"), [""; 0]);
    assert!(page.text("#listing").contains("script><img src=x"));
    assert_eq!(page.texts("#timeline .line").len(), 1);
}

#[test]
fn what_the_mined_runs_cover_is_marked_and_counted_also_after_a_merge() {
    let workspace = Workspace::new();
    super::mined::mine_three_runs(&workspace);
    let script = "generate; for k in 0 1; do generate --shard $k/2 -o part$k; done
                  generate --merge part0 part1 -o merged";
    workspace.shell(script).succeeds();
    let mut page = workspace.browse(REPORT);
    for report in [REPORT, "merged/report.html"] {
        page.open(report, "");
        // Of the three conditions, the runs a, b and r miss only that `c == '?'` is true.
        assert_eq!(page.text("h1"), "6 of 6 branch outcomes covered");
        assert_eq!(page.texts(".figures b"), ["5", "1", "0", "0"]);
        assert_eq!(selected(&mut page, "file"), "three.c: 6 of 6 covered");
        assert_eq!(page.texts("[data-line='5'] button"), ["✚ true", "● false"]);
        page.click("[data-line='5'] [data-standing=added]", "");
        assert_eq!(page.text("#detail .input"), "?");
        let [mut confined, mut plain] = page.commands().try_into().unwrap();
        confined.succeeds();
        plain.exits_with(1);
        assert_eq!(page.assert_links_lead_to_files(), 3);

        page.click("#tests a", "b");
        assert_eq!(page.commands()[1].succeeds().stdout, "b\n");
    }
}

/// Two files, with 260 outcomes that no input takes, a crash, and a function that nothing calls.
fn search_two_files(workspace: &Workspace) {
    let checks = (1..=260).map(|n| {
        format!("\tif (never == {n}) puts(\"a line that is too long for a phone's screen\");\n")
    });
    let many = format!(
        "#include <stdio.h>\nvolatile int never;\nvoid many(void) {{\n{}}}\nvoid unused(void) {{}}\n",
        String::from_iter(checks)
    );
    workspace.write("many.c", many);
    workspace.write(
        "main.c",
        "#include <stdio.h>\nvoid many(void);\nint main(int argc, char **argv) {\n\
         int c = getc(fopen(argv[1], \"r\")); remove(argv[1]);\n\
         if (c == 'x')\n*(volatile int *)0 = 1;\nmany();\n}\n",
    );
    let script = "cc -g main.c many.c -o \"it's\"; printf x >seed; mkdir seeds; mv seed seeds
                  generate --strategy random --max-iter 1 --seeds seeds -- \"./it's\" @@";
    workspace.shell(script).succeeds();
}

#[test]
fn crashes_and_all_that_is_left_are_listed_and_the_address_holds_the_state() {
    let workspace = Workspace::new();
    search_two_files(&workspace);
    let mut page = workspace.browse(REPORT);
    assert_eq!(page.text("#obstacles .count"), "260 of 260 shown");
    let miss = "never is 0, but must be 260".to_owned();
    assert!(page.texts("#obstacles td div").contains(&miss));
    assert_eq!(page.texts("#untested td.code"), ["unused", "many.c:265"]);

    page.click("#failures a", "main.c:6");
    assert!(
        page.text("#listing .row.chosen")
            .contains("(volatile int *)0")
    );
    assert_eq!(page.texts("#detail .input"), ["input", "x"]);
    // The program removes its file, so each command must give it a copy.
    for _ in 0..2 {
        let [mut confined, mut plain] = page.commands().try_into().unwrap();
        confined.succeeds().says("Recorded 1 run");
        plain.exits_with(139);
    }
    assert_eq!(page.assert_links_lead_to_files(), 4);

    let crash = page.eval("return location.hash");
    page.pick("file", "many.c");
    assert!(page.text("#listing").contains("void unused"));
    page.assert_fits_a_phone();
    page.back();
    for _ in 0..2 {
        assert!(selected(&mut page, "file").starts_with("main.c"));
        assert!(
            page.text("#listing .row.chosen")
                .contains("(volatile int *)0")
        );
        page.open(REPORT, crash.as_str().unwrap());
    }

    page.open(REPORT, "");
    let entries = page.texts("nav button");
    let entry = entries.iter().position(|it| it.contains("seed")).unwrap();
    page.press(&("Tab ".repeat(entry + 1) + "Enter Tab Tab ArrowDown"));
    let second = page.texts("#obstacles a").remove(1);
    assert_eq!(
        page.eval("return document.activeElement.text"),
        json!(second)
    );
    page.press("Enter");
    let line: u32 = second.strip_prefix("many.c:").unwrap().parse().unwrap();
    assert_eq!(page.text(".row.chosen .at"), line.to_string());
    page.press("n n p ArrowDown");
    assert_eq!(page.text(".row.chosen .at"), (line + 2).to_string());
    page.press("ArrowRight");
    assert_eq!(page.texts(".row.chosen button.chosen").len(), 1);
    page.press("Tab");
    let is_past = "return document.activeElement.closest('#listing') === null";
    assert_eq!(page.eval(is_past), json!(true));
}

#[test]
fn a_mark_of_a_template_opens_the_instance_that_its_test_runs_and_a_changed_source_is_withheld() {
    let workspace = Workspace::new();
    let source = "template <class T> int sign(T x) {\nif (x < 0) return -1;\nreturn 1; }\n\
                  int main(int n, char **) { return sign(n) + sign(-1.5 * n); }\n";
    let program = workspace.compile("clang++", workspace.write("sign.cc", source), "-O0");
    generate(&workspace, "--max-iter 1", &program).succeeds();
    let mut page = workspace.browse(REPORT);
    assert_eq!(page.texts("#listing button"), ["✚ true", "✚ false"]);
    for (sense, instance) in [("true", "<double>"), ("false", "<int>")] {
        page.click("#listing button", sense);
        assert!(selected(&mut page, "function").contains(instance));
        assert_eq!(page.texts("#drawing .chosen.taken").len(), 1);
    }

    workspace.write("sign.cc", format!("// One more line.\n{source}"));
    generate(&workspace, "--max-iter 1", &program).succeeds();
    page.open(REPORT, "");
    assert!(page.text("#notice").contains("has changed"));
    assert!(!page.text("#listing").contains("return"));

    workspace.write("moved/sign.cc", source);
    let map = format!(
        "--max-iter 1 --path-map {}=moved",
        workspace.root().display()
    );
    generate(&workspace, &map, &program).succeeds();
    page.open(REPORT, "");
    assert!(page.text("[data-line='2']").contains("return -1"));
}
