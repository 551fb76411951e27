//! The inputs behind `tests.c` and `crashes/`, kept so that an unfinished search can go on.

use std::path::Path;

use pathlode_tracer::output::OutputFolder;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::driver::fingerprint::digest;
use crate::driver::turns::Stage;
use crate::subjects::function::input::Input;

const FILE: &str = ".pathlode-checkpoint";

/// It means something only beside a summary with the subject's fingerprint.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    /// Calibration draws from it, and decides how inputs are laid out.
    pub seed: u64,
    pub functions: Vec<Searched>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Searched {
    /// Where the function is in the binary.
    pub address: u64,
    pub stage: Stage,
    pub inputs: Vec<Input>,
    /// The ids of its rows.
    pub targets: Vec<String>,
}

impl Checkpoint {
    /// Nothing unless the file is as it was written: inputs are trusted to be valid.
    pub(super) fn read(folder: &Path) -> Option<Self> {
        let text = std::fs::read_to_string(folder.join(FILE)).ok()?;
        let (sum, json) = text.split_once(' ')?;
        (sum == digest(json)).then(|| serde_json::from_str(json).ok())?
    }

    pub(super) fn write(&self, output: &OutputFolder) -> Result<()> {
        Ok(output.write(FILE, |file| {
            let json = serde_json::to_string(self)?;
            write!(file, "{} {json}", digest(&json))
        })?)
    }
}
