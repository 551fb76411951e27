//! The inputs that a program gets at by itself: stdin, files, variables, and the results of its calls.

use super::{assert_covered, missed};
use crate::support::{Run, Workspace};

const SETTINGS: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int configured(const char *path) {
    char line[32] = "";
    FILE *file = fopen(path, "r");
    if (!file) return 0;
    fgets(line, sizeof line, file);
    fclose(file);
    return !strncmp(line, "depth=", 6) ? puts("deep") : 0;
}
int at_home(void) {
    char path[4096];
    snprintf(path, sizeof path, "%s/.settingsrc", getenv("HOME"));
    if (configured(path)) return puts("home");
    return 0;
}
int answered(void) { return getchar() == 'y' ? puts("yes") : 0; }
int moody(void) {
    const char *mood = getenv("SETTINGS_MOOD");
    if (!mood) return 0;
    return !strcmp(mood, "cheerful") ? puts("hello") : 0;
}
int opted(int count, char **words) { return getopt(count, words, "vx") == 'x' ? puts("x") : 0; }
int main(int count, char **words) {
    configured("etc/settings.conf"), at_home(), answered(), moody(), opted(count, words);
    fopen("/etc/settings.none", "r");
    return 0;
}"#;

const COPIER: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void *room(void) { return malloc(8); }
int allocates(void) {
    for (int i = 0; i < 700; i++) free(room());
    if (!room()) return 3;
    return 0;
}
int reads(void) {
    char bytes[4];
    long count = read(0, bytes, 4);
    if (count < 0) return 4;
    return count == 1 && read(0, bytes, 4) == 3 ? 5 : 0;
}
int writes(void) {
    if (printf("%.1f\n", 1.5) < 0) return 6;
    return fclose(stdout) ? 7 : 0;
}
void careless(void) { *(volatile char *)calloc(1, 1) = 1; }
int main(void) { careless(); return allocates() + reads() + writes(); }"#;

fn built(name: &str, source: &str, compiler: &str) -> Workspace {
    let w = Workspace::new();
    w.write(format!("{name}.c"), source);
    w.shell(&format!(
        "{compiler} -g -w {name}.c -o {name} && mkdir home"
    ))
    .succeeds();
    w
}

#[test]
fn files_and_stdin_are_searched_unasked_and_what_else_is_needed_is_named() {
    let w = built("settings", SETTINGS, "gcc");
    let searched = w
        .shell("HOME=$PWD/home generate --max-iter 40 -- ./settings @@")
        .succeeds();
    let rows = searched.rows();
    for function in ["configured", "at_home", "answered"] {
        assert_covered(&rows, function);
    }
    assert!(missed(&rows, "opted")["reason"].starts_with("feasible with the option -x,"));
    assert!(missed(&rows, "moody")["reason"].starts_with("feasible with SETTINGS_MOOD=1 "));
    searched.says("no test's folder can hold it: /etc/settings.none");
    w.shell("echo depth=2 >home/.settingsrc && HOME=$PWD/home trace --suite generated/suite.csv ./settings")
        .succeeds();
}

#[test]
fn a_file_that_the_command_opens_here_is_its_first_input() {
    let w = built("settings", SETTINGS, "gcc");
    w.write("etc/settings.conf", "depth=1");
    let measured = w.shell("generate --measure -- ./settings").succeeds();
    measured.says("opens here: etc/settings.conf");
    assert_eq!(w.read("generated/expected/command.stdout"), "deep\n");
}

#[test]
fn variables_are_searched_on_request_and_stay_with_a_test_that_is_mined() {
    let w = built("settings", SETTINGS, "clang");
    let searched = w
        .shell("generate --max-iter 40 --vary-env -- ./settings")
        .succeeds();
    assert_covered(&searched.rows(), "moody");
    let mined = w
        .shell("trace --suite generated/suite.csv ./settings && mine traces")
        .succeeds();
    assert!(!mined.stderr.contains("same inputs"), "{}", mined.stderr);
    for suite in ["generated/suite.csv", "mined/suite.csv"] {
        assert!(
            w.rows(suite)
                .iter()
                .any(|it| it["set_env"].contains("SETTINGS_MOOD=cheerful"))
        );
    }
}

#[test]
fn failing_calls_cover_the_error_paths_and_are_replayed_on_another_build() {
    let w = built("copier", COPIER, "gcc");
    w.write("seed", "abcd");
    let searched = w
        .shell("generate --max-iter 40 --vary-faults --seeds seed -- ./copier")
        .succeeds();
    for function in ["allocates", "reads", "writes"] {
        assert_covered(&searched.rows(), function);
    }
    searched
        .says("SIGSEGV in careless")
        .says("after the failing call alloc:1");
    let tests = w.rows("generated/suite.csv");
    assert!(
        tests
            .iter()
            .any(|it| it["inject_faults"].contains("alloc:702"))
    );
    w.shell("clang -g -w copier.c -o other && trace --suite generated/suite.csv ./other")
        .succeeds();
}

#[test]
fn a_suite_names_its_faults_as_people_type_them() {
    let w = built("copier", COPIER, "gcc -fsanitize=address");
    w.write("in", "abcd");
    let rows = "none,,in,0,\nshort,,in,5,Short-Read:1\nboth,,in,10,\"read:1, write:1\"\nclose,,in,7,close:1";
    w.write(
        "suite.csv",
        format!("name,args,stdin,status,inject_faults\n{rows}"),
    );
    w.shell("LSAN_OPTIONS=detect_leaks=0 trace --suite suite.csv ./copier")
        .succeeds();
    for (column, cell, cause) in [
        ("inject_faults", "malloc:0", "write KIND:N"),
        ("set_env", "A=1 b", "write NAME=value"),
    ] {
        w.write("suite.csv", format!("name,args,{column}\none,,{cell}"));
        w.shell("! trace --suite suite.csv ./copier")
            .succeeds()
            .says("line 2")
            .says(cause);
    }
    w.shell("gcc -g -w -static copier.c -o whole && generate --vary-faults -- ./whole")
        .exits_with(1)
        .says("linked statically");
}

#[test]
fn a_long_count_and_a_nap_are_no_hang_and_an_endless_count_is() {
    let source = "#include <stdio.h>
        #include <unistd.h>
        void counts(long to) { for (volatile long i = 0; i < to; i++) {} }
        void spins(void) { for (volatile long i = 0; i != -1; i++) {} }
        int main(void) { int c = getchar(); if (c == 'c') counts(9000000000); if (c == 's') spins();
                         if (c == 'n') usleep(1300000); }";
    let w = built("loops", source, "gcc");
    let searched = w.shell("generate --max-iter 30 -- ./loops").succeeds();
    searched
        .says("1 distinct failure")
        .says("hang in spins")
        .says("no hang: inputs that loop in counts");
}
