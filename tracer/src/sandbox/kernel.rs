//! What this kernel can enforce, and the Landlock rules that ask it to.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::thread;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};

use super::SandboxError;
use crate::seccomp;
use crate::sys::confinement;

/// Devices that programs write to, and that keep nothing.
const SINKS: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

/// A kernel that can enforce the sandbox.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kernel {
    pub landlock_version: i32,
}

impl Kernel {
    pub(super) fn probe() -> Result<Self, SandboxError> {
        static SECCOMP: LazyLock<nix::Result<()>> = LazyLock::new(probe_seccomp);
        let landlock_version = confinement::landlock_version()
            .map_err(|errno| SandboxError::NoLandlock(errno.into()))?;
        SECCOMP.map_err(|errno| match errno {
            // The probe needs a thread and a descriptor.
            nix::Error::EAGAIN | nix::Error::ENOMEM | nix::Error::EMFILE => SandboxError::Setup {
                scratch: std::env::temp_dir(),
                cause: errno.into(),
            },
            _ => SandboxError::NoSeccomp(errno.into()),
        })?;
        Ok(Self { landlock_version })
    }

    /// Whether Landlock guards truncation (Linux 6.2).
    pub(super) fn guards_truncation(self) -> bool {
        self.landlock_version >= 3
    }

    /// Whether Landlock keeps signals inside (Linux 6.12).
    pub(super) fn guards_signals(self) -> bool {
        self.landlock_version >= 6
    }

    /// A Landlock ruleset that allows changes only beneath `folders`.
    pub(super) fn ruleset(self, folders: &[PathBuf]) -> io::Result<OwnedFd> {
        self.build_ruleset(folders.iter().map(File::open).collect::<io::Result<_>>()?)
            .map_err(|cause| io::Error::new(io::ErrorKind::Unsupported, cause))?
            .ok_or_else(|| io::ErrorKind::Unsupported.into())
    }

    fn build_ruleset(self, folders: Vec<File>) -> Result<Option<OwnedFd>, RulesetError> {
        // Later versions add rights over ioctls and sockets, which the filter refuses anyway.
        let changes = AccessFs::from_write(match self.landlock_version {
            1 => ABI::V1,
            2 => ABI::V2,
            _ => ABI::V3,
        });
        let mut ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(changes)?;
        if self.guards_signals() {
            ruleset = ruleset.scope(Scope::Signal)?;
        }
        let inside = changes & !(AccessFs::MakeChar | AccessFs::MakeBlock);
        Ok(ruleset
            .create()?
            .add_rules(
                folders
                    .into_iter()
                    .map(|it| Ok::<_, RulesetError>(PathBeneath::new(it, inside))),
            )?
            .add_rules(path_beneath_rules(SINKS, AccessFs::WriteFile))?
            .into())
    }
}

/// A filter cannot be taken off again, so a thread of its own tries one.
fn probe_seccomp() -> nix::Result<()> {
    let install = || {
        nix::sys::prctl::set_no_new_privs()?;
        confinement::install_filter(&seccomp::allow_all()).map(drop)
    };
    let probe = thread::Builder::new().spawn(install);
    let outcome = probe.ok().and_then(|probe| probe.join().ok());
    outcome.unwrap_or(Err(nix::Error::EAGAIN))
}
