//! Turns Ctrl-C into a flag, so that a command can save what is finished.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// From now on SIGINT, and the SIGTERM of a job scheduler, only set the flag. Call it once.
///
/// A second signal does no more, since `timeout` and `make` pass on one that the whole process
/// group got already. Ctrl-\ still ends the command at once.
pub fn catch() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        flag::register_usize(signal, SIGNAL.clone(), signal as usize)?;
        flag::register(signal, REQUESTED.clone())?;
    }
    super::survive_file_limit()
}

/// The flag, for a library to look at.
pub fn flag() -> Arc<AtomicBool> {
    REQUESTED.clone()
}

/// Whether the user has asked to stop.
pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

pub(super) fn signal() -> Option<u8> {
    Some(SIGNAL.load(Ordering::Relaxed) as u8).filter(|&signal| signal != 0)
}
