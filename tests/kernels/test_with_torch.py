"""The library's RMSNorm as an operator, against PyTorch's own."""

import importlib

import pytest


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def place(request):
    return request.param


@pytest.fixture
def rms_norm(kernels, torch):
    return importlib.import_module("cubinet_kernels.torch").rms_norm


@pytest.mark.parametrize(
    ("name", "error"), [("float32", 1e-5), ("float16", 2e-3), ("bfloat16", 2e-2)]
)
def test_values_and_gradients(torch, rms_norm, place, name, error):
    dtype, results = getattr(torch, name), []
    dy, *given = (
        torch.randn(s, device=place).to(dtype) for s in [(2, 3, 300), (2, 3, 300), (300,)]
    )

    def theirs(x, w):
        return torch.nn.functional.rms_norm(x.double(), (300,), w.double(), 1e-6).to(dtype)

    for function in rms_norm, theirs:
        x, w = (each.clone().requires_grad_() for each in given)
        y = function(x, w)
        results.append((y, *torch.autograd.grad(y, (x, w), dy)))
    torch.testing.assert_close(*results, atol=error, rtol=error)


def test_it_passes_pytorchs_checks(torch, rms_norm, place):
    x, w = (torch.randn(s, dtype=torch.float64, device=place).requires_grad_() for s in [(3, 4), 4])
    assert torch.autograd.gradcheck(rms_norm, (x, w), nondet_tol=1e-12)
    torch.library.opcheck(torch.ops.cubinet_kernels.rms, (x, w, 1e-6))


def test_as_cuda_array_keeps_bfloat16(kernels, torch, place, monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", place)
    x = torch.randn(4, 8, device=place).bfloat16()
    ours = kernels.cuda.as_cuda_array(x)
    y, _ = kernels.rms_forward(ours, ours[0], 1e-6)
    assert type(y) is type(ours)
    assert torch.equal(torch.from_dlpack(y), kernels.rms_forward(x, x[0], 1e-6)[0])
    view = torch.from_dlpack(kernels.cuda.as_cuda_array(x.T[1::2]))
    assert (view.data_ptr(), view.stride(), view.dtype) == (x[0, 1:].data_ptr(), (2, 8), x.dtype)
    with pytest.raises(RuntimeError, match="detach"):
        kernels.cuda.as_cuda_array(x.requires_grad_())
    with pytest.raises(ValueError, match="resolve_conj"):
        kernels.cuda.as_cuda_array(torch.tensor([1j], device=place).conj())
