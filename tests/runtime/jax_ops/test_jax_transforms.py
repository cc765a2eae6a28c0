"""A JAX op under grad, vmap, loops and sharding, against the same function in jax.numpy."""

import numpy as np
import pytest

jax = pytest.importorskip("jax")
jnp, P = jax.numpy, jax.sharding.PartitionSpec
grad, jit, vmap = jax.grad, jax.jit, jax.vmap

X = np.linspace(-2, 2, 24, dtype="f4").reshape(2, 3, 4)
W = np.arange(1, 5, dtype="f4")
WS = np.stack([W, -W / 2])


def expected(x, w):
    return 0.5 * jnp.sin(x) * w


def gradient(f):
    return grad(lambda x, w: jnp.sum(f(x, w) ** 2), argnums=(0, 1))


def twice(f):
    return lambda x, w: jax.lax.scan(lambda x, _: (f(x, w), None), x, length=2)[0]


def assert_same(found, wanted):
    assert jax.tree.structure(found) == jax.tree.structure(wanted)
    for pair in zip(jax.tree.leaves(found), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-5, strict=True)


@pytest.fixture
def op(wave):
    return lambda x, w: wave(x, w, 0.5)[0]


TRANSFORMS = {
    "grad": (gradient, W),
    "grad of one input": (lambda f: grad(lambda x, w: f(x, w).sum(), argnums=1), W),
    "jit grad jit": (lambda f: jit(gradient(jit(f))), W),
    "vmap": (lambda f: vmap(f, (1, None), 2), W),
    "vmap vmap": (lambda f: vmap(vmap(f, (0, None))), WS),
    "vmap of weights": (lambda f: vmap(f, (None, 0)), WS),
    "grad vmap": (lambda f: jit(gradient(vmap(f, (0, None)))), W),
    "grad vmap of weights": (lambda f: jit(gradient(vmap(f))), WS),
    "vmap grad": (lambda f: jit(vmap(gradient(f), (0, None))), W),
    "grad scan": (lambda f: jit(gradient(twice(f))), W),
    "vmap grad scan": (lambda f: jit(vmap(gradient(twice(f)), (0, None))), W),
    "grad checkpoint": (lambda f: jit(gradient(jax.checkpoint(f))), W),
    "grad cond": (
        lambda f: jit(gradient(lambda x, w: jax.lax.cond(w[0] > 0, f, jnp.add, x, w))),
        W,
    ),
    "jacrev": (lambda f: jit(jax.jacrev(f, (0, 1))), W),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transform_agrees_with_jax_numpy(op, name):
    transform, w = TRANSFORMS[name]
    assert_same(transform(op)(X, w), jit(transform(expected))(X, w))


def test_vmap_over_batch_axes_is_one_launch_each_way(op):
    text = jit(gradient(vmap(vmap(op, (0, None)), (0, None)))).lower(X, W).as_text()
    assert (text.count("custom_call"), "while" in text) == (2, False)


def test_vmap_repeats_a_kernel_without_batch_axes(kernels):
    add = kernels.add_reversed.jax_op()[1, 1]
    found = vmap(add, (0, 0, None))(np.array([1, 2], "f4"), WS, W)
    assert found.tolist() == [[5, 5, 5, 5], [-3, -1, 1, 3]]
    assert vmap(add, (None, 0, 0))(1.0, WS[:0], WS[:0]).shape == (0, 4)


def test_a_gradient_has_the_dtype_of_its_input(op):
    dx, dw = gradient(op)(X.astype(jnp.bfloat16), W.astype(jnp.bfloat16))
    assert dx.dtype == dw.dtype == jnp.bfloat16
    np.testing.assert_allclose(dw.astype("f4"), gradient(expected)(X, W)[1], rtol=0.03)


def test_one_backward_kernel_serves_complex_numbers_as_in_pytorch(kernels):
    square = kernels.square.jax_op(backward=kernels.square_backward, names={"g": "dy"})
    z, seed = np.array([1 + 2j, -3j], "c8"), np.array([2 - 1j, 1j], "c8")
    assert_same(jax.vjp(square, z)[1](seed), jax.vjp(jnp.square, z)[1](seed))


def test_an_output_without_a_gradient_counts_as_constant(wave):
    assert not grad(lambda x: wave(x, W, 1.0)[1].sum())(X).any()


def test_a_traced_scalar_is_saved_for_backward(wave):
    found = jit(lambda scale: gradient(lambda x, w: wave(x, w, scale)[0])(X, W))(0.5)
    assert_same(found, gradient(expected)(X, W))


def test_a_gradient_that_cannot_be_had_is_refused(kernels, wave, op):
    without_dw = kernels.wave.jax_op(backward=kernels.wave_backward, names={"dw": None})
    assert grad(lambda x: without_dw(x, W, 1.0)[0].sum())(X).shape == X.shape
    for message, mistake in [
        ("for argument 'w'", lambda: grad(lambda w: without_dw(X, w, 1.0)[0].sum())(W)),
        ("for argument 'scale'", lambda: grad(lambda s: wave(X, W, s)[0].sum())(1.0)),
        ("a `backward`", lambda: grad(lambda w: kernels.wave.jax_op()(X, w, 1.0)[0].sum())(W)),
        ("forward mode", lambda: jax.jvp(op, (X, W), (X, W))),
        ("forward mode", lambda: jax.jacfwd(op)(X, W)),
        (r"wave_backward\(\) has no gradient", lambda: jax.jacrev(gradient(op))(X, W)),
    ]:
        with pytest.raises(TypeError, match=message):
            mistake()


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
@pytest.mark.parametrize("mapped", [True, False])
def test_sharded_arrays_give_the_same_values_and_gradients(op, platform, kind, mapped):
    devices = jax.devices(platform)[:2]
    assert len(devices) == 2 or platform == "gpu", "JAX started before conftest.py was loaded"
    types = (getattr(jax.sharding.AxisType, kind),)
    mesh = jax.make_mesh((len(devices),), ("rows",), axis_types=types, devices=devices)
    with jax.set_mesh(mesh):
        x, w = jax.device_put(X, P("rows")), jax.device_put(W, P())
        f = jax.shard_map(op, in_specs=(P("rows"), P()), out_specs=P("rows")) if mapped else op
        found = jit(f)(x, w), jit(gradient(f))(x, w)
    assert_same(found, (expected(X, W), gradient(expected)(X, W)))
