//! Runs the user's C compiler.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, io, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use pathlode_tracer::sandbox::Scratch;

use crate::error::FunctionError;

/// `$CC` and `$CFLAGS`, or those of C++, as words.
#[derive(Clone)]
pub(crate) struct Compiler {
    pub command: Vec<String>,
    pub flags: Vec<String>,
    pub interrupt: Arc<AtomicBool>,
}

/// How a command ended, and what it printed to stdout and stderr.
pub(crate) struct Said {
    pub succeeded: bool,
    pub text: String,
}

fn words(name: &'static str) -> Result<Vec<String>, FunctionError> {
    shlex::split(&env::var(name).unwrap_or_default()).ok_or(FunctionError::OpenQuote(name))
}

impl Compiler {
    pub(crate) fn new(interrupt: Arc<AtomicBool>) -> Result<Self, FunctionError> {
        let mut command = words("CC")?;
        command.extend(command.is_empty().then(|| "cc".to_owned()));
        Ok(Self {
            command,
            flags: words("CFLAGS")?,
            interrupt,
        })
    }

    /// `$CXX` and `$CXXFLAGS`, with those of `$CFLAGS` that say where things are and define macros.
    pub(crate) fn for_cpp(&self) -> Result<Self, FunctionError> {
        let mut command = words("CXX")?;
        command.extend(command.is_empty().then(|| "c++".to_owned()));
        let is_shared = |word: &&String| !word.starts_with("-std") && !word.starts_with("-W");
        let shared = self
            .flags
            .iter()
            .filter(|it| is_shared(it) || it.starts_with("-Wl,"));
        Ok(Self {
            command,
            flags: shared.cloned().chain(words("CXXFLAGS")?).collect(),
            interrupt: self.interrupt.clone(),
        })
    }

    pub(crate) fn is_clang(&self) -> bool {
        (self.run(["--version"])).is_ok_and(|said| said.text.contains("clang"))
    }

    /// clang beside gcc, and gcc beside clang. It may not be installed.
    pub(crate) fn rival(&self) -> Self {
        Self {
            command: vec![if self.is_clang() { "gcc" } else { "clang" }.to_owned()],
            ..self.clone()
        }
    }

    /// Compiles one file with debug information, at `-O0` unless the user's flags say otherwise.
    pub(crate) fn compile(
        &self,
        source: &Path,
        output: &Path,
        flags: &[&str],
    ) -> Result<(), FunctionError> {
        let failed = |cause| FunctionError::Compile {
            path: source.to_owned(),
            cause,
        };
        let source = match source.to_string_lossy().starts_with(['-', '@']) {
            true => Path::new(".").join(source),
            false => source.to_owned(),
        };
        let ours = ["-g", "-O0", "-w", "-Wl,--no-as-needed"]
            .iter()
            .chain(flags)
            .map(OsStr::new);
        let files = [source.as_os_str(), "-o".as_ref(), output.as_os_str()];
        let theirs = self.flags.iter().map(OsStr::new).chain(["-lm".as_ref()]);
        let program = &self.command[0];
        match self.run(ours.chain(files).chain(theirs)) {
            Ok(said) if said.succeeded => Ok(()),
            Ok(said) => Err(failed(format!("{program} says:\n{}", said.text.trim_end()))),
            Err(cause) => Err(failed(format!("{program} cannot be run: {cause}"))),
        }
    }

    pub(crate) fn run(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> io::Result<Said> {
        // A compiler that is killed leaves its temporary files.
        let scratch = Scratch::new()?;
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .args(arguments)
            .process_group(0);
        self.wait_for(
            command.env("TMPDIR", scratch.path()).env("LC_ALL", "C"),
            &scratch,
        )
    }

    /// Runs a command that leads a process group or is in a sandbox, unless the user interrupts.
    pub(crate) fn wait_for(&self, command: &mut Command, scratch: &Scratch) -> io::Result<Said> {
        let path = scratch.path().join(".said");
        let log = File::create(&path)?;
        let command = command.stdin(Stdio::null()).stdout(log.try_clone()?);
        let mut child = command.stderr(log).spawn()?;
        loop {
            if let Some(status) = child.try_wait()? {
                let text = String::from_utf8_lossy(&fs::read(path)?).into_owned();
                return Ok(Said {
                    succeeded: status.success(),
                    text,
                });
            }
            if self.interrupt.load(Ordering::Relaxed) {
                _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL);
                child.kill()?;
                child.wait()?;
                return Err(io::ErrorKind::Interrupted.into());
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}
