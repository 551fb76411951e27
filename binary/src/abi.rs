//! The System V calling convention.

use iced_x86::Register::{self, R8, R9, RCX, RDI, RDX, RSI};

/// The registers of the integer arguments, in order.
pub const ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];
