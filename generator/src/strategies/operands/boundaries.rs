//! Inputs under which the operands of a comparison are equal or one apart, where its mutants differ.

use rand::seq::{IndexedRandom, SliceRandom};
use rustc_hash::FxHashSet;

use super::input_to_state::{InBuffers, InFunction, InputToState};
use crate::Random;
use crate::feedback::{Feedback, Operands};
use crate::model::{Comparison, ComparisonId, Model};
use crate::search::Subject;
use crate::subjects::bytes::Bytewise;
use crate::subjects::function::Function;

const OFFSETS: &[i64] = &[0, 1, -1];

/// So many executions of the wanted comparisons are taken, and so many other comparisons.
const WANTED: usize = 3;
const OTHERS: usize = 6;
/// The others are among so many that have run last before a wanted one, and first after it.
const RECENT: usize = 64;
const NEXT: usize = 8;
/// The most inputs for one execution.
const MOST_INPUTS: usize = 24;
/// What they may all cost, in ordinary runs.
const COST: u64 = 256;

/// Inputs that bring some executions of the comparisons that `is_wanted` to their boundaries, and some
/// around those: one before may set the flag that it tests, and one after may hide what it decides.
/// `runs` has that of `input`, with all operands.
pub(crate) fn around<S: Boundaries>(
    subject: &S,
    (model, input, runs): (&Model, &S::Input, &[Feedback]),
    is_wanted: impl Fn(ComparisonId) -> bool,
    random: &mut Random,
) -> Vec<S::Input> {
    let Some(run) = runs.first() else {
        return Vec::new();
    };
    let all = &run.compared;
    let wanted = Vec::from_iter((0..all.len()).filter(|&it| is_wanted(all[it].comparison)));
    let (end, mut seen) = (
        wanted.choose(random).copied().unwrap_or(all.len()),
        FxHashSet::default(),
    );
    let recent = (0..end).rev().filter(|&it| seen.insert(all[it].comparison));
    let recent = Vec::from_iter(recent.take(RECENT));
    let mut seen = FxHashSet::default();
    let next = (end + 1..all.len()).filter(|&it| seen.insert(all[it].comparison));
    let next = Vec::from_iter(next.take(NEXT));
    let others = Vec::from_iter(
        recent
            .sample(random, OTHERS)
            .chain(next.sample(random, OTHERS / 2)),
    );
    let chosen = Vec::from_iter(wanted.sample(random, WANTED).chain(others));
    let mut inputs = Vec::new();
    for compared in chosen.into_iter().map(|&it| &all[it]) {
        let compared = (model.comparison(compared.comparison), &compared.operands);
        let mut own = subject.boundaries(input, compared, random);
        own.shuffle(random);
        inputs.extend(own.into_iter().take(MOST_INPUTS));
    }
    let counts = Feedback {
        counts: run.counts.clone(),
        ..Feedback::default()
    };
    inputs.truncate((COST / subject.cost(&counts)).max(WANTED as u64) as usize);
    inputs
}

pub(crate) trait Boundaries: Subject {
    /// `compared` is one execution of a comparison in the run of `input`.
    fn boundaries(
        &self,
        input: &Self::Input,
        compared: (&Comparison, &Operands),
        random: &mut Random,
    ) -> Vec<Self::Input>;
}

impl Boundaries for Function {
    fn boundaries(
        &self,
        input: &Self::Input,
        (of, operands): (&Comparison, &Operands),
        _: &mut Random,
    ) -> Vec<Self::Input> {
        let signature = self.shared_signature();
        let mut replacer = InFunction::new(&signature, input);
        replacer.replace_operands(of, operands, OFFSETS);
        replacer.candidates
    }
}

impl<S: Bytewise> Boundaries for S {
    fn boundaries(
        &self,
        input: &Self::Input,
        (of, operands): (&Comparison, &Operands),
        random: &mut Random,
    ) -> Vec<Self::Input> {
        let buffers = &self.buffers(input);
        let mut replacer = InBuffers {
            input,
            buffers,
            random,
            candidates: Vec::new(),
        };
        replacer.replace_operands(of, operands, OFFSETS);
        replacer.candidates
    }
}
