//! Streams the rows of a table.

use std::fmt::Display;
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::quotes::{self, Recorded};
use super::{TableError, formula, header};

/// The header must lie within this many bytes.
const HEAD_SIZE: u64 = 1 << 16;

/// A row put after the input. If it does not come back as a row, a quote was left open.
const END_MARK: &str = "\0end\0";

/// A CSV file being read.
///
/// It may be UTF-8, or UTF-16 with a byte-order mark; be separated by commas, semicolons, tabs or
/// bars; and have title rows, blank rows, and a header in any letter case.
pub struct Table<'a> {
    path: PathBuf,
    /// The text up to the first row.
    head: Vec<u8>,
    columns: Vec<String>,
    reader: csv::Reader<Recorded<'a>>,
    separator: char,
    record: StringRecord,
    lines_before: u64,
    line: u64,
    ended: bool,
}

/// The place of a column in a [`Table`].
#[derive(Clone, Copy, Debug)]
pub struct Column(Option<usize>);

/// One row of a [`Table`].
#[derive(Clone, Copy)]
pub struct Row<'t> {
    path: &'t Path,
    columns: &'t [String],
    record: &'t StringRecord,
    line: u64,
}

impl<'a> Table<'a> {
    /// Opens a table that has at least the `required` columns, named in lower case.
    pub fn open(path: &Path, required: &[&str]) -> Result<Self, TableError> {
        let file = File::open(path).map_err(|cause| unreadable(path, cause))?;
        Self::parse(file, path, required)
    }

    /// As [`open`](Self::open), from any source. Errors call it `path`.
    pub fn parse(
        source: impl Read + 'a,
        path: &Path,
        required: &[&str],
    ) -> Result<Self, TableError> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let mut text = decoder.utf8_passthru(true).strip_bom(true).build(source);
        let mut head = Vec::new();
        let read = text.by_ref().take(HEAD_SIZE).read_to_end(&mut head);
        read.map_err(|cause| unreadable(path, cause))?;

        let header =
            header::find(&head, required).map_err(|why| TableError::new(path, None, why))?;
        let line_end = header::line_end(&head);
        let rows = head.split_off(header.end);
        let lines_before = head.iter().filter(|&&byte| byte == line_end).count() as u64;
        let end_mark = format!("{}{END_MARK}", char::from(line_end));
        let rows = Cursor::new(rows).chain(text).chain(Cursor::new(end_mark));
        let table = Self {
            path: path.to_owned(),
            head,
            columns: header.names,
            reader: header::dialect(header.separator, line_end).from_reader(Recorded::new(rows)),
            separator: header.separator.into(),
            record: StringRecord::new(),
            lines_before,
            line: lines_before,
            ended: false,
        };
        table.check_columns().map(|()| table)
    }

    /// The text up to the first row, the separator, and the names of the columns.
    pub(super) fn into_header(self) -> (Vec<u8>, u8, Vec<String>) {
        (self.head, self.separator as u8, self.columns)
    }

    fn check_columns(&self) -> Result<(), TableError> {
        let mut seen = std::collections::HashSet::new();
        match self
            .columns
            .iter()
            .find(|name| !name.is_empty() && !seen.insert(*name))
        {
            Some(name) => Err(self
                .row()
                .error(format!("two columns are called `{name}`: remove one"))),
            None => Ok(()),
        }
    }

    /// The column of this lower-case name. If there is none, its cells are empty.
    pub fn column(&self, name: &str) -> Column {
        Column(self.columns.iter().position(|other| other == name))
    }

    /// The next row that is neither blank nor a repeat of the header.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, TableError> {
        while self.advance()? {
            let filled = |cell: &str| !cell.trim().is_empty();
            if self.record.iter().skip(self.columns.len()).any(filled) {
                return Err(self.row().error(
                    "this row has more cells than the header: put double quotes around a cell \
                     that holds the separator",
                ));
            }
            let has_data = self
                .record
                .iter()
                .any(|cell| filled(cell) && !is_ruling(cell));
            if has_data && !self.repeats_header() {
                return Ok(Some(self.row()));
            }
        }
        Ok(None)
    }

    fn advance(&mut self) -> Result<bool, TableError> {
        if self.ended {
            return Ok(false);
        }
        let outcome = self.reader.read_record(&mut self.record);
        // The reader's own idea of where a row starts is before any empty lines above it.
        let text = self.record.as_slice();
        let inner_lines = text.bytes().filter(|&byte| byte == b'\n').count() as u64;
        self.ended = text.ends_with(END_MARK);
        let last_line = self.lines_before + self.reader.position().line() - u64::from(!self.ended);
        self.line = last_line.saturating_sub(inner_lines).max(self.line + 1);
        match outcome {
            Err(cause) if cause.is_io_error() => Err(unreadable(&self.path, cause)),
            Err(_) => Err(self.row().error("this is not UTF-8 text: save the file as UTF-8")),
            Ok(_) if self.ended && text != END_MARK => Err(self.row().error(
                "a double quote is never closed: close it, or write one inside a quoted cell as \"\"",
            )),
            Ok(more) => {
                let end = self.reader.position().byte();
                let row = self.reader.get_mut().take_to(end);
                if row.contains(&b'"') {
                    let row = String::from_utf8_lossy(row);
                    self.record = quotes::as_typed(&self.record, &row, self.separator);
                }
                Ok(more && !self.ended)
            }
        }
    }

    fn repeats_header(&self) -> bool {
        let same = |(cell, name): (&str, &String)| {
            let cell = cell.trim().trim_start_matches('\u{feff}');
            cell.eq_ignore_ascii_case(name)
        };
        let several = self.columns.len() > 1 && self.record.len() > 1;
        several && self.record.iter().zip(&self.columns).all(same)
    }

    fn row(&self) -> Row<'_> {
        Row {
            path: &self.path,
            columns: &self.columns,
            record: &self.record,
            line: self.line,
        }
    }
}

impl Column {
    /// Whether the table has it.
    pub fn exists(self) -> bool {
        self.0.is_some()
    }
}

impl<'t> Row<'t> {
    /// A cell without its padding, and without the apostrophe that guards it from spreadsheets.
    pub fn get(&self, column: Column) -> &'t str {
        formula::unescape(self.verbatim(column).trim())
    }

    /// A cell as it stands in the file.
    pub(crate) fn verbatim(&self, column: Column) -> &'t str {
        let cell = column.0.and_then(|index| self.record.get(index));
        cell.unwrap_or_default().trim_end_matches('\r')
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &'t str> {
        (0..self.columns.len()).map(|index| self.verbatim(Column(Some(index))))
    }

    /// Fails if a spreadsheet has put an error value in the place of this cell's text.
    pub fn check_intact(&self, column: Column) -> Result<(), TableError> {
        let cell = self.get(column);
        match column.0.filter(|_| formula::is_error_value(cell)) {
            Some(index) => Err(self.error(format!(
                "`{}` is `{cell}`, which a spreadsheet makes of text that it takes for a formula: \
                 format the column as text and type it again, or put it in single quotes",
                self.columns[index]
            ))),
            None => Ok(()),
        }
    }

    /// A cell's value, unless it is empty. `expected` is a phrase such as "a line number".
    pub fn parse<T: FromStr>(
        &self,
        column: Column,
        expected: &str,
    ) -> Result<Option<T>, TableError> {
        let cell = self.get(column);
        let Some(index) = column.0.filter(|_| !cell.is_empty()) else {
            return Ok(None);
        };
        // Data frames save a column of integers with gaps as 1.0, 2.0.
        let whole = || cell.strip_suffix(".0")?.parse().ok();
        let value = cell.parse().ok().or_else(whole);
        let name = &self.columns[index];
        let wrong = || self.error(format!("`{name}` is `{cell}`, but must be {expected}"));
        value.map(Some).ok_or_else(wrong)
    }

    /// The line on which the row starts, from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// An error that names this row's file and line.
    pub fn error(&self, problem: impl Display) -> TableError {
        TableError::new(self.path, Some(self.line), problem)
    }
}

/// The fence or the line under the header of a table that was pasted from Markdown.
fn is_ruling(cell: &str) -> bool {
    let cell = cell.trim();
    cell.len() >= 3 && cell.chars().all(|character| "`-:".contains(character))
}

fn unreadable(path: &Path, cause: impl Display) -> TableError {
    TableError::new(path, None, format!("cannot read it: {cause}"))
}
