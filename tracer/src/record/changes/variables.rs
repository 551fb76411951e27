//! Which of the inherited variables a run may have read: those that its own programs and scripts
//! name, and those of the runtimes. The others differ between two shells or two CI jobs.

use std::path::{Path, PathBuf};

use pathlode_binary::imprint::Digest;

use super::files::Files;
use crate::format::Variables;

/// The C library, the loader, and the common runtimes, frameworks and interpreters read those that start so.
const OF_RUNTIMES: [&str; 17] = [
    "LD_",
    "LC_",
    "LANG",
    "TZ",
    "MALLOC_",
    "GLIBC",
    "POSIXLY_CORRECT",
    "ASAN_",
    "LSAN_",
    "MSAN_",
    "TSAN_",
    "UBSAN_",
    "GTEST_",
    "RUST_",
    "OMP_",
    "PYTHON",
    "PERL",
];
const SYSTEM_FOLDERS: [&str; 6] = ["/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr"];

/// Whether a shell or a runner sets it anew for each command, by chance or by how it was called.
pub fn is_incidental(name: &str) -> bool {
    const NAMES: [&str; 12] = [
        "_",
        "PWD",
        "OLDPWD",
        "SHLVL",
        "MAKEFLAGS",
        "MFLAGS",
        "MAKELEVEL",
        "MAKE_TERMOUT",
        "MAKE_TERMERR",
        "CARGO_MAKEFLAGS",
        "MALLOC_PERTURB_",
        "RUST_RECURSION_COUNT",
    ];
    NAMES.contains(&name)
}

/// The places in the environment of those that a run with these files may read.
fn readable(
    files: &Files,
    paths: impl Iterator<Item = PathBuf>,
    searches_path: bool,
) -> Vec<usize> {
    let is_own = |path: &Path| {
        path.starts_with(&files.checkout.0) || !SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it))
    };
    let is_common = |name: &str| {
        searches_path && name == "PATH" || OF_RUNTIMES.iter().any(|it| name.starts_with(it))
    };
    let mut is_read = Vec::from_iter(files.environment.iter().map(|it| is_common(&it.0)));
    for path in paths.filter(|it| is_own(it)) {
        files
            .mentioned(&path)
            .iter()
            .for_each(|&it| is_read[it] = true);
    }
    let places = 0..is_read.len();
    places
        .filter(|&it| is_read[it] && !is_incidental(&files.environment[it].0))
        .collect()
}

pub(super) fn take(
    files: &Files,
    paths: impl Iterator<Item = PathBuf>,
    searches_path: bool,
) -> Variables {
    let mut set = Vec::from_iter(files.environment.iter().map(|it| Digest::of(&it.0).short()));
    set.sort_unstable();
    let used = readable(files, paths, searches_path)
        .into_iter()
        .map(|it| &files.environment[it]);
    Variables {
        set,
        values: used
            .clone()
            .fold(Digest::default(), |all, it| all.and(it.1)),
        used: used
            .map(|(name, value)| (name.clone(), value.short() as u8))
            .collect(),
        searches_path,
    }
}

/// The name of one that differs now, which is empty if that cannot be told.
pub(super) fn changed(
    old: &Variables,
    files: &Files,
    paths: impl Iterator<Item = PathBuf>,
) -> Option<String> {
    let (now, mut values) = (&files.environment, Digest::default());
    for (name, check) in &old.used {
        let found = now
            .binary_search_by(|it| it.0.cmp(name))
            .map(|it| now[it].1);
        match found {
            Ok(value) if value.short() as u8 == *check => values = values.and(value),
            _ => return Some(name.clone()),
        }
    }
    if values != old.values {
        return Some(String::new());
    }
    let is_new = |name: &String| old.set.binary_search(&Digest::of(name).short()).is_err();
    now.iter()
        .find(|it| is_new(&it.0) && !is_incidental(&it.0))?;
    let mut names = readable(files, paths, old.searches_path)
        .into_iter()
        .map(|it| &now[it].0);
    names.find(|it| is_new(it)).cloned()
}
