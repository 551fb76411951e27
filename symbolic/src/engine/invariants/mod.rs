//! Inductive invariants: one fixed point for a function and all that it calls, whatever its loops do.
//!
//! An abstract state has a range for each number, regions for each pointer, and a few predicates.
//! States are joined unless they differ in a place that a spurious counter-example has pointed to.

mod calls;
mod fixpoint;
mod flows;
mod graph;
mod join;
mod knowledge;
mod layout;
mod range;
mod refine;
mod regions;
mod rulings;
mod store;
#[cfg(test)]
mod tests;
mod value;
mod walk;
mod witness;
mod wording;
mod world;

use std::rc::Rc;

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;
use pathlode_binary::libc::Hazard;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Assumption, Engine, State};
use crate::x86::{ARGUMENTS, RSP};
use crate::{Decision, Limit};
use fixpoint::Fixpoint;
use knowledge::Audit;
use range::Range;
use refine::{Analysis, Candidate};
use regions::{IMAGE, Kind, NULL, Set};
use store::{Cell, Store};
use value::{Place, Value};
use wording::{Names, Wording};
use world::{Distinction, Precision, Sealed, Stop, World};

/// How many counter-examples are replayed for one refinement, and for how much work in all.
const REPLAYS: usize = 64;
const REPLAY_WORK: u64 = 10_000_000;
/// How many places one refinement adds.
const BATCH: usize = 4;

/// Which runs a proof is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runs {
    /// Every call of the root.
    AnyCall,
    /// One call of the root, with the function pointers in globals as the file has them.
    FirstCall,
    /// Those of the program whose `main` is the root.
    Program,
}

/// Can a run make a decision, a pair of a write and a read, or a pair and then the decision?
#[derive(Clone, Copy, Debug)]
pub struct Question {
    /// With no write, the value is from before the start.
    pub pair: Option<(Option<FileAddress>, FileAddress)>,
    pub decision: Option<Decision>,
    /// Whether both ends of the pair lie in one call of their function.
    pub is_within_frame: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// No run comes to the read, or to the branch.
    Unreached,
    /// The value never lasts until the read.
    Overwritten,
    /// The branch always goes another way.
    Decided,
}

#[derive(Clone, Debug)]
pub enum Ruling {
    Never {
        obstacle: Obstacle,
        /// What holds there.
        invariant: Option<Rc<str>>,
    },
    Perhaps,
    /// Code that is not followed may do it.
    Unseen(Limit),
}

/// Finds invariants of rising precision.
pub struct Prover {
    world: World,
    root: FunctionId,
    runs: Runs,
    parameters: Store,
    /// The latest fixed point that passed the audit, with the state that it starts from.
    latest: Option<(Analysis, Store)>,
    /// The precision that it was found with, and what has been added to that since.
    settled: Precision,
    added: Vec<(Candidate, Distinction)>,
    tried: FxHashSet<(Candidate, Distinction)>,
    /// How many counter-examples have been looked at.
    polled: usize,
}

impl Prover {
    /// `engine` must be one for proofs. Of `start`, only which parameters are pointers is used.
    pub fn new(engine: Engine, start: &State, runs: Runs) -> Result<Prover, Limit> {
        let (root, survey) = (start.function(), engine.survey().ok_or(Limit::Time)?);
        if !survey.unpreserved.is_empty() || super::is_split_off(&engine.binary.function(root).name)
        {
            return Err(Limit::Jump);
        }
        engine.trust.assume(Assumption::Provenance);
        let mut world = World::new(engine, root);
        world.layout(root).ok_or(Limit::Exception)?;
        world.trusts_hooks = runs == Runs::FirstCall;
        let (engine, regions, mut parameters) = (&world.engine, &world.regions, Store::default());
        let mut point = |register, set| {
            parameters.put(Cell::new(Place::register(register), Value::start_of(set)))
        };
        point(RSP, regions.only(world.frame(root)));
        for register in ARGUMENTS {
            if engine
                .pointers
                .borrow()
                .contains(&start.cpu.registers[register])
            {
                point(
                    register,
                    regions.set([NULL, regions.region(&engine.terms, Kind::Pointee(register))]),
                );
            }
        }
        Ok(Prover {
            world,
            root,
            runs,
            parameters,
            latest: None,
            settled: Precision::default(),
            added: Vec::new(),
            tried: FxHashSet::default(),
            polled: 0,
        })
    }

    pub fn engine(&self) -> &Engine {
        &self.world.engine
    }

    /// The functions that may run without being followed, if some call is not. The root's own
    /// callees are not among them for its sake, since any call of it is an instance of the first.
    fn unseen(&self) -> FxHashSet<FunctionId> {
        let engine = self.engine();
        let are_exports_called = self.runs == Runs::Program
            || engine.trust.has(Hazard::Unknown)
            || !engine.binary.other_libraries().is_empty();
        let entries = &engine.survey().expect("the prover began with it").entries;
        let mut unknown = self.world.opaque.clone();
        // Nothing shows how a function that no code names is reached, so it may be in any way.
        let functions = (0..engine.binary.functions().len() as u32).map(FunctionId);
        if are_exports_called {
            let called = FxHashSet::from_iter(entries.called());
            unknown.extend(functions.filter(|it| *it != self.root && !called.contains(it)));
        }
        entries.run_from_outside(&unknown, are_exports_called, self.root)
    }

    /// For a program, takes in what is ever stored in its globals. Gives the state on entry.
    fn start(&mut self) -> Store {
        let mut start = self.parameters.clone();
        if self.runs == Runs::Program {
            let (unseen, engine) = (self.unseen(), &self.world.engine);
            let globals = engine
                .survey()
                .map_or(&[][..], |it| it.globals.sealed(&engine.binary));
            let sealed = globals.iter().filter_map(|global| {
                let place = Place {
                    object: IMAGE,
                    offset: global.address.0.try_into().ok()?,
                    size: global.size,
                };
                let [initial, full] = [
                    Range::exact(global.initial, 8 * place.size),
                    Range::full(8 * place.size),
                ];
                let stored = global
                    .stores
                    .iter()
                    .map(|it| it.1.map_or(full, |it| Range::exact(it, full.width)));
                let is_written_unseen = global
                    .stores
                    .iter()
                    .any(|it| it.0.is_none_or(|it| unseen.contains(&it)));
                Some((
                    place,
                    Sealed {
                        initial,
                        stored: stored.fold(initial, Range::join),
                        is_written_unseen,
                    },
                ))
            });
            self.world.sealed = sealed.collect();
        }
        for (&place, it) in &self.world.sealed {
            if !it.is_written_unseen && it.initial != it.stored {
                start.put(Cell {
                    is_private: true,
                    ..Cell::new(place, Value::number(it.initial, Set::EMPTY))
                });
            }
        }
        start
    }

    /// Finds a fixed point with the present precision, and audits it.
    fn analyse(&mut self, end: u64) -> Result<(Analysis, Store), Limit> {
        loop {
            let (start, world) = (self.start(), &self.world);
            let analysis = Fixpoint::find(world, &start, end).and_then(|mut found| {
                world.reliance.take();
                world.audit.set(Audit::Passing);
                let segments = found.audit(&start);
                world.audit.set(Audit::Off);
                Ok(Analysis {
                    segments: segments?,
                    nodes: found.nodes,
                })
            });
            let reliance = world.reliance.borrow();
            let is_written = |&hook: &i64| {
                reliance
                    .written_globals
                    .iter()
                    .any(|it| regions::overlap(it, &(hook..hook + 8)))
            };
            let (has_hooks, are_hooks_written) = (
                !reliance.hooks.is_empty(),
                reliance.hooks.iter().any(is_written),
            );
            drop(reliance);
            match analysis {
                Ok(_) if are_hooks_written => self.world.trusts_hooks = false,
                Ok(analysis) => {
                    has_hooks.then(|| world.engine.trust.assume(Assumption::Hooks));
                    return Ok((analysis, start));
                }
                Err(Stop::Lost(function, _)) if function != self.root => {
                    self.world.opaque.insert(function);
                }
                Err(Stop::Lost(_, limit) | Stop::Limit(limit)) => return Err(limit),
            }
        }
    }

    /// Answers all questions from one invariant, which the solver has shown to be inductive.
    pub fn decide(
        &mut self,
        questions: &[Question],
        names: Names,
        work: u64,
    ) -> Result<Vec<Ruling>, Limit> {
        let found = self.analyse(self.engine().work().saturating_add(work));
        if found.is_err() {
            self.world.precision.clone_from(&self.settled);
        }
        let (analysis, start) = found?;
        self.settled.clone_from(&self.world.precision);
        self.added.clear();
        let has_unseen = self.runs == Runs::Program
            || self.engine().is_shared()
            || self.world.reliance.borrow().has_unseen_calls;
        let unseen = if has_unseen {
            self.unseen()
        } else {
            FxHashSet::default()
        };
        let is_reentered = unseen.contains(&self.root);
        let is_unseen = |at| {
            self.engine()
                .binary
                .function_at(at)
                .is_none_or(|it| it != self.root && unseen.contains(&it))
        };
        let hides = |question: &Question| {
            let ends = question
                .pair
                .into_iter()
                .flat_map(|(write, read)| write.into_iter().chain([read]));
            let spans_calls = self.runs == Runs::Program
                || (question.pair.is_some() && !question.is_within_frame);
            let mut code = ends.chain(question.decision.map(|it| it.branch));
            ((is_reentered && spans_calls) || code.any(is_unseen)).then_some(Limit::Callback)
        };
        let wording = Wording {
            world: &self.world,
            analysis: &analysis,
            names,
        };
        let rulings = rulings::rule(&wording, questions, hides);
        self.latest = Some((analysis, start));
        rulings
    }

    /// The decisions of a way to what is asked, unless the shortest one is spurious.
    pub fn counter_example(&self, question: Question) -> Option<Vec<Decision>> {
        let (analysis, start) = self.latest.as_ref()?;
        let way = witness::witness(&self.world, &analysis.segments, question)?;
        (analysis.refute(&self.world, start, &way, false).is_empty())
            .then(|| analysis.decisions(&way))
    }

    /// The places that spurious ways to some of `open` ask for, with their votes, the best first.
    fn poll(&mut self, open: &[Question]) -> Vec<(Candidate, Distinction, usize)> {
        let (Some((analysis, start)), world) = (&self.latest, &self.world) else {
            return Vec::new();
        };
        let (mut votes, began) = (FxHashMap::<_, usize>::default(), world.engine.work());
        let mut distinctions = FxHashMap::default();
        for _ in 0..REPLAYS.min(open.len()) {
            let patience = if votes.is_empty() { 4 } else { 1 };
            if world
                .engine
                .within_limits(began + patience * REPLAY_WORK)
                .is_err()
            {
                break;
            }
            // Steps of a large prime spread the sample, however early it is cut short.
            self.polled += 1;
            let question = open[self.polled * 1_000_003 % open.len()];
            let Some(way) = witness::witness(world, &analysis.segments, question) else {
                continue;
            };
            let mut breaks = analysis.refute(world, start, &way, true);
            breaks.push(analysis.vague(world, &way, question.pair, breaks.is_empty()));
            breaks.retain(|lost| !lost.is_empty());
            let mut weights = FxHashMap::default();
            // The last break is about the target itself, and the others about the way there.
            for (age, lost) in breaks.iter().rev().enumerate() {
                for &(candidate, is_sharp) in lost {
                    let how = distinctions
                        .entry(candidate)
                        .or_insert_with(|| analysis.distinction(world, candidate));
                    if let Some(how) = how.filter(|&how| !self.tried.contains(&(candidate, how))) {
                        let is_apt = is_sharp || how == Distinction::Writer;
                        let weight = if age == 0 { 3 } else { 1 } * if is_apt { 4 } else { 1 };
                        weights.entry((candidate, how)).or_insert(weight);
                    }
                }
            }
            for (choice, weight) in weights {
                *votes.entry(choice).or_default() += weight;
            }
        }
        let mut votes =
            Vec::from_iter(votes.into_iter().map(|((it, how), count)| (it, how, count)));
        votes.sort_unstable_by_key(|&(it, _, count)| (std::cmp::Reverse(count), it));
        votes
    }

    /// Changes the precision so as to rule out spurious ways to some of `open`. After a round that
    /// failed, it tries less of what was added. Says whether there is anything new to try.
    pub fn refine(&mut self, open: &[Question]) -> bool {
        let failed = std::mem::take(&mut self.added);
        if let [first, rest @ ..] = &failed[..]
            && !rest.is_empty()
        {
            self.tried.retain(|it| !rest.contains(it));
            self.added.push(*first);
        } else if let votes @ [(_, how, most), ..] = &self.poll(open)[..] {
            // A counter multiplies the states of all the code that it is live in, so it comes alone.
            let count = if *how == Distinction::Writer {
                1
            } else {
                BATCH
            };
            let chosen = votes.iter().filter(|it| it.1 == *how && 3 * it.2 >= *most);
            self.added = chosen.take(count).map(|it| (it.0, it.1)).collect();
            self.tried.extend(&self.added);
        }
        let mut precision = self.settled.clone();
        for ((analysis, _), &(candidate, how)) in self
            .added
            .iter()
            .filter_map(|it| Some((self.latest.as_ref()?, it)))
        {
            analysis.distinguish(&self.world, &mut precision, candidate, how);
        }
        self.world.precision = precision;
        !self.added.is_empty()
    }
}
