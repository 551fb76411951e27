//! Writes a problem in SMT-LIB 2. Slot `n` of the tape is named `tn`.

use crate::term::{FloatOp, Format, Op, Slot, Tape};

/// A script that prints `sat` and the value of each variable in order, or `unsat`.
pub(super) fn script(tape: &Tape) -> String {
    let has_floats = tape
        .slots
        .iter()
        .any(|slot| matches!(slot.op, Op::Float(_)));
    let mut lines = vec![
        "(set-option :produce-models true)".to_owned(),
        format!(
            "(set-logic {})",
            if has_floats { "QF_BVFP" } else { "QF_BV" }
        ),
    ];
    for (index, slot) in tape.slots.iter().enumerate() {
        let name = format!("t{index}");
        lines.push(format!(
            "(declare-const {name} (_ BitVec {}))",
            slot.term.width()
        ));
        lines.extend(definition(&name, slot).map(|definition| format!("(assert {definition})")));
    }
    lines.extend(
        tape.roots
            .iter()
            .map(|root| format!("(assert (= t{root} #b1))")),
    );
    lines.push("(check-sat)".to_owned());
    lines.extend(
        tape.variables
            .iter()
            .map(|variable| format!("(get-value (t{variable}))")),
    );
    lines.join("\n")
}

fn number(value: u64, width: u8) -> String {
    format!("(_ bv{value} {width})")
}

fn bit(condition: String) -> String {
    format!("(ite {condition} #b1 #b0)")
}

/// What holds of the slot's value, unless it is free.
fn definition(name: &str, slot: &Slot) -> Option<String> {
    let [a, b, c] = slot.args.map(|arg| format!("t{arg}"));
    let (from, width) = (slot.from, slot.term.width());
    let call = |function: &str| format!("({function} {a} {b})");
    let high_product = |extend: &str| {
        let product = format!("(bvmul ((_ {extend} {width}) {a}) ((_ {extend} {width}) {b}))");
        format!(
            "((_ extract {} {width}) {product})",
            2 * u32::from(width) - 1
        )
    };
    let value = match slot.op {
        Op::Variable => return None,
        Op::Float(op) => return float_definition(name, op, slot),
        Op::Constant => number(slot.term.value()?, width),
        Op::Not => format!("(bvnot {a})"),
        Op::And => call("bvand"),
        Op::Or => call("bvor"),
        Op::Xor => call("bvxor"),
        Op::Add => call("bvadd"),
        Op::Mul => call("bvmul"),
        Op::MulHighUnsigned => high_product("zero_extend"),
        Op::MulHighSigned => high_product("sign_extend"),
        Op::UDiv => call("bvudiv"),
        Op::URem => call("bvurem"),
        Op::SDiv => call("bvsdiv"),
        Op::SRem => call("bvsrem"),
        Op::Shl => call("bvshl"),
        Op::LShr => call("bvlshr"),
        Op::AShr => call("bvashr"),
        Op::Extract(low) => format!("((_ extract {} {low}) {a})", low + width - 1),
        Op::Concat => call("concat"),
        Op::SignExtend => format!("((_ sign_extend {}) {a})", width - from),
        Op::Eq => bit(call("=")),
        Op::Ult => bit(call("bvult")),
        Op::Slt => bit(call("bvslt")),
        Op::Ite => format!("(ite (= {a} #b1) {b} {c})"),
        Op::Lookup(_) => {
            let entries = (0..=crate::term::mask(from)).zip(slot.table.as_ref()?.iter());
            let cases: Vec<String> = entries
                .map(|(index, &entry)| {
                    format!(
                        "(ite (= {a} {}) {} ",
                        number(index, from),
                        number(entry, width)
                    )
                })
                .collect();
            cases.concat() + &number(0, width) + &")".repeat(cases.len())
        }
    };
    Some(format!("(= {name} {value})"))
}

/// SMT-LIB has a single NaN, so the bits of a NaN result are left free.
fn float_definition(name: &str, op: FloatOp, slot: &Slot) -> Option<String> {
    let (from, width) = (slot.from, slot.term.width());
    let to_float = |width| {
        format!(
            "(_ to_fp {} {})",
            Format::of(width).exponent(),
            Format::of(width).fraction + 1
        )
    };
    let [a, b, _] = slot.args.map(|arg| format!("({} t{arg})", to_float(from)));
    let is_float = |value: String| format!("(= ({} {name}) {value})", to_float(width));
    let is_bit = |function: &str| format!("(= {name} {})", bit(format!("({function} {a} {b})")));
    Some(match op {
        FloatOp::Add => is_float(format!("(fp.add RNE {a} {b})")),
        FloatOp::Sub => is_float(format!("(fp.sub RNE {a} {b})")),
        FloatOp::Mul => is_float(format!("(fp.mul RNE {a} {b})")),
        FloatOp::Div => is_float(format!("(fp.div RNE {a} {b})")),
        FloatOp::Sqrt => is_float(format!("(fp.sqrt RNE {a})")),
        FloatOp::Eq => is_bit("fp.eq"),
        FloatOp::Lt => is_bit("fp.lt"),
        FloatOp::Le => is_bit("fp.leq"),
        FloatOp::Convert => is_float(format!("({} RNE {a})", to_float(width))),
        FloatOp::FromSigned => is_float(format!("({} RNE t{})", to_float(width), slot.args[0])),
        FloatOp::ToSigned => {
            let least = 1u64 << (width - 1);
            let limit = format!(
                "({} {})",
                to_float(from),
                number(Format::of(from).encode(least as f64), from)
            );
            format!(
                "(= {name} (ite (fp.lt (fp.abs {a}) {limit}) ((_ fp.to_sbv {width}) RTZ {a}) {}))",
                number(least, width)
            )
        }
        FloatOp::Math(_) => return None,
    })
}
