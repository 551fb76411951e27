//! report.html of functions, in a browser.

use crate::support::*;

const SOURCE: &str = "// The tests name lines by their numbers.
#include <stdlib.h>
static int sign(int x) {
    if (x < 0) return -1;
    return 1;
}
int first(int x) { return sign(x | 1); }
int second(int x) { return sign(x) + 1; }
int ratio(int *a, int *b) {
    if (!a || !b) return 0;
    *a = 1;
    *b = 0;
    return a == b ? 100 / *a : 0;
}
void fails(void) { abort(); }
int wide(_Complex long double z) { return z == 1; }
";

#[test]
fn tests_and_crashes_show_their_code_and_their_commands_work_also_after_a_merge() {
    let w = Workspace::new();
    w.write("a b.c", SOURCE);
    let script = "search() { generate --function '*' --callees --max-iter 20 \"$@\" 'a b.c'; }
                  search; generate --merge generated -o deep/merged";
    w.shell(script).succeeds();
    let mut page = w.browse("generated/report.html");
    let graphs = page.texts("#function option");
    assert_eq!(graphs, ["sign (a b.c:3)", "ratio (a b.c:9)"]);
    for nth in 1..=2 {
        page.click(&format!("[data-line='4'] button:nth-of-type({nth})"), "");
        assert_eq!(page.text("#path :checked"), page.text("#detail .name"));
        assert_eq!(page.texts("#drawing .chosen.taken").len(), 1);
    }

    for folder in ["generated", "deep/merged"] {
        page.open(format!("{folder}/report.html"), "");
        let untested = page.texts("#untested td:first-child");
        assert_eq!(untested, ["fails", "wide"]);
        for line in [4, 10] {
            page.click(&format!("[data-line='{line}'] [data-standing=added]"), "");
            assert!(page.text("#detail .input").contains("EXPECT"));
            assert_eq!(page.commands()[0].succeeds().stdout, "1 passed, 0 failed\n");
        }

        let aliased = "a and b point to one object";
        assert!(page.text("#failures").contains(aliased));
        page.click("#failures a", "a b.c:13");
        assert!(page.text(".row.chosen").contains("100 / *a"));
        assert!(page.text("#detail .input").contains("ratio("));
        page.commands()[0].exits_with(1).says("FAILED crash_ratio");
        assert_eq!(page.assert_links_lead_to_files(), 5);
    }
    page.assert_fits_a_phone();
}

#[test]
fn an_overrun_that_only_the_sanitizer_sees_leads_to_its_line() {
    let w = Workspace::new();
    let source = "int pick(int at) {\nint few[4] = {1, 2, 3, 4};\nif (at != 4) return 0;\nreturn few[at];\n}";
    w.write("pick.c", source);
    w.shell("generate --function pick pick.c").succeeds();
    let mut page = w.browse("generated/report.html");
    assert_eq!(
        page.texts("#failures a"),
        ["pick.c:4", "crashes/crash_pick.c"]
    );
}
