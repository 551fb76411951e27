//! Answers the breakpoints on a runtime's hooks, and turns what they show into failures.

use std::io;

use pathlode_binary::address::ProcessAddress;

use super::Follower;
use super::space::{Breakpoint, Space};
use crate::failure::{Hook, UNNAMED, from_summary, is_runtime_source};
use crate::format::{Failure, Frame, Status, Tool};
use crate::process::{Mapping, Registers, Resume, Stopped, Thread, Unwinder};
use crate::rewrite::{INT3, NOP};

/// How many frames are walked, and how many reports of one task are kept.
const MAX_FRAMES: usize = 128;
const MAX_REPORTS: usize = 256;
/// So much of a panicking thread's stack is copied.
const STACK_COPIED: usize = 128 << 10;
/// Panics nest only through destructors. More are open only if a catch was not seen.
const MAX_PANICS: usize = 8;
const PANICKED: u8 = 101;

/// What the hooks have shown of one task.
#[derive(Default)]
pub(super) struct Failures {
    found: Vec<Failure>,
    /// Those that have not been caught, outermost first.
    panics: Vec<Panic>,
}

/// Most panics are caught, so the stack is only copied, and is unwound if that turns out wrong.
struct Panic {
    registers: Registers,
    stack: Vec<u8>,
    mappings: Vec<Mapping>,
    is_raised: bool,
}

impl Failures {
    /// A report passes several hooks, of which only some name its kind.
    fn add(&mut self, failure: Failure) {
        let is_same =
            |last: &mut Failure| (last.tool, &last.stack) == (failure.tool, &failure.stack);
        match self
            .found
            .last_mut()
            .and_then(|last| is_same(last).then_some(last))
        {
            Some(last) if last.kind == UNNAMED => *last = failure,
            Some(last) if failure.kind == UNNAMED || failure.kind == last.kind => {}
            _ => self.found.push(failure),
        }
    }

    /// The failures of a task that is no longer followed. `status` is how it ended, if it did.
    pub(super) fn finish(mut self, space: &Space, status: Option<Status>) -> Vec<Failure> {
        // The panic aborted, or the program's panic hook or a destructor called `exit`.
        let is_fatal = |panic: &&Panic| match status {
            Some(Status::Signalled(signal)) => {
                [libc::SIGABRT, libc::SIGILL].contains(&signal.into())
            }
            Some(Status::Exited(PANICKED)) => true,
            Some(Status::Exited(1..)) => !panic.is_raised || space.hook(Hook::Catch).is_some(),
            _ => false,
        };
        let fatal = self.panics.first().filter(is_fatal);
        self.found.extend(fatal.map(|panic| panic.failure(space)));
        self.found
    }
}

impl Panic {
    fn failure(&self, space: &Space) -> Failure {
        let word = |address: ProcessAddress| {
            let rest = self
                .stack
                .get(address.0.checked_sub(self.registers.rsp)? as usize..)?;
            rest.first_chunk().copied().map(u64::from_le_bytes)
        };
        Failure {
            tool: Tool::Rust,
            kind: "panic".into(),
            stack: own_frames(space, &self.mappings, &self.registers, word),
        }
    }
}

impl Follower<'_> {
    /// Notes what `breakpoint` shows, and takes the thread past it. `at` is the thread before it.
    pub(super) fn hook_entered(
        &mut self,
        thread: Thread,
        space: &mut Space,
        breakpoint: &Breakpoint,
        at: Registers,
    ) -> io::Result<()> {
        let Some(task) = self.tasks.get_mut(&thread) else {
            return Ok(());
        };
        let (failures, memory, stops) = (&mut task.failures, &space.memory, &mut self.stops);
        let mut stopped = Stopped {
            thread,
            memory,
            stops,
        };
        let text = |address| {
            Some(
                memory
                    .read_path(ProcessAddress(address))?
                    .display()
                    .to_string(),
            )
        };
        let shown = Registers {
            rip: breakpoint.function.0,
            ..at
        };
        let is_main = thread == task.process;
        let mut report = None;
        match breakpoint.hook {
            Hook::Summary => report = text(at.rdi).as_deref().and_then(from_summary),
            Hook::Report(tool) => {
                let is_ubsan = tool == Tool::UndefinedBehaviorSanitizer;
                let namer = space.hook(Hook::UbsanKind).filter(|_| is_ubsan);
                let kind = namer.map(|namer| stopped.ask(&at, namer)).transpose()?;
                let (kind, stack) = (kind.and_then(text).unwrap_or(UNNAMED.into()), Vec::new());
                report = Some(Failure { tool, kind, stack });
            }
            Hook::Raise
                if let Some(panic) = failures.panics.last_mut()
                    && !panic.is_raised =>
            {
                panic.is_raised = true;
            }
            Hook::Panic | Hook::Raise if failures.panics.len() < MAX_PANICS => {
                failures.panics.push(Panic {
                    registers: shown,
                    stack: memory.read_some(ProcessAddress(at.rsp), STACK_COPIED),
                    mappings: thread.mappings()?,
                    is_raised: breakpoint.hook == Hook::Raise,
                });
            }
            Hook::Catch => {
                // Rust's runtime catches what leaves `main`, and then exits with 101.
                let has_left_main = is_main && space.rust_main.is_some_and(|main| at.rsp >= main);
                let fatal = failures.panics.pop().filter(|_| has_left_main);
                failures
                    .found
                    .extend(fatal.map(|panic| panic.failure(space)));
            }
            Hook::AsksForDebugger => {
                let (rip, rsp) = (memory.read_word(ProcessAddress(at.rsp))?, at.rsp + 8);
                return thread.set_registers(&Registers {
                    rip,
                    rsp,
                    rax: 0,
                    ..at
                });
            }
            Hook::RustMain if is_main => {
                space.rust_main.get_or_insert(at.rsp);
                // Every new thread would stop there too, perhaps with SIGTRAP blocked.
                for done in space
                    .breakpoints
                    .iter()
                    .filter(|b| b.hook == Hook::RustMain)
                {
                    memory.write(done.address, &[done.original])?;
                }
                return thread.set_registers(&at);
            }
            _ => {}
        }
        if let Some(report) = report.filter(|_| failures.found.len() < MAX_REPORTS) {
            let word = |address| memory.read_word(address).ok();
            let stack = own_frames(space, &thread.mappings()?, &shown, word);
            failures.add(Failure { stack, ..report });
        }
        if breakpoint.original == NOP {
            return thread.set_registers(&Registers {
                rip: at.rip + 1,
                ..at
            });
        }
        memory.write(breakpoint.address, &[breakpoint.original])?;
        let stepped = stopped.run_from(&at, Resume::OneInstruction);
        memory.write(breakpoint.address, &[INT3]).and(stepped)
    }
}

fn own_frames(
    space: &Space,
    mappings: &[Mapping],
    registers: &Registers,
    word: impl Fn(ProcessAddress) -> Option<u64>,
) -> Vec<Frame> {
    let unwinder = Unwinder::new(mappings, word);
    let frames = unwinder.frames(registers).take(MAX_FRAMES);
    let own = frames.filter_map(|(bias, frame)| {
        let loaded = space.loaded.iter().find(|own| own.place.bias == bias)?;
        let binary = loaded.prepared.binary(frame.elf.path())?;
        let function = binary.function(binary.function_at(frame.address)?);
        let location =
            crate::failure::blamed_line(binary, frame.address).unwrap_or(function.location);
        let file = |number: u32| binary.files()[number as usize].display().to_string();
        (!is_runtime_source(&file(function.location.file))).then(|| Frame {
            function: function.name.clone(),
            file: file(location.file),
            line: location.line,
            address: frame.address,
        })
    });
    own.collect()
}
