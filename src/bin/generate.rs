//! The `generate` command.

use clap::Parser;
use mimalloc::MiMalloc;
use pathlode::{console, generate};
use pathlode_tracer::limits::Watched;

/// A search makes and drops millions of small inputs a second. `pathlode` does without this, since
/// it turns huge pages off for child processes too, and a traced program must run as it would alone.
#[global_allocator]
static ALLOCATOR: Watched<MiMalloc> = Watched(MiMalloc, console::out_of_memory);

fn main() -> std::process::ExitCode {
    console::within_limits(1, || generate::run(generate::Arguments::parse()))
}
