//! The `trace` command.

use clap::Parser;

fn main() -> std::process::ExitCode {
    pathlode::trace::Arguments::try_parse()
        .map_or_else(pathlode::trace::refuse, pathlode::trace::run)
}
