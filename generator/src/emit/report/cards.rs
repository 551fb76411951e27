//! What the report says of each test and crash: its input, and the commands that run it.

use std::ffi::OsString;
use std::path::Path;

use pathlode_coverage::view::{Exhibit, Test};
use pathlode_tracer::format::{InputKind, Surroundings};
use pathlode_tracer::suite::{self, Case, RunAs, Suite, join_words};
use pathlode_tracer::wording::counted;

use super::exhibits::{CTest, Reproduced};

/// So many files of one test are shown.
const MAX_FILES: usize = 4;

/// What starts a test in a shell, where `own` is the word for the suite's program. None if only `trace`
/// can start it, since calls must fail or it has another name.
pub(crate) fn command_line(
    own: &str,
    run_as: &RunAs,
    surroundings: &Surroundings,
    arguments: &[OsString],
) -> Option<String> {
    (surroundings.faults.is_empty() && run_as.name.is_empty()).then_some(())?;
    let program = match suite::split_words(own)?.first() {
        Some(own) if !run_as.program.as_os_str().is_empty() => {
            join_words(&[run_as.program_beside(own.as_ref())])
        }
        _ => own.to_owned(),
    };
    let variables = join_words(&surroundings.assignments());
    let words = [
        if variables.is_empty() { "" } else { "env" },
        &variables,
        &program,
        &join_words(arguments),
    ];
    Some(words.join(" ").trim().to_owned())
}

/// The suites in an output folder.
pub(super) struct Suites<'a> {
    pub folder: &'a Path,
    /// As a word for the shell.
    pub program: &'a str,
}

impl Suites<'_> {
    /// The tests of the suite at `path` in the folder. None if it cannot be read.
    pub(super) fn tests(&self, path: &str) -> Vec<Test> {
        let tests = self.read(path);
        (0..tests.len())
            .map(|at| self.test(path, &tests, at))
            .collect()
    }

    /// A failure's call, or its test in the suite beside it.
    pub(super) fn failure(&self, failure: &Reproduced) -> Test {
        let path = format!("crashes/{}", failure.name);
        let (folder, name) = path.rsplit_once('/').unwrap_or_default();
        let mut test = match &failure.call {
            Some(call) => c_test(call, Some(&path)),
            None => {
                let suite = format!("{folder}/suite.csv");
                let tests = self.read(&suite);
                let at = tests.iter().position(|test| test.name == name);
                at.map(|at| self.test(&suite, &tests, at))
                    .unwrap_or_default()
            }
        };
        test.notes.insert(0, format!("{}.", failure.what));
        Test {
            name: path.clone(),
            stack: failure.stack.clone(),
            ..test
        }
    }

    fn read(&self, path: &str) -> Vec<suite::Test> {
        Suite::read(&self.folder.join(path)).map_or(Vec::new(), |suite| suite.tests)
    }

    /// The path from the output folder to something in it.
    fn within(&self, path: &Path) -> Option<String> {
        let folders = [std::path::absolute(self.folder), self.folder.canonicalize()];
        let mut folders = folders.into_iter().flatten();
        let rest = folders.find_map(|folder| path.strip_prefix(folder).ok())?;
        Some(rest.to_str()?.to_owned())
    }

    fn test(&self, suite: &str, tests: &[suite::Test], at: usize) -> Test {
        let (test, program) = (&tests[at], self.program);
        let [stdin, dir] = [&test.stdin, &test.dir].map(|path| self.within(path.as_deref()?));
        let arguments = join_words(&test.arguments);
        let mut card = Test {
            name: test.name.clone(),
            ..Test::default()
        };
        card.notes.extend(
            test.status
                .map(|status| format!("It ends with status {status}.")),
        );
        if test.flaky {
            card.notes
                .push("Two replays gave different results.".to_owned());
        }
        let (run_as, surroundings) = (&test.run_as, &test.surroundings);
        let given = [
            ("Program", run_as.program.display().to_string()),
            ("Started as", run_as.name.display().to_string()),
            ("Arguments", arguments),
            ("Variables", join_words(&surroundings.assignments())),
            ("Failing calls", surroundings.fault_words()),
        ];
        let given = given.into_iter().filter(|it| !it.1.is_empty());
        card.inputs
            .extend(given.map(|(label, text)| Exhibit::new(label, text)));
        if let Ok(case) = Case::load(test) {
            let bytes = case.stdin.iter().zip(&stdin);
            (card.inputs).extend(
                bytes.map(|(it, path)| Exhibit::of_bytes("stdin", &it.bytes).in_file(path)),
            );
            let files = Vec::from_iter(case.files.iter().filter(|it| it.kind == InputKind::File));
            for file in files.iter().take(MAX_FILES) {
                let name = file.path.to_string_lossy();
                let path = format!("{}/{name}", dir.as_deref().unwrap_or("."));
                card.inputs
                    .push(Exhibit::of_bytes(&name, &file.bytes).in_file(&path));
            }
            if let (Some(dir), more @ 1..) = (&dir, files.len().saturating_sub(MAX_FILES)) {
                card.inputs
                    .push(Exhibit::new(counted(more, "more file"), "").in_file(dir));
            }
        }

        let limit = test.status.map_or(" --timeout 10", |_| "");
        let confined = format!(
            "trace --suite {} --shard {at}/{}{limit} -o \"$(mktemp -d)\" {program}",
            join_words(&[suite]),
            tests.len()
        );
        card.commands
            .push(Exhibit::new("Run it in the sandbox", confined));
        // A program may change or remove its files, so it gets a copy of them.
        let copy = dir.map(|dir| format!("cp -a {} \"$d\" && ", join_words(&[dir + "/."])));
        let Some(run) = command_line(program, run_as, surroundings, &test.arguments) else {
            return card;
        };
        let run = format!(
            "(d=$(mktemp -d) && {}cd \"$d\" && {})",
            copy.unwrap_or_default(),
            run
        );
        let stdin = join_words(&[stdin.as_deref().unwrap_or("/dev/null")]);
        let plain = match test.stdin_is_pipe {
            true => format!("cat {stdin} | {run}"),
            false => format!("{run} < {stdin}"),
        };
        card.commands
            .push(Exhibit::new("Run it unconfined, with its output", plain));
        card
    }
}

/// A test of a C file, or with `reproducer` the only call in that file.
pub(super) fn c_test(test: &CTest, reproducer: Option<&str>) -> Test {
    let (file, (before, after)) = (reproducer.unwrap_or(&test.file), &test.build);
    let build = format!("{before} {} {after} && ./a.out", join_words(&[file]));
    let (label, command) = match reproducer {
        Some(_) => (
            "Build and run it (for an overrun, add -fsanitize=address)",
            build,
        ),
        None => ("Build and run it", format!("{build} {}", test.name)),
    };
    Test {
        name: match test.targets.is_empty() {
            true => test.name.clone(),
            false => format!("{} in {file}", test.name),
        },
        notes: Vec::from_iter(test.aliasing.iter().map(|it| format!("Here {it}."))),
        inputs: vec![Exhibit::new(format!("In {file}"), &*test.code).in_file(file)],
        commands: vec![Exhibit::new(label, command)],
        ..Test::default()
    }
}
