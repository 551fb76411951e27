//! The options of `generate` that a library takes.

use std::path::PathBuf;

use clap::ValueEnum;
use pathlode_generator::driver::Framework;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Libraries")]
pub(super) struct LibraryArguments {
    /// Write tests of LIBRARY that make only the calls which this header offers (repeatable)
    #[arg(long = "api", value_name = "HEADER", requires = "source")]
    #[arg(conflicts_with_all = ["command", "merge", "inputs", "stubs", "moved_to", "fresh", "suite", "measure", "vary_args", "vary_env", "vary_faults", "timeout"])]
    pub headers: Vec<PathBuf>,

    /// Search only for what the runs in this mined folder miss, starting from their data
    #[arg(long, value_name = "DIR", requires = "headers")]
    pub mined: Option<PathBuf>,

    /// What the tests are written for
    #[arg(long, default_value = "plain", requires = "source")]
    framework: FrameworkChoice,

    /// A corrected copy of the rules.csv that a search has written
    #[arg(long, value_name = "FILE", requires = "source")]
    pub rules: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum FrameworkChoice {
    Plain,
    Gtest,
}

impl LibraryArguments {
    pub(super) fn framework(&self) -> Framework {
        match self.framework {
            FrameworkChoice::Plain => Framework::Plain,
            FrameworkChoice::Gtest => Framework::GoogleTest,
        }
    }
}
