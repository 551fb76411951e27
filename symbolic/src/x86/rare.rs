//! The registers that most programs never touch: the upper halves of AVX's, and x87's stack.
//!
//! What is absent is unknown, and becomes a variable when it is read. So it is always safe to forget them.

use std::rc::Rc;

use super::{Bus, Cpu, Execution};
use crate::term::{Term, Terms};

pub(super) const UPPERS: usize = 0;
/// ST(0), then the others. Each holds its significand, and its sign with its exponent.
pub(super) const STACK: usize = 16;
const ALL: usize = 24;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Rare(Option<Rc<[Option<[Term; 2]>; ALL]>>);

impl Rare {
    pub(super) fn get(&self, place: usize) -> Option<[Term; 2]> {
        self.0.as_ref()?[place]
    }

    pub(super) fn all_mut(&mut self) -> &mut [Option<[Term; 2]>; ALL] {
        Rc::make_mut(self.0.get_or_insert_default())
    }

    /// The words that are known.
    pub(crate) fn words(&self) -> impl Iterator<Item = Term> {
        self.0
            .iter()
            .flat_map(|all| all.iter().flatten().flatten().copied())
    }

    /// Its words beside those of `other`, if the two know the same registers.
    pub(crate) fn paired(&self, other: &Self) -> Option<Vec<[Term; 2]>> {
        let is_alike = (0..ALL).all(|it| self.get(it).is_some() == other.get(it).is_some());
        is_alike.then(|| {
            self.words()
                .zip(other.words())
                .map(<[Term; 2]>::from)
                .collect()
        })
    }

    /// Becomes `other` where `is_own` does not hold. Returns the words that are forgotten.
    pub(crate) fn merge(&mut self, terms: &Terms, is_own: Term, other: &Self) -> Vec<Term> {
        let mut lost = Vec::new();
        if self != other {
            for (place, own) in self.all_mut().iter_mut().enumerate() {
                let both = own.zip(other.get(place));
                lost.extend(own.xor(other.get(place)).into_iter().flatten());
                *own =
                    both.map(|(own, other)| [0, 1].map(|it| terms.ite(is_own, own[it], other[it])));
            }
        }
        lost
    }
}

impl Cpu {
    /// Returns the words that are forgotten.
    pub(crate) fn forget_rare(&mut self) -> Vec<Term> {
        std::mem::take(&mut self.rare).words().collect()
    }
}

impl<B: Bus> Execution<'_, B> {
    pub(super) fn read_rare(&mut self, place: usize) -> [Term; 2] {
        self.cpu.rare.get(place).unwrap_or_else(|| {
            let value = [self.bus.unknown(64), self.bus.unknown(64)];
            *self.cpu.rare.all_mut()[place].insert(value)
        })
    }

    pub(super) fn write_rare(&mut self, place: usize, value: [Term; 2]) {
        if self.cpu.rare.get(place) != Some(value) {
            self.cpu.rare.all_mut()[place] = Some(value);
        }
    }
}
