"""The benchmarks of `generate --function`."""
