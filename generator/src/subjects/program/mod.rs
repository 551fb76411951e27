//! A whole program as a subject: its inputs are stdin, files and perhaps arguments.

mod executor;
mod failures;
mod input;
mod mutators;
mod needs;
mod neutral;
mod older;
mod progress;
mod replay;
mod scout;
mod seeds;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use mutators::{KnownOption, Mutator};
use pathlode_mutation::switches::Setting;
use pathlode_symbolic::{Deadline, PathCondition, Source};
use rustc_hash::FxHashMap;

use crate::feedback::{Detail, End, Feedback};
use crate::goals::cover::Targets;
use crate::model::Model;
use crate::search::{Care, Difference, Execution, Kill, Subject, loops_of_mutant};
use crate::subjects::bytes::buffer::{Buffer, Buffered};
use crate::subjects::bytes::{Bytewise, Dictionary, Grammar};
use crate::{Random, Result};
pub(crate) use executor::Survey;
use executor::{Behaviour, Cancellation, Executor, Fresh, Launcher, Limits, Run};
pub(crate) use failures::{Failure, Triage, triage};
pub use input::Varied;
pub(crate) use input::{Part, ProgramInput};
pub(crate) use needs::name_needs;
pub(crate) use older::OlderBuild;
pub(crate) use scout::Scout;
pub(crate) use seeds::run_seeds;

/// The least limits on a run of the search. Slow starting inputs raise them.
const LEAST_LOOPS: u32 = 1 << 18;
const LEAST_SEARCH_TIME: Duration = Duration::from_millis(50);
const LEAST_HANG_TIME: Duration = Duration::from_secs(1);
/// A run that concolic execution follows is ended after this long.
const FOLLOWING_TIME: Duration = Duration::from_secs(20);
/// How long a starting input may take, unless the user says.
const START_TIME: Duration = Duration::from_secs(5);
/// Under a time limit, learning options and timing the starting inputs get half of it, or this.
const LEAST_PREPARATION: Duration = Duration::from_secs(3);
/// Even after Ctrl-C the first start gets so long, since no results can be written without it.
const FIRST_START_GRACE: Duration = Duration::from_millis(500);
/// So many branches, or logged operands, or bytes of input, take about as long as an empty run.
const STEPS_A_RUN: u64 = 8192;
const OPERANDS_A_RUN: u64 = 1024;
const BYTES_A_RUN: usize = 8192;
/// The generation of a program that is reset in place, and of one that must be forked.
const POPULATIONS: [usize; 2] = [256, 64];

/// How a program is run.
#[derive(Clone)]
pub(crate) struct Options {
    /// Of the executable, and then of each of its libraries that is searched.
    pub models: Vec<Arc<Model>>,
    /// How many of those, at their end, it opens by itself.
    pub opened: usize,
    /// Its command-line options, once one of its searches has learnt them.
    pub known: Arc<OnceLock<Vec<KnownOption>>>,
    pub argv0: OsString,
    /// The build that it is compared with.
    pub older: Option<Arc<OlderBuild>>,
    /// In place of the user's `LD_LIBRARY_PATH`.
    pub library_path: Option<OsString>,
    pub execution: Execution,
    pub varied: Varied,
    /// A run that takes longer is a hang.
    pub timeout: Option<Duration>,
    pub max_time: Option<Duration>,
    pub interrupt: Arc<AtomicBool>,
}

/// A program, ready to be searched.
pub(crate) struct Program {
    options: Options,
    executor: Executor,
    fresh: Fresh,
    older: Option<older::Older>,
    mutator: Mutator,
    /// A hash of what each replayed input printed, by its fingerprint.
    printed: FxHashMap<u64, u64>,
    /// The replays that ended in a report.
    reported: Vec<(ProgramInput, Behaviour)>,
    /// The finds that there was no time to replay.
    unconfirmed: Vec<ProgramInput>,
}

impl Program {
    /// `starts` give the command lines and files to vary, and show how long a run takes.
    pub(crate) fn new(
        targets: &Targets,
        options: Options,
        starts: &[ProgramInput],
    ) -> Result<Self> {
        let has_faults =
            options.varied.faults || starts.iter().any(|it| !it.surroundings.faults.is_empty());
        let launcher = Arc::new(Launcher::new(
            targets.model.clone(),
            targets.shadow(),
            &options,
            has_faults,
        )?);
        let time = options.timeout.unwrap_or(START_TIME);
        let limits = Limits {
            loops: u32::MAX,
            search_time: time,
            hang_time: time,
        };
        let jobs = options.execution.jobs;
        let mut executor = Executor::new(launcher.clone(), jobs, limits)?;
        launcher.cancellation.set(None, FIRST_START_GRACE);
        let fresh = Fresh::new(launcher.clone())?;
        let older = options
            .older
            .as_ref()
            .filter(|_| !targets.differences().is_empty());
        let older = older
            .map(|it| older::Older::new(it, &options, &executor))
            .transpose()?;
        let allowance = options.max_time.map(|time| LEAST_PREPARATION.max(time / 2));
        let deadline = allowance.and_then(|time| Instant::now().checked_add(time));
        launcher.cancellation.set(deadline, Duration::ZERO);
        if !options.varied.arguments
            && starts
                .iter()
                .all(|start| start.arguments == starts[0].arguments)
        {
            executor.usual_arguments = starts.first().map(|start| start.arguments.clone());
        }
        let mut program = Self {
            executor,
            fresh,
            older,
            mutator: Mutator::new(&options.models, starts, options.varied),
            options,
            printed: FxHashMap::default(),
            reported: Vec::new(),
            unconfirmed: Vec::new(),
        };
        if program.varied().arguments {
            program.mutator.options = Some(program.options()?.to_vec());
        }
        program.calibrate(starts, program.options.timeout)?;
        program.stop_at(None);
        Ok(program)
    }

    fn calibrate(&mut self, starts: &[ProgramInput], timeout: Option<Duration>) -> Result<()> {
        let (mut slowest, mut loops, mut all_forked) = (Duration::ZERO, 0, true);
        let mut least_hang_time = LEAST_HANG_TIME;
        for start in starts {
            let began = Instant::now();
            let runs = (self.executor).run(std::slice::from_ref(start), Detail::COUNTS)?;
            if runs.is_empty() {
                // A start that was not timed must not pass for a hang.
                least_hang_time = START_TIME;
                break;
            }
            for Run { feedback: run, .. } in runs {
                if run.end != End::Hung {
                    slowest = slowest.max(began.elapsed());
                    loops = (run.counts.iter()).fold(loops, |most, &(_, count)| most.max(count));
                }
                all_forked &= run.overhead > 0 && !run.end.is_failure();
            }
        }
        let hang_time = timeout.unwrap_or(least_hang_time.max(10 * slowest));
        self.executor.always_fork = all_forked && slowest > Duration::ZERO;
        self.executor.limits = Limits {
            loops: LEAST_LOOPS.max(loops.saturating_mul(4)),
            search_time: LEAST_SEARCH_TIME.max(4 * slowest).min(hang_time),
            hang_time,
        };
        Ok(())
    }

    /// How many inputs suit a generation of this program.
    pub(crate) fn population(&self) -> usize {
        POPULATIONS[usize::from(self.executor.always_fork)]
    }

    pub(crate) fn varied(&self) -> Varied {
        self.options.varied
    }

    /// Its command-line options.
    pub(crate) fn options(&mut self) -> Result<&[KnownOption]> {
        let (known, mutator) = (&self.options.known, &self.mutator);
        if let Some(known) = known.get() {
            return Ok(known);
        }
        let executable = &self.options.models[0];
        let learnt = mutators::learn_options(
            executable,
            &mut self.fresh,
            mutator.shape(),
            &mutator.dictionary,
        )?;
        Ok(known.get_or_init(|| learnt))
    }

    pub(crate) fn grammar(&mut self) -> &mut Grammar {
        &mut self.mutator.grammar
    }

    pub(crate) fn survey(&mut self, input: &ProgramInput) -> Result<Survey> {
        self.fresh.survey(input, self.executor.limits.hang_time)
    }

    /// Takes in a survey of `input`. Gives that with each thing that is asked for the first time.
    pub(crate) fn follow_leads(
        &mut self,
        input: &ProgramInput,
        survey: &Survey,
        random: &mut Random,
    ) -> Vec<ProgramInput> {
        let Mutator {
            leads,
            dictionary,
            varied,
            ..
        } = &mut self.mutator;
        leads.follow((input, survey), *varied, dictionary, random)
    }

    /// The missing files outside the test's folder that its code names.
    pub(crate) fn beyond_reach(&self) -> impl Iterator<Item = &PathBuf> {
        let Mutator {
            leads, dictionary, ..
        } = &self.mutator;
        let is_named = |path: &&PathBuf| {
            dictionary
                .texts()
                .any(|it| it == path.as_os_str().as_encoded_bytes())
        };
        leads.beyond_reach.iter().filter(is_named)
    }

    /// The user's settings that it has been seen to read.
    pub(crate) fn files_at_home(&self) -> impl Iterator<Item = &PathBuf> {
        self.mutator.leads.at_home.iter()
    }

    /// The libraries that it has been seen to open.
    pub(crate) fn opened(&self) -> impl Iterator<Item = &PathBuf> {
        self.mutator.leads.loaded.iter()
    }

    /// From now on runs are abandoned at `deadline`, and at once after Ctrl-C.
    pub(crate) fn stop_at(&mut self, deadline: Option<Instant>) {
        self.cancellation().set(deadline, Duration::ZERO);
    }

    fn cancellation(&self) -> &Cancellation {
        &self.executor.launcher.cancellation
    }
}

impl Bytewise for Program {
    fn buffers(&self, input: &ProgramInput) -> Vec<Buffer> {
        let variables = (0..input.surroundings.variables.len()).filter(|_| self.varied().variables);
        let others = input.buffers(self.varied().arguments);
        variables.map(Buffer::Variable).chain(others).collect()
    }

    fn dictionary(&mut self) -> &mut Dictionary {
        &mut self.mutator.dictionary
    }

    fn follow(
        &mut self,
        input: &ProgramInput,
        work: u64,
        deadline: &Deadline,
    ) -> Result<Option<(PathCondition, Vec<Buffer>)>> {
        let source = |part: usize| {
            let part = &input.parts[part];
            Source {
                path: (!part.is_stdin()).then(|| part.path()),
                bytes: &part.bytes,
            }
        };
        let sources: Vec<Source> = input.data_parts().map(source).collect();
        let launcher = &self.executor.launcher;
        let binaries = Vec::from_iter(launcher.binaries.iter().map(|it| &**it));
        let code = (&binaries[..], &**launcher.model.binary());
        let path = self.fresh.inspect(input, FOLLOWING_TIME, |tracee| {
            pathlode_symbolic::replay(code, tracee, &sources, work, deadline)
        })?;
        Ok(Some((path, input.buffers(false))))
    }
}

impl Subject for Program {
    type Input = ProgramInput;
    /// How it ends, a hash of its output, and how often a mutant may take one outcome.
    type Expectation = (End, u64, u32);
    const TRIAL_COST: u64 = 40;
    const TRIALS: u32 = 6;
    const SHRINKING_SHARE: u32 = 30;
    const TESTS_MAY_CRASH: bool = true;

    fn run(&mut self, inputs: &[ProgramInput], detail: Detail) -> Result<Vec<Feedback>> {
        let runs = self.executor.run(inputs, detail)?.into_iter().zip(inputs);
        let runtimes = self.executor.launcher.runtimes();
        let charge = |(mut run, input): (Run, &ProgramInput)| {
            if runtimes.suggests_panic(&run.feedback) {
                run.feedback.end = End::Reported;
            }
            let files = (input.parts.len() / 2 + input.size() / BYTES_A_RUN) as u32;
            Feedback {
                overhead: run.feedback.overhead + files,
                ..run.feedback
            }
        };
        Ok(runs.map(charge).collect())
    }

    fn replay(&mut self, input: &ProgramInput, detail: Detail) -> Result<Feedback> {
        let replayed = self.try_replay(input, detail)?;
        Ok(replayed.unwrap_or_else(|| {
            self.unconfirmed.push(input.clone());
            Feedback {
                end: End::Hung,
                ..Feedback::default()
            }
        }))
    }

    fn expectation(
        &mut self,
        input: &ProgramInput,
    ) -> Result<Option<(Feedback, Self::Expectation)>> {
        let ran = self.trial(input, Setting::Observe, self.executor.limits.loops)?;
        Ok(ran
            .filter(|it| !it.0.end.is_failure())
            .map(|(run, printed)| {
                let expectation = (run.end, printed, loops_of_mutant(&run));
                (run, expectation)
            }))
    }

    fn try_mutant(
        &mut self,
        input: &ProgramInput,
        &(end, printed, loops): &Self::Expectation,
        mutant: u32,
        _is_replay: bool,
    ) -> Result<Kill> {
        let Some((run, found)) = self.trial(input, Setting::Mutant(mutant), loops)? else {
            return Ok(Kill::No);
        };
        // Output that varies by itself is not stored.
        let mut repeats = || {
            Result::<bool>::Ok(
                self.trial(input, Setting::Observe, loops)?
                    .is_some_and(|it| it.1 == printed),
            )
        };
        Ok(match run.end {
            End::Hung => Kill::ByHang,
            other if other != end || found != printed && repeats()? => Kill::Yes,
            _ => Kill::No,
        })
    }

    fn run_old(&mut self, inputs: &[ProgramInput], detail: Detail) -> Result<Vec<Feedback>> {
        self.run_older(inputs, detail)
    }

    fn compare(&mut self, input: &ProgramInput, care: Care) -> Result<Option<Difference>> {
        self.compare_builds(input, care)
    }

    fn describe(&self, input: &ProgramInput) -> String {
        input.describe()
    }

    fn watch(&mut self, comparisons: &[bool]) {
        self.executor.watched = comparisons.to_vec();
    }

    fn random(&self, random: &mut Random) -> ProgramInput {
        self.mutator.random(random)
    }

    fn mutate(&self, input: &mut ProgramInput, random: &mut Random) {
        self.mutator.mutate(input, random);
    }

    fn crossover(
        &self,
        first: &ProgramInput,
        second: &ProgramInput,
        random: &mut Random,
    ) -> ProgramInput {
        self.mutator.crossover(first, second, random)
    }

    fn size(&self, input: &ProgramInput) -> usize {
        input.size()
    }

    fn simpler(&self, input: &ProgramInput) -> Box<dyn Iterator<Item = ProgramInput>> {
        self.mutator.simpler(input)
    }

    fn as_test(&self, input: &ProgramInput, is_given: bool) -> Option<ProgramInput> {
        self.mutator.leads.with_own_home(input, is_given)
    }

    fn cost(&self, run: &Feedback) -> u64 {
        1 + u64::from(run.overhead)
            + run.steps() / STEPS_A_RUN
            + run.compared.len() as u64 / OPERANDS_A_RUN
    }

    fn has_fixed_surroundings(&self) -> bool {
        true
    }
}
