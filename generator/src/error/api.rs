//! Why a library cannot be tested through its header, and the way out.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ApiError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("{} is no file that #include can name", .0.display())]
    NoFile(PathBuf),
    #[error("{} is a program: name a shared or static library, or a source file", .0.display())]
    NoLibrary(PathBuf),
    #[error("{} has no debug information: build it with -g", .0.display())]
    NoDebugInfo(PathBuf),
    #[error("{} is built with a sanitizer, and the search watches the heap itself: name a plain -g build. The tests run with either", .0.display())]
    Sanitized(PathBuf),
    #[error("{0} cannot be run: {1}. CC and CXX name the compilers")]
    NoCompiler(String, io::Error),
    #[error("{} declares no function. If it needs a macro or another header first, add -D or -include to CFLAGS", .0.display())]
    NoFunctions(PathBuf),
    #[error("{} has nothing that can be called through {}{}", .0.display(), .1.display(), .2)]
    NothingCallable(PathBuf, PathBuf, String),
    #[error(
        "a library's targets are branches or mutants, or those of MC/DC: for the other criteria, test a C function with --function"
    )]
    Criterion,
    #[error("no run in {} entered code of {}, in a build that is still here: trace the library's tests and mine them again", .0.display(), .1.display())]
    NotMined(PathBuf, PathBuf),
    #[error(
        "--arg and --stub do not apply to a function that is tested through sequences of calls: use --rules"
    )]
    Specified,
}
