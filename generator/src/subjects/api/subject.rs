//! A library as the subject of a search.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;
use pathlode_mutation::switches::Setting;
use pathlode_symbolic::{Deadline, PathCondition};
use rustc_hash::{FxHashMap, FxHashSet};

use super::comparison::{self, Verdict};
use super::executor::{Conditions, Executor, Observed};
use super::failures::{Failure, Investigation, Suspects};
use super::getters::with_getters;
use super::host::Host;
use super::interface::{Flavour, Role};
use super::learning::Knowledge;
use super::observation::{Ending, Note, What, for_test};
use super::older::OlderLibrary;
use super::sequence::{Sequence, Value, simpler};
use super::truncation::truncated;
use crate::feedback::{Detail, Feedback};
use crate::goals::cover::Targets;
use crate::instrument::harness::host::{
    BUFFER_OVERRUN, HEAP_OVERRUN, INVALID_FREE, MAX_BATCH, USE_AFTER_FREE, WILD_POINTER,
};
use crate::search::{Care, Difference, Execution, Kill, Subject, loops_of_mutant};
use crate::subjects::bytes::buffer::{Buffer, Buffered};
use crate::subjects::bytes::{Bytewise, Dictionary};
use crate::{Random, Result};

/// About how many branches take as long as the rest of an ordinary run.
const STEPS_A_RUN: u64 = 1500;
/// After so many runs that took an outcome and were no tests, only some more get a closer look.
const DOUBTS: u32 = 16;
/// Each operation is first tried with so many sequences, and all samples in at most so many runs.
const FIRST_CALLS: usize = 6;
const SAMPLE_RUNS: usize = 8000;

/// A sequence with its getters, and the notes that its test is written from.
#[derive(Clone, Default)]
pub(crate) struct Replayed {
    pub sequence: Sequence,
    pub notes: Vec<Note>,
}

pub(crate) struct Calls {
    pub knowledge: Knowledge,
    executor: Executor,
    /// That of the build that it is compared with, and for each operation whether that has it.
    older: Option<(Executor, Vec<bool>)>,
    /// For each outcome, how many runs that took it have failed a closer look; none once one has passed.
    doubts: Vec<Option<u32>>,
    entered: FxHashSet<FunctionId>,
    doubted_functions: FxHashMap<FunctionId, u32>,
    /// Where each operation's function is in the model's binary.
    entries: Vec<Option<FileAddress>>,
    suspects: Suspects,
    replays: FxHashMap<Sequence, Replayed>,
}

/// The feedback of a run that is neither a test nor a failure.
fn void() -> Feedback {
    Feedback {
        truncated: true,
        ..Feedback::default()
    }
}

impl Calls {
    pub(crate) fn new(
        (host, older): (Arc<Host>, Option<&OlderLibrary>),
        knowledge: Knowledge,
        targets: &Targets,
        execution: Execution,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self> {
        let (model, symbols) = (&targets.model, targets.model.binary().symbols());
        let symbols = FxHashMap::from_iter(symbols.iter().map(|it| (it.name, it.address)));
        let entries = knowledge
            .api()
            .operations
            .iter()
            .map(|it| symbols.get(it.symbol.as_deref()?).copied());
        let older = older.zip(model.change()).map(|(older, change)| {
            let executor = Executor::new(
                older.host.clone(),
                change.old.clone(),
                execution,
                interrupt.clone(),
            );
            executor.map(|it| (it, older.offers.clone()))
        });
        Ok(Self {
            older: older.transpose()?,
            executor: Executor::new(host, model.clone(), execution, interrupt)?,
            doubts: vec![Some(0); model.outcomes().len()],
            entered: FxHashSet::default(),
            doubted_functions: FxHashMap::default(),
            entries: entries.collect(),
            suspects: Suspects::default(),
            replays: FxHashMap::default(),
            knowledge,
        })
    }

    /// A few calls of each operation, the simplest first, and then each sample in each that takes data.
    pub(crate) fn first_inputs(&self, round: usize, random: &mut Random) -> Option<Vec<Sequence>> {
        let composer = &self.knowledge.composer;
        let calls = composer
            .callable
            .iter()
            .map(|&it| composer.sequence_for(it, random));
        let mut calls = Vec::from_iter(calls.filter(|it| !it.calls.is_empty()));
        calls.sort_by_key(Buffered::size);
        if round != FIRST_CALLS {
            return (round < FIRST_CALLS).then_some(calls);
        }
        let with_sample = |sequence: &Sequence, sample: &Arc<Vec<u8>>| {
            let (at, call) = sequence.calls.iter().enumerate().next_back()?;
            let is_read = |it: &super::interface::Parameter| matches!(&it.role, Role::Data(it) if !it.is_output && it.flavour != Flavour::Mode);
            let (position, mut changed) = (
                call.parameters(&composer.api).position(is_read)?,
                sequence.clone(),
            );
            changed.call_mut(at).values[position] = Value::Bytes(sample.clone());
            Some(changed)
        };
        let all = calls.iter().flat_map(|sequence| {
            composer
                .samples
                .items
                .iter()
                .filter_map(move |it| with_sample(sequence, it))
        });
        Some(all.take(SAMPLE_RUNS).collect())
    }

    /// What an input did when it was replayed.
    pub(crate) fn take_replayed(&mut self, input: &Sequence) -> Replayed {
        let replayed = self.replays.get(input).cloned().unwrap_or_default();
        self.knowledge
            .note_nulls(&replayed.sequence, &replayed.notes);
        replayed
    }

    /// Looks for crashes with the data of `corpus` cut short.
    pub(crate) fn try_truncated(
        &mut self,
        corpus: &[&Sequence],
        random: &mut Random,
        should_stop: impl Fn() -> bool,
    ) -> Result<()> {
        let (api, inputs) = (
            self.knowledge.api(),
            truncated(&self.knowledge.composer, corpus, random),
        );
        for batch in inputs.chunks(MAX_BATCH).take_while(|_| !should_stop()) {
            let runs = self
                .executor
                .run(api, batch, Detail::COUNTS, Conditions::QUICK)?;
            batch
                .iter()
                .zip(runs)
                .for_each(|(input, ran)| self.suspects.note(api, input, ran.1));
        }
        Ok(())
    }

    pub(crate) fn failures(&mut self, should_stop: impl Fn() -> bool) -> Result<Vec<Failure>> {
        let mut investigation = Investigation {
            api: self.knowledge.api(),
            executor: &mut self.executor,
            should_stop: &should_stop,
        };
        investigation.failures(std::mem::take(&mut self.suspects))
    }

    fn observe(
        &mut self,
        input: &Sequence,
        detail: Detail,
        conditions: Conditions,
    ) -> Result<Observed> {
        self.executor
            .observe(self.knowledge.api(), input, detail, conditions)
    }

    /// Counts a doubt against all that is new in a run, and says how many the least doubted has had.
    fn doubt(&mut self, run: &Feedback) -> Option<u32> {
        let outcomes = run.counts.iter().filter_map(|it| {
            self.doubts[it.0.index()]
                .as_mut()
                .map(|it| std::mem::replace(it, *it + 1))
        });
        let least = outcomes.min();
        let functions = run.functions.iter().filter(|it| !self.entered.contains(it));
        let counts = functions.map(|&it| {
            *self
                .doubted_functions
                .entry(it)
                .and_modify(|it| *it += 1)
                .or_default()
        });
        counts.chain(least).min()
    }

    /// A run that did something new is made again with guard pages around each block. That is also
    /// when rules are learnt, so that it counts only if it keeps them.
    fn vet(
        &mut self,
        input: &Sequence,
        detail: Detail,
        ran: &mut (Feedback, Ending),
    ) -> Result<()> {
        let mut seen = self.observe(input, Detail::COUNTS, Conditions::STRICT)?;
        while self.knowledge.learn_rules(input, &seen.notes) {
            *ran = self
                .executor
                .run(
                    self.knowledge.api(),
                    std::slice::from_ref(input),
                    Detail {
                        news_only: false,
                        ..detail
                    },
                    Conditions::QUICK,
                )?
                .swap_remove(0);
            seen = self.observe(input, Detail::COUNTS, Conditions::STRICT)?;
        }
        if seen.ending == Ending::Returned && ran.1 == Ending::Returned {
            let reversed = self.observe(input, Detail::COUNTS, Conditions::REVERSED)?;
            if reversed.ending == Ending::Returned {
                ran.0
                    .counts
                    .iter()
                    .for_each(|it| self.doubts[it.0.index()] = None);
                self.entered.extend(&ran.0.functions);
                self.knowledge.harvest(input, &seen.notes);
                return Ok(());
            }
            seen = reversed;
        }
        if seen.ending != Ending::Returned {
            *ran = (seen.run, seen.ending);
        }
        Ok(())
    }

    /// Runs twice, with other addresses and other garbage. Only what both runs did counts.
    fn run_twice(
        &mut self,
        sequence: Sequence,
        detail: Detail,
        fresh: bool,
    ) -> Result<(Feedback, Option<Replayed>)> {
        let first = self.observe(
            &sequence,
            detail,
            Conditions {
                fresh,
                ..Conditions::STRICT
            },
        )?;
        let second = self.observe(&sequence, detail, Conditions::REVERSED)?;
        let api = self.knowledge.api();
        let [mut notes, others] = [&first, &second].map(|it| for_test(api, &sequence, &it.notes));
        let [structure, other] =
            [&notes, &others].map(|it| Vec::from_iter(it.iter().filter(|it| it.is_structure())));
        if [first.ending, second.ending] != [Ending::Returned; 2] || structure != other {
            return Ok((void(), None));
        }
        let mut run = first.run;
        run.counts.retain(|it| second.run.took(it.0));
        run.functions.retain(|it| second.run.functions.contains(it));
        notes.retain(|it| others.contains(it));
        Ok((run, Some(Replayed { sequence, notes })))
    }

    /// With getters at its end, unless those spoil it.
    fn run_as_test(
        &mut self,
        input: &Sequence,
        detail: Detail,
        fresh: bool,
    ) -> Result<(Feedback, Option<Replayed>)> {
        let longer = with_getters(&mut self.executor, self.knowledge.api(), input)?;
        match self.run_twice(longer.clone(), detail, fresh)? {
            (_, None) if longer != *input => self.run_twice(input.clone(), detail, fresh),
            found => Ok(found),
        }
    }
}

impl Subject for Calls {
    type Input = Sequence;
    type Expectation = (Replayed, u32);
    const TRIAL_COST: u64 = 6;
    const TRIALS: u32 = 16;

    fn run(&mut self, inputs: &[Sequence], detail: Detail) -> Result<Vec<Feedback>> {
        let all = self
            .executor
            .run(self.knowledge.api(), inputs, detail, Conditions::QUICK)?;
        let mut runs = Vec::with_capacity(all.len());
        for (input, mut ran) in inputs.iter().zip(all) {
            if !detail.is_of_mutant() {
                let is_due = self.knowledge.count_calls(input);
                match self.doubt(&ran.0).filter(|_| ran.1.fault().is_none()) {
                    Some(doubts) if doubts < DOUBTS || doubts.is_multiple_of(DOUBTS) => {
                        self.vet(input, detail, &mut ran)?
                    }
                    Some(_) => ran.1 = Ending::Rejected,
                    None if is_due && ran.1.fault().is_none() => {
                        self.vet(input, detail, &mut ran)?
                    }
                    None => {}
                }
                if let Ending::Crashed(fault) = ran.1 {
                    self.knowledge.learn_from_crash(input, fault);
                }
                self.suspects.note(self.knowledge.api(), input, ran.1);
            }
            if ran.1 == Ending::Returned && detail.is_filtered() {
                self.executor.novelty.learn(&ran.0);
            }
            runs.push(match ran.1 {
                Ending::Leaked | Ending::Rejected => Feedback {
                    mutants: ran.0.mutants,
                    ..void()
                },
                _ => ran.0,
            });
        }
        Ok(runs)
    }

    fn replay(&mut self, input: &Sequence, detail: Detail) -> Result<Feedback> {
        let (run, replayed) = self.run_as_test(input, detail, true)?;
        self.replays.extend(replayed.map(|it| (input.clone(), it)));
        Ok(run)
    }

    fn expectation(&mut self, input: &Sequence) -> Result<Option<(Feedback, Self::Expectation)>> {
        let (run, replayed) = self.run_as_test(input, Detail::of(Setting::Observe), false)?;
        let loops = loops_of_mutant(&run);
        Ok(replayed.map(|it| (run, (it, loops))))
    }

    /// What depends on addresses or on garbage must differ both ways.
    fn try_mutant(
        &mut self,
        _: &Sequence,
        (expected, loops): &Self::Expectation,
        mutant: u32,
        fresh: bool,
    ) -> Result<Kill> {
        for fill in [Conditions::STRICT.fill, Conditions::REVERSED.fill] {
            let conditions = Conditions {
                fresh,
                fill,
                loops: *loops,
                ..Conditions::OBSERVED
            };
            let found = self.observe(
                &expected.sequence,
                Detail::of(Setting::Mutant(mutant)),
                conditions,
            )?;
            let is_made = |note: &Note| {
                note.after == expected.sequence.calls.len()
                    || found
                        .notes
                        .iter()
                        .any(|it| it.after == note.after && it.what == What::Called)
            };
            let ends = found.ending.fault().map_or(usize::MAX, |it| it.call);
            let throws = found
                .notes
                .iter()
                .filter(|it| matches!(it.what, What::Thrown(_)));
            let mut wanted = expected
                .notes
                .iter()
                .filter(|it| {
                    it.is_check() || it.what == What::Called || matches!(it.what, What::Thrown(_))
                })
                .take_while(|it| is_made(it) && it.after < ends);
            let differs = wanted
                .any(|it| !it.is_met_by(&found.notes) && !matches!(it.what, What::Thrown(_)))
                || throws.map(|it| it.after).ne(expected
                    .notes
                    .iter()
                    .filter(|it| matches!(it.what, What::Thrown(_)))
                    .map(|it| it.after))
                    && found.ending == Ending::Returned;
            match found.ending {
                Ending::Rejected => return Ok(Kill::No),
                _ if differs => {}
                Ending::Hung(_) => return Ok(Kill::ByHang),
                Ending::Crashed(fault) if fault.call == expected.sequence.calls.len() => {
                    return Ok(Kill::No);
                }
                Ending::Crashed(fault)
                    if matches!(
                        fault.cause,
                        BUFFER_OVERRUN
                            | HEAP_OVERRUN
                            | USE_AFTER_FREE
                            | INVALID_FREE
                            | WILD_POINTER
                    ) =>
                {
                    return Ok(Kill::ByOverrun);
                }
                Ending::Crashed(_) => {}
                Ending::Returned | Ending::Leaked => return Ok(Kill::No),
            }
        }
        Ok(Kill::Yes)
    }

    fn run_old(&mut self, inputs: &[Sequence], detail: Detail) -> Result<Vec<Feedback>> {
        let Some((executor, offers)) = &mut self.older else {
            return Ok(Vec::new());
        };
        let possible = |it: &Sequence| match it.calls.iter().all(|it| offers[it.operation]) {
            true => it.clone(),
            false => Sequence::default(),
        };
        let inputs = Vec::from_iter(inputs.iter().map(possible));
        let runs = executor.run(self.knowledge.api(), &inputs, detail, Conditions::QUICK)?;
        Ok(runs.into_iter().map(|it| it.0).collect())
    }

    /// With getters at its end, unless those spoil it.
    fn compare(&mut self, input: &Sequence, care: Care) -> Result<Option<Difference>> {
        let (api, Some((old, offers))) = (self.knowledge.api(), &mut self.older) else {
            return Ok(None);
        };
        let mut longer = with_getters(&mut self.executor, api, input)?;
        longer = longer
            .filtered(|at| offers[longer.calls[at].operation] || at < input.calls.len())
            .0;
        for sequence in [&longer, input]
            .into_iter()
            .take(1 + usize::from(longer != *input))
        {
            let builds = [&mut *old, &mut self.executor];
            if let Verdict::Compared(found) =
                comparison::compare(builds, (api, offers), sequence, care)?
            {
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn describe(&self, input: &Sequence) -> String {
        let replayed = self.replays.get(input).map(|it| &it.sequence);
        comparison::describe(self.knowledge.api(), replayed.unwrap_or(input))
    }

    fn watch(&mut self, comparisons: &[bool]) {
        self.executor.watch(comparisons);
    }

    fn random(&self, random: &mut Random) -> Sequence {
        self.knowledge.composer.random(random)
    }

    fn mutate(&self, input: &mut Sequence, random: &mut Random) {
        self.knowledge.composer.mutate(input, random);
    }

    fn crossover(&self, first: &Sequence, second: &Sequence, random: &mut Random) -> Sequence {
        self.knowledge.composer.crossover(first, second, random)
    }

    fn size(&self, input: &Sequence) -> usize {
        input.size()
    }

    fn simpler(&self, input: &Sequence) -> Box<dyn Iterator<Item = Sequence>> {
        Box::new(simpler(self.knowledge.api().clone(), input.clone()))
    }

    fn is_sound(&mut self, input: &Sequence) -> Result<bool> {
        Ok(self
            .observe(input, Detail::COUNTS, Conditions::STRICT)?
            .ending
            == Ending::Returned)
    }

    fn cost(&self, run: &Feedback) -> u64 {
        1 + (run.steps() + 4 * run.compared.len() as u64) / STEPS_A_RUN
    }
}

impl Bytewise for Calls {
    fn buffers(&self, input: &Sequence) -> Vec<Buffer> {
        input.buffers(true)
    }

    fn dictionary(&mut self) -> &mut Dictionary {
        &mut self.knowledge.composer.dictionary
    }

    /// It follows the last call that has data of its own, or else the last of all.
    fn follow(
        &mut self,
        input: &Sequence,
        work: u64,
        deadline: &Deadline,
    ) -> Result<Option<(PathCondition, Vec<Buffer>)>> {
        let has_data = |at: usize| {
            input.calls[at]
                .values
                .iter()
                .any(|it| matches!(it, Value::Bytes(it) if !it.is_empty()))
        };
        let calls = input
            .calls
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((at, self.entries[it.operation]?)));
        match calls
            .max_by_key(|it| (has_data(it.0), it.0))
            .filter(|it| (0..=it.0).any(has_data))
        {
            Some(call) => self
                .executor
                .follow((self.knowledge.api(), input), call, work, deadline),
            None => Ok(None),
        }
    }
}
