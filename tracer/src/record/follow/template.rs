//! Starts the cases of one executable as copies of a process that is loaded and has its probes.
//!
//! That process is stopped before any constructor has run. So each case runs all of the program
//! itself, and its trace is what it would be alone.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use pathlode_binary::address::ProcessAddress;

use super::space::{Modules, Space};
use super::{Follower, Task};
use crate::process::{Memory, Stop, Stopped, Stops, Thread, ThreadRecord};
use crate::record::inputs::Reads;

/// The loader reports when it begins to map libraries, and again when it has relocated them.
const LOADER_STOPS: u32 = 2;

/// What tells a case from the others of its executable.
pub(in crate::record) struct Case {
    /// Its command has as many, padded so that those of any case fit.
    pub arguments: Vec<OsString>,
    /// Whether the template of the last run is of no use to it.
    pub is_first: bool,
}

pub(in crate::record) struct Template {
    /// `None` once it has been reaped.
    thread: Option<Thread>,
    space: Rc<RefCell<Space>>,
    modules: Modules,
    reads: Option<Reads>,
    record: Option<ThreadRecord>,
    arguments: Arguments,
}

/// A case's process on its way to becoming a template.
pub(super) struct Candidate {
    arguments: Arguments,
    loader_stops: u32,
}

/// Where `argv[1]` is, and the bytes from its first string to the end of its last.
#[derive(Clone, Copy)]
struct Arguments {
    pointers: ProcessAddress,
    strings: ProcessAddress,
    size: usize,
}

impl Arguments {
    /// The stack of a new process holds `argc`, `argv` and `envp` (System V ABI, section 3.4.1).
    /// Also says whether the kernel has added no arguments, as it does for a script.
    fn find(thread: Thread, memory: &Memory, count: usize) -> io::Result<(Self, bool)> {
        let stack = thread.registers()?.rsp;
        let total = memory.read_word(ProcessAddress(stack))?;
        let pointers = ProcessAddress(stack + 8 * (1 + total - count as u64));
        let strings = ProcessAddress(memory.read_word(pointers)?);
        let all = thread.read_proc("cmdline")?;
        let first = memory.read_word(ProcessAddress(stack + 8))?;
        let size = all.len().saturating_sub((strings.0 - first) as usize);
        Ok((
            Self {
                pointers,
                strings,
                size,
            },
            total == count as u64 + 1,
        ))
    }

    fn write(self, memory: &Memory, words: &[OsString]) -> io::Result<()> {
        let (mut pointers, mut strings) = (Vec::new(), Vec::with_capacity(self.size));
        for word in words {
            pointers.extend((self.strings.0 + strings.len() as u64).to_le_bytes());
            strings.extend(word.as_bytes().iter().chain(&[0]));
        }
        strings.resize(self.size, 0);
        memory.write(self.pointers, &pointers)?;
        memory.write(self.strings, &strings)
    }
}

impl Template {
    pub(super) fn is(&self, thread: Thread) -> bool {
        self.thread == Some(thread)
    }

    pub(super) fn forget(mut self) {
        self.thread = None;
    }

    /// A stopped copy that has the case's arguments.
    fn copy(&self, case: &Case, stops: &mut Stops) -> io::Result<(Thread, Space)> {
        let (thread, space) = (
            self.thread.ok_or(io::ErrorKind::NotFound)?,
            self.space.borrow(),
        );
        let memory = &space.memory;
        let child = Stopped {
            thread,
            memory,
            stops,
        }
        .copy_process(self.record)?;
        let space = space.forked(child);
        let written = self.arguments.write(&space.memory, &case.arguments);
        written.inspect_err(|_| child.kill())?;
        Ok((child, space))
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        if let Some(thread) = self.thread {
            let mut stops = Stops::of(thread);
            thread.kill();
            while stops.next_of(thread).is_ok_and(|stop| !stop.is_end()) {}
        }
    }
}

impl Follower<'_> {
    /// Starts the program from the template. Says whether there is one that works.
    pub(super) fn start_copy(&mut self) -> io::Result<bool> {
        let (Some(template), Some(case)) = (self.template.as_ref(), &self.case) else {
            return Ok(false);
        };
        let Ok((child, space)) = template.copy(case, &mut self.stops) else {
            let lost = self.template.take();
            if let Some(lost) =
                lost.filter(|it| it.thread.is_some_and(|it| self.stops.holds_end_of(it)))
            {
                lost.forget();
            }
            self.stops = Stops::of_all();
            return Ok(false);
        };
        self.modules = template.modules.clone();
        self.modules.announce(self.outbox);
        if let Some((own, earlier)) = self.reads.as_mut().zip(template.reads.as_ref()) {
            own.inherit(earlier);
        }
        self.become_program(child, space).map(|()| true)
    }

    fn become_program(&mut self, child: Thread, space: Space) -> io::Result<()> {
        self.case = None;
        self.program = child;
        self.control.add(child);
        self.tasks.insert(child, Task::new(child));
        self.stops.put_back(child, Stop::Paused);
        self.enter_space(child, Rc::new(RefCell::new(space)))
    }

    /// Takes the padding out of the arguments of a case that has just been started.
    pub(super) fn unpad(&mut self, thread: Thread) -> io::Result<()> {
        let Some(case) = self.case.as_ref().filter(|_| thread == self.program) else {
            return Ok(());
        };
        if self.candidate.take().is_some() {
            // It has called `exec` again.
            self.case = None;
            return Ok(());
        }
        let memory = Memory::open(thread)?;
        let (arguments, is_direct) = Arguments::find(thread, &memory, case.arguments.len())?;
        arguments.write(&memory, &case.arguments)?;
        match is_direct {
            true => {
                self.candidate = Some(Candidate {
                    arguments,
                    loader_stops: 0,
                })
            }
            false => self.case = None,
        }
        Ok(())
    }

    pub(super) fn note_loader_stop(&mut self) {
        self.candidate
            .iter_mut()
            .for_each(|it| it.loader_stops += 1);
    }

    /// If the stopped `thread` is as far as a template goes, keeps it, and goes on with a copy.
    pub(super) fn keep_as_template(&mut self, thread: Thread) -> io::Result<()> {
        let Some((task, space)) = self
            .tasks
            .get(&thread)
            .and_then(|it| Some((it, it.space.clone()?)))
        else {
            return Ok(());
        };
        let is_static = space.borrow().memory.auxiliary(libc::AT_BASE) == 0;
        let is_ready = |it: &mut Candidate| is_static || it.loader_stops == LOADER_STOPS;
        let Some(Candidate { arguments, .. }) = self.candidate.take_if(is_ready) else {
            return Ok(());
        };
        let (case, record) = (
            self.case.take(),
            ThreadRecord::of(thread, &space.borrow().memory),
        );
        // The resolver of an `ifunc` runs before any constructor.
        let is_fresh = task.slot.as_ref().is_some_and(|slot| slot.is_untouched());
        let is_fit = is_fresh && self.tasks.len() == 1 && (is_static || record.is_some());
        let Some(case) = case.filter(|_| is_fit && !space.borrow().checks_leaks) else {
            return Ok(());
        };
        let template = Template {
            thread: Some(thread),
            space,
            modules: self.modules.clone(),
            reads: self.reads.clone(),
            record,
            arguments,
        };
        let Ok((child, space)) = template.copy(&case, &mut self.stops) else {
            template.forget();
            return Ok(());
        };
        self.forget(thread, None);
        self.control.remove(thread);
        *self.template = Some(template);
        self.become_program(child, space)
    }
}
