//! Connects a socket for a program in a private space.
//!
//! Its network namespace keeps all addresses inside but the paths of Unix sockets, and Landlock does
//! not guard those.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::errno::Errno;

use super::caller::Caller;
use super::mounts::by_descriptor;
use super::space::Space;
use crate::path::as_path;
use crate::process::Thread;
use crate::sys::confinement;

const UNIX: [u8; 2] = (libc::AF_UNIX as u16).to_ne_bytes();

/// A `connect` that has been checked, with copies of all that the caller could still change.
pub(super) struct Connection {
    socket: OwnedFd,
    address: Vec<u8>,
    _named: Option<OwnedFd>,
}

impl Connection {
    pub(super) fn check(
        call: &libc::seccomp_notif,
        folders: &[PathBuf],
        space: &Space,
    ) -> nix::Result<Self> {
        let ([descriptor, address, length, ..], caller) = (call.data.args, Caller::of(call));
        let length = length as u32 as usize;
        if length > size_of::<libc::sockaddr_storage>() {
            return Err(Errno::EINVAL);
        }
        let mut address = caller.read(address, length)?;
        let mut named = None;
        if let Some(path @ [1..=255, ..]) = address.strip_prefix(&UNIX) {
            let path = path.split(|&byte| byte == 0).next().unwrap_or(path);
            let file = caller.open_path(libc::AT_FDCWD, as_path(path), 0)?;
            if !space.has_made(&file) && !super::metadata::lies_in(&file, folders) {
                return Err(Errno::EACCES);
            }
            address = [&UNIX, by_descriptor(&file).as_os_str().as_bytes()].concat();
            named = Some(file);
        }
        let process = Thread(call.pid.cast_signed()).proc_field("status", "Tgid:");
        let process = (process.ok().and_then(|it| it.parse().ok())).ok_or(Errno::ESRCH)?;
        Ok(Self {
            socket: confinement::take_descriptor(process, descriptor as i32)?,
            address,
            _named: named,
        })
    }

    /// It may wait for the other side.
    pub(super) fn make(self) -> nix::Result<()> {
        confinement::connect(self.socket.as_fd(), &self.address)
    }
}
