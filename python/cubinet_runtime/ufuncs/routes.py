"""Turn a plan into a function that does no more than allocate and launch."""

from __future__ import annotations

from operator import itemgetter

from .plans import Slot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..kernel import Kernel
    from .plans import Step

    Route = Callable[[tuple[Any, ...], Any], Any]  # of the call's arguments and its stream
    Maker = Callable[[Any], Any]


class Launcher:
    """A step with its kernel. `pick` takes its arguments from the values and then `constants`."""

    def __init__(self, kernel: Kernel, step: Step, block: int, values: int) -> None:
        self.kernel, self.size = kernel, (step.blocks, block)
        self.launch = kernel[self.size]
        self.constants = tuple(each for each in step.arguments if type(each) is not Slot)
        places = iter(range(values, values + len(self.constants)))
        self.pick = itemgetter(
            *(int(each) if type(each) is Slot else next(places) for each in step.arguments)
        )

    def __call__(self, values: Sequence[Any], stream: object) -> None:
        launch = self.launch if stream is None else self.kernel[(*self.size, stream)]
        launch(*self.pick((*values, *self.constants)))


def direct(launcher: Launcher, make: Maker, model: int) -> Route:
    """For the commonest call: one launch, into one new array."""
    launch, pick, constants = launcher.launch, launcher.pick, launcher.constants

    def route(args: tuple[Any, ...], stream: object) -> Any:
        out = make(args[model])
        if stream is None:
            launch(*pick(args + (out,) + constants))  # noqa: RUF005 - unpacking is slower
        else:
            launcher((*args, out), stream)
        return out

    return route


def filling(launcher: Launcher) -> Route:
    """For one launch, into the one output that is given."""
    launch, pick, constants = launcher.launch, launcher.pick, launcher.constants

    def route(args: tuple[Any, ...], stream: object) -> Any:
        if stream is None:
            launch(*pick(args + constants))
        else:
            launcher(args, stream)
        return args[-1]

    return route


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
