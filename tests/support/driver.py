"""The CUDA driver through ctypes, for setting a scene: the same for a GPU and the stand-in."""

import ctypes
from contextlib import contextmanager

NOT_READY = 600


class Driver:
    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1")
        self._primary = {}

    def status(self, name, *args):
        words = [ctypes.c_uint64(arg) if isinstance(arg, int) else arg for arg in args]
        return getattr(self.library, name)(*words)

    def call(self, name, *args):
        status = self.status(name, *args)
        assert status == 0, f"{name} returned {status}"

    def get(self, name, *args):
        """What a call stores through its first argument."""
        result = ctypes.c_uint64()
        self.call(name, ctypes.byref(result), *args)
        return result.value

    def primary(self, device=0):
        """The device's primary context, retained once."""
        if device not in self._primary:
            self.call("cuInit", 0)
            self._primary[device] = self.get("cuDevicePrimaryCtxRetain", device)
        return self._primary[device]

    def select(self, device=0):
        """Leave the primary context current, as an array library does."""
        self.call("cuCtxSetCurrent", self.primary(device))

    def current(self):
        return self.get("cuCtxGetCurrent")

    def reset(self, device=0):
        self.call("cuDevicePrimaryCtxReset_v2", device)
        self._primary.pop(device, None)

    @contextmanager
    def on(self, device):
        self.call("cuCtxPushCurrent_v2", self.primary(device))
        try:
            yield
        finally:
            self.get("cuCtxPopCurrent_v2")

    def attribute(self, number, device=0):
        return self.get("cuDeviceGetAttribute", number, device)

    def stream(self, device=0, *, blocking=False):
        with self.on(device):
            return self.get("cuStreamCreate", int(not blocking))

    def green_context(self, multiprocessors):
        """A context with some of device 0's multiprocessors, and a stream of it."""
        if hasattr(self.library, "standin_partition"):
            context = self.get("cuCtxCreate_v2", 0, 0)
            self.status("standin_partition", context, multiprocessors)
            stream = self.get("cuStreamCreate", 1)
            self.get("cuCtxPopCurrent_v2")
            return context, stream
        whole, part = ctypes.create_string_buffer(1024), ctypes.create_string_buffer(1024)
        groups = ctypes.byref(ctypes.c_uint(1))
        self.call("cuDeviceGetDevResource", 0, whole, 1)
        self.call("cuDevSmResourceSplitByCount", part, groups, whole, None, 0, multiprocessors)
        green = self.get("cuGreenCtxCreate", self.get("cuDevResourceGenerateDesc", part, 1), 0, 1)
        return self.get("cuCtxFromGreenCtx", green), self.get("cuGreenCtxStreamCreate", green, 1, 0)

    def stall(self, stream, seconds=0.25):
        """Hold up the stream's later work, without holding up the host."""
        self.call("cuLaunchHostFunc", stream, ctypes.CDLL(None).usleep, int(seconds * 1e6))

    def is_busy(self, stream):
        return self.status("cuStreamQuery", stream) == NOT_READY

    def make_wait(self, waiter, stream):
        event = self.get("cuEventCreate", 2)
        self.call("cuEventRecord", event, stream)
        self.call("cuStreamWaitEvent", waiter, event, 0)
        self.call("cuEventDestroy_v2", event)

    def synchronize(self, device=0):
        with self.on(device):
            self.call("cuCtxSynchronize")

    @contextmanager
    def capture(self, stream):
        """Capture in the strictest mode, and check that the capture survived. Yields a replayer."""
        graph = ctypes.c_uint64()

        def replay():
            self.call("cuGraphLaunch", self.get("cuGraphInstantiateWithFlags", graph, 0), stream)

        self.call("cuStreamBeginCapture_v2", stream, 0)
        try:
            yield replay
        finally:
            status = self.status("cuStreamEndCapture", stream, ctypes.byref(graph))
        assert status == 0, f"the capture was broken: error {status}"
