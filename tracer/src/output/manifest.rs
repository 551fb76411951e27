//! The list of what a command wrote into an output folder.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{OutputError, at};

const FILE: &str = ".pathlode-files";
const FORMAT: &str = "pathlode files 1";

/// Relative paths, one a line, with other than printable ASCII escaped and `/` after a folder.
#[derive(Clone)]
pub(super) struct Manifest {
    pub command: String,
    lines: BTreeSet<String>,
}

impl Manifest {
    pub(super) fn new(command: &str) -> Self {
        Self {
            command: command.to_owned(),
            lines: BTreeSet::new(),
        }
    }

    pub(super) fn read(folder: &Path, command: &str) -> Result<Self, OutputError> {
        let path = folder.join(FILE);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::new(command)),
            text => text.map_err(at(&path))?,
        };
        let mut lines = text.lines();
        let owner = match (lines.next(), lines.next()) {
            (Some(FORMAT), Some(owner)) if owner == command => {
                let (command, lines) = (command.to_owned(), lines.map(String::from).collect());
                return Ok(Self { command, lines });
            }
            (Some(FORMAT), Some(owner)) => format!("`{owner}`"),
            _ => format!("a later release, or its {FILE} is damaged"),
        };
        let folder = folder.to_owned();
        Err(OutputError::Taken { folder, owner })
    }

    /// That of any command, if the folder has one.
    pub(super) fn of_owner(folder: &Path) -> Option<Self> {
        let text = fs::read_to_string(folder.join(FILE)).ok()?;
        Self::read(folder, text.lines().nth(1)?).ok()
    }

    /// In the place of the old one.
    pub(super) fn replace(&self, folder: &Path) -> std::io::Result<()> {
        let staging = tempfile::tempdir_in(folder)?;
        self.write(staging.path(), folder)
            .map_err(std::io::Error::other)
    }

    pub(super) fn write(&self, staging: &Path, folder: &Path) -> Result<(), OutputError> {
        let mut text = format!("{FORMAT}\n{}\n", self.command);
        text.extend(self.lines.iter().flat_map(|line| [line, "\n"]));
        let (staged, path) = (staging.join(FILE), folder.join(FILE));
        fs::write(&staged, text)
            .and_then(|()| fs::rename(&staged, &path))
            .map_err(at(&path))
    }

    pub(super) fn add(&mut self, path: &Path, is_folder: bool) {
        self.lines.insert(line(path, is_folder));
    }

    pub(super) fn has(&self, path: &Path, is_folder: bool) -> bool {
        self.lines.contains(&line(path, is_folder))
    }

    pub(super) fn union(&self, other: &Self) -> Self {
        Self {
            command: self.command.clone(),
            lines: &self.lines | &other.lines,
        }
    }
}

fn line(path: &Path, is_folder: bool) -> String {
    let escaped = path.as_os_str().as_bytes().escape_ascii();
    format!("{escaped}{}", if is_folder { "/" } else { "" })
}
