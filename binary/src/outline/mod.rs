//! The outline of a binary: where in the source its forks are, and how control flows between them.

mod added;
mod files;
mod flow;
mod model;
mod operands;
mod rustc;
mod units;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::FileAddress;
use crate::{Binary, Code, Function, FunctionId, Location};
pub use files::locate;
use flow::Flow;
pub use flow::{callee_name, never_returns};
pub use model::{
    Block, Body, Compiler, Content, FileFacts, Fork, ForkKind, Inlined, Language, Origin, Outline,
    Place, Relation, Test,
};
use units::{Described, Units};

/// Where the inlined copies begin, each with its function in [`Outline::inlined`].
pub type InlinedEntries = Vec<(FileAddress, u32)>;

/// Which code of each function is inlined.
pub struct Copies(FxHashMap<FileAddress, Described>);

impl Copies {
    /// The number of the innermost copy around `address`, which is above those of the copies around
    /// that, and its function in [`Outline::inlined`]. The function's own code is copy 0.
    pub fn at(&self, function: &Function, address: FileAddress) -> (u32, Option<u32>) {
        let described = self.0.get(&function.address);
        described
            .and_then(|it| it.copy_at(address))
            .unwrap_or_default()
    }
}

impl Outline {
    pub fn of(binary: &Binary) -> (Self, InlinedEntries) {
        let (outline, entries, _) = Self::with_copies(binary);
        (outline, entries)
    }

    pub fn with_copies(binary: &Binary) -> (Self, InlinedEntries, Copies) {
        let units = Units::read(binary);
        let files = files::facts(binary, &units.further_files);
        let is_own = Vec::from_iter(files.iter().map(|f| !crate::is_toolchain_file(&f.path)));
        let outlined = (binary.functions().par_iter().enumerate()).map(|(index, function)| {
            let described = units.functions.get(&function.address);
            let id = FunctionId(index as u32);
            outline_body(binary, id, described, &is_own)
        });
        let (bodies, lines): (Vec<_>, Vec<_>) = outlined.unzip();
        let mut is_added = FxHashMap::default();
        for (line, added) in lines.into_iter().flatten() {
            *is_added.entry(line).or_insert(true) &= added;
        }
        let added = is_added.into_iter().filter(|(_, is_added)| *is_added);
        let mut added_lines = Vec::from_iter(added.map(|(at, _)| (at.file, at.line)));
        added_lines.sort_unstable();
        let outline = Self {
            folders: files::folders(binary, units.folders),
            files,
            bodies,
            inlined: units.inlined,
            added_lines,
        };
        (outline, units.entries, Copies(units.functions))
    }
}

/// With each of its lines in the user's files, and whether that stands for added code.
fn outline_body(
    binary: &Binary,
    id: FunctionId,
    described: Option<&Described>,
    is_own: &[bool],
) -> (Body, FxHashSet<(Location, bool)>) {
    let function = binary.function(id);
    let mut body = described.map_or_else(Body::default, |it| it.body.clone());
    if !has_own_code(binary, function, is_own) {
        return (body, FxHashSet::default());
    }
    let code = binary.code(id);
    let has_values = body.is_plain && matches!(body.language, Language::C | Language::Cpp);
    let mut flow = Flow::of(binary, &code, &[]);
    let values = match has_values {
        true => operands::values(&flow, body.compiler),
        false => Vec::new(),
    };
    if !values.is_empty() {
        flow = Flow::of(binary, &code, &values);
    }
    let is_added = match body.is_artificial {
        true => vec![true; flow.blocks.len()],
        false => added::blocks(&flow, function.address),
    };
    let (mut lines, mut latest) = (FxHashSet::default(), None);
    for (index, block) in flow.blocks.iter().enumerate() {
        let mut places = Vec::from_iter(addresses(&code, block).filter_map(|at| place(binary, at)));
        places.dedup();
        latest = places.last().copied().or(latest);
        let own = places.iter().filter(|at| is_own[at.file as usize]);
        lines.extend(
            own.map(|&Place { file, line, .. }| (Location { file, line }, is_added[index])),
        );
        let fork = block.fork.and_then(|(address, kind)| {
            // LLVM gives some jumps no line, and then the code before them has one.
            let near = || latest.filter(|_| body.is_plain);
            let place = place(binary, address).or_else(near);
            let place = place.filter(|at| is_own[at.file as usize])?;
            let copy = described.and_then(|it| it.copy_at(address));
            let operand = operands::of(&flow, index, body.compiler);
            body.forks.push(Fork {
                address,
                kind,
                place,
                copy: copy.map_or(0, |(number, _)| number),
                inlined: copy.and_then(|(_, inlined)| inlined),
                test: operand.test,
                origin: match () {
                    () if added::is_check(&flow, index, &is_added) => Origin::Added,
                    () if has_values && operand.is_constant => Origin::Added,
                    () if body.is_plain && operand.is_flag => Origin::Flag,
                    () => Origin::Unknown,
                },
            });
            Some(body.forks.len() as u32 - 1)
        });
        body.blocks.push(Block {
            places,
            next: block.next.iter().map(|&next| next as u32).collect(),
            fork,
            has_effect: flow.instructions(index).iter().any(operands::has_effect),
            is_bare: flow.is_bare(index),
        });
    }
    if !body.is_plain || body.forks.is_empty() {
        body.blocks = Vec::new();
    }
    (body, lines)
}

fn addresses<'a>(code: &'a Code, block: &flow::Block) -> impl Iterator<Item = FileAddress> + 'a {
    let instructions = code.instructions[block.range.clone()].iter();
    instructions.map(|instruction| FileAddress(instruction.ip()))
}

/// Where in the source the instruction at `address` comes from.
pub fn place(binary: &Binary, address: FileAddress) -> Option<Place> {
    let Location { file, line } = binary.location(address)?;
    let column = binary.lines.column(address);
    Some(Place { file, line, column })
}

fn has_own_code(binary: &Binary, function: &Function, is_own: &[bool]) -> bool {
    function.parts.iter().any(|part| {
        (binary.rows(part.clone()))
            .filter_map(|at| binary.location(at))
            .any(|at| is_own[at.file as usize])
    })
}
