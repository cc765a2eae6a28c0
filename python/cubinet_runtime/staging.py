"""Copy a launch's host arrays to the GPU, and those that the kernel may write back again."""

from contextlib import suppress

from . import _native, driver

_ALIGNMENT = 256  # that of an allocation


class HostArray:
    """`start` and `end` bound the bytes that it spans; `address` is that of its first element."""

    def __init__(
        self,
        start: int,
        end: int,
        address: int,
        alignment: int,
        written: bool,
        itemsize: int,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
    ) -> None:
        self.start, self.end, self.address, self.written = start, end, address, written
        self.itemsize, self.shape, self.strides = itemsize, shape, strides
        self.alignment = alignment
        self.shift = 0  # from a host address to the offset of its copy in the allocation

    def has_gaps(self) -> bool:
        covered = self.itemsize
        for stride, extent in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if extent > 1 and stride > covered:
                return True
            covered += stride * (extent - 1)
        return False


def _overlapping(arrays: list[HostArray]) -> list[list[HostArray]]:
    groups: list[list[HostArray]] = []
    end = 0
    for array in sorted(arrays, key=lambda array: array.start):
        if array.start >= end:
            groups.append([])
        groups[-1].append(array)
        end = max(end, array.end)
    return groups


class Transfer(driver.Undoing):
    """The copies of one launch, in one allocation. Arrays that overlap still do on the GPU."""

    def __init__(self, arrays: list[HostArray], stream: int) -> None:
        self.arrays = arrays
        self.stream = stream
        self.base = 0
        self._spans: list[tuple[int, int, int]] = []  # start, end, shift
        self._size = 0
        for group in _overlapping(arrays):
            start, end = group[0].start, max(array.end for array in group)
            anchor = max(group, key=lambda array: array.alignment).address
            shift = self._size - start + (start - self._size - anchor) % _ALIGNMENT
            for array in group:
                array.shift = shift
            self._spans.append((start, end, shift))
            self._size = end + shift

    def copy_in(self) -> None:
        with driver.CaptureRelaxed():
            self.base = driver.get("cuMemAlloc_v2", ..., self._size)
        for start, end, shift in self._spans:
            target = self.base + start + shift
            driver.call("cuMemcpyHtoDAsync_v2", target, start, end - start, self.stream)

    def finish(self, launched: bool) -> None:
        if not self.base:
            return
        relaxed = False
        try:
            with driver.CaptureRelaxed():
                relaxed = True
                with self:
                    self._copy_out([each for each in self.arrays if each.written and launched])
        finally:
            if not relaxed:
                _native.call("cuMemFree_v2", self.base)

    def _copy_out(self, written: list[HostArray]) -> None:
        # The bytes between a strided array's elements belong to others, maybe to other threads.
        scattered = []
        try:
            for array in written:
                size = array.end - array.start
                target: int | bytearray = array.start
                if array.has_gaps():
                    target = bytearray(size)
                    scattered.append((array, target))
                source = self.base + array.start + array.shift
                driver.call("cuMemcpyDtoHAsync_v2", target, source, size, self.stream)
        finally:
            driver.call("cuStreamSynchronize", self.stream)
        for array, copy in scattered:
            first = array.address - array.start
            _native.copy_elements(
                array.address, copy, first, array.itemsize, array.shape, array.strides
            )

    def __enter__(self) -> None:
        pass

    def undo(self) -> None:
        driver.call("cuMemFree_v2", self.base)


def stage(
    described: list[tuple[int, int, int, int, bool, int, tuple[int, ...], tuple[int, ...]]],
    stream: int,
) -> tuple[object, ...]:
    """A transfer to finish after the launch, then the address of each array's copy."""
    transfer = Transfer([HostArray(*array) for array in described], stream)
    if described:
        if driver.is_capturing(stream):
            from .errors import during_capture

            raise during_capture("Host arrays cannot be copied", "Pass device arrays.")
        try:
            transfer.copy_in()
        except BaseException:
            with suppress(RuntimeError):  # the first failure is the one to report
                transfer.finish(launched=False)
            raise
    return transfer, *(transfer.base + each.address + each.shift for each in transfer.arrays)
