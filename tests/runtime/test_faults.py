"""A failure in each driver call in turn: an exception, no leak, and the next launch works."""

import ctypes
import importlib
import itertools
import pkgutil
from functools import partial

import numpy as np
import pytest

from support.isolation import in_a_fork

ONES = np.ones(4, "f4")
UNKNOWN, ILLEGAL_ADDRESS = 999, 700


@pytest.fixture
def launch(name, kernels, standin, imitate, monkeypatch):
    """A launch that takes the path `name` through the launcher."""
    monkeypatch.setenv("CUBINET_DEVICE", "cuda")
    torch, cupy, interface = imitate("torch"), imitate("cupy"), imitate("interface")
    torch.streams[0], cupy.streams[0], side = (standin.stream() for _ in range(3))
    integers, raising = torch.array(np.ones(4, "i8")), torch.array(np.ones(4, "i4"))
    x, y, z = torch.array(ONES), cupy.array(ONES), interface.array(ONES, device=1)
    held = imitate("dlpack").array(ONES)
    particle = np.zeros(1, np.dtype([("id", "i2"), ("mass", "f8"), ("at", "f4", 3)], align=True))

    def set_error_code(launch):
        if "checked" in launch.entry:
            cleared = next(c for c in reversed(standin.history()) if c.name == "cuMemsetD8Async")
            ctypes.c_int32.from_address(cleared.to).value = 1

    def raise_on_the_device():
        with pytest.raises((ValueError, ZeroDivisionError)):
            kernels.checked(raising)

    standin.on_launch(set_error_code)
    if name == "debug":
        standin.select()  # the kernel's exception rightly hides a later failure to pop a context
    return dict(  # noqa: C408
        plain=lambda: kernels.axpy(1.0, x, x),
        other_device=lambda: kernels.axpy.forall(4)(1.0, z, z),
        three_streams=lambda: kernels.axpy(1.0, x, y, stream=side),
        held_tensor=lambda: kernels.axpy(1.0, held, x),
        host_arrays=lambda: kernels.accumulate[1, 1](np.ones(4, "i4"), np.ones(8, "i4")[::2]),
        record=lambda: kernels.weigh[1, 1](particle[0]),
        shared_memory=lambda: kernels.use_shared.forall(4, sharedmem=60_000)(integers),
        cooperative=lambda: kernels.reverse(integers, integers),
        debug=raise_on_the_device,
        preload=lambda: kernels.cuda.preload(kernels.idle),
        info=kernels.heavy.info,
    )[name]


LAUNCHES = ["plain", "other_device", "three_streams", "held_tensor", "host_arrays", "record"]
LAUNCHES += ["shared_memory", "cooperative", "debug"]
# What each of these calls would have given back stays held when it fails.
RELEASES = {
    "cuMemFree": "memory",
    "cuEventDestroy": "event",
    "cuCtxPopCurrent": "depth",
    "cuDevicePrimaryCtxRelease": "retains",
}


def from_here(standin, function):
    """`function()`, in a copy of this process and its driver."""

    def run():
        standin.library.standin_adopt()
        result = function()
        standin.check()
        return result

    return in_a_fork(run)


def fail_and_recover(launch, skip, kernels, standin, healthy):
    """Fail one call of a launch. Returns its name, or None if the launch makes fewer."""
    standin.forget()
    standin.fail(None, UNKNOWN, skip=skip)
    try:
        launch()
        error = None
    except kernels.cuda.CudaError as caught:
        error = caught.with_traceback(None)
    standin.heal()
    failed = next((call for call in standin.calls() if call.injected), None)
    if failed is None:
        return None
    assert error is not None, f"the failure of {failed.name} (call {skip}) went unnoticed"
    assert (error.call.removesuffix("_v2"), error.code, error.sticky) == (failed.name, 999, False)
    assert failed.name in str(error) and "CUDA_ERROR_UNKNOWN" in str(error) and error.advice
    if failed.name == "cuCtxPopCurrent":
        standin.get("cuCtxPopCurrent_v2")
    launch()
    held = standin.live()
    if kind := RELEASES.get(failed.name):
        healthy[kind] = held[kind] = min(held[kind], healthy[kind] + 1)
    assert held == healthy, f"after {failed.name} (call {skip}) failed"
    return failed.name


# Forks are slow under ASan, and the C code of a first launch is the same on every path.
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.unsanitized] * (name != "held_tensor"))
        for name in [*LAUNCHES, "preload", "info"]
    ],
)
def test_each_call_of_a_first_launch_may_fail(kernels, standin, launch):
    runtime = kernels._runtime
    for module in pkgutil.walk_packages(runtime.__path__, f"{runtime.__name__}."):
        if not module.name.rpartition(".")[2].startswith(("jax", "torch")):  # which import those
            importlib.import_module(module.name)  # once, not in each copy

    def rehearse():
        standin.forget()
        launch()
        return [call.name for call in standin.calls()], standin.live()

    names, healthy = from_here(standin, rehearse)
    assert "cuLibraryLoadData" in names
    for skip, call in enumerate(names):
        if names[skip - 1 : skip + 2] != [call] * 3:  # the middle of a loop adds nothing
            attempt = partial(fail_and_recover, launch, skip, kernels, standin, healthy)
            assert from_here(standin, attempt) == call


@pytest.mark.parametrize("name", LAUNCHES)
def test_each_call_of_a_later_launch_may_fail(kernels, standin, launch):
    import producer

    launch()
    healthy = standin.live()
    for skip in itertools.count():
        if not fail_and_recover(launch, skip, kernels, standin, healthy):
            break
    exported, deleted = producer.counts()
    assert skip >= 2 and exported == deleted


@pytest.mark.parametrize("name", ["three_streams", "held_tensor", "host_arrays", "debug"])
def test_a_sticky_error_in_any_call_is_the_one_reported(kernels, standin, launch):
    launch()
    standin.forget()
    launch()
    for skip in range(len(standin.calls())):
        standin.fail(None, ILLEGAL_ADDRESS, skip=skip)
        for _ in range(2):
            with pytest.raises(kernels.cuda.CudaError, match="restart") as caught:
                launch()
            assert caught.value.sticky and caught.value.code == ILLEGAL_ADDRESS
        standin.heal()
        standin.call("cuCtxSetCurrent", None)
        assert standin.live()["depth"] == 0


def test_a_code_that_the_driver_cannot_name_is_still_reported(kernels, standin):
    standin.fail("cuLaunchKernel", 12345)
    with pytest.raises(kernels.cuda.CudaError, match="12345"):
        kernels.idle[1, 1]()
