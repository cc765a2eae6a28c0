"""The optimiser's passes, one to a file."""
