import enum
from typing import NamedTuple

OFFSET = 0


class Mode(enum.IntEnum):
    PLAIN = 1
    DOUBLE = 2


class Point(NamedTuple):
    x: float
    y: int
