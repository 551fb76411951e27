//! The functions, variables and constants of one build, under names that hold in another.

use std::ffi::{OsStr, OsString};
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use iced_x86::{FlowControl, Instruction, OpKind, Register};
use object::{Object, ObjectSection, SectionKind};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, Code, FunctionId, RelocationTarget, demangle};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

/// Where the stack protector's value lies from the thread pointer.
const CANARY: u64 = 0x28;

/// What an address belongs to.
#[derive(Clone, Debug)]
pub(super) struct Item {
    /// Its name; for a literal, its contents.
    pub key: Arc<str>,
    pub span: Range<u64>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Function(FunctionId),
    Data,
    Import,
    /// Code without debug information, or no part of the file.
    Unknown,
}

/// An item without its addresses.
#[derive(Default)]
pub(super) struct Digest {
    /// One for each instruction, or one for all data.
    pub tokens: Vec<u64>,
    /// For each instruction, those of its own function that it may jump to.
    pub jumps: Vec<Vec<usize>>,
    pub uses: Vec<Item>,
    /// Whether it rests on something that is not compared, such as thread-local storage.
    pub is_partial: bool,
}

pub(super) struct Items {
    pub binary: Arc<Binary>,
    /// By address.
    named: Vec<Item>,
    by_key: FxHashMap<Arc<str>, usize>,
    /// In ascending order, all that code or data points to. A literal ends at the next of them.
    pointed_to: Vec<u64>,
    /// Each with whether it is a table of the loader's slots.
    sections: Vec<(Range<u64>, bool)>,
    /// The names of its source files.
    sources: FxHashSet<OsString>,
    /// By their keys.
    literals: OnceLock<FxHashMap<Arc<str>, Item>>,
}

impl Items {
    pub(super) fn new(binary: Arc<Binary>) -> Self {
        let ids = || (0..binary.functions().len() as u32).map(FunctionId);
        let functions = ids().map(|id| {
            let function = binary.function(id);
            let span = function.address.0..function.parts[0].end.0;
            (span, function.name.clone(), Kind::Function(id))
        });
        let symbols = binary.symbols().into_iter();
        let symbols = symbols.filter(|it| it.size > 0 && binary.function_at(it.address).is_none());
        let others = symbols.map(|it| {
            // Compilers number the static variables of functions.
            let stem = it.name.rsplit_once('.');
            let stem = stem.filter(|it| it.1.bytes().all(|it| it.is_ascii_digit()));
            let name = demangle(stem.map_or(it.name, |it| it.0)).to_string();
            let kind = if it.is_code {
                Kind::Unknown
            } else {
                Kind::Data
            };
            (it.address.0..it.address.0 + it.size, name, kind)
        });
        let mut all = Vec::from_iter(functions.chain(others));
        all.sort_by(|a, b| (a.0.start, &a.1).cmp(&(b.0.start, &b.1)));
        all.dedup_by_key(|it| it.0.start);
        let mut namesakes = FxHashMap::<String, u32>::default();
        let named = Vec::from_iter(all.into_iter().map(|(span, name, kind)| {
            let number = namesakes.entry(name.clone()).or_default();
            *number += 1;
            let key = format!("{name}#{number}").into();
            Item { key, span, kind }
        }));
        let addresses = |id| {
            let instructions = binary.code(id).instructions.into_iter();
            Vec::from_iter(instructions.flat_map(|it| Vec::from_iter(addresses_in(&binary, &it))))
        };
        let in_code = Vec::from_iter(ids())
            .into_par_iter()
            .flat_map_iter(addresses);
        let mut pointed_to: Vec<u64> = in_code.collect();
        pointed_to.extend(named.iter().map(|it| it.span.start));
        pointed_to.extend(
            binary
                .relocations()
                .iter()
                .filter_map(|it| match it.target {
                    RelocationTarget::Local(target) => Some(target.0),
                    _ => None,
                }),
        );
        pointed_to.sort_unstable();
        pointed_to.dedup();
        Self {
            sections: sections(&binary),
            sources: (binary.files().iter())
                .filter_map(|it| Some(it.file_name()?.to_owned()))
                .collect(),
            literals: OnceLock::new(),
            by_key: (named.iter().map(|it| it.key.clone()).zip(0..)).collect(),
            named,
            pointed_to,
            binary,
        }
    }

    pub(super) fn named(&self, key: &str) -> Option<&Item> {
        Some(&self.named[*self.by_key.get(key)?])
    }

    /// One with the contents of another build's.
    pub(super) fn literal_like(&self, other: &Item) -> Option<&Item> {
        let literals = self.literals.get_or_init(|| {
            let items = self.pointed_to.iter().map(|&it| self.at(it).0);
            let items = items.filter(|it| it.kind == Kind::Data && self.named(&it.key).is_none());
            items.map(|it| (it.key.clone(), it)).collect()
        });
        literals.get(&other.key)
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = &Item> {
        self.named.iter().filter(|it| it.kind == Kind::Data)
    }

    /// Those with debug information, in the order in which they run.
    pub(super) fn constructors(&self) -> Vec<Item> {
        let file = object::File::parse(self.binary.elf().bytes());
        let lists = [".preinit_array", ".init_array"].into_iter();
        let lists = lists.filter_map(|name| file.as_ref().ok()?.section_by_name(name));
        let pointers =
            lists.flat_map(|it| self.stored(&(it.address()..it.address() + it.size())).1);
        let functions = pointers.filter_map(|(_, target)| match target {
            RelocationTarget::Local(to) => Some(self.at(to.0).0),
            RelocationTarget::Symbol { defined, .. } => Some(self.at(defined?.0).0),
            _ => None,
        });
        Vec::from_iter(functions.filter(|it| matches!(it.kind, Kind::Function(_))))
    }

    /// Whether `item`, or anything that it leads to, is a variable that can be written.
    pub(super) fn leads_to_variable(&self, item: Item) -> bool {
        let segments = self.binary.segments().iter().filter(|it| it.writable);
        let writable = Vec::from_iter(segments.map(|it| it.address.0..it.address.0 + it.size));
        let (mut seen, mut pending) = (FxHashSet::default(), vec![item]);
        while let Some(item) = pending.pop() {
            if item.kind == Kind::Data && writable.iter().any(|it| it.contains(&item.span.start)) {
                return true;
            } else if seen.insert(item.span.start) {
                pending.extend(self.digest(&item).uses);
            }
        }
        false
    }

    /// With how far into it `address` lies. A stub or a slot stands for what it leads to.
    pub(super) fn at(&self, address: u64) -> (Item, u64) {
        let (binary, at) = (&self.binary, FileAddress(address));
        let start = (binary.function_at(at)).map_or(address, |it| binary.function(it).address.0);
        let before = self.named[..self.named.partition_point(|it| it.span.start <= start)].last();
        if let Some(item) = before.filter(|it| it.span.contains(&start)) {
            return (item.clone(), address.wrapping_sub(item.span.start));
        }
        let unnamed = |key: &str, kind| Item {
            key: key.into(),
            span: address..address,
            kind,
        };
        match (binary.bound_to(at), binary.import_at(at)) {
            (Some(own), _) if own != at => (self.at(own.0).0, 0),
            (_, Some(name)) => (unnamed(name, Kind::Import), 0),
            _ => match self.literal(address) {
                Some(span) => {
                    let key = format!("{:x}", xxh3_128(&self.stored(&span).0));
                    let item = unnamed(&key, Kind::Data);
                    (Item { span, ..item }, 0)
                }
                None => (unnamed("", Kind::Unknown), 0),
            },
        }
    }

    /// Strings share their ends, so it goes at least to a NUL.
    fn literal(&self, start: u64) -> Option<Range<u64>> {
        let (section, has_slots) = self.sections.iter().find(|it| it.0.contains(&start))?;
        let next = self
            .pointed_to
            .get(self.pointed_to.partition_point(|&it| it <= start));
        let bytes = self.binary.bytes_at(FileAddress(start));
        let text = bytes.iter().position(|&it| it == 0).unwrap_or(bytes.len());
        let end = next.map_or(section.end, |&it| it.min(section.end));
        Some(
            start..if *has_slots {
                start + 8
            } else {
                end.max(start + text as u64)
            },
        )
    }

    /// Some data without its pointers, its padding, and what only says where its source lies.
    fn stored(&self, span: &Range<u64>) -> (Vec<u8>, Vec<(u64, RelocationTarget)>) {
        let bytes = self.binary.bytes_at(FileAddress(span.start));
        let bytes = &bytes[..bytes.len().min((span.end - span.start) as usize)];
        let (mut bytes, pointers) = self.without_pointers(span.start, bytes);
        bytes.truncate(bytes.iter().rposition(|&it| it != 0).map_or(0, |it| it + 1));
        // Where Rust panics is a path, its length, a line and a column.
        if let [(0, RelocationTarget::Local(path))] = pointers[..]
            && let (Some(length), 21..=24) = (bytes.get(8..16), bytes.len())
            && let Ok(length) = length.try_into().map(usize::from_le_bytes)
            && (self.binary.bytes_at(path).get(..length)).is_some_and(|it| self.is_source(it))
        {
            return Default::default();
        }
        if self.is_source(&bytes) {
            bytes.clear();
        }
        (bytes, pointers)
    }

    /// Whether a text is the path of one of its source files, as `__FILE__` is.
    fn is_source(&self, text: &[u8]) -> bool {
        let path = Path::new(OsStr::from_bytes(text));
        text.iter().all(|it| !it.is_ascii_control())
            && path.file_name().is_some_and(|it| self.sources.contains(it))
    }

    /// The bytes with zeros for their pointers, and the place and the target of each of those.
    fn without_pointers(
        &self,
        start: u64,
        bytes: &[u8],
    ) -> (Vec<u8>, Vec<(u64, RelocationTarget)>) {
        let (mut bytes, all) = (bytes.to_vec(), self.binary.relocations());
        let end = start + bytes.len() as u64;
        let relocations = all[all.partition_point(|it| it.address.0 < start)..].iter();
        let relocations = relocations.take_while(|it| it.address.0 < end);
        let mut pointers =
            Vec::from_iter(relocations.map(|it| (it.address.0 - start, it.target.clone())));
        if !self.binary.is_position_independent() && start.is_multiple_of(8) {
            let words = bytes.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it));
            let extent = self.binary.elf().extent();
            let found = (0..)
                .step_by(8)
                .zip(words)
                .filter(|it| extent.contains(&it.1));
            pointers.extend(found.map(|(at, to)| (at, RelocationTarget::Local(FileAddress(to)))));
        }
        for &(at, _) in &pointers {
            (bytes.iter_mut().skip(at as usize).take(8)).for_each(|it| *it = 0);
        }
        (bytes, pointers)
    }

    pub(super) fn digest(&self, item: &Item) -> Digest {
        match item.kind {
            Kind::Function(id) => self.of_code(id, &self.binary.code(id)),
            Kind::Data => self.of_data(item),
            Kind::Import | Kind::Unknown => Digest {
                is_partial: item.kind == Kind::Unknown,
                ..Digest::default()
            },
        }
    }

    fn refer(&self, address: u64, hasher: &mut Xxh3Default, digest: &mut Digest) {
        let (item, offset) = self.at(address);
        (&item.key, offset).hash(hasher);
        digest.uses.push(item);
    }

    fn of_data(&self, item: &Item) -> Digest {
        let (mut digest, mut hasher) = (Digest::default(), Xxh3Default::new());
        let (bytes, pointers) = self.stored(&item.span);
        let size = self.named(&item.key).map(|it| it.span.end - it.span.start);
        (size, bytes).hash(&mut hasher);
        for (at, target) in pointers {
            at.hash(&mut hasher);
            match target {
                RelocationTarget::Local(to) => self.refer(to.0, &mut hasher, &mut digest),
                RelocationTarget::Symbol {
                    name,
                    addend,
                    defined,
                } => {
                    (name, addend).hash(&mut hasher);
                    (defined.iter()).for_each(|to| self.refer(to.0, &mut hasher, &mut digest));
                }
                RelocationTarget::Copy { name, .. } => name.hash(&mut hasher),
                _ => digest.is_partial = true,
            }
        }
        digest.tokens.push(hasher.finish());
        digest
    }

    /// Of some data and of all data that it leads to.
    fn contents(&self, item: &Item) -> u64 {
        let (mut hasher, mut seen) = (Xxh3Default::new(), FxHashSet::default());
        let mut pending = vec![item.clone()];
        while let Some(item) = pending.pop() {
            if item.kind == Kind::Data && seen.insert(item.span.start) {
                let digest = self.of_data(&item);
                digest.tokens.hash(&mut hasher);
                pending.extend(digest.uses);
            }
        }
        hasher.finish()
    }

    /// The token of an instruction covers the data that it names, but only the name of a function.
    pub(super) fn of_code(&self, id: FunctionId, code: &Code) -> Digest {
        let (mut digest, mut contents) = (Digest::default(), FxHashMap::default());
        let function = self.binary.function(id);
        digest.is_partial = !code.undecodable.is_empty() || !code.landing_pads.is_empty();
        for (index, instruction) in code.instructions.iter().enumerate() {
            if self.is_line_of_assertion(&code.instructions[index..]) {
                digest.tokens.push(0);
                digest.jumps.push(Vec::new());
                continue;
            }
            let (mut hasher, mut jumps) = (Xxh3Default::new(), Vec::new());
            let addresses = Vec::from_iter(addresses_in(&self.binary, instruction));
            hash_operation(instruction, &addresses, &mut hasher);
            digest.is_partial |= instruction.segment_prefix() == Register::FS
                && instruction.memory_displacement64() != CANARY;
            for address in addresses {
                let at = FileAddress(address);
                let is_own = function.contains(at) && at != function.address;
                match code.index_of(at).filter(|_| is_own) {
                    Some(index) => jumps.push(index),
                    None => jumps.extend(self.jump_table(address, code)),
                }
                if jumps.is_empty() {
                    self.refer(address, &mut hasher, &mut digest);
                    let item = &digest.uses[digest.uses.len() - 1];
                    let known = contents.entry(item.span.start);
                    known
                        .or_insert_with(|| self.contents(item))
                        .hash(&mut hasher);
                }
            }
            digest.tokens.push(hasher.finish());
            digest.jumps.push(jumps);
        }
        digest
    }

    /// Whether the first of these gives a failed `assert` its line, which moves with any edit.
    fn is_line_of_assertion(&self, code: &[Instruction]) -> bool {
        let end = || {
            code.iter()
                .take(8)
                .find(|it| it.flow_control() != FlowControl::Next)
        };
        code[0].code() == iced_x86::Code::Mov_r32_imm32
            && code[0].op0_register() == Register::EDX
            && end().is_some_and(|it| self.binary.callee_name(it) == Some("__assert_fail"))
    }

    /// The instructions that the entries at `start` lead to, if that is a table of this code.
    fn jump_table(&self, start: u64, code: &Code) -> Vec<usize> {
        let all = &self.pointed_to;
        let next = all.get(all.partition_point(|&it| it <= start));
        let bytes = self.binary.bytes_at(FileAddress(start));
        let bytes = &bytes[..next.map_or(bytes.len(), |it| bytes.len().min((it - start) as usize))];
        let is_target = |to: &FileAddress| {
            let mut tables = code
                .branches
                .iter()
                .filter(|it| it.kind == pathlode_binary::BranchKind::Table);
            tables.any(|it| it.targets.contains(to))
        };
        let index = |to| code.index_of(Some(FileAddress(to)).filter(is_target)?);
        let distance = |it: &[u8; 4]| start.wrapping_add_signed(i32::from_le_bytes(*it).into());
        let distances = Vec::from_iter(bytes.as_chunks().0.iter().map(distance).map_while(index));
        let addresses = bytes.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it));
        match distances.is_empty() {
            true => addresses.map_while(index).collect(),
            false => distances,
        }
    }
}

/// In a binary that lies at a fixed place, any number within it is taken for one.
fn addresses_in(binary: &Binary, instruction: &Instruction) -> impl Iterator<Item = u64> {
    let extent = (!binary.is_position_independent()).then(|| binary.elf().extent());
    let is_inside = move |number: &u64| extent.as_ref().is_some_and(|it| it.contains(number));
    (0..instruction.op_count()).filter_map(move |operand| match instruction.op_kind(operand) {
        OpKind::NearBranch64 => Some(instruction.near_branch64()),
        OpKind::Memory => Some(instruction.memory_displacement64())
            .filter(|it| instruction.is_ip_rel_memory_operand() || is_inside(it)),
        _ => instruction.try_immediate(operand).ok().filter(&is_inside),
    })
}

/// All of an instruction but its `addresses` and its encoding.
fn hash_operation(instruction: &Instruction, addresses: &[u64], hasher: &mut Xxh3Default) {
    let number = |it: u64| Some(it).filter(|it| !addresses.contains(it));
    let it = instruction;
    (it.mnemonic(), it.memory_size(), it.segment_prefix()).hash(hasher);
    (
        it.has_rep_prefix(),
        it.has_repne_prefix(),
        it.has_lock_prefix(),
    )
        .hash(hasher);
    (it.op_mask(), it.zeroing_masking(), it.rounding_control()).hash(hasher);
    for operand in 0..it.op_count() {
        (it.op_kind(operand), it.op_register(operand)).hash(hasher);
        it.try_immediate(operand).ok().and_then(number).hash(hasher);
        if it.op_kind(operand) == OpKind::Memory {
            (it.memory_base(), it.memory_index(), it.memory_index_scale()).hash(hasher);
            number(it.memory_displacement64()).hash(hasher);
        }
    }
}

fn sections(binary: &Binary) -> Vec<(Range<u64>, bool)> {
    let file = object::File::parse(binary.elf().bytes());
    let all = file.iter().flat_map(|it| it.sections());
    // Thread-local zeros take no room, and so overlap what follows.
    let loaded = all.filter(|it| it.address() != 0 && it.kind() != SectionKind::UninitializedTls);
    let has_slots = |it: &object::Section| it.name().is_ok_and(|it| it.starts_with(".got"));
    Vec::from_iter(loaded.map(|it| (it.address()..it.address() + it.size(), has_slots(&it))))
}
