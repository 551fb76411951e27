//! SSE's floating-point arithmetic, comparisons and conversions.

use iced_x86::Mnemonic;

use super::flags::unordered;
use super::{Bus, Execution, Flags};
use crate::term::{FloatOp, Term, Terms};

#[derive(Clone, Copy)]
enum Operation {
    Plain(FloatOp),
    Minimum,
    Maximum,
    /// Gives a mask, by the predicate that the immediate selects.
    Compare,
}

/// Each operation's instructions: on one float, one double, packed floats and packed doubles.
const FAMILIES: [(Operation, [Mnemonic; 4]); 8] = {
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
    ]
};

#[rustfmt::skip]
const OTHERS: [Mnemonic; 16] = {
    use Mnemonic::*;
    [
        Ucomiss, Comiss, Ucomisd, Comisd, Cvtss2sd, Cvtsd2ss, Cvtsi2ss, Cvtsi2sd, Cvttss2si,
        Cvttsd2si, Cvtps2pd, Cvtpd2ps, Cvtdq2ps, Cvtdq2pd, Cvttps2dq, Cvttpd2dq,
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
                terms.sext(
                    if selector & 4 == 0 {
                        holds
                    } else {
                        terms.not(holds)
                    },
                    a.width(),
                )
            }
        }
    }
}

impl<B: Bus> Execution<'_, B> {
    pub(super) fn sse_float(&mut self) -> Option<()> {
        use Mnemonic::*;
        let terms = self.terms;
        let convert = |op, value, width| terms.float(op, value, Term::FALSE, width);
        let mnemonic = self.instruction.mnemonic();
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
            Cvtps2pd => self.convert_lanes(FloatOp::Convert, 32, 64),
            Cvtpd2ps => self.convert_lanes(FloatOp::Convert, 64, 32),
            Cvtdq2ps => self.convert_lanes(FloatOp::FromSigned, 32, 32),
            Cvtdq2pd => self.convert_lanes(FloatOp::FromSigned, 32, 64),
            Cvttps2dq => self.convert_lanes(FloatOp::ToSigned, 32, 32),
            Cvttpd2dq => self.convert_lanes(FloatOp::ToSigned, 64, 32),
            _ => self.float_family()?,
        }
        Some(())
    }

    fn convert_lanes(&mut self, op: FloatOp, from: u8, to: u8) {
        let (terms, lanes) = (self.terms, self.lanes(1, from));
        self.set_lanes(
            lanes
                .into_iter()
                .take(128 / usize::from(to))
                .map(|lane| terms.float(op, lane, Term::FALSE, to)),
        );
    }

    fn float_family(&mut self) -> Option<()> {
        let (terms, mnemonic, selector) =
            (self.terms, self.instruction.mnemonic(), self.selector());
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
