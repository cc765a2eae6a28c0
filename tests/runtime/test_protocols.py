"""What is particular to each array library and protocol, and arrays that lie or break."""

import functools
import gc
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.devices import runs_on

ONES = np.ones(4, "f4")
with_torch = runs_on(standin="torch old_torch", gpu="torch")


def all_deleted():
    import producer

    exported, deleted = producer.counts()
    return exported == deleted > 0


def offering(interface):
    return SimpleNamespace(__cuda_array_interface__=interface)


@runs_on(standin="jax", gpu="jax")
def test_case_04_jax_arrays_are_input_only(kernels, device):
    x, y = device.array(ONES), np.zeros(4, "f4")
    kernels.axpy(3.0, x, y)
    assert y.tolist() == [3] * 4
    with pytest.raises(ValueError, match=r"(?s)'y'.*JAX"):
        kernels.axpy(3.0, x, x)
    assert (device.host(x) == ONES).all()


@runs_on(standin="dlpack exchange")
def test_case_04_a_copy_made_by_dlpack_is_input_only(kernels, device):
    copied, y = device.array(ONES), device.array(ONES)
    copied.flags = 2
    kernels.axpy(1.0, copied, y)
    assert device.host(y).tolist() == [2] * 4
    with pytest.raises(ValueError, match=r"'y'.*(copy|read-only)"):
        kernels.axpy(1.0, y, copied)


@runs_on(standin="torch dlpack")
def test_case_03_vector_lanes_and_unknown_type_codes_are_refused(kernels, device):
    out = device.array(ONES)
    for out.dlpack_type in [(2, 32, 2), (2, 16, 2), (2, 32, 0), (3, 64, 1), (99, 32, 1), (0, 4, 1)]:
        with pytest.raises(TypeError, match="'out'"):
            kernels.echo[1, 1](1, out)


@with_torch
def test_case_03_bfloat16_is_not_float16(kernels, device):
    out = device.array(np.zeros(1, "f2"))
    if device.kind == "gpu":
        brain = out.view(device.torch.bfloat16)
    else:
        brain = out[:]
        brain.dlpack_type = (4, 16, 1)
    kernels.echo[1, 1](1.0, out)
    assert device.host(out).view("u2")[0] == 0x3C00
    kernels.echo[1, 1](1.0, brain)
    assert device.host(out).view("u2")[0] == 0x3F80
    with pytest.raises(TypeError, match="'x' is bfloat16"):
        kernels.axpy(1.0, brain, brain)


@with_torch
def test_case_05_lazy_conjugation_and_negation_are_refused(kernels, device):
    conjugate = device.array(np.ones(1, "c8"))
    if device.kind == "gpu":
        conjugate = conjugate.conj()
        negative = conjugate.imag
    else:
        negative = device.array(np.ones(2, "f4"))[1::2]  # as `imag` lies
        conjugate.conjugate = negative.negative = True
    with pytest.raises(ValueError, match=r"'out'.*resolve_conj"):
        kernels.echo[1, 1](1j, conjugate)
    with pytest.raises(ValueError, match=r"'x'.*resolve_neg"):
        kernels.axpy(1.0, negative, device.array(ONES[:1]))


@with_torch
def test_case_06_a_tensor_that_needs_a_gradient_is_refused_in_grad_mode(kernels, device):
    x, y, torch = device.array(ONES), device.array(ONES), sys.modules["torch"]
    if device.kind == "gpu":
        x, set_grad_mode = torch.nn.Parameter(x), torch.set_grad_enabled
    else:
        x.grad, set_grad_mode = True, lambda on: setattr(torch, "grad_mode", on)
    set_grad_mode(False)
    try:
        kernels.axpy(1.0, x, y)
    finally:
        set_grad_mode(True)
    for name, args in {"x": (x, y), "y": (y, x)}.items():
        with pytest.raises(ValueError, match=rf"'{name}'.*grad"):
            kernels.axpy(1.0, *args)
    assert device.host(y).tolist() == [2] * 4


@runs_on(standin="torch old_torch exchange dlpack")
def test_case_08_memory_that_is_not_a_gpus_is_refused(kernels, device):
    x, y = device.array(ONES), device.array(ONES)
    for x.device_type in [1, 3, 10] if "torch" in device.name else [10]:  # CPU, pinned, ROCm
        with pytest.raises((TypeError, ValueError), match="'x'"):
            kernels.axpy(1.0, x, y)
    x.device_type = 13  # managed
    kernels.axpy(1.0, x, y)
    assert device.host(y).tolist() == [2] * 4


@runs_on(standin="torch old_torch cupy exchange dlpack interface")
def test_case_08_null_data_is_refused(kernels, device):
    x, y = device.array(ONES), device.array(ONES)
    x.address = 0
    with pytest.raises(ValueError, match="'x'"):
        kernels.axpy(1.0, x, y)
    assert device.driver.launches() == []


@with_torch
def test_case_08_a_view_of_a_tensor_with_no_memory_is_refused(kernels, device):
    whole = device.array(np.ones(2004, "f4"))
    x, y = whole[2000:], device.array(ONES)
    if device.kind == "gpu":
        whole.untyped_storage().resize_(0)
    else:
        x.address = x.storage_offset = 8000
    with pytest.raises(ValueError, match=r"'x'.*no memory"):
        kernels.axpy(1.0, x, y)


@runs_on(standin="interface", gpu="interface")
def test_case_08_a_host_pointer_in_the_array_interface_is_refused(kernels, device):
    y = device.array(ONES)
    with pytest.raises((TypeError, ValueError), match="'x'"):
        kernels.axpy(1.0, offering(ONES.__array_interface__), y)
    kernels.axpy(1.0, y, y)
    assert device.host(y).tolist() == [2] * 4


@runs_on(gpu="torch")
def test_case_08_real_tensors_with_no_gpu_memory_are_refused(kernels, device):
    from torch._subclasses.fake_tensor import FakeTensorMode

    torch, y = device.torch, device.array(ONES)
    fake = FakeTensorMode().from_tensor(y)
    zero = torch._efficientzerotensor(4, device="cuda")
    for x in [y.cpu(), y.cpu().pin_memory(), y.to("meta"), y.to_sparse(), fake, zero, zero[1:]]:
        with pytest.raises((TypeError, ValueError, RuntimeError, BufferError)) as caught:
            kernels.axpy(1.0, x, y[: len(x)])
        assert not isinstance(caught.value, kernels.cuda.CudaError)
    kernels.axpy(1.0, y, y)
    assert device.host(y).tolist() == [2] * 4


def test_an_exchange_table_from_the_future_is_walked_back(kernels, standin, built):
    from support import fakes

    x = fakes.exchange_class({}, newer=True)(standin, ONES)
    kernels.axpy(1.0, x, x)
    assert x.address in standin.launches()[0].words


def test_an_array_is_read_anew_on_each_launch(kernels, standin, imitate):
    for name in ("torch", "cupy", "interface", "dlpack", "exchange"):
        x = imitate(name).array(ONES)
        kernels.axpy(1.0, x, x)
        x.address, x.shape = x.address + 4, (3,)  # as after resize_ or set_
        kernels.axpy(1.0, x, x)
        assert standin.launches()[-1].words[3:7] == [3, 4, x.address, 3], name


def test_a_new_class_at_a_dead_ones_address_is_not_mistaken_for_it(kernels, standin, built):
    from support import fakes

    x = fakes.DeviceArray(standin, ONES)
    for index in range(100):
        x.__class__ = type("Array", ([fakes.InterfaceArray, fakes.DLPackArray][index % 2],), {})
        kernels.axpy(1.0, x, x)
        x.__class__ = fakes.DeviceArray
        gc.collect(1)
    assert len(standin.launches()) == 100


def test_no_framework_is_imported(standin, built):
    program = """
import array, sys
at_start = set(sys.modules)
import launch_kernels
launch_kernels.axpy(1.0, array.array("f", [1]), array.array("f", [1]))
imported = sys.modules.keys() - at_start
print(imported & {"numpy", "numba", "torch", "cupy", "jax", "cuda", "cubinet"})
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_no_python_frame_runs_on_a_launch(kernels, standin, imitate):
    x = offering(imitate("interface").array(ONES).__cuda_array_interface__)
    frames = []
    for watch in (None, lambda frame, event, _: event == "call" and frames.append(frame.f_code)):
        sys.setprofile(watch)
        kernels.axpy(1.0, x, x)
        kernels.axpy(1.0, y=x, x=x, stream=0)
        kernels.axpy.forall(4)(1.0, x, x)
        kernels.axpy[(1, 1), 4, 0, 0](1.0, x, x)
        sys.setprofile(None)
    assert frames == []


def test_case_24_a_malformed_array_interface_is_refused(kernels, standin, imitate):
    y = imitate("interface").array(ONES)
    good = y.__cuda_array_interface__
    changes = {
        "shape": [None, 4, "4", (-4,), (4.0,), (2**70,), (4,) * 100, (2**62,), (None,)],
        "typestr": [None, 4, "", "<", "<f", "<f3", "<x4", "<f44444444444444444444", "é"],
        "data": [None, y.address, (), (y.address,), ("0", False), (-8, False), (2**64, False)],
        "strides": [4, (4, 4), (), (4.0,), (2**70,), (None,)],
        "stream": [0, -1, "1", 1.0],
        "mask": [y],
    }
    broken = [good | {key: value} for key, values in changes.items() for value in values]
    broken += [{k: v for k, v in good.items() if k != key} for key in ("shape", "typestr", "data")]
    for interface in [*broken, None, [], {}]:
        try:
            kernels.axpy(1.0, offering(interface), offering(interface))
        except (TypeError, ValueError, OverflowError):
            continue
        pytest.fail(f"accepted {interface}")
    assert standin.launches() == []


def test_case_24_a_used_or_foreign_capsule_is_refused(kernels, standin, imitate):
    import datetime

    x = imitate("dlpack").array(ONES)
    capsule = x.__dlpack__(max_version=(1, 0))

    class Repeater:
        __dlpack_device__ = x.__dlpack_device__

        def __dlpack__(self, **options):
            return capsule

    kernels.axpy(1.0, Repeater(), x)
    for capsule in [capsule, datetime.datetime_CAPI, None, 7]:  # noqa: B007, B020
        with pytest.raises((TypeError, ValueError), match="'x'"):
            kernels.axpy(1.0, Repeater(), x)
    assert len(standin.launches()) == 1 and all_deleted()


def test_case_24_a_tensor_of_an_unknown_version_is_only_deleted(kernels, standin, imitate):
    x = imitate("dlpack").array(ONES)
    x.major = 2
    with pytest.raises((TypeError, ValueError, BufferError)):
        kernels.axpy(1.0, x, x)
    assert standin.launches() == [] and all_deleted()


def test_case_24_an_exception_in_the_producer_reaches_the_caller(kernels, standin, imitate):
    good = imitate("dlpack").array(ONES)
    for name in ("torch", "old_torch", "cupy", "interface", "dlpack", "exchange"):
        x = imitate(name).array(ONES)
        x.__class__ = type("Broken", (type(x),), {"address": property(lambda _: 1 / 0)})
        with pytest.raises((ZeroDivisionError, TypeError)) as caught:
            kernels.axpy(1.0, good, x)
        assert ZeroDivisionError in (caught.type, type(caught.value.__cause__)), name
    assert standin.launches() == []


@pytest.mark.parametrize("name", ["dlpack", "old_dlpack", "exchange", "old_torch"])
def test_case_24_each_deleter_runs_once_whatever_the_outcome(kernels, standin, imitate, name):
    library = imitate(name)
    x, short, doubles = map(library.array, (ONES, ONES[:2], np.ones(4)))
    kernels.axpy(1.0, x, x)
    kernels.axpy.forall(0)(1.0, x, x)
    standin.fail("cuLaunchKernel", 1)
    for args in [(1.0, x, x), (1.0, x, short), (1.0, x, doubles), (1.0, x, None), (1e99, x, x)]:
        with pytest.raises((TypeError, ValueError, OverflowError, kernels.cuda.CudaError)):
            kernels.axpy(*args)
    assert all_deleted()


ARRAYS = st.sampled_from([ONES, np.ones((2, 2), "i2"), np.ones(1, "O"), np.ones(0), np.float32(1)])
LEAVES = (
    ARRAYS | st.none() | st.integers() | st.floats() | st.complex_numbers() | st.text(max_size=2)
)


def test_case_24_no_argument_crashes_the_launcher(kernels, standin):
    def launch(name, args):
        with suppress(TypeError, ValueError, OverflowError):
            getattr(kernels, name).forall(1)(*args)

    nested = st.recursive(
        LEAVES, lambda inner: st.lists(inner, max_size=3).map(tuple), max_leaves=4
    )
    names = st.sampled_from(["axpy", "echo", "nested", "options", "choose", "store", "weigh"])
    given(names, st.lists(nested, min_size=1, max_size=3))(launch)()

    deep = functools.reduce(lambda inner, _: (inner,), range(10_000), ())
    for huge in (deep, (ONES,) * 2000, (0,) * 10**6):
        with pytest.raises((TypeError, ValueError), match="given"):
            kernels.nested[1, 1](huge, np.ones(5))


def test_a_producer_may_launch_while_it_is_being_read(kernels, standin, imitate):
    x, other = (imitate("interface").array(np.ones(size, "f4")) for size in (4, 9))

    class Lazy:
        @property
        def __cuda_array_interface__(self):
            kernels.axpy(5.0, other, other)
            return x.__cuda_array_interface__

    kernels.axpy(1.0, x, x)
    kernels.axpy(1.0, x, Lazy())
    assert standin.launches()[-1].parameters == standin.launches()[0].parameters
