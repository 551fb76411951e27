//! What can be said of a path without asking the file system.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows in one path.
pub(crate) const MOST_LINKS: usize = 40;

/// Takes `.` and `..` out.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = normal.pop(),
            _ => normal.push(component),
        }
    }
    normal
}

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Whether a path names something of the system's, such as /dev/stdin, that a copy cannot replace.
pub(crate) fn is_system(absolute: &Path) -> bool {
    let beneath = |folder| absolute.starts_with(folder);
    ["/dev", "/proc", "/sys"].into_iter().any(beneath) && !beneath("/dev/shm")
}
