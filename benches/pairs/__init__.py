"""The cases of the data-flow benchmark."""
