//! The `pathlode` command: `mutate`, and the other three under a name that no other package uses.

mod extras;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::{console, generate, mine, mutate, trace};

const EXAMPLES: &str = "\
Examples:
  pathlode trace ./gzip input             record a run into traces/
  pathlode mine traces/ --threshold 0.8   keep the runs that differ, into mined/
  pathlode generate --max-iter 250        find inputs for what they miss, into generated/
  pathlode mutate traces/                 find the bugs that the runs would miss, into mutants/
  pathlode extras ~/.local/share          install the man pages and shell completions";

/// Trace what tests run, drop the redundant ones, and generate the missing ones
#[derive(Parser)]
#[command(name = "pathlode", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Trace(Box<trace::Arguments>),
    Mine(Box<mine::Arguments>),
    Generate(Box<generate::Arguments>),
    Mutate(Box<mutate::Arguments>),
    Extras(extras::Arguments),
}

/// Runs the command that was named.
pub fn run(arguments: Arguments) -> ExitCode {
    match arguments.command {
        Command::Trace(arguments) => trace::run(*arguments),
        Command::Mine(arguments) => mine::run(*arguments),
        Command::Generate(arguments) => generate::run(*arguments),
        Command::Mutate(arguments) => mutate::run(&arguments),
        Command::Extras(arguments) => {
            console::finish(extras::write(&arguments).map(|()| ExitCode::SUCCESS), 1)
        }
    }
}

/// Ends as the named command does when its arguments are wrong.
pub fn refuse(error: clap::Error) -> ExitCode {
    match failure() {
        trace::FAILED => trace::refuse(error),
        _ => error.exit(),
    }
}

/// The status with which the named command fails.
pub fn failure() -> u8 {
    match std::env::args_os().nth(1) {
        Some(name) if name == "trace" => trace::FAILED,
        _ => 1,
    }
}
