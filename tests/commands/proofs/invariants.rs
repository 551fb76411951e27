//! Proofs by an inductive invariant: of loops without a bound, and of what callers pass.

use super::*;

const MACHINE: &str = "int next(void);
volatile int alarms;
int f(void) {
    int state = 0, phase = 0;
    for (;;) {
        int input = next();
        if (input < 0) return phase;
        switch (state) {
        case 0: phase = input & 1 ? 3 : 0; state = 7; alarms = 0; break;
        case 7:
            if (phase == 2) // dead
                alarms++;
            state = 4; break;
        case 4: phase = 2; state = 5; next(); break;
        case 5:
            if (phase == 2) // taken
                alarms--;
            state = input & 1 ? 0 : 4; break;
        }
    }
}
";
const FEEDER: &str = "extern volatile int alarms;
int f(void);
int next(void) { static int calls; return ++calls < 6 ? 1 : -1; }
int main(void) { f(); return alarms != -1; }
";

#[test]
fn a_state_variable_is_kept_apart_and_the_invariant_has_the_names_of_the_source() {
    let w = Workspace::new();
    w.write("f.c", MACHINE);
    w.write("main.c", FEEDER);
    for compiler in ["gcc", "clang"] {
        let script = format!("{compiler} -g -c f.c && {compiler} f.o main.c -o p && ./p");
        w.shell(&script).succeeds();
        let reason = proof(&w, "f.c", &format!("{F} p"));
        assert!(
            reason.contains("phase is 0 or 3 whenever state is 7"),
            "{reason}"
        );
        let rows = marked(&w, "f.c", "// taken", &format!("{F} p"));
        let is_live = |row: &&Row| row["sense"] == "true" && row["verdict"] != "infeasible";
        assert_eq!(rows.iter().filter(is_live).count(), 1, "{rows:?}");
    }
}

const CALLERS: &str = "#include <stdlib.h>
static int level = 1;
volatile int result;
__attribute__((noinline)) void check(int *p, int size) {
    if (size > 7 + level) // dead
        abort();
    if (level == 3) // taken
        result = *p;
}
int main(int argc, char **argv) {
    if (argc > 1) level = 2;
    if (argc > 2) OTHER;
    check(&argc, argc & 7);
    return !result;
}
";

#[test]
fn a_check_that_no_call_of_the_program_can_fire_is_dead_and_says_so() {
    let w = Workspace::new();
    w.write("p.c", CALLERS);
    for build in ["gcc -O0", "clang -O0"] {
        let script = format!("{build} -g -DOTHER=level=3 p.c -o p && ./p a b");
        let options = "--strategy symbolic -- ./p";
        is_not_proved(&w, "p.c", &script, options);
        let reason = proof(&w, "p.c", options);
        assert!(
            reason.contains("size is 0 to 7") && reason.contains("the program's own calls"),
            "{reason}"
        );
    }
}

#[test]
fn a_global_that_a_callback_or_a_pointer_writes_may_hold_what_they_store() {
    let w = Workspace::new();
    let helpers = "static int lift(const void *a, const void *b) { level = 3; return 0; }
static int *volatile place = PLACE;
int main(";
    w.write("p.c", CALLERS.replace("int main(", helpers));
    for writer in [
        "-DPLACE=0 '-DOTHER=qsort(argv, 2, 8, lift)'",
        "'-DPLACE=&level' '-DOTHER=*place = 3'",
        "'-DPLACE=&level' '-DOTHER=*place = 3' -no-pie -fno-pie",
    ] {
        let script = format!("gcc -g -w {writer} p.c -o p && ./p a b");
        is_not_proved(&w, "p.c", &script, "--strategy symbolic -- ./p");
    }
}

#[test]
fn a_write_through_a_pointer_spares_only_a_global_that_is_too_small_for_it() {
    let w = Workspace::new();
    w.write(
        "p.c",
        "int fees;
int f(long *wide, int *narrow) {
    fees = 0;
    *wide = 7;
    if (fees == 7) // dead
        return 2;
    *narrow = 7;
    if (fees == 7) // taken
        return 0;
    return 1;
}
int main(void) { long wide; return f(&wide, &fees); }
",
    );
    is_not_proved(&w, "p.c", "gcc -g p.c -o p; ./p", &format!("{F} p"));
    proof(&w, "p.c", &format!("{F} p"));
}

#[test]
fn a_reason_names_the_earlier_tests_of_its_variable() {
    let w = Workspace::new();
    let test = "case 7: if (phase == 0) { state = 4; break; }\n";
    w.write("f.c", MACHINE.replace("case 7:\n", test));
    w.write("main.c", FEEDER);
    w.shell("gcc -g f.c main.c -o p").succeeds();
    let reason = proof(&w, "f.c", &format!("{F} p"));
    assert!(reason.contains(", after the test at line 10"), "{reason}");
}
