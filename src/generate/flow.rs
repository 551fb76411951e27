//! The options and the extra results of the data-flow criteria.

use anyhow::{Result, bail};
use clap::ValueEnum;
use pathlode_generator::dataflow::{Findings, FlowCriterion, Heuristics, Order};
use pathlode_generator::target::Verdict;
use pathlode_tracer::output::OutputFolder;

use super::arguments::{Arguments, Cover, StrategyChoice};
use crate::console::{Usage, counted};

pub(super) const TEST_PATHS_FILE: &str = "test-paths.csv";
pub(super) const UNFOLLOWED_FILE: &str = "unfollowed.csv";
/// How many of the variables that cannot be followed are named on stderr.
const NAMED: usize = 8;
const DU_PATHS: u32 = 64;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Data flow")]
pub(super) struct FlowArguments {
    /// With --cover all-du-paths: how many paths of one pair are targets, shortest first [default: 64]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    max_du_paths: Option<u32>,

    /// The order in which symbolic execution explores paths for a pair [default: cut-points]
    #[arg(long, value_name = "ORDER", requires = "functions")]
    searcher: Option<SearcherChoice>,

    /// Turn off one guide of the cut-points searcher (repeatable)
    #[arg(long, value_name = "GUIDE", requires = "functions")]
    without: Vec<Guide>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum SearcherChoice {
    CutPoints,
    DepthFirst,
    BreadthFirst,
    Random,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Guide {
    CutPoints,
    Distance,
    Redefinitions,
}

impl Arguments {
    /// The data-flow criterion asked for, if any. An option that it would leave unused is an error.
    pub(super) fn flow_criterion(&self) -> Result<Option<FlowCriterion>> {
        let FlowArguments {
            max_du_paths,
            searcher,
            without,
        } = &self.flow;
        let criterion = match self.cover {
            Cover::AllDefs => Some(FlowCriterion::AllDefs),
            Cover::AllUses => Some(FlowCriterion::AllUses),
            Cover::AllDuPaths => Some(FlowCriterion::AllDuPaths {
                most: max_du_paths.unwrap_or(DU_PATHS) as usize,
            }),
            _ => None,
        };
        let explores = criterion.is_some()
            && !self.function.no_solver
            && matches!(
                self.strategy,
                StrategyChoice::Auto | StrategyChoice::Symbolic
            );
        let slip = if max_du_paths.is_some() && self.cover != Cover::AllDuPaths {
            "--max-du-paths goes with --cover all-du-paths"
        } else if (searcher.is_some() || !without.is_empty()) && !explores {
            "--searcher and --without go with --cover all-defs, all-uses or all-du-paths, and with --strategy symbolic or auto"
        } else if !without.is_empty()
            && searcher.is_some_and(|searcher| searcher != SearcherChoice::CutPoints)
        {
            "--without goes with --searcher cut-points, which alone has guides"
        } else {
            return Ok(criterion);
        };
        bail!(Usage(slip.into()))
    }
}

impl FlowArguments {
    pub fn order(&self) -> Order {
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

/// Writes the files that have something to hold.
pub(super) fn write(findings: &Findings, output: &OutputFolder) -> Result<()> {
    if !findings.test_paths.is_empty() {
        output.write(TEST_PATHS_FILE, |file| findings.write_test_paths(file))?;
    }
    if !findings.unfollowed.is_empty() {
        output.write(UNFOLLOWED_FILE, |file| findings.write_unfollowed(file))?;
    }
    Ok(())
}

/// Lines for the summary.
pub(super) fn notes(findings: &Findings) -> Vec<String> {
    let mut notes = Vec::new();
    if !findings.test_paths.is_empty() {
        let with_data = findings
            .test_paths
            .iter()
            .filter(|path| path.row.verdict == Some(Verdict::Covered));
        let paths = counted(findings.test_paths.len(), "test path");
        notes.push(format!(
            "{paths} in test-paths.csv, {} with a test",
            with_data.count()
        ));
    }
    if !findings.unfollowed.is_empty() {
        let named = findings.unfollowed.iter().take(NAMED);
        let mut names: Vec<String> = named
            .map(|left| format!("{} in {}", left.variable, left.function))
            .collect();
        names.extend(
            (findings.unfollowed.len() > NAMED)
                .then(|| "and more: a search lists all in unfollowed.csv".into()),
        );
        notes.push(format!(
            "{} cannot be followed, having no fixed place in memory; a build with -O0 gives all but `register` and thread-local ones a place: {}",
            counted(findings.unfollowed.len(), "variable"),
            names.join(", ")
        ));
    }
    if findings.pairs_cut_short > 0 {
        let pairs = counted(findings.pairs_cut_short, "pair");
        notes.push(format!(
            "Only the shortest du-paths of {pairs} are targets: raise --max-du-paths for more"
        ));
    }
    notes
}
