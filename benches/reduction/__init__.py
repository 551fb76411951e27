"""The parts of the benchmark of `mine`."""
