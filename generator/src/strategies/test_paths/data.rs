//! The second GA of Khan and Nadeem: it looks for data that follows one test path.

use pathlode_binary::FunctionId;
use rand::RngExt;
use rustc_hash::FxHashSet;

use crate::Random;
use crate::feedback::{Decision, Distance, Feedback};
use crate::goals::decisions::decision_distance;
use crate::model::{Model, OutcomeId};
use crate::search::Subject;

const CROSSOVER_RATE: f64 = 0.25;
/// The part of each generation that is drawn afresh.
const NEWCOMER_RATE: f64 = 0.1;

/// The decisions of a run that are steps of a walk.
pub(super) fn steps<'r>(
    model: &'r Model,
    functions: &'r FxHashSet<FunctionId>,
    run: &'r Feedback,
) -> impl Iterator<Item = &'r Decision> {
    run.decisions
        .iter()
        .filter(|decision| functions.contains(&model.branch_of(decision.outcome).function))
}

/// The approach level, as the number of decisions of `path` from the one where the run left it, and
/// the branch distance there.
pub(super) fn distance(
    model: &Model,
    functions: &FxHashSet<FunctionId>,
    path: &[OutcomeId],
    run: &Feedback,
) -> Distance {
    let mut made = steps(model, functions, run);
    for (position, &wanted) in path.iter().enumerate() {
        let branch = match made.next() {
            Some(decision) if decision.outcome == wanted => continue,
            Some(decision)
                if model.outcome(decision.outcome).branch == model.outcome(wanted).branch =>
            {
                decision_distance(model, run, decision, wanted)
            }
            _ => u64::MAX,
        };
        return Distance {
            level: (path.len() - position) as u32,
            branch,
        };
    }
    let is_exact = made.next().is_none() && !run.truncated;
    Distance {
        level: 0,
        branch: u64::from(!is_exact),
    }
}

/// The inputs that came nearest to one path, nearest first.
pub(super) struct Population<I> {
    members: Vec<(Distance, I)>,
    size: usize,
}

impl<I: Clone> Population<I> {
    pub(super) fn new(size: usize) -> Self {
        Self {
            members: Vec::new(),
            size,
        }
    }

    pub(super) fn best(&self) -> Option<Distance> {
        self.members.first().map(|(distance, _)| *distance)
    }

    /// A newcomer displaces an equal, so that the population drifts across a plateau.
    pub(super) fn offer(&mut self, distance: Distance, input: &I) {
        let position = self.members.partition_point(|(own, _)| *own < distance);
        if position < self.size {
            self.members.insert(position, (distance, input.clone()));
            self.members.truncate(self.size);
        }
    }

    pub(super) fn breed<S: Subject<Input = I>>(
        &self,
        subject: &S,
        count: usize,
        random: &mut Random,
    ) -> Vec<I> {
        let tournament = |random: &mut Random| {
            let [first, second] = [(); 2].map(|()| random.random_range(0..self.members.len()));
            &self.members[first.min(second)].1
        };
        let child = |_| {
            if self.members.is_empty() || random.random_bool(NEWCOMER_RATE) {
                return subject.random(random);
            }
            let parent = tournament(random);
            let mut child = match random.random_bool(CROSSOVER_RATE) {
                true => subject.crossover(parent, tournament(random), random),
                false => parent.clone(),
            };
            subject.mutate(&mut child, random);
            child
        };
        (0..count).map(child).collect()
    }
}
