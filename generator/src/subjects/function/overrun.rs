//! Tells an overrun that is the function's fault from one that a wrong guess of a length has made.
//!
//! A fault runs over by the same few elements whatever the numbers are, or runs on for ever. If more
//! room cures the overrun and a larger number brings it back, that number is part of the real length.

use super::input::Input;
use super::signature::{Kind, Length, Signature, Tie};
use crate::Result;

/// How many more elements are tried, and by how much a number is raised.
const STEPS: [usize; 9] = [1, 2, 4, 8, 16, 32, 64, 128, 256];
const MAX_NUMBERS: usize = 24;

/// `overruns` makes a call, and says whether it went past the end of `object`, as `input` does.
pub(super) fn is_due_to_a_guess(
    signature: &Signature,
    input: &Input,
    object: usize,
    mut overruns: impl FnMut(&Input) -> Result<bool>,
) -> Result<bool> {
    let site = signature.site_of(input, object);
    if site.stated {
        return Ok(false);
    }
    let mut untied = signature.clone();
    untied.untie(input.object(object).site);
    let (count, size) = (
        input.object(object).count,
        signature.shape_of(input, object).size,
    );
    let with_room = |mut input: Input, room: usize| {
        untied.splice(&mut input, object, count..count, &vec![0; room * size]);
        input
    };
    let mut cure = None;
    for room in STEPS {
        if !overruns(&with_room(input.clone(), room))? {
            cure = Some(room);
            break;
        }
    }
    let Some(cure) = cure else {
        return Ok(false);
    };
    let mut numbers = signature.leaves(input);
    numbers.retain(|leaf| leaf.object != object && !leaf.field.in_union);
    let numbers = numbers
        .iter()
        .filter_map(|leaf| Some((leaf, leaf.field.scalar()?)));
    for (leaf, scalar) in numbers
        .filter(|(_, it)| !it.float && it.width > 8)
        .take(MAX_NUMBERS)
    {
        for step in STEPS {
            let mut raised = input.clone();
            raised.set(
                leaf,
                scalar.conform(input.get(leaf).wrapping_add(step as u128)),
            );
            // A length may grow, as long as its buffer does.
            let room = cure + if leaf.field.is_length { step } else { 0 };
            if overruns(&with_room(raised, room))? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

impl Signature {
    /// Lets a buffer have any length, and the field that gave it any value.
    pub(super) fn untie(&mut self, index: usize) {
        let site = &mut self.sites[index];
        let Length::Field(length) = std::mem::replace(&mut site.length, Length::Free) else {
            return;
        };
        (site.text, site.minimum, site.tie) = (self.types.is_char(site.target), 1, Tie::Stated);
        for shape in &mut self.shapes {
            let sites = shape.fields.iter().filter_map(|field| match field.kind {
                Kind::Pointer(site) => Some(site),
                _ => None,
            });
            if sites.clone().any(|site| site == index) {
                shape.fields[length].is_length = sites
                    .clone()
                    .any(|site| self.sites[site].length == Length::Field(length));
            }
        }
    }
}
