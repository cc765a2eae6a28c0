"""The part of `cubinet record` that needs Numba.

captures          store a kernel whole, for `--capture`
entries           say which entry of pyproject.toml would build a kernel
births, locators  find the name or the factory that leads to it
log               carries all that to the session
trial             follows the locators afterwards, as a build would
"""
