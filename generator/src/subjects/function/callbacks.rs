//! Finds the functions that a function pointer among the inputs may be set to.

use pathlode_binary::address::FileAddress;
use pathlode_binary::dwarf::{Catalogue, Encoding, Prototype, Subprogram, Type, TypeId, Types};
use pathlode_binary::{Binary, FunctionId};
use rustc_hash::FxHashSet;

use super::harness::Harness;
use super::library;
use super::signature::{Argument, Callback, Code, Kind, Pointer, Signature};

/// A function pointer is tried with at most this many functions of its type.
const MAX_CALLBACKS: usize = 16;
/// The callbacks that only return a number: the start of each one's name, and its code in the harness.
const MADE_UP: [(&str, &str, i8); 3] = [
    ("idle_", "own_idle", 0),
    ("returns_1_", "own_one", 1),
    ("returns_minus_1_", "own_minus_one", -1),
];

/// What a callback returns, if it is made up.
pub(crate) fn made_up_result(callback: &Callback) -> Option<i8> {
    let is_ours = matches!(callback.code, Code::Harness(_));
    let found = MADE_UP
        .iter()
        .find(|it| callback.function.name.starts_with(it.0));
    found.filter(|_| is_ours).map(|it| it.2)
}

/// Those that fit a function pointer which the types `inputs` lead to. If none does, some are
/// made up. `are_called` says that the function calls through some pointer.
pub(super) fn candidates(
    binary: &Binary,
    catalogue: &mut Catalogue,
    tested: FunctionId,
    inputs: Vec<TypeId>,
    arguments: &[Argument],
    are_called: bool,
) -> gimli::Result<Vec<Callback>> {
    let wanted = pointed_to(&catalogue.types, inputs);
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let mut functions = allocators(&mut catalogue.types);
    for (index, function) in binary.functions().iter().enumerate() {
        let usable = |found: &Subprogram| {
            index != tested.index() && found.name == function.name && found.name != "main"
        };
        let found = catalogue.function_at(function.address.0)?.filter(usable);
        functions.extend(found.map(|found| (found, Code::Subject(function.address.0))));
    }
    let (types, mut callbacks) = (&catalogue.types, Vec::<Callback>::new());
    for (function, code) in functions {
        let spelling = types.identity(&function.prototype);
        let is_named = (arguments.iter()).any(|rule| rule.text.ends_with(&function.name));
        let alike = callbacks.iter().filter(|known| known.spelling == spelling);
        if is_named || alike.count() < MAX_CALLBACKS {
            callbacks.push(Callback {
                function,
                spelling,
                code,
            });
        }
    }
    for prototype in wanted {
        let (spelling, result) = (types.identity(&prototype), prototype.result);
        let count = match types.bare(result) {
            _ if prototype.variadic || callbacks.iter().any(|it| it.spelling == spelling) => 0,
            // A pointer that leads nowhere would mislead the caller.
            Type::Pointer(_) => usize::from(!are_called),
            Type::Scalar { size: 9.., .. } => 0,
            Type::Scalar {
                encoding: Encoding::Signed,
                ..
            } if are_called => 3,
            Type::Scalar {
                encoding: Encoding::Unsigned | Encoding::Bool,
                ..
            }
            | Type::Enum(_)
                if are_called =>
            {
                2
            }
            Type::Void | Type::Enum(_) | Type::Scalar { .. } => 1,
            _ => 0,
        };
        let number = xxhash_rust::xxh3::xxh3_64(spelling.as_bytes()) as u16;
        callbacks.extend(MADE_UP[..count].iter().map(|(name, code, _)| Callback {
            function: Subprogram {
                name: format!("{name}{number:04x}"),
                linkage_name: None,
                external: true,
                prototype: prototype.clone(),
            },
            spelling: spelling.clone(),
            code: Code::Harness(Harness::get().address(code)),
        }));
    }
    Ok(callbacks)
}

/// The function types that values of the types `pending` may point to, at any depth.
fn pointed_to(types: &Types, mut pending: Vec<TypeId>) -> Vec<Prototype> {
    let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
    while let Some(ty) = pending.pop() {
        match types.bare(ty) {
            _ if !seen.insert(types.strip(ty)) => {}
            Type::Function(prototype) => found.push(prototype.clone()),
            Type::Pointer(inner) | Type::Array { element: inner, .. } => pending.push(*inner),
            Type::Record(record) => pending.extend(record.members.iter().map(|member| member.ty)),
            _ => {}
        }
    }
    found
}

/// `malloc`, `realloc` and `free`, which libraries take as hooks.
fn allocators(types: &mut Types) -> Vec<(Subprogram, Code)> {
    let size = types.add_scalar("unsigned long").unwrap_or(Types::VOID);
    let pointer = types.add(Type::Pointer(Types::VOID));
    let allocator = |(name, result, parameters): (&str, TypeId, &[TypeId])| {
        let parameters = parameters.iter().map(|&ty| (String::new(), ty)).collect();
        let prototype = Prototype {
            result,
            parameters,
            variadic: false,
        };
        let code = Code::Harness(Harness::get().address(library::replacement(name)?));
        Some((
            Subprogram {
                name: name.to_owned(),
                linkage_name: None,
                external: true,
                prototype,
            },
            code,
        ))
    };
    let all: [(&str, TypeId, &[TypeId]); 3] = [
        ("malloc", pointer, &[size]),
        ("realloc", pointer, &[pointer, size]),
        ("free", Types::VOID, &[pointer]),
    ];
    all.into_iter().filter_map(allocator).collect()
}

/// The binary's functions that some input can point to.
pub(super) fn offered(binary: &Binary, signature: &Signature) -> Vec<FunctionId> {
    let fields = signature.shapes.iter().flat_map(|shape| &shape.fields);
    let words = fields.flat_map(|field| match &field.kind {
        Kind::Choice(words) => words.as_slice(),
        _ => &[],
    });
    let function = |&word: &u64| match Pointer::of(word) {
        Pointer::Function(index) => match signature.callbacks[index].code {
            Code::Subject(address) => binary.function_at(FileAddress(address)),
            Code::Harness(_) => None,
        },
        _ => None,
    };
    words.filter_map(function).collect()
}
