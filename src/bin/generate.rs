//! The `generate` command.

use clap::Parser;

/// A search makes and drops millions of small inputs a second. `pathlode` does without this, since
/// it turns huge pages off for child processes too, and a traced program must run as it would alone.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    pathlode::generate::run(pathlode::generate::Arguments::parse())
}
