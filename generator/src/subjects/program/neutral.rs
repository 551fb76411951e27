//! Takes out of a run's output what tells two builds apart without being part of a change: where and
//! when each was built, where it lies and where it ran.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use pathlode_binary::{Binary, real_path};

use super::executor::Shown;

/// The forms of `__TIME__` and `__DATE__`: `0` is a digit, `_` a digit or a space, and `A` a letter.
const STAMPS: [&[u8]; 2] = [b"00:00:00", b"AAA _0 0000"];

pub(super) struct Neutral {
    /// Each with what stands for it, the longest first.
    words: Vec<(Vec<u8>, Vec<u8>)>,
    /// The addresses of an executable that lies at a fixed place.
    image: Range<u64>,
}

fn bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_encoded_bytes().to_vec()
}

fn constants(binaries: &[Arc<Binary>]) -> impl Iterator<Item = &[u8]> {
    binaries.iter().flat_map(|binary| {
        let segments = binary.segments().iter();
        segments.filter_map(|it| binary.elf().bytes().get(it.file_range.clone()))
    })
}

fn stamps(binaries: &[Arc<Binary>]) -> BTreeSet<&[u8]> {
    let fits = |(byte, form): (&u8, &u8)| match form {
        b'0' => byte.is_ascii_digit(),
        b'_' => byte.is_ascii_digit() || *byte == b' ',
        b'A' => byte.is_ascii_alphabetic(),
        _ => byte == form,
    };
    let found = constants(binaries).flat_map(|all| {
        let like = move |form: &'static [u8]| {
            all.windows(form.len())
                .filter(move |it| it.iter().zip(form).all(fits))
        };
        STAMPS.into_iter().flat_map(like)
    });
    found.collect()
}

/// The paths by which `__FILE__` may name the sources: all that go on beyond a file's name.
fn source_paths(binaries: &[Arc<Binary>]) -> BTreeSet<(Vec<u8>, Vec<u8>)> {
    let texts = constants(binaries).flat_map(|it| it.split(|it| !it.is_ascii_graphic()));
    let files = binaries.iter().flat_map(|it| it.files());
    let names =
        BTreeSet::from_iter(files.filter_map(|it| Some(it.file_name()?.as_encoded_bytes())));
    let named = |text: &[u8]| {
        let name = &text[text.rfind_byte(b'/')? + 1..];
        let name = name
            .split(|&it| it == b':')
            .next()
            .filter(|it| names.contains(it))?;
        let end = text.rfind_byte(b'/')? + 1 + name.len();
        Some((text[..end].to_vec(), name.to_vec()))
    };
    texts.filter_map(named).collect()
}

impl Neutral {
    /// Each build's executable comes first.
    pub(super) fn of_both(builds: [&[Arc<Binary>]; 2]) -> [Self; 2] {
        let (stamps, sources) = (builds.map(stamps), builds.map(source_paths));
        let paths = builds.map(|it| real_path(it[0].path()));
        [0, 1].map(|own| {
            let (program, other) = (&builds[own][0], 1 - own);
            let mut words = Vec::from_iter(sources[own].difference(&sources[other]).cloned());
            if stamps.iter().all(|it| it.len() <= 8) {
                let stamped = stamps[own].difference(&stamps[other]);
                words.extend(stamped.map(|it| (it.to_vec(), b"(built)".to_vec())));
            }
            // Both are started under one name, which may be the path of either.
            words.extend(paths.iter().map(|it| (bytes(it), b"(program)".to_vec())));
            let folders = paths
                .iter()
                .filter_map(|it| it.parent())
                .filter(|it| it.parent().is_some());
            words.extend(folders.map(|it| (bytes(it), b"(its folder)".to_vec())));
            words.sort_by_key(|it| std::cmp::Reverse(it.0.len()));
            let is_fixed = !program.is_position_independent();
            let image = if is_fixed {
                program.elf().extent()
            } else {
                0..0
            };
            Self { words, image }
        })
    }

    pub(super) fn apply(&self, shown: &mut Shown) {
        let scratch = (bytes(&shown.scratch), b"(scratch)".to_vec());
        let files = shown.files.iter_mut().flat_map(|it| it.values_mut());
        for text in shown.streams.iter_mut().chain(files.map(|it| &mut it.1)) {
            for (word, neutral) in [&scratch].into_iter().chain(&self.words) {
                if text.contains_str(word) {
                    *text = text.replace(word, neutral);
                }
            }
            if !self.image.is_empty() {
                *text = self.without_addresses(text);
            }
        }
    }

    fn without_addresses(&self, text: &[u8]) -> Vec<u8> {
        let mut pieces = text.split_str("0x");
        let mut neutral = pieces.next().unwrap_or_default().to_vec();
        for piece in pieces {
            let (digits, rest) =
                piece.split_at(piece.iter().take_while(|it| it.is_ascii_hexdigit()).count());
            let number = u64::from_str_radix(&digits.to_str_lossy(), 16);
            let is_address = number.is_ok_and(|it| self.image.contains(&it));
            neutral.extend(
                [
                    &b"0x"[..],
                    if is_address {
                        &b"(address)"[..]
                    } else {
                        digits
                    },
                    rest,
                ]
                .concat(),
            );
        }
        neutral
    }
}
