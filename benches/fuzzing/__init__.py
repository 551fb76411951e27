"""The parts of the whole-program benchmark."""
