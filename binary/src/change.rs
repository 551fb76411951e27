//! A fault as a change of machine code.

use iced_x86::Instruction;

use crate::address::FileAddress;

/// Other code for a few instructions of one function. No flag is live at either of its ends.
#[derive(Clone, Debug)]
pub struct Change {
    pub at: FileAddress,
    /// Whether it runs between the instruction at `at` and the next, and not in its place. A jump
    /// to the next one skips it then.
    pub is_behind: bool,
    /// What runs in its place without the fault, unless that is more than a few instructions in a
    /// row. It has no call.
    pub original: Option<Vec<Instruction>>,
    /// It has no call, and its jumps lead to instructions of the function.
    pub code: Vec<Instruction>,
    /// Where both go on, unless they jump.
    pub resume: FileAddress,
}
