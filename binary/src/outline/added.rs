//! Knows the checks and the clean-up that compilers add, by their machine code.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::flow::Flow;
use crate::address::FileAddress;

/// How the names begin of what only a compiler's own check calls.
const HANDLERS: [&str; 15] = [
    "__stack_chk_fail",
    "__asan_report_",
    "__asan_stack_",
    "__ubsan_handle_",
    "__msan_warning",
    "__msan_chain_origin",
    "__hwasan_tag_mismatch",
    "__cxa_guard_",
    "__cxa_throw_bad_array_new_length",
    "__cxa_bad_cast",
    "__cxa_bad_typeid",
    "core::panicking::panic_const::",
    "core::panicking::panic_bounds_check",
    "core::panicking::panic_misaligned_pointer_dereference",
    "core::panicking::panic_null_pointer_dereference",
];

/// AddressSanitizer's shadow memory starts here on x86-64.
const SHADOW_OFFSET: u64 = 0x7fff_8000;

/// For each block, whether only unwinding runs it, or a failed check.
pub(super) fn blocks(flow: &Flow, entry: FileAddress) -> Vec<bool> {
    let reach = |mut pending: Vec<usize>| {
        let mut is_reached = vec![false; flow.blocks.len()];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_reached[block], true) {
                pending.extend(&flow.blocks[block].next);
            }
        }
        is_reached
    };
    let at = |address: &FileAddress| flow.block_at(*address);
    let unwinding = reach(flow.code.landing_pads.iter().filter_map(at).collect());
    let all = 0..flow.blocks.len();
    let catches = |&block: &usize| flow.calls(block).any(|name| name == "__cxa_begin_catch");
    let entries = flow.code.labels.iter().chain([&entry]).filter_map(at);
    let ordinary = reach(entries.chain(all.clone().filter(catches)).collect());
    all.map(|block| {
        unwinding[block] && !ordinary[block]
            || is_handler(flow, block) && flow.blocks[block].next.is_empty()
    })
    .collect()
}

/// Whether the fork that ends `block` is the compiler's. `is_added` is what [`blocks`] found.
pub(super) fn is_check(flow: &Flow, block: usize, is_added: &[bool]) -> bool {
    let (instructions, next) = (flow.instructions(block), &flow.blocks[block].next);
    let saves_vectors = || {
        let tests_count = instructions.iter().rev().nth(1).is_some_and(|test| {
            test.mnemonic() == Mnemonic::Test && test.op0_register() == Register::AL
        });
        let stores = next.last().map_or(&[][..], |&to| flow.instructions(to));
        let is_save = |store: &Instruction| store.op1_register() == Register::XMM7;
        block == 0 && tests_count && flow.calls(0).next().is_none() && stores.iter().any(is_save)
    };
    is_added[block]
        || next.len() == 2 && next.iter().any(|&to| leads_to_handler(flow, to))
        || flow.calls(block).next_back() == Some("__cxa_guard_acquire")
        || instructions.iter().any(reads_shadow)
        || saves_vectors()
        || takes_argument(flow, block)
        || next.len() == 2 && next.iter().any(|&to| converts_large(flow.instructions(to)))
}

/// x86-64 converts only signed integers to and from floats. One of 2^63 or more is halved and its
/// float doubled, or has that much taken off and its top bit set again.
fn converts_large(instructions: &[Instruction]) -> bool {
    use Mnemonic::*;
    let has = |wanted: &[Mnemonic]| {
        instructions
            .iter()
            .take(10)
            .any(|i| wanted.contains(&i.mnemonic()))
    };
    let is_top_bit =
        |i: &Instruction| i.mnemonic() == Btc || i.try_immediate(1).is_ok_and(|it| it == 1 << 63);
    let doubles = |i: &Instruction| {
        matches!(i.mnemonic(), Addsd | Addss) && i.op0_register() == i.op1_register()
    };
    has(&[Shr])
        && has(&[Or])
        && has(&[Cvtsi2sd, Cvtsi2ss])
        && instructions.iter().take(10).any(doubles)
        || has(&[Subsd, Subss])
            && has(&[Cvttsd2si, Cvttss2si])
            && instructions.iter().take(10).any(is_top_bit)
}

/// `va_arg` asks whether the saved registers are used up (the ABI's section 3.5.7). It then steps
/// an offset of 32 bits, or else a pointer.
fn takes_argument(flow: &Flow, block: usize) -> bool {
    const LAST_OFFSETS: [u64; 8] = [32, 39, 40, 47, 144, 159, 160, 175];
    let instructions = flow.instructions(block);
    let compares = instructions
        .iter()
        .rfind(|i| i.rflags_modified() != 0)
        .is_some_and(|i| {
            i.mnemonic() == Mnemonic::Cmp
                && i.try_immediate(1)
                    .is_ok_and(|it| LAST_OFFSETS.contains(&it))
        });
    let steps = |block: usize, size: usize| {
        flow.instructions(block).iter().take(12).any(|i| {
            let step = match i.mnemonic() {
                Mnemonic::Add => i.try_immediate(1).unwrap_or(0),
                Mnemonic::Lea => i.memory_displacement64(),
                _ => 0,
            };
            i.op0_kind() == OpKind::Register
                && i.op0_register().size() == size
                && [8, 16, 32].contains(&step)
        })
    };
    let jump = instructions[instructions.len() - 1].mnemonic();
    match (jump, &flow.blocks[block].next[..]) {
        (Mnemonic::Ja, &[memory, saved]) | (Mnemonic::Jbe, &[saved, memory]) => {
            compares && steps(saved, 4) && steps(memory, 8)
        }
        _ => false,
    }
}

fn leads_to_handler(flow: &Flow, block: usize) -> bool {
    let onward = flow.blocks[block]
        .next
        .first()
        .filter(|_| flow.is_bare(block));
    is_handler(flow, *onward.unwrap_or(&block))
}

fn is_handler(flow: &Flow, block: usize) -> bool {
    let is_named = |name: &str| HANDLERS.iter().any(|start| name.starts_with(start));
    flow.calls(block).next().is_some_and(is_named)
        || flow.instructions(block)[0].mnemonic() == Mnemonic::Ud1
}

fn reads_shadow(instruction: &Instruction) -> bool {
    let reads = instruction.op1_kind() == OpKind::Memory && instruction.mnemonic() != Mnemonic::Lea
        || instruction.mnemonic() == Mnemonic::Cmp;
    reads && instruction.memory_displacement64() == SHADOW_OFFSET
}
