//! The `mine` command.

use clap::Parser;

fn main() -> std::process::ExitCode {
    pathlode::mine::run(pathlode::mine::Arguments::parse())
}
