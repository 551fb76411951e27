//! Random search: the baseline that learns nothing from its runs.

use crate::feedback::Detail;
use crate::goals::StrategyName;
use crate::search::{Search, Step, Strategy, Subject};
use crate::{Random, Result};

/// Draws a whole population afresh in each iteration.
pub(crate) struct RandomSearch {
    random: Random,
    population: usize,
}

impl RandomSearch {
    /// `population` applies unless the settings name one.
    pub(crate) fn new<S: Subject>(search: &Search<S>, population: usize) -> Self {
        Self {
            random: search.stream("random"),
            population: search.settings.population.unwrap_or(population),
        }
    }
}

impl<S: Subject> Strategy<S> for RandomSearch {
    fn name(&self) -> StrategyName {
        StrategyName::Random
    }

    fn step(&mut self, search: &mut Search<S>) -> Result<Step> {
        let Some(scored) = search.next_generation() else {
            return Ok(Step::Idle);
        };
        let draw = |_| search.subject.random(&mut self.random);
        let members = (0..self.population).take_while(|at| at % 64 != 0 || !search.should_stop());
        let inputs: Vec<S::Input> = members.map(draw).collect();
        search.run_with(&inputs, Detail::NEWS)?;
        Ok(Step::scored(scored))
    }
}
