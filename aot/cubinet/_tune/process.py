"""The part that runs in each process of the command. It hears of every kernel and every launch.

A kernel is the project's if its content is. It may come from a wheel, or from a dispatcher by way
of `cubinet run`. The first launch of each kind is timed before it starts, and a later
one too. The rest are counted.
"""

import atexit
import functools
import itertools
import os
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._model.manifest import Serves
from .._model.wishes import LEAST_FILL
from .._run import launcher, observers
from .._support.errors import BuildError
from .catalogue import VARIABLE, Catalogue, Item
from .launches import Launch, Unchecked, Untimed
from .log import Log, Report

if TYPE_CHECKING:
    from .._model.program import Spec
    from .contenders import Contenders
    from .devices import Device

_KINDS_OF_A_SIZE = 3  # timed for one signature, among launches within a factor of two in threads
_AGAIN_AT = 16  # this launch of a kind is timed too, since a first one often has unusual data
_FOLDER = Path(os.environ.get(VARIABLE, ""))
_UNKNOWN = (
    "no module of the project has it. Add it with `cubinet record`, or if it has changed, build "
    "and install the project again"
)

_serves: "weakref.WeakKeyDictionary[Any, list[Serves | None]]" = weakref.WeakKeyDictionary()


def install() -> None:
    """Once `numba.cuda` is imported: learn the content of each kernel that a dispatcher gets."""
    from cubinet_runtime.jit import content, hook

    if hook.simulating():
        return _tuner().refuse("Every kernel", "the command has turned on Numba's simulator")
    from .._frontends.numba_cuda.cache_key import served_by

    def made(dispatcher: Any, types: Sequence[tuple[Any, ...]], spec: "Spec", kernel: Any) -> None:
        _serves[kernel] = [None] * len(types)
        with suppress(content.OpaqueError):
            pairs = zip(spec.signatures, types, strict=True)
            _serves[kernel] = [served_by(one, dispatcher, own, live=True) for one, own in pairs]

    observers.add_for_kernels(made)


def watch(kernel: Any) -> None:
    """Every copy of the run time calls this with each kernel that it makes."""
    if kernel.__module__ != "_cubinet_trial":
        kernel._watch(_launching)


def _launching(kernel: Any, *details: Any) -> None:
    _tuner().launching(kernel, Launch(*details))


@dataclass
class _Tally:
    number: int  # in the log
    report: Report
    count: int = 0
    written: int = 0  # the count that the log has

    @property
    def has_wrong_results(self) -> bool:
        return self.report.timing is not None and bool(self.report.timing.wrong)


class _Tuner:
    def __init__(self, folder: Path) -> None:
        self._catalogue, self._log = Catalogue(folder), Log(folder)
        # By device: the work on one may wait for a thread that is about to launch on another.
        self._locks: dict[object, threading.RLock] = {}
        self._items: weakref.WeakKeyDictionary[Any, dict[int, list[Item]]]
        self._items = weakref.WeakKeyDictionary()
        self._kinds: dict[object, _Tally | None] = {}  # None where it cannot be timed
        self._sizes: dict[object, list[_Tally]] = {}
        self._contenders: dict[object, Contenders] = {}
        self._refusals: set[Report] = set()
        self._numbers = itertools.count()

    def launching(self, kernel: Any, launch: Launch) -> None:
        """Whatever goes wrong here is reported at the end, and the command goes on."""
        label = kernel.__name__ + kernel._entry["signatures"][launch.signature]["text"]
        with self._locks.setdefault(launch.device, threading.RLock()):
            try:
                self._count(self._items_for(kernel, launch.signature), launch, label)
            except Exception as error:
                self.refuse(label, _reason(error))

    def refuse(self, label: str, reason: str) -> None:
        if (report := Report(label, reason)) not in self._refusals:
            self._refusals.add(report)
            self._log.write(next(self._numbers), report)

    def finish(self) -> None:
        for tally in filter(None, list(self._kinds.values())):
            self._write(tally)

    def _items_for(self, kernel: Any, index: int) -> list[Item]:
        known = self._items.setdefault(kernel, {})
        if index not in known:
            signature = kernel._entry["signatures"][index]
            serves = _serves[kernel][index] if kernel in _serves else signature.get("serves")
            if kernel in _serves and not serves:
                raise Untimed("its content cannot be compared. Launch it from the built module")
            name = kernel._module.bundle.index, kernel._entry["name"], signature["text"]
            known[index] = self._catalogue.find(*name, serves)
        if "ufunc" in kernel._entry:
            raise Untimed("it is a ufunc, which plans its own launches")
        if not known[index]:
            raise Untimed(_UNKNOWN)
        return known[index]

    def _count(self, items: list[Item], launch: Launch, label: str) -> None:
        subject = items[0].code, label, launch.device
        kind = subject, launch.kind
        if kind not in self._kinds:
            launcher.load()
            from . import devices

            if devices.is_captured(launch):
                raise Untimed("it was launched into a graph. Launch it once outside the capture")
            alike = self._sizes.setdefault((subject, launch.threads.bit_length()), [])
            if len(alike) < _KINDS_OF_A_SIZE:
                self._kinds[kind] = None  # it stays so if timing fails
                alike.append(_Tally(next(self._numbers), self._timed(items, launch)))
            self._kinds[kind] = alike[-1]
        if tally := self._kinds[kind]:
            tally.count += 1
            if tally.count == _AGAIN_AT and not tally.has_wrong_results:
                self._time_again(tally, items, launch)
            if tally.count > 1.2 * tally.written:  # the process may end without `finish`
                self._write(tally)

    def _time_again(self, tally: _Tally, items: list[Item], launch: Launch) -> None:
        from . import devices

        if devices.is_captured(launch):
            return
        try:
            tally.report, tally.written = self._timed(items, launch), 0
        except Unchecked as error:  # the first launch's data has hidden that
            tally.report = Report(tally.report.kernel, _reason(error))
            self._log.write(tally.number, tally.report)

    def _write(self, tally: _Tally) -> None:
        if tally.count > tally.written and tally.report.timing:
            timing, tally.written = replace(tally.report.timing, count=tally.count), tally.count
            self._log.write(tally.number, replace(tally.report, timing=timing))

    def _timed(self, items: list[Item], launch: Launch) -> Report:
        from . import contest, devices
        from .copies import Copies

        for item in items:
            with devices.device_of(launch) as device:
                fills = launch.threads >= LEAST_FILL * device.multiprocessors
                contenders = self._contenders_of(item, device, fills)
                too_small = "its launches are too small to fill the GPU"
                if not contenders.has_choice:
                    raise Untimed("it has only one variant" if fills else too_small)
                copies = Copies(launch, contenders.default.types, device, contenders.sums)
                if not contenders.accept(launch, copies):
                    continue
                field = contenders.field_for(launch, copies, device)
                if len(field.runs) == 1:
                    raise Untimed(
                        "only its general variant suits the arguments" if fills else too_small
                    )
                timing = contest.timing_of(launch, field, copies, device, self._catalogue.folder)
                return Report(item.label, "", item.code, device.architecture, device.name, timing)
        raise Untimed("none of its signatures in the project takes these arguments")

    def _contenders_of(self, item: Item, device: "Device", mapped: bool) -> "Contenders":
        from .contenders import Contenders

        key = item.code, device.ordinal, mapped
        if key not in self._contenders:
            trial = self._catalogue.trial(item, device.architecture, mapped=mapped)
            if trial.refusal:
                raise Untimed(trial.refusal)
            self._contenders[key] = Contenders(trial)
        return self._contenders[key]


def _reason(error: Exception) -> str:
    if isinstance(error, Untimed | BuildError):
        return str(error).rstrip(".")
    return f"timing it failed with {type(error).__name__}: {str(error).rstrip('.')}"


@functools.cache
def _tuner() -> _Tuner:
    return _Tuner(_FOLDER)


@atexit.register
def _finish() -> None:
    if _tuner.cache_info().currsize:
        _tuner().finish()


os.register_at_fork(after_in_child=_tuner.cache_clear)
