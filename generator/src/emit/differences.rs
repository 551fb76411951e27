//! Shows each difference from the older build side by side, for the terminal and in `differences/`.

use std::fmt::Write;

use pathlode_tracer::output::OutputFolder;
use pathlode_tracer::wording::printable;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::goals::Row;
use crate::search::Aspect;

pub(crate) const DIFFERENCES: &str = "differences";
/// A longer line of a column goes on in the next.
const COLUMN: usize = 46;
const LONGEST_NAME: usize = 60;

/// One input, and what each build has done with it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Exhibit {
    /// There is at least one.
    pub targets: Vec<String>,
    pub input: String,
    pub aspects: Vec<Aspect>,
}

fn column(text: &str) -> Vec<String> {
    let pieces = |line: &str| {
        let letters = Vec::from_iter(line.chars());
        let pieces = letters.chunks(COLUMN).map(String::from_iter);
        Vec::from_iter(pieces.chain(letters.is_empty().then(String::new)))
    };
    text.split('\n').flat_map(pieces).collect()
}

impl Exhibit {
    /// From the output folder.
    pub(crate) fn file(&self) -> String {
        let id = self
            .targets
            .first()
            .map_or("", |it| it.trim_end_matches(":difference"));
        let is_plain = |it: char| it.is_ascii_alphanumeric() || it == '_';
        let name = id.replace(|it| !is_plain(it), "_");
        match name == id && name.len() <= LONGEST_NAME {
            true => format!("{DIFFERENCES}/{name}.txt"),
            false => {
                let hash = xxhash_rust::xxh3::xxh3_64(id.as_bytes()) as u32;
                format!("{DIFFERENCES}/{name:.LONGEST_NAME$}-{hash:08x}.txt")
            }
        }
    }

    pub(crate) fn row<'a>(&self, rows: &'a [Row]) -> Option<&'a Row> {
        rows.iter()
            .find(|it| self.targets.first() == Some(&it.target))
    }

    /// The name of its test, if it has one.
    pub(crate) fn test<'a>(&self, rows: &'a [Row]) -> Option<&'a str> {
        self.row(rows)?
            .test
            .as_deref()
            .filter(|it| *it != self.file())
    }

    pub(crate) fn text(&self, rows: &[Row]) -> String {
        let mut text = printable(&pathlode_tracer::wording::listed(&self.targets, 3));
        if let Some((file, line)) = self
            .row(rows)
            .and_then(|it| Some((it.file.rsplit('/').next()?, it.line?)))
        {
            _ = write!(text, " at {}:{line}", printable(file));
        }
        _ = writeln!(
            text,
            "{}",
            self.test(rows)
                .map(|it| format!(", in {it}"))
                .unwrap_or_default()
        );
        self.input
            .lines()
            .for_each(|line| _ = writeln!(text, "  {}", printable(line)));
        for Aspect { what, old, new } in &self.aspects {
            let (old, new) = (column(old), column(new));
            let width = old
                .iter()
                .map(|it| it.chars().count())
                .fold("old".len(), usize::max);
            _ = writeln!(text, "  {}:\n    {:width$} | new", printable(what), "old");
            for at in 0..old.len().max(new.len()) {
                let [old, new] = [&old, &new].map(|it| it.get(at).map_or("", String::as_str));
                _ = writeln!(text, "{}", format!("    {old:width$} | {new}").trim_end());
            }
        }
        text
    }
}

pub(super) fn write(exhibits: &[Exhibit], rows: &[Row], output: &OutputFolder) -> Result<()> {
    for exhibit in exhibits {
        output.write(exhibit.file(), |it| {
            it.write_all(exhibit.text(rows).as_bytes())
        })?;
    }
    Ok(())
}
