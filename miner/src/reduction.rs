//! The whole method from end to end: read the runs, then choose among them.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use crate::error::MineError;
use crate::model::{Model, Run};
use crate::reduce::{Fate, Reducer, Selection, Vectors};
use crate::settings::{Over, Settings};

/// Runs that have been read and compared, and the decision about each.
pub struct Reduction {
    pub(crate) settings: Settings,
    pub(crate) model: Model,
    pub(crate) vectors: Vectors,
    pub(crate) selection: Selection,
}

impl Reduction {
    /// Mines trace files, folders of them, or CSV event files, on the current rayon pool.
    ///
    /// `progress` is told how many runs have been read, and how many there are.
    pub fn new(
        paths: &[PathBuf],
        settings: &Settings,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Self, MineError> {
        if !(0.0..=1.0).contains(&settings.threshold) {
            return Err(MineError::Threshold(settings.threshold));
        }
        let model = crate::read::read(paths, settings, progress)?;
        check(&model, settings)?;
        let pins = settings.pins.iter().map(|name| model.find(name));
        let pinned = pins.collect::<Result<Vec<_>, _>>()?;
        let killer = |name: &String| {
            model
                .find(name)
                .map_err(|_| MineError::UnknownKiller(name.clone()))
        };
        let killers = settings
            .killers
            .iter()
            .map(killer)
            .collect::<Result<Vec<_>, _>>()?;
        let vectors = Vectors::new(&model);
        let reducer = Reducer::new(&model, &vectors, settings, [&pinned[..], &killers].concat());
        let mut selection = reducer.select(settings.preserve);
        for run in killers.into_iter().filter(|run| !pinned.contains(run)) {
            if selection.fates[run] == Fate::Pinned {
                selection.fates[run] = Fate::Killer;
            }
        }
        Ok(Self {
            settings: settings.clone(),
            model,
            vectors,
            selection,
        })
    }

    /// The names of the kept runs. Those that cover most come first.
    pub fn kept_names(&self) -> impl Iterator<Item = &str> {
        self.kept().map(Run::name)
    }

    pub(crate) fn kept(&self) -> impl Iterator<Item = &Run> + Clone {
        self.selection.kept.iter().map(|&run| &self.model.runs[run])
    }

    /// The build that suite.csv and model.json are about: the program with the most kept runs.
    pub(crate) fn program(&self) -> usize {
        let mut kept = vec![0; self.model.catalogue.builds.len()];
        (self.kept().filter_map(Run::program)).for_each(|build| kept[build] += 1);
        let programs = self.model.runs.iter().filter_map(Run::program);
        programs
            .min_by_key(|&build| Reverse(kept[build]))
            .unwrap_or(0)
    }

    /// The program that suite.csv is for, as its runs started it.
    #[doc(hidden)]
    pub fn suite_program(&self) -> Option<&Path> {
        let program = Some(self.program());
        let run = self.kept().find(|run| run.program() == program)?;
        Some(&run.source.recorded()?.program)
    }

    /// Why a run was kept or dropped, in one word.
    pub(crate) fn reason(&self, run: usize) -> &'static str {
        match (&self.model.runs[run].blindness, self.selection.fates[run]) {
            (Some(blindness), _) => blindness.name(),
            (_, Fate::Pinned) => "pinned",
            (_, Fate::Killer) => "mutant",
            (_, Fate::Coverage) => "coverage",
            (_, Fate::Occasional) => "flaky",
            (_, Fate::Prerequisite) => "prerequisite",
            (_, Fate::Dropped { .. }) => "similar",
            _ => "dissimilar",
        }
    }

    /// By run, the runs that it stands for with their distances, the most similar first.
    pub(crate) fn clusters(&self) -> Vec<Vec<(u32, usize)>> {
        let mut clusters = vec![Vec::new(); self.model.runs.len()];
        for (run, fate) in self.selection.fates.iter().enumerate() {
            if let Fate::Dropped { stand_in, distance } = *fate {
                clusters[stand_in].push((distance, run));
            }
        }
        clusters
            .iter_mut()
            .for_each(|cluster| cluster.sort_unstable());
        clusters
    }
}

fn check(model: &Model, settings: &Settings) -> Result<(), MineError> {
    if let Some(program) = settings
        .program
        .as_ref()
        .filter(|_| model.catalogue.builds.is_empty())
    {
        return Err(MineError::NoSuchProgram(program.clone()));
    }
    if model
        .runs
        .iter()
        .all(|run| run.events == 0 && run.machine_outcomes.len() == 0)
    {
        let first = model.runs.first();
        return Err(MineError::NothingReadable {
            path: first.map(|run| run.source.path.clone()).unwrap_or_default(),
            cause: first
                .and_then(|run| run.blindness.as_ref())
                .map_or("none was given".into(), ToString::to_string),
        });
    }
    model.check_programs(!settings.scope.all_code || settings.merge_copies)?;
    let reached = [
        &model.function_ranks,
        &model.outcome_ranks,
        &model.point_ranks,
    ];
    if reached.iter().all(|ranks| ranks.len() == 0) && !model.catalogue.builds.is_empty() {
        return Err(MineError::NothingCounts(model.unused_patterns.clone()));
    }
    let branchless = model
        .runs
        .iter()
        .find(|run| !run.has_branches && run.blindness.is_none());
    match (settings.over, branchless) {
        (Over::Branches, Some(run)) => Err(MineError::NoBranches(run.source.path.clone())),
        (Over::Patterns, _) if model.patterns.overflowed => Err(MineError::TooManyPatterns),
        _ => Ok(()),
    }
}
