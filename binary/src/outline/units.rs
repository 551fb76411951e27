//! What DWARF says of each function: who compiled it, how, and what was inlined into it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;

use gimli::constants as dw;
use gimli::{AttributeValue, DebuggingInformationEntry, UnitRef};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::model::{Body, Compiler, Inlined, Language};
use super::rustc::Signs;
use crate::address::FileAddress;
use crate::function::demangle;
use crate::path::Spelling;
use crate::{Binary, DwarfReader, is_toolchain_file};

type Entry<'a> = DebuggingInformationEntry<DwarfReader<'a>>;
type Unit<'u, 'a> = UnitRef<'u, DwarfReader<'a>>;

/// How many references are followed from an entry to the one that declares it.
const LONGEST_CHAIN: usize = 8;

#[derive(Default)]
pub(super) struct Units {
    pub functions: FxHashMap<FileAddress, Described>,
    /// Those of the user's files.
    pub inlined: Vec<Inlined>,
    pub entries: Vec<(FileAddress, u32)>,
    /// The files that declare an inlined function and have no code.
    pub further_files: Vec<Spelling>,
    /// Pairs of where a compiler ran and a folder of headers.
    pub folders: BTreeSet<(PathBuf, PathBuf)>,
}

pub(super) struct Described {
    /// Still without its code.
    pub body: Body,
    /// Outer ones first.
    copies: Vec<Copy>,
}

struct Copy {
    ranges: Vec<Range<u64>>,
    entry: FileAddress,
    /// Its function, unless that is a toolchain's: at first by its number in the unit.
    of: Option<u32>,
}

impl Described {
    /// The number of the innermost inlined copy around `address`, and its function.
    pub(super) fn copy_at(&self, address: FileAddress) -> Option<(u32, Option<u32>)> {
        let holds = |copy: &Copy| copy.ranges.iter().any(|range| range.contains(&address.0));
        let index = self.copies.iter().rposition(holds)?;
        Some((index as u32 + 1, self.copies[index].of))
    }
}

#[derive(Default)]
struct UnitFacts {
    functions: Vec<(FileAddress, Described)>,
    inlined: Vec<(String, Spelling, u32)>,
    folders: Vec<(PathBuf, PathBuf)>,
    /// The folder and the root file of a Rust crate, and what this unit shows of it.
    rust_crate: Option<((String, String), Signs)>,
}

impl Units {
    /// A unit that cannot be read describes nothing.
    pub(super) fn read(binary: &Binary) -> Self {
        let dwarf = binary.dwarf();
        let mut headers = dwarf.units();
        let headers = Vec::from_iter(std::iter::from_fn(|| headers.next().ok()?));
        let facts = headers.par_iter().filter_map(|header| {
            let unit = dwarf.unit(*header).ok()?;
            read_unit(binary, unit.unit_ref(&dwarf), &headers).ok()
        });
        let mut units = Self::default();
        let files = binary.files().iter().cloned();
        let mut files: FxHashMap<_, u32> = files.zip(0..).collect();
        let mut numbers = FxHashMap::default();
        let facts = facts.collect::<Vec<_>>();
        // rustc compiles all units of a crate alike, and a small one may show nothing.
        let mut crates = FxHashMap::<_, Signs>::default();
        for (name, signs) in facts.iter().filter_map(|unit| unit.rust_crate.clone()) {
            crates.entry(name).or_default().add(signs);
        }
        for mut unit in facts {
            if (unit.rust_crate.as_ref()).is_some_and(|it| !crates[&it.0].show_plain()) {
                (unit.functions.iter_mut()).for_each(|(_, it)| it.body.is_plain = false);
            }
            let mut number = |(name, spelling, line): (String, Spelling, u32)| {
                let further = files.len() as u32;
                let file = *files.entry(spelling.path()).or_insert_with(|| {
                    units.further_files.push(spelling);
                    further
                });
                let inlined = Inlined { name, file, line };
                *numbers.entry(inlined).or_insert_with_key(|inlined| {
                    units.inlined.push(inlined.clone());
                    units.inlined.len() as u32 - 1
                })
            };
            let renumbered = Vec::from_iter(unit.inlined.into_iter().map(&mut number));
            for (address, mut described) in unit.functions {
                if units.functions.contains_key(&address) {
                    continue;
                }
                for copy in &mut described.copies {
                    copy.of = copy.of.map(|index| renumbered[index as usize]);
                    units.entries.extend(copy.of.map(|of| (copy.entry, of)));
                }
                units.functions.insert(address, described);
            }
            units.folders.extend(unit.folders);
        }
        units.entries.sort_unstable();
        units.entries.dedup();
        units
    }
}

fn read_unit<'a>(
    binary: &Binary,
    unit: Unit<'_, 'a>,
    headers: &[gimli::UnitHeader<DwarfReader<'a>>],
) -> gimli::Result<UnitFacts> {
    let mut facts = UnitFacts::default();
    let Some(lines) = unit.line_program.as_ref().map(|program| program.header()) else {
        return Ok(facts);
    };
    let files = lines.file_names().iter();
    let spellings = files.map(|file| Spelling::of(unit, lines, file));
    for spelling in spellings.filter(|spelling| !is_foreign(spelling)) {
        let folder = spelling.name.parent().map(PathBuf::from);
        facts
            .folders
            .push((spelling.folder, folder.unwrap_or_default()));
    }
    let mut entries = unit.entries();
    let Some(root) = entries.next_dfs()?.filter(|_| !facts.folders.is_empty()) else {
        return Ok(facts);
    };
    let (model, mut signs) = (body_of(unit, root), Signs::default());
    let [folder, name] =
        [dw::DW_AT_comp_dir, dw::DW_AT_name].map(|it| text(unit, root, it).unwrap_or_default());
    let (mut has_parameter, mut spilling) = (false, FxHashSet::default());
    let mut origins = FxHashMap::default();
    // The functions that enclose the entry, each with its depth.
    let mut open: Vec<(isize, Option<usize>)> = Vec::new();
    while let Some(entry) = entries.next_dfs()? {
        open.retain(|(depth, _)| *depth < entry.depth());
        if entry.tag() == dw::DW_TAG_subprogram {
            let starts = ranges(unit, entry)
                .into_iter()
                .map(|r| FileAddress(r.start));
            let mut starts = starts.filter(|at| binary.function_starting_at(*at).is_some());
            let index = starts.next().map(|address| {
                let body = Body {
                    is_artificial: is_artificial(unit, entry, headers),
                    declared: declared_line(unit, entry, headers).unwrap_or(0),
                    ..model.clone()
                };
                let copies = Vec::new();
                facts.functions.push((address, Described { body, copies }));
                facts.functions.len() - 1
            });
            open.push((entry.depth(), index));
            has_parameter = false;
        }
        let Some(&(depth, Some(index))) = open.last() else {
            continue;
        };
        let (address, described) = &mut facts.functions[index];
        let is_parameter = entry.tag() == dw::DW_TAG_formal_parameter && entry.depth() == depth + 1;
        if is_parameter
            && model.compiler == Compiler::Rustc
            && !std::mem::replace(&mut has_parameter, true)
        {
            let place = entry
                .attr_value(dw::DW_AT_location)
                .and_then(|it| it.exprloc_value());
            let is_spilled = place.is_some_and(|it| it.0.first() == Some(&dw::DW_OP_fbreg.0));
            spilling.extend(is_spilled.then_some(*address));
            signs.in_register += usize::from(is_in_register(unit, entry));
        }
        if shows_optimisation(unit, entry, model.compiler) {
            described.body.is_plain = false;
        }
        if entry.tag() == dw::DW_TAG_inlined_subroutine {
            let of = entry
                .attr_value(dw::DW_AT_abstract_origin)
                .and_then(|origin| {
                    *origins.entry(reference(unit, origin)?).or_insert_with(|| {
                        facts.inlined.push(declaration(unit, entry, headers)?);
                        Some(facts.inlined.len() as u32 - 1)
                    })
                });
            described.copies.extend(copy(unit, entry, of));
        }
    }
    if model.compiler == Compiler::Rustc {
        let root = name.split("/@/").next().unwrap_or_default().to_owned();
        for (address, _) in &facts.functions {
            signs.add_function(binary, *address, spilling.contains(address));
        }
        facts.rust_crate = Some(((folder, root), signs));
    }
    Ok(facts)
}

fn is_foreign(file: &Spelling) -> bool {
    is_toolchain_file(&crate::normalize(&file.folder.join(&file.name)).to_string_lossy())
}

/// What the unit's functions have in common.
fn body_of<'a>(unit: Unit<'_, 'a>, root: &Entry<'a>) -> Body {
    let producer = text(unit, root, dw::DW_AT_producer).unwrap_or_default();
    let compiler = match () {
        () if producer.contains("rustc version") => Compiler::Rustc,
        () if producer.contains("clang version") => Compiler::Clang,
        () if producer.starts_with("GNU C") => Compiler::Gcc,
        () => Compiler::Other,
    };
    let language = match root.attr_value(dw::DW_AT_language) {
        Some(AttributeValue::Language(language)) => language.static_string().unwrap_or_default(),
        _ => "",
    };
    let level = producer.split(' ').rfind(|word| word.starts_with("-O"));
    Body {
        compiler,
        language: match language.trim_start_matches("DW_LANG_") {
            "Rust" => Language::Rust,
            name if name.starts_with("C_plus_plus") => Language::Cpp,
            "C" | "C89" | "C99" | "C11" | "C17" | "C23" => Language::C,
            _ => Language::Other,
        },
        is_plain: compiler != Compiler::Other && level.is_none_or(|level| level == "-O0"),
        ..Body::default()
    }
}

fn shows_optimisation<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>, compiler: Compiler) -> bool {
    let place = entry.attr_value(dw::DW_AT_location);
    let list = || unit.attr_locations(place?).ok()?;
    match entry.tag() {
        dw::DW_TAG_call_site | dw::DW_TAG_GNU_call_site => true,
        dw::DW_TAG_subprogram => {
            compiler != Compiler::Gcc
                && (entry.has_attr(dw::DW_AT_call_all_calls)
                    || entry.has_attr(dw::DW_AT_GNU_all_call_sites))
        }
        _ if compiler == Compiler::Gcc => list().is_some(),
        // Unoptimised LLVM code has lists too, but clang's are of places in memory only.
        _ => compiler != Compiler::Rustc && is_in_register(unit, entry),
    }
}

fn is_in_register<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>) -> bool {
    let place = entry.attr_value(dw::DW_AT_location);
    let is_register = |expression: gimli::Expression<DwarfReader>| {
        let first = expression.0.first().copied().unwrap_or_default();
        (dw::DW_OP_reg0.0..=dw::DW_OP_reg31.0).contains(&first)
    };
    let mut list = place.and_then(|place| unit.attr_locations(place).ok()?);
    let listed = std::iter::from_fn(|| Some(list.as_mut()?.next().ok()??.data));
    (listed.chain(place.and_then(|place| place.exprloc_value()))).any(is_register)
}

fn ranges<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>) -> Vec<Range<u64>> {
    let mut ranges = unit.die_ranges(entry).ok();
    let ranges = std::iter::from_fn(|| ranges.as_mut()?.next().ok()?);
    ranges.map(|range| range.begin..range.end).collect()
}

fn copy<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>, of: Option<u32>) -> Option<Copy> {
    let ranges = ranges(unit, entry);
    let stated = entry.attr_value(dw::DW_AT_entry_pc);
    let stated = stated.and_then(|value| unit.attr_address(value).ok()?);
    let entry = FileAddress(stated.or(ranges.first().map(|range| range.start))?);
    Some(Copy { ranges, entry, of })
}

fn reference<'a>(unit: Unit<'_, 'a>, value: AttributeValue<DwarfReader<'a>>) -> Option<usize> {
    match value {
        AttributeValue::UnitRef(offset) => Some(offset.to_debug_info_offset(&unit.header)?.0),
        AttributeValue::DebugInfoRef(offset) => Some(offset.0),
        _ => None,
    }
}

/// Visits an entry, and then those that it is an instance or the definition of.
fn visit_origins<'a>(
    unit: Unit<'_, 'a>,
    entry: &Entry<'a>,
    headers: &[gimli::UnitHeader<DwarfReader<'a>>],
    depth: usize,
    visit: &mut dyn FnMut(Unit<'_, 'a>, &Entry<'a>),
) -> Option<()> {
    visit(unit, entry);
    let origin = entry.attr_value(dw::DW_AT_abstract_origin);
    let origin = origin.or(entry.attr_value(dw::DW_AT_specification));
    let offset =
        gimli::DebugInfoOffset(reference(unit, origin.filter(|_| depth < LONGEST_CHAIN)?)?);
    let other;
    let unit = match offset.to_unit_offset(&unit.header) {
        Some(_) => unit,
        None => {
            let header = headers
                .iter()
                .find(|it| offset.to_unit_offset(it).is_some())?;
            other = unit.dwarf.unit(*header).ok()?;
            other.unit_ref(unit.dwarf)
        }
    };
    let entry = unit.entry(offset.to_unit_offset(&unit.header)?).ok()?;
    visit_origins(unit, &entry, headers, depth + 1, visit)
}

/// gcc also calls a lambda's `operator()` artificial.
fn is_artificial<'a>(
    unit: Unit<'_, 'a>,
    entry: &Entry<'a>,
    headers: &[gimli::UnitHeader<DwarfReader<'a>>],
) -> bool {
    let (mut is_marked, mut is_lambda) = (false, false);
    visit_origins(unit, entry, headers, 0, &mut |unit, entry| {
        is_marked |= entry.has_attr(dw::DW_AT_artificial);
        is_lambda |= text(unit, entry, dw::DW_AT_name).is_some_and(|n| n.starts_with("operator()"));
    });
    is_marked && !is_lambda
}

fn declared_line<'a>(
    unit: Unit<'_, 'a>,
    entry: &Entry<'a>,
    headers: &[gimli::UnitHeader<DwarfReader<'a>>],
) -> Option<u32> {
    let mut line = None;
    visit_origins(unit, entry, headers, 0, &mut |_, entry| {
        line = line.or_else(|| entry.attr(dw::DW_AT_decl_line)?.udata_value());
    });
    line.map(|line| line as u32)
}

/// The name, file and line of the function that a copy is of, if the user wrote it.
fn declaration<'a>(
    unit: Unit<'_, 'a>,
    copy: &Entry<'a>,
    headers: &[gimli::UnitHeader<DwarfReader<'a>>],
) -> Option<(String, Spelling, u32)> {
    let (mut mangled, mut name, mut file) = (None, None, None);
    visit_origins(unit, copy, headers, 0, &mut |unit, entry| {
        mangled = mangled
            .take()
            .or_else(|| text(unit, entry, dw::DW_AT_linkage_name));
        name = name.take().or_else(|| text(unit, entry, dw::DW_AT_name));
        file = file.take().or_else(|| {
            let AttributeValue::FileIndex(index) = entry.attr_value(dw::DW_AT_decl_file)? else {
                return None;
            };
            let lines = unit.line_program.as_ref()?.header();
            Some(Spelling::of(unit, lines, lines.file(index)?))
        });
    });
    let file = file.filter(|file| !is_foreign(file) && !is_artificial(unit, copy, headers))?;
    let line = declared_line(unit, copy, headers)?;
    Some((mangled.map(|it| demangle(&it)).or(name)?, file, line))
}

fn text<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>, name: dw::DwAt) -> Option<String> {
    let value = unit.attr_string(entry.attr_value(name)?).ok()?;
    Some(value.to_string_lossy().into_owned())
}
