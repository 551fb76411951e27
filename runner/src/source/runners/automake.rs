//! Automake's `make check`, under GNU make.
//!
//! make builds everything, and hands each test's recipe to a stand-in instead of the shell. The
//! recipes are run later, so the project's own drivers give the verdicts.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use pathlode_binary::normalize;
use pathlode_tracer::format::{Judgement, Status};
use pathlode_tracer::process::Invocation;
use regex::bytes::{NoExpand, Regex};
use rustc_hash::FxHashMap;

use super::interface::{Request, Runner};
use super::stand_in::{self, Note};
use crate::error::{Result, cannot};
use crate::source::listed::{Listed, Listing, Parts};
use crate::source::options::{is_option, value, workers};
use crate::test::{ByStatus, Ran, Rules, Settled};

pub(super) struct Automake;

const SKIP_STATUS: u8 = 77;
/// The targets that run tests: those of the parallel harness, and that of the serial one.
const TARGETS: &str = "%.log check-TESTS";
/// What the stand-in is told, and what make expands for it.
const VARIABLES: [(&str, &str); 7] = [
    ("TARGET", "$@"),
    ("AFTER", "$^ $|"),
    ("SHELL", "$(SHELL)"),
    ("SUMMARY", "$(TEST_SUITE_LOG)"),
    ("XFAIL", "$(XFAIL_TESTS)"),
    ("SOURCE", "$(srcdir)"),
    ("TOP", "$(top_srcdir)"),
];
/// Any other recipe of those targets runs as it is. The summary would miss the tests' results.
const BEFORE: &str = r#"
test "$PATHLODE_STAND_IN_TARGET" != "$PATHLODE_STAND_IN_SUMMARY" || exit 0
case $1 in *' --trs-file '* | 'failed=0; all=0;'*) ;; *) exec $PATHLODE_STAND_IN_SHELL -c "$1" ;; esac
"#;

impl Runner for Automake {
    fn is_started_by(&self, name: &str, arguments: &[OsString]) -> bool {
        let is_check = |word: &OsString| !is_option(word) && word.as_bytes().starts_with(b"check");
        ["make", "gmake"].contains(&name) && arguments.iter().any(is_check)
    }

    fn list(&self, request: &Request) -> Result<Listing> {
        let mut runner = request.runner()?;
        runner
            .args(request.arguments())
            .env("MAKEFILES", write_makefile(request)?);
        stand_in::provide(request, &mut runner, BEFORE, "")?;
        request.ask(&mut runner)?;
        let notes = stand_in::notes(request)?;
        let logs = notes
            .iter()
            .enumerate()
            .map(|(place, note)| (note.folder.join(ours(note, "TARGET")), place));
        let logs = FxHashMap::from_iter(logs);
        let top = notes
            .iter()
            .map(|note| &note.folder)
            .min_by_key(|it| it.components().count());
        let top = top.map(|top| {
            top.ancestors()
                .find(|it| it.join("config.status").exists())
                .unwrap_or(top)
        });
        let (mut tests, mut places, mut projects) = (Vec::new(), Vec::new(), Vec::new());
        for note in &notes {
            places.push(tests.len());
            projects.push(normalize(&note.folder.join(ours(note, "TOP"))));
            let recipe = Recipe::new(request, note, top.unwrap_or(request.folder));
            match ours(note, "TARGET") {
                "check-TESTS" => tests.extend(recipe.serial_tests()?),
                _ => tests.push(recipe.parallel_test()?),
            }
        }
        for (note, &place) in notes.iter().zip(&places) {
            let before = ours(note, "AFTER")
                .split_whitespace()
                .filter_map(|it| logs.get(&note.folder.join(it)));
            for before in before.map(|&it| places[it]) {
                tests[place].constraints.after.push(before);
                tests[place].constraints.brings.push(before);
            }
        }
        let flags = Vec::from_iter(
            request
                .variable("MAKEFLAGS")
                .unwrap_or_default()
                .split(' ')
                .map(OsString::from),
        );
        Ok(Listing {
            tests,
            workers: workers(
                value(request.arguments(), &["-j", "--jobs"]).or(value(&flags, &["-j"])),
            ),
            project: projects.into_iter().min().unwrap_or_default(),
            warnings: Vec::new(),
        })
    }

    fn advice(&self) -> &'static str {
        "only automake's TESTS can be listed, so any other check has run unrecorded; `trace --only FILE -- make check` records it as one run"
    }
}

fn ours<'a>(note: &'a Note, name: &str) -> &'a str {
    note.ours
        .get(OsStr::new(name))
        .and_then(|it| it.to_str())
        .unwrap_or_default()
}

/// Returns the value for `MAKEFILES`, which every make reads first.
fn write_makefile(request: &Request) -> Result<OsString> {
    let start = stand_in::START.replace('$', "$$");
    let mut text = String::new();
    for target in TARGETS.split(' ') {
        text += &format!("{target}: private .SHELLFLAGS = -c '{start}' sh\n");
        for (name, value) in VARIABLES {
            text += &format!(
                "{target}: private export {}{name} = {value}\n",
                stand_in::PREFIX
            );
        }
    }
    let path = request.scratch.join("stand-in.mk");
    fs::write(&path, text).map_err(cannot("write", &path))?;
    // That list has no quoting.
    let has_blank = path
        .as_os_str()
        .as_bytes()
        .iter()
        .any(u8::is_ascii_whitespace);
    if has_blank {
        return Err(crate::error::RunError::Unsupported(
            "make and a TMPDIR that has a blank".into(),
            "set TMPDIR to another folder",
        ));
    }
    let own = request.variable("MAKEFILES").unwrap_or_default();
    Ok(OsString::from_iter([
        path.as_os_str(),
        " ".as_ref(),
        own.as_ref(),
    ]))
}

/// What make would have given the shell.
struct Recipe<'a> {
    request: &'a Request<'a>,
    note: &'a Note,
    text: &'a [u8],
    /// Its folder, from the top of the build.
    place: &'a Path,
}

impl<'a> Recipe<'a> {
    fn new(request: &'a Request, note: &'a Note, top: &Path) -> Self {
        Self {
            request,
            note,
            text: note.words.first().map_or(&[], |word| word.as_bytes()),
            place: note.folder.strip_prefix(top).unwrap_or(&note.folder),
        }
    }

    fn parallel_test(&self) -> Result<Listed> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^p='([^']*)';"));
        static DRIVER: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\S+\s+\S*/test-driver --test-name (?s:.*?)\s--\s"));
        static TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\n\s*"\$tst""#));
        let log = self.note.folder.join(ours(self.note, "TARGET"));
        let stated = NAME
            .captures(self.text)
            .map(|found| String::from_utf8_lossy(&found[1]).into_owned());
        let stated = stated.unwrap_or(ours(self.note, "TARGET").to_owned());
        let name = stated
            .strip_prefix(&format!("{}/", ours(self.note, "SOURCE")))
            .unwrap_or(&stated);
        let mut test = self.test(name, self.text, Arc::new(Driven { log }))?;
        let should_fail = ours(self.note, "XFAIL")
            .split_whitespace()
            .any(|it| it == name);
        if DRIVER.is_match(self.text) && TEST.is_match(self.text) && !should_fail {
            // A case gets the test's environment and its arguments, and no driver.
            let direct = DRIVER.replace(self.text, NoExpand(b""));
            let direct = TEST.replace(&direct, NoExpand(b"\n\"$tst\" \"$@\""));
            let invocation = self.invocation(&format!("{name}.case"), &direct)?;
            test.parts = Some(Parts {
                executable: behind_libtool(&self.note.folder.join(name)),
                leading: invocation.arguments.len(),
                invocation,
                rules: Arc::new(Undriven),
                are_bare: false,
            });
        }
        Ok(test)
    }

    /// The recipe loops over a list, which is cut down to each test in turn.
    fn serial_tests(&self) -> Result<Vec<Listed>> {
        static LIST: LazyLock<Regex> = LazyLock::new(|| pattern(r"list=' ([^']*) ';"));
        let list = LIST
            .captures(self.text)
            .map(|found| String::from_utf8_lossy(&found[1]).into_owned());
        let test = |name: &str| {
            let text = LIST.replace(self.text, NoExpand(format!("list=' {name} ';").as_bytes()));
            let mut test = self.test(name, &text, Arc::new(Serial(name.to_owned())))?;
            test.constraints.locks.push(self.note.id.clone());
            Ok(test)
        };
        list.unwrap_or_default()
            .split_whitespace()
            .map(test)
            .collect()
    }

    fn test(&self, name: &str, text: &[u8], rules: Arc<dyn Rules>) -> Result<Listed> {
        Ok(Listed {
            full_name: Some(self.place.join(name).display().to_string()),
            ..Listed::new(name.to_owned(), self.invocation(name, text)?, rules)
        })
    }

    /// The text goes into a file. As an argument it would be stored, with any variable of the
    /// user's that make has put into it.
    fn invocation(&self, name: &str, text: &[u8]) -> Result<Invocation> {
        let folder = self
            .request
            .scratch
            .join(format!("recipes-{}", self.note.id));
        let script = folder.join(name.replace('/', "%2f"));
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&script, text))
            .map_err(cannot("write", &script))?;
        let mut environment = self.note.environment.clone();
        environment.remove(OsStr::new("MAKEFILES"));
        environment.extend(
            self.request
                .variable("MAKEFILES")
                .map(|own| ("MAKEFILES".into(), own.into())),
        );
        let mut shell = ours(self.note, "SHELL")
            .split_whitespace()
            .map(OsString::from);
        Ok(Invocation {
            program: shell.next().unwrap_or("/bin/sh".into()).into(),
            arguments: shell.chain([script.into()]).collect(),
            folder: self.note.folder.clone(),
            environment: Arc::new(environment),
            ..Invocation::default()
        })
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("the patterns are valid")
}

/// libtool leaves a script in the place of a program that uses an uninstalled library.
fn behind_libtool(program: &Path) -> PathBuf {
    let real = program
        .with_file_name(".libs")
        .join(program.file_name().unwrap_or_default());
    if real.is_file() {
        real
    } else {
        program.to_owned()
    }
}

/// A test whose driver writes its results to a `.trs` file, and its output to this `.log`.
struct Driven {
    log: PathBuf,
}

impl Rules for Driven {
    fn begin(
        &self,
        _: &mut Invocation,
        _: u32,
        _: &AtomicBool,
    ) -> std::result::Result<(), Settled> {
        _ = fs::remove_file(self.log.with_extension("trs"));
        Ok(())
    }

    fn judge(&self, ran: &mut Ran) -> Judgement {
        let results = fs::read(self.log.with_extension("trs")).unwrap_or_default();
        let results = String::from_utf8_lossy(&results);
        let results = results.lines().filter_map(|line| {
            line.trim_start()
                .strip_prefix(":test-result:")?
                .split_whitespace()
                .next()
        });
        let results = Vec::from_iter(results);
        let bad = results
            .iter()
            .find(|it| !["PASS", "XFAIL", "SKIP"].contains(it));
        let judgement = match (ran.status, bad) {
            (Status::Exited(0), None) if results.is_empty() => {
                Judgement::failed("its driver left no result")
            }
            (Status::Exited(0), None) if results.iter().all(|it| *it == "SKIP") => {
                return Judgement::skipped("its driver reports SKIP");
            }
            (Status::Exited(0), None) => return Judgement::passed(),
            (Status::Exited(0), Some(bad)) => {
                Judgement::failed(format_args!("its driver reports {bad}"))
            }
            (status, _) => Judgement::failed(status),
        };
        ran.output.extend(fs::read(&self.log).unwrap_or_default());
        judgement
    }
}

/// A case, judged as automake's own driver would.
struct Undriven;

impl Rules for Undriven {
    fn judge(&self, ran: &mut Ran) -> Judgement {
        match ran.status {
            Status::Exited(SKIP_STATUS) => Judgement::skipped(ran.status),
            _ => ByStatus.judge(ran),
        }
    }
}

/// The test of this name in the serial harness, which prints its result.
struct Serial(String);

impl Rules for Serial {
    fn judge(&self, ran: &mut Ran) -> Judgement {
        let is_skipped =
            String::from_utf8_lossy(&ran.output).contains(&format!("SKIP: {}\n", self.0));
        match ran.status {
            Status::Exited(0) if is_skipped => Judgement::skipped("the harness reports SKIP"),
            Status::Exited(1..) => Judgement::failed("the harness reports a failure"),
            _ => ByStatus.judge(ran),
        }
    }
}
