//! One function as the subject of a search.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use iced_x86::{Instruction, Mnemonic};
use pathlode_binary::libc::{StateUse, facts};
use pathlode_mutation::switches::Setting;
use rustc_hash::{FxHashMap, FxHashSet};

use super::comparison::{Callee, compare};
use super::executor::{Ending, Executor, HANG_LIMITS, Limits};
use super::failure::{Failure, Investigation, Suspects};
use super::input::placement::{Guard, slot_at};
use super::input::{Input, Leaf};
use super::observation::Observation;
use super::signature::Signature;
use super::{Interface, calibration};
use crate::feedback::{Detail, End, Feedback};
use crate::goals::cover::Targets;
use crate::model::Model;
use crate::search::{Care, Difference, Execution, Kill, Subject, loops_of_mutant};
use crate::{Random, Result};

/// About how many branches take as long as the rest of an ordinary call.
const STEPS_PER_CALL: u64 = 256;
/// The clock ends a mutant whose loop has no outcome left to count.
const MUTANT_NANOSECONDS: u64 = 50_000_000;

pub(crate) struct Function {
    pub interface: Interface,
    /// The same as the interface's, for iterators that outlive a borrow.
    signature: Arc<Signature>,
    pub model: Arc<Model>,
    pub execution: Execution,
    executor: Executor,
    /// The build that it is compared with.
    older: Option<(Interface, Executor)>,
    /// The outcomes that a call has taken without reaching below the start of a buffer.
    vetted: Vec<bool>,
    observations: FxHashMap<Input, Observation>,
    suspects: Suspects,
    /// Inputs that return, but not without overstepping an array.
    pub(crate) rejected: FxHashSet<Input>,
}

impl Function {
    pub(crate) fn new(
        targets: &Targets,
        mut interface: Interface,
        execution: Execution,
        interrupt: Arc<AtomicBool>,
        random: &mut Random,
    ) -> Result<Self> {
        let model = targets.model.clone();
        let mut executor = Executor::new(
            (model.clone(), targets.shadow()),
            execution,
            interrupt.clone(),
        )?;
        calibration::calibrate(&mut interface, &mut executor, random)?;
        let mut older = None;
        if let Some((change, own)) = model.change().zip(interface.older.as_ref()) {
            let mut old = Executor::new((change.old.clone(), None), execution, interrupt)?;
            old.limits = executor.limits;
            older = Some((own.addressed_as(&interface), old));
        }
        Ok(Self {
            older,
            signature: Arc::new(interface.signature.clone()),
            vetted: vec![false; model.outcomes().len()],
            observations: FxHashMap::default(),
            suspects: Suspects::default(),
            rejected: FxHashSet::default(),
            executor,
            interface,
            model,
            execution,
        })
    }

    pub(crate) fn signature(&self) -> &Signature {
        &self.interface.signature
    }

    /// The signature, for use while the search is borrowed.
    pub(crate) fn shared_signature(&self) -> Arc<Signature> {
        self.signature.clone()
    }

    /// Whether a compiler may know the function by its name, as one of the C library's.
    pub(crate) fn is_builtin(&self) -> bool {
        self.executor.is_library_name(&self.signature.function.name)
    }

    /// What an input did when it was replayed.
    pub(crate) fn observation(&self, input: &Input) -> Observation {
        self.observations.get(input).cloned().unwrap_or_default()
    }

    /// Inputs that failed only because a buffer's length was guessed too short, made longer.
    pub(crate) fn take_lengthened(&mut self) -> Vec<Input> {
        std::mem::take(&mut self.suspects.lengthened)
    }

    /// One failure for each line that crashes, and at most one hang. `should_stop` cuts it short.
    pub(crate) fn failures(&mut self, should_stop: impl Fn() -> bool) -> Result<Vec<Failure>> {
        let mut investigation = Investigation {
            interface: &self.interface,
            signature: &self.signature,
            binary: self.model.binary(),
            executor: &mut self.executor,
            should_stop: &should_stop,
        };
        investigation.failures(std::mem::take(&mut self.suspects))
    }

    /// Calls the function, and keeps the inputs that fail in a new way.
    fn call(&mut self, inputs: &[Input], detail: Detail, guard: Guard) -> Result<Vec<Feedback>> {
        let calls = self.executor.call(&self.interface, inputs, detail, guard)?;
        for ((input, run), ending) in inputs.iter().zip(&calls.runs).zip(calls.endings) {
            if run.end.is_failure() && !detail.is_of_mutant() {
                (self.suspects).note(&self.signature, input, run, ending, guard);
            }
        }
        Ok(calls.runs)
    }

    /// Calls the function once, and looks at what the call left behind.
    fn observe(
        &mut self,
        input: &Input,
        detail: Detail,
        (guard, is_replay): (Guard, bool),
        limits: Limits,
    ) -> Result<(Feedback, Ending, Observation)> {
        let (interface, fresh) = (&self.interface, guard == Guard::After && is_replay);
        let (run, ending) =
            (self.executor).call_alone(interface, input, detail, (guard, fresh), limits)?;
        let state = self.executor.post_call(guard);
        let state = state.filter(|_| !run.end.is_failure());
        let observation = state.map(|state| Observation::new(interface, input, ending, &state));
        Ok((run, ending, observation.unwrap_or_default()))
    }

    /// Calls twice, with other addresses and other garbage in uninitialised memory. Only what both
    /// calls did counts, and only what both left behind is checked by the test.
    fn call_twice(
        &mut self,
        input: &Input,
        detail: Detail,
    ) -> Result<(Feedback, Option<Observation>)> {
        let (mut run, ending, mut observation) = self.observe(
            input,
            detail,
            (Guard::After, detail.mutation == Setting::Original),
            HANG_LIMITS,
        )?;
        if self.rejected.contains(input) {
            run.end = End::Crashed(libc::SIGABRT);
        }
        if run.end.is_failure() {
            return Ok((run, None));
        }
        let (again, second_ending, second) =
            self.observe(input, detail, (Guard::Before, false), HANG_LIMITS)?;
        if again.end.is_failure() {
            return Ok((again, None));
        }
        if second_ending != ending {
            return Ok((
                Feedback {
                    truncated: true,
                    ..Feedback::default()
                },
                None,
            ));
        }
        observation
            .checks
            .retain(|check| second.checks.contains(check));
        observation.asked = self.asked(&run);
        run.counts.retain(|&(outcome, _)| again.took(outcome));
        let mut flows = again.flows;
        flows.sort_unstable();
        run.flows.retain(|key| flows.binary_search(key).is_ok());
        Ok((run, Some(observation)))
    }

    /// The calls and instructions of a run whose results differ from one day or machine to the next.
    fn asked(&self, run: &Feedback) -> Vec<String> {
        let binary = self.model.binary();
        let question = |instruction: &Instruction| match instruction.mnemonic() {
            it @ (Mnemonic::Rdtsc
            | Mnemonic::Rdtscp
            | Mnemonic::Rdrand
            | Mnemonic::Rdseed
            | Mnemonic::Rdpid
            | Mnemonic::Cpuid
            | Mnemonic::Syscall) => Some(format!("{it:?}")),
            _ => {
                let name = binary.callee_name(instruction)?;
                let is_changeable = facts(name).state == StateUse::Changeable || name == "syscall";
                (is_changeable
                    && self
                        .interface
                        .stateful_imports()
                        .any(|import| import == name))
                .then(|| name.to_owned())
            }
        };
        let blocks = run.blocks(&self.model).into_iter();
        (blocks.flat_map(|block| self.model.instructions(block)))
            .filter_map(question)
            .collect()
    }

    /// Runs the inputs that took a new outcome again with the guard page on the other side of each
    /// buffer, so that an underrun covers nothing.
    fn vet(&mut self, inputs: &[Input], runs: &mut [Feedback]) -> Result<()> {
        for (input, run) in inputs.iter().zip(runs) {
            let outcomes = || run.counts.iter().map(|(outcome, _)| outcome.index());
            if run.end.is_failure() || outcomes().all(|outcome| self.vetted[outcome]) {
                continue;
            }
            match self.call(std::slice::from_ref(input), Detail::COUNTS, Guard::Before)?[0].end {
                end @ End::Crashed(_) => run.end = end,
                _ => outcomes().for_each(|outcome| self.vetted[outcome] = true),
            }
        }
        Ok(())
    }
}

impl Subject for Function {
    type Input = Input;
    type Expectation = (Observation, Limits);
    const TRIAL_COST: u64 = 40;
    const TRIALS: u32 = 64;

    fn run(&mut self, inputs: &[Input], detail: Detail) -> Result<Vec<Feedback>> {
        let mut runs = self.call(inputs, detail, Guard::After)?;
        if !self.signature.shapes[0].pointers.is_empty() && !detail.is_of_mutant() {
            self.vet(inputs, &mut runs)?;
        }
        if !self.rejected.is_empty() {
            let rejected = inputs
                .iter()
                .zip(&mut runs)
                .filter(|(input, _)| self.rejected.contains(input));
            rejected.for_each(|(_, run)| run.end = End::Crashed(libc::SIGABRT));
        }
        if detail.is_filtered() {
            self.executor.learn(&runs);
        }
        Ok(runs)
    }

    fn replay(&mut self, input: &Input, detail: Detail) -> Result<Feedback> {
        let (run, observation) = self.call_twice(input, detail)?;
        self.observations
            .extend(observation.map(|it| (input.clone(), it)));
        Ok(run)
    }

    fn expectation(&mut self, input: &Input) -> Result<Option<(Feedback, Self::Expectation)>> {
        let (run, observation) = self.call_twice(input, Detail::of(Setting::Observe))?;
        let limits = Limits {
            loops: loops_of_mutant(&run),
            nanoseconds: MUTANT_NANOSECONDS + 200 * run.steps(),
        };
        Ok(observation.map(|it| (run, (it, limits))))
    }

    /// What depends on addresses or on garbage must differ both ways.
    fn try_mutant(
        &mut self,
        input: &Input,
        (expected, limits): &Self::Expectation,
        mutant: u32,
        is_replay: bool,
    ) -> Result<Kill> {
        let mut is_alike = false;
        for guard in [Guard::After, Guard::Before] {
            let (run, ending, found) = self.observe(
                input,
                Detail::of(Setting::Mutant(mutant)),
                (guard, is_replay),
                *limits,
            )?;
            match (run.end, ending) {
                (End::Hung, _) => return Ok(Kill::ByHang),
                (_, Ending::Crashed { fault, .. })
                    if fault.is_page_fault && slot_at(fault.address).is_some() =>
                {
                    return Ok(Kill::ByOverrun);
                }
                (End::Exited(_), _) if expected.is_met_by(&found) => is_alike = true,
                _ => {}
            }
            // A read before the start of an object shows only with the other guard.
            if is_alike && input.object_count() == 1 {
                break;
            }
        }
        if is_alike {
            return Ok(Kill::No);
        }
        let is_extreme = |leaf: &Leaf| {
            let scalar = leaf
                .field
                .scalar()
                .filter(|it| it.signed && !it.float && it.width >= 32);
            scalar
                .is_some_and(|it| it.integer(input.get(leaf)).unsigned_abs() >> (it.width - 2) != 0)
        };
        Ok(match self.signature.leaves(input).iter().any(is_extreme) {
            true => Kill::ByExtreme,
            false => Kill::Yes,
        })
    }

    fn run_old(&mut self, inputs: &[Input], detail: Detail) -> Result<Vec<Feedback>> {
        let Some((interface, executor)) = &mut self.older else {
            return Ok(Vec::new());
        };
        Ok(executor.call(interface, inputs, detail, Guard::After)?.runs)
    }

    fn compare(&mut self, input: &Input, care: Care) -> Result<Option<Difference>> {
        let Some((interface, executor)) = &mut self.older else {
            return Ok(None);
        };
        let new = Callee {
            interface: &self.interface,
            executor: &mut self.executor,
        };
        compare(
            [
                Callee {
                    interface,
                    executor,
                },
                new,
            ],
            input,
            care,
        )
    }

    fn describe(&self, input: &Input) -> String {
        self.signature.describe(input)
    }

    fn watch(&mut self, comparisons: &[bool]) {
        self.executor.watch(comparisons);
    }

    fn random(&self, random: &mut Random) -> Input {
        self.signature.random(random)
    }

    fn mutate(&self, input: &mut Input, random: &mut Random) {
        self.signature
            .mutate(input, &self.interface.vocabulary, random);
    }

    fn crossover(&self, first: &Input, second: &Input, random: &mut Random) -> Input {
        self.signature.crossover(first, second, random)
    }

    fn size(&self, input: &Input) -> usize {
        input.bytes.len()
    }

    fn simpler(&self, input: &Input) -> Box<dyn Iterator<Item = Input>> {
        Box::new(self.signature.clone().simpler(input.clone()))
    }

    fn cost(&self, feedback: &Feedback) -> u64 {
        1 + feedback.steps() / STEPS_PER_CALL
    }
}
