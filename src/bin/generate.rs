//! The `generate` command.

use clap::Parser;

fn main() -> std::process::ExitCode {
    pathlode::generate::run(pathlode::generate::Arguments::parse())
}
