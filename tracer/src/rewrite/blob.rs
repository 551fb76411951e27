//! Large bytes of an image, which need not be copied out of the file that caches it.

use std::ops::{Deref, Range};
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Blob {
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Blob {
    pub(crate) fn new(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self {
            range: 0..owner.as_ref().len(),
            owner: Arc::new(owner),
        }
    }

    /// Takes its first bytes off, if it has so many.
    pub(crate) fn split_off(&mut self, length: usize) -> Option<Self> {
        let end = self
            .range
            .start
            .checked_add(length)
            .filter(|&end| end <= self.range.end)?;
        let range = std::mem::replace(&mut self.range.start, end)..end;
        Some(Self {
            range,
            ..self.clone()
        })
    }
}

impl Default for Blob {
    fn default() -> Self {
        Self::new([])
    }
}

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.owner).as_ref()[self.range.clone()]
    }
}
