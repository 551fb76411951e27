//! The kept set in the forms that people feed back to their tools.

use std::io::{self, Write};
use std::path::Path;

use pathlode_tracer::table::TableWriter;
use rustc_hash::FxHashSet;
use serde_json::json;

use crate::error::MineError;
use crate::model::Run;
use crate::reduction::Reduction;

/// The version of kept.json. It rises only if a field goes or changes its meaning.
const JSON_VERSION: u32 = 1;
const SPECIAL: &str = r"\^$.|?*+()[]{}";
/// The most bytes that CMake compiles an expression to, and how many `^()$` takes. Past that, ctest
/// runs no test and still succeeds.
const LARGEST_EXPRESSION: usize = 65534;
const FRAME_SIZE: usize = 19;

/// A way to print the kept runs. Each lists those that cover most first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// What `generate` reads.
    #[default]
    Csv,
    /// One a line, for `make check TESTS=`.
    Names,
    /// For `ctest -R`.
    Regex,
    Json,
}

impl Form {
    /// What is printed before any work is done, so that a reader of the pipe knows what is coming.
    pub fn header(self) -> &'static str {
        match self {
            Self::Csv => "name,trace,reason,mined\n",
            _ => "",
        }
    }
}

impl Reduction {
    /// Prints what follows [`Form::header`]. `folder` is the absolute path of the mined folder.
    pub fn print(&self, form: Form, folder: &Path, out: &mut dyn Write) -> io::Result<()> {
        match form {
            Form::Csv => self.print_rows(folder, out),
            Form::Names => self.print_names(out),
            Form::Regex => writeln!(out, "{}", self.expression().map_err(io::Error::other)?),
            Form::Json => self.print_json(out),
        }
    }

    /// Fails if the kept runs cannot be given in this form.
    pub fn check_form(&self, form: Form) -> Result<(), MineError> {
        match form {
            Form::Regex => self.expression().map(drop),
            _ => Ok(()),
        }
    }

    /// ctest knows a framework's executable as one test, and so runs all its cases.
    fn expression(&self) -> Result<String, MineError> {
        let mut seen = FxHashSet::default();
        let names = self.kept().map(|run| {
            run.source
                .origin
                .as_ref()
                .map_or(test_name(run), |it| &it.test)
        });
        let names = Vec::from_iter(names.filter(|&name| seen.insert(name)));
        let text = format!(
            "^({})$",
            Vec::from_iter(names.iter().copied().map(literal)).join("|")
        );
        let size = FRAME_SIZE + names.iter().map(|name| compiled_size(name)).sum::<usize>();
        match size <= LARGEST_EXPRESSION {
            true => Ok(text),
            false => Err(MineError::LongExpression(names.len())),
        }
    }

    /// The names by which a test runner knows the kept runs. A test that was recorded twice is
    /// named once, without the number that tells its runs apart.
    fn test_names(&self) -> impl Iterator<Item = &str> {
        let names = self.kept().map(test_name);
        let mut seen = FxHashSet::default();
        names.filter(move |&name| seen.insert(name))
    }

    fn print_rows(&self, folder: &Path, out: &mut dyn Write) -> io::Result<()> {
        let mut table = TableWriter::without_header(out);
        for (&index, run) in self.selection.kept.iter().zip(self.kept()) {
            table.row([
                run.name(),
                &run.source.path.to_string_lossy(),
                self.reason(index),
                &folder.to_string_lossy(),
            ])?;
        }
        table.flush()
    }

    pub(super) fn print_names(&self, out: &mut dyn Write) -> io::Result<()> {
        self.test_names()
            .try_for_each(|name| writeln!(out, "{name}"))
    }

    pub(super) fn print_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let clusters = self.clusters();
        let kept = self
            .selection
            .kept
            .iter()
            .zip(self.kept())
            .map(|(&index, run)| {
                let members = clusters[index]
                    .iter()
                    .map(|&(_, member)| self.model.runs[member].name());
                json!({
                    "name": run.name(),
                    "trace": run.source.path.to_string_lossy(),
                    "reason": self.reason(index),
                    "status": run.end.map(|end| end.status.code()),
                    "stands_for": members.collect::<Vec<_>>(),
                })
            });
        let document = json!({
            "version": JSON_VERSION,
            "kept": kept.collect::<Vec<_>>(),
            "summary": self.summary(),
            "warnings": self.warnings(),
        });
        serde_json::to_writer_pretty(&mut *out, &document)?;
        writeln!(out)
    }
}

fn test_name(run: &Run) -> &str {
    match run.source.recorded() {
        Some(recorded) if recorded.only || recorded.name_given => &recorded.name,
        _ => run.name(),
    }
}

/// CMake compiles an alternative to a node of 3 bytes. Each escaped character in it, and each
/// stretch between those, is another such node with its text and a NUL.
fn compiled_size(name: &str) -> usize {
    let stretches = name.split(|c| SPECIAL.contains(c));
    let nodes = stretches.clone().count() - 1 + stretches.filter(|it| !it.is_empty()).count();
    3 + 4 * nodes + name.len()
}

/// Escapes what is special in CMake's regular expressions or in POSIX extended ones.
fn literal(name: &str) -> String {
    let escaped = |c| SPECIAL.contains(c).then_some('\\').into_iter().chain([c]);
    name.chars().flat_map(escaped).collect()
}
