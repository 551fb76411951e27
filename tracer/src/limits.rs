//! Names the `ulimit`, or other remedy, that lies behind an error of the system.

use std::error::Error;
use std::io;
use std::sync::LazyLock;

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

pub use crate::sys::allocator::Watched;

fn limit(resource: Resource) -> Option<u64> {
    let (soft, _) = getrlimit(resource).ok()?;
    (soft != RLIM_INFINITY).then_some(soft)
}

pub(crate) fn address_space() -> Option<u64> {
    limit(Resource::RLIMIT_AS)
}

/// The size of the main thread's stack in bytes, if it is limited.
pub fn stack() -> Option<u64> {
    limit(Resource::RLIMIT_STACK)
}

/// Advice such as "raise `ulimit -n` from 16", if a limit is set that can cause this error number.
pub fn behind(errno: i32) -> Option<String> {
    // Each with bash's option, and its unit.
    let memory = [
        (Resource::RLIMIT_AS, 'v', 1024),
        (Resource::RLIMIT_DATA, 'd', 1024),
    ];
    let causes: &[_] = match errno {
        libc::EMFILE => &[(Resource::RLIMIT_NOFILE, 'n', 1)],
        libc::EFBIG => &[(Resource::RLIMIT_FSIZE, 'f', 1024)],
        libc::E2BIG => &[(Resource::RLIMIT_STACK, 's', 1024)],
        libc::ENOMEM => &memory,
        // A thread also fails like this for want of a stack.
        libc::EAGAIN => &[memory[0], memory[1], (Resource::RLIMIT_NPROC, 'u', 1)],
        _ => &[],
    };
    let set = Vec::from_iter(causes.iter().filter_map(|&(resource, option, unit)| {
        Some(format!(
            "`ulimit -{option}` from {}",
            limit(resource)? / unit
        ))
    }));
    (!set.is_empty()).then(|| format!("raise {}", set.join(" or ")))
}

/// The error's text, with the limit behind it or else the remedy that fits it, if one does.
pub fn explain(error: &io::Error) -> String {
    let errno = error.raw_os_error().unwrap_or(0);
    let remedy = match errno {
        libc::ENOSPC | libc::EDQUOT => Some("make room"),
        libc::EACCES | libc::EPERM | libc::EROFS => Some("allow access there"),
        _ => None,
    };
    match behind(errno).as_deref().or(remedy) {
        Some(remedy) => format!("{error}; {remedy}"),
        None => error.to_string(),
    }
}

/// Starts rayon's threads, unless they run. Its first use would panic if they cannot be started.
pub fn start_workers() -> io::Result<()> {
    static ERRNO: LazyLock<Option<i32>> = LazyLock::new(|| {
        let error = rayon::ThreadPoolBuilder::new().build_global().err()?;
        error.source()?.downcast_ref::<io::Error>()?.raw_os_error()
    });
    ERRNO.map_or(Ok(()), |errno| Err(io::Error::from_raw_os_error(errno)))
}
