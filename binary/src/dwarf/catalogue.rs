//! Finds the functions and global variables in DWARF, and reads their types on demand.

use std::path::PathBuf;

use gimli::{AttributeValue, Operation, UnitOffset, constants as dw};
use rustc_hash::FxHashMap;

use super::sources::unit_file;
use super::{Encoding, Prototype, Type, TypeId, Types};

pub(super) type Bytes<'d> = gimli::EndianSlice<'d, gimli::LittleEndian>;
pub(super) type Entry<'d> = gimli::DebuggingInformationEntry<Bytes<'d>>;

/// Where an entry is: its unit, by position, and its offset there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place(pub usize, pub UnitOffset);

#[derive(Clone, Debug)]
pub struct Subprogram {
    pub name: String,
    /// The symbol, where it is not the name.
    pub linkage_name: Option<String>,
    pub external: bool,
    pub prototype: Prototype,
}

/// A variable at file scope.
#[derive(Clone, Debug)]
pub struct Global {
    pub name: String,
    pub address: u64,
    pub external: bool,
    pub ty: TypeId,
}

pub struct Catalogue<'d> {
    pub types: Types,
    pub(super) dwarf: gimli::Dwarf<Bytes<'d>>,
    pub(super) units: Vec<gimli::Unit<Bytes<'d>>>,
    pub(super) known: FxHashMap<Place, TypeId>,
    pub(super) unread: Vec<(Place, TypeId)>,
    /// The definition of each struct, for the units that only declare it.
    pub(super) records: FxHashMap<String, Place>,
    pub(super) functions: FxHashMap<u64, Place>,
    declarations: FxHashMap<String, Place>,
    /// The types that `-fdebug-types-section` keeps in units of their own.
    signatures: FxHashMap<gimli::DebugTypeSignature, Place>,
    /// The units that `-g1` has left without types.
    untyped: Vec<bool>,
    pub(super) variables: Vec<(u64, Place)>,
}

impl<'d> Catalogue<'d> {
    pub fn new(dwarf: gimli::Dwarf<Bytes<'d>>) -> gimli::Result<Self> {
        let mut units = Vec::new();
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            units.push(dwarf.unit(header)?);
        }
        let mut headers = dwarf.type_units();
        while let Some(header) = headers.next()? {
            units.push(dwarf.unit(header)?);
        }
        let mut catalogue = Self::of_units(dwarf, units);
        for (index, unit) in catalogue.units.iter().enumerate() {
            if let gimli::UnitType::Type {
                type_signature,
                type_offset,
            } = unit.header.type_()
            {
                catalogue
                    .signatures
                    .insert(type_signature, Place(index, type_offset));
            }
        }
        catalogue.untyped = vec![true; catalogue.units.len()];
        let mut scopes: Vec<Place> = (catalogue.units.iter().enumerate())
            .map(|(index, unit)| Place(index, unit.header.root_offset()))
            .collect();
        while let Some(scope) = scopes.pop() {
            for entry in catalogue.children(scope)? {
                match entry.tag() {
                    dw::DW_TAG_namespace => scopes.push(Place(scope.0, entry.offset())),
                    _ => catalogue.index(scope.0, &entry)?,
                }
            }
        }
        catalogue.variables.sort_by_key(|&(address, _)| address);
        Ok(catalogue)
    }

    /// With nothing indexed.
    pub(super) fn of_units(
        dwarf: gimli::Dwarf<Bytes<'d>>,
        units: Vec<gimli::Unit<Bytes<'d>>>,
    ) -> Self {
        Self {
            types: Types::default(),
            dwarf,
            units,
            known: FxHashMap::default(),
            unread: Vec::new(),
            records: FxHashMap::default(),
            functions: FxHashMap::default(),
            declarations: FxHashMap::default(),
            signatures: FxHashMap::default(),
            untyped: Vec::new(),
            variables: Vec::new(),
        }
    }

    fn index(&mut self, unit: usize, entry: &Entry<'d>) -> gimli::Result<()> {
        let place = Place(unit, entry.offset());
        let declared = entry.has_attr(dw::DW_AT_declaration);
        self.untyped[unit] &=
            !entry.has_attr(dw::DW_AT_type) && !entry.has_attr(dw::DW_AT_byte_size);
        match (entry.tag(), self.text(unit, entry, dw::DW_AT_name)) {
            (dw::DW_TAG_subprogram, Some(name)) if declared => {
                self.declarations.insert(name, place);
            }
            (dw::DW_TAG_subprogram, _) => {
                let mut ranges = self.dwarf.die_ranges(&self.units[unit], entry)?;
                while let Some(range) = ranges.next()? {
                    self.functions.insert(range.begin, place);
                }
            }
            (dw::DW_TAG_variable, _) => {
                let address = self.static_address(unit, entry);
                self.variables
                    .extend(address.map(|address| (address, place)));
            }
            (dw::DW_TAG_structure_type | dw::DW_TAG_union_type, Some(name)) if !declared => {
                self.records.insert(name, place);
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn static_address(&self, unit: usize, entry: &Entry<'d>) -> Option<u64> {
        let unit = &self.units[unit];
        let expression = entry.attr(dw::DW_AT_location)?.exprloc_value()?;
        let mut operations = expression.operations(unit.encoding());
        let address = match operations.next().ok()?? {
            Operation::Address { address } => address,
            Operation::AddressIndex { index } => self.dwarf.address(unit, index).ok()?,
            _ => return None,
        };
        matches!(operations.next(), Ok(None)).then_some(address)
    }

    /// The function whose code starts at `address`, if its types are recorded.
    pub fn function_at(&mut self, address: u64) -> gimli::Result<Option<Subprogram>> {
        match self.functions.get(&address).copied() {
            Some(place) if self.has_types(place)? => self.subprogram(place).map(Some),
            _ => Ok(None),
        }
    }

    /// `-g1` describes every function as one without parameters or a result.
    fn has_types(&self, place: Place) -> gimli::Result<bool> {
        let origins = self.origins(place)?;
        let is_typed = |(unit, entry): &(usize, Entry)| {
            self.untyped.get(*unit) != Some(&true) || entry.has_attr(dw::DW_AT_prototyped)
        };
        let (unit, root) = (place.0, self.units[place.0].header.root_offset());
        let producer = self
            .text(unit, &self.units[unit].entry(root)?, dw::DW_AT_producer)
            .unwrap_or_default();
        let mut levels = producer.split(' ').filter(|flag| flag.starts_with("-g"));
        let is_full =
            levels.clone().next().is_some() && !levels.any(|flag| matches!(flag, "-g1" | "-ggdb1"));
        Ok(is_full || origins.iter().any(is_typed))
    }

    /// Where the function's parameters are declared. An out-of-line copy of an inline function may
    /// list them in another order.
    pub(super) fn source_of(origins: &[(usize, Entry<'d>)]) -> Place {
        let source = (origins.iter()).find(|(_, entry)| !entry.has_attr(dw::DW_AT_abstract_origin));
        let (unit, entry) = source.unwrap_or(&origins[0]);
        Place(*unit, entry.offset())
    }

    /// A function that is defined without a prototype gets its arguments after the default promotions.
    fn promote(
        &mut self,
        origins: &[(usize, Entry<'d>)],
        prototype: &mut Prototype,
    ) -> gimli::Result<()> {
        let unit = &self.units[Self::source_of(origins).0];
        let language = unit
            .entry(unit.header.root_offset())?
            .attr_value(dw::DW_AT_language);
        let is_c = matches!(
            language,
            Some(AttributeValue::Language(
                dw::DW_LANG_C89
                    | dw::DW_LANG_C
                    | dw::DW_LANG_C99
                    | dw::DW_LANG_C11
                    | dw::DW_LANG_C17
            ))
        );
        if !is_c
            || origins
                .iter()
                .any(|(_, entry)| entry.has_attr(dw::DW_AT_prototyped))
        {
            return Ok(());
        }
        for (_, ty) in &mut prototype.parameters {
            let promoted = match self.types.bare(*ty) {
                Type::Scalar {
                    encoding: Encoding::Float,
                    size: 4,
                    ..
                } => "double",
                Type::Scalar { size: ..4, .. } => "int",
                _ => continue,
            };
            *ty = self.types.add_scalar(promoted).unwrap_or(*ty);
        }
        Ok(())
    }

    /// The source file that was compiled to give the function at `address`.
    pub fn unit_of(&self, address: u64) -> Option<PathBuf> {
        unit_file(&self.units[self.functions.get(&address)?.0])
    }

    /// The same for the variable at file scope that starts at `address`.
    pub fn unit_of_global(&self, address: u64) -> Option<PathBuf> {
        let position = self
            .variables
            .binary_search_by_key(&address, |it| it.0)
            .ok()?;
        unit_file(&self.units[self.variables[position].1.0])
    }

    /// A function that is declared here and defined elsewhere.
    pub fn declaration(&mut self, name: &str) -> gimli::Result<Option<Subprogram>> {
        let place = self.declarations.get(name).copied();
        place.map(|place| self.subprogram(place)).transpose()
    }

    /// The variable that `address` lies in.
    pub fn global_at(&mut self, address: u64) -> gimli::Result<Option<Global>> {
        let after = self
            .variables
            .partition_point(|&(start, _)| start <= address);
        let Some(&(start, place)) = self.variables[..after].last() else {
            return Ok(None);
        };
        let origins = self.origins(place)?;
        let ty = self.inherited_type(&origins);
        self.read_unread()?;
        let global = Global {
            name: self
                .inherited_text(&origins, dw::DW_AT_name)
                .unwrap_or_default(),
            address: start,
            external: is_external(&origins),
            ty,
        };
        Ok((address - start < self.types.size(ty) as u64).then_some(global))
    }

    /// The type of a variable's or a parameter's entry.
    pub fn type_of(&mut self, place: Place) -> gimli::Result<TypeId> {
        let origins = self.origins(place)?;
        let ty = self.inherited_type(&origins);
        self.read_unread()?;
        Ok(ty)
    }

    fn subprogram(&mut self, place: Place) -> gimli::Result<Subprogram> {
        let origins = self.origins(place)?;
        let result = self.inherited_type(&origins);
        let mut prototype = self.prototype(Self::source_of(&origins), result)?;
        self.read_unread()?;
        self.promote(&origins, &mut prototype)?;
        Ok(Subprogram {
            name: self
                .inherited_text(&origins, dw::DW_AT_name)
                .unwrap_or_default(),
            linkage_name: self.inherited_text(&origins, dw::DW_AT_linkage_name),
            external: is_external(&origins),
            prototype,
        })
    }

    /// The entry at `place`, then those that it takes further attributes from.
    pub(super) fn origins(&self, place: Place) -> gimli::Result<Vec<(usize, Entry<'d>)>> {
        let mut origins = Vec::new();
        let mut next = Some(place);
        while let Some(Place(unit, offset)) = next.filter(|_| origins.len() < 8) {
            let entry = self.units[unit].entry(offset)?;
            next = [dw::DW_AT_abstract_origin, dw::DW_AT_specification]
                .into_iter()
                .find_map(|attribute| self.reference(unit, &entry, attribute));
            origins.push((unit, entry));
        }
        Ok(origins)
    }

    fn inherited_type(&mut self, origins: &[(usize, Entry<'d>)]) -> TypeId {
        let typed = origins
            .iter()
            .find(|(_, entry)| entry.has_attr(dw::DW_AT_type));
        typed.map_or(Types::VOID, |(unit, entry)| self.target(*unit, entry))
    }

    pub(super) fn inherited_text(
        &self,
        origins: &[(usize, Entry<'d>)],
        name: dw::DwAt,
    ) -> Option<String> {
        origins
            .iter()
            .find_map(|(unit, entry)| self.text(*unit, entry, name))
    }

    pub(super) fn children(&self, Place(unit, offset): Place) -> gimli::Result<Vec<Entry<'d>>> {
        let mut tree = self.units[unit].entries_tree(Some(offset))?;
        let mut nodes = tree.root()?.children();
        let mut children = Vec::new();
        while let Some(node) = nodes.next()? {
            children.push(node.entry().clone());
        }
        Ok(children)
    }

    pub(super) fn text(&self, unit: usize, entry: &Entry<'d>, name: dw::DwAt) -> Option<String> {
        let text = self
            .dwarf
            .attr_string(&self.units[unit], entry.attr_value(name)?);
        Some(text.ok()?.to_string_lossy().into_owned())
    }

    pub(super) fn reference(
        &self,
        unit: usize,
        entry: &Entry<'d>,
        name: dw::DwAt,
    ) -> Option<Place> {
        match entry.attr_value(name)? {
            AttributeValue::DebugTypesRef(signature) => self.signatures.get(&signature).copied(),
            AttributeValue::UnitRef(offset) => Some(Place(unit, offset)),
            AttributeValue::DebugInfoRef(offset) => (self.units.iter().enumerate())
                .find_map(|(index, unit)| Some(Place(index, offset.to_unit_offset(&unit.header)?))),
            _ => None,
        }
    }
}

fn is_external(origins: &[(usize, Entry<'_>)]) -> bool {
    origins
        .iter()
        .any(|(_, entry)| entry.has_attr(dw::DW_AT_external))
}
