//! The reads and writes of variables and their def-use pairs, from DWARF and machine code.

pub(crate) mod access;
pub(crate) mod keys;
pub(crate) mod pairs;
