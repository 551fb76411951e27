//! The source line of each address, from DWARF's line programs.

use std::path::PathBuf;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::address::FileAddress;
use crate::path::Spelling;
use crate::{DwarfReader, Elf};

/// A line of a source file. `file` indexes [`super::Binary::files`]; lines count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub file: u32,
    pub line: u32,
}

/// Holds from its address to the next row's. Line 0 is code that belongs to no line.
#[derive(Clone, Copy)]
struct Row {
    address: u64,
    location: Location,
    /// From 1, in bytes; 0 if the compiler gave none.
    column: u32,
}

/// The file of the row that closes a sequence.
const NO_CODE: u32 = u32::MAX;

pub(super) struct LineTable {
    files: Vec<PathBuf>,
    /// For each file, one way in which DWARF gives it.
    spellings: Vec<Spelling>,
    rows: Vec<Row>,
}

/// One compilation unit's rows, whose files are still numbered within the unit.
#[derive(Default)]
struct UnitLines {
    files: Vec<Spelling>,
    sequences: Vec<Vec<Row>>,
}

impl LineTable {
    pub(crate) fn read(dwarf: &gimli::Dwarf<DwarfReader>, elf: &Elf) -> gimli::Result<Self> {
        let headers = dwarf.units().collect::<gimli::Result<Vec<_>>>()?;
        let units = headers
            .into_par_iter()
            .map(|header| read_unit(dwarf, header, elf));
        let (mut files, mut spellings) = (Vec::new(), Vec::new());
        let mut numbers = FxHashMap::default();
        let mut sequences = Vec::new();
        for mut unit in units.collect::<gimli::Result<Vec<_>>>()? {
            let number = |spelling: Spelling| {
                *numbers.entry(spelling.path()).or_insert_with_key(|path| {
                    files.push(path.clone());
                    spellings.push(spelling);
                    files.len() as u32 - 1
                })
            };
            let renumbered: Vec<u32> = unit.files.into_iter().map(number).collect();
            for row in unit.sequences.iter_mut().flatten() {
                let file = &mut row.location.file;
                *file = renumbered.get(*file as usize).copied().unwrap_or(NO_CODE);
            }
            sequences.append(&mut unit.sequences);
        }
        sequences.sort_by_key(|rows| rows[0].address);
        let mut rows: Vec<Row> = Vec::new();
        for sequence in sequences {
            // Every unit that uses an inline function may describe the one copy that was kept.
            if rows
                .last()
                .is_none_or(|last| last.address <= sequence[0].address)
            {
                rows.extend(sequence);
            }
        }
        Ok(Self {
            files,
            spellings,
            rows,
        })
    }

    pub(crate) fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub(crate) fn spellings(&self) -> &[Spelling] {
        &self.spellings
    }

    pub(crate) fn location(&self, address: FileAddress) -> Option<Location> {
        self.row(address)
            .map(|row| row.location)
            .filter(|at| at.line != 0)
    }

    pub(crate) fn column(&self, address: FileAddress) -> u32 {
        self.row(address).map_or(0, |row| row.column)
    }

    /// Whether a compiler or assembler said that an instruction starts here.
    pub(crate) fn starts_row(&self, address: FileAddress) -> bool {
        self.row(address)
            .is_some_and(|row| row.address == address.0)
    }

    /// The first address after `address` at which a row starts.
    pub(crate) fn next_row(&self, address: FileAddress) -> Option<FileAddress> {
        let next = self.rows.partition_point(|row| row.address <= address.0);
        self.rows.get(next).map(|row| FileAddress(row.address))
    }

    /// The line that opens the function at `start..end`. Optimised code has several rows at its
    /// first address, and the later ones belong to its statements or to inlined callees.
    pub(crate) fn opening(&self, start: FileAddress, end: FileAddress) -> Option<Location> {
        let first = self.rows.partition_point(|row| row.address < start.0);
        let within = self.rows[first..]
            .iter()
            .take_while(|row| row.address < end.0);
        let mut locations = within.map(|row| row.location);
        locations.find(|at| at.file != NO_CODE && at.line != 0)
    }

    fn row(&self, address: FileAddress) -> Option<&Row> {
        let after = self.rows.partition_point(|row| row.address <= address.0);
        self.rows[..after]
            .last()
            .filter(|row| row.location.file != NO_CODE)
    }
}

fn read_unit<'a>(
    dwarf: &gimli::Dwarf<DwarfReader<'a>>,
    header: gimli::UnitHeader<DwarfReader<'a>>,
    elf: &Elf,
) -> gimli::Result<UnitLines> {
    let mut lines = UnitLines::default();
    if !matches!(
        header.type_(),
        gimli::UnitType::Compilation | gimli::UnitType::Skeleton(_)
    ) {
        return Ok(lines);
    }
    let mut unit = dwarf.unit(header)?;
    let Some(program) = unit.line_program.take() else {
        return Ok(lines);
    };
    let mut numbers = FxHashMap::default();
    let mut sequence = Vec::new();
    let mut rows = program.rows();
    while let Some((header, row)) = rows.next_row()? {
        let file = match row.file(header) {
            Some(entry) if !row.end_sequence() => {
                *numbers.entry(row.file_index()).or_insert_with(|| {
                    lines
                        .files
                        .push(Spelling::of(unit.unit_ref(dwarf), header, entry));
                    lines.files.len() as u32 - 1
                })
            }
            _ => NO_CODE,
        };
        let line = row.line().map_or(0, |line| line.get() as u32);
        sequence.push(Row {
            address: row.address(),
            location: Location { file, line },
            column: match row.column() {
                gimli::ColumnType::LeftEdge => 0,
                gimli::ColumnType::Column(column) => column.get() as u32,
            },
        });
        if row.end_sequence() {
            let rows = std::mem::take(&mut sequence);
            // Linkers move the rows of discarded functions to address 0 or out of the file.
            let start = FileAddress(rows[0].address);
            if start.0 != 0 && elf.segment_at(start).is_some_and(|s| s.executable) {
                lines.sequences.push(rows);
            }
        }
    }
    Ok(lines)
}
