"""An array of any layout that is in fact contiguous: its strides follow from its extents."""

from ..._model.manifest import Condition
from ..arguments import Argument
from ..code import Code, Edits, copy, derived


def assume_contiguous(code: Code, arguments: list[Argument], edits: Edits) -> list[Condition]:
    arrays = [each for each in arguments if each.type.get("layout") == "A" and each.type["ndim"]]
    prologue = edits.prologues.setdefault(code.entry, [])
    for array in arrays:
        step = str(array.type["item"]["size"])
        for (_, extent), (_, stride) in reversed(
            list(zip(array.parts("extent"), array.parts("stride"), strict=True))
        ):
            edits.replace_parameter(code.entry, stride, derived(stride, "unused"))
            prologue.append(copy(stride, "i64", step))
            step = derived(stride, "outer")
            prologue.append(f"{step} = mul nsw i64 {stride}, {extent}")
    return [array.condition("contiguous") for array in arrays]
