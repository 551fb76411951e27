//! Two builds of one binary, and what of the old one is where in the new.

use std::sync::Arc;

use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, FunctionId};
use rustc_hash::FxHashSet;

use super::items::{Item, Items, Kind};

pub(crate) struct Builds {
    pub(super) old: Items,
    pub(super) new: Items,
}

/// Where `to` has what bears the name of that at `address` in `from`.
fn namesake(from: &Items, to: &Items, address: u64) -> Option<u64> {
    let (item, offset) = from.at(address);
    Some(to.named(&item.key)?.span.start.wrapping_add(offset))
}

impl Builds {
    pub(crate) fn new(old: Arc<Binary>, new: Arc<Binary>) -> Arc<Self> {
        Arc::new(Self {
            old: Items::new(old),
            new: Items::new(new),
        })
    }

    pub(crate) fn old(&self) -> &Arc<Binary> {
        &self.old.binary
    }

    pub(crate) fn in_old(&self, new: u64) -> Option<u64> {
        namesake(&self.new, &self.old, new)
    }

    pub(crate) fn in_new(&self, old: u64) -> Option<u64> {
        namesake(&self.old, &self.new, old)
    }

    pub(crate) fn old_function(&self, new: FunctionId) -> Option<FunctionId> {
        let old = self.in_old(self.new.binary.function(new).address.0)?;
        self.old().function_at(FileAddress(old))
    }

    /// Where the new build has what is at `old`, if that and all that it leads to are unchanged.
    pub(crate) fn unchanged(&self, old: FileAddress) -> Option<FileAddress> {
        let (item, offset) = self.old.at(old.0);
        let new = self
            .new
            .named(&item.key)
            .or_else(|| self.new.literal_like(&item))?;
        let is_same = self.are_same(item, new.clone(), &mut false);
        is_same.then(|| FileAddress(new.span.start.wrapping_add(offset)))
    }

    /// Whether a function of the old build is unchanged, with all that it leads to. An optimiser may
    /// name a table by an address beside it, so if it has any data, no variable at all may have changed.
    pub(crate) fn is_identical(&self, old: FunctionId) -> bool {
        let is_kept = |old: &Item| {
            let new = self.new.named(&old.key);
            new.is_none_or(|new| self.old.digest(old).tokens == self.new.digest(new).tokens)
        };
        let (item, mut has_data) = (self.old.at(self.old().function(old).address.0).0, false);
        let new = self.new.named(&item.key).cloned();
        let mut variables = self.old.variables().filter(|it| !it.key.starts_with("__"));
        new.is_some_and(|new| self.are_same(item, new, &mut has_data))
            && (!has_data || variables.all(is_kept))
    }

    /// Whether a function of the old build uses variables, in either build.
    pub(crate) fn uses_variables(&self, old: FunctionId) -> bool {
        let item = self.old.at(self.old().function(old).address.0).0;
        let new = self.new.named(&item.key).cloned();
        self.old.leads_to_variable(item) || new.is_none_or(|it| self.new.leads_to_variable(it))
    }

    /// Whether both leave their variables alike before any call.
    pub(crate) fn have_same_constructors(&self) -> bool {
        let (old, new) = (self.old.constructors(), self.new.constructors());
        let is_same = |(old, new): (Item, Item)| {
            // The name of one that C++ adds holds that of its file.
            let [old, new] = [(&self.old, old), (&self.new, new)].map(|it| it.0.digest(&it.1));
            !(old.is_partial || new.is_partial)
                && (&old.tokens, &old.jumps) == (&new.tokens, &new.jumps)
                && (old.uses.into_iter().zip(new.uses))
                    .all(|it| self.are_same(it.0, it.1, &mut false))
        };
        old.len() == new.len() && old.into_iter().zip(new).all(is_same)
    }

    fn are_same(&self, old: Item, new: Item, has_data: &mut bool) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![(old, new)]);
        while let Some((old, new)) = pending.pop() {
            *has_data |= old.kind == Kind::Data;
            let is_import = [old.kind, new.kind].map(|it| it == Kind::Import);
            if old.key != new.key || is_import[0] != is_import[1] {
                return false;
            }
            if !seen.insert((old.span.start, new.span.start)) {
                continue;
            }
            let (old, new) = (self.old.digest(&old), self.new.digest(&new));
            let is_partial = old.is_partial || new.is_partial || old.uses.len() != new.uses.len();
            if is_partial || (&old.tokens, &old.jumps) != (&new.tokens, &new.jumps) {
                return false;
            }
            pending.extend(old.uses.into_iter().zip(new.uses));
        }
        true
    }
}
