//! Makes a low `ulimit` end in a message that names it, and not in a signal.

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::{env, io};

use nix::libc::{ENOMEM, SIGXFSZ};
use pathlode_tracer::limits;

use super::message::{self, Level};

/// Without optimisation, the argument parser has much larger frames.
const MIN_STACK: u64 = if cfg!(debug_assertions) { 512 } else { 64 } << 10;

/// What to print and to exit with, if memory is limited.
static OUT_OF_MEMORY: OnceLock<(String, u8)> = OnceLock::new();

/// The whole of a command's `main`. `failure` is the status for a limit that is too low.
pub fn within_limits(failure: u8, command: fn() -> ExitCode) -> ExitCode {
    if limits::stack().is_some_and(|size| size < MIN_STACK) {
        let text = format_args!(
            "the stack is too small; raise `ulimit -s` to {}",
            MIN_STACK >> 10
        );
        message::print(Level::Error, text);
        return failure.into();
    }
    if let Some(advice) = limits::behind(ENOMEM) {
        let name = env::args_os().next().unwrap_or_default();
        let line = format!("{}: error: out of memory; {advice}\n", name.display());
        OUT_OF_MEMORY.get_or_init(|| (line, failure));
    }
    command()
}

/// For [`limits::Watched`].
pub fn out_of_memory() {
    if let Some((line, status)) = OUT_OF_MEMORY.get() {
        _ = nix::unistd::write(io::stderr(), line.as_bytes());
        signal_hook::low_level::exit((*status).into());
    }
}

/// From now on, a write past `ulimit -f` is an error. Unlike ignoring the signal, catching it does
/// not pass to the programs that are run.
pub(crate) fn survive_file_limit() -> io::Result<()> {
    signal_hook::flag::register(SIGXFSZ, Arc::default()).map(drop)
}
