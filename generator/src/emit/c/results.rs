//! Turns what the searches found into `tests.c`, `crashes/` and the summary.

use std::collections::{HashMap, HashSet};

use pathlode_tracer::output::OutputFolder;

use super::{Case, TestFile};
use crate::Result;
use crate::emit::summary::Generated;
use crate::goals::{Target, TargetKind};
use crate::model::Model;
use crate::search::{Conclusion, Search};
use crate::subjects::function::input::Input;
use crate::subjects::function::{Failure, Function, Interface, Source};

/// A test's comment names at most this many targets.
const NAMED_TARGETS: usize = 8;

pub(crate) struct Results<'a> {
    pub source: &'a Source,
    output: &'a OutputFolder,
    functions: Vec<Tested>,
}

/// What the latest search of one function found.
struct Tested {
    interface: Interface,
    is_builtin: bool,
    /// The source file that defines it.
    file: String,
    tests: Vec<Case>,
    /// Each with the name of its program.
    failures: Vec<(String, Failure)>,
}

impl<'a> Results<'a> {
    pub(crate) fn new(source: &'a Source, output: &'a OutputFolder) -> Self {
        Self {
            source,
            output,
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
            (names.find(|name| taken.insert(name.clone()))).unwrap_or_default()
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
            file: model.file_name(model.binary().function(id).location),
            failures: failures.into_iter().map(named).collect(),
            tests,
        };
        (self.functions).insert(earlier.unwrap_or(self.functions.len()), tested);
    }

    /// Writes the files, and adds the failures and the notes to `generated`.
    pub(crate) fn finish(self, generated: &mut Generated) -> Result<()> {
        let subject = match self.functions.first() {
            _ if self.source.is_c_file() => self.source.path.display().to_string(),
            first => first.map_or("subject.c".to_owned(), |first| first.file.clone()),
        };
        let mut file = TestFile::default();
        for function in &self.functions {
            for case in &function.tests {
                file.add(&function.interface, case, function.is_builtin);
            }
            for (name, failure) in &function.failures {
                let line = self.write_failure(function, name, failure, &subject)?;
                generated.summary.failures.push(line);
            }
            generated.notes.extend(function.interface.remarks());
        }
        let what = match &self.functions[..] {
            [function] => function.interface.signature.function.name.clone(),
            functions => format!("{} functions", functions.len()),
        };
        let name = self.source.path.file_name().unwrap_or_default();
        let what = format!("{what} in {}", name.display());
        let title = format!("Tests of {what}, generated by Pathlode.");
        (generated.tests_file, generated.summary.subject) = ("tests.c", what);
        self.write("tests.c", &file.finish(&title, "tests.c", &subject))
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        (self.output).write(name, |file| file.write_all(text.as_bytes()))?;
        Ok(())
    }

    /// Writes a program that makes the one call, and gives a line about it.
    fn write_failure(
        &self,
        function: &Tested,
        name: &str,
        failure: &Failure,
        subject: &str,
    ) -> Result<String> {
        let tested = &function.interface.signature.function.name;
        let what = format!("{tested} {}", failure.description);
        let frames = failure.stack.iter().map(|frame| format!("    in {frame}"));
        let case = Case {
            name: name.to_owned(),
            comment: [format!("{what}.")].into_iter().chain(frames).collect(),
            input: failure.input.clone(),
            ..Case::default()
        };
        let mut file = TestFile::default();
        file.add(&function.interface, &case, function.is_builtin);
        let title = format!("{what}. To see it at once, add -fsanitize=address.");
        let text = file.finish(&title, &format!("{name}.c"), subject);
        self.write(&format!("crashes/{name}.c"), &text)?;
        let place = failure.stack.first().map(|frame| format!(", in {frame}"));
        Ok(format!("{name}.c: {what}{}", place.unwrap_or_default()))
    }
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

/// Says what a test is there for, with the source line of each branch.
fn comment(model: &Model, targets: &[&Target]) -> Vec<String> {
    let mut file = (None, String::new());
    let mut lines = vec!["Covers".to_owned()];
    for target in targets.iter().rev().take(NAMED_TARGETS).rev() {
        if target.kind != TargetKind::Branch {
            lines.push(format!("  {} {}", target.kind, target.id));
            continue;
        }
        let source = target.location.and_then(|location| {
            if file.0.replace(location.file) != Some(location.file) {
                file.1 = std::fs::read_to_string(model.file_name(location)).unwrap_or_default();
            }
            let index = (location.line as usize).checked_sub(1)?;
            file.1.lines().nth(index)?.split("/*").next()
        });
        let line = format!("  {:<22} {:.64}", target.id, source.unwrap_or("").trim());
        lines.push(line.trim_end().to_owned());
    }
    if targets.len() > NAMED_TARGETS {
        let more = targets.len() - NAMED_TARGETS;
        lines.push(format!("  and {more} more: see targets.csv"));
    }
    lines
}
