//! What runs teach of a library: its rules, and arguments that are worth using again.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::interface::rules::MOST_ROOM;
use super::interface::{
    Api, Effect, Flavour, Form, OperationId, Output, Parameter, Passing, Purpose, Role, Wanted,
};
use super::observation::{Fault, Note, What};
use super::sequence::{Composer, MAX_BYTES, Sequence, Slot, Value};
use crate::instrument::harness::host::{ASSERTION, BUFFER_OVERRUN, NULL_POINTER};
use crate::subjects::bytes::Dictionary;

/// After so many crashes for a NULL, and no run that came to a check of it, it is not passed again.
const NULL_CRASHES: u32 = 3;
/// So many overruns, in most calls, show that a buffer with a length is read as a string.
const OVERRUNS: u32 = 12;
/// One in so many calls of a function with an unknown owner is looked at, this often.
const CALLS_A_LOOK: u32 = 16;
const LOOKS: u32 = 32;
/// A recipe for an object has at most so many calls.
const RECIPE_CALLS: usize = 8;

/// It lasts from one search of a library to the next.
#[derive(Clone)]
pub(crate) struct Knowledge {
    pub(super) composer: Composer,
    calls: Vec<u32>,
    /// How often each parameter has been blamed for a cause.
    blames: FxHashMap<(OperationId, usize, u64), u32>,
    /// How much more often each result has been the caller's than not.
    ownership: FxHashMap<(OperationId, Option<usize>), i32>,
}

impl Knowledge {
    /// `is_focus` says which operations the user has named.
    pub(crate) fn new(api: Api, dictionary: Dictionary, is_focus: impl Fn(&str) -> bool) -> Self {
        let (calls, mut composer) = (
            vec![0; api.operations.len()],
            Composer::new(api, dictionary),
        );
        composer.focus = composer
            .callable
            .iter()
            .copied()
            .filter(|&it| is_focus(composer.api.operations[it].plain_name()))
            .collect();
        Self {
            composer,
            calls,
            blames: FxHashMap::default(),
            ownership: FxHashMap::default(),
        }
    }

    pub(crate) fn api(&self) -> &Arc<Api> {
        &self.composer.api
    }

    /// The operations whose objects can all be had.
    pub(crate) fn callable(&self) -> &[OperationId] {
        &self.composer.callable
    }

    pub(crate) fn add_sample(&mut self, bytes: &[u8]) {
        if (2..=MAX_BYTES).contains(&bytes.len()) {
            self.composer.samples.add(Arc::new(bytes.to_vec()));
        }
    }

    /// Says whether the run deserves a look although it may do nothing new: one of its calls gives or
    /// takes an object, and it is not known whose that is.
    pub(super) fn count_calls(&mut self, sequence: &Sequence) -> bool {
        let mut is_due = false;
        for call in &sequence.calls {
            let operation = &self.composer.api.operations[call.operation];
            self.calls[call.operation] += 1;
            let count = self.calls[call.operation];
            if count.is_multiple_of(CALLS_A_LOOK) && count <= LOOKS * CALLS_A_LOOK {
                let given = operation
                    .parameters
                    .iter()
                    .skip(1)
                    .filter_map(Parameter::wanted);
                let is_open = |it: &Wanted| {
                    it.effect.is_none() && !it.is_const && it.passing == Passing::Pointer
                };
                let gives = matches!(
                    operation.result.output,
                    Output::Pointer {
                        is_const: false,
                        ..
                    }
                );
                is_due |= gives && operation.result.is_new.is_none() || given.clone().any(is_open);
            }
        }
        is_due
    }

    fn parameter(
        &self,
        sequence: &Sequence,
        slot: Slot,
    ) -> Option<(OperationId, usize, &Parameter)> {
        let (operation, position) = (sequence.calls.get(slot.call)?.operation, slot.position?);
        Some((
            operation,
            position,
            self.api().operations[operation].parameters.get(position)?,
        ))
    }

    fn parameter_mut(&mut self, operation: OperationId, position: usize) -> &mut Parameter {
        &mut Arc::make_mut(&mut self.composer.api).operations[operation].parameters[position]
    }

    fn blame(&mut self, operation: OperationId, position: usize, cause: u64) -> u32 {
        let count = self.blames.entry((operation, position, cause)).or_default();
        *count += 1;
        *count
    }

    pub(super) fn learn_from_crash(&mut self, sequence: &Sequence, fault: Fault) -> Option<()> {
        if matches!(fault.cause, NULL_POINTER | ASSERTION) {
            let values = sequence.calls.get(fault.call)?.values.iter().enumerate();
            let mut nulls = values.filter(|it| *it.1 == Value::Null).map(|it| Slot {
                call: fault.call,
                position: Some(it.0),
            });
            let (operation, position, parameter) =
                self.parameter(sequence, nulls.next().filter(|_| nulls.next().is_none())?)?;
            if parameter.may_be_null.is_none()
                && self.blame(operation, position, NULL_POINTER) >= NULL_CRASHES
            {
                self.parameter_mut(operation, position).may_be_null = Some(false);
            }
        }
        let (operation, position, parameter) = self.parameter(
            sequence,
            fault.buffer.filter(|_| fault.cause == BUFFER_OVERRUN)?,
        )?;
        let mut role = parameter.role.clone();
        let overruns = self.blame(operation, position, BUFFER_OVERRUN);
        let is_usual = overruns >= OVERRUNS && 2 * overruns > self.calls[operation];
        match &mut role {
            Role::Data(it) if it.flavour != Flavour::Plain || it.wrapper.is_some() => return None,
            Role::Data(it)
                if it.is_sized
                    && is_usual
                    && !it.is_terminated
                    && it.number.is_none()
                    && !fault.is_write =>
            {
                it.is_terminated = true
            }
            // Reading past the end of a string is the library's fault, unless it is no string.
            Role::Data(it) if !it.is_sized && it.room < MOST_ROOM && (it.room > 0 || is_usual) => {
                (overruns * 4 > self.calls[operation] || it.room < 1024).then_some(())?;
                it.room = (4 * it.room).max(16);
            }
            Role::Cell(_, count @ ..1024) => *count *= 4,
            _ => return None,
        }
        self.parameter_mut(operation, position).role = role;
        self.blames.remove(&(operation, position, BUFFER_OVERRUN));
        self.calls[operation] = 0;
        Some(())
    }

    /// Says whether the same sequence would run otherwise now.
    pub(super) fn learn_rules(&mut self, sequence: &Sequence, notes: &[Note]) -> bool {
        let mut has_changed = false;
        for note in notes {
            let Some((operation, position, parameter)) = self.parameter(sequence, note.slot) else {
                continue;
            };
            let (mut role, declared) = (parameter.role.clone(), &self.api().operations[operation]);
            match (&note.what, &mut role) {
                _ if !declared.is_declared => continue,
                (What::Opened, Role::Data(it))
                    if it.flavour == Flavour::Plain
                        && !it.is_sized
                        && !it.is_writable
                        && it.wrapper.is_none()
                        && it.number.is_none() =>
                {
                    it.flavour = Flavour::Path;
                }
                (What::Attached, Role::Object(it)) if it.effect.is_none() => {
                    it.effect = Some(Effect::Takes)
                }
                (What::Freed, Role::Object(it))
                    if it.effect.is_none() && !is_part_of_another(sequence, note, notes) =>
                {
                    it.effect = Some(Effect::Frees)
                }
                _ => continue,
            }
            let releases = note.what == What::Freed
                && position == 0
                && declared.could_release(false).is_some();
            self.parameter_mut(operation, position).role = role;
            if releases {
                let api = Arc::make_mut(&mut self.composer.api);
                api.operations[operation].set_releases(1);
                api.link_releasers();
            }
            has_changed = true;
        }
        has_changed
    }

    /// For a run that has done something new and ended well.
    pub(super) fn harvest(&mut self, sequence: &Sequence, notes: &[Note]) {
        let api = self.api().clone();
        let mut owners = Vec::new();
        for note in notes {
            let (slot, call) = (note.slot, sequence.calls.get(note.slot.call));
            match (&note.what, call) {
                (What::Text(bytes) | What::Written(bytes) | What::File(bytes), _) => {
                    self.add_sample(bytes)
                }
                (What::Called, Some(call))
                    if call.failing == 0 && !call.values.contains(&Value::Null) =>
                {
                    if !notes
                        .iter()
                        .any(|it| it.slot == slot && it.what == What::IsNull(true))
                    {
                        self.composer.examples[call.operation].add(call.clone());
                    }
                    let stored = call
                        .yields(&api)
                        .filter(|it| matches!(it.1.output, Output::Stored(_)));
                    stored.for_each(|it| {
                        self.add_recipe(
                            sequence,
                            Slot {
                                position: it.0,
                                ..slot
                            },
                        )
                    });
                }
                (What::IsNull(false), Some(call)) => {
                    let is_new = notes
                        .iter()
                        .any(|it| it.slot == slot && it.what == What::Owned);
                    owners.push((call.operation, slot.position, is_new));
                    self.add_recipe(sequence, slot);
                }
                _ => {}
            }
        }
        drop(api);
        for (operation, position, is_new) in owners {
            let known = self.api().operations[operation]
                .yields()
                .find(|it| it.0 == position)
                .map(|it| it.1.is_new);
            // A rule of the user's is never outvoted.
            let given = known
                .flatten()
                .map_or(0, |it| if it { i32::MAX } else { i32::MIN } / 2);
            let votes = self.ownership.entry((operation, position)).or_insert(given);
            *votes += if is_new { 1 } else { -1 };
            let is_new = *votes >= 0;
            if known.is_some_and(|known| known != Some(is_new)) {
                let yields =
                    Arc::make_mut(&mut self.composer.api).operations[operation].yield_mut(position);
                yields.into_iter().for_each(|it| it.is_new = Some(is_new));
            }
        }
    }

    /// For a run that is a test: without its NULLs, it would cover less.
    pub(super) fn note_nulls(&mut self, sequence: &Sequence, notes: &[Note]) {
        for note in notes.iter().filter(|it| it.what == What::Called) {
            let call = &sequence.calls[note.slot.call];
            let count = self.api().operations[call.operation].parameters.len();
            for position in (0..count).filter(|&it| call.values[it] == Value::Null) {
                self.parameter_mut(call.operation, position).may_be_null = Some(true);
            }
        }
    }

    fn add_recipe(&mut self, sequence: &Sequence, slot: Slot) {
        let (api, recipe) = (self.api(), sequence.slice(slot.call, true));
        let is_plain = recipe.calls.iter().all(|it| {
            it.failing == 0 && !matches!(api.operations[it.operation].purpose, Purpose::Releases(_))
        });
        let is_empty =
            api.operations[sequence.calls[slot.call].operation].form == Form::Declaration;
        if let Some((kind, _)) = sequence.yield_of(api, slot).and_then(|it| it.object())
            && is_plain
            && !is_empty
            && recipe.calls.len() <= RECIPE_CALLS
        {
            self.composer.recipes[kind].add((recipe, slot.position));
        }
    }
}

/// An argument may be freed only because it belongs to another, as an item does to the list that is cleared.
fn is_part_of_another(sequence: &Sequence, note: &Note, notes: &[Note]) -> bool {
    let call = &sequence.calls[note.slot.call];
    let object = note.slot.position.and_then(|at| call.values[at].slot());
    let was_owned = notes
        .iter()
        .any(|it| Some(it.slot) == object && it.what == What::Owned);
    let others = call.values.iter().filter_map(Value::slot).count() > 1;
    others && (!was_owned || note.slot.position == Some(0))
}
