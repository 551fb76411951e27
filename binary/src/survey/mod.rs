//! What only a pass over a whole file and its libraries can tell, and a proof must know.

mod constants;
mod entries;
mod globals;
mod hazards;
mod linear;
mod registers;

use iced_x86::Register;
use object::{Object, ObjectSymbol};
use rustc_hash::FxHashSet;

use crate::Binary;
use crate::address::FileAddress;
pub use constants::Constants;
pub use entries::{Entries, SideEntries};
pub use globals::{Globals, Sealed};
pub use hazards::{Cause, Finding};
pub use registers::returns_twice;

/// Asked every so often whether to give up.
pub type Stop<'a> = &'a dyn Fn() -> bool;

pub struct Survey {
    pub entries: Entries,
    pub constants: Constants,
    pub globals: Globals,
    pub hazards: Vec<Finding>,
    /// The definitions that it exports as weak symbols.
    pub weak: FxHashSet<FileAddress>,
    /// The registers that the ABI has a callee preserve, and some function of the file does not.
    pub unpreserved: Vec<Register>,
}

impl Binary {
    /// Nothing if it was stopped. A finished survey is kept.
    pub fn survey(&self, stop: Stop) -> Option<&Survey> {
        if let Some(survey) = self.survey.get() {
            return Some(survey);
        }
        let mut entries = Entries::of_data(self, stop)?;
        let mut hazards = hazards::Search::of_symbols(self, stop)?;
        let mut registers = registers::Use::default();
        let mut globals = Globals::new(self);
        let parts = self.functions().iter().flat_map(|function| &function.parts);
        let bounds = parts.flat_map(|part| [part.start.0, part.end.0]).collect();
        linear::decode(self.elf(), bounds, stop, |instruction| {
            let owner = self.function_at(FileAddress(instruction.ip()));
            entries.note(self, owner, instruction);
            globals.note(self, owner, instruction);
            hazards.note(owner, instruction);
            registers.note(self, owner, instruction);
        })?;
        let parsed = self.elf().parsed();
        let weak = parsed
            .dynamic_symbols()
            .filter(|s| s.is_weak() && s.is_definition());

        Some(self.survey.get_or_init(|| Survey {
            entries,
            weak: weak.map(|symbol| FileAddress(symbol.address())).collect(),
            constants: Constants::of(self),
            globals,
            hazards: hazards.finish(),
            unpreserved: registers.unpreserved(),
        }))
    }
}
