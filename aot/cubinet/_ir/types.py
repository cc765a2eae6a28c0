"""Types are strings in LLVM's spelling. These functions take them apart and measure them."""

from collections.abc import Mapping

from . import tokens

Named = Mapping[str, str]  # a module's named types: "%pair" -> "{i32, i32}"

_SCALAR_SIZES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "fp128": 16}


def is_pointer(kind: str) -> bool:
    return kind.endswith("*") or kind.startswith("ptr")


def is_aggregate(kind: str) -> bool:
    return kind.startswith(("{", "[", "<{", "%")) and not is_pointer(kind)


def zero(kind: str) -> str:
    """The constant of this type whose bits are all clear."""
    if is_pointer(kind):
        return "null"
    return "0" if width(kind) else "0.0" if kind in ("float", "double") else "zeroinitializer"


def width(kind: str) -> int | None:
    """The bits of an integer type, and None for any other."""
    return int(kind[1:]) if kind[0] == "i" and kind[1:].isdigit() else None


def pointer_like(pointer: str, pointee: str) -> str:
    """A pointer to `pointee`, in the dialect and the address space of `pointer`."""
    if not pointer.endswith("*"):
        return pointer
    space = pointer[:-1].rpartition(" ")[2]
    return (
        f"{pointee} {space}*"
        if space.startswith("addrspace(") and space[-1] == ")"
        else f"{pointee}*"
    )


def members(kind: str, named: Named) -> tuple[list[str], int]:
    """The members of a structure and 1, or the one element of an array or vector and its count."""
    kind = named.get(kind, kind)
    parts = tokens.split(kind[2:-2] if kind.startswith("<{") else kind[1:-1])
    repeated = bool(parts) and parts[0][0].isdigit()
    return [part[-1] for part in parts], int(parts[0][0]) if repeated else 1


def member(kind: str, index: int, named: Named) -> str:
    found, _ = members(kind, named)
    return found[index if len(found) > 1 else 0]


def layout(kind: str, named: Named) -> tuple[int, int]:
    """Size and alignment in bytes, which are the same on GPUs and on 64-bit processors."""
    kind = named.get(kind, kind)
    if is_pointer(kind):
        return 8, 8
    if size := _SCALAR_SIZES.get(kind) or _power_of_two(((width(kind) or 0) + 7) // 8):
        return size, min(size, 16)
    found, count = members(kind, named)
    packed, end, widest = kind.startswith("<{"), 0, 1
    for size, alignment in (layout(each, named) for each in found):
        alignment = 1 if packed else alignment
        end, widest = end + -end % alignment + size, max(widest, alignment)
    size = (end + -end % widest) * count
    return (_power_of_two(size),) * 2 if kind[0] == "<" and not packed else (size, widest)


def offset(structure: str, index: int, named: Named) -> int:
    """Where a member of a structure starts, in bytes."""
    packed, end = named.get(structure, structure).startswith("<{"), 0
    for each in members(structure, named)[0][: index + 1]:
        size, alignment = layout(each, named)
        start = end if packed else end + -end % alignment
        end = start + size
    return start


def _power_of_two(least: int) -> int:
    return least and 1 << (least - 1).bit_length()
