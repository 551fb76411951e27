//! Finds where the input's bytes enter the process: by `read` and `mmap`, and through stdio.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use pathlode_binary::libc;
use pathlode_tracer::process::Registers;
use rustc_hash::FxHashMap;

use super::memory::Shadow;
use crate::{Term, Terms};

/// Later bytes of a source stay concrete.
const SYMBOLIC_BYTES: usize = 1 << 14;
const READ: u64 = 0;
const MMAP: u64 = 9;
const PREAD: u64 = 17;
/// Where glibc's `FILE` keeps `_IO_read_ptr`, `_IO_read_end` and `_fileno`.
const FILE_FIELDS: [(u64, u8); 3] = [(8, 8), (16, 8), (112, 4)];

/// One part of the input.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// From the process's working folder. Stdin has none.
    pub path: Option<&'a Path>,
    pub bytes: &'a [u8],
}

pub(super) struct Streams<'a> {
    terms: &'a Terms,
    sources: &'a [Source<'a>],
    variables: FxHashMap<(usize, usize), Term>,
    /// The device and inode of each source, once the process has first read anything.
    identities: Vec<Option<(u64, u64)>>,
    /// For each descriptor that has read a source, which one, and up to where.
    descriptors: FxHashMap<u64, (usize, usize)>,
    /// How many bytes `getchar` has delivered.
    characters: usize,
}

impl<'a> Streams<'a> {
    pub(super) fn new(terms: &'a Terms, sources: &'a [Source<'a>]) -> Self {
        Streams {
            terms,
            sources,
            variables: FxHashMap::default(),
            identities: Vec::new(),
            descriptors: FxHashMap::default(),
            characters: 0,
        }
    }

    /// The source and the offset of each variable.
    pub(super) fn variables(self) -> FxHashMap<Term, (usize, usize)> {
        self.variables
            .into_iter()
            .map(|(place, variable)| (variable, place))
            .collect()
    }

    fn byte(&mut self, source: usize, offset: usize) -> Option<Term> {
        let value = *self.sources[source]
            .bytes
            .get(offset)
            .filter(|_| offset < SYMBOLIC_BYTES)?;
        Some(
            *self
                .variables
                .entry((source, offset))
                .or_insert_with(|| self.terms.sampled_variable(8, value.into())),
        )
    }

    pub(super) fn mark(
        &mut self,
        memory: &mut Shadow,
        address: u64,
        source: usize,
        offsets: std::ops::Range<usize>,
    ) {
        let bytes = offsets.map_while(|offset| self.byte(source, offset));
        (address..)
            .zip(bytes)
            .for_each(|(address, byte)| memory.mark(address, byte));
    }

    /// Which source a descriptor is open on, and its position unless that is a pipe.
    fn identify(&mut self, memory: &Shadow, descriptor: u64) -> Option<(usize, Option<usize>)> {
        let thread = memory.tracee.thread();
        let identity = |path: &Path| {
            std::fs::metadata(path)
                .ok()
                .map(|metadata| (metadata.dev(), metadata.ino()))
        };
        if self.identities.is_empty() {
            let place = |source: &Source| {
                source.path.map_or(thread.proc_path("fd/0"), |path| {
                    thread.proc_path("cwd").join(path)
                })
            };
            self.identities = self
                .sources
                .iter()
                .map(|source| identity(&place(source)))
                .collect();
        }
        let open = std::fs::metadata(thread.proc_path(format!("fd/{descriptor}"))).ok()?;
        let source = self
            .identities
            .iter()
            .position(|&known| known == Some((open.dev(), open.ino())))?;
        let position = || {
            thread
                .proc_field(format!("fdinfo/{descriptor}"), "pos:")
                .ok()?
                .parse()
                .ok()
        };
        Some((source, open.is_file().then(position).flatten()))
    }

    pub(super) fn after_syscall(&mut self, memory: &mut Shadow, registers: &Registers) {
        let (number, result) = (registers.orig_rax, registers.rax);
        let descriptor = if number == MMAP {
            registers.r8
        } else {
            registers.rdi
        } as u32;
        let is_input = matches!(number, READ | PREAD | MMAP) && result as i64 > 0;
        let Some((source, position)) = is_input
            .then(|| self.identify(memory, descriptor.into()))
            .flatten()
        else {
            return;
        };
        let (address, start, length) = match number {
            MMAP => (result, registers.r9 as usize, registers.rsi as usize),
            PREAD => (registers.rsi, registers.r10 as usize, result as usize),
            _ => {
                let earlier = self
                    .descriptors
                    .get(&descriptor.into())
                    .map_or(0, |known| known.1);
                let end = position.unwrap_or(earlier + result as usize);
                self.descriptors.insert(descriptor.into(), (source, end));
                (
                    registers.rsi,
                    end.saturating_sub(result as usize),
                    result as usize,
                )
            }
        };
        self.mark(memory, address, source, start..start.saturating_add(length));
    }

    /// The source that a `FILE` reads, and how much of it has been taken.
    fn position(&self, memory: &mut Shadow, file: u64) -> Option<(usize, usize)> {
        let [next, end, descriptor] = FILE_FIELDS
            .map(|(offset, bytes)| memory.read(file.wrapping_add(offset), bytes)?.value());
        let &(source, read) = self.descriptors.get(&descriptor?)?;
        Some((source, read.checked_sub(end?.wrapping_sub(next?) as usize)?))
    }

    /// Marks what a function of stdio has delivered. Gives its result, if that is a byte of the input.
    pub(super) fn after_call(
        &mut self,
        memory: &mut Shadow,
        name: &str,
        arguments: [u64; 6],
        result: u64,
    ) -> Option<Term> {
        let [a, b, c, d, e, _] = arguments;
        let (is_checked, name) = (name.ends_with("_chk"), libc::plain_name(name));
        let (address, length, file) = match name {
            "getc" | "fgetc" | "_IO_getc" | "__uflow" => {
                let (source, end) = self.position(memory, a)?;
                return self.character(source, end.checked_sub(1)?, result);
            }
            "getchar" => {
                self.characters += 1;
                return self.character(self.descriptors.get(&0)?.0, self.characters - 1, result);
            }
            "fread" if is_checked => (a, result.wrapping_mul(c), e),
            "fread" => (a, result.wrapping_mul(b), d),
            "fgets" if result != 0 => {
                let length = (0..).find(|&offset| {
                    memory
                        .read(a + offset, 1)
                        .is_none_or(|byte| self.terms.sample(byte) == 0)
                })?;
                (a, length, if is_checked { d } else { c })
            }
            "getline" => (memory.read(a, 8)?.value()?, result, c),
            "getdelim" | "__getdelim" => (memory.read(a, 8)?.value()?, result, d),
            _ => return None,
        };
        let (source, end) = self.position(memory, file)?;
        self.mark(
            memory,
            address,
            source,
            end.checked_sub(length as usize)?..end,
        );
        None
    }

    fn character(&mut self, source: usize, offset: usize, result: u64) -> Option<Term> {
        let byte = self
            .byte(source, offset)
            .filter(|&byte| self.terms.sample(byte) == u64::from(result as u32))?;
        Some(self.terms.zext(byte, 64))
    }
}
