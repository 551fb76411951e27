//! The `pathlode` command.

use clap::Parser;

fn main() -> std::process::ExitCode {
    pathlode::toolkit::run(pathlode::toolkit::Arguments::parse())
}
