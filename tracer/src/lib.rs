//! Reads an x86-64 binary, runs it with probes inside, and writes and reads its traces.
