//! The entries that a binary has in a trace's table.

use pathlode_binary::{Binary, Branch, FunctionId, Location};
use rayon::prelude::*;

use crate::format::{BranchEntry, BranchKind, FunctionEntry, LineEntry, Table};

/// The table that recording `binary` would give, without its lines.
pub fn table_of(binary: &Binary) -> Table {
    let ids = (0..binary.functions().len() as u32).into_par_iter();
    let branches = ids.map(FunctionId).flat_map_iter(|id| {
        let branches = binary.code(id).branches.into_iter();
        branches.map(move |branch| branch_entry(binary, id, &branch))
    });
    table(binary, branches.collect(), Vec::new())
}

pub(super) fn table(binary: &Binary, branches: Vec<BranchEntry>, lines: Vec<LineEntry>) -> Table {
    let files = binary.files().iter().map(|file| file.display().to_string());
    let functions = binary.functions().iter().map(|function| FunctionEntry {
        name: function.name.clone(),
        address: function.address,
        file: function.location.file,
        line: function.location.line,
    });
    Table {
        files: files.collect(),
        functions: functions.collect(),
        branches,
        lines,
    }
}

pub(super) fn branch_entry(binary: &Binary, function: FunctionId, branch: &Branch) -> BranchEntry {
    let opening = binary.function(function).location;
    let at = binary.location(branch.address);
    let at = at.unwrap_or(Location { line: 0, ..opening });
    BranchEntry {
        address: branch.address,
        function: function.0,
        file: at.file,
        line: at.line,
        kind: match branch.kind {
            pathlode_binary::BranchKind::Conditional => BranchKind::Conditional,
            pathlode_binary::BranchKind::Table => BranchKind::Table,
        },
        outcomes: branch.targets.len() as u32,
    }
}
