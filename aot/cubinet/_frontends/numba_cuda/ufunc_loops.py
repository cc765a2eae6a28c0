"""From the signatures of a ufunc or a reduction to its kernels, and its manifest entry.

A *loop* is one signature of the author's function, as in NumPy.
"""

import inspect
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

from numba import cuda
from numba.cuda import types

from ..._model.declaration import Declaration
from ..._model.manifest import Argument, Loop, Ufunc
from ..._model.program import Lowered, Spec
from ..._support.errors import BuildError, context
from . import signatures, ufunc_kernels
from .lowering import Request
from .patches.dispatcher import globals_as_declared
from .signatures import Signature
from .stand_ins import Origin
from .type_descriptions import describe, spell
from .ufunc_kernels import BLOCK, RANK, Generated, item_of

_MOST_OPERANDS = 32
_KEYS = ("signatures", "types", "optimize", "cpu", "stack")
_USUAL_TYPES = (types.float32, types.float64, types.int32, types.int64)
_ITEMS = ("bool", "int", "uint", "float", "bfloat", "complex", "datetime", "timedelta")
_COPY = "copy"
_EXAMPLES = {
    "vectorize": '@vectorize(["f4(f4, f4)"], target="cuda")',
    "guvectorize": '@guvectorize(["(f4[:], f4[:])"], "(n)->()", target="cuda")',
    "reduce": '@cubinet.export("f4(f4, f4)")',
}


@dataclass(frozen=True)
class _Labelled(Signature):
    """A generated kernel's, which reads as the author's."""

    label: str = ""

    @property
    def text(self) -> str:
        return self.label


def is_guessed(dispatcher: Any, origin: Origin, declaration: Declaration) -> bool:
    """Whether it is a reduction with no declared types, which gets those of the usual that fit."""
    return origin.kind == "reduce" and not declared_in(dispatcher, declaration)


def plan(
    outline: Spec, dispatcher: Any, origin: Origin, declaration: Declaration, optimize: bool
) -> tuple[Spec, list[Request]]:
    """`outline` is the spec of the author's function, and `dispatcher` its stand-in."""
    for key in (field.name for field in fields(declaration) if field.name not in _KEYS):
        if getattr(declaration, key):
            raise BuildError(f"{key!r} is for kernels. This takes only {', '.join(_KEYS)}.")
    names = [argument["name"] for argument in outline.arguments]
    inputs = len(origin.inputs) if origin.kind == "guvectorize" else len(names)
    cores = [*origin.inputs, *origin.outputs] or [()] * (inputs + 1)
    if origin.kind != "guvectorize":
        spellings = ("out" + "_" * extra for extra in itertools.count())
        names.append(next(name for name in spellings if name not in names))
    if len(names) != len(cores) or not (inputs and 2 <= len(names) <= _MOST_OPERANDS):
        raise BuildError(
            f"it needs a parameter for each of its inputs and outputs, of which it may have from "
            f"2 to {_MOST_OPERANDS}. It has {len(cores)} of those, and {len(names)} parameters."
        )
    kernels: dict[str, Generated] = {}
    loops: list[Loop] = []
    for signature in _signatures(dispatcher, origin, declaration, inputs):
        returns = () if origin.kind == "guvectorize" else (signature.returns,)
        kinds = (*signature.arguments, *returns)
        text = f"({', '.join(map(spell, kinds[:inputs]))})"
        text += f" -> {', '.join(map(spell, kinds[inputs:]))}" * bool(kinds[inputs:])
        with context(f"signature {text}"):
            _check(kinds, names, cores, origin)
        core = _core(dispatcher, signature)
        made = dict(_kernels(core, kinds, origin))
        for role, kernel in made.items():
            kernel.dispatcher.made_from = core, [text, role, cores]
            kernel.dispatcher.authors_names = {f"p{k}": name for k, name in enumerate(names)}
        kernels |= {f"{text}, {role}": kernel for role, kernel in made.items()}
        stored = [kind if isinstance(kind, types.Array) else item_of(kind) for kind in kinds]
        loops.append(
            {
                "text": text,
                "types": list(map(describe, stored)),
                "lanes": ufunc_kernels.lanes_of(kinds),
                "kernels": {role: f"{text}, {role}" for role in made},
            }
        )
    if origin.kind != "reduce":
        kernels[_COPY] = ufunc_kernels.copy(len(names), inputs)
        kernels[_COPY].dispatcher.made_from = dispatcher, [_COPY]
        kernels[_COPY].dispatcher.authors_names = {"p0": "source", "p1": "target"}
    ufunc: Ufunc = {
        "kind": origin.kind,
        "inputs": inputs,
        "cores": list(map(list, cores)),
        "identity": origin.identity,
        "loops": loops,
        "rank": RANK,
        "copy": _COPY if _COPY in kernels else None,
    }
    names += [*(f"{name}_scalar" for name in names[:inputs]), "geometry"]
    arguments: list[Argument] = [{"name": name} for name in names]
    declared = replace(outline.declaration, block=(BLOCK, 1, 1))
    spec = replace(outline, arguments=arguments, declaration=declared, ufunc=ufunc)
    return spec, [
        Request(
            spec.name,
            spec.where(f" {label}"),
            kernel.dispatcher,
            _Labelled(kernel.arguments, label=label),
            optimize,
        )
        for label, kernel in kernels.items()
    ]


def finished(outline: Spec, lowered: list[Lowered]) -> Spec:
    """The spec with those of its loops that have been lowered. Its pointers take any strides."""
    assert outline.ufunc
    texts = {each.text for each in lowered}
    loops = [loop for loop in outline.ufunc["loops"] if texts >= {*loop["kernels"].values()}]
    loose = [
        replace(
            each,
            types=[{**t, "layout": "A"} if t["kind"] == "pointer" else t for t in each.types],
        )
        for each in lowered
    ]
    return replace(outline, signatures=loose, ufunc={**outline.ufunc, "loops": loops})


def declared_in(dispatcher: Any, declaration: Declaration) -> list[Signature]:
    found = [Signature(*pair) for pair in dispatcher.declared]
    found += signatures.expand(declaration, dispatcher.py_func)
    try:
        return found or list(signatures.from_annotations(dispatcher.py_func))
    except BuildError:  # they are for a reader, and not Numba's types
        return []


def _signatures(
    dispatcher: Any, origin: Origin, declaration: Declaration, inputs: int
) -> list[Signature]:
    found = declared_in(dispatcher, declaration)
    count = len(inspect.signature(dispatcher.py_func).parameters)
    if origin.kind == "reduce":
        if count != 2:
            raise BuildError(f"a reduction combines two values, and this function takes {count}.")
        kinds = [_reduced(signature) for signature in found] or _USUAL_TYPES
        found = [Signature((kind, kind), kind) for kind in kinds]
    if not found:
        raise BuildError(
            f"it has no signature. Give it one, as in {_EXAMPLES[origin.kind]}, or under "
            "'signatures' in pyproject.toml."
        )
    unique: dict[tuple[Any, ...], Signature] = {}
    for signature in found:
        if len(signature.arguments) != count:
            raise BuildError(
                f"the signature {signature.text} has {len(signature.arguments)} types, but the "
                f"function has {count} parameters."
            )
        gives = signature.returns not in (None, types.none)
        if origin.kind == "vectorize" and not gives:
            raise BuildError(
                f'the signature {signature.text} needs the type of its result, as in "f4(f4, f4)".'
            )
        if origin.kind == "guvectorize" and gives:
            raise BuildError(f"a gufunc returns nothing, not {signature.returns}.")
        # As under Numba, a later one with the same inputs replaces an earlier.
        unique[tuple(map(item_of, signature.arguments[:inputs]))] = signature
    return list(unique.values())


def _reduced(signature: Signature) -> Any:
    """The type of the elements, from a signature of the function or of the call."""
    kinds = {*map(item_of, signature.arguments), signature.returns} - {None, types.none}
    if len(kinds) != 1:
        raise BuildError(
            f"a reduction has one type for its values and its result, as in "
            f'"f4(f4, f4)", and {signature.text} has {", ".join(sorted(map(spell, kinds)))}.'
        )
    return kinds.pop()


def _check(kinds: tuple[Any, ...], names: list[str], cores: list[Any], origin: Origin) -> None:
    for kind, name, axes in zip(kinds, names, cores, strict=True):
        is_array = isinstance(kind, types.Array)
        if describe(item_of(kind))["kind"] not in _ITEMS or (
            is_array and origin.kind != "guvectorize"
        ):
            raise BuildError(f"{name!r} is {spell(kind)}, and a ufunc takes numbers and times.")
        rank = kind.ndim if is_array else 0
        if rank != len(axes) and (axes or rank > 1):
            raise BuildError(f"{name!r} is {spell(kind)}, but its axes are ({', '.join(axes)}).")


def _core(dispatcher: Any, signature: Signature) -> Any:
    """The author's function for one loop, with the globals that its decorator saw."""
    fastmath = dispatcher.targetoptions.get("fastmath", False)
    typed = (signature.returns or types.none)(*signature.arguments)
    with globals_as_declared(dispatcher):
        return cuda.jit(typed, device=True, fastmath=fastmath)(dispatcher.py_func)


def _kernels(core: Any, kinds: tuple[Any, ...], origin: Origin) -> Iterator[tuple[str, Generated]]:
    if origin.kind == "guvectorize":
        cores = *origin.inputs, *origin.outputs
        yield "strided", ufunc_kernels.generalized(core, kinds, cores, len(origin.inputs))
        return
    if origin.kind == "vectorize":
        yield "contiguous", ufunc_kernels.contiguous(core, kinds)
        yield "strided", ufunc_kernels.strided(core, kinds)
    if len(kinds) == 3 and len(set(kinds)) == 1:
        yield "reduce", ufunc_kernels.reduction(core, kinds[0])
