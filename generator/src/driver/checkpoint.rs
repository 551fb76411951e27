//! Stores the inputs behind a file of tests, so that a search can go on.

use std::path::Path;

use pathlode_tracer::output::OutputFolder;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::fingerprint::digest;
use crate::Result;

const FILE: &str = ".pathlode-checkpoint";

/// Nothing unless the file is as it was written: inputs are trusted to be valid.
pub(super) fn read<T: DeserializeOwned>(folder: &Path) -> Option<T> {
    let text = std::fs::read_to_string(folder.join(FILE)).ok()?;
    let (sum, json) = text.split_once(' ')?;
    (sum == digest(json)).then(|| serde_json::from_str(json).ok())?
}

pub(super) fn write(checkpoint: &impl Serialize, output: &OutputFolder) -> Result<()> {
    Ok(output.write(FILE, |file| {
        let json = serde_json::to_string(checkpoint)?;
        write!(file, "{} {json}", digest(&json))
    })?)
}
