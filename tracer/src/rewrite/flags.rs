//! Whether a probe may change the arithmetic flags.

use iced_x86::{FlowControl, RflagsBits};
use pathlode_binary::Code;
use pathlode_binary::address::FileAddress;

const ARITHMETIC: u32 = RflagsBits::OF
    | RflagsBits::SF
    | RflagsBits::ZF
    | RflagsBits::AF
    | RflagsBits::CF
    | RflagsBits::PF;
const LOOK_AHEAD: usize = 48;

/// Whether the code from `address` on may read a flag before setting it. In doubt, it may:
/// assembly can return a result in a flag.
pub fn flags_are_live(code: &Code, address: FileAddress) -> bool {
    let mut unset = ARITHMETIC;
    let mut index = code.index_of(address);
    for _ in 0..LOOK_AHEAD {
        let Some(at) = index else { break };
        let instruction = &code.instructions[at];
        if instruction.rflags_read() & unset != 0 {
            break;
        }
        unset &= !instruction.rflags_modified();
        if unset == 0 || instruction.is_call_near() || instruction.is_call_near_indirect() {
            return false;
        }
        index = match instruction.flow_control() {
            FlowControl::Next => code.following(at),
            FlowControl::UnconditionalBranch => {
                Code::direct_target(instruction).and_then(|to| code.index_of(to))
            }
            _ => None,
        };
    }
    true
}
