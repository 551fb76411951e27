//! Circuits for integer operations. A word's least significant bit comes first.

use super::circuit::{Bit, Circuit};

pub(super) type Word = Vec<Bit>;

pub(super) fn constant(value: u64, width: usize) -> Word {
    (0..width)
        .map(|bit| Bit::constant(bit < 64 && value >> bit & 1 == 1))
        .collect()
}

pub(super) fn inverted(word: &[Bit]) -> Word {
    word.iter().map(|&bit| !bit).collect()
}

/// The word extended or cut to `width`.
pub(super) fn extended(word: &[Bit], width: usize, is_signed: bool) -> Word {
    let fill = if is_signed {
        word[word.len() - 1]
    } else {
        Bit::FALSE
    };
    (0..width)
        .map(|bit| word.get(bit).copied().unwrap_or(fill))
        .collect()
}

impl Circuit {
    pub(super) fn zip(
        &mut self,
        a: &[Bit],
        b: &[Bit],
        gate: fn(&mut Circuit, Bit, Bit) -> Bit,
    ) -> Word {
        a.iter().zip(b).map(|(&a, &b)| gate(self, a, b)).collect()
    }

    pub(super) fn any(&mut self, word: &[Bit]) -> Bit {
        word.iter().fold(Bit::FALSE, |any, &bit| self.or(any, bit))
    }

    pub(super) fn choose(&mut self, condition: Bit, then: &[Bit], otherwise: &[Bit]) -> Word {
        then.iter()
            .zip(otherwise)
            .map(|(&a, &b)| self.choice(condition, a, b))
            .collect()
    }

    pub(super) fn equal(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        let differences = self.zip(a, b, Circuit::xor);
        !self.any(&differences)
    }

    pub(super) fn less(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        a.iter()
            .zip(b)
            .fold(Bit::FALSE, |less, (&a, &b)| self.majority(!a, b, less))
    }

    pub(super) fn less_signed(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        let top = a.len() - 1;
        let less = self.less(&a[..top], &b[..top]);
        self.majority(a[top], !b[top], less)
    }

    /// The sum and the carry out.
    pub(super) fn add_with_carry(&mut self, a: &[Bit], b: &[Bit], mut carry: Bit) -> (Word, Bit) {
        let add = |(&a, &b): (&Bit, &Bit)| {
            let half = self.xor(a, b);
            let sum = self.xor(half, carry);
            carry = self.majority(a, b, carry);
            sum
        };
        (a.iter().zip(b).map(add).collect(), carry)
    }

    pub(super) fn add(&mut self, a: &[Bit], b: &[Bit]) -> Word {
        self.add_with_carry(a, b, Bit::FALSE).0
    }

    pub(super) fn subtract(&mut self, a: &[Bit], b: &[Bit]) -> Word {
        self.add_with_carry(a, &inverted(b), Bit::TRUE).0
    }

    pub(super) fn negate_if(&mut self, condition: Bit, word: &[Bit]) -> Word {
        let flipped: Word = word.iter().map(|&bit| self.xor(bit, condition)).collect();
        self.add_with_carry(&flipped, &constant(0, word.len()), condition)
            .0
    }

    pub(super) fn multiply(&mut self, a: &[Bit], b: &[Bit]) -> Word {
        let width = a.len();
        let mut product = constant(0, width);
        // A run of ones in a constant factor takes one subtraction and one addition.
        let mut in_run = false;
        for (shift, &bit) in b.iter().enumerate() {
            let row: Word = a[..width - shift]
                .iter()
                .map(|&digit| self.and(digit, bit.negated_if(in_run)))
                .collect();
            let continues = b.get(shift + 1).is_none_or(|&next| next == Bit::TRUE)
                && b[shift..].iter().all(|bit| bit.is_constant());
            let changes_run = bit.is_constant() && (bit == Bit::TRUE) != in_run;
            let upper = if changes_run && continues {
                in_run = true;
                self.subtract(&product[shift..], &row)
            } else {
                in_run &= !changes_run;
                self.add(&product[shift..], &row)
            };
            product[shift..].copy_from_slice(&upper);
        }
        product
    }

    /// The quotient and the remainder, by long division.
    pub(super) fn divide(&mut self, a: &[Bit], b: &[Bit]) -> (Word, Word) {
        let width = a.len();
        // A remainder needs no more bits than a divisor that cannot be zero.
        let significant = b
            .iter()
            .rposition(|&bit| bit != Bit::FALSE)
            .map_or(width, |top| top + 1);
        let kept = if b.contains(&Bit::TRUE) {
            significant
        } else {
            width
        };
        let minus_divisor = inverted(&extended(&b[..kept], kept + 1, false));
        let (mut quotient, mut remainder) = (constant(0, width), constant(0, kept));
        for index in (0..width).rev() {
            remainder.insert(0, a[index]);
            let (difference, fits) = self.add_with_carry(&remainder, &minus_divisor, Bit::TRUE);
            quotient[index] = fits;
            remainder = self.choose(fits, &difference[..kept], &remainder);
        }
        (quotient, extended(&remainder, width, false))
    }

    pub(super) fn divide_signed(&mut self, a: &[Bit], b: &[Bit]) -> (Word, Word) {
        let (sign_a, sign_b) = (a[a.len() - 1], b[b.len() - 1]);
        let (a, b) = (self.negate_if(sign_a, a), self.negate_if(sign_b, b));
        let (quotient, remainder) = self.divide(&a, &b);
        let signs_differ = self.xor(sign_a, sign_b);
        (
            self.negate_if(signs_differ, &quotient),
            self.negate_if(sign_a, &remainder),
        )
    }

    pub(super) fn shift_left(&mut self, word: &[Bit], count: &[Bit]) -> Word {
        let reversed: Word = word.iter().rev().copied().collect();
        self.shift_right(&reversed, count, Bit::FALSE)
            .0
            .into_iter()
            .rev()
            .collect()
    }

    /// The shifted word, and whether a 1 was shifted out.
    pub(super) fn shift_right(&mut self, word: &[Bit], count: &[Bit], fill: Bit) -> (Word, Bit) {
        let stages = count.len().min(word.len().ilog2() as usize + 1);
        let overlong = self.any(&count[stages..]);
        let steps = (0..stages)
            .map(|stage| (count[stage], 1 << stage))
            .chain([(overlong, word.len())]);
        let (mut word, mut lost) = (word.to_vec(), Bit::FALSE);
        for (wanted, distance) in steps {
            let shifted: Word = (0..word.len())
                .map(|bit| word.get(bit + distance).copied().unwrap_or(fill))
                .collect();
            let dropped = self.any(&word[..distance]);
            let dropped = self.and(dropped, wanted);
            lost = self.or(lost, dropped);
            word = self.choose(wanted, &shifted, &word);
        }
        (word, lost)
    }

    pub(super) fn lookup(&mut self, table: &[u64], index: &[Bit], width: usize) -> Word {
        let zero = constant(0, width);
        let mut rows: Vec<Word> = table.iter().map(|&entry| constant(entry, width)).collect();
        for &bit in index {
            rows = rows
                .chunks(2)
                .map(|pair| self.choose(bit, pair.get(1).unwrap_or(&zero), &pair[0]))
                .collect();
        }
        rows.swap_remove(0)
    }
}
