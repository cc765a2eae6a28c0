"""Holds the extension's place in the graph of imports. Where that is built, Python prefers it."""

raise ImportError(f"The compiled extension {__name__} is missing.", name=__name__)
