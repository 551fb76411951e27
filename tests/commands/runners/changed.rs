//! `--changed`: which tests an edit chooses, and what the folder holds afterwards.

use std::fs;

use super::project::{lines, runs, verdicts};
use crate::support::*;

/// A copy of the fixtures, built and recorded.
struct Project {
    workspace: Workspace,
    source: &'static str,
    build: String,
    command: &'static str,
}

const CTEST: &str = "ctest";

impl Project {
    fn new(source: &'static str, build: String, command: &'static str) -> Self {
        let workspace = Workspace::new();
        let mut copy = workspace.command("cp");
        copy.arg("-R").arg(fixture("changes/.")).arg(".").succeeds();
        workspace
            .shell(&format!("{build}; trace --tests -- {command}"))
            .succeeds();
        Self {
            workspace,
            source,
            build,
            command,
        }
    }

    fn shared(compiler: &str) -> Self {
        let build = format!(
            "{compiler} -c -fPIC plain.c; {compiler} -g -shared -fPIC \"$PWD/shapes.c\" plain.o -o libshapes.so; \
             {compiler} -g check.c -L. -lshapes -Wl,-rpath,\"$PWD\" -o check"
        );
        Self::new("shapes.c", build, CTEST)
    }

    fn edit(&self, file: &str, old: &str, new: &str) -> String {
        let text = self.workspace.read(file);
        assert!(text.contains(old), "{old}");
        self.workspace.write(file, text.replacen(old, new, 1));
        self.workspace.shell(&self.build).succeeds();
        text
    }

    fn chosen(&self) -> String {
        let mut names = lines(
            &self.workspace,
            &format!("trace --tests --changed --list -- {}", self.command),
        );
        names.sort();
        names.join(" ")
    }

    /// What the edit chooses, which is checked to hold each test that then fails. The edit is undone.
    #[track_caller]
    fn chosen_by(&self, file: &str, old: &str, new: &str) -> String {
        let text = self.edit(file, old, new);
        let chosen = self.chosen();
        for (name, verdict) in
            verdicts(&self.workspace, &format!("--no-record -- {}", self.command))
        {
            assert!(
                verdict == "passed" || chosen.split(' ').any(|it| it == name),
                "{new}: {name}"
            );
        }
        self.workspace.write(file, text);
        chosen
    }

    #[track_caller]
    fn assert_chooses(&self, edits: &[(&str, &str, &str)]) {
        let found = edits
            .iter()
            .map(|&(old, new, _)| (new, self.chosen_by(self.source, old, new)));
        let expected = edits.iter().map(|it| (it.1, it.2.to_owned()));
        assert_eq!(
            Vec::from_iter(found),
            Vec::from_iter(expected),
            "{}",
            self.build
        );
    }

    /// Runs what is chosen, and compares the folder with a full recording.
    #[track_caller]
    fn assert_carries_over(&self) {
        let command = self.command;
        let script = format!(
            "rm -rf whole; trace --tests --changed -- {command}; trace --tests -o whole -- {command}"
        );
        self.workspace.shell(&script).succeeds();
        for format in ["lcov", "calls --file '*.c' --file '*.cc' --file units.rs"] {
            let [carried, whole] = ["traces", "whole"]
                .map(|it| lines(&self.workspace, &format!("trace -r {it} --format {format}")));
            assert!(whole.len() > 5);
            assert_eq!(carried, whole);
        }
        assert_eq!(self.chosen(), "");
    }
}

/// Those that choose the same at every level of optimisation.
const EDITS_OF_DATA: [(&str, &str, &str); 9] = [
    (
        "/* A library",
        "/* Two\nlines. */\n/* A library",
        "numbered",
    ),
    ("{2, 3, 5", "{2, 4, 5", "prime"),
    ("budget = 40", "budget = 41", "spends"),
    ("{twice, square}", "{square, twice}", "steps"),
    ("good morning", "good mornink", "greets"),
    ("x * 0.5", "x * 0.25", "halves"),
    ("LIMIT 100", "LIMIT 101", "clamps"),
    ("return 2 * n", "return 3 * n", "steps"),
    ("n * n", "n * n + 1", ""),
];

const MOVE: (&str, &str) = (
    "const char *greeting(void) { return \"good morning\"; }\n\nconst char *time_of_day(void) { return \"morning\"; }",
    "const char *time_of_day(void) { return \"morning\"; }\n\nconst char *greeting(void) { return \"good morning\"; }",
);

#[test]
fn an_edit_chooses_the_tests_that_enter_its_block_or_use_its_data() {
    for compiler in ["gcc", "clang"] {
        let project = Project::shared(compiler);
        assert_eq!(project.chosen(), "");
        let mut edits = EDITS_OF_DATA;
        // gcc puts one of the words where `primes` ends, so its address may stand for that end.
        edits[1].2 = if compiler == "gcc" {
            "prime words"
        } else {
            "prime"
        };
        project.assert_chooses(&edits);
        project.assert_chooses(&[
            (MOVE.0, MOVE.1, ""),
            ("\"one\"", "\"uno\"", "words"),
            ("0 : -1", "0 : -2", "negative"),
            (
                "result = 1;",
                "{ char text[24]; int more = sprintf(text, \"%d\", n); result = more; }",
                "made positive script",
            ),
            ("0 : 28", "0 : 29", "february"),
            ("    case 6:", "    case 5: case 6:", "no_month"),
        ]);
        assert_eq!(project.chosen_by("plain.c", "1, 10,", "1, 11,"), "weighs");
        assert_eq!(project.chosen_by("check.c", "== 39", "== 38"), "spends");
    }
}

#[test]
fn optimised_code_and_fixed_addresses_hide_no_edit() {
    Project::shared("gcc -O2").assert_chooses(&EDITS_OF_DATA);
    Project::shared("clang -O2")
        .assert_chooses(&[&EDITS_OF_DATA[..], &[("\"one\"", "\"uno\"", "words")]].concat());
    let build = "gcc -c plain.c; gcc -g -O1 -fno-pie -no-pie check.c shapes.c plain.o -o check";
    let mut edits = EDITS_OF_DATA;
    // An indexed address may be meant for a variable beside it, with an offset folded in.
    (edits[1].2, edits[2].2) = ("prime weighs words", "spends steps");
    Project::new("shapes.c", build.into(), CTEST).assert_chooses(&edits);
}

#[test]
fn files_scripts_commands_variables_and_constructors_count() {
    let project = Project::shared("gcc");
    assert_eq!(project.chosen_by("data.txt", "a", "b"), "file");
    assert_eq!(
        project.chosen_by("script.sh", "echo made", "echo other"),
        "made script"
    );
    project.workspace.write("made.txt", "made\n");
    let (old, new) = (
        "add_test(script",
        "set_tests_properties(prime PROPERTIES WILL_FAIL ON)\nadd_test(script",
    );
    assert_eq!(project.chosen_by("CTestTestfile.cmake", old, new), "prime");
    assert_eq!(
        project
            .chosen_by("shapes.c", "started = 1", "started = 0")
            .split(' ')
            .count(),
        22
    );
    project.workspace.shell(&project.build).succeeds();

    let list = |before: &str| {
        let script = format!("{before} trace --tests --changed --list -- ctest");
        project.workspace.shell(&script).succeeds()
    };
    assert_eq!(list("JOB_NUMBER=7").stdout, "");
    let said = list("SHAPES_BROKEN=1").stderr;
    assert!(
        said.contains("variable: the variable SHAPES_BROKEN has changed"),
        "{said}"
    );
    let said = list("touch absent.txt;").stderr;
    assert!(
        said.contains("Chose 1 of 22 tests:\n  no_file: absent.txt is there now"),
        "{said}"
    );
    let said =
        list("rm absent.txt; clang -g -shared -fPIC shapes.c plain.o -o libshapes.so;").stderr;
    assert!(
        said.contains("prime: libshapes.so was built by another compiler"),
        "{said}"
    );
}

#[test]
fn failed_and_new_tests_run_first_and_deleted_ones_go() {
    let project = Project::shared("gcc");
    let run = "trace --tests --changed --json -- ctest";
    project.edit("shapes.c", "budget = 40", "budget = 41");
    let first = project.workspace.shell(run).finish();
    let [only] = &runs(&first)[..] else {
        panic!("{}", first.stdout)
    };
    assert_eq!((first.status, &only["name"]), (1, &"spends".into()));
    assert_eq!(only["chosen_because"], "budget has changed");

    project.edit("shapes.c", "0 : -1", "-2 : -1");
    project.edit("CTestTestfile.cmake", " halves", "");
    project.edit(
        "CTestTestfile.cmake",
        "add_test(script",
        "add_test(again ./check prime)\nadd_test(script",
    );
    project.edit(
        "shapes.c",
        "return puts(\"short\")",
        "return puts(\"brief\")",
    );
    let order = lines(
        &project.workspace,
        "trace --tests --changed --list -- ctest",
    );
    assert_eq!(order[..2], ["spends", "again"]);
    assert_eq!(order.last().unwrap(), "february");
    let second = project.workspace.shell(run).finish();
    assert!(
        second.stderr.contains("tests that no longer run: halves."),
        "{}",
        second.stderr
    );
    assert_eq!(
        lines(
            &project.workspace,
            "ls traces | grep -c -e ^halves -e ^again"
        ),
        ["1"]
    );
}

#[test]
fn a_trace_that_is_damaged_or_has_no_fingerprint_is_doubt() {
    let project = Project::shared("gcc");
    let script = "echo prime | trace --tests --no-branches --select - -- ctest; truncate -s -40 traces/halves-*; \
                  trace --tests --changed --list -- ctest";
    let said = project.workspace.shell(script).succeeds().stderr;
    assert!(said.contains("Chose 2 of 22"), "{said}");
    assert!(
        said.contains("prime: its trace does not say what it depends on"),
        "{said}"
    );
    assert!(said.contains("halves: its trace is damaged"), "{said}");
    let script = "truncate -s 100 traces/halves-*; trace --tests --changed -- ctest";
    project.workspace.shell(script).succeeds();
    assert_eq!(project.chosen(), "");
}

#[test]
fn a_table_that_is_named_by_an_address_outside_it_counts() {
    let w = Workspace::new();
    let source =
        "static const int low[] = {1, 2, 3, 40}, high[] = {5, 6, 7, 80}, last[] = {9, 9, 9, 90};
static const char digits[] = {'a', 'b', 'c'};
__attribute__((noinline)) int before(const int *end, int back) { return end[-back]; }
__attribute__((noinline)) int letter(long digit) { return digits[digit - '0']; }
volatile int one = 1;
int main(int count, char **words) {
    if (words[1][0] == 'l') return before(low + 4, one) != 40;
    if (words[1][0] == 'h') return before(high + 4, one) != 80;
    if (words[1][0] == 'e') return before(last + 4, one) != 90;
    return letter('1' + one) != 'c';
}";
    w.write(
        "suite.csv",
        "name,args,status\nlow,l,0\nhigh,h,0\nlast,e,0\ndigits,d,0\n",
    );
    for build in ["gcc", "clang -O2", "gcc -O2 -fno-pie -no-pie"] {
        let run = |source: &str, options: &str| {
            w.write("p.c", source);
            let script = format!("{build} -g p.c -o p && trace --suite suite.csv {options} ./p");
            w.shell(&script).succeeds().stdout
        };
        run(source, "");
        for (old, new, name) in [
            ("40}", "41}", "low"),
            ("80}", "81}", "high"),
            ("90}", "91}", "last"),
            ("'c'}", "'x'}", "digits"),
        ] {
            let chosen = run(&source.replace(old, new), "--changed --list");
            assert!(chosen.lines().any(|it| it == name), "{build}: {name}");
        }
    }
}

#[test]
fn the_lines_of_googletest_s_cases_do_not_count_in_any_build() {
    for compiler in ["clang++", "g++ -O2"] {
        let build = format!("{compiler} -g animals.cc -lgtest_main -lgtest -pthread -o animals");
        let project = Project::new("animals.cc", build, "./animals");
        project.edit("animals.cc", "// Virtual", "\n\n// Virtual");
        assert_eq!(project.chosen(), "", "{compiler}");
    }
}

#[test]
fn the_folder_follows_edits_and_a_move_to_another_checkout() {
    let mut project = Project::shared("gcc");
    project.edit("shapes.c", MOVE.0, MOVE.1);
    project.edit(
        "shapes.c",
        "static int twice",
        "int unused(int n) {\n    return n ? 1 : 2;\n}\nstatic int twice",
    );
    project.edit(
        "shapes.c",
        "result = 1;",
        "int one = 1;\n        result =\n            one;",
    );
    project.assert_carries_over();

    let moved = Workspace::new();
    moved
        .command("cp")
        .arg("-R")
        .arg(project.workspace.path("."))
        .arg("copy")
        .succeeds();
    let script = format!(
        "cd copy; rm made.txt; {}; trace --tests --changed -- ctest",
        project.build
    );
    project.workspace = moved;
    let said = project.workspace.shell(&script).succeeds().stderr;
    assert!(
        said.contains("No change can affect any of 22 tests."),
        "{said}"
    );
    let script = "cd copy; trace --tests -q -o whole -- ctest; trace -r $0 --format lcov";
    let [carried, whole] =
        ["traces", "whole"].map(|it| lines(&project.workspace, &script.replace("$0", it)));
    assert_eq!(carried, whole);
    let mutants = project
        .workspace
        .shell("cd copy; pathlode mutate --file shapes.c")
        .succeeds();
    assert!(
        mutants.stdout.contains(",killed,clamps"),
        "{}",
        mutants.stdout
    );
}

#[test]
fn vtables_and_handlers_of_exceptions_count_and_a_framework_s_lines_do_not() {
    let build = "g++ -g animals.cc -lgtest_main -lgtest -pthread -o animals";
    let project = Project::new("animals.cc", build.into(), "./animals");
    let edits = [
        ("// Virtual", "\n\n// Virtual"),
        ("legs() const override", "legs(int) const"),
        (
            "catch (const std::range_error",
            "catch (const std::runtime_error",
        ),
    ];
    // Each build takes seconds, so the edits share one.
    let text = edits
        .iter()
        .fold(project.workspace.read("animals.cc"), |text, it| {
            text.replace(it.0, it.1)
        });
    project.workspace.write("animals.cc", text);
    project.edit("animals.cc", "(Bird()), 2)", "(Bird()), 4)");
    assert_eq!(project.chosen(), "Animals.Bird Guard.Catches");
    project.assert_carries_over();
}

#[test]
fn a_case_of_rust_depends_on_neither_line_numbers_nor_other_cases() {
    let project = Project::new("units.rs", "rustc --test -g units.rs".into(), "./units");
    project.assert_chooses(&[
        ("//! Constants", "//!\n//! Constants", "numbered"),
        ("60, 3600", "61, 3600", "multiplies"),
        ("\"minute\"\n", "\"Minute\"\n", "later"),
        (
            "expected = \"InvalidDigit\"",
            "expected = \"Empty\"",
            "refuses",
        ),
    ]);
    project.edit(
        "units.rs",
        "\"minute\"\n",
        "let both = [1u8, 2];\nstd::hint::black_box(&both);\n\"minute\"\n",
    );
    project.edit(
        "units.rs",
        "#[test]\nfn later",
        "#[test]\nfn added() {}\n\n#[test]\nfn later",
    );
    assert_eq!(project.chosen(), "added later numbered");
    project.assert_carries_over();
}

#[test]
fn a_suite_s_rows_are_chosen_by_their_code_inputs_and_expected_results() {
    let project = Project::shared("gcc");
    let workspace = &project.workspace;
    workspace.write("inputs/data.txt", "a");
    workspace.write("said.txt", "negative\n");
    let suite = "name,args,dir,status,expect_stdout\nfile,file,inputs,0,\nprime,prime,,0,\nnegative,negative,inputs,0,said.txt\n";
    workspace.write("suite.csv", suite);
    let run = "trace --suite suite.csv -o rows --changed";
    workspace
        .shell("trace --suite suite.csv -o rows ./check")
        .succeeds();
    let chosen = || lines(workspace, &format!("{run} --list ./check | sort")).join(" ");
    assert_eq!(chosen(), "");
    project.edit("shapes.c", "11, 13}", "11, 13, 17}");
    assert_eq!(chosen(), "prime");
    workspace.write("said.txt", "other\n");
    assert_eq!(chosen(), "negative prime");
    assert_eq!(
        workspace.shell(&format!("{run} ./check")).finish().status,
        1
    );
    assert_eq!(chosen(), "negative");
    workspace.write("inputs/data.txt", "ab");
    workspace.write(
        "suite.csv",
        suite.replace("negative,negative,inputs,0,said.txt\n", ""),
    );
    assert_eq!(chosen(), "file");
    workspace
        .shell(&format!("{run} ./check; mine rows"))
        .succeeds();
    assert_eq!(fs::read_dir(workspace.path("rows")).unwrap().count(), 2);
}

#[test]
fn a_leak_check_behind_a_script_still_works_and_its_files_count() {
    let build = "gcc -g -fsanitize=address check.c shapes.c plain.c -o check";
    let project = Project::new("shapes.c", build.into(), "ctest -R script");
    project
        .workspace
        .shell("trace --tests -- ctest -R ^file")
        .succeeds();
    project.workspace.write("data.txt", "ab");
    assert_eq!(
        lines(
            &project.workspace,
            "trace --tests --changed --list -- ctest -R '^(file|script)'"
        ),
        ["file"]
    );
}
