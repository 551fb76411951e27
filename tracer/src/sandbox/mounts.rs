//! Namespaces and overlays, of which views and private spaces are made.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{getegid, geteuid};

/// Programs write to these by fixed names.
pub const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// As much as [`super::Limits`] allows a scratch folder.
const TMPFS: &str = "size=1g,nr_inodes=256k,mode=700";

/// Overlays keep their marks elsewhere in a user namespace.
static IS_IN_USER_NAMESPACE: AtomicBool = AtomicBool::new(false);

/// A name that leads to the open file itself, whatever is renamed or mounted meanwhile.
pub(super) fn by_descriptor(file: impl AsFd) -> PathBuf {
    Path::new("/proc/self/fd").join(file.as_fd().as_raw_fd().to_string())
}

/// From now on, no other thread or process sees what this thread mounts.
pub(super) fn own_mounts() -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNS)?;
    let flags = MsFlags::MS_REC | MsFlags::MS_PRIVATE;
    Ok(mount(None::<&str>, "/", None::<&str>, flags, None::<&str>)?)
}

pub(super) fn enter_user_namespace() -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    unshare(CloneFlags::CLONE_NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    IS_IN_USER_NAMESPACE.store(true, Relaxed);
    Ok(())
}

pub(super) fn mount_memory(path: &Path) -> io::Result<()> {
    let kind = Some("tmpfs");
    Ok(mount(kind, path, kind, MsFlags::empty(), Some(TMPFS))?)
}

/// Covers `path` with a copy of the folder `real`, whose changes go to a new folder in `store`.
/// Gives that, or nothing if the kernel cannot overlay this folder.
pub(super) fn overlay(
    (store, number): (&File, usize),
    path: &Path,
    real: &File,
) -> io::Result<Option<File>> {
    let [upper, work] =
        ["upper", "work"].map(|it| by_descriptor(store).join(format!("{it}{number}")));
    fs::create_dir(&upper).and_then(|()| fs::create_dir(&work))?;
    fs::set_permissions(&upper, real.metadata()?.permissions())?;
    let mut options = format!(
        "lowerdir={},upperdir={},workdir={}",
        by_descriptor(real).display(),
        upper.display(),
        work.display(),
    );
    if IS_IN_USER_NAMESPACE.load(Relaxed) {
        options += ",userxattr";
    }
    let kind = Some("overlay");
    let mounted = mount(kind, path, kind, MsFlags::empty(), Some(&*options));
    mounted.ok().map(|()| File::open(upper)).transpose()
}
