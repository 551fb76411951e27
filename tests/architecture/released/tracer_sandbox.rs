//! The released items of `pathlode_tracer::sandbox`.

use std::fmt::{Debug, Display};
use std::io;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use pathlode_tracer::sandbox::{Breach, Limits, Sandbox, SandboxError, Scratch};

const _: Breach = Breach::Memory;
const _: Breach = Breach::Disk;
const _: Breach = Breach::Tasks;
const _: Breach = Breach::Time;
implements!(Breach: Send, Sync, Copy, Debug, Eq, Display);

fields!(Limits {
    memory: u64,
    file_size: u64,
    disk: u64,
    tasks: u64,
    time: Option<Duration>,
});
implements!(Limits: Send, Sync, Copy, Debug, Default);

const _: fn() -> io::Result<Scratch> = Scratch::new;
const _: fn() -> io::Result<Scratch> = Scratch::in_memory;
const _: fn(&Scratch) -> &Path = Scratch::path;
const _: fn(&Scratch) -> io::Result<()> = Scratch::clear;
implements!(Scratch: Send, Sync, Debug);

const _: fn(io::Error) -> SandboxError = SandboxError::NoLandlock;
const _: fn(io::Error) -> SandboxError = SandboxError::NoSeccomp;
literal!(SandboxError::Setup {
    scratch: PathBuf,
    cause: io::Error
});
implements!(SandboxError: Send, Sync, std::error::Error);

const _: fn() -> Result<(), SandboxError> = Sandbox::check;
const _: fn(&Path, Limits) -> Result<Sandbox, SandboxError> = Sandbox::new;
const _: fn(&Sandbox, &mut Command) = Sandbox::confine;
const _: fn(&Sandbox, &mut Command, &[RawFd]) = Sandbox::confine_sharing;
const _: fn(&Sandbox) = Sandbox::stop;
const _: fn(&Sandbox) -> Option<Breach> = Sandbox::take_breach;
implements!(Sandbox: Send, Sync);
