//! Follows the status flags back from the instruction that reads them to the one that set them.

use iced_x86::Mnemonic;

use super::{BlockId, Model};

/// How many blocks back the instruction that set the flags is looked for.
const FARTHEST_SETTER: usize = 8;

impl Model {
    /// The one instruction whose flags the instruction at `position` of `block` reads, as a block
    /// and a position in it.
    pub(super) fn flag_setter(&self, block: BlockId, position: usize) -> Option<(BlockId, usize)> {
        let read = self.instructions(block)[position].rflags_read();
        let (mut block, mut end) = (block, position);
        for _ in 0..FARTHEST_SETTER {
            let setter = self.instructions(block)[..end]
                .iter()
                .rposition(|instruction| {
                    instruction.rflags_modified() & read != 0
                        || instruction.mnemonic() == Mnemonic::Call
                });
            if let Some(setter) = setter {
                return Some((block, setter));
            }
            let [only] = self.block(block).predecessors[..] else {
                break;
            };
            (block, end) = (only, self.block(only).instructions.len());
        }
        None
    }
}
