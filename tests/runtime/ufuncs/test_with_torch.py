"""Ufuncs and reductions with PyTorch's tensors, and as its operators."""

import functools

import pytest

torch = pytest.importorskip("torch")
same = functools.partial(torch.testing.assert_close, rtol=0, atol=0)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def numbers(request, monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", request.param)
    torch.manual_seed(0)

    def make(*shape, dtype=torch.float32, grad=False):
        return torch.randint(-9, 9, shape).to(request.param, dtype).requires_grad_(grad)

    return make


@pytest.fixture
def axpy(module):
    return module.axpy.torch_op("ufuncs::axpy", backward=module.axpy_backward)


@pytest.fixture
def total(module):
    return module.total.torch_op("ufuncs::total", backward=module.total_backward)


def test_a_plain_call_gives_tensors(module, numbers):
    x, halves = numbers(3, 4), numbers(5000, dtype=torch.bfloat16)
    same(module.add(x, x), x + x)
    same(module.add(x.T, x[:, 0]), x.T + x[:, 0])
    same(module.doubled(halves), 2 * halves)
    same(module.total(x[:, 1]), x[:, 1].sum())
    version = x._version
    module.add(x, 1, out=x)
    assert x._version > version
    with pytest.raises(ValueError, match=r"'y' .*grad"):
        module.add(x, numbers(4, grad=True))


def test_pytorchs_own_checks(module, numbers, axpy, total):
    torch.library.opcheck(axpy, (numbers(grad=True), numbers(3, 1, grad=True), numbers(4, 3).T))
    torch.library.opcheck(total, (numbers(7, grad=True), 2.0))
    torch.library.opcheck(module.matvec.torch_op("ufuncs::matvec"), (numbers(2, 3, 4), numbers(4)))


def test_gradients_are_summed_over_broadcast_axes(numbers, axpy, total):
    args = a, x, y = numbers(grad=True), numbers(3, 1, grad=True), numbers(4, grad=True)
    ours = torch.autograd.grad(total((axpy(*args) ** 2).ravel()), args)
    same(ours, torch.autograd.grad(((a * x + y) ** 2).sum(), args))


def test_an_input_may_be_a_number(module, numbers):
    op = module.axpy.torch_op("ufuncs::scaled", scalars=["a"], backward=module.axpy_backward)
    x, y = numbers(3, grad=True), numbers(3)
    same(op(2.0, x, y), 2 * x + y)
    same(torch.autograd.grad(op(2.0, x, y).sum(), x)[0], torch.full_like(x, 2))
    with pytest.raises(ValueError, match="`scalars` has 'a'"):
        module.matvec.torch_op("ufuncs::wrong", scalars=["a"])


def test_compiled_with_dynamic_shapes(numbers, axpy, total):
    def loss(a, x):
        return total(axpy(a, x, x[0]).ravel())

    compiled = torch.compile(loss, fullgraph=True, dynamic=True, backend="aot_eager")
    for shape in (3, 5), (4, 7):
        a, x = numbers(shape[0], 1), numbers(*shape, grad=True)
        expected = (a * x + x[0]).sum()
        same(compiled(a, x), expected)
        same(torch.autograd.grad(compiled(a, x), x), torch.autograd.grad(expected, x))


def test_vmap_broadcasts_the_members(module, numbers, total):
    x, y = numbers(4, 4), numbers(2, 4)
    add = module.add.torch_op("ufuncs::add")
    same(torch.vmap(add, (1, None))(x, y), torch.vmap(torch.add, (1, None))(x, y))
    same(torch.vmap(total)(x), x.sum(1))
    with pytest.raises(RuntimeError, match=r"argument 'y' belongs to torch\.vmap"):
        torch.vmap(module.add, (None, 0))(x, y)
    with pytest.raises(ValueError, match="argument 'x' has shape"):
        torch.vmap(module.matvec.torch_op("ufuncs::matvec"), (None, 0))(x, x[0])


def test_a_plain_call_is_not_dropped_from_a_trace(module, numbers):
    from torch.fx.experimental.proxy_tensor import make_fx

    x = numbers(3)
    module.add(x, x)
    with pytest.raises(RuntimeError, match="make_fx"):
        make_fx(lambda x: module.add(x, x))(x)


@pytest.mark.filterwarnings("ignore:Dynamo does not know")
def test_a_plain_call_breaks_a_compiled_graph(module, numbers):
    def run(x):
        return module.add(x + 1, x) * 2

    x = numbers(4).detach().float()
    torch.testing.assert_close(torch.compile(run, backend="eager")(x), 4 * x + 2)
