//! Streams the records of a trace, having checked each against what came before it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::chunk::{ChunkReader, Header, MAX_PAYLOAD, kind};
use super::error::{Fault, FormatError};
use super::events::{Events, MAX_EVENTS_PAYLOAD, Position, Task};
use super::failure::Failure;
use super::module::{Module, Numbering, TableCache};
use super::outline::Tallies;
use super::run::{Counts, End, Input, Note, Run};
use super::surroundings::Surroundings;
use super::test::{Conclusion, Origin};

pub(super) const MALFORMED: &str = "a chunk's content is malformed";

/// One piece of a trace.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Record {
    /// Comes before any record that refers to it.
    Module(Module),
    Events(Events),
    Counts(Counts),
    Input(Input),
    Note(Note),
    /// The last record of a complete trace.
    End(End),
    #[doc(hidden)]
    Failure(Failure),
    #[doc(hidden)]
    Tallies(Tallies),
    #[doc(hidden)]
    Conclusion(Conclusion),
    /// Unpacked with the inputs.
    #[doc(hidden)]
    Surroundings(Surroundings),
}

/// Which records a reader unpacks. It verifies the checksums of the others, and skips them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadOptions {
    /// On by default.
    pub events: bool,
    /// Off by default.
    pub inputs: bool,
    pub tables: TableCache,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            events: true,
            inputs: false,
            tables: TableCache::default(),
        }
    }
}

impl ReadOptions {
    /// Options that unpack the inputs and skip the events.
    pub fn inputs_only() -> Self {
        Self {
            events: false,
            inputs: true,
            ..Self::default()
        }
    }
}

/// An iterator over the records of a trace.
///
/// Its last item is either [`Record::End`], or the error that says why the file stops short. Before
/// either, it closes all calls that are still open, so the events it yields are always balanced.
pub struct TraceReader<R = BufReader<File>> {
    path: PathBuf,
    chunks: ChunkReader<R>,
    options: ReadOptions,
    run: Run,
    origin: Option<Origin>,
    is_concluded: bool,
    total: Numbering,
    /// The payload of the next module's outline.
    outline: Option<Vec<u8>>,
    /// How many tallies each module has.
    tallies: Vec<u32>,
    tasks: BTreeMap<Task, Position>,
    end: Option<End>,
    state: State,
}

enum State {
    Reading,
    Closing(Result<End, Fault>),
    Done,
}

impl TraceReader {
    /// Opens a trace and reads its [`Run`]. Reuse `options` to share tables between traces.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self, FormatError> {
        match File::open(path) {
            Ok(file) => Self::new(BufReader::with_capacity(1 << 15, file), path, options),
            Err(error) => Err(at(path, error.into())),
        }
    }
}

impl<R: BufRead> TraceReader<R> {
    /// Reads a trace from `source`. Errors name it as `path`.
    pub fn new(source: R, path: &Path, options: &ReadOptions) -> Result<Self, FormatError> {
        let mut chunks = ChunkReader::new(source).map_err(|fault| at(path, fault))?;
        let (run, origin) = read_run(&mut chunks).map_err(|fault| at(path, fault))?;
        Ok(Self {
            path: path.to_owned(),
            chunks,
            options: options.clone(),
            run,
            is_concluded: origin.is_none(),
            origin,
            total: Numbering::default(),
            outline: None,
            tallies: Vec::new(),
            tasks: BTreeMap::new(),
            end: None,
            state: State::Reading,
        })
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Where the run came from, if it is a project's test.
    #[doc(hidden)]
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    fn read_record(&mut self) -> Result<Option<Record>, Fault> {
        while let Some(header) = self.chunks.header()? {
            let record = match header.kind {
                kind::MODULE => Record::Module(self.read_module(&header)?),
                kind::EVENTS if self.options.events => Record::Events(self.read_events(&header)?),
                kind::COUNTS => {
                    let counts = read_value(&mut self.chunks, &header)?;
                    self.check_counts(&counts)?;
                    Record::Counts(counts)
                }
                kind::INPUT if self.options.inputs => {
                    Record::Input(read_input(&mut self.chunks, &header)?)
                }
                kind::SURROUNDINGS if self.options.inputs => {
                    Record::Surroundings(read_value(&mut self.chunks, &header)?)
                }
                kind::NOTE => Record::Note(read_value(&mut self.chunks, &header)?),
                kind::FAILURE => Record::Failure(read_value(&mut self.chunks, &header)?),
                kind::TALLIES => {
                    let tallies = read_value(&mut self.chunks, &header)?;
                    self.check_tallies(&tallies)?;
                    Record::Tallies(tallies)
                }
                kind::CONCLUSION => Record::Conclusion(self.read_conclusion(&header)?),
                kind::OUTLINE => {
                    self.outline = Some(self.chunks.payload(&header, MAX_PAYLOAD)?);
                    continue;
                }
                kind::END => {
                    self.end = Some(read_value(&mut self.chunks, &header)?);
                    continue;
                }
                _ => {
                    self.chunks.skip(&header)?;
                    continue;
                }
            };
            return Ok(Some(record));
        }
        Ok(None)
    }

    fn read_module(&mut self, header: &Header) -> Result<Module, Fault> {
        let payload = self.chunks.payload(header, MAX_PAYLOAD)?;
        let malformed = || self.chunks.damaged(MALFORMED);
        let outline = self.outline.take();
        let module = (self.options.tables).decode_module(&payload, outline.as_deref(), self.total);
        let module = module.ok_or_else(malformed)?;
        self.total = self.total.checked_add(module.size).ok_or_else(malformed)?;
        self.tallies.push(module.tallies);
        Ok(module)
    }

    fn read_conclusion(&mut self, header: &Header) -> Result<Conclusion, Fault> {
        let conclusion: Conclusion = read_value(&mut self.chunks, header)?;
        for bound in conclusion.bounds.iter().flatten() {
            self.check_counts(&bound.counts)?;
            (bound.tallies.iter()).try_for_each(|tallies| self.check_tallies(tallies))?;
        }
        self.is_concluded = true;
        Ok(conclusion)
    }

    fn check_tallies(&self, tallies: &Tallies) -> Result<(), Fault> {
        match self.tallies.get(tallies.module as usize) {
            Some(&total) if tallies.counts.iter().all(|&(number, _)| number < total) => Ok(()),
            _ => Err(self.chunks.damaged("a count belongs to no module")),
        }
    }

    fn read_events(&mut self, header: &Header) -> Result<Events, Fault> {
        let payload = self.chunks.payload(header, MAX_EVENTS_PAYLOAD)?;
        let events = Events::decode(payload).ok_or_else(|| self.chunks.damaged(MALFORMED))?;
        let position = self.tasks.entry(events.task).or_default();
        let checked = events.check(self.total.functions, position);
        checked.map_err(|cause| self.chunks.damaged(cause))?;
        if position.depth == 0 {
            self.tasks.remove(&events.task);
        }
        Ok(events)
    }

    fn check_counts(&self, counts: &Counts) -> Result<(), Fault> {
        let within = |pairs: &[(u32, u64)], total| pairs.iter().all(|&(number, _)| number < total);
        if within(&counts.outcomes, self.total.outcomes) && within(&counts.lines, self.total.lines)
        {
            Ok(())
        } else {
            Err(self.chunks.damaged("a count belongs to no module"))
        }
    }

    fn close_calls(&mut self) -> Option<Events> {
        loop {
            let mut task = self.tasks.first_entry()?;
            if task.get().depth > 0 {
                return Some(Events::closing(*task.key(), task.get_mut()));
            }
            task.remove();
        }
    }
}

impl<R: BufRead> Iterator for TraceReader<R> {
    type Item = Result<Record, FormatError>;

    fn next(&mut self) -> Option<Self::Item> {
        if let State::Reading = self.state {
            self.state = State::Closing(match self.read_record() {
                Ok(Some(record)) => return Some(Ok(record)),
                Ok(None) => self
                    .end
                    .filter(|_| self.is_concluded)
                    .ok_or(Fault::Incomplete),
                Err(fault) => Err(fault),
            });
        }
        if let Some(exits) = self.close_calls() {
            return Some(Ok(Record::Events(exits)));
        }
        match std::mem::replace(&mut self.state, State::Done) {
            State::Closing(end) => {
                Some(end.map(Record::End).map_err(|fault| at(&self.path, fault)))
            }
            State::Reading | State::Done => None,
        }
    }
}

fn at(path: &Path, fault: Fault) -> FormatError {
    let path = path.to_owned();
    FormatError { path, fault }
}

pub(super) fn read_run(
    chunks: &mut ChunkReader<impl BufRead>,
) -> Result<(Run, Option<Origin>), Fault> {
    let header = chunks.header()?.ok_or(Fault::Incomplete)?;
    if header.kind != kind::RUN {
        return Err(chunks.damaged("the first chunk does not describe a run"));
    }
    let payload = chunks.payload(&header, MAX_PAYLOAD)?;
    let malformed = |_| chunks.damaged(MALFORMED);
    let (run, rest) = postcard::take_from_bytes(&payload).map_err(malformed)?;
    let origin = (!rest.is_empty()).then(|| postcard::from_bytes(rest));
    Ok((run, origin.transpose().map_err(malformed)?))
}

pub(super) fn read_value<T: DeserializeOwned>(
    chunks: &mut ChunkReader<impl BufRead>,
    header: &Header,
) -> Result<T, Fault> {
    let payload = chunks.payload(header, MAX_PAYLOAD)?;
    postcard::from_bytes(&payload).map_err(|_| chunks.damaged(MALFORMED))
}

pub(super) fn read_input(
    chunks: &mut ChunkReader<impl BufRead>,
    header: &Header,
) -> Result<Input, Fault> {
    let mut payload = chunks.payload(header, MAX_PAYLOAD)?;
    let (input, content) =
        postcard::take_from_bytes(&payload).map_err(|_| chunks.damaged(MALFORMED))?;
    payload.drain(..payload.len() - content.len());
    Ok(Input {
        bytes: payload,
        ..input
    })
}
