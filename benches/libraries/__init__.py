"""Real libraries, for `generate --api`."""
