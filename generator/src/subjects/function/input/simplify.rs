//! Offers simpler inputs, so that tests use small, readable values where any would do.

use std::sync::Arc;

use pathlode_binary::dwarf::Type;

use super::{Input, Leaf, Pointer, Range, Scalar};
use crate::subjects::function::signature::{Role, Signature};

/// In a longer buffer, only the elements near its ends are simplified one by one.
const MAX_ELEMENTS: usize = 96;

/// One way to simplify. A leaf is given by its object, its element and its field.
#[derive(Clone, Copy)]
enum Move {
    /// All the numbers from one bit of the input up to another.
    Plain(usize, usize),
    Rank,
    Unlink(usize, usize, usize),
    Shorten(usize),
    Value(usize, usize, usize),
}

impl Signature {
    /// Inputs that are strictly simpler than `input`, the boldest changes first.
    pub(crate) fn simpler(self: Arc<Self>, input: Input) -> impl Iterator<Item = Input> {
        let complexity = self.complexity(&input);
        self.moves(&input).into_iter().flat_map(move |step| {
            let mut candidates = self.apply(&input, step);
            let is_sure = matches!(step, Move::Value(object, element, field) if {
                let field = self.leaf(&input, object, element, field).field;
                !field.is_length && !field.in_union
            });
            candidates.retain(|other| {
                is_sure || *other != input && self.complexity(other) < complexity - 1e-6
            });
            candidates
        })
    }

    fn moves(&self, input: &Input) -> Vec<Move> {
        let (mut unlinks, mut values) = (Vec::new(), Vec::new());
        for object in 0..input.object_count() {
            let (fields, count) = (
                &self.shape_of(input, object).fields,
                self.open_count(input, object),
            );
            for element in (0..count)
                .filter(|&element| element < MAX_ELEMENTS || element + MAX_ELEMENTS / 4 > count)
            {
                for (index, field) in fields.iter().enumerate() {
                    let leaf = self.leaf(input, object, element, index);
                    match field.scalar() {
                        Some(_) if self.cost(&leaf, input.get(&leaf)) == 0.0 => {}
                        Some(_) => values.push(Move::Value(object, element, index)),
                        None => unlinks.push(Move::Unlink(object, element, index)),
                    }
                }
            }
        }
        let objects = 1..input.object_count();
        let bold = [Move::Plain(0, usize::MAX), Move::Rank]
            .into_iter()
            .chain(unlinks);
        let whole = objects.map(Move::Shorten).chain(self.stretches(input));
        bold.chain(whole).chain(values).collect()
    }

    /// Each root and each object, then halves, quarters and so on of the numbers that are not plain.
    fn stretches(&self, input: &Input) -> Vec<Move> {
        let leaves = self.leaves(input);
        let is_odd = |leaf: &&Leaf| {
            leaf.field
                .scalar()
                .is_some_and(|scalar| input.get(leaf) != self.plainest(leaf, scalar))
        };
        let odd: Vec<&Leaf> = leaves.iter().filter(is_odd).collect();
        let holder = |leaf: &Leaf| {
            (
                leaf.object,
                if leaf.object == 0 {
                    self.root_at(leaf.bit).offset
                } else {
                    0
                },
            )
        };
        let lengths = std::iter::successors(Some(odd.len() / 2), |length| Some(length / 2))
            .take(5)
            .filter(|&length| length > 3);
        let runs = odd
            .chunk_by(|a, b| holder(a) == holder(b))
            .chain(lengths.flat_map(|length| odd.chunks(length)));
        runs.filter(|run| run.len() > 1)
            .map(|run| Move::Plain(run[0].bit, run[run.len() - 1].bit + 1))
            .collect()
    }

    fn apply(&self, input: &Input, step: Move) -> Vec<Input> {
        match step {
            Move::Plain(start, end) => {
                vec![self.all_plain(input, &self.leaves(input), |leaf| {
                    (start..end).contains(&leaf.bit)
                })]
            }
            Move::Rank => vec![self.ranked(input, &self.leaves(input))],
            Move::Unlink(object, element, field) => {
                self.unlinked(input, self.leaf(input, object, element, field))
            }
            Move::Shorten(object) => self.shortened(input, object).collect(),
            Move::Value(object, element, field) => {
                let leaf = self.leaf(input, object, element, field);
                let with = |bits| {
                    let mut simpler = input.clone();
                    self.assign(&mut simpler, &leaf, bits);
                    simpler
                };
                self.simpler_values(&leaf, input.get(&leaf))
                    .into_iter()
                    .map(with)
                    .collect()
            }
        }
    }

    /// About how much there is to read in a test of this input.
    pub(crate) fn complexity(&self, input: &Input) -> f64 {
        let leaves = self.leaves(input);
        let elements: usize = (1..input.object_count())
            .map(|object| input.object(object).count + 4)
            .sum();
        20.0 * elements as f64
            + leaves
                .iter()
                .map(|leaf| self.cost(leaf, input.get(leaf)))
                .sum::<f64>()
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
        changed_global
            + match self.types.bare(leaf.field.ty) {
                Type::Enum(enumeration) => {
                    let position = enumeration
                        .members
                        .iter()
                        .position(|member| member.1 == scalar.integer(bits));
                    position.map_or(20.0 + number_cost(value), |position| {
                        (position as f64).ln_1p()
                    })
                }
                _ if self.is_letter(leaf) => match bits as u8 {
                    0 => 0.0,
                    b'a' => 0.5,
                    b'0' => 1.0,
                    b'1' => 1.5,
                    letter if letter.is_ascii_alphanumeric() => 2.0,
                    b' '..=b'~' => 3.0,
                    _ => 6.0,
                },
                _ if scalar.width == 80 && scalar.of_real(value) != bits => 100.0,
                _ => number_cost(if scalar.width == 32 && scalar.float {
                    shortest_float(value)
                } else {
                    value
                }),
            }
    }

    fn plainest(&self, leaf: &Leaf, scalar: &Scalar) -> u128 {
        self.initial_bits(leaf).unwrap_or(scalar.of_integer(0))
    }

    fn all_plain(&self, input: &Input, leaves: &[Leaf], chosen: impl Fn(&Leaf) -> bool) -> Input {
        let mut plain = input.clone();
        for leaf in leaves
            .iter()
            .filter(|leaf| chosen(leaf) && !leaf.field.is_length && !leaf.field.in_union)
        {
            if let Some(scalar) = leaf.field.scalar() {
                plain.set(leaf, self.plainest(leaf, scalar));
            }
        }
        self.normalise(&mut plain);
        plain
    }

    /// Replaces each number by its rank, which keeps every comparison among them and with zero.
    fn ranked(&self, input: &Input, leaves: &[Leaf]) -> Input {
        let ranked = |leaf: &&Leaf| {
            !leaf.field.is_length
                && !leaf.field.in_union
                && !self.is_letter(leaf)
                && self.initial_bits(leaf).is_none()
        };
        let numbers = || {
            leaves
                .iter()
                .filter(ranked)
                .filter_map(|leaf| Some((leaf, leaf.field.scalar()?)))
        };
        let mut values: Vec<f64> = numbers()
            .map(|(leaf, scalar)| scalar.real(input.get(leaf)))
            .chain([0.0])
            .collect();
        values.retain(|value| !value.is_nan());
        values.sort_by(f64::total_cmp);
        values.dedup();
        let rank = |value: f64| values.partition_point(|&other| other < value) as f64;
        let mut simpler = input.clone();
        for (leaf, scalar) in numbers() {
            simpler.set(
                leaf,
                scalar.of_real(rank(scalar.real(input.get(leaf))) - rank(0.0)),
            );
        }
        simpler
    }

    /// The pointer as NULL, then led past its object to each that comes next in a list or a tree.
    fn unlinked(&self, input: &Input, leaf: Leaf) -> Vec<Input> {
        let mut words = vec![self.initial_bits(&leaf).unwrap_or(0)];
        match input.pointer(&leaf) {
            Pointer::To { object, .. } if object < input.object_count() => {
                words.extend(
                    self.pointers_in(input, object)
                        .map(|next| input.get(&next))
                        .filter(|&word| word != 0)
                        .take(4),
                );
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
    fn shortened<'s>(
        &'s self,
        input: &'s Input,
        object: usize,
    ) -> impl Iterator<Item = Input> + 's {
        let (site, count) = (self.site_of(input, object), self.open_count(input, object));
        let spare = input
            .object(object)
            .count
            .saturating_sub(site.minimum)
            .min(count);
        let lengths = std::iter::successors(Some(spare), |&length| {
            (length > 1).then_some(length.div_ceil(2))
        });
        let spans = lengths
            .filter(|&length| length > 0)
            .flat_map(move |length| {
                let step = if length < 4 { 1 } else { length };
                (0..=count - length)
                    .rev()
                    .step_by(step)
                    .take(if count > 256 { 4 } else { 64 })
                    .map(move |start| start..start + length)
            });
        spans.map(move |span| {
            let mut shorter = input.clone();
            self.splice(&mut shorter, object, span, &[]);
            shorter
        })
    }

    fn simpler_values(&self, leaf: &Leaf, bits: u128) -> Vec<u128> {
        let Some(scalar) = leaf.field.scalar() else {
            return Vec::new();
        };
        let cost = self.cost(leaf, bits);
        if cost == 0.0 {
            return Vec::new();
        }
        let value = scalar.real(bits);
        let mut values = vec![self.plainest(leaf, scalar)];
        let mut reals = match self.types.bare(leaf.field.ty) {
            Type::Enum(enumeration) => enumeration
                .members
                .iter()
                .take(4)
                .map(|member| member.1 as f64)
                .collect(),
            _ if self.is_letter(leaf) => b"a01bA -".map(f64::from).to_vec(),
            _ => vec![
                1.0,
                2.0,
                -1.0,
                3.0,
                10.0,
                100.0,
                1000.0,
                value.abs(),
                value.trunc(),
            ],
        };
        if value.is_finite() && !self.is_letter(leaf) {
            let places = if scalar.float { 0..16 } else { 0..3 };
            reals.extend(
                [
                    value.abs().sqrt().copysign(value),
                    value / 10.0,
                    value / 2.0,
                ]
                .map(|less| rounded(less, 0)),
            );
            reals.extend(places.map(|places| rounded(value, places)));
            reals.extend(
                [value / 2.0, value - value.signum()]
                    .into_iter()
                    .filter(|_| value.abs() < 100.0),
            );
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
            let digits = format!("{magnitude:e}")
                .bytes()
                .take_while(|&byte| byte != b'e')
                .filter(u8::is_ascii_digit)
                .count();
            2.5 + 2.0 * (digits - 1) as f64 + 3.0 * magnitude.log10().abs().ln_1p()
        }
    }
}
