//! Keeps as much of stdin as the program has read, and never reads from a pipe itself.

use std::fs::{File, Metadata};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use pathlode_binary::address::ProcessAddress;

use super::calls::Access;
use super::{Store, Watch, files};
use crate::format::{Input, InputKind};
use crate::process::{Memory, Registers, Thread};

/// The size of the pieces in which stdin goes to the trace.
const PIECE: usize = 1 << 20;

pub(super) struct Stdin {
    metadata: Metadata,
    source: Source,
    /// What has been read and not yet sent; `None` until the first read.
    pending: Option<Vec<u8>>,
    is_cut_off: bool,
}

enum Source {
    /// Opened a second time, so that reading it leaves the program's offset alone.
    File {
        file: File,
        kept_to: u64,
    },
    Pipe,
    /// A terminal or another device.
    Device,
}

impl Stdin {
    /// `None` if it is closed or `/dev/null`, which is what a replay gets anyway.
    pub(super) fn of(program: Thread) -> Option<Self> {
        let path = program.proc_path("fd/0");
        let metadata = path.metadata().ok()?;
        let kind = metadata.file_type();
        let source = if kind.is_fifo() || kind.is_socket() {
            Source::Pipe
        } else if let Some(file) = kind.is_file().then(|| files::open(&path).ok()).flatten() {
            Source::File {
                file,
                kept_to: offset(program, 0)?,
            }
        } else if Path::new("/dev/null")
            .metadata()
            .is_ok_and(|null| null.rdev() == metadata.rdev())
        {
            return None;
        } else {
            Source::Device
        };
        Some(Self {
            metadata,
            source,
            pending: None,
            is_cut_off: false,
        })
    }

    pub(super) fn before(
        &mut self,
        thread: Thread,
        memory: &Memory,
        descriptor: i32,
        access: Access,
        registers: &Registers,
        store: &mut Store,
    ) -> Watch {
        if self.is_cut_off || !access.happens(registers) || !self.is(thread, descriptor) {
            return Watch::Nothing;
        }
        match (&self.source, access) {
            (Source::Pipe, Access::Read | Access::ReadVector) => return Watch::ThisCall,
            (Source::Pipe, Access::Duplicate) => return Watch::AllCalls,
            (Source::Pipe, Access::Other) => {
                store.leave_out("it took stdin from a pipe without reading it into memory")
            }
            (Source::File { .. }, Access::Read | Access::ReadVector) => {
                let buffers = access.buffers(memory, registers).into_iter();
                let start = offset(thread, descriptor).unwrap_or(u64::MAX);
                self.keep_file_to(
                    buffers.fold(start, |end, (_, length)| end.saturating_add(length)),
                    store,
                );
            }
            (Source::File { .. }, _) => self.keep_file_to(u64::MAX, store),
            (Source::Device, Access::Duplicate) => {}
            (Source::Device, _) => store
                .leave_out("it read stdin from a terminal or a device, which is never recorded"),
        }
        Watch::Nothing
    }

    /// After a read from the pipe has put `length` bytes into `buffers`.
    pub(super) fn received(
        &mut self,
        memory: &Memory,
        buffers: &[(ProcessAddress, u64)],
        mut length: u64,
        store: &mut Store,
    ) {
        for &(address, room) in buffers {
            let part = room.min(length);
            length -= part;
            self.append(part, store, |bytes| memory.read(address, bytes).is_ok());
        }
    }

    pub(super) fn flush(&mut self, store: &mut Store) {
        if let Some(bytes) = self.pending.take() {
            let kind = if matches!(self.source, Source::Pipe) {
                InputKind::StdinPipe
            } else {
                InputKind::StdinFile
            };
            store.keep(Input {
                bytes,
                ..files::input(kind, PathBuf::new(), &self.metadata)
            });
        }
    }

    fn keep_file_to(&mut self, end: u64, store: &mut Store) {
        let Source::File { file, kept_to } = &mut self.source else {
            return;
        };
        let start = *kept_to;
        *kept_to = end.min(self.metadata.len()).max(start);
        let (length, copy) = (*kept_to - start, file.try_clone());
        self.append(length, store, |bytes| {
            copy.and_then(|mut file| {
                file.seek(SeekFrom::Start(start))
                    .and_then(|_| file.read_exact(bytes))
            })
            .is_ok()
        });
    }

    fn append(&mut self, length: u64, store: &mut Store, fill: impl FnOnce(&mut [u8]) -> bool) {
        self.is_cut_off = self.is_cut_off || !store.reserve(length, "the rest of stdin");
        if self.is_cut_off {
            return;
        }
        let pending = self.pending.get_or_insert_default();
        let start = pending.len();
        pending.resize(start + length as usize, 0);
        if !fill(&mut pending[start..]) {
            store.leave_out("stdin changed while it was read");
        }
        if pending.len() >= PIECE {
            self.flush(store);
        }
    }

    /// A child may have another file as its descriptor 0.
    fn is(&self, thread: Thread, descriptor: i32) -> bool {
        let found = thread.proc_path(format_args!("fd/{descriptor}")).metadata();
        found.is_ok_and(|found| {
            (found.dev(), found.ino()) == (self.metadata.dev(), self.metadata.ino())
        })
    }
}

fn offset(thread: Thread, descriptor: i32) -> Option<u64> {
    thread
        .proc_field(format_args!("fdinfo/{descriptor}"), "pos:")
        .ok()?
        .parse()
        .ok()
}
