//! Makes new sequences out of old ones.

use std::mem::discriminant;
use std::sync::Arc;

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::compose::Composer;
use super::{MAX_BYTES, MAX_CALLS, Sequence, Slot, Value};
use crate::Random;
use crate::subjects::api::interface::{Operation, Parameter, Role, Yield};
use crate::subjects::bytes::{mutate, pick};

/// The call and the position of some data. Long data, and that of the last call, is chosen more often.
fn choose_data(sequence: &Sequence, random: &mut Random) -> Option<(usize, usize)> {
    let weighted = sequence
        .values()
        .filter_map(|(call, at, value)| match value {
            Value::Bytes(bytes) => Some((
                (call, at),
                (bytes.len().min(32) + 4) << usize::from(call + 1 == sequence.calls.len()),
            )),
            _ => None,
        });
    Vec::from_iter(weighted)
        .choose_weighted(random, |it| it.1)
        .ok()
        .map(|it| it.0)
}

impl Composer {
    pub(crate) fn random(&self, random: &mut Random) -> Sequence {
        let mut sequence = self.sequence_for(self.any_operation(random), random);
        (0..random.random_range(0..3)).for_each(|_| _ = self.grow(&mut sequence, random));
        sequence
    }

    pub(crate) fn mutate(&self, sequence: &mut Sequence, random: &mut Random) {
        let mut changes = pick([1, 1, 1, 1, 2, 2, 3], random);
        for _ in 0..16 {
            changes -= usize::from(self.change(sequence, random).is_some());
            if changes == 0 {
                return;
            }
        }
    }

    fn change(&self, sequence: &mut Sequence, random: &mut Random) -> Option<()> {
        if sequence.calls.is_empty() {
            return self.grow(sequence, random);
        }
        let count = sequence.calls.len();
        let at = random
            .random_range(0..count)
            .max(random.random_range(0..count));
        match random.random_range(0..64) {
            0..28 => {
                let (call, position) = choose_data(sequence, random)?;
                if let Value::Bytes(bytes) = &mut sequence.call_mut(call).values[position] {
                    self.change_bytes(bytes, random);
                }
            }
            28..39 => self.grow(sequence, random)?,
            39..50 => self.change_argument(sequence, at, random)?,
            50..53 => self.change_operation(sequence, at, random)?,
            53..57 => {
                let most = pick([2, 4, 4, 8, 16], random);
                let was_failing = sequence.calls.iter().position(|it| it.failing > 0);
                was_failing
                    .into_iter()
                    .for_each(|it| sequence.call_mut(it).failing = 0);
                sequence.call_mut(at).failing = random.random_range(0..=most);
            }
            57..60 => {
                let call = sequence.calls[at].clone();
                let copies = pick([1, 1, 1, 2, 4, 9], random).min(MAX_CALLS.saturating_sub(count));
                let to = random.random_range(at + 1..=count);
                (0..copies).for_each(|_| sequence.insert(to, call.clone()));
            }
            60 => sequence.newest_first ^= true,
            _ => *sequence = sequence.filtered(|it| it != at).0,
        }
        Some(())
    }

    /// Adds a call, mostly one that uses an object which is there.
    fn grow(&self, sequence: &mut Sequence, random: &mut Random) -> Option<()> {
        let count = sequence.calls.len();
        let slot = sequence
            .slots(&self.api, count)
            .choose(random)
            .filter(|_| random.random_ratio(5, 6));
        let user = slot.and_then(|(slot, yields)| {
            let &(operation, position) = self.users[yields.object()?.0].choose(random)?;
            self.api.conversion(
                yields,
                self.api.operations[operation].parameters[position].wanted()?,
            )?;
            Some((operation, Some((position, slot))))
        });
        let user = user.filter(|_| self.focus.is_empty() || random.random_ratio(2, 3));
        let (operation, given) = user.unwrap_or_else(|| (self.any_operation(random), None));
        let first = given.map_or(0, |it| it.1.call + 1);
        let at = if random.random() {
            count
        } else {
            random.random_range(first..=count)
        };
        let mut grown = sequence.clone();
        self.add_call(&mut grown, at, (operation, given), 0, random)?;
        *sequence = grown;
        Some(())
    }

    fn change_argument(
        &self,
        sequence: &mut Sequence,
        mut at: usize,
        random: &mut Random,
    ) -> Option<()> {
        let call = sequence.calls[at].clone();
        let operation = &self.api.operations[call.operation];
        if !operation.extras.is_empty() && random.random() {
            let mut changed = sequence.clone();
            let kept = random.random_range(0..=call.extras.len());
            let more = self
                .extras(call.operation, random)
                .into_iter()
                .take(if kept < 2 { 2 } else { usize::from(kept < 6) });
            let (mut extras, mut values) = (
                call.extras[..kept].to_vec(),
                call.values[..operation.parameters.len() + kept].to_vec(),
            );
            for extra in more {
                values.push(self.argument(
                    &mut changed,
                    &mut at,
                    &operation.extras[extra],
                    &Value::Implied,
                    random,
                )?);
                extras.push(extra);
            }
            let is_real = |&&at: &&usize| matches!(&operation.extras[at].role, Role::Number(it) if it.scalar.float);
            (extras.iter().filter(is_real).count() <= 2).then_some(())?;
            (changed.call_mut(at).extras, changed.call_mut(at).values) = (extras, values);
            *sequence = changed.without_users_of(at, operation.parameters.len() + kept..usize::MAX);
            return Some(());
        }
        let is_open = |it: &(usize, &Parameter)| {
            matches!(
                it.1.role,
                Role::Number(_)
                    | Role::Data(_)
                    | Role::Object(_)
                    | Role::Cell(..)
                    | Role::Callback(_)
            )
        };
        let (position, parameter) = call
            .parameters(&self.api)
            .enumerate()
            .filter(is_open)
            .choose(random)?;
        let mut changed = sequence.clone();
        let value = self.argument(
            &mut changed,
            &mut at,
            parameter,
            &call.values[position],
            random,
        )?;
        let lost =
            position..position + usize::from(value == Value::Null && parameter.yields().is_some());
        changed.call_mut(at).values[position] = value;
        *sequence = changed.without_users_of(at, lost);
        Some(())
    }

    fn argument(
        &self,
        sequence: &mut Sequence,
        at: &mut usize,
        parameter: &Parameter,
        old: &Value,
        random: &mut Random,
    ) -> Option<Value> {
        match parameter.role {
            _ if parameter.may_be_null != Some(false) && random.random_ratio(1, 12) => {
                Some(Value::Null)
            }
            Role::Object(_) => self.object(
                sequence,
                at,
                parameter,
                std::slice::from_ref(old),
                1,
                random,
            ),
            _ => Some(self.changed(sequence, parameter, old, random)),
        }
    }

    /// Passes the same arguments to another function of the same shape.
    fn change_operation(
        &self,
        sequence: &mut Sequence,
        at: usize,
        random: &mut Random,
    ) -> Option<()> {
        let (api, old) = (&*self.api, sequence.calls[at].clone());
        let shape = |it: &Parameter| {
            (
                discriminant(&it.role),
                it.wanted().map(|it| (it.kind, it.is_const, it.passing)),
                it.yields().map(|it| it.object()),
                it.spelling.len(),
            )
        };
        let is_alike = |one: &Operation, other: &Operation| {
            one.extras.len() == other.extras.len()
                && one.result.object() == other.result.object()
                && discriminant(&one.result.output) == discriminant(&other.result.output)
                && one
                    .parameters
                    .iter()
                    .map(shape)
                    .eq(other.parameters.iter().map(shape))
        };
        let mut drawn = (0..32).filter_map(|_| self.callable.choose(random).copied());
        let operation = drawn.find(|&it| {
            it != old.operation && is_alike(&api.operations[it], &api.operations[old.operation])
        })?;
        let mut pairs = api.operations[operation].parameters.iter().zip(&old.values);
        (old.extras.is_empty()
            && pairs.all(|it| *it.1 != Value::Null || it.0.may_be_null != Some(false)))
        .then_some(())?;
        sequence.call_mut(at).operation = operation;
        Some(())
    }

    /// The first with data of the second, or with one of its calls and what that needs.
    pub(crate) fn crossover(
        &self,
        first: &Sequence,
        second: &Sequence,
        random: &mut Random,
    ) -> Sequence {
        let mut child = first.clone();
        if let Some((own, other)) = choose_data(first, random)
            .zip(choose_data(second, random))
            .filter(|_| random.random())
            && let Value::Bytes(theirs) = &second.calls[other.0].values[other.1]
            && let Value::Bytes(ours) = &mut child.call_mut(own.0).values[own.1]
        {
            let mut mixed = if random.random_ratio(1, 3) {
                theirs.to_vec()
            } else {
                mutate::splice(ours, theirs, random)
            };
            mixed.truncate(MAX_BYTES);
            *ours = Arc::new(mixed);
            return child;
        }
        let start = first.calls.len();
        if second.calls.is_empty() || start + second.calls.len() > MAX_CALLS {
            return child;
        }
        child.splice(start, second);
        // One of the second's objects gives way to one of the first's.
        let uses = Vec::from_iter(
            child
                .values()
                .filter(|it| it.0 >= start)
                .filter_map(|it| Some((it.0, it.1, it.2.slot()?))),
        );
        let Some(&(.., old)) = uses.choose(random) else {
            return child;
        };
        let uses = Vec::from_iter(uses.into_iter().filter(|it| it.2 == old));
        let wanted = |&(call, at, _): &(usize, usize, _)| {
            child.calls[call].parameters(&self.api).nth(at)?.wanted()
        };
        let fits = |(_, yields): &(Slot, &Yield)| {
            uses.iter()
                .all(|it| wanted(it).is_some_and(|it| self.api.conversion(yields, it).is_some()))
        };
        let Some((new, _)) = first.slots(&self.api, start).filter(fits).choose(random) else {
            return child;
        };
        uses.iter()
            .for_each(|it| child.call_mut(it.0).values[it.1] = Value::Object(new));
        child.filtered(|it| it != old.call).0
    }
}

impl Sequence {
    /// Without the calls that use what these arguments of a call had pointed to.
    pub(super) fn without_users_of(&self, call: usize, positions: std::ops::Range<usize>) -> Self {
        let is_lost =
            |it: Slot| it.call == call && it.position.is_some_and(|it| positions.contains(&it));
        self.filtered(|at| !self.calls[at].objects().any(is_lost)).0
    }
}
