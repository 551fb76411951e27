//! Changes to a string of bytes: to single values, to blocks, and to the words and lines of text.

use std::ops::Range;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::dictionary::{Dictionary, punctuation};
use super::pick;
use crate::Random;

/// Data grows no longer than this, unless it began longer.
const LONGEST: usize = 128 << 10;
/// Values at which arithmetic and range checks tend to change their ways.
#[rustfmt::skip]
const EDGES: [i64; 22] = [
    0, 1, 2, 16, 32, 64, 100, 127, 128, 255, 256, 1000, 1024, 4096, 32767, 32768, 65535, 65536,
    0x7fff_ffff, -0x8000_0000, -128, -1,
];
/// How far from the start a length field is looked for, and how much may follow what it measures.
const HEADER_BYTES: usize = 64;
const TRAILER_BYTES: usize = 16;

/// Makes one change or several, the fewer the likelier.
pub(crate) fn mutate(bytes: &mut Vec<u8>, dictionary: &Dictionary, random: &mut Random) {
    let longest = LONGEST.max(bytes.len());
    let is_text = is_text(bytes);
    let changes = pick([1, 1, 1, 2, 2, 2, 3, 4, 4, 6, 8, 16], random);
    let mut editor = Editor {
        bytes,
        dictionary,
        random,
    };
    for _ in 0..changes {
        match editor.random.random_range(0..10) {
            _ if editor.bytes.is_empty() => editor.grow(),
            0..6 if is_text => editor.change_text(),
            0..6 => editor.change_value(),
            6 if is_text => editor.change_value(),
            6 | 7 => editor.grow(),
            _ => editor.change_block(),
        }
    }
    bytes.truncate(longest);
}

/// The head of `first` with the tail of `second`, or `first` with a block of `second` in it.
pub(crate) fn splice(first: &[u8], second: &[u8], random: &mut Random) -> Vec<u8> {
    let at = boundary(first, random);
    let mut child = match random.random_range(0..5) {
        0 => [&first[..at], &second[at.min(second.len())..]].concat(),
        1 => [&first[..at], &second[boundary(second, random)..]].concat(),
        2 => [first, second].concat(),
        _ => {
            let (a, b) = (boundary(second, random), boundary(second, random));
            [&first[..at], &second[a.min(b)..a.max(b)], &first[at..]].concat()
        }
    };
    child.truncate(LONGEST.max(first.len()));
    child
}

/// The bytes before `block` whose value could be the length of something that holds it.
pub(crate) fn length_fields(bytes: &[u8], block: &Range<usize>) -> Vec<usize> {
    let measures = |&at: &usize| {
        let length = usize::from(bytes[at]);
        let end = at + 1 + length;
        length >= block.len()
            && (length == bytes.len() || end.abs_diff(bytes.len()) <= TRAILER_BYTES)
    };
    (0..block.start.min(HEADER_BYTES))
        .filter(measures)
        .collect()
}

pub(super) fn edge(random: &mut Random) -> i64 {
    pick(EDGES, random)
}

pub(super) fn is_text(bytes: &[u8]) -> bool {
    let sample = &bytes[..bytes.len().min(256)];
    let readable = sample
        .iter()
        .filter(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    8 * readable.count() >= 7 * sample.len()
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// A place to cut: in text, mostly not inside a word.
fn boundary(bytes: &[u8], random: &mut Random) -> usize {
    let at = random.random_range(0..=bytes.len());
    match random.random_range(0..4) {
        0 => at,
        _ if !is_text(bytes) => at,
        1 => stretch(bytes, at, |byte| byte != b'\n').start,
        _ => stretch(bytes, at, is_in_word).start,
    }
}

/// The longest range around `at` whose bytes all `belong`, up to a limit.
fn stretch(bytes: &[u8], at: usize, belongs: impl Fn(u8) -> bool) -> Range<usize> {
    let before = bytes[..at]
        .iter()
        .rev()
        .take(256)
        .take_while(|&&byte| belongs(byte))
        .count();
    let after = bytes[at..]
        .iter()
        .take(256)
        .take_while(|&&byte| belongs(byte))
        .count();
    at - before..at + after
}

struct Editor<'a> {
    bytes: &'a mut Vec<u8>,
    dictionary: &'a Dictionary,
    random: &'a mut Random,
}

impl Editor<'_> {
    /// An existing byte. In long data the start, where headers are, gets more than its share.
    fn position(&mut self) -> usize {
        let length = self.bytes.len();
        let near_start = length > 4 * HEADER_BYTES && self.random.random_bool(0.3);
        self.random
            .random_range(0..if near_start { 2 * HEADER_BYTES } else { length })
    }

    /// From 1 up to `most`, the shorter the likelier.
    fn length(&mut self, most: usize) -> usize {
        let scale = pick([2, 4, 4, 8, 8, 16, 32, 128], self.random);
        let scale = if self.random.random_ratio(1, 64) {
            most
        } else {
            scale
        };
        self.random.random_range(1..=scale.min(most).max(1))
    }

    fn block(&mut self) -> Range<usize> {
        let start = self.position();
        start..start + self.length(self.bytes.len() - start)
    }

    fn replace(&mut self, range: Range<usize>, with: &[u8]) {
        self.bytes.splice(range, with.iter().copied());
    }

    fn overwrite(&mut self, at: usize, with: &[u8]) {
        self.replace(at..self.bytes.len().min(at + with.len()), with);
    }

    fn change_value(&mut self) {
        let at = self.position();
        match self.random.random_range(0..10) {
            0..3 => self.bytes[at] ^= 1 << self.random.random_range(0..8),
            3..5 => self.bytes[at] = self.random.random(),
            5 => {
                self.bytes[at] =
                    self.bytes[at].wrapping_add_signed(self.random.random_range(-16..=16))
            }
            6 => {
                let token = self.dictionary.token(self.random);
                self.overwrite(at, token);
            }
            _ => self.change_field(at),
        }
    }

    /// Treats the bytes at `at` as a number of some width and byte order.
    fn change_field(&mut self, at: usize) {
        let width = pick([1, 1, 2, 2, 4, 4, 8], self.random).min(self.bytes.len() - at);
        let (is_big_endian, total) = (self.random.random(), self.bytes.len() as i64);
        let field = &mut self.bytes[at..at + width];
        if is_big_endian {
            field.reverse();
        }
        let mut old = [0; 8];
        old[..width].copy_from_slice(field);
        let new = match self.random.random_range(0..8) {
            0..4 => edge(self.random),
            4 => total - self.random.random_range(0..=(at + width) as i64 + 4),
            _ => i64::from_le_bytes(old).wrapping_add(self.random.random_range(-35..=35)),
        };
        field.copy_from_slice(&new.to_le_bytes()[..width]);
        if is_big_endian {
            field.reverse();
        }
    }

    fn grow(&mut self) {
        let end = self.bytes.len();
        let at = if self.random.random_ratio(1, 4) {
            end
        } else {
            self.random.random_range(0..=end)
        };
        let length = self.length(1024);
        let added: Vec<u8> = match self.random.random_range(0..5) {
            0 => (0..length).map(|_| self.random.random()).collect(),
            1 => vec![pick([0, 0xff, b'a', self.random.random()], self.random); length],
            2 if end > 0 => {
                let block = self.block();
                self.bytes[block].to_vec()
            }
            _ => self.dictionary.token(self.random).to_vec(),
        };
        self.keep_length_field(&(at..at), added.len() as isize);
        self.replace(at..at, &added);
    }

    fn change_block(&mut self) {
        let block = self.block();
        match self.random.random_range(0..16) {
            0..7 => {
                self.keep_length_field(&block, -(block.len() as isize));
                self.bytes.drain(block);
            }
            7 => self.bytes.truncate(block.start),
            8..11 => {
                let (copy, at) = (self.bytes[block].to_vec(), self.position());
                self.overwrite(at, &copy);
            }
            11 => self.bytes[block].fill(pick([0, 0xff, self.random.random()], self.random)),
            12 | 13 => self.random.fill(&mut self.bytes[block]),
            _ => self.repeat(block),
        }
    }

    /// Mostly a few times, and now and then enough to fill a buffer or a table.
    fn repeat(&mut self, block: Range<usize>) {
        let bits = if self.random.random_ratio(1, 24) {
            16
        } else {
            4
        };
        let times = (1 << self.random.random_range(0..=bits)).min(LONGEST / block.len().max(1));
        let copies = self.bytes[block.clone()].repeat(times);
        self.replace(block.end..block.end, &copies);
    }

    /// Sometimes changes what may be the length of the data around `block` as that changes.
    fn keep_length_field(&mut self, block: &Range<usize>, change: isize) {
        if self.random.random_ratio(1, 4)
            && let Some(&at) = length_fields(self.bytes, block).choose(self.random)
        {
            self.bytes[at] = self.bytes[at].wrapping_add(change as u8);
        }
    }

    /// A word of the text itself, or else the byte at some place in it.
    fn word(&mut self) -> Range<usize> {
        let at = self.position();
        let word = stretch(self.bytes, at, is_in_word);
        if word.contains(&at) { word } else { at..at + 1 }
    }

    fn line(&mut self) -> Range<usize> {
        let at = self.position();
        let line = stretch(self.bytes, at, |byte| byte != b'\n');
        line.start..self.bytes.len().min(line.end + 1)
    }

    /// A keyword, a number, a sign, or a word that the text has elsewhere.
    fn phrase(&mut self) -> Vec<u8> {
        match self.random.random_range(0..12) {
            0..4 => self.dictionary.word(self.random).to_vec(),
            4..7 => {
                let word = self.word();
                self.bytes[word].to_vec()
            }
            7 => edge(self.random).to_string().into_bytes(),
            8 => vec![self.random.random_range(b' '..=b'~')],
            _ => punctuation(self.random).to_vec(),
        }
    }

    fn change_text(&mut self) {
        let (word, at) = (self.word(), boundary(self.bytes, self.random));
        match self.random.random_range(0..16) {
            0..3 => {
                let phrase = self.phrase();
                self.replace(word, &phrase);
            }
            3..6 => {
                let phrase = self.phrase();
                self.replace(at..at, &phrase);
            }
            6..10 => {
                let mut phrases = Vec::new();
                for _ in 0..self.random.random_range(1..=3) {
                    phrases.extend(self.phrase());
                    phrases.extend(if self.random.random() {
                        b" "
                    } else {
                        punctuation(self.random)
                    });
                }
                self.replace(at..at, &phrases);
            }
            10 => self.replace(word, &[]),
            11 => {
                let line = self.line();
                self.replace(line, &[]);
            }
            12 | 13 => {
                let (line, to) = (self.line(), self.line().start);
                let copy = self.bytes[line].to_vec();
                self.replace(to..to, &copy);
            }
            _ => self.enclose(word.start.min(at)..word.end.max(at)),
        }
    }

    fn enclose(&mut self, range: Range<usize>) {
        const PAIRS: [[&str; 2]; 8] = [
            ["(", ")"],
            ["(", ")"],
            ["{", "}"],
            ["[", "]"],
            ["\"", "\""],
            ["'", "'"],
            ["<", ">"],
            ["/*", "*/"],
        ];
        let [open, close] = PAIRS[self.random.random_range(0..PAIRS.len())];
        let end = if self.random.random() {
            range.end
        } else {
            stretch(self.bytes, range.start, is_in_word).end
        };
        self.replace(end..end, close.as_bytes());
        self.replace(range.start..range.start, open.as_bytes());
    }
}
