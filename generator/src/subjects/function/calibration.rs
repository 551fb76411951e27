//! Learns from a few calls what the types do not say: how long the buffers must be, and how long
//! a call takes.

use super::Interface;
use super::executor::{Ending, Executor, HANG_LIMITS};
use super::input::placement::{Guard, slot_at};
use super::input::{Input, Pointer};
use super::signature::{Kind, Length, Role, Signature, Tie, is_integer};
use crate::feedback::Detail;
use crate::random::stream;
use crate::{Random, Result};

const CALLS_A_ROUND: usize = 48;
/// A buffer that is overrun at this length is overrun at any, by an index that is an input.
const LONGEST_GUESS: usize = 1024;
const FALLBACK_GUESS: usize = 8;

/// Some random inputs, each with how its call ended.
type Sample = Vec<(Input, Ending)>;

struct Calibration<'a> {
    interface: &'a mut Interface,
    executor: &'a mut Executor,
    random: &'a mut Random,
}

pub(super) fn calibrate(
    interface: &mut Interface,
    executor: &mut Executor,
    random: &mut Random,
) -> Result<()> {
    let mut calibration = Calibration {
        interface,
        executor,
        random,
    };
    calibration.untie_wrong_guesses()?;
    calibration.find_lengths()?;
    calibration.find_needed_pointers()
}

impl Calibration<'_> {
    fn call(&mut self, inputs: Vec<Input>) -> Result<Sample> {
        let calls = (self.executor).call(self.interface, &inputs, Detail::COUNTS, Guard::After)?;
        Ok(inputs.into_iter().zip(calls.endings).collect())
    }

    fn sample(&mut self) -> Result<Sample> {
        let inputs = (0..CALLS_A_ROUND).map(|_| self.interface.signature.random(self.random));
        let inputs = inputs.collect();
        self.call(inputs)
    }

    /// Takes a guessed length from each buffer that is overrun with it, and not without it.
    fn untie_wrong_guesses(&mut self) -> Result<()> {
        let sites = self.interface.signature.sites.iter().enumerate();
        let guessed = sites.filter(|(_, site)| site.tie != Tie::Stated);
        let guessed = Vec::from_iter(guessed.map(|(index, _)| index));
        if guessed.is_empty() {
            return Ok(());
        }
        let overruns = |sample: &Sample, site: usize| {
            let objects = sample
                .iter()
                .filter_map(|(input, ending)| Some(input.object(overrun(input, *ending)?)));
            objects.filter(|object| object.site == site).count()
        };
        let mut trial = Calibration {
            interface: self.interface,
            executor: self.executor,
            random: &mut stream(0, "lengths"),
        };
        let tied = trial.sample()?;
        for site in guessed
            .into_iter()
            .filter(|&site| overruns(&tied, site) > 0)
        {
            let before = trial.interface.signature.clone();
            trial.interface.signature.untie(site);
            if overruns(&trial.sample()?, site) > 0 {
                trial.interface.signature = before;
            }
        }
        Ok(())
    }

    fn find_lengths(&mut self) -> Result<()> {
        let sites = self.interface.signature.sites.len();
        let (mut hopeless, mut was_tied) = (vec![false; sites], vec![false; sites]);
        let mut changed = true;
        while changed {
            let sample = self.sample()?;
            changed = self.is_slow(&sample)?;
            let mut overruns = vec![0; sites];
            for (input, ending) in &sample {
                let short = too_short(&self.interface.signature, input, *ending, Guard::After);
                let site = short.map(|object| input.object(object).site);
                site.filter(|&site| self.interface.signature.sites[site].length == Length::Free)
                    .inspect(|&site| overruns[site] += 1);
            }
            for (index, overruns) in overruns.into_iter().enumerate() {
                if overruns < 3 || hopeless[index] {
                    continue;
                }
                changed = true;
                if overruns >= 8
                    && !std::mem::replace(&mut was_tied[index], true)
                    && self.tie_to_a_parameter(index)?
                {
                    continue;
                }
                let site = &mut self.interface.signature.sites[index];
                let more = match site.usual {
                    ..16 => site.usual.max(1) + 1,
                    _ => 2 * site.usual,
                };
                hopeless[index] = more > LONGEST_GUESS.min(site.maximum);
                site.usual = match hopeless[index] {
                    true => FALLBACK_GUESS,
                    false => more,
                };
            }
        }
        Ok(())
    }

    /// Tries each integer parameter as the length of a pointer parameter, until one ends its overruns.
    fn tie_to_a_parameter(&mut self, site: usize) -> Result<bool> {
        let untied = self.interface.signature.clone();
        let (types, fields) = (&untied.types, &untied.shapes[0].fields);
        let parameters = (0..fields.len()).filter(|&index| {
            let role = &untied.root_at(fields[index].bit).role;
            matches!(role, Role::Parameter(_)) && !fields[index].in_union
        });
        let is_it = |&index: &usize| matches!(fields[index].kind, Kind::Pointer(it) if it == site);
        let Some(pointer) = parameters.clone().find(is_it) else {
            return Ok(false);
        };
        let may_count = |ty| is_integer(types, ty) && types.size(ty) > 1;
        let mut lengths = Vec::from_iter(parameters.filter(|&index| may_count(fields[index].ty)));
        lengths.sort_by_key(|&index| (index.abs_diff(pointer), index < pointer));
        for length in lengths.into_iter().take(4) {
            let signature = &mut self.interface.signature;
            signature.shapes[0].fields[length].is_length = true;
            let tied = &mut signature.sites[site];
            (tied.length, tied.text) = (Length::Field(length), false);
            (tied.minimum, tied.usual, tied.tie) = (0, 0, Tie::Doubtful);
            let overruns = |(input, ending): &(Input, Ending)| {
                overrun(input, *ending).is_some_and(|object| input.object(object).site == site)
            };
            if !self.sample()?.iter().any(overruns) {
                return Ok(true);
            }
            self.interface.signature = untied.clone();
        }
        Ok(false)
    }

    /// Marks the pointer parameters that nearly always make the function crash when they are NULL.
    fn find_needed_pointers(&mut self) -> Result<()> {
        let pointers = self.interface.signature.shapes[0].pointers.clone();
        if pointers.is_empty() {
            return Ok(());
        }
        let mut sound = self.sample()?;
        sound.retain(|(_, ending)| *ending == Ending::Returned);
        for field in pointers.into_iter().take(16) {
            let signature = &self.interface.signature;
            let Kind::Pointer(site) = signature.shapes[0].fields[field].kind else {
                continue;
            };
            let with_null = |(input, _): &(Input, Ending)| {
                signature.with_pointer(input, &signature.leaf(input, 0, 0, field), true)
            };
            let calls = self.call(sound.iter().take(12).map(with_null).collect())?;
            let crashes = (calls.iter()).filter(|call| matches!(call.1, Ending::Crashed { .. }));
            self.interface.signature.sites[site].needed = 4 * crashes.count() > 3 * calls.len();
        }
        Ok(())
    }

    /// Raises the limits if nearly all calls ran into them, though one of those does end.
    fn is_slow(&mut self, sample: &Sample) -> Result<bool> {
        let with = |ending| sample.iter().filter(move |call| call.1 == ending);
        let Some((first, _)) = with(Ending::Hung).next() else {
            return Ok(false);
        };
        if with(Ending::Hung).count() < 8 * with(Ending::Returned).count()
            || self.executor.limits.loops == HANG_LIMITS.loops
        {
            return Ok(false);
        }
        let (_, ending) = (self.executor).call_alone(
            self.interface,
            first,
            Detail::COUNTS,
            (Guard::After, true),
            HANG_LIMITS,
        )?;
        if ending != Ending::Hung {
            let limits = &mut self.executor.limits;
            limits.loops = limits.loops.saturating_mul(8).min(HANG_LIMITS.loops);
            limits.nanoseconds = (4 * limits.nanoseconds).min(HANG_LIMITS.nanoseconds);
        }
        Ok(ending != Ending::Hung)
    }
}

/// The object of the input that a call went past the end of, or before the start.
fn overrun(input: &Input, ending: Ending) -> Option<usize> {
    let Ending::Crashed { fault, .. } = ending else {
        return None;
    };
    slot_at(fault.address).filter(|object| (1..input.object_count()).contains(object))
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
    if site.tie == Tie::Doubtful && fault.address >= signature.address_of(input, object, guard) {
        return Some(object);
    }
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
