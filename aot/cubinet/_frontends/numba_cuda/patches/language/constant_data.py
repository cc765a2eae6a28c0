"""Declare each captured array by its content, and keep its bytes out of Numba's IR.

Numba writes an array out at every use, with a Python object for each byte, and always into the 64
KB of constant memory. `_ir.tables` defines those declared here, once each and where they fit.
"""

import hashlib
from typing import Any

import numpy as np
from llvmlite import ir
from numba.cuda import cgutils, types
from numba.cuda.descriptor import cuda_target
from numba.cuda.target import CUDATargetContext

from ....._ir.tables import CONSTANT, CONSTANT_BYTES
from ....._model.program import TABLE_PREFIX
from .alignment import alignment_of

contents: dict[str, bytes] = {}  # by symbol


def install() -> None:
    CUDATargetContext.make_constant_array = _array
    constants = cuda_target.target_context._get_constants
    constants.versions[:] = (each for each in constants.versions if each[0] != (types.Record,))
    constants.append(_record, (types.Record,))


def _array(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    if min(array.strides, default=0) < 0 or not (array.flags.forc):
        array = np.ascontiguousarray(array)
    result = context.make_array(kind)(context, builder)
    # Numba rounds the size of an item up, even that of a record with a large array in it.
    rounded = 1 << (array.itemsize - 1).bit_length()
    align = rounded if rounded <= 256 else max(16, alignment_of(kind.dtype))
    context.populate_array(
        result,
        data=builder.bitcast(_address(builder, array.tobytes("A"), align), result.data.type),
        shape=[context.get_constant(types.intp, each) for each in array.shape],
        strides=[context.get_constant(types.intp, each) for each in array.strides],
        itemsize=context.get_constant(types.intp, array.itemsize),
        meminfo=None,
    )
    return result._getvalue()


def _record(context: Any, builder: Any, kind: Any, record: Any) -> Any:
    address = _address(builder, record.tobytes(), alignment_of(kind))
    return builder.bitcast(address, context.get_value_type(kind))


def _address(builder: Any, data: bytes, align: int) -> Any:
    if len(data) > CONSTANT_BYTES:
        data += bytes(-len(data) % 8)
    name = TABLE_PREFIX + hashlib.sha256(data).hexdigest()
    contents.setdefault(name, data)
    variable = builder.module.globals.get(name)
    if variable is None:
        kind = ir.ArrayType(ir.IntType(8), len(data))
        variable = cgutils.add_global_variable(builder.module, kind, name, addrspace=CONSTANT)
        variable.global_constant = True
    variable.align = max(align, variable.align or 1)
    return builder.addrspacecast(variable, ir.IntType(8).as_pointer(), "generic")
