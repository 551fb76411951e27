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
            "runs": scale.many_runs,
        },
    )
