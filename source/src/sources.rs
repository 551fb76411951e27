//! Finds the sources of binaries, and maps their code to them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use pathlode_binary::outline::{Content, Language, Outline, locate};
use pathlode_binary::{Binary, is_toolchain_file, real_path};
use pathlode_tracer::format::{Module, Origin, Table};
use pathlode_tracer::record::table_of;
use rayon::prelude::*;

use crate::conditions::{self, Readers};
use crate::exclusions::Marked;
use crate::file::{MappedFile, OnDisk, Standing, State};
use crate::map::{Counter, SourceFunction, SourceLine, SourceMap};
use crate::memo::Memo;
use crate::name::{is_fragment, last_name};
use crate::pattern::Pattern;
use crate::program::Program;
use crate::scope::Scope;
use crate::statement::Statement;
use crate::test_code::{Projects, is_asked_for, is_named_as_test};
use crate::text::Text;
use crate::{c, rust};

/// How much of a [`SourceMap`] is wanted. All but the first take the parsing of files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// The functions and lines that have machine code.
    Code,
    /// Also those that only a Rust file's text shows.
    Lines,
    Conditions,
}

/// Each file is read and parsed once, however many binaries have it.
pub struct Sources {
    scope: Scope,
    /// By the path without symbolic links: the name under which the file was first seen.
    files: Memo<PathBuf, (Arc<str>, Option<Arc<OnDisk>>)>,
    readers: Readers,
    rust_statements: Memo<Arc<str>, Option<Arc<Vec<Statement>>>>,
    /// Present if test code is left out.
    projects: Option<Projects>,
    /// By path: the lines of its cases, or nothing if all of it is test code.
    cases: Memo<Arc<str>, Option<Arc<Marked>>>,
}

impl Sources {
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            files: Memo::default(),
            readers: Readers::default(),
            rust_statements: Memo::default(),
            projects: None,
            cases: Memo::default(),
        }
    }

    /// For runs with these origins. If there is any, the tests' own code does not count.
    pub fn of_runs<'a>(scope: Scope, origins: impl IntoIterator<Item = &'a Origin>) -> Self {
        Self::of_projects(scope, origins.into_iter().map(|origin| &origin.project))
    }

    /// The same for the tests of the projects in these folders.
    pub fn of_projects<'a>(scope: Scope, projects: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let projects = BTreeSet::from_iter(projects);
        let has_tests = !projects.is_empty() && !scope.all_code;
        Self {
            projects: has_tests.then(|| Projects(projects.into_iter().cloned().collect())),
            ..Self::new(scope)
        }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// `recorded` is when a run of the module started.
    pub fn map(&self, module: &Module, recorded: SystemTime, detail: Detail) -> SourceMap {
        let outline = module.outline.as_deref();
        self.map_table(&module.table, outline, &module.path, recorded, detail)
    }

    /// It has no lines, and its counters are those that a trace of the binary would have.
    pub fn map_binary(&self, binary: &Binary) -> SourceMap {
        self.map_outlined(binary, &Outline::of(binary).0)
    }

    /// The statements of a file of the outlined binary, in the order in which they start. `code`
    /// has the file's lines that have code, sorted.
    pub fn statements(
        &self,
        file: &MappedFile,
        language: Language,
        outline: &Outline,
        code: &[u32],
    ) -> Option<Arc<Vec<Statement>>> {
        let (path, text) = (&file.path, file.text()?);
        match language {
            Language::C | Language::Cpp => {
                let folders = &self.scope.header_folders(outline);
                self.readers.c.statements(c::Compiled {
                    path,
                    text,
                    language,
                    folders,
                    code,
                })
            }
            Language::Rust => {
                (self.rust_statements).get(path.clone(), || rust::statements(text).map(Arc::new))
            }
            Language::Other => None,
        }
    }

    /// As [`Self::map_binary`], for one whose outline is at hand.
    pub fn map_outlined(&self, binary: &Binary, outline: &Outline) -> SourceMap {
        let table = table_of(binary);
        let built = binary.path().metadata().and_then(|facts| facts.modified());
        let built = built.unwrap_or(SystemTime::UNIX_EPOCH);
        self.map_table(
            &table,
            Some(outline),
            binary.path(),
            built,
            Detail::Conditions,
        )
    }

    fn map_table(
        &self,
        table: &Table,
        outline: Option<&Outline>,
        binary: &Path,
        known: SystemTime,
        detail: Detail,
    ) -> SourceMap {
        let files = self.files(table, outline, binary, known);
        let program = Program::new(table, outline, &files);
        let mut map = SourceMap {
            functions: functions(&program, self.scope.all_code),
            lines: lines(&program, self.scope.all_code),
            ..SourceMap::default()
        };
        let open = |path: &Path| {
            let index = files.iter().position(|it| Path::new(&*it.path) == path);
            let facts = index.and_then(|index| outline?.files.get(index));
            self.open(path, facts.map_or(Content::Unknown, |it| it.content), known)
        };
        let (reader, all_code) = (&self.readers.rust, self.scope.all_code);
        let further = match detail {
            Detail::Code => Vec::new(),
            _ => rust::complete(&mut map, &program, reader, all_code, &open),
        };
        if detail == Detail::Conditions {
            map.conditions = conditions::find(&program, &self.readers, &self.scope);
        }
        let left_out = |is: fn(&MappedFile, u32) -> bool| {
            let all = table.lines.iter().map(|entry| (entry.file, entry.line));
            all.filter(|&(file, line)| program.file(file).is_some_and(|it| is(it, line)))
                .collect()
        };
        (map.marked_lines, map.case_lines) = (
            left_out(MappedFile::is_marked),
            left_out(MappedFile::is_in_case),
        );
        map.files = files;
        map.files.extend(further);
        let compiled = map.functions.iter().filter(|it| it.calls.is_some());
        map.compiled = compiled.map(|it| (it.file, it.declared)).collect();
        map.functions
            .retain(|it| map.files[it.file as usize].counts_line(it.line));
        map
    }

    /// With its text, also if it does not count.
    fn open(&self, path: &Path, content: Content, known: SystemTime) -> MappedFile {
        let path = path.to_string_lossy();
        let standing = match () {
            () if is_toolchain_file(&path) && !self.scope.all_code => Standing::Toolchain,
            () if self.scope.admits(&path) => Standing::Counted,
            () => Standing::Filtered,
        };
        let mut file = self.file(&path, Path::new(&*path), standing, content, known);
        if file.standing != Standing::Counted {
            self.read(&mut file, real_path(&*path), content, known);
        }
        file
    }

    fn read(&self, file: &mut MappedFile, real: PathBuf, content: Content, known: SystemTime) {
        let read = || (file.path.clone(), OnDisk::read(&real).map(Arc::new));
        (file.path, file.disk) = self.files.get(real.clone(), read);
        file.state = (file.disk.as_ref()).map_or(State::Missing, |it| it.state(content, known));
    }

    fn files(
        &self,
        table: &Table,
        outline: Option<&Outline>,
        binary: &Path,
        known: SystemTime,
    ) -> Vec<MappedFile> {
        let facts = |index: usize| outline.and_then(|outline| outline.files.get(index));
        let count = outline.map_or(table.files.len(), |outline| outline.files.len());
        let paths = Vec::from_par_iter((0..count).into_par_iter().map(|index| {
            let stated = table.files.get(index).map(Path::new);
            let recorded = facts(index).map(|it| Path::new(&it.path)).or(stated);
            let recorded = recorded.unwrap_or(Path::new(""));
            let name = facts(index).map_or(recorded, |it| Path::new(&it.name));
            let moved = (self.scope.moved(recorded)).or_else(|| self.scope.moved(stated?));
            let is_foreign = is_toolchain_file(&recorded.to_string_lossy());
            let found = || {
                let mut places = [recorded].into_iter().chain(stated).filter(|_| !is_foreign);
                places.find_map(|path| locate(path, name, binary))
            };
            let path = moved.or_else(found).unwrap_or_else(|| recorded.to_owned());
            let path = path.to_string_lossy().into_owned();
            let is_own = !is_foreign && !is_toolchain_file(&path) && !path.is_empty();
            (path, is_own, recorded)
        }));
        let own = paths.iter().filter(|(_, is_own, _)| *is_own);
        let widening = self
            .scope
            .widening(&Vec::from_iter(own.map(|(path, ..)| &**path)));
        let mapped = paths
            .par_iter()
            .enumerate()
            .map(|(index, (path, is_own, recorded))| {
                let is_named = || widening.iter().any(|pattern| pattern.matches_file(path));
                let standing = match () {
                    () if !self.scope.admits(path) || path.is_empty() => Standing::Filtered,
                    () if *is_own || self.scope.all_code || is_named() => Standing::Counted,
                    () if self.scope.keep_missing && !Path::new(path).exists() => Standing::Counted,
                    () => Standing::Toolchain,
                };
                let content = facts(index).map_or(Content::Unknown, |it| it.content);
                self.file(path, recorded, standing, content, known)
            });
        mapped.collect()
    }

    fn file(
        &self,
        path: &str,
        recorded: &Path,
        standing: Standing,
        content: Content,
        known: SystemTime,
    ) -> MappedFile {
        let mut file = MappedFile {
            path: path.into(),
            standing,
            state: State::Missing,
            version: match content {
                Content::Md5(digest) => Some(digest),
                Content::Later(_) | Content::Unknown => None,
            },
            disk: None,
            heeds_marks: !self.scope.all_code,
            cases: None,
            changed_lines: None,
        };
        if standing == Standing::Counted {
            let real = real_path(path);
            let diff = self.scope.diff.as_ref();
            file.changed_lines = diff.map(|diff| diff.lines_of(Path::new(path), &real));
            if file.changed_lines.as_ref().is_some_and(|it| it.is_empty()) {
                file.standing = Standing::Filtered;
                return file;
            }
            let is_named =
                |pattern: &Pattern| is_asked_for(&pattern.text) && pattern.matches_file(path);
            let projects = self
                .projects
                .as_ref()
                .filter(|_| !self.scope.file.iter().any(is_named));
            if projects.is_some_and(|it| it.holds_tests_at(&real) && it.holds_tests_at(recorded)) {
                file.standing = Standing::Test;
                return file;
            }
            self.read(&mut file, real, content, known);
            if let Some(text) = file.text().filter(|_| projects.is_some()) {
                file.cases = self.cases.get(file.path.clone(), || {
                    self.cases_in(&file, text).map(Arc::new)
                });
                file.standing = file.cases.as_ref().map_or(Standing::Test, |_| standing);
            }
        }
        file
    }

    /// `None` if all of the file is test code.
    fn cases_in(&self, file: &MappedFile, text: &Text) -> Option<Marked> {
        if !file.path.ends_with(".rs") {
            let cases = Marked::of(text, c::cases::cases(text));
            let is_test = is_named_as_test(&file.path)
                && (!cases.is_empty() || c::cases::defines_tests(text));
            return (!is_test).then_some(cases);
        }
        let parse = |path: &Path| {
            let mut other = MappedFile {
                path: path.to_string_lossy().into(),
                ..file.clone()
            };
            let real = real_path(&*other.path);
            self.read(&mut other, real, Content::Unknown, SystemTime::now());
            self.readers.rust.parse(&other)
        };
        let has_word = text.bytes().windows(4).any(|word| word == b"test");
        let parsed = has_word.then(|| self.readers.rust.parse(file)).flatten();
        let cases = Marked::of(text, parsed.iter().flat_map(|it| rust::cases::cases(it)));
        (!rust::cases::is_test_module(Path::new(&*file.path), &parse)).then_some(cases)
    }
}

fn functions(program: &Program, all_code: bool) -> Vec<SourceFunction> {
    let mut functions = Vec::new();
    for (number, entry) in (0..).zip(&program.table.functions) {
        let body = program.outline.map(|it| &it.bodies[number as usize]);
        if all_code || !is_fragment(&entry.name) && !body.is_some_and(|body| body.is_artificial) {
            let declared = body.map(|body| body.declared).filter(|&line| line != 0);
            functions.push(SourceFunction {
                name: entry.name.clone(),
                last_name: last_name(&entry.name),
                file: entry.file,
                line: entry.line,
                declared: declared.unwrap_or(entry.line),
                calls: Some(Counter::Tally(number)),
                is_inlined: false,
            });
        }
    }
    if let Some(outline) = program.outline {
        functions.extend(
            (0..)
                .zip(&outline.inlined)
                .map(|(number, inlined)| SourceFunction {
                    name: inlined.name.clone(),
                    last_name: last_name(&inlined.name),
                    file: inlined.file,
                    line: inlined.line,
                    declared: inlined.line,
                    calls: Some(Counter::Tally(outline.inlined_tally(number))),
                    is_inlined: true,
                }),
        );
    }
    functions.retain(|it| {
        program
            .file(it.file)
            .is_some_and(|file| file.standing == Standing::Counted)
    });
    functions
}

fn lines(program: &Program, all_code: bool) -> Vec<SourceLine> {
    let added = program.outline.filter(|_| !all_code);
    let added = added.map_or(&[][..], |outline| &outline.added_lines);
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for (number, entry) in (0..).zip(&program.table.lines) {
        let place = (entry.file, entry.line);
        let counts = program
            .file(entry.file)
            .is_some_and(|it| it.counts_line(entry.line));
        if counts && added.binary_search(&place).is_err() {
            lines.entry(place).or_default().push(Counter::Line(number));
        }
    }
    let line = |((file, line), counters)| SourceLine {
        file,
        line,
        counters,
        absent_function: None,
    };
    lines.into_iter().map(line).collect()
}
