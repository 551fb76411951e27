//! Runs a program so that it can change nothing outside one scratch folder.
//!
//! Landlock guards the files' contents, a seccomp filter the other system calls, and a
//! supervisor thread decides what neither can, and enforces the [`Limits`].
//!
//! ```
//! use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch};
//!
//! let (scratch, outside) = (Scratch::new()?, Scratch::new()?);
//! let sandbox = Sandbox::new(scratch.path(), Limits::default())?;
//! let mut touch = std::process::Command::new("touch");
//! touch.arg(scratch.path().join("a")).arg(outside.path().join("b"));
//! sandbox.confine(&mut touch);
//! touch.output()?;
//! assert!(scratch.path().join("a").exists());
//! assert!(!outside.path().join("b").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod caller;
mod connection;
mod group;
mod kernel;
mod limits;
mod metadata;
mod mounts;
mod policy;
mod scratch;
mod space;
mod supervisor;
#[cfg(test)]
mod tests;
mod unnamed;
mod usage;
mod view;

use std::io;
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use crate::format::Status;
use crate::process::{Invocation, Patches, Setup, SpawnError};
use crate::seccomp::{self, Action};
use crate::sys::confinement::{self, Confinement};
use kernel::Kernel;
pub use limits::{Breach, Limits};
#[doc(hidden)]
pub use mounts::TEMPORARY_FOLDERS;
pub(crate) use policy::may_be_referred;
pub use scratch::Scratch;
use space::Space;
use supervisor::Supervisor;
#[doc(hidden)]
pub use view::View;

/// Why there can be no sandbox.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SandboxError {
    /// The kernel has no Landlock, or it is switched off.
    #[error(
        "the sandbox needs Landlock, which this kernel does not offer ({0}): use Linux 5.13 or \
         later with `landlock` in its `lsm=` list, and in a container allow the landlock calls"
    )]
    NoLandlock(io::Error),
    /// The kernel refuses a seccomp filter with a listener.
    #[error(
        "the sandbox needs a seccomp filter with a listener, which this kernel refuses ({0}): \
         run outside any other sandbox that intercepts system calls"
    )]
    NoSeccomp(io::Error),
    /// The scratch folder is unusable, or the process is out of descriptors or threads.
    #[error("cannot set up a sandbox in {}: {cause}", scratch.display())]
    Setup {
        /// The scratch folder.
        scratch: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

/// Confines commands to a scratch folder.
///
/// Each command gets a session and a process group that its descendants cannot leave. They are
/// all killed when the sandbox is dropped, or when this process dies.
pub struct Sandbox {
    scratch: PathBuf,
    confinement: Arc<Confinement>,
    supervisor: Supervisor,
    space: Option<Arc<Space>>,
}

impl Sandbox {
    /// Checks that this kernel can enforce a sandbox.
    pub fn check() -> Result<(), SandboxError> {
        Kernel::probe().map(drop)
    }

    /// Makes a sandbox for the folder `scratch`, which may be emptied but not replaced.
    pub fn new(scratch: &Path, limits: Limits) -> Result<Self, SandboxError> {
        Self::with_folders(scratch, Vec::new(), limits)
    }

    /// A sandbox in which the `folders` of a [`View`] can be changed too.
    #[doc(hidden)]
    pub fn with_folders(
        scratch: &Path,
        folders: Vec<PathBuf>,
        limits: Limits,
    ) -> Result<Self, SandboxError> {
        Self::set_up(scratch, (folders, None), limits)
    }

    /// A sandbox for `program`. If that seems to use fixed names or sockets, and the kernel allows
    /// it, it has temporary folders and a network of its own.
    #[doc(hidden)]
    pub fn for_program(
        scratch: &Path,
        limits: Limits,
        program: &Path,
    ) -> Result<Self, SandboxError> {
        let space =
            space::is_wanted_by(program).then(|| Space::new(&scratch.canonicalize()?, program));
        Self::set_up(scratch, (Vec::new(), space.and_then(Result::ok)), limits)
    }

    fn set_up(
        scratch: &Path,
        more: (Vec<PathBuf>, Option<Space>),
        limits: Limits,
    ) -> Result<Self, SandboxError> {
        Self::with_kernel(scratch, more, limits, Kernel::probe()?).map_err(|cause| {
            SandboxError::Setup {
                scratch: scratch.to_owned(),
                cause,
            }
        })
    }

    fn with_kernel(
        scratch: &Path,
        (mut folders, mut space): (Vec<PathBuf>, Option<Space>),
        limits: Limits,
        kernel: Kernel,
    ) -> io::Result<Self> {
        let scratch = scratch.canonicalize()?;
        folders.insert(0, scratch.clone());
        let (ours, theirs) = UnixStream::pair()?;
        let private = space.iter().flat_map(Space::folders);
        let rules = policy::rules(kernel, space.is_some());
        let confinement = Confinement {
            ruleset: kernel.ruleset(&Vec::from_iter(folders.iter().cloned().chain(private)))?,
            filter: seccomp::compile(&rules, Action::Refuse(libc::ENOSYS)),
            file_size: limits.file_size,
            namespaces: (space.iter_mut().flat_map(|it| it.namespaces.drain(..))).collect(),
            supervisor: theirs,
        };
        let space = space.map(Arc::new);
        Ok(Self {
            confinement: Arc::new(confinement),
            supervisor: Supervisor::start(ours, (folders, space.clone()), limits)?,
            scratch,
            space,
        })
    }

    /// Whether a command has written to its own temporary folders.
    #[doc(hidden)]
    pub fn has_leftovers(&self) -> bool {
        self.space.as_ref().is_some_and(|it| it.is_changed())
    }

    /// Removes those files, also where a real one was beneath. Says whether there were any.
    #[doc(hidden)]
    pub fn remove_leftovers(&self) -> bool {
        self.space.as_ref().is_some_and(|it| it.tidy())
    }

    /// Makes `command` run inside, with no descriptor of ours but its stdin, stdout and stderr.
    ///
    /// `TMPDIR` becomes the scratch folder, unless `command` sets it. The caller chooses the
    /// working folder, and must not choose a process group.
    pub fn confine(&self, command: &mut Command) {
        self.confine_sharing(command, &[]);
    }

    /// As [`confine`](Self::confine), and the program also inherits the descriptors `shared`.
    pub fn confine_sharing(&self, command: &mut Command, shared: &[RawFd]) {
        if !command.get_envs().any(|(name, _)| name == "TMPDIR") {
            command.env("TMPDIR", &self.scratch);
        }
        confinement::confine(command, self.confinement.clone(), shared.to_vec());
    }

    /// What makes an [`Invocation`] run inside. The caller sets its `TMPDIR`.
    #[doc(hidden)]
    pub fn setup(&self) -> Setup {
        Setup {
            confinement: Some(self.confinement.clone()),
            ..Setup::default()
        }
    }

    /// Runs a test with `patches`, inside `sandbox` if there is one, and calls `started` with the id
    /// of its process group. The calling thread must have no other children.
    #[doc(hidden)]
    pub fn run_patched(
        sandbox: Option<&Self>,
        patches: Patches,
        invocation: &Invocation,
        pipes: Vec<io::PipeWriter>,
        started: impl FnOnce(i32),
    ) -> Result<Status, SpawnError> {
        patches.run(
            invocation,
            pipes,
            sandbox.map(|it| it.confinement.clone()),
            started,
        )
    }

    /// Kills every process inside. The sandbox can be used again.
    pub fn stop(&self) {
        self.supervisor.stop_all();
    }

    /// The limit for which a command was killed since the last call, if any.
    pub fn take_breach(&self) -> Option<Breach> {
        self.supervisor.take_breach()
    }
}
