//! A table whose cells are changed in the user's own file.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Table, TableError, formula};

/// It keeps the title rows, the header, the separator and the line ends, and is saved as UTF-8.
pub(crate) struct Sheet {
    path: PathBuf,
    head: Vec<u8>,
    separator: u8,
    columns: Vec<String>,
    /// How many of them `head` names.
    named: usize,
    rows: Vec<Vec<String>>,
    is_changed: bool,
}

impl Sheet {
    pub(crate) fn open(path: &Path, required: &[&str]) -> Result<Self, TableError> {
        let (mut table, mut rows) = (Table::open(path, required)?, Vec::new());
        while let Some(row) = table.next_row()? {
            rows.push(row.cells().map(str::to_owned).collect());
        }
        let (head, separator, columns) = table.into_header();
        Ok(Self {
            path: path.to_owned(),
            head,
            separator,
            named: columns.len(),
            columns,
            rows,
            is_changed: false,
        })
    }

    pub(crate) fn has(&self, column: &str) -> bool {
        self.columns.iter().any(|name| name == column)
    }

    /// A column is added with its first cell that is not empty.
    pub(crate) fn set(&mut self, row: usize, column: &str, text: &str) {
        if !self.has(column) && !text.is_empty() {
            self.columns.push(column.to_owned());
        }
        let Some(place) = self.columns.iter().position(|name| name == column) else {
            return;
        };
        let cells = &mut self.rows[row];
        cells.resize(cells.len().max(place + 1), String::new());
        if formula::unescape(cells[place].trim()) != text {
            (cells[place], self.is_changed) = (formula::escape(text).into(), true);
        }
    }

    pub(crate) fn save(self) -> io::Result<()> {
        if !self.is_changed {
            return Ok(());
        }
        let end = self
            .head
            .iter()
            .rposition(|byte| !b"\r\n".contains(byte))
            .map_or(0, |at| at + 1);
        let (mut text, line_end) = (self.head[..end].to_owned(), &self.head[end..]);
        for name in &self.columns[self.named..] {
            text.extend([self.separator].iter().chain(name.as_bytes()));
        }
        let (terminator, line_end): (_, &[u8]) = match line_end {
            b"\r\n" => (csv::Terminator::CRLF, line_end),
            b"\r" if !self.head.contains(&b'\n') => (csv::Terminator::Any(b'\r'), line_end),
            _ => (csv::Terminator::Any(b'\n'), b"\n"),
        };
        text.extend(line_end);
        let mut rows = csv::WriterBuilder::new()
            .delimiter(self.separator)
            .terminator(terminator)
            .from_writer(text);
        for mut cells in self.rows {
            cells.resize(self.columns.len(), String::new());
            rows.write_record(cells)?;
        }
        let (text, path) = (
            rows.into_inner().map_err(|it| it.into_error())?,
            self.path.canonicalize()?,
        );
        let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        file.write_all(&text)?;
        fs::set_permissions(&file, path.metadata()?.permissions())?;
        Ok(file.persist(path).map(drop)?)
    }
}
