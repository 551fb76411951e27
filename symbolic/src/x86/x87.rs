//! The x87 instructions that compilers use for `long double`, at full precision and rounding to nearest.
//!
//! The stack is taken neither to overflow nor to run empty.

use iced_x86::{Mnemonic, OpKind};

use super::rare::STACK;
use super::wide_float::{Arithmetic, EXTENDED_BIAS, Number};
use super::{Bus, Execution, Flags};
use crate::term::Term;

const SIGN: u64 = 1 << 15;

impl<B: Bus> Execution<'_, B> {
    pub(super) fn x87(&mut self) -> Option<()> {
        use Mnemonic::*;
        let (terms, floats, mnemonic) = (self.terms, Arithmetic(self.terms), self.mnemonic);
        let is_modelled = matches!(
            mnemonic,
            Fld | Fild
                | Fldz
                | Fld1
                | Fst
                | Fstp
                | Fisttp
                | Fchs
                | Fabs
                | Fxch
                | Fcomi
                | Fcomip
                | Fucomi
                | Fucomip
        ) || operation(mnemonic).is_some()
            || condition(mnemonic).is_some();
        (is_modelled && self.bus.has_x87() && self.bus.has_default_float_mode()).then_some(())?;
        let is_extended = |operand| !self.is_memory(operand) || self.width(operand) == 80;
        match mnemonic {
            Fld if is_extended(0) => {
                let value = self.read_extended(0);
                self.push_float(value);
            }
            Fld | Fild => {
                let value = floats.pack_extended(self.read_number(0).0);
                self.push_float(value);
            }
            Fldz => self.push_float([Term::word(0); 2]),
            Fld1 => self.push_float([Term::word(1 << 63), Term::word(EXTENDED_BIAS)]),
            Fst | Fstp if is_extended(0) => {
                let value = self.read_rare(STACK);
                self.write_extended(0, value);
            }
            Fst | Fstp | Fisttp => {
                let (number, is_refused) = floats.unpack_extended(self.read_rare(STACK));
                let number = floats.unless(is_refused, number);
                let convert = if mnemonic == Fisttp {
                    Arithmetic::to_integer
                } else {
                    Arithmetic::pack
                };
                self.write(0, convert(floats, number, self.width(0)));
            }
            Fchs | Fabs => {
                let [significand, top] = self.read_rare(STACK);
                let top = match mnemonic {
                    Fchs => terms.xor(top, top.like(SIGN)),
                    _ => terms.and(top, top.like(SIGN - 1)),
                };
                self.write_rare(STACK, [significand, top]);
            }
            Fxch => {
                let (a, b) = (self.read_extended(0), self.read_extended(1));
                self.write_extended(0, b);
                self.write_extended(1, a);
            }
            Fcomi | Fcomip | Fucomi | Fucomip => self.compare_extended(),
            _ if let Some(code) = condition(mnemonic) => {
                let moves = self
                    .cpu
                    .flags
                    .condition(terms, code)
                    .unwrap_or_else(|| self.bus.unknown(1));
                let (old, new) = (self.read_extended(0), self.read_extended(1));
                self.write_extended(0, [0, 1].map(|word| terms.ite(moves, new[word], old[word])));
            }
            _ => self.calculate(operation(mnemonic)?),
        }
        if self.instruction.fpu_stack_increment_info().increment() > 0 {
            let stack = &mut self.cpu.rare.all_mut()[STACK..];
            stack[0] = None;
            stack.rotate_left(1);
        }
        Some(())
    }

    fn push_float(&mut self, value: [Term; 2]) {
        self.cpu.rare.all_mut()[STACK..].rotate_right(1);
        self.write_rare(STACK, value);
    }

    fn read_extended(&mut self, operand: u32) -> [Term; 2] {
        if !self.is_memory(operand) {
            return self.read_rare(STACK + self.instruction.op_register(operand).number());
        }
        let address = self.address();
        let top = self.bus.load(self.terms.offset(address, 8), 2);
        [self.bus.load(address, 8), self.terms.zext(top, 64)]
    }

    fn write_extended(&mut self, operand: u32, value: [Term; 2]) {
        if !self.is_memory(operand) {
            return self.write_rare(
                STACK + self.instruction.op_register(operand).number(),
                value,
            );
        }
        let address = self.address();
        self.bus.store(address, value[0]);
        self.bus.store(
            self.terms.offset(address, 8),
            self.terms.extract(value[1], 0, 16),
        );
    }

    /// With whether it is an encoding that x87 refuses.
    fn read_number(&mut self, operand: u32) -> (Number, Term) {
        let floats = Arithmetic(self.terms);
        match (
            self.instruction.op_kind(operand),
            self.instruction.memory_size(),
        ) {
            (OpKind::Register, _) => floats.unpack_extended(self.read_extended(operand)),
            (_, iced_x86::MemorySize::Float32 | iced_x86::MemorySize::Float64) => {
                (floats.unpack(self.read(operand)), Term::FALSE)
            }
            _ => (floats.of_integer(self.read(operand)), Term::FALSE),
        }
    }

    fn compare_extended(&mut self) {
        let (terms, (a, refuses_a), (b, refuses_b)) =
            (self.terms, self.read_number(0), self.read_number(1));
        let unordered = [a.is_nan, b.is_nan, refuses_b]
            .into_iter()
            .fold(refuses_a, |any, it| terms.or(any, it));
        let (is_below, is_equal) = Arithmetic(terms).compare(a, b);
        let [carry, zero] = [is_below, is_equal].map(|it| terms.or(it, unordered));
        self.cpu.flags = Flags::Each([carry, unordered, zero, Term::FALSE, Term::FALSE].map(Some));
    }

    fn calculate(&mut self, (operation, is_reversed): (Operation, bool)) {
        let floats = Arithmetic(self.terms);
        // With an operand in memory, ST(0) is the other one and is not listed.
        let last = self.instruction.op_count() - 1;
        let place = STACK
            + if last == 0 {
                0
            } else {
                self.instruction.op0_register().number()
            };
        let ((a, refuses_a), (b, refuses_b)) = (
            floats.unpack_extended(self.read_rare(place)),
            self.read_number(last),
        );
        let result = if is_reversed {
            operation(floats, b, a)
        } else {
            operation(floats, a, b)
        };
        let result = floats.unless(
            self.terms.or(refuses_a, refuses_b),
            floats.larger_nan(a, b, result),
        );
        self.write_rare(place, floats.pack_extended(result));
    }
}

type Operation = fn(Arithmetic, Number, Number) -> Number;

/// With whether it takes its operands the other way round.
fn operation(mnemonic: Mnemonic) -> Option<(Operation, bool)> {
    use Mnemonic::*;
    let operation: Operation = match mnemonic {
        Fadd | Faddp | Fiadd => |floats, a, b| floats.sum(a, b),
        Fsub | Fsubp | Fisub | Fsubr | Fsubrp | Fisubr => {
            |floats, a, b| floats.sum(a, floats.negated(b))
        }
        Fmul | Fmulp | Fimul => |floats, a, b| floats.product(a, b),
        Fdiv | Fdivp | Fidiv | Fdivr | Fdivrp | Fidivr => |floats, a, b| floats.quotient(a, b),
        _ => return None,
    };
    Some((
        operation,
        matches!(mnemonic, Fsubr | Fsubrp | Fisubr | Fdivr | Fdivrp | Fidivr),
    ))
}

fn condition(mnemonic: Mnemonic) -> Option<iced_x86::ConditionCode> {
    use iced_x86::ConditionCode as C;
    Some(match mnemonic {
        Mnemonic::Fcmovb => C::b,
        Mnemonic::Fcmove => C::e,
        Mnemonic::Fcmovbe => C::be,
        Mnemonic::Fcmovu => C::p,
        Mnemonic::Fcmovnb => C::ae,
        Mnemonic::Fcmovne => C::ne,
        Mnemonic::Fcmovnbe => C::a,
        Mnemonic::Fcmovnu => C::np,
        _ => return None,
    })
}
