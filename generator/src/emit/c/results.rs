//! Turns what the searches found into `tests.c`, `crashes/` and the summary.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use pathlode_coverage::view::Place;
use pathlode_tracer::output::OutputFolder;

use super::aliasing::aliasing;
use super::identifiers::Identifiers;
use super::recipe::{Recipe, absolute};
use super::verify::{Tested, verify};
use super::{Case, TestFile};
use crate::Result;
use crate::emit::report::{CTest, Reproduced, place_of};
use crate::emit::summary::Generated;
use crate::goals::mutants::Killing;
use crate::goals::{Reason, Row, Target, TargetKind, Verdict, Wording, mcdc};
use crate::model::Model;
use crate::search::{Conclusion, Search};
use crate::subjects::function::input::Input;
use crate::subjects::function::{Failure, Function, Source};

/// A test's comment names at most this many targets.
const NAMED_TARGETS: usize = 8;

pub(crate) struct Results<'a> {
    pub source: &'a Source,
    pub identifiers: Identifiers,
    sandboxed: bool,
    functions: Vec<Tested>,
}

impl<'a> Results<'a> {
    pub(crate) fn new(source: &'a Source, sandboxed: bool) -> Self {
        let mut identifiers = Identifiers::of(source);
        if source.is_c_file() {
            identifiers.read(source, &source.path);
        }
        Self {
            source,
            identifiers,
            sandboxed,
            functions: Vec::new(),
        }
    }

    /// Keeps a function's tests and failures, in place of any that it had. The tests, which are
    /// numbered so far, get names that no other function's tests have.
    pub(crate) fn add(
        &mut self,
        search: &Search<Function>,
        conclusion: &mut Conclusion<Input>,
        failures: Vec<Failure>,
    ) {
        let (function, model) = (&search.subject, &search.model);
        let (id, name) = (
            function.interface.function,
            &function.signature().function.name,
        );
        let earlier = (self.functions.iter()).position(|known| known.interface.function == id);
        earlier.map(|index| self.functions.remove(index));
        let tests = self.functions.iter().flat_map(|other| &other.tests);
        let programs = self.functions.iter().flat_map(|other| &other.failures);
        let taken = tests.map(|test| &test.name).chain(programs.map(|it| &it.0));
        let mut taken: HashSet<String> = taken.cloned().collect();
        let mut unique = |wish: String| {
            let numbered = (2..).map(|number| format!("{wish}_{number}"));
            let mut names = std::iter::once(wish.clone()).chain(numbered);
            (names.find(|name| !self.identifiers.has(name) && taken.insert(name.clone())))
                .unwrap_or_default()
        };
        let (mut tests, mut names) = (Vec::new(), HashMap::new());
        for test in &mut conclusion.tests {
            let targets = Vec::from_iter(test.targets.iter().map(|&id| search.goals.target(id)));
            let name = unique(test_name(name, &test.name, &targets));
            names.insert(
                std::mem::replace(&mut test.name, name.clone()),
                name.clone(),
            );
            tests.push(Case {
                name,
                comment: comment(model, &targets),
                input: test.input.clone(),
                observation: function.observation(&test.input),
                part: None,
            });
        }
        for row in &mut conclusion.rows {
            row.test = row.test.as_ref().and_then(|old| names.get(old).cloned());
        }
        let named = |failure: Failure| {
            let kind = if failure.is_hang { "hang" } else { "crash" };
            (unique(format!("{kind}_{name}")), failure)
        };
        let tested = Tested {
            interface: function.interface.clone(),
            is_builtin: function.is_builtin(),

            failures: failures.into_iter().map(named).collect(),
            tests,
        };
        (self.functions).insert(earlier.unwrap_or(self.functions.len()), tested);
    }

    /// Checks the tests, writes the files, and adds the failures and the notes to `generated`.
    /// `folder` is where the files will be.
    pub(crate) fn finish(
        mut self,
        output: &OutputFolder,
        folder: &Path,
        generated: &mut Generated,
    ) -> Result<()> {
        let (source, folder) = (self.source, absolute(folder));
        let stubs = self.functions.iter().flat_map(|it| &it.interface.stubs);
        (self.identifiers.symbols).extend(stubs.map(|stub| stub.name.clone()));
        let verified = verify(
            source,
            &mut self.identifiers,
            self.sandboxed,
            &mut self.functions,
        );
        withdraw(&mut generated.rows, &verified.dropped, &verified.weakened);
        generated.summary.tests -= verified.dropped.len();
        let write =
            |name: &str, text: String| output.write(name, |file| file.write_all(text.as_bytes()));
        for function in &self.functions {
            for (name, failure) in &function.failures {
                let recipe = verified.recipe_for(&function.interface.unit);
                let command = recipe.command(source, &folder.join("crashes"), &format!("{name}.c"));
                let (text, mut failure) =
                    self.reproducer(function, name, failure, command, &verified.file);
                write(&format!("crashes/{name}.c"), text)?;
                let place = failure
                    .stack
                    .first()
                    .map(|it| format!(", in {}", frame(it)));
                let line = format!("{name}.c: {}{}", failure.what, place.unwrap_or_default());
                generated.summary.failures.push(line);
                if failure.stack.is_empty() {
                    (failure.stack).push(place_of(&source.binary, function.interface.function));
                }
                (failure.call.iter_mut()).for_each(|call| call.build = recipe.around_file(source));
                generated.exhibits.failures.push(failure);
            }
            let shown = function.tests.iter().filter_map(|case| {
                let (code, uses_subject) = verified.file.definitions.get(&case.name)?;
                let recipe = verified.recipe_that_runs(&function.interface.unit, *uses_subject)?;
                Some(CTest {
                    name: case.name.clone(),
                    file: "tests.c".to_owned(),
                    code: self.identifiers.resolve(code),
                    build: recipe.around_file(source),
                    aliasing: aliasing(&function.interface.signature, &case.input),
                    targets: Vec::new(),
                })
            });
            let before = generated.exhibits.c_tests.len();
            generated.exhibits.c_tests.extend(shown);
            if generated.exhibits.c_tests.len() == before {
                let why = match (function.tests.is_empty(), function.failures.is_empty()) {
                    (false, _) => "its tests failed once they were compiled",
                    (true, false) => {
                        "it crashes or hangs, and no call that returns covers a target"
                    }
                    (true, true) => "no call covered a target",
                };
                let place = place_of(&source.binary, function.interface.function);
                generated.exhibits.untested.push((place, why.to_owned()));
            }
            generated.notes.extend(function.interface.remarks());
        }
        let what = match &self.functions[..] {
            [function] => function.interface.signature.function.name.clone(),
            functions => format!("{} functions", functions.len()),
        };
        let what = format!(
            "{what} in {}",
            source.path.file_name().unwrap_or_default().display()
        );
        let title = format!("Tests of {what}, generated by Pathlode.");
        (generated.tests_file, generated.summary.subject) = ("tests.c", what);
        let command = |recipe: &Recipe| recipe.command(source, &folder, "tests.c");
        let commands = Vec::from_iter(verified.recipes.iter().map(command));
        generated.notes.extend(verified.notes);
        Ok(write(
            "tests.c",
            verified.file.finish(&title, &commands, &self.identifiers),
        )?)
    }

    /// A program that makes the one call, and what to say of it.
    fn reproducer(
        &self,
        function: &Tested,
        name: &str,
        failure: &Failure,
        command: String,
        tests: &TestFile,
    ) -> (String, Reproduced) {
        let tested = &function.interface.signature.function.name;
        let aliasing = aliasing(&function.interface.signature, &failure.input);
        let given = aliasing.map(|it| format!(" ({it})")).unwrap_or_default();
        let what = format!("{tested} {}{given}", failure.description);
        let frames = (failure.stack.iter()).map(|place| format!("    in {}", frame(place)));
        let case = Case {
            name: name.to_owned(),
            comment: [format!("{what}.")].into_iter().chain(frames).collect(),
            input: failure.input.clone(),
            ..Case::default()
        };
        let mut file = TestFile {
            warnings: tests.warnings.clone(),
            ..TestFile::default()
        };
        file.add(&function.interface, &case, function.is_builtin);
        let title = format!("{what}. To see it at once, add -fsanitize=address.");
        let call = CTest {
            code: self.identifiers.resolve(&file.definitions[name].0),
            ..CTest::default()
        };
        let reproduced = Reproduced {
            name: format!("{name}.c"),
            what,
            stack: failure.stack.clone(),
            call: Some(call),
        };
        (
            file.finish(&title, &[command], &self.identifiers),
            reproduced,
        )
    }
}

/// Takes the verdict from the rows of tests that are `dropped`, and of mutants whose tests have lost a check.
pub(super) fn withdraw(rows: &mut [Row], dropped: &HashSet<String>, weakened: &HashSet<String>) {
    for row in rows {
        if (row.test.iter().chain(&row.other_test)).any(|test| dropped.contains(test)) {
            (row.test, row.other_test) = (None, None);
            (row.verdict, row.strategy, row.reasons) =
                (Some(Verdict::Unknown), None, vec![Reason::TestFails]);
        }
        let is_unsure =
            |test: &mut String| row.kind == TargetKind::Mutant && weakened.contains(test);
        if let Some(test) = row.test.take_if(is_unsure) {
            let why =
                format!("{test} killed it, but has lost a check that does not hold in every build");
            (row.verdict, row.strategy, row.reasons) =
                (Some(Verdict::Unknown), None, vec![Reason::Remark(why)]);
        }
    }
}

/// Such as `sum at list.c:12`.
pub(super) fn frame(place: &Place) -> String {
    format!("{} at {}", place.function, place.short())
}

/// Such as `test_mid_line_23_jump`, after the last line that the test is there for.
fn test_name(function: &str, number: &str, targets: &[&Target]) -> String {
    let last = (targets.iter()).max_by_key(|target| target.location.map(|place| place.line));
    let what = match last {
        Some(target) if target.kind == TargetKind::Branch => {
            match target.id.rsplitn(3, ':').collect::<Vec<_>>()[..] {
                [way, line, owner] if owner == function => format!("line_{line}_{way}"),
                [way, line, owner] => format!("{owner}_line_{line}_{way}"),
                _ => "_".to_owned(),
            }
        }
        Some(target) => format!("{}_{number}", target.kind),
        None => number.to_owned(),
    };
    format!("test_{function}_{what}").replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

/// Says what a test is there for: each condition, or else the source line of each branch.
pub(super) fn comment(model: &Model, targets: &[&Target]) -> Vec<String> {
    let mut lines = vec!["Covers".to_owned()];
    for target in targets.iter().rev().take(NAMED_TARGETS).rev() {
        if let Some(value) = mcdc::value_of(model, target) {
            let holds = Wording::of(value).map(|it| it.holds()).unwrap_or_default();
            let id = mcdc::row_id(&target.id);
            lines.push(format!("  {id:<22} {holds}, and decides"));
            continue;
        }
        let Some(outcome) = target.goal.outcome() else {
            lines.push(match target.goal.opaque::<Killing>() {
                Some(it) => format!(
                    "  the mutant in line {}: {:.100}",
                    it.mutant.line,
                    it.mutant.edit()
                ),
                None => format!("  {} {}", target.kind, target.id),
            });
            continue;
        };
        let condition = model.in_source(outcome).and_then(|it| {
            let holds = Wording::of(it)?.holds();
            Some(format!("line {}: {holds}", it.location.line))
        });
        let source = || {
            let line = model.own_code().line(target.location?)?;
            Some(format!("{:.64}", line.split("/*").next()?.trim()))
        };
        let text = condition.or_else(source).unwrap_or_default();
        lines.push(format!("  {:<22} {text}", target.id).trim_end().to_owned());
    }
    if targets.len() > NAMED_TARGETS {
        let more = targets.len() - NAMED_TARGETS;
        lines.push(format!("  and {more} more: see targets.csv"));
    }
    lines
}
