//! The released items of `pathlode_miner`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use pathlode_miner::{
    Extras, Form, KeptRun, MineError, Mined, Outcome, Over, Preserve, Reduction, Replays, Settings,
    Summary, Tally,
};
use pathlode_tracer::address::FileAddress;
use pathlode_tracer::output::{OutputError, OutputFolder};
use pathlode_tracer::suite::SuiteError;
use pathlode_tracer::table::TableError;
use serde::Serialize;
use serde::de::DeserializeOwned;

fields!(Summary {
    threshold: f64,
    over: Over,
    preserve: Preserve,
    binaries: Vec<String>,
    runs: Tally,
    kept_by_threshold_alone: usize,
    kept_to_lose_nothing: usize,
    seconds: Option<Tally<f64>>,
    events: u64,
    reduced_events: u64,
    patterns: u32,
    functions: Tally,
    outcomes: Tally,
    count_ranges: Tally,
    endings: Tally,
    functions_in_binaries: usize,
    outcomes_in_binaries: usize,
    lost_functions: Vec<String>,
    lost_endings: Vec<String>,
    functions_never_entered: Vec<String>,
});
const _: fn(&Summary) -> Vec<String> = Summary::lines;
implements!(Summary: Send, Sync, Clone, Debug, Serialize);

fields!(Tally {
    all: u64,
    kept: u64
});
implements!(Tally: Send, Sync, Copy, Debug, PartialEq, Serialize);

literal!(MineError::Unreadable {
    path: PathBuf,
    source: io::Error
});
const _: fn(PathBuf) -> MineError = MineError::EmptyFolder;
literal!(MineError::MixedSources {
    trace: PathBuf,
    other: PathBuf
});
const _: fn(TableError) -> MineError = MineError::Table;
const _: fn(OutputError) -> MineError = MineError::Output;
const _: fn(SuiteError) -> MineError = MineError::Suite;
const _: fn(Vec<String>) -> MineError = MineError::SeveralPrograms;
const _: fn(String) -> MineError = MineError::NoSuchProgram;
literal!(MineError::NothingReadable {
    path: PathBuf,
    cause: String
});
literal!(MineError::UnknownRun {
    name: String,
    near: String
});
const _: fn(f64) -> MineError = MineError::Threshold;
const _: fn(PathBuf) -> MineError = MineError::NoBranches;
const _: MineError = MineError::TooManyPatterns;
literal!(MineError::TooLarge {
    file: &'static str,
    gigabytes: u64,
    limit: u64,
    remedy: &'static str,
});
const _: MineError = MineError::Interrupted;
literal!(MineError::Mined {
    path: PathBuf,
    problem: String
});
implements!(MineError:
    Send, Sync, std::error::Error, From<TableError>, From<OutputError>, From<SuiteError>
);

fields!(KeptRun {
    name: String,
    trace: PathBuf,
    argv0: Option<OsString>,
    status: Option<u8>,
    whole: bool,
    functions: Vec<FileAddress>,
    outcomes: Vec<Outcome>,
});
implements!(KeptRun: Send, Sync, Clone, Debug);

fields!(Mined {
    folder: PathBuf,
    program: PathBuf,
    build_id: Vec<u8>,
    nodes: Vec<FileAddress>,
    taken: Vec<Outcome>,
    runs: Vec<KeptRun>,
});
const _: fn(&Path) -> Result<Mined, MineError> = Mined::open;
call!(|text: &[u8], path: &Path| -> Result<Mined, MineError> {
    Mined::from_selection(text, path, path)
});
const _: fn(&Mined) -> PathBuf = Mined::suite;
implements!(Mined: Send, Sync, Clone, Debug);

const _: fn(Outcome) -> (FileAddress, u32) = |outcome| outcome;

fields!(Extras {
    matrix: bool,
    corpus: bool
});
const _: fn(Extras, &Path) -> Result<OutputFolder, MineError> = Extras::begin;
implements!(Extras: Send, Sync, Copy, Debug, Default);

const _: Form = Form::Csv;
const _: Form = Form::Names;
const _: Form = Form::Regex;
const _: Form = Form::Json;
const _: fn(Form) -> &'static str = Form::header;
implements!(Form: Send, Sync, Copy, Debug, Default, Eq);

fields!(Replays {
    tests: usize,
    left_out: BTreeMap<String, Vec<String>>,
    corpus_files: Option<usize>,
});
const _: fn(&Replays) -> Vec<String> = Replays::omissions;
implements!(Replays: Send, Sync, Debug, Default);

const _: fn(&Reduction, &str) -> Result<String, MineError> = Reduction::explain;
const _: fn(&Reduction) -> Summary = Reduction::summary;
const _: fn(&Reduction) -> Vec<String> = Reduction::warnings;
const _: fn(&Reduction, Form, &Path, &mut dyn io::Write) -> io::Result<()> = Reduction::print;
const _: fn(&Reduction, &OutputFolder, Extras, &AtomicBool) -> Result<Replays, MineError> =
    Reduction::write;
const _: fn(&[PathBuf], &Settings, &(dyn Fn(usize, usize) + Sync)) -> Result<Reduction, MineError> =
    Reduction::new;
call!(|reduction: &Reduction| {
    let _: Vec<&str> = reduction.kept_names().collect();
});
implements!(Reduction: Send, Sync);

const _: Over = Over::Functions;
const _: Over = Over::Patterns;
const _: Over = Over::Branches;
const _: fn(Over) -> &'static str = Over::name;
implements!(Over: Send, Sync, Copy, Debug, Default, Eq, Serialize, DeserializeOwned);

const _: Preserve = Preserve::None;
const _: Preserve = Preserve::Functions;
const _: Preserve = Preserve::Branches;
const _: Preserve = Preserve::Peaks;
const _: Preserve = Preserve::Counts;
const _: fn(Preserve) -> &'static str = Preserve::name;
implements!(Preserve: Send, Sync, Copy, Debug, Default, Ord, Serialize, DeserializeOwned);

fields!(Settings {
    threshold: f64,
    over: Over,
    preserve: Preserve,
    pins: Vec<String>,
    program: Option<String>,
});
implements!(Settings: Send, Sync, Clone, Debug, Default, Display);
