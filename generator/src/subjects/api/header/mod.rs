//! What a library's headers offer. A parser finds the names, and the compiler says what they are: it
//! compiles a variable for each, whose type is then read from the debug information.

mod constants;
mod text;

use std::collections::{BTreeSet, HashMap};

use pathlode_binary::Binary;
use pathlode_binary::dwarf::declared::{Class, Declarations, Declared, Shape, Signature};
use pathlode_binary::dwarf::{Catalogue, Place};
use pathlode_source::header::{Declaration, What, declarations};

use super::library::{Library, label};
use crate::error::{ApiError, FunctionError};
use crate::subjects::words::last_name;
use crate::{Error, Result};
pub(crate) use constants::Group;
use text::Text;
pub(crate) use text::{Macro, Spot};

/// A function's documentation is looked for within so many lines of it.
const DOCUMENTATION: usize = 80;
/// What a template is given for a type, and for a number.
const TEMPLATE_TYPES: [&str; 2] = ["int", "double"];
const TEMPLATE_NUMBER: &str = "4";

/// A function or a public method.
#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    /// As a call spells it. That of a method has no class.
    pub name: String,
    pub class: Option<Place>,
    pub signature: Signature,
    /// Of its parameters; empty where it has none.
    pub names: Vec<String>,
    pub symbol: Option<String>,
    pub is_overloaded: bool,
    pub is_virtual: bool,
    pub spot: Spot,
    /// Its own lines, and those between it and its neighbours, as they are written.
    pub declaration: String,
    pub surroundings: String,
}

#[derive(Default)]
pub(crate) struct Header {
    pub functions: Vec<Function>,
    pub classes: HashMap<Place, Class>,
    /// The classes that the headers define.
    pub own_classes: Vec<Place>,
    pub macros: Vec<Macro>,
    pub groups: Vec<Group>,
    pub uses_streams: bool,
    /// The names that a test's variables must not have.
    pub names: BTreeSet<String>,
}

/// What a variable of the probe stands for.
enum Probed<'a> {
    Function(&'a Declaration, String),
    Class(&'a Declaration),
    Constant(String, Spot, Option<usize>),
    Instance,
}

impl Header {
    /// A header that is no C, or offers nothing as C, is read as C++.
    pub(crate) fn read(library: &mut Library) -> Result<Self> {
        let as_c = Self::read_as_is(library);
        if library.is_cpp || as_c.as_ref().is_ok_and(|it| !it.functions.is_empty()) {
            return as_c;
        }
        library.use_cpp()?;
        match (Self::read_as_is(library), as_c) {
            (Err(_), Err(first)) if !library.looks_like_cpp() => Err(first),
            (as_cpp, _) => as_cpp,
        }
    }

    fn read_as_is(library: &mut Library) -> Result<Self> {
        let preprocessed = loop {
            let (said, path) = library.compile(
                &library.includes(library.is_cpp, false),
                &["-E", "-dD"],
                "shim.i",
            )?;
            if said.succeeded || !library.find_missing(&said.text) {
                library.require(&said, &library.headers[0])?;
                break std::fs::read(&path).map_err(Error::file(&path))?;
            }
        };
        let text = Text::of(&String::from_utf8_lossy(&preprocessed), &library.headers);
        let declared = declarations(&text.code, library.is_cpp);
        let mut probes = probes(&text, &declared, library.is_cpp);
        let mut header = Self::probed(library, (&text, &declared), &probes)?;
        // A template that is only named, as in a parameter, has not been instantiated.
        let named = header
            .classes
            .values()
            .filter(|it| it.size.is_none() && it.spelling.ends_with('>'));
        let named = BTreeSet::from_iter(named.map(|it| sized(&it.spelling)));
        if !named.is_empty() {
            probes.extend(named.into_iter().map(|it| (Probed::Instance, it)));
            header = Self::probed(library, (&text, &declared), &probes)?;
        }
        header.macros = text.macros;
        Ok(header)
    }

    fn probed(
        library: &Library,
        (text, declared): (&Text, &[Declaration]),
        probes: &[(Probed, String)],
    ) -> Result<Self> {
        let mut header = Self {
            uses_streams: library.is_cpp && text.code.contains("stream"),
            names: (declared.iter().map(|it| it.name.clone()))
                .chain(text.macros.iter().map(|it| it.name.clone()))
                .collect(),
            ..Self::default()
        };
        let render = |dropped: &BTreeSet<usize>| {
            let kept = probes
                .iter()
                .enumerate()
                .filter(|it| !dropped.contains(&it.0));
            let lines = kept.map(|(at, it)| {
                format!(
                    "{}{}\n",
                    label(at),
                    it.1.replace('@', &format!("pathlode_{at}"))
                )
            });
            let includes = library.includes(library.is_cpp, header.uses_streams);
            format!(
                "{includes}int pathlode_probe(void) {{ return 0; }}\n{}",
                String::from_iter(lines)
            )
        };
        let whole = match (library.is_cpp, library.compiler.is_clang()) {
            (_, true) => "-fstandalone-debug",
            (true, _) => "-femit-class-debug-always",
            _ => "-g2",
        };
        let probe = library.compile_pieces(
            render,
            &mut BTreeSet::new(),
            &["-shared", whole],
            "probe.so",
        )?;
        let probe = Binary::open(probe)?;
        let path = library.headers[0].clone();
        header
            .add(library, &probe, (text, declared), probes)
            .map_err(|cause| FunctionError::Dwarf { path, cause })?;
        Ok(header)
    }

    pub(crate) fn check(&self, library: &Library) -> Result<()> {
        match self.functions.is_empty() {
            true => Err(ApiError::NoFunctions(library.headers[0].clone()).into()),
            false => Ok(()),
        }
    }

    fn add(
        &mut self,
        library: &Library,
        probe: &Binary,
        (text, declared): (&Text, &[Declaration]),
        probes: &[(Probed, String)],
    ) -> gimli::Result<()> {
        let types = Declarations::new(Catalogue::new(probe.dwarf())?, library.is_cpp)?;
        let (mut constants, mut owners, mut templates) = (Vec::new(), HashMap::new(), Vec::new());
        for (at, (probed, _)) in probes.iter().enumerate() {
            let Some(variable) = types.variable(&format!("pathlode_{at}"))? else {
                continue;
            };
            match (probed, &variable.target().unwrap_or(&variable).shape) {
                (Probed::Constant(name, spot, of), Shape::Enum { members, .. }) => {
                    constants.extend(members.first().map(|it| (name.clone(), it.1, *spot, *of)));
                }
                (Probed::Class(it), &Shape::Record(place)) => {
                    self.load(&types, place)?;
                    self.own_classes.push(place);
                    owners.insert(it.qualified(), place);
                    self.add_methods(place, (text, declared), it);
                }
                (Probed::Function(it, name), Shape::Function(signature)) => {
                    templates.push((self.functions.len(), it.qualified()));
                    let is_namesake = |other: &&Declaration| other.name == it.name;
                    self.functions.push(Function {
                        name: name.clone(),
                        signature: Signature::clone(signature),
                        symbol: Some(it.name.clone()),
                        is_overloaded: library.is_cpp
                            && declared.iter().filter(is_namesake).count() > 1,
                        ..written(text, declared, it)
                    });
                }
                _ => {}
            }
        }
        for (at, name) in templates {
            let owner = name.rsplit_once("::").and_then(|it| owners.get(it.0));
            let function = &mut self.functions[at];
            if owner.is_some() {
                function.class = owner.copied();
                function.name = function
                    .name
                    .rsplit("::")
                    .next()
                    .unwrap_or_default()
                    .to_owned();
            }
        }
        for function in self.functions.clone() {
            self.load_signature(&types, &function.signature)?;
        }
        for function in &mut self.functions {
            function
                .names
                .resize(function.signature.parameters.len(), String::new());
        }
        constants.sort_by_key(|it| it.2);
        self.groups = constants::groups(text, constants);
        library
            .binary
            .iter()
            .try_for_each(|it| self.take_names_from(it))
    }

    fn add_methods(
        &mut self,
        place: Place,
        (text, declared): (&Text, &[Declaration]),
        class: &Declaration,
    ) {
        let members = declared
            .iter()
            .filter(|it| it.scope.classes.last() == Some(&class.name) && it.template.is_none());
        let mut members = Vec::from_iter(members);
        let methods = &self.classes[&place].methods;
        for method in methods {
            let is_it = |it: &&Declaration| match &it.what {
                What::Function { parameters, .. } => {
                    it.name.replace(' ', "") == last_name(&method.name)
                        && parameters.len() == method.signature.parameters.len()
                }
                _ => false,
            };
            let found = members.iter().position(is_it).map(|at| members.remove(at));
            let is_instance = method.name.ends_with('>')
                && !method.name.starts_with("operator")
                && last_name(&method.name) != class.name;
            if method.is_public && !method.name.starts_with('~') && !is_instance {
                self.functions.push(Function {
                    name: method.name.clone(),
                    class: Some(place),
                    signature: method.signature.clone(),
                    symbol: method.symbol.clone(),
                    is_overloaded: methods.iter().filter(|it| it.name == method.name).count() > 1,
                    is_virtual: method.is_virtual,
                    ..written(text, declared, found.unwrap_or(class))
                });
            }
        }
    }

    /// Reads a class, and those that a caller needs for it.
    fn load(&mut self, types: &Declarations, place: Place) -> gimli::Result<()> {
        if self.classes.contains_key(&place) {
            return Ok(());
        }
        let class = types.class(place)?;
        self.classes.insert(place, class.clone());
        (class.bases.iter()).try_for_each(|it| self.load(types, it.0))?;
        let members = class
            .members
            .iter()
            .map(|it| &it.1)
            .filter(|_| !class.spelling.starts_with("std::"));
        members
            .chain(&class.argument)
            .try_for_each(|it| self.load_type(types, it))
    }

    fn load_type(&mut self, types: &Declarations, declared: &Declared) -> gimli::Result<()> {
        match &declared.shape {
            Shape::Pointer(target) | Shape::Reference(target, _) => self.load_type(types, target),
            Shape::Record(place) => self.load(types, *place),
            Shape::Function(signature) => self.load_signature(types, signature),
            _ => Ok(()),
        }
    }

    fn load_signature(&mut self, types: &Declarations, signature: &Signature) -> gimli::Result<()> {
        let mut all = signature.parameters.iter().chain([&signature.result]);
        all.try_for_each(|it| self.load_type(types, it))
    }

    /// A header need not name parameters, but a definition does.
    fn take_names_from(&mut self, library: &Binary) -> gimli::Result<()> {
        let mut catalogue = Catalogue::new(library.dwarf())?;
        let symbols = HashMap::<_, _>::from_iter(
            library
                .symbols()
                .into_iter()
                .map(|it| (it.name, it.address)),
        );
        for function in &mut self.functions {
            let address = function.symbol.as_deref().and_then(|it| symbols.get(it));
            let address = address.filter(|_| function.names.contains(&String::new()));
            let defined = address
                .map(|it| catalogue.function_at(it.0))
                .transpose()?
                .flatten();
            let theirs = defined
                .into_iter()
                .flat_map(|it| it.prototype.parameters.into_iter().rev());
            for (name, theirs) in function
                .names
                .iter_mut()
                .rev()
                .zip(theirs)
                .filter(|it| it.0.is_empty())
            {
                *name = theirs.0;
            }
        }
        Ok(())
    }
}

/// What only the text says of a declaration.
fn written(text: &Text, all: &[Declaration], it: &Declaration) -> Function {
    let (file, line) = text.spots[it.row];
    let others = all
        .iter()
        .filter(|it| matches!(it.what, What::Function { .. }));
    let lines = others
        .map(|it| text.spots[it.row])
        .filter(|it| it.0 == file)
        .map(|it| it.1);
    let before = lines.clone().filter(|&it| it < line).max().unwrap_or(0);
    let after = lines
        .filter(|&it| it > line)
        .min()
        .unwrap_or(usize::MAX)
        .min(line + DOCUMENTATION);
    let own = text.lines(file, line, after).join("\n");
    Function {
        names: match &it.what {
            What::Function { parameters, .. } => parameters.iter().map(|it| it.0.clone()).collect(),
            _ => Vec::new(),
        },
        spot: (file, line),
        declaration: own.split([';', '{']).next().unwrap_or_default().to_owned(),
        surroundings: text
            .lines(
                file,
                (before + 1).max(line.saturating_sub(DOCUMENTATION)),
                after,
            )
            .join("\n"),
        ..Function::default()
    }
}

/// A variable that makes the compiler describe the whole class.
fn sized(name: &str) -> String {
    format!("enum {{ @_size = sizeof({name}) }}; {name} *@;")
}

/// Each with the definition of its variable, in which `@` stands for the name.
fn probes<'a>(text: &Text, declared: &'a [Declaration], is_cpp: bool) -> Vec<(Probed<'a>, String)> {
    let constant = |name: String, spot, of| {
        (
            Probed::Constant(name.clone(), spot, of),
            format!("enum {{ @_value = ({name}) }} @;"),
        )
    };
    let macros = text.macros.iter().filter(|it| constants::may_be_number(it));
    let mut probes = Vec::from_iter(macros.map(|it| constant(it.name.clone(), it.spot, None)));
    let mut seen = BTreeSet::new();
    for it in declared {
        let (name, is_member) = (it.qualified(), !it.scope.classes.is_empty());
        let instance = |ty| match &it.template {
            Some(list) => {
                let arguments = list
                    .iter()
                    .map(|&is_type| if is_type { ty } else { TEMPLATE_NUMBER });
                format!("{name}<{}>", Vec::from_iter(arguments).join(", "))
            }
            None => name.clone(),
        };
        let mut add = |probed, line: String| {
            probes.extend(seen.insert(line.clone()).then_some((probed, line)))
        };
        match &it.what {
            What::Enumerator(of) => {
                let (probed, line) = constant(name.clone(), text.spots[it.row], Some(*of));
                add(probed, line);
            }
            What::Class => {
                let name = instance(TEMPLATE_TYPES[0]);
                add(Probed::Class(it), sized(&name));
            }
            What::Function { .. } if it.template.is_some() => {
                for name in TEMPLATE_TYPES.map(instance) {
                    add(
                        Probed::Function(it, name.clone()),
                        format!("decltype(&{name}) @;"),
                    );
                }
            }
            What::Function { .. } if is_member || it.name == "subject_main" => {}
            What::Function { result, parameters } => {
                let is_overloaded = is_cpp
                    && declared
                        .iter()
                        .filter(|other| other.qualified() == name)
                        .count()
                        > 1;
                let opened = String::from_iter(
                    it.scope
                        .namespaces
                        .iter()
                        .map(|it| format!("namespace {it} {{ ")),
                );
                let list =
                    Vec::from_iter(parameters.iter().map(|it| it.1.replace('\n', " "))).join(", ");
                let line = match is_overloaded {
                    true => format!(
                        "{opened}{result} (*@)({list}); {}",
                        "}".repeat(it.scope.namespaces.len())
                    ),
                    false => format!("__typeof__({name}) *@;"),
                };
                add(Probed::Function(it, name.clone()), line);
            }
        }
    }
    probes
}
