"""The changes to Numba's `@vectorize` and `@guvectorize`, made once their module is imported."""

import sys
from typing import Any


def attach() -> None:
    numba = sys.modules["numba.cuda.deviceufunc"]
    broadcast, call = numba.UFuncMechanism._broadcast, numba.UFuncMechanism.call.__func__

    def aligned(self: Any, arrays: list[Any]) -> Any:
        """Numba gives an operand that has fewer axes than another the wrong strides."""
        rank = max(array.ndim for array in arrays)
        return broadcast(self, [_with_rank(array, rank) for array in arrays])

    def filling(cls: type, typemap: Any, args: Any, keywords: dict[str, Any]) -> Any:
        """Numba writes to a copy of a device `out` that it cannot flatten, and leaves it there."""
        out, stream = keywords.get("out"), keywords.get("stream", 0)
        result = call(cls, typemap, args, keywords)
        cuda = sys.modules["numba.cuda"]
        if out is None or result.ndim < 2 or not cuda.is_cuda_array(out):
            return result
        if not cuda.devicearray.is_cuda_ndarray(out):
            out = cuda.as_cuda_array(out, sync=False)  # the call has waited
        if out.is_c_contiguous() or out.shape != result.shape:
            return result
        out.setitem(slice(None), result, stream)
        return out

    numba.UFuncMechanism._broadcast = aligned
    numba.UFuncMechanism.call = classmethod(filling)
    vars(numba)["exec"] = _run_and_keep


def attach_reduce() -> None:
    ufunc = sys.modules["numba.cuda.vectorizers"].CUDAUFuncDispatcher
    reduce = ufunc.reduce

    def sparing(self: Any, arg: Any, stream: Any = 0) -> Any:
        """Numba keeps its partial results in an input that is on the device. So it gets a copy."""
        cuda = sys.modules["numba.cuda"]
        if cuda.is_cuda_array(arg) and arg.ndim == 1 and arg.shape[0] > 1:
            given = arg if cuda.devicearray.is_cuda_ndarray(arg) else cuda.as_cuda_array(arg)
            stream = stream or cuda.stream()
            arg = cuda.device_array(given.shape, given.dtype, stream=stream)
            arg.copy_to_device(given, stream=stream)
        return reduce(self, arg, stream)

    ufunc.reduce = sparing


def _with_rank(array: Any, rank: int) -> Any:
    """A view with leading axes of length 1. One element is right with any strides."""
    missing = rank - array.ndim
    if not missing or array.size == 1:
        return array
    numba = sys.modules["numba.cuda.cudadrv.devicearray"]
    if not numba.is_cuda_ndarray(array):
        return array[(None,) * missing]
    shape = (1,) * missing + array.shape
    strides = (array.shape[0] * array.strides[0],) * missing + array.strides
    return numba.DeviceNDArray(shape, strides, array.dtype, array.stream, array.gpu_data)


def _run_and_keep(text: str, names: dict[str, Any]) -> None:
    """Numba writes the kernel of a ufunc as text, by which it can be matched on every Python."""
    names["__cubinet_source__"] = text
    exec(text, names)
