"""What all benchmarks stand on: programs, timing, gcov, and tables."""

from harness.cases import main
from harness.gcov import Gcov
from harness.programs import REPOSITORY, command, confined, program, redundant_suite, scratch
from harness.suite import Test, read_rows, read_suite
from harness.table import print_table
from harness.timing import Contender, Usage, in_turns, measure

__all__ = [
    "REPOSITORY",
    "Contender",
    "Gcov",
    "Test",
    "Usage",
    "command",
    "confined",
    "in_turns",
    "main",
    "measure",
    "print_table",
    "program",
    "read_rows",
    "read_suite",
    "redundant_suite",
    "scratch",
]
