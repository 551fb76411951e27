//! Checks that a function finds its parameters where the ABI, and so the harness and the prover,
//! put them. Attributes, the optimiser and members that DWARF omits can each move them.

use iced_x86::Register::{self, R8, R9, RCX, RDI, RDX, RSI, XMM0};
use pathlode_binary::dwarf::{Arrival, Entrance, Spot, unoptimised_locals};
use pathlode_binary::prologue::{Holder, Prologue};
use pathlode_binary::{Binary, FunctionId};

use super::signature::abi::{self, Passing};
use super::signature::{Role, Root, Signature};

/// Why the function cannot be called as `signature` says, if there is a doubt.
pub(super) fn doubt(
    binary: &Binary,
    function: FunctionId,
    signature: &Signature,
    entrance: &Entrance,
) -> Option<String> {
    if let Some(convention) = &entrance.convention {
        return Some(format!(
            "it is not called by the System V ABI (its debug information says {convention})"
        ));
    }
    let (types, declared) = (&signature.types, binary.function(function));
    if abi::may_hide_a_member(types, signature.function.prototype.result, true) {
        return Some("its result has an unnamed member, which decides how it is returned".into());
    }
    let code = binary.code(function);
    let first = (code.instructions.iter()).position(|it| it.ip() == declared.address.0)?;
    let prologue = Prologue::new(&code.instructions[first..]);
    let mut unconfirmed = Vec::new();
    for (root, arrival) in signature.roots.iter().zip(&entrance.parameters) {
        let name = &root.name;
        let sources = match arrival {
            Arrival::Constant => {
                return Some(format!(
                    "the optimiser has made its parameter {name} a constant"
                ));
            }
            Arrival::Unrecorded => Vec::new(),
            Arrival::At { from, parts } => {
                sources(&prologue, *from, parts, root, types.size(root.ty))
            }
        };
        if let Some((expected, found)) = sources.iter().find(|(expected, found)| expected != found)
        {
            let (expected, found) = (describe(*expected), describe(*found));
            return Some(format!(
                "it takes its parameter {name} from {found}, and the ABI passes it in {expected}"
            ));
        }
        if sources.is_empty() {
            unconfirmed.push((root, arrival));
        } else {
            // Nothing before it has taken more registers, or fewer, than was worked out.
            unconfirmed.retain(|(_, arrival)| !matches!(arrival, Arrival::Unrecorded));
        }
    }
    // An optimiser may call a static function as it likes.
    let is_free = || !signature.function.external && unoptimised_locals(binary, declared).is_none();
    let is_doubtful = |(root, arrival): &&(&Root, &Arrival)| {
        abi::may_hide_a_member(types, root.ty, false)
            || !matches!(arrival, Arrival::Unrecorded) && is_free()
    };
    let (root, _) = unconfirmed.iter().find(is_doubtful)?;
    Some(format!(
        "neither its code nor its debug information shows how {} is passed",
        root.name
    ))
}

/// For each eight bytes of a parameter that can be traced back: where the ABI passes them, and where
/// the function takes them from.
fn sources(
    prologue: &Prologue,
    from: Option<u64>,
    parts: &[(usize, Spot)],
    root: &Root,
    size: usize,
) -> Vec<(Holder, Holder)> {
    const INTEGERS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];
    let expected = |byte: usize| match &root.role {
        Role::Parameter(Passing::Stack(offset)) => Some(Holder::Stack((offset + byte) as i64)),
        Role::Parameter(Passing::Registers(taken)) => {
            Some(Holder::Register(match (*taken.get(byte / 8)?)? {
                abi::Register::Integer(index) => INTEGERS[index],
                abi::Register::Sse(index) => XMM0 + index as u32,
            }))
        }
        _ => None,
    };
    let traced = |byte: usize| {
        let &(start, spot) = parts.iter().rfind(|(start, _)| *start <= byte)?;
        let is_inside = !matches!(spot, Spot::Memory(.., size) if byte - start >= size);
        expected(byte).zip(
            prologue
                .source(spot, byte - start, from)
                .filter(|_| is_inside),
        )
    };
    (0..size.min(16)).step_by(8).filter_map(traced).collect()
}

fn describe(holder: Holder) -> String {
    match holder {
        Holder::Register(register) => format!("{register:?}").to_lowercase(),
        Holder::Stack(offset) => format!("the stack at offset {offset}"),
    }
}
