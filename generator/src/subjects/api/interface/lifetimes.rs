//! Which calls begin and end the life of an object, as far as their names say.

use super::{
    Api, Effect, Form, KindId, MEMORY, Operation, OperationId, Output, Passing, Purpose, Role,
};
use crate::subjects::words::{has_word, last_name, shared_prefix, words};

const COUNTED: [&str; 2] = ["decref", "unref"];
const STRONG: [&str; 9] = [
    "free", "delete", "destroy", "release", "close", "dispose", "del", "destruct", "dealloc",
];
const WEAK: [&str; 10] = [
    "end",
    "fini",
    "finalize",
    "finalise",
    "cleanup",
    "deinit",
    "uninit",
    "done",
    "term",
    "terminate",
];
pub(super) const INITIALISERS: [&str; 5] =
    ["init", "initialize", "initialise", "setup", "construct"];
/// The rank of `free` and `delete`, which are used where the library has nothing of its own.
pub(super) const LAST_RESORT: u8 = 0;

/// How sure the name is to be that of a function which ends an object of the type `spelling`.
pub(super) fn release_rank(name: &str, spelling: &str) -> Option<u8> {
    let (mut own, of_type) = (words(last_name(name)), words(spelling));
    // Such as `free_list` and `gzclose_r`.
    while own.len() > 1
        && own
            .last()
            .is_some_and(|it| it.len() == 1 || of_type.contains(it))
    {
        own.pop();
    }
    let last = own.last()?;
    let is = |list: &[&str]| {
        list.iter()
            .any(|it| last == it || it.len() > 3 && last.ends_with(it))
    };
    match () {
        () if is(&COUNTED) => Some(3),
        () if is(&STRONG) => Some(2),
        () => WEAK.contains(&&**last).then_some(1),
    }
}

impl Operation {
    /// The kind of its first argument, if all the others may be zero.
    pub(crate) fn could_release(&self, allows_others: bool) -> Option<KindId> {
        let (first, others) = self.parameters.split_first()?;
        let wanted = first.wanted().filter(|it| {
            matches!(it.passing, Passing::Pointer | Passing::Address)
                || it.passing == Passing::Receiver
        })?;
        let is_optional = |role: &Role| {
            allows_others && matches!(role, Role::Number(_) | Role::Callback(_) | Role::Null)
        };
        (others.iter().all(|it| is_optional(&it.role))
            && self.result.object().is_none()
            && self.form == Form::Call)
            .then_some(wanted.kind)
    }

    pub(crate) fn set_releases(&mut self, rank: u8) {
        self.purpose = Purpose::Releases(rank);
        if let Some(Role::Object(wanted)) = self.parameters.first_mut().map(|it| &mut it.role) {
            wanted.effect = Some(Effect::Frees);
        }
    }
}

impl Api {
    pub(super) fn find_releasers(&mut self) {
        // What is opened once it exists outlives its closing too, if something else can free it.
        let named = |words: &[&str]| {
            let all = self
                .operations
                .iter()
                .filter(|it| has_word(last_name(&it.name), words));
            Vec::from_iter(all.filter_map(|it| Some(it.parameters.first()?.wanted()?.kind)))
        };
        let (opened, freed) = (named(&["open"]), named(&["free", "delete", "destroy"]));
        for operation in &mut self.operations {
            let Some(kind) = operation
                .could_release(true)
                .filter(|&it| !self.kinds[it].is_class || operation.parameters[0].name != "this")
            else {
                continue;
            };
            let outlives = opened.contains(&kind)
                && freed.contains(&kind)
                && has_word(&operation.name, &["close"]);
            let rank =
                release_rank(&operation.name, &self.kinds[kind].spelling).filter(|_| !outlives);
            let is_sure = |&rank: &u8| {
                operation.parameters.len() == 1
                    || rank > 1 && !has_word(&operation.name, &["delete", "del"])
            };
            rank.filter(is_sure)
                .into_iter()
                .for_each(|rank| operation.set_releases(rank));
        }
    }

    /// Gives each object that a call makes the call that releases it, unless it has one of the library's.
    pub(crate) fn link_releasers(&mut self) {
        for id in 0..self.operations.len() {
            let operation = &self.operations[id];
            let fixed = operation.yields().map(|(at, it)| (at, it.clone()));
            for (position, yields) in Vec::from_iter(fixed) {
                let is_own = |&it: &OperationId| {
                    self.operations[it].is_declared && self.operations[it].is_usable()
                };
                let is_borrowed = yields.is_new == Some(false) && yields.releaser.is_none();
                if !yields.releaser.as_ref().is_some_and(is_own) && !is_borrowed {
                    let releaser = self.releaser(&self.operations[id].name, &yields.output);
                    self.operations[id]
                        .yield_mut(position)
                        .into_iter()
                        .for_each(|it| it.releaser = releaser);
                }
            }
        }
    }

    fn releaser(&self, maker: &str, output: &Output) -> Option<OperationId> {
        let (kind, is_stored) = match *output {
            Output::Pointer {
                kind,
                is_const: false,
                ..
            } => (kind, false),
            Output::Stored(kind) => (kind, true),
            _ => return None,
        };
        let is_scoped = is_stored && self.kinds[kind].is_class;
        let score = |(id, it): (OperationId, &Operation)| {
            let wanted = it.parameters.first()?.wanted()?;
            let is_base = self.kinds[kind].bases.iter().any(|it| it.0 == wanted.kind);
            let rank = match it.purpose {
                Purpose::Destroys if is_scoped && wanted.kind == kind => LAST_RESORT + 1,
                Purpose::Releases(_) if is_scoped || is_stored && !it.is_declared => return None,
                Purpose::Releases(rank) if wanted.kind == kind || is_base && it.is_declared => {
                    rank + 2
                }
                // A struct of C that has no function for it may be a single block.
                Purpose::Releases(rank)
                    if wanted.kind == MEMORY && !is_stored && !self.kinds[kind].is_class =>
                {
                    rank.min(1)
                }
                _ => return None,
            };
            let is_alike = if is_stored {
                shared_prefix(maker, &it.name)
            } else {
                0
            };
            Some((
                (
                    is_alike,
                    rank,
                    shared_prefix(maker, &it.name),
                    usize::MAX - it.name.len(),
                ),
                id,
            ))
        };
        self.usable().filter_map(score).max().map(|it| it.1)
    }
}
