"""Operators under torch.compile, torch.export and CUDA graphs."""

import io

import pytest

from support.torch_ops import pair, python_frames, weigh

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:.*torch.jit"
)


def test_compile_with_dynamic_shapes(torch, ops):
    from torch._dynamo.testing import CompileCounterWithBackend

    def model(function, x, w):
        return function(x, w, 0.5)  # anything more, and Inductor would compile C++ for a minute

    backend = CompileCounterWithBackend("inductor" if ops.short else "aot_eager")
    torch._dynamo.reset()
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=backend)
    for leading in (2, 3), (4, 7):
        x, w = pair(ops, *leading, requires_grad=True)
        results = compiled(ops.weigh, x, w), model(weigh, x, w)
        torch.testing.assert_close(*results)
        sums = (y.sum() + total.square().sum() for y, total in results)
        torch.testing.assert_close(*(torch.autograd.grad(each, (x, w)) for each in sums))
    assert backend.frame_count == 1
    frames = python_frames(lambda: compiled(ops.weigh, x, w))
    assert ("dispatched" not in frames) or not ops.short


def inductor_code(torch, function, *args):
    from torch._inductor.utils import run_and_get_code

    torch._dynamo.reset()
    result, sources = run_and_get_code(torch.compile(function, fullgraph=True), *args)
    return result, [line.partition("#")[0] for each in sources for line in each.splitlines()]


def test_inductor_reuses_the_buffers_of_results(torch, ops):
    def chain(function, x, w):
        for _ in range(6):
            x, total = function(x, w, 0.25)  # `total` is zeroed, also in a buffer that was used
        return x, total

    x, w = (each.tanh() / 2 for each in pair(ops, 2, 3))
    result, lines = inductor_code(torch, chain, ops.weigh, x, w)
    torch.testing.assert_close(result, chain(weigh, x, w))
    assert sum("._into_weigh.default(" in line for line in lines) == 6 * ops.short
    if ops.short:
        assert sum(" = empty_strided_" in line and "(" in line for line in lines) == 3
        assert not any("assert_size_stride(buf" in line for line in lines)


def test_inductor_neither_copies_nor_fills_results(torch, ops):
    def several(x, w):
        return ops.scale(x), ops.scale(x, 3.0), ops.scale(x.mT), ops.weigh(w, w, 1.0)

    x, w = pair(ops, 3)
    result, lines = inductor_code(torch, several, x, w)
    torch.testing.assert_close(result, (2 * x, 3 * x, 2 * x.mT, weigh(w, w, 1.0)))
    assert not any("_fused_" in line for line in lines)


@pytest.mark.filterwarnings("ignore:.*complex operators")
def test_inductor_takes_complex_tensors(torch, ops):
    """It cannot compile an operator that writes a buffer and has one, so there is no exchange."""
    magnitude = ops.kernels.magnitude.torch_op(f"{ops.space}::magnitude")
    for given, made in (torch.cfloat, torch.float32), (torch.float32, torch.cfloat):
        x = ops.random(5, dtype=given)
        result, _ = inductor_code(torch, lambda x: magnitude(x), x)
        torch.testing.assert_close(result, x.abs().to(made))


def test_compile_with_vmap_and_checkpoints(torch, ops):
    from torch.utils.checkpoint import checkpoint

    def model(function, x, w):
        y, total = checkpoint(function, x, w, 0.5, use_reentrant=False)
        return torch.vmap(function, (1, None, None))(y, w, 1.0)[0].sum() + total.sum()

    x, w = pair(ops, 2, 3, dtype=torch.float64, requires_grad=True)
    torch._dynamo.reset()
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    results = compiled(ops.weigh, x, w), model(weigh, x, w)
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(each, (x, w)) for each in results))


def test_the_twin_fills_any_buffers(torch, ops):
    """Compiled code can outlive the kernel and the registrations that it was compiled with."""
    space, op = getattr(torch.ops, ops.space), ops.kernels.weigh.torch_op(f"{ops.space}::filled")
    assert hasattr(space, "_into_filled") == ops.short
    if not ops.short:
        return
    twin, (x, w) = space._into_filled.default, pair(ops, 5)
    for given, y in (x, ops.random(5, 5)), (x.mT, ops.random(5, 5)), (x, ops.random(5, 5).mT):
        total = ops.random(5)
        assert twin(given, w, 1.0, y, total) is None
        torch.testing.assert_close((y, total), weigh(given, w, 1.0))
    spaced = torch.ones(10, device=ops.device)
    twin(x, w, 1.0, y, spaced[::2])
    torch.testing.assert_close(spaced.view(5, 2).unbind(1), (x.sum(-1), torch.ones_like(w)))
    torch.library.opcheck(twin, (x, w, 1.0, ops.random(5, 5), total))
    with pytest.raises(RuntimeError, match="missing value for argument 'r1'"):
        twin(x, w, 1.0, y)
    with pytest.raises(ValueError, match="axis 0 of argument 'w' is 4, but n is 5"):
        twin(x, w[:4], 1.0, y, total)
    with pytest.raises(RuntimeError, match=r"compiled code expects .* of shape \(2, 5, 5\)"):
        twin(x, w, 1.0, ops.random(2, 5, 5), total)
    torch.library.register_kernel(op, ops.device, lambda x, w, shift: (x + 7, w + 7))
    twin(x, w, 1.0, y := ops.random(5, 5), total)
    torch.testing.assert_close((y, total), (x + 7, w + 7))


def test_compile_keeps_writes_and_plain_launches(torch, ops):
    def step(x, y):
        ops.axpy(2.0, x[x > -100], y)  # an extent that depends on the data
        return y + 1

    def plain(x):
        return ops.kernels.scale(x + 1) + 1

    x, y = ops.random(4), ops.random(4)
    expected = y + 2 * x
    torch._dynamo.reset()
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        result = torch.compile(step, fullgraph=True, backend="aot_eager")(x, y)
    torch.testing.assert_close((y, result), (expected, expected + 1))
    with pytest.raises(torch._dynamo.exc.Unsupported):
        torch.compile(plain, fullgraph=True, backend="eager")(x)
    compiled = torch.compile(plain, backend="aot_eager")
    for value in x, y:
        torch.testing.assert_close(compiled(value), 2 * value + 3)


@pytest.mark.filterwarnings("ignore:Dynamo does not know")
def test_compiled_autograd(torch, ops):
    from torch._dynamo import compiled_autograd

    x, w = pair(ops, 3, requires_grad=True)
    loss = ops.weigh(x, w, 0.0)[0].sum()
    torch._dynamo.reset()
    with compiled_autograd._enable(torch.compile(backend="eager")):
        loss.backward()
    torch.testing.assert_close(x.grad, 2 * x * w)


def test_export(torch, ops):
    class Model(torch.nn.Module):
        def forward(self, x, w):
            return ops.weigh(x, w, 0.5)

    shapes = {"x": {0: torch.export.Dim("rows")}, "w": None}
    torch.export.save(
        torch.export.export(Model(), pair(ops, 3), dynamic_shapes=shapes), file := io.BytesIO()
    )
    file.seek(0)
    x, w = pair(ops, 6)
    program = torch.export.load(file)
    for each in program, program.run_decompositions():
        torch.testing.assert_close(each.module()(x, w), weigh(x, w, 0.5))
        assert ops.weigh in [node.target for node in each.graph.nodes]


def test_cuda_graphs(torch, ops):
    """Each replay must zero the sums anew. On the CPU, PyTorch has no graphs."""
    torch._dynamo.reset()
    on_gpu = ops.device == "cuda"
    options = {"mode": "reduce-overhead"} if on_gpu else {"backend": "eager"}
    compiled = torch.compile(lambda x, w: ops.weigh(x, w, 1.0), fullgraph=True, **options)

    def step(function, inputs):
        y, total = function(*inputs)
        results = y, total, *torch.autograd.grad(y.sum() + total.sum(), inputs)
        return [each.detach().clone() for each in results]

    for _ in range(5):
        inputs = pair(ops, 3, requires_grad=True)
        expected = step(lambda x, w: weigh(x, w, 1.0), inputs)
        torch.testing.assert_close(step(compiled, inputs), expected)
    if on_gpu:
        from torch._inductor.cudagraph_trees import get_manager

        assert get_manager(0, create_if_none_exists=False).new_graph_id().id >= 2  # both passes
