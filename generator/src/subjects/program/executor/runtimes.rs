//! Makes a sanitizer's report or a panic show in a run that nobody traces. Such a run is only a
//! suspect: the recorder confirms and names the failure.

use std::io;
use std::process::Command;
use std::sync::Arc;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, Elf, FunctionId};
use pathlode_tracer::failure::{can_panic, is_runtime, panic_hooks, report_hooks};
use pathlode_tracer::process::{Mapping, Tracee};

use crate::Result;
use crate::feedback::{End, Feedback};
use crate::instrument::report_trap;
use crate::model::Model;

/// A sanitizer may read several of these, and the last value of an option counts.
const VARIABLES: [&str; 5] = [
    "ASAN_OPTIONS",
    "LSAN_OPTIONS",
    "MSAN_OPTIONS",
    "TSAN_OPTIONS",
    "UBSAN_OPTIONS",
];
/// A leak shows only by its summary, the sandbox refuses a log file, and TSan sleeps for a second.
const ALWAYS: &str = "print_summary=1:log_path=stderr:atexit_sleep_ms=0";
/// The usual form of a frame, with its place in its file, by which leaks are told apart.
const FRAME_FORMAT: &str = ":stack_trace_format='    #%n %p %F %S [in %m+%o]'";
/// What Rust's runtime exits with when a panic leaves `main`.
const PANIC_STATUS: i32 = 101;
/// `push es`, which 64-bit code does not have.
const INVALID_OPCODE: u8 = 0x06;

/// How a process of the program is watched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Watch {
    Untraced,
    Ptraced,
    Recorded,
}

/// The runtimes that a program starts with.
#[derive(Default)]
pub(crate) struct Runtimes {
    /// Each file with a sanitizer in it, and the code that replaces each of its hooks.
    traps: Vec<(Elf, Vec<Trap>)>,
    has_suppressions: bool,
    can_panic: bool,
    /// The modelled functions that a panic enters, and whether each panic enters one.
    panic_functions: Vec<FunctionId>,
    sees_all_panics: bool,
}

type Trap = (FileAddress, Vec<u8>);

impl Runtimes {
    /// `mappings` are those of a process at its entry point.
    pub(super) fn new(binary: &Arc<Binary>, model: &Model, mappings: &[Mapping]) -> Result<Self> {
        let (is_modelled, trap) = (Arc::ptr_eq(binary, model.binary()), report_trap()?);
        let hooks = panic_hooks(binary.elf());
        let functions = hooks.iter().filter_map(|&hook| binary.function_at(hook));
        let panic_functions: Vec<_> = functions
            .filter(|&id| is_modelled && model.has_function(id))
            .collect();
        let is_set = |name| std::env::var(name).is_ok_and(|value| value.contains("suppressions"));
        let mut names = binary.functions().iter().map(|function| &function.name);
        let mut runtimes = Self {
            has_suppressions: VARIABLES.into_iter().any(is_set)
                || names.any(|name| name.ends_with("san_default_suppressions")),
            sees_all_panics: !hooks.is_empty() && panic_functions.len() == hooks.len(),
            panic_functions,
            ..Self::default()
        };
        let libraries = mappings
            .iter()
            .filter(|it| it.executable && is_runtime(&it.path));
        for path in libraries.map(|it| &*it.path).chain([binary.path()]) {
            let elf = Elf::open(path)?;
            let panics = can_panic(&elf);
            runtimes.can_panic |= panics;
            runtimes.sees_all_panics &= !panics || path == binary.path();
            let replace = |hook| match has_room(elf.bytes_at(hook), trap.len()) {
                true => (hook, trap.clone()),
                false => (hook, vec![INVALID_OPCODE]),
            };
            let traps: Vec<Trap> = report_hooks(&elf).into_iter().map(replace).collect();
            if !traps.is_empty() {
                runtimes.traps.push((elf, traps));
            }
        }
        Ok(runtimes)
    }

    pub(crate) fn has_sanitizer(&self) -> bool {
        !self.traps.is_empty()
    }

    /// Whether the recorder may have something to say about a run.
    pub(crate) fn can_report(&self) -> bool {
        self.has_sanitizer() || self.can_panic
    }

    /// Adds to the user's options for the runtimes. None of this changes what counts as an error.
    pub(super) fn configure(&self, command: &mut Command, watch: Watch) {
        if self.can_panic {
            command.env("RUST_BACKTRACE", "0");
        }
        if !self.has_sanitizer() {
            return;
        }
        let mut options = ALWAYS.to_owned();
        if watch == Watch::Recorded {
            options += FRAME_FORMAT;
        } else if !self.has_suppressions {
            // Looking names up takes far longer than a run, but suppressions need them.
            options += ":symbolize=0";
        }
        // LeakSanitizer needs ptrace for itself, and fails the run without it.
        if watch == Watch::Ptraced {
            options += ":detect_leaks=0";
        }
        add_options(command, &options);
    }

    /// For a process of which it is not yet known whether it has a sanitizer.
    pub(super) fn configure_unknown(command: &mut Command) {
        add_options(command, ALWAYS);
    }

    /// Makes a process that is at its entry point end at a report, as [`End::Reported`].
    pub(super) fn set_traps(&self, tracee: &Tracee) -> io::Result<()> {
        for (elf, traps) in &self.traps {
            let bias = tracee.bias_of(elf)?;
            for (hook, code) in traps {
                tracee.memory().write(bias.to_process(*hook), code)?;
            }
        }
        Ok(())
    }

    /// Whether only the recorder can tell that a replay was clean: under ptrace nothing is checked for
    /// leaks, and a panic that the probes do not see may end in any status.
    pub(crate) fn must_be_recorded(&self, replay: &Feedback) -> bool {
        let may_hide_panic = self.can_panic && !self.sees_all_panics;
        self.has_sanitizer() && replay.end != End::Hung
            || may_hide_panic && matches!(replay.end, End::Exited(1..))
            || self.suggests_panic(replay)
    }

    /// Whether a run that exited may have done so by a panic, which is not trapped: it may be caught.
    pub(crate) fn suggests_panic(&self, run: &Feedback) -> bool {
        let End::Exited(status @ 1..) = run.end else {
            return false;
        };
        self.can_panic && !self.sees_all_panics && status == PANIC_STATUS
            || (self.panic_functions.iter()).any(|function| run.functions.contains(function))
    }
}

fn add_options(command: &mut Command, options: &str) {
    for name in VARIABLES {
        let mut value = std::env::var_os(name).unwrap_or_default();
        value.push(format!(":{options}"));
        command.env(name, value);
    }
}

/// Whether the first `length` bytes of `code` are all one function's, or padding after it.
fn has_room(code: &[u8], length: usize) -> bool {
    use FlowControl::{IndirectBranch, Return, UnconditionalBranch};
    let instructions = Decoder::new(64, code, DecoderOptions::NONE).into_iter();
    let mut first = instructions.take_while(|instruction| instruction.ip() < length as u64);
    let ends = first.any(|it| {
        matches!(
            it.flow_control(),
            Return | UnconditionalBranch | IndirectBranch
        )
    });
    !ends || first.all(|padding| matches!(padding.mnemonic(), Mnemonic::Nop | Mnemonic::Int3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trap_fits_an_aligned_function_and_never_covers_the_next() {
        let length = report_trap().unwrap().len();
        let (ret, nop, push) = (0xc3, 0x90, 0x55);
        assert!(has_room(
            &[&[ret][..], &[nop; 15], &[push]].concat(),
            length
        ));
        assert!(has_room(&[push; 20], length));
        assert!(!has_room(
            &[&[ret][..], &[nop; 14], &[push; 2]].concat(),
            length
        ));
    }
}
