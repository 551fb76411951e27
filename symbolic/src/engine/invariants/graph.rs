//! The graph of abstract states, with what happens on the way from each to the next.

use std::ops::Range;

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;

use super::regions::{Region, Regions, Set, encloses, overlap};
use super::value::{Place, Value};
use crate::{Decision, Term};

/// The memory that an access may touch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Spot {
    Within {
        object: Region,
        bytes: Range<i64>,
        /// Whether it surely touches all of them.
        is_exact: bool,
        is_private: bool,
        /// Whether a pointer of unknown origin may lead there.
        is_exposed: bool,
    },
    /// These regions, and all memory that is foreign or has no name.
    Beyond(Set),
    /// All but the private slots of frames.
    Anywhere,
}

impl Spot {
    pub(super) fn object(&self) -> Option<Region> {
        match self {
            Spot::Within { object, .. } => Some(*object),
            _ => None,
        }
    }

    pub(super) fn is_private_slot(&self, regions: &Regions) -> bool {
        matches!(self, Spot::Within { object, is_private: true, .. } if regions.is_frame(*object))
    }

    /// Whether this read may see an earlier write of `written`.
    pub(super) fn may_see(&self, written: &Spot, regions: &Regions) -> bool {
        use Spot::*;
        match (self, written) {
            (Anywhere, other) | (other, Anywhere) => !other.is_private_slot(regions),
            (Beyond(_), Beyond(_)) => true,
            (
                Within {
                    is_private: true, ..
                },
                Beyond(_),
            )
            | (
                Beyond(_),
                Within {
                    is_private: true, ..
                },
            ) => false,
            (
                Within {
                    is_exposed: true, ..
                },
                Beyond(_),
            ) => true,
            (Within { object, bytes, .. }, Beyond(set))
            | (Beyond(set), Within { object, bytes, .. }) => regions.reach(*set, *object, bytes),
            (
                Within {
                    object,
                    bytes,
                    is_exact,
                    is_private,
                    ..
                },
                Within {
                    object: other,
                    bytes: others,
                    is_exact: is_other_exact,
                    is_private: is_other_private,
                    ..
                },
            ) => {
                let is_named =
                    (*is_exact && *is_other_exact) || !(*is_private || *is_other_private);
                match object == other {
                    true => is_named && overlap(bytes, others),
                    false => !is_private && !is_other_private && regions.may_alias(*object, *other),
                }
            }
        }
    }

    /// Whether this write leaves nothing of `other`.
    pub(super) fn overwrites(&self, other: &Spot) -> bool {
        matches!((self, other), (
            Spot::Within { object, bytes, is_exact: true, .. },
            Spot::Within { object: other, bytes: others, .. },
        ) if object == other && encloses(bytes, others))
    }
}

#[derive(Clone, Debug)]
pub(super) enum Event {
    Read(FileAddress, Spot),
    Write(FileAddress, Spot),
    /// These objects have given their names to new ones.
    Retire(Set),
}

/// Where in its function an abstract state is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Point {
    Before(usize),
    /// About to enter a function from this instruction.
    Call(usize, FunctionId),
    Exit,
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub entry: usize,
    /// The objects that the callee can reach, besides the foreign ones.
    pub visible: Set,
    pub frame: Region,
    /// Each exit of the callee that this call can come to, with where it goes on.
    pub returns: Vec<(usize, usize)>,
}

/// A load of a place.
#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    pub instruction: FileAddress,
    pub place: Place,
    pub value: Value,
}

/// A stretch of code without a fork. The segments that start from one abstract state form a tree.
#[derive(Clone, Debug, Default)]
pub(super) struct Segment {
    /// The state that its tree starts from.
    pub node: usize,
    pub parent: Option<usize>,
    /// How it was forked from its parent.
    pub decision: Option<Decision>,
    pub condition: Option<Term>,
    pub events: Vec<Event>,
    pub loads: Vec<Load>,
    /// The branch that it ends with.
    pub branch: Option<FileAddress>,
    /// At a leaf, what the places hold that have been read or written since the root.
    pub assigned: Vec<(Place, Term)>,
    pub next: Vec<usize>,
    /// Whether it starts where the function's paths meet.
    pub is_join: bool,
    pub call: Option<Box<Call>>,
    /// At an exit, the frame that ends, and each call with where it goes on.
    pub exit: Option<(Region, Vec<(usize, usize)>)>,
}
