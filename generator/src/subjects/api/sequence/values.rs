//! Draws and changes the arguments that are no objects.

use std::sync::Arc;

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::compose::Composer;
use super::{MAX_BYTES, Sequence, Value};
use crate::Random;
use crate::subjects::api::interface::{Data, Flavour, Hint, Number, Output, Parameter, Role};
use crate::subjects::bytes::{mutate, pick};

const MODES: [&str; 8] = ["r", "rb", "w", "wb", "a", "r+", "w9", "w0"];
const WORDS: [&str; 8] = ["", "a", "a", "b", "key", "1", "-2.5", "hello world"];
const SMALL: [i128; 12] = [0, 0, 1, 1, 2, 3, 4, 5, 8, 9, 15, -1];
const LARGE: [i128; 14] = [
    16, 31, 32, 64, 100, 127, 255, 256, 1000, 4096, 65536, -2, -15, -100,
];
const REALS: [f64; 14] = [
    0.0,
    1.0,
    -1.0,
    0.5,
    2.5,
    0.1,
    100.0,
    1e-7,
    1e10,
    -1e10,
    1e300,
    -0.0,
    f64::INFINITY,
    f64::NAN,
];

fn number(number: &Number, random: &mut Random) -> u64 {
    let (scalar, constant) = (
        &number.scalar,
        number.constants.choose(random).map(|it| it.1),
    );
    let (low, high) = scalar.bounds();
    let value = match (number.hint, constant, random.random_range(0..16)) {
        _ if scalar.float => return scalar.of_real(pick(REALS, random)) as u64,
        _ if scalar.range.is_some() || scalar.width == 1 => random.random_range(low..=high),
        (Hint::Flags, _, 0..4) => 0,
        (Hint::Flags, Some(_), 4..14) => number
            .constants
            .iter()
            .filter(|_| random.random_ratio(1, 3))
            .fold(0, |all, it| all | it.1),
        (Hint::Flags, ..) => {
            pick(SMALL, random).abs() | 1 << random.random_range(0..scalar.width.min(18))
        }
        (Hint::Enumerator, Some(constant), _) | (Hint::Choice, Some(constant), 0..12) => constant,
        (Hint::Character, _, 0..14) => {
            pick([b'a', b',', b'"', b' ', b'\n', b'0', b';', 0], random).into()
        }
        (Hint::Index, _, 0..14) => pick([0, 0, 0, 1, 1, 2, 3], random),
        (Hint::Size, _, 0..14) => pick([0, 1, 2, 4, 8, 16, 64, 256, 1024], random),
        (.., 0..8) => pick(SMALL, random),
        (.., 8..12) => random.random_range(0..16),
        (.., 12..15) => pick(LARGE, random),
        _ => pick([low, high, high / 2], random),
    };
    scalar.of_integer(value) as u64
}

impl Composer {
    pub(super) fn value(
        &self,
        sequence: &Sequence,
        parameter: &Parameter,
        random: &mut Random,
    ) -> Value {
        match &parameter.role {
            _ if self.allows_null(parameter, random) => Value::Null,
            Role::Number(it) => Value::number(number(it, random), it.bytes()),
            Role::Cell(yields, _) => match &yields.output {
                Output::Number(it) if random.random_ratio(1, 4) => {
                    Value::number(number(it, random), it.bytes())
                }
                Output::Number(it) => Value::number(0, it.bytes()),
                _ => Value::Implied,
            },
            Role::Callback(id) => match &self.api.callbacks[*id] {
                it if it.reads && random.random_ratio(3, 4) => self.bytes(sequence, random),
                it => Value::number(
                    random.random_range(0..it.variants.len()) as u64
                        * u64::from(random.random_ratio(1, 3)),
                    1,
                ),
            },
            Role::Data(data) => self.data(sequence, data, random),
            _ => Value::Implied,
        }
    }

    fn data(&self, sequence: &Sequence, data: &Data, random: &mut Random) -> Value {
        match (data.flavour, &data.number) {
            (Flavour::Mode, _) => Value::bytes(pick(MODES, random)),
            (Flavour::Path, _) if random.random_ratio(1, 3) => {
                Value::Room(random.random_ratio(1, 6).into())
            }
            _ if data.is_writable
                && random.random_bool(if data.is_output { 0.8 } else { 0.1 })
                && data.is_sized =>
            {
                Value::Room(
                    pick([0, 1, 2, 5, 16, 64, 64, 256, 256, 1024, 4096], random) * data.unit(),
                )
            }
            (_, Some(element)) => {
                let numbers =
                    (0..random.random_range(0..6)).map(|_| number(element, random).to_le_bytes());
                Value::bytes(Vec::from_iter(
                    numbers.flat_map(|it| it.into_iter().take(data.unit())),
                ))
            }
            _ => self.bytes(sequence, random),
        }
    }

    /// A key is found only if another call has used it.
    fn bytes(&self, sequence: &Sequence, random: &mut Random) -> Value {
        let own = || {
            sequence
                .values()
                .map(|it| it.2)
                .filter(|it| matches!(it, Value::Bytes(_)))
        };
        let drawn = match random.random_range(0..16) {
            0..4 => own().choose(random).cloned(),
            4..7 => self.samples.items.choose(random).cloned().map(Value::Bytes),
            7..9 => Some(Value::bytes(self.dictionary.word(random))),
            9..11 => {
                let mut bytes = Vec::new();
                mutate::mutate(&mut bytes, &self.dictionary, random);
                bytes.truncate(MAX_BYTES);
                Some(Value::bytes(bytes))
            }
            _ => None,
        };
        drawn.unwrap_or_else(|| Value::bytes(pick(WORDS, random)))
    }

    pub(super) fn change_bytes(&self, bytes: &mut Arc<Vec<u8>>, random: &mut Random) {
        let bytes = Arc::make_mut(bytes);
        match self
            .samples
            .items
            .choose(random)
            .filter(|_| random.random_ratio(1, 12))
        {
            Some(sample) => *bytes = mutate::splice(bytes, sample, random),
            None => mutate::mutate(bytes, &self.dictionary, random),
        }
        bytes.truncate(MAX_BYTES);
    }

    /// A step from `old`, or any other.
    pub(super) fn changed(
        &self,
        sequence: &Sequence,
        parameter: &Parameter,
        old: &Value,
        random: &mut Random,
    ) -> Value {
        match (old, &parameter.role) {
            (Value::Number(..), Role::Number(it))
                if random.random_ratio(1, 3) && !it.scalar.float =>
            {
                let bits = match it.hint {
                    Hint::Flags => {
                        old.bits() ^ it.constants.choose(random).map_or(1, |it| it.1 as u64)
                    }
                    _ => old
                        .bits()
                        .wrapping_add_signed(pick([-1, 1, -1, 1, 2, 7, -8, 16], random)),
                };
                Value::number(bits, it.bytes())
            }
            (&Value::Room(room), Role::Data(it))
                if it.flavour == Flavour::Plain && random.random() =>
            {
                Value::Room(random.random_range(0..=(2 * room + 4).min(MAX_BYTES)))
            }
            _ => self.value(sequence, parameter, random),
        }
    }
}
