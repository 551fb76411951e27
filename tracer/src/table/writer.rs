//! Writes a table that our reader reads back, and that runs nothing in a spreadsheet.

use std::io::{self, Write};

use super::formula;

/// A CSV file being written. It buffers, so end with [`flush`](Self::flush).
pub struct TableWriter<W: Write> {
    writer: csv::Writer<W>,
}

impl<W: Write> TableWriter<W> {
    /// Starts a table with its header.
    pub fn new(sink: W, columns: &[&str]) -> io::Result<Self> {
        let mut table = Self::without_header(sink);
        table.row(columns)?;
        Ok(table)
    }

    /// Continues a table whose header has been written.
    pub fn without_header(sink: W) -> Self {
        let writer = csv::Writer::from_writer(sink);
        Self { writer }
    }

    /// Adds a row, with one cell for each column.
    pub fn row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) -> io::Result<()> {
        for cell in cells {
            self.cell(cell.as_ref())?;
        }
        self.end_row()
    }

    pub(crate) fn cell(&mut self, text: &str) -> io::Result<()> {
        self.verbatim_cell(&formula::escape(text))
    }

    /// For text that has its own way of not looking like a formula.
    pub(crate) fn verbatim_cell(&mut self, text: &str) -> io::Result<()> {
        self.writer.write_field(text).map_err(to_io)
    }

    pub(crate) fn end_row(&mut self) -> io::Result<()> {
        self.writer.write_record(None::<&str>).map_err(to_io)
    }

    /// Passes on all rows so far.
    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Keeps the kind, by which callers know a closed pipe.
fn to_io(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
