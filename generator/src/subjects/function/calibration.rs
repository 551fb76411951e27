//! Learns from a few calls what the types do not say: how long the buffers must be, and how long
//! a call takes.

use pathlode_binary::dwarf::{Encoding, Type};

use super::Function;
use super::executor::Ending;
use super::input::placement::{Guard, slot_at};
use super::input::{Input, Pointer};
use super::signature::{Field, Kind, Length, Role, Signature};
use super::subject::HANG_LIMITS;
use crate::feedback::Detail;
use crate::{Random, Result};

const CALLS_A_ROUND: usize = 48;
/// A buffer that is overrun at this length is overrun at any, by an index that is an input.
const LONGEST_GUESS: usize = 1024;
const FALLBACK_GUESS: usize = 8;

/// Some random inputs, and how the calls with them ended.
struct Sample {
    inputs: Vec<Input>,
    endings: Vec<Ending>,
}

impl Sample {
    fn take(function: &mut Function, random: &mut Random) -> Result<Self> {
        let inputs: Vec<Input> = (0..CALLS_A_ROUND)
            .map(|_| function.signature().random(random))
            .collect();
        let endings = function
            .call(&inputs, Detail::COUNTS, Guard::After)?
            .endings;
        Ok(Self { inputs, endings })
    }

    /// For each site, how many calls overran an object of it.
    fn overruns(&self, signature: &Signature) -> Vec<usize> {
        let mut overruns = vec![0; signature.sites.len()];
        for (input, &ending) in self.inputs.iter().zip(&self.endings) {
            if let Some(object) = overrun(input, ending) {
                overruns[input.object(object).site] += 1;
            }
        }
        overruns
    }
}

pub(super) fn calibrate(function: &mut Function, random: &mut Random) -> Result<()> {
    let sites = function.signature().sites.len();
    let (mut hopeless, mut was_tied) = (vec![false; sites], vec![false; sites]);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let sample = Sample::take(function, random)?;
        changed = is_slow(function, &sample.inputs, &sample.endings)?;
        let signature = function.signature();
        let short = sample
            .inputs
            .iter()
            .zip(&sample.endings)
            .filter_map(|(input, &ending)| {
                Some(
                    input
                        .object(too_short(signature, input, ending, Guard::After)?)
                        .site,
                )
            });
        let short: Vec<usize> = short.collect();
        for index in 0..sites {
            let overruns = short.iter().filter(|&&site| site == index).count();
            if overruns < 3 || hopeless[index] {
                continue;
            }
            changed = true;
            if overruns >= 8
                && !std::mem::replace(&mut was_tied[index], true)
                && tie_to_a_parameter(function, index, random)?
            {
                continue;
            }
            let site = &mut function.interface.signature.sites[index];
            site.usual = if site.usual < 16 {
                site.usual.max(1) + 1
            } else {
                2 * site.usual
            };
            hopeless[index] = site.usual > LONGEST_GUESS.min(site.maximum);
            site.usual = if hopeless[index] {
                FALLBACK_GUESS
            } else {
                site.usual
            };
        }
    }
    find_needed_pointers(function, random)
}

/// Tries each integer parameter as the length of a pointer parameter, until one ends its overruns.
fn tie_to_a_parameter(function: &mut Function, site: usize, random: &mut Random) -> Result<bool> {
    let untied = function.signature().clone();
    let fields = &untied.shapes[0].fields;
    let is_parameter = |field: &Field| {
        matches!(untied.root_at(field.bit).role, Role::Parameter(_)) && !field.in_union
    };
    let Some(pointer) = fields.iter().position(|field| {
        matches!(field.kind, Kind::Pointer(found) if found == site) && is_parameter(field)
    }) else {
        return Ok(false);
    };
    let is_integer = |field: &Field| {
        matches!(
            untied.types.bare(field.ty),
            Type::Scalar {
                encoding: Encoding::Signed | Encoding::Unsigned,
                size: 2..,
                ..
            }
        )
    };
    let mut lengths: Vec<usize> = (0..fields.len())
        .filter(|&index| is_integer(&fields[index]) && is_parameter(&fields[index]))
        .collect();
    lengths.sort_by_key(|&index| (index.abs_diff(pointer), index < pointer));
    for length in lengths.into_iter().take(4) {
        let signature = &mut function.interface.signature;
        signature.shapes[0].fields[length].is_length = true;
        let tied = &mut signature.sites[site];
        (tied.length, tied.text, tied.minimum, tied.usual) = (Length::Field(length), false, 0, 0);
        if Sample::take(function, random)?.overruns(function.signature())[site] == 0 {
            return Ok(true);
        }
        function.interface.signature = untied.clone();
    }
    Ok(false)
}

/// Marks the pointer parameters that nearly always make the function crash when they are NULL.
fn find_needed_pointers(function: &mut Function, random: &mut Random) -> Result<()> {
    let signature = function.signature().clone();
    if signature.shapes[0].pointers.is_empty() {
        return Ok(());
    }
    let sample = Sample::take(function, random)?;
    let sound = sample
        .inputs
        .iter()
        .zip(&sample.endings)
        .filter(|(_, ending)| **ending == Ending::Returned);
    let sound: Vec<&Input> = sound.map(|(input, _)| input).take(12).collect();
    for &field in signature.shapes[0].pointers.iter().take(16) {
        let Kind::Pointer(site) = signature.shapes[0].fields[field].kind else {
            continue;
        };
        let inputs: Vec<Input> = sound
            .iter()
            .map(|input| signature.with_pointer(input, &signature.leaf(input, 0, 0, field), true))
            .collect();
        let endings = function
            .call(&inputs, Detail::COUNTS, Guard::After)?
            .endings;
        let crashes = endings
            .iter()
            .filter(|ending| matches!(ending, Ending::Crashed { .. }))
            .count();
        function.interface.signature.sites[site].needed = 4 * crashes > 3 * endings.len();
    }
    Ok(())
}

/// The object of the input that a call went past the end of, or before the start.
fn overrun(input: &Input, ending: Ending) -> Option<usize> {
    let Ending::Crashed { fault, .. } = ending else {
        return None;
    };
    slot_at(fault.address).filter(|object| (1..input.object_count()).contains(object))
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
    let object = overrun(input, ending)?;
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
            matches!(leaf.field.kind, Kind::Pointer(site) if matches!(self.sites[site].length, Length::EndOf(_)))
                && matches!(input.pointer(&leaf), Pointer::To { object: end, .. } if end == object)
        })
    }
}
