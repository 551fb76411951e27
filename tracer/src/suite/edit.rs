//! Stores expected results in a suite that exists.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use pathlode_binary::real_path;

use super::error::{SuiteError, writing};
use super::expected::{Expected, ExpectedFiles, Rest};
use super::reader::{EXPECTATIONS, REQUIRED, file_of};
use super::writer::fresh_stem;
use super::{Suite, Test};
use crate::table::Sheet;

const FOLDER: &str = "expected";
/// What most tests expect is stored once.
const EMPTY: &str = "empty";
const UNCHANGED: &str = "unchanged";
/// Git must neither skip nor convert what is expected.
const FOR_GIT: [(&str, &str); 2] = [(".gitignore", "!*\n"), (".gitattributes", "* -text\n")];
const EXTENSIONS: [&str; 3] = ["stdout", "stderr", "files"];

pub struct SuiteEdit {
    pub tests: Vec<Test>,
    path: PathBuf,
    sheet: Sheet,
    /// Which of the three columns are filled: those that the suite has, or all if it has none.
    wanted: [bool; 3],
    wants_status: bool,
    pub wants_locale: bool,
    /// How many cells name each path.
    uses: HashMap<PathBuf, usize>,
    stems: HashSet<String>,
    written: HashSet<PathBuf>,
}

impl SuiteEdit {
    pub fn open(path: &Path) -> Result<Self, SuiteError> {
        let (path, mut uses) = (file_of(path), HashMap::new());
        let (tests, sheet) = (Suite::read(&path)?.tests, Sheet::open(&path, &REQUIRED)?);
        let cells = tests
            .iter()
            .flat_map(|test| test.expected.iter().chain([&test.stdin, &test.dir]));
        cells
            .flatten()
            .for_each(|path| *uses.entry(real_path(path)).or_default() += 1);
        let present = EXPECTATIONS.map(|column| sheet.has(column));
        let is_bare = !present.contains(&true);
        let taken = fs::read_dir(path.with_file_name(FOLDER))
            .into_iter()
            .flatten()
            .flatten();
        Ok(Self {
            wanted: present.map(|has| has || is_bare),
            wants_status: is_bare || sheet.has("status"),
            wants_locale: is_bare || sheet.has("expect_locale"),
            stems: taken
                .filter_map(|it| Some(it.path().file_stem()?.to_str()?.to_lowercase()))
                .collect(),
            written: HashSet::new(),
            tests,
            path,
            sheet,
            uses,
        })
    }

    /// Which of stdout, stderr and the files it stores.
    pub fn wanted(&self) -> [bool; 3] {
        self.wanted
    }

    pub fn set_status(&mut self, row: usize, status: Option<u8>) {
        if self.wants_status && self.tests[row].status != status {
            self.sheet.set(
                row,
                "status",
                &status.map(|it| it.to_string()).unwrap_or_default(),
            );
        }
    }

    /// Says whether the row expected anything else before. `found_with` is how it was run.
    pub fn store(
        &mut self,
        row: usize,
        new: &Expected,
        found_with: &Test,
    ) -> Result<bool, SuiteError> {
        let old = Expected::read(&self.tests[row])?;
        let differs = [
            old.streams[0] != new.streams[0],
            old.streams[1] != new.streams[1],
            old.files != new.files,
        ];
        let kinds = Vec::from_iter((0..3).filter(|&kind| differs[kind] && self.wanted[kind]));
        let mut stem = None;
        for &kind in &kinds {
            let is_usual = match (new.streams.get(kind), &new.files) {
                (Some(stream), _) => stream.as_ref().map(|it| it.0.is_empty()),
                (None, files) => files
                    .as_ref()
                    .map(|it| it.entries.is_empty() && it.rest == Some(Rest::default())),
            };
            let Some(is_usual) = is_usual else {
                self.sheet.set(row, EXPECTATIONS[kind], "");
                continue;
            };
            let path = match self.own_path(row, kind) {
                Some(own) => own,
                None => {
                    let shared = [EMPTY, EMPTY, UNCHANGED][kind];
                    let name = match is_usual && self.may_share(shared, new, kind) {
                        true => shared.to_owned(),
                        false => format!(
                            "{}.{}",
                            stem.get_or_insert_with(|| fresh_stem(
                                &mut self.stems,
                                &self.tests[row].name
                            )),
                            EXTENSIONS[kind]
                        ),
                    };
                    self.sheet
                        .set(row, EXPECTATIONS[kind], &format!("{FOLDER}/{name}"));
                    self.path.with_file_name(FOLDER).join(name)
                }
            };
            self.write(&path, new, kind)?;
        }
        self.sheet.set(row, "program_name", &new.program_name);
        if !kinds.is_empty() {
            let time = found_with.input_time.map(|it| it.to_string());
            self.sheet.set(row, "input_time", &time.unwrap_or_default());
        }
        self.sheet.set(row, "expect_locale", &found_with.locale);
        Ok(!kinds.is_empty())
    }

    /// What the row's cell names, if that may be written over: no other cell names it or a folder
    /// above it, it is no link, and a folder is one of ours.
    fn own_path(&self, row: usize, kind: usize) -> Option<PathBuf> {
        let path = self.tests[row].expected[kind]
            .clone()
            .filter(|it| !it.is_symlink())?;
        let (place, ours) = (
            real_path(&path),
            real_path(self.path.with_file_name(FOLDER)),
        );
        let uses: usize = place.ancestors().filter_map(|it| self.uses.get(it)).sum();
        let is_ours = place.parent() == Some(&ours);
        let is_shared = is_ours && (place.ends_with(EMPTY) || place.ends_with(UNCHANGED));
        (uses == 1 && !is_shared && (kind < 2 || is_ours)).then_some(path)
    }

    /// The user may have something else under that name.
    fn may_share(&self, name: &str, new: &Expected, kind: usize) -> bool {
        let path = self.path.with_file_name(FOLDER).join(name);
        match path.metadata() {
            Err(_) => true,
            Ok(found) if kind < 2 => found.is_file() && found.len() == 0,
            Ok(_) => ExpectedFiles::read(&path).ok() == new.files,
        }
    }

    fn write(&mut self, path: &Path, new: &Expected, kind: usize) -> Result<(), SuiteError> {
        if !self.written.insert(path.to_owned()) {
            return Ok(());
        }
        let folder = path.with_file_name("");
        if !folder.exists() {
            fs::create_dir(&folder).map_err(writing(&folder))?;
            for (file, text) in FOR_GIT.map(|(name, text)| (folder.join(name), text)) {
                fs::write(&file, text).map_err(writing(&file))?;
                self.written.insert(file);
            }
        }
        match (new.streams.get(kind), &new.files) {
            (Some(Some(stream)), _) => fs::write(path, &stream.0).map_err(writing(path))?,
            (None, Some(files)) => {
                if path.exists() {
                    fs::remove_dir_all(path).map_err(writing(path))?;
                }
                files.write(path)?;
            }
            _ => {}
        }
        Ok(())
    }

    pub fn save(self) -> Result<(), SuiteError> {
        self.sheet.save().map_err(writing(&self.path))?;
        let folder = self.path.with_file_name("");
        crate::output::adopt(&folder, &self.written).map_err(writing(&folder))
    }
}
