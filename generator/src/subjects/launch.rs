//! Starts a process in which a binary is loaded and initialised, and stops it there.

use std::os::fd::RawFd;
use std::process::{Command, Stdio};
use std::{env, io};

use pathlode_binary::Binary;
use pathlode_binary::address::{Bias, ProcessAddress};
use pathlode_tracer::process::Tracee;
use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch};

use crate::error::FunctionError;
use crate::{Error, Result};

/// In the scratch folder: a link to the library, and the start of the name of a sanitizer's report.
const LINK: &str = ".subject.so";
pub(super) const SANITIZER_LOG: &str = ".sanitizer";

/// A stopped process with the binary's original code. Its constructors have run, and `main` has not.
pub(super) struct Launch {
    pub tracee: Tracee,
    pub bias: Bias,
    /// Ends every process that the subject has started when it is dropped.
    _sandbox: Option<Sandbox>,
    pub scratch: Scratch,
}

impl Launch {
    /// The process inherits the descriptors `shared`.
    pub(super) fn new(binary: &Binary, sandboxed: bool, shared: &[RawFd]) -> Result<Self> {
        let scratch = Scratch::new().map_err(Error::system("make a scratch folder"))?;
        Self::prepared(binary, sandboxed, shared, scratch, |_| {})
    }

    /// The same in a given folder, and with more said of its command.
    pub(super) fn prepared(
        binary: &Binary,
        sandboxed: bool,
        shared: &[RawFd],
        scratch: Scratch,
        prepare: fn(&mut Command),
    ) -> Result<Self> {
        let sandbox = sandboxed.then(|| Sandbox::new(scratch.path(), Limits::default()));
        let sandbox = sandbox.transpose()?;
        let path = binary
            .path()
            .canonicalize()
            .map_err(Error::file(binary.path()))?;
        let main = binary.symbol("main").map(|main| main.address);
        let is_library = binary.is_position_independent()
            && binary.elf().interpreter().is_none()
            && binary.symbol("_start").is_none();
        let link = scratch.path().join(LINK);
        let mut command = match is_library {
            true => host_of(&path, &link).map_err(Error::system("load the library"))?,
            false => Command::new(&path),
        };
        command.env("LD_BIND_NOW", "1").current_dir(scratch.path());
        prepare(&mut command);
        // A sanitizer's report is to end the call, as a crash.
        for name in [
            "ASAN_OPTIONS",
            "UBSAN_OPTIONS",
            "MSAN_OPTIONS",
            "TSAN_OPTIONS",
        ] {
            let ours = "halt_on_error=1:abort_on_error=1:handle_abort=0:symbolize=0:detect_leaks=0:print_summary=1:report_error_type=1";
            let theirs = env::var(name).unwrap_or_default();
            command.env(name, format!("{theirs}:{ours}:log_path={SANITIZER_LOG}"));
        }
        let complaints = scratch.path().join(".stderr");
        let stderr = std::fs::File::create(&complaints).map_err(Error::file(&complaints))?;
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(stderr);
        match &sandbox {
            Some(sandbox) => sandbox.confine_sharing(&mut command, shared),
            None => crate::sys::share_unconfined(&mut command, shared),
        }
        let mut tracee = Tracee::spawn(&mut command)?;
        let start = match main.filter(|_| !is_library) {
            Some(main) => tracee
                .memory()
                .bias_of_executable(binary.entry())
                .to_process(main),
            None => ProcessAddress(tracee.memory().auxiliary(libc::AT_ENTRY)),
        };
        let ended = tracee
            .run_to(start)
            .map_err(Error::system("start the subject"))?;
        let Some(bias) = ended
            .is_none()
            .then(|| tracee.bias_of(binary.elf()).ok())
            .flatten()
        else {
            let said = std::fs::read_to_string(&complaints).unwrap_or_default();
            return Err(FunctionError::DoesNotStart {
                path: binary.path().to_owned(),
                said: said.trim().to_owned(),
            }
            .into());
        };
        tracee
            .syscall(libc::SYS_dup2, &[1, 2])
            .map_err(Error::system("silence the subject"))?;
        (scratch.clear()).map_err(Error::system("empty the scratch folder"))?;
        Ok(Self {
            tracee,
            bias,
            _sandbox: sandbox,
            scratch,
        })
    }
}

/// A library is loaded into this very program, which is stopped before its first instruction.
fn host_of(library: &std::path::Path, link: &std::path::Path) -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    // LD_PRELOAD is a list, with no way to quote its separators.
    if library.to_string_lossy().contains([' ', ':']) {
        std::os::unix::fs::symlink(library, link)?;
        command.env("LD_PRELOAD", format!("./{LINK}"));
    } else {
        command.env("LD_PRELOAD", library);
    }
    Ok(command)
}
