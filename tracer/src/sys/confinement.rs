//! The raw system calls of the sandbox.

use std::ffi::CStr;
use std::io;
use std::mem::zeroed;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::{Pid, setsid};

/// What a child needs to confine itself, prepared ahead since it may not allocate.
pub(crate) struct Confinement {
    pub ruleset: OwnedFd,
    pub filter: Vec<libc::sock_filter>,
    pub file_size: u64,
    /// Those of its private space, if it has one.
    pub namespaces: Vec<OwnedFd>,
    /// Where the child sends its process id and its filter's listener.
    pub supervisor: UnixStream,
}

impl Confinement {
    /// For a new child. It only makes system calls: it neither allocates nor takes a lock.
    pub(super) fn enter(&self, shared: &[RawFd]) -> nix::Result<()> {
        let group = setsid()?;
        enter_namespaces(&self.namespaces)?;
        lower_limit(Resource::RLIMIT_FSIZE, self.file_size)?;
        // Unlike 0, a limit of 1 also stops dumps that are piped to a crash reporter.
        lower_limit(Resource::RLIMIT_CORE, 1)?;
        inherit_only(shared)?;
        drop_capabilities()?;
        nix::sys::prctl::set_no_new_privs()?;
        restrict_self(&self.ruleset)?;
        send_listener(&self.supervisor, group, &install_filter(&self.filter)?)
    }
}

/// Makes the children of `command` confine themselves, and inherit only `shared` and stdio.
pub(crate) fn confine(command: &mut Command, confinement: Arc<Confinement>, shared: Vec<RawFd>) {
    let enter = move || Ok(confinement.enter(&shared)?);
    // SAFETY: the closure only makes system calls: it neither allocates nor takes a lock.
    unsafe { command.pre_exec(enter) };
}

/// A new mount namespace puts a process at its root, so the working folder is found again by name.
fn enter_namespaces(namespaces: &[OwnedFd]) -> nix::Result<()> {
    if namespaces.is_empty() {
        return Ok(());
    }
    let mut folder = [0u8; libc::PATH_MAX as usize];
    // SAFETY: the kernel writes at most the buffer's length, with a NUL at the end.
    Errno::result(unsafe { libc::syscall(libc::SYS_getcwd, folder.as_mut_ptr(), folder.len()) })?;
    for namespace in namespaces {
        nix::sched::setns(namespace, nix::sched::CloneFlags::empty())?;
    }
    nix::unistd::chdir(CStr::from_bytes_until_nul(&folder).map_err(|_| Errno::ENAMETOOLONG)?)
}

/// Switches on the one interface of a new network namespace.
pub(crate) fn raise_loopback() -> io::Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    // SAFETY: a C structure for which all zeros is a valid value.
    let mut request: libc::ifreq = unsafe { zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: this request reads one `ifreq`.
    Errno::result(unsafe {
        libc::ioctl(
            socket.as_raw_fd(),
            libc::SIOCSIFFLAGS as _,
            &raw const request,
        )
    })?;
    Ok(())
}

/// A copy of another process's descriptor.
pub(crate) fn take_descriptor(process: libc::pid_t, descriptor: RawFd) -> nix::Result<OwnedFd> {
    // SAFETY: each call below returns a new descriptor that nothing else owns.
    let own = |result| Errno::result(result).map(|it| unsafe { OwnedFd::from_raw_fd(it as RawFd) });
    // SAFETY: takes no pointer.
    let handle = own(unsafe { libc::syscall(libc::SYS_pidfd_open, process, 0) })?;
    // SAFETY: takes no pointer.
    own(unsafe { libc::syscall(libc::SYS_pidfd_getfd, handle.as_raw_fd(), descriptor, 0) })
}

/// `address` is a `sockaddr` of any family.
pub(crate) fn connect(socket: BorrowedFd, address: &[u8]) -> nix::Result<()> {
    let (start, length) = (address.as_ptr().cast(), address.len() as libc::socklen_t);
    // SAFETY: the kernel only reads, and no more than the slice holds.
    Errno::result(unsafe { libc::connect(socket.as_raw_fd(), start, length) }).map(drop)
}

fn lower_limit(resource: Resource, limit: u64) -> nix::Result<()> {
    let limit = limit.min(getrlimit(resource)?.1);
    setrlimit(resource, limit, limit)
}

fn inherit_only(shared: &[RawFd]) -> nix::Result<()> {
    let flags = libc::CLOSE_RANGE_CLOEXEC;
    // SAFETY: with this flag, the call only marks descriptors and closes none.
    Errno::result(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, flags) })?;
    keep_open(shared)
}

/// Lets the next program inherit `shared`.
pub(super) fn keep_open(shared: &[RawFd]) -> nix::Result<()> {
    for &descriptor in shared {
        // SAFETY: takes no pointer, and a closed descriptor is only an error.
        Errno::result(unsafe { libc::fcntl(descriptor, libc::F_SETFD, 0) })?;
    }
    Ok(())
}

/// Keeps only root's right to pass file modes, which Landlock still overrides for writing.
fn drop_capabilities() -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    const DAC_OVERRIDE_AND_READ_SEARCH: u32 = 0b110;
    let mut header = [VERSION_3, 0];
    let mut sets = [0u32; 6];
    // SAFETY: version 3 takes a header of two words, and two structures of three words.
    Errno::result(unsafe { libc::syscall(libc::SYS_capget, &raw mut header, &raw mut sets) })?;
    let kept = sets[0] & DAC_OVERRIDE_AND_READ_SEARCH;
    // Otherwise root would be offered the others again at `exec`, which also resets its
    // personality. For other users this fails, and is not needed.
    for capability in (0..64).filter(|capability| u64::from(kept) >> capability & 1 == 0) {
        // SAFETY: takes no pointer.
        unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability as libc::c_ulong) };
    }
    sets = [kept, kept, 0, 0, 0, 0];
    // SAFETY: as above.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &raw mut header, &raw const sets) })
        .map(drop)
}

fn restrict_self(ruleset: &OwnedFd) -> nix::Result<()> {
    // SAFETY: takes no pointer.
    let result = unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) };
    Errno::result(result).map(drop)
}

/// The version of the kernel's Landlock interface.
pub(crate) fn landlock_version() -> nix::Result<i32> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag, the kernel wants a null pointer and reads nothing.
    let version = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0usize,
            0usize,
            ASK_VERSION,
        )
    };
    Errno::result(version).map(|version| version as i32)
}

/// Puts a seccomp filter on the calling thread, and returns its listener.
pub(crate) fn install_filter(filter: &[libc::sock_filter]) -> nix::Result<OwnedFd> {
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_ptr().cast_mut(),
    };
    let install = |flags: libc::c_ulong| {
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        // SAFETY: `program` describes a live slice, which the kernel only reads.
        Errno::result(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) })
    };
    // Without SPEC_ALLOW, kernels before 5.16 slow filtered processes down with mitigations.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    let listener = match install(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        Err(Errno::EINVAL) => install(flags), // before Linux 5.19
        result => result,
    }?;
    // SAFETY: the call returned a new descriptor that nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })
}

/// A control message that carries one descriptor.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    descriptor: RawFd,
}

/// Calls `transfer` with a message whose data is `group` and whose control part is `descriptor`.
fn with_message(
    group: &mut libc::pid_t,
    descriptor: &mut RawFd,
    transfer: impl FnOnce(&mut libc::msghdr) -> isize,
) -> nix::Result<isize> {
    // SAFETY: both are C structures for which all zeros is a valid value.
    let (mut rights, mut message): (Rights, libc::msghdr) = unsafe { (zeroed(), zeroed()) };
    rights.header.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<RawFd>()) as _;
    rights.header.cmsg_level = libc::SOL_SOCKET;
    rights.header.cmsg_type = libc::SCM_RIGHTS;
    rights.descriptor = *descriptor;
    let mut data = libc::iovec {
        iov_base: std::ptr::from_mut(group).cast(),
        iov_len: size_of::<libc::pid_t>(),
    };
    message.msg_iov = &raw mut data;
    message.msg_iovlen = 1;
    message.msg_control = (&raw mut rights).cast();
    message.msg_controllen = size_of::<Rights>() as _;
    let length = Errno::result(transfer(&mut message))?;
    *descriptor = rights.descriptor;
    Ok(length)
}

fn send_listener(socket: &UnixStream, group: Pid, listener: &OwnedFd) -> nix::Result<()> {
    with_message(&mut group.as_raw(), &mut listener.as_raw_fd(), |message| {
        // SAFETY: the message points to buffers that outlive the call.
        unsafe { libc::sendmsg(socket.as_raw_fd(), message, libc::MSG_NOSIGNAL) }
    })
    .map(drop)
}

/// Takes what a confined child sent, without waiting: its process group, and its listener
/// unless this process is out of descriptors.
pub(crate) fn receive_listener(socket: &UnixStream) -> Option<(Pid, Option<OwnedFd>)> {
    let (mut group, mut descriptor) = (0, -1);
    let flags = libc::MSG_DONTWAIT | libc::MSG_CMSG_CLOEXEC;
    let length = with_message(&mut group, &mut descriptor, |message| {
        // SAFETY: the message points to buffers that outlive the call.
        unsafe { libc::recvmsg(socket.as_raw_fd(), message, flags) }
    });
    // SAFETY: only the kernel replaces the -1, with a new descriptor that nothing else owns.
    let listener = (descriptor >= 0).then(|| unsafe { OwnedFd::from_raw_fd(descriptor) });
    (length.ok()? > 0).then_some((Pid::from_raw(group), listener))
}

/// Takes the next system call that a filter has referred to its listener.
pub(crate) fn receive_call(listener: BorrowedFd) -> nix::Result<libc::seccomp_notif> {
    // SAFETY: a C structure for which all zeros is valid, and required by the kernel.
    let mut call: libc::seccomp_notif = unsafe { zeroed() };
    let request = libc::SECCOMP_IOCTL_NOTIF_RECV;
    // SAFETY: this request writes one `seccomp_notif`.
    Errno::result(unsafe { libc::ioctl(listener.as_raw_fd(), request, &raw mut call) })?;
    Ok(call)
}

/// Lets the process that made a referred system call go on.
pub(crate) fn answer_call(
    listener: BorrowedFd,
    answer: &libc::seccomp_notif_resp,
) -> nix::Result<()> {
    let request = libc::SECCOMP_IOCTL_NOTIF_SEND;
    // SAFETY: this request reads one `seccomp_notif_resp`.
    Errno::result(unsafe { libc::ioctl(listener.as_raw_fd(), request, answer) }).map(drop)
}

/// Copies `file` into the process that made a referred call, and returns its number there.
pub(crate) fn give_descriptor(
    listener: BorrowedFd,
    call: &libc::seccomp_notif,
    file: &OwnedFd,
    flags: OFlag,
) -> nix::Result<RawFd> {
    let gift = libc::seccomp_notif_addfd {
        id: call.id,
        flags: 0,
        srcfd: file.as_raw_fd() as u32,
        newfd: 0,
        newfd_flags: flags.bits() as u32,
    };
    let request = libc::SECCOMP_IOCTL_NOTIF_ADDFD;
    // SAFETY: this request reads one `seccomp_notif_addfd`.
    Errno::result(unsafe { libc::ioctl(listener.as_raw_fd(), request, &raw const gift) })
}

/// Has the kernel send SIGKILL to `group` when anything happens at the other end of `pipe`.
pub(crate) fn kill_on_activity(pipe: BorrowedFd, group: Pid) -> io::Result<()> {
    const F_SETSIG: libc::c_int = 10;
    for (command, value) in [
        (libc::F_SETOWN, -group.as_raw()),
        (F_SETSIG, libc::SIGKILL),
        (libc::F_SETFL, libc::O_ASYNC | libc::O_NONBLOCK),
    ] {
        // SAFETY: these commands take an integer.
        Errno::result(unsafe { libc::fcntl(pipe.as_raw_fd(), command, value) })?;
    }
    Ok(())
}
