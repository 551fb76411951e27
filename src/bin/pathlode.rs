//! The `pathlode` command.

use clap::Parser;

fn main() -> std::process::ExitCode {
    pathlode::toolkit::Arguments::try_parse()
        .map_or_else(pathlode::toolkit::refuse, pathlode::toolkit::run)
}
