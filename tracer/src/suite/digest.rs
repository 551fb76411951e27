//! The digest of all that a row gives its program and expects of it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pathlode_binary::imprint::{Checkout, Digest};

use super::files::read_folder;
use super::test::Test;
use crate::format::encode;

impl Test {
    /// `None` if that cannot be known without running it, as when its stdin is a named pipe.
    #[doc(hidden)]
    pub fn digest(&self, checkout: &Checkout) -> Option<Digest> {
        let settings = (self.stdin_is_pipe, self.status, self.input_time);
        let texts = (&self.program_name, &self.locale, &self.run_as.name);
        let mut digest =
            Digest::of(encode(&(settings, texts, self.surroundings.fault_words())).ok()?);
        let assignments = self.surroundings.assignments();
        let places = [&self.suite_folder, &self.run_as.program].map(|it| it.as_os_str());
        digest = digest.and(self.arguments.len() as u64);
        for word in self
            .arguments
            .iter()
            .chain(&assignments)
            .map(|it| &**it)
            .chain(places)
        {
            digest = checkout.add(digest, word.as_bytes());
        }
        for path in [&self.stdin, &self.dir].into_iter().chain(&self.expected) {
            digest = digest.and(path.as_deref().map_or(Some(Digest::default()), content)?);
        }
        Some(digest)
    }
}

fn content(path: &Path) -> Option<Digest> {
    if !path.is_dir() {
        let is_steady = path.is_file() || path == Path::new("/dev/null");
        return Some(Digest::of(is_steady.then(|| fs::read(path).ok())??));
    }
    let mut inputs = read_folder(path).ok()?;
    inputs.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Some(inputs.iter().fold(Digest::of("folder"), |digest, it| {
        let digest = digest
            .and_bytes(it.path.as_os_str().as_bytes())
            .and(it.kind as u8);
        digest.and(it.mode & libc::S_IRWXU).and_bytes(&it.bytes)
    }))
}
