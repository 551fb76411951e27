//! Makes a program's calls of the C library fail, by preloading `preload/faults.c`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use nix::sys::statvfs::{FsFlags, statvfs};
use pathlode_binary::address::ProcessAddress;

use crate::format::{CallKind, FailingCall, Surroundings};
use crate::process::{Memory, Registers};
use crate::sandbox::Scratch;

/// The variable from which the library reads its faults.
pub const FAULTS: &str = "PATHLODE_FAULTS";
/// With this one set, it makes a [`Report`] of what the program does.
pub const SURVEY: &str = "PATHLODE_SURVEY";

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/faults.so"));
const FILE: &str = "libpathlode-faults.so";
const CALL_REPORT: i32 = -7;
const VARIABLE_REPORT: i32 = -8;

/// Holds the library from its first use until this process ends.
static FOLDER: Mutex<Option<Scratch>> = Mutex::new(None);

extern "C" fn remove_library() {
    drop(FOLDER.try_lock().map(|mut folder| folder.take()));
}

fn library() -> io::Result<PathBuf> {
    let mut folder = FOLDER.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(folder) = &*folder {
        return Ok(folder.path().join(FILE));
    }
    let scratch = Scratch::new()?;
    let path = scratch.path().join(FILE);
    // The loader would only warn, and the test would run without its faults.
    let is_split = path.to_string_lossy().contains([' ', ':']);
    if is_split
        || statvfs(scratch.path())?
            .flags()
            .contains(FsFlags::ST_NOEXEC)
    {
        return Err(io::Error::other(
            "no library can be preloaded from there: set TMPDIR to a folder that is not mounted \
             noexec, and has no space or colon in its path",
        ));
    }
    std::fs::write(&path, LIBRARY)?;
    *folder = Some(scratch);
    crate::sys::startup::at_exit(remove_library);
    Ok(path)
}

/// The variables that preload the library. `current` gives the values that a program would get.
fn preloading(current: impl Fn(&str) -> Option<OsString>) -> io::Result<[(OsString, OsString); 2]> {
    let prefixed = |name: &str, first: &OsStr| {
        let parts = [first.to_owned()].into_iter().chain(current(name));
        (name.into(), Vec::from_iter(parts).join(":".as_ref()))
    };
    Ok([
        prefixed("LD_PRELOAD", library()?.as_ref()),
        prefixed("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()),
    ])
}

fn value_for(command: &Command, name: &str) -> Option<OsString> {
    match command.get_envs().find(|(set, _)| *set == name) {
        Some((_, value)) => value.map(Into::into),
        None => std::env::var_os(name),
    }
}

/// Preloads the library, which does nothing without [`FAULTS`] or [`SURVEY`].
pub fn preload(command: &mut Command) -> io::Result<()> {
    let variables = preloading(|name| value_for(command, name))?;
    command.envs(variables);
    Ok(())
}

impl Surroundings {
    /// The variables to set for them. `current` gives the values that a program would get otherwise.
    pub fn environment(
        &self,
        current: impl Fn(&str) -> Option<OsString>,
    ) -> io::Result<Vec<(OsString, OsString)>> {
        let mut all = self.variables.clone();
        if !self.faults.is_empty() {
            let own = |name: &str| self.variables.iter().rfind(|it| it.0 == name);
            all.extend(preloading(|name| {
                own(name).map(|it| it.1.clone()).or_else(|| current(name))
            })?);
            all.push((FAULTS.into(), self.fault_words().into()));
        }
        Ok(all)
    }

    pub fn apply(&self, command: &mut Command) -> io::Result<()> {
        let variables = self.environment(|name| value_for(command, name))?;
        command.envs(variables);
        Ok(())
    }
}

/// What the library tells a tracer in a survey.
pub enum Report {
    /// The program has asked for this variable.
    Variable(OsString),
    /// It makes a call that could fail, from this address. The number tells what has led there.
    Call(FailingCall, ProcessAddress, u64),
}

impl Report {
    /// The report that a system call stands for, if it is one.
    pub fn of(call: &Registers, memory: &Memory) -> Option<Self> {
        let text = || memory.read_path(ProcessAddress(call.rsi));
        match (call.orig_rax as i64, call.rdi as i32) {
            (libc::SYS_write, VARIABLE_REPORT) => Some(Self::Variable(text()?.into())),
            (libc::SYS_write, CALL_REPORT) => {
                let failing = FailingCall {
                    kind: CallKind::named(text()?.to_str()?)?,
                    number: u32::try_from(call.rdx).ok()?.try_into().ok()?,
                };
                Some(Self::Call(failing, ProcessAddress(call.r10), call.r8))
            }
            _ => None,
        }
    }
}
