//! Writes a mined folder.

mod kept;
mod suite;
mod tables;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

pub use kept::Form;
use pathlode_tracer::output::OutputFolder;
pub use suite::Replays;

use crate::error::MineError;
use crate::mined::MODEL_FILE;
use crate::reduction::Reduction;

const GIGABYTE: u64 = 1_000_000_000;
/// The largest table that is written. Only those that grow as a product can come near it.
const MAX_TABLE_GIGABYTES: u64 = 10;

/// The parts of a mined folder that are written only on request.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Extras {
    /// similarity.csv.
    pub matrix: bool,
    /// corpus/, the kept runs' inputs as plain files.
    pub corpus: bool,
}

impl Extras {
    /// Claims `folder`. It fails at once if a file of the user's is in the way, so call it first.
    pub fn begin(self, folder: &Path) -> Result<OutputFolder, MineError> {
        let mut names = vec![
            "runs.csv",
            "nodes.csv",
            "vectors.csv",
            "patterns.csv",
            "suite.csv",
            "kept.txt",
            "kept.json",
            "report.html",
            MODEL_FILE,
        ];
        names.extend(self.matrix.then_some("similarity.csv"));
        Ok(OutputFolder::begin(folder, "mine", &names)?)
    }
}

impl Reduction {
    /// Fills `output`, which is then ready to be committed. Setting `stop` makes it give up.
    pub fn write(
        &self,
        output: &OutputFolder,
        extras: Extras,
        stop: &AtomicBool,
    ) -> Result<Replays, MineError> {
        self.check_sizes(extras)?;
        let files = || self.write_files(output, extras, stop);
        let (replays, written) =
            rayon::join(|| self.write_suite(output, extras.corpus, stop), files);
        if stop.load(Ordering::Relaxed) {
            return Err(MineError::Interrupted);
        }
        written.and(replays)
    }

    fn write_files(
        &self,
        output: &OutputFolder,
        extras: Extras,
        stop: &AtomicBool,
    ) -> Result<(), MineError> {
        output.write("runs.csv", |out| self.write_runs(out))?;
        output.write("nodes.csv", |out| self.write_nodes(out))?;
        output.write("vectors.csv", |out| self.write_vectors(out))?;
        output.write("patterns.csv", |out| self.write_patterns(out))?;
        output.write("kept.txt", |out| self.print_names(out))?;
        output.write("kept.json", |out| self.print_json(out))?;
        output.write("report.html", |out| self.write_report(out))?;
        output.write(MODEL_FILE, |out| self.write_model(out))?;
        if extras.matrix {
            output.write("similarity.csv", |out| self.write_matrix(out, stop))?;
        }
        Ok(())
    }

    fn check_sizes(&self, extras: Extras) -> Result<(), MineError> {
        let runs = self.model.runs.len() as u64;
        let names: u64 = self
            .model
            .runs
            .iter()
            .map(|run| run.name().len() as u64)
            .sum();
        let check = |file, bytes: u64, remedy| match bytes.div_ceil(GIGABYTE) {
            ..=MAX_TABLE_GIGABYTES => Ok(()),
            gigabytes => Err(MineError::TooLarge {
                file,
                gigabytes,
                limit: MAX_TABLE_GIGABYTES,
                remedy,
            }),
        };
        check(
            "vectors.csv",
            runs * u64::from(self.vectors.width),
            "use --over functions, or mine the runs in parts",
        )?;
        // Each name is in a row with every other, and a row has about ten more bytes.
        let matrix = if extras.matrix {
            runs * (names + 5 * runs)
        } else {
            0
        };
        check(
            "similarity.csv",
            matrix,
            "leave out --matrix, or mine fewer runs",
        )
    }
}
