//! The released items of `pathlode_generator`.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io;
use std::path::{Path, PathBuf};

use pathlode_generator::{Error, Result, Row, Verdict, read_targets};
use pathlode_tracer::table::TableError;

literal!(Error::System { action: &'static str, source: io::Error });
literal!(Error::File {
    path: PathBuf,
    source: io::Error
});
const _: fn(PathBuf) -> Error = Error::DoesNotStart;
call!(|error: Error| match error {
    Error::Assembly(cause) => Error::from(cause),
    other => other,
});
const _: fn(Box<dyn std::error::Error + Send + Sync>) -> Error = Error::Other;
call!(|text: &str| -> Error { Error::other(text) });
call!(|cause: io::ErrorKind| -> Error { Error::system("wait")(cause) });
call!(|path: &str, cause: io::Error| -> Error { Error::file(path)(cause) });
implements!(Error: Send, Sync, std::error::Error);

const _: fn(Result<u8>) -> std::result::Result<u8, Error> = |result| result;
const _: fn(Result<u8, u8>) -> std::result::Result<u8, u8> = |result| result;

fields!(Row {
    target: String,
    function: String,
    file: String,
    line: Option<u32>,
    variable: Option<String>,
    def_line: Option<u32>,
    verdict: Option<Verdict>,
    test: Option<String>,
    iterations: u64,
    executions: u64,
});
const _: fn(&Row) -> String = Row::reason;
implements!(Row: Send, Sync, Clone, Debug);

const _: fn(&Path) -> Result<Vec<Row>, TableError> = read_targets;

const _: Verdict = Verdict::Covered;
const _: Verdict = Verdict::Infeasible;
const _: Verdict = Verdict::LikelyInfeasible;
const _: Verdict = Verdict::Unknown;
const _: [Verdict; 4] = Verdict::ALL;
implements!(Verdict: Send, Sync, Copy, Debug, Hash, Ord, Display);
