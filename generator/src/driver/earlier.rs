//! An output folder of an earlier search, as resuming and merging read it.

use std::path::{Path, PathBuf};

use super::request::Request;
use crate::Result;
use crate::emit::summary::{FORMAT_VERSION, Fingerprint, SUMMARY_FILE, Summary};
use crate::emit::targets::read_targets;
use crate::error::RequestError;
use crate::goals::Row;

pub(super) struct Earlier {
    pub folder: PathBuf,
    pub summary: Summary,
    pub rows: Vec<Row>,
}

impl Earlier {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(SUMMARY_FILE);
        let bytes =
            std::fs::read(&path).map_err(|cause| RequestError::NoResults(folder.into(), cause))?;
        let summary: Summary = serde_json::from_slice(&bytes)
            .map_err(|cause| RequestError::Damaged(path.clone(), cause))?;
        if summary.version > FORMAT_VERSION {
            return Err(RequestError::LaterRelease(path).into());
        }
        Ok(Self {
            folder: folder.to_owned(),
            summary,
            rows: read_targets(&folder.join("targets.csv"))?,
        })
    }

    /// Whether it has a fingerprint, and that passes `test`.
    pub(super) fn holds(&self, test: impl FnOnce(&Fingerprint) -> bool) -> bool {
        self.summary.fingerprint.as_ref().is_some_and(test)
    }

    /// Why its proofs cannot be taken over, given that its fingerprint does not fit.
    pub(super) fn why_stale(&self) -> String {
        let folder = self.folder.display();
        match self.summary.fingerprint {
            Some(_) => format!("The code or the options have changed since {folder} was written"),
            None => format!("{folder} does not say what its proofs rest on"),
        }
    }

    /// What `request` goes on from, if anything. It must be of the build called `build`.
    pub(super) fn to_resume(request: &Request, build: &str) -> Result<Option<Self>> {
        if !request.resume || !request.output.join(SUMMARY_FILE).exists() {
            return Ok(None);
        }
        let earlier = Self::read(&request.output)?;
        if earlier.summary.build != build {
            return Err(RequestError::ResumesOtherBuild(earlier.folder).into());
        }
        Ok(Some(earlier))
    }
}
