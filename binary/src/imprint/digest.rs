//! Digests of 64 bits, and the one path that is left out of them.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Digest([u8; 8]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::default().and_bytes(bytes)
    }

    #[must_use]
    #[inline]
    pub fn and(self, number: impl Into<u64>) -> Self {
        self.and_bytes(number.into().to_le_bytes())
    }

    #[must_use]
    #[inline]
    pub fn and_bytes(self, bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64_with_seed(bytes.as_ref(), self.into()).to_le_bytes())
    }

    /// For sets of names, in which a collision only makes one more test run.
    pub fn short(self) -> u32 {
        u64::from(self) as u32
    }
}

impl From<Digest> for u64 {
    fn from(digest: Digest) -> Self {
        Self::from_le_bytes(digest.0)
    }
}

/// The top of a project's working copy. Where it lies is taken not to matter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkout(pub PathBuf);

impl Checkout {
    /// The git repository around `project`, or else `here` if that holds it, or else itself.
    pub fn around(project: &Path, here: &Path) -> Self {
        let repository = project.ancestors().find(|it| it.join(".git").exists());
        let above = Some(here).filter(|it| project.starts_with(it));
        Self(repository.or(above).unwrap_or(project).into())
    }

    /// `digest` with `bytes`, apart from each mention of the checkout in them.
    pub fn add(&self, mut digest: Digest, bytes: &[u8]) -> Digest {
        let path = self.0.as_os_str().as_bytes();
        if self.0.parent().is_none() || bytes.len() < path.len() {
            return digest.and_bytes(bytes);
        }
        let goes_on = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.+".contains(byte);
        let mut start = 0;
        for found in memchr::memmem::find_iter(bytes, path) {
            if !bytes.get(found + path.len()).is_some_and(goes_on) {
                digest = digest.and_bytes(&bytes[start..found]);
                start = found + path.len();
            }
        }
        digest.and_bytes(&bytes[start..])
    }

    /// A path that is relative if it lies in the checkout.
    pub fn shorten<'a>(&self, path: &'a Path) -> &'a Path {
        let inner = path.strip_prefix(&self.0).ok();
        inner.filter(|_| self.0.parent().is_some()).unwrap_or(path)
    }

    /// The reverse of [`Self::shorten`].
    pub fn expand(&self, path: &Path) -> PathBuf {
        match path.as_os_str().is_empty() {
            true => self.0.clone(),
            false => self.0.join(path),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_name_of_the_checkout_is_left_out() {
        let digest =
            |top: &str, text: &str| Checkout(top.into()).add(Digest::default(), text.as_bytes());
        assert_eq!(digest("/a", "cd /a/x"), digest("/ci/b", "cd /ci/b/x"));
        assert_ne!(digest("/a", "cd /a/x"), digest("/b", "cd /b/y"));
        assert_ne!(digest("/a", "cd /ab"), digest("/c", "cd /cb"));
        assert_ne!(digest("/b", "cd /a/x"), digest("/b", "cd /b/x"));
    }
}
