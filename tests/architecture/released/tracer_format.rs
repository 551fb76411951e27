//! The released items of `pathlode_tracer::format`.

use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::fs::File;
use std::hash::Hash;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use pathlode_tracer::address::FileAddress;
use pathlode_tracer::format::{
    BranchEntry, BranchKind, Counts, EarlierRuns, EncodedTable, End, Event, EventBuffer, Events,
    Fault, FormatError, FunctionEntry, Input, InputKind, LineEntry, ListedRun, Listing, Module,
    Note, Numbering, ReadOptions, Record, Run, Status, Table, TableCache, Task, TraceReader,
    TraceWriter, list_runs, name_in_file_name, number_repeats, trace_files,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

const _: fn(io::Error) -> Fault = Fault::Io;
const _: Fault = Fault::NotATrace;
literal!(Fault::NewerVersion {
    found: u32,
    supported: u32
});
const _: Fault = Fault::Incomplete;
literal!(Fault::Damaged { offset: u64, cause: &'static str });
implements!(Fault: Send, Sync, std::error::Error, From<io::Error>);

literal!(FormatError {
    path: PathBuf,
    fault: Fault
});
implements!(FormatError: Send, Sync, std::error::Error);

const _: fn(u32) -> Event = Event::Enter;
const _: Event = Event::Exit;
const _: fn(Event) = |(Event::Enter(_) | Event::Exit)| ();
implements!(Event: Send, Sync, Copy, Debug, Eq);

const _: fn(Task, bool) -> EventBuffer = EventBuffer::new;
const _: fn(&mut EventBuffer, u32, u64) = EventBuffer::enter;
const _: fn(&mut EventBuffer, u64) = EventBuffer::exit;
const _: fn(&EventBuffer) -> bool = EventBuffer::is_full;
const _: fn(&EventBuffer) -> bool = EventBuffer::is_empty;
implements!(EventBuffer: Send, Sync, Debug);

fields!(Events { task: Task });
call!(|events: &Events| events.iter().collect::<Vec<Event>>());
call!(|events: &Events| events.timed().collect::<Vec<(Event, Option<u64>)>>());
implements!(Events: Send, Sync, Clone, Debug);

literal!(Task { pid: u32, tid: u32 });
implements!(Task: Send, Sync, Copy, Debug, Default, Ord, Hash, Serialize, DeserializeOwned);

const _: fn(&Path) -> io::Result<EarlierRuns> = EarlierRuns::scan;
const _: for<'a> fn(&'a EarlierRuns, &str) -> Option<(&'a Path, End)> = EarlierRuns::complete;
const _: fn(&EarlierRuns, &str, &Path) -> io::Result<()> = EarlierRuns::remove_others;
implements!(EarlierRuns: Send, Sync, Debug, Default);

fields!(ListedRun {
    name: String,
    path: PathBuf,
    run: Run
});
implements!(ListedRun: Send, Sync, Clone, Debug);

fields!(Listing { runs: Vec<ListedRun>, unreadable: Vec<FormatError> });
implements!(Listing: Send, Sync, Debug, Default);

const _: fn(&[PathBuf]) -> Listing = list_runs;

const _: fn(&Path) -> String = name_in_file_name;

call!(|names: &mut Vec<String>| number_repeats(names));

const _: fn(&Path) -> io::Result<Vec<PathBuf>> = trace_files;

literal!(BranchEntry {
    address: FileAddress,
    function: u32,
    file: u32,
    line: u32,
    kind: BranchKind,
    outcomes: u32,
});
implements!(BranchEntry: Send, Sync, Copy, Debug, Eq, Serialize, DeserializeOwned);

const _: BranchKind = BranchKind::Conditional;
const _: BranchKind = BranchKind::Table;
implements!(BranchKind: Send, Sync, Copy, Debug, Eq, Serialize, DeserializeOwned);

const _: fn(Table) -> io::Result<EncodedTable> = EncodedTable::new;
const _: fn(&EncodedTable) -> Numbering = EncodedTable::size;
implements!(EncodedTable: Send, Sync, Clone, Debug, Eq, Serialize, DeserializeOwned);

literal!(FunctionEntry {
    name: String,
    address: FileAddress,
    file: u32,
    line: u32
});
implements!(FunctionEntry: Send, Sync, Clone, Debug, Eq, Serialize, DeserializeOwned);

literal!(LineEntry {
    file: u32,
    line: u32
});
implements!(LineEntry: Send, Sync, Copy, Debug, Eq, Serialize, DeserializeOwned);

fields!(Module {
    path: PathBuf,
    build_id: Vec<u8>,
    table: Arc<Table>,
    table_hash: u128,
    first: Numbering,
    size: Numbering,
});
implements!(Module: Send, Sync, Clone, Debug);

literal!(Numbering {
    functions: u32,
    outcomes: u32,
    lines: u32
});
implements!(Numbering: Send, Sync, Copy, Debug, Default, Eq, Serialize, DeserializeOwned);

literal!(Table {
    files: Vec<String>,
    functions: Vec<FunctionEntry>,
    branches: Vec<BranchEntry>,
    lines: Vec<LineEntry>,
});
const _: fn(&Table, u32) -> &str = Table::file;
call!(|table: &Table| {
    let _: Vec<(&BranchEntry, u32)> = table.outcomes().collect();
});
implements!(Table: Send, Sync, Clone, Debug, Default, Eq, Serialize, DeserializeOwned);

implements!(TableCache: Send, Sync, Clone, Debug, Default);

fields!(ReadOptions {
    events: bool,
    inputs: bool,
    tables: TableCache
});
const _: fn() -> ReadOptions = ReadOptions::inputs_only;
implements!(ReadOptions: Send, Sync, Clone, Debug, Default);

const _: fn(Module) -> Record = Record::Module;
const _: fn(Events) -> Record = Record::Events;
const _: fn(Counts) -> Record = Record::Counts;
const _: fn(Input) -> Record = Record::Input;
const _: fn(Note) -> Record = Record::Note;
const _: fn(End) -> Record = Record::End;
implements!(Record: Send, Sync, Clone, Debug);

const _: fn(&Path, &ReadOptions) -> Result<TraceReader<io::BufReader<File>>, FormatError> =
    TraceReader::open;
const _: fn(io::Empty, &Path, &ReadOptions) -> Result<TraceReader<io::Empty>, FormatError> =
    TraceReader::new;
const _: fn(&TraceReader<io::Empty>) -> &Run = TraceReader::run;
implements!(TraceReader<&[u8]>: Send, Sync, Iterator<Item = Result<Record, FormatError>>);

literal!(Counts { outcomes: Vec<(u32, u64)>, lines: Vec<(u32, u64)> });
implements!(Counts: Send, Sync, Clone, Debug, Default, Eq, Serialize, DeserializeOwned);

literal!(End { status: Status, duration: Duration, crash_address: Option<FileAddress> });
implements!(End: Send, Sync, Copy, Debug, Eq, Serialize, DeserializeOwned);

literal!(Input {
    kind: InputKind,
    path: PathBuf,
    mode: u32,
    modified: SystemTime,
    bytes: Vec<u8>,
});
call!(|path: &str, bytes: Vec<u8>| -> Input { Input::file(path, bytes) });
const _: fn(Vec<u8>) -> Input = Input::stdin;
implements!(Input: Send, Sync, Clone, Debug, Eq, Serialize, DeserializeOwned);

const _: InputKind = InputKind::StdinPipe;
const _: InputKind = InputKind::StdinFile;
const _: InputKind = InputKind::File;
const _: InputKind = InputKind::Folder;
const _: InputKind = InputKind::Symlink;
implements!(InputKind: Send, Sync, Copy, Debug, Eq, Serialize, DeserializeOwned);

const _: fn(String) -> Note = Note::Warning;
const _: fn(String) -> Note = Note::InputsIncomplete;
implements!(Note: Send, Sync, Clone, Debug, Eq, Serialize, DeserializeOwned);

literal!(Run {
    name: String,
    name_given: bool,
    program: PathBuf,
    arguments: Vec<OsString>,
    working_folder: PathBuf,
    started: SystemTime,
    has_times: bool,
    has_branches: bool,
    has_inputs: bool,
    only: bool,
});
call!(|name: &str, program: &Path| -> Run { Run::new(name, program) });
implements!(Run: Send, Sync, Clone, Debug, Eq, Serialize, DeserializeOwned);

const _: fn(u8) -> Status = Status::Exited;
const _: fn(u8) -> Status = Status::Signalled;
const _: Status = Status::TimedOut;
const _: Status = Status::Interrupted;
const _: fn(Status) -> u8 = Status::code;
implements!(Status: Send, Sync, Copy, Debug, Ord, Hash, Serialize, DeserializeOwned, Display);

const _: fn(&Path, &Run) -> io::Result<(TraceWriter<io::BufWriter<File>>, PathBuf)> =
    TraceWriter::create;
const _: fn(Vec<u8>, &Run) -> io::Result<TraceWriter<Vec<u8>>> = TraceWriter::new;
const _: fn(&mut TraceWriter<Vec<u8>>, &Path, &[u8], &EncodedTable) -> io::Result<Numbering> =
    TraceWriter::module;
const _: fn(&mut TraceWriter<Vec<u8>>, &mut EventBuffer) -> io::Result<()> = TraceWriter::events;
const _: fn(&mut TraceWriter<Vec<u8>>, &Counts) -> io::Result<()> = TraceWriter::counts;
const _: fn(&mut TraceWriter<Vec<u8>>, &Input) -> io::Result<()> = TraceWriter::input;
const _: fn(&mut TraceWriter<Vec<u8>>, &Input) -> io::Result<()> = TraceWriter::input_uncompressed;
const _: fn(&mut TraceWriter<Vec<u8>>, &Note) -> io::Result<()> = TraceWriter::note;
const _: fn(&mut TraceWriter<Vec<u8>>, &End) -> io::Result<()> = TraceWriter::end;
const _: fn(TraceWriter<Vec<u8>>) -> Vec<u8> = TraceWriter::into_inner;
implements!(TraceWriter<Vec<u8>>: Send, Sync);
