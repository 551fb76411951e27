//! One function as the subject of a search.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::executor::{Calls, Conditions, Ending, Executor};
use super::failure::Suspects;
use super::input::Input;
use super::input::placement::Guard;
use super::signature::Signature;
use super::{Interface, calibration};
use crate::emit::c::{self, Observation};
use crate::feedback::{Detail, End, Feedback};
use crate::goals::cover::Targets;
use crate::model::Model;
use crate::search::Execution;
use crate::search::Subject;
use crate::{Random, Result};

/// While searching, a call that takes one outcome this often, or this many nanoseconds, is given up.
const LIMITS: Limits = Limits {
    loops: 20_000,
    nanoseconds: 20_000_000,
};
/// Beyond these, a call is reported as a hang.
pub(super) const HANG_LIMITS: Limits = Limits {
    loops: i32::MAX as u32,
    nanoseconds: 1_000_000_000,
};
/// About how many branches take as long as the rest of an ordinary call.
const STEPS_PER_CALL: u64 = 256;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub loops: u32,
    pub nanoseconds: u64,
}

pub(crate) struct Function {
    pub interface: Interface,
    /// The same as the interface's, for iterators that outlive a borrow.
    signature: Arc<Signature>,
    pub model: Arc<Model>,
    pub execution: Execution,
    pub(super) executor: Executor,
    pub(super) limits: Limits,
    /// The outcomes that a call has taken without reaching below the start of a buffer.
    vetted: Vec<bool>,
    observations: FxHashMap<Input, Observation>,
    pub(super) suspects: Suspects,
    /// Inputs that return, but not without overstepping an array.
    pub(crate) rejected: FxHashSet<Input>,
}

impl Function {
    pub(crate) fn new(
        targets: &Targets,
        interface: Interface,
        execution: Execution,
        random: &mut Random,
    ) -> Result<Self> {
        let model = targets.model.clone();
        let mut function = Self {
            signature: Arc::new(interface.signature.clone()),
            executor: Executor::new(targets, execution, LIMITS.loops)?,
            limits: LIMITS,
            vetted: vec![false; model.outcomes().len()],
            observations: FxHashMap::default(),
            suspects: Suspects::default(),
            rejected: FxHashSet::default(),
            interface,
            model,
            execution,
        };
        calibration::calibrate(&mut function, random)?;
        function.signature = Arc::new(function.interface.signature.clone());
        Ok(function)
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
    pub(crate) fn observation(&self, input: &Input) -> Option<&Observation> {
        self.observations.get(input)
    }

    pub(super) fn call(&mut self, inputs: &[Input], detail: Detail, guard: Guard) -> Result<Calls> {
        self.executor.loop_limit = self.limits.loops;
        let conditions = Conditions {
            fresh: false,
            fill: 0,
            guard,
            nanoseconds: self.limits.nanoseconds,
        };
        self.executor
            .run(&self.interface, inputs, detail, conditions)
    }

    /// Like [`Self::call`], and keeps the inputs that fail in a new way.
    fn call_and_note(
        &mut self,
        inputs: &[Input],
        detail: Detail,
        guard: Guard,
    ) -> Result<Vec<Feedback>> {
        let calls = self.call(inputs, detail, guard)?;
        for index in (0..inputs.len()).filter(|&index| calls.runs[index].end.is_failure()) {
            self.suspects.note(
                &self.signature,
                &inputs[index],
                &calls.runs[index],
                calls.endings[index],
                guard,
            );
        }
        Ok(calls.runs)
    }

    /// Calls the function once, with patience, so that the executor's aftermath is of this call.
    pub(super) fn call_alone(
        &mut self,
        input: &Input,
        detail: Detail,
        guard: Guard,
        fresh: bool,
    ) -> Result<(Feedback, Ending)> {
        self.executor.loop_limit = HANG_LIMITS.loops;
        let fill = if guard == Guard::After { 0xa5 } else { 0x5a };
        let conditions = Conditions {
            fresh,
            fill,
            guard,
            nanoseconds: HANG_LIMITS.nanoseconds,
        };
        let mut calls = self.executor.run(
            &self.interface,
            std::slice::from_ref(input),
            detail,
            conditions,
        )?;
        Ok((calls.runs.swap_remove(0), calls.endings[0]))
    }

    fn observe(&self, input: &Input, ending: Ending, guard: Guard) -> Observation {
        let Some(post_call) = self.executor.post_call(guard) else {
            return Observation::default();
        };
        let (exit, checks) = match ending {
            Ending::Exited(status) => (Some(status), Vec::new()),
            _ => (None, c::checks(&self.interface, input, &post_call)),
        };
        Observation {
            exit,
            freed: post_call.freed(),
            checks,
        }
    }

    /// Runs the inputs that took a new outcome again with the guard page on the other side of each
    /// buffer, so that an underrun covers nothing.
    fn vet(&mut self, inputs: &[Input], runs: &mut [Feedback]) -> Result<()> {
        for (input, run) in inputs.iter().zip(runs) {
            if run.end.is_failure()
                || run
                    .counts
                    .iter()
                    .all(|(outcome, _)| self.vetted[outcome.index()])
            {
                continue;
            }
            match self.call_and_note(std::slice::from_ref(input), Detail::COUNTS, Guard::Before)?[0]
                .end
            {
                end @ End::Crashed(_) => run.end = end,
                _ => run
                    .counts
                    .iter()
                    .for_each(|(outcome, _)| self.vetted[outcome.index()] = true),
            }
        }
        Ok(())
    }
}

impl Subject for Function {
    type Input = Input;

    fn run(&mut self, inputs: &[Input], detail: Detail) -> Result<Vec<Feedback>> {
        let mut runs = self.call_and_note(inputs, detail, Guard::After)?;
        if !self.signature.shapes[0].pointers.is_empty() {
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

    /// Calls twice, with other addresses and other garbage in uninitialised memory. Only what both
    /// calls did counts, and only what both left behind is checked by the test.
    fn replay(&mut self, input: &Input, detail: Detail) -> Result<Feedback> {
        let (mut run, ending) = self.call_alone(input, detail, Guard::After, true)?;
        if self.rejected.contains(input) {
            run.end = End::Crashed(libc::SIGABRT);
        }
        if run.end.is_failure() {
            return Ok(run);
        }
        let mut observation = self.observe(input, ending, Guard::After);
        let (again, second_ending) = self.call_alone(input, detail, Guard::Before, false)?;
        if again.end.is_failure() {
            return Ok(again);
        }
        if second_ending != ending {
            return Ok(Feedback {
                truncated: true,
                ..Feedback::default()
            });
        }
        let second = self.observe(input, ending, Guard::Before);
        observation
            .checks
            .retain(|check| second.checks.contains(check));
        run.counts.retain(|&(outcome, _)| again.took(outcome));
        let mut flows = again.flows;
        flows.sort_unstable();
        run.flows.retain(|key| flows.binary_search(key).is_ok());
        self.observations.insert(input.clone(), observation);
        Ok(run)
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
