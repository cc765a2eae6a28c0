"""Declared outputs, leading axes and `grid`, on `cpu`; and the description that predicts them."""

import importlib
import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def on_cpu(monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", "cpu")


def runtime(functions, name):
    return importlib.import_module(f"{functions.__name__}._runtime.{name}")


def numbers(*shape, dtype="f4"):
    return (np.arange(np.prod(shape, dtype=int)) % 7).reshape(shape).astype(dtype)


def described(functions, kernel, *inputs):
    array = runtime(functions, "ops.description").Array
    return kernel._describe(
        [array(v.shape, v.dtype.name) if isinstance(v, np.ndarray) else v for v in inputs]
    )


@pytest.mark.parametrize("leading", [(), (3,), (2, 3), (2, 1, 3), (1, 1), (0,), (2, 0)])
@pytest.mark.parametrize(("dtype", "sums"), [("f2", "f4"), ("f4", "f4"), ("f8", "f8")])
def test_outputs_get_the_leading_axes_back(functions, leading, dtype, sums):
    x, w = numbers(*leading, 40, dtype=dtype), numbers(40, dtype=dtype)
    y, total = functions.weigh(x, w, 1.0)
    np.testing.assert_array_equal(y, x * x * w + 1, strict=True)
    np.testing.assert_array_equal(total, np.asarray(x.sum(-1), sums), strict=True)
    predicted = described(functions, functions.weigh, x, w, 1.0).outputs
    assert predicted == {"y": (y.shape, y.dtype.name), "total": (total.shape, total.dtype.name)}


def test_variables_that_go_together_make_no_other_combinations(functions):
    assert [p.types for p in functions.weigh.parameters if p.name in ("w", "shift")] == [
        ("float16[::1]", "float32[::1]", "float64[::1]"),
        ("float32", "float32", "float64"),
    ]


def test_an_output_that_is_passed_is_returned_and_not_zeroed(functions):
    x, total = numbers(2, 3, 4), np.ones((2, 3), "f4")
    for result in (
        functions.weigh(x, x[0, 0], 0, total=total),
        functions.weigh[6, 32](x, x[0, 0], 0, None, total),
    ):
        assert result[1] is total
        assert result[0].shape == x.shape
    assert (total == 1 + 2 * x.sum(-1)).all()


def test_results_come_in_the_declared_order(functions):
    x = numbers(3, 4)
    dw, dx = functions.weigh_backward(x, x[:, 0].copy(), x, x[0])
    assert (dw.shape, dx.shape) == ((4,), (3, 4))


def test_positional_arguments_pass_over_an_output(functions):
    x, out, scale = numbers(5), np.zeros(5, "f4"), functions.scale
    for result, factor in (
        (scale(x), 2),
        (scale(x, 3), 3),
        (scale(x, np.float32(3)), 3),
        (scale(x=x), 2),
    ):
        assert (result == factor * x).all()
    assert (scale(x, factor=4) == 4 * x).all()
    assert (scale(None, x, 4) == 4 * x).all()
    for call in lambda: scale(out, x), lambda: scale(x, out=out), lambda: scale(out, x=x):
        out[:] = 0
        assert call() is out
        assert (out == 2 * x).all()
    with pytest.raises(TypeError, match="'x' is missing"):
        scale()
    with pytest.raises(TypeError, match="multiple values for argument 'x'"):
        scale(x, 2, x=x)


def test_strided_leading_axes_are_merged_only_if_they_are_even(functions):
    x = numbers(4, 6)
    for view in x[:, ::2], x[::-1, ::-1], x[1:2, 1:4], x[:, 2:3], np.broadcast_to(x[0, 1], (2, 2)):
        np.testing.assert_array_equal(functions.scale(view), 2 * view, strict=True)
    for view in x[:, :3], x.T, x[::-1]:
        with pytest.raises(
            ValueError, match="2 leading axes of argument 'x' cannot be seen as one"
        ):
            functions.scale(view)


def test_layouts_records_and_outputs_with_no_axes(functions):
    x = numbers(3, 5)
    copy, ends, count = functions.forms(x)
    assert copy.flags.f_contiguous
    assert (copy == x).all()
    assert ends.tolist() == [(low, 5) for low in x[:, 0]]
    assert (count.shape, count) == ((), 15)


def test_a_grid_past_its_limit_is_refused(functions):
    with pytest.raises(ValueError, match="has 70000 blocks in y, but a grid's limit is 65535"):
        functions.forms(numbers(70000, 1))


def test_an_empty_launch_still_gives_zeros(functions):
    assert functions.forms(numbers(0, 5))[2] == 0


def test_our_arrays_and_no_arrays_give_ours(functions):
    cuda = functions.cuda
    x = cuda.to_device(numbers(2, 3, 4))
    for _ in range(2):  # merging must leave the array's own shape alone
        y, total = functions.weigh(x, numbers(4), 0)
        assert (type(y), y.shape) == (type(x), (2, 3, 4))
        assert (total.copy_to_host() == numbers(2, 3, 4).sum(-1)).all()
    for value, dtype in (7, "int32"), (0.5, "float64"), (2**40, "float64"):
        made = functions.full(3, value).copy_to_host()
        assert (made.tolist(), made.dtype) == ([value] * 3, dtype)
        assert described(functions, functions.full, 3, value).outputs == {"out": ((3,), dtype)}


def test_allocate_follows_its_model(functions):
    allocate = runtime(functions, "allocation").allocate
    made = allocate(numbers(1), (2, 3), "int16")
    assert (type(made), made.shape, made.dtype) == (np.ndarray, (2, 3), "int16")
    made = allocate(bytearray(1), (2,), "bool")
    assert (type(made), made.shape, made.dtype) == (functions.cuda.DeviceNDArray, (2,), "bool")


@pytest.mark.parametrize(
    ("name", "inputs", "error", "words"),
    [
        (
            "weigh",
            (numbers(2, 3), numbers(4), 0),
            ValueError,
            "axis 0 of argument 'w' is 4, but n is 3",
        ),
        ("weigh", (numbers(2, 3, dtype="i4"), numbers(3), 0), TypeError, r"'x' is int32\[:"),
        ("weigh", (numbers(), numbers(3), 0), TypeError, r"'x' is float32\[\(\)\]"),
        ("weigh", (numbers(3), numbers(3), 1e300), OverflowError, "'shift' is 1e.300, which does"),
        ("weigh", (numbers(3), numbers(3), 1j), TypeError, "'shift' is complex"),
        ("full", (-1, 0), ValueError, "negative"),
        (
            "weigh_backward",
            (numbers(2, 3, 4), numbers(2, 3), numbers(3, 2, 4), numbers(4)),
            ValueError,
            r"'x' has the leading axes \(3, 2\), but 'dy' has \(2, 3\)",
        ),
    ],
)
def test_a_launch_and_its_description_refuse_alike(functions, name, inputs, error, words):
    kernel = getattr(functions, name)
    with pytest.raises(error, match=words):
        kernel(*inputs)
    with pytest.raises(error, match=words):
        described(functions, kernel, *inputs)


def test_the_suggested_signature_keeps_the_nearest_ones_scalars(functions):
    half = numbers(2, dtype="f2")
    with pytest.raises(TypeError, match=r'"\(float32, float16\[::1\], float16\[::1\]\)",$'):
        functions.axpy(2.0, half, half)
    with pytest.raises(TypeError, match=r'"\(float16\[:\], float16\[::1\], float32\)",$'):
        functions.scale(half, 2)
    with pytest.raises(TypeError, match=r'"\(complex128, float32\[::1\], float32\[::1\]\)",$'):
        functions.axpy(2j, numbers(2), numbers(2))


def test_the_stub_types_results_and_configured_calls(functions, tmp_path):
    name = functions.__name__
    lines = {
        f"from {name} import axpy, scale, weigh; x = bytearray()": None,
        "reveal_type(weigh(x, x, 1))": "tuple[bytearray, bytearray]",
        "reveal_type(weigh[1, 32](x, x, 1, total=x))": "tuple[bytearray, bytearray]",
        "reveal_type(scale.forall(3)(x, 2.0))": '"bytearray"',
        "reveal_type(scale(x, x, 2.0, stream=0))": '"bytearray"',
        "axpy[1, 1]('two', x, x)": "arg-type",
        "weigh[1, 32](x, x)": "call-arg",
    }
    (tmp_path / "user.py").write_text("\n".join(lines))
    options = (
        "--strict",
        "--no-site-packages",
        "--ignore-missing-imports",
        "--follow-imports=silent",
    )
    stub = Path(functions.__file__).with_suffix(".pyi")
    said = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "user.py", stub],
        cwd=tmp_path, capture_output=True, text=True,
    ).stdout.replace("builtins.", "").splitlines()[:-1]  # fmt: skip
    assert len(said) == len(lines) - 1, said
    for line, expected in zip(said, list(lines.values())[1:], strict=True):
        assert expected in line


def test_calls_keep_no_reference(functions):
    x = numbers(2, 4)
    before = sys.getrefcount(x)
    y, total = functions.weigh(x, numbers(4), 0)
    fresh = numbers(1).copy()
    assert sys.getrefcount(y) == sys.getrefcount(total) == sys.getrefcount(fresh)
    assert sys.getrefcount(x) == before


def test_a_kernel_describes_itself(functions):
    assert [
        (p.name, p.shape, p.written, p.output, p.zeroed) for p in functions.weigh.parameters
    ] == [
        ("x", ("*m", "n"), False, False, False),
        ("w", ("n",), False, False, False),
        ("shift", None, False, False, False),
        ("y", ("*m", "n"), True, True, False),
        ("total", ("*m",), True, True, True),
    ]
    assert (
        str(inspect.signature(functions.weigh))
        == "(x, w, shift, y=None, total=None, *, stream=None)"
    )
    assert str(inspect.signature(functions.scale)) == "(x, factor=2.0, *, out=None, stream=None)"
    assert described(functions, functions.axpy, 1, numbers(2), numbers(2)).written == ("y",)


def test_gradients_are_matched_by_name(functions):
    match = runtime(functions, "ops.gradients").match
    found = match(functions.weigh, functions.weigh_backward)
    assert found.sources == (("gradient", 0), ("gradient", 1), ("input", 0), ("input", 1))
    assert found.results == (1, 0)
    with pytest.raises(
        ValueError, match=r"output 'out' matches nothing\. Name it one of grad_x, grad_w"
    ):
        match(functions.weigh, functions.scale, {"x": "dy", "factor": None})
    with pytest.raises(ValueError, match="input 'factor' matches nothing"):
        match(functions.weigh, functions.scale, {"x": "dy", "out": "dx"})
    with pytest.raises(ValueError, match=r"axpy\(\) writes its argument 'y'"):
        match(functions.axpy, functions.scale)
    renamed = match(functions.scale, functions.scale, {"x": "grad_out", "out": "grad_x"})
    assert renamed == ((("gradient", 0), ("input", 1)), (0,))
