//! The declared variables and the pointers seen so far, and what is known of them once all
//! functions are scanned.

use std::collections::BTreeMap;
use std::ops::Range;

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;
use pathlode_binary::dwarf::{Declaration, Home, Qualifier, TypeId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{CellId, Root, Survey, Unfollowed};
use crate::model::dense_id;

dense_id!(
    /// A variable or a parameter, as declared.
    DeclarationId
);
dense_id!(
    /// An expression of pointer type in one function.
    PointerId
);

pub(super) struct Variable {
    pub declaration: Declaration,
    pub size: i64,
    pub cell: CellId,
    /// A constant has one value for good, so it has no pairs worth testing.
    pub is_constant: bool,
}

#[derive(Clone)]
pub(super) struct Pointer {
    pub name: String,
    pub pointee: TypeId,
    pub cell: CellId,
    /// The variable from which it follows without an index, if any.
    pub origin: Option<DeclarationId>,
}

#[derive(Default)]
pub(super) struct Variables {
    all: Vec<Variable>,
    statics: BTreeMap<u64, DeclarationId>,
    locals: FxHashMap<FunctionId, Range<usize>>,
    pointers: Vec<Pointer>,
    pointer_ids: FxHashMap<(FunctionId, String, CellId), PointerId>,
}

impl Variables {
    pub(super) fn get(&self, id: DeclarationId) -> &Variable {
        &self.all[id.index()]
    }

    pub(super) fn of(&self, function: FunctionId) -> impl Iterator<Item = DeclarationId> + use<> {
        self.locals[&function].clone().map(DeclarationId::at)
    }

    /// The static variable that holds `address`, and the offset in it.
    pub(super) fn static_at(&self, address: u64) -> Option<(DeclarationId, i64)> {
        let (start, &id) = self.statics.range(..=address).next_back()?;
        let offset = i64::try_from(address - start).ok()?;
        (offset < self.get(id).size).then_some((id, offset))
    }

    pub(super) fn pointer(&self, id: PointerId) -> &Pointer {
        &self.pointers[id.index()]
    }

    pub(super) fn intern(&mut self, function: FunctionId, pointer: Pointer) -> PointerId {
        // Two variables of one name differ in their cell, which for a local is never replaced.
        let scope = pointer
            .origin
            .map_or(pointer.cell, |origin| self.get(origin).cell);
        let key = (function, pointer.name.clone(), scope);
        *self.pointer_ids.entry(key).or_insert_with(|| {
            self.pointers.push(pointer);
            PointerId::at(self.pointers.len() - 1)
        })
    }
}

impl Survey<'_> {
    pub(super) fn declare_variables(&mut self) -> gimli::Result<()> {
        for declaration in self.catalogue.file_variables()? {
            self.declare(declaration);
        }
        for &id in self.model.functions() {
            let function = self.model.binary().function(id);
            let first = self.variables.all.len();
            let declarations = self.catalogue.variables_of(function.address.0)?;
            // Where the others all have a place in the frame, one without any is just unused.
            let homes = || declarations.iter().map(|declaration| declaration.home);
            let is_optimised = homes().any(|home| home == Home::Elsewhere)
                || !homes().any(|home| matches!(home, Home::Frame(..)));
            for declaration in declarations {
                if declaration.home == Home::Elsewhere
                    || declaration.home == Home::Nowhere && is_optimised
                {
                    self.found.unfollowed.push(Unfollowed {
                        function: function.name.clone(),
                        variable: declaration.name.clone(),
                        line: declaration.line,
                    });
                }
                self.declare(declaration);
            }
            self.variables
                .locals
                .insert(id, first..self.variables.all.len());
        }
        // A function that is inlined twice declares its variables twice.
        let mut seen = FxHashSet::default();
        (self.found.unfollowed)
            .retain(|v| seen.insert((v.function.clone(), v.variable.clone(), v.line)));
        Ok(())
    }

    fn declare(&mut self, declaration: Declaration) {
        let types = &self.catalogue.types;
        let mut is_constant = false;
        if let Home::Static(address) = declaration.home {
            let Some(segment) = self.model.binary().elf().segment_at(FileAddress(address)) else {
                return;
            };
            is_constant = !segment.writable || types.has(declaration.ty, Qualifier::Const);
            let id = DeclarationId::at(self.variables.all.len());
            self.variables.statics.insert(address, id);
        }
        self.found.declared_lines.push(declaration.line);
        self.variables.all.push(Variable {
            size: types.size(declaration.ty).min(i64::MAX as usize) as i64,
            cell: self.cells.object(),
            is_constant,
            declaration,
        });
    }

    /// Finds the cells that hold a value before the run: static variables and, for a function,
    /// all that they and its parameters point to.
    pub(super) fn note_initial_values(&mut self, root: Option<FunctionId>) {
        let statics = self
            .variables
            .statics
            .values()
            .map(|&id| self.variables.get(id));
        let mut pending: Vec<(CellId, u32)> = statics
            .filter(|variable| !variable.is_constant)
            .map(|variable| (variable.cell, variable.declaration.line))
            .collect();
        if let Some(root) = root {
            let line = self.found.bodies[&root].first_line;
            let parameters = self.variables.of(root).map(|id| self.variables.get(id));
            let mut holders: Vec<CellId> = parameters
                .filter(|v| v.declaration.is_parameter)
                .map(|v| v.cell)
                .collect();
            let mut seen = FxHashSet::default();
            while let Some(holder) = holders.pop() {
                let (fields, pointee) = self.cells.parts(holder);
                holders.extend(fields.into_iter().filter(|&field| seen.insert(field)));
                if let Some(pointee) = pointee {
                    self.cells.add_object(pointee);
                    pending.push((pointee, line));
                }
            }
        }
        while let Some((cell, line)) = pending.pop() {
            let cell = self.cells.find(cell);
            if self.found.initial_lines.contains_key(&cell) {
                continue;
            }
            self.found.initial_lines.insert(cell, line);
            let (fields, pointee) = self.cells.parts(cell);
            pending.extend(fields.into_iter().map(|field| (field, line)));
            if let Some(pointee) = pointee.filter(|_| root.is_some()) {
                self.cells.multiply(pointee);
                pending.push((pointee, line));
            }
        }
    }

    /// Gives each place its final cell and name, and takes the range from those whose pointer moves.
    pub(super) fn settle_places(&mut self) {
        let mut assignments = vec![0_u32; self.variables.all.len()];
        for place in self.found.writes.iter().flat_map(|write| &write.places) {
            if let Root::Local(variable) = place.root {
                assignments[variable.index()] += 1;
            }
        }
        let reads = self.found.reads.iter_mut().map(|read| &mut read.place);
        let writes = self
            .found
            .writes
            .iter_mut()
            .flat_map(|write| &mut write.places);
        let mut places: Vec<_> = reads.chain(writes).collect();
        let indexed: FxHashSet<_> = places
            .iter()
            .map(|place| (place.root, place.name.clone()))
            .collect();
        for place in &mut places {
            place.cell = self.cells.find(place.cell);
            place.is_all_of_cell &= self.cells.is_single(place.object) && {
                place.cell == self.cells.find(place.object) || self.cells.is_empty(place.cell)
            };
            let Root::Pointer(id) = place.root else {
                continue;
            };
            let pointer = self.variables.pointer(id);
            if pointer
                .origin
                .is_none_or(|origin| assignments[origin.index()] > 1)
            {
                place.range = None;
            }
            // `*p` and `p[i]` are one variable.
            if let Some(name) = place.name.strip_prefix('*')
                && let Some((_, name)) = indexed.get(&(place.root, format!("{name}[]").into()))
            {
                place.name = name.clone();
            }
        }
    }
}
