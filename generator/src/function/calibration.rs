//! Learns from a few calls what the types do not say: how long the buffers must be, and how long
//! a call takes.

use super::Function;
use super::executor::Ending;
use super::input::Input;
use super::input::placement::{Guard, slot_at};
use super::signature::{Length, Signature};
use super::subject::HANG_LIMITS;
use crate::feedback::Detail;
use crate::{Random, Result};

const CALLS_A_ROUND: usize = 48;
/// A buffer that is overrun at this length is overrun at any, by an index that is an input.
const LONGEST_GUESS: usize = 1024;
const FALLBACK_GUESS: usize = 8;

pub(super) fn calibrate(function: &mut Function, random: &mut Random) -> Result<()> {
    let mut hopeless = vec![false; function.signature().sites.len()];
    loop {
        let signature = function.signature();
        let inputs: Vec<Input> = (0..CALLS_A_ROUND)
            .map(|_| signature.random(random))
            .collect();
        let endings = function
            .call(&inputs, Detail::COUNTS, Guard::After)?
            .endings;
        if is_slow(function, &inputs, &endings)? {
            continue;
        }
        let signature = &mut function.interface.signature;
        let mut overruns = vec![0; signature.sites.len()];
        for (input, &ending) in inputs.iter().zip(&endings) {
            if let Some(object) = too_short(signature, input, ending, Guard::After) {
                overruns[input.object(object).site] += 1;
            }
        }
        let mut changed = false;
        for ((site, overruns), hopeless) in
            signature.sites.iter_mut().zip(overruns).zip(&mut hopeless)
        {
            if overruns >= 3 && !*hopeless {
                site.usual = if site.usual < 16 {
                    site.usual.max(1) + 1
                } else {
                    2 * site.usual
                };
                *hopeless = site.usual > LONGEST_GUESS.min(site.maximum);
                site.usual = if *hopeless {
                    FALLBACK_GUESS
                } else {
                    site.usual
                };
                changed = true;
            }
        }
        if !changed {
            return Ok(());
        }
    }
}

/// Raises the limits if nearly all calls ran into them, though one of those does end.
fn is_slow(function: &mut Function, inputs: &[Input], endings: &[Ending]) -> Result<bool> {
    let hangs = endings
        .iter()
        .filter(|&&ending| ending == Ending::Hung)
        .count();
    let Some(first) = endings.iter().position(|&ending| ending == Ending::Hung) else {
        return Ok(false);
    };
    let returns = endings
        .iter()
        .filter(|&&ending| ending == Ending::Returned)
        .count();
    if hangs < 8 * returns || function.limits.loops == HANG_LIMITS.loops {
        return Ok(false);
    }
    if function
        .call_alone(&inputs[first], Detail::COUNTS, Guard::After, true)?
        .1
        == Ending::Hung
    {
        return Ok(false);
    }
    let limits = &mut function.limits;
    limits.loops = limits.loops.saturating_mul(8).min(HANG_LIMITS.loops);
    limits.nanoseconds = (4 * limits.nanoseconds).min(HANG_LIMITS.nanoseconds);
    Ok(true)
}

/// The object that a call overran, if nothing had said how long it is. To read past the end of a
/// string is the function's fault, though.
pub(super) fn too_short(
    signature: &Signature,
    input: &Input,
    ending: Ending,
    guard: Guard,
) -> Option<usize> {
    let Ending::Crashed { fault, .. } = ending else {
        return None;
    };
    let object =
        slot_at(fault.address).filter(|object| (1..input.object_count()).contains(object))?;
    let site = signature.site_of(input, object);
    let is_guess = site.length == Length::Free
        && !site.stated
        && (site.text || !signature.has_end(input, object));
    let is_string = signature.types.is_char(site.target) && !fault.is_write;
    (is_guess && !is_string && fault.address >= signature.address_of(input, object, guard))
        .then_some(object)
}

impl Signature {
    /// Whether another pointer marks the end of an object.
    fn has_end(&self, input: &Input, object: usize) -> bool {
        let mut pointers = (0..object).flat_map(|holder| self.pointers_in(input, holder));
        pointers.any(|leaf| {
            matches!(leaf.field.kind, super::signature::Kind::Pointer(site) if matches!(self.sites[site].length, Length::EndOf(_)))
                && matches!(input.pointer(&leaf), super::input::Pointer::To { object: end, .. } if end == object)
        })
    }
}
