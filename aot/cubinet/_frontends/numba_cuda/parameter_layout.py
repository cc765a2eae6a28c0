"""The parameters into which numba-cuda flattens arguments. Others read them in the manifest."""

from collections.abc import Iterator
from typing import Any

from ..._model.manifest import Parameter, Place, Type
from ..._model.offsets import lay_out
from ..._support.errors import BuildError

MAX_PARAMETER_BYTES = 32764
_ADDRESS = 8


def parameters(arguments: list[Type]) -> list[Parameter]:
    flat = [part for index, kind in enumerate(arguments) for part in _flatten(kind, [index])]
    for parameter, (offset, _) in zip(flat, lay_out(p["size"] for p in flat), strict=True):
        parameter["offset"] = offset
    if flat and (total := flat[-1]["offset"] + flat[-1]["size"]) > MAX_PARAMETER_BYTES:
        raise BuildError(
            f"its parameters take {total:,} bytes, and CUDA allows {MAX_PARAMETER_BYTES:,}."
        )
    return flat


def _flatten(kind: Type, place: Place) -> Iterator[Parameter]:
    def part(name: Any, size: int = _ADDRESS) -> Parameter:
        return {"place": place, "part": name, "offset": 0, "size": size}

    match kind["kind"]:
        case "array":
            yield from map(part, ("zero", "zero", "count", "itemsize", "data"))
            for name in ("extent", "stride"):
                for axis in range(kind["ndim"]):
                    yield {**part(name), "axis": axis}
        case "tuple":
            for index, item in enumerate(kind["items"]):
                yield from _flatten(item, [*place, index])
        case "enum":
            yield from _flatten(kind["item"], place)
        case "optional":
            yield from _flatten(kind["item"], place)
            yield part("present", 1)
        case "complex":
            yield from (part(half, kind["size"] // 2) for half in ("real", "imag"))
        case "record" | "pointer":
            yield part("value")
        case "none":
            yield part("zero")
        case "omitted":
            pass
        case _:
            yield part("value", kind["size"])
