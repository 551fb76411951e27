//! Finds a table's header, and with it the separator, by the columns that it must have.

use std::cmp::Reverse;

use csv::{ByteRecord, ReaderBuilder, Terminator};

const SEPARATORS: [u8; 4] = *b",;\t|";

/// The row that names the columns.
pub(super) struct Header {
    pub names: Vec<String>,
    pub separator: u8,
    /// Where the rows begin, in bytes.
    pub end: usize,
}

/// The byte that ends the lines of `head`. A carriage return before a line feed is trimmed later.
pub(super) fn line_end(head: &[u8]) -> u8 {
    let count = |wanted| head.iter().filter(|&&byte| byte == wanted).count();
    if count(b'\r') > 2 * count(b'\n') {
        b'\r'
    } else {
        b'\n'
    }
}

pub(super) fn dialect(separator: u8, line_end: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true);
    builder
        .delimiter(separator)
        .terminator(Terminator::Any(line_end));
    builder
}

/// A column's name with letter case, padding and the way of joining words evened out.
pub(super) fn column_name(cell: &str) -> String {
    let name = cell.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\"".contains(c));
    name.to_lowercase().replace([' ', '-'], "_")
}

/// The first row of `head` that has all `required` columns, or else what to tell the user.
pub(super) fn find(head: &[u8], required: &[&str]) -> Result<Header, String> {
    let missing = |header: &Header| -> Vec<&str> {
        let absent = |name: &&str| !header.names.iter().any(|other| other == name);
        required.iter().copied().filter(absent).collect()
    };
    let line_end = line_end(head);
    // Setting up a reader costs more than a small file does, and `mine` may be given 100,000.
    let is_possible = |separator: &u8| *separator == b',' || head.contains(separator);
    let closest = SEPARATORS
        .into_iter()
        .filter(is_possible)
        .flat_map(|separator| {
            let mut found = false;
            rows(head, separator, line_end)
                .take_while(move |row| !std::mem::replace(&mut found, missing(row).is_empty()))
        })
        .min_by_key(|row| (missing(row).len(), row.end, Reverse(row.names.len())));
    let wanted = required.join(",");
    match closest {
        None => Err(format!(
            "the file is empty: start it with the header `{wanted}`"
        )),
        Some(header) if missing(&header).is_empty() => Ok(header),
        Some(_) if head.contains(&0) => {
            Err("this is not a text file: save the table as CSV, in UTF-8".into())
        }
        Some(header) => Err(format!(
            "there is no column `{}`: the table needs a header row with at least `{wanted}`",
            missing(&header).join("` or `")
        )),
    }
}

fn rows(head: &[u8], separator: u8, line_end: u8) -> impl Iterator<Item = Header> {
    const MAX_ROWS_ABOVE_HEADER: usize = 100;
    let mut reader = dialect(separator, line_end).from_reader(head);
    let mut record = ByteRecord::new();
    let next = move || {
        let name = |cell: &[u8]| column_name(&String::from_utf8_lossy(cell));
        reader.read_byte_record(&mut record).ok()?.then(|| Header {
            names: record.iter().map(name).collect(),
            separator,
            end: reader.position().byte() as usize,
        })
    };
    std::iter::from_fn(next).take(MAX_ROWS_ABOVE_HEADER + 1)
}
