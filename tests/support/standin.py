"""Control and question the stand-in driver of tests/standin, once it is on LD_LIBRARY_PATH."""

import ctypes
import json
from contextlib import contextmanager
from types import SimpleNamespace

from .driver import Driver

KINDS = "dead context library kernel function stream event memory pinned".split()  # noqa: SIM905
KINDS += ["global", "managed", "registered"]
LAUNCH_HOOK = ctypes.CFUNCTYPE(None, ctypes.c_char_p)


class Machine(ctypes.Structure):
    _fields_ = (
        ("driver_version", ctypes.c_int),
        ("device_count", ctypes.c_int),
        ("recording", ctypes.c_int),
        ("attributes", ctypes.c_int * 192 * 8),
        ("on_launch", LAUNCH_HOOK),
    )


class Call(SimpleNamespace):
    """One call's record: `name` (with no _v2), `status`, and what else the stand-in noted.

    A launch has entry, image, grid, block, shared, stream (1 is the legacy stream), device,
    context, cooperative, captured and parameters (bytes, cut up as the image declares).
    What was not noted is None.
    """

    @classmethod
    def parse(cls, line):
        call = cls(**json.loads(line))
        if call.parameters is not None:
            call.parameters = [bytes.fromhex(text) for text in call.parameters]
            call.grid, call.block = tuple(call.grid), tuple(call.block)
        return call

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return None

    @property
    def words(self):
        """The parameters as signed integers."""
        return [int.from_bytes(part, "little", signed=True) for part in self.parameters]


class StandIn(Driver):
    """Starts as two H100s with a CUDA 13.0 driver: see `machine` and `set_capability`."""

    def __init__(self):
        super().__init__()
        self.machine = Machine.in_dll(self.library, "standin_machine")
        self.library.standin_record.restype = self.library.standin_misuse.restype = ctypes.c_char_p
        self._history, self._read, self._forgotten = [], 0, 0
        self._play, self._hook_errors = lambda launch: None, []

    def set_attribute(self, number, value, device=0):
        self.machine.attributes[device][number] = value

    def set_capability(self, major, minor, device=0):
        self.set_attribute(75, major, device)
        self.set_attribute(76, minor, device)

    def fail(self, call, status, *, skip=0, times=1):
        """Make `call` (None for any) return `status`, after `skip` good ones; -1 is always."""
        self.library.standin_inject((call or "").encode(), status, skip, times, 0)

    def delay(self, call, milliseconds):
        self.library.standin_inject(call.encode(), 0, 0, -1, milliseconds)

    def heal(self):
        self.fail(None, 0, times=0)

    def history(self):
        """Every call so far."""
        text = self.library.standin_record(ctypes.c_size_t(self._read))
        self._read += len(text)
        self._history += map(Call.parse, text.splitlines())
        return self._history

    def forget(self):
        """Start `calls` and `launches` afresh."""
        self._forgotten = len(self.history())

    def calls(self, *names):
        return [c for c in self.history()[self._forgotten :] if not names or c.name in names]

    def launches(self):
        return [call for call in self.calls() if call.parameters is not None and call.status == 0]

    def live(self):
        """How much is held now, by kind. `depth` is that of this thread's stack of contexts."""
        held = {kind: self.library.standin_live(KINDS.index(kind)) for kind in KINDS[1:]}
        del held["global"]  # it comes and goes with its library
        held["retains"] = sum(map(self.library.standin_retains, range(self.machine.device_count)))
        return held | {"depth": self.library.standin_depth()}

    def on_launch(self, play):
        """Call `play(launch)` in place of running each kernel."""

        def hook(line):
            try:
                if not (launch := Call.parse(line)).captured:
                    play(launch)
            except BaseException as error:  # ctypes would only print it
                self._hook_errors.append(error)

        self._play = play
        self.machine.on_launch = self._hook = LAUNCH_HOOK(hook)

    @contextmanager
    def capture(self, stream):
        launches, start = [], len(self.history())
        with super().capture(stream):
            yield lambda: [self._play(launch) for launch in launches]
        launches += [c for c in self.history()[start:] if c.captured and c.parameters is not None]

    def check(self):
        """Fail if the driver was used in a way that a real one would not have survived."""
        assert not self.library.standin_misuse(), self.library.standin_misuse().decode()
        if self._hook_errors:
            raise self._hook_errors[0]
