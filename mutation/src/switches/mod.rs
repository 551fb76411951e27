//! Puts all mutants of a binary into one image. A panel in shared memory says which one runs.

mod comparison;
mod panel;
mod work;

use iced_x86::code_asm::{byte_ptr, dword_ptr};
use iced_x86::{Code, Instruction};
use pathlode_binary::Change;
use pathlode_binary::address::FileAddress;
use pathlode_tracer::rewrite::Emitter;
use rustc_hash::FxHashMap;

use crate::find::Planting;
pub use panel::{Layout, Panel, Setting};
pub(crate) use work::image;

/// The code that a rewriter's hooks must add.
pub struct Switches<'a> {
    layout: Layout,
    /// Whether the image can also tell which mutants a run reaches, and which would change a value.
    observes: bool,
    /// By instruction, and whether behind it.
    sites: FxHashMap<(FileAddress, bool), Vec<(u32, &'a Change)>>,
}

impl<'a> Switches<'a> {
    pub fn new(planting: &'a Planting, layout: Layout, observes: bool) -> Self {
        let mut sites = FxHashMap::<_, Vec<_>>::default();
        for variant in &planting.variants {
            for change in &variant.changes {
                sites
                    .entry((change.at, change.is_behind))
                    .or_default()
                    .push((variant.mutant, change));
            }
        }
        Self {
            layout,
            observes,
            sites,
        }
    }

    /// For the hook before an instruction, or the one behind it, which for a call is its return.
    pub fn write(&self, out: &mut Emitter, instruction: &Instruction, is_behind: bool) {
        let Some(variants) = self.sites.get(&(FileAddress(instruction.ip()), is_behind)) else {
            return;
        };
        let layout = self.layout;
        if self.observes {
            let past = out.label();
            out.assemble(|a| a.cmp(byte_ptr(layout.observing()), 0));
            out.jump(Code::Je_rel32_64, past);
            comparison::write(out, layout, variants);
            out.bind(past);
        }
        // Most sites cost one comparison, since their mutants have neighbouring numbers.
        for block in variants.chunk_by(|a, b| panel::block(a.0) == panel::block(b.0)) {
            let past = out.label();
            out.assemble(|a| a.cmp(dword_ptr(layout.block()), panel::block(block[0].0)));
            out.jump(Code::Jne_rel32_64, past);
            for &(mutant, change) in block {
                let other = out.label();
                out.assemble(|a| a.cmp(dword_ptr(layout.chosen()), mutant));
                out.jump(Code::Jne_rel32_64, other);
                for instruction in &change.code {
                    match pathlode_binary::Code::direct_target(instruction) {
                        Some(target) => {
                            out.jump_into_program(instruction.code().as_near_branch(), target)
                        }
                        None => out.instruction(Ok(*instruction)),
                    }
                }
                if change
                    .code
                    .last()
                    .is_none_or(pathlode_binary::Code::falls_through)
                {
                    out.jump_into_program(Code::Jmp_rel32_64, change.resume);
                }
                out.bind(other);
            }
            out.bind(past);
        }
    }
}
