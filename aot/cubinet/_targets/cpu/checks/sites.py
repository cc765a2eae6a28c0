"""Number the *sites* of a kernel: each statement, once for every chain of calls that reaches it.

A function is passed the site of the statement that calls it, and its own follow that number. So
one small integer stands for a whole chain, and costs an addition at most.

    kernel     1  load_tile(a_tile, ...)       3  load_tile(b_tile, ...)       5  out[i] = ...
    load_tile     2  tile[y, x] = ...             4  tile[y, x] = ...
"""

import json
import struct
from collections import Counter
from collections.abc import Iterator

from ...._ir import cfg
from ...._ir.module import Function, Instruction, Module
from ...._model import checks
from ...._model.checks import HIDDEN, Source
from ...._support.errors import BuildError
from ..source import KERNEL

MAX_SITES = 1 << 15
MARKS = f"@{checks.PREFIX}"
_FLAGS = {"race": 1, "barrier": 2, "raise": 4, "unwritten": 8, "polls": 16}  # as in state.h
_GLOBAL_CROWDS, _SHARED_CROWDS = 32, 64
_ALL_LANES = ("-1", str(2**32 - 1))
_NOWHERE = -1

Key = tuple[int, str]  # a frame, and the function that it calls or ""


def marked(block: list[Instruction]) -> Iterator[tuple[Instruction, int, int | None]]:
    """Each instruction but the `AT` marks, with its frame, and its `Use` if it has a mark."""
    frame, use = HIDDEN, None
    for at in block:
        if at.callee == f"@{checks.AT}":
            frame, use = (int(each.name) for each in at.operands)
        elif at.callee.startswith(MARKS):
            yield at, int(at.operands[0].name), None
        else:
            yield at, frame, use
            frame, use = HIDDEN, None


def is_fence(at: Instruction) -> bool:
    return at.callee.startswith("@nvvm.membar.") or at.opcode == "fence"


class Sites:
    def __init__(self, module: Module, source: Source) -> None:
        self._source = source
        self._crowds = max(_crowds_for(at) for _, at in module.instructions())
        marks = [name for name in module.symbols if name.startswith(MARKS)]
        self.functions = module.users_of(marks) | {KERNEL}  # all but the kernel take a site
        self._keys = {
            f.name: self._keys_of(f) for f in module.functions if f.name in self.functions
        }
        callees = {name: [key[1] for key in keys if key[1]] for name, keys in self._keys.items()}
        # Those that call each other have one range of numbers each, so a chain ends with them.
        roots = [KERNEL, *(n for n in callees if n in cfg.reachable(callees, callees[n]))]
        while self._lay_out(roots) > MAX_SITES:
            calls = Counter(callee for each in callees.values() for callee in each)
            savings = {n: (calls[n] - 1) * self._sizes[n] for n in self._sizes if n not in roots}
            if not any(savings.values()):
                raise BuildError(f"it has over {MAX_SITES} statements to check, which is the limit")
            roots.append(max(savings, key=savings.__getitem__))

    def of(self, function: str, frame: int, callee: str = "") -> tuple[bool, int]:
        """Whether a site counts from that of the function's caller, and the number to add."""
        if callee in self._roots:
            return False, self._roots[callee]
        return function != KERNEL, self._offsets[function].get((frame, callee), 0)

    def table(self) -> bytes:
        """The checker's `Sites`."""
        sites = [(_NOWHERE, HIDDEN)] * self._count
        flags = bytearray([_flags(self._source["meant"])] * self._count)
        pending = list(self._roots.items())
        while pending:
            function, base = pending.pop()
            for (frame, callee), offset in self._offsets[function].items():
                sites[base + offset] = base, frame
                meant = self._source["frames"][frame]["meant"] if frame != HIDDEN else []
                flags[base + offset] = flags[base] | _flags(meant)
                if callee:
                    pending.append((callee, base + offset))
        flags[0] |= self._crowds
        text = json.dumps(self._source | {"sites": sites}, separators=(",", ":"))
        return struct.pack("<I", self._count) + flags + text.encode() + b"\0"

    def _keys_of(self, function: Function) -> list[Key]:
        keys = (
            (frame, at.callee if at.callee in self.functions and use in (None, 0) else "")
            for block in function.blocks.values()
            for at, frame, use in marked(block)
        )
        # A function that calls itself passes its own caller on.
        return [k for k in dict.fromkeys(keys) if k != (HIDDEN, "") and k[1] != function.name]

    def _lay_out(self, roots: list[str]) -> int:
        self._sizes: dict[str, int] = {}
        self._offsets: dict[str, dict[Key, int]] = {}
        self._roots = dict.fromkeys(roots, 0)
        self._count = 0
        for root in self._roots:
            self._roots[root] = self._count
            self._count += 1 + self._size(root)
        return self._count

    def _size(self, function: str) -> int:
        if function not in self._sizes:
            offsets, size = {}, 0
            for frame, callee in self._keys[function]:
                inner = self._size(callee) if callee and callee not in self._roots else 0
                if callee not in self._roots and (frame != HIDDEN or inner):
                    offsets[frame, callee] = size + 1
                    size += 1 + inner
            self._offsets[function], self._sizes[function] = offsets, size
        return self._sizes[function]


def _crowds_for(at: Instruction) -> int:
    """Where two of an element's readers are too few to remember, in a kernel that has this.

    Listing them all is slow in shared memory, which a grid's fence is seldom meant for.
    """
    is_partial = at.callee == "@nvvm.bar.warp.sync" and at.operands[0].name not in _ALL_LANES
    if is_partial or at.callee == "@nvvm.membar.cta":
        return _GLOBAL_CROWDS | _SHARED_CROWDS
    return _GLOBAL_CROWDS if is_fence(at) else 0


def _flags(meant: list[str]) -> int:
    return sum(flag for name, flag in _FLAGS.items() if name in meant)
