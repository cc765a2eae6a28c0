"""An ordinary Numba CUDA program, for `cubinet run`. It prints each check's failure, or null."""

import collections
import enum
import json
import multiprocessing
import os
import pickle
import subprocess
import sys
import traceback
import warnings

import numpy as np
import pytest
from numba import cuda, guvectorize, njit, types, vectorize
from numba.core.errors import TypingError
from numba.cuda.cudadrv.driver import CudaAPIError
from numba.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32

import cubinet

ON_GPU = sys.argv[1:2] == ["gpu"]
OFFSET = 1
cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = cuda.config.CUDA_WARN_ON_IMPLICIT_COPY = False


@cuda.jit
def fill(out, value):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = value


def is_ours(dispatcher):
    return {type(each).__name__ for each in dispatcher.overloads.values()} == {"Overload"}


def check_a_kernel_with_warp_operations():
    @cuda.jit
    def neighbours(out):
        out[cuda.grid(1)] = cuda.shfl_xor_sync(0xFFFFFFFF, cuda.grid(1), 1)

    assert cuda.is_available()
    out = cuda.device_array(64, "i8")
    neighbours[2, 32](out)
    assert is_ours(neighbours)
    assert (out.copy_to_host() == np.arange(64) ^ 1).all()


def check_forall_takes_values_anew_for_a_list_of_signatures():
    value, out = 1, cuda.device_array(1)

    @cuda.jit(["(f8[:],)", "(f4[:],)"])
    def listed(out):
        out[0] = value

    value = 2
    listed.forall(1, 1)(out)
    assert out[0] == 2
    listed[1, 1](out)
    assert out[0] == 1


def check_a_signature_freezes_types_functions_and_builtins():
    helpers, out = [], cuda.device_array(3)
    for convert in np.float32, np.float64:
        helpers += [cuda.jit("f8(f8)", device=True)(lambda a: convert(a))]  # noqa: B023
    narrow, wide = helpers
    names = {}
    largest = cuda.jit("f8(f8)", device=True)(eval("lambda a: max(a, 1)", names))
    names["max"] = min

    @cuda.jit
    def apply(out):
        out[0], out[1], out[2] = narrow(0.1), wide(0.1), largest(0.1)

    apply[1, 1](out)
    assert out.copy_to_host().tolist() == [float(np.float32(0.1)), 0.1, 1]


def check_later_launches_skip_numba():
    out, asked = cuda.device_array(4), []
    stored = fill[1, 4]
    for value in range(3):
        stored(out, float(value))
        fill.forall(4)(out, float(value))
    fill.call = fill.specialize = lambda *arguments: asked.append(arguments)
    try:
        stored(out, 7.0)
        fill[2, 2](out[:3], 8.0)
        fill.forall(2)(out[:2], 9.0)
    finally:
        del fill.call, fill.specialize
    assert not asked
    assert out.copy_to_host().tolist() == [9, 9, 8, 7]
    assert stored.griddim == (1, 1, 1)
    assert pickle.loads(pickle.dumps(stored)).blockdim == (4, 1, 1)


def check_every_launch_gets_the_types_of_numba():
    """Each value differs from an earlier one in one respect, and comes after its route is known."""

    class Colour(enum.IntEnum):
        RED = 1

    @cuda.jit
    def ignore(value):
        pass

    square, pair = np.zeros((4, 4), "f4"), collections.namedtuple("pair", "a b")
    frozen, on_device = np.zeros((4, 4), "f4"), cuda.to_device(square)
    frozen.flags.writeable = False
    fields = [("a", "f4"), ("b", "f4")]
    values = [1, True, 1.0, np.float32(1), Colour.RED, (1, 2), pair(1, 2), (1, 2.0)]
    values += [square, square.T, frozen, on_device, on_device[:, ::2], on_device[0]]
    values += [np.zeros(1, fields), np.zeros(1, fields[::-1])]
    for value in values * 2:
        expected = (ignore.typeof_pyval(value),)
        for _ in range(3):
            before = launches(ignore.overloads.get(expected))
            ignore[1, 1](value)
            assert launches(ignore.overloads[expected]) == before + 1, value


def launches(overload):
    variants = overload.kernel.info()[0]["variants"] if overload else []
    return sum(each["launches"] for each in variants)


def check_eager_signatures_convert_and_freeze():
    global OFFSET
    OFFSET = 1

    @cuda.jit(["(f8[::1], f4)"])
    def shifted(out, value):
        out[0] = value + np.float32(OFFSET)

    OFFSET, out = 2, np.zeros(1)
    for _ in range(3):
        shifted[1, 1](out, 0.1)
    assert is_ours(shifted)
    assert out[0] == np.float32(0.1) + np.float32(1)
    shifted.recompile()
    shifted[1, 1](out, 0.0)
    assert out[0] == 2


def check_an_integer_that_does_not_fit_wraps_as_under_the_jit():
    @cuda.jit("(i8[::1], UniTuple(i4, 2))")
    def store(out, pair):
        out[0] = pair[1]

    out = np.zeros(1, "i8")
    for value, expected in [(1, 1)] * 3 + [(0xFFFFFFFF, -1)]:
        store[1, 1](out, (0, value))
        assert out[0] == expected


def check_device_functions_with_signatures():
    global OFFSET
    OFFSET, out = 1, np.zeros(1)

    @cuda.jit("i8(i8)", device=True)
    def total(n):
        return OFFSET + 2 * n

    @cuda.jit
    def calling(out):
        out[0] = total(3.5)

    OFFSET = 2
    calling[1, 1](out)
    assert out[0] == 7
    assert "ret " in total.inspect_llvm((types.int64,))
    with pytest.raises(cuda.core.errors.TypingError, match="absent"):
        cuda.jit("f4(f4)", device=True)(lambda x: x.absent)


def check_a_helper_whose_values_have_changed_is_reported():
    global OFFSET
    OFFSET, out, helper = 1, np.zeros(1), cuda.jit(lambda: OFFSET)

    def store(out):
        out[0] = helper()

    cuda.jit(store)[1, 1](out)
    OFFSET = 2
    with pytest.warns(RuntimeWarning, match="have changed since a kernel first called it"):
        cuda.jit(store)[1, 1](out)
    assert out[0] == 2


def check_an_array_of_another_library():
    class Foreign:
        def __init__(self, array):
            self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__

    foreign = Foreign(cuda.device_array(4))
    for value in range(3):
        fill[1, 4](foreign, float(value))
    assert (cuda.as_cuda_array(foreign).copy_to_host() == 2).all()


def check_hints_and_mapped_arrays():
    kept, written, mapped = np.zeros(4), np.zeros(4), cuda.mapped_array(4)
    for array in [cuda.In(kept), cuda.InOut(written), mapped] * 3:
        fill[1, 4](array, 1.0)
    cuda.synchronize()
    assert (kept.sum(), written.sum(), mapped.sum()) == (0, 4, 4)


def check_streams_and_events_have_numbas_classes():
    driver = cuda.cudadrv.driver
    for stream in cuda.stream(), cuda.default_stream():
        assert isinstance(stream, driver.Stream) and not isinstance(stream, driver.Event)
        fill[1, 4, stream](out := np.zeros(4), 1.0)
        stream.synchronize()
        assert (out == 1).all()
    assert isinstance(cuda.event(), driver.Event)


def check_closures_of_one_name_stay_apart():
    def make(constant):
        @cuda.jit
        def store(out):
            out[0] = constant

        return store

    kernels, out = [make(3), make(4)], np.zeros(1)
    for kernel, expected in [*zip(kernels, [3, 4], strict=True)] * 3:
        kernel[1, 1](out)
        assert out[0] == expected


def check_specialize_and_callbacks():
    out, seen = cuda.device_array(4), []
    configured = fill.specialize(out, 1.0)[1, 4]
    for _ in range(3):
        configured(out, 5.0)
    configured.pre_launch_callbacks.append(lambda kernel, _: seen.append(kernel.argument_types))
    configured(out, 6.0)
    assert seen == [(types.float64[::1], types.float64)]
    assert (out.copy_to_host() == 6).all()


def check_a_view_has_the_memory_of_its_array():
    whole = cuda.device_array(4, "i8")
    assert whole.view("f8").gpu_data == whole.gpu_data != whole[1:].gpu_data


def check_ufuncs_and_reductions():
    @vectorize(["f4(f4, f4)"], target="cuda")
    def add(a, b):
        return a + b

    @guvectorize(["(f4[:], f4[:], f4[:])"], "(n),(n)->()", target="cuda")
    def dot(a, b, out):
        out[0] = 0
        for i in range(len(a)):
            out[0] += a[i] * b[i]

    x = np.arange(12, dtype="f4").reshape(3, 4)
    for a, b in (x, x[:1]), (x, x[1]), (x[1], x[:, :1]), (x[:1], x[2]), (x, x.reshape(3, 1, 4)):
        assert np.array_equal(add(a, b), a + b)
        on_device = [cuda.to_device(each.copy()) for each in (a, b)]
        assert np.array_equal(add(*on_device).copy_to_host(), a + b)
    assert (add(cuda.to_device(x), cuda.to_device(x)).copy_to_host() == 2 * x).all()
    out = cuda.to_device(np.zeros((3, 4), "f4", order="F"))
    add(x, x, out=out)
    assert (out.copy_to_host() == 2 * x).all()
    for values in x.ravel(), x.ravel()[:7]:
        assert add.reduce(on_device := cuda.to_device(values)) == add.reduce(values) == values.sum()
        assert np.array_equal(on_device.copy_to_host(), np.arange(values.size))
    assert (dot(x, x[0]) == x @ x[0]).all()
    assert cuda.reduce(lambda a, b: a + b)(np.arange(1000.0)) == 499500


def check_numbas_own_kernels():
    from numba.cuda.kernels.transpose import transpose

    @cuda.jit
    def draw(states, out):
        out[cuda.grid(1)] = xoroshiro128p_uniform_float32(states, cuda.grid(1))

    out, x = np.zeros(8, "f4"), np.arange(6.0).reshape(2, 3)
    draw[1, 8](create_xoroshiro128p_states(8, seed=1), out)
    assert len(set(out)) == 8 and ((out >= 0) & (out < 1)).all()
    assert (transpose(cuda.to_device(x)).copy_to_host() == x.T).all()


def check_errors_have_numbas_classes():
    @cuda.jit("(i8[::1],)")
    def together(out):
        out[cuda.grid(1)] = 1
        cuda.cg.this_grid().sync()

    out = cuda.device_array(4)
    with pytest.raises(cuda.core.errors.TypingError, match="absent"):
        cuda.jit(lambda x: x.absent)[1, 1](out)
    with pytest.raises(TypingError, match="known when") as refused:
        cuda.jit(lambda x: cuda.shared.array(x.size, x.dtype).fill(0))[1, 1](out)
    assert isinstance(refused.value, cuda.core.errors.TypingError)
    with pytest.raises(TypingError) as refused:
        cuda.jit(lambda x: x.copy().fill(0))[1, 1](out)
    assert "cuda.local.array" in refused.value.__notes__[0]
    with pytest.raises(CudaAPIError, match="CUDA_ERROR_INVALID_VALUE"):
        fill[1, 2048](out, 1.0)
    most = next(iter(together.overloads.values())).max_cooperative_grid_blocks(128)
    out = cuda.device_array(128 * most, "i8")
    for _ in range(3):
        together[most, 128](out)
    with pytest.raises(CudaAPIError) as caught:
        together[most * 64, 128](out)
    assert caught.value.code == 720


def check_what_export_adds():
    @cubinet.export("(f4, f4[::1], f4[::1])", shapes={"x": "n", "y": "n"}, over="n")
    @cuda.jit
    def axpy(a, x, y):
        i = cuda.grid(1)
        if i < y.size:
            y[i] += a * x[i]

    x, y = np.ones(5, "f4"), np.zeros(5, "f4")
    axpy(2, x, y=y)
    axpy[1, 8](1.0, x, y)
    axpy.forall(5)(1.0, x, y)
    assert (y == 4).all()
    assert [each["signature"] for each in axpy.info()] == ["(float32, float32[::1], float32[::1])"]
    with pytest.raises(ValueError, match="n is 5"):
        axpy(2, x, y[:4])
    with pytest.raises(TypeError, match="no compiled signature"):
        axpy(2, x, np.zeros(5))
    with pytest.warns(RuntimeWarning, match="A wheel would refuse"):
        axpy[1, 8](2.0, x, wide := np.zeros(5))
    assert (wide == 2).all()


def check_an_export_with_no_signature():
    @cubinet.export(shapes={"out": "n"}, over="n")
    @cuda.jit
    def count(out, step=2):
        if cuda.grid(1) < out.size:
            out[cuda.grid(1)] = step * cuda.grid(1)

    count(out := np.zeros(3))
    assert out.tolist() == [0, 2, 4]


def check_the_programs_cpu_numba_is_left_alone():
    @njit
    def last(x):
        return x[-1] + sum([i for i in range(3)])  # noqa: C416

    @cuda.jit
    def calling(x):
        x[0] = helper(x)

    helper, x = njit(lambda x: x[-1]), np.arange(3.0)
    calling[1, 1](x)
    assert (x[0], helper(x), last(x)) == (2, 2, 5)


def check_corrections_apply_to_kernels_and_stay_out_of_the_process():
    @cuda.jit("f4(f4[::1])", device=True)
    def swap(x):
        return cuda.atomic.exch(x, 0, np.float32(2))  # Numba has it for integers only

    def use(x):
        x[1] = swap(x)

    cuda.jit(use)[1, 1](x := np.array([1, 0], "f4"))
    assert x.tolist() == [2, 1]
    with pytest.raises(TypingError, match="exch"):
        cuda.compile_ptx(swap.py_func, (types.float32[::1],), device=True)


def in_a_child(value):
    fill[1, 2](out := np.zeros(2), float(value))
    return is_ours(fill) and out.tolist() == [value, value]


def check_child_processes():
    for method in ["spawn"] if ON_GPU else ["fork"]:
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.apply(in_a_child, [3])
    code = "import program; assert program.in_a_child(4)"
    subprocess.run([sys.executable, "-c", code], cwd=os.path.dirname(__file__), check=True)


def gpu_check_what_we_refuse_goes_to_the_jit():
    table, out = cuda.to_device(np.arange(2.0)), np.zeros(1)

    @cuda.jit
    def peek(out):
        out[0] = table[1]

    with pytest.warns(RuntimeWarning, match="peek.*compiled by Numba's JIT.*whose address"):
        peek[1, 1](out)
    assert out[0] == 1 and not is_ours(peek)


def gpu_check_streams():
    stream, host = cuda.stream(), cuda.pinned_array(1 << 20)
    out = cuda.device_array(host.size, stream=stream)
    for value in range(4):
        fill[4096, 256, stream](out, float(value))
        fill.forall(out.size, stream=stream)(out, value + 0.5)
        out.copy_to_host(host, stream=stream)
        stream.synchronize()
        assert (host == value + 0.5).all()


def gpu_check_launching_the_ptx_through_cupy():
    import cupy

    out = cupy.zeros(4)
    (kernel,) = fill.specialize(out, 1.0).overloads.values()
    module = cupy.cuda.function.Module()
    module.load(kernel._codelibrary.get_asm_str().encode())
    module.get_function(kernel.entry_name)((1,), (4,), (0, 0, 4, 8, out, 4, 8, 3.0))
    assert (out == 3).all() and "_numbas" not in vars(kernel)
    for value in range(4):
        fill[1, 4](out, float(value))
    assert (out == 3).all() and kernel.regs_per_thread > 0 and kernel.const_mem_size >= 0


if __name__ == "__main__":
    failures = {}
    for name, check in list(globals().items()):
        if name.startswith(("check_", "gpu_check_") if ON_GPU else "check_"):
            try:
                with warnings.catch_warnings():
                    warnings.filterwarnings("error", category=RuntimeWarning)
                    failures[name] = check()
            except BaseException:
                failures[name] = traceback.format_exc()
    print(json.dumps(failures))
