"""The wording of a launch that is refused or raises. C imports each file at its first need."""
