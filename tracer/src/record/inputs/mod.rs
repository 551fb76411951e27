//! Keeps what a run reads from stdin and the files that it is led to, before it can change them.

mod calls;
mod files;
mod reads;
mod stdin;

use std::path::Path;

use pathlode_binary::address::ProcessAddress;

use super::sink::{Message, Outbox};
use crate::format::{Input, Note, Run};
use crate::process::{Memory, Registers, Thread};
pub(super) use calls::filter;
use calls::{Access, Call, argument, base_of};
use files::Files;
pub(super) use reads::Reads;
use stdin::Stdin;

/// The most that is kept of one run's inputs.
const MAX_BYTES: u64 = 64 << 20;
const MAX_FILES: usize = 20_000;

/// What more the recorder must see, after the entry to a system call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Watch {
    Nothing,
    ThisCall,
    /// Stdin has another descriptor now, which the filter does not know.
    AllCalls,
}

pub(super) struct Inputs<'a> {
    files: Files,
    stdin: Option<Stdin>,
    store: Store<'a>,
}

impl<'a> Inputs<'a> {
    /// For a `program` that has not run yet. The `traces` folder is never an input.
    pub(super) fn new(run: &Run, traces: &Path, program: Thread, outbox: &'a Outbox) -> Self {
        let store = Store {
            outbox,
            bytes: 0,
            files: 0,
            is_incomplete: false,
        };
        Self {
            files: Files::new(run, traces),
            stdin: Stdin::of(program),
            store,
        }
    }

    pub(super) fn before(
        &mut self,
        thread: Thread,
        memory: &Memory,
        registers: &Registers,
    ) -> Watch {
        let descriptor = |index| argument(registers, index) as i32;
        match calls::classify(registers.orig_rax as i64) {
            Some(Call::Paths(places)) => {
                let mut watch = Watch::Nothing;
                for &(folder, path) in places {
                    let path = memory.read_path(ProcessAddress(argument(registers, path)));
                    let Some(path) = path.filter(|path| !path.as_os_str().is_empty()) else {
                        continue;
                    };
                    if let Some(stdin) = self.stdin.as_mut().filter(|_| names_stdin(&path)) {
                        watch = stdin.before(
                            thread,
                            memory,
                            0,
                            Access::Duplicate,
                            registers,
                            &mut self.store,
                        );
                    } else if let Some(base) = base_of(&path, thread, folder.map(descriptor)) {
                        self.files
                            .touched(&base.join(&path), path.is_relative(), &mut self.store);
                    }
                }
                watch
            }
            Some(Call::List) => {
                if let Ok(folder) = thread
                    .proc_path(format_args!("fd/{}", descriptor(0)))
                    .read_link()
                {
                    self.files.listed(&folder, &mut self.store);
                }
                Watch::Nothing
            }
            Some(Call::Descriptor(index, access)) => {
                self.stdin.as_mut().map_or(Watch::Nothing, |stdin| {
                    stdin.before(
                        thread,
                        memory,
                        descriptor(index),
                        access,
                        registers,
                        &mut self.store,
                    )
                })
            }
            None => Watch::Nothing,
        }
    }

    /// At the exit from a call for which [`Self::before`] said [`Watch::ThisCall`].
    pub(super) fn after(&mut self, memory: &Memory, entry: &Registers, result: i64) {
        if let (Some(stdin), Some(Call::Descriptor(_, access)), Ok(length)) = (
            &mut self.stdin,
            calls::classify(entry.orig_rax as i64),
            u64::try_from(result),
        ) {
            stdin.received(
                memory,
                &access.buffers(memory, entry),
                length,
                &mut self.store,
            );
        }
    }

    pub(super) fn flush(&mut self) {
        self.stdin
            .iter_mut()
            .for_each(|stdin| stdin.flush(&mut self.store));
    }
}

fn names_stdin(path: &Path) -> bool {
    ["/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"]
        .map(Path::new)
        .contains(&path)
}

/// Sends inputs to the trace, within the limits.
struct Store<'a> {
    outbox: &'a Outbox,
    bytes: u64,
    files: usize,
    is_incomplete: bool,
}

impl Store<'_> {
    /// Makes room for `bytes` more of `what`, or says that it is left out.
    fn reserve(&mut self, bytes: u64, what: impl std::fmt::Display) -> bool {
        let fits = self.bytes.saturating_add(bytes) <= MAX_BYTES && self.files < MAX_FILES;
        if fits {
            self.bytes += bytes;
        } else if !self.is_incomplete {
            let reason = format!(
                "{what} is left out, since a run keeps at most {} MiB in {MAX_FILES} files",
                MAX_BYTES >> 20
            );
            self.outbox
                .warn(format_args!("{reason}; the run cannot be replayed"));
            self.leave_out(reason);
        }
        fits
    }

    fn keep(&mut self, input: Input) {
        self.files += 1;
        self.outbox.send(Message::Input(input));
    }

    fn leave_out(&mut self, reason: impl ToString) {
        if !std::mem::replace(&mut self.is_incomplete, true) {
            self.outbox
                .send(Message::Note(Note::InputsIncomplete(reason.to_string())));
        }
    }
}
