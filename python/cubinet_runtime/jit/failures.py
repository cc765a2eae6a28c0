"""Give the launcher's errors the classes that a program written for Numba catches."""

import functools
import sys
from typing import Any

# The refusals that stand for an error of the driver, with its name.
_STATUSES = {
    "grid_range": "CUDA_ERROR_INVALID_VALUE",
    "block_range": "CUDA_ERROR_INVALID_VALUE",
    "shared_range": "CUDA_ERROR_INVALID_VALUE",
    "shared_limit": "CUDA_ERROR_INVALID_VALUE",
    "nothing_fits": "CUDA_ERROR_INVALID_VALUE",
    "cpu_limit": "CUDA_ERROR_INVALID_VALUE",
    "block_limit": "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
    "cooperative_grid": "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE",
}


def is_out_of_range(error: Exception) -> bool:
    """Whether nothing was launched, because a number does not fit its parameter."""
    return getattr(error, "_reason", None) == "out_of_range"


def as_numbas(error: Exception) -> Exception:
    """`error`, or if the driver would have raised it, a copy that is also of Numba's classes."""
    driver = sys.modules["numba.cuda.cudadrv.driver"]
    name = getattr(error, "name", None) if hasattr(error, "sticky") else None
    name = name or _STATUSES.get(getattr(error, "_reason", ""))
    if name is None or isinstance(error, driver.CudaAPIError):
        return error
    text = str(error) if name in str(error) else f"{error} ({name})"
    own: Any = type(error)
    made = _joined(own)(text)
    code = getattr(driver.binding.CUresult, name, getattr(error, "code", None))
    vars(made).update(vars(error), code=code, msg=text)
    return made.with_traceback(error.__traceback__)  # type: ignore[no-any-return]


@functools.cache
def _joined(own: Any) -> Any:
    """Numba's driver calls raise CudaAPIError, and its launches cuda.core's CUDAError."""
    api_error = sys.modules["numba.cuda.cudadrv.driver"].CudaAPIError
    core_error = getattr(sys.modules.get("cuda.core._utils.cuda_utils"), "CUDAError", None)
    members = {
        "__init__": Exception.__init__,
        "__str__": Exception.__str__,
        "__reduce__": lambda self: (api_error, (self.code, self.msg)),
        "__module__": api_error.__module__,
    }
    return type(api_error.__name__, (api_error, *filter(None, [core_error]), own), members)
