//! The released items of `pathlode_tracer::record`.

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use pathlode_tracer::format::End;
use pathlode_tracer::record::{
    Launch, Options, RecordError, RecordErrorKind, Recorder, Recording, find_program,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

const _: fn(&RecordError) -> RecordErrorKind = RecordError::kind;
implements!(RecordError: Send, Sync, Clone, std::error::Error, Serialize, DeserializeOwned);

const _: RecordErrorKind = RecordErrorKind::NotFound;
const _: RecordErrorKind = RecordErrorKind::CannotExecute;
const _: RecordErrorKind = RecordErrorKind::NothingToRecord;
const _: RecordErrorKind = RecordErrorKind::Unsupported;
const _: RecordErrorKind = RecordErrorKind::System;
implements!(RecordErrorKind: Send, Sync, Copy, Debug, Eq, Serialize, DeserializeOwned);

const _: fn(&Path) -> Result<PathBuf, RecordError> = find_program;

fields!(Options {
    folder: PathBuf,
    times: bool,
    branches: bool,
    inputs: bool,
    only: Vec<PathBuf>,
    timeout: Option<Duration>,
    interrupt: Arc<AtomicBool>,
});
call!(|folder: &str| -> Options { Options::new(folder) });
implements!(Options: Send, Sync, Clone, Debug);

fields!(Recording { trace: PathBuf, end: End, calls: u64, warnings: Vec<String> });
implements!(Recording: Send, Sync, Clone, Debug, Serialize, DeserializeOwned);

fields!(Launch { command: Command, name: Option<String> });
call!(|program: &Path| -> Result<Launch, RecordError> { Launch::new(program) });
implements!(Launch: Send, Sync, Debug);

const _: fn(Options) -> Recorder = Recorder::new;
const _: fn(&Recorder, Launch) -> Result<Recording, RecordError> = Recorder::record;
const _: fn(&Recorder, Launch) -> Result<Recording, RecordError> = Recorder::record_in_foreground;
implements!(Recorder: Send, Sync);
