//! An output folder of an earlier call, as `--resume` and `--merge` read it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use pathlode_generator::table::{Row, read_targets};

use super::summary::{FORMAT_VERSION, SUMMARY_FILE, Summary};

pub(super) struct Earlier {
    pub folder: PathBuf,
    pub summary: Summary,
    pub rows: Vec<Row>,
}

impl Earlier {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(SUMMARY_FILE);
        let bytes = std::fs::read(&path).with_context(|| {
            format!(
                "{} holds no results of `generate`; if it is a shard, run that again",
                folder.display()
            )
        })?;
        let summary: Summary = serde_json::from_slice(&bytes).with_context(|| {
            format!(
                "{} is damaged; search again to write it anew",
                path.display()
            )
        })?;
        if summary.version > FORMAT_VERSION {
            bail!(
                "{} was written by a later release: upgrade Pathlode",
                path.display()
            );
        }
        Ok(Self {
            folder: folder.to_owned(),
            summary,
            rows: read_targets(&folder.join("targets.csv"))?,
        })
    }

    /// What is in `folder`, if anything, provided that it is of the build called `build`.
    pub fn to_resume(folder: &Path, build: &str) -> Result<Option<Self>> {
        if !folder.join(SUMMARY_FILE).exists() {
            return Ok(None);
        }
        let earlier = Self::read(folder)?;
        if earlier.summary.build != build {
            bail!(
                "{} holds results for another build or subject: leave --resume out to replace them, or name another folder with -o",
                folder.display()
            );
        }
        Ok(Some(earlier))
    }
}
