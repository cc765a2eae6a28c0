"""What an operator does under `torch.autocast`: cast its inputs to the dtypes of one signature.

That is the first signature whose first floating-point input has the wanted dtype, so weights that
a kernel takes in float32 beside data in float16 stay so. As PyTorch's own rules do, this leaves
float64 alone, and also the tensors that the kernel writes.
"""

from functools import partial
from typing import Any

import torch

from .torch_schema import Schema, float_types

_KEYS = {"cpu": "AutocastCPU", "cuda": "AutocastCUDA"}
_ELIGIBLE = torch.float16, torch.bfloat16, torch.float32


class Rule:
    def __init__(self, schema: Schema, wanted: Any) -> None:
        self._schema, self._wanted = schema, wanted
        columns = {at: float_types(each.parameter) for at, each in enumerate(schema.arguments)}
        # For each signature, the dtype of each floating-point array among the arguments.
        rows = [
            {at: getattr(torch, name) for at, name in zip(columns, names, strict=True) if name}
            for names in zip(*columns.values(), strict=True)
        ]
        self.rows = [row for row in rows if row]

    def register(self, library: Any, name: str, op: Any) -> None:
        for device, key in _KEYS.items():
            keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
            library.impl(name, partial(self._call, op, device, keys), key)

    def _call(self, op: Any, device: str, keys: Any, *args: Any) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(keys):
            given = {
                at: each.dtype
                for at, each in enumerate(args)
                if isinstance(each, torch.Tensor) and each.is_floating_point()
            }
            row = self._choose(given, torch.get_autocast_dtype(device))
            return op(*(each.to(row[at]) if at in row else each for at, each in enumerate(args)))

    def _choose(self, given: dict[int, Any], lower: Any) -> dict[int, Any]:
        """The dtype for each of the given floating-point tensors, or nothing."""
        kept = {
            at: dtype
            for at, dtype in given.items()
            if dtype not in _ELIGIBLE or self._schema.arguments[at].parameter.written
        }
        rows = [
            {at: row[at] for at in given}
            for row in self.rows
            if given and given.keys() <= row.keys() and kept.items() <= row.items()
        ]
        wanted = lower if self._wanted is True else self._wanted
        suited = [row for row in rows if _leading(row) == wanted]
        if not suited and given not in rows:
            order = torch.float32, lower
            suited = [row for dtype in order for row in rows if _leading(row) == dtype]
        return suited[0] if suited and given not in suited else {}


def _leading(row: dict[int, Any]) -> Any:
    return next(iter(row.values()))


def rule(kernel: str, schema: Schema, wanted: Any) -> Rule | None:
    """`wanted` is the option `autocast` of torch_op."""
    if not isinstance(wanted, bool | torch.dtype | None):
        raise TypeError(f"`autocast` takes None, True, False or a torch.dtype, not {wanted!r}.")
    made = Rule(schema, wanted)
    if isinstance(wanted, torch.dtype) and wanted not in map(_leading, made.rows):
        raise ValueError(f"`autocast` is {wanted}, but {kernel}() has no signature for that.")
    return made if made.rows and wanted is not False else None
