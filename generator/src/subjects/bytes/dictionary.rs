//! Tokens that a program is likely to look for in its input: its constants and short strings.

use std::collections::BTreeSet;
use std::sync::Arc;

use iced_x86::{Instruction, Mnemonic};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, RelocationTarget};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::Random;
use crate::model::{ComparisonKind, Model};

const LONGEST_TOKEN: usize = 32;
const LONGEST_STRING: usize = 400;
const MAX_LEARNED: usize = 1024;
/// What separates the words of most text formats.
const PUNCTUATION: &[u8] = b"\n\n\n    \t(){}[]<>,,;;:=*\"\"'\\/#.-+&|!%$@_";

#[derive(Clone, Default)]
pub(crate) struct Dictionary {
    /// Operands of `strcmp` and its kin, as runs have shown them.
    learned: Vec<Vec<u8>>,
    /// Whole strings without spaces that the code or its data points to.
    strings: Vec<Vec<u8>>,
    /// The words of longer strings, such as messages.
    words: Vec<Vec<u8>>,
    /// The constants of comparisons, in both byte orders.
    constants: Vec<Vec<u8>>,
}

impl Dictionary {
    pub(crate) fn new(models: &[Arc<Model>]) -> Self {
        let texts = BTreeSet::from_iter(models.iter().flat_map(|model| literals(model)));
        let is_token = |text: &[u8]| {
            text.len() <= LONGEST_TOKEN && !text.contains(&b' ') && !text.contains(&b'%')
        };
        let (strings, longer): (Vec<&[u8]>, Vec<&[u8]>) =
            texts.into_iter().partition(|text| is_token(text));
        let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
        // The parts of a name such as `Array.prototype.sort` are words too.
        let names = strings
            .iter()
            .copied()
            .filter(|it| it.contains(&b'.') || it.contains(&b':'));
        let words =
            (longer.into_iter().chain(names)).flat_map(|text| text.split(|byte| !is_in_word(byte)));
        let words: BTreeSet<&[u8]> = words
            .filter(|word| (2..=LONGEST_TOKEN).contains(&word.len()))
            .collect();
        let constants = BTreeSet::from_iter(models.iter().flat_map(|model| {
            let code = model
                .functions()
                .iter()
                .flat_map(|&it| &model.code(it).instructions);
            code.flat_map(|instruction| constants(model, instruction))
        }));
        Self {
            learned: Vec::new(),
            strings: strings.into_iter().map(<[u8]>::to_vec).collect(),
            words: words.into_iter().map(<[u8]>::to_vec).collect(),
            constants: constants.into_iter().collect(),
        }
    }

    /// Learns `token` if it `is_used`, and is one of the binary's strings and so not something that
    /// an input brought.
    pub(crate) fn learn_keyword(&mut self, token: &[u8], is_used: impl FnOnce() -> bool) {
        let known = self.strings.binary_search_by(|it| it.as_slice().cmp(token));
        if known.is_ok() && is_used() {
            self.learn(token);
        }
    }

    pub(crate) fn learn(&mut self, token: &[u8]) {
        let is_new = !token.is_empty() && !self.learned.iter().any(|known| known == token);
        if is_new && self.learned.len() < MAX_LEARNED {
            self.learned.push(token.to_vec());
        }
    }

    /// Every string and word.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &[u8]> {
        self.strings.iter().chain(&self.words).map(Vec::as_slice)
    }

    /// Something that could be a keyword or a name.
    pub(crate) fn word(&self, random: &mut Random) -> &[u8] {
        let list = match random.random_range(0..8) {
            0..3 if !self.learned.is_empty() => &self.learned,
            0..7 => &self.strings,
            _ => &self.words,
        };
        list.choose(random).map_or(b"a", Vec::as_slice)
    }

    /// Any token, of text or not.
    pub(crate) fn token(&self, random: &mut Random) -> &[u8] {
        match random.random_range(0..8) {
            0..3 => self.constants.choose(random).map_or(&[0], Vec::as_slice),
            3 => punctuation(random),
            _ => self.word(random),
        }
    }
}

/// The strings that the model's code, or its binary's data, points to.
pub(crate) fn literals(model: &Model) -> BTreeSet<&[u8]> {
    let (binary, functions) = (model.binary(), model.functions().iter());
    let code = functions.flat_map(|&function| &model.code(function).instructions);
    let named = code.filter_map(|instruction| address_in(binary, instruction));
    (named.chain(pointers(binary)))
        .filter_map(|at| string_at(binary, at))
        .collect()
}

pub(super) fn punctuation(random: &mut Random) -> &'static [u8] {
    &PUNCTUATION[random.random_range(0..PUNCTUATION.len())..][..1]
}

fn address_in(binary: &Binary, instruction: &Instruction) -> Option<FileAddress> {
    if instruction.is_ip_rel_memory_operand() {
        return Some(FileAddress(instruction.ip_rel_memory_address()));
    }
    let is_absolute = !binary.is_position_independent() && instruction.mnemonic() == Mnemonic::Mov;
    instruction
        .try_immediate(1)
        .ok()
        .filter(|_| is_absolute)
        .map(FileAddress)
}

/// What the binary's data points to, as a table of keywords does. At a fixed address there are no
/// relocations, so any aligned word may be a pointer.
fn pointers(binary: &Binary) -> impl Iterator<Item = FileAddress> {
    let relocated = binary
        .relocations()
        .iter()
        .filter_map(|relocation| match relocation.target {
            RelocationTarget::Local(address) => Some(address),
            _ => None,
        });
    let data = binary
        .segments()
        .iter()
        .filter(|segment| !binary.is_position_independent() && !segment.executable);
    let words = data.flat_map(|segment| {
        binary
            .bytes_at(FileAddress(segment.address.0.next_multiple_of(8)))
            .as_chunks()
            .0
    });
    relocated.chain(words.map(|word| FileAddress(u64::from_le_bytes(*word))))
}

fn string_at(binary: &Binary, address: FileAddress) -> Option<&[u8]> {
    if binary.function_at(address).is_some() {
        return None;
    }
    let bytes = binary.bytes_at(address);
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let length = bytes
        .iter()
        .take(LONGEST_STRING)
        .take_while(|byte| is_text(byte))
        .count();
    (length > 0 && (length == LONGEST_STRING || bytes.get(length) == Some(&0)))
        .then(|| &bytes[..length])
}

/// The constant that a comparison holds, in as few bytes as it needs.
fn constants(model: &Model, instruction: &Instruction) -> Vec<Vec<u8>> {
    let comparison = model
        .comparison_at(FileAddress(instruction.ip()))
        .map(|id| model.comparison(id).kind);
    let (Some(ComparisonKind::Integer { bytes, .. }), Ok(value)) =
        (comparison, instruction.try_immediate(1))
    else {
        return Vec::new();
    };
    let needed = (value.max(1).ilog2() as usize / 8 + 1)
        .next_power_of_two()
        .min(bytes.into());
    let little = value.to_le_bytes()[..needed].to_vec();
    vec![little.iter().rev().copied().collect(), little]
}
