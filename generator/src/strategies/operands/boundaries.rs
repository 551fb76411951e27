//! Inputs under which the operands of a comparison are equal or one apart, where its mutants differ.

use super::input_to_state::{InBuffers, InFunction, InputToState};
use crate::Random;
use crate::feedback::Operands;
use crate::model::Comparison;
use crate::search::Subject;
use crate::subjects::bytes::Bytewise;
use crate::subjects::function::Function;

const OFFSETS: &[i64] = &[0, 1, -1];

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
