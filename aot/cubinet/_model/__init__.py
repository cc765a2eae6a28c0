"""The plain values that pass between the stages, and the settings that they start from."""
