"""What `generate --against` finds between two builds, and what it proves."""
