"""Those who are told of each kernel that `cubinet run` compiles in this process."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .._model.program import Spec
    from .._model.sightings import Case

# Takes the dispatcher, Numba's types of the arguments, and a spec that has that one signature.
Observer = Callable[[Any, tuple[Any, ...], "Spec"], None]
# Takes the same two, and the small values that bounded the kernel's loops in a launch.
ValueObserver = Callable[[Any, tuple[Any, ...], "Case"], None]
# Takes the dispatcher, the types of each signature, a spec with them all, and the finished kernel.
KernelObserver = Callable[[Any, Sequence[tuple[Any, ...]], "Spec", Any], None]

_observers: list[Observer] = []
_kernel_observers: list[KernelObserver] = []
_value_observers: list[ValueObserver] = []


def add(observer: Observer) -> None:
    """Call `observer` after each lowering, also one that the cache has spared.

    That is before the later stages, which may still fail. For `forall` and `specialize`, the
    dispatcher is the original and not Numba's copy.
    """
    _observers.append(observer)


def add_for_values(observer: ValueObserver) -> None:
    """Call `observer` for each new case, up to `sightings.MOST` for a signature."""
    _value_observers.append(observer)


def add_for_kernels(observer: KernelObserver) -> None:
    """Call `observer` with each kernel of the run time that a dispatcher is about to get."""
    _kernel_observers.append(observer)


def tell_kernel(
    dispatcher: Any, types: Sequence[tuple[Any, ...]], spec: "Spec", kernel: Any
) -> None:
    for observer in _kernel_observers:
        observer(dispatcher, types, spec, kernel)


def wants_kernels() -> bool:
    return bool(_kernel_observers)


def wants_values() -> bool:
    return bool(_value_observers)


def tell_values(dispatcher: Any, types: tuple[Any, ...], case: "Case") -> None:
    for observer in _value_observers:
        observer(dispatcher, types, case)


def present() -> bool:
    return bool(_observers)


def tell(dispatcher: Any, types: tuple[Any, ...], spec: "Spec") -> None:
    for observer in _observers:
        observer(dispatcher, types, spec)
