//! Starts a program from a child that shares this process's memory until then.
//!
//! A fork would copy the page tables of every prepared binary, and make each page fault again.
//! `posix_spawn` does not let a tracer attach before the `exec`.

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::fd::RawFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicI32, AtomicU64};
use std::time::Duration;
use std::{io, ptr};

use nix::errno::Errno;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{Pid, setpgid};

use super::confinement::{Confinement, keep_open};
use super::shared::{futex_wait, futex_wake};

const STACK_WORDS: usize = 8 << 10;

/// What a child does to itself before it becomes the program.
#[derive(Default)]
pub struct Setup {
    /// The descriptors that it keeps open.
    pub shared: Vec<RawFd>,
    /// Turns address randomisation off. A container may refuse that, which is no error.
    pub fixes_addresses: bool,
    /// The limit on its stack, if it would have none.
    pub stack: Option<u64>,
    pub(crate) confinement: Option<Arc<Confinement>>,
    /// The bits of its umask that are to be the other way round.
    pub(crate) flipped_umask: libc::mode_t,
    pub(crate) filter: Vec<libc::sock_filter>,
}

impl Setup {
    /// It only makes system calls.
    fn apply(&self) -> nix::Result<()> {
        if let Some(bytes) = self.stack
            && let (RLIM_INFINITY, hard) = getrlimit(Resource::RLIMIT_STACK)?
        {
            setrlimit(Resource::RLIMIT_STACK, bytes, hard)?;
        }
        match &self.confinement {
            Some(confinement) => confinement.enter(&self.shared)?,
            None => setpgid(Pid::from_raw(0), Pid::from_raw(0))
                .and_then(|()| keep_open(&self.shared))?,
        }
        if self.fixes_addresses {
            // SAFETY: touches no memory.
            unsafe { libc::personality(libc::ADDR_NO_RANDOMIZE as libc::c_ulong) };
        }
        if self.flipped_umask != 0 {
            umask(umask(Mode::empty()) ^ Mode::from_bits_truncate(self.flipped_umask));
        }
        match self.filter.is_empty() {
            true => Ok(()),
            false => super::startup::install_filter(&self.filter),
        }
    }
}

/// A child that waits to be released, and then leads a process group and calls `execve`.
pub(crate) struct Launch {
    pub id: i32,
    /// The child uses both, so they are freed only by [`Self::finish`].
    shared: &'static Shared,
    stack: *mut [u128],
}

struct Shared {
    /// The arguments start with a shell, which `execvp` gives a script without `#!` to.
    pointers: [Vec<*const c_char>; 2],
    _strings: [Vec<CString>; 2],
    /// The program and its folder.
    paths: [CString; 2],
    streams: [RawFd; 3],
    setup: Setup,
    parent: i32,
    is_released: AtomicU64,
    error: AtomicI32,
}

impl Launch {
    /// `paths` are the program and its folder. A stream of -1 is /dev/null.
    pub(crate) fn new(
        mut arguments: Vec<CString>,
        environment: Vec<CString>,
        paths: [CString; 2],
        streams: [RawFd; 3],
        setup: Setup,
    ) -> io::Result<Self> {
        arguments.insert(0, c"/bin/sh".into());
        let pointers = |all: &Vec<CString>| {
            all.iter()
                .map(|it| it.as_ptr())
                .chain([ptr::null()])
                .collect()
        };
        let shared: &Shared = Box::leak(Box::new(Shared {
            pointers: [&arguments, &environment].map(pointers),
            _strings: [arguments, environment],
            paths,
            streams,
            setup,
            parent: std::process::id().cast_signed(),
            is_released: AtomicU64::new(0),
            error: AtomicI32::new(0),
        }));
        let stack = Box::into_raw(Box::<[u128]>::new_uninit_slice(STACK_WORDS)) as *mut [u128];
        // SAFETY: the stack and the argument stay allocated until the child has gone or has other
        // memory. The child takes no lock and allocates nothing.
        let id = Errno::result(unsafe {
            let top = stack.cast::<u128>().add(STACK_WORDS).cast();
            libc::clone(
                run,
                top,
                libc::CLONE_VM | libc::SIGCHLD,
                ptr::from_ref(shared).cast_mut().cast(),
            )
        })?;
        Ok(Self { id, shared, stack })
    }

    /// Until the child stops, this thread must only wait for it: the two have one `errno`.
    pub(crate) fn release(&self) {
        self.shared.is_released.store(1, Release);
        futex_wake(&self.shared.is_released);
    }

    /// For a child that has called `execve` or has been reaped. Gives the reason, if it failed.
    pub(crate) fn finish(self) -> io::Error {
        let error = io::Error::from_raw_os_error(self.shared.error.load(Acquire));
        // SAFETY: both come from boxes, and the child no longer has this memory.
        unsafe {
            drop(Box::from_raw(ptr::from_ref(self.shared).cast_mut()));
            drop(Box::from_raw(
                self.stack as *mut [std::mem::MaybeUninit<u128>],
            ));
        }
        error
    }
}

extern "C" fn run(shared: *mut c_void) -> c_int {
    // SAFETY: `Launch::new` passes a `Shared` that outlives this child. Each call is a plain system
    // call, on strings and arrays that end as it expects.
    unsafe {
        let shared = &*shared.cast::<Shared>();
        if libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) != 0
            || libc::getppid() != shared.parent
        {
            return libc::EXIT_FAILURE;
        }
        while shared.is_released.load(Acquire) == 0 {
            futex_wait(&shared.is_released, 0, Duration::from_secs(60));
        }
        libc::prctl(libc::PR_SET_PDEATHSIG, 0);
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        let connect = |stream: RawFd| {
            let flags = if stream == 0 {
                libc::O_RDONLY
            } else {
                libc::O_WRONLY
            } | libc::O_CLOEXEC;
            let source = match shared.streams[stream as usize] {
                -1 => libc::syscall(libc::SYS_open, c"/dev/null".as_ptr(), flags) as c_int,
                given => given,
            };
            source >= 0 && libc::dup2(source, stream) == stream
        };
        let ([arguments, environment], [program, folder]) = (&shared.pointers, &shared.paths);
        if (0..3).all(connect)
            && libc::chdir(folder.as_ptr()) == 0
            && shared.setup.apply().is_ok()
            && libc::execve(
                program.as_ptr(),
                arguments[1..].as_ptr(),
                environment.as_ptr(),
            ) != 0
            && Errno::last() == Errno::ENOEXEC
        {
            libc::execve(arguments[0], arguments.as_ptr(), environment.as_ptr());
        }
        shared.error.store(Errno::last_raw(), Release);
    }
    libc::EXIT_FAILURE
}
