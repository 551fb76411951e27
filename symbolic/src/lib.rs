//! Symbolic execution of x86-64 machine code, with an embedded solver.
//!
//! The engine runs one function on unknown inputs, path by path or by state merging, and is
//! for Pathlode's generator alone. Its [`Terms`] and its [`Solver`] can be used by themselves:
//!
//! ```
//! use pathlode_symbolic::{Answer, Effort, Model, Solver, Terms};
//!
//! let terms = Terms::default();
//! let x = terms.variable(32);
//! let wraps_to_one = terms.eq(terms.mul(x, x.like(3)), x.like(1));
//! let answer = Solver::default().check(&terms, &[wraps_to_one], &Model::default(), Effort::Quick);
//! assert!(matches!(answer, Answer::Satisfiable(model) if model.evaluate(&terms, x) == 0xaaaa_aaab));
//! ```

mod engine;
mod explain;
mod explore;
mod libc;
mod limit;
mod merging;
mod replay;
mod routine;
mod solver;
mod term;
mod x86;

#[doc(hidden)]
pub use engine::{
    Approximation, Assumption, Definitions, Engine, Equivalence, Executed, Origin, Returned, Setup,
    State, Stub, Writer,
};
#[doc(hidden)]
pub use engine::{Carrier, Doubt, OldBuild, Sameness};
#[doc(hidden)]
pub use engine::{Obstacle, Prover, Question, Ruling, Runs};
#[doc(hidden)]
pub use explain::{Explanation, Refutation};
#[doc(hidden)]
pub use explore::{Control, Event, Searcher};
pub use limit::{Deadline, Limit};
#[doc(hidden)]
pub use merging::{Bounds, Reach, Unseen, Watcher};
#[doc(hidden)]
pub use replay::{Flip, PathCondition, Source, replay, replay_call};
#[doc(hidden)]
pub use routine::Decision;
pub use solver::{Answer, Effort, ExternalSolver, Solver, Statistics};
#[doc(hidden)]
pub use term::inverse;
pub use term::{Model, Term, Terms};
