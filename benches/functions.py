"""Measures `generate --function`: the papers' experiments, hard branches, speed, and real code."""

from harness import main
from unit_tests.fuzzer import hard, speed
from unit_tests.libraries import libraries
from unit_tests.mcdc import mcdc
from unit_tests.papers import classic_paths, zhu

if __name__ == "__main__":
    cases = {"zhu": zhu, "paths": classic_paths, "hard": hard, "speed": speed, "real": libraries}
    main(__doc__, {**cases, "mcdc": mcdc})
