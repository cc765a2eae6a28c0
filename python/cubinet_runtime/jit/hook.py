"""The one hook into Numba: whenever a dispatcher needs a kernel, providers are asked first.

Numba still types the arguments and chooses among a dispatcher's overloads. Where it would compile
one, each provider is asked in turn, and the JIT comes last. Every wheel carries a copy of this
file, and all of them use the first that was called, so `add` and `Provider` must stay compatible.

providers.py     says what a provider offers
imports.py       waits for `numba.cuda`
dispatchers.py   changes Numba's classes, once the program has imported them
overloads.py     makes a run-time kernel look like one of Numba's
ufuncs.py        changes Numba's ufuncs
failures.py      gives the launcher's errors Numba's classes
"""

import sys

from .imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .providers import Provider

STEPPING_ASIDE = "cubinet leaves all kernels to Numba's JIT, because {}."
_SHARED = "_cubinet_jit_hook"  # in `sys.modules`: the copy of this file that all others use
_KNOWN = ("0.30.",)  # the releases of numba-cuda whose private names dispatchers.py may change

_providers: "list[Provider]" = []  # in the order of asking
_last: "list[Provider]" = []  # those at its end that stay there


def add(provider: "Provider", *, last: bool = False) -> None:
    """Ask `provider` after those added before it. With `last`, also after those added later."""
    shared = sys.modules.setdefault(_SHARED, sys.modules[__name__])
    if vars(shared) is not globals():
        shared.add(provider, last=last)
    elif provider not in _providers:
        _providers.insert(len(_providers) - (0 if last else len(_last)), provider)
        if last:
            _last.append(provider)
        if len(_providers) == 1:
            when_imported("numba.cuda", _attach)


def unusable() -> str | None:
    """Why the `numba.cuda` that is imported cannot be hooked, or None if it can."""
    if getattr(sys.modules["numba.cuda"], "implementation", None) != "NVIDIA":
        return "this `numba.cuda` is not that of the numba-cuda package"
    version: str = __import__("numba_cuda").__version__
    return None if version.startswith(_KNOWN) else f"it does not know numba-cuda {version}"


def simulating() -> bool:
    """Whether the `numba.cuda` that is imported is the simulator, which compiles nothing."""
    return "numba.cuda.simulator_init" in sys.modules


def _attach() -> None:
    if simulating():
        return
    if reason := unusable():
        import warnings

        warnings.warn(STEPPING_ASIDE.format(reason), RuntimeWarning, stacklevel=2)
        return
    from . import dispatchers

    dispatchers.attach(_providers)
