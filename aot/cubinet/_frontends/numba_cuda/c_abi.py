"""Give an exported device function the calling convention of CUDA C++."""

from typing import Any

from llvmlite import ir

from ..._header import check_function
from ..._model.manifest import Type
from ..._support.errors import BuildError
from .type_descriptions import describe


def check(name: str, arguments: list[Type], returns: Type) -> None:
    try:
        check_function(name, arguments, returns)
    except ValueError as error:
        raise BuildError(str(error)) from None


def wrap(result: Any, function: ir.Function) -> ir.Function:
    """Add a function that returns the value, where Numba's returns a status and stores the value.

    Numba's own C convention widens a negative int8 or int16 with zeros, returns a null pointer
    for None, and leaves a function that raises with no end. Here such a function returns zero.
    """
    slot, *arguments = function.ftype.args
    returns = describe(result.signature.return_type)
    value_type = ir.VoidType() if returns["kind"] == "none" else slot.pointee
    wrapper = ir.Function(
        function.module, ir.FunctionType(value_type, arguments), f"{function.name}.c"
    )
    number = returns["item"] if returns["kind"] == "enum" else returns
    if number["kind"] in ("int", "uint", "bool") and number["size"] < 4:
        wrapper.return_value.add_attribute("signext" if number["kind"] == "int" else "zeroext")
    function.linkage = "internal"
    builder = ir.IRBuilder(wrapper.append_basic_block("entry"))
    value = builder.alloca(slot.pointee)
    builder.store(ir.Constant(slot.pointee, None), value)
    builder.call(function, [value, *wrapper.args])
    if returns["kind"] == "none":
        builder.ret_void()
    else:
        builder.ret(builder.load(value))
    return wrapper
