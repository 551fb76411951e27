//! Reads how a run ended and what it depended on, and writes its trace anew for another build.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, BufWriter};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::chunk::{ChunkReader, MAX_PAYLOAD, kind};
use super::error::{Fault, FormatError};
use super::events::{Event, EventBuffer, Events, MAX_EVENTS_PAYLOAD};
use super::fingerprint::Fingerprint;
use super::module::EncodedTable;
use super::outline::{EncodedOutline, Tallies};
use super::reader::{MALFORMED, read_input, read_run, read_value};
use super::run::{Counts, End, Input, Run};
use super::test::{Conclusion, Origin};
use super::writer::TraceWriter;

/// A trace without its events, counts and inputs. All its checksums are right.
pub struct Abstract {
    pub path: PathBuf,
    pub run: Run,
    pub origin: Option<Origin>,
    pub end: Option<End>,
    pub conclusion: Option<Conclusion>,
    pub has_failures: bool,
    pub fingerprint: Option<Fingerprint>,
}

impl Abstract {
    pub fn read(path: &Path) -> Result<Self, FormatError> {
        let read = || {
            let mut chunks = open(path)?;
            let (run, origin) = read_run(&mut chunks)?;
            let (end, conclusion, has_failures, fingerprint) = Default::default();
            let path = path.to_owned();
            let mut it = Self {
                path,
                run,
                origin,
                end,
                conclusion,
                has_failures,
                fingerprint,
            };
            while let Some(header) = chunks.header()? {
                it.has_failures |= header.kind == kind::FAILURE;
                match header.kind {
                    kind::END => it.end = Some(read_value(&mut chunks, &header)?),
                    kind::CONCLUSION => it.conclusion = Some(read_value(&mut chunks, &header)?),
                    kind::FINGERPRINT => {
                        it.fingerprint =
                            Fingerprint::decode(&chunks.payload(&header, MAX_PAYLOAD)?);
                    }
                    _ => chunks.skip(&header)?,
                }
            }
            Ok(it)
        };
        read().map_err(|fault| FormatError {
            path: path.into(),
            fault,
        })
    }
}

fn open(path: &Path) -> Result<ChunkReader<BufReader<File>>, Fault> {
    ChunkReader::new(BufReader::with_capacity(1 << 16, File::open(path)?))
}

/// What the same run would have recorded of another build.
pub(crate) struct Successor<'a> {
    /// The old checkout, and the new one.
    pub moved: [&'a Path; 2],
    /// The path, the build id, the table and the outline of each.
    pub modules: Vec<(
        PathBuf,
        &'a [u8],
        &'a EncodedTable,
        Option<&'a EncodedOutline>,
    )>,
    /// The new number of each function that it called.
    pub functions: FxHashMap<u32, u32>,
    pub counts: Counts,
    pub tallies: Vec<Tallies>,
    pub fingerprint: Fingerprint,
}

impl Successor<'_> {
    /// Takes the place of the trace at `path`, whole or not at all.
    pub(crate) fn replace(&self, path: &Path) -> Result<(), Fault> {
        let mut chunks = open(path)?;
        let (mut run, mut origin) = read_run(&mut chunks)?;
        self.move_run(&mut run, origin.as_mut());
        let file = tempfile::NamedTempFile::with_prefix_in(".carried-", path.with_file_name(""))?;
        file.as_file()
            .set_permissions(path.metadata()?.permissions())?;
        let mut out = TraceWriter::start(BufWriter::new(file.as_file()), &run, origin.as_ref())?;
        let keeps_numbers = self.functions.iter().all(|(old, new)| old == new);
        let mut modules = self.modules.iter();
        while let Some(header) = chunks.header()? {
            match header.kind {
                kind::OUTLINE | kind::COUNTS | kind::TALLIES | kind::FINGERPRINT => {
                    chunks.skip(&header)?
                }
                kind::MODULE => {
                    chunks.skip(&header)?;
                    let (path, id, table, outline) =
                        modules.next().ok_or(chunks.damaged(MALFORMED))?;
                    outline.iter().try_for_each(|it| out.outline(it))?;
                    out.module(path, id, table)?;
                }
                kind::EVENTS if !keeps_numbers => {
                    let events = Events::decode(chunks.payload(&header, MAX_EVENTS_PAYLOAD)?);
                    let renumbered = events.and_then(|it| self.renumber(&it, run.has_times));
                    out.events(&mut renumbered.ok_or(chunks.damaged(MALFORMED))?)?;
                }
                kind::INPUT if self.moved[0] != self.moved[1] => {
                    let input = read_input(&mut chunks, &header)?;
                    let path = self.move_word(input.path.into()).into();
                    out.input(&Input { path, ..input })?;
                }
                _ => out.chunks.copy(&header, &chunks.stored(&header)?)?,
            }
        }
        self.tallies.iter().try_for_each(|it| out.tallies(it))?;
        out.counts(&self.counts)?;
        out.fingerprint(&self.fingerprint)?;
        drop(out);
        file.persist(path).map_err(io::Error::from)?;
        Ok(())
    }

    fn renumber(&self, events: &Events, is_timed: bool) -> Option<EventBuffer> {
        let mut buffer = EventBuffer::new(events.task, is_timed);
        for (event, time) in events.timed() {
            match event {
                Event::Enter(old) => buffer.enter(*self.functions.get(&old)?, time.unwrap_or(0)),
                Event::Exit => buffer.exit(time.unwrap_or(0)),
            }
        }
        Some(buffer)
    }

    fn move_run(&self, run: &mut Run, origin: Option<&mut Origin>) {
        // It now stands for a run of the build that is there at this time.
        run.started = SystemTime::now();
        let mut paths = vec![&mut run.program, &mut run.working_folder];
        let mut words = Vec::from_iter(&mut run.arguments);
        if let Some(origin) = origin {
            paths.extend([&mut origin.folder, &mut origin.project]);
            words.extend(&mut origin.command);
        }
        words.extend(paths.into_iter().map(PathBuf::as_mut_os_string));
        words
            .into_iter()
            .for_each(|word| *word = self.move_word(std::mem::take(word)));
    }

    fn move_word(&self, word: OsString) -> OsString {
        let [old, new] = self.moved.map(|it| it.as_os_str().as_encoded_bytes());
        let mut bytes = word.into_vec();
        if let Some(start) = memchr::memmem::find(&bytes, old)
            && bytes
                .get(start + old.len())
                .is_none_or(|&next| next == b'/')
        {
            bytes.splice(start..start + old.len(), new.iter().copied());
        }
        OsString::from_vec(bytes)
    }
}
