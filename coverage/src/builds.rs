//! Adds up what runs counted, for each distinct build of a binary.

use std::time::SystemTime;

use pathlode_source::Counter;
use pathlode_tracer::format::{
    Event, FormatError, ListedRun, Module, Note, Numbering, ReadOptions, Record, TraceReader,
};
use pathlode_tracer::wording::counted;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::remark::{Listener, Remark};

/// How many runs are held in memory at once.
const BATCH: usize = 128;

/// How often something ran, and in which runs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hits {
    pub count: u64,
    /// A bit for each run, by its position. Empty unless runs are told apart.
    runs: Vec<u64>,
}

impl Hits {
    pub(crate) fn add(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.add_runs(other);
    }

    pub(crate) fn add_runs(&mut self, other: &Self) {
        self.runs.resize(self.runs.len().max(other.runs.len()), 0);
        (self.runs.iter_mut().zip(&other.runs)).for_each(|(own, more)| *own |= more);
    }

    /// Their positions, ascending.
    pub(crate) fn runs(&self) -> impl Iterator<Item = usize> {
        (0..self.runs.len() * 64).filter(|run| self.runs[run / 64] >> (run % 64) & 1 == 1)
    }
}

pub(crate) struct Build {
    pub module: Module,
    /// When its first and its last run started.
    pub first: SystemTime,
    pub last: SystemTime,
    pub runs: usize,
    /// Whether any run counted its lines and branches.
    pub has_branches: bool,
    /// Its lines, then its outcomes, then its tallies.
    hits: Vec<Hits>,
}

impl Build {
    pub(crate) fn hits(&self, counter: Counter) -> &Hits {
        &self.hits[index(self.module.size, counter)]
    }

    pub(crate) fn sum(&self, counters: impl IntoIterator<Item = Counter>) -> Hits {
        let mut sum = Hits::default();
        counters.into_iter().for_each(|it| sum.add(self.hits(it)));
        sum
    }
}

fn index(size: Numbering, counter: Counter) -> usize {
    let (lines, outcomes) = (size.lines as usize, size.outcomes as usize);
    match counter {
        Counter::Line(number) => number as usize,
        Counter::Outcome(number) => lines + number as usize,
        Counter::Tally(number) => lines + outcomes + number as usize,
    }
}

#[derive(Default)]
struct Counted {
    /// Each with its counts, by index.
    modules: Vec<(Module, Vec<(usize, u64)>)>,
    warnings: Vec<String>,
    error: Option<FormatError>,
    is_whole: bool,
}

/// In the order in which `runs` first have them.
pub(crate) fn add_up(runs: &[ListedRun], by_run: bool, tell: Listener) -> Vec<Build> {
    let (mut builds, mut places) = (Vec::new(), FxHashMap::default());
    let (options, mut warned) = (ReadOptions::default(), FxHashSet::default());
    let batches = runs.chunks(BATCH);
    let all = batches
        .flat_map(|batch| Vec::from_par_iter(batch.par_iter().map(|run| read(run, &options))));
    for (position, (listed, counted)) in runs.iter().zip(all).enumerate() {
        let counted = counted.unwrap_or_else(|error| {
            tell(Remark::Warning(format!("left out {error}")));
            Counted::default()
        });
        for text in counted
            .warnings
            .into_iter()
            .filter(|it| warned.insert(it.clone()))
        {
            tell(Remark::Warning(format!(
                "when {} was recorded: {text}",
                listed.name
            )));
        }
        (counted.error.iter()).for_each(|error| tell(Remark::Warning(error.to_string())));
        let started = listed.run.started;
        for (module, counts) in counted.modules {
            let place = *places.entry(module.build).or_insert_with(|| {
                let tallies = module.tallies.max(module.size.functions);
                let hits = vec![Hits::default(); index(module.size, Counter::Tally(tallies))];
                builds.push(Build {
                    module,
                    first: started,
                    last: started,
                    runs: 0,
                    has_branches: false,
                    hits,
                });
                builds.len() - 1
            });
            let build = &mut builds[place];
            (build.first, build.last) = (build.first.min(started), build.last.max(started));
            build.runs += 1;
            build.has_branches |= listed.run.has_branches;
            for (index, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
                let hits = &mut build.hits[index];
                hits.count = hits.count.saturating_add(count);
                if by_run {
                    hits.runs.resize(position / 64 + 1, 0);
                    hits.runs[position / 64] |= 1 << (position % 64);
                }
            }
        }
    }
    let uncounted = runs
        .iter()
        .filter(|listed| !listed.run.has_branches)
        .count();
    if uncounted > 0 {
        tell(Remark::Warning(format!(
            "only functions were counted in {}; record without --no-branches for lines and branches",
            counted(uncounted, "run")
        )));
    }
    builds
}

/// Calls are among a trace's tallies. Only where it lacks them does it take its events.
fn read(listed: &ListedRun, options: &ReadOptions) -> Result<Counted, FormatError> {
    let mut options = options.clone();
    options.events = false;
    let counted = read_with(listed, &options)?;
    if counted.is_whole
        && counted
            .modules
            .iter()
            .all(|(module, _)| module.outline.is_some())
    {
        return Ok(counted);
    }
    options.events = true;
    read_with(listed, &options)
}

fn read_with(listed: &ListedRun, options: &ReadOptions) -> Result<Counted, FormatError> {
    let (mut counted, mut calls) = (Counted::default(), Vec::new());
    for record in TraceReader::open(&listed.path, options)? {
        match record {
            Ok(Record::Module(module)) => {
                calls.resize(
                    calls.len() + module.size.functions as usize * usize::from(options.events),
                    0,
                );
                counted.modules.push((module, Vec::new()));
            }
            Ok(Record::Counts(counts)) => {
                counted.add(counts.lines, |it| it.lines, Counter::Line);
                counted.add(counts.outcomes, |it| it.outcomes, Counter::Outcome);
            }
            Ok(Record::Tallies(tallies)) => {
                let (module, counts) = &mut counted.modules[tallies.module as usize];
                let is_wanted = |it: &(u32, u64)| !options.events || it.0 >= module.size.functions;
                let wanted = tallies.counts.into_iter().filter(is_wanted);
                counts
                    .extend(wanted.map(|(number, count)| {
                        (index(module.size, Counter::Tally(number)), count)
                    }));
            }
            Ok(Record::Events(events)) => events.iter().for_each(|event| {
                if let Event::Enter(function) = event {
                    calls[function as usize] += 1;
                }
            }),
            Ok(Record::Note(Note::Warning(text))) => counted.warnings.push(text),
            Ok(Record::End(_)) => counted.is_whole = true,
            Ok(_) => {}
            Err(error) => counted.error = Some(error),
        }
    }
    counted.add((0..).zip(calls), |it| it.functions, Counter::Tally);
    Ok(counted)
}

impl Counted {
    /// `pairs` number what they count through all modules, as `first` does.
    fn add(
        &mut self,
        pairs: impl IntoIterator<Item = (u32, u64)>,
        first: fn(Numbering) -> u32,
        counter: fn(u32) -> Counter,
    ) {
        for (number, count) in pairs {
            let owner = self
                .modules
                .partition_point(|it| first(it.0.first) <= number)
                - 1;
            let (module, counts) = &mut self.modules[owner];
            counts.push((
                index(module.size, counter(number - first(module.first))),
                count,
            ));
        }
    }
}
