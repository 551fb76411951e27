//! Draws inputs at random, knowing only their types.

use pathlode_binary::dwarf::Type;
use rand::{Rng, RngExt};

use super::{Input, Leaf, Pointer, Range, Scalar};
use crate::subjects::function::signature::{Kind, Length, Role, Signature};

/// Objects stop pointing to new ones once an input has about this many.
const USUAL_OBJECTS: usize = 10;
/// Of a global array, only so many elements are drawn.
const USUAL_ELEMENTS: usize = 16;

impl Signature {
    pub(crate) fn random(&self, random: &mut impl Rng) -> Input {
        let mut input = self.plain_input();
        let keeps_globals = self.has_globals() && random.random_bool(0.5);
        for group in &self.shapes[0].groups {
            let is_global = matches!(
                self.root_at(self.shapes[0].fields[group.start].bit).role,
                Role::Global(_)
            );
            let count = match is_global {
                true if keeps_globals || random.random_bool(0.5) => 0,
                true => USUAL_ELEMENTS,
                false => group.len(),
            };
            for field in group.clone().take(count) {
                let leaf = self.leaf(&input, 0, 0, field);
                self.draw_leaf(&mut input, &leaf, random);
            }
        }
        self.fill_from(&mut input, 1, random);
        input
    }

    fn has_globals(&self) -> bool {
        self.roots
            .iter()
            .any(|root| matches!(root.role, Role::Global(_)))
    }

    /// Draws the contents of the objects from `first` on, and of those that they come to point to.
    pub(super) fn fill_from(&self, input: &mut Input, first: usize, random: &mut impl Rng) {
        let mut object = first;
        while object < input.object_count() {
            self.fill(input, object, 0..self.open_count(input, object), random);
            object += 1;
        }
        if !self.shapes[0].pointers.is_empty() {
            self.normalise(input);
        }
    }

    /// Draws some elements of an object. New objects are left for [`Self::fill_from`].
    pub(super) fn fill(
        &self,
        input: &mut Input,
        object: usize,
        elements: std::ops::Range<usize>,
        random: &mut impl Rng,
    ) {
        let shape = self.shape_of(input, object);
        if shape.is_byte() && !shape.ranged {
            let start = input.object(object).start;
            let site = self.site_of(input, object);
            let is_text = site.text || self.types.is_char(shape.ty);
            let bytes = &mut input.bytes[start + elements.start..start + elements.end];
            draw_bytes(bytes, is_text, random);
            if let Some(last) = bytes
                .last_mut()
                .filter(|_| is_text && site.stated && random.random_bool(0.5))
            {
                *last = 0;
            }
            return;
        }
        // Counts, indices and codes are small throughout, which chance alone would not give.
        let small =
            (elements.len() > 2 && random.random_ratio(1, 3)).then(|| pick(&[2, 4, 8, 16], random));
        for element in elements {
            for field in 0..shape.fields.len() {
                let leaf = self.leaf(input, object, element, field);
                if let Some((scalar, limit)) = leaf
                    .field
                    .scalar()
                    .filter(|scalar| scalar.range.is_none() && shape.fields.len() == 1)
                    .zip(small)
                {
                    input.set(&leaf, scalar.of_integer(random.random_range(0..limit)));
                } else if !leaf.field.in_union || random.random_bool(0.5) {
                    self.draw_leaf(input, &leaf, random);
                }
            }
        }
    }

    pub(super) fn draw_leaf(&self, input: &mut Input, leaf: &Leaf, random: &mut impl Rng) {
        let bits = match &leaf.field.kind {
            // The pointer before it has set it already, unless that is NULL.
            Kind::Number(_)
                if leaf.field.is_length
                    && input.get(leaf) != 0
                    && leaf.field.scalar().is_some_and(|s| s.range.is_none()) =>
            {
                return;
            }
            Kind::Number(scalar) if leaf.field.is_length && scalar.range.is_none() => {
                scalar.of_integer(random.random_range(-1..4).max(scalar.bounds().0))
            }
            Kind::Number(scalar) => self.draw_number(leaf, scalar, random),
            Kind::Choice(_) if input.pointer(leaf) == Pointer::Initial => return,
            Kind::Choice(words) => pick(words, random).into(),
            Kind::Pointer(site) => self.draw_pointer(input, leaf, *site, random).word().into(),
        };
        input.set(leaf, bits);
    }

    fn draw_pointer(
        &self,
        input: &mut Input,
        leaf: &Leaf,
        index: usize,
        random: &mut impl Rng,
    ) -> Pointer {
        let site = &self.sites[index];
        let present = input.pointer(leaf);
        let crowded =
            random.random_range(0..USUAL_OBJECTS) < input.object_count() && leaf.object > 0;
        if matches!(site.length, Length::EndOf(_))
            || site.minimum == site.maximum && matches!(present, Pointer::To { .. })
        {
            return present;
        }
        if site.nullable && (crowded || random.random_ratio(1, if site.needed { 200 } else { 12 }))
        {
            return Pointer::Null;
        }
        let is_array = site.text || site.stated || site.length != Length::Free;
        let mut count =
            site.minimum.max(site.usual) + if is_array { draw_length(random) } else { 0 };
        if let Length::Field(field) = site.length {
            let length = self.leaf(input, leaf.object, leaf.element, field);
            if let Some(scalar) = length.field.scalar() {
                let bits = match scalar.range {
                    _ if input.get(&length) != 0 && scalar.range.is_none() => input.get(&length),
                    Some(_) => draw_integer(scalar, random),
                    None => scalar.of_real(count as f64),
                };
                input.set(&length, bits);
                count = scalar.real(bits) as usize + usize::from(site.text);
            }
        }
        self.allocate(input, index, count)
    }

    pub(super) fn draw_number(&self, leaf: &Leaf, scalar: &Scalar, random: &mut impl Rng) -> u128 {
        match self.types.bare(leaf.field.ty) {
            Type::Enum(enumeration)
                if !enumeration.members.is_empty() && random.random_ratio(9, 10) =>
            {
                scalar.of_integer(
                    enumeration.members[random.random_range(0..enumeration.members.len())].1,
                )
            }
            _ if scalar.float => draw_float(scalar, random),
            _ if scalar.width == 8 && scalar.range.is_none() && random.random_bool(0.5) => {
                draw_character(random).into()
            }
            _ => draw_integer(scalar, random),
        }
    }
}

pub(super) fn pick<T: Copy>(items: &[T], random: &mut impl Rng) -> T {
    items[random.random_range(0..items.len())]
}

/// Mostly a few, now and then some dozens.
pub(super) fn draw_length(random: &mut impl Rng) -> usize {
    let limit = pick(&[3, 6, 6, 10, 10, 18, 18, 66], random);
    random.random_range(0..limit)
}

/// Uniform within a stated range. Otherwise small, extreme, or of any magnitude.
fn draw_integer(scalar: &Scalar, random: &mut impl Rng) -> u128 {
    let (low, high) = scalar.bounds();
    let signed = |value: i128, negative: bool| {
        if negative && scalar.signed {
            -value
        } else {
            value
        }
    };
    let word = random.next_u64();
    let (choice, negative, rest) = (word & 7, word & 0x18 == 0, (word >> 8) as u32);
    scalar.of_integer(match choice {
        _ if scalar.range.is_some() || scalar.width < 8 => {
            match i64::try_from(low).ok().zip(i64::try_from(high).ok()) {
                Some((low, high)) => random.random_range(low..=high).into(),
                None => random.random_range(low..=high),
            }
        }
        0..=2 => signed((rest % 10).into(), negative),
        3 => signed((rest % 256).into(), negative),
        4 => pick(
            &[low, high, low + 1, high - 1, high / 2, high / 2 + 1, -1, 0],
            random,
        ),
        5 | 6 => signed(
            ((random.random::<u128>() & scalar.mask()) >> (1 + rest % u32::from(scalar.width - 1)))
                as i128,
            negative,
        ),
        _ => random.random(),
    })
}

fn draw_float(scalar: &Scalar, random: &mut impl Rng) -> u128 {
    let sign = if random.random_ratio(1, 3) { -1.0 } else { 1.0 };
    if let Some(Range::Real(low, high)) = scalar.range
        && (high - low).is_finite()
    {
        return scalar.of_real(low + (high - low) * random.random::<f64>());
    }
    let (least, most) = match scalar.width {
        32 => (f32::MIN_POSITIVE.into(), f32::MAX.into()),
        _ => (f64::MIN_POSITIVE, f64::MAX),
    };
    let magnitude = match random.random_range(0..8) {
        0 | 1 => f64::from(random.random_range(0..20)) / 2.0,
        2 | 3 => 10.0 * random.random::<f64>(),
        4 | 5 => (1.0 + random.random::<f64>()) * 2f64.powi(random.random_range(-64..64)),
        6 => pick(
            &[
                0.0,
                1.0,
                f64::INFINITY,
                f64::NAN,
                least,
                least / 1024.0,
                most,
            ],
            random,
        ),
        _ => return scalar.conform(random.random()),
    };
    scalar.of_real(sign * magnitude)
}

pub(super) fn draw_character(random: &mut impl Rng) -> u8 {
    match random.random_range(0..16) {
        0..=3 => random.random_range(b'0'..=b'9'),
        4..=7 => random.random_range(b'a'..=b'z'),
        8 => pick(b" \t\n", random),
        9 => random.random(),
        _ => random.random_range(b' '..=b'~'),
    }
}

fn draw_bytes(bytes: &mut [u8], is_text: bool, random: &mut impl Rng) {
    match random.random_range(0..4) {
        0 if is_text => bytes.fill_with(|| random.random_range(b'0'..=b'9')),
        1 | 2 if !is_text => random.fill_bytes(bytes),
        _ => bytes.fill_with(|| draw_character(random)),
    }
}
