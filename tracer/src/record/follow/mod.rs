//! Follows a run's processes and threads with ptrace, and gives each what its probes need.
//!
//! A task stops here when it starts, calls `exec`, loads a library, gets a signal or touches an
//! input, and never for an event.

mod failure;
mod leak_check;
mod library;
mod restart;
mod signal;
mod space;
mod storm;
mod template;

use std::cell::RefCell;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pathlode_binary::address::{FileAddress, ProcessAddress};
use rustc_hash::FxHashMap;

use super::changes::{Basis, Files};
use super::control::Control;
use super::inputs::{self, Inputs, Reads, Watch};
use super::selection::Selection;
use super::sink::{Message, Outbox};
use super::slot::Slot;
use super::{Notice, RecordError};
use crate::failure::hooks;
use crate::format::{self, Run, Status};
use crate::process::{self, Invocation, Registers, Resume, Stop, Stops, Thread, is_gone};
use crate::sys::launch::Setup;
use space::{Modules, Space};
use template::Candidate;
pub(super) use template::{Case, Template};

/// It holds the ends of pipes that are to belong to the program alone.
pub(super) enum Start {
    Command(Box<Command>),
    Test(Invocation, Arc<[io::PipeWriter]>),
}

/// A run to follow.
pub(super) struct Order {
    pub start: Start,
    pub case: Option<Case>,
    pub run: Run,
    pub traces: PathBuf,
    /// If the run is to have a fingerprint.
    pub basis: Option<(Basis, Arc<Files>)>,
    pub control: Arc<Control>,
}

struct Task {
    process: Thread,
    /// `None` for a process in which nothing is recorded or watched.
    space: Option<Rc<RefCell<Space>>>,
    slot: Option<Slot>,
    interrupted: signal::Interrupted,
    restarted: restart::Restarted,
    storm: storm::Storm,
    failures: failure::Failures,
    /// The registers at the entry to the system call whose exit is awaited.
    syscall: Option<Registers>,
}

struct Follower<'a> {
    selection: &'a Selection,
    outbox: &'a Outbox,
    control: &'a Control,
    notify: &'a dyn Fn(Notice),
    stops: Stops,
    program: Thread,
    tasks: FxHashMap<Thread, Task>,
    /// New tasks that stopped before their parent said that it had made them.
    unannounced: FxHashMap<Thread, Stop>,
    respites: FxHashMap<Thread, storm::Respite>,
    modules: Modules,
    inputs: Option<Inputs<'a>>,
    reads: Option<Reads>,
    /// Whether the caller starts it again if it turns out to have a leak check.
    is_test: bool,
    /// Whether a seccomp filter stops the tasks at their inputs. It cannot be taken off again.
    is_filtered: bool,
    is_stopped: bool,
    /// The last signal that the program got without a handler, and where in its own code.
    fatal: Option<(i32, FileAddress)>,
    has_ended: bool,
    error: Option<io::Error>,
    template: &'a mut Option<Template>,
    /// Until the program is known to be a template's copy, or to become no template.
    case: Option<Case>,
    candidate: Option<Candidate>,
}

/// Returns when the run's last process has ended. `template` is that of this thread's last run.
pub(super) fn follow(
    order: Order,
    selection: &Selection,
    outbox: Outbox,
    template: &mut Option<Template>,
    notify: &dyn Fn(Notice),
) {
    let Order {
        start,
        case,
        run,
        traces,
        basis,
        control,
    } = order;
    let is_test = matches!(start, Start::Test(..));
    let reads = basis
        .as_ref()
        .map(|(basis, files)| Reads::new(files.clone(), basis, &run, &traces));
    let wants_filter = run.has_inputs || is_test && reads.is_some();
    template.take_if(|_| case.as_ref().is_none_or(|case| case.is_first));
    let mut follower = Follower {
        selection,
        outbox: &outbox,
        control: &control,
        notify,
        stops: Stops::of_all(),
        program: Thread(0),
        tasks: FxHashMap::default(),
        unannounced: FxHashMap::default(),
        respites: FxHashMap::default(),
        modules: Modules::default(),
        inputs: None,
        reads,
        is_test,
        is_filtered: wants_filter && !selection.checks_leaks.load(Relaxed),
        is_stopped: false,
        fatal: None,
        has_ended: false,
        error: None,
        template,
        case,
        candidate: None,
    };
    let followed = follower.start(start).and_then(|()| {
        let inputs = || Inputs::new(&run, &traces, follower.program, &outbox);
        follower.inputs = run.has_inputs.then(inputs);
        follower.run().map_err(RecordError::system)
    });
    if let Err(error) = followed {
        outbox.send(Message::Failed(error));
    } else if let Some(((basis, files), touched)) =
        basis.zip(follower.reads.and_then(Reads::finish))
    {
        outbox.send(Message::Touched(Box::new((basis, files, touched))));
    }
}

impl Task {
    fn new(process: Thread) -> Self {
        Self {
            process,
            space: None,
            slot: None,
            interrupted: Default::default(),
            restarted: Default::default(),
            storm: Default::default(),
            failures: Default::default(),
            syscall: None,
        }
    }

    fn id(&self, thread: Thread) -> format::Task {
        format::Task {
            pid: self.process.0 as u32,
            tid: thread.0 as u32,
        }
    }
}

impl Follower<'_> {
    fn start(&mut self, start: Start) -> Result<(), RecordError> {
        match self.start_copy() {
            Ok(false) => {}
            Ok(true) => return Ok(()),
            Err(error) => {
                self.fail(error);
                return Ok(());
            }
        }
        let (program, first_stop) = match start {
            Start::Command(mut command) => {
                if self.is_filtered {
                    crate::sys::startup::filter_calls(&mut command, inputs::filter(true));
                }
                process::spawn(&mut command, process::FOLLOW_ALL)?
            }
            Start::Test(invocation, pipes) => {
                let setup = Setup {
                    filter: match self.is_filtered {
                        true => inputs::filter(false),
                        false => Vec::new(),
                    },
                    ..Setup::default()
                };
                process::spawn_test(&invocation, &pipes, process::FOLLOW_ALL, setup)?
            }
        };
        self.program = program;
        self.control.add(program);
        (self.notify)(Notice::Started(program.0));
        self.tasks.insert(program, Task::new(program));
        self.stops.put_back(program, first_stop);
        Ok(())
    }

    fn run(&mut self) -> io::Result<()> {
        while let Some((thread, stop)) = self.stops.next()? {
            self.end_respite(thread);
            match self.handle(thread, stop) {
                // Whatever else fails for a task that has been killed, its registers say so.
                Err(error) if !is_gone(&error) && thread.registers().is_ok() => self.fail(error),
                _ => {}
            }
            if self.tasks.is_empty() {
                // Their parent was killed in the middle of making them.
                self.unannounced
                    .drain()
                    .filter(|(_, stop)| !stop.is_end())
                    .for_each(|(thread, _)| thread.kill());
                // The template is a child that never ends.
                if self.has_ended && self.template.is_some() {
                    break;
                }
            }
            self.wait_out_respites()?;
        }
        self.inputs.iter_mut().for_each(Inputs::flush);
        self.error.take().map_or(Ok(()), Err)
    }

    fn handle(&mut self, thread: Thread, stop: Stop) -> io::Result<()> {
        if let Some(template) = self.template.take_if(|it| stop.is_end() && it.is(thread)) {
            template.forget();
            return Ok(());
        }
        // A program that was let go is no task, but its end still comes here.
        let is_program = thread == self.program && !self.has_ended;
        if !self.tasks.contains_key(&thread) && !is_program && stop != Stop::Exec {
            self.unannounced.insert(thread, stop);
            return Ok(());
        }
        let mut signal = 0;
        match stop {
            Stop::Exited(code) => return self.end(thread, Status::Exited(code as u8)),
            Stop::Killed(signal) => return self.end(thread, Status::Signalled(signal as u8)),
            Stop::Group(signal) => {
                self.note_job_control(thread, Some(signal));
                return thread.listen();
            }
            Stop::Paused => self.note_job_control(thread, None),
            Stop::Exec => self.exec(thread)?,
            Stop::Spawned => self.spawned(thread)?,
            Stop::Signal(number) => {
                self.restart_call(thread, number)?;
                signal = self.signal(thread, number)?;
            }
            Stop::Syscall if !thread.is_entering_syscall()? => self.leave_syscall(thread)?,
            Stop::Syscall | Stop::Filtered => self.enter_syscall(thread)?,
        }
        if self.candidate.is_some() && signal == 0 {
            self.keep_as_template(thread)?;
        }
        let Some(task) = self.tasks.get(&thread) else {
            return Ok(());
        };
        let watches_all = task
            .space
            .as_ref()
            .is_some_and(|space| space.borrow().watches_syscalls);
        let watches = watches_all
            || task.syscall.is_some()
            || task.interrupted.awaits_return()
            || task.restarted.awaits_result()
            || self.respites.contains_key(&thread);
        thread.resume(
            if watches {
                Resume::ToSyscall
            } else {
                Resume::Freely
            },
            signal,
        )
    }

    fn note_job_control(&mut self, thread: Thread, stopped_by: Option<i32>) {
        if self.tasks[&thread].process == self.program && self.is_stopped != stopped_by.is_some() {
            self.is_stopped = stopped_by.is_some();
            (self.notify)(stopped_by.map_or(Notice::Continued, Notice::Stopped));
        }
    }

    fn spawned(&mut self, parent: Thread) -> io::Result<()> {
        let child = parent.related()?;
        let stop = match self.unannounced.remove(&child) {
            Some(stop) => stop,
            None => self.stops.next_of(child)?,
        };
        if stop.is_end() {
            return Ok(());
        }
        let adopted = self.adopt(parent, child);
        // The child's being gone is no reason to leave the parent stopped.
        let error = adopted
            .err()
            .filter(|error| !is_gone(error) && child.registers().is_ok());
        self.stops.put_back(child, stop);
        if let Some(error) = error {
            self.fail(error);
            child.kill();
        }
        Ok(())
    }

    /// Ends the run, which cannot be recorded any further.
    fn fail(&mut self, error: io::Error) {
        self.control.end(Status::Interrupted);
        self.error.get_or_insert(error);
    }

    fn adopt(&mut self, parent: Thread, child: Thread) -> io::Result<()> {
        let origin = &self.tasks[&parent];
        let is_thread = origin
            .process
            .proc_path(format_args!("task/{}", child.0))
            .exists();
        let mut task = Task::new(if is_thread { origin.process } else { child });
        if !is_thread {
            task.interrupted = origin.interrupted.clone();
            self.control.add(child);
        }
        let space = origin.space.clone();
        self.tasks.insert(child, task);
        let Some(space) = space else { return Ok(()) };
        let shares_memory = is_thread
            || clone_flags(&child.registers()?, &space.borrow()) & libc::CLONE_VM as u64 != 0;
        let space = if shares_memory {
            space
        } else {
            Rc::new(RefCell::new(space.borrow().forked(child)))
        };
        self.enter_space(child, space)
    }

    /// Lets the task record into a slot of its own, if its process may ever run a probe.
    fn enter_space(&mut self, thread: Thread, space: Rc<RefCell<Space>>) -> io::Result<()> {
        let Some(task) = self.tasks.get_mut(&thread) else {
            return Ok(());
        };
        let mut space = task.space.insert(space).borrow_mut();
        if space.is_recorded() {
            let slot = space.give_slot(thread, &mut self.stops, &self.outbox.slots)?;
            drop(space);
            self.outbox
                .send(Message::TaskStarted(task.id(thread), slot.clone()));
            task.slot = Some(slot);
        }
        Ok(())
    }

    fn exec(&mut self, thread: Thread) -> io::Result<()> {
        // A thread that calls `exec` takes over its leader's id.
        self.forget(thread.related()?, None);
        self.forget(thread, None);
        self.tasks.insert(thread, Task::new(thread));
        self.unpad(thread)?;
        let source = thread.proc_path("exe");
        // A program that its user may not read hides its memory too, and is not the user's own.
        let Ok(path) = source.read_link() else {
            return Ok(());
        };
        let treatment = self.selection.treatment(&source, &path);
        let has_started = self.reads.as_ref().is_some_and(Reads::has_started);
        self.reads.iter_mut().for_each(|it| it.started(&path));
        let watches_files = self.inputs.is_some() || self.reads.is_some();
        if treatment.executable.is_none()
            && treatment.libraries == Default::default()
            && !treatment.checks_leaks
            && !watches_files
        {
            return Ok(());
        }
        let mut space = Space::new(thread, treatment.libraries)?;
        space.checks_leaks = treatment.checks_leaks && !self.is_filtered;
        space.watches_syscalls = space.checks_leaks || (watches_files && !self.is_filtered);
        if treatment.checks_leaks && self.is_filtered && self.is_test {
            self.selection.checks_leaks.store(true, Relaxed);
            // A script is left to clean up after itself.
            if !has_started {
                self.control.end(Status::Interrupted);
            }
        } else if treatment.checks_leaks && self.is_filtered {
            let path = path.display();
            self.outbox.warn(format_args!("the leak check of {path} fails while inputs are recorded; use --no-inputs or --only"));
        }
        self.stops.run_to_syscall(thread)?;
        if let Some(prepared) = treatment.executable {
            let bias = space.memory.bias_of_executable(
                prepared
                    .as_ref()
                    .map_or(FileAddress(0), |prepared| prepared.entry),
            );
            self.load(thread, &mut space, &path, prepared, bias)?;
        }
        space.watch_loader(thread)?;
        if let Some(elf) = treatment.unrecorded.filter(|_| space.is_recorded()) {
            let bias = space.memory.bias_of_executable(elf.entry());
            space.watch(thread, &mut self.stops, &hooks(&elf), bias)?;
        }
        self.enter_space(thread, Rc::new(RefCell::new(space)))
    }

    fn enter_syscall(&mut self, thread: Thread) -> io::Result<()> {
        let registers = thread.registers()?;
        let Some(task) = self.tasks.get_mut(&thread) else {
            return Ok(());
        };
        let Some(space) = task.space.clone() else {
            return Ok(());
        };
        if let Some(reads) = &mut self.reads {
            reads.before(thread, &space.borrow().memory, &registers);
        }
        let watch = self
            .inputs
            .as_mut()
            .map(|inputs| inputs.before(thread, &space.borrow().memory, &registers));
        space.borrow_mut().watches_syscalls |= watch == Some(Watch::AllCalls);
        let awaits_exit =
            watch == Some(Watch::ThisCall) || registers.orig_rax == libc::SYS_rt_sigreturn as u64;
        task.syscall = awaits_exit.then_some(registers);
        if space.borrow().checks_leaks && leak_check::begins(&registers) {
            self.let_go(thread, &space.borrow())?;
        }
        Ok(())
    }

    fn leave_syscall(&mut self, thread: Thread) -> io::Result<()> {
        let Some(task) = self.tasks.get_mut(&thread) else {
            return Ok(());
        };
        task.restarted.note_result(thread)?;
        let (Some(entry), Some(space)) = (task.syscall.take(), &task.space) else {
            return Ok(());
        };
        let registers = thread.registers()?;
        if entry.orig_rax == libc::SYS_rt_sigreturn as u64 {
            return task
                .interrupted
                .returned(thread, registers, &space.borrow());
        }
        if let Some(inputs) = &mut self.inputs {
            inputs.after(&space.borrow().memory, &entry, registers.rax as i64);
        }
        Ok(())
    }

    fn end(&mut self, thread: Thread, status: Status) -> io::Result<()> {
        self.forget(thread, Some(status));
        self.control.remove(thread);
        if thread == self.program && !std::mem::replace(&mut self.has_ended, true) {
            self.inputs.iter_mut().for_each(Inputs::flush);
            let ended_by_us = self
                .control
                .ended_as()
                .filter(|_| status == Status::Signalled(libc::SIGKILL as u8));
            let fatal = self
                .fatal
                .filter(|(signal, _)| status == Status::Signalled(*signal as u8));
            self.outbox.send(Message::ProgramEnded {
                status: ended_by_us.unwrap_or(status),
                crash_address: fatal.map(|(_, address)| address),
                is_outlived: !self.tasks.is_empty() && ended_by_us.is_none(),
            });
        }
        Ok(())
    }

    fn forget(&mut self, thread: Thread, status: Option<Status>) {
        let Some(task) = self.tasks.remove(&thread) else {
            return;
        };
        if let (Some(_), Some(space)) = (&task.slot, &task.space) {
            self.outbox.send(Message::TaskEnded(task.id(thread)));
            let failures = task.failures.finish(&space.borrow(), status);
            self.outbox.send(Message::Failures(failures));
        }
    }
}

/// The flags of the call that made a task, from the registers that it has inherited.
fn clone_flags(registers: &Registers, space: &Space) -> u64 {
    match registers.orig_rax as i64 {
        libc::SYS_clone => registers.rdi,
        libc::SYS_clone3 => space
            .memory
            .read_word(ProcessAddress(registers.rdi))
            .unwrap_or(0),
        libc::SYS_vfork => libc::CLONE_VM as u64,
        _ => 0,
    }
}
