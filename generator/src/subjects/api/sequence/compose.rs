//! Adds a call to a sequence, with the calls that make its objects.

use std::sync::Arc;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::{Call, MAX_CALLS, Sequence, Slot, Value};
use crate::Random;
use crate::instrument::harness::host::{EXTRA_REALS, EXTRA_WORDS};
use crate::subjects::api::interface::{
    Api, Effect, Form, KindId, OperationId, Parameter, Purpose, Role, Wanted, Yield,
};
use crate::subjects::bytes::Dictionary;

/// Makers of makers go no deeper.
const DEEPEST: usize = 4;
const NULL_RATE: f64 = 0.03;

/// Up to so many things that have worked. A new one takes the place of one that is older.
#[derive(Clone)]
pub(crate) struct Pool<T> {
    pub items: Vec<T>,
    added: usize,
    room: usize,
}

impl<T: PartialEq> Pool<T> {
    fn new(room: usize) -> Self {
        Self {
            items: Vec::new(),
            added: 0,
            room,
        }
    }

    /// The first ones stay, since they are the simplest.
    pub(crate) fn add(&mut self, item: T) {
        if self.items.len() < self.room && !self.items.contains(&item) {
            self.items.push(item);
        } else if !self.items.contains(&item) {
            self.added += 1;
            self.items[self.room / 4 + self.added % (self.room - self.room / 4)] = item;
        }
    }
}

#[derive(Clone)]
pub(crate) struct Composer {
    pub api: Arc<Api>,
    pub dictionary: Dictionary,
    /// Those whose objects can all be had.
    pub callable: Vec<OperationId>,
    /// Those that the user has asked for, if not all.
    pub focus: Vec<OperationId>,
    /// By kind, the operations that leave one, each with the position, and those that take one.
    makers: Vec<Vec<(OperationId, Option<usize>)>>,
    pub(super) users: Vec<Vec<(OperationId, usize)>>,
    /// How many calls stand between nothing and each operation.
    depths: Vec<usize>,
    /// Data that the library has written, or that the user has given.
    pub samples: Pool<Arc<Vec<u8>>>,
    /// By operation, calls that did something new.
    pub examples: Vec<Pool<Arc<Call>>>,
    /// By kind, sequences whose last call has left one at that position.
    pub recipes: Vec<Pool<(Sequence, Option<usize>)>>,
}

impl Composer {
    pub(crate) fn new(api: Api, dictionary: Dictionary) -> Self {
        let kinds = api.kinds.len();
        let (mut makers, mut users) = (vec![Vec::new(); kinds], vec![Vec::new(); kinds]);
        let mut depths = vec![usize::MAX; api.operations.len()];
        let is_drawn = |it: &crate::subjects::api::interface::Operation| {
            it.is_declared || it.purpose == Purpose::Ordinary
        };
        for depth in 0..=DEEPEST {
            let can_have = |it: &Parameter| {
                let is_made = |wanted: &Wanted| {
                    makers[wanted.kind]
                        .iter()
                        .any(|&maker| fits(&api, maker, wanted))
                };
                it.wanted().is_none_or(|wanted| {
                    is_made(wanted) || depth == DEEPEST && it.may_be_null != Some(false)
                })
            };
            let ready = api.usable().filter(|(id, it)| {
                depths[*id] > depth && is_drawn(it) && it.parameters.iter().all(can_have)
            });
            for (id, operation) in Vec::from_iter(ready) {
                depths[id] = depth;
                for (position, kind) in operation
                    .yields()
                    .filter_map(|(at, it)| Some((at, it.object()?.0)))
                {
                    let bases = api.kinds[kind].bases.iter().map(|it| it.0);
                    bases
                        .chain([kind])
                        .for_each(|it| makers[it].push((id, position)));
                }
                for (position, wanted) in operation
                    .parameters
                    .iter()
                    .enumerate()
                    .filter_map(|(at, it)| Some((at, it.wanted()?)))
                {
                    let derived = (0..kinds).filter(|&it| {
                        it == wanted.kind
                            || api.kinds[it].bases.iter().any(|it| it.0 == wanted.kind)
                    });
                    derived.for_each(|it| users[it].push((id, position)));
                }
            }
        }
        Self {
            callable: (0..depths.len())
                .filter(|&it| depths[it] <= DEEPEST)
                .collect(),
            focus: Vec::new(),
            samples: Pool::new(512),
            examples: vec![Pool::new(24); api.operations.len()],
            recipes: vec![Pool::new(64); kinds],
            api: Arc::new(api),
            dictionary,
            makers,
            users,
            depths,
        }
    }

    pub(super) fn any_operation(&self, random: &mut Random) -> OperationId {
        let focused = self.focus.choose(random).filter(|_| random.random());
        focused
            .or_else(|| self.callable.choose(random))
            .copied()
            .unwrap_or(0)
    }

    /// A call of `operation` and what it needs; empty if that cannot be had.
    pub(crate) fn sequence_for(&self, operation: OperationId, random: &mut Random) -> Sequence {
        let mut sequence = Sequence::default();
        let added = self.add_call(&mut sequence, 0, (operation, None), 0, random);
        added.map(|_| sequence).unwrap_or_default()
    }

    /// Adds the call at `at` or, after its makers, later, and says where. It may be `given` one of its objects.
    pub(super) fn add_call(
        &self,
        sequence: &mut Sequence,
        mut at: usize,
        (operation, given): (OperationId, Option<(usize, Slot)>),
        depth: usize,
        random: &mut Random,
    ) -> Option<usize> {
        let declared = &self.api.operations[operation];
        let example = self.examples[operation]
            .items
            .choose(random)
            .filter(|_| random.random());
        let mut call = Call {
            operation,
            ..Call::default()
        };
        call.extras =
            example.map_or_else(|| self.extras(operation, random), |it| it.extras.clone());
        let extras = call.extras.iter().map(|&it| &declared.extras[it]);
        for (position, parameter) in declared.parameters.iter().chain(extras).enumerate() {
            let value = match (
                given.filter(|it| it.0 == position),
                &parameter.role,
                example,
            ) {
                (Some((_, slot)), ..) => Value::Object(slot),
                (_, Role::Object(_), _) => {
                    self.object(sequence, &mut at, parameter, &call.values, depth, random)?
                }
                (.., Some(example)) if random.random_ratio(7, 8) => {
                    example.values[position].clone()
                }
                _ => self.value(sequence, parameter, random),
            };
            call.values.push(value);
        }
        if declared.form != Form::Assignment {
            for slot in Vec::from_iter(call.objects()) {
                let is_new = sequence.calls[..at]
                    .iter()
                    .all(|it| it.objects().all(|it| it != slot));
                self.assign(
                    sequence,
                    &mut at,
                    slot,
                    if is_new { 0.6 } else { 0.15 },
                    random,
                );
            }
        }
        (sequence.calls.len() < MAX_CALLS).then(|| sequence.insert(at, Arc::new(call)))?;
        Some(at)
    }

    /// Sets each public member of a struct with this chance.
    fn assign(
        &self,
        sequence: &mut Sequence,
        at: &mut usize,
        slot: Slot,
        chance: f64,
        random: &mut Random,
    ) {
        let Some((kind, false)) = sequence
            .yield_of(&self.api, slot)
            .and_then(|it| it.object())
        else {
            return;
        };
        for &(operation, position) in &self.users[kind] {
            if position == 0
                && self.api.operations[operation].form == Form::Assignment
                && random.random_bool(chance)
            {
                let (before, given) = (sequence.calls.len(), Some((0, slot)));
                self.add_call(sequence, *at, (operation, given), DEEPEST, random);
                *at += sequence.calls.len() - before;
            }
        }
    }

    pub(super) fn extras(&self, operation: OperationId, random: &mut Random) -> Vec<usize> {
        let all = &self.api.operations[operation].extras;
        let count = if all.is_empty() {
            0
        } else {
            random.random_range(0..=EXTRA_WORDS - 2)
        };
        let is_real = |at: usize| matches!(&all[at].role, Role::Number(it) if it.scalar.float);
        let mut reals = 0;
        let drawn = (0..count).map(|_| random.random_range(0..all.len()));
        drawn
            .filter(|&it| {
                !is_real(it) || {
                    reals += 1;
                    reals <= EXTRA_REALS
                }
            })
            .collect()
    }

    pub(super) fn allows_null(&self, parameter: &Parameter, random: &mut Random) -> bool {
        parameter.may_be_null != Some(false) && random.random_bool(NULL_RATE)
    }

    /// One of the objects that are there before `at`, or a new one, which moves `at` on.
    pub(super) fn object(
        &self,
        sequence: &mut Sequence,
        at: &mut usize,
        parameter: &Parameter,
        others: &[Value],
        depth: usize,
        random: &mut Random,
    ) -> Option<Value> {
        let (api, wanted) = (&*self.api, parameter.wanted()?);
        if self.allows_null(parameter, random) || self.makers[wanted.kind].is_empty() {
            return (parameter.may_be_null != Some(false)).then_some(Value::Null);
        }
        let releases = |call: &&Arc<Call>| {
            matches!(api.operations[call.operation].purpose, Purpose::Releases(_))
        };
        let released = Vec::from_iter(
            sequence.calls[..*at]
                .iter()
                .filter(releases)
                .filter_map(|it| it.values[0].slot()),
        );
        let allows_twice = random.random_ratio(1, 8);
        let is_fit = |(slot, yields): &(Slot, &Yield)| {
            api.conversion(yields, wanted).is_some()
                && !released.contains(slot)
                && (allows_twice || !others.contains(&Value::Object(*slot)))
        };
        let present = Vec::from_iter(sequence.slots(api, *at).filter(is_fit).map(|it| it.0));
        let reuse = match (wanted.effect, others.iter().any(|it| it.slot().is_some())) {
            (Some(Effect::Takes), _) => 0.3,
            (_, true) => 0.55,
            _ => 0.9,
        };
        if !present.is_empty() && (depth >= DEEPEST || random.random_bool(reuse)) {
            let pick = random
                .random_range(0..present.len())
                .max(random.random_range(0..present.len()));
            return Some(Value::Object(present[pick]));
        }
        let before = sequence.calls.len();
        let slot = self.make(sequence, *at, wanted, depth, random);
        *at += sequence.calls.len() - before;
        slot.map(Value::Object)
    }

    fn make(
        &self,
        sequence: &mut Sequence,
        at: usize,
        wanted: &Wanted,
        depth: usize,
        random: &mut Random,
    ) -> Option<Slot> {
        let makers = &self.makers[wanted.kind];
        let is_near = |maker: &&(OperationId, _)| {
            self.depths[maker.0] + depth <= DEEPEST && fits(&self.api, **maker, wanted)
        };
        let drawn = (0..8)
            .filter_map(|_| makers.choose(random).filter(is_near))
            .take(2);
        let &(operation, position) = drawn
            .min_by_key(|it| self.depths[it.0])
            .or_else(|| makers.iter().find(is_near))?;
        let kind: KindId = self.api.operations[operation]
            .yields()
            .find(|it| it.0 == position)?
            .1
            .object()?
            .0;
        let last = |it: &Sequence| it.calls[it.calls.len() - 1].operation;
        let recipe = self.recipes[kind].items.choose(random).filter(|it| {
            random.random()
                && fits(&self.api, (last(&it.0), it.1), wanted)
                && sequence.calls.len() + it.0.calls.len() < MAX_CALLS
        });
        if let Some((recipe, position)) = recipe {
            sequence.splice(at, recipe);
            return Some(Slot {
                call: at + recipe.calls.len() - 1,
                position: *position,
            });
        }
        let call = self.add_call(sequence, at, (operation, None), depth + 1, random)?;
        Some(Slot { call, position }).filter(|&it| sequence.yield_of(&self.api, it).is_some())
    }
}

fn fits(api: &Api, (maker, position): (OperationId, Option<usize>), wanted: &Wanted) -> bool {
    let yields = api.operations[maker].yields().find(|it| it.0 == position);
    yields.is_some_and(|it| api.conversion(it.1, wanted).is_some())
}
