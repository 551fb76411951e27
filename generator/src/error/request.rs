//! Why a request cannot be carried out as it stands, and the way out.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    #[error("{0}. Or pass --no-sandbox, if the subject can do no harm here")]
    NoSandbox(pathlode_tracer::sandbox::SandboxError),
    #[error("cannot {action} {}: {source}", path.display())]
    File {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error("{}, line {line}: {cause}", path.display())]
    Target {
        path: PathBuf,
        line: u64,
        cause: String,
    },
    #[error("interrupted before the search began: nothing has changed")]
    NotBegun,
    #[error("paths and edge pairs are those of one function: name it with --function")]
    NeedsFunction,
    #[error("MC/DC is about the conditions of the source, which cannot be told in {}: build it with -O0 -g, and keep its source in place", .0.display())]
    Optimised(PathBuf),
    #[error(
        "--framework and --rules need a source file, or a library whose header is at hand, and go without --arg and --stub"
    )]
    NeedsSequences,
    #[error("--callees does not go with paths or edge pairs. Name each callee with --function")]
    Callees,
    #[error("--no-search does not apply to def-use pairs: use --strategy symbolic")]
    ProofsOfPairs,
    #[error("{}: none of the functions that --function names can be tested", .0.display())]
    AllRefused(PathBuf),
    #[error(
        "--arg '{text}' fits no input: a range needs numbers, and a length a pointer. The inputs: {inputs}"
    )]
    UnusedArgument { text: String, inputs: String },
    #[error("{} is a library, not a program: test it with --api HEADER, or its functions with --function NAME", .0.display())]
    Library(PathBuf),
    #[error("{}, the program that was traced, is gone: say where it is now with --program FILE", .0.display())]
    ProgramGone(PathBuf),
    #[error(
        "{} is not the build that was traced (it has been rebuilt, or is another program): trace \
         and mine again, or name the traced build with --program FILE",
        .0.display()
    )]
    NotTraced(PathBuf),
    #[error("{} is linked statically, and --vary-env and --vary-faults need the C library as a shared one", .0.display())]
    Static(PathBuf),
    #[error(
        "no program of the mined tests can be searched, since none is at hand that reads stdin or is \
         given a file ({0}): test a library with --api HEADER --mined DIR, or name a program and its \
         arguments after `--`"
    )]
    NoInput(String),
    #[error("cannot use the build that --against names: {0}")]
    Older(pathlode_binary::BinaryError),

    #[error("{} is a library: give --against the older program, with its libraries beside it", .0.display())]
    OlderLibrary(PathBuf),

    #[error("{} and the new build lay out {} differently, so no call suits both: compare a program that uses it", .0.display(), .1)]
    OlderLayout(PathBuf, String),

    #[error("{} has no tests: add some, or leave --suite out", .0.display())]
    EmptySuite(PathBuf),
    #[error("{} holds no files: put sample inputs in it, or leave --seeds out", .0.display())]
    NoSeeds(PathBuf),
    #[error("{} holds more than {mebibytes} MiB of seeds: give fewer", path.display())]
    TooManySeeds { path: PathBuf, mebibytes: usize },
    #[error("{} holds no results of `generate`; if it is a shard, run that again: {}", .0.display(), .1)]
    NoResults(PathBuf, io::Error),
    #[error("{} is damaged; search again to write it anew: {}", .0.display(), .1)]
    Damaged(PathBuf, serde_json::Error),
    #[error("{} was written by a later release: upgrade Pathlode", .0.display())]
    LaterRelease(PathBuf),
    #[error(
        "{} holds results for another build or subject: leave --resume out to replace them, or name another folder with -o",
        .0.display()
    )]
    ResumesOtherBuild(PathBuf),
    #[error("{} and {} are results for different builds or subjects: merge those of one", .0.display(), .1.display())]
    DifferentBuilds(PathBuf, PathBuf),
    #[error("{} and {} were not split into the same number of shards: merge those of one split", .0.display(), .1.display())]
    DifferentSplits(PathBuf, PathBuf),
    #[error("{} was interrupted: run it again with --resume, then merge", .0.display())]
    Interrupted(PathBuf),
    #[error("missing shard {0}: run it, and name its folder too")]
    MissingShards(String),
    #[error("{} has lost the test `{}`: run it again", .0.display(), .1)]
    LostTest(PathBuf, String),
}

impl RequestError {
    /// For `map_err`: trying to do `action` to `path` failed.
    pub(crate) fn file(
        action: &'static str,
        path: impl Into<PathBuf>,
    ) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File {
            action,
            path: path.into(),
            source,
        }
    }
}
