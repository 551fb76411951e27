//! What a function takes as input, and how it is called.

pub(crate) mod abi;
mod argument;
mod encoding;
mod flatten;
mod lengths;
pub(crate) mod obstacle;
mod scalar;
mod shape;

use pathlode_binary::dwarf::{Global, Member, Subprogram, Type, TypeId, Types};

use crate::error::FunctionError;
use crate::instrument::harness::function::{SLOT_BYTES, STACK_ARGUMENTS, STACK_END};
use abi::{Allocator, Passing, Returning};
pub use argument::Argument;
use argument::Values;
pub(crate) use argument::is_identifier;
pub(crate) use encoding::{Pointer, read_bits, write_bits};
use flatten::Flattener;
pub(crate) use lengths::is_integer;
pub(crate) use scalar::{Range, Scalar};
pub(crate) use shape::{Field, Kind, Length, Shape, Site, Tie};

/// The largest buffer or struct.
pub(crate) const MAX_OBJECT_BYTES: usize = SLOT_BYTES as usize;
/// The most bytes of arguments on the stack.
pub(crate) const MAX_STACK_ARGUMENTS: usize = (STACK_END - STACK_ARGUMENTS) as usize;

#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub types: Types,
    pub function: Subprogram,
    pub returning: Returning,
    /// The parameters in order, then the globals, then the stubs.
    pub roots: Vec<Root>,
    /// Shape 0 and site 0 describe the object that holds the roots.
    pub shapes: Vec<Shape>,
    pub sites: Vec<Site>,
    pub callbacks: Vec<Callback>,
    /// The roots before any search: zeros, and each global as the program starts with it.
    pub initial: Vec<u8>,
    /// The arguments that name one of the inputs.
    pub arguments: Vec<Argument>,
}

/// A parameter, a global that the function reads, or the results of a stub.
#[derive(Clone, Debug)]
pub(crate) struct Root {
    pub name: String,
    pub ty: TypeId,
    /// Where it lies in object 0, in bytes.
    pub offset: usize,
    pub role: Role,
}

#[derive(Clone, Debug)]
pub(crate) enum Role {
    Parameter(Passing),
    Global(Global),
    /// A pointer to the results of the stub with this index. The last result repeats.
    Stub(usize),
    /// Which allocation fails, from 1; 0 if none does.
    FailingAllocation,
}

/// A function that a function pointer may be set to.
#[derive(Clone, Debug)]
pub(crate) struct Callback {
    pub function: Subprogram,
    /// Its type, as [`Types::identity`] spells it.
    pub spelling: String,
    pub code: Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    /// At this address in the binary.
    Subject(u64),
    /// At this address in the process: the harness's `malloc` and its kin.
    Harness(u64),
}

/// What a signature is made from.
pub(crate) struct Parts<'a> {
    pub types: Types,
    pub function: Subprogram,
    /// Each with the bytes that it starts with. Of a pointer, it only counts whether it is NULL.
    pub globals: Vec<(Global, Vec<u8>)>,
    /// The name and the result type of each stub.
    pub stubs: Vec<(String, TypeId)>,
    pub allocates: bool,
    pub callbacks: Vec<Callback>,
    pub arguments: &'a [Argument],
}

impl Signature {
    pub(crate) fn new(mut parts: Parts) -> Result<Self, FunctionError> {
        check(&parts)?;
        let byte = (parts.types.add_scalar("unsigned char")).unwrap_or(Types::VOID);
        let (roots, mut initial, returning) = lay_out_roots(&mut parts)?;
        let member = |root: &Root| Member {
            name: root.name.clone(),
            ty: root.ty,
            bit_offset: 8 * root.offset,
            bits: None,
        };
        let members: Vec<Member> = roots.iter().map(member).collect();
        let (parameters, others) = members.split_at(parts.function.prototype.parameters.len());
        let mut flattener = Flattener::new(&parts.types, parts.arguments, &parts.callbacks, byte);
        flattener.flatten(parameters, others, initial.len())?;
        let Flattener {
            shapes,
            mut sites,
            used,
            ..
        } = flattener;
        for site in &mut sites {
            let results = |(name, ty): &(String, TypeId)| *name == site.key && *ty == site.target;
            if parts.stubs.iter().any(results) {
                (site.nullable, site.text, site.exclusive) = (false, false, true);
                site.minimum = site.minimum.max(1);
                site.usual = if site.stated { 0 } else { 4 };
            }
        }
        let is_pointer = |field: &&Field| field.scalar().is_none();
        for field in shapes[0].fields.iter().filter(is_pointer) {
            if read_bits(&initial, field.bit, 64) != 0 {
                write_bits(&mut initial, field.bit, 64, Pointer::Initial.word().into());
            }
        }
        let arguments = parts.arguments.iter().zip(used).filter(|(_, used)| *used);
        Ok(Self {
            arguments: arguments.map(|(argument, _)| argument.clone()).collect(),
            types: parts.types,
            function: parts.function,
            callbacks: parts.callbacks,
            returning,
            roots,
            shapes,
            sites,
            initial,
        })
    }

    /// The root that holds this bit of object 0.
    pub(crate) fn root_at(&self, bit: usize) -> &Root {
        &self.roots[self.roots.partition_point(|root| 8 * root.offset <= bit) - 1]
    }
}

fn lay_out_roots(parts: &mut Parts) -> Result<(Vec<Root>, Vec<u8>, Returning), FunctionError> {
    let prototype = &parts.function.prototype;
    let (mut allocator, returning) = Allocator::for_result(&parts.types, prototype.result);
    let (mut roots, mut initial) = (Vec::new(), Vec::new());
    let mut add = |name: String, ty, role, bytes: &[u8]| {
        roots.push(Root {
            name,
            ty,
            offset: initial.len(),
            role,
        });
        initial.extend_from_slice(bytes);
        initial.resize(initial.len().next_multiple_of(8), 0);
    };
    for (index, (name, ty)) in prototype.parameters.iter().enumerate() {
        let name = match is_identifier(name) {
            true => name.clone(),
            false => format!("argument{}", index + 1),
        };
        let role = Role::Parameter(allocator.pass(&parts.types, *ty));
        add(name, *ty, role, &vec![0; parts.types.size(*ty)]);
    }
    for (global, bytes) in &parts.globals {
        let role = Role::Global(global.clone());
        add(global.name.clone(), global.ty, role, bytes);
    }
    for (index, (name, result)) in parts.stubs.iter().enumerate() {
        if parts.types.size(*result) > 0 {
            let results = parts.types.add(Type::Pointer(*result));
            add(name.clone(), results, Role::Stub(index), &[0; 8]);
        }
    }
    if let Some(byte) = parts
        .types
        .add_scalar("unsigned char")
        .filter(|_| parts.allocates)
    {
        add(
            "failing_allocation".to_owned(),
            byte,
            Role::FailingAllocation,
            &[0],
        );
    }
    if allocator.stack > MAX_STACK_ARGUMENTS {
        let cause = format!("its arguments take more than {MAX_STACK_ARGUMENTS} bytes");
        return Err(refusal(parts, cause, WRAP));
    }
    Ok((roots, initial, returning))
}

const WRAP: &str = "Write a small function that makes the value and calls this one, and test that";

fn refusal(parts: &Parts, cause: String, way_out: &str) -> FunctionError {
    FunctionError::Refused {
        function: parts.function.name.clone(),
        cause,
        way_out: way_out.to_owned(),
    }
}

/// Refuses a function with a parameter or a result for which no value can be made.
fn check(parts: &Parts) -> Result<(), FunctionError> {
    let (types, prototype) = (&parts.types, &parts.function.prototype);
    if prototype.variadic {
        let cause = "it takes a variable number of arguments".to_owned();
        return Err(refusal(parts, cause, WRAP));
    }
    if let Some(obstacle) = obstacle::in_value(types, prototype.result) {
        return Err(refusal(parts, format!("in its result, {obstacle}"), WRAP));
    }
    for (name, ty) in &prototype.parameters {
        let cause = |obstacle| format!("in its parameter {name}, {obstacle}");
        if let Some(obstacle) = obstacle::in_value(types, *ty) {
            return Err(refusal(parts, cause(obstacle), WRAP));
        }
        let fixed = |rule: &Argument| {
            rule.key == *name && matches!(rule.values, Some(Values::Null | Values::Function(_)))
        };
        let Type::Pointer(target) = *types.bare(*ty) else {
            continue;
        };
        if parts.arguments.iter().any(fixed) {
            continue;
        }
        let obstacle = match types.bare(target) {
            Type::Function(prototype) => {
                let wanted = types.identity(prototype);
                let found = parts
                    .callbacks
                    .iter()
                    .any(|callback| callback.spelling == wanted);
                (!found).then(|| format!("no function in the binary has the type {wanted}"))
            }
            _ => obstacle::behind_pointer(types, target),
        };
        if let Some(obstacle) = obstacle {
            let way_out = format!("{WRAP}, or pass NULL with --arg '{name}=NULL'");
            return Err(refusal(parts, cause(obstacle), &way_out));
        }
    }
    Ok(())
}
