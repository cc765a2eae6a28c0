import site
import sys

from cubinet._support import cuda_paths


def test_a_wheel_is_found_on_the_path_and_site_is_left_alone(tmp_path, monkeypatch):
    for folder in ("cuda_runtime/lib", "cu13/lib"):
        (tmp_path / "nvidia" / folder).mkdir(parents=True)
        (tmp_path / "nvidia" / folder / "libcudadevrt.a").write_bytes(b"from the overlay")
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    before = site.getsitepackages
    assert cuda_paths.cudadevrt() == b"from the overlay"
    assert site.getsitepackages is before
