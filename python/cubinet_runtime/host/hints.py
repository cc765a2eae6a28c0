"""Say in which direction a host array has to be copied for a launch. elements.py reads these."""

from typing import Any


class InOut:
    """Copied to the GPU, and back if the kernel may write it, as without a hint."""

    __cubinet_hint__ = "inout"

    def __init__(self, value: Any) -> None:
        self.value = value


class Out(InOut):
    """For results. It is copied in as well, so elements that the kernel skips keep their values."""


class In(InOut):
    """Copied to the GPU, and never back."""

    __cubinet_hint__ = "in"
