"""Rank, dtype, layout, shape and writability of arrays, and the choice of signature."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.devices import everywhere, runs_on, with_all_arrays

MATRIX = np.arange(30, dtype="f4").reshape(5, 6)


def launch_counts(kernel):
    return np.array([sum(v["launches"] for v in entry["variants"]) for entry in kernel.info()])


@with_all_arrays
def test_each_way_to_launch_gives_the_result(kernels, device):
    for dtype in ("f4", "f8"):
        values = np.arange(300, dtype=dtype)
        x, y = device.array(values), device.array(np.ones(300, dtype))
        kernels.axpy(1, x, y)
        kernels.axpy.forall(300)(2.0, x, y)
        kernels.axpy[3, 128](np.float32(4), x, y)
        assert (device.host(y) == 1 + 7 * values).all()
        assert (device.host(x) == values).all()


@with_all_arrays
def test_the_dtype_picks_the_signature(kernels, device):
    for dtype in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split():  # noqa: SIM905
        out = device.array(np.zeros(2, dtype))
        kernels.echo[1, 1](True, out)
        assert device.host(out).tolist() == [1, 0]


@with_all_arrays
def test_case_02_views_reach_a_strided_signature_uncopied(kernels, device):
    keys = [np.s_[::2, 1::3], np.s_[1:4, 2:], np.s_[2:3, ::2], np.s_[:, 4:5]]
    for key in keys + [np.s_[::-1, :], np.s_[::-2, ::-1]] * device.reverses:
        target, expected = device.array(np.zeros((5, 6), "f4", order="F")), np.zeros((5, 6))
        kernels.copy(device.array(MATRIX)[key], target[key])
        expected[key] = MATRIX[key]
        assert (device.host(target) == expected).all(), key
    target = device.array(np.zeros((5, 6), "f4"))
    kernels.copy(device.broadcast(device.array(np.full((1, 1), 9, "f4")), (5, 6)), target)
    assert (device.host(target) == 9).all()


@with_all_arrays
def test_case_02_a_view_is_refused_by_a_contiguous_signature(kernels, device):
    x, y = device.array(np.ones(32, "f4")), device.array(np.zeros(4, "f4"))
    views = [x[:8:2], x[::8], device.broadcast(x[:1], (4,))]
    for view in views + [x[3::-1] for _ in range(device.reverses)]:
        with pytest.raises(TypeError, match=r"'x' is float32\[:\]"):
            kernels.axpy(1.0, view, y)
    assert not device.host(y).any()


@everywhere
def test_a_contiguous_signature_wins_over_a_strided_one(kernels, device):
    assert kernels.copy.signatures[1] == "(float32[:, ::1], float32[:, ::1])"
    for orders, winner in {"CC": 1, "FF": 2, "CF": 0, "FC": 0}.items():
        source = device.array(MATRIX.copy(orders[0]))
        target = device.array(np.zeros_like(MATRIX, order=orders[1]))
        before = launch_counts(kernels.copy)
        kernels.copy(source, target)
        assert np.flatnonzero(launch_counts(kernels.copy) - before).tolist() == [winner]
        assert (device.host(target) == MATRIX).all()


@runs_on(standin="interface cupy exchange", cpu="numpy", gpu="cupy exchange")
def test_any_view_of_five_axes_keeps_its_shape_and_strides(kernels, device):
    values = np.zeros((4, 5, 6, 7, 8), "i2")
    array, out = device.array(values), device.array(np.zeros(12, "i8"))

    @settings(max_examples=25)
    @given(st.tuples(*[st.sampled_from([1, 2, 3, -1, -3])] * 5))
    def check(steps):
        key = tuple(slice(None, None, step) for step in steps)
        kernels.measure[1, 1](array[key], out)
        view = values[key]
        assert device.host(out).tolist() == [view.size, 2, *view.shape, *view.strides]

    check()


@runs_on(standin="torch", cpu="numpy", gpu="cupy")
def test_overlapping_and_offset_arguments_behave_as_in_python(kernels, device):
    views = [np.s_[0:4], np.s_[1:5], np.s_[3:7], np.s_[4:8], np.s_[0:8:2], np.s_[7:3:-1]]
    for x in views:
        for y in views:
            expected = np.arange(1, 9, dtype="i4")
            array = device.array(expected)
            kernels.accumulate[1, 1](array[x], array[y])
            for i in range(4):
                expected[y][0] += expected[x][i]
                expected[y][i] += expected[x][0]
            assert device.host(array).tolist() == expected.tolist(), (x, y)


@with_all_arrays
def test_case_03_the_wrong_dtype_or_rank_is_named_with_the_signatures(kernels, device):
    x = device.array(np.zeros(4, "f4"))
    wrong = {"int32": np.zeros(4, "i4"), "float64": np.zeros(4), "float32": np.zeros((4, 1), "f4")}
    for name, values in wrong.items():
        with pytest.raises(TypeError, match=rf"axpy\(\): argument 'y' is {name}\[") as caught:
            kernels.axpy(1.0, x, device.array(values))
        assert all(signature in str(caught.value) for signature in kernels.axpy.signatures)
    for stranger in (None, 1.0, [0.0] * 4, "text", object()):
        with pytest.raises(TypeError, match="'y'"):
            kernels.axpy(1.0, x, stranger)
    with pytest.raises(TypeError, match="'a'"):
        kernels.axpy(x, x, x)


@runs_on(standin="interface numpy", cpu="numpy", gpu="interface numpy")
def test_case_03_another_byte_order_or_time_unit_is_refused(kernels, device):
    swapped = np.dtype("f4").newbyteorder()
    for value, dtype in [(1.0, swapped), (np.datetime64(1, "ms"), "M8[s]"), (1, "S4")]:
        with pytest.raises(TypeError, match="'out'"):
            kernels.echo[1, 1](value, device.array(np.zeros(1, dtype)))


@with_all_arrays
def test_shapes_are_enforced(kernels, device):
    x, y = device.array(np.ones(4, "i4")), device.array(np.zeros(3, "i4"))
    with pytest.raises(ValueError, match=r"tally\(\).*'counts'"):
        kernels.tally(x, y)
    source, target = device.array(MATRIX), device.array(np.zeros((6, 5), "f4"))
    for launch in (kernels.copy, kernels.copy[1, (8, 8)], kernels.copy.forall(0)):
        with pytest.raises(ValueError, match=r"copy\(\).*'target'") as caught:
            launch(source, target)
        assert "5" in str(caught.value) and "6" in str(caught.value)
    assert not device.host(y).any() and not device.host(target).any()


@with_all_arrays
def test_case_04_a_broadcast_output_is_refused(kernels, device):
    target = device.broadcast(device.array(np.zeros((1, 1), "f4")), (5, 6))
    with pytest.raises(ValueError, match=r"'target'.*(broadcast|read-only)"):
        kernels.copy(device.array(MATRIX), target)


@runs_on(standin="interface dlpack exchange numpy", cpu="numpy", gpu="interface dlpack numpy")
def test_case_04_a_read_only_array_may_be_read_but_not_written(kernels, device):
    def frozen(values):
        array = device.array(values)
        if isinstance(array, np.ndarray):
            array.flags.writeable = False
        else:
            array.flags = 1
        return array

    x, counts = frozen(np.arange(5, dtype="i4")), device.array(np.zeros(2, "i4"))
    kernels.tally(x, counts)
    assert device.host(counts).tolist() == [3, 2]
    with pytest.raises(ValueError, match=r"'counts'.*read-only"):  # written only by an atomic
        kernels.tally(x, frozen(np.zeros(2, "i4")))
    with pytest.raises(ValueError, match=r"'out'.*read-only"):
        kernels.echo[1, 1](1, x)
    with pytest.raises(ValueError, match=r"given.*read-only"):
        kernels.nested[1, 1]((0, (0, (0, 0)), (), 0, frozen(np.ones(1))), device.array(np.ones(5)))


@pytest.mark.unsanitized
@runs_on(standin="interface torch cupy", cpu="numpy", gpu="interface exchange")
def test_case_11_more_than_2_to_the_31_elements(kernels, device):
    values = np.zeros(2**31 + 8, "u1")  # never touched, so it takes no memory
    x = values if device.kind == "cpu" else device.array(values, upload=False)
    size = device.array(np.zeros(1, "i8"))
    kernels.mark_last[1, 1](x, size)
    assert device.host(size)[0] == 2**31 + 8
    assert device.host(x[-1:])[0] == 7


@with_all_arrays
def test_case_12_empty_and_zero_dimensional_arrays(kernels, device):
    empty, counts = device.array(np.zeros(0, "i4")), device.array(np.zeros(2, "i4"))
    kernels.tally(empty, counts)
    kernels.tally[1, 32](empty, counts)
    kernels.copy(*[device.array(np.zeros((3, 0), "f4"))] * 2)
    assert not device.host(counts).any()
    out = device.array(np.zeros(1))
    kernels.unwrap[1, 1](device.array(np.array(2.5)), out)
    assert device.host(out)[0] == 2.5


@with_all_arrays
def test_case_12_the_stride_of_an_axis_of_one_does_not_matter(kernels, device):
    x, y = device.array(np.arange(9, dtype="f4")), device.array(np.zeros(9, "f4"))
    kernels.axpy(1.0, x[5::7], y[2::8])
    assert device.host(y).tolist() == [0, 0, 5, 0, 0, 0, 0, 0, 0]


def test_case_12_nothing_to_cover_launches_nothing(kernels, standin, imitate):
    library = imitate("torch")
    empty, x = library.array(np.zeros(0, "f4")), library.array(np.zeros(4, "f4"))
    kernels.axpy(1.0, empty, empty)
    kernels.axpy.forall(0)(1.0, x, x)
    kernels.axpy[(4, 0), 32](1.0, x, x)
    assert standin.calls("cuLaunchKernel") == []
    with pytest.raises(TypeError):
        kernels.axpy.forall(0)(1.0, x, None)


@runs_on(standin="torch old_torch dlpack old_dlpack exchange", gpu="dlpack exchange")
def test_case_13_a_byte_offset_and_absent_strides_are_honoured(kernels, device):
    source, target = device.array(MATRIX)[2:], device.array(np.zeros((3, 6), "f4"))
    source.address, source.byte_offset, source.strides = source.address - 48, 48, None
    kernels.copy(source, target)
    assert (device.host(target) == MATRIX[2:]).all()


@runs_on(standin="interface cupy torch dlpack", gpu="interface")
def test_case_13_a_misaligned_pointer_is_refused(kernels, device):
    source, target = device.array(MATRIX), device.array(MATRIX)
    source.address += 2
    with pytest.raises(ValueError, match=r"'source'.*align"):
        kernels.copy(source, target)


@runs_on(standin="interface cupy", cpu="numpy", gpu="interface")
def test_case_13_a_misaligned_stride_is_refused(kernels, device):
    def skew(array):
        return np.lib.stride_tricks.as_strided(array, (2, 2), (24, 6))

    array = device.array(MATRIX)
    source = skew(array) if device.kind == "cpu" else array.through(skew)
    with pytest.raises(ValueError, match=r"'source'.*align"):
        kernels.copy(source, device.array(np.zeros((2, 2), "f4")))
