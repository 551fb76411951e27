//! Writes the tests of a library: a file that includes its header, and a program for each crash.

mod arguments;
mod body;
mod file;
mod names;
mod spell;
mod verify;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use pathlode_tracer::output::OutputFolder;

use super::recipe::{absolute, relative, shell_words};
use super::results::{comment, frame, withdraw};
use crate::Result;
use crate::emit::report::{CTest, Reproduced};
use crate::emit::summary::Generated;
use crate::search::{Conclusion, Search};
use crate::subjects::api::interface::rules::RULES_FILE;
use crate::subjects::api::interface::{Api, OperationId};
use crate::subjects::api::sequence::Sequence;
use crate::subjects::api::{Calls, Failure, Library, Replayed};
use file::{Case, File};
pub use spell::Framework;

pub(crate) struct Results<'a> {
    library: &'a Library,
    framework: Framework,
    sandboxed: bool,
    /// Each with the operation that it is about.
    cases: Vec<(OperationId, Case)>,
    failures: Vec<Failure>,
    names: HashSet<String>,
}

impl<'a> Results<'a> {
    pub(crate) fn new(library: &'a Library, framework: Framework, sandboxed: bool) -> Self {
        Self {
            library,
            framework,
            sandboxed,
            cases: Vec::new(),
            failures: Vec::new(),
            names: HashSet::new(),
        }
    }

    /// The first of `wishes` that is free, or else the last with a number.
    fn unique(&mut self, api: &Api, wishes: &[String]) -> String {
        let numbered = wishes
            .last()
            .into_iter()
            .flat_map(|it| (2..).map(move |number| format!("{it}_{number}")));
        let mut names = wishes.iter().cloned().chain(numbered);
        names
            .find(|it| !api.names.contains(it) && self.names.insert(it.clone()))
            .unwrap_or_default()
    }

    /// Keeps the tests and failures of one search, and names the tests in its rows.
    pub(crate) fn add(
        &mut self,
        search: &mut Search<Calls>,
        conclusion: &mut Conclusion<Sequence>,
        failures: Vec<Failure>,
    ) {
        let mut renamed = HashMap::new();
        for test in &mut conclusion.tests {
            let replayed = search.subject.take_replayed(&test.input);
            let (api, targets) = (
                search.subject.knowledge.api(),
                Vec::from_iter(test.targets.iter().map(|&id| search.goals.target(id))),
            );
            let (operation, wish, argument) = names::wish(
                api,
                &replayed.sequence,
                &replayed.notes,
                test.input.calls.len(),
            );
            // A second test of one call is told by the innermost function that it is there for.
            let inner = test
                .feedback
                .functions
                .iter()
                .rev()
                .find(|&&it| targets.iter().any(|target| target.function == Some(it)));
            let inner = inner.map(|&it| {
                names::identifier(
                    search
                        .model
                        .function_name(it)
                        .split('(')
                        .next()
                        .unwrap_or_default(),
                )
            });
            let further = inner
                .filter(|it| !wish.starts_with(it))
                .map(|it| format!("test_{wish}_in_{it}"));
            let name = self.unique(
                api,
                &Vec::from_iter(
                    [format!("test_{wish}")]
                        .into_iter()
                        .chain(further)
                        .chain(argument.map(|it| format!("test_{wish}_for_{it}"))),
                ),
            );
            renamed.insert(
                std::mem::replace(&mut test.name, name.clone()),
                name.clone(),
            );
            self.cases.push((
                operation,
                Case {
                    name,
                    comment: comment(&search.model, &targets),
                    replayed,
                },
            ));
        }
        for row in &mut conclusion.rows {
            row.test = row.test.as_ref().and_then(|old| renamed.get(old).cloned());
        }
        let is_known = |it: &Failure| self.failures.iter().any(|known| known.is_like(it));
        let new = Vec::from_iter(failures.into_iter().filter(|it| !is_known(it)));
        self.failures.extend(new);
    }

    /// Checks the tests, writes the files, and adds the failures and the notes to `generated`.
    /// `folder` is where the files will be.
    pub(crate) fn finish(
        mut self,
        api: &Api,
        output: &OutputFolder,
        folder: &Path,
        generated: &mut Generated,
    ) -> Result<()> {
        self.cases.sort_by_key(|it| it.0);
        let mut cases = Vec::from_iter(self.cases.drain(..).map(|it| it.1));
        let mut file = File {
            api,
            library: self.library,
            framework: self.framework,
            warnings: &BTreeSet::new(),
            is_trial: false,
            guards: false,
        };
        let verified = file.verify(&mut cases, self.sandboxed)?;
        withdraw(&mut generated.rows, &verified.dropped, &verified.weakened);
        file.warnings = &verified.findings.warnings;
        let (folder, name) = (absolute(folder), format!("tests.{}", file.extension()));
        let subject = self
            .library
            .path
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string();
        let heading = [
            format!(
                "Tests of {}, generated by Pathlode.",
                super::literal::comment(&subject)
            ),
            "They record what the library does today: read them before you commit them.".to_owned(),
        ];
        let text = file.text(
            &[&heading[..], &command(file, &folder, &name)?].concat(),
            &Vec::from_iter(&cases),
        );
        output.write(&name, |it| it.write_all(text.as_bytes()))?;
        output.write(RULES_FILE, |it| api.write_rules(it))?;
        let build = around_file(file)?;
        generated
            .exhibits
            .c_tests
            .extend(cases.iter().map(|case| CTest {
                name: case.name.clone(),
                file: name.clone(),
                code: file.definition(case).0,
                build: build.clone(),
                ..CTest::default()
            }));
        (generated.summary.tests, generated.summary.subject) = (cases.len(), subject);
        generated.tests_file = if file.is_cpp() { "tests.cc" } else { "tests.c" };
        generated.notes.extend(verified.notes);
        let mut failures = std::mem::take(&mut self.failures);
        failures.sort_by_key(|it| it.misuse.is_some());
        let file = File {
            framework: Framework::Plain,
            ..file
        };
        failures.into_iter().try_for_each(|it| {
            self.write_failure(
                File {
                    guards: it.is_overrun,
                    ..file
                },
                it,
                (output, &folder),
                generated,
            )
        })
    }

    fn write_failure(
        &mut self,
        file: File,
        failure: Failure,
        (output, folder): (&OutputFolder, &Path),
        generated: &mut Generated,
    ) -> Result<()> {
        let kind = if failure.is_hang { "hang" } else { "crash" };
        let name = self.unique(
            file.api,
            &[format!("{kind}_{}", names::identifier(&failure.function))],
        );
        let what = format!("{} {}", failure.function, failure.what);
        let misuse = failure
            .misuse
            .as_ref()
            .map(|why| format!("likely misuse: {why}"));
        let frames = failure
            .stack
            .iter()
            .map(|it| format!("    in {}", frame(it)));
        let comment = [format!("{what}.")]
            .into_iter()
            .chain(frames)
            .chain(misuse.iter().map(|it| format!("This is {it}.")))
            .collect();
        let case = Case {
            name: name.clone(),
            comment,
            replayed: Replayed {
                sequence: failure.sequence,
                notes: failure.notes,
            },
        };
        let (inner, own) = (
            if misuse.is_some() { "misuse/" } else { "" },
            format!("{name}.{}", file.extension()),
        );
        let title = super::literal::comment(&format!(
            "{what}. To be sure to see it, build the library and this with -fsanitize=address."
        ));
        let text = file.text(
            &[
                &[title][..],
                &command(file, &folder.join("crashes").join(inner), &own)?,
            ]
            .concat(),
            &[&case],
        );
        output.write(format!("crashes/{inner}{own}"), |it| {
            it.write_all(text.as_bytes())
        })?;
        let place = failure
            .stack
            .first()
            .map(|it| format!(", in {}", frame(it)))
            .unwrap_or_default();
        let what = misuse
            .as_ref()
            .map_or(what.clone(), |it| format!("{what} ({it})"));
        let lines = if misuse.is_some() {
            &mut generated.summary.misuse
        } else {
            &mut generated.summary.failures
        };
        lines.push(format!("{inner}{own}: {what}{place}"));
        let call = CTest {
            code: file.definition(&case).0,
            build: around_file(file)?,
            ..CTest::default()
        };
        generated.exhibits.failures.push(Reproduced {
            name: format!("{inner}{own}"),
            what,
            stack: failure.stack,
            call: Some(call),
        });
        Ok(())
    }
}

/// The lines of a file's first comment that say how to build and run it from `folder`.
fn command(file: File, folder: &Path, name: &str) -> Result<[String; 2]> {
    let (compiler, place) = (file.compiler()?, |path: &Path| relative(path, folder));
    let words = shell_words(
        &compiler,
        file.arguments(&compiler, name.as_ref(), &place),
        &place,
    );
    Ok([String::new(), format!("    {} && ./a.out", words.join(" "))])
}

/// The shell's words before and after the name of a file, that build it from any folder.
fn around_file(file: File) -> Result<(String, String)> {
    let compiler = file.compiler()?;
    let words = shell_words(
        &compiler,
        file.arguments(&compiler, "tests".as_ref(), &absolute),
        &absolute,
    );
    Ok((
        words[..compiler.command.len()].join(" "),
        words[compiler.command.len() + 1..].join(" "),
    ))
}
