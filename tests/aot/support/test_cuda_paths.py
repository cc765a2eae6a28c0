import site
import sys
from importlib import metadata

import pytest

from cubinet._support import cuda_paths
from cubinet._support.errors import BuildError
from cubinet._targets.cuda import compilers

CU12 = [
    "nvidia/cuda_nvcc/nvvm/lib64/libnvvm.so",
    "nvidia/nvjitlink/lib/libnvJitLink.so.12",
    "nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
]
PYTORCH = ["nvidia/cu13/lib/libnvJitLink.so.13", "nvidia/cu13/lib/libnvrtc.so.13"]
CU13 = ["nvidia/cu13/lib/libnvvm.so.4", *PYTORCH]
SITE = ["home/nvvm/lib64/libnvvm.so", "home/lib64/libnvJitLink.so.13", "home/lib64/libnvrtc.so.13"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(names, bindings):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(b"from the overlay")
        monkeypatch.setattr(sys, "path", [str(tmp_path)])
        monkeypatch.setattr(metadata, "version", {"cuda-bindings": bindings}.get)
        monkeypatch.setenv("CUDA_HOME", str(tmp_path / "home"))
        monkeypatch.setattr(cuda_paths, "files", cuda_paths.files.__wrapped__)

    return install


def test_a_wheel_is_found_on_the_path_and_site_is_left_alone(install):
    install([*CU12, "nvidia/cuda_runtime/lib/libcudadevrt.a"], "12.9.8")
    before = site.getsitepackages
    assert cuda_paths.cudadevrt() == b"from the overlay"
    assert site.getsitepackages is before


@pytest.mark.parametrize(
    ("installed", "bindings", "chosen"),
    [
        (CU12 + PYTORCH + SITE, "12.9.8", CU12),
        (CU12 + PYTORCH + SITE, "13.5.0", CU12),  # PyTorch came second, and replaced the bindings
        (CU12 + CU13, "12.9.8", CU12),
        (CU12 + CU13 + SITE, "13.5.0", CU13),
        (PYTORCH + SITE, "13.5.0", SITE),
        (CU12[:1] + SITE, "13.5.0", SITE),
        (PYTORCH + SITE[:1], "13.5.0", SITE[:1] + PYTORCH),
    ],
)
def test_the_compilers_come_from_the_toolkit_that_has_nvvm(
    install, tmp_path, installed, bindings, chosen
):
    install(installed, bindings)
    assert [cuda_paths.files()[name] for name in cuda_paths.COMPILERS] == [
        tmp_path / name for name in chosen
    ]


@pytest.mark.parametrize(
    ("nvvm", "linker", "pin"),
    [("12.9.86", "13.0", "nvjitlink-cu12==12.9"), ("13.5.79", "13.0", "nvjitlink==13.5")],
)
def test_compilers_that_cannot_work_together_are_refused(nvvm, linker, pin):
    with pytest.raises(BuildError, match=f"(?s)different toolkits.*nvvm {nvvm}: /.*{pin}"):
        compilers.check_releases({"nvvm": nvvm, "nvrtc": nvvm, "nvJitLink": linker})


def test_a_newer_linker_is_a_warning(capfd):
    compilers.check_releases({"nvvm": "13.0.88", "nvrtc": "13.0.48", "nvJitLink": "13.0"})
    assert not capfd.readouterr().err
    compilers.check_releases({"nvvm": "13.0.88", "nvrtc": "13.0.88", "nvJitLink": "13.5"})
    said = capfd.readouterr().err
    assert '"nvidia-nvjitlink==13.0.*"' in said and "a driver for CUDA 13.5" in said
