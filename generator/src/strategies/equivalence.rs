//! Proves that a function does what its older build does, or tries the inputs on which it may not.

use pathlode_binary::dwarf::{Prototype, TypeId, Types};
use pathlode_symbolic::{Carrier, Doubt, Engine, Limit, OldBuild, Sameness};
use pathlode_tracer::wording::counted;

use super::symbolic::{SymbolicCall, reason, solver};
use crate::Result;
use crate::goals::{Reason, StrategyName, TargetId};
use crate::search::{Search, Step, Strategy};
use crate::subjects::function::Function;
use crate::subjects::function::signature::abi::{Allocator, Passing, Register, Returning};

/// After so many iterations, a proof is tried with so much of the engine's work.
const ATTEMPTS: [(u64, u64); 2] = [(0, 20_000_000), (20, 1_000_000_000)];
/// About how much of the engine's work takes as long as a run.
const WORK_A_RUN: u64 = 10_000;

pub(crate) struct Equivalence {
    /// Whether it may run inputs.
    runs: bool,
    attempts: usize,
}

fn carriers(types: &Types, ty: TypeId, registers: &[Option<Register>]) -> Vec<Carrier> {
    let carrier = |(at, register): (usize, &Option<Register>)| {
        let (Register::Integer(number) | Register::Sse(number)) = (*register)?;
        Some(Carrier {
            is_vector: matches!(register, Some(Register::Sse(_))),
            number,
            bits: 8 * (types.size(ty) - 8 * at).min(8) as u8,
        })
    };
    registers.iter().enumerate().filter_map(carrier).collect()
}

/// Nothing unless all go in registers, and are known.
fn arguments(types: &Types, prototype: &Prototype) -> Option<Vec<Carrier>> {
    let (mut allocator, returning) = Allocator::for_result(types, prototype.result);
    // gcc declares a built-in function without its parameters.
    let is_known = !prototype.variadic && !prototype.parameters.is_empty();
    (is_known && matches!(returning, Returning::Registers(_))).then_some(())?;
    let each = prototype
        .parameters
        .iter()
        .map(|&(_, ty)| match allocator.pass(types, ty) {
            Passing::Registers(registers) => Some(carriers(types, ty, &registers)),
            Passing::Stack(_) => None,
        });
    Some(each.collect::<Option<Vec<_>>>()?.concat())
}

fn proof(engine: &Engine, sameness: &Sameness, premises: &[String]) -> Reason {
    let mut assumed = premises.to_vec();
    assumed.extend(engine.assumptions().iter().map(ToString::to_string));
    let further = [
        (sameness.assumes_writable, "that what it reads is writable"),
        (
            sameness.calls_outside,
            "that outside code answers the same calls alike",
        ),
    ];
    assumed.extend(further.iter().filter(|it| it.0).map(|it| it.1.to_owned()));
    Reason::Proved(format!(
        "both builds give the same result and leave the same memory on {}; assuming {}",
        match (sameness.loops, sameness.paths) {
            (0, 1) => "their one path".to_owned(),
            (0, paths) => format!("all {paths} paths"),
            (loops, _) => format!(
                "all paths, by induction over {} of loops",
                counted(loops, "pair")
            ),
        },
        assumed.join(", ")
    ))
}

impl Equivalence {
    pub(crate) fn new(runs: bool) -> Self {
        Self { runs, attempts: 0 }
    }

    /// Gives the work done.
    fn attempt(&mut self, search: &mut Search<Function>, target: TargetId) -> Result<u64> {
        let (work, model) = (ATTEMPTS[self.attempts].1, search.model.clone());
        let made = std::mem::replace(&mut self.attempts, ATTEMPTS.len());
        let (Some(change), Some(older)) = (model.change(), search.subject.interface.older.clone())
        else {
            return Ok(0);
        };
        let (builds, function) = (&change.builds, older.interface.function);
        let mut premises = Vec::new();
        if builds.uses_variables(function) {
            if !builds.have_same_constructors() {
                let why = "no proof: it uses variables, and the constructors that may set them are not known to be the same";
                search.goals.note(target, Reason::Remark(why.to_owned()));
                return Ok(0);
            }
            premises.push("that the globals hold the same in both when it is called".to_owned());
        }
        if builds.is_identical(function) {
            premises.push("that outside code and callbacks answer the same calls alike".to_owned());
            let claim = format!(
                "its code and data, and all that they lead to, are the same in both builds; assuming {}",
                premises.join(", ")
            );
            search.prove_infeasible(target, Reason::Proved(claim));
            return Ok(0);
        }
        let call = match SymbolicCall::new(&search.subject, None, solver(search)) {
            Ok(call) => call,
            Err(why) => {
                search.goals.note(target, why);
                return Ok(0);
            }
        };
        let (engine, signature) = (&call.engine, search.subject.shared_signature());
        let result = match &signature.returning {
            Returning::Registers(it) => {
                carriers(&signature.types, signature.function.prototype.result, it)
            }
            Returning::Memory => Vec::new(),
            Returning::X87 => {
                search
                    .goals
                    .note(target, reason::unproved(engine, Limit::Instruction));
                return Ok(0);
            }
        };
        let old = OldBuild {
            binary: builds.old(),
            function,
            result: &result,
            counterpart: &|address| builds.unchanged(address),
            arguments: &|name| arguments(&older.types, older.prototypes.get(name)?),
        };
        match engine.compare_builds(&call.start, &old, work) {
            Ok(sameness) => {
                let premises = [&call.premises[..], &premises].concat();
                search.prove_infeasible(target, proof(engine, &sameness, &premises))
            }
            Err(Doubt { limit, models }) => {
                search.goals.note(target, reason::unproved(engine, limit));
                if engine.work() >= work {
                    self.attempts = made + 1;
                }
                let inputs = models
                    .iter()
                    .filter(|_| self.runs)
                    .flat_map(|it| call.inputs(it));
                let inputs = Vec::from_iter(inputs);
                for (input, run) in inputs.iter().zip(search.run(&inputs)?) {
                    search.contrast(input, &run)?;
                }
            }
        }
        Ok(engine.work())
    }
}

impl Strategy<Function> for Equivalence {
    fn name(&self) -> StrategyName {
        StrategyName::Symbolic
    }

    fn step(&mut self, search: &mut Search<Function>) -> Result<Step> {
        let is_due = |&target: &TargetId| {
            let (iterations, next) = (
                search.goals.account(target).iterations,
                ATTEMPTS.get(self.attempts),
            );
            search.goals.is_open(target) && next.is_some_and(|it| it.0 <= iterations || !self.runs)
        };
        let Some(target) = search.difference_targets().map(|it| it.0).find(is_due) else {
            return Ok(Step::Idle);
        };
        Ok(Step::Worked {
            extra_cost: self.attempt(search, target)? / WORK_A_RUN,
            scored: Vec::new(),
        })
    }

    fn last_chance(&mut self, search: &mut Search<Function>, targets: &[TargetId]) -> Result<()> {
        let due = search
            .difference_targets()
            .map(|it| it.0)
            .find(|it| targets.contains(it));
        while let Some(target) =
            due.filter(|&it| search.goals.is_open(it) && self.attempts < ATTEMPTS.len())
        {
            self.attempt(search, target)?;
        }
        Ok(())
    }
}
