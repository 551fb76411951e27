//! Offers simpler inputs, so that tests use small, readable values where any would do.

use super::{Input, Leaf, Pointer, Range, Scalar};
use crate::function::signature::{Role, Signature};
use crate::function::types::Type;

/// In a longer buffer, only this many numbers at either end are simplified one by one.
const MAX_LEAVES: usize = 128;

impl Signature {
    /// Inputs that are strictly simpler than `input`, the boldest changes first.
    pub fn simpler<'s>(&'s self, input: &'s Input) -> impl Iterator<Item = Input> + 's {
        let leaves = self.leaves(input);
        let near_an_end = |leaf: &Leaf| leaf.element < MAX_LEAVES || leaf.element + 8 > input.object(leaf.object).count;
        let singles: Vec<Leaf> = leaves.iter().copied().filter(near_an_end).collect();
        let bold = [self.all_plain(input, &leaves, |_| true), self.ranked(input, &leaves)];
        let whole_objects = (0..input.object_count()).map(move |object| self.all_plain(input, &leaves, |leaf| leaf.object == object));
        let complexity = self.complexity(input);
        let cuts = (1..input.object_count()).flat_map(move |object| self.shortened(input, object));
        let pointers = (0..input.object_count()).flat_map(move |object| self.pointers_in(input, object));
        let nulls = pointers.flat_map(move |leaf| self.unlinked(input, leaf));
        let wide = bold.into_iter().chain(nulls).chain(cuts).chain(whole_objects);
        let narrow = singles.into_iter().flat_map(move |leaf| {
            self.simpler_values(&leaf, input.get(&leaf)).into_iter().map(move |bits| {
                let mut simpler = input.clone();
                self.assign(&mut simpler, &leaf, bits);
                simpler
            })
        });
        wide.chain(narrow).filter(move |simpler| simpler != input && self.complexity(simpler) < complexity - 1e-6)
    }

    /// About how much there is to read in a test of this input.
    pub fn complexity(&self, input: &Input) -> f64 {
        let leaves = self.leaves(input);
        let elements: usize = (1..input.object_count()).map(|object| input.object(object).count + 4).sum();
        20.0 * elements as f64 + leaves.iter().map(|leaf| self.cost(leaf, input.get(leaf))).sum::<f64>()
    }

    fn is_letter(&self, leaf: &Leaf) -> bool {
        self.types.is_char(leaf.field.ty) && leaf.field.width() == 8
    }

    fn initial_bits(&self, leaf: &Leaf) -> Option<u128> {
        (leaf.object == 0 && matches!(self.root_at(leaf.bit).role, Role::Global(_)))
            .then(|| super::read_bits(&self.initial, leaf.bit, leaf.field.width()))
    }

    fn cost(&self, leaf: &Leaf, bits: u128) -> f64 {
        let changed_global = match self.initial_bits(leaf) {
            Some(initial) if initial == bits => return 0.0,
            Some(_) => 40.0,
            None => 0.0,
        };
        let Some(scalar) = leaf.field.scalar() else {
            return changed_global + if bits == 0 { 0.0 } else { 10.0 };
        };
        let value = scalar.real(bits);
        changed_global + match self.types.bare(leaf.field.ty) {
            Type::Enum(enumeration) => {
                let position = enumeration.members.iter().position(|member| member.1 == scalar.integer(bits));
                position.map_or(20.0 + number_cost(value), |position| (position as f64).ln_1p())
            }
            _ if self.is_letter(leaf) => match bits as u8 {
                b'a' => 0.0,
                0 | b'0' => 1.0,
                b'1' => 1.5,
                letter if letter.is_ascii_alphanumeric() => 2.0,
                b' '..=b'~' => 3.0,
                _ => 6.0,
            },
            _ if scalar.width == 80 && scalar.of_real(value) != bits => 100.0,
            _ => number_cost(if scalar.width == 32 && scalar.float { shortest_float(value) } else { value }),
        }
    }

    fn plainest(&self, leaf: &Leaf, scalar: &Scalar) -> u128 {
        let usual = scalar.of_integer(if self.is_letter(leaf) { b'a'.into() } else { 0 });
        self.initial_bits(leaf).unwrap_or(usual)
    }

    fn all_plain(&self, input: &Input, leaves: &[Leaf], chosen: impl Fn(&Leaf) -> bool) -> Input {
        let mut plain = input.clone();
        for leaf in leaves.iter().filter(|leaf| chosen(leaf) && !leaf.field.is_length && !leaf.field.in_union) {
            if let Some(scalar) = leaf.field.scalar() {
                plain.set(leaf, self.plainest(leaf, scalar));
            }
        }
        self.normalise(&mut plain);
        plain
    }

    /// Replaces each number by its rank, which keeps every comparison among them and with zero.
    fn ranked(&self, input: &Input, leaves: &[Leaf]) -> Input {
        let ranked = |leaf: &&Leaf| !leaf.field.is_length && !leaf.field.in_union && !self.is_letter(leaf) && self.initial_bits(leaf).is_none();
        let numbers = || leaves.iter().filter(ranked).filter_map(|leaf| Some((leaf, leaf.field.scalar()?)));
        let mut values: Vec<f64> = numbers().map(|(leaf, scalar)| scalar.real(input.get(leaf))).chain([0.0]).collect();
        values.retain(|value| !value.is_nan());
        values.sort_by(f64::total_cmp);
        values.dedup();
        let rank = |value: f64| values.partition_point(|&other| other < value) as f64;
        let mut simpler = input.clone();
        for (leaf, scalar) in numbers() {
            simpler.set(leaf, scalar.of_real(rank(scalar.real(input.get(leaf))) - rank(0.0)));
        }
        simpler
    }

    /// The pointer as NULL, then led past its object to each that comes next in a list or a tree.
    fn unlinked(&self, input: &Input, leaf: Leaf) -> Vec<Input> {
        let mut words = vec![self.initial_bits(&leaf).unwrap_or(0)];
        match input.pointer(&leaf) {
            Pointer::To { object, .. } if object < input.object_count() => {
                words.extend(self.pointers_in(input, object).map(|next| input.get(&next)).filter(|&word| word != 0).take(4));
            }
            _ if words[0] == input.get(&leaf) => words.clear(),
            _ => {}
        }
        let with = |word| {
            let mut simpler = input.clone();
            self.assign(&mut simpler, &leaf, word);
            simpler
        };
        words.into_iter().map(with).collect()
    }

    /// The object without its halves, its quarters and so on.
    fn shortened<'s>(&'s self, input: &'s Input, object: usize) -> impl Iterator<Item = Input> + 's {
        let (site, count) = (self.site_of(input, object), self.open_count(input, object));
        let spare = input.object(object).count.saturating_sub(site.minimum).min(count);
        let lengths = std::iter::successors(Some(spare), |&length| (length > 1).then_some(length.div_ceil(2)));
        let spans = lengths.filter(|&length| length > 0).flat_map(move |length| {
            let step = if length < 4 { 1 } else { length };
            (0..=count - length).rev().step_by(step).take(64).map(move |start| start..start + length)
        });
        spans.map(move |span| {
            let mut shorter = input.clone();
            self.splice(&mut shorter, object, span, &[]);
            shorter
        })
    }

    fn simpler_values(&self, leaf: &Leaf, bits: u128) -> Vec<u128> {
        let Some(scalar) = leaf.field.scalar() else { return Vec::new() };
        let cost = self.cost(leaf, bits);
        if cost == 0.0 {
            return Vec::new();
        }
        let value = scalar.real(bits);
        let mut values = vec![self.plainest(leaf, scalar)];
        let mut reals = match self.types.bare(leaf.field.ty) {
            Type::Enum(enumeration) => enumeration.members.iter().take(4).map(|member| member.1 as f64).collect(),
            _ if self.is_letter(leaf) => b"01bA -".map(f64::from).to_vec(),
            _ => vec![1.0, 2.0, -1.0, 3.0, 10.0, 100.0, 1000.0, value.abs(), value.trunc()],
        };
        if value.is_finite() && !self.is_letter(leaf) {
            let places = if scalar.float { 0..16 } else { 0..3 };
            reals.extend([value.abs().sqrt().copysign(value), value / 10.0, value / 2.0].map(|less| rounded(less, 0)));
            reals.extend(places.map(|places| rounded(value, places)));
            reals.extend([value / 2.0, value - value.signum()].into_iter().filter(|_| value.abs() < 100.0));
            if let Some(Range::Integer(_, high)) = scalar.range {
                reals.push(high as f64);
            }
        }
        values.extend(reals.into_iter().map(|real| scalar.of_real(real)));
        values.retain(|&other| self.cost(leaf, other) < cost);
        values.sort_by(|&a, &b| self.cost(leaf, a).total_cmp(&self.cost(leaf, b)));
        values.dedup();
        values
    }
}

/// `value` with one significant digit and `places` more.
fn rounded(value: f64, places: usize) -> f64 {
    format!("{value:.places$e}").parse().unwrap_or(value)
}

/// The double with the fewest digits that rounds to the same float.
fn shortest_float(value: f64) -> f64 {
    (value as f32).to_string().parse().unwrap_or(value)
}

/// Grows with the significant digits and with the distance of the magnitude from one.
fn number_cost(value: f64) -> f64 {
    let sign = if value.is_sign_negative() { 0.9 } else { 0.0 };
    sign + match value.abs() {
        0.0 => 0.0,
        magnitude if !magnitude.is_finite() => 30.0,
        magnitude if magnitude < 10.0 && magnitude.fract() == 0.0 => 1.0 + magnitude.ln(),
        magnitude => {
            let digits = format!("{magnitude:e}").bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit).count();
            2.5 + 2.0 * (digits - 1) as f64 + 3.0 * magnitude.log10().abs().ln_1p()
        }
    }
}
