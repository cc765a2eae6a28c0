"""The entry points that setuptools and hatchling load.

Every build in an environment with cubinet loads them, so they are outside the `cubinet` package,
and import it only for a project that uses it.
"""
