"""The one error that a build reports to its author, without a traceback."""


class BuildError(Exception):
    """A mistake in the project or its environment. The text says where, and what to do."""
