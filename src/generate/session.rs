//! What a search of any subject takes from the command line, and what it hands back.

use std::collections::HashSet;
use std::num::{NonZeroU64, NonZeroUsize};

use anyhow::{Result, anyhow, bail};
use indicatif::ProgressBar;
use pathlode_generator::dataflow::Findings;
use pathlode_generator::report::FlowGraph;
use pathlode_generator::search::{Progress, Settings};
use pathlode_generator::table::{Row, read_target_ids};
use pathlode_generator::target::Target;
use pathlode_tracer::sandbox::Sandbox;

use super::Arguments;
use crate::console::{Console, counted, interrupt};

const DEFAULT_ITERATIONS: u64 = 250;

/// One call of the command.
pub(super) struct Session {
    pub arguments: Arguments,
    pub console: Console,
}

/// What a search has found. Its tests and crashes are in the output folder by now.
#[derive(Default)]
pub(super) struct Generated {
    /// What was tested, for the summary and the report.
    pub subject: String,
    /// Tells one build of the subject from another.
    pub build: String,
    pub rows: Vec<Row>,
    pub graphs: Vec<FlowGraph>,
    pub tests: usize,
    /// The file in the output folder that holds or lists the tests.
    pub tests_file: &'static str,
    /// One line for each distinct crash or hang.
    pub failures: Vec<String>,
    pub executions: u64,
    /// Seconds into the search, and how many targets were covered by then.
    pub timeline: Vec<(f64, usize)>,
    /// Further lines for the summary.
    pub notes: Vec<String>,
    pub flows: Findings,
}

impl Session {
    pub fn settings(&self) -> Settings {
        let arguments = &self.arguments;
        let by_default = arguments.max_time.is_none().then_some(DEFAULT_ITERATIONS);
        Settings {
            seed: arguments.seed,
            max_iterations: arguments.max_iter.map(NonZeroU64::get).or(by_default),
            max_time: arguments.max_time,
            population: arguments.population.map(|population| population as usize),
            interrupt: interrupt::flag(),
        }
    }

    pub fn workers(&self) -> usize {
        let cores = || std::thread::available_parallelism().ok();
        self.arguments
            .jobs
            .or_else(cores)
            .map_or(1, NonZeroUsize::get)
    }

    /// Whether the subject is to be confined. It is an error if it should be and cannot.
    pub fn is_sandboxed(&self) -> Result<bool> {
        if !self.arguments.no_sandbox {
            Sandbox::check().map_err(|error| {
                anyhow!("{error}. Or pass --no-sandbox, if the subject can do no harm here")
            })?;
        }
        Ok(!self.arguments.no_sandbox)
    }

    /// Those of `targets` that `--targets` and `--shard` leave.
    pub fn select(&self, mut targets: Vec<Target>) -> Result<Vec<Target>> {
        if let Some(path) = &self.arguments.targets {
            let wanted = read_target_ids(path)?;
            let known: HashSet<&str> = targets.iter().map(|target| target.id.as_str()).collect();
            if let Some((line, id)) = wanted.iter().find(|(_, id)| !known.contains(id.as_str())) {
                bail!(
                    "{}, line {line}: there is no target `{id}`. Ids hold for one build and one \
                     criterion: take them from `generate --list`",
                    path.display()
                );
            }
            let wanted: HashSet<String> = wanted.into_iter().map(|(_, id)| id).collect();
            targets.retain(|target| wanted.contains(&target.id));
        }
        Ok(self.shard(targets))
    }

    /// The items that `--shard` leaves.
    pub fn shard<T>(&self, items: Vec<T>) -> Vec<T> {
        let holds = |position| {
            self.arguments
                .shard
                .is_none_or(|shard| shard.holds(position))
        };
        let items = items.into_iter().enumerate();
        items
            .filter(|(position, _)| holds(*position))
            .map(|(_, item)| item)
            .collect()
    }

    /// A progress line for one search.
    pub fn meter(&self, label: &str) -> Meter {
        Meter {
            bar: self.console.progress(label, 0),
            timeline: Vec::new(),
        }
    }
}

/// Shows a search's progress, and remembers how its coverage grew.
pub(super) struct Meter {
    bar: ProgressBar,
    timeline: Vec<(f64, usize)>,
}

impl Meter {
    pub fn update(&mut self, progress: Progress) {
        let seconds = progress.elapsed.as_secs_f64();
        if self
            .timeline
            .last()
            .is_none_or(|&(_, covered)| covered != progress.covered)
        {
            self.timeline.push((seconds, progress.covered));
        }
        if self.bar.is_hidden() {
            return;
        }
        self.bar.set_length(progress.targets as u64);
        self.bar.set_position(progress.covered as u64);
        let failures = match progress.failures {
            0 => String::new(),
            count => format!(", {}", counted(count, "failing input")),
        };
        self.bar.set_message(format!(
            "{:.0} runs/s, last find {} s ago{failures}",
            progress.executions as f64 / seconds,
            progress.since_last_find.as_secs()
        ));
    }

    /// Takes the line away, and gives the timeline up to `progress`.
    pub fn finish(mut self, progress: Progress) -> Vec<(f64, usize)> {
        self.timeline
            .push((progress.elapsed.as_secs_f64(), progress.covered));
        self.timeline
    }
}
