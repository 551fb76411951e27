//! What can go wrong while generating.

mod api;
mod function;
mod request;

use std::path::PathBuf;

use pathlode_tracer::{output, process, record, rewrite, sandbox, suite, table};

pub(crate) use api::ApiError;
pub(crate) use function::FunctionError;
pub use request::RequestError;

/// A failure that ends the search.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    #[doc(hidden)]
    Mutation(#[from] pathlode_mutation::MutationError),
    #[error("cannot {action}: {source}")]
    System {
        action: &'static str,
        source: std::io::Error,
    },
    #[error("{}: {source}", path.display())]
    File {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error("{} ends before its own code begins: run it by hand to see why, such as a missing library", .0.display())]
    DoesNotStart(PathBuf),
    #[doc(hidden)]
    #[error("interrupted before the search began, so any earlier results stay as they were")]
    Interrupted,
    #[error("cannot assemble a probe: {0}")]
    Assembly(#[from] iced_x86::IcedError),
    #[doc(hidden)]
    #[error(
        "{path}: cannot read the variables in its debug information: {source}. Build it again with -g"
    )]
    Variables { path: String, source: gimli::Error },
    #[doc(hidden)]
    #[error("{path} has more than {most} {what}. Test one part at a time, with --function")]
    TooLarge {
        path: String,
        what: &'static str,
        most: usize,
    },
    #[doc(hidden)]
    #[error(transparent)]
    Request(#[from] RequestError),
    #[doc(hidden)]
    #[error(transparent)]
    Replay(#[from] pathlode_runner::RunError),
    #[doc(hidden)]
    #[error(transparent)]
    Function(#[from] FunctionError),
    #[doc(hidden)]
    #[error(transparent)]
    Api(#[from] ApiError),
    #[doc(hidden)]
    #[error(transparent)]
    Binary(#[from] pathlode_binary::BinaryError),
    #[doc(hidden)]
    #[error(transparent)]
    Record(#[from] record::RecordError),
    #[doc(hidden)]
    #[error(transparent)]
    Rewrite(#[from] rewrite::RewriteError),
    #[doc(hidden)]
    #[error(transparent)]
    Spawn(#[from] process::SpawnError),
    #[doc(hidden)]
    #[error(transparent)]
    Sandbox(#[from] sandbox::SandboxError),
    #[doc(hidden)]
    #[error(transparent)]
    Suite(#[from] suite::SuiteError),
    #[doc(hidden)]
    #[error(transparent)]
    Table(#[from] table::TableError),
    #[doc(hidden)]
    #[error(transparent)]
    Output(#[from] output::OutputError),
    #[doc(hidden)]
    #[error(transparent)]
    Threads(#[from] rayon::ThreadPoolBuildError),
    /// A caller's own failure, which explains itself.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other(error.into())
    }

    /// For `map_err`: a system call failed while trying to do `action`.
    pub fn system<E: Into<std::io::Error>>(action: &'static str) -> impl FnOnce(E) -> Self {
        move |source| Self::System {
            action,
            source: source.into(),
        }
    }

    /// For `map_err`: `path` could not be read or written.
    pub fn file(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::File {
            path: path.into(),
            source,
        }
    }
}
