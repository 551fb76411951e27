//! Reads a suite file, and checks every row before any test runs.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::error::{SuiteError, reading};
use super::{RunAs, Test, split_words};
use crate::format::Surroundings;
use crate::table::{Column, Row, Table, TableError};

pub(super) const REQUIRED: [&str; 2] = ["name", "args"];
pub(super) const EXPECTATIONS: [&str; 3] = ["expect_stdout", "expect_stderr", "expect_files"];

/// `path` itself, or the `suite.csv` in it if it is a folder.
pub(super) fn file_of(path: &Path) -> PathBuf {
    if path.is_dir() {
        path.join("suite.csv")
    } else {
        path.to_owned()
    }
}

/// The tests of a `suite.csv`, in its order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Suite {
    pub tests: Vec<Test>,
}

/// The columns of a suite file, and the folder that its paths start from.
struct Layout {
    folder: PathBuf,
    name: Column,
    args: Column,
    stdin: Column,
    stdin_kind: Column,
    dir: Column,
    status: Column,
    flaky: Column,
    expected: [Column; 3],
    program_name: Column,
    input_time: Column,
    locale: Column,
    variables: Column,
    faults: Column,
    program: Column,
    argv0: Column,
}

impl Suite {
    /// Reads a suite file, or the `suite.csv` in a folder.
    pub fn read(path: &Path) -> Result<Self, SuiteError> {
        let path = &file_of(path);
        let mut table = Table::open(path, &REQUIRED)?;
        let layout = Layout {
            folder: std::path::absolute(path)
                .map_err(reading(path))?
                .with_file_name(""),
            name: table.column("name"),
            args: table.column("args"),
            stdin: table.column("stdin"),
            stdin_kind: table.column("stdin_kind"),
            dir: table.column("dir"),
            status: table.column("status"),
            flaky: table.column("flaky"),
            expected: EXPECTATIONS.map(|name| table.column(name)),
            program_name: table.column("program_name"),
            input_time: table.column("input_time"),
            locale: table.column("expect_locale"),
            variables: table.column("set_env"),
            faults: table.column("inject_faults"),
            program: table.column("run_program"),
            argv0: table.column("run_as"),
        };
        let (mut tests, mut lines) = (Vec::new(), HashMap::new());
        while let Some(row) = table.next_row()? {
            let test = layout.test(&row)?;
            if let Some(line) = lines.insert(test.name.clone(), row.line()) {
                let problem = format!("line {line} is also named `{}`: rename one", test.name);
                return Err(row.error(problem).into());
            }
            tests.push(test);
        }
        Ok(Self { tests })
    }
}

impl Layout {
    fn test(&self, row: &Row) -> Result<Test, TableError> {
        let name = row.get(self.name);
        if name.is_empty() {
            return Err(row.error("this test has no name: give it one"));
        }
        row.check_intact(self.args)?;
        let arguments = split_words(row.verbatim(self.args)).ok_or_else(|| {
            row.error("`args` has an unclosed quote or a NUL: quote it as you would in a shell")
        })?;
        let stdin_is_pipe = match row.get(self.stdin_kind).to_lowercase().as_str() {
            "" | "file" => false,
            "pipe" => true,
            other => {
                return Err(row.error(format!(
                    "`stdin_kind` is `{other}`, but must be file or pipe"
                )));
            }
        };
        let expected =
            |kind: usize| self.existing(row, self.expected[kind], EXPECTATIONS[kind], kind == 2);
        if row.get(self.dir).is_empty() && expected(2)?.is_some() {
            return Err(
                row.error("`expect_files` is about the test's own folder: give the test a `dir`")
            );
        }
        let input_time: Option<u32> = row.parse(self.input_time, "seconds since 1970, or empty")?;
        Ok(Test {
            surroundings: self.surroundings(row)?,
            run_as: RunAs {
                program: row.get(self.program).into(),
                name: row.get(self.argv0).into(),
            },
            expected: [expected(0)?, expected(1)?, expected(2)?],
            program_name: row.get(self.program_name).to_owned(),
            input_time: input_time.map(u64::from),
            locale: row.get(self.locale).to_owned(),
            flaky: row.get(self.flaky).eq_ignore_ascii_case("true"),
            name: name.to_owned(),
            arguments,
            stdin: self.existing(row, self.stdin, "stdin", false)?,
            stdin_is_pipe,
            dir: self.existing(row, self.dir, "dir", true)?,
            suite_folder: self.folder.components().collect(),
            status: row.parse(self.status, "an exit status from 0 to 255, or empty")?,
        })
    }

    fn surroundings(&self, row: &Row) -> Result<Surroundings, TableError> {
        row.check_intact(self.variables)?;
        let words = split_words(row.verbatim(self.variables)).ok_or_else(|| {
            row.error("`set_env` has an unclosed quote or a NUL: quote it as you would in a shell")
        })?;
        let variable = |word: OsString| {
            let mut halves = word.as_bytes().splitn(2, |&byte| byte == b'=');
            match [halves.next(), halves.next()].map(|it| it.map(OsStr::from_bytes)) {
                [Some(name), Some(value)] if !name.is_empty() => Ok((name.into(), value.into())),
                _ => Err(row.error(format!(
                    "`set_env` has the word `{}`: write NAME=value, and quote a value with spaces",
                    word.display()
                ))),
            }
        };
        let is_separator = |it: char| it.is_whitespace() || ",;".contains(it);
        let faults = row.get(self.faults).split(is_separator);
        let faults = faults.filter(|it| !it.is_empty()).map(str::parse);
        let faults: Vec<_> = (faults.collect::<Result<_, String>>())
            .map_err(|problem| row.error(format!("in `inject_faults`, {problem}")))?;
        if faults.len() > Surroundings::MAX_FAULTS {
            let most = Surroundings::MAX_FAULTS;
            return Err(row.error(format!("`inject_faults` may name {most} calls at most")));
        }
        Ok(Surroundings {
            variables: words.into_iter().map(variable).collect::<Result<_, _>>()?,
            faults,
        })
    }

    fn existing(
        &self,
        row: &Row,
        column: Column,
        title: &str,
        is_folder: bool,
    ) -> Result<Option<PathBuf>, TableError> {
        let cell = row.get(column);
        if cell.is_empty() {
            return Ok(None);
        }
        let path = self.folder.join(cell);
        let problem = match path.metadata() {
            Ok(found) if found.is_dir() == is_folder => return Ok(Some(path)),
            Ok(_) if is_folder => "is not a folder".into(),
            Ok(_) => "is a folder".into(),
            Err(error) if error.kind() == ErrorKind::NotFound => "does not exist".into(),
            Err(error) => format!("cannot be reached ({error})"),
        };
        Err(row.error(format!(
            "the `{title}` {} {problem}: give its path from the suite file's folder",
            path.display()
        )))
    }
}
