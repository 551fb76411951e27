//! `--reaching`: the runs that reach a line or a function.

use pathlode_source::{Detail, Pattern, Scope, Sources};
use pathlode_tracer::format::ListedRun;

use crate::builds::{self, Hits};
use crate::model::Coverage;
use crate::remark::{Listener, Remark};

/// The place is not one that a run could reach.
#[derive(Debug, thiserror::Error)]
pub enum ReachError {
    #[error("no recorded binary has a function {0}; for a line, write FILE:LINE")]
    NoFunction(String),
    #[error("no recorded binary has code from {0}; `--format summary` lists the files")]
    NoFile(String),
    #[error("{0} names several files, such as {1} and {2}; give more of its path")]
    Ambiguous(String, String, String),
    #[error("{path}:{line} has no code; the nearest line that has is {nearest}")]
    NoCode {
        path: String,
        line: u32,
        nearest: u32,
    },
}

/// `place` is `FILE:LINE`, with any `:COLUMN` behind it, or a pattern for functions.
pub fn reaching<'a>(
    runs: &'a [ListedRun],
    place: &str,
    mut scope: Scope,
    tell: Listener,
) -> Result<Vec<&'a ListedRun>, ReachError> {
    let numbered = |text| {
        let (file, number) = str::rsplit_once(text, ':')?;
        Some((file, number.trim().parse::<u32>().ok()?))
    };
    let line = numbered(place.trim_end_matches(':')).map(|last| numbered(last.0).unwrap_or(last));
    if let Some((file, _)) = line {
        let Ok(pattern) = Pattern::for_files(file);
        scope.file = vec![pattern];
    }
    let builds = builds::add_up(runs, true, tell);
    let search = |scope: Scope, detail, tell: Listener| {
        let coverage = Coverage::of_builds(&builds, &Sources::new(scope), detail, tell);
        match line {
            Some((file, line)) => of_line(&coverage, file, line),
            None => of_function(&coverage, place),
        }
    };
    // Naming a place overrides the rule of own code.
    let all = Scope {
        all_code: true,
        ..scope.clone()
    };
    // A function may be in any file, and most are found without parsing one.
    let detail = line.map_or(Detail::Code, |_| Detail::Lines);
    let hits = search(scope, detail, tell)
        .or_else(|error| search(all, Detail::Lines, &|_| ()).map_err(|_| error))?;
    if hits.count == 0 {
        tell(Remark::Note(format!("No run reaches {place}.")));
    }
    Ok(hits.runs().map(|run| &runs[run]).collect())
}

fn of_line(coverage: &Coverage, name: &str, line: u32) -> Result<Hits, ReachError> {
    let here = std::path::absolute(name)
        .ok()
        .map(|it| it.to_string_lossy().into_owned());
    let exact = here.and_then(|path| coverage.files.get_key_value(&*path));
    let (path, file) = match (exact, &Vec::from_iter(&coverage.files)[..]) {
        (Some(only), _) | (None, &[only]) => only,
        (None, []) => return Err(ReachError::NoFile(name.to_owned())),
        (None, [a, b, ..]) => {
            return Err(ReachError::Ambiguous(
                name.to_owned(),
                a.0.to_string(),
                b.0.to_string(),
            ));
        }
    };
    file.lines.get(&line).cloned().ok_or_else(|| {
        let nearest = file.lines.keys().min_by_key(|it| it.abs_diff(line));
        ReachError::NoCode {
            path: path.to_string(),
            line,
            nearest: nearest.copied().unwrap_or(0),
        }
    })
}

fn of_function(coverage: &Coverage, name: &str) -> Result<Hits, ReachError> {
    let Ok(pattern) = name.parse::<Pattern>();
    let functions = coverage.files.values().flat_map(|file| &file.functions);
    let mut named = functions
        .filter(|it| pattern.matches_function(&it.name))
        .peekable();
    named
        .peek()
        .ok_or_else(|| ReachError::NoFunction(name.to_owned()))?;
    let mut hits = Hits::default();
    named.for_each(|function| hits.add(&function.calls));
    Ok(hits)
}
