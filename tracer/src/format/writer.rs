//! Writes a trace, a chunk at a time, so that a file cut off anywhere reads as far as it goes.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::chunk::{ChunkWriter, encode, kind};
use super::events::{EventBuffer, MAX_EVENTS_PAYLOAD};
use super::failure::Failure;
use super::fingerprint::Fingerprint;
use super::folder::new_file_name;
use super::module::{EncodedTable, ModuleHead, Numbering};
use super::outline::{EncodedOutline, Tallies};
use super::run::{Counts, End, Input, Note, Run};
use super::surroundings::Surroundings;
use super::test::{Conclusion, Origin};

/// Writes one run. Each call hands its chunk to the operating system before it returns.
pub struct TraceWriter<W = BufWriter<File>> {
    pub(super) chunks: ChunkWriter<W>,
    total: Numbering,
}

impl TraceWriter {
    /// Starts a trace in `folder`, which must exist, under a file name that nobody else would pick.
    pub fn create(folder: &Path, run: &Run) -> io::Result<(Self, PathBuf)> {
        Self::create_for(folder, run, None)
    }

    /// As [`Self::create`], for a run that may be a project's test.
    #[doc(hidden)]
    pub fn create_for(
        folder: &Path,
        run: &Run,
        origin: Option<&Origin>,
    ) -> io::Result<(Self, PathBuf)> {
        let path = folder.join(new_file_name(&run.name));
        let writer = Self::start(BufWriter::new(File::create_new(&path)?), run, origin)?;
        Ok((writer, path))
    }
}

/// Adds a conclusion to a trace that nobody is writing any more.
pub fn conclude(trace: &Path, conclusion: &Conclusion) -> io::Result<()> {
    let out = BufWriter::new(File::options().append(true).open(trace)?);
    ChunkWriter::continuing(out).store(kind::CONCLUSION, &[&encode(conclusion)?])
}

impl<W: Write> TraceWriter<W> {
    /// Starts a trace on `out`.
    pub fn new(out: W, run: &Run) -> io::Result<Self> {
        Self::start(out, run, None)
    }

    pub(super) fn start(out: W, run: &Run, origin: Option<&Origin>) -> io::Result<Self> {
        let mut chunks = ChunkWriter::new(out)?;
        let origin = origin.map(encode).transpose()?.unwrap_or_default();
        chunks.store(kind::RUN, &[&encode(run)?, &origin])?;
        let total = Numbering::default();
        Ok(Self { chunks, total })
    }

    /// Adds a module. Returns the numbers of its first function, outcome and line in this trace.
    pub fn module(
        &mut self,
        path: &Path,
        build_id: &[u8],
        table: &EncodedTable,
    ) -> io::Result<Numbering> {
        let total = self.total.checked_add(table.size);
        let total = total.ok_or_else(|| {
            io::Error::new(ErrorKind::FileTooLarge, "the run has too many modules")
        })?;
        let head = encode(&ModuleHead {
            path: path.to_owned(),
            build_id: build_id.to_owned(),
            unpacked_size: table.unpacked_size,
        })?;
        self.chunks.store(kind::MODULE, &[&head, &table.packed])?;
        Ok(std::mem::replace(&mut self.total, total))
    }

    /// Belongs to the module that is added next.
    #[doc(hidden)]
    pub fn outline(&mut self, outline: &EncodedOutline) -> io::Result<()> {
        self.chunks.store(kind::OUTLINE, &[&outline.0])
    }

    #[doc(hidden)]
    pub fn tallies(&mut self, tallies: &Tallies) -> io::Result<()> {
        self.chunks.compress(kind::TALLIES, &[&encode(tallies)?])
    }

    /// Writes the events in `buffer`, if any, and empties it.
    pub fn events(&mut self, buffer: &mut EventBuffer) -> io::Result<()> {
        if buffer.is_empty() {
            return Ok(());
        }
        let (head, words, times) = buffer.parts();
        let head = encode(&head)?;
        let parts = [&head[..], words, times];
        let written = if head.len() + words.len() + times.len() > MAX_EVENTS_PAYLOAD {
            Err(io::Error::new(
                ErrorKind::FileTooLarge,
                "too many events for one chunk",
            ))
        } else if buffer.is_timed() {
            // Times hardly compress, and trying would cost more than recording them did.
            self.chunks.store(kind::EVENTS, &parts)
        } else {
            self.chunks.compress(kind::EVENTS, &parts)
        };
        buffer.clear();
        written
    }

    pub fn counts(&mut self, counts: &Counts) -> io::Result<()> {
        self.chunks.compress(kind::COUNTS, &[&encode(counts)?])
    }

    pub fn input(&mut self, input: &Input) -> io::Result<()> {
        self.chunks
            .compress(kind::INPUT, &[&encode(input)?, &input.bytes])
    }

    /// Like [`Self::input`], but spends no time on compression.
    pub fn input_uncompressed(&mut self, input: &Input) -> io::Result<()> {
        self.chunks
            .store(kind::INPUT, &[&encode(input)?, &input.bytes])
    }

    pub(crate) fn surroundings(&mut self, surroundings: &Surroundings) -> io::Result<()> {
        self.chunks
            .store(kind::SURROUNDINGS, &[&encode(surroundings)?])
    }

    pub(crate) fn fingerprint(&mut self, fingerprint: &Fingerprint) -> io::Result<()> {
        self.chunks
            .compress(kind::FINGERPRINT, &[&fingerprint.encode()?])
    }

    pub fn note(&mut self, note: &Note) -> io::Result<()> {
        self.chunks.store(kind::NOTE, &[&encode(note)?])
    }

    #[doc(hidden)]
    pub fn failure(&mut self, failure: &Failure) -> io::Result<()> {
        self.chunks.compress(kind::FAILURE, &[&encode(failure)?])
    }

    #[doc(hidden)]
    pub fn conclusion(&mut self, conclusion: &Conclusion) -> io::Result<()> {
        match conclusion.bounds {
            Some(_) => self
                .chunks
                .compress(kind::CONCLUSION, &[&encode(conclusion)?]),
            None => self.chunks.store(kind::CONCLUSION, &[&encode(conclusion)?]),
        }
    }

    /// Marks the trace as complete. Children that outlive the program may still add to it.
    pub fn end(&mut self, end: &End) -> io::Result<()> {
        self.chunks.store(kind::END, &[&encode(end)?])
    }

    pub fn into_inner(self) -> W {
        self.chunks.into_inner()
    }
}
