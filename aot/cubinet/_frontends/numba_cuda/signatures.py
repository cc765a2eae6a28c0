"""Turn declared signatures into Numba's types."""

import enum
import inspect
import itertools
import math
import pkgutil
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np
from numba.cuda import types
from numba.cuda.np.numpy_support import from_dtype

from ..._model.declaration import Declaration
from ..._support.errors import BuildError, suggestion
from ..sandbox.stubs import Stub, explain
from .type_descriptions import spell

MAX_SIGNATURES = 4096  # of one kernel

_PYTHON_TYPES = {
    bool: types.boolean,
    int: types.int64,
    float: types.float64,
    complex: types.complex128,
    None: types.none,
}


@dataclass(frozen=True)
class Signature:
    arguments: tuple[Any, ...]
    returns: Any = None  # None leaves it to inference

    @property
    def text(self) -> str:
        given = [spell(kind) for kind in self.arguments if not isinstance(kind, types.Omitted)]
        return f"({', '.join(given)})"


def expand(declaration: Declaration, function: FunctionType) -> list[Signature]:
    """Every combination of the declaration's signatures and type variables."""
    used = {
        index: [key for key in declaration.types if set(key.split()) & set(_names(signature))]
        for index, signature in enumerate(declaration.signatures)
    }
    count = sum(math.prod(len(declaration.types[n]) for n in names) for names in used.values())
    if count > MAX_SIGNATURES:
        raise BuildError(
            f"'types' makes {count:,} signatures, and the limit for one kernel is "
            f"{MAX_SIGNATURES:,}. Use fewer type variables, or list the signatures that you need."
        )
    for name in declaration.types:
        if not any(name in names for names in used.values()):
            raise BuildError(f"'types' defines {name!r}, but no signature string uses it.")
    variables = " ".join(declaration.types).split()
    if twice := [name for name in variables if variables.count(name) > 1]:
        raise BuildError(f"'types' defines {twice[0]!r} twice.")
    scope = _scope(function)
    choices = {
        key: [_bindings(key, choice, scope) for choice in values]
        for key, values in declaration.types.items()
    }
    return [
        _signature(_evaluate(signature, scope | dict(itertools.chain(*combination))))
        for signature, names in zip(declaration.signatures, used.values(), strict=True)
        for combination in itertools.product(*(choices[name] for name in names))
    ]


def from_annotations(function: FunctionType) -> Iterator[Signature]:
    """The signature that the annotations give, if every parameter has one."""
    annotations, scope = function.__annotations__, _scope(function)
    names = inspect.signature(function).parameters
    if all(name in annotations for name in names):
        kinds = {name: _type(_evaluate(value, scope)) for name, value in annotations.items()}
        yield Signature(tuple(kinds[name] for name in names), kinds.get("return"))


def complete(signature: Signature, function: FunctionType) -> Signature:
    """Check the number of types. A default value stands in for each that is left out."""
    parameters = list(inspect.signature(function).parameters.values())
    left_out = parameters[len(signature.arguments) :]
    if len(signature.arguments) > len(parameters) or any(p.default is p.empty for p in left_out):
        raise BuildError(
            f"the signature {signature.text} has {len(signature.arguments)} types, but the "
            f"function has {len(parameters)} parameters: {', '.join(p.name for p in parameters)}."
        )
    defaults = [types.Omitted(parameter.default) for parameter in left_out]
    return Signature((*signature.arguments, *defaults), signature.returns)


def _scope(function: FunctionType) -> dict[str, Any]:
    """Numba's type names, and behind them the module's own, such as that of a record type."""
    own = {name: _usable(value) for name, value in list(function.__globals__.items())}
    numba = {
        name: value
        for name, value in vars(types).items()
        if isinstance(value, types.Type | type) and not name.startswith("_")
    }
    return own | numba | {"f2": types.float16}


def _usable(value: Any) -> Any:
    """A record's dtype is its type, and a named tuple's class takes the types of its members."""
    if isinstance(value, np.dtype):
        with suppress(Exception):  # Numba has no type for some
            return from_dtype(value)
    elif isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
        return lambda *members: types.BaseTuple.from_types(value(*members), value)
    return value


def _bindings(key: str, choice: Any, scope: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Each variable of a key of `types`, with what it stands for in this choice."""
    values = choice if " " in key else [choice]
    return [(name, _choice(value, scope)) for name, value in zip(key.split(), values, strict=True)]


def _choice(value: Any, scope: Mapping[str, Any]) -> Any:
    """A value of `types`: a type, or "package.module:name" for what another module holds."""
    if not (isinstance(value, str) and re.fullmatch(r"[\w.]+:[\w.]+", value)):
        return _type(_evaluate(value, scope))
    try:
        found = _usable(pkgutil.resolve_name(value))
    except (ImportError, AttributeError, ValueError) as error:
        raise BuildError(f"'types' names {value!r}, which cannot be loaded: {error}") from None
    return found if isinstance(found, FunctionType | enum.EnumType) else _type(found)


def _names(signature: object) -> tuple[str, ...]:
    return _parse(signature).co_names if isinstance(signature, str) else ()


def _parse(text: str) -> Any:
    try:
        return compile(text.strip(), "<signature>", "eval")
    except (SyntaxError, ValueError):
        raise BuildError(f'{text!r} is not a signature. Write one as "(f4, f4[::1])".') from None


def _evaluate(value: Any, scope: Mapping[str, Any]) -> Any:
    if not isinstance(value, str):
        return value
    code = _parse(value)
    try:
        return eval(code, dict(scope))  # as Numba reads its signature strings
    except NameError as error:
        known = [name for name, kind in scope.items() if isinstance(kind, types.Type)]
        hint = suggestion(str(error.name), known)
        if str(error.name)[:1].isupper():
            hint = (
                f'If a module defines it, add types = {{ {error.name} = "module:{error.name}" }}.'
            )
        raise BuildError(f"{value!r} names the unknown type {error.name!r}. {hint}") from None
    except Exception as error:
        reason = str(error) or "it takes Numba's types, such as float32."
        raise BuildError(f"{value!r} is not a signature: {reason}") from None


def _signature(value: Any) -> Signature:
    if not isinstance(value, Stub) and hasattr(value, "return_type"):
        return Signature(tuple(value.args), value.return_type)
    return Signature(tuple(map(_type, value if isinstance(value, tuple) else (value,))))


def _type(value: Any) -> Any:
    if isinstance(value, types.Type):
        return value
    if isinstance(value, Stub):
        raise BuildError(f"a type comes from {explain(value)}.")
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        with suppress(Exception):  # Numba has no type for some
            return from_dtype(np.dtype(value))
    if (value is None or isinstance(value, type)) and value in _PYTHON_TYPES:
        return _PYTHON_TYPES[value]
    raise BuildError(f"{value!r} is not a Numba type.")
