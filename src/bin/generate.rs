//! The `generate` command.

use clap::Parser;

/// A search makes and drops millions of small inputs a second.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    pathlode::generate::run(pathlode::generate::Arguments::parse())
}
