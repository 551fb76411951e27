//! Proves that two builds of a function do the same, or finds values on which they may not.
//!
//! Both run from one state on one path condition, each until it returns, crashes or calls outside
//! code. There they must agree in that, in the result or the arguments, and in all memory but their
//! frames. A loop is first tried by induction. Failing that, every path through it is followed, so
//! it must end by the path's conditions.

mod induction;
mod meeting;
mod places;
mod walk;

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, Code, FunctionId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::{Accesses, Common};
use crate::engine::{Assumption, Engine, State};
use crate::x86::Cpu;
use crate::{Answer, Effort, Limit, Model, Term, Terms};
use places::Places;

/// The positions of the two builds.
const OLD: usize = 0;
const NEW: usize = 1;
/// A path with more forks than this is in a loop that its conditions do not end.
const FORKS: u32 = 160;
/// It ends with so many models, or with so many paths waiting.
const MODELS: usize = 8;
const WAITING: usize = 20_000;

/// The low bits of a register that holds an argument or a result.
#[derive(Clone, Copy, Debug)]
pub struct Carrier {
    pub is_vector: bool,
    /// In the order in which the ABI hands them out.
    pub number: usize,
    pub bits: u8,
}

/// The other build of the engine's function.
pub struct OldBuild<'a> {
    pub binary: &'a Binary,
    pub function: FunctionId,
    pub result: &'a [Carrier],
    /// Where the engine's binary has the same variable, constant or function, with all that it leads to.
    pub counterpart: &'a dyn Fn(FileAddress) -> Option<FileAddress>,
    /// All that an outside function is given, if that is known.
    pub arguments: &'a dyn Fn(&str) -> Option<Vec<Carrier>>,
}

/// What a proof of two builds has gone through, and what it rests on.
#[derive(Clone, Debug, Default)]
pub struct Sameness {
    pub paths: usize,
    /// How many pairs of loops take their rounds in step. If any do, the paths are those between rounds.
    pub loops: usize,
    /// Whether one writes what is there already, where the other only reads.
    pub assumes_writable: bool,
    /// Whether both call outside code, which is taken to answer the same calls alike.
    pub calls_outside: bool,
}

/// Why there is no proof.
#[derive(Debug)]
pub struct Doubt {
    pub limit: Limit,
    /// Under each of these, the two may differ.
    pub models: Vec<Model>,
}

#[derive(Clone, PartialEq)]
enum Stop {
    Returned,
    Crashed,
    Calls(String),
    /// At the head of a loop, under induction.
    Loops,
}

#[derive(Clone)]
struct Side {
    code: Rc<Code>,
    index: usize,
    /// The calls that are under way.
    calls: Vec<(Rc<Code>, usize)>,
    cpu: Cpu,
    /// For each byte of its frames, the value that was stored there and which byte of that it is.
    frames: BTreeMap<i64, (Term, u8)>,
    memory: Accesses,
    stop: Option<Stop>,
    /// Whether it has stopped at its next instruction before.
    is_resumed: bool,
}

#[derive(Clone)]
struct Path {
    sides: [Side; 2],
    common: Common,
    conditions: Vec<Term>,
    model: Model,
    forks: u32,
    /// Whether outside code or rounds of a loop have run, so that memory is no longer as on entry.
    has_forgotten: bool,
}

struct Comparer<'a> {
    engine: &'a Engine,
    terms: &'a Terms,
    old: &'a OldBuild<'a>,
    places: Places<'a>,
    codes: FxHashMap<(usize, FunctionId), Rc<Code>>,
    /// Short paths first, since a loop may have no end.
    pending: VecDeque<Path>,
    is_inductive: bool,
    /// Each with its build.
    heads: FxHashSet<(usize, u64)>,
    invariants: FxHashMap<induction::Heads, Vec<induction::Class>>,
    /// What holds on every path.
    premises: Vec<Term>,
    end: u64,
    proof: Sameness,
    models: Vec<Model>,
}

impl Engine {
    /// `start` is a call of the new function. It gives up after about so much `work`. The engine must
    /// be one for proofs.
    pub fn compare_builds(
        &self,
        start: &State,
        old: &OldBuild,
        work: u64,
    ) -> Result<Sameness, Doubt> {
        let comparer = |is_inductive, work| Comparer {
            engine: self,
            terms: self.terms(),
            old,
            places: Places::new(self, old),
            codes: FxHashMap::default(),
            pending: VecDeque::new(),
            is_inductive,
            heads: FxHashSet::default(),
            invariants: FxHashMap::default(),
            premises: Vec::new(),
            end: self.work().saturating_add(work),
            proof: Sameness::default(),
            models: Vec::new(),
        };
        let mut inductive = comparer(true, work / 4);
        if inductive.explore(start).is_ok() {
            inductive.proof.loops = inductive.invariants.len();
            return Ok(inductive.proof);
        }
        let mut exact = comparer(false, work);
        match exact.explore(start) {
            Ok(()) => Ok(exact.proof),
            Err(limit) => Err(Doubt {
                limit,
                models: exact.models,
            }),
        }
    }
}

impl Comparer<'_> {
    fn explore(&mut self, start: &State) -> Result<(), Limit> {
        let (engine, terms, old) = (self.engine, self.terms, self.old.function);
        if !engine.proves() {
            return Err(Limit::Approximation);
        }
        let mut side = |build, function| {
            let (code, index) = self.entry(build, function)?;
            Ok(Side {
                code,
                index,
                calls: Vec::new(),
                cpu: start.cpu.clone(),
                frames: BTreeMap::new(),
                memory: Accesses::default(),
                stop: None,
                is_resumed: false,
            })
        };
        let sides = [side(OLD, old)?, side(NEW, start.function())?];
        let mut first = Path {
            sides,
            common: Common::default(),
            conditions: start.conditions().collect(),
            model: Model::default(),
            forks: 0,
            has_forgotten: false,
        };
        (first.conditions).push(terms.is_zero(terms.extract(engine.stack, 0, 4)));
        match self.check(&first, &[], Effort::Normal) {
            Answer::Satisfiable(model) => first.model = model,
            _ => return Err(Limit::Solver),
        }
        self.premises.clone_from(&first.conditions);
        self.pending.push_back(first);
        engine.trust.assume(Assumption::InBounds);
        let mut obstacle = None;
        while let Some(path) = self.pending.pop_front() {
            if let Err(limit) = self.follow(path) {
                if self.is_inductive {
                    return Err(limit);
                }
                obstacle.get_or_insert(limit);
            }
            let is_spent = match engine.within_limits(self.end) {
                Ok(()) if self.models.len() >= MODELS => Err(Limit::Approximation),
                Ok(()) if self.pending.len() > WAITING => Err(Limit::Memory),
                other => other,
            };
            is_spent.map_err(|limit| obstacle.unwrap_or(limit))?;
        }
        obstacle.map_or(Ok(()), Err)
    }

    /// Until the path ends, or has left its forks pending.
    fn follow(&mut self, mut path: Path) -> Result<(), Limit> {
        if path.forks > FORKS {
            return Err(Limit::Steps);
        }
        loop {
            let steps = self.engine.steps.get() + 1;
            self.engine.steps.set(steps);
            if steps.is_multiple_of(256) {
                self.engine.within_limits(self.end)?;
            }
            let goes_on = match path.sides.iter().position(|it| it.stop.is_none()) {
                Some(build) => self.step(&mut path, build)?,
                None => self.meet(&mut path)?,
            };
            if !goes_on {
                return Ok(());
            }
        }
    }

    fn check(&self, path: &Path, more: &[Term], effort: Effort) -> Answer {
        let conditions = [&path.conditions[..], more].concat();
        (self.engine.solver()).check(self.terms, &conditions, &path.model, effort)
    }

    /// Nothing only if the path rules the condition out.
    fn model_with(&self, path: &Path, condition: Term) -> Option<Model> {
        if condition == Term::FALSE || path.conditions.contains(&self.terms.not(condition)) {
            return None;
        }
        if path.model.evaluate(self.terms, condition) == 1 {
            return Some(path.model.clone());
        }
        match self.check(path, &[condition], Effort::Normal) {
            Answer::Satisfiable(model) => Some(model),
            Answer::Unsatisfiable(_) => None,
            Answer::Unknown(_) => Some(path.model.clone()),
        }
    }
}

impl Side {
    fn address(&self) -> u64 {
        self.code.instructions[self.index].ip()
    }

    fn resume(&mut self) {
        (self.stop, self.is_resumed) = (None, true);
    }
}

impl Path {
    fn narrowed(&self, condition: Term, model: Model) -> Self {
        let mut path = Self {
            model,
            forks: self.forks + 1,
            ..self.clone()
        };
        path.conditions.push(condition);
        path
    }
}
