"""Programs and test suites to run under `trace`."""
