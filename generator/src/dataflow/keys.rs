//! The keys that `harness/shadow.c` logs, computed on our side.

use super::access::{ReadId, WriteId};
use super::pairs::Link;
use crate::model::OutcomeId;

const ID_BITS: u32 = 21;
const ID_MASK: u64 = (1 << ID_BITS) - 1;
const PATH_MARK: u64 = 1 << 63;

/// How many reads, writes and outcomes a key has room for.
pub(crate) const MAX_SITES: usize = ID_MASK as usize - 2;

fn mix(mut value: u64) -> u64 {
    value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

pub(crate) fn pair_key(link: Link) -> u64 {
    let write = link.write.map_or(0, |write| u64::from(write.0) + 1);
    let outcome = link.outcome.map_or(0, |outcome| u64::from(outcome.0) + 1);
    (write << ID_BITS | u64::from(link.read.0)) << ID_BITS | outcome
}

/// The key of `link` by way of `route`, the decisions between the write and the read.
pub(crate) fn path_key(link: Link, route: &[OutcomeId]) -> u64 {
    let weights = route.iter().map(|outcome| mix(u64::from(outcome.0) + 1));
    mix(weights.fold(mix(pair_key(link)), u64::wrapping_add)) | PATH_MARK
}

/// None for the key of a path. The numbers come from the subject, so they may be out of range.
pub(crate) fn link_of(key: u64) -> Option<Link> {
    let field = |position: u32| (key >> (position * ID_BITS) & ID_MASK) as u32;
    (key & PATH_MARK == 0).then(|| Link {
        write: field(2).checked_sub(1).map(WriteId),
        read: ReadId(field(1)),
        outcome: field(0).checked_sub(1).map(OutcomeId),
    })
}
