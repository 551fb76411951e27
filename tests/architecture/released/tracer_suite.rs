//! The released items of `pathlode_tracer::suite`.

use std::ffi::{OsStr, OsString};
use std::fmt::Debug;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pathlode_tracer::format::{FormatError, Input};
use pathlode_tracer::suite::{
    Case, Suite, SuiteError, SuiteWriter, Test, join_words, named_paths, open_stdin, split_words,
};
use pathlode_tracer::table::TableError;

const _: fn(&OsStr) -> Vec<&Path> = named_paths;

fields!(Case {
    name: String,
    arguments: Vec<OsString>,
    stdin: Option<Input>,
    files: Vec<Input>,
    status: Option<u8>,
    flaky: bool,
});
call!(|name: &str, words: Vec<OsString>| -> Case { Case::new(name, words) });
const _: fn(&Test) -> Result<Case, SuiteError> = Case::load;
const _: fn(&Case, &Path) -> Result<(), SuiteError> = Case::write_files;
const _: fn(&str, &Path) -> Result<Case, SuiteError> = Case::from_trace;
const _: fn(&str, &Path, &[OsString]) -> Result<Case, SuiteError> = Case::from_arguments;
implements!(Case: Send, Sync, Clone, Debug, Eq);

const _: fn(TableError) -> SuiteError = SuiteError::Table;
const _: fn(FormatError) -> SuiteError = SuiteError::Trace;
literal!(SuiteError::NotReplayable {
    trace: PathBuf,
    reason: String
});
literal!(SuiteError::Read {
    path: PathBuf,
    cause: io::Error
});
literal!(SuiteError::Write {
    path: PathBuf,
    cause: io::Error
});
implements!(SuiteError: Send, Sync, std::error::Error, From<FormatError>);

fields!(Suite { tests: Vec<Test> });
const _: fn(&Path) -> Result<Suite, SuiteError> = Suite::read;
implements!(Suite: Send, Sync, Clone, Debug);

fields!(Test {
    name: String,
    arguments: Vec<OsString>,
    stdin: Option<PathBuf>,
    stdin_is_pipe: bool,
    dir: Option<PathBuf>,
    suite_folder: PathBuf,
    status: Option<u8>,
    flaky: bool,
});
const _: fn(&Test, &mut Command, &Path) -> Result<(), SuiteError> = Test::set_up;
implements!(Test: Send, Sync, Clone, Debug, Eq);

const _: fn(&Path, bool) -> io::Result<Stdio> = open_stdin;

call!(|words: &[&Path]| -> String { join_words(words) });

const _: fn(&str) -> Option<Vec<OsString>> = split_words;

const _: fn(&Path) -> Result<SuiteWriter, SuiteError> = SuiteWriter::create;
const _: fn(&mut SuiteWriter, &Case) -> Result<(), SuiteError> = SuiteWriter::add;
const _: fn(&mut SuiteWriter) -> Result<(), SuiteError> = SuiteWriter::flush;
implements!(SuiteWriter: Send, Sync);
