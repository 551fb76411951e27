//! Copies a binary's functions into a code cache with probes inline, and points the old code there.
//!
//! Return addresses on the stack stay those of the original code, so unwinders, backtraces and
//! `longjmp` work untouched. `docs/design/tracer.md` gives the reasons.

mod blob;
mod call;
mod dispatch;
mod emitter;
mod entrances;
mod flags;
mod function;
mod image;
mod link;
mod probes;
mod settle;
mod text;

use std::path::PathBuf;

use iced_x86::Instruction;
use pathlode_binary::{Binary, FunctionId};
use rayon::prelude::*;

pub(crate) use blob::Blob;
pub use dispatch::Scratch;
pub use emitter::{Emitter, Label};
pub use flags::flags_are_live;
pub use image::{Image, Placement};
pub use probes::{Arrival, Probes, Site};
pub(crate) use settle::{RETURN_SLOT, SCRATCH_SIZE, spill_slot};

/// The one-byte breakpoint instruction.
pub(crate) const INT3: u8 = 0xcc;
pub(crate) const NOP: u8 = 0x90;

/// The binary and its cache must reach each other with 32-bit displacements.
const MAX_SPAN: u64 = 1 << 30;

/// Functions that are decoded at once, in parallel, ahead of being copied in order.
const BATCH: usize = 2048;

/// A binary that cannot be given probes.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RewriteError {
    #[error("{} has text relocations; build it with -fPIC", .0.display())]
    TextRelocations(PathBuf),
    #[error("{function} in {} uses the GS segment register, which the probes need", path.display())]
    UsesGs { path: PathBuf, function: String },
    #[error("{} spans more than 1 GiB of memory, too far for the probes to reach", .0.display())]
    TooLarge(PathBuf),
    #[error("cannot assemble a probe for {}: {cause}; please report this", path.display())]
    Assembly { path: PathBuf, cause: String },
}

/// Moves `functions` into a cache. The others stay where they are and run without probes.
pub fn rewrite(
    binary: &Binary,
    functions: &[FunctionId],
    probes: &mut impl Probes,
) -> Result<Image, RewriteError> {
    let path = || binary.path().to_owned();
    if binary.elf().has_text_relocations() {
        return Err(RewriteError::TextRelocations(path()));
    }
    let parts = || functions.iter().flat_map(|&id| &binary.function(id).parts);
    let start = parts().map(|part| part.start.0).min().unwrap_or(0);
    let end = parts().map(|part| part.end.0).max().unwrap_or(0);
    if end - start > MAX_SPAN {
        return Err(RewriteError::TooLarge(path()));
    }
    let mut linker = link::Linker::new(binary, start..end, probes);
    let mut undecodable = Vec::new();
    for batch in functions.chunks(BATCH) {
        let decoded: Vec<_> = batch.par_iter().map(|&id| (id, binary.code(id))).collect();
        for (id, code) in &decoded {
            function::copy(&mut linker, probes, *id, code);
            let is_code = |instruction: &Instruction| linker.text.is_touched(instruction.ip());
            let mut instructions = code.instructions.iter();
            if probes.scratch() == Scratch::Segment
                && instructions.any(|i| uses_gs(i) && is_code(i))
            {
                let function = binary.function(*id).name.clone();
                return Err(RewriteError::UsesGs {
                    path: path(),
                    function,
                });
            }
            undecodable.extend(code.undecodable.first());
        }
    }
    Ok(Image {
        undecodable,
        ..linker.finish()?
    })
}

fn uses_gs(instruction: &Instruction) -> bool {
    instruction.segment_prefix() == iced_x86::Register::GS
        || instruction.mnemonic() == iced_x86::Mnemonic::Wrgsbase
}
