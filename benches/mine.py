#!/usr/bin/env python3
"""Measures `mine`: the faults its suites find beside afl-cmin's, its folding, and its scale."""

from harness import main
from reduction import folding, quality, scale

if __name__ == "__main__":
    main(
        __doc__,
        {
            "gzip": lambda: quality.measure("gzip"),
            "cflow": lambda: quality.measure("cflow"),
            "folding": folding.measure,
            "events": scale.long_traces,
            "runs": lambda: scale.many_runs([1_000, 10_000]),
            "most-runs": lambda: scale.many_runs([10_000, 100_000]),
        },
    )
