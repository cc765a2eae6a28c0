"""Give each ufunc and reduction that a build imports a stand-in.

That is a device function of the author's code, which holds the declared
signatures and the frozen globals. So it is found, checked and compared like any other dispatcher.
"""

import functools
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Literal

from numba import cuda
from numba.cuda.core import sigutils
from numba.cuda.kernels.reduction import Reduce
from numba.cuda.vectorizers import CUDAGUFuncVectorize, CUDAVectorize

from ..._model.export import declaration_of, is_ufunc
from .patches.dispatcher import created
from .ufuncs import ufunc_behind

_IDENTITIES = (0, 1)  # Numba's other codes mean that there is none


@dataclass(frozen=True)
class Origin:
    """What the decorator says, besides the signatures."""

    made: Any  # Numba's object
    kind: Literal["vectorize", "guvectorize", "reduce"]
    identity: int | None = None
    inputs: tuple[tuple[str, ...], ...] = ()  # the core axes of a gufunc's
    outputs: tuple[tuple[str, ...], ...] = ()


def origin_of(dispatcher: Any) -> Origin | None:
    """None unless it is a stand-in."""
    return vars(dispatcher).get("_cubinet_origin")  # type: ignore[no-any-return]


def of(value: Any) -> Any:
    """The stand-in of a ufunc or a reduction. Any other value is returned as it is."""
    return vars(value).get("_cubinet_stand_in", value) if is_ufunc(value) else value


def exported(dispatcher: Any) -> Any:
    """What `cubinet.export` has declared about a dispatcher, or about what it stands in for."""
    origin = origin_of(dispatcher)
    return declaration_of(origin.made if origin else dispatcher)


@functools.cache
def install() -> None:
    """Note each ufunc and reduction from now on."""
    _watch_builder(CUDAVectorize, "vectorize")
    _watch_builder(CUDAGUFuncVectorize, "guvectorize")
    numbas = Reduce.__init__

    def initialize(self: Any, functor: Any) -> None:
        numbas(self, functor)
        function = getattr(functor, "py_func", functor)
        if isinstance(function, FunctionType):
            fastmath = getattr(functor, "targetoptions", {}).get("fastmath", False)
            _attach(function, Origin(self, "reduce"), [], fastmath)

    Reduce.__init__ = initialize


def _watch_builder(builder: Any, kind: Literal["vectorize", "guvectorize"]) -> None:
    numbas_add, numbas_build = builder.add, builder.build_ufunc

    def add(self: Any, sig: Any = None) -> None:
        before = len(created)
        numbas_add(self, sig)
        arguments, returns = sigutils.normalize_signature(sig)
        for made in created[before:]:
            if made.py_func is self.pyfunc or ufunc_behind(made):
                made.home = None  # Numba has made it, and not the author's file
            if made.py_func is self.pyfunc and arguments in made.overloads:
                returns = made.overloads[arguments].signature.return_type
        vars(self).setdefault("_cubinet_signatures", []).append((tuple(arguments), returns))

    def build_ufunc(self: Any) -> Any:
        made = numbas_build(self)
        identity = self.identity if self.identity in _IDENTITIES else None
        cores = (tuple(getattr(self, name, ())) for name in ("inputsig", "outputsig"))
        if isinstance(self.pyfunc, FunctionType):
            declared = vars(self).get("_cubinet_signatures", [])
            _attach(self.pyfunc, Origin(made, kind, identity, *cores), declared)
        return made

    builder.add, builder.build_ufunc = add, build_ufunc


def _attach(function: FunctionType, origin: Origin, declared: Any, fastmath: Any = False) -> None:
    dispatcher = cuda.jit(device=True, fastmath=fastmath)(function)
    for arguments, returns in declared:
        dispatcher._declare(arguments, returns)
    dispatcher._cubinet_origin = origin
    origin.made._cubinet_stand_in = dispatcher
