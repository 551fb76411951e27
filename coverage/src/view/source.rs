//! The view of the source: a table of files, their lines with counts and marks, and a panel about
//! the chosen one. `templates/source.js` draws it.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use askama::Template;
use pathlode_source::{Sense, State};
use serde::Serialize;

use super::link::Link;
use super::page::script_data;
use super::run_sets::{RunSet, RunSets};
use super::test::Test;
use crate::share::Share;

/// Source files past these sizes are shown as their marked lines alone.
const MAX_FILE_MIB: u64 = 10;
const MAX_PAGE_MIB: u64 = 40;

const CALL: &str = "call";
const NO_SENSE: &str = "Which of the source's outcomes this is, is not known.";
const CHANGED: &str = "The source has changed since it was compiled.";
const NEWER: &str =
    "The source is newer than the build. If it has changed, the marks are on the wrong lines.";

/// What a page says about source files.
#[derive(Default)]
pub struct SourceView {
    /// In the order of the legend.
    pub standings: &'static [Standing],
    /// The headings of the files' [`SourceFile::shares`]. Without any, the table counts the marks.
    pub share_names: &'static [&'static str],
    /// By path. Marks that belong to no file are under the empty path.
    pub files: BTreeMap<String, SourceFile>,
    pub tests: Vec<Test>,
    pub run_sets: RunSets,
    /// What a member of a set is called, such as `run`.
    pub run_noun: &'static str,
}

/// What can be said of a mark.
#[derive(Debug, Serialize)]
pub struct Standing {
    pub name: &'static str,
    /// Tells it from the others without colour.
    pub symbol: char,
    pub tone: Tone,
    pub meaning: &'static str,
    /// Whether its marks are among those that the table of files counts.
    pub is_counted: bool,
}

/// A colour of `templates/page.css`. A line takes the last that one of its marks has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Earlier,
    Good,
    Proved,
    Warn,
    Bad,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Earlier => "earlier",
            Self::Good => "good",
            Self::Proved => "proved",
            Self::Warn => "warn",
            Self::Bad => "bad",
        }
    }
}

#[derive(Default)]
pub struct SourceFile {
    /// Where it is now, if not at its path.
    pub moved_to: Option<String>,
    /// How the file on disk relates to what was compiled, if that was checked.
    pub state: Option<State>,
    /// The lines that were counted, by number.
    pub lines: BTreeMap<u32, Line>,
    /// The outcomes of one condition follow each other.
    pub marks: Vec<Mark>,
    pub shares: Vec<Share>,
}

impl SourceFile {
    /// `mark` says what became of the function. Functions must come in the order of their lines.
    pub fn add_function(&mut self, line: u32, name: &str, mark: Mark) {
        self.marks.push(Mark {
            id: format!("{line}:call{}", self.last_on(line).count() + 1),
            line,
            condition: Some(name.to_owned()),
            label: CALL.to_owned(),
            ..mark
        });
    }

    /// Each mark says what became of its outcome. Conditions must come in the order of their
    /// lines. A column of 0 and an empty text are unknown.
    pub fn add_condition<'a>(
        &mut self,
        (line, column): (u32, u32),
        text: &str,
        outcomes: impl Iterator<Item = (Option<&'a Sense>, Mark)>,
    ) {
        let earlier = self.last_on(line);
        let number = earlier.filter(|mark| mark.id.ends_with(".1")).count() + 1;
        for ((sense, mut mark), way) in outcomes.zip(1..) {
            mark.notes
                .extend(sense.is_none().then(|| NO_SENSE.to_owned()));
            self.marks.push(Mark {
                id: format!("{line}:{number}.{way}"),
                line,
                column: Some(column).filter(|&column| column > 0),
                condition: Some(match text {
                    "" => format!("branch {number}"),
                    text => text.to_owned(),
                }),
                label: sense.map_or_else(|| format!("way {way}"), Sense::to_string),
                ..mark
            });
        }
    }

    fn last_on(&self, line: u32) -> impl Iterator<Item = &Mark> {
        (self.marks.iter().rev()).take_while(move |mark| mark.line == line)
    }
}

/// How often a line ran, and in which runs.
#[derive(Clone, Copy, Serialize)]
pub struct Line(pub u64, pub RunSet);

/// An outcome, or anything else that can be chosen on a line.
#[derive(Default, Serialize)]
pub struct Mark {
    /// Unique in its file.
    pub id: String,
    /// The name of one of the view's standings.
    pub standing: &'static str,
    /// 0 if it has none.
    pub line: u32,
    /// From 1, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    /// The source's text of its condition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// A word or two beside its symbol, such as `true` or `case 3`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The view can be narrowed to the marks of one variable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    /// Another line that is shown with it, such as that of a definition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub related_line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// The position of the test that is shown with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs: Option<RunSet>,
}

#[derive(Serialize)]
struct Data<'a> {
    standings: &'a [Standing],
    files: Vec<FileData<'a>>,
    tests: &'a [Test],
    sets: &'a RunSets,
    noun: &'a str,
}

#[derive(Serialize)]
struct FileData<'a> {
    path: &'a str,
    name: &'a str,
    /// How much of it is covered.
    summary: String,
    text: Option<String>,
    /// Why there is no text, or why it may mislead.
    notice: Option<String>,
    lines: &'a BTreeMap<u32, Line>,
    marks: &'a [Mark],
}

#[derive(Template)]
#[template(path = "source.html")]
struct Section<'a> {
    /// The folder that all files are in.
    root: &'a str,
    headings: Vec<&'a str>,
    rows: Vec<FileRow<'a>>,
    legend: Vec<&'a Standing>,
    data: String,
}

struct FileRow<'a> {
    name: &'a str,
    link: Link,
    cells: Vec<String>,
    /// Percentages.
    bar: Vec<(Tone, usize)>,
    summary: String,
}

impl SourceView {
    pub fn file(&mut self, path: &str) -> &mut SourceFile {
        self.files.entry(path.to_owned()).or_default()
    }

    /// The HTML of the view, for the body of a [`super::Page`]. It reads the source files.
    pub fn render(&self) -> io::Result<String> {
        let root = self.root();
        let (mut rows, mut files, mut room) = (Vec::new(), Vec::new(), MAX_PAGE_MIB << 20);
        for (path, file) in &self.files {
            let name = path.strip_prefix(root).filter(|name| !name.is_empty());
            let row = self.row(path, name.unwrap_or("(no source line)"), file);
            let text = match file.state {
                Some(State::Changed) => Err(CHANGED.to_owned()),
                _ => read(file.moved_to.as_ref().unwrap_or(path).as_ref(), &mut room),
            };
            let notice = match &text {
                Ok(_) => (file.state == Some(State::Newer)).then(|| NEWER.to_owned()),
                Err(_) if path.is_empty() => None,
                Err(why) => Some(format!(
                    "{why} Only the lines with a count or a mark are listed."
                )),
            };
            files.push(FileData {
                path,
                name: row.name,
                summary: row.summary.clone(),
                notice,
                text: text.ok(),
                lines: &file.lines,
                marks: &file.marks,
            });
            rows.extend((!path.is_empty()).then_some(row));
        }
        let data = Data {
            standings: self.standings,
            files,
            tests: &self.tests,
            sets: &self.run_sets,
            noun: self.run_noun,
        };
        let section = Section {
            root,
            headings: match self.share_names {
                [] => self.counted().map(|standing| standing.name).collect(),
                names => names.to_vec(),
            },
            rows,
            legend: self.used().collect(),
            data: script_data("source-data", &data)?,
        };
        section.render().map_err(io::Error::other)
    }

    fn used(&self) -> impl Iterator<Item = &Standing> {
        self.standings.iter().filter(|standing| {
            let mut marks = self.files.values().flat_map(|file| &file.marks);
            marks.any(|mark| mark.standing == standing.name)
        })
    }

    fn counted(&self) -> impl Iterator<Item = &Standing> {
        self.standings.iter().filter(|it| it.is_counted)
    }

    /// The longest folder, with its last slash, that every path begins with.
    fn root(&self) -> &str {
        let mut paths = self.files.keys().filter(|path| !path.is_empty());
        let first = paths.next().map_or("", String::as_str);
        let last = paths.next_back().map_or(first, String::as_str);
        let mut folders = first.rmatch_indices('/').map(|(at, _)| &first[..=at]);
        folders.find(|it| last.starts_with(it)).unwrap_or_default()
    }

    fn row<'a>(&self, path: &str, name: &'a str, file: &SourceFile) -> FileRow<'a> {
        let (cells, parts, all, unit): (_, Vec<_>, _, _) = match file.shares.first() {
            Some(first) => (
                file.shares
                    .iter()
                    .map(|it| format!("{}/{}", it.covered, it.all))
                    .collect(),
                vec![
                    (Tone::Good, first.covered),
                    (Tone::Bad, first.all - first.covered),
                ],
                first.all,
                format!(" {}", self.share_names[0].to_lowercase()),
            ),
            None => {
                let count = |it: &Standing| {
                    let marks = file.marks.iter().filter(|mark| mark.standing == it.name);
                    (it.tone, marks.count())
                };
                let parts = Vec::from_iter(self.counted().map(count));
                let counts = parts.iter().map(|(_, count)| count);
                let cells = counts.clone().map(usize::to_string).collect();
                let all = counts.sum();
                (cells, parts, all, String::new())
            }
        };
        let covered = parts.iter().filter_map(|&(tone, count)| {
            matches!(tone, Tone::Earlier | Tone::Good).then_some(count)
        });
        let summary = format!("{} of {all}{unit} covered", covered.sum::<usize>());
        let percent = |(tone, count): (Tone, usize)| (tone, (100 * count).div_ceil(all.max(1)));
        FileRow {
            name,
            link: Link::to_file(path),
            cells,
            summary,
            bar: parts.into_iter().map(percent).collect(),
        }
    }
}

/// The text of a source file, or why the page lacks it.
fn read(path: &Path, room: &mut u64) -> Result<String, String> {
    let about = path.metadata().ok().filter(|about| about.is_file());
    let size = about.ok_or("The source is not on this machine.")?.len();
    if size > MAX_FILE_MIB << 20 {
        return Err(format!("The source is over {MAX_FILE_MIB} MiB."));
    }
    let full = || format!("The page holds {MAX_PAGE_MIB} MiB of source already.");
    *room = room.checked_sub(size).ok_or_else(full)?;
    match std::fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(cause) => Err(format!("The source cannot be read: {cause}.")),
    }
}
