//! What is known of one number or pointer, and where it is kept.

use super::range::Range;
use super::regions::{CPU, NULL, Region, Regions, Set};

/// How many general registers there are. The parts of the vector registers are numbered after them.
pub(super) const REGISTERS: usize = 16;

/// A register, or one to eight bytes of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Place {
    pub object: Region,
    pub offset: i32,
    pub size: u8,
}

impl Place {
    pub(super) fn register(number: usize) -> Place {
        Place {
            object: CPU,
            offset: 8 * number as i32,
            size: 8,
        }
    }

    pub(super) fn number(self) -> Option<usize> {
        (self.object == CPU).then_some(self.offset as usize / 8)
    }

    pub(super) fn bytes(self) -> std::ops::Range<i64> {
        self.offset.into()..i64::from(self.offset) + i64::from(self.size)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Value {
    /// A number's values, or a pointer's offsets from the start of its region.
    pub range: Range,
    /// A pointer leads into one of these. A number may have been computed from their addresses.
    pub regions: Set,
    pub is_pointer: bool,
}

impl Value {
    pub(super) fn number(range: Range, regions: Set) -> Value {
        Value {
            range,
            regions,
            is_pointer: false,
        }
    }

    pub(super) fn any(width: u8, regions: Set) -> Value {
        Value::number(Range::full(width), regions)
    }

    pub(super) fn start_of(regions: Set) -> Value {
        Value {
            range: Range::exact(0, 64),
            regions,
            is_pointer: true,
        }
    }

    /// Whether it says nothing at all.
    pub(super) fn is_blank(self) -> bool {
        !self.is_pointer && self.range.is_full() && self.regions == Set::EMPTY
    }

    /// Anything that derives from the same addresses.
    pub(super) fn blurred(self, regions: &Regions) -> Value {
        Value::any(self.range.width, regions.own(self.regions))
    }

    /// Zero as a pointer.
    fn beside(self, other: Value, regions: &Regions) -> Value {
        match other.is_pointer && self == Value::number(Range::exact(0, 64), Set::EMPTY) {
            true => Value::start_of(regions.only(NULL)),
            false => self,
        }
    }

    pub(super) fn join(self, other: Value, regions: &Regions) -> Value {
        let (a, b) = (self.beside(other, regions), other.beside(self, regions));
        let joined = Value {
            range: a.range.join(b.range),
            regions: regions.union(a.regions, b.regions),
            ..a
        };
        match a.is_pointer == b.is_pointer {
            true => joined,
            false => joined.blurred(regions),
        }
    }

    pub(super) fn covers(self, other: Value, regions: &Regions) -> bool {
        let other = match other.beside(self, regions) {
            other if other.is_pointer && !self.is_pointer => other.blurred(regions),
            other => other,
        };
        self.is_pointer == other.is_pointer
            && self.range.covers(other.range)
            && regions.includes(self.regions, other.regions)
    }
}
