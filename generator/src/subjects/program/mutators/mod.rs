//! Makes new inputs of a whole program out of old ones.

mod arguments;
mod files;
mod leads;
mod options;
mod simplify;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use rand::RngExt;

pub(super) use leads::{FIRST_VALUES, Leads};
pub(super) use options::{KnownOption, Value, learn as learn_options};

use super::input::{ProgramInput, Varied};
use crate::Random;
use crate::model::Model;
use crate::subjects::bytes::{Dictionary, Grammar, mutate as bytes, pick};

/// With varied arguments, the part of the mutations that change them.
const ARGUMENT_RATE: f64 = 0.4;
/// Where a text's tree is known, the part that change subtrees.
const GRAFT_RATE: f64 = 0.4;
/// Random data is up to 2 to this power bytes long.
const RANDOM_LENGTH_BITS: u32 = 8;

pub(crate) struct Mutator {
    pub dictionary: Dictionary,
    pub grammar: Grammar,
    pub leads: Leads,
    pub varied: Varied,
    /// The starting inputs without their data.
    shapes: Vec<ProgramInput>,
    /// None unless arguments are varied.
    pub options: Option<Vec<KnownOption>>,
}

impl Mutator {
    pub(crate) fn new(models: &[Arc<Model>], starts: &[ProgramInput], varied: Varied) -> Self {
        let mut shapes: Vec<ProgramInput> = starts.iter().map(|start| start.truncated(0)).collect();
        shapes.dedup();
        if shapes.is_empty() {
            shapes.push(ProgramInput::default().with_some_data());
        }
        Self {
            dictionary: Dictionary::new(models),
            grammar: Grammar::default(),
            leads: Leads::default(),
            varied,
            shapes,
            options: None,
        }
    }

    /// The first starting input, without its data.
    pub(crate) fn shape(&self) -> &ProgramInput {
        &self.shapes[0]
    }

    pub(crate) fn simpler(&self, input: &ProgramInput) -> Box<dyn Iterator<Item = ProgramInput>> {
        simplify::simpler(input.clone(), self.varied, |part| {
            self.leads.has_added(part)
        })
    }

    pub(crate) fn random(&self, random: &mut Random) -> ProgramInput {
        let mut input = self.shapes[random.random_range(0..self.shapes.len())].clone();
        for part in input.parts.iter_mut().filter(|part| part.is_data()) {
            let longest = 1 << random.random_range(0..=RANDOM_LENGTH_BITS);
            let length = random.random_range(0..=longest);
            part.bytes = Arc::new((0..length).map(|_| random.random()).collect());
        }
        if let Some(options) = &self.options {
            arguments::mutate(&mut input, options, &self.dictionary, random);
        }
        input
    }

    pub(crate) fn mutate(&self, input: &mut ProgramInput, random: &mut Random) {
        let choices = (self.varied, self.options.as_deref().unwrap_or_default());
        if let Some(changed) = self.leads.mutate(input, choices, &self.dictionary, random) {
            *input = changed;
            if random.random_bool(0.75) {
                return;
            }
        }
        if let Some(options) = &self.options
            && (random.random_bool(ARGUMENT_RATE) || input.data_parts().next().is_none())
        {
            arguments::mutate(input, options, &self.dictionary, random);
            if random.random_bool(0.75) {
                return;
            }
        }
        // A recorded run may have had no stdin, and the program still read it.
        *input = std::mem::take(input).with_some_data();
        if let Some(part) = choose_part(input, random) {
            let data = &mut input.parts[part].bytes;
            let grafted = random
                .random_bool(GRAFT_RATE)
                .then(|| self.grammar.graft(data, &self.dictionary, random));
            match grafted.flatten() {
                Some(text) => *data = Arc::new(text),
                None => bytes::mutate(Arc::make_mut(data), &self.dictionary, random),
            }
        }
    }

    /// The first parent with some of the second's data, or of its options.
    pub(crate) fn crossover(
        &self,
        first: &ProgramInput,
        second: &ProgramInput,
        random: &mut Random,
    ) -> ProgramInput {
        if self.options.is_some() && random.random_bool(ARGUMENT_RATE) {
            let mut child = first.clone();
            arguments::borrow_options(&mut child, second, random);
            return child;
        }
        let Some((part, other)) = choose_part(first, random).zip(choose_part(second, random))
        else {
            return first.clone();
        };
        let (own, others) = (&first.parts[part].bytes, &second.parts[other].bytes);
        if first.arguments != second.arguments && random.random() {
            return first.with_bytes(part, others.to_vec());
        }
        first.with_bytes(part, bytes::splice(own, others, random))
    }
}

/// Stdin or a file. An empty one beside a full one is seldom read, and so is seldom chosen.
fn choose_part(input: &ProgramInput, random: &mut Random) -> Option<usize> {
    let weight = |part: usize| input.parts[part].bytes.len().min(64) + 4;
    let total: usize = input.data_parts().map(weight).sum();
    let mut drawn = random.random_range(0..total.max(1));
    input.data_parts().find(|&part| {
        drawn
            .checked_sub(weight(part))
            .map(|rest| drawn = rest)
            .is_none()
    })
}
