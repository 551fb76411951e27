//! Crashes that end in an exit status: sanitizers' reports, and panics.

use serde_json::Value;

use super::subject::Subject;
use crate::support::*;

/// Runs one row for each argument, with the status that it has untraced, and gives each row's
/// failures as "tool kind function".
fn failures(subject: &Subject, options: &str, arguments: &[&str]) -> Vec<String> {
    let workspace = &subject.workspace;
    let run = |program| {
        let mut command = workspace.command(program);
        for tool in ["ASAN", "MSAN", "TSAN", "UBSAN"] {
            command.env(format!("{tool}_OPTIONS"), format!("symbolize=0:{options}"));
        }
        command.env("RUST_BACKTRACE", "0");
        command
    };
    let mut suite = String::from("name,args,status\n");
    for (number, argument) in arguments.iter().enumerate() {
        let status = run(subject.program.as_os_str())
            .arg(argument)
            .finish()
            .status;
        suite += &format!("{number},{argument},{status}\n");
    }
    workspace.write("suite.csv", suite);
    let mut trace = run("trace".as_ref());
    trace.args(["--suite", "suite.csv", "--json", "--junit", "junit.xml"]);
    let json: Value = serde_json::from_str(&trace.arg(&subject.program).succeeds().stdout).unwrap();
    let describe = |failure: &Value| {
        let words = [
            &failure["tool"],
            &failure["kind"],
            &failure["stack"][0]["function"],
        ];
        Vec::from_iter(words.iter().filter_map(|word| word.as_str())).join(" ")
    };
    let runs = json["runs"].as_array().unwrap().iter().map(|run| {
        let failures = run["failures"].as_array().unwrap();
        assert_eq!(run["crashed"], !failures.is_empty());
        Vec::from_iter(failures.iter().map(describe)).join(", ")
    });
    runs.collect()
}

fn sanitized(compiler: &'static str, sanitizer: &str) -> Subject {
    Subject::build(
        compiler,
        "reports.c",
        &format!("-pthread -fsanitize={sanitizer}"),
    )
}

#[test]
fn address_errors_and_leaks_are_crashes() {
    for compiler in ["gcc", "clang"] {
        let subject = sanitized(compiler, "address");
        assert_eq!(
            failures(
                &subject,
                "",
                &["clean", "pretend", "overflow", "wild", "leak"]
            ),
            [
                "",
                "",
                "AddressSanitizer heap-buffer-overflow overflow",
                "AddressSanitizer SEGV wild",
                "LeakSanitizer memory-leak"
            ]
        );
        assert_eq!(
            failures(&subject, "print_summary=0", &["overflow"]),
            ["AddressSanitizer error overflow"]
        );
    }
}

#[test]
fn each_undefined_behaviour_is_a_crash_though_the_run_goes_on() {
    let add = "UndefinedBehaviorSanitizer signed-integer-overflow add";
    let both = format!("{add}, UndefinedBehaviorSanitizer invalid-shift-exponent shift");
    for (compiler, sanitizer) in [
        ("gcc", "undefined"),
        ("clang", "undefined"),
        ("gcc", "address,undefined"),
    ] {
        let found = failures(
            &sanitized(compiler, sanitizer),
            "",
            &["clean", "add", "add+shift"],
        );
        assert_eq!(found, ["", add, &both]);
    }
}

#[test]
fn races_and_uninitialised_reads_are_crashes() {
    for compiler in ["gcc", "clang"] {
        let found = failures(&sanitized(compiler, "thread"), "", &["clean", "race"]);
        assert_eq!(found, ["", "ThreadSanitizer data-race race"]);
    }
    let found = failures(&sanitized("clang", "memory"), "", &["clean", "unset"]);
    assert_eq!(
        found,
        ["", "MemorySanitizer use-of-uninitialized-value unset"]
    );
}

#[test]
fn only_a_panic_that_ends_the_program_is_a_crash() {
    let panic = "Rust panic panics::fail";
    let subject = Subject::build("rustc", "panics.rs", "");
    let found = failures(
        &subject,
        "",
        &["fatal", "hook", "caught", "joined", "pretend"],
    );
    assert_eq!(found, [panic, panic, "", "", ""]);
    let subject = Subject::build("rustc", "panics.rs", "-Copt-level=1 -Clto=fat");
    assert_eq!(failures(&subject, "", &["fatal", "caught"]), [panic, ""]);
    let subject = Subject::build("rustc", "panics.rs", "-O -Cpanic=abort");
    assert_eq!(
        failures(&subject, "", &["fatal", "joined", "pretend"]),
        [panic, panic, ""]
    );
}

#[test]
fn every_report_shows_a_failure_and_mine_keeps_its_run() {
    let subject = sanitized("gcc", "address");
    let workspace = &subject.workspace;
    failures(&subject, "", &["pretend", "overflow"]);
    let source = std::fs::read_to_string(fixture("trace/reports.c")).unwrap();
    let line = 1 + source
        .lines()
        .position(|line| line.contains("MISTAKE overflow"))
        .unwrap();
    let frame = format!(
        "at overflow ({}:{line})",
        fixture("trace/reports.c").display()
    );
    for text in [subject.view("tree").stdout, workspace.read("junit.xml")] {
        assert!(
            text.contains("heap-buffer-overflow") && text.contains(&frame),
            "{text}"
        );
    }
    let mut resume = workspace.shell("trace --suite suite.csv --resume $0");
    resume
        .arg(&subject.program)
        .succeeds()
        .says("1 crashed with");

    // Both runs enter only main and exit with 1.
    let source = "#include <stdlib.h>\nint main(int n, char **v) { char *p = malloc(2); p[n] = 0; free(p); return 1; }";
    workspace.write("p.c", source);
    workspace.write("p.csv", "name,args\nclean,\noverflow,x\n");
    let script = "gcc -g -fsanitize=address p.c; trace --no-branches -o p --suite p.csv ./a.out; mine p --format names";
    assert!(
        workspace
            .shell(script)
            .succeeds()
            .stdout
            .contains("overflow")
    );
}
