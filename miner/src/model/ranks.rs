//! The node rank model (He et al., Algorithm 1): nodes numbered in order of first appearance.

use crate::bits::Bits;

/// Ranks for the catalogue's ids. They count from 0 here, and from 1 wherever a user sees them.
#[derive(Default)]
pub(crate) struct Ranks {
    by_id: Vec<Option<u32>>,
    ids: Vec<u32>,
}

impl Ranks {
    /// The rank of `id`, which gets the next one if it is new.
    pub(crate) fn rank(&mut self, id: u32) -> u32 {
        if self.by_id.len() <= id as usize {
            self.by_id.resize(id as usize + 1, None);
        }
        *self.by_id[id as usize].get_or_insert_with(|| {
            self.ids.push(id);
            self.ids.len() as u32 - 1
        })
    }

    pub(crate) fn set_of(&mut self, ids: impl IntoIterator<Item = u32>) -> Bits {
        ids.into_iter().map(|id| self.rank(id)).collect()
    }

    pub(crate) fn id(&self, rank: u32) -> u32 {
        self.ids[rank as usize]
    }

    pub(crate) fn contains(&self, id: u32) -> bool {
        self.by_id.get(id as usize).is_some_and(Option::is_some)
    }

    pub(crate) fn len(&self) -> u32 {
        self.ids.len() as u32
    }
}
