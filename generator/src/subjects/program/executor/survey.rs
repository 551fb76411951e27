//! Follows one run's system calls, to see which inputs it looks for.
#![allow(non_upper_case_globals, reason = "libc names system calls so")]

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use libc::*;
use pathlode_binary::address::ProcessAddress;
use pathlode_binary::normalize;
use pathlode_tracer::faults::Report;
use pathlode_tracer::format::FailingCall;
use pathlode_tracer::process::{Registers, Resume, Stop, Tracee};

use super::launch::Process;

const MAX_STOPS: usize = 20_000;

/// A path in the test's folder that the program looks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Wanted {
    pub path: PathBuf,
    pub is_folder: bool,
}

/// What one run has asked for. Only its first thread is followed.
#[derive(Debug, Default)]
pub(crate) struct Survey {
    pub reads_stdin: bool,
    /// Those that were not there.
    pub missing: Vec<Wanted>,
    /// The paths outside the test's folder, each with whether it was there.
    pub elsewhere: Vec<(PathBuf, bool)>,
    /// The libraries that it opened by itself. One in the test's folder has a relative path.
    pub loaded: Vec<PathBuf>,
    pub variables: Vec<OsString>,
    /// Those that could fail, each with where it came from and what had led there.
    pub calls: Vec<(FailingCall, ProcessAddress, u64)>,
}

impl Survey {
    /// Takes in what `process` does from its entry point on. `folder` is the test's.
    pub(super) fn watch(&mut self, process: &mut Process, folder: &Path) -> io::Result<()> {
        if process.run_to_entry()?.is_some() {
            return Ok(());
        }
        let (mut entered, mut signal) = (None, 0);
        for _ in 0..MAX_STOPS {
            match process.resume(Resume::ToSyscall, std::mem::take(&mut signal))? {
                Stop::Syscall => {
                    let (tracee, now) = (&process.tracee, process.tracee.registers()?);
                    match entered.take() {
                        Some(call) => _ = self.note(tracee, &call, now.rax as i64, folder),
                        None => entered = Some(now),
                    }
                }
                Stop::Signal(other) => signal = other,
                stop if stop.is_end() || stop == Stop::Exec => break,
                _ => {}
            }
        }
        Ok(())
    }

    fn note(
        &mut self,
        tracee: &Tracee,
        call: &Registers,
        result: i64,
        folder: &Path,
    ) -> Option<()> {
        let link = |name: String| tracee.thread().proc_path(name).read_link().ok();
        match Report::of(call, tracee.memory()) {
            Some(Report::Variable(name)) if !self.variables.contains(&name) => {
                self.variables.push(name)
            }
            Some(Report::Call(failing, caller, context)) => {
                self.calls.push((failing, caller, context))
            }
            _ => {}
        }
        let (base, name, flags) = match call.orig_rax as c_long {
            SYS_open => (AT_FDCWD, call.rdi, call.rsi as c_int),
            SYS_openat => (call.rdi as c_int, call.rsi, call.rdx as c_int),
            SYS_chdir => (AT_FDCWD, call.rdi, O_DIRECTORY),
            SYS_stat | SYS_lstat | SYS_access => (AT_FDCWD, call.rdi, 0),
            SYS_newfstatat | SYS_statx | SYS_faccessat | SYS_faccessat2 => {
                (call.rdi as c_int, call.rsi, 0)
            }
            SYS_read | SYS_readv | SYS_pread64 => {
                self.reads_stdin |= call.rdi == 0;
                return None;
            }
            SYS_mmap if call.rdx as c_int & PROT_EXEC != 0 => {
                let file = link(format!("fd/{}", call.r8 as c_int))?;
                self.loaded
                    .push(file.strip_prefix(folder).unwrap_or(&file).into());
                return None;
            }
            _ => return None,
        };
        let name = tracee.memory().read_path(ProcessAddress(name))?;
        let base = match base {
            _ if name.as_os_str().is_empty() => return None,
            AT_FDCWD => link("cwd".to_owned())?,
            descriptor => link(format!("fd/{descriptor}"))?,
        };
        let (path, is_missing) = (normalize(&base.join(name)), result == -i64::from(ENOENT));
        self.reads_stdin |= path == Path::new("/dev/stdin");
        match path.strip_prefix(folder) {
            Ok(inside) if is_missing => {
                // What is missing for a new file is its folder.
                let is_new = flags & O_CREAT != 0;
                self.missing.push(Wanted {
                    path: if is_new { inside.parent()? } else { inside }.into(),
                    is_folder: is_new || flags & O_DIRECTORY != 0,
                });
            }
            Ok(_) => {}
            Err(_) => self.elsewhere.push((path, !is_missing)),
        }
        Some(())
    }
}
