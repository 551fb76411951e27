//! The pieces of memory that a pointer can be known to lead into, and sets of them.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;
use rustc_hash::FxHashMap;

use super::range::FAR;
use crate::{Term, Terms};

pub(super) type Region = u32;
/// The registers are kept as cells of an object that no pointer leads to.
pub(super) const CPU: Region = 0;
pub(super) const NULL: Region = 1;
pub(super) const IMAGE: Region = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Cpu,
    Null,
    Image,
    /// What a library's symbol names. Its contents are never known.
    Import(Term),
    /// What a parameter of the root points to.
    Pointee(usize),
    /// That of the latest call of a function, addressed from the stack pointer on entry.
    Frame(FunctionId),
    /// The latest block that was allocated at a call, in a context.
    Block(usize, FileAddress),
    /// A variable in a frame: the frame, and its first and last offset there.
    Variable(Region, i64, i64),
}

/// A set of regions. Equal sets have one number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Set(u32);

impl Set {
    pub(super) const EMPTY: Set = Set(0);
}

#[derive(Default)]
struct Tables {
    regions: Vec<(Kind, Term, Set)>,
    by_kind: FxHashMap<Kind, Region>,
    by_base: FxHashMap<Term, Region>,
    sets: Vec<Rc<[Region]>>,
    set_numbers: FxHashMap<Rc<[Region]>, Set>,
    unions: FxHashMap<(Set, Set), Set>,
}

#[derive(Default)]
pub(super) struct Regions(RefCell<Tables>);

impl Regions {
    pub(super) fn new(terms: &Terms, image: Term) -> Regions {
        let regions = Regions::default();
        regions.set([]);
        regions.region(terms, Kind::Cpu);
        regions.add(Kind::Null, Term::word(0));
        regions.add(Kind::Image, image);
        regions
    }

    fn add(&self, kind: Kind, base: Term) -> Region {
        let region = self.0.borrow().regions.len() as Region;
        let alone = self.set([region]);
        let mut tables = self.0.borrow_mut();
        tables.regions.push((kind, base, alone));
        tables.by_kind.insert(kind, region);
        if base.value().is_none() {
            tables.by_base.insert(base, region);
        }
        region
    }

    pub(super) fn region(&self, terms: &Terms, kind: Kind) -> Region {
        let known = self.0.borrow().by_kind.get(&kind).copied();
        known.unwrap_or_else(|| match kind {
            Kind::Import(base) => self.add(kind, base),
            _ => self.add(kind, terms.variable(64)),
        })
    }

    pub(super) fn kind(&self, region: Region) -> Kind {
        self.0.borrow().regions[region as usize].0
    }

    /// The address at which a region starts.
    pub(super) fn base(&self, region: Region) -> Term {
        self.0.borrow().regions[region as usize].1
    }

    pub(super) fn starting_at(&self, base: Term) -> Option<Region> {
        self.0.borrow().by_base.get(&base).copied()
    }

    /// The object that a region is, or is part of, with its bytes there.
    pub(super) fn extent(&self, region: Region) -> (Region, Range<i64>) {
        match self.kind(region) {
            Kind::Variable(frame, first, last) => (frame, first..last + 1),
            _ => (region, -2 * FAR..2 * FAR),
        }
    }

    /// Whether it was there before the root was called, so that any pointer may lead to it.
    pub(super) fn is_foreign(&self, region: Region) -> bool {
        use Kind::*;
        matches!(self.kind(region), Null | Image | Import(_) | Pointee(_))
    }

    pub(super) fn is_frame(&self, region: Region) -> bool {
        matches!(self.kind(region), Kind::Frame(_))
    }

    pub(super) fn only(&self, region: Region) -> Set {
        self.0.borrow().regions[region as usize].2
    }

    pub(super) fn set(&self, members: impl IntoIterator<Item = Region>) -> Set {
        let mut members = Vec::from_iter(members);
        members.sort_unstable();
        members.dedup();
        let mut tables = self.0.borrow_mut();
        if let Some(&set) = tables.set_numbers.get(&members[..]) {
            return set;
        }
        let (set, members) = (Set(tables.sets.len() as u32), Rc::<[_]>::from(members));
        tables.sets.push(members.clone());
        tables.set_numbers.insert(members, set);
        set
    }

    pub(super) fn members(&self, set: Set) -> Rc<[Region]> {
        self.0.borrow().sets[set.0 as usize].clone()
    }

    pub(super) fn has(&self, set: Set, region: Region) -> bool {
        self.0.borrow().sets[set.0 as usize].contains(&region)
    }

    pub(super) fn union(&self, a: Set, b: Set) -> Set {
        if a == b || b == Set::EMPTY {
            return a;
        }
        let known = self.0.borrow().unions.get(&(a, b)).copied();
        known.unwrap_or_else(|| {
            let both = self.set([self.members(a), self.members(b)].concat());
            self.0.borrow_mut().unions.insert((a, b), both);
            both
        })
    }

    pub(super) fn includes(&self, outer: Set, inner: Set) -> bool {
        self.union(outer, inner) == outer
    }

    pub(super) fn filter(&self, set: Set, keeps: impl Fn(Region) -> bool) -> Set {
        if set == Set::EMPTY {
            return set;
        }
        let members = self.members(set);
        match members.iter().all(|&region| keeps(region)) {
            true => set,
            false => self.set(members.iter().copied().filter(|&region| keeps(region))),
        }
    }

    /// Those that only a pointer derived from their address can lead to.
    pub(super) fn own(&self, set: Set) -> Set {
        self.filter(set, |region| !self.is_foreign(region))
    }

    /// Whether a pointer that derives from `set`, or from nothing known, may lead to these bytes.
    pub(super) fn reach(&self, set: Set, object: Region, bytes: &Range<i64>) -> bool {
        let holds = |&region: &Region| {
            let (whole, part) = self.extent(region);
            whole == object && overlap(&part, bytes)
        };
        self.is_foreign(object) || (set != Set::EMPTY && self.members(set).iter().any(holds))
    }

    /// Whether two objects that are not the same may share bytes.
    pub(super) fn may_alias(&self, a: Region, b: Region) -> bool {
        a != b && self.is_foreign(a) && self.is_foreign(b)
    }
}

pub(super) fn overlap(a: &Range<i64>, b: &Range<i64>) -> bool {
    a.start < b.end && b.start < a.end
}

pub(super) fn encloses(outer: &Range<i64>, inner: &Range<i64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}
