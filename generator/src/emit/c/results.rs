//! Turns what the searches found into `tests.c`, `crashes/` and the summary.

use std::collections::{HashMap, HashSet};

use crate::Result;
use pathlode_tracer::output::OutputFolder;

use super::{Case, Observation, TestFile};

use crate::emit::summary::Generated;
use crate::goals::{Target, TargetId, TargetKind};
use crate::model::Model;
use crate::search::{Conclusion, Search};
use crate::subjects::function::input::Input;
use crate::subjects::function::{Failure, Function, Source};

/// A test's comment names at most this many targets.
const NAMED_TARGETS: usize = 8;

pub(crate) struct Results<'a> {
    pub source: &'a Source,
    output: &'a OutputFolder,
    file: TestFile,
    names: HashSet<String>,
    functions: Vec<String>,
    /// The source file to compile the tests with.
    subject: Option<String>,
}

impl<'a> Results<'a> {
    pub(crate) fn new(source: &'a Source, output: &'a OutputFolder) -> Self {
        Self {
            subject: source
                .is_c_file()
                .then(|| source.path.display().to_string()),

            source,
            output,
            file: TestFile::default(),
            names: HashSet::new(),
            functions: Vec::new(),
        }
    }

    /// Gives the tests, which are numbered so far, names that no other function's tests have.
    pub(crate) fn name_tests(
        &mut self,
        search: &Search<Function>,
        conclusion: &mut Conclusion<Input>,
    ) {
        let mut names = HashMap::new();
        for (index, test) in conclusion.tests.iter_mut().enumerate() {
            let name = self.name_test(search, index + 1, &test.targets);
            names.insert(std::mem::replace(&mut test.name, name.clone()), name);
        }
        for row in &mut conclusion.rows {
            row.test = row
                .test
                .take()
                .and_then(|number| names.get(&number).cloned());
        }
    }

    /// Such as `test_mid_line_23_jump`, after the last line that the test is there for.
    fn name_test(
        &mut self,
        search: &Search<Function>,
        number: usize,
        targets: &[TargetId],
    ) -> String {
        let function = &search.subject.signature().function.name;
        let last = targets
            .iter()
            .map(|&id| search.goals.target(id))
            .max_by_key(|target| target.location.map(|location| location.line));
        let what = match last {
            Some(target) if target.kind == TargetKind::Branch => {
                let (owner, outcome) = target
                    .id
                    .rsplit_once(':')
                    .and_then(|(rest, way)| Some((rest.rsplit_once(':')?, way)))
                    .map_or(("", String::new()), |((owner, line), way)| {
                        (owner, format!("line_{line}_{way}"))
                    });
                if owner == function {
                    outcome
                } else {
                    format!("{owner}_{outcome}")
                }
            }
            Some(target) => format!("{}_{number}", target.kind),
            None => number.to_string(),
        };
        self.unique(
            &format!("test_{function}_{what}")
                .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"),
        )
    }

    fn unique(&mut self, wish: &str) -> String {
        let mut names =
            std::iter::once(wish.to_owned()).chain((2..).map(|number| format!("{wish}_{number}")));
        names
            .find(|name| self.names.insert(name.clone()))
            .unwrap_or_default()
    }

    pub(crate) fn add(
        &mut self,
        search: &Search<Function>,
        conclusion: &Conclusion<Input>,
        failures: &[Failure],
        generated: &mut Generated,
    ) -> Result<()> {
        let (function, model) = (&search.subject, &search.model);
        let location = model
            .binary()
            .function(function.interface.function)
            .location;
        self.subject
            .get_or_insert_with(|| model.file_name(location));
        let is_builtin = function.is_builtin();
        for test in &conclusion.tests {
            let targets: Vec<&Target> = test
                .targets
                .iter()
                .map(|&id| search.goals.target(id))
                .collect();
            let observation = function
                .observation(&test.input)
                .cloned()
                .unwrap_or_default();
            let case = Case {
                name: &test.name,
                comment: &comment(model, &targets),
                input: &test.input,
                observation: &observation,
            };
            self.file.add(&function.interface, &case, is_builtin);
        }
        for failure in failures {
            let line = self.add_failure(function, failure, is_builtin)?;
            generated.summary.failures.push(line);
        }
        self.functions
            .push(function.signature().function.name.clone());
        generated.notes.extend(function.interface.remarks());
        Ok(())
    }

    /// Writes a program that makes the one call, and gives a line about it.
    fn add_failure(
        &mut self,
        function: &Function,
        failure: &Failure,
        is_builtin: bool,
    ) -> Result<String> {
        let tested = &function.signature().function.name;
        let name = self.unique(&format!(
            "{}_{tested}",
            if failure.is_hang { "hang" } else { "crash" }
        ));
        let mut comment = vec![format!("{tested} {}.", failure.description)];
        comment.extend(failure.stack.iter().map(|frame| format!("    in {frame}")));
        let mut file = TestFile::default();
        let case = Case {
            name: &name,
            comment: &comment,
            input: &failure.input,
            observation: &Observation::default(),
        };
        file.add(&function.interface, &case, is_builtin);
        let title = format!("{} To see it at once, add -fsanitize=address.", comment[0]);
        let text = file.finish(
            &title,
            &format!("{name}.c"),
            self.subject.as_deref().unwrap_or_default(),
        );
        self.output.write(format!("crashes/{name}.c"), |file| {
            file.write_all(text.as_bytes())
        })?;
        let place = failure
            .stack
            .first()
            .map(|frame| format!(", in {frame}"))
            .unwrap_or_default();
        Ok(format!("{name}.c: {tested} {}{place}", failure.description))
    }

    pub(crate) fn finish(self, generated: &mut Generated) -> Result<()> {
        let file = self
            .source
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        generated.tests_file = "tests.c";
        generated.summary.subject = match &self.functions[..] {
            [function] => format!("{function} in {file}"),
            functions => format!("{} functions in {file}", functions.len()),
        };
        let title = format!(
            "Tests of {}, generated by Pathlode.",
            generated.summary.subject
        );
        let text = self.file.finish(
            &title,
            "tests.c",
            self.subject.as_deref().unwrap_or("subject.c"),
        );
        self.output
            .write("tests.c", |file| file.write_all(text.as_bytes()))?;
        Ok(())
    }
}

/// Says what a test is there for, with the source line of each branch.
fn comment(model: &Model, targets: &[&Target]) -> Vec<String> {
    let mut file = (None, String::new());
    let mut lines = vec!["Covers".to_owned()];
    for target in targets.iter().rev().take(NAMED_TARGETS).rev() {
        let location = target
            .location
            .filter(|_| target.kind == TargetKind::Branch);
        if let Some(location) = location.filter(|location| file.0 != Some(location.file)) {
            file = (
                Some(location.file),
                std::fs::read_to_string(model.file_name(location)).unwrap_or_default(),
            );
        }
        let source = location
            .and_then(|location| file.1.lines().nth((location.line as usize).checked_sub(1)?));
        let source: String = source
            .unwrap_or_default()
            .split("/*")
            .next()
            .unwrap_or_default()
            .trim()
            .chars()
            .take(64)
            .collect();
        match target.kind {
            TargetKind::Branch => lines.push(
                format!("  {:<22} {source}", target.id)
                    .trim_end()
                    .to_owned(),
            ),
            kind => lines.push(format!("  {kind} {}", target.id)),
        }
    }
    if targets.len() > NAMED_TARGETS {
        lines.push(format!(
            "  and {} more: see targets.csv",
            targets.len() - NAMED_TARGETS
        ));
    }
    lines
}
