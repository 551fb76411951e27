//! What a program may do that changes the rules for all of its code. In doubt, it does.

use std::fmt;

use iced_x86::{Instruction, Mnemonic};
use rustc_hash::FxHashSet;

use super::{Stop, linear};
use crate::address::FileAddress;
use crate::libc::{self, Hazard};
use crate::{Binary, Code, Elf, FunctionId, libraries};

/// A hazard, and the evidence for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub hazard: Hazard,
    pub cause: Cause,
    /// The name of the library in which it was found, unless that is the file itself.
    pub library: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Import(String),
    Instruction(Mnemonic),
    MissingLibrary(String),
    WritableCode,
    /// A path such as `/proc/self/mem`, through which even constants can be written.
    MemoryFile,
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ", self.library.as_deref().unwrap_or("the binary"))?;
        match &self.cause {
            Cause::Import(name) => write!(out, "uses {}", crate::function::demangle(name)),
            Cause::Instruction(name) => {
                write!(
                    out,
                    "has the instruction {}",
                    format!("{name:?}").to_lowercase()
                )
            }
            Cause::MissingLibrary(name) => write!(out, "needs {name}, which was not found"),
            Cause::MemoryFile => write!(out, "names the memory of a process as a file"),
            Cause::WritableCode => write!(out, "has code that is written to"),
        }
    }
}

pub(super) struct Search<'a> {
    binary: &'a Binary,
    found: Vec<Finding>,
    /// The two instructions before the one at hand, in order.
    recent: [Mnemonic; 2],
}

impl<'a> Search<'a> {
    /// Finds all that does not take the file's own instructions.
    pub(super) fn of_symbols(binary: &'a Binary, stop: Stop) -> Option<Self> {
        let (elf, libraries) = (binary.elf(), binary.libraries());
        let mut search = Self {
            binary,
            found: Vec::new(),
            recent: [Mnemonic::Nop; 2],
        };
        if elf.has_text_relocations() || elf.segments().iter().any(|s| s.writable && s.executable) {
            search.add(Hazard::ChangingCode, Cause::WritableCode, elf);
        }
        if let Some(name) = &libraries.missing {
            search.add(Hazard::Unknown, Cause::MissingLibrary(name.clone()), elf);
        }
        search.add_names(elf);
        // One that is linked in, as in a static executable, may be called through a pointer too.
        let saves_context =
            |name: &&str| libc::facts(name).control == libc::ControlEffect::ReturnsTwice;
        let symbols = binary.symbols();
        if let Some(name) = symbols
            .iter()
            .filter(|symbol| symbol.is_code)
            .map(|symbol| symbol.name)
            .find(saves_context)
        {
            search.add(Hazard::ReturningTwice, Cause::Import(name.to_owned()), elf);
        }
        for library in &libraries.others {
            search.add_names(library);
            linear::decode(library, Vec::new(), stop, |instruction| {
                search.add_instruction(instruction, library)
            })?;
        }
        Some(search)
    }

    pub(super) fn note(&mut self, owner: Option<FunctionId>, instruction: &Instruction) {
        let binary = self.binary;
        self.add_instruction(instruction, binary.elf());
        // A runtime protects its own stacks and heaps. The program may mean anything.
        let is_own = || {
            owner.is_some_and(|owner| {
                let file = binary.function(owner).location.file as usize;
                !binary.files()[file].starts_with("/rustc")
            })
        };
        if instruction.mnemonic() == Mnemonic::Syscall && is_own() {
            self.add(
                Hazard::Protection,
                Cause::Instruction(Mnemonic::Syscall),
                binary.elf(),
            );
        }
        let slot = (instruction.is_ip_rel_memory_operand())
            .then(|| FileAddress(instruction.ip_rel_memory_address()));
        if let Some(place) = Code::direct_target(instruction).or(slot)
            && binary.function_at(place).is_none()
            && let Some(name) = binary.import_at(place)
            && libc::facts(name).hazard == Some(Hazard::Protection)
            && is_own()
        {
            self.add(
                Hazard::ChangingCode,
                Cause::Import(name.to_owned()),
                binary.elf(),
            );
        }
    }

    /// What is known for certain comes first.
    pub(super) fn finish(mut self) -> Vec<Finding> {
        self.found
            .sort_by_key(|finding| finding.hazard == Hazard::Unknown);
        self.found
    }

    /// Those of a file's strings and imports.
    fn add_names(&mut self, elf: &Elf) {
        let segments = elf
            .segments()
            .iter()
            .map(|segment| elf.bytes_at(segment.address));
        let mut texts = segments.flat_map(|bytes| bytes.split(|&byte| byte == 0));
        if texts
            .any(|text| text.ends_with(b"/mem") && text.windows(6).any(|part| part == b"/proc/"))
        {
            self.add(Hazard::Mapping, Cause::MemoryFile, elf);
        }
        let called: FxHashSet<String> = crate::relocation::called_symbols(elf);
        for import in libraries::imports(elf) {
            let cause = || Cause::Import(import.name.to_owned());
            // What another library defines is judged by that library's own code.
            let is_opaque = (import.is_function || called.contains(import.name))
                && !self.binary.libraries().defined.contains(import.name);
            match libc::facts(import.name).hazard {
                Some(Hazard::Unknown) if !is_opaque => {}
                Some(Hazard::Signals)
                    if std::ptr::eq(elf, self.binary.elf()) && !names_context(self.binary) =>
                {
                    self.add(Hazard::Concurrency, cause(), elf)
                }
                Some(hazard) => self.add(hazard, cause(), elf),
                None => {}
            }
            if import.name == "syscall" {
                self.add(Hazard::Protection, cause(), elf);
            }
        }
    }

    fn add_instruction(&mut self, instruction: &Instruction, elf: &Elf) {
        use Mnemonic::*;
        let ([before, last], now) = (self.recent, instruction.mnemonic());
        self.recent = [last, now];
        // A compiler sets x87's mode for one conversion, and sets it back at once.
        let converts = |it| matches!(it, Fist | Fistp | Frndint);
        if last == Fldcw && !converts(before) && !converts(now) {
            self.add(Hazard::FloatMode, Cause::Instruction(Fldcw), elf);
        }
        let hazard = match now {
            Fldenv | Frstor => Hazard::FloatMode,
            Syscall | Sysenter => Hazard::Unknown,
            Int if instruction.immediate8() == 0x80 => Hazard::Unknown,
            Ldmxcsr | Vldmxcsr | Fxrstor | Fxrstor64 | Xrstor | Xrstor64 => Hazard::FloatMode,
            _ => return,
        };
        self.add(hazard, Cause::Instruction(instruction.mnemonic()), elf);
    }

    fn add(&mut self, hazard: Hazard, cause: Cause, elf: &Elf) {
        let name = elf.path().file_name().unwrap_or_default().display();
        let library = (!std::ptr::eq(elf, self.binary.elf())).then(|| name.to_string());
        let finding = Finding {
            hazard,
            cause,
            library,
        };
        if !self.found.contains(&finding) {
            self.found.push(finding);
        }
    }
}

/// Whether the source uses the registers that a signal handler is given, which it must change in
/// order to resume an instruction that has crashed.
fn names_context(binary: &Binary) -> bool {
    let dwarf = binary.dwarf();
    let mut names = gimli::Section::reader(&dwarf.debug_str)
        .slice()
        .split(|&byte| byte == 0);
    names.any(|name| name.ends_with(b"gregs") || name.ends_with(b"sigcontext"))
}
