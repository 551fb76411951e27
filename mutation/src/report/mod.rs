//! The results of `mutate`, as they are stored and shown.

mod elements;
mod html;
mod summary;
mod table;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use pathlode_coverage::Share;
use pathlode_tracer::output::OutputFolder;
use pathlode_tracer::table::TableWriter;
use serde::{Deserialize, Serialize};

use crate::error::{MutationError, Result, cannot};
use crate::mutant::{Finding, Mutant, Verdict};
pub use table::{StoredRow, read_table, write_table};

const VERSION: u32 = 1;
const STORED: &str = "results.json";
const FILES: [&str; 5] = [
    table::FILE,
    STORED,
    "scores.csv",
    "report.html",
    "mutation-report.json",
];

pub(crate) type Row = (Mutant, Finding);

#[derive(Serialize, Deserialize)]
pub struct Results {
    /// Tells the builds and the traces from others.
    pub(crate) fingerprint: String,
    /// The same with the choice of mutants, before they were dealt to shards.
    pub(crate) selection: String,
    pub(crate) shard: Option<(usize, usize)>,
    /// How many rows there are unless it was interrupted.
    pub planned: usize,
    /// How many took part.
    pub(crate) tests: usize,
    /// How many ran no recorded code, and so did not.
    pub(crate) unrecorded: usize,
    /// The other tests, each with the reason.
    pub left_out: Vec<(String, String)>,
    pub rows: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    #[serde(flatten)]
    results: T,
}

/// How many of some mutants have each verdict.
#[derive(Clone, Copy)]
struct Tally([usize; 5]);

impl Tally {
    fn of<'a>(rows: impl Iterator<Item = &'a Row> + Clone) -> Self {
        Self(Verdict::ALL.map(|verdict| rows.clone().filter(|it| it.1.verdict == verdict).count()))
    }

    /// The caught among those that are not equivalent.
    fn score(self) -> Share {
        let [killed, timeout, survived, uncovered, _] = self.0;
        Share {
            covered: killed + timeout,
            all: killed + timeout + survived + uncovered,
        }
    }
}

impl Results {
    pub fn score(&self) -> Share {
        Tally::of(self.rows.iter()).score()
    }

    fn by_file(&self) -> BTreeMap<&str, &[Row]> {
        let files = self.rows.chunk_by(|a, b| a.0.file == b.0.file);
        files.map(|rows| (&*rows[0].0.file, rows)).collect()
    }

    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(STORED);
        if !path.exists() {
            return Err(MutationError::NoResults(folder.into()));
        }
        let bytes = fs::read(&path).map_err(cannot("read", &path))?;
        let damaged = |cause: serde_json::Error| cannot("read", &path)(cause.into());
        match serde_json::from_slice::<Stored<()>>(&bytes)
            .map_err(damaged)?
            .version
        {
            ..=VERSION => serde_json::from_slice(&bytes).map_err(damaged),
            found => Err(MutationError::Newer(path, found, VERSION)),
        }
    }

    pub(crate) fn begin(folder: &Path) -> Result<OutputFolder> {
        Ok(OutputFolder::begin(folder, "mutate", &FILES)?)
    }

    pub(crate) fn save(&self, output: OutputFolder) -> Result<()> {
        let [table, stored, scores, page, elements] = FILES;
        output.write(table, |out| {
            write_table(out, self.rows.iter().map(|it| (&it.0, Some(&it.1))))
        })?;
        output.write(stored, |out| {
            Ok(serde_json::to_writer(
                out,
                &Stored {
                    version: VERSION,
                    results: self,
                },
            )?)
        })?;
        output.write(scores, |out| {
            let columns = [&["file", "score"][..], &Verdict::ALL.map(Verdict::name)].concat();
            let mut table = TableWriter::new(out, &columns)?;
            for (file, rows) in self.by_file() {
                let tally = Tally::of(rows.iter());
                let score = tally
                    .score()
                    .percentage()
                    .trim_matches(['%', '-'])
                    .to_owned();
                table.row(
                    [file.to_owned(), score]
                        .into_iter()
                        .chain(tally.0.map(|it| it.to_string())),
                )?;
            }
            table.flush()
        })?;
        output.write(page, |out| html::write(self, out))?;
        output.write(elements, |out| elements::write(self, out))?;
        Ok(output.commit()?)
    }
}
