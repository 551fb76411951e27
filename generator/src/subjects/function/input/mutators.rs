//! Mutates and crosses typed inputs.

use rand::{Rng, RngExt};

use super::draw::{draw_character, draw_length, pick};
use super::{Input, Leaf, Pointer, Scalar};
use crate::subjects::function::signature::{Field, Kind, Length, Signature};

/// The constants in the code of a function and of those that it calls.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vocabulary {
    pub integers: Vec<i64>,
    pub reals: Vec<f64>,
    /// Strings, and the characters that the code compares with.
    pub words: Vec<Vec<u8>>,
}

/// A buffer grows past this many bytes only by the rare mutation that repeats a piece.
const USUAL_BYTES: usize = 256;

impl Signature {
    /// Makes one change, and now and then a few.
    pub(crate) fn mutate(&self, input: &mut Input, vocabulary: &Vocabulary, random: &mut impl Rng) {
        for _ in 0..pick(&[1, 1, 1, 1, 1, 2, 2, 4], random) {
            let object = self.pick_object(input, random);
            let site = self.site_of(input, object);
            let share = if self.shapes[site.shape].is_byte() {
                12
            } else if site.length == Length::Free && !site.stated && site.usual == 0 {
                1
            } else {
                4
            };
            let resizes = site.minimum < site.maximum && random.random_ratio(share, 20);
            match self.pick_leaf(input, object, random).filter(|_| !resizes) {
                Some(leaf) => self.mutate_leaf(input, &leaf, vocabulary, random),
                None if object > 0 => self.edit_elements(input, object, vocabulary, random),
                None => {}
            }
        }
    }

    /// The paper's one-point mutation: one number is drawn afresh.
    pub(crate) fn redraw_one(&self, input: &mut Input, random: &mut impl Rng) {
        let leaves = self.leaves(input);
        if !leaves.is_empty() {
            let (leaf, known) = (pick(&leaves, random), input.object_count());
            self.draw_leaf(input, &leaf, random);
            self.fill_from(input, known, random);
        }
    }

    /// Each object is picked by how much there is to change in it, up to a point.
    fn pick_object(&self, input: &Input, random: &mut impl Rng) -> usize {
        let weight = |object| {
            let shape = self.shape_of(input, object);
            let numbers = shape.groups.len().saturating_sub(shape.pointers.len());
            let buffer = if shape.is_byte() { 64 } else { 0 };
            (8 * numbers * input.object(object).count + shape.pointers.len() + buffer).clamp(1, 128)
        };
        if input.object_count() == 1 {
            return 0;
        }
        let mut left = random.random_range(0..(0..input.object_count()).map(weight).sum::<usize>());
        let passed = |&object: &usize| {
            left.checked_sub(weight(object))
                .map(|rest| left = rest)
                .is_some()
        };
        (0..input.object_count()).take_while(passed).count()
    }

    fn pick_leaf(&self, input: &Input, object: usize, random: &mut impl Rng) -> Option<Leaf<'_>> {
        let (groups, count) = (
            &self.shape_of(input, object).groups,
            self.open_count(input, object),
        );
        if groups.is_empty() || count == 0 {
            return None;
        }
        let group = groups[below(groups.len(), random)].clone();
        Some(self.leaf(
            input,
            object,
            below(count, random),
            group.start + below(group.len(), random),
        ))
    }

    fn mutate_leaf(
        &self,
        input: &mut Input,
        leaf: &Leaf,
        vocabulary: &Vocabulary,
        random: &mut impl Rng,
    ) {
        let Some(scalar) = leaf.field.scalar() else {
            return self.mutate_pointer(input, leaf, random);
        };
        let old = input.get(leaf);
        let bits = match random.random_range(0..16) {
            0..=5 if leaf.field.is_length => scalar.of_real(draw_length(random) as f64),
            _ if leaf.field.is_length => {
                scalar.of_real(scalar.real(old) + pick(&[-2.0, -1.0, 1.0, 2.0], random))
            }
            0..=3 => self.draw_number(leaf, scalar, random),
            4..=8 => return self.relate(input, leaf, scalar, random),
            9 | 10 => from_vocabulary(scalar, old, vocabulary, random),
            _ if scalar.float => nudge_float(scalar, old, random),
            _ => nudge_integer(scalar, old, random),
        };
        if !leaf.field.is_length
            && input.bytes.len() <= 4 * USUAL_BYTES
            && random.random_ratio(1, 8)
        {
            self.set_twins(input, leaf, bits);
        }
        self.assign(input, leaf, bits);
    }

    /// Sets the other numbers of the same type and value as `leaf`, which a guard may hold equal to it.
    pub(crate) fn set_twins(&self, input: &mut Input, leaf: &Leaf, bits: u128) {
        let old = input.get(leaf);
        for object in 0..input.object_count() {
            let fields = self.shape_of(input, object).fields.iter().enumerate();
            let is_twin = |field: &Field| {
                field.scalar() == leaf.field.scalar()
                    && !field.is_length
                    && !field.in_union
                    && (object == 0 || field.path == leaf.field.path)
            };
            for (index, _) in fields.filter(|(_, field)| is_twin(field)) {
                for element in 0..self.open_count(input, object) {
                    let twin = self.leaf(input, object, element, index);
                    if twin.bit != leaf.bit && input.get(&twin) == old {
                        input.set(&twin, bits);
                    }
                }
            }
        }
    }

    /// Copies another number, or lands just beside it, or swaps with it: branches often compare inputs.
    fn relate(&self, input: &mut Input, leaf: &Leaf, scalar: &Scalar, random: &mut impl Rng) {
        let object = if random.random_ratio(3, 4) {
            leaf.object
        } else {
            self.pick_object(input, random)
        };
        let other = self
            .pick_leaf(input, object, random)
            .filter(|other| other.bit != leaf.bit);
        let Some((other, source)) = other.and_then(|other| Some((other, other.field.scalar()?)))
        else {
            let bits = self.draw_number(leaf, scalar, random);
            return self.assign(input, leaf, bits);
        };
        let (mine, theirs) = (input.get(leaf), input.get(&other));
        let copy = convert(source, theirs, scalar);
        let bits = match random.random_range(0..8) {
            0..=2 => copy,
            3 | 4 => scalar.of_rank(scalar.rank(copy).wrapping_add(pick(&[-1, 1], random))),
            5 => scalar.of_real(pick(&[-1.0, 2.0, 0.5], random) * source.real(theirs)),
            _ if other.field.is_length || other.field.in_union => copy,
            _ => {
                input.set(&other, convert(scalar, mine, source));
                copy
            }
        };
        self.assign(input, leaf, bits);
    }

    /// Makes a pointer NULL, or points it at a new object, at one that exists, or at a new node
    /// that leads on to the old one.
    fn mutate_pointer(&self, input: &mut Input, leaf: &Leaf, random: &mut impl Rng) {
        let (old, known) = (input.get(leaf), input.object_count());
        let Kind::Pointer(site) = leaf.field.kind else {
            if let Kind::Choice(words) = &leaf.field.kind {
                self.assign(input, leaf, pick(words, random).into());
            }
            return;
        };
        let shape = self.sites[site].shape;
        let alike: Vec<usize> = (1..known)
            .filter(|&object| self.site_of(input, object).shape == shape)
            .collect();
        match random.random_range(0..8) {
            0 if !self.sites[site].needed => input.set(leaf, 0),
            3 | 4 if !alike.is_empty() => {
                let copy = self.duplicate(input, pick(&alike, random), site, 3);
                return self.assign(input, leaf, copy.word().into());
            }
            1 | 2 if !alike.is_empty() => {
                let (object, exclusive) = (pick(&alike, random), self.sites[site].exclusive);
                // A link back to an earlier node makes a cycle, on which most code never ends.
                if object > leaf.object || random.random_ratio(1, 4) && !exclusive {
                    input.set(leaf, Pointer::To { object, element: 0 }.word().into());
                }
            }
            _ => {
                let count = self.sites[site].minimum.max(self.sites[site].usual)
                    + if self.sites[site].text {
                        draw_length(random)
                    } else {
                        0
                    };
                let pointer = self.allocate(input, site, count);
                input.set(leaf, pointer.word().into());
                if let Pointer::To { object, .. } = pointer {
                    self.fill(input, object, 0..self.open_count(input, object), random);
                    let onward = |next: &Leaf| matches!(next.field.kind, Kind::Pointer(next) if self.sites[next].shape == shape);
                    let links: Vec<Leaf> = self.pointers_in(input, object).filter(onward).collect();
                    if !links.is_empty() && matches!(Pointer::of(old as u64), Pointer::To { .. }) {
                        input.set(&pick(&links, random), old);
                    }
                }
            }
        }
        self.fill_from(input, known + 1, random);
    }

    /// Copies an object, and what it points to down to `depth`.
    fn duplicate(&self, input: &mut Input, original: usize, site: usize, depth: usize) -> Pointer {
        let pointer = self.allocate(input, site, input.object(original).count);
        let Pointer::To { object, .. } = pointer else {
            return pointer;
        };
        let length = self
            .bytes_of(input, object)
            .len()
            .min(self.bytes_of(input, original).len());
        let (from, to) = (input.object(original).start, input.object(object).start);
        input.bytes.copy_within(from..from + length, to);
        for leaf in self
            .pointers_in(input, object)
            .take(if depth > 0 { 16 } else { 0 })
            .collect::<Vec<_>>()
        {
            if let (
                Pointer::To {
                    object: next,
                    element: 0,
                },
                &Kind::Pointer(site),
                false,
            ) = (input.pointer(&leaf), &leaf.field.kind, leaf.field.in_union)
            {
                let copy = self.duplicate(input, next, site, depth - 1);
                input.set(&leaf, copy.word().into());
            }
        }
        pointer
    }

    /// Inserts, removes or repeats elements of a buffer.
    fn edit_elements(
        &self,
        input: &mut Input,
        object: usize,
        vocabulary: &Vocabulary,
        random: &mut impl Rng,
    ) {
        let (shape, count) = (self.shape_of(input, object), self.open_count(input, object));
        let at = pick(
            &[below(count + 1, random), below(count + 1, random), count],
            random,
        );
        let from = below(count + 1, random);
        let span =
            from..count.min(from + 1 + below(pick(&[1, 2, 4, 16, count + 1], random), random));
        let piece = |input: &Input| {
            self.bytes_of(input, object)[span.start * shape.size..span.end * shape.size].to_vec()
        };
        let room = count * shape.size < USUAL_BYTES;
        let (replaced, bytes) = match random.random_range(0..16) {
            0..=2 if count > 0 => (span, Vec::new()),
            3 if count > 0 => (from..count, Vec::new()),
            4 if random.random_ratio(1, 16) && shape.pointers.is_empty() && room => {
                let times = pick(&[8, 20, 40, 130, 400, 1100], random);
                (
                    at..at,
                    piece(input)
                        .repeat(times.min(8 * USUAL_BYTES / (span.len() * shape.size).max(1))),
                )
            }
            _ if !room => (span, Vec::new()),
            4..=6 if count > 0 => (pick(&[at, span.end], random)..0, piece(input)),
            7..=10 if shape.is_byte() => (at..at, draw_word(vocabulary, random)),
            11..=13 if shape.is_byte() => {
                let word = draw_word(vocabulary, random);
                (from..count.min(from + word.len()), word)
            }
            _ if shape.is_byte() => (at..at, vec![draw_character(random)]),
            _ => return self.insert_drawn(input, object, at, random),
        };
        self.splice(
            input,
            object,
            replaced.start..replaced.end.max(replaced.start),
            &bytes,
        );
    }

    fn insert_drawn(&self, input: &mut Input, object: usize, at: usize, random: &mut impl Rng) {
        let size = self.shape_of(input, object).size;
        let site = input.object(object).site;
        self.splice(input, object, at..at, &vec![0; size]);
        if object < input.object_count()
            && input.object(object).site == site
            && at < self.open_count(input, object)
        {
            let known = input.object_count();
            self.fill(input, object, at..at + 1, random);
            self.fill_from(input, known, random);
        }
    }

    /// One-point crossover: the numbers before a cut come from `first` and the rest from `second`.
    /// A buffer of free length that holds the cut takes any tail of its counterpart.
    pub(crate) fn crossover(&self, first: &Input, second: &Input, random: &mut impl Rng) -> Input {
        let mut child = first.clone();
        let matches = |object: usize| {
            object < second.object_count()
                && first.object(object).site == second.object(object).site
        };
        let object = self.pick_object(first, random);
        let Some(cut) = self.pick_leaf(first, object, random) else {
            return child;
        };
        let (site, shape) = (self.site_of(first, object), self.shape_of(first, object));
        if site.minimum < site.maximum && shape.is_byte() && matches(object) {
            let (count, theirs) = (
                self.open_count(first, object),
                self.open_count(second, object),
            );
            let from = below(theirs + 1, random);
            let (end, to) = pick(
                &[
                    (count, theirs),
                    (cut.element, from + below(theirs - from + 1, random)),
                ],
                random,
            );
            self.splice(
                &mut child,
                object,
                cut.element..end,
                &self.bytes_of(second, object)[from..to],
            );
            return child;
        }
        for object in (object..first.object_count()).filter(|&object| matches(object)) {
            let fields = self.shape_of(first, object).fields.len();
            for element in 0..self
                .open_count(first, object)
                .min(self.open_count(second, object))
            {
                for field in 0..fields {
                    let leaf = self.leaf(first, object, element, field);
                    if leaf.bit >= cut.bit
                        && leaf.field.scalar().is_some()
                        && !leaf.field.is_length
                        && !leaf.field.in_union
                    {
                        child.set(
                            &leaf,
                            second.get(&self.leaf(second, object, element, field)),
                        );
                    }
                }
            }
        }
        child
    }
}

fn below(limit: usize, random: &mut impl Rng) -> usize {
    if limit <= 1 {
        0
    } else {
        ((u64::from(random.next_u32()) * limit as u64) >> 32) as usize
    }
}

fn convert(from: &Scalar, bits: u128, to: &Scalar) -> u128 {
    match (from.float, to.float) {
        (false, _) => to.of_integer(from.integer(bits)),
        (true, true) if from.width == to.width => to.conform(bits),
        (true, _) => to.of_real(from.real(bits)),
    }
}

fn from_vocabulary(
    scalar: &Scalar,
    old: u128,
    vocabulary: &Vocabulary,
    random: &mut impl Rng,
) -> u128 {
    let step = pick(&[0, 0, -1, 1], random);
    if scalar.float && !vocabulary.reals.is_empty() && random.random_bool(0.5) {
        let value = pick(&vocabulary.reals, random) * pick(&[1.0, 1.0, -1.0], random);
        return scalar.of_rank(scalar.rank(scalar.of_real(value)) + step);
    }
    if vocabulary.integers.is_empty() {
        return scalar.of_integer(step);
    }
    let constant = i128::from(pick(&vocabulary.integers, random)) + step;
    // Numerical code tests a float's exponent, or its upper word, as an integer.
    let sign = old & !(scalar.mask() >> 1);
    match (scalar.float, scalar.width, random.random_range(0..4)) {
        (true, 64, 0) => {
            scalar.conform(sign | (constant as u128 & 0x7ff) << 52 | old & ((1 << 52) - 1))
        }
        (true, 64, 1 | 2) => scalar.conform(sign | u128::from(constant as u32) << 32),
        (true, 32, 0..=2) => scalar.conform(sign | u128::from(constant as u32)),
        (false, _, 0) => scalar.conform(old ^ constant as u128),
        _ => scalar.of_integer(constant),
    }
}

fn nudge_integer(scalar: &Scalar, old: u128, random: &mut impl Rng) -> u128 {
    let (value, (low, high)) = (scalar.integer(old), scalar.bounds());
    let span = 128 - high.abs_diff(low).leading_zeros().max(1) as usize;
    let sign = pick(&[-1, 1], random);
    match random.random_range(0..8) {
        0..=2 => scalar.of_integer(value.wrapping_add(sign * random.random_range(1..=4))),
        3 | 4 => scalar.of_integer(value.wrapping_add(sign << below(span, random))),
        5 | 6 => scalar.conform(old ^ 1 << below(span, random)),
        _ => scalar.of_integer(pick(
            &[value.wrapping_neg(), value / 2, value.wrapping_mul(2)],
            random,
        )),
    }
}

fn nudge_float(scalar: &Scalar, old: u128, random: &mut impl Rng) -> u128 {
    let (value, width) = (scalar.real(old), usize::from(scalar.width));
    let sign = pick(&[-1, 1], random);
    match random.random_range(0..10) {
        0 | 1 => scalar.of_rank(scalar.rank(old) + (sign << below(width - 2, random))),
        2 => scalar.conform(old ^ 1 << below(width, random)),
        3 => scalar.conform(old & u128::MAX << below(width - 8, random)),
        4 => scalar.of_real(-value),
        5 => scalar.of_real(value.round() + pick(&[0.0, 0.5, 1.0], random)),
        6 | 7 => scalar.of_real(value * 2f64.powi(sign as i32 * (1 << below(10, random)))),
        _ => scalar.of_real(
            value + sign as f64 * random.random::<f64>() * 2f64.powi(random.random_range(-8..8)),
        ),
    }
}

/// A word of the vocabulary, or a number written out.
fn draw_word(vocabulary: &Vocabulary, random: &mut impl Rng) -> Vec<u8> {
    match random.random_range(0..8) {
        0 if !vocabulary.integers.is_empty() => {
            let value =
                pick(&vocabulary.integers, random).saturating_add(pick(&[0, 0, -1, 1], random));
            match random.random_range(0..3) {
                0 => format!("{value:x}").into_bytes(),
                _ => value.to_string().into_bytes(),
            }
        }
        2.. if !vocabulary.words.is_empty() => {
            vocabulary.words[below(vocabulary.words.len(), random)].clone()
        }
        _ => (random.next_u64() >> below(64, random))
            .to_string()
            .into_bytes(),
    }
}
