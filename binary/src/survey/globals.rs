//! The globals that only instructions which name them can reach, and what those store there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};
use object::{Object, ObjectSection, ObjectSymbol};

use crate::address::FileAddress;
use crate::dwarf::{Catalogue, Declaration, Home, Type};
use crate::{Binary, FunctionId, RelocationTarget};

/// The widest operand of any instruction.
const WIDEST: u64 = 64;

/// A scalar variable whose address is never taken.
#[derive(Clone, Debug)]
pub struct Sealed {
    pub address: FileAddress,
    pub size: u8,
    pub initial: u64,
    /// Each function that writes it, with the value if that is a constant.
    pub stores: Vec<(Option<FunctionId>, Option<u64>)>,
}

#[derive(Default)]
struct Uses {
    user: Option<FunctionId>,
    stores: Vec<(Option<FunctionId>, Option<u64>)>,
}

pub struct Globals {
    /// Where `.data` and `.bss` lie. Code may walk through another section from its start.
    sections: Vec<std::ops::Range<u64>>,
    /// By address and size.
    uses: BTreeMap<(u64, u64), Uses>,
    taken: BTreeSet<u64>,
    sealed: OnceLock<Vec<Sealed>>,
}

impl Globals {
    pub(super) fn new(binary: &Binary) -> Self {
        let parsed = binary.elf().parsed();
        let sections = [".data", ".bss"].map(|name| parsed.section_by_name(name));
        let bytes = |it: object::read::elf::ElfSection64<_>| {
            it.address()..it.address().saturating_add(it.size())
        };
        Self {
            sections: sections.into_iter().flatten().map(bytes).collect(),
            uses: BTreeMap::new(),
            taken: BTreeSet::new(),
            sealed: OnceLock::new(),
        }
    }

    fn holds(&self, address: u64) -> bool {
        self.sections
            .iter()
            .any(|it| it.start <= address && address <= it.end)
    }

    pub(super) fn note(
        &mut self,
        binary: &Binary,
        owner: Option<FunctionId>,
        instruction: &Instruction,
    ) {
        let is_absolute = !binary.is_position_independent();
        for operand in 0..instruction.op_count() {
            let is_memory = instruction.op_kind(operand) == OpKind::Memory;
            let address = match instruction.try_immediate(operand) {
                Ok(number) if is_absolute => number,
                _ if is_memory && (is_absolute || instruction.is_ip_rel_memory_operand()) => {
                    instruction.memory_displacement64()
                }
                _ => continue,
            };
            let size = instruction.memory_size().size() as u64;
            let is_direct = is_memory
                && (1..=WIDEST).contains(&size)
                && instruction.memory_index() == Register::None
                && matches!(instruction.memory_base(), Register::None | Register::RIP);
            if !self.holds(address) {
                continue;
            } else if !is_direct {
                self.taken.insert(address);
                continue;
            }
            let uses = self.uses.entry((address, size)).or_default();
            uses.user = uses.user.or(owner);
            let access = InstructionInfoFactory::new()
                .info(instruction)
                .op_access(operand);
            if !matches!(access, OpAccess::Read | OpAccess::CondRead) {
                let constant = instruction.try_immediate(1).ok();
                uses.stores.push((
                    owner,
                    constant.filter(|_| instruction.mnemonic() == Mnemonic::Mov),
                ));
            }
        }
    }

    /// The addresses that code takes, or that data holds, or that the loader writes or gives away.
    fn exposed(&self, binary: &Binary) -> BTreeSet<u64> {
        let mut exposed = self.taken.clone();
        for relocation in binary.relocations() {
            exposed.insert(relocation.address.0);
            exposed.extend(match relocation.target {
                RelocationTarget::Local(target) => Some(target.0),
                _ => None,
            });
        }
        exposed.extend(
            binary
                .elf()
                .parsed()
                .dynamic_symbols()
                .map(|it| it.address()),
        );
        for segment in binary
            .segments()
            .iter()
            .filter(|_| !binary.is_position_independent())
        {
            let words = binary.bytes_at(segment.address).array_windows();
            exposed.extend(
                words
                    .map(|&word| u64::from_le_bytes(word))
                    .filter(|&it| self.holds(it)),
            );
        }
        exposed
    }

    pub fn sealed(&self, binary: &Binary) -> &[Sealed] {
        self.sealed
            .get_or_init(|| self.find(binary).unwrap_or_default())
    }

    fn find(&self, binary: &Binary) -> gimli::Result<Vec<Sealed>> {
        let (exposed, mut catalogue) = (self.exposed(binary), Catalogue::new(binary.dwarf())?);
        let mut declared = catalogue.file_variables()?;
        for user in BTreeSet::from_iter(self.uses.values().filter_map(|it| it.user)) {
            declared.extend(catalogue.variables_of(binary.function(user).address.0)?);
        }
        let sealed = |variable: &Declaration| {
            let (Home::Static(start), Type::Scalar { .. } | Type::Enum(_) | Type::Pointer(_)) =
                (variable.home, catalogue.types.bare(variable.ty))
            else {
                return None;
            };
            let size = catalogue.types.size(variable.ty) as u64;
            let (uses, end) = (self.uses.get(&(start, size))?, start.checked_add(size)?);
            let near = self.uses.range((start.saturating_sub(WIDEST), 0)..(end, 0));
            let is_alone = near.filter(|(it, _)| it.0 + it.1 > start).count() == 1;
            // An optimiser may reach it from its end, unless that is where another variable starts.
            let is_end_taken = self.taken.contains(&end)
                && !declared.iter().any(|it| it.home == Home::Static(end));
            (size <= 8 && is_alone && !is_end_taken && exposed.range(start..end).next().is_none())
                .then_some(())?;
            let bytes = binary
                .bytes_at(FileAddress(start))
                .iter()
                .take(size as usize);
            Some(Sealed {
                address: FileAddress(start),
                size: size as u8,
                initial: bytes.rev().fold(0, |all, &byte| all << 8 | u64::from(byte)),
                stores: uses.stores.clone(),
            })
        };
        Ok(declared.iter().filter_map(sealed).collect())
    }
}
