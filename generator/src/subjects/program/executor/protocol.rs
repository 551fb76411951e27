//! The addresses and layouts that we share with `harness/server.c`.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pathlode_binary::address::ProcessAddress;
use pathlode_tracer::format::InputKind;
use pathlode_tracer::process::Registers;

use crate::feedback::End;
use crate::subjects::program::ProgramInput;
use crate::sys::SharedMemory;

pub(super) const CODE: Range<u64> = 0x2100_0000_0000..0x2100_0001_0000;
/// The server's variables, and its two stacks.
pub(super) const STATE: Range<u64> = 0x2100_0010_0000..0x2100_001c_0000;
pub(super) const BATCH: u64 = 0x2100_0020_0000;

/// The descriptors of the requests, the replies and /dev/null, from this one up.
pub(super) const FIRST_DESCRIPTOR: u64 = 1000;
pub(super) const MAX_JOBS: usize = 64;
pub(super) const MAX_REGIONS: usize = 128;
const FILTER_WORDS: usize = 512;
/// As much as Linux allows for the arguments of one process by default.
const TEXT_BYTES: usize = 2 << 20;

/// Memory that must be put back after each run.
pub(super) struct Region {
    pub range: Range<u64>,
    pub is_anonymous: bool,
}

/// The start of the server's `struct state`.
pub(super) struct Snapshot<'a> {
    pub registers: Registers,
    pub begin_run: ProcessAddress,
    /// Whether the program is at its entry point, so that each job can bring its own arguments.
    pub takes_arguments: bool,
    /// None if every job must be forked.
    pub regions: &'a [Region],
    pub filter: &'a [u64],
    pub folder: &'a Path,
}

impl Snapshot<'_> {
    pub(super) fn encode(&self) -> Vec<u8> {
        let r = &self.registers;
        let folder = [self.folder.as_os_str().as_bytes(), b"/"].concat();
        let mut words = vec![r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rdi];
        words.extend([
            r.rsi, r.rbp, r.rbx, r.rdx, r.rax, r.rcx, r.rsp, r.rip, r.eflags,
        ]);
        words.extend([self.begin_run.0, self.takes_arguments.into()]);
        words.extend(
            [self.regions.len(), self.filter.len(), folder.len()].map(|count| count as u64),
        );
        let filter_start = words.len() + 3 * MAX_REGIONS;
        for region in self.regions {
            words.extend([
                region.range.start,
                region.range.end,
                region.is_anonymous.into(),
            ]);
        }
        words.resize(filter_start, 0);
        words.extend(self.filter);
        words.resize(filter_start + FILTER_WORDS, 0);
        words
            .into_iter()
            .flat_map(u64::to_le_bytes)
            .chain(folder)
            .collect()
    }
}

/// The 32-bit fields of `struct batch`.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Count = 0,
    /// The job that is running; after the reply, how many are done.
    Next = 1,
    RunsBegun = 2,
    HasStrays = 5,
}

const HEADER_WORDS: usize = 8;
const JOB_WORDS: usize = 8;
const TEXT_START: usize = 4 * (HEADER_WORDS + MAX_JOBS * JOB_WORDS);
const CHANGED_FILES: u32 = 1;
const FORKED: u32 = 2;
const SPAWNS: u32 = 4;

/// What the server says of one job.
pub(super) struct Report {
    pub end: End,
    /// Its position among the runs in the probes' log.
    pub run: usize,
    pub changed_files: bool,
    /// It ran in a process of its own; for a job that is not done, that it must.
    pub forked: bool,
    /// That was because it starts another process.
    pub spawns: bool,
}

/// The jobs of one request, and their results.
pub(super) struct Batch {
    pub memory: SharedMemory,
    text_used: usize,
}

impl Batch {
    pub(super) const BYTES: usize = (TEXT_START + TEXT_BYTES).next_multiple_of(4096);

    pub(super) fn new() -> std::io::Result<Self> {
        Ok(Self {
            memory: SharedMemory::new(Self::BYTES)?,
            text_used: 0,
        })
    }

    pub(super) fn clear(&mut self) {
        for field in [Field::Count, Field::Next, Field::RunsBegun] {
            self.set(field as usize, 0);
        }
        self.text_used = 0;
    }

    /// Adds a job, unless there is no room for it.
    pub(super) fn push(&mut self, input: &ProgramInput, must_fork: bool) -> bool {
        let (count, start) = (self.get(Field::Count), self.text_used);
        let bytes: usize = input
            .arguments
            .iter()
            .map(|argument| argument.len() + 1)
            .sum();
        if count >= MAX_JOBS || start + bytes > TEXT_BYTES {
            return false;
        }
        for argument in input.arguments.iter() {
            let text = &mut self.memory.bytes_mut()[TEXT_START + self.text_used..];
            text[..argument.len()].copy_from_slice(argument.as_bytes());
            text[argument.len()] = 0;
            self.text_used += argument.len() + 1;
        }
        let stdin_kind = match input.stdin().map(|part| part.about.kind) {
            None => 0,
            Some(InputKind::StdinPipe) => 2,
            Some(_) => 1,
        };
        let effects = if must_fork { FORKED } else { 0 };
        let job = [
            input.arguments.len() as u32,
            start as u32,
            bytes as u32,
            stdin_kind,
            0,
            u32::MAX,
            effects,
        ];
        for (word, value) in job.into_iter().enumerate() {
            self.set(HEADER_WORDS + count * JOB_WORDS + word, value);
        }
        self.set(Field::Count as usize, count as u32 + 1);
        true
    }

    pub(super) fn get(&self, field: Field) -> usize {
        self.word(field as usize) as usize
    }

    pub(super) fn report(&self, job: usize) -> Report {
        let [status, run, effects] =
            [4, 5, 6].map(|word| self.word(HEADER_WORDS + job * JOB_WORDS + word));
        let status = status as i32;
        Report {
            end: if libc::WIFEXITED(status) {
                End::Exited(libc::WEXITSTATUS(status))
            } else {
                End::Crashed(libc::WTERMSIG(status))
            },
            run: run as usize,
            changed_files: effects & CHANGED_FILES != 0,
            forked: effects & FORKED != 0,
            spawns: effects & SPAWNS != 0,
        }
    }

    fn word(&self, index: usize) -> u32 {
        u32::from_le_bytes(self.memory.bytes().as_chunks().0[index])
    }

    fn set(&mut self, index: usize, value: u32) {
        self.memory.bytes_mut().as_chunks_mut().0[index] = value.to_le_bytes();
    }
}
