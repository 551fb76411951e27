"""Compares the coverage that `trace -r` reports with llvm-cov's, and with other peers."""
