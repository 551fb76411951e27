//! The line numbers that a compiler puts into code and data, for messages about failures.
//!
//! They move with every comment, so they are kept apart from the digests.

use std::ops::Range;

use iced_x86::{FlowControl, Instruction, Mnemonic};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Digest;
use super::instruction::{How, Reader};
use super::model::Role;
use super::names::word;
use crate::address::FileAddress;
use crate::outline::callee_name;
use crate::{Binary, Code, Function, RelocationTarget};

/// Parts of the names of the functions to which test frameworks pass `__LINE__`.
const TAKE_LINES: [&str; 13] = [
    "CodeLocation",
    "AssertHelper",
    "ScopedTrace",
    "SuiteApiResolver",
    "AddTestSuiteInstantiation",
    "AddTestPattern",
    "InternalExpectedAt",
    "InternalDefaultActionSetAt",
    "SourceLineInfo",
    "doctest::detail::TestCase",
    "doctest::detail::ResultBuilder",
    "UnityAssert",
    "UnityDefaultTestRun",
];
/// How many instructions may lie between a line number and code of that line.
const NEAR: usize = 32;
/// Rust's `Location`: a pointer and a length for the file, then the line and the column.
const LOCATION_SIZE: u64 = 24;

/// The instruction at `index` with 0 for its constant, if that is its line and goes to a framework.
pub(super) fn without_line(binary: &Binary, code: &Code, index: usize) -> Option<Instruction> {
    let mut instruction = code.instructions[index];
    let operand = match instruction.mnemonic() {
        Mnemonic::Mov => 1,
        Mnemonic::Push => 0,
        _ => return None,
    };
    let value = instruction.try_immediate(operand).ok()?;
    let place = |it: &Instruction| binary.location(FileAddress(it.ip()));
    let has_line = |it: &Instruction| place(it).is_some_and(|at| u64::from(at.line) == value);
    let goes_to = |names: &[&str]| {
        let mut rest = code.instructions[index..].iter();
        let call = rest.find(|it| it.flow_control() != FlowControl::Next);
        let name = call.map(|it| crate::demangle(callee_name(binary, code, it)));
        name.is_some_and(|name| names.iter().any(|it| name.contains(it)))
    };
    // GoogleTest's `CodeLocation` may be inlined, and clang gives its call no line.
    let is_registration = || match place(&instruction).filter(|at| at.line != 0) {
        Some(at) => {
            instruction.code() == iced_x86::Code::Mov_rm32_imm32
                && binary.files()[at.file as usize].ends_with("gtest-internal.h")
        }
        None => goes_to(&["CodeLocation"]),
    };
    let mut near = code.instructions[index.saturating_sub(NEAR)..]
        .iter()
        .take(2 * NEAR);
    let is_line = match has_line(&instruction) {
        true => goes_to(&TAKE_LINES) || is_registration(),
        false => is_registration() && near.any(has_line),
    };
    is_line.then_some(())?;
    instruction.try_set_immediate_u32(operand, 0).ok()?;
    Some(instruction)
}

pub(super) fn role(binary: &Binary, function: &Function) -> Role {
    let path = |file: u32| binary.files()[file as usize].as_os_str().as_encoded_bytes();
    let (name, home) = (&*function.name, path(function.location.file));
    let is_location = |file| path(file).ends_with(b"/panic/location.rs");
    let has_inlined_location = || {
        let rows = function.parts.iter().flat_map(|it| binary.rows(it.clone()));
        rows.filter_map(|at| binary.location(at))
            .any(|at| is_location(at.file))
    };
    let is_method = name.contains("panic::location::Location");
    match () {
        () if !home.ends_with(b".rs") => Role::None,
        () if name == "std::panicking::default_hook" => Role::ReportsPanic,
        () if is_method && name.ends_with("::fmt") => Role::PrintsPlace,
        () if is_method && !name.ends_with("::caller") && !name.ends_with("::file") => {
            Role::ReadsPlace
        }
        () if !home.starts_with(b"/rustc/") && has_inlined_location() => Role::ReadsPlace,
        () => Role::None,
    }
}

/// Rust's `Location`s.
pub(super) struct Places<'a> {
    binary: &'a Binary,
    file_names: FxHashSet<&'a [u8]>,
    /// The line and the column of each, by its address.
    found: FxHashMap<u64, u64>,
}

impl<'a> Places<'a> {
    pub(super) fn new(binary: &'a Binary) -> Self {
        let names = binary.files().iter().filter_map(|it| it.file_name());
        Self {
            binary,
            file_names: names.map(|it| it.as_encoded_bytes()).collect(),
            found: FxHashMap::default(),
        }
    }

    /// Its file, if `piece` is one.
    pub(super) fn note(&mut self, piece: &Range<u64>) -> Option<&'a [u8]> {
        let binary = self.binary;
        (piece.end - piece.start == LOCATION_SIZE).then_some(())?;
        let [pointer, length, place] = [0, 8, 16].map(|it| word(binary, piece.start + it));
        let text = match binary
            .relocation_at(FileAddress(piece.start))
            .map(|it| &it.target)
        {
            Some(RelocationTarget::Local(address)) => *address,
            _ => FileAddress(pointer.filter(|_| !binary.is_position_independent())?),
        };
        let file = binary.bytes_at(text).get(..length? as usize)?;
        let name = file.rsplit(|&it| it == b'/').next()?;
        let place = place.filter(|&it| it as u32 > 0 && it >> 32 > 0)?;
        (name.ends_with(b".rs") && self.file_names.contains(name)).then_some(())?;
        self.found.insert(piece.start, place);
        Some(file)
    }

    pub(super) fn digest(self) -> Digest {
        let mut found = Vec::from_iter(self.found);
        found.sort_unstable();
        found
            .into_iter()
            .fold(Digest::default(), |all, it| all.and(it.1))
    }
}

/// If this is the `main` that rustc writes for tests, the list that it gives the harness.
pub(super) fn list_of_cases(
    binary: &Binary,
    function: &Function,
    code: &Code,
    reader: &Reader,
) -> Option<u64> {
    let starts_harness =
        |it: &Instruction| callee_name(binary, code, it) == "test::test_main_static";
    let mut calls = code
        .instructions
        .iter()
        .filter(|it| it.flow_control() != FlowControl::Next);
    (function.name.ends_with("::main") && calls.next().is_some_and(starts_harness)).then_some(())?;
    let mut references = code
        .instructions
        .iter()
        .flat_map(|it| reader.read(it, &[]).references)
        .flatten();
    Some(
        references
            .find(|it| matches!(it.how, How::Taken(_)))?
            .address,
    )
}
