//! The released items of `pathlode_symbolic`.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use pathlode_symbolic::{
    Answer, Deadline, Effort, ExternalSolver, Limit, Model, Solver, Statistics, Term, Terms,
};

literal!(Deadline { time: Option<Instant>, interrupt: Arc<AtomicBool> });
implements!(Deadline: Send, Sync, Clone, Debug, Default);

const _: Limit = Limit::Time;
const _: Limit = Limit::Solver;
const _: Limit = Limit::Steps;
const _: Limit = Limit::Memory;
const _: Limit = Limit::CallDepth;
const _: Limit = Limit::Jump;
const _: Limit = Limit::Instruction;
const _: Limit = Limit::OutsideCall;
const _: Limit = Limit::Exception;
const _: Limit = Limit::Callback;
const _: Limit = Limit::Approximation;
implements!(Limit: Send, Sync, Copy, Hash, Ord, std::error::Error);

const _: fn(Model) -> Answer = Answer::Satisfiable;
const _: fn(Vec<Term>) -> Answer = Answer::Unsatisfiable;
const _: fn(Limit) -> Answer = Answer::Unknown;
const _: fn(Answer) = |(Answer::Satisfiable(_) | Answer::Unsatisfiable(_) | Answer::Unknown(_))| ();
implements!(Answer: Send, Sync, Clone, Debug);

const _: Effort = Effort::Quick;
const _: Effort = Effort::Normal;
const _: Effort = Effort::Thorough;
implements!(Effort: Send, Sync, Copy, Debug, Ord);

const _: fn() -> Option<ExternalSolver> = ExternalSolver::find;
implements!(ExternalSolver: Send, Sync, Clone, Debug);

const _: fn(Option<ExternalSolver>, Deadline) -> Solver = Solver::new;
const _: fn(&Solver) -> Statistics = Solver::statistics;
const _: fn(&mut Solver, &Terms, &[Term], &Model, Effort) -> Answer = Solver::check;
const _: fn(&mut Solver, &Terms, &[Term], &Model, Effort) -> Answer = Solver::check_afresh;
const _: fn(&mut Solver, &Terms, &[Term]) -> Vec<Term> = Solver::smallest_core;
implements!(Solver: Send, Sync, Default);

fields!(Statistics {
    problems: u64,
    wanted_external: u64,
    work: u64
});
implements!(Statistics: Send, Sync, Copy, Debug, Default);

const _: fn(&mut Model, Term, u64) = Model::set;
call!(|model: &Model| model.assignments().collect::<Vec<(Term, u64)>>());
const _: fn(&Model, &Terms, Term) -> u64 = Model::evaluate;
implements!(Model: Send, Sync, Clone, Debug, Default);

const _: Term = Term::FALSE;
const _: Term = Term::TRUE;
const _: fn(u64, u8) -> Term = Term::constant;
const _: Term = Term::constant(0, 8);
const _: fn(Term) -> u8 = Term::width;
const _: fn(Term) -> Option<u64> = Term::value;
const _: fn(Term, u64) -> Term = Term::like;
implements!(Term: Send, Sync, Copy, Debug, Hash, Ord);

const _: fn(&Terms, Term) -> Term = Terms::not;
const _: fn(&Terms, Term, Term) -> Term = Terms::and;
const _: fn(&Terms, Term, Term) -> Term = Terms::or;
const _: fn(&Terms, Term, Term) -> Term = Terms::xor;
call!(|terms: &Terms, parts: [Term; 2]| -> Term { terms.all(parts) });
const _: fn(&Terms, Term, Term) -> Term = Terms::shl;
const _: fn(&Terms, Term, Term) -> Term = Terms::lshr;
const _: fn(&Terms, Term, Term) -> Term = Terms::ashr;
const _: fn(&Terms, Term, u8, u8) -> Term = Terms::extract;
const _: fn(&Terms, Term, Term) -> Term = Terms::concat;
const _: fn(&Terms, Term, u8) -> Term = Terms::zext;
const _: fn(&Terms, Term, u8) -> Term = Terms::sext;
const _: fn(&Terms, Term, u8, bool) -> Term = Terms::extend;
const _: fn(&Terms, Term, u8) -> Term = Terms::resize;
const _: fn(&Terms, Term, Term) -> Term = Terms::eq;
const _: fn(&Terms, Term, Term) -> Term = Terms::ne;
const _: fn(&Terms, Term) -> Term = Terms::is_zero;
const _: fn(&Terms, Term, Term) -> Term = Terms::ult;
const _: fn(&Terms, Term, Term) -> Term = Terms::slt;
const _: fn(&Terms, Term, Term) -> Term = Terms::ule;
const _: fn(&Terms, Term, Term) -> Term = Terms::sle;
const _: fn(&Terms, Term, Term) -> Term = Terms::float_at_most;
const _: fn(&Terms, Term, u64, u64) -> Term = Terms::between;
const _: fn(&Terms, Term, Term, Term) -> Term = Terms::ite;
const _: fn(&Terms, Term, Term) -> Term = Terms::udiv;
const _: fn(&Terms, Term, Term) -> Term = Terms::urem;
const _: fn(&Terms, Term, Term) -> Term = Terms::sdiv;
const _: fn(&Terms, Term, Term) -> Term = Terms::srem;
const _: fn(&Terms, Term, Term) -> Term = Terms::add;
const _: fn(&Terms, Term, Term) -> Term = Terms::sub;
const _: fn(&Terms, Term) -> Term = Terms::neg;
const _: fn(&Terms, Term, u64) -> Term = Terms::offset;
const _: fn(&Terms, Term, Term) -> Term = Terms::mul;
const _: fn(&Terms) -> usize = Terms::size;
const _: fn(&Terms, u8) -> Term = Terms::variable;
const _: fn(&Terms, u8, u64) -> Term = Terms::sampled_variable;
const _: fn(&Terms, Term) -> u64 = Terms::sample;
const _: fn(&Terms, &[Term]) -> Vec<Term> = Terms::variables;
implements!(Terms: Send, Default);
