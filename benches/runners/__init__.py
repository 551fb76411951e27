"""Real projects under their own test runners."""
