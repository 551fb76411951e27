//! The options of the data-flow criteria.

use clap::ValueEnum;
use pathlode_generator::driver::{Heuristics, Order};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Data flow")]
pub(super) struct FlowArguments {
    /// With --cover all-du-paths: how many paths of one pair are targets, shortest first [default: 64]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub max_du_paths: Option<u32>,

    /// The order in which symbolic execution explores paths for a pair [default: cut-points]
    #[arg(long, value_name = "ORDER", requires = "functions")]
    pub searcher: Option<SearcherChoice>,

    /// Turn off one guide of the cut-points searcher (repeatable)
    #[arg(long, value_name = "GUIDE", requires = "functions")]
    pub without: Vec<Guide>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum SearcherChoice {
    CutPoints,
    DepthFirst,
    BreadthFirst,
    Random,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Guide {
    CutPoints,
    Distance,
    Redefinitions,
}

impl FlowArguments {
    pub(crate) fn order(&self) -> Order {
        let has = |guide| !self.without.contains(&guide);
        match self.searcher.unwrap_or(SearcherChoice::CutPoints) {
            SearcherChoice::CutPoints => Order::Guided(Heuristics {
                cut_points: has(Guide::CutPoints),
                distance: has(Guide::Distance),
                redefinitions: has(Guide::Redefinitions),
            }),
            SearcherChoice::DepthFirst => Order::DepthFirst,
            SearcherChoice::BreadthFirst => Order::BreadthFirst,
            SearcherChoice::Random => Order::Random,
        }
    }
}
