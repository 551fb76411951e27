//! The imprint of a binary: digests by which a later build is compared with it.
//!
//! `docs/design/changes.md` gives the method and its reasons.

mod bindings;
mod cases;
mod data;
mod digest;
mod draft;
mod frame;
mod instruction;
mod linking;
mod model;
mod names;
mod pieces;
mod places;
mod variables;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::outline::Outline;
use crate::{Binary, FunctionId};
use data::Data;
pub use digest::{Checkout, Digest};
use draft::{Draft, Drafter};
pub use linking::symbol_names;
pub use model::{Content, Export, Imprint, Item, Label, Role, Routine, Stretch, Way};
use names::Names;

impl Imprint {
    /// Also gives, for each function, where each of its stretches begins.
    pub fn of(binary: &Binary, outline: &Outline, checkout: &Checkout) -> (Self, Vec<Vec<Way>>) {
        let names = Names::read(binary);
        let drafter = Drafter::new(binary, outline, &names);
        let ids = (0..binary.functions().len() as u32).into_par_iter();
        let mut drafts = Vec::from_par_iter(ids.map(|id| drafter.function(FunctionId(id))));
        let foreign = Vec::from_par_iter(names.all.par_iter().map(|it| drafter.foreign(it)));
        let mut data = Data::new(&drafter, checkout, drafts.iter().chain(&foreign));

        let harness = drafts.iter_mut().find_map(|it| it.cases.take());
        let cases = harness.map(|table| cases::hand_out(&mut data, table, &mut drafts));
        data.fill_named(&foreign);
        let mut imprint = Self {
            cases,
            ..linking::read(&mut data)
        };
        let (mut ways, mut first) = (Vec::new(), 0);
        for (mut draft, key) in drafts.into_iter().zip(&names.keys) {
            ways.push(std::mem::take(&mut draft.ways));
            let routine = imprint.routines.push_mut(complete(draft, &mut data));
            (routine.key, routine.first) = (*key, first);
            first += routine.stretches.len() as u32;
        }
        (imprint.items, imprint.places) = data.finish();
        count_copies(&mut imprint.items);
        imprint.digest = imprint.whole_digest();
        (imprint, ways)
    }

    pub fn stretches(&self) -> u32 {
        let last = self.routines.last();
        last.map_or(0, |it| it.first + it.stretches.len() as u32)
    }

    /// Equal only if the numbers of functions and stretches mean the same too.
    fn whole_digest(&self) -> Digest {
        let routines = Vec::from_par_iter(self.routines.par_iter().map(Routine::digest));
        let contents = self.items.iter().filter_map(|it| Some(it.content?.digest));
        let parts = [self.compilers, self.linking, self.places].into_iter();
        let digest = (parts.chain(routines).chain(contents)).fold(Digest::default(), Digest::and);
        let exports = self.exports.iter().map(|it| it.name);
        (exports.chain(self.imports.iter().map(|it| it.0))).fold(digest, Digest::and)
    }
}

/// Puts what the draft's references name in their place.
fn complete(draft: Draft, data: &mut Data) -> Routine {
    let mut routine = draft.routine;
    let mut start = 0;
    for stretch in &mut routine.stretches {
        let end = stretch.ends[2] as usize;
        for &reference in &draft.references[start..end] {
            stretch.digest = stretch.digest.and(data.name(reference, &mut routine.uses));
        }
        if let Some(unwinding) = &mut stretch.unwinding
            && *unwinding > 0
        {
            let handling = &draft.handlings[*unwinding as usize - 1];
            *unwinding = data.handling(handling).short();
        }
        (start, stretch.ends[2]) = (end, routine.uses.len() as u32);
    }
    routine
}

fn count_copies(items: &mut [Item]) {
    let mut copies = FxHashMap::<_, u32>::default();
    for content in items.iter().filter_map(|it| it.content) {
        *copies.entry(content.digest).or_default() += 1;
    }
    for content in items.iter_mut().filter_map(|it| it.content.as_mut()) {
        content.copies = copies[&content.digest];
    }
}
