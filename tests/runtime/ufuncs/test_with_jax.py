"""Ufuncs and reductions with JAX's arrays, and as its ops."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.libraries import jax_device

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def f(request, module, monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", request.param)
    with jax.default_device(jax_device(request.param)):
        yield module


def numbers(shape, dtype="float32", seed=0):
    return jnp.asarray(np.random.default_rng(seed).integers(-9, 9, shape), dtype)


def same(result, expected):
    assert isinstance(result, jax.Array)
    assert_array_equal(np.asarray(result), np.asarray(expected), strict=True)


def test_a_plain_call_gives_jaxs_arrays(f):
    x = numbers((3, 4))
    same(f.add(x, x[0]), x + x[0])
    same(f.total(x[0]), x[0].sum())
    same(f.doubled(x.astype("bfloat16")), 2 * x.astype("bfloat16"))


@pytest.mark.parametrize(
    "shapes",
    [[(3000,), (3000,)], [(3, 1), (4,)], [(), (2,)], [(0, 1), (2,)], [(2, 1) * 4, (1, 2) * 4]],
)
def test_under_jit(f, shapes):
    add, (x, y) = f.add.jax_op(), map(numbers, shapes)
    same(jax.jit(lambda x, y: add(add(x, y), 2))(x, y), x + y + 2)


def test_gufuncs_and_reductions_under_jit(f):
    a, x = numbers((2, 3, 4)), numbers(4)
    same(jax.jit(f.matvec.jax_op())(a, x), a @ x)
    same(jax.jit(f.transposed.jax_op())(a.astype("int32")), a.astype("int32").mT)
    total = f.total.jax_op()
    for size in 0, 5, 9000:
        same(jax.jit(total)(numbers(size), 2.0), numbers(size).sum() + 2)
    same(jax.vmap(total)(a[0]), a[0].sum(1))


def test_vmap_makes_one_call_and_broadcasts_the_members(f):
    x, y = numbers((4, 4)), numbers((2, 4), seed=1)
    mapped = jax.vmap(f.add.jax_op(), (1, None))
    same(mapped(x, y), jax.vmap(jnp.add, (1, None))(x, y))
    assert "while" not in jax.jit(mapped).lower(x, y).as_text()
    a = numbers((2, 3, 4))
    same(jax.vmap(f.matvec.jax_op(), (None, 0))(a, x), jnp.einsum("bmn,vn->vbm", a, x))


def test_gradients_are_summed_over_broadcast_axes(f):
    axpy, total = f.axpy.jax_op(backward=f.axpy_backward), f.total.jax_op(backward=f.total_backward)
    args = numbers(()), numbers((3, 1), seed=1), numbers(4, seed=2)
    ours = jax.grad(lambda *args: total((axpy(*args) ** 2).ravel()), (0, 1, 2))(*args)
    theirs = jax.grad(lambda a, x, y: ((a * x + y) ** 2).sum(), (0, 1, 2))(*args)
    for pair in zip(ours, theirs, strict=True):
        same(*pair)
    doubled = f.doubled.jax_op(backward=f.doubled_backward)
    same(jax.vmap(jax.grad(doubled))(numbers(3, "bfloat16")), jnp.full(3, 2, "bfloat16"))


def test_mistakes_name_the_argument(f):
    with pytest.raises(TypeError, match="jax_op"):
        jax.jit(lambda x: f.add(x, 1))(numbers(3))
    with pytest.raises(ValueError, match="'y' has shape"):
        jax.jit(f.add.jax_op())(numbers(3), numbers(4))
    with pytest.raises(TypeError, match="'y' is an array of int32"):
        f.add.jax_op()(numbers(3), numbers(3, "int32"))
    with pytest.raises(TypeError, match="'init' is float64"):
        f.either.jax_op()(numbers(3, "int32"), 0.5)
