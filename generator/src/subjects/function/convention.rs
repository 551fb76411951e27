//! Checks that a function finds its parameters where the ABI, and so the harness and the prover,
//! put them. Attributes, the optimiser and members that DWARF omits can each move them.

use std::cell::LazyCell;

use iced_x86::Register::XMM0;
use pathlode_binary::abi::ARGUMENTS;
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
    let parameters = Vec::from_iter(signature.roots.iter().zip(&entrance.parameters));
    let fixed = (parameters.iter()).find(|(_, it)| matches!(it, Arrival::Constant));
    if let Some((root, _)) = fixed.filter(|_| !signature.function.external) {
        return Some(format!(
            "the optimiser has made its parameter {} a constant",
            root.name
        ));
    }
    let traced = Vec::from_iter(parameters.iter().map(|(root, arrival)| match arrival {
        Arrival::At { from, parts } => sources(&prologue, *from, parts, root, types.size(root.ty)),
        _ => Vec::new(),
    }));
    // An optimiser may call a static function as it likes.
    let is_free = LazyCell::new(|| {
        let is_optimised = entrance.parameters.iter().any(lacks_a_slot)
            || unoptimised_locals(binary, declared).is_none();
        !signature.function.external && is_optimised
    });
    let may_hide = |root: &Root| abi::may_hide_a_member(types, root.ty, false);

    // A function may begin by assigning one parameter to another. Where nothing but an attribute can
    // have moved them, it is enough that each value comes from some parameter's place.
    let is_assigned = |found: Holder| {
        let mut places = (parameters.iter()).flat_map(|(root, _)| {
            (0..types.size(root.ty))
                .step_by(8)
                .filter_map(|byte| expected(root, byte))
        });
        traced.iter().flatten().any(|&pair| pair == (found, found))
            || places.any(|place| place == found)
                && !parameters.iter().any(|(root, _)| may_hide(root))
                && (signature.function.external || !*is_free && !traced.iter().any(Vec::is_empty))
    };
    let mut unconfirmed = Vec::new();
    for (&(root, arrival), sources) in parameters.iter().zip(&traced) {
        if let Some(&(expected, found)) = sources
            .iter()
            .find(|(it, found)| it != found && !is_assigned(*found))
        {
            let (name, expected, found) = (&root.name, describe(expected), describe(found));
            return Some(format!(
                "it takes its parameter {name} from {found}, and the ABI passes it in {expected}"
            ));
        }
        if sources.is_empty() {
            unconfirmed.push((root, arrival));
        } else if sources.iter().all(|(expected, found)| expected == found) {
            // Nothing before it has taken more registers, or fewer, than was worked out.
            unconfirmed.retain(|(_, arrival)| !matches!(arrival, Arrival::Unrecorded));
        }
    }
    let is_doubtful = |(root, arrival): &&(&Root, &Arrival)| {
        may_hide(root) || !matches!(arrival, Arrival::Unrecorded) && *is_free
    };
    let (root, _) = unconfirmed.iter().find(is_doubtful)?;
    Some(format!(
        "neither its code nor its debug information shows how {} is passed",
        root.name
    ))
}

/// Without optimisation, a parameter has a place on the stack. A small function shows no other sign.
fn lacks_a_slot(arrival: &Arrival) -> bool {
    match arrival {
        Arrival::At { parts, .. } => parts.iter().any(|it| matches!(it.1, Spot::Register(_))),
        Arrival::Unrecorded | Arrival::Constant => true,
    }
}

/// Where the ABI passes the eight bytes of a parameter that begin at `byte`.
fn expected(root: &Root, byte: usize) -> Option<Holder> {
    match &root.role {
        Role::Parameter(Passing::Stack(offset)) => Some(Holder::Stack((offset + byte) as i64)),
        Role::Parameter(Passing::Registers(taken)) => {
            Some(Holder::Register(match (*taken.get(byte / 8)?)? {
                abi::Register::Integer(index) => ARGUMENTS[index],
                abi::Register::Sse(index) => XMM0 + index as u32,
            }))
        }
        _ => None,
    }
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
    let traced = |byte: usize| {
        let &(start, spot) = parts.iter().rfind(|(start, _)| *start <= byte)?;
        let is_inside = !matches!(spot, Spot::Memory(.., size) if byte - start >= size);
        expected(root, byte).zip(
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
