"""Mutation testing on machine code: which test of a suite finds which fault."""

from faults.matrix import Matrix, Mutant, build_matrix, trials
from faults.patches import FAULT_KINDS

__all__ = ["FAULT_KINDS", "Matrix", "Mutant", "build_matrix", "trials"]
