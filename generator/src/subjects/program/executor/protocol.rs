//! What we tell `harness/server.c`, and what it answers.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pathlode_binary::address::ProcessAddress;
use pathlode_tracer::faults::FAULTS;
use pathlode_tracer::format::InputKind;
use pathlode_tracer::process::Registers;

use crate::feedback::End;
use crate::instrument::harness::server::*;
use crate::instrument::harness::{put_array, put_quads, put_words, word};
use crate::subjects::program::ProgramInput;
use crate::sys::SharedMemory;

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
    /// The descriptors of the requests, the replies and /dev/null, from this one up.
    pub first_descriptor: u64,
}

impl Snapshot<'_> {
    pub(super) fn encode(&self) -> Vec<u8> {
        let r = &self.registers;
        let folder = [self.folder.as_os_str().as_bytes(), b"/"].concat();
        let registers = [
            r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rdi, r.rsi, r.rbp, r.rbx,
            r.rdx, r.rax, r.rcx, r.rsp, r.rip, r.eflags,
        ];
        let fields = [
            (STATE_BEGIN_RUN, self.begin_run.0),
            (STATE_TAKES_ARGUMENTS, self.takes_arguments.into()),
            (STATE_REGION_COUNT, self.regions.len() as u64),
            (STATE_FILTER_LENGTH, self.filter.len() as u64),
            (STATE_FIRST_DESCRIPTOR, self.first_descriptor),
            (STATE_FOLDER_LENGTH, folder.len() as u64),
        ];
        let mut state = [vec![0; STATE_FOLDER], folder].concat();
        put_quads(&mut state, &fields);
        put_array(&mut state, STATE_REGISTERS, &registers);
        put_array(&mut state[STATE_FILTER..][..8 * MAX_FILTER], 0, self.filter);
        let places = state[STATE_REGIONS..].chunks_mut(REGION_BYTES);
        for (place, region) in places.zip(self.regions) {
            let fields = [
                (REGION_START, region.range.start),
                (REGION_END, region.range.end),
                (REGION_IS_ANONYMOUS, region.is_anonymous.into()),
            ];
            put_quads(place, &fields);
        }
        state
    }
}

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
    pub(super) const BYTES: usize = (BATCH_TEXT + TEXT_BYTES).next_multiple_of(4096);

    pub(super) fn new() -> std::io::Result<Self> {
        Ok(Self {
            memory: SharedMemory::new(Self::BYTES)?,
            text_used: 0,
        })
    }

    pub(super) fn clear(&mut self) {
        let counts = [BATCH_COUNT, BATCH_NEXT, BATCH_RUNS_BEGUN];
        put_words(self.memory.bytes_mut(), &counts.map(|field| (field, 0)));
        self.text_used = 0;
    }

    /// Adds a job, unless there is no room for it.
    pub(super) fn push(&mut self, input: &ProgramInput, must_fork: bool) -> bool {
        let (count, start) = (self.get(BATCH_COUNT), self.text_used);
        let mut variables = input.surroundings.assignments();
        if !input.surroundings.faults.is_empty() {
            variables.push(format!("{FAULTS}={}", input.surroundings.fault_words()).into());
        }
        let words = || input.arguments.iter().chain(&variables);
        let bytes: usize = words().map(|word| word.len() + 1).sum();
        // The loader has read its own variables before any snapshot.
        let is_too_late = variables.iter().any(|it| it.as_bytes().starts_with(b"LD_"));
        if count >= MAX_JOBS
            || start + bytes > TEXT_BYTES
            || variables.len() > MAX_VARIABLES
            || is_too_late
        {
            return false;
        }
        for word in words() {
            let text = &mut self.memory.bytes_mut()[BATCH_TEXT + self.text_used..];
            text[..word.len()].copy_from_slice(word.as_bytes());
            text[word.len()] = 0;
            self.text_used += word.len() + 1;
        }
        let stdin_kind = match input.stdin().map(|part| part.about.kind) {
            None => NO_STDIN,
            Some(InputKind::StdinPipe) => STDIN_PIPE,
            Some(_) => STDIN_FILE,
        };
        let job = [
            (JOB_ARGUMENTS, input.arguments.len() as u32),
            (JOB_VARIABLES, variables.len() as u32),
            (JOB_TEXT_START, start as u32),
            (JOB_TEXT_BYTES, bytes as u32),
            (JOB_STDIN_KIND, stdin_kind),
            (JOB_STATUS, 0),
            (JOB_RUN, u32::MAX),
            (JOB_EFFECTS, if must_fork { FORKED } else { 0 }),
        ];
        let memory = self.memory.bytes_mut();
        put_words(&mut memory[BATCH_JOBS + count * JOB_BYTES..], &job);
        put_words(memory, &[(BATCH_COUNT, count as u32 + 1)]);
        true
    }

    /// The field of `struct batch` at this offset.
    pub(super) fn get(&self, field: usize) -> usize {
        word(self.memory.bytes(), field) as usize
    }

    pub(super) fn report(&self, job: usize) -> Report {
        let job = &self.memory.bytes()[BATCH_JOBS + job * JOB_BYTES..];
        let (status, effects) = (word(job, JOB_STATUS) as i32, word(job, JOB_EFFECTS));
        Report {
            end: if libc::WIFEXITED(status) {
                End::Exited(libc::WEXITSTATUS(status))
            } else {
                End::Crashed(libc::WTERMSIG(status))
            },
            run: word(job, JOB_RUN) as usize,
            changed_files: effects & CHANGED_FILES != 0,
            forked: effects & FORKED != 0,
            spawns: effects & SPAWNS != 0,
        }
    }
}
