//! report.html, in a browser.

use serde_json::json;

use super::generate;
use crate::support::*;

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
    let seen = workspace.browse(
        "generated/report.html",
        "const click = (verdict) => {
            document.querySelector(`#listing [data-line='5'] [data-verdict='${verdict}']`).click();
            return document.getElementById('detail').textContent;
        };
        return [
            click('covered').includes('test-001'),
            click('likely-infeasible').includes('== 101'),
            document.querySelectorAll('img, main i').length,
            document.getElementById('listing').textContent.includes('script><img src=x'),
            document.querySelectorAll('#drawing .edge.taken').length > 0,
            document.querySelectorAll('#drawing [data-verdict=likely-infeasible]').length,
            document.querySelectorAll('#timeline .line').length,
        ];",
    );
    assert_eq!(seen, json!([true, true, 0, true, true, 1, 1]));
}

#[test]
fn the_report_opens_on_source_and_not_on_the_mined_paths() {
    let workspace = Workspace::new();
    super::mined::mine_three_runs(&workspace);
    workspace.generate().succeeds();
    let shown = "return document.getElementById('listing').textContent.includes('void rare');";
    assert_eq!(
        workspace.browse("generated/report.html", shown),
        json!(true)
    );
}
