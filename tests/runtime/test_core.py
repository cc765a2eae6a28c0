"""The launch core and both targets, compiled and linked with no Python."""

from pathlib import Path

import pytest

from support import native

NATIVE = native.ROOT / "python/cubinet_runtime/native"


@pytest.mark.unsanitized
def test_a_c_program_launches_through_the_core(tmp_path):
    sources = [path for name in ("core", "cuda", "cpu") for path in (NATIVE / name).glob("*.c")]
    sources.append(Path(__file__).with_name("core_host.c"))
    flags = ["-std=gnu11", "-Wall", "-Wextra", "-Werror", "-pthread", f"-I{NATIVE}"]
    native.run("cc", *flags, *sources, "-lm", "-o", tmp_path / "host")
    assert native.run(tmp_path / "host").splitlines() == [
        "wide[8, 32] 4096 0 1000 0 7 4 256 done",
        "general[4, 256] 4100 0 1000 0 7 done",
        "wide[3, 32] 4096 0 1000 0 7 1 300 done",
        " done",
        "out: 4098 4 refused",
        "launch: 1024 512 refused",
        " refused",
    ]
