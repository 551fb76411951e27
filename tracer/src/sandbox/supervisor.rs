//! The thread that answers referred system calls and kills commands that pass a limit.

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};

use super::connection::Connection;
use super::group::Group;
use super::space::Space;
use super::{Breach, Limits, metadata, policy, unnamed, usage};
use crate::sys::confinement;

/// The pause between two checks of the limits is this many times what a check takes, within
/// the bounds below.
const PAUSE_PER_CHECK: u32 = 100;
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Owns the thread, and ends it and all groups when dropped.
pub(super) struct Supervisor {
    watch: Arc<Watch>,
    thread: Option<JoinHandle<()>>,
}

struct Watch {
    arrivals: UnixStream,
    /// Those that may be changed, the scratch folder first.
    folders: Vec<PathBuf>,
    space: Option<Arc<Space>>,
    limits: Limits,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    groups: Vec<Arc<Group>>,
    breach: Option<Breach>,
}

impl State {
    /// Returns whether the group was still watched.
    fn remove(&mut self, group: &Arc<Group>) -> bool {
        let place = self
            .groups
            .iter()
            .position(|other| Arc::ptr_eq(other, group));
        place.map(|place| self.groups.swap_remove(place)).is_some()
    }
}

impl Supervisor {
    /// Supervises each child that announces itself on `arrivals`.
    pub(super) fn start(
        arrivals: UnixStream,
        (folders, space): (Vec<PathBuf>, Option<Arc<Space>>),
        limits: Limits,
    ) -> io::Result<Self> {
        let watch = Arc::new(Watch {
            arrivals,
            folders,
            space,
            limits,
            state: Mutex::default(),
        });
        let shared = watch.clone();
        let thread = thread::Builder::new().name("sandbox".into());
        let thread = Some(thread.spawn(move || shared.run())?);
        Ok(Self { watch, thread })
    }

    pub(super) fn stop_all(&self) {
        self.watch
            .admit()
            .groups
            .drain(..)
            .for_each(|group| group.kill());
    }

    pub(super) fn take_breach(&self) -> Option<Breach> {
        self.watch.state().breach.take()
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = self.watch.arrivals.shutdown(Shutdown::Both);
        self.stop_all();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Watch {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The state, with every child that has announced itself so far. This does not wake the
    /// thread, so another thread may call it only to kill them all.
    fn admit(&self) -> MutexGuard<'_, State> {
        let mut state = self.state();
        while let Some((id, listener)) = confinement::receive_listener(&self.arrivals) {
            match listener.map(|listener| Group::new(id, listener)) {
                Some(Ok(group)) => state.groups.push(Arc::new(group)),
                // Either it has ended already, or it would run unwatched.
                _ => drop(killpg(id, Signal::SIGKILL)),
            }
        }
        state
    }

    fn run(&self) {
        let mut next_check = Instant::now();
        loop {
            let groups = self.admit().groups.clone();
            let timeout =
                (!groups.is_empty()).then(|| next_check.saturating_duration_since(Instant::now()));
            let events = self.wait(&groups, timeout);
            if events[0].contains(PollFlags::POLLHUP) {
                return;
            }
            for (group, events) in groups.iter().zip(&events[1..]) {
                if events.contains(PollFlags::POLLIN) {
                    self.answer(group);
                } else if !events.is_empty() {
                    self.state().remove(group);
                }
            }
            if groups.is_empty() {
                next_check = Instant::now() + SHORTEST_PAUSE;
            } else if Instant::now() >= next_check {
                next_check = self.enforce_limits(&groups);
            }
        }
    }

    /// What happened on the socket, and then on each group's listener.
    fn wait(&self, groups: &[Arc<Group>], timeout: Option<Duration>) -> Vec<PollFlags> {
        let listeners = groups.iter().map(|group| group.listener.as_fd());
        let mut sources: Vec<_> = std::iter::once(self.arrivals.as_fd())
            .chain(listeners)
            .map(|source| PollFd::new(source, PollFlags::POLLIN))
            .collect();
        let rounded_up = timeout.map(|timeout| timeout.as_millis() as u16 + 1);
        // An interrupted wait reports no events, and the caller comes back.
        let _ = poll(&mut sources, PollTimeout::from(rounded_up));
        let events = |source: &PollFd| source.revents().unwrap_or(PollFlags::empty());
        sources.iter().map(events).collect()
    }

    /// Receiving and answering fail only if the caller was killed or interrupted meanwhile.
    fn answer(&self, group: &Group) {
        let Ok(call) = confinement::receive_call(group.listener.as_fd()) else {
            return;
        };
        let number = call.data.nr.into();
        // A process id is in a register, which cannot change before the kernel uses it. A path
        // is in memory and could, so a change to metadata is made here, on the file that was
        // checked. An open that proceeds still has to pass Landlock.
        let on_process = policy::SIGNALS.contains(&number) || policy::ADJUSTMENTS.contains(&number);
        let result = if on_process {
            group.check_target(call.data.args[0] as i32).map(|()| None)
        } else if matches!(number, libc::SYS_open | libc::SYS_openat) {
            unnamed::open(group.listener.as_fd(), &call, &self.folders[0])
        } else if let (libc::SYS_connect, Some(space)) = (number, &self.space) {
            match Connection::check(&call, &self.folders, space)
                .and_then(|it| connect(it, group, call.id))
            {
                Ok(()) => return,
                Err(errno) => Err(errno),
            }
        } else {
            let own = (&self.folders[..], self.space.as_deref());
            metadata::perform(&call, own, self.limits.file_size).map(|()| Some(0))
        };
        reply(group.listener.as_fd(), call.id, result);
    }

    /// Returns when to check next.
    fn enforce_limits(&self, groups: &[Arc<Group>]) -> Instant {
        let start = Instant::now();
        for group in groups {
            if let Some(breach) = usage::breach(group, &self.folders[0], &self.limits) {
                let mut state = self.state();
                // A group that was stopped meanwhile must not get its successor blamed.
                if state.remove(group) {
                    state.breach = Some(breach);
                    group.kill();
                }
            }
        }
        Instant::now() + (start.elapsed() * PAUSE_PER_CHECK).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }
}

/// A thread of its own answers, since the other side may take its time.
fn connect(connection: Connection, group: &Group, call: u64) -> nix::Result<()> {
    let listener = group.listener.try_clone().map_err(|_| nix::Error::EMFILE)?;
    let work = move || reply(listener.as_fd(), call, connection.make().map(|()| Some(0)));
    let started = thread::Builder::new().spawn(work);
    started.map(drop).map_err(|_| nix::Error::EAGAIN)
}

/// Without a result, the kernel makes the call after all.
fn reply(listener: BorrowedFd, id: u64, result: nix::Result<Option<i32>>) {
    let (val, error, flags) = match result {
        Ok(Some(value)) => (value.into(), 0, 0),
        Ok(None) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        Err(errno) => (0, -(errno as i32), 0),
    };
    let answer = libc::seccomp_notif_resp {
        id,
        val,
        error,
        flags,
    };
    let _ = confinement::answer_call(listener, &answer);
}
