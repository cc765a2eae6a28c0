"""Watch the launches of kernels whose inner loops are bounded by an argument or an extent."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from cubinet_runtime.kernel import Kernel

from .._model import sightings
from .._model.sightings import Case
from . import observers


@dataclass
class Watch:
    """For one kernel with one signature. It holds neither that nor its dispatcher alive."""

    dispatcher: weakref.ref[Any]
    types: tuple[Any, ...]
    specialised: Callable[[Case], Kernel] | None  # compiles it again, with a variant for a case
    cases: list[Case] = field(default_factory=list)

    def launching(self, kernel: Kernel, arguments: Sequence[Any]) -> tuple[Kernel, bool]:
        """The kernel to launch, and whether later launches are to be watched as well."""
        case = sightings.case_in(kernel._entry["signatures"][0]["loop_bounds"], arguments)
        if not observers.wants_values():
            return self.specialised(case) if case and self.specialised else kernel, False
        if case and case not in self.cases and (dispatcher := self.dispatcher()):
            self.cases.append(case)
            observers.tell_values(dispatcher, self.types, case)
        return kernel, len(self.cases) < sightings.MOST
