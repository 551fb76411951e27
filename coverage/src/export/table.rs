//! The rows of a summary, which text and Markdown both show.

use std::path::{Path, PathBuf};

use pathlode_tracer::wording::one_line;

use crate::model::{Coverage, FileCoverage, share_of};
use crate::share::Shares;

pub(super) const HEADINGS: [&str; 4] = ["File", "Lines", "Functions", "Branches"];

/// The folder that names start from: the project's if it has any of the files, else that of them all.
pub(super) fn root(coverage: &Coverage) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    let project = here
        .ancestors()
        .find(|it| it.join(".git").exists())
        .unwrap_or(&here);
    let mut paths = coverage.files.keys().map(|path| Path::new(&**path));
    if project.parent().is_some() && paths.clone().any(|path| path.starts_with(project)) {
        return project.to_owned();
    }
    let first = paths.next().unwrap_or(project);
    let common = first
        .ancestors()
        .skip(1)
        .find(|it| paths.clone().all(|path| path.starts_with(it)));
    common.unwrap_or(project).to_owned()
}

pub(super) fn name<'a>(path: &'a str, root: &Path) -> &'a str {
    let inside = Path::new(path)
        .strip_prefix(root)
        .ok()
        .and_then(Path::to_str);
    inside.unwrap_or(path)
}

/// Each file, under its name for one line.
pub(super) fn files(coverage: &Coverage) -> Vec<(String, &FileCoverage)> {
    let root = root(coverage);
    let named = coverage
        .files
        .iter()
        .map(|(path, file)| (one_line(name(path, &root)).into_owned(), file));
    named.collect()
}

/// For lines, functions and branches: how many, and what percentage.
pub(super) fn cells(shares: Shares) -> [[String; 2]; 3] {
    [shares.lines, shares.functions, shares.branches]
        .map(|it| [format!("{}/{}", it.covered, it.all), it.percentage()])
}

/// The lines that did not run, such as `3, 7-12`.
pub(super) fn missed_lines(file: &FileCoverage) -> String {
    let lines = Vec::from_iter(
        file.lines
            .iter()
            .map(|(number, hits)| (*number, hits.count == 0)),
    );
    let stretches = lines
        .chunk_by(|a, b| a.1 == b.1 && a.0 + 1 == b.0)
        .filter(|it| it[0].1);
    let stretches = stretches.map(|stretch| match stretch {
        [(first, _), .., (last, _)] => format!("{first}-{last}"),
        _ => stretch[0].0.to_string(),
    });
    Vec::from_iter(stretches).join(", ")
}

/// The conditions that ran and have an outcome left: a line, the text, and what is said of it.
pub(super) fn missed_outcomes(file: &FileCoverage) -> impl Iterator<Item = (u32, &str, String)> {
    let is_partial = |share: crate::share::Share| 0 < share.covered && share.covered < share.all;
    let partial = file
        .conditions
        .iter()
        .filter(move |it| is_partial(share_of([*it])));
    partial.map(|condition| {
        let missed = condition
            .outcomes
            .iter()
            .filter(|(_, hits)| hits.count == 0);
        let senses = missed.map(|(sense, _)| sense.as_ref().map(ToString::to_string));
        let said = match senses.collect::<Option<Vec<_>>>() {
            Some(senses) if matches!(&*senses[0], "true" | "false") => {
                format!("is never {}", senses[0])
            }
            Some(labels) => format!("never takes {}", labels.join("; ")),
            None => "has a way that is never taken".to_owned(),
        };
        (condition.key.line, &*condition.text, said)
    })
}

pub(super) fn nothing_counts(coverage: &Coverage) -> &'static str {
    match coverage.is_patch {
        true => "The diff changes no line that has code.",
        false => "No source file counts.",
    }
}
