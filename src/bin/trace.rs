//! The `trace` command.

use std::alloc::System;

use clap::Parser;
use pathlode::{console, trace};
use pathlode_tracer::limits::Watched;

#[global_allocator]
static ALLOCATOR: Watched<System> = Watched(System, console::out_of_memory);

fn main() -> std::process::ExitCode {
    console::within_limits(trace::FAILED, || {
        trace::Arguments::try_parse().map_or_else(trace::refuse, trace::run)
    })
}
