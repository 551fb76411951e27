//! Writes a self-contained suite: `suite.csv`, and each test's files under `inputs/`.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::error::{SuiteError, writing};
use super::{Case, files, words};
use crate::format::InputKind;
use crate::table::TableWriter;

const FILE: &str = "suite.csv";
const COLUMNS: [&str; 11] = [
    "name",
    "args",
    "stdin",
    "dir",
    "status",
    "stdin_kind",
    "flaky",
    "set_env",
    "inject_faults",
    "run_program",
    "run_as",
];
const LONGEST_FOLDER_NAME: usize = 80;

/// A suite being written, one test at a time.
pub struct SuiteWriter {
    folder: PathBuf,
    table: TableWriter<File>,
    /// In lower case, since a suite may be checked out where letter case does not count.
    stems: HashSet<String>,
}

impl SuiteWriter {
    /// Starts a suite in a folder that has none, such as an output's staging folder.
    pub fn create(folder: &Path) -> Result<Self, SuiteError> {
        let path = folder.join(FILE);
        let table = File::create_new(&path).and_then(|file| TableWriter::new(file, &COLUMNS));
        Ok(Self {
            folder: folder.to_owned(),
            table: table.map_err(writing(&path))?,
            stems: HashSet::new(),
        })
    }

    /// Adds a test, whose name must be new.
    pub fn add(&mut self, case: &Case) -> Result<(), SuiteError> {
        let dir = format!("inputs/{}", fresh_stem(&mut self.stems, &case.name));
        let root = self.folder.join(&dir);
        case.write_files(&root)?;
        files::keep_empty_folders(&case.files, &root)?;
        let mut stdin = String::new();
        if let Some(input) = &case.stdin {
            stdin = format!("{dir}.stdin");
            let path = self.folder.join(&stdin);
            files::write_file(input, &path).map_err(writing(&path))?;
        }
        let written = self.write_row(case, &stdin, &dir);
        written.map_err(writing(&self.folder.join(FILE)))
    }

    /// Makes the suite file list every test so far. Call it last.
    pub fn flush(&mut self) -> Result<(), SuiteError> {
        self.table.flush().map_err(writing(&self.folder.join(FILE)))
    }

    fn write_row(&mut self, case: &Case, stdin: &str, dir: &str) -> io::Result<()> {
        let status = case.status.map(|status| status.to_string());
        let stdin_kind = match case.stdin.as_ref().map(|input| input.kind) {
            Some(InputKind::StdinPipe) => "pipe",
            Some(_) => "file",
            None => "",
        };
        self.table.cell(&case.name)?;
        self.table
            .verbatim_cell(&words::join_for_cell(&case.arguments))?;
        let flaky = if case.flaky { "true" } else { "" };
        for cell in [stdin, dir, &status.unwrap_or_default(), stdin_kind, flaky] {
            self.table.cell(cell)?;
        }
        let Case {
            surroundings,
            run_as,
            ..
        } = case;
        (self.table).verbatim_cell(&words::join_for_cell(&surroundings.assignments()))?;
        self.table.row([
            &*surroundings.fault_words(),
            &run_as.program.to_string_lossy(),
            &run_as.name.to_string_lossy(),
        ])
    }
}

/// A file name like the test's. It has no dot, so it cannot be another test's stdin.
pub(super) fn fresh_stem(stems: &mut HashSet<String>, name: &str) -> String {
    let safe = |c: char| {
        if c.is_ascii_alphanumeric() || c == '-' {
            c
        } else {
            '_'
        }
    };
    let mut stem: String = name.chars().map(safe).take(LONGEST_FOLDER_NAME).collect();
    while stem.is_empty() || !stems.insert(stem.to_lowercase()) {
        stem = format!("{stem}-{}", stems.len());
    }
    stem
}
