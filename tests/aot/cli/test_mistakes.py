"""An author's mistake gets a short message that says where it is, and leaves nothing behind."""

import os
import pty
import re
import subprocess
import sys

import pytest

from cubinet._cli import main
from support.compiling import write_project

GOOD = '@cuda.jit("(f4[::1],)")\ndef fill(x):\n    x[0] = 1\n'

# The first line of each source is line 2 of its file.
MISTAKES = {
    "typing": (
        """
        @cuda.jit(device=True)
        def helper(x):
            return x.colour
        @cuda.jit("(f4[::1],)")
        def paint(x):
            x[0] = helper(x)
        """,
        r"device_code.py:4: paint\(float32\[::1\]\) does not compile:.*'colour'.*return x.colour",
    ),
    "no such overload": (
        """
        @njit
        def helper(x):
            first = x[0]
            return first + x[1.5]
        @cuda.jit("(f4[::1],)")
        def halfway(x):
            x[0] = helper(x)
        """,
        r"device_code.py:5: halfway.*:\n[^\n]*\n  >>> getitem[^\n]*\n[^\n]*index type float64"
        r"[^\n]*\n  An index must be an integer[^\n]*\n  5 \| return first",
    ),
    "undefined name": (GOOD + "    x[1] = nowhere", r"device_code.py:5: fill.*'nowhere'.*5 \| x"),
    "unsupported statement": (GOOD + "    import os", r"device_code.py:5: fill.*5 \| import os"),
    "unknown option": (
        GOOD.replace('")', '", fastmth=True)'),
        r"device_code.py:3: fill: cuda.jit: unknown key 'fastmth'. Did you mean 'fastmath'",
    ),
    "dtype that Numba lacks": (
        '@cubinet.export("(T[::1],)", types={"T": np.dtype(">f4")})\n' + GOOD,
        r"device_code.py:4: fill: dtype\('>f4'\) is not a Numba type",
    ),
    "link with no list": (
        GOOD.replace('")', '", link="own.cu")'),
        r"device_code.py:3: fill.*link= of cuda.jit takes a list",
    ),
    "literal": (
        "@cuda.jit((types.literal(3),))\ndef fixed(n):\n    pass",
        r"device_code.py:3: fixed: .*would ignore the value",
    ),
    "two signatures of one text": (
        "@cubinet.export((types.Array(types.f4, 1, 'F'),))\n" + GOOD,
        r"device_code.py:4: fill: two different signatures read \(float32\[::1\]\)",
    ),
    "too few types": (
        '@cuda.jit("(f4, f4, f4, f4)")\ndef five(a, b, c, d, e):\n    pass',
        r"device_code.py:3: five: .*\(float32, .* has 4 types, but the function has 5 parameters",
    ),
    "no signature": (
        "@cubinet.export(block=32)\n@cuda.jit\ndef bare(x):\n    pass",
        r"device_code.py:4: bare: it has no signature",
    ),
    "no kernel": (
        "@cuda.jit\ndef bare(x):\n    pass",
        r"sample has no kernel to compile.*device_code.py:3: bare has no signature",
    ),
    "two of one name": (GOOD + GOOD, r"named 'fill': at device_code.py:3 and at device_code.py:6"),
    "captured device array": (
        """
        class Device:
            __cuda_array_interface__ = dict(shape=(1,), typestr="<f4", data=(64, False), version=3)
        TABLE = Device()
        @cuda.jit("(f4[::1],)")
        def look_up(x):
            x[0] = TABLE[0]
        """,
        r"device_code.py:6: look_up.*captures the device array 'TABLE'",
    ),
    "device array made at import": (
        "TABLE = cuda.to_device(np.ones(3))\n" + GOOD.replace("= 1", "= TABLE[0]"),
        r"device_code.py:4: fill: it captures 'TABLE'.*needs a GPU.*device array",
    ),
    "unresolved function": (
        """
        missing = cuda.declare_device("missing", "f4(f4)")
        @cuda.jit("(f4[::1],)")
        def calls(x):
            x[0] = missing(x[0])
        """,
        r"device_code.py:4: calls\(float32\[::1\]\).*unresolved external function 'missing'",
    ),
    "unknown type": (
        '@cubinet.export("(flaot32[::1],)")\n@cuda.jit\ndef k(x):\n    pass',
        r"device_code.py:4: k: .*unknown type 'flaot32'. Did you mean 'float32'",
    ),
    "shapes of another rank": (
        '@cubinet.export(shapes={"x": "m n"})\n' + GOOD,
        r"device_code.py:4: fill: .*gives 'x' 2 extents, but it is float32\[::1\]",
    ),
    "over an unknown extent": (
        '@cubinet.export(shapes={"x": "rows"}, over="row")\n' + GOOD,
        r"'over' names 'row'.*Did you mean 'rows'",
    ),
    "too many combinations": (
        """
        @cubinet.export("(A, B, C, D, E, F, G, H)", types=dict.fromkeys("ABCDEFGH", ["f4"] * 10))
        @cuda.jit
        def wide(a, b, c, d, e, f, g, h):
            pass
        """,
        r"wide: 'types' makes 100,000,000 signatures, and the limit .* is 4,096",
    ),
    "syntax": ("def broken(:\n    pass", r"device_code.py:2: .*SyntaxError"),
    "crash while compiling": (
        """
        import os
        from numba.cuda.extending import overload
        def fatal():
            pass
        @overload(fatal, target="cuda")
        def _():
            os.abort()
        @cuda.jit("(f4,)")
        def doomed(x):
            fatal()
        """,
        r"device_code.py:10: doomed\(float32\): the compiler crashed \(Aborted\)",
    ),
    "crash while importing": ("import os\nos._exit(3)", r"sample: .* crashed \(exit status 3\)"),
}


def refusal(project, capfd, *options):
    with pytest.raises(SystemExit) as exit:
        main(["compile", str(project), "--out", str(project / "out"), *options])
    message = capfd.readouterr().err
    assert exit.value.code == 1
    assert "Traceback" not in message
    assert len(message.splitlines()) <= 15
    assert not (project / "out").exists()
    return message


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake(mistake, tmp_path, capfd):
    source, expected = MISTAKES[mistake]
    message = refusal(write_project(source, tmp_path), capfd)
    assert re.search(expected, message, re.DOTALL), message


def test_an_error_in_a_header_names_its_real_path(tmp_path, capfd):
    (tmp_path / "own.cu").write_text('#include "own.h"')
    (tmp_path / "own.h").write_text('#include "include64/absent.h"')
    message = refusal(write_project(GOOD.replace('")', '", link=["own.cu"])'), tmp_path), capfd)
    assert f"{tmp_path}/own.h(1)" in message
    assert "include64/absent.h" in message


def test_an_architecture_that_the_toolkit_lacks(tmp_path, capfd):
    message = refusal(write_project(GOOD, tmp_path), capfd, "--arch", "sm_70,sm_110")
    assert re.search(r"cannot compile for sm_(70. CUDA 12.9|110. CUDA 13.0) can", message)


def test_no_toolkit_gives_the_install_command(tmp_path, capfd, monkeypatch):
    from cuda import pathfinder

    from cubinet._support import cuda_paths
    from cubinet._targets.cuda import compilers

    def absent(name):
        raise pathfinder.DynamicLibNotFoundError(f"no lib{name}.so")

    monkeypatch.setattr(pathfinder, "load_nvidia_dynamic_lib", absent)
    monkeypatch.setattr(cuda_paths, "files", dict)
    for cached in (compilers.toolkit, cuda_paths.library, cuda_paths.libdevice):
        cached.cache_clear()
    assert 'pip install "numba-cuda[cu12]"' in refusal(write_project(GOOD, tmp_path), capfd)


def test_a_terminal_gets_a_progress_bar_and_the_table(tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "cubinet", "compile", "--out", "out"]
    environment = os.environ | {"TERM": "xterm", "CUBINET_CACHE_DIR": str(tmp_path / "cache")}
    project = write_project(GOOD, tmp_path)
    with subprocess.Popen(command, cwd=project, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):  # at its end
            while True:
                shown += terminal.read(4096)
    assert process.returncode == 0
    assert re.search(r"Typing sample.*━.*Compiling sample.*fill.*sm_90.*kB", shown.decode(), re.S)
