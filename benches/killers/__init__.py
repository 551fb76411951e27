"""Whether the tests that are kept or generated to kill mutants do find faults."""
