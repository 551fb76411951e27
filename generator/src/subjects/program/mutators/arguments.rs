//! Changes to a command line: its options, their values, and its operands.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::Arc;

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::options::{KnownOption, Value};
use super::{Dictionary, bytes, files, pick};
use crate::Random;
use crate::subjects::program::input::{ProgramInput, is_harmless};

const MAX_ARGUMENTS: usize = 24;
#[rustfmt::skip]
const NUMBERS: [&str; 12] = ["0", "1", "2", "3", "4", "8", "9", "16", "80", "1000", "-1", "4294967296"];

pub(super) fn mutate(
    input: &mut ProgramInput,
    options: &[KnownOption],
    dictionary: &Dictionary,
    random: &mut Random,
) {
    for _ in 0..pick([1, 1, 1, 2, 2, 3], random) {
        let count = input.arguments.len();
        let position = (0..count).choose(random);
        match (random.random_range(0..20), position) {
            (0..4, Some(position)) => _ = Arc::make_mut(&mut input.arguments).remove(position),
            (4..8, Some(position)) => change(input, position, dictionary, random),
            _ if count >= MAX_ARGUMENTS => {}
            (8..12, _) => files::mutate(input, dictionary, random),
            (12, _) => {
                let operand = value(input, dictionary, random);
                insert(input, random.random_range(0..=count), vec![operand]);
            }
            _ => add_option(input, options, dictionary, random),
        }
    }
}

/// Puts some of `other`'s options before the input's own arguments.
pub(super) fn borrow_options(input: &mut ProgramInput, other: &ProgramInput, random: &mut Random) {
    let is_file = |word: &OsString| other.parts.iter().any(|part| part.path() == word);
    let words: Vec<&OsString> = other
        .arguments
        .iter()
        .filter(|word| !is_file(word))
        .collect();
    let start = random.random_range(0..=words.len());
    let room = MAX_ARGUMENTS.saturating_sub(input.arguments.len());
    let borrowed = words[start..]
        .iter()
        .take(random.random_range(1..=4).min(room));
    Arc::make_mut(&mut input.arguments).splice(..0, borrowed.map(|&word| word.clone()));
}

fn insert(input: &mut ProgramInput, position: usize, words: Vec<Vec<u8>>) {
    if words.iter().all(|word| is_harmless(word)) {
        let words = words.into_iter().map(OsString::from_vec);
        Arc::make_mut(&mut input.arguments).splice(position..position, words);
    }
}

fn add_option(
    input: &mut ProgramInput,
    options: &[KnownOption],
    dictionary: &Dictionary,
    random: &mut Random,
) {
    let guess = KnownOption {
        name: vec![b'-', random.sample(rand::distr::Alphanumeric)],
        value: Value::Unknown,
    };
    let is_guessing =
        options.iter().all(|option| option.value == Value::Unknown) && random.random_ratio(1, 3);
    let KnownOption { name, value: takes } = options
        .choose(random)
        .filter(|_| !is_guessing)
        .unwrap_or(&guess);
    let value = value(input, dictionary, random);
    let separator: &[u8] = if name.starts_with(b"--") { b"=" } else { b"" };
    let words = match (takes, random.random_range(0..4)) {
        (Value::No, _) | (Value::Optional | Value::Unknown, 0..2) => vec![name.clone()],
        (Value::Required, _) if value.is_empty() => vec![name.clone(), value],
        (Value::Unknown, 2) => vec![name.clone(), value],
        _ => vec![[name, separator, &value].concat()],
    };
    // Before the first operand, where every parser looks; later options override earlier ones.
    let leading = input
        .arguments
        .iter()
        .take_while(|word| word.as_bytes().starts_with(b"-"))
        .count();
    let last = if random.random_ratio(1, 8) {
        input.arguments.len()
    } else {
        leading
    };
    insert(input, random.random_range(0..=last), words);
}

/// Something that an option or the program itself might take.
pub(super) fn value(input: &ProgramInput, dictionary: &Dictionary, random: &mut Random) -> Vec<u8> {
    match random.random_range(0..16) {
        0..3 => NUMBERS[random.random_range(0..NUMBERS.len())].into(),
        3 => input.parts.choose(random).map_or(Vec::new(), |part| {
            part.path().as_os_str().as_bytes().to_vec()
        }),
        4 | 5 => (0..random.random_range(1..4))
            .map(|_| random.random_range(b'a'..=b'z'))
            .collect(),
        6 => (0..random.random_range(0..3))
            .map(|_| random.random_range(b' '..=b'~'))
            .collect(),
        7 | 8 => word_of_data(input, random).unwrap_or_default(),
        9..11 => {
            let separator = pick(*b"=:,", random);
            let halves = [(); 2].map(|()| value(input, dictionary, random));
            halves.join(&separator)
        }
        _ => dictionary.word(random).to_vec(),
    }
}

/// A name that the input's own data holds, as for an option that selects by name.
fn word_of_data(input: &ProgramInput, random: &mut Random) -> Option<Vec<u8>> {
    let data = &input.parts[input.data_parts().choose(random)?].bytes;
    let words =
        data[..data.len().min(1024)].split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    Some(
        words
            .filter(|word| !word.is_empty())
            .choose(random)?
            .to_vec(),
    )
}

/// Gives one argument, or the value within it, other text.
fn change(input: &mut ProgramInput, position: usize, dictionary: &Dictionary, random: &mut Random) {
    let word = input.arguments[position].as_bytes();
    let kept = match word {
        [b'-', b'-', ..] => word
            .iter()
            .position(|&byte| byte == b'=')
            .map_or(word.len(), |at| at + 1),
        [b'-', _, ..] => 2,
        _ => 0,
    };
    let mut rest = word[kept..].to_vec();
    match random.random_range(0..4) {
        0 => rest = value(input, dictionary, random),
        1 => rest.extend(value(input, dictionary, random)),
        _ => bytes::mutate(&mut rest, dictionary, random),
    }
    let changed = [&word[..kept], &rest].concat();
    if is_harmless(&changed) {
        Arc::make_mut(&mut input.arguments)[position] = OsString::from_vec(changed);
    }
}
