//! Why a function cannot be tested, and the way out.

use std::io;
use std::path::PathBuf;

use pathlode_binary::BinaryError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FunctionError {
    #[error("--arg '{text}': {cause}. Write it like 'n=1..9', 'a[6]', 'a[n]=0..1000' or 'p=NULL'")]
    Argument { text: String, cause: String },
    #[error("--stub {name}: {cause}")]
    Stub { name: String, cause: String },
    #[error("cannot test {function}: {cause}. {way_out}")]
    Refused {
        function: String,
        cause: String,
        way_out: String,
    },
    #[error("{}: its debug information is damaged ({cause}). Build it again with -g", path.display())]
    Dwarf { path: PathBuf, cause: gimli::Error },
    #[error("cannot read {}: {cause}. Name a C file, an executable or a shared library", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot compile {}: {cause}\nCC names the compiler and CFLAGS its flags, such as -I and -D", path.display())]
    Compile { path: PathBuf, cause: String },
    #[error("${0} has a quote that is not closed")]
    OpenQuote(&'static str),
    #[error("{} defines no function. Name the file that does", .0.display())]
    Empty(PathBuf),
    #[error(
        "{} has no function {pattern}; it has {others}. One that was inlined away has no code: build with -O0",
        path.display()
    )]
    Missing {
        path: PathBuf,
        pattern: String,
        others: String,
    },
    #[error("{} does not start: {said}. Check that it runs, or loads, by itself", path.display())]
    DoesNotStart { path: PathBuf, said: String },
    #[error(transparent)]
    Binary(#[from] BinaryError),
}
