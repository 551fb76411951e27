//! The command line of `generate`.

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};

use super::function::FunctionArguments;
use crate::console::Shard;
use crate::own_code::OwnCode;

const EXAMPLES: &str = "\
Examples:
  generate --max-iter 250                   search for what the runs in ./mined miss
  mine traces/ | generate --max-time 60     the same from a pipe, for a minute
  generate --seeds samples -- ./gzip -dc    a whole program that reads stdin
  generate --vary-args -- ./cflow @@        one that reads a file, and its options too
  generate --function tritype classic.c     unit tests for one function
  generate --api cJSON.h build/libcjson.so  tests for a whole library
  generate --against old/prog -- ./prog     inputs on which two builds differ

Verdicts: covered (a stored test reaches it), infeasible (proved), likely-infeasible
(not reached in --max-iter iterations; no proof), unknown (`reason` says why).";

/// Finds inputs that reach what your tests miss, or proves that none can.
#[derive(Debug, Parser)]
#[command(name = "generate", version, after_help = EXAMPLES)]
#[command(override_usage = "generate [MINED] [OPTIONS]
       generate [OPTIONS] -- PROGRAM [ARGS]...
       generate --function NAME [OPTIONS] BINARY
       generate --api HEADER [OPTIONS] LIBRARY
       generate --merge DIR... [-o DIR]")]
pub struct Arguments {
    /// A folder that `mine` wrote [default: `mine`'s output on stdin, else ./mined]. With
    /// --function: an executable, a shared library or a source file. With --api: a shared or static
    /// library or a source file
    #[arg(value_name = "MINED|BINARY|LIBRARY", conflicts_with = "command")]
    pub(super) source: Option<PathBuf>,

    /// A whole program and its arguments; `@@` stands for the input file, else stdin is the input
    #[arg(last = true, value_name = "PROGRAM")]
    pub(super) command: Vec<OsString>,

    /// The folder for the results
    #[arg(short, long, value_name = "DIR", default_value = "generated")]
    pub(super) output: PathBuf,

    /// How many workers run the subject [default: all cores]
    #[arg(short, long, value_name = "N")]
    pub(super) jobs: Option<NonZeroUsize>,

    /// Print no progress and no summary
    #[arg(short, long)]
    pub(super) quiet: bool,

    /// Exit with 1 if less than this percentage of the targets is covered or proved infeasible
    #[arg(long, value_name = "PERCENT", value_parser = crate::console::percentage, conflicts_with = "list")]
    pub(super) fail_under: Option<f64>,

    /// Exit with 1 if a crash or a hang is found
    #[arg(long, conflicts_with = "list")]
    pub(super) fail_on_crash: bool,

    /// Exit with 1 if the subject differs from the build that --against names
    #[arg(long, conflicts_with = "list")]
    pub(super) fail_on_difference: bool,

    /// Go on from the results in the output folder, if there are any
    #[arg(long, conflicts_with = "list")]
    pub(super) resume: bool,

    /// Join the results in these folders, such as those of shards, and search for nothing
    #[arg(long, value_name = "DIR", num_args = 1..)]
    #[arg(conflicts_with_all = ["source", "command", "list", "targets", "shard", "resume", "whole_program", "functions"])]
    #[arg(conflicts_with_all = ["cover", "strategy", "max_iter", "max_time", "population", "seed", "OwnCode"])]
    pub(super) merge: Vec<PathBuf>,

    /// Run the subject unconfined, where the kernel has no sandbox. It may then change any file
    #[arg(long)]
    pub(super) no_sandbox: bool,

    /// What the tests should cover
    #[arg(
        long,
        value_name = "CRITERION",
        default_value = "branches",
        help_heading = "Targets"
    )]
    pub(super) cover: Cover,

    /// With --cover mutants, only those that `pathlode mutate` has found to be missed
    #[arg(
        long,
        value_name = "DIR",
        conflicts_with = "merge",
        help_heading = "Targets"
    )]
    pub(super) mutants: Option<PathBuf>,

    /// Search for inputs on which the subject and this older build of it behave differently
    #[arg(long, value_name = "OLD", help_heading = "Targets")]
    #[arg(conflicts_with_all = ["merge", "measure"])]
    pub(super) against: Option<PathBuf>,

    /// Print the targets, and search for none
    #[arg(long, help_heading = "Targets")]
    pub(super) list: bool,

    /// Search only for these: rows of --list or of a targets.csv, or paths written by hand
    #[arg(long, value_name = "FILE", help_heading = "Targets")]
    pub(super) targets: Option<PathBuf>,

    /// Take one Nth of the targets, K from 0
    #[arg(long, value_name = "K/N", help_heading = "Targets")]
    pub(super) shard: Option<Shard>,

    /// How to search; auto combines the others
    #[arg(long, default_value = "auto", help_heading = "Search")]
    pub(super) strategy: StrategyChoice,

    /// Give a target up after this many iterations [default: 250, or none with --max-time]
    #[arg(long, value_name = "N", help_heading = "Search")]
    pub(super) max_iter: Option<NonZeroU64>,

    /// Stop searching after this long
    #[arg(long, value_name = "SECONDS", value_parser = crate::console::seconds, help_heading = "Search")]
    pub(super) max_time: Option<Duration>,

    /// How many inputs make one generation
    #[arg(long, value_name = "N", help_heading = "Search")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub(super) population: Option<u32>,

    /// The same seed gives the same result, unless time runs out
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Search")]
    pub(super) seed: u64,

    #[command(flatten)]
    pub(super) code: OwnCode,

    #[command(flatten)]
    pub(super) program: ProgramArguments,

    #[command(flatten)]
    pub(super) function: FunctionArguments,

    #[command(flatten)]
    pub(super) library: super::library::LibraryArguments,

    #[command(flatten)]
    pub(super) flow: super::flow::FlowArguments,
}

/// The options that only a whole program takes.
#[derive(Debug, clap::Args)]
#[group(id = "whole_program", multiple = true)]
#[command(next_help_heading = "Whole programs")]
pub(super) struct ProgramArguments {
    /// Where the binary of the mined runs is now
    #[arg(long = "program", value_name = "FILE", conflicts_with = "command")]
    pub moved_to: Option<PathBuf>,

    /// Ignore the recorded inputs, and search for each mined path from nothing
    #[arg(long, conflicts_with = "command")]
    pub fresh: bool,

    /// A folder of inputs to start from, or one such file (repeatable)
    #[arg(long, value_name = "DIR")]
    pub seeds: Vec<PathBuf>,

    /// The tests that PROGRAM has already, as a suite.csv: only what they lack is searched for
    #[arg(long, value_name = "FILE", requires = "command")]
    pub suite: Option<PathBuf>,

    /// Search for nothing: say what the suite, the mined runs or the one command covers
    #[arg(long, conflicts_with_all = ["fresh", "vary_args", "vary_env", "vary_faults", "seeds", "list", "strategy", "max_iter"])]
    pub measure: bool,

    /// Search over the program's options and input files too
    #[arg(long)]
    pub vary_args: bool,

    /// Search over the environment variables that the program reads too
    #[arg(long)]
    pub vary_env: bool,

    /// Make the program's allocations, reads, writes and other calls fail too
    #[arg(long)]
    pub vary_faults: bool,

    /// A run that takes longer counts as a hang [default: 1, or more if the seeds are slow]
    #[arg(long, value_name = "SECONDS", value_parser = crate::console::seconds)]
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Cover {
    Branches,
    Paths,
    EdgePairs,
    Mcdc,
    AllDefs,
    AllUses,
    AllDuPaths,
    Mutants,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum StrategyChoice {
    Auto,
    Ga,
    Linear,
    Symbolic,
    Random,
}
