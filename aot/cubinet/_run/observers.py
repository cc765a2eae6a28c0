"""Those who are told of each kernel that `cubinet run` compiles in this process."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .._model.program import Spec

# Takes the dispatcher, Numba's types of the arguments, and a spec that has that one signature.
Observer = Callable[[Any, tuple[Any, ...], "Spec"], None]

_observers: list[Observer] = []


def add(observer: Observer) -> None:
    """Call `observer` after each lowering, also one that the cache has spared.

    That is before the later stages, which may still fail. For `forall` and `specialize`, the
    dispatcher is the original and not Numba's copy.
    """
    _observers.append(observer)


def present() -> bool:
    return bool(_observers)


def tell(dispatcher: Any, types: tuple[Any, ...], spec: "Spec") -> None:
    for observer in _observers:
        observer(dispatcher, types, spec)
