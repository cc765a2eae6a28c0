"""What a front end adds to a program that is to be checked, for the `cpu` target to expand.

The IR gets calls of the functions below. `frame` is a position in `Source.frames`, or `HIDDEN`.
An address comes as `data`, the result of comparing it with null, so that the analysis of written
arguments does not take the call for a write.

AT(frame, use)                   stands before a load, a store or a call, with a `Use`
INDEX + kinds (frame, data, index, extent, ...)
                                 an index, with a letter for each axis: `s` signed, `u` unsigned,
                                 and `x` for one that is sliced
LOCAL, SHARED (frame, data, bytes)
                                 an array is made
RAISE(frame, error)              the thread ends with this one of `Source.errors`
SPIN(frame)                      is in a loop that may be waiting for another thread
IDLE, BUSY (frame)               is in such a loop that changes nothing, and follows it
"""

from enum import IntEnum
from typing import NotRequired, TypedDict

PREFIX = "cubinet.check."
AT, INDEX, LOCAL, SHARED, RAISE = (
    PREFIX + name for name in ("at", "index.", "local", "shared", "raise")
)
SPIN, IDLE, BUSY = (PREFIX + name for name in ("spin", "idle", "busy"))
HIDDEN = -1  # code of the front end's own, which counts as the statement that has called it


class Use(IntEnum):
    """From UPDATES on they are atomic. native/check/accesses.c has those, by the same numbers."""

    PLAIN = 0
    POLLS = 1  # a load that passes the caches, by which a thread may wait for an atomic
    MOVES = 3  # a store of another element of the same array, which may be the very same one
    UPDATES = 4
    FETCHES = 5
    DRAWS = 6
    EXCHANGES = 7


class Frame(TypedDict):
    """One statement."""

    places: list[tuple[str, int, str, str]]  # file, line, function and text; inlined ones first
    meant: list[str]  # the findings that its comments excuse, and "polls" for `Use.POLLS`
    array: NotRequired[str]  # the name of the array that it uses or makes
    shape: NotRequired[list[int]]  # of one that it makes; [0] is dynamic shared memory
    itemsize: NotRequired[int]


class Source(TypedDict):
    """`Program.sites`. The run time's messages/findings.py reads it, with `sites` added."""

    kernel: str
    arguments: list[str]
    meant: list[str]  # in all of the kernel
    frames: list[Frame]
    errors: list[str]
    sites: NotRequired[list[tuple[int, int]]]  # for each, its caller's site and its frame
