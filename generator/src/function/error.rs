//! Why a function cannot be tested, and the way out.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FunctionError {
    #[error("--arg '{text}': {cause}. Write it like 'n=1..9', 'a[6]', 'a[n]=0..1000' or 'p=NULL'")]
    Argument { text: String, cause: String },
    #[error("cannot test {function}: {cause}. {way_out}")]
    Refused { function: String, cause: String, way_out: String },
    #[error("{}: its debug information is damaged ({cause}). Build it again with -g", path.display())]
    Dwarf { path: PathBuf, cause: gimli::Error },
}
