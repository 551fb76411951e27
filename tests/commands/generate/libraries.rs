//! Programs whose logic lies in shared libraries.

use super::{assert_covered, verdicts};
use crate::support::{Run, Workspace};

const LIBRARY: &str = "#include <string.h>
int classify(const char *text) {
    if (!strncmp(text, \"MAGIC\", 5)) return 1;
    if (text[0] == 'x' && text[1] == 'y') return 2;
    return 0;
}
int breaks(const char *text) {
    if (!strncmp(text, \"BOOM\", 4)) return *(volatile int *)0;
    return 0;
}
int dead(unsigned char letter) {
    if (letter > 9) if (letter < 5) return 1;
    return 0;
}";
const PROGRAM: &str = "#include <stdio.h>
int classify(const char *), breaks(const char *), dead(unsigned char);
int main(void) {
    char line[32] = \"\";
    if (!fgets(line, sizeof line, stdin) || line[0] != '>') return 9;
    printf(\"%d\\n\", classify(line + 1) + breaks(line + 1) + dead(line[1]));
    return 0;
}";

fn workspace(compiler: &str) -> Workspace {
    let w = Workspace::new();
    w.write("logic.c", LIBRARY);
    w.write("main.c", PROGRAM);
    w.shell(&format!(
        "{compiler} -g -fPIC -shared logic.c -o liblogic.so && \
         {compiler} -g main.c -L. -llogic '-Wl,-rpath,$ORIGIN' -o prog"
    ))
    .succeeds();
    w
}

#[test]
fn a_library_is_searched_behind_the_checks_of_its_program() {
    for compiler in ["gcc", "clang"] {
        let w = workspace(compiler);
        let searched = w.shell("generate --max-iter 60 -- ./prog").succeeds();
        let rows = searched.rows();
        assert_eq!(rows.len(), 16);
        assert_covered(&rows, "main");
        assert_covered(&rows, "classify");
        assert_eq!(
            verdicts(&rows, "dead"),
            ["covered", "covered", "covered", "infeasible"]
        );
        searched
            .says("1 distinct failure")
            .says("SIGSEGV in breaks (");

        let names = Vec::from_iter(
            w.rows("generated/suite.csv")
                .into_iter()
                .map(|it| it["name"].clone()),
        );
        assert!(
            rows.iter()
                .all(|it| it["verdict"] != "covered" || names.contains(&it["test"]))
        );
        searched.says(&format!("{} tests in", names.len()));
        w.shell("trace --suite generated/suite.csv ./prog")
            .succeeds();
        w.write("logic.c", LIBRARY.replace("return 2", "return 3"));
        w.shell("cc -g -fPIC -shared logic.c -o liblogic.so && trace --suite generated/suite.csv ./prog")
            .exits_with(1);
    }
}

#[test]
fn what_mined_runs_took_in_a_library_is_no_target_and_counts_as_before() {
    let w = workspace("gcc");
    w.write("in", ">MAGIC");
    w.shell("trace ./prog < in && mine traces").succeeds();
    let searched = w.shell("generate --max-iter 60 mined").succeeds();
    assert_eq!(verdicts(&searched.rows(), "classify"), ["covered"; 5]);
    searched
        .says("Of all 16 branch outcomes, 6 were covered before (37.5%), and 14 are now (87.5%)");
}

#[test]
fn a_file_of_the_library_can_be_chosen_and_other_criteria_name_what_they_leave_out() {
    let w = workspace("gcc");
    let listed = w
        .shell("generate --list --file logic.c -- ./prog")
        .succeeds();
    assert!(
        listed.stderr.is_empty() && listed.rows().len() == 12,
        "{}",
        listed.stderr
    );
    w.shell("generate --list --cover all-uses -- ./prog")
        .succeeds()
        .says("liblogic.so is not searched");
}

#[test]
fn a_few_slow_runs_say_nothing_of_why_a_target_is_missed() {
    let w = Workspace::new();
    w.write(
        "slow.c",
        "#include <unistd.h>\nint main(int count, char **words) { usleep(200000); if (count > 1) return 2; return 0; }",
    );
    let searched = w
        .shell("cc -g slow.c -o slow && generate --max-time 1 -- ./slow")
        .succeeds();
    assert!(
        searched
            .rows()
            .iter()
            .any(|it| it["reason"].starts_with("time ran out"))
    );
}
