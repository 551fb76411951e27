//! The inputs behind `tests.c` and `crashes/`, kept so that an unfinished search can go on.

use serde::{Deserialize, Serialize};

use crate::driver::turns::Stage;
use crate::subjects::function::input::Input;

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
