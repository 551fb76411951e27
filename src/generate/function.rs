//! The options of `generate` that only a function takes.

use std::path::PathBuf;

use pathlode_generator::driver::{
    Argument, Bounds, FunctionRequest, Genetics, InputSpecification, Order,
};

use super::library::LibraryArguments;

/// As in Zhu's experiment.
const DEFAULT_GROUPS: u32 = 4;

#[derive(Debug, clap::Args)]
#[group(
    id = "one_function",
    multiple = true,
    requires = "functions",
    requires = "source"
)]
#[group(conflicts_with_all = ["whole_program", "command"])]
#[command(next_help_heading = "Functions")]
pub(super) struct FunctionArguments {
    /// Write unit tests for this function of BINARY: a name, a glob, or FILE:NAME (repeatable)
    #[arg(long = "function", value_name = "NAME")]
    pub functions: Vec<String>,

    /// An input's range or length: 'n=1..9', 'a[6]', 'a[n]=0..1000', 'p->next=NULL' (repeatable)
    #[arg(long = "arg", value_name = "SPEC")]
    pub inputs: Vec<Argument>,

    /// Make an outside callee's results inputs. NAME:TYPE if DWARF lacks its type (repeatable)
    #[arg(long = "stub", value_name = "NAME")]
    pub stubs: Vec<String>,

    /// Also cover the branches of the functions that it calls, or the pairs of their own locals
    #[arg(long)]
    pub callees: bool,

    /// Use no symbolic execution: nothing is proved, and the GA has no prefix constraints
    #[arg(long)]
    pub no_solver: bool,

    /// How often a path may take one outcome, and so go round one loop
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    pub max_loop: u32,

    /// How many paths of one function are followed
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub max_paths: u32,

    /// Only look for proofs: run no inputs, and leave whatever is not infeasible unknown
    #[arg(long, conflicts_with = "strategy")]
    pub no_search: bool,

    /// Into how many groups the GA splits the target paths, each with a population
    #[arg(long, value_name = "N", default_value_t = DEFAULT_GROUPS, value_parser = clap::value_parser!(u32).range(1..=128))]
    #[arg(help_heading = "The GA for paths")]
    pub groups: u32,

    /// Give each group as many paths, and not the later ones fewer
    #[arg(long, help_heading = "The GA for paths")]
    pub equal_groups: bool,

    /// Use Zhu's roulette, one-point crossover (0.9) and one-point mutation (0.3)
    #[arg(long, help_heading = "The GA for paths")]
    pub paper_operators: bool,

    /// The chance that a child has two parents [default: 0.1]
    #[arg(long, value_name = "RATE", value_parser = rate, help_heading = "The GA for paths")]
    pub crossover_rate: Option<f64>,

    /// The chance that a child is mutated [default: 1]
    #[arg(long, value_name = "RATE", value_parser = rate, help_heading = "The GA for paths")]
    pub mutation_rate: Option<f64>,

    /// Let the fittest inputs die with their generation, as the paper does
    #[arg(long, help_heading = "The GA for paths")]
    pub no_elitism: bool,

    /// Do not keep each group on its common prefix by symbolic constraints
    #[arg(long, help_heading = "The GA for paths")]
    pub no_prefix_constraints: bool,

    /// Take a prefix's constraints only up to this round of a loop
    #[arg(long, value_name = "K", default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    #[arg(
        conflicts_with = "no_prefix_constraints",
        help_heading = "The GA for paths"
    )]
    pub prefix_rounds: u32,
}

impl FunctionArguments {
    pub(super) fn tunes_the_ga(&self) -> bool {
        self.equal_groups
            || self.paper_operators
            || self.no_elitism
            || self.crossover_rate.or(self.mutation_rate).is_some()
            || self.groups != DEFAULT_GROUPS
    }

    pub(super) fn request(
        &self,
        source: PathBuf,
        order: Order,
        library: &LibraryArguments,
    ) -> FunctionRequest {
        FunctionRequest {
            source,
            patterns: self.functions.clone(),
            inputs: InputSpecification {
                arguments: self.inputs.clone(),
                stubs: self.stubs.clone(),
            },
            callees: self.callees,
            genetics: self.genetics(),
            order,
            framework: library.framework(),
            rules: library.rules.clone(),
        }
    }

    pub(super) fn bounds(&self) -> Bounds {
        Bounds {
            loops: self.max_loop as usize,
            paths: self.max_paths as usize,
        }
    }

    fn genetics(&self) -> Genetics {
        Genetics {
            groups: self.groups as usize,
            equal_groups: self.equal_groups,
            paper_operators: self.paper_operators,
            crossover_rate: self.crossover_rate,
            mutation_rate: self.mutation_rate,
            elitism: !self.no_elitism,
            prefix_rounds: (!self.no_prefix_constraints && !self.no_solver)
                .then_some(self.prefix_rounds as usize),
        }
    }
}

fn rate(text: &str) -> Result<f64, String> {
    let rate = text
        .trim()
        .parse()
        .ok()
        .filter(|rate| (0.0..=1.0).contains(rate));
    rate.ok_or("give a number from 0 to 1, such as 0.9".into())
}
