//! Outside functions that a test replaces: what they return, and what they write, is input.

use pathlode_binary::dwarf::{Catalogue, Prototype, Qualifier, Type, TypeId, Types};

use super::signature::abi::{Allocator, Passing, Register};
use super::signature::{Argument, is_integer, obstacle};
use super::{Source, library};
use crate::error::FunctionError;
use crate::subjects::words::has_word;

/// A larger struct is not written.
const LARGEST_OUTPUT: usize = 512;
/// A function of such a name only reads what it is given, although that is not const.
const CONSUMERS: [&str; 12] = [
    "write", "send", "put", "print", "log", "set", "free", "close", "destroy", "release", "lock",
    "unlock",
];

/// What the user says about the inputs.
#[derive(Clone, Debug, Default)]
pub struct InputSpecification {
    pub arguments: Vec<Argument>,
    /// Each a name, or `NAME:TYPE`.
    pub stubs: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Stub {
    pub name: String,
    pub result: TypeId,
    /// As far as DWARF declares them.
    pub parameters: Vec<(String, TypeId)>,
    pub outputs: Vec<Output>,
    /// Whether neither DWARF nor the user says what it is.
    pub is_guessed: bool,
}

/// A pointer through which a stub writes the next of a list of values.
#[derive(Clone, Debug)]
pub(crate) struct Output {
    /// That of the list, such as `receive_2` for the second parameter.
    pub name: String,
    pub element: TypeId,
    pub position: usize,
    pub register: usize,
    /// For a buffer, the size of its length, which is the next parameter.
    pub length_bytes: Option<usize>,
}

impl Output {
    /// As `stub_result` in `harness/switch.h` reads it, for the stub with this index.
    pub(crate) fn word(&self, stub: usize) -> u64 {
        ((stub + 1) | (self.register << 8) | (self.length_bytes.unwrap_or(0) << 16)) as u64
    }
}

/// The name and the element of each list: first those of results, then those of outputs.
pub(crate) fn lists(stubs: &[Stub]) -> impl Iterator<Item = (String, TypeId)> {
    let outputs = stubs.iter().flat_map(|it| &it.outputs);
    let results = stubs.iter().map(|it| (it.name.clone(), it.result));
    results.chain(outputs.map(|it| (it.name.clone(), it.element)))
}

pub(crate) fn stub_name(stub: &str) -> &str {
    stub.split(':').next().unwrap_or_default().trim()
}

pub(super) fn stub(
    source: &Source,
    catalogue: &mut Catalogue,
    name: &str,
    specification: &InputSpecification,
) -> Result<Stub, FunctionError> {
    let failed = |cause: String| FunctionError::Stub {
        name: name.to_owned(),
        cause,
    };
    let damaged = |cause| FunctionError::Dwarf {
        path: source.path.clone(),
        cause,
    };
    if library::replacement(name).is_some() {
        return Err(failed("a test cannot do without it. Have the function call a wrapper in another file, and stub that".to_owned()));
    }
    let defined = source
        .binary
        .functions()
        .iter()
        .find(|function| function.name == name);
    if defined.is_some() && source.is_c_file() {
        let path = source.path.display();
        return Err(failed(format!(
            "{path} defines it, so a test could not replace it. Move it to another file"
        )));
    }
    let declared = match defined {
        Some(function) => catalogue.function_at(function.address.0),
        None => catalogue.declaration(name),
    };
    let stub = specification
        .stubs
        .iter()
        .find(|stub| stub_name(stub) == name);
    let stated = stub.and_then(|stub| Some(stub.split_once(':')?.1.trim()));
    let prototype = declared.map_err(damaged)?.map(|it| it.prototype);
    let result = match (stated, &prototype) {
        (Some("void"), _) => Types::VOID,
        (None, Some(declared)) => declared.result,
        (stated, _) => {
            let spelling = stated.or(library::nondet_type(name)).unwrap_or("int");
            let unknown = || {
                failed(format!(
                    "'{spelling}' is not a type like int, unsigned long or double"
                ))
            };
            catalogue.types.add_scalar(spelling).ok_or_else(unknown)?
        }
    };
    let types = &catalogue.types;
    let obstacle = match types.bare(result) {
        Type::Void => None,
        Type::Pointer(target) => obstacle::behind_pointer(types, *target),
        Type::Scalar { size: ..=8, .. } | Type::Enum(_) => None,
        _ => Some(format!("it returns {}", types.spell(result))),
    };
    match obstacle.filter(|_| !specification.arguments.iter().any(|rule| rule.key == name)) {
        Some(obstacle) => Err(failed(format!(
            "{obstacle}, and a stub returns a number or a pointer to data"
        ))),
        None => Ok(Stub {
            name: name.to_owned(),
            result,
            outputs: (prototype.iter())
                .flat_map(|it| outputs(&mut catalogue.types, name, it))
                .collect(),
            is_guessed: prototype.is_none() && stated.or(library::nondet_type(name)).is_none(),
            parameters: prototype.map(|it| it.parameters).unwrap_or_default(),
        }),
    }
}

fn outputs(types: &mut Types, name: &str, prototype: &Prototype) -> Vec<Output> {
    if prototype.variadic || has_word(name, &CONSUMERS) {
        return Vec::new();
    }
    let byte = types.add_scalar("unsigned char").unwrap_or(Types::VOID);
    let (types, all) = (&*types, &prototype.parameters);
    let mut allocator = Allocator::for_result(types, prototype.result).0;
    let registers = Vec::from_iter(all.iter().map(|it| match allocator.pass(types, it.1) {
        Passing::Registers(taken) => match taken[..] {
            [Some(Register::Integer(number))] => Some(number),
            _ => None,
        },
        Passing::Stack(_) => None,
    }));
    let output = |position: usize| {
        let &Type::Pointer(target) = types.bare(all[position].1) else {
            return None;
        };
        let is_bytes = matches!(
            types.bare(target),
            Type::Void | Type::Scalar { size: 1, .. }
        );
        let length = all
            .get(position + 1)
            .filter(|it| is_bytes && is_integer(types, it.1) && registers[position + 1].is_some());
        let is_single = !matches!(types.bare(target), Type::Void)
            && !types.is_char(target)
            && (1..=LARGEST_OUTPUT).contains(&types.size(target))
            && is_plain_data(types, target);
        (!types.has(target, Qualifier::Const) && (length.is_some() || is_single)).then_some(
            Output {
                name: format!("{name}_{}", position + 1),
                element: if length.is_some() { byte } else { target },
                position,
                register: registers[position]?,
                length_bytes: length.map(|it| types.size(it.1)),
            },
        )
    };
    (0..all.len()).filter_map(output).collect()
}

fn is_plain_data(types: &Types, ty: TypeId) -> bool {
    !types.has(ty, Qualifier::Const)
        && obstacle::in_value(types, ty).is_none()
        && match types.bare(ty) {
            Type::Scalar { .. } | Type::Enum(_) => true,
            Type::Array { element, .. } => is_plain_data(types, *element),
            Type::Record(record) => record.members.iter().all(|it| is_plain_data(types, it.ty)),
            _ => false,
        }
}
