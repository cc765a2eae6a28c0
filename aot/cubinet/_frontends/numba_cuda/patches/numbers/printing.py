"""`print` of any number of values. CUDA's `printf` takes 32, and prints rubbish for the rest."""

from typing import Any

from numba.cuda import cgutils, nvvmutils, printimpl, types

from .tables import lower

_MOST_VALUES = 32


def install() -> None:
    lower(print, types.VarArg(types.Any), code=_print)


def _print(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    items = [
        printimpl.print_item(kind, context, builder, value)
        for kind, value in zip(sig.args, args, strict=True)
    ]
    values = [value for _, own in items for value in own]
    # The author's strings are values, so each % starts the field of one value.
    text, *fields = (" ".join(form for form, _ in items) + "\n").split("%")
    for start in range(0, max(len(values), 1), _MOST_VALUES):
        part = slice(start, start + _MOST_VALUES)
        form = context.insert_string_const_addrspace(builder, "%".join([text, *fields[part]]))
        packed = cgutils.make_anonymous_struct(builder, values[part])
        address = builder.bitcast(cgutils.alloca_once_value(builder, packed), printimpl.voidptr)
        builder.call(nvvmutils.declare_vprint(builder.module), (form, address))
        text = ""
    return context.get_dummy_value()
