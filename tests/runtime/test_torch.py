"""The PyTorch reader against the real PyTorch, on `cpu`, with and without its C++ short cut."""

import pytest

ENOUGH = 100  # launches, after which native/readers/torch.c has tried the short cut


@pytest.fixture
def torch(monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", "cpu")
    return pytest.importorskip("torch")


def asks_python(module, torch, kind=lambda tensor: tensor):
    """Whether a launch, after many like it, still asks Python for a tensor's flags."""
    x, asked, is_neg = kind(torch.ones(1)), [], torch.Tensor.is_neg
    for _ in range(ENOUGH):
        module.axpy(0.0, x, x)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "is_neg", lambda self: asked.append(1) or is_neg(self))
        module.axpy(0.0, x, x)
    return bool(asked)


@pytest.fixture(params=["libtorch", "python"])
def kernels(request, torch, copy_of_kernels, monkeypatch):
    """A module that reads the flags in that way. Any PyTorch is passed off as tested, or not."""
    module = copy_of_kernels()
    with monkeypatch.context() as patch:
        patch.setattr(torch, "__version__", "2.13.0" if request.param == "libtorch" else "99.0.0")
        assert asks_python(module, torch) == (request.param == "python")
        with torch.no_grad():
            module.axpy(0.0, torch.nn.Parameter(torch.ones(1)), torch.ones(1))
    return module


@pytest.mark.parametrize(
    ("version", "tested"),
    [
        ("2.11.0+cu128", True),
        ("2.13.1", True),
        ("2.1.1", False),
        ("2.12.0", False),
        ("2.130.0", False),
        ("2.13.0.dev20260301+cpu", False),
        ("2.13.0a0+git1234567", False),
    ],
)
def test_only_tested_releases_are_asked_in_cpp(
    torch, copy_of_kernels, monkeypatch, version, tested
):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(version))
    assert asks_python(copy_of_kernels(), torch) != tested


@pytest.mark.parametrize("flag", ["is_neg", "is_conj", "requires_grad"])
def test_cpp_that_disagrees_with_python_is_not_asked(torch, copy_of_kernels, monkeypatch, flag):
    never = property(lambda _: False) if flag == "requires_grad" else lambda _: False
    monkeypatch.setattr(torch, "__version__", "2.13.0")
    monkeypatch.setattr(torch.Tensor, flag, never)
    assert asks_python(copy_of_kernels(), torch)


def test_a_launch_works_where_the_samples_cannot_be_made(torch, copy_of_kernels, monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.13.0")
    monkeypatch.delattr(torch._C, "_set_neg")
    assert asks_python(copy_of_kernels(), torch)


def test_the_short_cut_is_found_in_inference_mode_too(torch, copy_of_kernels, monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.13.0")
    with torch.inference_mode():
        assert not asks_python(copy_of_kernels(), torch)


def test_case_02_views_are_read_in_place(kernels, torch):
    source, target = torch.arange(48.0).reshape(6, 8), torch.zeros(8, 6)
    kernels.copy(source.T, target)
    assert torch.equal(target, source.T)
    target.zero_()
    kernels.copy(source[1::2, 3:7], target[2:5, 1:5])
    assert torch.equal(target[2:5, 1:5], source[1::2, 3:7])
    assert target.count_nonzero() == 12
    with pytest.raises(TypeError, match="'x'"):
        kernels.axpy(1.0, source[:, 0], target[0])
    with pytest.raises(ValueError, match=r"'target'.*broadcast"):
        kernels.copy(source, torch.zeros(8).expand(6, 8))


def test_case_05_lazy_conjugation_and_negation_are_refused(kernels, torch):
    conjugate, y = torch.tensor([1 + 2j]).conj(), torch.zeros(1)
    with pytest.raises(ValueError, match=r"'out'.*resolve_conj"):
        kernels.echo[1, 1](1j, conjugate)
    with pytest.raises(ValueError, match=r"'x'.*resolve_neg"):
        kernels.axpy(1.0, conjugate.imag, y)
    kernels.axpy(1.0, conjugate.imag.resolve_neg(), y)
    assert y.tolist() == [-2]
    kernels.echo[1, 1](1j, out := conjugate.resolve_conj())
    assert out.tolist() == [1j]


def test_case_06_a_tensor_that_needs_a_gradient_is_refused_in_grad_mode(kernels, torch):
    leaf, y = torch.ones(4, requires_grad=True), torch.zeros(4)
    needy = [leaf, leaf[:], leaf * 1, torch.nn.Parameter(torch.ones(4))]
    for x in needy:
        with pytest.raises(ValueError, match=r"'x'.*requires_grad"):
            kernels.axpy(1.0, x, y)
        kernels.axpy(1.0, x.detach(), y)
        with torch.no_grad():
            kernels.axpy(1.0, x, y)
    assert y.tolist() == [2 * len(needy)] * 4
    with pytest.raises(ValueError, match=r"'y'.*requires_grad"):
        kernels.axpy(1.0, torch.ones(4), y.requires_grad_())


def test_a_subclass_answers_for_its_own_flags(kernels, torch):
    class Plain(torch.Tensor):
        pass

    class Negated(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            if function is torch.Tensor.is_neg:
                return True
            return super().__torch_function__(function, types, args, kwargs)

    x, y = torch.ones(4), torch.zeros(4)
    kernels.axpy(2.0, x.as_subclass(Plain), y.as_subclass(Plain))
    assert y.tolist() == [2] * 4
    assert asks_python(kernels, torch, lambda tensor: tensor.as_subclass(Plain))
    with pytest.raises(ValueError, match=r"'x'.*resolve_neg"):
        kernels.axpy(1.0, x.as_subclass(Negated), y)


def test_case_08_a_tensor_with_no_memory_is_refused(kernels, torch):
    freed, y = torch.ones(8), torch.zeros(4)
    views = freed[:4], freed[4:]
    freed.untyped_storage().resize_(0)
    for x in [*views, torch.ones(4, device="meta")]:
        with pytest.raises((ValueError, BufferError, RuntimeError), match="'x'"):
            kernels.axpy(1.0, x, y)
    assert y.tolist() == [0] * 4


@pytest.mark.gpu
@pytest.mark.isolated
def test_the_flags_of_a_tensor_on_a_gpu_are_read_alike(kernels, torch, monkeypatch):
    monkeypatch.delenv("CUBINET_DEVICE")
    conjugate, y = torch.tensor([1 + 2j]).cuda().conj(), torch.zeros(1).cuda()
    with pytest.raises(ValueError, match=r"'out'.*resolve_conj"):
        kernels.echo[1, 1](1j, conjugate)
    with pytest.raises(ValueError, match=r"'x'.*resolve_neg"):
        kernels.axpy(1.0, conjugate.imag, y)
    with pytest.raises(ValueError, match=r"'x'.*requires_grad"):
        kernels.axpy(1.0, y.clone().requires_grad_(), y)
    kernels.axpy(1.0, conjugate.imag.resolve_neg(), y)
    assert y.tolist() == [-2]


def traced_by(torch, tracer, function):
    from torch.fx.experimental.proxy_tensor import make_fx

    if tracer == "jit":
        return torch.jit.trace(function, torch.ones(4))
    return make_fx(function, pre_dispatch=tracer == "pre-dispatch")(torch.ones(4))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_launch_is_refused_where_a_tracer_would_leave_it_out(kernels, torch):
    def double(x: torch.Tensor) -> torch.Tensor:
        y = torch.zeros_like(x)
        kernels.axpy(2.0, x, y)
        return y

    class Double(torch.autograd.Function):
        forward = staticmethod(lambda _, x: double(x))

    op = torch.library.custom_op(f"{kernels.__name__}::double", double, mutates_args=())
    x = torch.arange(4.0)
    for tracer in "jit", "make_fx", "pre-dispatch":
        assert torch.equal(traced_by(torch, tracer, lambda x: op(x))(x), 2 * x)
        with torch.inference_mode():
            assert torch.equal(double(x), 2 * x)
        with pytest.raises(RuntimeError, match="cannot see a launch"):
            traced_by(torch, tracer, double)
    assert torch.equal(traced_by(torch, "jit", lambda x: Double.apply(x))(x), 2 * x)


def test_a_read_only_wrapper_serves_as_input_alone(kernels, torch):
    class ReadOnlyTensorWrapper(torch.Tensor):  # for releases before 2.14
        __module__ = "torch.utils.dlpack"

        def __new__(cls, tensor):
            return tensor.as_subclass(cls)

        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            raise RuntimeError("it is for DLPack only")

    wrap = getattr(torch.utils.dlpack, "ReadOnlyTensorWrapper", ReadOnlyTensorWrapper)
    x, y = torch.ones(4), torch.zeros(4)
    kernels.axpy(2.0, wrap(x), y)
    with pytest.raises(ValueError, match=r"'y'.*read-only"):
        kernels.axpy(2.0, x, wrap(y))
    with pytest.raises(ValueError, match="resolve_neg"):
        kernels.axpy(1.0, wrap(torch.tensor([1j]).conj().imag), y[:1])
    assert y.tolist() == [2] * 4


def test_the_generic_stream_of_the_cpu_is_accepted(kernels, torch):
    y = torch.zeros(4)
    kernels.axpy(1.0, torch.ones(4), y, stream=torch.Stream(device="cpu"))
    assert y.tolist() == [1] * 4


@pytest.mark.gpu
@pytest.mark.isolated
def test_the_generic_stream_of_a_gpu_is_launched_on(kernels, torch, monkeypatch):
    monkeypatch.delenv("CUBINET_DEVICE")
    x, y = torch.ones(2, 4, device="cuda").unbind()
    stream = torch.Stream(device="cuda")
    with stream:
        handle = torch.cuda.current_stream().cuda_stream
    kernels.axpy(1.0, x, y, stream=stream)
    assert y.tolist() == [2] * 4
    assert kernels.cuda.device_array(1, stream=stream).__cuda_array_interface__["stream"] == handle
