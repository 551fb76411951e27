//! Types as a caller in C or C++ sees them: their spelling, and the public side of classes.

use gimli::{AttributeValue, constants as dw};
use rustc_hash::FxHashMap;

use super::catalogue::{Catalogue, Entry, Place};
use super::reader::{number, scalar};
use super::{Encoding, MAX_NESTING, Type};

#[derive(Clone, Debug, Default)]
pub struct Declared {
    /// It can stand before a name, and in a cast.
    pub spelling: String,
    /// Its typedefs, the outermost first.
    pub aliases: Vec<String>,
    pub is_const: bool,
    pub shape: Shape,
}

#[derive(Clone, Debug, Default)]
pub enum Shape {
    #[default]
    Void,
    Scalar {
        encoding: Encoding,
        size: usize,
        is_char: bool,
    },
    /// With each enumerator as it is spelled outside.
    Enum {
        size: usize,
        signed: bool,
        members: Vec<(String, i128)>,
    },
    Pointer(Box<Declared>),
    /// And whether it is one to an rvalue.
    Reference(Box<Declared>, bool),
    Record(Place),
    Function(Box<Signature>),
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub result: Declared,
    pub parameters: Vec<Declared>,
    pub variadic: bool,
    /// For a method that is not static, whether it is const.
    pub receiver: Option<bool>,
}

/// A struct, union or class.
#[derive(Clone, Debug, Default)]
pub struct Class {
    pub spelling: String,
    /// None if it is only declared.
    pub size: Option<usize>,
    /// The public ones that are not virtual, each with its offset.
    pub bases: Vec<(Place, usize)>,
    /// The public ones.
    pub members: Vec<(String, Declared)>,
    pub methods: Vec<Method>,
    /// The first type among its template's arguments.
    pub argument: Option<Declared>,
}

#[derive(Clone, Debug)]
pub struct Method {
    pub name: String,
    pub symbol: Option<String>,
    pub signature: Signature,
    pub is_public: bool,
    pub is_virtual: bool,
}

/// Reads the types of a file that was compiled to show them.
pub struct Declarations<'d> {
    catalogue: Catalogue<'d>,
    is_cpp: bool,
    /// What stands before the name of each type that is not at file scope.
    scopes: FxHashMap<Place, String>,
    variables: FxHashMap<String, Place>,
}

impl<'d> Declarations<'d> {
    pub fn new(catalogue: Catalogue<'d>, is_cpp: bool) -> gimli::Result<Self> {
        let (mut scopes, mut variables) = (FxHashMap::default(), FxHashMap::default());
        let units = catalogue.units.iter().enumerate();
        let roots = units.map(|(at, unit)| (Place(at, unit.header.root_offset()), String::new()));
        let mut pending = Vec::from_iter(roots);
        while let Some((scope, prefix)) = pending.pop() {
            for entry in catalogue.children(scope)? {
                let place = Place(scope.0, entry.offset());
                let name = catalogue.text(scope.0, &entry, dw::DW_AT_name);
                match (entry.tag(), name) {
                    (dw::DW_TAG_variable, Some(name)) => _ = variables.insert(name, place),
                    (dw::DW_TAG_subprogram | dw::DW_TAG_member, _) => continue,
                    (tag, name) if is_cpp && (tag == dw::DW_TAG_namespace || is_record(tag)) => {
                        let name = name.filter(|it| !matches!(&**it, "__cxx11" | "__1"));
                        let inner = name.map_or(prefix.clone(), |it| format!("{prefix}{it}::"));
                        pending.push((place, inner));
                    }
                    _ => {}
                }
                scopes.extend((!prefix.is_empty()).then(|| (place, prefix.clone())));
            }
        }
        Ok(Self {
            catalogue,
            is_cpp,
            scopes,
            variables,
        })
    }

    pub fn variable(&self, name: &str) -> gimli::Result<Option<Declared>> {
        let place = self.variables.get(name);
        (place.map(|&place| self.type_of(place.0, &self.entry(place)?, 0))).transpose()
    }

    pub fn class(&self, place: Place) -> gimli::Result<Class> {
        let (entry, unit) = (self.entry(place)?, place.0);
        let mut class = Class {
            spelling: self.read(place, 0)?.spelling,
            size: number(&entry, dw::DW_AT_byte_size),
            ..Class::default()
        };
        for child in self.catalogue.children(place)? {
            let is_public = match child.attr_value(dw::DW_AT_accessibility) {
                Some(AttributeValue::Accessibility(access)) => access == dw::DW_ACCESS_public,
                _ => entry.tag() != dw::DW_TAG_class_type,
            };
            let name = self.catalogue.text(unit, &child, dw::DW_AT_name);
            let is_written = !child.has_attr(dw::DW_AT_artificial);
            match (child.tag(), name) {
                (dw::DW_TAG_inheritance, _) if is_public => {
                    let offset = number(&child, dw::DW_AT_data_member_location);
                    if let Shape::Record(base) = self.type_of(unit, &child, 0)?.shape {
                        class.bases.extend(offset.map(|offset| (base, offset)));
                    }
                }
                (dw::DW_TAG_member, Some(name)) if is_public && is_written => {
                    let is_static = child.has_attr(dw::DW_AT_declaration);
                    let member = (name, self.type_of(unit, &child, 0)?);
                    class.members.extend((!is_static).then_some(member));
                }
                (dw::DW_TAG_subprogram, Some(name)) if is_written => class.methods.push(Method {
                    name,
                    symbol: self.catalogue.text(unit, &child, dw::DW_AT_linkage_name),
                    signature: self.signature(Place(unit, child.offset()), 0)?,
                    is_public: is_public && !child.has_attr(dw::DW_AT_deleted),
                    is_virtual: child.has_attr(dw::DW_AT_virtuality),
                }),
                (dw::DW_TAG_template_type_parameter, _) if class.argument.is_none() => {
                    class.argument = Some(self.type_of(unit, &child, 0)?);
                }
                _ => {}
            }
        }
        Ok(class)
    }

    fn entry(&self, Place(unit, offset): Place) -> gimli::Result<Entry<'d>> {
        self.catalogue.units[unit].entry(offset)
    }

    fn type_of(&self, unit: usize, entry: &Entry<'d>, depth: usize) -> gimli::Result<Declared> {
        match self.catalogue.reference(unit, entry, dw::DW_AT_type) {
            Some(place) => self.read(place, depth + 1),
            None => Ok(plain("void".to_owned(), Shape::Void)),
        }
    }

    fn read(&self, place: Place, depth: usize) -> gimli::Result<Declared> {
        if depth > MAX_NESTING {
            return Ok(plain(String::new(), Shape::Other));
        }
        let entry = self.entry(place)?;
        let name = self.catalogue.text(place.0, &entry, dw::DW_AT_name);
        let scope = self.scopes.get(&place).map_or("", String::as_str);
        let qualified = |keyword: &str| match (&name, self.is_cpp) {
            (Some(name), true) => format!("{scope}{}", name.replace("__cxx11::", "")),
            (Some(name), false) => format!("{keyword}{name}"),
            (None, _) => String::new(),
        };
        let size = number(&entry, dw::DW_AT_byte_size).unwrap_or(0);
        let target = || self.type_of(place.0, &entry, depth);
        let derived = |sign: &str, target: &Declared| match target.spelling.ends_with('*') {
            true => format!("{}{sign}", target.spelling),
            false => format!("{} {sign}", target.spelling),
        };
        Ok(match entry.tag() {
            dw::DW_TAG_base_type => match scalar(&entry, qualified(""), size) {
                Type::Scalar {
                    name,
                    encoding,
                    size,
                } => {
                    let is_char = name == "char";
                    let keeps_name =
                        |it: &String| it.contains("char") && it.ends_with("_t") || it == "bool";
                    let spelling = Some(qualified("")).filter(keeps_name).unwrap_or(name);
                    plain(
                        spelling,
                        Shape::Scalar {
                            encoding,
                            size,
                            is_char,
                        },
                    )
                }
                _ => plain(qualified(""), Shape::Other),
            },
            dw::DW_TAG_typedef => {
                let mut target = target()?;
                target.spelling = qualified("");
                target.aliases.splice(..0, name.clone());
                target
            }
            dw::DW_TAG_const_type => {
                let target = target()?;
                let spelling = match target.spelling.ends_with('*') {
                    true => derived("const", &target),
                    false => format!("const {}", target.spelling),
                };
                Declared {
                    spelling,
                    is_const: true,
                    ..target
                }
            }
            dw::DW_TAG_volatile_type | dw::DW_TAG_restrict_type => target()?,
            dw::DW_TAG_pointer_type => {
                let target = target()?;
                plain(derived("*", &target), Shape::Pointer(Box::new(target)))
            }
            tag @ (dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type) => {
                let (target, moves) = (target()?, tag != dw::DW_TAG_reference_type);
                let spelling = derived(if moves { "&&" } else { "&" }, &target);
                plain(spelling, Shape::Reference(Box::new(target), moves))
            }
            dw::DW_TAG_enumeration_type => {
                let Type::Enum(mut it) = self.catalogue.enumeration(place, None, size)? else {
                    return Ok(plain(String::new(), Shape::Other));
                };
                let scope = match entry.has_attr(dw::DW_AT_enum_class) {
                    true => qualified("") + "::",
                    false => scope.to_owned(),
                };
                it.members
                    .iter_mut()
                    .for_each(|it| it.0.insert_str(0, &scope));
                let shape = Shape::Enum {
                    size,
                    signed: it.signed,
                    members: it.members,
                };
                plain(qualified("enum "), shape)
            }
            dw::DW_TAG_union_type => plain(qualified("union "), Shape::Record(place)),
            tag if is_record(tag) => plain(qualified("struct "), Shape::Record(place)),
            dw::DW_TAG_ptr_to_member_type => {
                plain(String::new(), Shape::Pointer(Box::new(target()?)))
            }
            dw::DW_TAG_subroutine_type => {
                let signature = self.signature(place, depth)?;
                let mut list = Vec::from_iter(signature.parameters.iter().map(|it| &*it.spelling));
                list.extend(signature.variadic.then_some("..."));
                list.extend(list.is_empty().then_some("void"));
                let (result, list) = (&signature.result.spelling, list.join(", "));
                let spelling = format!("__typeof__({result} ({list}))");
                plain(spelling, Shape::Function(Box::new(signature)))
            }
            _ => plain(qualified(""), Shape::Other),
        })
    }

    fn signature(&self, place: Place, depth: usize) -> gimli::Result<Signature> {
        let mut signature = Signature {
            result: self.type_of(place.0, &self.entry(place)?, depth)?,
            ..Signature::default()
        };
        for child in self.catalogue.children(place)? {
            signature.variadic |= child.tag() == dw::DW_TAG_unspecified_parameters;
            if child.tag() != dw::DW_TAG_formal_parameter {
                continue;
            }
            let parameter = self.type_of(place.0, &child, depth)?;
            match (child.has_attr(dw::DW_AT_artificial), &parameter.shape) {
                (false, _) => signature.parameters.push(parameter),
                (true, Shape::Pointer(object)) => {
                    _ = signature.receiver.get_or_insert(object.is_const)
                }
                (true, _) => {}
            }
        }
        Ok(signature)
    }
}

fn is_record(tag: dw::DwTag) -> bool {
    matches!(
        tag,
        dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type
    )
}

fn plain(spelling: String, shape: Shape) -> Declared {
    Declared {
        spelling,
        shape,
        ..Declared::default()
    }
}

impl Declared {
    /// Its spelling without a `const` of its own.
    pub fn unqualified(&self) -> &str {
        let spelling = &*self.spelling;
        let is_pointer = spelling.ends_with("*const");
        match self.is_const {
            true if is_pointer => spelling.trim_end_matches("const"),
            true => spelling.trim_start_matches("const "),
            false => spelling,
        }
    }

    /// What a pointer or a reference leads to.
    pub fn target(&self) -> Option<&Self> {
        match &self.shape {
            Shape::Pointer(target) | Shape::Reference(target, _) => Some(target),
            _ => None,
        }
    }
}
