//! The `mine` command.

use std::alloc::System;

use clap::Parser;
use pathlode::{console, mine};
use pathlode_tracer::limits::Watched;

#[global_allocator]
static ALLOCATOR: Watched<System> = Watched(System, console::out_of_memory);

fn main() -> std::process::ExitCode {
    console::within_limits(1, || mine::run(mine::Arguments::parse()))
}
