//! Symbolic execution of x86-64 machine code, with an embedded solver.
