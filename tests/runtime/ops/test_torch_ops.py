"""Outputs and operators against the real PyTorch, with and without the short cuts."""

import inspect

import pytest

from support.torch_ops import pair, python_frames, weigh

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:.*torch.jit"
)


def test_outputs_are_tensors_like_the_inputs(torch, ops):
    class Marked(torch.Tensor):
        pass

    x, w = pair(ops, 2, 3)
    torch.testing.assert_close(ops.kernels.weigh(x, w, 1), weigh(x, w, 1))
    y, total = ops.kernels.weigh(x.half(), w.half(), 1)
    assert (y.dtype, total.dtype, y.is_inference()) == (torch.float16, torch.float32, False)
    assert y.resize_(1000).numel() == 1000  # the storage is PyTorch's own
    assert type(ops.kernels.scale(x.as_subclass(Marked))) is Marked
    with torch.inference_mode():
        assert ops.kernels.scale(x).is_inference()
    with pytest.raises(TypeError, match="PyTorch has no tensors of") as caught:
        ops.kernels.forms(x[0])
    assert "'ends'" in caught.value.__notes__[0]


def test_writing_a_tensor_bumps_its_version(torch, ops):
    a, b, x = ops.random(3, requires_grad=True), ops.random(3), ops.random(3)
    product = (a * b).sum()
    ops.kernels.axpy(1.0, x, b[:])
    assert x._version == 0
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
    with torch.inference_mode():
        frozen = torch.zeros_like(x)
    ops.kernels.axpy(1.0, x, frozen)  # it has no version
    assert torch.equal(frozen, x)


def test_schemas(ops):
    assert [
        str(op._schema).partition("::")[2] for op in (ops.weigh, ops.scale, ops.axpy, ops.columns)
    ] == [
        "weigh(Tensor x, Tensor w, float shift) -> (Tensor, Tensor)",
        "scale(Tensor x, float factor=2.) -> Tensor",
        "axpy(float a, Tensor x, Tensor(a2!) y) -> ()",
        "columns(Tensor x, Tensor? bias, SymInt[] pair) -> Tensor",
    ]


def test_opcheck(torch, ops):
    x, w = pair(ops, 2, 3, requires_grad=True)
    torch.library.opcheck(ops.weigh, (x, w, 0.5))
    if ops.short:  # the rest goes through the dispatcher in either case
        torch.library.opcheck(ops.scale, (x.detach().mT,))
        torch.library.opcheck(ops.axpy, (2.0, w.detach(), ops.random(10)[::2]))
        torch.library.opcheck(ops.columns, (ops.random(3, 5), None, [2, 1]))


def test_gradcheck(torch, ops):
    x, w = pair(ops, 2, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        ops.weigh, (x, w, 0.5), check_batched_grad=True, nondet_tol=1e-9
    )


def test_defaults_reach_the_backward_kernel(torch, ops):
    scale, x = ops.kernels.scale, ops.random(3, requires_grad=True)
    op = scale.torch_op(f"{ops.space}::own", backward=scale, names={"x": "grad_out", "out": "dx"})
    for call in op, op.overloadpacket:
        for args, factor in ((), 2), ((3.0,), 3), ((4,), 4):
            assert torch.autograd.grad(call(x, *args).sum(), x)[0].tolist() == [factor] * 3
    with pytest.raises(RuntimeError, match="missing value for argument 'w'"):
        ops.weigh(x)


def test_a_gradient_has_the_dtype_of_its_input(torch, ops):
    x, w = pair(ops, 3, dtype=torch.float16, requires_grad=True)
    ops.weigh(x, w, 0.0)[0].sum().backward()
    torch.testing.assert_close(w.grad, (x * x).sum(0), atol=0.02, rtol=0.02)


def test_a_gradient_that_is_lacking_is_an_error(torch, ops):
    x, w = pair(ops, 3, requires_grad=True)
    with pytest.raises(RuntimeError, match="scale has no gradient"):
        ops.scale(x).sum().backward()
    (first,) = torch.autograd.grad(ops.weigh(x, w, 0.0)[0].sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="weigh_backward has no gradient"):
        first.sum().backward()
    with pytest.raises(RuntimeError, match="writes an argument"):
        ops.axpy(1.0, w, ops.random(5))
    with torch.autograd.forward_ad.dual_level(), pytest.raises(RuntimeError, match="jvp"):
        ops.scale(torch.autograd.forward_ad.make_dual(x.detach(), x.detach()))
    with pytest.raises(RuntimeError, match="jvp"):
        torch.func.jvp(ops.scale, (x.detach(),), (x.detach(),))
    kernels = ops.kernels
    part = kernels.weigh.torch_op(
        f"{ops.space}::part", backward=kernels.weigh_backward, names={"dw": None}
    )
    part(x, w.detach(), 0.0)[1].sum().backward()
    assert (x.grad == 1).all()
    with pytest.raises(RuntimeError, match=r"'w' of .*part needs a gradient"):
        part(x, w, 0.0)[1].sum().backward()


def test_an_operator_takes_any_tensor(torch, ops):
    x, w = pair(ops, 5, 4)
    for view in x.transpose(0, 2), x[:, :2], x[:1].expand(3, 4, 5), torch._neg_view(x):
        torch.testing.assert_close(ops.weigh(view, w, 1), weigh(view, w, 1))
    torch.testing.assert_close(ops.scale(factor=3, x=x), 3 * x)
    torch.testing.assert_close(ops.columns(x[0], w, (2, 1)), 2 * x[0] + 1 + w)
    expected = x[:, 0, 0] + 2 * w
    assert ops.axpy(2.0, w, x[:, 0, 0]) is None
    torch.testing.assert_close(x[:, 0, 0], expected)
    assert ops.scale(x.to("meta")).is_meta
    with pytest.raises(ValueError, match="axis 0 of argument 'w' is 4, but n is 5"):
        ops.weigh(x, w[:4], 1.0)
    with pytest.raises(TypeError, match="'x' is int64"):
        ops.scale(x.long())


def test_strides_do_not_change_the_dtype_of_a_result(torch, ops):
    lift, x = ops.kernels.lift.torch_op(f"{ops.space}::lift"), ops.random(6)[::2]
    assert ops.kernels.lift(x, 1.0).dtype == torch.float64
    torch.testing.assert_close(lift(x, 1.0), x + 1)
    torch.library.opcheck(lift, (x, 1.0))


def test_what_watches_the_dispatcher_sees_the_operator(torch, ops):
    from torch.fx.experimental.proxy_tensor import make_fx

    x, seen = ops.random(3), []

    class Watching(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    with Watching():
        ops.scale(x)
    assert seen == [ops.scale]
    with torch.autograd.profiler.profile() as profile:
        ops.scale(x)
    assert ops.scale.name() in {event.name for event in profile.function_events}
    for traced in make_fx(lambda x: ops.scale(x))(x), torch.jit.trace(lambda x: ops.scale(x), x):
        torch.testing.assert_close(traced(x + 1), 2 * (x + 1))
    with pytest.raises(RuntimeError, match="cannot see a launch"):
        make_fx(lambda x: ops.kernels.scale(x))(x)


def test_the_short_cut_runs_no_python(torch, ops):
    x = ops.random(3)
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            ops.scale(x)
            assert (python_frames(lambda: ops.scale(x)) == []) == ops.short
    assert isinstance(ops.scale, torch._ops.OpOverload)
    assert list(inspect.signature(ops.scale).parameters) == ["args", "kwargs"]


@pytest.mark.parametrize(
    ("option", "given", "expected"),
    [
        (None, ("float16", "float32"), "float32"),
        (None, ("float16", "float16"), "float16"),
        (None, ("bfloat16", "bfloat16"), "float32"),
        (True, ("float32", "float32"), "float16"),
        (True, ("float64", "float64"), "float64"),
        ("float32", ("float16", "float16"), "float32"),
    ],
)
def test_autocast(torch, ops, option, given, expected):
    op = ops.kernels.weigh.torch_op(
        f"{ops.space}::cast_{option}",
        backward=ops.kernels.weigh_backward,
        autocast=getattr(torch, option) if isinstance(option, str) else option,
    )
    x, w = (
        t.to(getattr(torch, d)).requires_grad_() for t, d in zip(pair(ops, 2), given, strict=True)
    )
    with torch.autocast(ops.device, torch.float16):
        y, _ = op(x, w, 0.0)
    assert y.dtype == getattr(torch, expected)
    y.sum().backward()
    torch.testing.assert_close(x.grad, (2 * x * w).to(x.dtype), atol=0.05, rtol=0.05)


def launches(kernel):
    return sum(v["launches"] for each in kernel.info() for v in each["variants"])


def test_vmap(torch, ops, monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", ops.device)
    x, w, many = *pair(ops, 3, 4), ops.random(4, 5)
    for axes, weights, count in ((1, None, None), w, 1), ((1, 0, None), many, 4):
        before = launches(ops.kernels.weigh)
        result = torch.vmap(ops.weigh, axes)(x, weights, 1.0)
        assert launches(ops.kernels.weigh) - before == count
        torch.testing.assert_close(result, torch.vmap(weigh, axes)(x, weights, 1.0))
    assert torch.vmap(ops.weigh, (None, 0, None))(x, many[:0], 1.0)[0].shape == (0, 3, 4, 5)
    torch.testing.assert_close(torch.vmap(torch.vmap(ops.scale))(x), 2 * x)
    with pytest.raises(TypeError, match=r"argument 'x' is float32\[\(\)\]"):
        torch.vmap(ops.weigh, (0, None, None))(w, w, 1.0)
    expected = many + w
    torch.vmap(lambda y: ops.axpy(1.0, w, y) or y)(many)
    torch.testing.assert_close(many, expected)
    with pytest.raises(ValueError, match="'y', so that must be mapped too"):
        torch.vmap(lambda x: ops.axpy(1.0, x, w) or x)(many)


def test_a_plain_launch_under_a_transform_names_the_cause(torch, ops):
    x, w = pair(ops, 3, 2)

    def plain(x):
        return ops.kernels.weigh(x, w, 1.0)[0].sum()

    for transform, cause in [
        (torch.vmap, "torch.vmap"),
        (torch.func.grad, "a transform of torch.func"),
        (torch.func.functionalize, "a transform of torch.func"),
    ]:
        with pytest.raises(RuntimeError, match=rf"argument 'x' belongs to {cause},.*torch_op\(\)"):
            transform(plain)(x)
    # A tensor that vmap has not wrapped is good, and other failures keep PyTorch's words.
    torch.testing.assert_close(torch.vmap(lambda y: y + plain(x))(w), w + plain(x))
    with pytest.raises((RuntimeError, BufferError)) as caught:
        plain(x.to_sparse())
    assert "torch_op" not in str(caught.value)


def test_gradients_for_each_sample(torch, ops):
    def each(function):
        gradient = torch.func.grad(lambda w, x: function(x, w, 1.0)[0].square().sum(), (0, 1))
        return torch.vmap(gradient, (None, 0))(w, x)

    x, w = pair(ops, 3, 2)
    torch.testing.assert_close(each(ops.weigh), each(weigh))


def test_torchscript_calls_the_operator(torch, ops):
    packet = ops.scale.overloadpacket

    def function(x):
        return packet(x, 3.0)

    torch.testing.assert_close(torch.jit.script(function)(x := ops.random(3)), 3 * x)


@pytest.mark.filterwarnings("ignore:Warning only once")
def test_a_users_own_registrations_are_called(torch, ops):
    op, x = ops.kernels.scale.torch_op(f"{ops.space}::replaced"), ops.random(3, requires_grad=True)
    torch.library.register_kernel(op, ops.device, lambda x, factor=2.0: x.detach() + 7)
    for call in op, op.overloadpacket:
        torch.testing.assert_close(call(x.detach()), x + 7)
    scale, names = ops.kernels.scale, {"x": "grad_out", "out": "dx"}
    for each in op, scale.torch_op(f"{ops.space}::overruled", backward=scale, names=names):
        torch.library.register_autograd(each, lambda _, gradient: (5 * gradient, None))
        assert torch.autograd.grad(each(x, 3.0).sum(), x)[0].tolist() == [5] * 3


def test_registering(torch, ops):
    kernels, name = ops.kernels, f"{ops.space}::scale"
    assert kernels.scale.torch_op(name) is ops.scale is getattr(torch.ops, ops.space).scale.default
    for error, words, register in [
        (ValueError, "exists already", lambda: kernels.axpy.torch_op(name)),
        (ValueError, "mylib::name", lambda: kernels.axpy.torch_op("axpy(Tensor x)")),
        (TypeError, "needs an array among its inputs", lambda: kernels.full.torch_op(f"{name}2")),
        (
            ValueError,
            "no signature",
            lambda: kernels.scale.torch_op(f"{name}2", autocast=torch.half),
        ),
        (
            ValueError,
            "matches nothing",
            lambda: kernels.weigh.torch_op(f"{name}2", backward=kernels.scale),
        ),
    ]:
        with pytest.raises(error, match=words):
            register()
    assert not hasattr(getattr(torch.ops, ops.space), "scale2")


def test_a_forked_worker_launches_on_cpu_tensors(torch, ops):
    ops.scale(ops.random(3))
    loader = torch.utils.data.DataLoader(
        [torch.ones(5000)], num_workers=1, multiprocessing_context="fork", timeout=60,
        collate_fn=lambda items: ops.scale(ops.kernels.scale(items[0])),
    )  # fmt: skip
    assert [(each == 4).all() for each in loader] == [True]
