"""Turn a plan into a route, which does no more than allocate and launch."""

from __future__ import annotations

from operator import itemgetter

from .plans import Slot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..kernel import Kernel
    from .plans import Step

    # A function of the call's arguments and its stream, or what `direct` gives.
    Route = Callable[[tuple[Any, ...], Any], Any] | tuple[object, ...]
    Maker = Callable[[Any], Any]

_NO_SLOT = 255


class Launcher:
    """A step with its kernel. `pick` takes its arguments from the values and then `constants`."""

    def __init__(self, kernel: Kernel, step: Step, block: int, values: int) -> None:
        self.kernel, self.size = kernel, (step.blocks, block)
        self.launch, self.arguments = kernel[self.size], tuple(step.arguments)
        self.constants = tuple(each for each in step.arguments if type(each) is not Slot)
        places = iter(range(values, values + len(self.constants)))
        self.pick = itemgetter(
            *(int(each) if type(each) is Slot else next(places) for each in step.arguments)
        )

    def __call__(self, values: Sequence[Any], stream: object) -> None:
        launch = self.launch if stream is None else self.kernel[(*self.size, stream)]
        launch(*self.pick((*values, *self.constants)))


def direct(launcher: Launcher, make: Maker | None, model: int) -> Route:
    """For the commonest call: one launch, into one output. native/binding/ufuncs.c takes it."""
    slots = bytes(each if type(each) is Slot else _NO_SLOT for each in launcher.arguments)
    return launcher.launch, slots, launcher.arguments, make, model


def general(
    launchers: Sequence[Launcher],
    makers: dict[int, Maker],
    model: int,
    outputs: range,
    finish: Maker | None,
) -> Route:
    """`makers` fill their slots, and `finish` applies to the outputs among those."""
    count = max(outputs.stop - 1, *makers, 0) + 1
    finished = [at for at in outputs if at in makers] if finish else []
    result = itemgetter(*outputs) if outputs else lambda _: None

    def route(args: tuple[Any, ...], stream: object) -> Any:
        values = [*args, *[None] * (count - len(args))]
        for at, make in makers.items():
            values[at] = make(args[model])
        for launcher in launchers:
            launcher(values, stream)
        for at in finished:
            values[at] = finish(values[at])  # type: ignore[misc]
        return result(values)

    return route
