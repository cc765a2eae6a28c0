"""The kernels of functions.py, compiled once for a GPU and `cpu`, and as operators."""

import importlib
import shutil
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import cpu

SOURCE = Path(__file__).with_name("functions.py").read_text()


@pytest.fixture(scope="session")
def functions(build_once, pytestconfig):
    return cpu.load(build_once, SOURCE, "outputs", "sm_90 cpu", pytestconfig.option.sanitize)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(
    scope="module",
    params=["short cuts", "public", pytest.param("gpu", marks=pytest.mark.gpu)],
)
def ops(request, torch, functions, tmp_path_factory):
    """A new copy of the module, to which any PyTorch is passed off as tested, or not."""
    name, site = f"ops_{uuid.uuid4().hex}", tmp_path_factory.mktemp("site")
    shutil.copytree(Path(functions.__file__).parent, site / name)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.delenv("CUBINET_DEVICE", raising=False)
        kernels = importlib.import_module(name)
        elements = importlib.import_module(f"{name}._runtime.elements")
        patch.setattr(elements, "is_tested_torch", lambda: request.param != "public")
        device = "cuda" if request.param == "gpu" else "cpu"
        for _ in range(100):  # after which native/readers/torch.c has tried its short cut
            kernels.scale(torch.ones(1, device=device))
        yield SimpleNamespace(
            kernels=kernels,
            space=name,
            device=device,
            short=request.param != "public",
            weigh=kernels.weigh.torch_op(f"{name}::weigh", backward=kernels.weigh_backward),
            **{
                n: getattr(kernels, n).torch_op(f"{name}::{n}")
                for n in ("scale", "axpy", "columns")
            },
            random=lambda *shape, **options: torch.randn(shape, device=device, **options),
        )
