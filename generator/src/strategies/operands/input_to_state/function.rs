//! Finds operands among the typed values and the buffers of a function's input.

use super::{InputToState, MAX_PLACES};
use crate::model::Comparison;
use crate::subjects::function::input::{Input, Leaf, Scalar};
use crate::subjects::function::signature::Signature;

/// The shifts and widths of the parts of a double, and of a float, that numerical code tests.
const DOUBLE_PARTS: [(u32, u32); 7] = [
    (32, 32),
    (32, 31),
    (52, 11),
    (52, 12),
    (0, 32),
    (0, 64),
    (0, 63),
];
const FLOAT_PARTS: [(u32, u32); 4] = [(0, 32), (0, 31), (23, 8), (23, 9)];

pub(crate) struct InFunction<'a> {
    signature: &'a Signature,
    input: &'a Input,
    /// The numbers that are not bytes of a buffer.
    numbers: Vec<(Leaf<'a>, Scalar)>,
    /// The objects that are strings or raw buffers.
    buffers: Vec<usize>,
    pub candidates: Vec<Input>,
}

impl<'a> InFunction<'a> {
    pub(crate) fn new(signature: &'a Signature, input: &'a Input) -> Self {
        let is_buffer = |object: usize| object > 0 && signature.shape_of(input, object).is_byte();
        let leaves = signature
            .leaves(input)
            .into_iter()
            .filter(|leaf| !is_buffer(leaf.object));
        Self {
            numbers: leaves
                .filter_map(|leaf| Some((leaf, *leaf.field.scalar()?)))
                .collect(),
            buffers: (0..input.object_count())
                .filter(|&object| is_buffer(object))
                .collect(),
            candidates: Vec::new(),
            signature,
            input,
        }
    }

    fn assign(&mut self, leaf: &Leaf, bits: u128) {
        if self.input.get(leaf) != bits {
            let mut input = self.input.clone();
            self.signature.assign(&mut input, leaf, bits);
            self.candidates.push(input);
        }
    }

    pub(crate) fn integer(&mut self, seen: u64, wanted: u64, bytes: u32) {
        let mask = u64::MAX >> (64 - 8 * bytes);
        let extend = |value: u64| (value << (64 - 8 * bytes)) as i64 >> (64 - 8 * bytes);
        let mut found = 0;
        for index in 0..self.numbers.len() {
            let (leaf, scalar) = self.numbers[index];
            let bits = self.input.get(&leaf);
            if scalar.float {
                self.part_of_float(&leaf, &scalar, seen & mask, wanted & mask);
            } else if scalar.integer(bits) as u64 & mask == seen & mask && found < 2 * MAX_PLACES {
                found += 1;
                let bits = scalar.of_integer(extend(wanted).into());
                self.assign(&leaf, bits);
                if found == 2 && !leaf.field.is_length && !leaf.field.in_union {
                    let mut together = self.input.clone();
                    self.signature.set_twins(&mut together, &leaf, bits);
                    together.set(&leaf, bits);
                    self.candidates.push(together);
                }
            }
        }
        let is_byte = |value: u64| (-128..256).contains(&extend(value));
        let needed = if is_byte(seen) && is_byte(wanted) {
            1
        } else {
            (((seen | wanted) & mask).max(1).ilog2() as usize / 8 + 1).next_power_of_two()
        };
        let to = &wanted.to_le_bytes()[..needed];
        self.replace(&seen.to_le_bytes()[..needed], to, false);
        if needed > 1 {
            let [from, to] = [seen, wanted].map(u64::to_be_bytes);
            self.replace(&from[8 - needed..], &to[8 - needed..], false);
        }
        if seen & mask == 0 && needed == 1 {
            self.append(to);
        }
        if bytes >= 4 {
            let digits = extend(wanted).to_string();
            self.replace(extend(seen).to_string().as_bytes(), digits.as_bytes(), true);
            if seen & mask == 0 && needed > 1 {
                self.append(digits.as_bytes());
            }
        }
    }

    fn part_of_float(&mut self, leaf: &Leaf, scalar: &Scalar, seen: u64, wanted: u64) {
        let bits = self.input.get(leaf);
        let parts: &[(u32, u32)] = match scalar.width {
            32 => &FLOAT_PARTS,
            64 => &DOUBLE_PARTS,
            _ => &[(64, 15), (64, 16), (0, 64)],
        };
        for &(shift, width) in parts {
            let mask = (1u128 << width) - 1;
            if bits >> shift & mask == u128::from(seen) && u128::from(wanted) <= mask {
                let bits = bits & !(mask << shift) | u128::from(wanted) << shift;
                self.assign(leaf, scalar.conform(bits));
                self.assign(leaf, scalar.conform(bits >> shift << shift));
            }
        }
    }

    fn real(&mut self, seen: f64, wanted: f64, side: i64) {
        for index in 0..self.numbers.len() {
            let (leaf, scalar) = self.numbers[index];
            let value = scalar.real(self.input.get(&leaf));
            if value.abs() == seen.abs() {
                let bits = scalar.of_real(if value == seen { wanted } else { -wanted });
                self.assign(
                    &leaf,
                    scalar.of_rank(scalar.rank(bits).wrapping_add(side.into())),
                );
            }
        }
        if side == 0 {
            self.replace(
                seen.to_string().as_bytes(),
                format!("{wanted:?}").as_bytes(),
                true,
            );
        }
    }

    /// Overwrites `seen` where it starts an array of characters in a struct or a global.
    fn in_arrays(&mut self, seen: &[u8], wanted: &[u8]) {
        for (start, (leaf, _)) in self
            .numbers
            .iter()
            .enumerate()
            .filter(|(_, (leaf, scalar))| scalar.width == 8 && leaf.field.path.ends_with("[0]"))
        {
            if self.input.bytes[leaf.bit / 8..].starts_with(seen) {
                let mut input = self.input.clone();
                let row =
                    self.numbers[start..]
                        .iter()
                        .enumerate()
                        .take_while(|(index, (next, _))| {
                            next.field.path.ends_with(&format!("[{index}]"))
                        });
                for ((_, (next, scalar)), &byte) in row.zip(wanted.iter().chain(&[0])) {
                    input.set(next, scalar.conform(byte.into()));
                }
                self.candidates.push(input);
            }
        }
    }

    /// In a buffer that can grow, `resize` lets the two differ in length.
    fn replace(&mut self, seen: &[u8], wanted: &[u8], resize: bool) {
        for object in self.buffers.clone() {
            let site = self.signature.site_of(self.input, object);
            let count = self.signature.open_count(self.input, object);
            let windows = self.signature.bytes_of(self.input, object)[..count]
                .windows(seen.len())
                .enumerate();
            let places: Vec<usize> = windows
                .filter(|(_, window)| *window == seen && seen != wanted)
                .map(|(start, _)| start)
                .collect();
            // The last place is where a parser is most likely to have stopped.
            let (first, rest) = places.split_at(places.len().min(MAX_PLACES / 2));
            for &start in first.iter().chain(rest.iter().rev().take(MAX_PLACES / 2)) {
                let end = if resize && site.minimum < site.maximum {
                    start + seen.len()
                } else {
                    count.min(start + wanted.len())
                };
                self.splice(object, start..end, wanted);
            }
        }
    }

    fn append(&mut self, bytes: &[u8]) {
        for object in self.buffers.clone() {
            let count = self.signature.open_count(self.input, object);
            self.splice(object, count..count, bytes);
        }
    }

    fn splice(&mut self, object: usize, elements: std::ops::Range<usize>, bytes: &[u8]) {
        let mut input = self.input.clone();
        self.signature.splice(&mut input, object, elements, bytes);
        self.candidates.push(input);
    }
}

impl InputToState for InFunction<'_> {
    fn integers(&mut self, _: &Comparison, pairs: &[(u64, u64)], offsets: &[i64], bytes: u8) {
        // An equality that holds is to be broken.
        let holds = offsets.len() == 1 && pairs[0].0 == pairs[0].1;
        for &offset in if holds { &[0, 1] } else { offsets } {
            for &(seen, other) in pairs {
                self.integer(seen, other.wrapping_add_signed(offset), bytes.into());
            }
        }
    }

    fn floats(&mut self, _: &Comparison, pairs: [(f64, f64); 2], offsets: &[i64]) {
        for &offset in offsets {
            for (seen, other) in pairs {
                self.real(seen, other, offset);
            }
        }
    }

    fn text(&mut self, seen: &[u8], wanted: &[u8]) {
        let before = self.candidates.len();
        if seen.is_empty() {
            return self.append(wanted);
        }
        self.replace(seen, wanted, true);
        self.in_arrays(seen, wanted);
        if self.candidates.len() > before || seen.len() != wanted.len() {
            return;
        }
        // The text was transformed on its way, perhaps byte by byte.
        let ways: [fn(u8, u8, u8) -> u8; 2] = [
            |byte, from, to| byte.wrapping_add(to).wrapping_sub(from),
            |byte, from, to| byte ^ from ^ to,
        ];
        for object in self.buffers.clone() {
            let bytes = &self.signature.bytes_of(self.input, object)
                [..self.signature.open_count(self.input, object)];
            for (start, window) in bytes.windows(seen.len()).enumerate().take(MAX_PLACES) {
                for way in ways {
                    let undone: Vec<u8> = (0..seen.len())
                        .map(|index| way(window[index], seen[index], wanted[index]))
                        .collect();
                    self.splice(object, start..start + seen.len(), &undone);
                }
            }
        }
    }
}
