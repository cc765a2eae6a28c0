"""Take any constant expression for the shape of a local or shared array.

Numba wants a literal. So the expression is computed here, also where a caller hands it to a device
function that makes the array. All others stay as they are, with Numba's own arithmetic.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import compiler, cudadecl, cudaimpl, types, vector_types
from numba.cuda.core import ir, ir_utils, typed_passes, untyped_passes

from cubinet_runtime.jit import content_captures
from cubinet_runtime.jit.content_toolchain import from_toolchain

from .evaluation import Evaluator, UnknownError
from .refusals import refusal
from .statements import NAMED, assignments, drop_unused, rewrite_after, variables

_parameters: dict[Any, frozenset[int | str]] = {}


def install() -> None:
    rewrite_after(untyped_passes.ReconstructSSA, _replace_shapes)
    parse_dtype = cudadecl.parse_dtype
    kinds = {each.user_facing_object: each for each in vector_types.vector_types.values()}
    kinds |= {bool: types.boolean, int: types.int64, float: types.float64}
    kinds |= {complex: types.complex128}

    def parse_more(dtype: Any) -> Any:
        return parse_dtype(dtype) or kinds.get(getattr(dtype, "typing_key", None))

    cudadecl.parse_dtype = cudaimpl.parse_dtype = parse_more


def _replace_shapes(state: Any) -> None:
    """Give each call literals for the arguments that end up as a shape or an alignment."""
    plain = Evaluator(state.func_ir)
    typed = Evaluator(state.func_ir, _types_of(state))
    replaced = []
    for block, statement in assignments(state.func_ir):
        call = statement.value
        for key, variable, required in _shape_arguments(call, plain):
            try:
                value = _whole(_first_known(variable, plain, typed))
            except UnknownError:
                if required and not any(each == types.pyobject for each in state.args):
                    raise refusal(
                        "the shape of a local or shared array must be whole numbers that are known "
                        "when the kernel is compiled. Compute it from global numbers, with // for "
                        "division. For a size that varies, take the largest and slice it, or use "
                        "cuda.shared.array(0, dtype) and give the bytes at the launch.",
                        call.loc,
                    ) from None
                continue
            if value is not None and not _is_literal(variable, plain):
                replaced.append((block, statement, key, variable, value))
    for block, statement, key, variable, value in replaced:
        new = block.scope.redefine("$shape", statement.loc)
        constant = ir.Assign(ir.Global("shape", value, statement.loc), new, statement.loc)
        block.body.insert(next(n for n, s in enumerate(block.body) if s is statement), constant)
        call = statement.value
        call.args = [new if n == key else each for n, each in enumerate(call.args)]
        call.kws = [(name, new if name == key else each) for name, each in call.kws]
        _drop_inputs(state.func_ir, variable, plain.computed | typed.computed)
    if replaced:
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)


def _drop_inputs(func_ir: Any, variable: Any, computed: set[str]) -> None:
    """Remove what only the shape needed. A kernel may be unable to compute it."""
    names = {variable.name}
    while names:
        dropped = drop_unused(func_ir, names & computed)
        names = {each.name for node in dropped for each in variables(node)}


def _is_literal(variable: Any, evaluator: Evaluator) -> bool:
    node = evaluator.definitions[variable.name][0]
    if getattr(node, "op", None) == "build_tuple":
        return all(_is_literal(each, evaluator) for each in node.items)
    return isinstance(node, NAMED) and type(node.value) is int


def _first_known(variable: Any, *evaluators: Evaluator) -> Any:
    for evaluator in evaluators:
        with contextlib.suppress(UnknownError):
            return evaluator.value(variable)
    raise UnknownError


def _whole(value: Any) -> Any:
    if value is None:
        return None
    several = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim)
    if not all(isinstance(each, int | np.integer) for each in (value if several else [value])):
        raise UnknownError
    return tuple(map(int, value)) if several else int(value)


def _types_of(state: Any) -> Any:
    @functools.cache
    def inferred() -> Any:
        with contextlib.suppress(Exception):  # the real inference reports it
            return typed_passes.type_inference_stage(
                state.typingctx, state.targetctx, state.func_ir, state.args, None, {}, False
            ).typemap
        return {}

    def type_of(name: str) -> Any:
        node = state.func_ir._definitions[name][0]
        return state.args[node.index] if isinstance(node, ir.arg_types) else inferred().get(name)

    return type_of


def _shape_arguments(call: Any, evaluator: Evaluator) -> Iterator[tuple[int | str, Any, bool]]:
    """Each by its position or name, with its variable and whether it has to be constant here."""
    if getattr(call, "op", None) != "call":
        return
    try:
        function = evaluator.value(call.func)
    except UnknownError:
        return
    makes_array = _makes_array(function)
    source = content_captures.python_function(function)
    if makes_array:
        wanted: frozenset[int | str] = frozenset({0, "shape", 2, "alignment"})
    elif source and source is not function and not from_toolchain(source):
        wanted = _shape_parameters(source)
    else:
        return
    for key, variable in (*enumerate(call.args), *call.kws):
        if key in wanted:
            yield key, variable, makes_array and key in (0, "shape")


def _shape_parameters(function: Any) -> frozenset[int | str]:
    """The positions and names of the parameters that a device function makes shapes of."""
    if function in _parameters:
        return _parameters[function]
    _parameters[function] = frozenset()
    reached = (each.value for each in content_captures.transitive(function))
    if any(each is cuda.local or each is cuda.shared or _makes_array(each) for each in reached):
        func_ir = compiler.run_frontend(function)
        evaluator, found, seen = Evaluator(func_ir), set(), set()
        calls = (each.value for _, each in assignments(func_ir))
        pending = [each.name for call in calls for _, each, _ in _shape_arguments(call, evaluator)]
        while pending:
            seen.add(name := pending.pop())
            for node in evaluator.definitions[name]:
                if isinstance(node, ir.arg_types):
                    found |= {node.index, node.name}
                else:
                    pending += {each.name for each in variables(node)} - seen
        _parameters[function] = frozenset(found)
    return _parameters[function]


def _makes_array(function: Any) -> bool:
    return function is cuda.local.array or function is cuda.shared.array
