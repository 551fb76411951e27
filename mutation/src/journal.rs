//! Keeps each verdict as soon as it is known, so that even a killed command can be resumed.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::error::{Result, cannot};
use crate::mutant::{Finding, Mutant};

const FILE: &str = ".journal";

/// Its first line is the fingerprint of the builds and the tests. Each further one has a mutant's key
/// and its finding, as JSON.
pub(crate) struct Journal {
    path: PathBuf,
    file: Mutex<File>,
}

/// By the keys of their mutants.
pub(crate) type Findings = FxHashMap<String, Finding>;

impl Journal {
    /// What an unfinished command has left in `folder`, if that was about the same.
    pub(crate) fn read(folder: &Path, fingerprint: &str) -> Findings {
        let text = fs::read_to_string(folder.join(FILE)).unwrap_or_default();
        let mut lines = text.lines();
        let is_ours = lines.next() == Some(fingerprint);
        lines
            .filter(|_| is_ours)
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    pub(crate) fn begin(folder: &Path, fingerprint: &str, known: &Findings) -> Result<Self> {
        let path = folder.join(FILE);
        let mut text = format!("{fingerprint}\n");
        text.extend(known.iter().map(|entry| line(entry.0, entry.1)));
        let file =
            File::create(&path).and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
        Ok(Self {
            file: Mutex::new(file.map_err(cannot("write", &path))?),
            path,
        })
    }

    pub(crate) fn add(&self, mutant: &Mutant, finding: &Finding) -> Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.write_all(line(&mutant.key(), finding).as_bytes())
            .map_err(cannot("write", &self.path))
    }

    /// For when the results are in place.
    pub(crate) fn remove(self) -> Result<()> {
        fs::remove_file(&self.path).map_err(cannot("remove", &self.path))
    }
}

fn line(key: &str, finding: &Finding) -> String {
    format!("{}\n", serde_json::json!([key, finding]))
}
