"""Make one wide load or store of the neighbouring elements of joined threads.

    %a = load float, float* %p                %both = load <2 x float>, <2 x float>* %p, align 8
    %b = load float, float* (%p + 4)   -->    %a = extractelement <2 x float> %both, i32 0
                                              %b = extractelement <2 x float> %both, i32 1

It reads and writes no byte that the code did not. That the address is aligned follows from
conditions, which it returns for the launcher to check.
"""

import math
from collections.abc import Iterable, Iterator

from ..._ir import editing, types
from ..._ir.module import Instruction, Value
from ..._ir.parser import code
from ..._ir.polynomials import Polynomial
from ..._model.manifest import Condition
from .body import Access, Body

WIDEST = 16  # bytes
_NUMBERS = ("i8", "i16", "i32", "i64", "float", "double")


def widen(body: Body) -> list[Condition]:
    """Rewrite the entry in place."""
    fresh, conditions = editing.namer(body.function), []
    new: dict[int, list[Instruction]] = {}  # by the `id` of what they replace
    for run in _runs(body):
        offsets = [each.address.get((), 0) for each in run]
        for start, size, needs in chunks(body, run[0], run[0].address, offsets):
            members = [a for a, at in zip(run, offsets, strict=True) if start <= at < start + size]
            write = _load if run[0].kind == "load" else _store
            new |= {id(each.at): [] for each in members} | write(members, start, size, fresh)
            conditions += needs
    for block in body.function.blocks.values():
        block[:] = [each for at in block for each in new.get(id(at), [at])]
    return strictest(conditions)


def chunks(
    body: Body, like: Access, address: Polynomial, offsets: Iterable[int]
) -> Iterator[tuple[int, int, list[Condition]]]:
    """The start, size and conditions of each wide access that some of the elements fill.

    They lie at `address`, with each of `offsets` in place of its constant.
    """
    left, size = set(offsets), WIDEST
    while size > like.size and like.type in _NUMBERS and like.kind != "atomic":
        needs = _alignment(body, address, size)
        for start in sorted(left) if needs is not None else ():
            covered = set(range(start, start + size, like.size))
            if start % size == 0 and covered <= left:
                left -= covered
                yield start, size, needs or []
        size //= 2


def strictest(conditions: Iterable[Condition]) -> list[Condition]:
    """Without repeats, and without an alignment or a multiple that another implies."""
    kept: dict[str, Condition] = {}
    for each in conditions:
        size = {"aligned": "bytes", "multiple": "value"}.get(each["kind"], "")
        key = str(sorted(item for item in each.items() if item[0] != size))
        kept[key] = max(
            kept.get(key, each), each, key=lambda c: c.get("bytes") or c.get("value", 0)
        )
    return list(kept.values())


def _alignment(body: Body, address: Polynomial, size: int) -> list[Condition] | None:
    """What makes an address, less its constant, a multiple of `size`. None if nothing can."""
    choices: dict[str, Condition] = {}  # the later, the likelier to hold
    for argument in body.arguments:
        if argument.type["kind"] in ("int", "uint"):
            choices[argument.parts("value")[0].name] = {"kind": "multiple", "place": argument.place}
    for argument in body.arguments:
        if argument.is_array:
            extents = list(enumerate(argument.parts("extent")))
            for axis, extent in extents[:: -1 if argument.type["layout"] == "F" else 1]:
                choices[extent.name] = {"kind": "multiple", "place": argument.place, "axis": axis}
            choices[argument.data] = {"kind": "aligned", "place": argument.place}
    needs: list[Condition] = []
    for term, coefficient in address.items():
        if term and (missing := size // math.gcd(size, coefficient)) > 1:
            if not (fitting := [choices[name] for name in choices if name in term]):
                return None
            aligned = fitting[-1]["kind"] == "aligned"
            needs.append(
                {**fitting[-1], "bytes": size} if aligned else {**fitting[-1], "value": missing}
            )
    return needs


def _runs(body: Body) -> Iterator[list[Access]]:
    """Accesses at constant distances, which can be moved together past all that lies between."""
    runs: dict[object, list[Access]] = {}
    for access in body.accesses:
        base = frozenset(item for item in access.address.items() if item[0])
        own = access.block, access.kind, access.type, base
        for key, run in list(runs.items()):
            if key == own:
                # Stores that overlap would have to keep their order.
                distances = (access.address.get((), 0) - a.address.get((), 0) for a in run)
                ends = access.kind != "load" and any(abs(d) < access.size for d in distances)
            else:
                writes = {access.kind, run[0].kind} != {"load"}
                ends = access.block != run[0].block or (writes and body.may_alias(access, run[0]))
            if ends:
                yield runs.pop(key)
        if access.address.get((), 0) % access.size == 0:
            runs.setdefault(own, []).append(access)
        elif own in runs:
            yield runs.pop(own)
    yield from runs.values()


def _shape(like: Access, size: int) -> tuple[str, str, int]:
    """The wide type, and the type and number of its words. Narrow elements are packed in words."""
    word = like.type if like.size >= 4 else f"i{8 * min(size, 4)}"
    count = size // types.layout(word, {})[0]
    return f"<{count} x {word}>" if count > 1 else word, word, count


def _address(near: Access, start: int, kind: str, fresh: editing.Namer) -> list[Instruction]:
    moved, steps = fresh(), (start - near.address.get((), 0)) // near.size
    return code(
        f"{moved} = getelementptr {near.type}, {near.pointer}, i64 {steps}",
        f"{fresh()} = bitcast {near.pointer.type} {moved} to "
        + types.pointer_like(near.pointer.type, kind),
    )


def _load(
    members: list[Access], start: int, size: int, fresh: editing.Namer
) -> dict[int, list[Instruction]]:
    """It takes the place of the first of them."""
    kind, word, count = _shape(members[0], size)
    made, whole = _address(members[0], start, kind, fresh), fresh()
    made += code(f"{whole} = load {kind}, {made[-1].value}, align {size}")
    for each in members:
        index, byte = divmod(each.address.get((), 0) - start, size // count)
        part = whole
        if count > 1:
            made += code(f"{(part := fresh())} = extractelement {kind} {whole}, i32 {index}")
        if word == each.type:
            made += code(f"{each.at.result} = bitcast {word} {part} to {word}")
        else:
            made += code(
                f"{(low := fresh())} = lshr {word} {part}, {8 * byte}",
                f"{each.at.result} = trunc {word} {low} to {each.type}",
            )
    return {id(members[0].at): [at._replace(metadata=_place(members[0])) for at in made]}


def _store(
    members: list[Access], start: int, size: int, fresh: editing.Namer
) -> dict[int, list[Instruction]]:
    """It takes the place of the last of them."""
    kind, word, count = _shape(members[0], size)
    made, words = list[Instruction](), ["0"] * count
    for each in members:
        index, byte = divmod(each.address.get((), 0) - start, size // count)
        value = each.at.operands[0]
        if word != each.type:
            made += code(
                f"{(wide := fresh())} = zext {value} to {word}",
                f"{(moved := fresh())} = shl {word} {wide}, {8 * byte}",
                f"{fresh()} = or {word} {words[index]}, {moved}",
            )
            value = made[-1].value
        words[index] = value.name
    whole = Value(kind, "undef" if count > 1 else words[0])
    for index in range(count if count > 1 else 0):
        made += code(f"{fresh()} = insertelement {whole}, {word} {words[index]}, i32 {index}")
        whole = made[-1].value
    made += _address(members[-1], start, kind, fresh)
    made += code(f"store {whole}, {made[-1].value}, align {size}")
    return {id(members[-1].at): [at._replace(metadata=_place(members[-1])) for at in made]}


def _place(access: Access) -> tuple[tuple[str, str], ...]:
    return tuple(pair for pair in access.at.metadata if pair[0] == "!dbg")
