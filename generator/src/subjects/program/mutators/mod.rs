//! Makes new inputs of a whole program out of old ones.

mod arguments;
mod files;
mod options;
mod simplify;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use rand::RngExt;

use options::KnownOption;
pub(super) use simplify::simpler;

use super::ProgramInput;
use super::executor::Fresh;
use crate::model::Model;
use crate::subjects::bytes::{Dictionary, mutate as bytes, pick};
use crate::{Random, Result};

/// With varied arguments, the part of the mutations that change them.
const ARGUMENT_RATE: f64 = 0.4;
/// Random data is up to 2 to this power bytes long.
const RANDOM_LENGTH_BITS: u32 = 8;

pub(crate) struct Mutator {
    pub dictionary: Dictionary,
    /// The starting inputs without their data.
    shapes: Vec<ProgramInput>,
    /// None unless arguments are varied.
    options: Option<Vec<KnownOption>>,
}

impl Mutator {
    pub(crate) fn new(model: &Model, starts: &[ProgramInput]) -> Self {
        let mut shapes: Vec<ProgramInput> = starts.iter().map(|start| start.truncated(0)).collect();
        shapes.dedup();
        if shapes.is_empty() {
            shapes.push(ProgramInput::default().with_some_data());
        }
        Self {
            dictionary: Dictionary::new(model),
            shapes,
            options: None,
        }
    }

    pub(crate) fn vary_arguments(&mut self, model: &Model, fresh: &mut Fresh) -> Result<()> {
        let learned = options::learn(model, fresh, &self.shapes[0], &self.dictionary)?;
        self.options = Some(learned);
        Ok(())
    }

    pub(crate) fn option_count(&self) -> Option<usize> {
        self.options.as_ref().map(Vec::len)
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
            let data = Arc::make_mut(&mut input.parts[part].bytes);
            bytes::mutate(data, &self.dictionary, random);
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
