//! The coverage of source files: what the runs of all binaries counted, added up by source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use pathlode_source::{
    ConditionKey, Detail, MappedFile, Scope, Sense, SourceFunction, SourceMap, Sources, Standing,
    State, bare_name,
};
use pathlode_tracer::format::ListedRun;
use pathlode_tracer::wording::counted;

use crate::builds::{self, Build, Hits};
use crate::filter::warn_of_unused;
use crate::remark::{Listener, Remark};
use crate::share::{Share, Shares};
use crate::versions;

#[derive(Default)]
pub(crate) struct Coverage {
    pub files: BTreeMap<Arc<str>, FileCoverage>,
    /// Whether only the lines of a diff count.
    pub is_patch: bool,
    toolchain_files: usize,
    test_files: usize,
    case_lines: usize,
    marked_lines: usize,
    missing_files: usize,
}

pub(crate) struct FileCoverage {
    pub file: MappedFile,
    /// By line and name.
    pub functions: Vec<FunctionCoverage>,
    /// Has every line that has a function or a condition.
    pub lines: BTreeMap<u32, Hits>,
    /// By key.
    pub conditions: Vec<ConditionCoverage>,
}

pub(crate) struct FunctionCoverage {
    pub name: String,
    pub line: u32,
    pub calls: Hits,
}

pub(crate) struct ConditionCoverage {
    pub key: ConditionKey,
    pub text: String,
    pub outcomes: Vec<(Option<Sense>, Hits)>,
}

impl Coverage {
    /// With `by_run`, each count also has its runs.
    pub(crate) fn of(runs: &[ListedRun], scope: Scope, by_run: bool, tell: Listener) -> Self {
        let builds = builds::add_up(runs, by_run, tell);
        let sources = Sources::of_runs(scope, runs.iter().flat_map(|it| &it.origin));
        let mut coverage = Self::of_builds(&builds, &sources, Detail::Conditions, tell);
        if !sources.scope().keep_missing {
            coverage.leave_out_missing(tell);
        }
        for (path, file) in &coverage.files {
            if let Some(line) = file.file.unclosed_mark() {
                tell(Remark::Warning(format!(
                    "{path}:{line}: this EXCL_START has no EXCL_STOP, and leaves nothing out"
                )));
            }
        }
        warn_of_unused(sources.scope(), tell);
        coverage
    }

    pub(crate) fn of_builds(
        builds: &[Build],
        sources: &Sources,
        detail: Detail,
        tell: Listener,
    ) -> Self {
        let map = |build: &Build| {
            let detail = if build.has_branches {
                detail
            } else {
                detail.min(Detail::Lines)
            };
            sources.map(&build.module, build.first, detail)
        };
        let maps = Vec::from_iter(builds.iter().map(map));
        let is_kept = versions::choose(builds, &maps, tell);
        let mut parts = BTreeMap::new();
        let compiled = compiled_functions(&maps, &is_kept);
        for ((build, map), is_kept) in builds.iter().zip(&maps).zip(&is_kept) {
            add(&mut parts, build, map, is_kept, &compiled);
        }
        let files = |standing| {
            let files = maps
                .iter()
                .flat_map(|map| &map.files)
                .filter(|it| it.standing == standing);
            BTreeSet::from_iter(files.map(|file| &file.path)).len()
        };
        let lines = |of: fn(&SourceMap) -> &[(u32, u32)]| {
            let places = maps.iter().flat_map(|map| {
                of(map)
                    .iter()
                    .map(|&(file, line)| (&map.files[file as usize].path, line))
            });
            BTreeSet::from_iter(places).len()
        };
        Self {
            files: (parts.into_iter().map(|(path, parts)| (path, parts.join()))).collect(),
            is_patch: sources.scope().diff.is_some(),
            toolchain_files: files(Standing::Toolchain),
            test_files: files(Standing::Test),
            case_lines: lines(|map| &map.case_lines),
            marked_lines: lines(|map| &map.marked_lines),
            missing_files: 0,
        }
    }

    /// genhtml stops at the first source that it cannot read, and libraries and parser generators
    /// name many. Where none is here, the report is meant for another machine.
    fn leave_out_missing(&mut self, tell: Listener) {
        let is_missing = |file: &FileCoverage| {
            file.file.state == State::Missing && !Path::new(&*file.file.path).is_file()
        };
        let missing = Vec::from_iter(self.files.values().filter(|it| is_missing(it)));
        let Some(first) = missing.first().map(|it| &it.file.path) else {
            return;
        };
        let count = counted(missing.len(), "source file");
        if missing.len() == self.files.len() {
            tell(Remark::Note(format!(
                "No source is here, such as {first}, so branches have no senses. --path-map OLD=NEW says where they are."
            )));
            return;
        }
        tell(Remark::Warning(format!(
            "left out {count} that genhtml would not find, such as {first}; --path-map says where \
             they are, and --keep-missing lists all"
        )));
        self.missing_files = missing.len();
        self.files.retain(|_, file| !is_missing(file));
    }

    pub(crate) fn shares(&self) -> Shares {
        self.files.values().map(FileCoverage::shares).sum()
    }

    /// A sentence on what does not count, though no option asked for that.
    pub(crate) fn left_out(&self) -> Option<String> {
        let parts = [
            (
                self.toolchain_files,
                "file",
                "of the system, the compiler or a registry",
            ),
            (self.test_files, "file", "of the tests and their framework"),
            (self.case_lines, "line", "of tests in other files"),
            (self.marked_lines, "line", "marked with EXCL comments"),
            (self.missing_files, "file", "not on this machine"),
        ];
        let parts = parts.iter().filter(|part| part.0 > 0);
        let parts = Vec::from_iter(
            parts.map(|(count, noun, what)| format!("{} {what}", counted(count, noun))),
        );
        (!parts.is_empty()).then(|| format!("Left out: {}.", parts.join("; ")))
    }
}

/// What the builds have of one file.
struct Parts<'a> {
    file: &'a MappedFile,
    functions: Vec<(&'a SourceFunction, Hits)>,
    lines: BTreeMap<u32, Hits>,
    conditions: BTreeMap<ConditionKey, ConditionCoverage>,
}

/// The file and the declaring line of each function that some build has.
fn compiled_functions<'a>(
    maps: &'a [SourceMap],
    is_kept: &[Vec<bool>],
) -> BTreeSet<(&'a str, u32)> {
    let of_map = |(map, is_kept): (&'a SourceMap, &Vec<bool>)| {
        let kept = map.compiled.iter().filter(|it| is_kept[it.0 as usize]);
        Vec::from_iter(kept.map(|&(file, line)| (&*map.files[file as usize].path, line)))
    };
    maps.iter().zip(is_kept).flat_map(of_map).collect()
}

fn add<'a>(
    files: &mut BTreeMap<Arc<str>, Parts<'a>>,
    build: &Build,
    map: &'a SourceMap,
    is_kept: &[bool],
    compiled: &BTreeSet<(&str, u32)>,
) {
    let is_compiled = |file: u32, line| compiled.contains(&(&*map.files[file as usize].path, line));
    let mut with = |file: u32, add: &mut dyn FnMut(&mut Parts<'a>)| {
        let (is_kept, file) = (is_kept[file as usize], &map.files[file as usize]);
        let (functions, lines, conditions) = Default::default();
        if is_kept {
            add(files.entry(file.path.clone()).or_insert(Parts {
                file,
                functions,
                lines,
                conditions,
            }));
        }
    };
    for function in &map.functions {
        with(function.file, &mut |parts| {
            parts.functions.push((function, build.sum(function.calls)))
        });
    }
    for line in map.lines.iter().filter(|_| build.has_branches) {
        if (line.absent_function).is_some_and(|declared| is_compiled(line.file, declared)) {
            continue;
        }
        let hits = build.sum(line.counters.iter().copied());
        with(line.file, &mut |parts| {
            parts.lines.entry(line.line).or_default().add(&hits)
        });
    }
    for condition in &map.conditions {
        with(condition.file, &mut |parts| {
            let sums = parts.conditions.entry(condition.key).or_insert_with(|| {
                let outcomes = condition
                    .outcomes
                    .iter()
                    .map(|it| (it.sense.clone(), Hits::default()));
                ConditionCoverage {
                    key: condition.key,
                    text: condition.text.clone(),
                    outcomes: outcomes.collect(),
                }
            });
            for ((_, sum), outcome) in sums.outcomes.iter_mut().zip(&condition.outcomes) {
                outcome
                    .edges
                    .iter()
                    .for_each(|edge| sum.add(build.hits(edge.counter)));
            }
        });
    }
}

impl Parts<'_> {
    fn join(mut self) -> FileCoverage {
        let functions = join_functions(&self.functions);
        // Optimised code may start a function on a line that has no instruction of its own, and a
        // compiler may put a condition's jump on another line of its statement.
        let mut implied = BTreeMap::<u32, Hits>::new();
        let mut imply = |line, hits: &Hits| {
            let known = implied.entry(line).or_default();
            known.count = known.count.max(hits.count);
            known.add_runs(hits);
        };
        functions.iter().for_each(|it| imply(it.line, &it.calls));
        for condition in self.conditions.values() {
            let mut runs = Hits::default();
            condition
                .outcomes
                .iter()
                .for_each(|(_, hits)| runs.add(hits));
            imply(condition.key.line, &runs);
        }
        for (line, implied) in implied {
            let hits = self.lines.entry(line).or_default();
            hits.add_runs(&implied);
            if hits.count == 0 {
                hits.count = implied.count;
            }
        }
        FileCoverage {
            file: self.file.clone(),
            functions,
            lines: self.lines,
            conditions: self.conditions.into_values().collect(),
        }
    }
}

fn join_functions(copies: &[(&SourceFunction, Hits)]) -> Vec<FunctionCoverage> {
    let mut openings = BTreeMap::new();
    for (copy, _) in copies.iter().filter(|(copy, _)| !copy.is_inlined) {
        let line = openings
            .entry((copy.declared, &copy.last_name))
            .or_insert(copy.line);
        *line = copy.line.min(*line);
    }
    let mut joined = BTreeMap::<_, (BTreeSet<_>, Hits)>::new();
    for (copy, calls) in copies {
        let line = openings
            .get(&(copy.declared, &copy.last_name))
            .unwrap_or(&copy.line);
        let (names, sum) = joined.entry((*line, &copy.last_name)).or_default();
        names.insert(((copy.calls.is_none(), copy.is_inlined), &*copy.name));
        sum.add(calls);
    }
    let functions = joined
        .into_iter()
        .filter_map(|((line, _), (names, calls))| {
            let &(kind, first) = names.first()?;
            let is_alone = names.iter().filter(|name| name.0 == kind).count() == 1;
            let bare =
                || Some(bare_name(first)).filter(|it| !it.starts_with(':') && !it.is_empty());
            let name = (!is_alone)
                .then(bare)
                .flatten()
                .unwrap_or_else(|| first.to_owned());
            Some(FunctionCoverage { name, line, calls })
        });
    let mut functions = Vec::from_iter(functions);
    functions.sort_by(|a, b| (a.line, &a.name).cmp(&(b.line, &b.name)));
    functions
}

impl FileCoverage {
    pub(crate) fn conditions_on(&self, line: u32) -> impl Iterator<Item = &ConditionCoverage> {
        let first = self.conditions.partition_point(|it| it.key.line < line);
        self.conditions[first..]
            .iter()
            .take_while(move |it| it.key.line == line)
    }

    pub(crate) fn shares(&self) -> Shares {
        Shares {
            lines: Share::of(self.lines.values().map(|it| it.count)),
            functions: Share::of(self.functions.iter().map(|it| it.calls.count)),
            branches: share_of(&self.conditions),
        }
    }
}

pub(crate) fn share_of<'a>(conditions: impl IntoIterator<Item = &'a ConditionCoverage>) -> Share {
    Share::of(
        conditions
            .into_iter()
            .flat_map(|it| &it.outcomes)
            .map(|it| it.1.count),
    )
}
