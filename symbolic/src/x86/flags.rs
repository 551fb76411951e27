//! The status flags, kept as the operation that set them until a condition asks for them.

use iced_x86::ConditionCode;

use crate::term::{FloatOp, Term, Terms};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flags {
    Difference(Term, Term),
    Sum(Term, Term),
    /// Zero, sign and parity describe `result`. `None` is a flag that the manual leaves undefined.
    Result {
        result: Term,
        carry: Option<Term>,
        overflow: Option<Term>,
    },
    Floats(Term, Term),
    /// By [`Flag`].
    Each([Option<Term>; 5]),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flag {
    Carry,
    Parity,
    Zero,
    Sign,
    Overflow,
}

/// Each flag with its bit in RFLAGS.
const POSITIONS: [(Flag, u8); 5] = [
    (Flag::Carry, 0),
    (Flag::Parity, 2),
    (Flag::Zero, 6),
    (Flag::Sign, 7),
    (Flag::Overflow, 11),
];

impl Flags {
    pub(crate) const UNKNOWN: Flags = Flags::Each([None; 5]);

    pub(super) fn logical(result: Term) -> Flags {
        Flags::Result {
            result,
            carry: Some(Term::FALSE),
            overflow: Some(Term::FALSE),
        }
    }

    pub(super) fn only(known: &[(Flag, Option<Term>)]) -> Flags {
        Flags::Each(POSITIONS.map(|(flag, _)| {
            known
                .iter()
                .find(|entry| entry.0 == flag)
                .and_then(|entry| entry.1)
        }))
    }

    pub(crate) fn from_register(rflags: u64) -> Flags {
        Flags::Each(POSITIONS.map(|(_, bit)| Some(Term::constant(rflags >> bit, 1))))
    }

    /// `rflags` with each defined flag set to its sample value.
    pub(crate) fn to_register(self, terms: &Terms, rflags: u64) -> u64 {
        POSITIONS
            .iter()
            .fold(rflags, |rflags, &(flag, bit)| match self.get(terms, flag) {
                Some(value) => rflags & !(1 << bit) | terms.sample(value) << bit,
                None => rflags,
            })
    }

    pub(super) fn get(self, terms: &Terms, flag: Flag) -> Option<Term> {
        let overflows =
            |a, b, result| terms.sign(terms.and(terms.xor(a, result), terms.xor(b, result)));
        let result = match (self, flag) {
            (Flags::Each(flags), _) => return flags[flag as usize],
            (Flags::Floats(a, b), _) => return Some(float_flag(terms, a, b, flag)),
            (Flags::Result { carry, .. }, Flag::Carry) => return carry,
            (Flags::Result { overflow, .. }, Flag::Overflow) => return overflow,
            (Flags::Difference(a, b), Flag::Carry) => return Some(terms.ult(a, b)),
            (Flags::Difference(a, b), Flag::Zero) => return Some(terms.eq(a, b)),
            (Flags::Difference(a, b), Flag::Overflow) => {
                return Some(overflows(a, terms.not(b), terms.sub(a, b)));
            }
            (Flags::Sum(a, b), Flag::Carry) => return Some(terms.ult(terms.not(b), a)),
            (Flags::Sum(a, b), Flag::Overflow) => return Some(overflows(a, b, terms.add(a, b))),
            (Flags::Difference(a, b), _) => terms.sub(a, b),
            (Flags::Sum(a, b), _) => terms.add(a, b),
            (Flags::Result { result, .. }, _) => result,
        };
        Some(match flag {
            Flag::Zero => terms.is_zero(result),
            Flag::Sign => terms.slt(result, result.like(0)),
            _ => (0..8).fold(Term::TRUE, |even, bit| {
                terms.xor(even, terms.bit(result, bit))
            }),
        })
    }

    /// The condition, unless it reads an undefined flag.
    pub(crate) fn condition(self, terms: &Terms, code: ConditionCode) -> Option<Term> {
        use ConditionCode as Code;
        let get = |flag| self.get(terms, flag);
        let not = |code| Some(terms.not(self.condition(terms, code)?));
        match (code, self) {
            (Code::None, _) => Some(Term::TRUE),
            (Code::be, Flags::Difference(a, b)) => Some(terms.ule(a, b)),
            (Code::l, Flags::Difference(a, b)) => Some(terms.slt(a, b)),
            (Code::le, Flags::Difference(a, b)) => Some(terms.sle(a, b)),
            (
                Code::le,
                Flags::Result {
                    result,
                    overflow: Some(Term::FALSE),
                    ..
                },
            ) => Some(terms.sle(result, result.like(0))),
            (Code::be, Flags::Floats(a, b)) => Some(terms.not(terms.float(FloatOp::Lt, b, a, 1))),
            (Code::o, _) => get(Flag::Overflow),
            (Code::b, _) => get(Flag::Carry),
            (Code::e, _) => get(Flag::Zero),
            (Code::s, _) => get(Flag::Sign),
            (Code::p, _) => get(Flag::Parity),
            (Code::be, _) => Some(terms.or(get(Flag::Carry)?, get(Flag::Zero)?)),
            (Code::l, _) => Some(terms.xor(get(Flag::Sign)?, get(Flag::Overflow)?)),
            (Code::le, _) => Some(terms.or(self.condition(terms, Code::l)?, get(Flag::Zero)?)),
            (Code::no, _) => not(Code::o),
            (Code::ae, _) => not(Code::b),
            (Code::ne, _) => not(Code::e),
            (Code::ns, _) => not(Code::s),
            (Code::np, _) => not(Code::p),
            (Code::a, _) => not(Code::be),
            (Code::ge, _) => not(Code::l),
            (Code::g, _) => not(Code::le),
        }
    }
}

pub(super) fn unordered(terms: &Terms, a: Term, b: Term) -> Term {
    terms.not(terms.all([a, b].map(|x| terms.float(FloatOp::Eq, x, x, 1))))
}

fn float_flag(terms: &Terms, a: Term, b: Term, flag: Flag) -> Term {
    match flag {
        Flag::Carry => terms.not(terms.float(FloatOp::Le, b, a, 1)),
        Flag::Parity => unordered(terms, a, b),
        Flag::Zero => terms.or(unordered(terms, a, b), terms.float(FloatOp::Eq, a, b, 1)),
        Flag::Sign | Flag::Overflow => Term::FALSE,
    }
}
