//! The `pathlode` command.

use clap::Parser;

/// A search makes and drops millions of small inputs a second.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    pathlode::toolkit::Arguments::try_parse()
        .map_or_else(pathlode::toolkit::refuse, pathlode::toolkit::run)
}
