//! Finds inputs that reach a program's or a function's targets, or proves that none can.
