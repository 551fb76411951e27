//! Why a file cannot be used as a program to analyse.

use std::io;
use std::path::PathBuf;

/// A file is not an x86-64 ELF program with debug information.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BinaryError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is a script, not a compiled program; name the executable that it runs", .0.display())]
    Script(PathBuf),
    #[error("{} is not an ELF file; name an executable built with -g", .0.display())]
    NotElf(PathBuf),
    #[error("{} is built for {found}, and only x86-64 is supported", path.display())]
    Foreign { path: PathBuf, found: String },
    #[error("{} is an object or core file; link it into an executable or a shared library", .0.display())]
    NotLinked(PathBuf),
    #[error("{} has no debug information; build it with -g and do not strip it", .0.display())]
    NoDebugInfo(PathBuf),
    #[error(
        "{} keeps its debug information in {name}, which is missing or from another build; \
         put it beside the program", path.display()
    )]
    DebugFileMissing { path: PathBuf, name: String },
    #[error("{} is damaged ({cause}); build it again", path.display())]
    Damaged { path: PathBuf, cause: String },
}
