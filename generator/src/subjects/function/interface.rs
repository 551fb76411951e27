//! Works out all that goes into a function and comes out of it, from its code and its DWARF.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pathlode_binary::address::FileAddress;
use pathlode_binary::dwarf::{Catalogue, Global, Prototype, Qualifier, Subprogram, Type, Types};
use pathlode_binary::libc::{self, StateUse};
use pathlode_binary::{Binary, FunctionId, RelocationTarget};

use super::input::Vocabulary;
use super::reach::{Reach, Use, Walk};
use super::signature::{Code, Kind, Length, Parts, Role, Signature, is_identifier, obstacle};
use super::stubs::{self, InputSpecification, Stub, stub, stub_name};
use super::{Source, callbacks, convention, library};
use crate::error::FunctionError;
use crate::instrument::harness::function::MAX_STUBS;
use crate::model::Builds;

/// A larger global is an input only if `--arg` names it.
const LARGEST_GLOBAL: usize = 4096;

#[derive(Clone)]
pub(crate) struct Interface {
    pub function: FunctionId,
    /// The source file that was compiled to give it.
    pub unit: PathBuf,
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
    /// The same function in the build that it is compared with.
    pub older: Option<Arc<Older>>,
    /// The addresses of its globals which that lacks, or has with another type. They are no inputs.
    pub unshared: Vec<u64>,
}

/// A function as an older build has it.
pub(crate) struct Older {
    pub interface: Interface,
    pub builds: Arc<Builds>,
    /// Those of the outside functions that the new build calls, as far as it declares them.
    pub prototypes: BTreeMap<String, Prototype>,
    pub types: Types,
    /// It may hold what was compiled.
    pub _source: Arc<Source>,
}

/// What an older build of a function adds to its interface, and takes from it.
pub(super) struct Shared<'a> {
    /// Where the new build has those that the old one uses, and whether that writes them.
    pub globals: Vec<(u64, bool)>,
    pub stubs: Vec<String>,
    pub has_function: &'a dyn Fn(u64) -> bool,
    pub has_global: &'a mut dyn FnMut(&Types, &Global) -> bool,
}

impl Interface {
    pub(crate) fn new(
        source: &Source,
        catalogue: &mut Catalogue,
        function: FunctionId,
        specification: &InputSpecification,
    ) -> Result<Self, FunctionError> {
        Self::sharing(source, catalogue, function, specification, None)
    }

    pub(super) fn sharing(
        source: &Source,
        catalogue: &mut Catalogue,
        function: FunctionId,
        specification: &InputSpecification,
        mut shared: Option<Shared>,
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
        let mut unshared = Vec::new();
        if let Some(shared) = &mut shared {
            reach.imports.extend(shared.stubs.drain(..));
            for &(address, is_written) in &shared.globals {
                if let Some(global) = catalogue.global_at(address).map_err(damaged)? {
                    let (read, written) = (false, false);
                    let used = (reach.globals.entry(global.address)).or_insert(Use {
                        global,
                        read,
                        written,
                    });
                    (used.read, used.written) =
                        (used.read || !is_written, used.written || is_written);
                }
            }
            for used in reach.globals.values_mut() {
                if !(shared.has_global)(&catalogue.types, &used.global) {
                    used.read = false;
                    unshared.push(used.global.address);
                }
            }
        }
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
        if let Some((name, _)) = stubs::lists(&stubs).nth(MAX_STUBS) {
            return Err(FunctionError::Stub {
                name,
                cause: format!("one function may have {MAX_STUBS} stubs, with their outputs"),
            });
        }
        let parameters = subprogram.prototype.parameters.iter().map(|&(_, ty)| ty);
        let held = reach
            .globals
            .values()
            .filter(|used| used.read)
            .map(|used| used.global.ty);
        let inputs = parameters.chain(held).collect();
        let (arguments, are_called) = (&specification.arguments, reach.calls_indirectly);
        let mut callbacks =
            callbacks::candidates(binary, catalogue, function, inputs, arguments, are_called)
                .map_err(damaged)?;
        callbacks.retain(|it| match (it.code, &shared) {
            (Code::Subject(address), Some(shared)) => (shared.has_function)(address),
            _ => true,
        });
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
        let inputs = inputs.filter(|global| {
            is_named(global)
                || types.size(global.ty) <= LARGEST_GLOBAL && !is_table(source, types, global)
        });
        // A test includes the function's own file, and cannot name a static variable of another.
        let unit = catalogue.unit_of(binary.function(function).address.0);
        let has_name =
            |global: &Global| global.external || catalogue.unit_of_global(global.address) == unit;
        let outputs = variables()
            .filter(|used| used.written && has_name(&used.global))
            .map(|used| used.global.clone())
            .collect();
        let signature = Signature::new(Parts {
            types: types.clone(),
            globals: inputs
                .map(|global| (global.clone(), initial_bytes(binary, types, global)))
                .collect(),
            function: subprogram,
            stubs: stubs::lists(&stubs).collect(),
            allocates: library::counts_allocations(&reach.imports),
            callbacks,
            arguments: &specification.arguments,
        })?;
        let entrance = catalogue
            .entrance(binary.function(function).address.0)
            .map_err(damaged)?;
        let doubt = entrance
            .and_then(|entrance| convention::doubt(binary, function, &signature, &entrance));
        let way_out = "Build with -O0, or call it from a plain C function and test that";
        let forks = reach.imports.contains("vfork").then(|| {
            (
                "it calls vfork, whose child would share the harness's memory".to_owned(),
                "Pass --stub vfork",
            )
        });
        if let Some((cause, way_out)) = doubt
            .map(|cause| (cause, way_out))
            .or(forks.filter(|_| !names.iter().any(|name| name == "vfork")))
        {
            let (function, way_out) = (signature.function.name, way_out.to_owned());
            return Err(FunctionError::Refused {
                function,
                cause,
                way_out,
            });
        }
        let offered = match reach.calls_indirectly || !reach.imports.is_empty() {
            true => callbacks::offered(binary, &signature),
            false => Vec::new(),
        };
        let mut walk = Walk {
            binary,
            catalogue,
            stubs: &names,
            reach,
        };
        for callback in offered {
            walk.follow(callback).map_err(damaged)?;
        }
        reach = walk.reach;
        let mut interface = Self {
            isolated: reach.needs_isolation,
            vocabulary: reach.vocabulary(),
            indexes_own_memory: reach.indexes_own_memory,
            imports: reach.imports.into_iter().collect(),
            functions: reach.functions,
            unit: unit.unwrap_or_default(),
            function,
            signature,
            stubs,
            outputs,
            older: None,
            unshared,
        };
        // A static C library keeps its state among the subject's, and asks the kernel to write there.
        let is_static = binary.elf().interpreter().is_none() && binary.symbol("_start").is_some();
        interface.isolated |=
            interface.stateful_imports().count() > 0 || is_static && !interface.imports.is_empty();
        Ok(interface)
    }

    /// Those that are inputs.
    pub(super) fn globals(&self) -> impl Iterator<Item = &Global> {
        self.signature.roots.iter().filter_map(|it| match &it.role {
            Role::Global(global) => Some(global),
            _ => None,
        })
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
                _ if site.stated || stubs::lists(&self.stubs).any(|it| it.0 == site.key) => {
                    continue;
                }
                Length::Field(length) => signature.shapes[0].fields[length].path.clone(),
                Length::Free if site.usual > 1 => format!("about {}", site.usual),
                _ => continue,
            };
            remarks.push(format!(
                "{name}: took the length of {0} to be {length}; --arg '{0}[N]' overrules that",
                site.key
            ));
        }
        remarks.extend(self.stubs.iter().filter(|it| it.is_guessed).map(|it| {
            format!("the debug information does not declare {}, so its stub returns int and writes nothing; gcc declares it", it.name)
        }));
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
    if is_plain_rust(binary, function) {
        let cause =
            "it is Rust that C cannot call, being no `#[unsafe(no_mangle)] extern \"C\"` function";
        let way_out = "Write a small program that calls it with stdin, and search that: `generate -- PROGRAM`";
        return Ok(Err(refusal(cause, way_out)));
    }
    let is_clone = function.name.contains('.');
    Ok(match catalogue.function_at(function.address.0)? {
        _ if binary.lacks_shared_dwarf() => Err(refusal(
            "`dwz -m` has moved its names and types into another file",
            "Use the binary as the linker wrote it, or run dwz without -m",
        )),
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
            "Build with -g, not -g1 or -gsplit-dwarf; if gcc merged it with its twin, add -fno-ipa-icf",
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

/// Whether a global is a static array or struct with contents of its own, which nothing writes.
fn is_table(source: &Source, types: &Types, global: &Global) -> bool {
    let bytes = global.address..global.address + types.size(global.ty) as u64;
    !global.external
        && matches!(types.bare(global.ty), Type::Array { .. } | Type::Record(_))
        && initial_bytes(&source.binary, types, global)
            .iter()
            .any(|&byte| byte != 0)
        && !source.references().write_to(&source.binary, bytes)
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

/// DWARF does not say which ABI a Rust function has, so its text must.
fn is_plain_rust(binary: &Binary, function: &pathlode_binary::Function) -> bool {
    let path = &binary.files()[function.location.file as usize];
    let is_external = || {
        let text = std::fs::read_to_string(path).ok()?;
        let before = text.lines().take(function.location.line as usize);
        let head = before.filter(|it| it.contains("fn ")).last()?;
        Some(head.split("fn ").next()?.contains("extern") && !head.contains("\"Rust\""))
    };
    path.extension().is_some_and(|it| it == "rs")
        && (function.name.contains("::") || is_external() != Some(true))
}
