//! Reads which variables there are, and where each one lives.

use std::ops::Range;

use gimli::{Operation, constants as dw};

use super::TypeId;
use super::catalogue::{Catalogue, Entry, Place};

/// A variable or a parameter.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: String,
    pub ty: TypeId,
    pub line: u32,
    /// Set for the parameters of a function, but not of one inlined into it.
    pub is_parameter: bool,
    pub home: Home,
    /// The code in which it exists. Empty means the whole function.
    pub scope: Vec<Range<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Static(u64),
    Frame(FrameBase, i64),
    /// The frame holds its address, as for an array of variable length.
    BehindFrame(FrameBase, i64),
    /// In registers, in different places at different times, or in thread-local storage.
    Elsewhere,
    /// It is unused, or has been optimised away.
    Nowhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameBase {
    /// The stack pointer before the call.
    CallFrame,
    Register(gimli::Register),
}

impl<'d> Catalogue<'d> {
    /// The variables at file scope.
    pub fn file_variables(&mut self) -> gimli::Result<Vec<Declaration>> {
        let places: Vec<Place> = self.variables.iter().map(|&(_, place)| place).collect();
        let mut found = Vec::new();
        for place in places {
            found.extend(self.variable(place, None, &[])?);
        }
        Ok(found)
    }

    /// The line on which the function at `address` is named.
    pub fn first_line(&self, address: u64) -> Option<u32> {
        let origins = self.origins(*self.functions.get(&address)?).ok()?;
        declared_line(&origins)
    }

    /// The parameters, locals and static locals of the function at `address`.
    pub fn variables_of(&mut self, address: u64) -> gimli::Result<Vec<Declaration>> {
        let Some(&function) = self.functions.get(&address) else {
            return Ok(Vec::new());
        };
        let unit = function.0;
        let base = self.frame_base(unit, &self.units[unit].entry(function.1)?);
        let mut found = Vec::new();
        let mut scopes = vec![(function, Vec::new())];
        while let Some((scope, ranges)) = scopes.pop() {
            for entry in self.children(scope)? {
                let place = Place(unit, entry.offset());
                match entry.tag() {
                    dw::DW_TAG_lexical_block | dw::DW_TAG_inlined_subroutine => {
                        scopes.push((place, self.ranges(unit, &entry)?));
                    }
                    dw::DW_TAG_variable | dw::DW_TAG_formal_parameter => {
                        let is_parameter = scope == function && entry.tag() != dw::DW_TAG_variable;
                        let variable = self.variable(place, base, &ranges)?;
                        found.extend(variable.map(|found| Declaration {
                            is_parameter,
                            ..found
                        }));
                    }
                    _ => {}
                }
            }
        }
        Ok(found)
    }

    fn variable(
        &mut self,
        place: Place,
        base: Option<FrameBase>,
        scope: &[Range<u64>],
    ) -> gimli::Result<Option<Declaration>> {
        let origins = self.origins(place)?;
        let entry = &origins[0].1;
        let name = self.inherited_text(&origins, dw::DW_AT_name);
        let Some(name) = name.filter(|_| !entry.has_attr(dw::DW_AT_declaration)) else {
            return Ok(None);
        };
        // Compilers make variables of their own, such as the length of an array.
        if entry.has_attr(dw::DW_AT_artificial) && name != "this" {
            return Ok(None);
        }
        let home = match self.static_address(place.0, entry) {
            Some(address) => Home::Static(address),
            None if !entry.has_attr(dw::DW_AT_location) => Home::Nowhere,
            None => self
                .frame_home(place.0, entry, base)
                .unwrap_or(Home::Elsewhere),
        };
        Ok(Some(Declaration {
            name,
            ty: self.type_of(place)?,
            line: declared_line(&origins).unwrap_or(0),
            is_parameter: false,
            home,
            scope: scope.to_vec(),
        }))
    }

    pub(super) fn frame_base(&self, unit: usize, function: &Entry<'d>) -> Option<FrameBase> {
        let expression = function.attr(dw::DW_AT_frame_base)?.exprloc_value()?;
        match expression
            .operations(self.units[unit].encoding())
            .next()
            .ok()??
        {
            Operation::CallFrameCFA => Some(FrameBase::CallFrame),
            Operation::Register { register } => Some(FrameBase::Register(register)),
            _ => None,
        }
    }

    fn frame_home(&self, unit: usize, entry: &Entry<'d>, base: Option<FrameBase>) -> Option<Home> {
        let expression = entry.attr(dw::DW_AT_location)?.exprloc_value()?;
        let mut operations = expression.operations(self.units[unit].encoding());
        let (base, offset) = match operations.next().ok()?? {
            Operation::FrameOffset { offset } => (base?, offset),
            Operation::RegisterOffset {
                register, offset, ..
            } => (FrameBase::Register(register), offset),
            _ => return None,
        };
        match (operations.next().ok()?, operations.next().ok()?) {
            (None, _) => Some(Home::Frame(base, offset)),
            (Some(Operation::Deref { .. }), None) => Some(Home::BehindFrame(base, offset)),
            _ => None,
        }
    }

    fn ranges(&self, unit: usize, entry: &Entry<'d>) -> gimli::Result<Vec<Range<u64>>> {
        let mut ranges = self.dwarf.die_ranges(&self.units[unit], entry)?;
        let mut found = Vec::new();
        while let Some(range) = ranges.next()? {
            found.push(range.begin..range.end);
        }
        Ok(found)
    }
}

fn declared_line(origins: &[(usize, Entry<'_>)]) -> Option<u32> {
    let line = |(_, entry): &(usize, Entry<'_>)| entry.attr(dw::DW_AT_decl_line)?.udata_value();
    origins.iter().find_map(line).map(|line| line as u32)
}
