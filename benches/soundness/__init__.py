"""Checks verdicts against brute force, on random functions whose inputs can all be tried."""
