//! Works out all that goes into a function and comes out of it, from its code and its DWARF.

use pathlode_binary::address::FileAddress;
use pathlode_binary::dwarf::{
    Catalogue, Global, Prototype, Qualifier, Subprogram, Type, TypeId, Types,
};
use pathlode_binary::libc::{self, StateUse};
use pathlode_binary::{Binary, FunctionId, RelocationTarget};

use super::harness::Harness;
use super::input::{Pointer, Vocabulary};
use super::reach::{Reach, Walk};
use super::signature::{
    Argument, Callback, Code, Kind, Length, Parts, Signature, is_identifier, obstacle,
};
use super::{Source, library};
use crate::error::FunctionError;
use crate::instrument::harness::function::MAX_STUBS;

/// A larger global is an input only if `--arg` names it.
const LARGEST_GLOBAL: usize = 4096;
/// A function pointer is tried with at most this many functions of its type.
const MAX_CALLBACKS: usize = 16;

/// What the user says about the inputs.
#[derive(Clone, Debug, Default)]
pub struct InputSpecification {
    pub arguments: Vec<Argument>,
    /// Each a name, or `NAME:TYPE`.
    pub stubs: Vec<String>,
}

/// An outside function whose results are inputs.
#[derive(Clone, Debug)]
pub(crate) struct Stub {
    pub name: String,
    pub result: TypeId,
}

#[derive(Clone)]
pub(crate) struct Interface {
    pub function: FunctionId,
    pub signature: Signature,
    pub stubs: Vec<Stub>,
    /// The globals that it may write to.
    pub outputs: Vec<Global>,
    /// The function, and the others with debug information that it may lead to.
    pub functions: Vec<FunctionId>,
    /// The outside functions that they call.
    pub imports: Vec<String>,
    /// Whether each call needs a process of its own.
    pub isolated: bool,
    /// Whether it could overstep an array of its own, which no guard page would notice.
    pub indexes_own_memory: bool,
    pub vocabulary: Vocabulary,
}

impl Interface {
    pub(crate) fn new(
        source: &Source,
        catalogue: &mut Catalogue,
        function: FunctionId,
        specification: &InputSpecification,
    ) -> Result<Self, FunctionError> {
        let binary = &*source.binary;
        let damaged = |cause| FunctionError::Dwarf {
            path: source.path.clone(),
            cause,
        };
        let subprogram = describe(binary, catalogue, function).map_err(damaged)??;
        let mut names: Vec<String> = specification
            .stubs
            .iter()
            .map(|stub| stub_name(stub).to_owned())
            .collect();
        let mut walk = Walk {
            binary,
            catalogue,
            stubs: &names,
            reach: Reach::default(),
        };
        walk.follow(function).map_err(damaged)?;
        let mut reach = walk.reach;
        names.extend(
            reach
                .imports
                .iter()
                .filter(|name| library::nondet_type(name).is_some() && !names.contains(name))
                .cloned()
                .collect::<Vec<_>>(),
        );
        names.retain(|name| reach.imports.contains(name));
        let stubs = names
            .iter()
            .map(|name| stub(source, catalogue, name, specification))
            .collect::<Result<Vec<_>, _>>()?;
        if let Some(extra) = stubs.get(MAX_STUBS) {
            return Err(FunctionError::Stub {
                name: extra.name.clone(),
                cause: format!("one function may have {MAX_STUBS} stubs"),
            });
        }
        let callbacks = callbacks(
            binary,
            catalogue,
            function,
            &reach,
            &subprogram,
            specification,
        )
        .map_err(damaged)?;
        let types = &catalogue.types;
        let variables = || {
            reach
                .globals
                .values()
                .filter(|used| is_variable(binary, types, &used.global))
        };
        let is_shadowed = |global: &Global| {
            subprogram
                .prototype
                .parameters
                .iter()
                .any(|(name, _)| *name == global.name)
        };
        let is_named = |global: &Global| {
            specification
                .arguments
                .iter()
                .any(|rule| rule.key.split('.').next() == Some(&global.name))
        };
        let inputs = variables()
            .filter(|used| used.read && !is_shadowed(&used.global))
            .map(|used| &used.global);
        let inputs =
            inputs.filter(|global| types.size(global.ty) <= LARGEST_GLOBAL || is_named(global));
        let outputs = variables()
            .filter(|used| used.written)
            .map(|used| used.global.clone())
            .collect();
        let signature = Signature::new(Parts {
            types: types.clone(),
            globals: inputs
                .map(|global| (global.clone(), initial_bytes(binary, types, global)))
                .collect(),
            function: subprogram,
            stubs: stubs
                .iter()
                .map(|stub| (stub.name.clone(), stub.result))
                .collect(),
            callbacks,
            arguments: &specification.arguments,
        })?;
        let mut walk = Walk {
            binary,
            catalogue,
            stubs: &names,
            reach,
        };
        for callback in offered_callbacks(binary, &signature) {
            walk.follow(callback).map_err(damaged)?;
        }
        reach = walk.reach;
        let mut interface = Self {
            isolated: reach.needs_isolation,
            vocabulary: reach.vocabulary(),
            indexes_own_memory: reach.indexes_own_memory,
            imports: reach.imports.into_iter().collect(),
            functions: reach.functions,
            function,
            signature,
            stubs,
            outputs,
        };
        interface.isolated |= interface.stateful_imports().count() > 0;
        Ok(interface)
    }

    /// What a user should know of the guesses made for this function, and how to overrule them.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let (signature, name) = (&self.signature, &self.signature.function.name);
        let mut remarks = Vec::new();
        for field in &signature.shapes[0].fields {
            let Kind::Pointer(site) = field.kind else {
                continue;
            };
            let site = &signature.sites[site];
            let length = match site.length {
                _ if site.stated || self.stubs.iter().any(|stub| stub.name == site.key) => continue,
                Length::Field(length) => signature.shapes[0].fields[length].path.clone(),
                Length::Free if site.usual > 1 => format!("about {}", site.usual),
                _ => continue,
            };
            remarks.push(format!(
                "{name}: took the length of {0} to be {length}; --arg '{0}[N]' overrules that",
                site.key
            ));
        }
        for import in self
            .stateful_imports()
            .filter(|import| libc::facts(import).state == StateUse::Changeable)
        {
            remarks.push(format!("{name} calls {import}, so its tests may fail elsewhere or later; --stub {import} prevents that"));
        }
        remarks
    }

    /// The outside functions that it really calls, and that may do more than compute.
    pub(crate) fn stateful_imports(&self) -> impl Iterator<Item = &str> {
        let is_stub = |name: &str| self.stubs.iter().any(|stub| stub.name == name);
        let imports = self.imports.iter().map(String::as_str);
        imports.filter(move |name| {
            !is_stub(name)
                && library::replacement(name).is_none()
                && libc::facts(name).state != StateUse::Stateless
        })
    }
}

pub(crate) fn stub_name(stub: &str) -> &str {
    stub.split(':').next().unwrap_or_default().trim()
}

fn describe(
    binary: &Binary,
    catalogue: &mut Catalogue,
    function: FunctionId,
) -> gimli::Result<Result<Subprogram, FunctionError>> {
    let function = binary.function(function);
    let refusal = |cause: &str, way_out: &str| FunctionError::Refused {
        function: function.name.clone(),
        cause: cause.to_owned(),
        way_out: way_out.to_owned(),
    };
    let is_clone = function.name.contains('.');
    Ok(match catalogue.function_at(function.address.0)? {
        _ if is_clone => Err(refusal(
            "it is the optimiser's copy, whose parameters differ from the source's",
            "Build with -O0, or name the C file",
        )),
        Some(subprogram) if is_identifier(&subprogram.name) => {
            Ok(told_apart(binary, subprogram, function.address))
        }
        Some(_) => Err(refusal(
            "C cannot name it",
            "Call it from an extern \"C\" function, and test that",
        )),
        None => Err(refusal(
            "the debug information does not give its types",
            "Build with -g, not -g1 or -gsplit-dwarf",
        )),
    })
}

/// C has no overloads and no namespaces, so a C++ function with namesakes is named by its address.
fn told_apart(binary: &Binary, mut subprogram: Subprogram, address: FileAddress) -> Subprogram {
    let is_namesake = |name: &str| {
        name.split('(')
            .next()
            .and_then(|path| path.rsplit("::").next())
            == Some(&subprogram.name)
    };
    if subprogram.linkage_name.is_some()
        && subprogram.external
        && binary
            .functions()
            .iter()
            .filter(|function| is_namesake(&function.name))
            .count()
            > 1
    {
        subprogram.name += &format!("_{:x}", address.0);
    }
    subprogram
}

/// Whether a test can set the global and read it.
fn is_variable(binary: &Binary, types: &Types, global: &Global) -> bool {
    let writable = binary
        .elf()
        .segment_at(FileAddress(global.address))
        .is_some_and(|segment| segment.writable);
    writable
        && is_identifier(&global.name)
        && obstacle::in_value(types, global.ty).is_none()
        && !types.has(global.ty, Qualifier::Const)
}

/// A global's bytes in the file, with a mark in each pointer that the loader fills.
fn initial_bytes(binary: &Binary, types: &Types, global: &Global) -> Vec<u8> {
    let size = types.size(global.ty);
    let mut bytes: Vec<u8> = binary
        .bytes_at(FileAddress(global.address))
        .iter()
        .copied()
        .take(size)
        .collect();
    bytes.resize(size, 0);
    for relocation in binary.relocations() {
        let offset = relocation.address.0.wrapping_sub(global.address) as usize;
        if let Some(byte) = bytes
            .get_mut(offset)
            .filter(|_| !matches!(relocation.target, RelocationTarget::Copy { .. }))
        {
            *byte |= 1;
        }
    }
    bytes
}

fn stub(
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
    let result = match (stated, declared.map_err(damaged)?) {
        (Some("void"), _) => Types::VOID,
        (None, Some(declared)) => declared.prototype.result,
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
        }),
    }
}

/// The functions that a function pointer among the inputs may be set to.
fn callbacks(
    binary: &Binary,
    catalogue: &mut Catalogue,
    tested: FunctionId,
    reach: &Reach,
    subprogram: &Subprogram,
    specification: &InputSpecification,
) -> gimli::Result<Vec<Callback>> {
    let takes_one = |types: &Types, ty| matches!(types.bare(ty), Type::Pointer(target) if matches!(types.bare(*target), Type::Function(_)));
    if !reach.calls_indirectly
        && !subprogram
            .prototype
            .parameters
            .iter()
            .any(|&(_, ty)| takes_one(&catalogue.types, ty))
    {
        return Ok(Vec::new());
    }
    let mut functions = allocators(&mut catalogue.types);
    for (index, function) in binary.functions().iter().enumerate() {
        let found = catalogue.function_at(function.address.0)?;
        let usable = |found: &Subprogram| {
            index != tested.index() && found.name == function.name && found.name != "main"
        };
        functions.extend(
            found
                .filter(usable)
                .map(|found| (found, Code::Subject(function.address.0))),
        );
    }
    let mut callbacks: Vec<Callback> = Vec::new();
    for (function, code) in functions {
        let ty = catalogue
            .types
            .add(Type::Function(function.prototype.clone()));
        let spelling = catalogue.types.canonical(ty);
        let is_named = specification
            .arguments
            .iter()
            .any(|rule| rule.text.ends_with(&function.name));
        if is_named
            || callbacks
                .iter()
                .filter(|known| known.spelling == spelling)
                .count()
                < MAX_CALLBACKS
        {
            callbacks.push(Callback {
                function,
                spelling,
                code,
            });
        }
    }
    Ok(callbacks)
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
fn offered_callbacks(binary: &Binary, signature: &Signature) -> Vec<FunctionId> {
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
