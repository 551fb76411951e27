//! Every read and write of a variable in the machine code, in the terms of the source.

mod alias;
mod arithmetic;
mod calls;
mod leaves;

mod memory;
mod objects;
mod scan;
mod state;
mod value;
mod variables;

use std::ops::Range;
use std::sync::Arc;

use iced_x86::Register;
use pathlode_binary::address::FileAddress;
use pathlode_binary::dwarf::Catalogue;
use pathlode_binary::{FunctionId, Location};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{BlockId, BranchId, Model, dense_id};
pub(crate) use alias::CellId;
use alias::Cells;
pub(crate) use pathlode_binary::libc::Length;
pub(crate) use variables::DeclarationId;
use variables::{PointerId, Variables};

dense_id!(
    /// A position in [`Accesses::reads`].
    ReadId
);
dense_id!(
    /// A position in [`Accesses::writes`].
    WriteId
);

/// Where an access happens, and how to find its bytes there.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub instruction: FileAddress,
    pub function: FunctionId,
    pub block: BlockId,
    pub location: Option<Location>,
    pub span: Span,
}

/// Some bytes, in terms of the registers before an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    /// None for the instruction's memory operand.
    pub pointer: Option<Register>,
    pub offset: i64,
    pub length: Length,
}

/// A use of one variable.
#[derive(Debug)]
pub(crate) struct Read {
    pub site: Site,
    pub place: Place,
    /// The branches whose condition it is part of. With none, it is a c-use.
    pub branches: Vec<BranchId>,
}

/// A store. It may define several variables, or, through an unknown pointer, none that has a name.
#[derive(Debug)]
pub(crate) struct Write {
    pub site: Site,
    pub places: Vec<Place>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Statement,
    /// The prologue stores an argument that came in a register.
    RegisterParameter,
    /// The caller has put an argument on the stack. This counts as written on entry.
    StackParameter,
}

/// A scalar, a field, a union or the elements of an array.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// As in the source: `n`, `point.x`, `list->next`, `*out`, `table[]`.
    pub name: Arc<str>,
    /// Places may overlap only if they have the same cell.
    pub cell: CellId,
    pub root: Root,
    /// Its bytes from the root, where no index hides them and the root stays put.
    pub range: Option<Range<i64>>,
    /// Whether its cell stands for a single piece of memory, and this is all of that.
    pub is_all_of_cell: bool,
    /// The cell of the outermost object.
    object: CellId,
}

/// What the name of a place starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Root {
    Local(DeclarationId),
    Static(DeclarationId),
    Pointer(PointerId),
}

/// A call of functions of the model.
#[derive(Debug)]
pub(crate) struct Call {
    pub instruction: FileAddress,
    pub block: BlockId,
    /// Through a pointer, all that it may be.
    pub callees: Vec<FunctionId>,
}

/// A variable of which no pair can be listed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Unfollowed {
    pub function: String,
    pub variable: String,
    pub line: u32,
}

/// The accesses of one function, as ranges of those of the model.
#[derive(Debug, Default)]
pub(crate) struct Body {
    pub writes: Range<usize>,
    pub calls: Vec<Call>,
    /// Where its locals lie, from the stack pointer on entry.
    pub frame: Range<i64>,
    pub first_line: u32,
}

/// The accesses of a model.
#[derive(Debug, Default)]
pub(crate) struct Accesses {
    pub reads: Vec<Read>,
    pub writes: Vec<Write>,
    pub bodies: FxHashMap<FunctionId, Body>,
    pub unfollowed: Vec<Unfollowed>,
    /// The cells that hold a value before the run begins, with the line that stands for it.
    initial_lines: FxHashMap<CellId, u32>,
    declared_lines: Vec<u32>,
    /// The locals whose address is taken.
    addressed: FxHashSet<DeclarationId>,
}

/// What the scans of all functions build up together.
struct Survey<'a> {
    model: &'a Model,
    catalogue: Catalogue<'a>,
    variables: Variables,
    cells: Cells,
    links: calls::Links,
    found: Accesses,
}

impl Accesses {
    /// With a `root`, the subject is that function, and what its parameters lead to is input.
    pub(crate) fn find(model: &Model, root: Option<FunctionId>) -> gimli::Result<Self> {
        let mut survey = Survey {
            model,
            catalogue: Catalogue::new(model.binary().dwarf())?,
            variables: Variables::default(),
            cells: Cells::default(),
            links: calls::Links::new(model),
            found: Self::default(),
        };
        survey.declare_variables()?;
        survey.read_prototypes()?;
        for &function in model.functions() {
            scan::scan(&mut survey, function);
        }
        survey.join_arguments();
        survey.note_initial_values(root);
        survey.settle_places();
        Ok(survey.found)
    }

    pub(crate) fn read(&self, id: ReadId) -> &Read {
        &self.reads[id.index()]
    }

    pub(crate) fn write(&self, id: WriteId) -> &Write {
        &self.writes[id.index()]
    }

    /// Whether a pointer may lead to a local.
    pub(crate) fn is_addressed(&self, variable: DeclarationId) -> bool {
        self.addressed.contains(&variable)
    }

    /// The line that stands for the value which `place` has before the run, if it has one.
    pub(crate) fn initial_line(&self, place: &Place) -> Option<u32> {
        match place.root {
            Root::Local(_) => None,
            Root::Static(variable) => Some(self.declared_lines[variable.index()]),
            Root::Pointer(_) => self.initial_lines.get(&place.cell).copied(),
        }
    }
}

impl Place {
    /// Whether it is named without a pointer.
    pub(crate) fn is_direct(&self) -> bool {
        !matches!(self.root, Root::Pointer(_))
    }

    /// The place as another call sees it, which has neither this one's locals nor its pointers.
    pub(crate) fn seen_from_afar(&self) -> Self {
        let (root, range) = match self.root {
            Root::Static(_) => return self.clone(),
            Root::Local(_) => (Root::Local(DeclarationId(u32::MAX)), None),
            Root::Pointer(_) => (Root::Pointer(PointerId(u32::MAX)), None),
        };
        Self {
            root,
            range,
            ..self.clone()
        }
    }

    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        match (&self.range, &other.range) {
            _ if self.cell != other.cell => false,
            _ if self.root != other.root => !(self.is_direct() && other.is_direct()),
            (Some(own), Some(other)) => own.start < other.end && other.start < own.end,
            _ => true,
        }
    }

    /// Whether writing this, in the same call of a function, leaves nothing of `other`.
    pub(crate) fn overwrites(&self, other: &Self) -> bool {
        let ranges = self.range.as_ref().zip(other.range.as_ref());
        let contains =
            ranges.is_some_and(|(own, other)| own.start <= other.start && other.end <= own.end);
        self.cell == other.cell && (self.is_all_of_cell || self.root == other.root && contains)
    }
}
