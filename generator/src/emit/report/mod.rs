//! report.html: the whole of the coverage on the source, the tests and crashes with their inputs,
//! what is left, and how the search went.

mod cards;
mod exhibits;
mod graph;
mod marks;
mod miss;
mod selection;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};
use std::path::Path;

use askama::Template;
use pathlode_coverage::view::{
    Link, Mark, Page, Place, SourceView, Standing, Test, path_link, script_data,
};
use pathlode_source::State;
use pathlode_tracer::wording::counted;
use serde_json::json;

use crate::goals::{Row, TargetKind, Verdict};
use cards::Suites;
pub(crate) use cards::command_line;
pub(crate) use exhibits::{BEFORE_FILE, CTest, EXHIBITS_FILE, Exhibits, Reproduced};
pub(crate) use graph::{FlowGraph, place_of};
use marks::{ADDED, BEFORE, CRASH, STANDINGS};
use selection::Selection;

/// What the report shows.
pub(crate) struct Report<'a> {
    pub subject: &'a str,
    /// Where the tests have been written.
    pub folder: &'a Path,
    pub rows: &'a [Row],
    /// What was covered before the search, whether it is among the rows or not.
    pub before: &'a [Row],
    /// The rows with an obstacle, in the order in which to list them.
    pub blocked: &'a [&'a Row],
    pub tests: usize,
    /// The file beside the report that holds or lists the tests.
    pub tests_file: &'a str,
    pub failures: Vec<Reproduced>,
    pub untested: Vec<(Place, String)>,
    pub exhibits: &'a Exhibits,
    pub shard: Option<(usize, usize)>,
    pub executions: u64,
    /// Seconds into the search, and how many targets were covered by then.
    pub timeline: &'a [(f64, usize)],
    pub graphs: &'a [FlowGraph],
}

#[derive(Template)]
#[template(path = "generate.html")]
struct Body<'a> {
    report: &'a Report<'a>,
    shown: &'a Selection<'a>,
    /// How many targets of the source have each standing.
    whole: Vec<(&'static Standing, usize)>,
    /// The verdicts of targets.csv, in words.
    verdicts: String,
    mined_paths: usize,
    /// Each test, and how many targets it is named for.
    tests: Vec<(&'a Test, usize)>,
    /// Each strategy, how many targets it decided, and what percentage of the decided that is.
    strategies: Vec<(String, usize, usize)>,
    /// HTML, as is `data`.
    source: String,
    data: String,
}

impl Report<'_> {
    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let shown = Selection::of([self.before, self.rows], self.blocked, &self.untested);
        let view = self.view(&shown);
        let files = view.files.iter();
        let marks = files.flat_map(|(_, file)| &file.marks);
        let mined: HashSet<&String> = (self.rows.iter())
            .filter_map(|row| (row.kind == TargetKind::Mined).then_some(&row.target))
            .collect();
        let marks = Vec::from_iter(marks.filter(|mark| !mined.contains(&mark.id)));
        let count = |name: &str| shown.counts.get(name).copied().unwrap_or(0);
        let standings = STANDINGS.iter().filter(|standing| standing.is_counted);
        let standings = standings.filter(|it| it.name != BEFORE || !self.before.is_empty());
        let whole = Vec::from_iter(standings.map(|standing| (standing, count(standing.name))));
        let mut named = vec![0; view.tests.len()];
        (marks.iter().filter_map(|mark| mark.test)).for_each(|test| named[test] += 1);
        let tests = view.tests.iter().zip(named);

        let all: usize = whole.iter().map(|(_, count)| count).sum();
        let is_outcome = |row: &Row| matches!(row.kind, TargetKind::Branch | TargetKind::Mined);
        let noun = match self.rows.iter().all(is_outcome) {
            true => "branch outcome",
            false => "target",
        };
        let covered = count(BEFORE) + count(ADDED);
        let homes: HashMap<&str, &str> = (self.rows.iter())
            .filter(|row| row.kind != TargetKind::Branch)
            .map(|row| (&*row.target, &*row.function))
            .collect();
        let data = json!({
            "timeline": self.timeline,
            "graphs": self.graphs,
            "copies": self.copies(),
            "functions": BTreeMap::from_iter(homes),
        });
        let body = Body {
            report: self,
            shown: &shown,
            whole,
            verdicts: self.verdicts(),
            mined_paths: mined.len(),
            tests: tests.take(view.tests.len() - self.failures.len()).collect(),
            strategies: self.strategies(),
            source: view.render()?,
            data: script_data("data", &data)?,
        };
        Page {
            command: "generate",
            title: &format!("{covered} of {} covered", counted(all, noun)),
            subtitle: self.subject,
            body: &body.render().map_err(io::Error::other)?,
            script: include_str!("../../../templates/generate.js"),
        }
        .write(out)
    }

    /// Its tests are those of the folder, and then the failures.
    fn view(&self, shown: &Selection) -> SourceView {
        let Exhibits {
            program, c_tests, ..
        } = self.exhibits;
        let subject = pathlode_tracer::suite::join_words(&[self.subject]);
        let suites = Suites {
            folder: self.folder,
            program: program.as_ref().unwrap_or(&subject),
        };
        let mut view = SourceView {
            standings: STANDINGS,
            tests: match self.tests_file {
                "suite.csv" => suites.tests(self.tests_file),
                _ => Vec::from_iter(c_tests.iter().map(|test| cards::c_test(test, None))),
            },
            ..SourceView::default()
        };
        // By name, and by target too where several files may have tests of one name.
        let mut positions: HashMap<(String, &str), usize> = (view.tests.iter().zip(0..))
            .map(|(test, at)| ((test.name.clone(), ""), at))
            .collect();
        for (at, test) in c_tests.iter().enumerate() {
            positions.extend((test.targets.iter()).map(|id| ((test.name.clone(), &**id), at)));
        }

        for &(row, standing) in &shown.marks {
            let find = |target| positions.get(&(row.test.clone()?, target)).copied();
            let mark = marks::mark(row, standing, find(&row.target).or_else(|| find("")));
            view.file(&row.file).marks.push(mark);
        }
        view.files
            .values_mut()
            .for_each(|file| marks::sort(&mut file.marks));
        for failure in &self.failures {
            let test = suites.failure(failure);
            for place in failure.stack.iter().filter(|place| place.is_known()) {
                view.file(&place.file);
            }
            if let Some(place) = failure.place() {
                let mark = Mark {
                    id: test.name.clone(),
                    standing: CRASH,
                    line: place.line,
                    label: failure.name.clone(),
                    test: Some(view.tests.len()),
                    ..Mark::default()
                };
                view.file(&place.file).marks.push(mark);
            }
            view.tests.push(test);
        }
        for (place, _) in shown.untested.iter().filter(|(place, _)| place.is_known()) {
            view.file(&place.file);
        }
        let Exhibits {
            newer,
            changed,
            moved,
            ..
        } = self.exhibits;
        for (path, file) in &mut view.files {
            file.moved_to = moved.get(path).cloned();
            file.state = match (changed.contains(path), newer.contains(path)) {
                (true, _) => Some(State::Changed),
                (_, is_newer) => is_newer.then_some(State::Newer),
            };
        }
        view
    }

    /// For each edge of a graph that is a further copy of a row's outcome, the id of that row.
    fn copies(&self) -> BTreeMap<&str, &str> {
        let rows = self.rows.iter().chain(self.before);
        let ids: HashMap<_, _> = rows
            .filter_map(|row| Some((row.original?.outcome, &*row.target)))
            .collect();
        let edges = self.graphs.iter().flat_map(|graph| &graph.originals);
        let named = edges.filter_map(|(edge, original)| Some((&**edge, *ids.get(original)?)));
        named.filter(|(edge, id)| edge != id).collect()
    }

    fn verdicts(&self) -> String {
        let words = Verdict::ALL.into_iter().filter_map(|verdict| {
            let rows = self.rows.iter().filter(|row| row.verdict == Some(verdict));
            let count = rows.count();
            (count > 0).then(|| format!("{count} {verdict}"))
        });
        Vec::from_iter(words).join(", ")
    }

    fn strategies(&self) -> Vec<(String, usize, usize)> {
        let mut counts = BTreeMap::new();
        for strategy in self.rows.iter().filter_map(|row| row.strategy) {
            *counts.entry(strategy).or_insert(0) += 1;
        }
        let all: usize = counts.values().sum();
        counts
            .into_iter()
            .map(|(strategy, count)| (strategy.to_string(), count, 100 * count / all))
            .collect()
    }
}

impl Reproduced {
    /// The innermost line of the source.
    fn place(&self) -> Option<&Place> {
        self.stack.iter().find(|place| place.is_known())
    }

    /// Leads to its line, its input and its commands.
    fn link(&self) -> Link {
        let name = format!("crashes/{}", self.name);
        match self.place() {
            Some(place) => Link::to_mark(&place.file, &name),
            None => Link::to_test(&name),
        }
    }

    /// The file that reproduces it, or says how to.
    fn reproducer(&self) -> String {
        let suffix = if self.name.ends_with(".c") {
            ""
        } else {
            ".txt"
        };
        format!("crashes/{}{suffix}", self.name)
    }
}

/// Where a row is, such as `parse.c:12`.
fn line_of(row: &Row) -> String {
    let place = Place {
        file: row.file.clone(),
        line: row.line.unwrap_or(0),
        ..Place::default()
    };
    match place.is_known() {
        true => place.short(),
        false => row.target.clone(),
    }
}

/// The start of a test's input, on one line.
fn glimpse(test: &Test) -> String {
    const LONGEST: usize = 90;
    let lines = test.inputs.iter().flat_map(|input| input.text.lines());
    let is_frame = |line: &&str| line.starts_with("static void ") || *line == "}";
    let lines = Vec::from_iter(lines.filter(|line| !is_frame(line)).map(str::trim));
    let text = lines.join(" ");
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
