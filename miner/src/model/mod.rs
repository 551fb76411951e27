//! All the runs together, in one numbering: the node rank model and the pattern set.

mod catalogue;
mod digest;
mod pattern_set;
mod programs;
mod ranks;
mod run;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use pathlode_tracer::format::Failure;
use rustc_hash::FxHashSet;

pub(crate) use catalogue::{Build, Catalogue, Function, LeftOut, Outcome, Place, Point, hex};
pub(crate) use digest::{Calls, Digest, Reached};
pub(crate) use pattern_set::PatternSet;
pub(crate) use ranks::Ranks;
pub(crate) use run::{Blindness, CountRange, Run, Source, SourceKind};

use crate::bits::Bits;
use crate::error::MineError;
use crate::settings::Over;

/// The runs, and everything that their bits stand for.
pub(crate) struct Model {
    pub over: Over,
    /// In name order.
    pub runs: Vec<Run>,
    pub catalogue: Catalogue,
    pub function_ranks: Ranks,
    pub outcome_ranks: Ranks,
    pub point_ranks: Ranks,
    pub machine_function_ranks: Ranks,
    pub machine_outcome_ranks: Ranks,
    pub patterns: PatternSet,
    /// The distinct ones.
    pub failures: Vec<Failure>,
    /// What the recorder warned of, and in which runs.
    pub warnings: BTreeMap<String, Vec<usize>>,
    /// The file patterns that matched nothing, each with its option.
    pub unused_patterns: Vec<String>,
}

impl Model {
    pub(crate) fn new(over: Over) -> Self {
        Self {
            over,
            runs: Vec::new(),
            catalogue: Catalogue::default(),
            function_ranks: Ranks::default(),
            outcome_ranks: Ranks::default(),
            point_ranks: Ranks::default(),
            machine_function_ranks: Ranks::default(),
            machine_outcome_ranks: Ranks::default(),
            patterns: PatternSet::default(),
            failures: Vec::new(),
            warnings: BTreeMap::new(),
            unused_patterns: Vec::new(),
        }
    }

    /// Adds the run that comes next in name order.
    pub(crate) fn add(&mut self, source: Source, digest: Digest) {
        let named = (digest.names)
            .map(|names| Vec::from_iter(names.iter().map(|name| self.catalogue.add_name(name))));
        let id = |function: u32| {
            named
                .as_ref()
                .map_or(function, |ids| ids[function as usize])
        };
        let (calls, reached) = (&digest.calls, digest.reached);
        let entered = calls.functions.iter().map(|&function| id(function));
        // The events are those of one run, and the counts say what every run entered.
        let entered = entered.filter(|_| digest.at_most.is_none());
        let functions = self.function_ranks.set_of(entered.chain(reached.functions));
        let patterns = self.patterns.add(&calls.patterns, id);
        let mut at_most = digest.at_most.unwrap_or_default();
        let counts = reached.outcomes.into_iter().filter_map(|(outcome, least)| {
            let most = at_most.outcomes.binary_search_by_key(&outcome, |it| it.0);
            let most = most.map_or(least, |place| at_most.outcomes[place].1);
            Some(CountRange::of(least, most)?.bit(self.outcome_ranks.rank(outcome)))
        });
        let counts = counts.collect();
        if !at_most.points.is_empty() {
            let steady = FxHashSet::from_iter(&reached.points);
            at_most.points.retain(|point| !steady.contains(point));
        }
        for warning in digest.warnings {
            self.warnings
                .entry(warning)
                .or_default()
                .push(self.runs.len());
        }
        let mut failures = Vec::from_iter(digest.failures.into_iter().map(|failure| {
            let known = self.failures.iter().position(|f| f.key() == failure.key());
            known.unwrap_or_else(|| {
                self.failures.push(failure);
                self.failures.len() - 1
            })
        }));
        failures.sort_unstable();
        self.runs.push(Run {
            source,
            builds: reached.builds,
            functions,
            counts,
            occasional: at_most.points,
            points: self.point_ranks.set_of(reached.points),
            machine_functions: self
                .machine_function_ranks
                .set_of(reached.machine_functions),
            machine_outcomes: self.machine_outcome_ranks.set_of(reached.machine_outcomes),
            has_branches: digest.has_branches,
            pattern_count: patterns.len(),
            patterns: if self.over == Over::Patterns {
                patterns.into_iter().collect()
            } else {
                Bits::default()
            },
            events: calls.events,
            reduced_events: calls.reduced_events,
            end: digest.end,
            failures,
            blindness: digest.blindness,
            command: digest.command,
        });
    }

    /// The characteristic sequence value of `run` (He et al., Definition 2.3).
    pub(crate) fn vector<'a>(&self, run: &'a Run) -> Cow<'a, Bits> {
        match self.over {
            Over::Functions => Cow::Borrowed(&run.functions),
            Over::Patterns => Cow::Borrowed(&run.patterns),
            Over::Branches => Cow::Owned(run.outcomes().collect()),
        }
    }

    /// The outcomes of `run`, or its functions if no run has outcomes.
    pub(crate) fn coverage(&self, run: &Run) -> Bits {
        match self.outcome_ranks.len() {
            0 => run.functions.clone(),
            _ => run.outcomes().collect(),
        }
    }

    /// The number of bits in a characteristic sequence value.
    pub(crate) fn width(&self) -> u32 {
        match self.over {
            Over::Functions => self.function_ranks.len(),
            Over::Patterns => self.patterns.len(),
            Over::Branches => self.outcome_ranks.len(),
        }
    }

    pub(crate) fn function(&self, rank: u32) -> &Function {
        &self.catalogue.functions[self.function_ranks.id(rank) as usize]
    }

    pub(crate) fn outcome(&self, rank: u32) -> &Outcome {
        &self.catalogue.outcomes[self.outcome_ranks.id(rank) as usize]
    }

    pub(crate) fn point(&self, rank: u32) -> &Point {
        &self.catalogue.points[self.point_ranks.id(rank) as usize]
    }

    /// The functions that no run enters in any copy of their name, by file and line.
    pub(crate) fn never_entered(&self) -> Vec<&Function> {
        let functions = self.catalogue.functions.iter().zip(0..);
        let unranked = functions.filter(|&(_, id)| !self.function_ranks.contains(id));
        let mut functions: Vec<_> = unranked.map(|(function, _)| function).collect();
        let entered = (0..self.function_ranks.len()).map(|rank| self.function(rank));
        let entered = BTreeSet::from_iter(entered.map(|it| (&it.place, &it.name)));
        functions.retain(|it| it.place.line == 0 || !entered.contains(&(&it.place, &it.name)));
        functions.sort_by_key(|function| &function.place);
        functions
    }

    pub(crate) fn has_branches(&self) -> bool {
        self.runs.iter().any(|run| run.has_branches)
    }

    /// The index of the run with this name.
    pub(crate) fn find(&self, name: &str) -> Result<usize, MineError> {
        self.runs
            .binary_search_by(|run| run.name().cmp(name))
            .map_err(|position| {
                let containing = self.runs.iter().find(|run| run.name().contains(name));
                let near = containing.or(self.runs.get(position)).or(self.runs.last());
                MineError::UnknownRun {
                    name: name.to_owned(),
                    near: near.map(|run| run.name().to_owned()).unwrap_or_default(),
                }
            })
    }
}
