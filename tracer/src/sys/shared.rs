//! Memory that the recorder shares with traced processes, and futexes in it.

use std::io;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use nix::errno::Errno;

/// A System V segment. Unlike a memfd, a process can attach it with one system call and no
/// descriptor, and `ulimit -f` does not apply to it. It goes when its last user does.
pub(crate) struct SharedMemory {
    id: i32,
    words: NonNull<[AtomicU64]>,
}

// SAFETY: the memory is only ever accessed as atomics.
unsafe impl Send for SharedMemory {}
// SAFETY: as above.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    pub(crate) fn new(bytes: usize) -> io::Result<Self> {
        let flags = libc::IPC_CREAT | libc::SHM_NORESERVE | 0o600;
        // SAFETY: these calls make and map a new segment, and touch no existing memory. Linux
        // lets a segment be attached after it has been marked for removal.
        let (id, start) = unsafe {
            let id = Errno::result(libc::shmget(libc::IPC_PRIVATE, bytes, flags))?;
            let start = Errno::result(libc::shmat(id, ptr::null(), 0));
            libc::shmctl(id, libc::IPC_RMID, ptr::null_mut());
            (id, start?)
        };
        let start = NonNull::new(start.cast()).ok_or(Errno::EINVAL)?;
        Ok(Self {
            id,
            words: NonNull::slice_from_raw_parts(start, bytes / size_of::<u64>()),
        })
    }

    pub(crate) fn id(&self) -> i32 {
        self.id
    }

    pub(crate) fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned, starts as zeros and lasts as long as `self`.
        unsafe { self.words.as_ref() }
    }

    /// Lets a process that has become another user attach it.
    pub(crate) fn give_to(&self, user: u32) -> io::Result<()> {
        // SAFETY: the structure is plain integers, and outlives the call.
        Errno::result(unsafe {
            let mut settings: libc::shmid_ds = std::mem::zeroed();
            (settings.shm_perm.uid, settings.shm_perm.mode) = (user, 0o600);
            libc::shmctl(self.id, libc::IPC_SET, &mut settings)
        })?;
        Ok(())
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: no reference into the mapping outlives `self`.
        unsafe { libc::shmdt(self.words.as_ptr().cast()) };
    }
}

/// Sleeps until a wake-up or the timeout, unless the low half of `word` differs from `value`.
pub(crate) fn futex_wait(word: &AtomicU64, value: u32, timeout: Duration) {
    let timeout = nix::sys::time::TimeSpec::from_duration(timeout);
    // SAFETY: both pointers outlive the call. Every result means "look again".
    unsafe {
        libc::syscall(
            libc::SYS_futex,
            word.as_ptr(),
            libc::FUTEX_WAIT,
            value,
            ptr::from_ref(timeout.as_ref()),
        )
    };
}

pub(crate) fn futex_wake(word: &AtomicU64) {
    // SAFETY: the pointer outlives the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, 1) };
}

/// The processor's time stamp counter, which the probes read too.
pub(crate) fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}
