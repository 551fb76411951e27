//! SSE's floating-point arithmetic, comparisons and conversions.

use iced_x86::{EncodingKind, Mnemonic};

use super::flags::unordered;
use super::{Bus, Execution, Flags};
use crate::term::{FloatOp, Format, Term, Terms};

#[derive(Clone, Copy)]
enum Operation {
    Plain(FloatOp),
    Minimum,
    Maximum,
    /// Gives a mask, by the predicate that the immediate selects.
    Compare,
    /// To an integer, in the direction that the immediate selects.
    Round,
}

/// Each operation's instructions: on one float, one double, packed floats and packed doubles.
const FAMILIES: [(Operation, [Mnemonic; 4]); 9] = {
    use Mnemonic::*;
    [
        (Operation::Plain(FloatOp::Add), [Addss, Addsd, Addps, Addpd]),
        (Operation::Plain(FloatOp::Sub), [Subss, Subsd, Subps, Subpd]),
        (Operation::Plain(FloatOp::Mul), [Mulss, Mulsd, Mulps, Mulpd]),
        (Operation::Plain(FloatOp::Div), [Divss, Divsd, Divps, Divpd]),
        (
            Operation::Plain(FloatOp::Sqrt),
            [Sqrtss, Sqrtsd, Sqrtps, Sqrtpd],
        ),
        (Operation::Minimum, [Minss, Minsd, Minps, Minpd]),
        (Operation::Maximum, [Maxss, Maxsd, Maxps, Maxpd]),
        (Operation::Compare, [Cmpss, Cmpsd, Cmpps, Cmppd]),
        (Operation::Round, [Roundss, Roundsd, Roundps, Roundpd]),
    ]
};

#[rustfmt::skip]
const OTHERS: [Mnemonic; 10] = {
    use Mnemonic::*;
    [
        Ucomiss, Comiss, Ucomisd, Comisd, Cvtss2sd, Cvtsd2ss, Cvtsi2ss, Cvtsi2sd, Cvttss2si,
        Cvttsd2si,
    ]
};

impl Operation {
    fn apply(self, terms: &Terms, a: Term, b: Term, selector: usize) -> Term {
        let test = |op, a, b| terms.float(op, a, b, 1);
        match self {
            Operation::Plain(FloatOp::Sqrt) => terms.float(FloatOp::Sqrt, b, b, b.width()),
            Operation::Plain(op) => terms.float(op, a, b, a.width()),
            Operation::Minimum => terms.ite(test(FloatOp::Lt, a, b), a, b),
            Operation::Maximum => terms.ite(test(FloatOp::Lt, b, a), a, b),
            Operation::Compare => {
                let holds = match [FloatOp::Eq, FloatOp::Lt, FloatOp::Le].get(selector % 4) {
                    Some(&op) => test(op, a, b),
                    None => unordered(terms, a, b),
                };
                let holds = if selector & 4 == 0 {
                    holds
                } else {
                    terms.not(holds)
                };
                // AVX's further predicates give the other answer for NaNs.
                let is_other = if selector & 8 == 0 {
                    Term::FALSE
                } else {
                    unordered(terms, a, b)
                };
                terms.sext(terms.xor(holds, is_other), a.width())
            }
            Operation::Round => round(terms, b, if selector & 4 == 0 { selector & 3 } else { 0 }),
        }
    }
}

/// To nearest, downwards, upwards or towards zero.
fn round(terms: &Terms, value: Term, direction: usize) -> Term {
    let (width, format) = (value.width(), Format::of(value.width()));
    let apply = |op, a, b| terms.float(op, a, b, width);
    let is_below = |a, b| terms.float(FloatOp::Lt, a, b, 1);
    let (sign, size) = (
        terms.and(value, value.like(format.sign())),
        terms.and(value, value.like(format.sign() - 1)),
    );
    // From here on all numbers are integers, so adding it rounds.
    let limit = value.like(format.encode((1u64 << format.fraction) as f64));
    let (nearest, one) = (
        apply(FloatOp::Sub, apply(FloatOp::Add, size, limit), limit),
        value.like(format.encode(1.0)),
    );
    let inwards = || {
        terms.ite(
            is_below(size, nearest),
            apply(FloatOp::Sub, nearest, one),
            nearest,
        )
    };
    let outwards = || {
        terms.ite(
            is_below(nearest, size),
            apply(FloatOp::Add, nearest, one),
            nearest,
        )
    };
    let whole = match direction {
        0 => nearest,
        1 => terms.ite(terms.sign(value), outwards(), inwards()),
        2 => terms.ite(terms.sign(value), inwards(), outwards()),
        _ => inwards(),
    };
    terms.ite(
        is_below(size, limit),
        terms.or(whole, sign),
        apply(FloatOp::Add, value, value.like(0)),
    )
}

impl<B: Bus> Execution<'_, B> {
    pub(super) fn sse_float(&mut self) -> Option<()> {
        use Mnemonic::*;
        let terms = self.terms;
        let convert = |op, value, width| terms.float(op, value, Term::FALSE, width);
        let mnemonic = self.mnemonic;
        let mut modelled = FAMILIES.iter().flat_map(|family| &family.1).chain(&OTHERS);
        (modelled.any(|&form| form == mnemonic) && self.bus.has_default_float_mode())
            .then_some(())?;
        let width = if matches!(mnemonic, Ucomiss | Comiss | Cvtss2sd | Cvtsi2ss | Cvttss2si) {
            32
        } else {
            64
        };
        match mnemonic {
            Ucomiss | Comiss | Ucomisd | Comisd => {
                self.cpu.flags = Flags::Floats(self.scalar(0, width), self.scalar(1, width))
            }
            Cvtss2sd | Cvtsd2ss => {
                let value = convert(FloatOp::Convert, self.scalar(1, width), 96 - width);
                self.set_scalar(value);
            }
            Cvtsi2ss | Cvtsi2sd => {
                let value = convert(FloatOp::FromSigned, self.read(1), width);
                self.set_scalar(value);
            }
            Cvttss2si | Cvttsd2si => {
                let value = convert(FloatOp::ToSigned, self.scalar(1, width), self.width(0));
                self.write(0, value);
            }
            _ => self.float_family()?,
        }
        Some(())
    }

    fn float_family(&mut self) -> Option<()> {
        let (terms, mnemonic) = (self.terms, self.mnemonic);
        let selector = self.selector()
            & if self.instruction.encoding() == EncodingKind::VEX {
                15
            } else {
                7
            };
        let find = |&(operation, forms): &(Operation, [Mnemonic; 4])| {
            Some((operation, forms.iter().position(|&form| form == mnemonic)?))
        };
        let (operation, form) = FAMILIES.iter().find_map(find)?;
        let width = [32, 64][form % 2];
        if form < 2 {
            let result = operation.apply(
                terms,
                self.scalar(0, width),
                self.scalar(1, width),
                selector,
            );
            self.set_scalar(result);
        } else {
            let (a, b) = (self.lanes(0, width), self.lanes(1, width));
            self.set_lanes(
                a.into_iter()
                    .zip(b)
                    .map(|(a, b)| operation.apply(terms, a, b, selector)),
            );
        }
        Some(())
    }
}
