//! All the runs together, in one numbering: the node rank model and the pattern set.

mod catalogue;
mod digest;
mod pattern_set;
mod ranks;
mod run;

use std::borrow::Cow;
use std::collections::BTreeMap;

use pathlode_tracer::format::{Failure, sum_counts};

pub(crate) use catalogue::{Build, Catalogue, Function, Outcome, Place, hex};
pub(crate) use digest::{Calls, Digest, Symbols};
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
    pub patterns: PatternSet,
    /// The distinct ones.
    pub failures: Vec<Failure>,
    /// What the recorder warned of, and in which runs.
    pub warnings: BTreeMap<String, Vec<usize>>,
}

impl Model {
    pub(crate) fn new(over: Over) -> Self {
        Self {
            over,
            runs: Vec::new(),
            catalogue: Catalogue::default(),
            function_ranks: Ranks::default(),
            outcome_ranks: Ranks::default(),
            patterns: PatternSet::default(),
            failures: Vec::new(),
            warnings: BTreeMap::new(),
        }
    }

    /// Adds the run that comes next in name order.
    pub(crate) fn add(&mut self, source: Source, digest: Digest) {
        let ids = self.catalogue.add(&digest.symbols);
        let calls = &digest.calls;
        let functions = calls
            .functions
            .iter()
            .map(|&function| self.function_ranks.rank(ids.function(function)))
            .collect();
        let patterns = self
            .patterns
            .add(&calls.patterns, |function| ids.function(function));
        let counts = digest
            .outcomes
            .iter()
            .flatten()
            .map(|&(outcome, count)| (ids.outcome(outcome), count));
        let counts = self.ranked_counts(counts.collect());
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
            builds: ids.builds(),
            functions,
            counts,
            has_branches: digest.outcomes.is_some(),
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

    fn ranked_counts(&mut self, mut counts: Vec<(u32, u64)>) -> Bits {
        sum_counts(&mut counts);
        let totals = counts.into_iter().filter_map(|(outcome, count)| {
            Some(CountRange::of(count)?.bit(self.outcome_ranks.rank(outcome)))
        });
        totals.collect()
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

    /// The functions that no run enters, by file and line.
    pub(crate) fn never_entered(&self) -> Vec<&Function> {
        let functions = self.catalogue.functions.iter().zip(0..);
        let unranked = functions.filter(|&(_, id)| !self.function_ranks.contains(id));
        let mut functions: Vec<_> = unranked.map(|(function, _)| function).collect();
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

    /// Refuses runs of several programs, and runs of several builds of one file.
    pub(crate) fn check_one_program(&self) -> Result<(), MineError> {
        let (mut programs, mut paths) = (BTreeMap::new(), BTreeMap::<_, BTreeMap<_, _>>::new());
        let note = |uses: &mut BTreeMap<usize, (usize, usize)>, build, run| {
            uses.entry(build).or_insert((0, run)).0 += 1
        };
        for (index, run) in self.runs.iter().enumerate() {
            if let Some(program) = run.program() {
                note(&mut programs, program, index);
            }
            for &build in &run.builds {
                note(
                    paths.entry(&self.catalogue.builds[build].path).or_default(),
                    build,
                    index,
                );
            }
        }
        let Some(clash) = [programs]
            .into_iter()
            .chain(paths.into_values())
            .find(|uses| uses.len() > 1)
        else {
            return Ok(());
        };
        let describe = |(build, (count, first)): (usize, (usize, usize))| {
            let runs = crate::wording::counted(count, "run");
            format!(
                "{}: {runs}, such as {}",
                self.catalogue.builds[build],
                self.runs[first].name()
            )
        };
        Err(MineError::SeveralPrograms(
            clash.into_iter().map(describe).collect(),
        ))
    }
}
