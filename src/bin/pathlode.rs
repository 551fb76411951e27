//! The `pathlode` command.

use std::alloc::System;

use clap::Parser;
use pathlode::{console, toolkit};
use pathlode_tracer::limits::Watched;

#[global_allocator]
static ALLOCATOR: Watched<System> = Watched(System, console::out_of_memory);

fn main() -> std::process::ExitCode {
    console::within_limits(toolkit::failure(), || {
        toolkit::Arguments::try_parse().map_or_else(toolkit::refuse, toolkit::run)
    })
}
