"""Read from a running frame's bytecode what Python tells no object about its use."""

import dis
import functools
from types import CodeType, FrameType


def instruction(frame: FrameType) -> dis.Instruction:
    return _instructions(frame.f_code)[_index(frame)]


def handles_exceptions(frame: FrameType) -> bool:
    """Whether the frame is inside a `try` or `with` block."""
    entries = dis.Bytecode(frame.f_code).exception_entries  # type: ignore[attr-defined]
    return any(entry.start <= frame.f_lasti < entry.end for entry in entries)


def tests_result_for_none(frame: FrameType) -> bool:
    """Whether the value being computed meets `is None`: at once, under a name, or when returned."""
    code, following = _instructions(frame.f_code), _index(frame) + 1
    if following >= len(code):
        return False
    if code[following].opname == "COPY":  # (name := value)
        return _is_none_test(code, following + 2)
    if code[following].opname == "RETURN_VALUE":
        return frame.f_back is not None and tests_result_for_none(frame.f_back)
    if code[following].opname.startswith("STORE_"):
        name = code[following].argval
        return (name[0] if isinstance(name, tuple) else name) in _tested_names(frame.f_code)
    return _is_none_test(code, following)


def _is_none_test(code: list[dis.Instruction], index: int) -> bool:
    first, second = [*code[index : index + 2], code[-1], code[-1]][:2]
    return first.opname.endswith("_NONE") or (
        first.opname == "LOAD_CONST" and first.argval is None and second.opname == "IS_OP"
    )


@functools.cache
def _tested_names(code: CodeType) -> frozenset[object]:
    listed = _instructions(code)
    own = {
        item.argval[-1] if isinstance(item.argval, tuple) else item.argval
        for index, item in enumerate(listed)
        if "LOAD_" in item.opname and item.opname != "LOAD_CONST"
        if _is_none_test(listed, index + 1)
    }
    inner = (_tested_names(item) for item in code.co_consts if isinstance(item, CodeType))
    return frozenset(own.union(*inner))


def _index(frame: FrameType) -> int:
    listed = _instructions(frame.f_code)
    return max(sum(item.offset <= frame.f_lasti for item in listed) - 1, 0)


@functools.cache
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [i for i in dis.get_instructions(code) if i.opname not in ("EXTENDED_ARG", "PRECALL")]
