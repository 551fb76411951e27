//! Which program a test is for, and under which name it starts that.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use pathlode_binary::{normalize, real_path};

/// The `run_program` and `run_as` of a row. Both are empty for most.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RunAs {
    /// From the folder of the suite's own program, so that it holds for another build too.
    pub program: PathBuf,
    /// Its `argv[0]`.
    pub name: OsString,
}

impl RunAs {
    /// For `program`, started as `argv0`, in a suite whose own program is `own`. Both are absolute.
    pub fn new(own: &Path, program: &Path, argv0: &OsStr) -> Self {
        let folder = own.parent().unwrap_or(own);
        let shared = (folder.iter().zip(program))
            .take_while(|(a, b)| a == b)
            .count();
        let up = folder.iter().skip(shared).map(|_| OsStr::new(".."));
        let name = Path::new(argv0).file_name();
        Self {
            program: (up.chain(program.iter().skip(shared)))
                .filter(|_| program != own)
                .collect(),
            name: (name.filter(|_| name != program.file_name()))
                .unwrap_or_default()
                .into(),
        }
    }

    /// The program to start, where the suite's own is the file `own`.
    pub fn program_beside(&self, own: &Path) -> PathBuf {
        if self.program.as_os_str().is_empty() {
            return own.to_owned();
        }
        normalize(&real_path(own).with_file_name("").join(&self.program))
    }

    pub fn argv0(&self) -> Option<&OsStr> {
        Some(&*self.name).filter(|it| !it.is_empty())
    }
}
