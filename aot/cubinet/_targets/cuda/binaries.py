"""Read what compiled code says about itself: its parameters and its use of resources."""

import functools
import io
import re
import struct

from elftools.elf.elffile import ELFFile

from ..._model.manifest import Resources
from ..._model.offsets import lay_out

# Records of a cubin's `.nv.info.<entry>` section.
_SIZED_RECORD = 4
_MAX_THREADS, _PARAMETER, _LARGE_PARAMETER = 0x05, 0x17, 0x45

# The driver supplies these to every module.
_SYSTEM_CALLS = {"vprintf", "malloc", "free", "__assertfail"}


def ptx_parameters(ptx: str, entry: str) -> list[tuple[int, int]]:
    header = re.findall(rf"\.entry {re.escape(entry)}\s*\(([^)]*)\)", ptx)[0]
    widths = re.findall(r"\.param(?: \.align \d+)? \.[a-z]+(\d+)[^,\[]*(?:\[(\d+)\])?", header)
    return lay_out(int(bits) // 8 * int(count or 1) for bits, count in widths)


def ptx_isa(ptx: str) -> list[int]:
    return [int(part) for part in re.findall(r"^\.version (\d+)\.(\d+)", ptx, re.MULTILINE)[0]]


def ptx_unresolved(ptx: str) -> list[str]:
    names = re.findall(r"^\.extern \.func\s+(?:\([^)]*\)\s*)?([\w$]+)", ptx, re.MULTILINE)
    return [name for name in names if name not in _SYSTEM_CALLS]


def cubin_parameters(cubin: bytes, entry: str) -> list[tuple[int, int]]:
    found = {}
    for attribute, value in _attributes(cubin, entry):
        if attribute in (_PARAMETER, _LARGE_PARAMETER):
            _, position, offset, flags = struct.unpack("<IHHI", value)
            found[position] = offset, flags >> 18 if attribute == _PARAMETER else flags & 0xFFFF
    return [found[position] for position in sorted(found)]


def resources(cubin: bytes, log: str, entry: str) -> Resources:
    """From the report of `ptxas -v`, which alone tells spills from other local memory."""

    def amount(pattern: str) -> int:
        match = re.search(pattern, report)
        return int(match[1]) if match else 0

    report = log.partition(f"Compiling entry function '{entry}'")[2].partition("Compiling entry")[0]
    registers = amount(r"Used (\d+) registers")
    bounds = [
        struct.unpack("<III", value)[0]
        for attribute, value in _attributes(cubin, entry)
        if attribute == _MAX_THREADS
    ]
    return {
        "registers": registers,
        "shared": amount(r"(\d+) bytes smem"),
        "local": amount(r"(\d+) bytes cumulative stack") or amount(r"(\d+) bytes stack frame"),
        "spills": sum(map(int, re.findall(r"(\d+) bytes spill stores", report))),
        "max_threads": min([_threads_that_fit(registers), *bounds]),
    }


def _threads_that_fit(registers: int) -> int:
    """A block's warps spread over four files of 16,384 registers, given out 256 at a time."""
    per_warp = max(-(-registers // 8) * 256, 256)
    return min(1024, 16384 // per_warp * 4 * 32)


@functools.lru_cache(maxsize=1)
def _attributes(cubin: bytes, entry: str) -> list[tuple[int, bytes]]:
    data = ELFFile(io.BytesIO(cubin)).get_section_by_name(f".nv.info.{entry}").data()
    records, position = [], 0
    while position < len(data):
        form, attribute, size = struct.unpack_from("<BBH", data, position)
        position += 4
        if form == _SIZED_RECORD:
            records.append((attribute, data[position : position + size]))
            position += size
    return records
