"""Calling a JAX op: its arguments, results and errors, and how it reaches XLA."""

import inspect
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from support import native

jax = pytest.importorskip("jax")
jnp = jax.numpy

X = np.linspace(-2, 2, 24, dtype="f4").reshape(2, 3, 4)
W = np.arange(1, 5, dtype="f4")
both_ways = pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
# JAX chooses the class by whether the program has run before.
RUN_TIME_ERRORS = jax.errors.JaxRuntimeError, ValueError


def test_the_declarations_agree_with_jaxlibs_header():
    source = Path(__file__).with_name("declarations.c")
    native.run("c++", "-xc++", "-fsyntax-only", "-isystem", jax.ffi.include_dir(), source)


@both_ways
@pytest.mark.parametrize("x", [X, X[0], X[0, 0], X[:, :0]], ids=["3d", "2d", "1d", "empty"])
def test_outputs_are_returned_with_the_batch_axes(wave, wrap, x):
    y, peak = wrap(lambda x, w: wave(x, scale=0.5, w=w))(x, W)
    np.testing.assert_allclose(y, 0.5 * np.sin(x) * W, rtol=1e-6, strict=True)
    np.testing.assert_array_equal(peak, x[..., 0], strict=True)


def test_the_dtypes_choose_the_signature(wave, kernels):
    y, peak = wave(X.astype(jnp.bfloat16), W.astype(jnp.bfloat16), 1.0)
    assert (y.dtype, peak.dtype) == (jnp.bfloat16, jnp.float32)
    np.testing.assert_allclose(y.astype("f4"), np.sin(X) * W, rtol=0.02)
    with jax.enable_x64():
        x = X.astype("f8")
        np.testing.assert_allclose(wave(x, W.astype("f8"), 1)[0], np.sin(x) * W, rtol=1e-14)
    with pytest.raises(TypeError, match=r"'y' would be int64.*jax_enable_x64"):
        kernels.is_positive.jax_op()(W)


def test_zeroed_outputs_are_distinct_and_zero_in_every_turn_of_a_loop(kernels):
    count, x = kernels.count.jax_op(), np.array([[0, 1, 1, 1, 4], [2, 2, 2, 0, 0]], "i4")
    odd, even = jax.lax.scan(lambda _, row: (None, count(row, 3)), None, x)[1]
    assert (even.tolist(), odd.tolist()) == ([[1, 2, 0], [1, 0, 2]], [[0, 2, 0], [1, 0, 1]])
    assert count(x[0, :0], 2)[0].tolist() == [0, 0]


@both_ways
def test_a_written_argument_comes_back_as_a_result_and_the_original_stays(kernels, wrap):
    add, y = kernels.add_reversed.jax_op()[1, 1], jnp.array(W)
    assert wrap(lambda y: add(2.0, W, y))(y).tolist() == [9, 8, 7, 6]
    assert wrap(lambda y: add(1.0, y, y))(y).tolist() == [5] * 4
    assert wrap(lambda y: add(1.0, *[y + 1] * 2))(y).tolist() == [7] * 4
    assert y.tolist() == [1, 2, 3, 4]


def test_a_donated_argument_is_updated_in_place(kernels):
    add, y = kernels.add_reversed.jax_op().forall(1), jnp.zeros(4)
    address = y.unsafe_buffer_pointer()
    assert jax.jit(lambda y: add(1.0, W, y), donate_argnums=0)(y).unsafe_buffer_pointer() == address


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int4", "bool"])
def test_a_traced_scalar_does_not_compile_again(kernels, dtype):
    add = jax.jit(kernels.add_reversed.jax_op()[1, 1])
    for a in np.array([-3, 0]).astype(jnp.dtype(dtype)):
        assert add(jnp.asarray(a), W, W)[0] == 1 + 4 * float(a)
    assert add._cache_size() == 1


def test_static_scalars_that_compare_equal_are_kept_apart(kernels, wave):
    assert [np.signbit(wave(W, W, zero)[0][0]) for zero in (0.0, -0.0)] == [False, True]
    count, x = kernels.count.jax_op(), np.zeros(1, "i4")
    count(x, 1)
    with pytest.raises(TypeError, match="argument 'bins' is float"):
        count(x, 1.0)


def test_tuples_enums_defaults_and_none_reach_the_kernel(kernels):
    report, large = kernels.report.jax_op()[1, 1], 2.0**64 - 2**40
    assert report((W, 200, jnp.float32(7)), 2, 3j).tolist() == [2, 200, 7, 1, 3, large, -1]
    traced = jax.jit(lambda n, z: report((W, n, jnp.float32(7)), 1, z, W, large=5))
    assert traced(9, 1 - 2j).tolist() == [2, 9, 7, 0, -2, 5, 1]
    with pytest.raises(RUN_TIME_ERRORS, match=r"OverflowError.*argument 'group\[1\]'"):
        traced(256, 0j).block_until_ready()
    assert list(inspect.signature(report).parameters) == ["group", "side", "z", "maybe", "large"]


def test_xla_lays_out_arrays_for_a_fortran_signature(kernels):
    found = jax.jit(kernels.column_sums.jax_op())(X[0])
    np.testing.assert_allclose(found, X[0].cumsum(axis=1), rtol=1e-6)


def test_subnormal_numbers_are_not_flushed_as_xla_would(kernels):
    x = np.full(5000, 1e-20, "f4")
    with jax.enable_x64():
        positive = kernels.is_positive.jax_op()
        assert jax.jit(lambda x: positive(x))(x).all()


@both_ways
def test_a_kernels_exception_arrives_and_the_next_call_works(kernels, wrap):
    checked = wrap(kernels.checked.jax_op())
    with pytest.raises(RUN_TIME_ERRORS, match=r"ValueError: .*tid=\[0, 0, 1\].*negative input"):
        checked(np.array([1, -1], "i4")).block_until_ready()
    assert checked(np.array([1, 2], "i4")).tolist() == [2, 3]


def test_mistakes_are_refused_with_their_cause(kernels, wave):
    count, add = kernels.count.jax_op(), kernels.add_reversed.jax_op()
    for error, message, mistake in [
        (TypeError, "argument 'w' is int32", lambda: wave(X, W.astype("i4"), 1.0)),
        (TypeError, "argument 'x' is list", lambda: wave([1.0], W, 1.0)),
        (ValueError, "argument 'w' is 3, but n is 4", lambda: wave(X, W[:3], 1.0)),
        (TypeError, "argument 'scale' is missing", lambda: wave(X, W)),
        (OverflowError, "argument 'scale'", lambda: wave(X, W, 1e300)),
        (ValueError, "not known while tracing", lambda: jax.jit(count)(W.astype("i4"), 3)),
        (ValueError, "has no size", lambda: add(1.0, W, W)),
        (ValueError, "the block 2000 is out of range", lambda: add[1, 2000]),
        (ValueError, "runs on XLA's stream", lambda: add[1, 1, 7]),
        (RUN_TIME_ERRORS, "shared memory", lambda: add[1, 1, 0, 10**6](1.0, W, W).tolist()),
    ]:
        with pytest.raises(error, match=message):
            mistake()


def test_it_works_with_jit_disabled(wave):
    with jax.disable_jit():
        np.testing.assert_allclose(wave(X, W, 1.0)[0], np.sin(X) * W, rtol=1e-6)


def test_debug_nans_names_the_kernel(wave):
    with jax.debug_nans(True), pytest.raises(FloatingPointError, match=r"\(nan\).* wave\("):
        wave(np.full(4, np.inf, "f4"), W, 1.0)


def test_an_exported_program_runs(kernels, wave, platform):
    allowed = [f"cubinet.{kernels.__name__}{end}" for end in ("", ".in_graph")]
    checks = [*map(jax.export.DisabledSafetyCheck.custom_call, allowed)]
    platforms = ["cpu" if platform == "cpu" else "cuda"]
    function = jax.jit(lambda x: wave(x, W, 1.0)[0])
    export = jax.export.export(function, platforms=platforms, disabled_checks=checks)
    np.testing.assert_allclose(export(X).call(X), np.sin(X) * W, rtol=1e-6)
    with pytest.raises(TypeError, match="argument 'x' has the symbolic shape"):
        export(jax.ShapeDtypeStruct(jax.export.symbolic_shape("m, 4"), "f4"))


def test_a_compiled_program_runs_none_of_our_python(kernels, wave, monkeypatch):
    program = jax.jit(lambda x: wave(x, W, 1.0)[0])
    expected = program(X).tolist()
    for name in [name for name in sys.modules if name.startswith(kernels.__name__)]:
        monkeypatch.setitem(sys.modules, name, None)  # so that any call into Python fails
    assert program(X).tolist() == expected


def test_programs_and_plain_launches_run_side_by_side(kernels, wave, platform, monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", "cpu" if platform == "cpu" else "cuda")
    x, device = np.tile(X, (50, 1, 1)), jax.devices(platform)[0]
    program, together = jax.jit(lambda x: wave(x, W, 1.0)[0]), threading.Barrier(4)

    def work(plain):
        together.wait()
        for _ in range(30):
            y = kernels.wave(x, W, 1.0)[0] if plain else program(jax.device_put(x, device))
            np.testing.assert_allclose(y, np.sin(x) * W, rtol=1e-6)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [False, True] * 2))


def test_a_plain_launch_on_jaxs_arrays_allocates_ours(kernels, platform, monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", "cpu" if platform == "cpu" else "cuda")
    assert kernels.square(jnp.array([1j, 2], "complex64")).copy_to_host().tolist() == [-1, 4]


def test_buffer_callbacks_results_are_writable_and_its_operands_are_not(
    kernels, platform, monkeypatch
):
    from jax.experimental.buffer_callback import buffer_callback

    monkeypatch.setenv("CUBINET_DEVICE", "cpu" if platform == "cpu" else "cuda")

    def body(context, y, x):
        stream = context.stream if platform == "gpu" else None
        kernels.square(x, y, stream=stream)
        with pytest.raises(ValueError, match=r"argument 'y' is written.*read-only"):
            kernels.square(y, x, stream=stream)

    z = jnp.array([1j, 2], "complex64")
    assert jax.jit(buffer_callback(body, jax.ShapeDtypeStruct(z.shape, z.dtype)))(z).tolist() == [
        -1,
        4,
    ]


def test_only_plain_launches_are_lowered_for_cuda_graphs(kernels, wave):
    def is_recorded(function, *args):
        text = jax.jit(function).trace(*args).lower(lowering_platforms=("cuda",)).as_text()
        assert f"cubinet.{kernels.__name__}" in text
        return ".in_graph" in text

    assert is_recorded(lambda x: wave(x, W, 1.0), X)
    assert not is_recorded(lambda x: wave(x, W, 1.0), X[:0])
    assert not is_recorded(lambda scale: wave(X, W, scale), 1.0)
    assert not is_recorded(kernels.checked.jax_op(), np.ones(2, "i4"))
    assert not is_recorded(lambda y: kernels.add_reversed.jax_op()[0, 1](1.0, y, y), W)


PROGRAM = """
import sys, jax, numpy as np
from {module} import count, wave

jax.config.update("jax_compilation_cache_dir", sys.argv[1])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
hits = []
jax.monitoring.register_event_listener(lambda name, **_: hits.append("cache_hits" in name))
if sys.argv[2] == "second":
    count.jax_op()
op, x = wave.jax_op(), np.ones(2, "f4")
print(round(float(np.asarray(jax.jit(lambda x: op(x, x, 2.0)[0])(x))[0]), 3), sum(hits))
"""


def test_another_process_runs_the_program_from_jaxs_cache(kernels, platform, tmp_path):
    paths = [str(Path(kernels.__file__).parents[1]), *sys.path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    environment["JAX_PLATFORMS"] = "cpu" if platform == "cpu" else "cuda"
    command = [sys.executable, "-c", PROGRAM.format(module=kernels.__name__), tmp_path]
    outputs = [
        subprocess.check_output([*command, turn], env=environment, text=True).split()
        for turn in ("first", "second")
    ]
    assert outputs == [["1.683", "0"], ["1.683", "1"]]
