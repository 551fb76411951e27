//! Writes a command's results into a folder, replacing only what that command wrote before.
//!
//! Results are first written to a staging folder, so a failure leaves the old ones as they were.
//! Then each file takes its place by a rename.

mod manifest;
mod replace;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use manifest::Manifest;

const STAGING_PREFIX: &str = ".pathlode-staging-";

/// Why results cannot be saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OutputError {
    /// Something of the user's has the name of a result.
    #[error("{} is in the way, and `{command}` did not write it: move it, or name another folder with -o", path.display())]
    InTheWay { path: PathBuf, command: String },
    /// Another command, or a later release, has its results there.
    #[error("{} holds the results of {owner}: name another folder with -o", folder.display())]
    Taken { folder: PathBuf, owner: String },
    /// The system refused.
    #[error("cannot write {}: {}; -o names another folder", path.display(), crate::limits::explain(cause))]
    Io { path: PathBuf, cause: io::Error },
    /// The results are complete, but could not take their place.
    #[error("{cause}. The new results are in {}", folder.display())]
    SetAside {
        cause: Box<OutputError>,
        folder: PathBuf,
    },
}

/// New results on their way into a folder. Dropping it without a commit changes nothing.
pub struct OutputFolder {
    command: String,
    staging: TempDir,
    /// Tells other processes that the staging folder is in use.
    _claim: File,
    folder: Destination,
}

/// Removes a folder that was made for results that never came.
struct Destination {
    path: PathBuf,
    is_new: bool,
}

impl OutputFolder {
    /// Prepares to write the results of `command`, such as "mine", into `folder`.
    ///
    /// It fails at once if a file of the user's has one of the `expected` names, so call it
    /// before long work.
    pub fn begin(folder: &Path, command: &str, expected: &[&str]) -> Result<Self, OutputError> {
        let destination = Destination {
            path: folder.to_owned(),
            is_new: !folder.exists(),
        };
        fs::create_dir_all(folder).map_err(at(folder))?;
        let _turn = lock(folder)?;
        let written = Manifest::read(folder, command)?;
        for name in expected {
            let is_folder = folder
                .join(name)
                .symlink_metadata()
                .is_ok_and(|old| old.is_dir());
            replace::check_free(folder, Path::new(name), is_folder, &written)?;
        }
        remove_abandoned_staging(folder);
        let staging = tempfile::Builder::new()
            .prefix(STAGING_PREFIX)
            .tempdir_in(folder);
        let staging = staging.map_err(at(folder))?;
        Ok(Self {
            command: command.to_owned(),
            _claim: lock(staging.path())?,
            staging,
            folder: destination,
        })
    }

    /// The folder to fill with the results, laid out as they are to be.
    pub fn staging(&self) -> &Path {
        self.staging.path()
    }

    /// Writes one result, and the folders above it.
    pub fn write(
        &self,
        name: impl AsRef<Path>,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), OutputError> {
        let path = self.staging().join(&name);
        let write = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = BufWriter::new(File::create(&path)?);
            fill(&mut file)?;
            file.flush()
        };
        write().map_err(at(&self.folder.path.join(name)))
    }

    /// Puts the results in place, and removes earlier ones that have no successor.
    pub fn commit(self) -> Result<(), OutputError> {
        let (staging, folder) = (self.staging.path(), &self.folder.path);
        let _turn = lock(folder)?;
        match replace::replace(staging, folder, &self.command) {
            Err(cause @ (OutputError::InTheWay { .. } | OutputError::Taken { .. })) => {
                let name = staging.file_name().unwrap_or_default().to_string_lossy();
                let folder = folder.join(name.replace(STAGING_PREFIX, "unsaved-"));
                fs::rename(staging, &folder).map_err(at(&folder))?;
                let cause = Box::new(cause);
                Err(OutputError::SetAside { cause, folder })
            }
            outcome => outcome,
        }
    }
}

/// If `folder` holds a command's results, counts `paths` among them, so that they are not in the way
/// of its next ones.
pub(crate) fn adopt<'a>(
    folder: &Path,
    paths: impl IntoIterator<Item = &'a PathBuf>,
) -> io::Result<()> {
    let folder = &std::path::absolute(folder.join("."))?;
    let Some(mut manifest) = Manifest::of_owner(folder) else {
        return Ok(());
    };
    let mut pending = paths
        .into_iter()
        .map(std::path::absolute)
        .collect::<io::Result<Vec<_>>>()?;
    while let Some(path) = pending.pop() {
        let Ok(inner) = path.strip_prefix(folder) else {
            continue;
        };
        let is_folder = path.symlink_metadata()?.is_dir();
        manifest.add(inner, is_folder);
        let above = inner
            .ancestors()
            .skip(1)
            .filter(|it| !it.as_os_str().is_empty());
        above.for_each(|above| manifest.add(above, true));
        if is_folder {
            pending.extend(fs::read_dir(&path)?.flatten().map(|entry| entry.path()));
        }
    }
    manifest.replace(folder)
}

impl Drop for Destination {
    fn drop(&mut self) {
        if self.is_new {
            // Fails, as it should, once anything is in it.
            let _ = fs::remove_dir(&self.path);
        }
    }
}

fn at(path: &Path) -> impl Fn(io::Error) -> OutputError {
    move |cause| OutputError::Io {
        path: path.to_owned(),
        cause,
    }
}

fn lock(folder: &Path) -> Result<File, OutputError> {
    let handle = File::open(folder).map_err(at(folder))?;
    // Some network file systems have no locks. Nothing counts as abandoned there.
    let _ = handle.lock();
    Ok(handle)
}

/// Clears up after commands that were killed.
fn remove_abandoned_staging(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_staging = entry
            .file_name()
            .to_string_lossy()
            .starts_with(STAGING_PREFIX);
        if is_staging && File::open(entry.path()).is_ok_and(|claim| claim.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
