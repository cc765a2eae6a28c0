"""Check the contenders of one launch against the general variant, and time them."""

import statistics
from collections.abc import Mapping
from pathlib import Path

from .._model.tuning import Timing
from .catalogue import locked
from .contenders import Field, Run
from .copies import Copies
from .devices import Device
from .launches import Launch, Unchecked

_FEWEST_ROUNDS, _MOST_ROUNDS, _BUDGET = 5, 25, 1e6  # the last is microseconds for one launch


def timing_of(launch: Launch, field: Field, copies: Copies, device: Device, folder: Path) -> Timing:
    """`folder` is shared by all processes of the command."""
    # This waits for all earlier work, which may need a rank that wants the lock.
    copies.restore()
    device.microseconds(field.runs["general"])
    with locked(folder / f"{device.identity}.lock"):  # a check would disturb another's race too
        wrong = wrong_among(field.runs, copies)
        if differing := [name for name in field.unmapped if name in wrong]:
            raise Unchecked(
                f"variant {differing[0]} gives other results than the general one. They may "
                "depend on the order of its threads, through a race or the rounding of a long sum, "
                "or on which product of `a * b + c * d` is fused, which cuda.fma settles"
            )
        right = {name: run for name, run in field.runs.items() if name not in wrong}
        times, noise = race(right, copies, device)
    fill = launch.threads // device.multiprocessors if device.multiprocessors else 0
    measured = {name: times.get(name) for name in sorted(field.runs)}
    return Timing(launch.text, 1, fill, noise, field.default, field.unmapped, measured)


def wrong_among(runs: Mapping[str, Run], copies: Copies) -> list[str]:
    """The names of those whose results are not the general variant's."""
    copies.restore()
    runs["general"]()
    expected = copies.results()

    def agrees(run: Run) -> bool:
        copies.restore()
        run()
        return copies.agree(expected)

    wrong = [name for name, run in runs.items() if name != "general" and not agrees(run)]
    # Last, so that no contender is blamed if another stream has changed the inputs meanwhile.
    if not agrees(runs["general"]):
        raise Unchecked("its results vary from one launch to the next, so none can be checked")
    return wrong


def race(runs: Mapping[str, Run], copies: Copies, device: Device) -> tuple[dict[str, float], float]:
    """The median microseconds of each, and their noise as `Timing` has it.

    They take turns, from another start in each round, so that a drift of the clock hits all alike.
    Each turn starts from the launch's own inputs.
    """

    def once(name: str) -> float:
        copies.restore()
        return max(0.001, device.microseconds(runs[name]))

    names = list(runs)
    samples: dict[str, list[float]] = {name: [] for name in names}
    warming = sum(map(once, names))
    for number in range(min(_MOST_ROUNDS, max(_FEWEST_ROUNDS, int(_BUDGET / warming)))):
        start = number % len(names)
        for name in names[start:] + names[:start]:
            samples[name].append(once(name))
    medians = {name: statistics.median(times) for name, times in samples.items()}
    spreads = (abs(time / medians[name] - 1) for name in names for time in samples[name])
    noise = round(statistics.median(spreads), 4)
    return {name: round(time, 3) for name, time in medians.items()}, noise
